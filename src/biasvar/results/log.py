"""What the losses that a training logged show."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from biasvar.results.base import Result
from biasvar.results.diagnosis import Regime


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TrainingLog(Result):
    """The curves of one run. Of several, it is the run with the lowest validation loss.

    An epoch is the number of passes done, so the first is 1 whatever the log calls it, and
    `epochs=best_epoch` trains up to the best one. Steps keep the log's own numbers. A field is
    `None` where the log doesn't show it.
    """

    name: str
    status: Literal[
        "overfitting", "falling", "levelled", "rising", "diverged", "unclear", "too_short"
    ]
    """What the validation loss does, or the training loss where there is no other. `"rising"` is
    with the training loss, and `"unclear"` is too much jitter to tell."""
    unit: Literal["epoch", "step"]
    """Steps, where the log has no epochs or has several losses to judge within one."""
    table: pd.DataFrame
    """`train_loss` and `validation_loss`, by `unit`. NaN also stands where one was not logged."""
    train_column: str | None = None
    validation_column: str | None = None

    best_epoch: float | None = None
    """With the lowest validation loss. It is an `int` unless the log has parts of epochs."""
    best_step: float | None = None
    best_loss: float | None = None
    """That loss. As the lowest of many, it is a little lucky."""
    jitter: float | None = None
    """The sd by which the validation loss strays from a smooth curve, around the best epoch."""
    near_best: tuple[float, float] | None = None
    """In `unit`: the first and the last with a loss within two jitters of the best."""
    overfits_from: float | None = None
    """In `unit`: from here on, the loss of an overfitting run stays above those."""
    diverged_at: float | None = None
    """In `unit`."""
    final_loss: float | None = None
    """The last validation loss, or the median of the last few if they jitter."""
    train_loss: float | None = None
    """The same for the training loss."""
    late_fall: float | None = None
    """How far the loss that `status` is about fell over the last quarter of the run."""
    late_fall_margin: float | None = None
    """How much of that the jitter could explain."""

    target_loss: float | None = None
    threshold_regime: Regime | None = None
    """The classic rule: `"acceptable"` if `best_loss` meets the target, or else `"high_bias"` if
    `train_loss` misses it too, or else `"high_variance"`. A training loss that met the target and
    then rose is not called bias."""

    runs: tuple[TrainingLog, ...] = ()
    """Where there are several: each of them, the best first."""
    clearly_worse: bool | None = None
    """For one of `runs`: whether its `best_loss` is above the first one's by more than their
    jitters explain. Another seed may still reverse that."""

    def _is_within_target(self) -> bool | None:
        return None if self.target_loss is None else self.threshold_regime == "acceptable"
