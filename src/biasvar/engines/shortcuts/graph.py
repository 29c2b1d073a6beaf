"""A graph of nearest neighbours, by whichever exact search is the faster."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors

from biasvar.arrays import Rows
from biasvar.engines.workers import Workers

QUERIES = 512  # in one search, so that threads can share a graph's work


@dataclass(frozen=True)
class Graph:
    """For each of the sorted `queries`, its nearest rows in order, with X divided by `scale`."""

    queries: Rows
    rows: NDArray
    squares: NDArray
    """Squared Euclidean distances."""
    scale: NDArray
    pool: int
    """How many rows were searched."""


Search = Callable[[NDArray], tuple[NDArray, NDArray]]
"""From queries to the distances and positions of their nearest points, in order."""


def _by_heap(points: NDArray, width: int) -> Search:
    return NearestNeighbors(n_neighbors=width, algorithm="brute").fit(points).kneighbors


def _by_tree(points: NDArray, width: int) -> Search:
    return partial(KDTree(points, balanced_tree=False).query, k=range(1, width + 1))


def _by_partition(points: NDArray, width: int) -> Search:
    """For many neighbours. Each squared distance carries its position in its last bits.

    Positive floats sort as integers do, and NumPy partitions those much faster than it finds
    their positions. The price is a relative error of `len(points)` times the machine's epsilon.
    """
    positions, mask = np.arange(len(points)), 2 ** len(points).bit_length() - 1
    right = np.vstack([-2 * points.T, np.vecdot(points, points), np.ones(len(points))])
    step = max(2**17 // len(points), 16)

    def search(queries: NDArray) -> tuple[NDArray, NDArray]:
        left = np.column_stack([queries, np.ones(len(queries)), np.vecdot(queries, queries)])
        nearest = np.empty((len(queries), width), np.int64)
        for start in range(0, len(queries), step):
            packed = (left[start : start + step] @ right).view(np.int64)
            packed &= ~mask
            packed |= positions
            packed.partition(width - 1, axis=1)
            nearest[start : start + step] = packed[:, :width]
        nearest.sort(axis=1)
        return np.sqrt((nearest & ~mask).view(float).clip(min=0)), nearest & mask

    return search


def _costs(pool: int, columns: int, width: int, queries: int) -> dict[Any, float]:
    """Rough nanoseconds for each way to find `width` neighbours of that many queries."""
    heap = width * math.log2(width + 1)
    swaps = heap * (1 + math.log(pool / min(width, pool)))
    visited = min(pool, (width + 10) ** 0.5 * 2.0 ** min(columns, 50))
    return {
        _by_heap: 5e5 + queries * (pool * (1.3 + columns / 45) + 6 * swaps),
        _by_tree: 300 * pool + queries * (500 + 10 * heap + visited * (5 + columns)),
        _by_partition: queries * pool * (1.5 + columns / 20),
    }


def search_cost(pool: int, columns: int, width: int, queries: int) -> float:
    return min(_costs(pool, columns, width, queries).values())


def model_cost(pool: int, columns: int, width: int, queries: int) -> float:
    """The same for scikit-learn's own fit and prediction, which use a tree up to 15 columns."""
    costs = _costs(pool, columns, width, queries)
    return 1e6 + (1.3 * costs[_by_tree] if columns <= 15 else costs[_by_heap])


def neighbour_graph(
    X: NDArray,
    pool: Rows,
    queries: Rows,
    width: int,
    scale: NDArray,
    workers: Workers | None = None,
) -> Graph:
    origin = X[pool[0]].astype(float)  # brute force loses digits far from the origin
    costs = _costs(len(pool), X.shape[1], width, len(queries))
    search = min(costs, key=costs.__getitem__)((X[pool] - origin) / scale, width)
    rows, squares = np.empty((len(queries), width), np.int32), np.empty((len(queries), width))

    def fill(some: slice) -> None:
        distances, found = search((X[queries[some]] - origin) / scale)
        rows[some], squares[some] = pool[found], distances**2

    if workers:
        step = max(QUERIES, len(queries) // 64)
        list(workers.each(fill, [slice(s, s + step) for s in range(0, len(queries), step)]))
    else:
        fill(slice(None))
    return Graph(queries, rows, squares, scale, len(pool))
