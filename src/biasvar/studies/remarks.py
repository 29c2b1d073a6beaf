"""The warnings and notes that a result carries: on its rows, its fits and its loss."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from biasvar.data.columns import output_names
from biasvar.data.copies import Repeats
from biasvar.data.dataset import Dataset
from biasvar.data.learner import Learner
from biasvar.data.shift import shift_warnings
from biasvar.errors import BRIEF, BiasvarError
from biasvar.plans.fit import Failure, Stopped
from biasvar.plans.split import LEAST_UNITS, Evaluation, Split
from biasvar.stats.losses import LEAST_PREDICTION, LossStyle
from biasvar.stats.scoring import Scoring

RARE_ROWS = 10  # of a class
FEW_ROWS = 30  # of a class, under a metric
FEW_UNITS = 10
MUCH_CLIPPED = 0.05  # of the loss
NO_VARIANCE = (
    "The variance was not measured, and could be almost all of the loss. It takes two small fits "
    "with no row in common."
)
UNDEFINED = "The metric is undefined for its predictions."


class Remarks(TypedDict):
    warnings: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Failures:
    """Why each fit that failed did so."""

    reasons: tuple[str, ...] = ()
    fix: str = ""
    stopped: int = 0
    """How many of them were never made, or never finished."""

    def plus(self, outcomes: Iterable[object]) -> Failures:
        failed = [outcome for outcome in outcomes if isinstance(outcome, Failure)]
        fix = self.fix or next((one.fix for one in failed if one.fix), "")
        stopped = self.stopped + sum(isinstance(one, Stopped) for one in failed)
        return Failures((*self.reasons, *(one.reason for one in failed)), fix, stopped)

    @property
    def are_stopped(self) -> bool:
        return self.stopped == len(self.reasons) > 0

    def warnings(self, fits: int) -> list[str]:
        if not self.reasons:
            return []
        what = "are missing, so the intervals are wider"
        what = what if self.are_stopped else "failed and were left out"
        return [f"{len(self.reasons)} of {fits} fits {what}: {self.commonest()}"]

    def error(self, learner: Learner) -> BiasvarError:
        if self.are_stopped:
            return BiasvarError(
                f"Too few fits were finished for a result: {self.commonest()} {self.fix}"
            )
        if not self.reasons:
            return BiasvarError(f"{learner} can't be scored. {UNDEFINED} Choose another metric.")
        if self.fix:
            return BiasvarError(f"{learner} can't be scored: {self.commonest()} {self.fix}")
        if learner.takes_positions:
            return BiasvarError(f"{learner} failed: {self.commonest()}")
        return BiasvarError(
            f"{learner} failed: {self.commonest()} Check that model.fit(X, y) and "
            "model.predict(X) work on a part of these rows."
        )

    def failure(self) -> Failure:
        """One that stands for all."""
        return (Stopped if self.are_stopped else Failure)(self.commonest())

    def commonest(self) -> str:
        text = " ".join(Counter(self.reasons).most_common(1)[0][0].split())
        return (text[:297] + "..." if len(text) > 300 else text).rstrip(".") + "."


def clipping_warnings(share: float) -> list[str]:
    if share < MUCH_CLIPPED:
        return []
    return [
        f"Clipping decides {share:.0%} of the loss: the model predicts 0 for things that happen, "
        f"which counts as {LEAST_PREDICTION:g}. Brier or squared loss needs no clipping."
    ]


def metric_warnings(scoring: Scoring, style: LossStyle, classes: NDArray | None) -> list[str]:
    """Of a metric that says little on these rows."""
    if scoring.rowwise is scoring or classes is None:
        return []
    if scoring.is_gamed:
        always = "the same labels"
        if classes.ndim == 1:
            always = repr(str(classes[scoring.constant.argmax()]))
        return [
            f"Predicting {always} for every row has a perfect {style.score_label}, so a model "
            "can raise it by getting worse. Choose a metric that counts both kinds of mistake."
        ]
    counts = scoring.scored.y.sum(axis=0)
    if not RARE_ROWS <= (fewest := int(counts.min())) < FEW_ROWS or classes.ndim > 1:
        return []
    return [
        f"The {style.score_label} rests on {fewest} rows of {str(classes[counts.argmin()])!r}, so "
        "its intervals are wide, and only a large gain can show."
    ]


def row_warnings(data: Dataset, units: int, learners: Sequence[Learner]) -> list[str]:
    """`units` is how many independent rows the scored ones are worth."""
    warnings = [] if data.X_test is None else shift_warnings(data)
    if data.model_classes is not None:
        y, names = data.y[: data.n], data.classes
        if names is None:
            what, names, sizes = (
                "labels",
                np.array(output_names(data.y_names, data.outputs)),
                y.sum(axis=0),
            )
        else:
            what, sizes = "classes", np.bincount(y, minlength=len(names))
        rare = [f"{str(names[c])!r} ({sizes[c]:.0f})" for c in np.flatnonzero(sizes < RARE_ROWS)]
        if rare:
            warnings.append(
                f"Rare {what}, with their rows: {', '.join(rare[:5])}"
                f"{' and more' * (len(rare) > 5)}. Some fits never see them, and the numbers "
                "say little about them."
            )
    if units < FEW_UNITS:
        warnings.append(
            f"The test rows are worth only {units} independent ones, so the "
            "intervals are rough. More groups, times or rows would help."
        )
    unweighted = [learner for learner in learners if not learner.weight_keyword]
    if data.weights is not None and unweighted:
        warnings.append(f"{unweighted[0]} takes no sample_weight, so only the loss is weighted.")
    return warnings


def fold_warnings(data: Dataset, split: Split, repeats: Repeats) -> list[str]:
    """Where the folds can't show all that the rows' groups, times or copies call for."""
    warnings, groups, times = [], data.groups, split.scored_times
    if times is not None and groups is None and (dates := len(np.unique(times))) < LEAST_UNITS:
        warnings.append(
            f"The tested rows cover only {dates} {'dates' if dates > 1 else 'date'}, so the "
            "intervals leave out how dates differ. A finer time or more dates would show that."
        )
    if split.evaluation is not Evaluation.FOLDS:
        return warnings
    copies = repeats.copies
    if crossing := sum(np.isin(copies[f.test], copies[f.train]).sum() for f in split.folds):
        warnings.append(
            f"Your folds test on copies of their training rows ({crossing:,} times), so the loss "
            "may be too low. Drop the copies, or leave cv out."
        )
    if groups is not None and any(
        np.isin(groups[f.test], groups[f.train]).any() for f in split.folds
    ):
        warnings.append(
            "Your folds test on groups that they train on, so this is not the loss on new groups. "
            "For that, use a splitter such as GroupKFold, or leave cv out."
        )
    if data.time is not None and not split.is_forward:
        warnings.append(
            "Your folds train on rows that come after their test rows, so this is not the loss on "
            "the future. For that, sort the rows and use TimeSeriesSplit, or leave cv out."
        )
    return warnings


def brief_note(rows: int, fits: int, more: str = "") -> str:
    """`fits` is the number with which that study tests all the rows."""
    return (
        f"{BRIEF} the loss is measured on {rows:,} of the rows{more}. To test more, at several "
        f"times the cost, allow each model {fits} fits: fits={fits} (--fits {fits})."
    )


def row_notes(data: Dataset, split: Split, repeats: Repeats, *, is_brief: bool) -> list[str]:
    notes, scored = [], len(np.unique(split.scored))
    is_given = split.evaluation is Evaluation.FOLDS
    if not is_given and (copies := data.n - len(repeats.originals) - repeats.near):
        notes.append(f"Copies of a row stay on one side of every split ({copies:,} found).")
    if not is_given and repeats.near:
        notes.append(
            "Near-copies of a row, with almost its inputs and its target, stay on one side of "
            f"every split ({repeats.near:,} found)."
        )
    if split.evaluation is Evaluation.TEST_SET:
        notes.append(f"Measured on {scored:,} rows of your test set.")
    elif split.evaluation is Evaluation.FUTURE:
        stretches = (
            f"{len(split.folds)} stretches, each" if len(split.folds) > 1 else "one stretch,"
        )
        notes.append(
            f"Measured on {scored:,} of the latest rows in {stretches} predicted from its past."
        )
    elif is_given:
        notes.append(f"Measured on your folds ({len(split.folds)}), at their size.")
    elif scored < data.n and not is_brief:  # a brief study says so itself
        notes.append(f"The loss is measured on {scored:,} of the rows.")
    if data.groups is not None and not is_given:
        groups = len(np.unique(data.groups))
        notes.append(f"Measured on groups that a fit never saw ({groups:,} groups in all).")
    return notes
