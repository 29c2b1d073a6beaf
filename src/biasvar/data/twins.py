"""Near-copies: rows with almost the inputs of another, and almost its target."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from biasvar.arrays import Floats, Mask, Rows
from biasvar.data.neighbours import MOST_RELATIVES, Neighbours
from biasvar.data.points import nearest, squared_distances, with_lengths

TIGHT = 0.25  # twins are at most this share of the distance to the next row apart
TIGHT_IN_FEW = 0.02  # or this, where they differ in only a few of the columns
LOOSE = 0.5  # or this, once the table is known to hold twins
SAME_TARGET = 0.2  # and their targets this share of the usual step to that row's
AGREEING = 0.9  # of the twins. With fewer, they are repeated measurements
CELL_ROWS, ONE_CELL_ROWS = 160, 2_000
MOST_PASSES = 8
SETTLED = 0.002  # a pass that merges under this share of the rows is the last


def twinned(near: Neighbours) -> Mask:
    """The asked rows that have near-copies."""
    tight = near.set_apart(near.ratio <= TIGHT)
    if tight.any():
        tight = near.set_apart(near.ratio <= np.where(near.broad, TIGHT, TIGHT_IN_FEW))
    if not tight.any() or not near.are_many(1 + near.inside * tight):
        return np.zeros_like(tight)
    within, beyond = near.steps_at_gap(near.targets, tight)
    return tight & (np.mean(within <= SAME_TARGET * np.median(beyond)) >= AGREEING)


def near_copies(near: Neighbours) -> Rows | None:
    """For each point, a number that it shares with its near-copies. `None` where there are none."""
    if not (has_twins := twinned(near)).any():
        return None
    radius = 3 * np.quantile(near.radius[has_twins], 0.9)
    points, n, rng = near.points, len(near.points), np.random.default_rng(0)
    # Classes get no axis: twins of two classes must be joined, or each misleads about the other.
    if near.data.classes is None:
        y = near.targets - near.targets.mean(axis=0)
        usual_step = np.median(near.steps_at_gap(y, has_twins)[1]) or np.abs(y).mean() or 1
        points = np.column_stack([points, y / (LOOSE * usual_step) * radius])
    family = heads = np.arange(n)
    for _ in range(MOST_PASSES):  # a cell's wall, or a gap among the twins, may part them at first
        cells = _cells(points, heads, rng) if len(heads) > ONE_CELL_ROWS else [heads]
        links = np.concatenate([cell[_links(points[cell], radius)] for cell in cells], axis=1)
        graph = sparse.coo_array((np.ones(links.shape[1]), family[links]), shape=(n, n))
        merged = connected_components(graph, directed=False)[1][family]
        too_large = np.bincount(merged)[merged] > MOST_RELATIVES + 1
        before = len(heads)
        _, heads, family = np.unique(
            np.where(too_large, n + family, merged), return_index=True, return_inverse=True
        )
        if len(heads) > (1 - SETTLED) * before:
            break
    return family if near.are_many(np.bincount(family)[family]) else None


def _cells(points: Floats, rows: Rows, rng: np.random.Generator) -> Iterator[Rows]:
    """The rows, halved along random directions until few are left together."""
    if len(rows) <= CELL_ROWS:
        yield rows
        return
    half, heights = len(rows) // 2, points.take(rows, axis=0) @ rng.normal(size=points.shape[1])
    for side in np.split(rows[np.argpartition(heights, half)], [half]):
        yield from _cells(points, side, rng)


def _links(points: Floats, radius: float) -> Rows:
    """`(2, links)`: each point with those before its widest gap within the radius, if wide."""
    squares = squared_distances(with_lengths(points), np.arange(len(points)))
    within = np.count_nonzero(squares <= radius**2, axis=1)
    rows = np.flatnonzero(within)
    if not len(rows):
        return np.empty((2, 0), np.intp)
    positions, distances = nearest(squares[rows], min(within.max(), MOST_RELATIVES) + 1)
    ratios = np.where(distances[:, :-1] <= radius, distances[:, :-1] / distances[:, 1:], 1)
    inside = (ratios.argmin(axis=1) + 1) * (ratios.min(axis=1) <= LOOSE)
    return np.array(
        [rows.repeat(inside), positions[np.arange(positions.shape[1]) < inside[:, None]]]
    )
