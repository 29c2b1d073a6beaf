"""Where one class is rare and no metric was given: how well models find that class."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from biasvar.arrays import Floats
from biasvar.data.learner import Learner
from biasvar.plans.fit import Failure, Fit
from biasvar.stats.formulas import average_precision
from biasvar.stats.gains import LEAST_GAIN
from biasvar.stats.intervals import Estimate
from biasvar.stats.losses import LOSSES
from biasvar.stats.metric import Metric
from biasvar.stats.metric_scoring import MetricScoring
from biasvar.stats.record import FitSet
from biasvar.stats.scoring import Piece, Scoring, Targets
from biasvar.stats.tally import RowSums
from biasvar.studies.table import TableStudy

RARE = 0.1  # of the rows, and under half of an even share


def _average_precision(predictions: Floats, targets: Targets, weights: Floats) -> Floats:
    return average_precision(predictions, targets.y, weights)


@dataclass(frozen=True, eq=False)
class RareClass:
    label: str
    column: int
    scoring: Scoring
    """By the average precision of that class against the rest."""
    user: Sequence[Piece]
    """The probabilities of the user's large fits."""

    def _parts(self, pieces: Sequence[Piece]) -> RowSums:
        own = ((rows, probabilities[:, self.column]) for rows, probabilities in pieces)
        return self.scoring.parts([(rows, np.column_stack([1 - p, p])) for rows, p in own])

    @property
    def average_precision(self) -> Estimate:
        loss = self.scoring.estimate(self._parts(self.user).means)
        return Estimate(1 - loss.value, 1 - loss.high, 1 - loss.low)

    def gain(self, pieces: Sequence[Piece]) -> Estimate | None:
        """Another model's average precision less the user's, from its probabilities."""
        own = self._parts(pieces)
        tested = own.reached
        user = self._parts([(r[tested[r]], p[tested[r]]) for r, p in self.user])
        if not (both := tested & user.reached).any():
            return None
        return (
            self.scoring.scored.among(both).estimate((user.means - own.means)[both]).clipped(-1, 1)
        )


def lowers(gain: Estimate | None) -> bool:
    """By a standard error: a remedy that may well lose the rare class is not worth its gain."""
    return gain is not None and gain.value < -max(gain.margin / 2, LEAST_GAIN)


def rare_class(
    study: TableStudy, learner: Learner, large: FitSet, fits: Sequence[Fit] | None
) -> RareClass | None:
    """Under a loss on labels, it takes those `fits` again for their scores."""
    data, plain = study.data, study.scoring.scored
    if data.classes is None or study.criterion.scorer or not learner.has_scores:
        return None
    shares = plain.y.mean(axis=0)
    column = int(np.argmin(np.where(shares > 0, shares, np.inf)))
    if shares[column] >= min(RARE, 0.5 / len(shares)):
        return None
    if study.loss.output == "labels":
        if fits is None:
            return None
        [again] = study.predictions(data, [learner], fits, "probabilities")
        large = replace(large, outputs=[None if isinstance(o, Failure) else o for o in again])
    rows, y = study.split.scored, plain.y[:, column]
    targets = replace(plain, y=np.column_stack([1 - y, y]), weights=study.weights(rows))
    metric = Metric(_average_precision, perfect=1, most=1, is_ordinal=True)
    scoring = MetricScoring.of(metric, Scoring(LOSSES["brier"], targets, targets, None))
    pieces = [(held, outputs) for _, held, outputs in large.held_out()]
    found = RareClass(str(data.classes[column]), column, scoring, pieces)
    return found if found._parts(pieces).reached.any() else None
