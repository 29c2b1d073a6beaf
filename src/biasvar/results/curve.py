"""Loss against the number of training rows, measured and forecast."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from biasvar.errors import BiasvarError
from biasvar.results.base import Result
from biasvar.stats.forecast import Forecast
from biasvar.stats.intervals import Estimate
from biasvar.stats.losses import LossStyle


@dataclass(frozen=True)
class RowsNeeded(Estimate):
    """A number of rows. Infinity stands for "not reachable with more rows"."""

    @property
    def reachable(self) -> bool:
        return math.isfinite(self.value)

    def __str__(self) -> str:
        if not self.reachable:
            hope = f" (at best {self.low:,.0f} rows)" if math.isfinite(self.low) else ""
            return f"not reachable with more rows{hope}"
        high = f"{self.high:,.0f}" if math.isfinite(self.high) else "never"
        return f"{self.value:,.0f} rows ({self.low:,.0f} to {high})"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LearningCurve(Result):
    """How the loss and its parts change with the number of training rows."""

    table: pd.DataFrame
    """One line for each size: `n_train`, then `train_loss`, `loss`, `variance` and
    `bias_plus_noise`, each with `_low` and `_high`."""
    loss_name: str
    loss_style: LossStyle
    n_train: int
    fits: int
    law: Forecast
    history: pd.DataFrame | None = None
    """With `time`, where `table` is of denser rows: the same for a longer history. For each `share`
    of the history, the latest: `n_train`, `loss`, and its `gain` over all of the history, each with
    `_low` and `_high`."""
    history_gain: Estimate | None = None
    """The fall in loss to expect from four times the history."""
    target_loss: float | None = None

    def _is_within_target(self) -> bool | None:
        now = self.forecast(self.n_train).value
        return None if self.target_loss is None else now <= self.target_loss

    def _numbers(self) -> dict[str, Any]:
        times = {"loss": 1, "forecast_2x": 2, "forecast_4x": 4, "forecast_16x": 16}
        ahead = {name: self.forecast(k * self.n_train) for name, k in times.items()}
        needed = None if self.target_loss is None else self.rows_needed(self.target_loss)
        return vars(self) | ahead | {"rows_needed": needed}

    def forecast(self, n: float) -> Estimate:
        """The loss to expect from training on `n` rows."""
        if not n >= 1:
            raise BiasvarError(f"n is {n!r}. Give a number of rows of at least 1.")
        return self.law.loss(n)

    def rows_needed(self, target_loss: float) -> RowsNeeded:
        """How many rows bring the loss down to `target_loss`."""
        if not target_loss >= 0:
            raise BiasvarError(f"target_loss is {target_loss!r}. Give a loss of 0 or more.")
        return RowsNeeded(*self.law.rows(target_loss))
