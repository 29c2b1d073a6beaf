"""Predictions that are too costly to make twice, kept for as long as a study lasts."""

from __future__ import annotations

import hashlib

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Rows
from biasvar.data.learner import Learner
from biasvar.plans.fit import Failure, Fit


class Kept:
    def __init__(self) -> None:
        self._entries: dict[tuple[object, ...], tuple[Rows, NDArray | Failure]] = {}

    def put(self, learner: Learner, fit: Fit, output: str, outcome: NDArray | Failure) -> None:
        self._entries.setdefault(_key(learner, fit, output), (fit.predict, outcome))

    def get(self, learner: Learner, fit: Fit, output: str) -> NDArray | Failure | None:
        """Also for a fit that predicts only the first of those rows."""
        if not self._entries or not (entry := self._entries.get(_key(learner, fit, output))):
            return None
        (rows, outcome), count = entry, len(fit.predict)
        if not np.array_equal(rows[:count], fit.predict):
            return None
        return outcome if isinstance(outcome, Failure) else outcome[:count]


def _key(learner: Learner, fit: Fit, output: str) -> tuple[object, ...]:
    return learner, output, fit.seed, fit.stages, hashlib.sha1(fit.train.tobytes()).digest()
