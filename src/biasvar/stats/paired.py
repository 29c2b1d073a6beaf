"""The losses of several models on the same rows, where some models were tested on more of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from biasvar.arrays import Floats
from biasvar.stats.constants import CALIBRATED, Constants
from biasvar.stats.intervals import Estimate, Sample

CLOSE_ENOUGH = 0.01  # of the loss: to choose a model that is so much worse is no mistake


@dataclass(frozen=True, eq=False)
class Paired:
    row_losses: Sequence[Floats]
    """Each model's, on the first so many rows."""
    sample: Sample | None
    """Of all the rows. `None` where they are the whole population."""
    fits_margin: Callable[[int, int], float] = lambda i, j: 0.0
    """What the rows don't show of the error in a difference."""
    lucks: Sequence[float] = ()
    """Where fits share one table: the margin that its lucky and unlucky fits give each model."""
    constants: Constants = CALIBRATED
    _firsts: dict[int, Sample] = field(default_factory=dict, init=False)

    def _first(self, rows: int) -> Sample:
        assert self.sample
        if rows == len(self.sample.weights):
            return self.sample
        if rows not in self._firsts:
            weights, clusters = self.sample.weights[:rows], self.sample.clusters[:rows]
            self._firsts[rows] = Sample(weights + 1e-300, clusters)
        return self._firsts[rows]

    def mean(self, i: int, rows: int | None = None) -> float:
        """On that model's rows, or on the first so many."""
        own = self.row_losses[i][:rows]
        return float(self._first(len(own)).mean(own) if self.sample else own.mean())

    def ease(self) -> Floats:
        """For each model, the factor from its loss on its own rows to that on all.

        The best of the models that were tested on all shows how much harder the other rows are. A
        model shares in that as far as its losses follow the best one's.
        """
        counts = np.array([len(own) for own in self.row_losses])
        best = min(np.flatnonzero(counts == counts.max()).tolist(), key=self.mean)
        ease = np.ones(len(counts))
        for i in np.flatnonzero(counts < counts.max()).tolist():
            harder = self.mean(best) - self.mean(best, counts[i])
            ease[i] = max(1 + self._slope(i, best) * harder / (self.mean(i) or np.inf), 0)
        return ease

    def _slope(self, i: int, on: int) -> float:
        """Of one model's losses on those of another that has its rows, from 0 to 1."""
        own, sample = self.row_losses[i], self._first(len(self.row_losses[i]))
        other = self.row_losses[on][: len(own)] - self.mean(on, len(own))
        if (variance := sample.mean(other**2)) <= 1e-12 * self.mean(on) ** 2:
            return 0.0
        return float(np.clip(sample.mean(own * other) / variance, 0, 1))

    def levelled(self) -> Paired:
        """With each model's losses as if its rows were as hard as all."""
        each = [own * ease for own, ease in zip(self.row_losses, self.ease(), strict=True)]
        return replace(self, row_losses=each)

    def margin(self, i: int, j: int) -> float:
        """Of a difference, for these very fits."""
        return math.hypot(self._row_margin(i, j), self.fits_margin(i, j))

    def difference(self, i: int, j: int) -> Estimate:
        """The loss of one less that of another."""
        margin = math.hypot(self._by_chance(i, j), self.fits_margin(i, j))
        return Estimate.around(self.mean(i) - self.mean(j), margin)

    def _by_chance(self, i: int, j: int) -> float:
        """Models that hardly differ in any row share their luck too."""
        rows = self._row_margin(i, j)
        if not self.lucks:
            return rows
        luck = math.hypot(self.lucks[i], self.lucks[j])
        return math.hypot(rows, min(luck, self.constants.paired_luck * rows))

    def _row_margin(self, i: int, j: int) -> float:
        """On the rows that they share, and on the further ones that only one of them had."""
        if self.sample is None or i == j:
            return 0.0
        fewer, more = sorted((i, j), key=lambda k: len(self.row_losses[k]))
        short, long = self.row_losses[fewer], self.row_losses[more]
        sample, rows = self._first(len(short)), short - long[: len(short)]
        margin = sample.estimate(rows).margin
        if len(long) > len(short):  # whose worst rows may all lie there
            unshared = 1 - self._slope(fewer, more)
            margin = max(margin, unshared * self._first(len(long)).estimate(long).margin)
        return math.hypot(margin, sample.unseen(rows))

    def contenders(self) -> list[int]:
        """The best, and then those that may yet beat it by over `CLOSE_ENOUGH`, likeliest first."""
        means = [self.mean(i) for i in range(len(self.row_losses))]
        best, hopes = int(np.argmin(means)), {}
        for i, mean in enumerate(means):
            needed, error = mean - (1 - CLOSE_ENOUGH) * means[best], self._by_chance(i, best) / 2
            if needed < self.constants.contending * error:
                hopes[i] = error / (needed or 1e-300)
        return [best, *sorted(hopes, key=lambda i: -hopes[i])]
