"""k-NN: one neighbour graph, masked for each training set, gives every k at once.

Where the k-th neighbour ties with the next, the choice depends on the model's own search tree.
The model itself predicts those rows, and any whose neighbours lie beyond the graph.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from biasvar.arrays import Rows
from biasvar.engines.general import predict
from biasvar.engines.shortcut import Job, Outcome
from biasvar.engines.shortcuts.blocks import union
from biasvar.engines.shortcuts.graph import Graph, model_cost, neighbour_graph, search_cost
from biasvar.engines.shortcuts.plain import Scaler, chunks, matrix, plain_models, scalings
from biasvar.engines.workers import Workers

MOST_EDGES = 2**25  # in a graph, at 12 bytes each
LEAST_SHARE = 0.15  # a training set with less of the rows would need too wide a graph
LEAST_GAIN = 2  # by the rough costs, which understate it: about 3 when timed
SAMPLE, MOST_TIES = 48, 0.4  # rows that are tried first, and the share of them that may tie
THREAD_CELLS = 10_000  # of neighbours in a fit; fewer are mostly Python


def neighbours(job: Job, workers: Workers) -> Iterator[Outcome]:
    families: dict[Scaler, dict[int, Any]] = defaultdict(dict)
    for i, scaler, model in plain_models(job, (KNeighborsRegressor, KNeighborsClassifier)):
        euclidean = model.metric == "euclidean" or (model.metric, model.p) == ("minkowski", 2)
        covered = model.n_neighbors and not model.metric_params and not callable(model.weights)
        if euclidean and covered:
            families[scaler][i] = model
    if not families or (X := matrix(job.data)) is None:
        return
    for scaler, models in families.items():
        if job.lacks(models, range(len(job.fits))):
            yield from _Family(job, X, scaler, models).outcomes(workers)


class _Family:
    """Models that differ only in k and in how the neighbours vote."""

    def __init__(self, job: Job, X: NDArray, scaler: Scaler, models: dict[int, Any]) -> None:
        self.job, self.X, self.scaler, self.models = job, X, scaler, models
        self.k = max(model.n_neighbors for model in models.values())
        self.by_distance = any(model.weights == "distance" for model in models.values())
        # Each fit has its own scale, which reorders the neighbours a little: take some to spare.
        self.candidates = 2 * self.k + 8 if scaler.scales else self.k + 1
        self.largest = int(np.argmax([len(fit.train) for fit in job.fits]))

    def outcomes(self, workers: Workers) -> Iterator[Outcome]:
        fits, everyone = self.job.fits, range(len(self.job.fits))
        theirs = len(self.models) * sum(self._cost(j, model_cost) for j in everyone)
        if LEAST_GAIN * self._plan(everyone)[0] > theirs:
            return
        [usable] = workers.each(self._survey, [self.largest])
        cost, shared, search = self._plan(() if usable is None else usable.tolist())
        if usable is None or LEAST_GAIN * cost > theirs:
            return
        graph = None
        if search:
            graph = neighbour_graph(self.X, *search, self.scales[self.largest], workers)
        cells = [len(fit.predict) * self.candidates for fit in fits]
        wanted = [j for j in everyone if cells[j] < MOST_EDGES and self.job.lacks(self.models, [j])]
        solve = partial(self._fit, dict.fromkeys(shared, graph))
        for found in workers.each(solve, wanted, worth_threads=max(cells) > THREAD_CELLS):
            yield from found

    def _cost(self, j: int, search: Callable[[int, int, int, int], float]) -> float:
        fit = self.job.fits[j]
        return search(len(fit.train), self.X.shape[1], self.k + 1, len(fit.predict))

    def _plan(
        self, usable: Iterable[int]
    ) -> tuple[float, list[int], tuple[Rows, Rows, int] | None]:
        """Rough nanoseconds; the fits that share a graph; and its pool, queries and width."""
        fits, (n, columns) = self.job.fits, self.X.shape
        own = [self._cost(j, search_cost) for j in range(len(fits))]
        total = sum(own) + sum(2e5 + 30 * self.k * len(fit.predict) for fit in fits)
        rows = len(union((fit.train for fit in fits), n))
        if shared := [j for j in usable if len(fits[j].train) >= LEAST_SHARE * rows]:
            pool = union((fits[j].train for j in shared), n)
            queries = union((fits[j].predict for j in shared), n)
            fewest = union([min((fits[j].train for j in shared), key=len)], n)
            width = self._width(len(fewest), len(pool))
            masking = self.candidates * (30 + self.scaler.scales * (30 + 2 * columns))
            saved = sum(own[j] - masking * len(fits[j].predict) for j in shared)
            saved -= search_cost(len(pool), columns, width, len(queries))
            if saved > 0 and len(queries) * width <= MOST_EDGES:
                return total - saved, shared, (pool, queries, width)
        return total, [], None

    def _survey(self, j: int) -> NDArray | None:
        """The fits whose scale lets them share fit j's graph; `None` if ties are the rule."""
        X, fits = self.X, self.job.fits
        centres, self.scales = scalings(self.scaler, X, [fit.train for fit in fits])
        reach = np.maximum(*(abs(end - centres[0]) for end in (X.min(axis=0), X.max(axis=0))))
        self.norms = self.scales**-2 @ reach**2  # bounds a row's squared length in each fit
        rows = fits[j].predict
        last = self._own_graph(j, rows[:: len(rows) // SAMPLE + 1]).squares[:, -2:]
        if np.mean(last[:, -1] - last[:, 0] <= self._rounding(j, last[:, 0])) > MOST_TIES:
            return None
        # The share of the graph's ball that is sure to lie inside a fit's own.
        volumes = np.min(self.scales[j] / self.scales, axis=1).clip(max=1) ** X.shape[1]
        return np.flatnonzero(volumes > 0.6)

    def _width(self, rows: int, pool: int) -> int:
        """Enough neighbours in the pool to hold the candidates among `rows`, nearly always."""
        spare = (4 * np.sqrt(self.candidates) + 6) * np.sqrt(1 - rows / pool)
        return min(int((self.candidates + spare) * pool / rows) + 1, pool)

    def _own_graph(self, j: int, queries: Rows) -> Graph:
        pool, queries = (union([rows], len(self.X)) for rows in (self.job.fits[j].train, queries))
        return neighbour_graph(self.X, pool, queries, min(self.k + 1, len(pool)), self.scales[j])

    def _rounding(self, j: int, squares: NDArray) -> NDArray:
        """How far rounding, ours or the model's, may move a difference of squared distances."""
        stored = squares if self.scaler == Scaler() else np.sqrt(squares * self.norms[j])
        return (
            1e-14 * (self.norms[j] + len(self.X) * squares)
            + 4 * np.finfo(self.X.dtype).eps * stored
        )

    def _fit(self, graphs: dict[int, Graph | None], j: int) -> list[Outcome]:
        fit, data = self.job.fits[j], self.job.data
        graph = graphs.get(j) or self._own_graph(j, fit.predict)
        copies = np.bincount(fit.train, minlength=len(self.X)).astype(np.int32)
        width = min(self._width(int(np.count_nonzero(copies)), graph.pool), graph.rows.shape[1])
        votes: dict[int, list[tuple[NDArray, NDArray]]] = defaultdict(list)
        cells = (
            width + data.outputs + self.candidates * self.X.shape[1] * self._remeasures(j, graph)
        )
        for some in chunks(len(fit.predict), cells):
            rows, squares = self._nearest(j, graph, width, copies > 0, fit.predict[some])
            for i, model in self.models.items():
                if model.n_neighbors <= min(len(fit.train), rows.shape[1]):
                    votes[i].append(self._vote(j, model, rows, copies, squares))
        outcomes: list[Outcome] = []
        for i, found in votes.items():
            predictions, sure = map(np.concatenate, zip(*found, strict=True))
            if not sure.all():
                doubtful = replace(fit, predict=fit.predict[~sure])
                predictions[~sure] = predict(data, self.job.learners[i], doubtful, self.job.output)
            outcomes.append((i, j, predictions))
        return outcomes

    def _remeasures(self, j: int, graph: Graph) -> bool:
        return self.by_distance or bool((graph.scale != self.scales[j]).any())

    def _nearest(
        self, j: int, graph: Graph, width: int, trains: NDArray, queries: Rows
    ) -> tuple[NDArray, NDArray]:
        """Each query's nearest training rows, and squared distances with one more column.

        Distances stop at the horizon, which no other training row is within, and so tie there.
        """
        at = np.searchsorted(graph.queries, queries)[:, None]
        absent = ~trains[graph.rows[at[:, 0], :width]]
        order = np.argsort(absent, axis=1, kind="stable")[:, : self.candidates]
        rows, squares = graph.rows[at, order], graph.squares[at, order]
        absent = ~trains[rows]
        beyond = np.inf if width == graph.pool else graph.squares[at, width - 1]
        exhausted = absent[:, -1:] | (order.shape[1] == width)
        horizon = np.where(exhausted, beyond, squares[:, -1:])
        if self._remeasures(j, graph):
            offsets = self.X[rows].astype(float, copy=False)
            offsets -= self.X[queries, None]
            squares = np.square(offsets, out=offsets) @ self.scales[j] ** -2
            horizon *= np.min(graph.scale / self.scales[j]) ** 2
        squares[absent] = np.inf
        if self._remeasures(j, graph):
            order = np.argsort(squares, axis=1)
            rows, squares = (np.take_along_axis(part, order, axis=1) for part in (rows, squares))
        return rows, np.hstack([np.minimum(squares, horizon), horizon])

    def _vote(
        self, j: int, model: Any, rows: NDArray, copies: NDArray, squares: NDArray
    ) -> tuple[NDArray, NDArray]:
        """Predictions, and whether each is beyond doubt. A bootstrap's rows vote once per copy."""
        k, data, each = model.n_neighbors, self.job.data, np.arange(len(rows))
        rows = rows[:, :k]
        weights = copies[rows]
        last, split = np.full(len(rows), k - 1), np.zeros(len(rows), bool)
        if weights.max() > 1:
            total = weights.cumsum(axis=1)
            last = np.minimum((total < k).sum(axis=1), k - 1)
            split = (total[each, last] > k) & (last > 0)
            weights = np.clip(k - total + weights, 0, weights)
        with np.errstate(all="ignore"):
            edge = squares[each, last]
            rounding = self._rounding(j, edge)
            sure = squares[each, last + 1] - edge > rounding
            sure &= ~split | (edge - squares[each, last - 1] > rounding)
            if model.weights == "distance":
                near = squares[:, :k]
                weights = weights * np.where(near[:, :1] == 0, near == 0, near**-0.5)
            if data.classes is None:
                sums = np.einsum("qk,qko->qo", weights, data.y[rows].reshape(len(rows), k, -1))
            else:
                cells = (data.y[rows] + data.outputs * each[:, None]).ravel()
                sums = np.bincount(cells, weights.ravel(), len(rows) * data.outputs)
            means = sums.reshape(len(rows), -1) / weights.sum(axis=1, keepdims=True, dtype=float)
        if self.job.output != "labels":
            return means, sure
        if model.weights == "distance":
            sure &= (means > means.max(axis=1, keepdims=True) - 1e-6).sum(axis=1) == 1
        return means.argmax(axis=1)[:, None], sure
