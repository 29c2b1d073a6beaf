"""Rows of any type as points, between which distances can be taken."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from biasvar.arrays import Floats, Rows
from biasvar.data.dataset import Dataset
from biasvar.data.hashes import row_hashes, salted
from biasvar.data.inputs import as_frame
from biasvar.data.stamps import without_columns

LEAST_AXES, MOST_AXES = 32, 128  # a projection on 32 random axes keeps a distance to about 12%
CELLS = 2**22  # of the points, where that leaves enough axes; and of X at a time
MOST_TREND_AXES = 10
SCALE_ROWS = 500
BLOCK = 16  # distances of which only the least is sorted at first
FARTHEST = 1e4  # standard deviations: the square of a wild value would drown all others
FOLDS = (2039, 2029)  # two primes, so that no two sparse columns fall together in both


def points_of(data: Dataset, rows: Rows, without: Sequence[int] = ()) -> Floats | None:
    """`(rows, axes)`, or `None` where X has no numbers. Each column counts about the same."""
    pieces = [without_columns(piece, without) for piece in data.inputs(rows)]
    axes = int(np.clip(CELLS // len(rows), LEAST_AXES, MOST_AXES))
    if all(map(sparse.issparse, pieces)):
        points = np.concatenate([_folded(piece, axes) for piece in pieces])
        return _bounded(points / (points.std() or 1))
    numbers, labels = zip(*map(_numbers_and_labels, pieces), strict=True)
    if not numbers[0].size or len({part.shape[1] for part in numbers}) > 1:
        return None
    values = numbers[0] if len(numbers) == 1 else np.concatenate(numbers)
    # A projection blurs the faint likeness of groups in a wide X, so a small one is kept whole.
    axes = values.shape[1] if values.size <= CELLS else axes
    points = _standardized(values, axes, same_unit=data.anonymous)
    if not all(labels):
        return points
    return np.column_stack([points, np.concatenate([_scattered(part) for part in labels])])


def _numbers_and_labels(X: Any) -> tuple[NDArray, list[pd.Series]]:
    X = X.toarray() if sparse.issparse(X) else X
    frame = None if isinstance(X, np.ndarray) and X.dtype.kind in "biuf" else as_frame(X)
    if frame is None:
        same_shape = isinstance(X, np.ndarray) or len({np.shape(row) for row in X}) == 1
        values = np.asarray(X if same_shape else ())
        return values.reshape(len(X), -1) if values.dtype.kind in "biuf" else np.empty((0, 0)), []
    numeric = np.array([kind.kind in "biuf" for kind in frame.dtypes], bool)
    labels = [column for _, column in frame.loc[:, ~numeric].items()]
    return frame.loc[:, numeric].to_numpy(float, na_value=np.nan), labels


def _standardized(values: NDArray, axes: int, same_unit: bool) -> Floats:
    """A missing value counts as the mean."""
    width, rng = values.shape[1], np.random.default_rng(0)
    sample = values[rng.permutation(len(values))[:SCALE_ROWS]].astype(float)
    known = np.isfinite(sample)
    count = np.maximum(known.sum(axis=0), 1)
    with np.errstate(over="ignore", invalid="ignore"):
        mean = sample.sum(axis=0, where=known) / count
        scale = np.sqrt(((sample - mean) ** 2).sum(axis=0, where=known) / count)
        if same_unit or width > LEAST_AXES:  # or the jitter on an image's blank edge would count
            scale = np.maximum(scale, np.quantile(scale, 1 if same_unit else 0.75))
        scale[scale == 0] = 1
        turn = rng.normal(size=(width, axes)) / np.sqrt(axes) if width > axes else None
        points, step = np.empty((len(values), min(width, axes))), CELLS // 8 // width + 1
        for start in range(0, len(values), step):
            own = points[start : start + step]
            part = np.subtract(values[start : start + step], mean, own if turn is None else None)
            _bounded(np.divide(part, scale, out=part))
            if turn is not None:
                own[:] = part @ turn
    return points


def _bounded(values: Floats) -> Floats:
    if values.size and values.min() > -FARTHEST and values.max() < FARTHEST:
        return values
    values[np.isnan(values)] = 0
    return values.clip(-FARTHEST, FARTHEST, out=values)


def _folded(X: Any, axes: int) -> Floats:
    """A random projection that needs no matrix as long as X is wide."""
    rng, values = np.random.default_rng(0), np.where(np.isfinite(X.data), X.data, 0)
    sizes = FOLDS if X.shape[1] > max(FOLDS) else X.shape[1:]
    points = np.zeros((X.shape[0], axes))
    for size in sizes:
        folded = sparse.csr_array((values, X.indices % size, X.indptr), shape=(len(points), size))
        points += folded @ rng.normal(size=(size, axes))
    return points


def _scattered(columns: Sequence[pd.Series]) -> Floats:
    """Each label is a random point, made of the eight bytes of its hash. A row's labels add up."""
    points = np.zeros((len(columns[0]), 8))
    for hashes in salted([row_hashes(column) for column in columns]):
        points += hashes.view(np.int8).reshape(-1, 8)
    return points / (256 * np.sqrt(8 / 12))  # so that a column has a variance of 1 in all


def less_trend(y: Floats, points: Floats) -> Floats:
    """Without what follows the points in a straight line. Many axes could memorize groups."""
    if points.shape[1] > min(MOST_TREND_AXES, len(points) / 10):
        return y
    design = np.column_stack([points, np.ones(len(points))])
    return y - design @ np.linalg.lstsq(design, y)[0]


def with_lengths(points: Floats) -> Floats:
    """With a 1 and its squared length after each, so that distances are one matrix product."""
    return np.column_stack([points, np.ones(len(points)), np.einsum("rc,rc->r", points, points)])


def squared_distances(extended: Floats, asked: Rows) -> Floats:
    """`(asked, points)`, from points `with_lengths`. None is its own neighbour."""
    own = extended[asked]
    least = own[:, -1] * (1 + 1e-12) + 1e-12  # so that rounding leaves none at 0
    squares = np.column_stack([-2 * own[:, :-2], least, own[:, -2]]) @ extended.T
    squares[np.arange(len(asked)), asked] = np.inf
    return squares


def nearest(squares: Floats, count: int) -> tuple[Rows, Floats]:
    """The positions of each line's smallest squares, in order, and their roots."""
    lines = np.arange(len(squares))[:, None]
    if (blocks := squares.shape[1] // BLOCK) > 4 * count:
        # The smallest lie in the blocks with the smallest least, or among the few left over.
        least = squares[:, : BLOCK * blocks].reshape(len(squares), BLOCK, blocks).min(axis=1)
        firsts = np.argpartition(least, count - 1, axis=1)[:, :count, None]
        inside = (firsts + blocks * np.arange(BLOCK)).reshape(len(squares), -1)
        left_over = np.tile(np.arange(BLOCK * blocks, squares.shape[1]), (len(squares), 1))
        among = np.hstack([inside, left_over])
        at, distances = nearest(squares[lines, among], count)
        return among[lines, at], distances
    positions = np.argpartition(squares, count - 1, axis=1)[:, :count]
    positions = positions[lines, squares[lines, positions].argsort()]
    return positions, np.sqrt(squares[lines, positions])
