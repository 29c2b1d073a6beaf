"""Ridge regression without an intercept: `(XᵀX + alpha I)⁻¹ XᵀY`, or `Xᵀ (XXᵀ + alpha I)⁻¹ Y`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import get_lapack_funcs
from sklearn.utils import gen_batches

MOST_CONDITION = 1e9  # the normal equations then keep about seven digits
PATH_LENGTH = 16  # one eigendecomposition costs about as much as this many Cholesky factors
GRAM_ROWS = 1_500  # at a time, so that X is not copied whole
MOST_LEVERAGE = 0.95  # where a fit all but passes through its rows, rounding hides their errors


def ridge_path(
    gram: NDArray, right: NDArray, alphas: Sequence[float], most_condition: float = MOST_CONDITION
) -> list[NDArray | None]:
    """`(gram + alpha I)⁻¹ right` for each alpha, or `None` where it is too badly conditioned.

    With `XᵀX` and `XᵀY` these are ridge coefficients. With `XXᵀ` and `Y` they are the dual ones.
    They have the float type of `gram`. Where the alphas themselves bound the condition number,
    `most_condition=np.inf` saves estimating it.
    """
    right = right.astype(gram.dtype, copy=False)
    if len(alphas) < PATH_LENGTH:
        return [_cholesky_solve(gram, right, alpha, most_condition) for alpha in alphas]
    values, vectors = np.linalg.eigh(gram)
    rotated = vectors.T @ right
    return [
        vectors @ (rotated / (values + alpha)[:, None])
        if values[0] + alpha > (values[-1] + alpha) / most_condition
        else _cholesky_solve(gram, right, alpha, most_condition)
        for alpha in map(float, alphas)
    ]


def _cholesky_solve(gram: NDArray, right: NDArray, alpha: float, most: float) -> NDArray | None:
    solve, estimate = get_lapack_funcs(("posv", "pocon"), (gram,))
    shifted = gram.copy()
    shifted.flat[:: len(gram) + 1] += alpha
    if most == np.inf:
        _, solution, failed = solve(shifted.T, right, lower=True, overwrite_a=True)
        return None if failed else solution
    if not (shifted.diagonal() > 0).all():
        return None
    unit = shifted.diagonal()[:, None] ** -0.5  # columns in different units do no harm
    shifted *= unit * unit.T
    norm = np.abs(shifted).sum(axis=0).max()
    factor, solution, failed = solve(shifted.T, unit * right, lower=True, overwrite_a=True)
    return None if failed or not estimate(factor, norm, uplo="L")[0] * most > 1 else unit * solution


def ridge_coefficients(X: NDArray, Y: NDArray, alpha: float) -> NDArray | None:
    """`(columns, outputs)`, from the smaller Gram matrix; `None` if it is too badly conditioned."""
    if len(X) >= X.shape[1]:
        return ridge_path((X.T @ X).astype(float), X.T @ Y, [alpha])[0]
    [dual] = ridge_path((X @ X.T).astype(float), Y, [alpha])
    return None if dual is None else X.T @ dual


class TunedRidge(NamedTuple):
    coefficients: NDArray
    """`(columns, outputs)`"""
    left_out: NDArray
    """Each scored row's prediction by a fit without it."""
    error: float
    """The weighted sum of their squared errors."""


def tuned_ridge(
    X: NDArray, Y: NDArray, weights: NDArray, strengths: NDArray, scored_rows: int
) -> TunedRidge:
    """Ridge at the strength with the least leave-one-out error on the first `scored_rows` rows.

    A strength is alpha over the largest eigenvalue of the Gram matrix. A row with leverage h and
    residual r has the left-out residual r / (1 - h).
    """
    gram = np.zeros((X.shape[1], X.shape[1]))
    for part in gen_batches(len(X), GRAM_ROWS):
        weighted = X[part] * np.sqrt(weights[part])[:, None]
        gram += weighted.T @ weighted
    values, vectors = np.linalg.eigh(gram)
    moments = vectors.T @ (X.T @ (Y * weights[:, None]))
    shrinks = 1 / (np.maximum(values, 0) + strengths[:, None] * values[-1])
    rotated, Y, weights = X[:scored_rows] @ vectors, Y[:scored_rows], weights[:scored_rows]
    leverages = np.minimum(shrinks @ (rotated**2).T * weights, 1 - 1e-12)
    fitted = np.tensordot(shrinks[:, :, None] * moments, rotated, (1, 1)).swapaxes(1, 2)
    misses = (Y - fitted) / (1 - leverages)[:, :, None]
    errors = (misses**2).sum(axis=2) @ weights
    best = int(np.argmin(np.where(leverages.mean(axis=1) < MOST_LEVERAGE, errors, np.inf)))
    return TunedRidge(vectors @ (shrinks[best, :, None] * moments), Y - misses[best], errors[best])


def is_above(gram: NDArray, floor: float) -> bool:
    """Whether every eigenvalue is above the floor."""
    return _cholesky_solve(gram, gram[:, :1], -floor, np.inf) is not None


def row_space(gram: NDArray) -> NDArray:
    """From `XXᵀ`, features `(rows, rank)` with the same inner products, the least important first.

    A model with an L2 penalty is the same on these as on X.
    """
    values, vectors = np.linalg.eigh(gram)
    kept = values > values[-1] * len(gram) * np.finfo(gram.dtype).eps
    return vectors[:, kept] * np.sqrt(values[kept])
