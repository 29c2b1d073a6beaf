"""How predictions are judged: on which rows, and under which loss."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Floats, Mask, Rows
from biasvar.stats.intervals import Estimate, Sample
from biasvar.stats.layout import Layout
from biasvar.stats.losses import Loss
from biasvar.stats.tally import Pairs, RowSums, Tally

Piece = tuple[Rows, Floats]
"""Some rows, and one fit's predictions of them in the loss's own form."""


@dataclass(frozen=True, eq=False)
class Targets:
    """Rows on which predictions are judged."""

    y: Floats
    """`(rows, outputs)`, with classes one-hot."""
    weights: Floats
    clusters: Rows
    """What each row counts as in an interval."""
    rows: Rows | None = None
    source: Callable[[Rows], Any] | None = None
    """Only for a metric that reads X: it gives X at those `rows`."""
    folds: Rows | None = None
    """Each row's, where a metric is to be the mean of its values on the folds."""

    def inputs(self) -> Any:
        return None if self.source is None or self.rows is None else self.source(self.rows)

    @cached_property
    def sample(self) -> Sample:
        return Sample(self.weights, self.clusters)

    def among(self, rows: Mask | Rows | slice) -> Sample:
        """The sample of only those rows, which may all weigh nothing."""
        return Sample(self.weights[rows] + 1e-300, self.clusters[rows])

    def at(self, rows: Mask | Rows | slice) -> Targets:
        positions = None if self.rows is None else self.rows[rows]
        return Targets(
            self.y[rows],
            self.weights[rows],
            self.clusters[rows],
            positions,
            self.source,
            None if self.folds is None else self.folds[rows],
        )


@dataclass(frozen=True, eq=False)
class Scoring:
    """How every learner of a study is judged, under a loss that each row has by itself.

    The statistics see a loss only as each row's part in it. `MetricScoring` gives those parts for
    a metric of many rows.
    """

    loss: Loss
    scored: Targets
    """For the held-out loss."""
    watched: Targets
    """Training rows, for the train loss."""
    watched_at: Rows | None
    """The watched rows' positions among the scored ones, if they are there."""
    trained: Targets | None = None
    """The rows that fits train on, where those are not the scored ones."""

    @property
    def rowwise(self) -> Scoring:
        """What says which rows err, and how many independent ones there are."""
        return self

    @cached_property
    def on_watched(self) -> Scoring:
        """The same, with the watched rows as the scored ones."""
        return replace(self, scored=self.watched)

    @property
    def most(self) -> float:
        """No loss is higher."""
        return self.loss.bound(self.scored.y.shape[1])

    @property
    def row_most(self) -> float:
        """No row's part is higher."""
        return self.most

    @cached_property
    def rounding(self) -> float:
        return self.loss.rounding(self.scored.y)

    @property
    def mistake(self) -> float:
        """For classes: about what one more wrong row, or group, would add to the loss."""
        return 1 / self.scored.sample.units

    def tail(self, parts: Floats) -> float:
        """How far rows that the sample lacks may raise the mean of these, as a share of it."""
        return self.scored.sample.tail(parts, self.most)

    def estimate(self, parts: Floats) -> Estimate:
        """Of the loss that has these parts on the scored rows."""
        return self.scored.sample.loss(parts, self.most, self.tail(parts))

    def score_margin(self, loss: Estimate, parts: Floats) -> float | None:
        """Where the perfect score depends on the rows too: the margin of that less this loss."""
        return None

    @property
    def fewest(self) -> float:
        """The rows of the rarest class, where the loss rests on them as much as on the others."""
        return np.inf

    @property
    def worth(self) -> float:
        """How much a row tells, beside one of a table without rare classes."""
        return 1.0

    def encode(self, outputs: NDArray) -> Floats:
        """A model's outputs in the loss's own form."""
        return self.loss.encode(outputs, self.scored.y.shape[1])

    def totals(self, predictions: Floats, targets: Targets, weights: Floats) -> Floats:
        """The loss under each of `(k, rows)` weights."""
        return weights @ self.loss(predictions, targets.y) / np.maximum(weights.sum(1), 1e-300)

    def total(self, predictions: Floats, targets: Targets) -> float:
        return float(self.totals(predictions, targets, targets.weights[None])[0])

    def gap(self, a: Floats, b: Floats, targets: Targets) -> float:
        """How far two fits disagree, as `Loss.gap`."""
        return float(targets.among(slice(None)).mean(self.loss.gap(a, b, targets.y)))

    def parts(self, pieces: Sequence[Piece]) -> RowSums:
        """Each scored row's part in the mean loss of those fits."""
        y = self.scored.y
        return RowSums.of(len(y), ((rows, self.loss(one, y[rows])) for rows, one in pieces))

    def losses(self, outputs: NDArray) -> Floats:
        """The parts for a model's outputs on all the scored rows."""
        return self.parts([(np.arange(len(outputs)), self.encode(outputs))]).means

    def emphasis(self, central: Floats) -> Floats | float:
        """Factors that turn each row's `rowwise` loss into its share of the blame."""
        return 1.0

    @cached_property
    def constant(self) -> Floats:
        """`(1, outputs)`: the constant prediction that suits the training rows best."""
        trained = self.trained or self.scored
        return self.loss.best_constant(trained.y, trained.weights)

    def constant_parts(self, rows: Rows) -> Floats:
        predictions = np.broadcast_to(self.constant, (len(rows), self.scored.y.shape[1]))
        return self.parts([(rows, predictions)]).means[rows]

    @cached_property
    def baseline(self) -> Estimate:
        parts = self.constant_parts(np.arange(len(self.scored.y)))
        return self.scored.sample.loss(parts, self.most)

    @property
    def is_gamed(self) -> bool:
        """Whether a constant is perfect on targets that vary, as one is in recall."""
        return False

    def tally(self, layout: Layout, held: dict[int, Piece], seen: dict[int, Piece]) -> Tally:
        """From the fits that worked, by position: on their held-out and on their watched rows."""
        loss, y, watched = self.loss, self.scored.y, self.watched.y
        losses, summed, clipped = {}, np.zeros_like(y), 0.0
        for i, (rows, predictions) in held.items():
            losses[i] = loss(predictions, y[rows])
            summed[rows] += predictions
            clipped += losses[i][loss.clipped(predictions, y[rows])].sum()

        def compared(pairs: Iterable[tuple[int, int]]) -> Pairs:
            gaps, paired = [], []
            for i, j in pairs:
                if i in held and j in held:
                    both, (in_a, in_b) = layout.held_by_all(i, j)
                    gaps.append((both, loss.gap(held[i][1][in_a], held[j][1][in_b], y[both])))
                    paired.append((both, (losses[i][in_a] + losses[j][in_b]) / 2))
            return Pairs(RowSums.of(len(y), gaps), RowSums.of(len(y), paired))

        sizes = np.maximum(layout.sizes or [1] * len(layout.held), 0.5)
        shortfalls = np.log(sizes.mean() / sizes)
        return Tally(
            loss=RowSums.of(len(y), ((held[i][0], each) for i, each in losses.items())),
            train=RowSums.of(len(watched), ((r, loss(p, watched[r])) for r, p in seen.values())),
            apart=compared(layout.apart),
            close=compared(layout.close),
            triples=RowSums.of(len(y), ()),
            predictions=summed,
            clipped=clipped,
            shortfall=sum(shortfalls[i] * each.sum() for i, each in losses.items()),
        )
