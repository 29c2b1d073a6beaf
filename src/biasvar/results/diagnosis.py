"""Why a model errs, and what was measured to help."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import pandas as pd

from biasvar.results.base import Result
from biasvar.results.curve import LearningCurve
from biasvar.results.decomposition import Decomposition
from biasvar.stats.intervals import Estimate

Regime = Literal[
    "high_variance",
    "high_bias",
    "high_bias_and_variance",
    "near_noise_floor",
    "acceptable",
    "no_signal",
    "shift",
    "unclear",
]
Obstacle = Literal[
    "wide_intervals",
    "weak_signal",
    "few_rows_decide",
    "no_rivals",
    "no_stronger_model",
    "no_capacity_change",
    "small_terms",
]
FORECASTS = ("more_data", "more_history")  # the kinds of remedy whose gain was not measured
NEED_ROWS = (*FORECASTS, "retrain")


@dataclass(frozen=True, kw_only=True)
class Remedy:
    """One change, and how far it lowers the loss."""

    kind: str
    """`"more_data"`, `"bagging"`, `"regularize"`, `"dropout"`, `"add_capacity"`, `"add_features"`,
    `"train_longer"`, `"scale_features"`, `"select_features"`, `"drop_columns"`, `"threshold"`,
    `"calibrate"`, `"class_weights"`, `"log_target"`, or `"given"` for one of your own. With time
    also `"more_history"`, `"recent_rows"`, `"fading_weights"` or `"trend"`; with a test set
    `"retrain"`."""
    description: str
    gain: Estimate
    """The fall in loss, paired with the user's model on the same rows."""
    share: Estimate
    """The gain as a share of the loss. Its interval is narrower, since the two err together."""
    n_train: int
    model: Any = field(default=None, compare=False, repr=False, metadata={"saved": False})
    """Unfitted and ready for the same X. `None` for a remedy that needs rows, and after `load`."""
    code: str = ""
    """Python that builds `better` from the user's `model`, and from any `remedies` they gave."""
    same_family: bool = True
    """Whether it keeps the user's kind of model."""
    needs_biasvar: bool = False
    """Whether its model needs this package to load."""
    fit_keywords: dict[str, str] = field(default_factory=dict, hash=False)
    """What its `fit` needs beside X and y for that gain: each keyword, and the option of the study
    that it is given, as in `{"ridge__sample_weight": "sample_weight"}`."""
    average_precision_gain: Estimate | None = None
    """Where a decomposition has an `average_precision`: how far this raises it."""
    new_rows: int | None = None
    """For `"retrain"`: how many rows like the test set's the gain needs."""
    loses_rare_class: bool = False
    """It lowers the loss, but that too, and so it is only among the `tried`."""


@dataclass(frozen=True, kw_only=True)
class Untried:
    """A change or another model that could not be measured. Nothing is claimed of it."""

    description: str
    reason: str
    """Such as its error, or that it would cost many times the user's model."""
    same_family: bool = True
    is_stopped: bool = False
    """Whether only trainings or time were lacking. Such changes come the likeliest first."""


@dataclass(frozen=True, kw_only=True)
class Hotspot:
    """Rows where one term is larger than elsewhere, beyond chance."""

    term: Literal["variance", "bias_plus_noise"]
    where: str
    """Such as `"class = Gentoo"` or `"age from 61 to 90"`."""
    share_of_rows: float
    share_of_term: float


@dataclass(frozen=True, kw_only=True)
class Capacity:
    """What theory says about a linear model's flexibility, beside what was measured."""

    degrees_of_freedom: float | None = None
    """The trace of the smoother matrix, for linear smoothers."""
    vc_dimension: int | None = None
    vc_bound: float | None = None
    """The most that 0-1 test loss exceeds train loss, with 95% confidence. Vacuous from 1 up."""
    measured_gap: Estimate | None = None
    """0-1 test loss less train loss."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Diagnosis(Result):
    """The decomposition, the regime that it shows, and the remedies that were measured."""

    decomposition: Decomposition
    regime: Regime
    obstacle: Obstacle | None = None
    """Why the regime is `"unclear"`: `"wide_intervals"`; a `"weak_signal"`; `"few_rows_decide"`
    the loss; `"no_rivals"` or `"no_capacity_change"` could be measured; `"no_stronger_model"`, for
    rows that are no table, did better; or there is something to
    gain, but only from `"small_terms"`."""
    threshold_regime: Regime | None = None
    """The classic reading of train and test loss against `target_loss`."""
    target_loss: float | None = None
    remedies: tuple[Remedy, ...]
    """Those that help, the best first. A forecast ranks lower than a measured gain of its size, and
    first only if no fitted change helps."""
    tried: tuple[Remedy, ...] = ()
    """Those that were measured and showed no clear gain, over the model or over a constant."""
    untried: tuple[Untried, ...] = ()
    """Those that failed, were left out or ran out of time."""
    rivals: tuple[str, ...] = ()
    """The other families that were measured."""
    curve: LearningCurve
    hotspots: tuple[Hotspot, ...] = ()
    capacity: Capacity | None = None
    label_doubt: pd.Series | None = None
    """For classes, by the position of each training row: one less the probability of its label,
    from the best models' fits without it. The highest are the likeliest to be wrong."""
    wrong_labels: Estimate | None = None
    """Where many labels look wrong at random: their share."""

    @property
    def fits(self) -> int:
        """Every training of the user's model and its variants."""
        return self.run.trainings or self.decomposition.fits

    def worst_rows(self, X: Any = None, n: int = 10) -> pd.DataFrame:
        """As `Decomposition.worst_rows`."""
        return self.decomposition.worst_rows(X, n)

    def with_features(self, X: Any) -> Self:
        return replace(self, decomposition=self.decomposition.with_features(X))

    def _is_within_target(self) -> bool | None:
        return (
            None if self.target_loss is None else self.decomposition.loss.value <= self.target_loss
        )

    def _numbers(self) -> dict[str, Any]:
        """A gain is the best one of its kind, as a share of the loss."""
        measured = sorted((*self.remedies, *self.tried), key=lambda remedy: remedy.share.value)
        best = next(
            (one.share for one in self.remedies if one.kind not in NEED_ROWS), Estimate(0, 0, 0)
        )
        gains = {
            one.kind if one.same_family or one.kind == "given" else "other_family": one.share
            for one in measured
        }
        advice = {} if self.run.leaks else {"best_gain": best, "gain": gains}
        own = {"target_loss": self.target_loss, "wrong_labels": self.wrong_labels}
        return self.decomposition._numbers() | own | advice
