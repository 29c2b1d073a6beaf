"""Whether the order of the rows means something: neighbours that are alike, errors that run on.

Independent rows are exchangeable, and each test here has its law from that. A table that was sorted
is exchangeable only among the rows that tie in what it was sorted by.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import ndtri

from biasvar.arrays import Floats, Rows
from biasvar.data.dataset import Dataset
from biasvar.data.features import Features, features_of, some
from biasvar.data.hashes import row_hashes
from biasvar.data.points import less_trend, points_of
from biasvar.data.stamps import row_ids

LEAST_Z = -ndtri(0.0005)  # the chance of a false alarm from one test
LEAST_SHARE = 0.6  # of comparisons: as when neighbours correlate by 0.4
LEAST_SHARE_ALONE = 0.75  # where only the inputs can speak
LEAST_CORRELATION = 0.2
IN_RUNS = 0.9  # of the rows have the target of the row before
WALK = 1.4, 3.0  # around 2
ROWS = 5_000
SHORTEST_LAG, LAGS_IN_BLOCK = 4, 40  # a longer lag would span the few kinds that sort a table
LONG_LAGS_IN_BLOCK = 10  # within one class, where three or more runs must show
CALENDAR_WORDS = {"year", "yr", "quarter", "month", "mnth", "week", "day", "hour", "hr", "minute"}
CALENDAR_RANGES = {(1, 12), (1, 30), (1, 31), (0, 23), (1, 52), (1, 53), (1, 365), (1, 366)}
YEARS = 1800, 2100


def mostly_smaller(a: Floats, b: Floats, share: float = LEAST_SHARE) -> bool:
    """A sign test: whether `a` is under `b` beyond chance, and often enough to matter."""
    signs = np.sign(b - a)
    by_chance = LEAST_Z * np.sqrt(np.count_nonzero(signs))
    return bool(signs.sum() > max(by_chance, (2 * share - 1) * len(signs)))


def sort_keys(
    values: Floats, skipped: Collection[int] = (), categories: Collection[int] = ()
) -> tuple[list[int], Rows]:
    """The columns that the rows are sorted by, first key first, and each row's block of ties.

    `categories` are sorted in any order that keeps each one's rows together.
    """
    steps, keys = np.diff(values, axis=0), list[int]()
    for j in categories:
        steps[:, j] = np.diff(pd.factorize(values[:, j], use_na_sentinel=False)[0])
    steps[:, list(skipped)] = 0
    rises, falls, tied = steps > 0, steps < 0, np.ones(len(steps), bool)
    while True:
        up, down = rises[tied].sum(axis=0), falls[tied].sum(axis=0)
        if not len(one_way := np.flatnonzero((up == 0) != (down == 0))):
            return keys, np.cumsum(np.r_[False, ~tied])
        keys.append(int(one_way[(up + down)[one_way].argmin()]))
        tied &= ~(rises | falls)[:, keys[-1]]


def date_parts(features: Features, ids: list[int]) -> list[int]:
    """The sort keys, if two are parts of a date by name or value; or three columns so named."""
    keys, parts = sort_keys(features.values, ids)[0], 0
    for j in keys:
        low, high = np.nanmin(features.values[:, j]), np.nanmax(features.values[:, j])
        fits = (low, high) in CALENDAR_RANGES or YEARS[0] <= low <= high <= YEARS[1]
        parts += bool(features.words[j] & CALENDAR_WORDS or (features.whole[j] and fits))
    named = [j for j, name in enumerate(features.names) if name.lower() in CALENDAR_WORDS]
    return keys if parts >= 2 else named if len(named) >= 3 else []


@dataclass(frozen=True)
class _Sorting:
    by_target: bool
    columns: list[int]
    """Those that sort or number the rows."""
    blocks: Rows


def _sorting(data: Dataset, rows: Rows) -> _Sorting:
    y, features = data.y[rows].reshape(len(rows), -1), features_of(data, rows)
    values = y.astype(float) if features is None else np.column_stack([features.values, y])
    width = values.shape[1] - y.shape[1]
    ids = [] if features is None else row_ids(features, data)
    labels = {} if features is None else features.categories
    kinds = [*labels, *[width] * (data.classes is not None)]
    keys, blocks = sort_keys(values, ids, kinds)
    inputs = pd.factorize(row_hashes(values[:, :width]))[0] if width else np.arange(len(rows))
    if (
        1 < (period := inputs.max() + 1) <= len(rows) / 2
        and (inputs[period:] == inputs[:-period]).all()
    ):  # a design that was run through several times
        return _Sorting(False, list(range(width)), np.arange(len(rows)))
    return _Sorting(any(j >= width for j in keys), [j for j in keys if j < width] + ids, blocks)


def rows_run_on(data: Dataset, rows: Rows) -> bool:
    """Whether neighbours among those rows are alike in their inputs, and in their targets too.

    A row is compared with the mean of its two neighbours, and with that of two rows further off.
    Whatever changes steadily along a sorted table drops out of both.
    """
    rows = rows[:ROWS]
    y = data.y[rows].reshape(len(rows), -1) if data.classes is None else data.y[rows]
    maybe_sorted = np.mean(y[1:] == y[:-1]) >= IN_RUNS
    if not (maybe_sorted or _runs(y, SHORTEST_LAG) or _runs(y, _lag(len(rows)))):
        return False  # as in most tables, at little cost
    sorting = _sorting(data, rows)
    points = points_of(data, rows, without=sorting.columns)
    if points is None:
        return False
    block = int(np.median(np.bincount(sorting.blocks)[sorting.blocks]))
    lag, blocks = _lag(block), sorting.blocks if block > 3 * SHORTEST_LAG else None
    if sorting.by_target:
        lags = (lag, max(lag, block // LONG_LAGS_IN_BLOCK)) if blocks is not None else ()
        return any(_runs(points, each, blocks, LEAST_SHARE_ALONE) for each in lags)
    if data.classes is None:
        return _runs(less_trend(y, points), lag, blocks) and _runs(points, lag, blocks)
    # Two classes change at only half the ends of runs, so however seldom they do, it counts.
    return _runs(y, lag, blocks, share=0.5) and _runs(points, lag, blocks)


def _lag(rows: int) -> int:
    return max(SHORTEST_LAG, rows // LAGS_IN_BLOCK)


def is_a_walk(y: Floats) -> bool:
    """A walk bends twice as much over four times the lag; noise no more, and a curve 16 times."""
    bends = [np.abs(y[2 * h :] - 2 * y[h:-h] + y[: -2 * h]).mean() for h in (1, 4, 16)]
    return all(WALK[0] * short < long < WALK[1] * short for short, long in pairwise(bends))


def _runs(values: Floats, lag: int, blocks: Rows | None = None, share: float = LEAST_SHARE) -> bool:
    """`values` are `(rows, columns)`, or `(rows,)` classes."""
    at = np.arange(lag, len(values) - lag)
    at = at if blocks is None else at[blocks[at - lag] == blocks[at + lag]]

    def bends(step: int) -> Floats:
        before, own, after = values[at - step], values[at], values[at + step]
        if values.ndim == 1:
            return (before != own).astype(int) + (after != own)
        return ((before + after - 2 * own) ** 2).sum(axis=1)

    return mostly_smaller(bends(1), bends(lag), share)


def errors_run_on(data: Dataset, rows: Rows, errors: Floats) -> bool:
    """Whether the held-out `errors` of those rows, `(rows, outputs)`, follow the row order."""
    signs = np.sign(errors - np.median(errors, axis=0))
    signs -= signs.mean(axis=0)
    if np.vdot(signs[1:], signs[:-1]) <= LEAST_CORRELATION / 3 * np.vdot(signs, signs):
        return False  # as in most tables, at little cost
    at = some(np.arange(len(rows)), ROWS, np.random.default_rng(0))
    sorting = _sorting(data, rows[at])
    # With no column besides, the order is that of the input, along which any bias runs.
    alone = len(sorting.columns) == getattr(data.X, "shape", (0, -1))[-1]
    return not alone and _correlated(errors[at], sorting.blocks)


def _correlated(errors: Floats, blocks: Rows) -> bool:
    """Spearman's correlation of neighbours within blocks, whose variance is 1 / pairs by chance."""
    paired = blocks[1:] == blocks[:-1]
    grouped = pd.DataFrame(errors).groupby(blocks)
    ranks = (grouped.rank() - (np.bincount(blocks)[blocks, None] + 1) / 2).to_numpy()
    ranks = ranks / np.bincount(blocks)[blocks, None]
    products = np.einsum("rc,rc->r", ranks[1:], ranks[:-1])[paired].sum()
    least = max(LEAST_CORRELATION, LEAST_Z / np.sqrt(max(paired.sum(), 1)))
    return bool(products > least * (ranks**2).sum())
