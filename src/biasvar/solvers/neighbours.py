"""The nearest points under Euclidean distance, by a tree or by brute force."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

LEAST_IN_ORTHANT = 32  # points, on average; with fewer, a tree has to visit most of them
CHUNK_CELLS = 2**17  # of distances at a time, so that they stay in the processor's cache


def suits_a_tree(points: int, columns: int) -> bool:
    return points >= LEAST_IN_ORTHANT * 2**columns


def nearest_search(points: NDArray, count: int) -> Callable[[NDArray], tuple[NDArray, NDArray]]:
    """From queries to the positions and squared distances of their nearest points, in order."""
    if suits_a_tree(*points.shape):
        tree = KDTree(points, balanced_tree=False)

        def by_tree(queries: NDArray) -> tuple[NDArray, NDArray]:
            distances, positions = tree.query(queries, k=range(1, count + 1))
            return positions, distances**2

        return by_tree

    positions, mask = np.arange(len(points)), 2 ** len(points).bit_length() - 1
    right = np.vstack([-2 * points.T, np.vecdot(points, points), np.ones(len(points))])
    step = max(CHUNK_CELLS // len(points), 16)

    def by_brute_force(queries: NDArray) -> tuple[NDArray, NDArray]:
        """Each squared distance carries its position in its last bits.

        Positive floats sort as integers do, and NumPy partitions those much faster than it finds
        their positions. The price is a relative error of `len(points)` times the machine's epsilon.
        """
        left = np.column_stack([queries, np.ones(len(queries)), np.vecdot(queries, queries)])
        nearest = np.empty((len(queries), count), np.int64)
        for start in range(0, len(queries), step):
            packed = (left[start : start + step] @ right).view(np.int64)
            packed &= ~mask
            packed |= positions
            packed.partition(count - 1, axis=1)
            nearest[start : start + step] = packed[:, :count]
        nearest.sort(axis=1)
        return nearest & mask, (nearest & ~mask).view(float).clip(min=0)

    return by_brute_force
