"""Running sums, row by row, of what fits of each size predicted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Floats, Mask
from biasvar.stats.losses import Loss

Kind = Literal["loss", "train", "apart", "apart_loss", "close", "close_loss"]
"""A held-out or a train loss; the gap within pairs of fits, and those same fits' loss."""


class Tally:
    """Its memory is that of a few fits' predictions, however many are added."""

    def __init__(
        self, loss: Loss, y: Floats, watched_y: Floats, watched_at: NDArray | None
    ) -> None:
        """`watched_at` holds the watched rows' positions among the scored, if they are there."""
        self.loss, self.y, self.watched_y, self.watched_at = loss, y, watched_y, watched_at
        self._sums: dict[tuple[Kind, float], Floats] = {}
        self._predictions: dict[float, Floats] = {}
        self.clipped = 0.0
        """The largest share of one size's loss that came from clipping."""

    def _add(self, kind: Kind, share: float, rows: NDArray, values: Floats) -> None:
        if (kind, share) not in self._sums:
            length = len(self.watched_y if kind == "train" else self.y)
            self._sums[kind, share] = np.zeros((2, length))
        total, count = self._sums[kind, share]
        total[rows] += values
        count[rows] += 1

    def add(
        self,
        share: float,
        predictions: Sequence[Floats | None],
        held: Sequence[Mask],
        seen: Sequence[Mask],
        pairs: dict[Literal["apart", "close"], list[tuple[int, int]]],
    ) -> None:
        """Add fits of one size: held-out rows first, then seen ones; `None` for a failed fit."""
        tested: dict[int, tuple[Floats, Floats]] = {}
        clipped = total = 0.0
        for i, predicted in enumerate(predictions):
            if predicted is None:
                continue
            rows, own = np.flatnonzero(held[i]), np.flatnonzero(seen[i])
            outside, y = predicted[: len(rows)], self.y[rows]
            losses = self.loss(outside, y)
            tested[i] = outside, losses
            self._add("loss", share, rows, losses)
            self._add("train", share, own, self.loss(predicted[len(rows) :], self.watched_y[own]))
            self._predictions.setdefault(share, np.zeros_like(self.y))[rows] += outside
            clipped += losses[self.loss.clipped(outside, y)].sum()
            total += losses.sum()
        if share > 0.5 and total > 0:
            self.clipped = max(self.clipped, clipped / total)
        for kind, chosen in pairs.items():
            for i, j in chosen:
                if i in tested and j in tested and len(rows := np.flatnonzero(held[i] & held[j])):
                    a, b = np.flatnonzero(held[j][held[i]]), np.flatnonzero(held[i][held[j]])
                    self._add(kind, share, rows, self.loss.gap(tested[i][0][a], tested[j][0][b]))
                    paired: Kind = "apart_loss" if kind == "apart" else "close_loss"
                    self._add(paired, share, rows, (tested[i][1][a] + tested[j][1][b]) / 2)

    def shares(self, kind: Kind) -> list[float]:
        """The sizes at which that was measured on most rows, smallest first."""
        enough = (
            share
            for (known, share), (_, count) in self._sums.items()
            if known == kind and np.count_nonzero(count) > 0.3 * len(count)
        )
        return sorted(enough)

    def rows(self, kind: Kind, share: float) -> Floats:
        """Each row's mean. A row that no fit reached gets that of the others."""
        total, count = self._sums[kind, share]
        means = total / np.maximum(count, 1)
        return means if count.all() else np.where(count > 0, means, means[count > 0].mean())

    def optimism(self, share: float) -> float:
        """1 - sqrt(train loss / test loss). For least squares, the variance's share of the loss."""
        test = self.rows("loss", share)
        test = test if self.watched_at is None else test[self.watched_at]
        train = self._sums["train", share]
        ratio = np.mean(self.rows("train", share)) / (test.mean() or 1) if train[1].any() else 1
        return max(1 - np.sqrt(np.clip(ratio, 0, 1)), 1e-4 if self.watched_at is not None else 0.05)

    def reached(self, kind: Kind, share: float) -> Mask:
        return self._sums[kind, share][1] > 0

    def repeats(self, share: float) -> float:
        """How many fits of that size predicted a row, on average."""
        return float(self._sums["loss", share][1].mean())

    def central(self, weights: dict[float, float]) -> Floats:
        """`(rows, outputs)`: the held-out predictions combined, with a weight for each size."""
        total = sum(weight * self._predictions[share] for share, weight in weights.items())
        count = sum(weight * self._sums["loss", share][1] for share, weight in weights.items())
        return self.loss.central((total / np.maximum(count, 1e-300)[:, None])[None])
