"""Least squares and ridge, from Gram matrices that training sets and strengths share."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from functools import partial, reduce
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier

from biasvar.arrays import Rows
from biasvar.engines.batch import Batch, Outcome
from biasvar.engines.shortcuts.blocks import Deal, Moments, deals
from biasvar.engines.shortcuts.check import Family
from biasvar.engines.shortcuts.plain import (
    chunks,
    matrix,
    model_of,
    plain_families,
    product_at,
    scaler_of,
    union,
)
from biasvar.engines.workers import Workers
from biasvar.solvers.ridge import MOST_CONDITION, is_above, ridge_path

MOST_CELLS = 2**24  # in the Gram matrices that are held at once: 128 MB
FLOAT32_CONDITION, FLOAT32_OFFSET = 1e4, 100  # past either, the model's own rounding shows
MANY_DEALS = 8  # with fewer, threads share the work inside each deal
TIE = 1e-7  # class scores this close are told apart by rounding alone


def families(batch: Batch) -> list[Family]:
    """The strongest penalty comes first, as a change in its meaning would show most there."""
    if batch.output == "probabilities":
        return []
    plain = plain_families(batch, (LinearRegression, Ridge, RidgeClassifier), "alpha", _is_covered)
    return [sorted(family, key=lambda i: -_alpha(model_of(batch, i))) for family in plain]


def _alpha(model: Any) -> float:
    return getattr(model, "alpha", 0.0)


def _is_covered(model: Any) -> bool:
    return (
        not model.positive
        and getattr(model, "solver", "auto") in ("auto", "cholesky", "svd")
        and isinstance(_alpha(model), Real)
        and getattr(model, "class_weight", None) is None
    )


def solve(batch: Batch, families: list[Family], workers: Workers) -> Generator[Outcome]:
    X = matrix(batch.data)
    if X.dtype != float and (abs(X[0]) > FLOAT32_OFFSET * np.ptp(X[:256], axis=0) + 1).any():
        return
    wide = [j for j, fit in enumerate(batch.fits) if len(fit.train) <= X.shape[1]]
    tall = [j for j, fit in enumerate(batch.fits) if len(fit.train) > X.shape[1]]
    for family in families:
        ridges = _Ridges(batch, family)
        yield from ridges.primal(tall, workers)
        # In float32, least squares fits the rounding that centring leaves in wide rows.
        if wide and (X.dtype == float or type(ridges.model) is not LinearRegression):
            yield from ridges.dual(wide, workers)


class _Ridges:
    """Models that differ only in alpha. Weights reach the model, but not its scaler."""

    def __init__(self, batch: Batch, family: Family) -> None:
        self.batch, self.family, self.data, self.X = batch, family, batch.data, matrix(batch.data)
        self.model, self.scaler = model_of(batch, family[0]), scaler_of(batch, family[0])
        self.alphas = [_alpha(model_of(batch, i)) for i in family]
        self.width = self.X.shape[1] + self.data.outputs
        # RidgeClassifier's targets are -1 and 1, so its 0 is half-way between our 0 and 1.
        self.zero = np.full(self.data.outputs, 0.5 if batch.output == "labels" else 0.0)

    def primal(self, fits: list[int], workers: Workers) -> Iterator[Outcome]:
        """With more rows than columns: from `[X Y]ᵀ[X Y]`, summed over shared rows only once."""
        sets = {j: self.batch.fits[j].train for j in fits}
        dealt = list(deals(sets, self.data.n, max(MOST_CELLS // self.width**2, 1)))
        cells = sum(map(len, sets.values())) * self.width // max(len(sets), 1)
        each: Any = partial(workers.each, cells=cells)
        across, inside = (each, map) if len(dealt) >= MANY_DEALS else (map, each)
        return chain.from_iterable(across(partial(self._from_blocks, inside), dealt))

    def _from_blocks(self, each: Any, deal: Deal) -> list[Outcome]:
        def one(j: int) -> list[Outcome]:
            return self._from_moments(j, Moments.merge(*(blocks[b] for b in deal.members[j])))

        blocks = list(each(self._moments, deal.blocks))
        return list(chain.from_iterable(each(one, list(deal.members))))

    def _moments(self, rows: Rows) -> Moments:
        weights = self.data.weights

        def of(some: Rows) -> Moments:
            joined = np.hstack([self.X.take(some, axis=0), self.data.targets(some)])
            return Moments.of(joined, None if weights is None else weights[some])

        pieces = chunks(len(rows), self.width, least=2 * self.width)
        return reduce(Moments.merge, (of(rows[piece]) for piece in pieces))

    def _from_moments(self, j: int, joint: Moments) -> list[Outcome]:
        fit, d = self.batch.fits[j], self.X.shape[1]
        origin, products = joint.mean, joint.products
        if not joint.weight:
            return []
        if self.data.weights is None:
            variance = products.diagonal()[:d] / joint.weight
            centre, scale = self.scaler.from_moments(origin[:d], variance, joint.weight)
        else:
            centre, scale = self.scaler.fit(self.X, fit.train)
        if not self.model.fit_intercept:
            origin = np.append(centre, self.zero)
            products = products + joint.weight * np.outer(*[joint.mean - origin] * 2)
        scale = scale[:, None]
        solved, w = self._path(products[:d, :d] / (scale * scale.T), products[:d, d:] / scale)
        scores = product_at(self.X, fit.predict, w / scale) - origin[:d] @ (w / scale)
        return self._outcomes(j, solved, scores, origin[d:])

    def dual(self, fits: list[int], workers: Workers) -> Iterator[Outcome]:
        """With no more rows than columns: from `XXᵀ`, which fits share unless X is scaled."""
        sets = [self.batch.fits[j] for j in fits]
        used = union((rows for fit in sets for rows in (fit.train, fit.predict)), len(self.X))
        apart = sum(len(fit.train) * (len(fit.train) + len(fit.predict)) for fit in sets)
        kernels: Any = self._own_kernels
        if not self.scaler.scales and len(used) ** 2 < min(2 * apart, MOST_CELLS):
            Z = self.X[used].astype(float, copy=False)
            Z -= Z.mean(axis=0) * (self.model.fit_intercept or self.scaler.centres)
            kernels = partial(_cut_kernels, workers.here(np.matmul, Z, Z.T).result, used)
        solved = workers.each(partial(self._from_kernels, kernels), fits, cells=apart // len(fits))
        return chain.from_iterable(solved)

    def _own_kernels(self, train: Rows, predict: Rows) -> tuple[NDArray, Any]:
        Z, scale = self.X[train].astype(float, copy=False), self.scaler.fit(self.X, train)[1]
        origin = Z.mean(axis=0) * (self.model.fit_intercept or self.scaler.centres)
        Z = (Z - origin) / scale

        def apply(dual: NDArray) -> NDArray:
            w = Z.T @ dual / scale[:, None]
            return product_at(self.X, predict, w) - origin @ w

        return Z @ Z.T, apply

    def _from_kernels(self, kernels: Any, j: int) -> list[Outcome]:
        """`kernels` gives the training rows' kernel, and multiplication by the new rows'."""
        data, rows = self.data, self.batch.fits[j].train
        weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
        if not weights.any():
            return []
        kernel, apply = kernels(rows, self.batch.fits[j].predict)
        Y, root, level = data.targets(rows), np.sqrt(weights)[:, None], self.zero
        mix = np.full(len(rows), self.scaler.centres / len(rows))  # of rows, that gives the origin
        if self.model.fit_intercept:
            mix = weights / weights.sum()
            level = mix @ Y
        towards = kernel @ mix
        kernel -= towards
        kernel -= (towards - mix @ towards)[:, None]
        if self.model.fit_intercept:  # centring left an eigenvalue of 0, where Y has no part
            kernel += mix @ kernel.diagonal() / len(rows)
        solved, dual = self._path(kernel * root * root.T, root * (Y - level))
        dual *= root
        dual -= np.outer(mix, dual.sum(axis=0))
        return self._outcomes(j, solved, apply(dual) - towards @ dual, level)

    def _path(self, gram: NDArray, right: NDArray) -> tuple[Family, NDArray]:
        """The learners that can be solved, and their solutions side by side."""
        most = MOST_CONDITION if self.X.dtype == float else FLOAT32_CONDITION
        path = zip(self.family, ridge_path(gram, right, self.alphas, most), strict=True)
        solved = {i: solution for i, solution in path if solution is not None}
        if type(self.model) is LinearRegression:  # it drops the smallest singular values
            cut = max(getattr(self.model, "tol", 0), len(self.X) * np.finfo(self.X.dtype).eps)
            if not is_above(gram, 2 * cut**2 * np.abs(gram).sum(axis=0).max()):
                solved = {}
        return list(solved), np.hstack([right[:, :0], *solved.values()])

    def _outcomes(self, j: int, solved: Family, scores: NDArray, level: NDArray) -> list[Outcome]:
        scores = scores.reshape(len(scores), len(solved), len(level)) + level
        if self.batch.output == "values":
            return [Outcome(i, j, scores[:, at]) for at, i in enumerate(solved)]
        present = np.flatnonzero(np.bincount(self.data.y[self.batch.fits[j].train]))
        scores = scores[..., present]
        clear = ((scores >= scores.max(axis=2, keepdims=True) - TIE).sum(axis=2) == 1).all(axis=0)
        labels = present[scores.argmax(axis=2)]
        return [Outcome(i, j, labels[:, at, None]) for at, i in enumerate(solved) if clear[at]]


def _cut_kernels(shared: NDArray, used: Rows, train: Rows, predict: Rows) -> tuple[NDArray, Any]:
    across = shared.take(at := np.searchsorted(used, train), axis=0)
    new = across.take(np.searchsorted(used, predict), axis=1).T
    return across.take(at, axis=1), new.__matmul__
