"""Choose a threshold or a shift for a model, never on the rows that then judge it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Floats, Mask, Rows
from biasvar.data.features import some
from biasvar.models.adjustments import Adjustment, families, unchanged
from biasvar.models.labels import LabelThreshold, label_thresholds
from biasvar.plans.fit import Fit, latest
from biasvar.plans.split import Evaluation
from biasvar.stats.gains import LEAST_GAIN
from biasvar.stats.layout import Layout
from biasvar.stats.losses import Output, Poisson
from biasvar.stats.scoring import Scoring, Targets
from biasvar.studies.table import TableStudy

PARTS = 4  # each gets the choice that the others make
MOST_STRETCHES = 10  # in time, that get a choice of their own
OWN, SPARE = -1, 0.2  # the key of a fit that is only for choosing, and the share it leaves out
MOST_ROWS = 20_000  # to choose on
SMOOTHED = 12  # a family of this many is a curve, whose roughness is chance


def _choices(
    scoring: Scoring, scores: Floats, y: Floats
) -> tuple[Sequence[Adjustment], list[Sequence[Adjustment]]]:
    """No change, and the families of changes."""
    if scoring.loss.is_per_label:
        return [LabelThreshold()], [*filter(None, [label_thresholds(scores, y)])]
    for_classes = scoring.loss.is_for_classes
    none = unchanged(y.shape[1] if for_classes else None)
    return [none], [family for family in families(scores, y, for_classes) if family]


def best_adjustments(
    scoring: Scoring, scores: Floats, targets: Targets, weights: Floats, least: float = LEAST_GAIN
) -> list[Adjustment]:
    """For each of `(k, rows)` weights. It is no change at all, unless one gains `least`."""
    for_classes = scoring.loss.is_for_classes

    def losses(family: Sequence[Adjustment]) -> Floats:
        each = (scoring.totals(scoring.encode(one(scores)), targets, weights) for one in family)
        curve = np.nan_to_num(np.array(list(each)), nan=np.inf)
        if for_classes and len(family) >= SMOOTHED:
            padded = np.pad(curve, [(1, 1), (0, 0)], mode="edge")
            return (padded[:-2] + 2 * curve + padded[2:]) / 4
        return curve

    none, tried = _choices(scoring, scores, targets.y)
    with np.errstate(all="ignore"):
        curves = np.vstack([losses(none) * (1 - least), *map(losses, tried)])
    every = [one for family in (none, *tried) for one in family]
    return [every[i] for i in curves.argmin(axis=0)]


@dataclass(frozen=True, eq=False)
class Tuning:
    """For the models of a race, whose fits are the user's large ones."""

    study: TableStudy
    layout: Layout
    fits: Sequence[Fit]

    @staticmethod
    def is_called_for(study: TableStudy) -> bool:
        """Whether the best prediction can be another than the mean, which most models aim at."""
        loss = study.loss
        is_mean = loss.is_quadratic or isinstance(loss, Poisson)
        return loss.output != "probabilities" and not is_mean and not study.scoring.is_gamed

    @property
    def output(self) -> Output:
        """What a tuned model is asked for."""
        return "probabilities" if self.study.loss.is_for_classes else "values"

    @property
    def needs_spare_rows(self) -> bool:
        """Otherwise the held-out rows are like any training rows, and serve to choose on."""
        return self.study.split.can_shift

    @property
    def own_fits(self) -> list[int]:
        """The key of a fit that is only for choosing: it leaves out the end of the first past."""
        return [OWN] if self.study.split.is_forward else []

    def fit(self, i: int) -> Fit:
        """It predicts its held-out rows, and then any spare ones."""
        if i == OWN:
            whole = self.fits[0]
            spare = latest(whole.train, SPARE)
            return Fit(whole.train[: -len(spare)], spare[-MOST_ROWS:], whole.seed)
        fit, split = self.fits[i], self.study.split
        left_out = split.pool[:0] if split.is_whole else np.setdiff1d(split.pool, fit.train)
        spare = some(left_out, MOST_ROWS // 3, np.random.default_rng(0))
        return replace(fit, predict=np.append(fit.predict[: self.layout.held[i].sum()], spare))

    def tuned(
        self, scores: Mapping[int, Floats], roughly: bool
    ) -> tuple[Adjustment, dict[int, NDArray]]:
        """The choice to hand over, and each fit's adjusted outputs for its held-out rows.

        `roughly` makes one choice for all rows, which serves only to rank models.
        """
        study, split = self.study, self.study.split
        held = {i: np.flatnonzero(self.layout.held[i]) for i in scores if i != OWN}
        tested, entries = (
            np.vstack([scores[i][: len(at)] for i, at in held.items()]),
            np.hstack([*held.values()]),
        )
        rows, pooled = split.scored[entries], tested
        if self.needs_spare_rows:
            first = {i: len(held.get(i, ())) for i in scores}
            usable = len(rows) * (study.data.X_test is None)  # a test set's never are
            rows = np.hstack([*(self.fit(i).predict[first[i] :] for i in scores), rows[:usable]])
            pooled = np.vstack([*(own[first[i] :] for i, own in scores.items()), tested[:usable]])
        part, known = self._parts(entries, rows)
        targets = study.targets(rows, rows)
        weights = targets.weights * np.vstack([rows >= 0, *known[: 0 if roughly else None]])
        at = some(np.arange(len(rows)), MOST_ROWS, np.random.default_rng(0))
        best, *others = best_adjustments(study.scoring, pooled[at], targets.at(at), weights[:, at])
        outputs = (
            np.choose(part[:, None], [one(tested) for one in others]) if others else best(tested)
        )
        ends = np.cumsum([len(at) for at in held.values()])[:-1]
        return best, dict(zip(held, np.split(outputs, ends), strict=True))

    def _parts(self, entries: Rows, rows: Rows) -> tuple[Rows, list[Mask]]:
        """Each tested row's part, and for each part which of `rows` its choice may be made on."""
        split, time = self.study.split, self.study.data.time
        if split.evaluation is Evaluation.TEST_SET:
            return 0 * entries, []
        if time is None or not split.is_forward:
            part = np.unique(split.clusters[entries], return_inverse=True)[1] % PARTS
            return part, [part != k for k in range(PARTS)]
        # Only on rows that are no later than those its fit was trained on.
        ends = np.array([time[fold.train].max() for fold in split.folds])[split.fold_of[entries]]
        limits = np.unique(ends)
        limits = limits[:: -(-len(limits) // MOST_STRETCHES)]
        return np.searchsorted(limits, ends, side="right") - 1, [
            time[rows] <= end for end in limits
        ]
