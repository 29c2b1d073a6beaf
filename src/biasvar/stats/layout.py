"""What a set of fits is for, and which rows each of its fits held out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np

from biasvar.arrays import Mask, Rows

SWAPPED = 1 / 18  # the share of their rows in which two close training sets differ


class Role(Enum):
    """What the estimator reads from a set of fits. The plan chooses their size."""

    SMALL = "the variance's trend, from disjoint fits on half the rows of HALF"
    HALF = "the variance, from disjoint fits as large as can be"
    LARGE = "the loss, and the fits on which other models are paired"
    FULLEST = "the loss and the variance near the full size, from close pairs"
    EXTRA = "a point on a learning curve, or a member of a bag"


NEAR_FULL = Role.LARGE, Role.FULLEST


@dataclass(frozen=True, eq=False)
class Layout:
    """Fits of one size. Each predicts its `held`, `unseen` and `seen` rows, in that order."""

    role: Role
    n_train: int
    """The rows that a fit trains on; with groups, on average."""
    held: Sequence[Mask]
    """For each fit, over the scored rows."""
    seen: Sequence[Mask]
    """For each fit, over the watched rows."""
    apart: Sequence[tuple[int, int]] = ()
    """Pairs of fits with no training row in common."""
    close: Sequence[tuple[int, int]] = ()
    """Pairs of fits that differ in `SWAPPED` of their rows."""
    unseen: Sequence[Mask] = ()
    """For each fit: the watched rows that it left out, unless those are scored rows."""
    dealt: int = 0
    """Where the loss is that of whole folds: to how many fits in a row each was dealt."""
    sizes: Sequence[int] = ()
    """Each fit's training rows, where those may differ."""

    def triples(self) -> list[tuple[int, int, int]]:
        """Fits of which no two have a training row in common, and that all test some row."""
        later: dict[int, set[int]] = defaultdict(set)
        for i, j in self.apart:
            later[i].add(j)
        found = ((i, j, k) for i, j in self.apart for k in sorted(later[i] & later[j]))
        return [three for three in found if np.all([self.held[i] for i in three], axis=0).any()]

    def held_by_all(self, *fits: int) -> tuple[Rows, list[Rows]]:
        """The rows that all those fits held out, and where they are among each one's own."""
        common = np.logical_and.reduce([self.held[i] for i in fits])
        return np.flatnonzero(common), [np.flatnonzero(common[self.held[i]]) for i in fits]
