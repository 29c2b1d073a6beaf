"""The unit of a plan."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from biasvar.arrays import Rows
from biasvar.data.features import some


@dataclass(frozen=True, eq=False)
class Fit:
    """Train a fresh model on the rows `train` with this `seed`, then predict the rows `predict`.

    `predict` may hold training rows, for the train loss. Only a bootstrap repeats a row in `train`.
    """

    train: Rows
    predict: Rows
    seed: int
    stages: tuple[float, ...] = ()
    """Falling shares of a booster's rounds or a forest's trees. It then predicts those rows with
    each, one block under another."""

    def only(self, count: int) -> Fit:
        """The same fit, which predicts only so many of those rows."""
        return replace(self, predict=self.predict[:count])

    def on_at_most(self, count: int) -> Fit:
        """The same fit, which trains on a sample of its rows."""
        return replace(self, train=some(self.train, count, np.random.default_rng(self.seed)))

    @property
    def order(self) -> Rows:
        """In which the user's own code is asked for `predict`, so that a mix-up of runs shows."""
        return np.random.default_rng(self.seed).permutation(len(self.predict))


@dataclass(frozen=True, eq=False)
class Fold:
    """Rows that fits may train on, and rows on which those fits may be tested."""

    train: Rows
    test: Rows


def latest(rows: Rows, share: float) -> Rows:
    """That share of rows in time order."""
    return rows[-max(round(share * len(rows)), 2) :]


@dataclass(frozen=True)
class Failure:
    """What stands for the predictions of a fit that raised an error or gave something unusable."""

    reason: str
    fix: str = ""
    """What to do, where the model itself worked."""


class Stopped(Failure):
    """A fit that was not made or not finished, through no fault of its model."""


class TooCostly(BaseException):
    """A model's refusal to go on. A search would take an `Exception` for one bad candidate."""


def new_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31 - 1))  # LightGBM and XGBoost take a signed 32-bit seed
