"""Many probes on one layer: through the rows' inner products, or the columns' if they are fewer.

A probe's penalty is `strength` × the total weight of its rows × the total variance of their scaled
columns. So one path of strengths suits every layer, width and number of rows.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce, wraps
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from biasvar.plans.folds import Union
from biasvar.probes.folds import EVERY_FOLD, Folds
from biasvar.results.probe import Scaling
from biasvar.solvers.logistic import fit_logistic
from biasvar.solvers.ridge import ridge_path

RIDGE_STRENGTHS = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0, np.inf)
"""At infinity, ridge is the difference of the class means."""
TOLERANCE, MOST_STEPS = 1e-4, 200  # of L-BFGS, on columns whose mean variance is 1

T = TypeVar("T")


class Scales(NamedTuple):
    """A scaling, and the folds that it is learnt from."""

    scaling: Scaling
    folds: Union


UNSCALED = Scales("none", EVERY_FOLD)  # it learns nothing, so all training sets can share it


def column_factors(variances: NDArray, scaling: str) -> NDArray:
    """What each centred column is multiplied by. A constant one is dropped."""
    varies = variances > 0
    return varies / np.sqrt(np.where(varies & (scaling == "standard"), variances, 1))


def _kept(method: Callable[..., T]) -> Callable[..., T]:
    """Compute a method once for each layer and arguments."""

    @wraps(method)
    def kept(self: Layer, *key: Any) -> T:
        if (method, key) not in self.memory:
            self.memory[method, key] = method(self, *key)
        return self.memory[method, key]

    return kept


class Layer:
    """Scores come for every row, tested or not, and have a column for each class."""

    def __init__(self, X: NDArray, folds: Folds) -> None:
        self.folds, self.memory = folds, dict[Any, Any]()
        pool = folds.rows(EVERY_FOLD)
        # Any origin will do, as every probe has an intercept. A near one saves float32's digits.
        Z = X - np.median(X[pool[:: len(pool) // 9 + 1]], axis=0)
        Z /= max(Z.max(), -Z.min()) or 1
        self.Z = Z.astype(np.float32, copy=False)
        self.wide = 0.7 * len(pool) < X.shape[1]  # most training sets hold 60% of the rows

    @_kept
    def rows(self, folds: Union) -> NDArray:
        return self.folds.rows(folds)

    @_kept
    def _sums(self, fold: int) -> NDArray:
        """The count, sum and sum of squares of each column."""
        Z = self.Z[self.rows((fold,))].astype(float)
        return np.stack([np.full(Z.shape[1], len(Z)), Z.sum(axis=0), np.einsum("rc,rc->c", Z, Z)])

    @_kept
    def _moments(self, folds: Union) -> tuple[NDArray, NDArray]:
        count, total, squares = np.sum([self._sums(fold) for fold in folds], axis=0)
        mean, square = total / count, squares / count
        return mean, np.where(square - mean**2 > 1e-11 * square, square - mean**2, 0)

    @_kept
    def _factors(self, scales: Scales) -> NDArray:
        return column_factors(self._moments(scales.folds)[1], scales.scaling)

    def _variance(self, scales: Scales, folds: Union) -> float:
        return float(self._moments(folds)[1] @ self._factors(scales) ** 2)

    def _scaled(self, scales: Scales) -> NDArray:
        Z = self.Z - self._moments(scales.folds)[0].astype(np.float32)
        Z *= self._factors(scales).astype(np.float32)
        return Z

    @_kept
    def _gram(self, scales: Scales) -> NDArray:
        Z = self._scaled(scales)
        return Z @ Z.T

    @_kept
    def _products(self, fold: int) -> NDArray:
        """The weighted `[Z 1]ᵀ[Z 1]` of one fold."""
        rows = self.rows((fold,))
        Z = np.hstack([self.Z[rows], np.ones((len(rows), 1), np.float32)])
        Z *= np.sqrt(self.folds.weights[rows, None])
        return Z.T @ Z

    @_kept
    def ridge(self, scales: Scales, folds: Union) -> NDArray:
        """`(labellings, strengths, classes, rows)`, each with a training mean of 0.

        The target of a class is its indicator over its share. Its direction is then
        `(covariance + penalty)⁻¹ (class mean - mean)`, as in discriminant analysis.
        """
        plan, rows = self.folds, self.rows(folds)
        shape = len(plan.labels), len(RIDGE_STRENGTHS), plan.classes, len(self.Z)
        if not (variance := self._variance(scales, folds)):
            return np.zeros(shape, np.float32)
        shares = plan.weights[rows] / plan.weights[rows].sum()
        one_hot = np.eye(plan.classes)
        targets = np.hstack([(one_hot / plan.priors(y, rows))[y[rows]] for y in plan.labels])
        targets -= shares @ targets
        solve = self._dual if self.wide else self._primal
        scores = solve(scales, folds, rows, shares, targets, variance)
        scores -= scores[:, rows] @ shares[:, None].astype(np.float32)
        return scores.reshape(shape[1], shape[0], *shape[2:]).swapaxes(0, 1)

    def _dual(
        self, scales: Scales, _: Union, rows: NDArray, shares: NDArray, Y: NDArray, variance: float
    ) -> NDArray:
        across, root = self._gram(scales).take(rows, axis=0), np.sqrt(shares)[:, None]
        kernel, unit = across.take(rows, axis=1), (root / np.sqrt(variance)).astype(np.float32)
        kernel *= unit
        kernel *= unit.T
        # The last column solves for the intercept, which makes each dual vector sum to 0.
        duals = root * _every_strength(kernel, root * np.column_stack([Y, np.ones(len(Y))]))
        duals, level = duals[..., :-1], duals[..., -1:]
        duals -= level * (duals.sum(axis=1, keepdims=True) / level.sum(axis=1, keepdims=True))
        return np.vstack(list(duals.mT / variance), dtype=np.float32) @ across

    def _primal(
        self,
        scales: Scales,
        folds: Union,
        rows: NDArray,
        shares: NDArray,
        Y: NDArray,
        variance: float,
    ) -> NDArray:
        products = reduce(np.add, map(self._products, folds))
        products = products / products[-1, -1]
        unit = (self._factors(scales) / np.sqrt(variance)).astype(np.float32)[:, None]
        covariance = (products[:-1, :-1] - products[:-1, -1:] * products[-1:, :-1]) * unit * unit.T
        weighted = np.zeros((len(self.Z), Y.shape[1]), np.float32)
        weighted[rows] = shares[:, None] * Y
        directions = unit * _every_strength(covariance, unit * (self.Z.T @ weighted))
        return np.vstack(list(directions.mT)) @ self.Z.T

    def features(self, scales: Scales) -> NDArray:
        """`(rows, at most as many columns)` with the same inner products as the scaled layer."""
        if len(self.Z) >= self.Z.shape[1]:
            return self._scaled(scales)
        gram = self._gram(scales)
        factor, order, rank, _ = lapack.spstrf(gram, tol=1e-6 * np.median(gram.diagonal()), lower=1)
        return np.tril(factor)[np.argsort(order), : max(rank, 1)]

    def logistic(
        self, scales: Scales, labels: NDArray, sets: Sequence[Union], strengths: Sequence[float]
    ) -> NDArray:
        """`(sets, strengths, classes, rows)` logits."""
        plan, Z = self.folds, self.features(scales)
        weights = np.zeros((len(sets), len(Z)))
        for row, folds in zip(weights, sets, strict=True):
            row[self.rows(folds)] = plan.weights[self.rows(folds)]
        variances = np.array([self._variance(scales, folds) for folds in sets])
        w, b = logistic_path(Z, labels, weights, variances, strengths)
        scores = (w.reshape(b.size, -1) @ Z.T).reshape(*b.shape, -1) + b[..., None]
        logits = np.full((*b.shape[:2], plan.classes, len(Z)), -1e4, np.float32)
        if b.shape[2] == 1:
            logits[:, :, 0], logits[:, :, 1] = 0, scores[:, :, 0]
        else:
            logits[:, :, : b.shape[2]] = scores
        return logits


def logistic_path(
    Z: NDArray, labels: NDArray, weights: NDArray, variances: NDArray, strengths: Sequence[float]
) -> tuple[NDArray, NDArray]:
    """Coefficients `(sets, strengths, scores, columns)` and intercepts, for weights `(sets, rows)`.

    Without a penalty, separable rows have no best fit, and this stops where scikit-learn would.
    """
    unit = np.float32(np.sqrt(Z.shape[1] / (variances.mean() or 1)))
    with np.errstate(divide="ignore"):
        C = 1 / np.outer(weights.sum(axis=1) * variances * unit**2, strengths)
    fits = fit_logistic(
        Z * unit,
        labels,
        np.repeat(weights, len(strengths), axis=0),
        C.ravel(),
        tol=TOLERANCE,
        max_iter=MOST_STEPS,
    )
    w = (fits.coefficients * unit).astype(np.float32).reshape(*C.shape, -1, Z.shape[1])
    return w, fits.intercepts.reshape(*C.shape, -1)


def _every_strength(matrix: NDArray, right: NDArray) -> NDArray:
    """Ridge's `(strengths, *right.shape)`, for a float32 matrix whose trace is about 1.

    The strengths then bound the condition number. One that rounding defeats takes the next's fit.
    """
    fits = [*ridge_path(matrix, right, RIDGE_STRENGTHS[:-1], np.inf), right.astype(np.float32)]
    return np.stack([next(f for f in fits[i:] if f is not None) for i in range(len(fits))])
