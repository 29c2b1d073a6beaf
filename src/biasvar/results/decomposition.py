"""A loss split into its parts."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import pandas as pd

from biasvar.results.base import Result
from biasvar.results.rows import features_at, worst_rows
from biasvar.stats.intervals import Estimate
from biasvar.stats.losses import LossStyle
from biasvar.stats.terms import NoiseKind

VarianceKind = Literal["training_sets", "histories", "past", "seeds", "overlapping_sets"]
ShiftCause = Literal["inputs", "target", "both", "unknown"]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Decomposition(Result):
    """The expected loss of a learner trained on `n_train` rows, and its parts.

    `loss = variance + bias_plus_noise`, and `bias_plus_noise = bias + noise`.
    """

    loss: Estimate
    train_loss: Estimate | None
    """`None` for predictions made elsewhere."""
    variance: Estimate
    """What refitting adds to the loss. Under 0-1 and absolute loss it can be negative."""
    spread: Estimate
    """The plain disagreement of refits with their central prediction."""
    bias_plus_noise: Estimate
    """The loss of the central prediction."""
    bias: Estimate | None = None
    noise: Estimate | None = None
    baseline: Estimate | None = None
    """The loss of the best constant prediction. `None` only in a file of format 1."""
    score: Estimate | None = None
    """With a scorer: the loss as that scorer states it, so higher is better."""
    shift: Estimate | None = None
    """With `test` or `time`: the loss less `familiar_loss`. It lies within the other terms."""
    familiar_loss: Estimate | None = None
    """The loss on held-out rows that are like the training rows."""
    moved: tuple[str, ...] = ()
    """The columns that are distributed differently in the tested rows, furthest first."""
    shift_cause: ShiftCause | None = None
    """Where the shift is clear: the `"inputs"` moved, the `"target"` given the inputs, or `"both"`.
    `"unknown"` where the tested inputs have no like among the training rows, or can't be read."""
    timeline: pd.DataFrame | None = None
    """With `time`, for up to twenty stretches of the tested rows: `start` (a time, or a position in
    the test set), `fold`, `rows`, `loss`, `variance` and `shift`."""
    rare_class: str | None = None
    """A class of under a tenth of the rows, where no metric was given."""
    average_precision: Estimate | None = None
    """Of that class, in fits on four fifths of the rows."""
    error_rate: float | None = None
    """Under Brier or log loss, how often one fit's likeliest class is wrong."""
    noise_kind: NoiseKind = "unknown"
    """`"ceiling"`: noise is at most, and bias at least, its value. `"repeats"`: the same, but
    repeated measurements also bound the noise from below. `"known"`: given, or from a world."""
    variance_kind: VarianceKind = "training_sets"
    """What varies: fresh `"training_sets"` and the seed; `"histories"` with the same dates; only
    `"seeds"`; or `"overlapping_sets"` drawn from one table, which understate the variance. A file
    of format 1 may have stretches of one `"past"`."""
    loss_name: str
    loss_style: LossStyle
    n_train: int
    fits: int
    rows: pd.DataFrame
    """One line for each test row, indexed by its position: `loss`, `variance`, `bias_plus_noise`
    (with a known truth also `bias` and `noise`) and, for one output, `target` and `prediction`.
    `probability` is that of the predicted class, and `target_probability` that of the target."""
    row_names: pd.DataFrame | None = None
    """For the same rows: any `line` of the file or `index` of the frame, and any `id`."""
    features: pd.DataFrame | None = field(default=None, metadata={"saved": False})
    """Of the rows that err most, where its page is to show them."""
    outputs: pd.DataFrame | None = None
    """For 2 to 500 columns of y, a line for each, indexed by its name or position: `loss`,
    `variance`, `bias_plus_noise` and `baseline`, each with `_low` and `_high`, and the `measure`
    that they are in."""
    profiles: pd.DataFrame | None = None
    """The terms along each feature, in up to ten bins: `feature`, `bin` (a label), `x` (the bin's
    median, NaN for a category), `rows`, `loss`, `variance` and `bias_plus_noise`, and `_low` and
    `_high` for each of those three."""
    refits: pd.DataFrame | None = None
    """For one numeric input and output, sorted by `x`: `x`, `y` (observed), `central`, `truth`
    (with a world) and up to twenty refitted curves, `refit_0` and on. NaN where there is none."""

    def worst_rows(self, X: Any = None, n: int = 10) -> pd.DataFrame:
        """The rows that the central prediction misses most, by position, with their names.

        With the study's `X` (or its test X), their features follow.
        """
        return worst_rows(self, X, n)

    def _numbers(self) -> dict[str, Any]:
        own = dict(vars(self))
        if self.bias is not None and self.noise is not None and self.noise_kind != "known":
            own |= {"bias_at_least": own.pop("bias").value, "noise_at_most": own.pop("noise").value}
        return own

    def with_features(self, X: Any) -> Self:
        return replace(self, features=features_at(self, X, self.worst_rows().index))
