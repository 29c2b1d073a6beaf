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

from biasvar.plans.fit import Fit, new_seed
from biasvar.plans.split import Split
from biasvar.stats.layout import SWAPPED, Layout, Role

SHARES = {Role.SMALL: 0.2, Role.HALF: 0.4, Role.LARGE: 0.8, Role.FULLEST: 0.9}
"""Of the pool. Five arcs of any but the last, evenly spread, hold every row equally often."""


@dataclass(frozen=True, eq=False)
class Rung:
    """Fits of one size: the engine gets `fits`, and the statistics get their `layout`."""

    layout: Layout
    fits: list[Fit]


def arcs(
    split: Split,
    places: NDArray,
    role: Role,
    starts: Sequence[float],
    rng: np.random.Generator,
    share: float | None = None,
) -> Rung:
    """A fit from each start, on that share of the pool or else on the role's usual one."""
    share = share or SHARES[role]
    fits, held, seen = [], [], []
    for start in starts:
        inside = ((places >= start) & (places < start + share)) | (places < start + share - 1)
        trains = inside[split.units]
        held.append(split.held_out(inside))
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
    return Rung(Layout(role, round(share * len(split.pool)), held, seen, apart, close), fits)


def evenly(count: int) -> list[float]:
    return [i / count for i in range(count)]


def ladder(split: Split, rng: np.random.Generator, most_fits: int = 15) -> list[Rung]:
    """The loss near the full size, and the variance at one or two smaller sizes: 6 to 15 fits."""
    places = split.places(rng)
    if most_fits < 10:
        thirds = {Role.LARGE: 2 / 3, Role.HALF: 1 / 3}
        return [arcs(split, places, role, evenly(3), rng, share) for role, share in thirds.items()]
    roles = (Role.LARGE, Role.HALF, Role.SMALL)[: most_fits // 5]
    return [arcs(split, places, role, evenly(5), rng) for role in roles]


def close_pairs(split: Split, rng: np.random.Generator) -> list[Rung]:
    """Close training sets near the full size, and where the variance is known: 30 fits."""
    places = split.places(rng)
    twins = [start + shift for start in evenly(5) for shift in (0, SHARES[Role.HALF] * SWAPPED)]
    return [
        arcs(split, places, Role.FULLEST, evenly(20), rng),
        arcs(split, places, Role.HALF, twins, rng),
    ]


def one_size(split: Split, n_train: int, rng: np.random.Generator) -> Rung:
    """Fits on that many rows of the pool, enough for every row to be held out."""
    share = n_train / len(split.pool)
    count = max(5, int(np.ceil(1 / (1 - share) - 1e-9)))
    return arcs(split, split.places(rng), Role.EXTRA, evenly(count), rng, share)


def fits_per_member(split: Split) -> int:
    """A fit on a random half, and one on the other half if each must test the other's rows."""
    return 2 if split.is_cross_validated else 1


def bag_member(split: Split, rng: np.random.Generator) -> Rung:
    """Every scored row is held out by one fit, so K of these give it a bag that never saw it."""
    return arcs(split, split.places(rng), Role.EXTRA, evenly(fits_per_member(split)), rng, 0.5)
