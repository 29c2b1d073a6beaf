"""Results that set several decompositions, or several sources of variance, side by side."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pandas as pd

from biasvar.results.base import Result
from biasvar.results.decomposition import Decomposition
from biasvar.stats.intervals import Estimate
from biasvar.stats.losses import LossStyle


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Sweep(Result):
    """The terms at each value of one parameter."""

    param: str
    read_as: str | None = None
    """The name to set, where `param` is an alias that the model would overrule."""
    values: tuple[Any, ...]
    """As given. One that JSON can't hold, such as an estimator, is saved as its label."""
    decompositions: tuple[Decomposition, ...]
    best: Any
    """The simplest value whose loss is within one standard error of the lowest. In a brief sweep,
    it is also within half a percent."""
    best_index: int
    """Its position."""
    overfit_index: int | None = None
    """The position of the first value, towards more flexible, whose loss is clearly above that
    of a stiffer one while its train loss is lower. `None` where there is none."""
    descends_again: bool = False
    """Whether the loss clearly falls again past such a peak (double descent)."""
    table: pd.DataFrame
    """One line for each value, in the given order: `label`, `value` (NaN unless all are numbers),
    then `train_loss`, `loss`, `variance`, `bias_plus_noise` and `difference` (the loss less that of
    the best, paired), each with `_low` and `_high`; with a world also `bias` and `noise`."""
    correlation: Estimate | None = None
    """`None`, but in a `BaggingCurve`."""

    @property
    def overfit_from(self) -> Any:
        """The value at `overfit_index`."""
        return None if self.overfit_index is None else self.values[self.overfit_index]

    @property
    def loss_style(self) -> LossStyle:
        return self.decompositions[0].loss_style

    def _numbers(self) -> dict[str, Any]:
        """The terms are those of the best value."""
        return self.decompositions[self.best_index]._numbers() | vars(self)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class BaggingCurve(Sweep):
    """A sweep over a bag's members, K. Its `table` adds `independent` (σ²/K) and `floor`."""

    correlation: Estimate
    """Between two members' predictions."""

    @property
    def floor(self) -> float:
        """The variance of an endless bag."""
        return max(float(self.table["floor"].iloc[0]), 0)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison(Result):
    """Several models measured on the same rows."""

    decompositions: dict[str, Decomposition]
    best: str
    differences: dict[str, Estimate]
    """Each model's loss less that of the best, paired row by row."""
    table: pd.DataFrame
    """One line for each model, in the given order: the columns of `Sweep.table` but `value`."""

    @property
    def loss_style(self) -> LossStyle:
        return self.decompositions[self.best].loss_style

    def _numbers(self) -> dict[str, Any]:
        each = self.decompositions.items()
        own = {name: one._numbers() | {"difference": self.differences[name]} for name, one in each}
        return self.decompositions[self.best]._numbers() | {"models": own}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class VarianceSources(Result):
    """Where the variance comes from. The parts add up to `total`."""

    total: Estimate
    data: Estimate
    """From which rows were drawn; with a world, from their inputs alone."""
    seed: Estimate
    """From the learner's own randomness."""
    interaction: Estimate
    """From the sources acting together."""
    labels: Estimate | None = None
    """With a world, from the noise in the training labels."""
    loss_name: str
    loss_style: LossStyle
    n_train: int
    fits: int
