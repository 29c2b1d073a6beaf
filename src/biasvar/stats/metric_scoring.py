"""Judge predictions under a metric, by giving each row a part in it.

The parts have the metric's shortfall as their mean, and in each block of rows the jackknife's
pseudo-value. So every interval that is worked out from rows holds for the metric too. Within a
block they follow a plain loss that stands in for the metric.

1. The held-out predictions of the fits of one size are dealt into layers that hold each row once,
   and the scorer is called on each layer. So a score is that of all the rows, as with
   `cross_val_predict`, and is not biased by how few rows one fit held out. A metric that only ranks
   is taken within each fit, as by `cross_val_score`, where rows of different fits can't be
   compared: with under 100 groups, with eight distinct scores or fewer, or where the fits clearly
   have scales of their own.
2. The rows, or whole groups, are dealt into 20 blocks. Leaving out each in turn gives the
   jackknife's pseudo-values, from which all intervals come, paired ones too.
3. The gap between two fits is twice what their mean wins. For labels it is half the difference
   between the worse and the better of their answers in each row.
4. Three disjoint small fits show how the metric bends with the number of fits, or for labels which
   way a vote goes. `python calibration/votes.py` derives how far that holds at the full size.
5. `rows` shares the loss out by what the metric would gain if rows of each kind were predicted
   right.

On a world, each test input is repeated to make 20,000 rows with drawn targets. The noise is the
shortfall of the truth, with the best threshold or shift. For two classes that is exact; otherwise
it is a ceiling.

Under a metric, the upper end of a loss allows for two more wrong rows of the rarest class, and the
variance's interval widens with how few of its rows the smallest fits have.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import log_ndtr

from biasvar.arrays import Floats, Rows
from biasvar.stats.intervals import Estimate
from biasvar.stats.layout import Layout
from biasvar.stats.losses import ROUNDING
from biasvar.stats.metric import Layer, Metric, in_blocks
from biasvar.stats.scoring import Piece, Scoring, Targets
from biasvar.stats.tails import NONE_SEEN
from biasvar.stats.tally import Pairs, RowSums, Tally

TRIED_CLASSES = 8  # the commonest are tried as constants, and blamed each on its own
ERROR_SIZES = (0.4, 0.7, 0.9, 0.97)  # quantiles that part rows into kinds, for their blame


@dataclass(frozen=True, eq=False)
class MetricScoring(Scoring):
    """Its `loss` only stands in for the metric, and its scored clusters are blocks."""

    metric: Metric = field(kw_only=True)
    plain: Scoring = field(kw_only=True)

    @classmethod
    def of(cls, metric: Metric, plain: Scoring) -> MetricScoring:
        rows = in_blocks(plain.scored), plain.watched, plain.watched_at, plain.trained
        return cls(plain.loss, *rows, metric=metric, plain=plain)

    @property
    def rowwise(self) -> Scoring:
        return self.plain

    @cached_property
    def on_watched(self) -> Scoring:
        return self.of(self.metric, self.plain.on_watched)

    @property
    def most(self) -> float:
        return self.metric.most

    @property
    def row_most(self) -> float:
        return np.inf

    @cached_property
    def ideal(self) -> Floats:
        return self.metric.ideal(self.scored)

    @cached_property
    def rounding(self) -> float:
        return max(ROUNDING * self.baseline.value, 1e-13 * abs(self.metric.perfect))

    @cached_property
    def mistake(self) -> float:
        """That of a row of the rarest class, or of as many as its groups hold."""
        y, clusters = self.scored.y, self.plain.scored.clusters
        counts = self.scored.weights @ y
        rows = np.flatnonzero(y[:, np.argmin(np.where(counts > 0, counts, np.inf))])
        one = rows[np.argsort(self.scored.weights[rows])[len(rows) // 2]]
        wrong = self.ideal.copy()
        wrong[one] = np.roll(wrong[one], 1)
        together = len(rows) / len(np.unique(clusters[rows]))
        return max(np.nan_to_num(self.total(wrong, self.scored)) * together, self.plain.mistake / 2)

    def tail(self, parts: Floats) -> float:
        """With few rows of a class, the worst mistakes may be missing among them."""
        if not self.loss.is_for_classes:
            return self.plain.tail(parts)
        mean = self.scored.sample.estimate(parts)
        unseen = np.hypot(mean.margin, NONE_SEEN / 2 * self.mistake) - mean.margin
        return float(unseen / 1.96 / max(mean.value, self.rounding))

    def score_margin(self, loss: Estimate, parts: Floats) -> float | None:
        if not self.metric.perfect_varies:
            return None
        targets, fixed = self.scored, replace(self.metric, perfect_varies=False)
        perfect = -fixed.pulls([Layer(np.arange(len(parts)), self.ideal)], targets)[
            targets.clusters
        ]
        of_loss, of_score = (targets.sample.estimate(v).margin for v in (parts, perfect - parts))
        return float(np.sqrt(of_score**2 + max(loss.margin**2 - of_loss**2, 0)))

    @property
    def fewest(self) -> float:
        counts = self.scored.y.sum(axis=0)
        return float(counts[counts > 0].min()) if self.loss.is_for_classes else np.inf

    @property
    def worth(self) -> float:
        shares = self.scored.y.mean(axis=0)
        return min(2 * len(shares) * shares.min(), 1) if self.loss.is_for_classes else 1.0

    def totals(self, predictions: Floats, targets: Targets, weights: Floats) -> Floats:
        return self.metric.shortfalls(predictions, targets, weights)

    def gap(self, a: Floats, b: Floats, targets: Targets) -> float:
        sides = self._sides(a, b, self.metric.ideal(targets))
        *own, centre = (self.total(one, targets) for one in sides)
        return self._gap_from(np.mean(own), centre)

    def _sides(self, a: Floats, b: Floats, y: Floats) -> tuple[Floats, ...]:
        """Predictions whose losses give the gap: the two and their mean.

        Labels have no mean. There it is the worse of the two in each row, and the better.
        """
        if self.loss.output != "labels":
            return a, b, (a + b) / 2
        is_better = (self.loss(a, y) <= self.loss(b, y))[:, None]
        return np.where(is_better, b, a), np.where(is_better, a, b)

    def _gap_from(self, own: Any, centre: Any) -> Any:
        return (own - centre) * (0.5 if self.loss.output == "labels" else 2)

    def parts(self, pieces: Sequence[Piece]) -> RowSums:
        """No row has a part where the metric is undefined, as an AUC is for one class."""
        shape, targets = self.plain.parts(pieces), self.scored
        if not (layers := self.metric.layers(pieces, self.plain.scored)):
            return RowSums.of(len(targets.y), ())
        value = np.average(
            [one.shortfall for one in layers], weights=[len(one.rows) for one in layers]
        )
        pulls = self.metric.pulls(layers, targets)
        weights, blocks = targets.weights * shape.reached + 1e-300, targets.clusters
        parts = _scaled(shape.means, weights, value)
        in_block = np.bincount(blocks, weights * parts) / np.bincount(blocks, weights)
        parts += (pulls - in_block)[blocks]
        parts += value - np.average(parts, weights=weights)
        return RowSums(parts * shape.count, shape.count)

    def emphasis(self, central: Floats) -> Floats:
        """For each kind of row: what the metric would gain if those rows were predicted right."""
        y, weights = self.scored.y, self.scored.weights
        own, factors = self.loss(central, y), np.zeros(len(y))
        if self.loss.is_for_classes:
            commonness = np.argsort(np.argsort(-y.sum(axis=0), kind="stable"))
            kinds = np.minimum(commonness[y.argmax(axis=1)], TRIED_CLASSES)
        else:
            level = y.mean(axis=1)
            kinds = 2 * np.searchsorted(np.quantile(level, [0.25, 0.5, 0.75]), level)
            kinds += central.mean(axis=1) > level
        if self.loss.output != "labels":  # and by the size of the error
            ranks = pd.Series(own).groupby(kinds).rank(pct=True).to_numpy()
            kinds = kinds * (len(ERROR_SIZES) + 1) + np.searchsorted(ERROR_SIZES, ranks)
        before = self.total(central, self.scored)
        for kind in np.unique(kinds):
            rows = kinds == kind
            gain = before - self.total(np.where(rows[:, None], self.ideal, central), self.scored)
            factors[rows] = max(np.nan_to_num(gain), 0) / (weights[rows] @ own[rows] or np.inf)
        return factors + 1e-3 * (factors.mean() or 1)

    @cached_property
    def constant(self) -> Floats:
        trained = self.trained or self.scored
        y, usual = trained.y, self.plain.constant

        def loss(constant: Floats) -> float:
            return np.nan_to_num(
                self.total(np.broadcast_to(constant, y.shape), trained), nan=np.inf
            )

        if self.metric.is_ordinal:
            return usual
        if self.loss.is_for_classes:
            order = np.argsort(-y.sum(axis=0), kind="stable")
            tried = np.eye(y.shape[1])[[*order[:TRIED_CLASSES], order[-1]], None]
            return min([*[usual] * (self.loss.output != "labels"), *tried], key=loss)

        def at(level: float) -> Floats:
            return np.quantile(y, [level], axis=0)

        with np.errstate(invalid="ignore"):  # a deviance is infinite at the quantiles that are 0
            found = minimize_scalar(lambda q: loss(at(q)), bounds=(0, 1), options={"xatol": 2e-3})
        return min(usual, at(found.x), np.average(y, 0, trained.weights, keepdims=True), key=loss)

    def constant_parts(self, rows: Rows) -> Floats:
        """Where a constant has no score, as under a correlation, those of shuffled targets."""
        y = self.scored.y[rows]
        sums = self.parts([(rows, np.broadcast_to(self.constant, y.shape))])
        if not sums.reached.any():
            rng = np.random.default_rng(0)
            sums = self.parts([(rows, rng.permutation(y)) for _ in range(6)])
        return sums.means[rows]

    @property
    def is_gamed(self) -> bool:
        return self.baseline.value <= self.rounding

    def tally(self, layout: Layout, held: dict[int, Piece], seen: dict[int, Piece]) -> Tally:
        plain, loss = self.plain.tally(layout, held, seen), self.parts(list(held.values()))

        def together(sets: Iterable[Sequence[int]]) -> list[tuple[Rows, list[Floats]]]:
            common = ((fits, *layout.held_by_all(*fits)) for fits in sets if held.keys() >= {*fits})
            return [
                (rows, [held[i][1][at] for i, at in zip(fits, places, strict=True)])
                for fits, rows, places in common
            ]

        disjoint = together(layout.triples())
        # A tied vote goes to the first.
        counted = (0, 0, 0, 1, 1, 2, 2) if self.loss.output == "labels" else (0, 1, 2)
        central = [(r, self.loss.central(np.array(three)[[*counted]])) for r, three in disjoint]
        return replace(
            plain,
            loss=loss,
            train=self._train(list(seen.values()), plain.train, list(held.values()), loss),
            apart=self._compared(together(layout.apart)),
            close=self._compared(together(layout.close)),
            triples=self.parts(central),
            shortfall=plain.shortfall * loss.total.sum() / (plain.loss.total.sum() or 1),
        )

    def _compared(self, pairs: Sequence[tuple[Rows, list[Floats]]]) -> Pairs:
        sides = [(rows, self._sides(a, b, self.ideal[rows])) for rows, (a, b) in pairs]
        each = [self.parts([(rows, one[k]) for rows, one in sides]) for k in (0, -1)]
        if self.loss.output != "labels":
            each.insert(1, self.parts([(rows, one[1]) for rows, one in sides]))
        if not all(sums.reached.any() for sums in each):
            return Pairs(*[RowSums.of(len(self.scored.y), ())] * 2)
        gap = self._gap_from(np.mean([sums.means for sums in each[:-1]], axis=0), each[-1].means)
        count = each[0].count
        loss = (each[0].means + each[1].means) / 2
        return Pairs(RowSums(self._positive(gap) * count, count), RowSums(loss * count, count))

    def _positive(self, gaps: Floats) -> Floats:
        """A gap that chance could make negative, given that it is not: a truncated normal."""
        mean = self.scored.sample.mean(gaps)
        if not (error := float(np.linalg.norm(self.scored.sample.influence(gaps)))) > 0:
            return gaps
        z = max(mean / error, -3)
        lift = np.exp(-(z**2) / 2 - log_ndtr(z)) / np.sqrt(2 * np.pi)
        return error * (z + lift) + (gaps - mean) * np.sqrt(1 - lift * (z + lift))

    def _train(
        self, seen: Sequence[Piece], shape: RowSums, held: Sequence[Piece], loss: RowSums
    ) -> RowSums:
        """The watched rows are easier or harder than all, by what their held-out loss shows."""
        if not (layers := self.metric.layers(seen, self.watched)):
            return RowSums(loss.means.mean() * shape.count, shape.count)  # nothing is known
        value, at = float(np.mean([one.shortfall for one in layers])), self.watched_at
        if at is not None and len(at) < len(self.scored.y):
            among = [(rows[keep], one[keep]) for rows, one in held for keep in [np.isin(rows, at)]]
            tested = [one.shortfall for one in self.metric.layers(among, self.plain.scored)]
            if tested and np.mean(tested) > 0:
                value *= self.scored.sample.mean(loss.means) / np.mean(tested)
        parts = _scaled(shape.means, self.watched.weights + 1e-300, float(max(value, 0.0)))
        return RowSums(parts * shape.count, shape.count)


def _scaled(values: Floats, weights: Floats, mean: float) -> Floats:
    now = np.average(values, weights=weights)
    return values * (mean / now) if now > 0 else np.full(len(values), mean)
