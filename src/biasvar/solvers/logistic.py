"""Many logistic regressions on one table at once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from biasvar.solvers.lbfgs import minimize

CHUNK_CELLS = 2**15  # of scores at a time, so that they stay in the processor's cache


@dataclass(frozen=True)
class LogisticFits:
    """Many logistic regressions. Two classes have one score, and more have one score each."""

    coefficients: NDArray
    """`(problems, scores, columns)`, for X as it was given."""
    intercepts: NDArray
    """`(problems, scores)`"""
    converged: NDArray[np.bool_]


def fit_logistic(
    X: NDArray,
    labels: NDArray[np.intp],
    weights: NDArray,
    C: NDArray,
    *,
    centre: NDArray | None = None,
    scale: NDArray | None = None,
    units: NDArray | None = None,
    intercept: bool = True,
    tol: float = 1e-4,
    max_iter: int = 100,
) -> LogisticFits:
    """Fit scikit-learn's default `LogisticRegression` to many problems on one X, all at once.

    `labels` are 0..k-1. Each problem has its `C` (infinity for no penalty) and a row of `weights`
    `(problems, rows)`, where 0 leaves a row out: so folds and strengths go in one call. It sees
    `(X - centre) / scale`, each `(problems, columns)`. The products have the float type of X.

    With `units` `(problems, columns + 1)` it steps in those, the last being the intercept's. That
    leaves scikit-learn's path, for a shorter one to the same optimum.
    """
    problems, columns, classes = len(weights), X.shape[1], int(labels.max()) + 1
    k = 1 if classes <= 2 else classes
    totals = weights.sum(axis=1, dtype=float)
    shares = (weights / totals[:, None]).astype(X.dtype, copy=False)
    penalty = 1 / (np.asarray(C) * totals)

    def on_columns(points: NDArray, which: NDArray) -> tuple[NDArray, NDArray]:
        points = points.reshape(len(which), k, -1)
        w, b = points[..., :-1], points[..., -1]
        w = w if scale is None else w / scale[which, None]
        return w, b if centre is None else b - np.vecdot(w, centre[which, None])

    def objective(points: NDArray, which: NDArray) -> tuple[NDArray, NDArray]:
        value, on_w, on_b = _log_loss(X, labels, shares, which, *on_columns(points, which))
        if centre is not None:
            on_w -= on_b[..., None] * centre[which, None]
        if scale is not None:
            on_w /= scale[which, None]
        w = points.reshape(len(which), k, -1)[..., :-1]
        on_w += penalty[which, None, None] * w
        gradient = np.concatenate([on_w, intercept * on_b[..., None]], axis=2)
        value += penalty[which] * np.vecdot(w, w).sum(axis=1) / 2
        return value, gradient.reshape(len(which), -1)

    size = k * (columns + 1)
    if units is None:
        points, converged = minimize(objective, problems, size, tol, max_iter)
    else:
        steps = np.tile(units, k)

        def in_units(points: NDArray, which: NDArray) -> tuple[NDArray, NDArray]:
            value, gradient = objective(points * steps[which], which)
            return value, gradient * steps[which]

        points, converged = minimize(in_units, problems, size, tol, max_iter)
        points *= steps
    return LogisticFits(*on_columns(points, np.arange(problems)), converged)


def _log_loss(
    X: NDArray, labels: NDArray, shares: NDArray, which: NDArray, w: NDArray, b: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """The mean log loss of each problem in `which`, and its gradients on `w` and on `b`."""
    value, on_w, on_b = np.zeros(len(w)), np.zeros(w.shape), np.zeros(b.shape)
    flat, offsets = w.reshape(b.size, -1).astype(X.dtype), b[..., None].astype(X.dtype)
    step = max(CHUNK_CELLS // b.size, 1024)
    for start in range(0, len(X), step):
        rows = slice(start, start + step)
        scores = (flat @ X[rows].T).reshape(*b.shape, -1)
        scores += offsets
        share = shares[which, rows]
        losses, errors = (_binary if b.shape[1] == 1 else _multinomial)(scores, labels[rows])
        errors *= share[:, None]
        value += np.vecdot(losses, share, dtype=float)
        on_w += (errors.reshape(b.size, -1) @ X[rows]).reshape(w.shape)
        on_b += errors.sum(axis=2)
    return value, on_w, on_b


def _binary(scores: NDArray, labels: NDArray) -> tuple[NDArray, NDArray]:
    """Losses `(problems, rows)` and their derivatives, which overwrite `scores`."""
    sign = (1 - 2 * labels).astype(scores.dtype)
    scores *= sign
    losses = np.log1p(np.exp(-np.abs(scores)))
    losses += np.maximum(scores, 0)
    scores -= losses
    np.exp(scores, out=scores)
    scores *= sign
    return losses[:, 0], scores


def _multinomial(scores: NDArray, labels: NDArray) -> tuple[NDArray, NDArray]:
    scores -= scores.max(axis=1, keepdims=True)
    right = (slice(None), labels, np.arange(len(labels)))
    losses = -scores[right]
    totals = np.exp(scores, out=scores).sum(axis=1, keepdims=True)
    scores /= totals
    scores[right] -= 1
    return losses + np.log(totals[:, 0]), scores
