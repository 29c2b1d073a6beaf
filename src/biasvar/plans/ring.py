"""Training sets as arcs of a ring on which the rows lie in random order.

Arcs that don't meet are independent training sets, and arcs that almost coincide show how far a
few rows move a fit. No training set holds a row twice.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Mask
from biasvar.plans.fit import Fit, new_seed
from biasvar.plans.split import Split

SWAPPED = 1 / 18  # the share of their rows in which two close training sets differ
SMALL, HALF, LARGE, FULLEST = 0.2, 0.4, 0.8, 0.9


@dataclass(frozen=True, eq=False)
class Rung:
    """Fits of one size. Each predicts its held-out scored rows, then its watched training rows."""

    share: float
    """Of the pool."""
    fits: list[Fit]
    held: list[Mask]
    """For each fit, over the scored rows."""
    seen: list[Mask]
    """For each fit, over the watched rows."""
    apart: list[tuple[int, int]]
    """Pairs of fits with no training row in common."""
    close: list[tuple[int, int]]
    """Pairs of fits that differ in `SWAPPED` of their rows."""


def arcs(
    split: Split, places: NDArray, share: float, starts: Sequence[float], rng: np.random.Generator
) -> Rung:
    fits, held, seen = [], [], []
    for start in starts:
        inside = ((places >= start) & (places < start + share)) | (places < start + share - 1)
        trains = inside[split.units]
        everywhere = np.ones(len(split.scored), dtype=bool)
        held.append(everywhere if split.scored_units is None else ~inside[split.scored_units])
        seen.append(trains[split.watched])
        predict = np.concatenate(
            [split.scored.compress(held[-1]), split.pool[split.watched[seen[-1]]]]
        )
        fits.append(Fit(split.pool.compress(trains), predict, new_seed(rng)))
    offsets = {
        (i, j): min(abs(a - b), 1 - abs(a - b))
        for (i, a), (j, b) in combinations(enumerate(starts), 2)
    }
    apart = [pair for pair, offset in offsets.items() if offset > share - 1e-9]
    close = [pair for pair, offset in offsets.items() if abs(offset - share * SWAPPED) < 1e-9]
    return Rung(share, fits, held, seen, apart, close)


def evenly(count: int) -> list[float]:
    return [i / count for i in range(count)]


def ladder(split: Split, rng: np.random.Generator, most_fits: int = 15) -> list[Rung]:
    """The loss near the full size, and the variance at one or two smaller sizes: 6 to 15 fits."""
    places = split.places(rng)
    if most_fits < 10:
        return [arcs(split, places, share, evenly(3), rng) for share in (2 / 3, 1 / 3)]
    shares = (LARGE, HALF, SMALL)[: most_fits // 5]
    return [arcs(split, places, share, evenly(5), rng) for share in shares]


def close_pairs(split: Split, rng: np.random.Generator) -> list[Rung]:
    """Close training sets near the full size, and where the variance is known: 30 fits."""
    places = split.places(rng)
    twins = [start + shift for start in evenly(5) for shift in (0, HALF * SWAPPED)]
    return [arcs(split, places, FULLEST, evenly(20), rng), arcs(split, places, HALF, twins, rng)]


def one_size(split: Split, share: float, rng: np.random.Generator) -> Rung:
    """Fits on that share of the pool, enough for every row to be held out."""
    count = max(5, int(np.ceil(1 / (1 - share) - 1e-9)))
    return arcs(split, split.places(rng), share, evenly(count), rng)


def bag_member(split: Split, rng: np.random.Generator) -> Rung:
    """A fit on a random half, and one on the other half if each must test the other's rows.

    Every scored row is held out by exactly one, so K of these give it a bag of K that never saw it.
    """
    starts = [0.0] if split.scored_units is None else [0.0, 0.5]
    return arcs(split, split.places(rng), 0.5, starts, rng)
