"""Many probes on one layer: through the rows' inner products, or the columns' if they are fewer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce, wraps
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from biasvar.plans.folds import Union
from biasvar.probes.folds import Folds
from biasvar.probes.paths import logistic_path, one_ridge
from biasvar.results.probe import Scaling
from biasvar.solvers.krylov import with_axes_apart
from biasvar.solvers.ridge import ridge_path

SCALINGS: tuple[Scaling, ...] = ("none", "standard")
AXES = 128  # that are set apart: more would cost as much as the steps that they save

T = TypeVar("T")


class Scales(NamedTuple):
    """A scaling, and the folds that it is learnt from."""

    scaling: Scaling
    folds: Union


UNSCALED = Scales("none", ())  # it learns nothing, so all training sets can share it


def column_factors(variances: NDArray, scaling: str) -> NDArray:
    """What each centred column is multiplied by. A constant one is dropped."""
    varies = variances > 0
    return varies / np.sqrt(np.where(varies & (scaling == "standard"), variances, 1))


def kept(method: Callable[..., T]) -> Callable[..., T]:
    """Compute a method once for each layer and arguments."""

    @wraps(method)
    def once(self: Layer, *key: Any) -> T:
        if (method, key) not in self.memory:
            self.memory[method, key] = method(self, *key)
        return self.memory[method, key]

    return once


class Layer:
    """Scores come for every row, tested or not, and have a line for each output."""

    def __init__(self, X: NDArray, folds: Folds) -> None:
        self.folds, self.memory = folds, dict[Any, Any]()
        pool = folds.rows(folds.every)
        # Any origin will do, as every probe has an intercept. A near one saves float32's digits.
        Z = X - np.median(X[pool[:: len(pool) // 9 + 1]], axis=0)
        Z /= max(Z.max(), -Z.min()) or 1
        self.Z = Z.astype(np.float32, copy=False)
        self.wide = 0.7 * len(pool) < X.shape[1]  # most training sets hold 60% of the rows

    @kept
    def rows(self, folds: Union) -> NDArray:
        return self.folds.rows(folds)

    @kept
    def _sums(self, fold: int) -> NDArray:
        """The count, sum and sum of squares of each column."""
        Z = self.Z[self.rows((fold,))].astype(float)
        return np.stack([np.full(Z.shape[1], len(Z)), Z.sum(axis=0), np.einsum("rc,rc->c", Z, Z)])

    @kept
    def _moments(self, folds: Union) -> tuple[NDArray, NDArray]:
        count, total, squares = reduce(np.add, map(self._sums, folds or self.folds.every))
        mean, square = total / count, squares / count
        return mean, np.where(square - mean**2 > 1e-11 * square, square - mean**2, 0)

    @kept
    def _factors(self, scales: Scales) -> NDArray:
        return column_factors(self._moments(scales.folds)[1], scales.scaling)

    def variance(self, scales: Scales, folds: Union) -> float:
        return float(self._moments(folds)[1] @ self._factors(scales) ** 2)

    def unit(self, scales: Scales, folds: Union) -> NDArray:
        """The factors that give those folds a total variance of 1."""
        return (self._factors(scales) / np.sqrt(self.variance(scales, folds) or np.inf)).astype(
            np.float32
        )

    def scaled(self, scales: Scales) -> NDArray:
        Z = self.Z - self._moments(scales.folds)[0].astype(np.float32)
        Z *= self._factors(scales).astype(np.float32)
        return Z

    @kept
    def _gram(self, scales: Scales) -> NDArray:
        Z = self.scaled(scales)
        return Z @ Z.T

    @kept
    def _products(self, fold: int) -> NDArray:
        """The weighted `[Z 1]ᵀ[Z 1]` of one fold."""
        rows = self.rows((fold,))
        Z = np.hstack([self.Z[rows], np.ones((len(rows), 1), np.float32)])
        Z *= np.sqrt(self.folds.weights[rows, None])
        return Z.T @ Z

    def problems(self, keys: Sequence[tuple[int, Union]]) -> tuple[NDArray, NDArray, NDArray]:
        """For labellings and training sets: ridge's targets and their shares, each
        `(keys × columns, rows)`, and the `(keys, outputs, columns)` that make scores of the fits.
        """
        targets, shares, mixes = [], np.zeros((len(keys), len(self.Z))), []
        for own, (labelling, folds) in zip(shares, keys, strict=True):
            own[self.rows(folds)] = self.folds.shares(self.rows(folds))
            Y, mix = self.folds.measure.targets(self.folds.labels[labelling], own)
            targets.append(Y.T)
            mixes.append(mix)
        return np.vstack(targets), shares.repeat(len(targets[0]), axis=0), np.stack(mixes)

    def ridge(
        self, scales: Scales, labelling: int, sets: Sequence[Union], strengths: Sequence[float]
    ) -> list[NDArray]:
        """For each set `(strengths, outputs, rows)`, with a training mean of 0."""
        return [self._ridge(scales, folds, tuple(strengths))[labelling] for folds in sets]

    @kept
    def _ridge(self, scales: Scales, folds: Union, strengths: Sequence[float]) -> NDArray:
        """Of both labellings, which share the factorizations."""
        plan, rows = self.folds, self.rows(folds)
        shape = len(plan.labels), len(strengths), plan.measure.outputs, len(self.Z)
        if not self.variance(scales, folds):
            return np.zeros(shape, np.float32)
        shares = plan.shares(rows)
        targets, mixes = zip(
            *(plan.measure.targets(y[rows], shares) for y in plan.labels), strict=True
        )
        solve = self._dual if self.wide else self._primal
        scores = solve(scales, folds, shares, np.hstack(targets), strengths)
        scores -= scores[:, rows] @ shares[:, None].astype(np.float32)
        scores = scores.reshape(shape[1], shape[0], -1, shape[3]).swapaxes(0, 1)
        return np.array(mixes, np.float32)[:, None] @ scores

    def _dual(
        self, scales: Scales, folds: Union, shares: NDArray, Y: NDArray, strengths: Sequence[float]
    ) -> NDArray:
        rows, variance = self.rows(folds), self.variance(scales, folds)
        across, root = self._gram(scales).take(rows, axis=0), np.sqrt(shares)[:, None]
        kernel, unit = across.take(rows, axis=1), (root / np.sqrt(variance)).astype(np.float32)
        kernel *= unit
        kernel *= unit.T
        # The last column solves for the intercept, which makes each dual vector sum to 0.
        right = root * np.column_stack([Y, np.ones(len(Y))])
        duals = root * _every_strength(kernel, right, strengths)
        duals, level = duals[..., :-1], duals[..., -1:]
        duals -= level * (duals.sum(axis=1, keepdims=True) / level.sum(axis=1, keepdims=True))
        return np.vstack(list(duals.mT / variance), dtype=np.float32) @ across

    def _primal(
        self, scales: Scales, folds: Union, shares: NDArray, Y: NDArray, strengths: Sequence[float]
    ) -> NDArray:
        products = reduce(np.add, map(self._products, folds))
        products = products / products[-1, -1]
        unit = self.unit(scales, folds)[:, None]
        covariance = (products[:-1, :-1] - products[:-1, -1:] * products[-1:, :-1]) * unit * unit.T
        weighted = np.zeros((len(self.Z), Y.shape[1]), np.float32)
        weighted[self.rows(folds)] = shares[:, None] * Y
        directions = unit * _every_strength(covariance, unit * (self.Z.T @ weighted), strengths)
        return np.vstack(list(directions.mT)) @ self.Z.T

    def features(self, scales: Scales) -> NDArray:
        """`(rows, at most as many columns)` with the same inner products as the scaled layer."""
        if len(self.Z) >= self.Z.shape[1]:
            return self.scaled(scales)
        gram = self._gram(scales)
        factor, order, rank, _ = lapack.spstrf(gram, tol=1e-6 * np.median(gram.diagonal()), lower=1)
        return np.tril(factor)[np.argsort(order), : max(rank, 1)]

    @kept
    def quick_features(self, scales: Scales) -> NDArray:
        """The same, for a probe whose penalty gives it one optimum, whatever the path."""
        Z = self.features(scales)
        return with_axes_apart(Z, AXES) if min(Z.shape) >= 4 * AXES else Z

    def least_squares(self, y: NDArray, folds: Union) -> NDArray:
        """`(1, rows)` values of the shortest fit without a penalty."""
        rows, Z = self.rows(folds), self.Z * self.unit(UNSCALED, folds)
        shares = self.folds.shares(rows)
        w = one_ridge(Z[rows], y[rows, None], shares, 0.0)
        scores = np.full((1, len(Z)), np.nan) if w is None else (Z @ w).T
        return scores + shares @ (y - scores[0])[rows]

    def logistic(
        self, scales: Scales, labels: NDArray, sets: Sequence[Union], strengths: Sequence[float]
    ) -> NDArray:
        """`(sets, strengths, classes, rows)` logits."""
        plan, Z = self.folds, (self.quick_features if all(strengths) else self.features)(scales)
        weights = np.zeros((len(sets), len(Z)))
        for row, folds in zip(weights, sets, strict=True):
            row[self.rows(folds)] = plan.weights[self.rows(folds)]
        variances = np.array([self.variance(scales, folds) for folds in sets])
        w, b = logistic_path(Z, labels, weights, variances, strengths)
        scores = (w.reshape(b.size, -1) @ Z.T).reshape(*b.shape, -1) + b[..., None]
        logits = np.full((*b.shape[:2], plan.measure.outputs, len(Z)), -1e4, np.float32)
        if b.shape[2] == 1:
            logits[:, :, 0], logits[:, :, 1] = 0, scores[:, :, 0]
        else:
            logits[:, :, : b.shape[2]] = scores
        return logits


def _every_strength(matrix: NDArray, right: NDArray, strengths: Sequence[float]) -> NDArray:
    """Ridge's `(strengths, *right.shape)`, for a float32 matrix whose trace is about 1.

    The strengths then bound the condition number. One that rounding defeats takes the next's fit.
    """
    finite = [strength for strength in strengths if strength < np.inf]
    fits = [*ridge_path(matrix, right, finite, np.inf), right.astype(np.float32)]
    return np.stack([next(f for f in fits[i:] if f is not None) for i in range(len(strengths))])
