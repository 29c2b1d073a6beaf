"""The frozen record of one learner's predictions. It is all that the statistics of a table see.

It holds no model, no X and no generator, so predictions made elsewhere can fill it too.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Floats, Rows
from biasvar.stats.intervals import Estimate
from biasvar.stats.layout import Layout, Role
from biasvar.stats.scoring import Scoring
from biasvar.stats.tally import Tally

MOST_COMPARED, LEAST_ROWS = 6, 5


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

    def left_out(self) -> Iterator[tuple[int, Rows, NDArray]]:
        """The same for the watched rows that it left out, where it predicted those."""
        for i, held, _ in self.held_out():
            outputs, rows = self.outputs[i], np.flatnonzero(self.layout.unseen[i])
            if outputs is not None and len(rows):
                yield i, rows, outputs[len(held) : len(held) + len(rows)]

    @cached_property
    def luck(self) -> float | None:
        """How the loss varies between the training sets that a history was dealt to, relatively.

        All tested rows share it, so their own scatter doesn't show it.
        """
        dealt, scoring = self.layout.dealt, self.scoring
        if dealt < 2 or any(outputs is None for outputs in self.outputs):
            return None
        pieces, losses = list(self.held_out()), []
        for k in range(dealt):
            _, rows, outputs = zip(*pieces[k::dealt], strict=True)
            targets = scoring.scored.at(np.concatenate(rows))
            losses.append(scoring.total(scoring.encode(np.vstack(outputs)), targets))
        return float(np.var(losses, ddof=1) / np.mean(losses) ** 2) if np.mean(losses) > 0 else None

    @cached_property
    def scatter(self) -> float:
        """How far its fits' losses differ, relatively, beyond what their rows explain.

        Some trainings of a network just go badly. Two fits are compared on the rows that they
        share, or else each on its own.
        """
        plain, excess = self.scoring.rowwise, []
        losses = {
            i: plain.loss(plain.encode(outputs), plain.scored.y[rows])
            for i, rows, outputs in islice(self.held_out(), MOST_COMPARED)
            if len(rows) >= LEAST_ROWS
        }

        def mean(i: int) -> Estimate:
            return plain.scored.among(self.layout.held[i]).estimate(losses[i])

        for i, j in zip(losses, np.roll([*losses], 1).tolist(), strict=True):
            both, (a, b) = self.layout.held_by_all(i, j)
            if i != j and len(both) >= LEAST_ROWS:
                gap = plain.scored.among(both).estimate(losses[i][a] - losses[j][b])
            elif i != j and not self.layout.dealt:  # other folds may be harder
                one, other = mean(i), mean(j)
                gap = Estimate.around(one.value - other.value, np.hypot(one.margin, other.margin))
            else:
                continue
            excess.append((gap.value**2 - (gap.margin / 1.96) ** 2) / 2)
        level = np.mean([own.mean() for own in losses.values()]) if excess else 0
        return min(float(np.sqrt(np.maximum(np.mean(excess), 0)) / level), 1) if level > 0 else 0.0

    @cached_property
    def least_gap(self) -> float:
        """How far its fits disagree on rows that both trained on. On new rows they do no less."""
        plain, seen, gaps = self.scoring.rowwise, self.layout.seen, []
        own = {i: plain.encode(one) for i, _, one in islice(self.trained_on(), MOST_COMPARED)}
        for i, j in zip(own, np.roll([*own], 1).tolist(), strict=True):
            if i != j and (both := seen[i] & seen[j]).sum() >= LEAST_ROWS:
                a, b = (own[k][both[seen[k]]] for k in (i, j))
                gaps.append(plain.gap(a, b, plain.watched.at(np.flatnonzero(both))))
        return float(np.mean(gaps)) if gaps else 0.0

    @cached_property
    def tally(self) -> Tally:
        held, seen = (
            {i: (rows, self.scoring.encode(outputs)) for i, rows, outputs in fits}
            for fits in (self.held_out(), self.trained_on())
        )
        return self.scoring.tally(self.layout, held, seen)


@dataclass(frozen=True, eq=False)
class Record:
    scoring: Scoring
    n_train: int
    """The full size: the rows of the model whose terms are wanted."""
    sets: tuple[FitSet, ...] = ()

    def plus(self, layout: Layout, outputs: Sequence[NDArray | None]) -> Record:
        return replace(self, sets=(*self.sets, FitSet(self.scoring, layout, outputs)))

    @cached_property
    def rowwise(self) -> Record:
        """The same predictions, under a loss that says which rows err."""
        return self.under(self.scoring.rowwise)

    def under(self, scoring: Scoring) -> Record:
        if scoring is self.scoring:
            return self
        return Record(scoring, self.n_train, tuple(replace(s, scoring=scoring) for s in self.sets))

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

    def held_loss_of_watched(self, size: int) -> Floats | None:
        """Each watched row's held-out loss at that size, if those rows are like the scored ones.

        Where they are other rows, the smallest fits show how hard each is.
        """
        scoring, own = self.scoring, self.tallies[size].loss.means
        if scoring.watched_at is not None:
            return own[scoring.watched_at]
        if (hardness := self._hardness) is None:
            return None
        return hardness * scoring.scored.sample.mean(own)

    @cached_property
    def _hardness(self) -> Floats | None:
        scoring, small = self.scoring, min(self.sets, key=lambda one: one.layout.n_train)
        if scoring.trained or scoring is not scoring.rowwise or not small.layout.unseen:
            return None
        pieces = [(rows, scoring.encode(outputs)) for _, rows, outputs in small.left_out()]
        watched = scoring.on_watched.parts(pieces)
        scored = scoring.scored.sample.mean(small.tally.loss.means)
        return watched.means / scored if watched.is_measured and scored > 0 else None

    def sizes(self, *roles: Role) -> list[int]:
        """Those at which fits in these roles measured the loss, smallest first."""
        wanted = {fit_set.layout.n_train for fit_set in self.sets if fit_set.layout.role in roles}
        return [size for size in self.tallies if size in wanted]

    def first(self, *roles: Role) -> FitSet:
        """The earliest set in the first of these roles that the record has."""
        return next(one for role in roles for one in self.sets if one.layout.role is role)
