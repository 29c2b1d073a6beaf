"""Sums, row by row, over the fits of one size. Those of two sets of fits add up."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from biasvar.arrays import Floats, Mask, Rows

LEAST_REACH = 0.3  # the share of the rows that must have a value, for their mean to stand for all


@dataclass(frozen=True, eq=False)
class RowSums:
    total: Floats
    count: Floats

    @classmethod
    def of(cls, length: int, values: Iterable[tuple[Rows, Floats]]) -> RowSums:
        """From pairs of distinct rows and their values."""
        total, count = np.zeros((2, length))
        for rows, each in values:
            total[rows] += each
            count[rows] += 1
        return cls(total, count)

    def __add__(self, other: RowSums) -> RowSums:
        return RowSums(self.total + other.total, self.count + other.count)

    @property
    def reached(self) -> Mask:
        return self.count > 0

    @property
    def is_measured(self) -> bool:
        return bool(self.reached.mean() > LEAST_REACH)

    @property
    def means(self) -> Floats:
        """Each row's mean. A row that no fit reached gets that of the others."""
        means, reached = self.total / np.maximum(self.count, 1), self.reached
        if reached.all() or not reached.any():
            return means
        return np.where(reached, means, means[reached].mean())


@dataclass(frozen=True, eq=False)
class Pairs:
    """How far pairs of fits disagree, and those same fits' loss."""

    gap: RowSums
    loss: RowSums

    def __add__(self, other: Pairs) -> Pairs:
        return Pairs(self.gap + other.gap, self.loss + other.loss)


@dataclass(frozen=True, eq=False)
class Tally:
    loss: RowSums
    train: RowSums
    """Over the watched rows. All else is over the scored ones."""
    apart: Pairs
    close: Pairs
    triples: RowSums
    """Under a metric: the loss of the central prediction of three disjoint fits."""
    predictions: Floats
    """`(rows, outputs)`: the sum of the held-out predictions, in the loss's own form."""
    clipped: float
    """The sum of the held-out losses that clipping decided."""
    shortfall: float
    """Their sum, each times the logarithm of how many times fewer rows than usual its fit had."""

    def __add__(self, other: Tally) -> Tally:
        return Tally(**{name: part + vars(other)[name] for name, part in vars(self).items()})

    @property
    def repeats(self) -> float:
        """How many fits predicted a row, on average."""
        return float(self.loss.count.mean())
