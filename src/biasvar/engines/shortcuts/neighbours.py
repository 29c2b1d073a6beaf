"""k-NN: one neighbour graph, masked for each training set, gives every k at once.

Where the k-th neighbour ties with the next, the choice depends on the model's own search tree.
The model itself predicts those rows, and any whose neighbours lie beyond the graph.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from biasvar.arrays import Rows
from biasvar.engines.batch import Batch, Outcome
from biasvar.engines.general import predict
from biasvar.engines.shortcuts.check import Family
from biasvar.engines.shortcuts.plain import (
    chunks,
    matrix,
    model_of,
    plain_families,
    scaler_of,
    union,
)
from biasvar.engines.workers import Workers
from biasvar.solvers.neighbours import nearest_search, suits_a_tree

MANY_KS, FEW_ROWS = 3, 1_000  # with either, sharing the search or skipping checks is gain enough
TREE_COLUMNS = 15  # up to which scikit-learn searches with a tree, even where that is slow
MOST_EDGES = 2**25  # in a graph, at 12 bytes each
LEAST_SHARE = 0.15  # a training set with less of the rows would need too wide a graph
SAMPLE, MOST_TIES = 48, 0.4  # rows that are tried first, and the share of them that may tie
QUERIES = 512  # in one search, so that threads can share a graph's work


def families(batch: Batch) -> list[Family]:
    classes = (KNeighborsRegressor, KNeighborsClassifier)
    plain = plain_families(batch, classes, "n_neighbors", _is_covered)
    return [family for family in plain if _pays(batch, family)]


def _pays(batch: Batch, family: Family) -> bool:
    """For one k on a large table, only where brute force beats the model's own search."""
    rows, columns = max(len(fit.train) for fit in batch.fits), matrix(batch.data).shape[1]
    if len(family) >= MANY_KS or rows <= FEW_ROWS:
        return True
    shares_graph = not scaler_of(batch, family[0]).scales
    return not suits_a_tree(rows, columns) and (columns <= TREE_COLUMNS or shares_graph)


def _is_covered(model: Any) -> bool:
    euclidean = model.metric == "euclidean" or (model.metric, model.p) == ("minkowski", 2)
    return euclidean and model.n_neighbors and not (model.metric_params or callable(model.weights))


def solve(batch: Batch, families: list[Family], workers: Workers) -> Generator[Outcome]:
    for family in families:
        yield from _Neighbours(batch, family).outcomes(workers)


class _Graph(NamedTuple):
    """For each of the sorted `queries`, its nearest rows in order, with X divided by `scale`."""

    queries: Rows
    rows: NDArray
    squares: NDArray
    """Squared Euclidean distances."""
    scale: NDArray
    pool: int
    """How many rows were searched."""


class _Neighbours:
    """Models that differ only in k."""

    def __init__(self, batch: Batch, family: Family) -> None:
        self.batch, self.X, self.scaler = batch, matrix(batch.data), scaler_of(batch, family[0])
        self.ks = {i: model_of(batch, i).n_neighbors for i in family}
        self.k = max(self.ks.values())
        self.by_distance = model_of(batch, family[0]).weights == "distance"
        largest = np.maximum(self.X.max(axis=0), -self.X.min(axis=0), dtype=float)
        self.reach = np.ptp(self.X, axis=0).astype(float) if self.scaler.centres else largest
        """A bound on each column, as the model's search sees it but for the scale."""

    def outcomes(self, workers: Workers) -> Iterator[Outcome]:
        fits = self.batch.fits
        if workers.here(self._ties_are_the_rule).result:
            return
        shared, cells = self._shared_graph(workers), [len(fit.predict) * self.k for fit in fits]
        wanted = [j for j in range(len(fits)) if cells[j] < MOST_EDGES / 2]
        wanted = [j for j in wanted if self.batch.lacks(self.ks, [j])]
        for outcomes in workers.each(partial(self._fit, shared), wanted, cells=max(cells)):
            yield from outcomes

    def _ties_are_the_rule(self) -> bool:
        fit = max(self.batch.fits, key=lambda fit: len(fit.train))
        graph = self._graph(fit.train, fit.predict[:: len(fit.predict) // SAMPLE + 1], self.k + 1)
        last, beyond = graph.squares[:, -2:].T[[0, -1]]
        return np.mean(beyond - last <= self._rounding(graph, last)) > MOST_TIES

    def _shared_graph(self, workers: Workers) -> dict[int, _Graph]:
        """The fits that share a graph, if it measures fewer distances than their own would."""
        n, fits = len(self.X), self.batch.fits
        rows = len(union((fit.train for fit in fits), n))
        large = {j: fit for j, fit in enumerate(fits) if len(fit.train) >= LEAST_SHARE * rows}
        if self.scaler.scales or len(large) < 2:  # each fit has its own scale, and so its own order
            return {}
        pool = union((fit.train for fit in large.values()), n)
        queries = union((fit.predict for fit in large.values()), n)
        width = self._width(min(len(union([fit.train], n)) for fit in large.values()), len(pool))
        apart = sum(len(fit.train) * len(fit.predict) for fit in large.values())
        if len(pool) * len(queries) > apart or len(queries) * width > MOST_EDGES:
            return {}
        return dict.fromkeys(large, self._graph(pool, queries, width, workers))

    def _width(self, rows: int, pool: int) -> int:
        """Enough neighbours in the pool to hold k + 1 of those `rows`, nearly always."""
        spare = (4 * np.sqrt(self.k + 1) + 6) * np.sqrt(1 - rows / pool)
        return min(int((self.k + 1 + spare) * pool / rows), pool)

    def _graph(
        self, train: Rows, queries: Rows, width: int, workers: Workers | None = None
    ) -> _Graph:
        X, scale = self.X, self.scaler.fit(self.X, train)[1]
        pool, queries = union([train], len(X)), union([queries], len(X))
        origin = X[pool[0]].astype(float)  # brute force loses digits far from the origin
        search = nearest_search((X[pool] - origin) / scale, min(width, len(pool)))

        def nearest(some: Rows) -> tuple[NDArray, NDArray]:
            positions, squares = search((X[some] - origin) / scale)
            return pool[positions].astype(np.int32), squares

        pieces = np.array_split(queries, len(queries) // QUERIES + 1)
        answers = workers.each(nearest, pieces) if workers else map(nearest, pieces)
        rows, squares = map(np.concatenate, zip(*answers, strict=True))
        return _Graph(queries, rows, squares, scale, len(pool))

    def _rounding(self, graph: _Graph, squares: NDArray) -> NDArray:
        """How far rounding, ours or the model's, may move a difference of squared distances."""
        length = np.sum((self.reach / graph.scale) ** 2)
        stored = np.sqrt(squares * length) if any(self.scaler) else squares
        return 1e-14 * (length + len(self.X) * squares) + 4 * np.finfo(self.X.dtype).eps * stored

    def _fit(self, shared: dict[int, _Graph], j: int) -> list[Outcome]:
        batch, fit = self.batch, self.batch.fits[j]
        graph = shared.get(j) or self._graph(fit.train, fit.predict, self.k + 1)
        copies = np.bincount(fit.train, minlength=len(self.X)).astype(np.int32)
        distinct = int(np.count_nonzero(copies))
        width = min(self._width(distinct, graph.pool), graph.rows.shape[1])
        votes: dict[int, list[Any]] = {i: [] for i, k in self.ks.items() if k <= distinct}
        cells = width + batch.data.outputs + self.by_distance * self.k * self.X.shape[1]
        for some in chunks(len(fit.predict), cells):
            rows, squares = self._nearest(graph, width, copies > 0, fit.predict[some])
            for i in votes:
                votes[i].append(self._vote(graph, rows[:, : self.ks[i]], copies, squares))
        outcomes = []
        for i, pieces in votes.items():
            predictions, sure = map(np.concatenate, zip(*pieces, strict=True))
            if not sure.all():
                doubtful = replace(fit, predict=fit.predict[~sure])
                predictions[~sure] = predict(batch.data, batch.learners[i], doubtful, batch.output)
            outcomes.append(Outcome(i, j, predictions))
        return outcomes

    def _nearest(
        self, graph: _Graph, width: int, trains: NDArray, queries: Rows
    ) -> tuple[NDArray, NDArray]:
        """Each query's nearest training rows, and their squared distances with one more column.

        Past the training rows that the graph holds, a distance is NaN, so that no vote is sure.
        """
        at = np.searchsorted(graph.queries, queries)[:, None]
        absent = ~trains[graph.rows[at[:, 0], :width]]
        order = np.argsort(absent, axis=1, kind="stable")[:, : self.k + 1]
        rows, squares = graph.rows[at, order], graph.squares[at, order]
        if self.by_distance:  # a weight needs more digits than the search gives
            offsets = self.X[rows].astype(float, copy=False) - self.X[queries, None]
            squares = np.square(offsets, out=offsets) @ graph.scale**-2
        squares[~trains[rows]] = np.nan
        return rows, np.hstack([squares, np.full((len(rows), 1), np.nan)])

    def _vote(
        self, graph: _Graph, rows: NDArray, copies: NDArray, squares: NDArray
    ) -> tuple[NDArray, NDArray]:
        """Predictions, and whether each is beyond doubt. A bootstrap's rows vote once per copy."""
        data, k, each = self.batch.data, rows.shape[1], np.arange(len(rows))
        weights = copies[rows]
        last, split = np.full(len(rows), k - 1), np.zeros(len(rows), bool)
        if weights.max() > 1:
            total = weights.cumsum(axis=1)
            last = np.minimum((total < k).sum(axis=1), k - 1)
            split = (total[each, last] > k) & (last > 0)
            weights = np.clip(k - total + weights, 0, weights)
        with np.errstate(all="ignore"):
            edge = squares[each, last]
            rounding = self._rounding(graph, edge)
            sure = squares[each, last + 1] - edge > rounding
            sure &= ~split | (edge - squares[each, last - 1] > rounding)
            if self.by_distance:
                near = np.nan_to_num(squares[:, :k], nan=np.inf)
                weights = weights * np.where((near == 0).any(1)[:, None], near == 0, near**-0.5)
            if data.classes is None:
                sums = np.einsum("qk,qko->qo", weights, data.y[rows].reshape(len(rows), k, -1))
            else:
                cells = (data.y[rows] + data.outputs * each[:, None]).ravel()
                sums = np.bincount(cells, weights.ravel(), len(rows) * data.outputs)
            means = sums.reshape(len(rows), -1) / weights.sum(axis=1, keepdims=True, dtype=float)
        if self.batch.output != "labels":
            return means, sure
        if self.by_distance:
            sure &= (means > means.max(axis=1, keepdims=True) - 1e-6).sum(axis=1) == 1
        return means.argmax(axis=1)[:, None], sure
