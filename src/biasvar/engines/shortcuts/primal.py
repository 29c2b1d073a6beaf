"""Ridge with more rows than columns: solve on `[X Y]ᵀ[X Y]`, summed over shared rows once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Rows
from biasvar.engines.shortcut import Outcome
from biasvar.engines.shortcuts.blocks import MOST_BLOCKS, Deal, Moments, deals
from biasvar.engines.shortcuts.plain import Scaler, chunks, column_moments, product_at
from biasvar.engines.shortcuts.ridges import MOST_CELLS, THREAD_FLOPS, Ridges

MANY_DEALS = 8  # with fewer, threads share the work inside each deal
MANY_SETS, FEW_COLUMNS = 16, 128  # where each row's products are worth forming once for all sets
STRIP = 512  # rows whose products are formed at a time


class Primal(Ridges):
    @property
    def _width(self) -> int:
        return self.X.shape[1] + self.job.data.outputs

    def solve(self, which: list[int]) -> Iterator[Outcome]:
        sets, n = [self.job.fits[j].train for j in which], self.job.data.n
        room = max(MOST_CELLS // self._width**2, 1)
        if len(sets) >= MANY_SETS and min(map(len, sets)) >= n and self._width <= FEW_COLUMNS:
            step = max(min(room // 4, MOST_CELLS // n), MANY_SETS)
            for start in range(0, len(which), step):
                yield from self._resampled(which[start : start + step])
            return
        found = list(deals(sets, n, min(MOST_BLOCKS, room)))
        rows = sum(len(block) for deal in found for block in deal.blocks)
        large, across = rows * self._width**2 > THREAD_FLOPS, len(found) >= MANY_DEALS

        def each(function: Any, items: list[Any]) -> Iterator[Any]:
            if large and not across:
                return self.workers.each(function, items)
            return map(function, items)

        def from_blocks(deal: Deal) -> list[Outcome]:
            def one(at: int) -> list[Outcome]:
                pieces = zip(*(blocks[b] for b in deal.members[at]), strict=True)
                return self._fits({which[at]: [*map(Moments.merge, pieces)]})

            blocks = list(each(self._moments, deal.blocks))
            return [outcome for some in each(one, list(deal.members)) for outcome in some]

        for outcomes in self.workers.each(from_blocks, found, worth_threads=large and across):
            yield from outcomes

    def _joined(self, rows: Rows) -> NDArray:
        return np.concatenate([self.X.take(rows, axis=0), self.job.data.targets(rows)], axis=1)

    def _moments(self, rows: Rows) -> list[Moments]:
        """The weighted moments of `[X Y]`, then the plain ones of X if the scaler needs them."""
        weights = self.job.data.weights
        parts = (rows[at] for at in chunks(len(rows), self._width, least=2 * self._width))
        pieces = (
            Moments.of(self._joined(p), None if weights is None else weights[p]) for p in parts
        )
        joint = reduce(lambda *pair: Moments.merge(pair), pieces)
        if weights is None or self.scaler == Scaler():
            return [joint]
        return [joint, column_moments(self.X, rows)]

    def _resampled(self, which: list[int]) -> list[Outcome]:
        """Bootstrap samples have no blocks, but their moments are one product with their counts."""
        data, sets = self.job.data, [self.job.fits[j].train for j in which]
        counts = np.empty((len(sets), data.n), np.float32)
        for row, rows in zip(counts, sets, strict=True):
            row[:] = np.bincount(rows, minlength=data.n)
        found = [self._counted(counts, data.weights)]
        if data.weights is not None and self.scaler != Scaler():
            found.append(self._counted(counts, None))

        def finish(_: None) -> list[Outcome]:
            moments = {}
            for j, rows, *both in zip(which, sets, *found, strict=True):
                moments[j] = self._moments(rows) if None in both else both
            return self._fits(moments)

        [outcomes] = self.workers.each(finish, [None])
        return outcomes

    def _counted(self, counts: NDArray, weights: NDArray | None) -> list[Moments | None]:
        """Each set's moments, or `None` where taking out its mean would cancel too many digits."""
        n, width = counts.shape[1], self._width + 1
        origin = np.median(self._joined(np.arange(0, n, n // 64 + 1)), axis=0)
        first, second = np.triu_indices(width)
        starts = np.searchsorted(first, np.arange(width + 1))

        def add(share: Rows) -> NDArray:
            sums, pairs = np.zeros((len(counts), len(first))), np.empty((len(first), STRIP))
            for start in range(0, len(share), STRIP):
                rows = share[start : start + STRIP]
                Z, strip = np.ones((width, len(rows))), pairs[:, : len(rows)]
                Z[:-1] = (self._joined(rows) - origin).T
                for a in range(width):
                    np.multiply(Z[a], Z[a:], out=strip[starts[a] : starts[a + 1]])
                times = counts[:, rows[0] : rows[-1] + 1].astype(float)
                sums += (times if weights is None else times * weights[rows]) @ strip.T
            return sums

        shares = np.array_split(np.arange(n), min(2 ** (n // (4 * STRIP)).bit_length(), 8))
        place = np.empty((width, width), np.intp)
        place[first, second] = place[second, first] = np.arange(len(first))
        sums = sum(self.workers.each(add, shares), np.zeros(1)).take(place, axis=1)
        totals, raw = sums[:, -1, -1], sums[:, :-1, :-1]
        means = sums[:, -1, :-1] / np.where(totals, totals, 1)[:, None]
        products = raw - sums[:, :-1, -1:] * means[:, None]
        sound = (np.einsum("sii->si", products) >= 1e-2 * np.einsum("sii->si", raw)).all(axis=1)
        each = zip(sound, totals, means + origin, products, strict=True)
        return [Moments(*moments) if ok else None for ok, *moments in each]

    def _fits(self, moments: dict[int, list[Moments]]) -> list[Outcome]:
        """Solve those fits. Any that predict the same rows do so in one product."""
        d, outcomes = self.X.shape[1], list[Outcome]()
        alike: dict[int, list[tuple[int, list[int], NDArray, NDArray]]] = defaultdict(list)
        for j, both in moments.items():
            if solved := self._coefficients(both[0], both[-1]):
                alike[id(self.job.fits[j].predict)].append((j, *solved))
        for same in alike.values():
            rows, end = self.job.fits[same[0][0]].predict, 0
            scores = product_at(self.X, rows, np.hstack([w for _, _, w, _ in same])).T.copy()
            for j, learners, w, origin in same:
                start, end = end, end + w.shape[1]
                raw = scores[start:end].T - origin[:d] @ w
                outcomes += self._outcomes(j, learners, raw, origin[d:])
        return outcomes

    def _coefficients(
        self, joint: Moments, plain: Moments
    ) -> tuple[list[int], NDArray, NDArray] | None:
        """The learners solved, their coefficients side by side, and a point of `[X Y]` on all."""
        d, origin, products = self.X.shape[1], joint.mean, joint.products
        if not self.intercept:
            centre = plain.mean[:d] * self.scaler.centres
            origin = np.append(centre, np.full(len(origin) - d, self._no_intercept))
            products = products + joint.weight * np.outer(*[joint.mean - origin] * 2)
        gram, right, scale = products[:d, :d], products[:d, d:], np.ones(1)
        if self.scaler.scales:
            scale = self.scaler.fit(plain.mean[:d], plain.variance[:d], plain.weight)[1][:, None]
            gram, right = gram / np.outer(scale, scale), right / scale
        if not joint.weight or not (path := self._path(gram, right)):
            return None
        return list(path), np.concatenate(list(path.values()), axis=1) / scale, origin
