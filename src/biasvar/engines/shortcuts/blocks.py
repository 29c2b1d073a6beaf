"""Find the blocks of rows that training sets are made of, and sum the blocks' moments."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Rows

MOST_BLOCKS = 32  # past this, adding up blocks costs more than starting a new deal


@dataclass(frozen=True)
class Deal:
    """Training sets that are unions of the same blocks."""

    blocks: list[Rows]
    members: dict[int, NDArray[np.intp]]
    """For each training set's position, the positions of its blocks."""


def deals(sets: Mapping[int, Rows], n: int, most_blocks: int) -> Iterator[Deal]:
    """Group consecutive sets while they cut the n rows into few blocks.

    A set that repeats a row, as a bootstrap sample does, is a block of its own.
    """
    labels, sizes, group = np.zeros(n, np.int16), np.array([n]), list[int]()
    seen = np.empty(n, bool)
    for j, rows in sets.items():
        seen[:] = False
        seen[rows] = True
        if np.count_nonzero(seen) < len(rows):
            yield Deal([rows], {j: np.zeros(1, np.intp)})
            continue
        while True:
            old = labels[rows]
            inside = np.bincount(old, minlength=len(sizes))
            # Block 0 is the rows that no set has used, so it is always left.
            cut = np.flatnonzero((inside > 0) & ((inside < sizes) | (np.arange(len(sizes)) == 0)))
            if not group or len(sizes) + len(cut) <= min(most_blocks, MOST_BLOCKS) + 1:
                break
            yield _deal(sets, group, labels, sizes)
            labels[:], sizes, group = 0, np.array([n]), []
        if len(cut):
            renamed = np.arange(len(sizes), dtype=np.int16)
            renamed[cut] = len(sizes) + np.arange(len(cut))
            labels[rows] = renamed[old]
            sizes[cut] -= inside[cut]
            sizes = np.append(sizes, inside[cut])
        group.append(j)
    if group:
        yield _deal(sets, group, labels, sizes)


def _deal(sets: Mapping[int, Rows], group: list[int], labels: NDArray, sizes: NDArray) -> Deal:
    blocks = np.split(np.argsort(labels, kind="stable"), np.cumsum(sizes)[:-1])[1:]
    firsts, members = np.array([block[0] for block in blocks]), {}
    for j in group:
        inside = np.zeros(len(labels), bool)
        inside[sets[j]] = True
        members[j] = np.flatnonzero(inside[firsts])
    return Deal(blocks, members)


@dataclass(eq=False, slots=True)
class Moments:
    """The total weight of some rows, their mean, and their sums of products about that mean."""

    weight: float
    mean: NDArray
    products: NDArray

    @classmethod
    def of(cls, Z: NDArray, weights: NDArray | None = None) -> Moments:
        """Centres Z in place."""
        each = np.ones(len(Z)) if weights is None else weights
        total = each.sum()
        mean = each @ Z / (total or 1)
        Z -= mean
        if weights is not None:
            Z *= np.sqrt(weights)[:, None]
        return cls(total, mean, Z.T @ Z)

    def merge(*pieces: Moments) -> Moments:
        """Only positive terms are added (Chan et al. 1979), so no digits cancel."""
        weights, means = np.array([p.weight for p in pieces]), np.array([p.mean for p in pieces])
        mean = weights @ means / (weights.sum() or 1)
        shifts = (means - mean) * np.sqrt(weights)[:, None]
        products = shifts.T @ shifts
        for piece in pieces:
            products += piece.products
        return Moments(weights.sum(), mean, products)
