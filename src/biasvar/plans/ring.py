"""Training sets as arcs of a ring on which the rows lie in random order.

Arcs that don't meet are independent training sets, and arcs that almost coincide show how far a
few rows move a fit. No training set holds a row twice.

Of the steps in docs/method.md, 1 to 3 take 15 fits. If the extrapolation and the luck of the fits
leave a standard error above 4% of the loss (less on tables under 1,200 rows, where fits are cheap),
step 4 adds 30. Both are then repeated until the fits' error is below that, or below a quarter of
the rows' own error (up to 0.6 on larger tables). The most is 120, or 75 on up to 200 rows; `fits=`
lowers it, to 6 at the least: three on two thirds of the rows, and three on a third. `sweep` and
`compare` settle for 8%, since their paired differences are surer than the terms. The
extrapolation's error grows with its slope, the bend of the curve, and any disagreement between
steps 3 and 4. With under 15 fits the loss's slope is in doubt too.

`extent.py` says where a study makes only a part of the first 15.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Rows
from biasvar.plans.fit import Fit, new_seed
from biasvar.plans.split import FIFTHS, Split
from biasvar.stats.layout import SWAPPED, Layout, Role

SHARES = {Role.SMALL: 0.2, Role.HALF: 0.4, Role.LARGE: 0.8, Role.FULLEST: 0.9}
"""Of the pool. Five arcs of any but the last, evenly spread, hold every row equally often."""
DEALT = {Role.LARGE: 1, Role.HALF: 2, Role.SMALL: 4}
"""The fits for each fold, where the loss is that of whole folds."""


@dataclass(frozen=True, eq=False)
class Rung:
    """Fits of one size: the engine gets `fits`, and the statistics get their `layout`."""

    layout: Layout
    fits: list[Fit]
    share: float
    """Of each fold."""


def arcs(
    split: Split,
    places: NDArray,
    role: Role,
    starts: Sequence[float],
    rng: np.random.Generator,
    share: float | None = None,
    folds: Iterable[int] | None = None,
) -> Rung:
    """In each fold a fit from each start, on that share of it or else on the role's usual one."""
    share, watched = share or SHARES[role], split.pool[split.watched]
    fits, held, seen, unseen = [], [], [], []
    is_apart = split.can_shift or (split.is_cross_validated and split.watched_at is None)
    for fold in range(len(split.folds)) if folds is None else folds:
        rows = split.folds[fold].train
        own, within = places, np.ones(len(watched), dtype=bool)
        if len(split.folds) > 1:  # its units are spread over the whole ring
            units, own = np.flatnonzero(np.bincount(split.unit_of[rows])), places.copy()
            own[units] = (places[units].argsort().argsort() + 0.5) / len(units)
            within = np.isin(watched, rows, kind="table")
        for start in starts:
            inside = ((own >= start) & (own < start + share)) | (own < start + share - 1)
            is_inside = inside[split.units[split.watched]]
            held.append(split.held_out(inside, fold))
            seen.append(within & is_inside)
            unseen.append(within & ~is_inside & is_apart)
            predict = np.hstack([split.scored[held[-1]], watched[unseen[-1]], watched[seen[-1]]])
            fits.append(Fit(rows.compress(inside[split.unit_of[rows]]), predict, new_seed(rng)))
    offsets = {
        (first + i, first + j): min(abs(a - b), 1 - abs(a - b))
        for first in range(0, len(fits), len(starts))
        for (i, a), (j, b) in combinations(enumerate(starts), 2)
        if (held[first + i] & held[first + j]).any()
    }
    apart = [pair for pair, offset in offsets.items() if offset > share - 1e-9]
    close = [pair for pair, offset in offsets.items() if abs(offset - share * SWAPPED) < 1e-9]
    size, dealt = round(share * split.size), len(starts) if split.is_whole else 0
    sizes = [len(fit.train) for fit in fits]
    return Rung(Layout(role, size, held, seen, apart, close, unseen, dealt, sizes), fits, share)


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


def short_ladder(split: Split, rng: np.random.Generator, disjoint: int) -> list[Rung]:
    """Of the ladder on the split's own ring, just the fits that its scored fifths need.

    Each of those is left out by a large fit, by two disjoint halves and by so many small fits.
    """
    assert split.ring is not None
    tested = split.fifths
    first = {
        Role.LARGE: [fifth + 1 for fifth in tested],
        Role.HALF: sorted({(fifth + step) % 5 for fifth in tested for step in (1, 3)}),
        Role.SMALL: FIFTHS[len(tested) == 1 :][: len(tested) + disjoint - 1],
    }
    starts = {role: [fifth % 5 / 5 for fifth in own] for role, own in first.items()}
    return [arcs(split, split.ring, role, own, rng) for role, own in starts.items()]


def large_fit(split: Split, fifth: int, rows: Rows, rng: np.random.Generator) -> Fit:
    """On the other fifths of the split's own ring. It predicts those rows of that one."""
    return Fit(split.in_fifths([one for one in FIFTHS if one != fifth]), rows, new_seed(rng))


def again(split: Split, rungs: Sequence[Rung], count: int, rng: np.random.Generator) -> list[Rung]:
    """The first so many fits of a ladder like that one, on a new ring."""
    places, more = split.places(rng), []
    for rung in rungs:
        if starts := evenly(len(rung.fits))[: max(count, 0)]:
            more.append(arcs(split, places, rung.layout.role, starts, rng, rung.share))
            count -= len(starts)
    return more


def dealt(split: Split, rng: np.random.Generator, roles: Iterable[Role]) -> list[Rung]:
    """Each fold as a whole, or dealt out to two or to four training sets."""
    places = split.places(rng)
    return [arcs(split, places, role, evenly(DEALT[role]), rng, 1 / DEALT[role]) for role in roles]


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
    share = n_train / split.size
    if split.ring is not None and share <= SHARES[Role.LARGE]:
        # Each fit trains on scored rows too, for the train loss.
        is_small = share <= SHARES[Role.HALF]
        first = split.fifths[:2] if is_small else [fifth + 1 for fifth in split.fifths]
        return arcs(split, split.ring, Role.EXTRA, [fifth % 5 / 5 for fifth in first], rng, share)
    count = 2 if len(split.folds) > 1 else max(5, int(np.ceil(1 / (1 - share) - 1e-9)))
    return arcs(split, split.places(rng), Role.EXTRA, evenly(count), rng, share)


def fits_per_member(split: Split) -> int:
    """A fit on a random half, and one on the other half if each must test the other's rows."""
    return 2 if split.is_cross_validated else len(split.folds)


def bag_member(split: Split, rng: np.random.Generator) -> Rung:
    """Every scored row is held out by one fit, so K of these give it a bag that never saw it."""
    starts, last_first = evenly(1 + split.is_cross_validated), range(len(split.folds))[::-1]
    return arcs(split, split.places(rng), Role.EXTRA, starts, rng, 0.5, last_first)
