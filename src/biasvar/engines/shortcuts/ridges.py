"""What the primal and the dual way of solving ridge have in common."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LinearRegression

from biasvar.engines.shortcut import Job, Outcome
from biasvar.engines.shortcuts.plain import Scaler
from biasvar.engines.workers import Workers
from biasvar.solvers.ridge import MOST_CONDITION, is_above, ridge_path

MOST_CELLS = 2**24  # in the Gram matrices that are held at once: 128 MB
THREAD_FLOPS = 1e8  # less work than this is over before threads have started
TIE = 1e-7  # class scores this close are told apart by rounding alone


@dataclass(frozen=True)
class Ridges:
    """Models that differ only in their strength. Weights reach the model, but not its scaler."""

    job: Job
    workers: Workers
    X: NDArray
    scaler: Scaler
    intercept: bool
    models: dict[int, Any]

    @cached_property
    def _no_intercept(self) -> float:
        """RidgeClassifier's targets are -1 and 1, so its 0 is half-way between our 0 and 1."""
        return 0.5 if self.job.output == "labels" else 0.0

    def _path(self, gram: NDArray, right: NDArray) -> dict[int, NDArray]:
        # In float32 the model's own rounding would show long before ours.
        most = MOST_CONDITION if self.X.dtype == float else 1e4
        alphas = {i: getattr(model, "alpha", 0.0) for i, model in self.models.items()}
        found = dict(zip(alphas, ridge_path(gram, right, list(alphas.values()), most), strict=True))
        for i, model in self.models.items():
            # LinearRegression drops the singular values below `tol` times the largest.
            if type(model) is LinearRegression and found[i] is not None:
                cut = max(getattr(model, "tol", 0), len(self.X) * np.finfo(self.X.dtype).eps)
                if not is_above(gram, 2 * cut**2 * np.abs(gram).sum(axis=0).max()):
                    found[i] = None
        return {i: solution for i, solution in found.items() if solution is not None}

    def _outcomes(self, j: int, learners: list[int], raw: NDArray, level: NDArray) -> list[Outcome]:
        width = len(level)
        scores = [
            (i, raw[:, at * width : (at + 1) * width] + level) for at, i in enumerate(learners)
        ]
        if self.job.output == "values":
            return [(i, j, values) for i, values in scores]
        counts = np.bincount(self.job.data.y[self.job.fits[j].train], minlength=width)
        present, outcomes = np.flatnonzero(counts), list[Outcome]()
        for i, all_classes in scores:
            seen = all_classes[:, present]
            if np.count_nonzero(seen >= seen.max(axis=1, keepdims=True) - TIE) == len(seen):
                outcomes.append((i, j, present[seen.argmax(axis=1), None]))
        return outcomes
