"""Many ridge regressions on one table at once, from products with it alone.

Each problem has a row of `shares` `(problems, rows)` that sums to 1, where 0 leaves a row out, and
a row of targets `Y` whose weighted mean is 0. X is centred on each problem's own rows.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from biasvar.solvers.lbfgs import minimize

EXHAUSTED = 1e-7  # of the total variance: a shorter Lanczos vector is float32's rounding


def lanczos_scores(
    X: NDArray, Y: NDArray, shares: NDArray, factors: NDArray, alphas: Sequence[float], steps: int
) -> NDArray:
    """`(problems, alphas, rows)`: ridge within the first `steps` directions of a Krylov space.

    All alphas share that space. A large one has converged in it, and a small one gives partial
    least squares. An infinite one gives `X Xᵀ Y`. A problem sees `X * factors`, whose total
    variance must be about 1.
    """
    shares, factors = shares.astype(X.dtype), factors.astype(X.dtype)
    basis = np.zeros((len(Y), steps, X.shape[1]), X.dtype)
    scores = np.zeros((len(Y), steps, len(X)), X.dtype)
    diagonal, lengths = np.zeros((2, len(Y), steps))
    pull = Y.astype(X.dtype) * shares
    for step in range(steps):
        new, known = (pull @ X) * factors, basis[:, :step]
        for _ in range(2):  # one pass leaves too much of a huge dimension
            new -= (np.vecdot(known, new[:, None])[:, None] @ known)[:, 0]
        length = np.linalg.norm(new, axis=1)
        lengths[:, step] = length = length * (length > EXHAUSTED)
        basis[:, step] = new / np.where(length, length, np.inf)[:, None]
        own = (basis[:, step] * factors) @ X.T
        own -= np.vecdot(own, shares)[:, None]
        scores[:, step], pull = own, own * shares
        diagonal[:, step] = np.vecdot(own, pull)
    beside = np.eye(steps, k=1) * lengths[:, None]
    values, vectors = np.linalg.eigh(np.eye(steps) * diagonal[:, None] + beside + beside.mT)
    shifts = np.array(alphas)[:, None]
    shrinks = np.where(shifts < np.inf, 1 / (np.maximum(values, 0)[:, None] + shifts), 1)
    mixes = (shrinks * vectors[:, :1] * lengths[:, :1, None]) @ vectors.mT
    return mixes.astype(X.dtype) @ scores


def iterated_ridge(
    X: NDArray,
    Y: NDArray,
    shares: NDArray,
    alphas: NDArray,
    units: NDArray,
    tol: float,
    max_iter: int,
) -> NDArray:
    """Coefficients `(problems, columns)`, each with its own alpha, by L-BFGS.

    It steps in `units` `(problems, columns)`, which changes the path but not the optimum.
    """
    sizes = np.sqrt(np.vecdot(Y**2, shares))[:, None]
    Y, shares = (Y / np.where(sizes, sizes, 1)).astype(X.dtype), shares.astype(X.dtype)

    def objective(points: NDArray, which: NDArray) -> tuple[NDArray, NDArray]:
        w, own = points * units[which], shares[which]
        errors = w.astype(X.dtype) @ X.T - Y[which]
        errors -= np.vecdot(errors, own)[:, None]
        pull = errors * own
        value = np.vecdot(errors, pull, dtype=float) + alphas[which] * np.vecdot(w, w)
        return value / 2, (pull @ X + alphas[which, None] * w) * units[which]

    return minimize(objective, len(Y), X.shape[1], tol, max_iter)[0] * units * sizes


def with_axes_apart(X: NDArray, count: int) -> NDArray:
    """`(rows, count + columns)` with the same inner products: leading axes, then what they leave.

    No direction is then far longer than a single column, so `units` can even them out.
    """
    sample = X[:: max(len(X) // (8 * count), 1)]
    axes = np.random.default_rng(0).standard_normal((X.shape[1], count), X.dtype)
    for _ in range(2):
        axes = np.linalg.qr(sample.T @ (sample @ axes))[0]
    leading = X @ axes
    turn = np.linalg.eigh((leading.T @ leading).astype(float))[1].astype(X.dtype)
    apart = np.empty((len(X), count + X.shape[1]), X.dtype)
    apart[:, :count], rest = leading @ turn, np.matmul(leading, axes.T, out=apart[:, count:])
    np.subtract(X, rest, out=rest)
    return apart
