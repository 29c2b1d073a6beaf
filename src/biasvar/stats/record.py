"""The frozen record of one learner's predictions. It is all that the statistics of a table see.

It holds no model, no X and no generator, so predictions made elsewhere can fill it too.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Floats, Mask, Rows
from biasvar.stats.intervals import Estimate, Sample
from biasvar.stats.layout import Layout, Role
from biasvar.stats.losses import Loss
from biasvar.stats.tally import Pairs, RowSums, Tally


@dataclass(frozen=True, eq=False)
class Targets:
    """Rows on which predictions are judged."""

    y: Floats
    """`(rows, outputs)`, with classes one-hot."""
    weights: Floats
    clusters: Rows
    """What each row counts as in an interval."""

    @cached_property
    def sample(self) -> Sample:
        return Sample(self.weights, self.clusters)

    def among(self, rows: Mask | Rows | slice) -> Sample:
        """The sample of only those rows, which may all weigh nothing."""
        return Sample(self.weights[rows] + 1e-300, self.clusters[rows])


@dataclass(frozen=True, eq=False)
class Scoring:
    """How every learner of a study is judged."""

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
    def most(self) -> float:
        """No loss is higher."""
        return self.loss.bound(self.scored.y.shape[1])

    @cached_property
    def constant_losses(self) -> Floats:
        """On each scored row, of the constant prediction that suits the training rows best."""
        trained, y = self.trained or self.scored, self.scored.y
        constant = self.loss.best_constant(trained.y, trained.weights)
        return np.maximum(self.loss(np.broadcast_to(constant, y.shape), y), 0)

    @cached_property
    def baseline(self) -> Estimate:
        return self.scored.sample.loss(self.constant_losses, self.most)

    def encode(self, outputs: NDArray) -> Floats:
        """A model's outputs in the loss's own form."""
        return self.loss.encode(outputs, self.scored.y.shape[1])

    def losses(self, outputs: NDArray, rows: Rows | Mask | slice = slice(None)) -> Floats:
        """Of a model's outputs for those scored rows."""
        return self.loss(self.encode(outputs), self.scored.y[rows])


@dataclass(frozen=True, eq=False)
class FitSet:
    scoring: Scoring
    layout: Layout
    outputs: Sequence[NDArray | None]
    """Each fit's values, probabilities or labels, as its layout says. `None` where it failed."""

    def held_out(self) -> Iterator[tuple[int, Rows, NDArray]]:
        """Each fit that worked: its position, the scored rows that it held out, and its outputs."""
        for i, outputs in enumerate(self.outputs):
            if outputs is not None:
                rows = np.flatnonzero(self.layout.held[i])
                yield i, rows, outputs[: len(rows)]

    def trained_on(self) -> Iterator[tuple[int, Rows, NDArray]]:
        """The same for the watched rows that it trained on."""
        for i, outputs in enumerate(self.outputs):
            if outputs is not None:
                rows = np.flatnonzero(self.layout.seen[i])
                yield i, rows, outputs[len(outputs) - len(rows) :]

    @cached_property
    def tally(self) -> Tally:
        scoring, held = self.scoring, self.layout.held
        loss, y, watched = scoring.loss, scoring.scored.y, scoring.watched.y
        tested: dict[int, tuple[Rows, Floats, Floats]] = {}
        summed, clipped = np.zeros_like(y), 0.0
        for i, rows, outputs in self.held_out():
            predictions, targets = scoring.encode(outputs), y[rows]
            losses = loss(predictions, targets)
            tested[i] = rows, predictions, losses
            summed[rows] += predictions
            clipped += losses[loss.clipped(predictions, targets)].sum()

        def compared(pairs: Iterable[tuple[int, int]]) -> Pairs:
            gaps, paired = [], []
            for i, j in pairs:
                if i in tested and j in tested:
                    (rows, a, a_losses), (_, b, b_losses) = tested[i], tested[j]
                    in_a, in_b = np.flatnonzero(held[j][held[i]]), np.flatnonzero(held[i][held[j]])
                    both = rows[in_a]
                    gaps.append((both, loss.gap(a[in_a], b[in_b], y[both])))
                    paired.append((both, (a_losses[in_a] + b_losses[in_b]) / 2))
            return Pairs(RowSums.of(len(y), gaps), RowSums.of(len(y), paired))

        train = ((rows, loss(scoring.encode(o), watched[rows])) for _, rows, o in self.trained_on())
        sizes = np.array([max(seen.sum(), 0.5) for seen in self.layout.seen])
        shortfalls = np.log(sizes.mean() / sizes)
        return Tally(
            loss=RowSums.of(len(y), ((rows, losses) for rows, _, losses in tested.values())),
            train=RowSums.of(len(watched), train),
            apart=compared(self.layout.apart),
            close=compared(self.layout.close),
            predictions=summed,
            clipped=clipped,
            shortfall=sum(shortfalls[i] * losses.sum() for i, (*_, losses) in tested.items()),
        )


@dataclass(frozen=True, eq=False)
class Record:
    scoring: Scoring
    n_train: int
    """The full size: the rows of the model whose terms are wanted."""
    sets: tuple[FitSet, ...] = ()

    def plus(self, layout: Layout, outputs: Sequence[NDArray | None]) -> Record:
        return replace(self, sets=(*self.sets, FitSet(self.scoring, layout, outputs)))

    @property
    def fits(self) -> int:
        return sum(len(fit_set.outputs) for fit_set in self.sets)

    @cached_property
    def tallies(self) -> dict[int, Tally]:
        """By `n_train`, smallest first. A size is left out where too many of its fits failed."""
        by_size: dict[int, Tally] = {}
        for fit_set in self.sets:
            size, tally = fit_set.layout.n_train, fit_set.tally
            by_size[size] = by_size[size] + tally if size in by_size else tally
        return {size: by_size[size] for size in sorted(by_size) if by_size[size].loss.is_measured}

    def sizes(self, *roles: Role) -> list[int]:
        """Those at which fits in these roles measured the loss, smallest first."""
        wanted = {fit_set.layout.n_train for fit_set in self.sets if fit_set.layout.role in roles}
        return [size for size in self.tallies if size in wanted]

    def first(self, *roles: Role) -> FitSet:
        """The earliest set in the first of these roles that the record has."""
        return next(one for role in roles for one in self.sets if one.layout.role is role)
