"""Runs that the user trains elsewhere."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any

from biasvar.arrays import Rows
from biasvar.results.base import Result

if TYPE_CHECKING:
    from biasvar.results.diagnosis import Diagnosis


@dataclass(frozen=True, kw_only=True, eq=False)
class PlannedRun:
    train: Rows
    """The positions to train a new model on."""
    predict: Rows
    """Those to predict, in this order. Some are training rows, for the train loss."""
    seed: int
    takes_variants: bool
    """Whether a variant can be measured on it. Those are the first runs."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Plan(Result):
    """Which rows each run trains on and predicts. It holds the targets, and no X."""

    runs: tuple[PlannedRun, ...]
    inputs: dict[str, Any]
    """The targets, their positions, and the keywords that the runs were planned with."""
    criterion: dict[str, Any] = field(default_factory=dict, metadata={"saved": False})
    """A `loss` or `scoring` of the user's own, which no file holds."""

    def diagnose(
        self, predictions: Any, variants: Mapping[str, Any] | None = None, **keywords: Any
    ) -> Diagnosis:
        """The diagnosis, with the forecast for more rows and the gain of each variant.

        Args:
            predictions: For each run, what it predicted, in any form that a `Recipe` may give: a
                list with `None` for a missing run, or a dict by the run's number. Or the folder
                that `write` made, with any variants in it.
            variants: Changed models by name, each with the predictions of some of the first runs.
            **keywords: `target_loss`, `target_score` and `noise`, as for `diagnose`; and a `loss`
                or `scoring` in place of the plan's.
        """
        from biasvar.studies.collect import collect

        return collect(self, predictions, variants, **keywords)

    def _numbers(self) -> dict[str, Any]:
        return {"runs": len(self.runs)}

    def write(self, folder: str | PathLike[str]) -> None:
        """Write the plan, and each run's rows as text, into a new folder."""
        from biasvar.studies.plan_folder import write_folder

        write_folder(self, folder)
