"""Probes that are fitted step by step, for several training sets and strengths side by side.

A probe's penalty is `strength` × the total weight of its rows × the total variance of their scaled
columns. So one path of strengths suits every layer, width and number of rows.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from biasvar.solvers.krylov import iterated_ridge
from biasvar.solvers.logistic import fit_logistic
from biasvar.solvers.ridge import ridge_path

TOLERANCE, MOST_STEPS = 1e-4, 200  # of L-BFGS, on columns whose mean variance is 1
LARGE_TOLERANCE = 5e-4  # on a large layer, in even units: the loss is then within about 1e-4
CURVATURE = 0.1  # p (1 - p), about, of a probe that has learnt something. It sets only the pace
LARGE_RANK = 700  # rows and columns both: from here on, steps cost less than a factorization
NO_PENALTY = 1e-11  # what float64 needs to pick the shortest of the fits through all rows


def logistic_path(
    Z: NDArray, labels: NDArray, weights: NDArray, variances: NDArray, strengths: Sequence[float]
) -> tuple[NDArray, NDArray]:
    """Coefficients `(sets, strengths, scores, columns)` and intercepts, for weights `(sets, rows)`.

    Without a penalty, separable rows have no best fit, and this stops where scikit-learn would.
    """
    unit = np.float32(np.sqrt(Z.shape[1] / (variances.mean() or 1)))
    Z, alphas = Z * unit, np.outer(variances * unit**2, strengths)
    units, tol = None, TOLERANCE
    if alphas.all():
        units = _units(Z, weights, alphas.ravel() / CURVATURE)
        units = np.column_stack([units, np.ones(len(units))])
        tol = LARGE_TOLERANCE if min(Z.shape) >= LARGE_RANK else tol
    with np.errstate(divide="ignore"):
        C = 1 / (weights.sum(axis=1, keepdims=True) * alphas)
    each = np.repeat(weights, len(strengths), axis=0)
    fits = fit_logistic(Z, labels, each, C.ravel(), units=units, tol=tol, max_iter=MOST_STEPS)
    w = (fits.coefficients * unit).astype(np.float32).reshape(*C.shape, -1, Z.shape[1])
    return w, fits.intercepts.reshape(*C.shape, -1)


def stepped_ridge(Z: NDArray, Y: NDArray, shares: NDArray, alphas: NDArray) -> NDArray:
    """Coefficients `(problems, columns)`, for centred targets and shares `(problems, rows)`."""
    units = _units(Z, shares, alphas)
    return iterated_ridge(Z, Y, shares, alphas, units, LARGE_TOLERANCE, MOST_STEPS)


def one_ridge(Z: NDArray, Y: NDArray, weights: NDArray, strength: float) -> NDArray | None:
    """`(columns, outputs)`, for Z of total variance 1. `None` where rounding defeats it."""
    shares = weights / weights.sum()
    Y = Y - shares @ Y
    if strength == np.inf:
        return Z.T @ (shares[:, None] * Y).astype(Z.dtype)
    if strength and min(Z.shape) >= LARGE_RANK * Y.shape[1] ** 0.5:
        each = np.broadcast_to(shares, Y.T.shape)
        return stepped_ridge(Z, Y.T, each, np.full(len(each), float(strength))).T
    shares = shares.astype(Z.dtype if strength else float)
    root = np.sqrt(shares)[:, None]
    Z, Y, is_wide = root * (Z - shares @ Z), root * Y, len(Z) < Z.shape[1]
    gram, right = (Z @ Z.T, Y) if is_wide else (Z.T @ Z, Z.T @ Y)
    [solved] = ridge_path(gram.astype(float), right, [strength or NO_PENALTY], np.inf)
    return Z.T @ solved if is_wide and solved is not None else solved


def _units(Z: NDArray, weights: NDArray, alphas: NDArray) -> NDArray:
    """`(problems, columns)`: the steps that even out the curvature of each column."""
    trained = weights.any(axis=0).astype(Z.dtype)
    curvatures = np.einsum("r,rc,rc->c", trained / trained.sum(), Z, Z) + alphas[:, None]
    return 1 / np.sqrt(curvatures)
