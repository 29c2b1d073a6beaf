"""Logistic regression: many training sets and strengths in one solve over the rows they share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from biasvar.engines.shortcut import Job, Outcome
from biasvar.engines.shortcuts.blocks import union
from biasvar.engines.shortcuts.plain import Scaler, matrix, plain_models, product_at, scalings
from biasvar.engines.workers import Workers
from biasvar.solvers.logistic import fit_logistic

MOST_CELLS = 2**22  # of weights, or of the solver's memory, in one batch
MOST_SHARED = 32  # problems in a batch: more add no speed, and leave other cores without work
LEAST_USE = 0.2  # of a batch's rows by its average problem; the rest is wasted work
FREE_CELLS = 2**15  # of scores, which cost less than a batch's Python does
MOST_ROWS = 2**15  # in a training set; past it the arithmetic outweighs what the fits share
MOST_MAGNITUDE = 20  # of X's mean or spread; past it L-BFGS rarely converges in its 100 steps


class _Settings(NamedTuple):
    scaler: Scaler
    intercept: bool
    tol: float
    max_iter: int
    balanced: bool


def logistic(job: Job, workers: Workers) -> Iterator[Outcome]:
    """Fits that lack a class or don't converge are left to the model itself, which then warns."""
    families: dict[_Settings, dict[int, float]] = defaultdict(dict)
    for i, scaler, model in plain_models(job, [LogisticRegression]):
        if (C := _strength(model)) is not None:
            balanced = model.class_weight is not None
            settings = _Settings(scaler, model.fit_intercept, model.tol, model.max_iter, balanced)
            families[settings][i] = C
    if not families or max(len(fit.train) for fit in job.fits) > MOST_ROWS:
        return
    if (X := matrix(job.data)) is None:
        return
    data, sample = job.data, X[:: len(X) // 256 + 1]
    large = max(np.square(sample.mean(axis=0)).sum(), sample.var(axis=0).max()) > MOST_MAGNITUDE**2
    for settings, strengths in families.items():
        if (large and settings.scaler != Scaler(True, True)) or (
            settings.balanced and data.weights is not None  # versions differ on what that means
        ):
            continue
        batches = [
            (fits, learners)
            for fits, learners in _batches(job, X.shape[1], list(strengths))
            if job.lacks(learners, fits)
        ]
        cells = sum(len(fit.train) for fit in job.fits) * len(strengths) * (X.shape[1] + 50)
        solve = partial(_solve, job, X, settings, strengths)
        for outcomes in workers.each(solve, batches, worth_threads=cells > 1e7):
            yield from outcomes


def _strength(model: Any) -> float | None:
    """C, if the model is one that `fit_logistic` solves."""
    penalty = getattr(model, "penalty", "l2")
    if (
        model.solver != "lbfgs"
        or penalty not in ("deprecated", "l2", None)
        or model.l1_ratio
        or model.dual
        or model.class_weight not in (None, "balanced")
        or getattr(model, "multi_class", "auto") not in ("auto", "deprecated")
    ):
        return None
    return np.inf if penalty is None else model.C


def _batches(job: Job, columns: int, learners: list[int]) -> Iterator[tuple[list[int], list[int]]]:
    """Fits that share enough rows, and strengths to solve with them. Cores don't change these."""
    data, k = job.data, 1 if job.data.outputs == 2 else job.data.outputs
    least_use = LEAST_USE if k == 1 else 0.6  # several scores already make a matrix product
    sizes = [len(fit.train) for fit in job.fits]
    most = max(min(MOST_SHARED, MOST_CELLS // max(*sizes, 20 * k * columns)), 1)
    most = max(most, min(4 * MOST_SHARED, FREE_CELLS // (k * max(*sizes, columns))))
    if k * max(sizes) * len(sizes) * len(learners) > 2 * FREE_CELLS:  # work for two cores at least
        most = min(most, (len(sizes) * len(learners) + 1) // 2)
    for start in range(0, len(learners), most):
        some = learners[start : start + most]
        used, batch, total = np.zeros(data.n, bool), list[int](), 0
        for j in np.argsort(sizes, kind="stable").tolist():
            rows = job.fits[j].train
            weights = None if data.weights is None else data.weights[rows]
            if not np.bincount(data.y[rows], weights, data.outputs).all():
                continue
            used[rows] = True
            cells = np.count_nonzero(used) * (len(batch) + 1)
            wasteful = total + len(rows) < least_use * cells and cells * k * len(some) > FREE_CELLS
            if batch and (wasteful or (len(batch) + 1) * len(some) > most):
                yield batch, some
                used[:], batch, total = False, [], 0
                used[rows] = True
            batch, total = [*batch, j], total + len(rows)
        if batch:
            yield batch, some


def _solve(
    job: Job,
    X: NDArray,
    settings: _Settings,
    strengths: dict[int, float],
    batch: tuple[list[int], list[int]],
) -> list[Outcome]:
    (fits, learners), data = batch, job.data
    rows, place = union((job.fits[j].train for j in fits), data.n), np.empty(data.n, np.intp)
    place[rows] = np.arange(len(rows))
    Z, labels, sets = X.take(rows, axis=0), data.y[rows], [place[job.fits[j].train] for j in fits]
    weights = np.array([np.bincount(own, minlength=len(rows)) for own in sets], X.dtype)
    if data.weights is not None:
        weights *= data.weights[rows]
    for row in weights if settings.balanced else ():
        row *= (row.sum() / data.outputs / np.bincount(labels, row))[labels]
    centre = scale = None
    origin = np.zeros(X.shape[1], X.dtype)
    if settings.scaler != Scaler():
        centre, scale = (np.repeat(v, len(learners), 0) for v in scalings(settings.scaler, Z, sets))
        origin += centre[0]  # taken out first, or large means would swallow the digits
        Z -= origin
        centre -= origin
    solved = fit_logistic(
        Z,
        labels,
        np.repeat(weights, len(learners), axis=0),
        np.tile([strengths[i] for i in learners], len(fits)),
        centre=centre,
        scale=scale,
        intercept=settings.intercept,
        tol=settings.tol,
        max_iter=settings.max_iter,
    )
    outcomes: list[Outcome] = []
    for at, j in enumerate(fits):
        own = slice(at * len(learners), (at + 1) * len(learners))
        w = solved.coefficients[own].reshape(-1, X.shape[1]).T
        scores = product_at(X, job.fits[j].predict, w) + (
            solved.intercepts[own].ravel() - origin @ w
        )
        scores = scores.astype(X.dtype, copy=False)  # in float32, probabilities reach 1 sooner
        each = zip(learners, np.hsplit(scores, len(learners)), solved.converged[own], strict=True)
        outcomes += [(i, j, _output(s, job.output)) for i, s, converged in each if converged]
    return outcomes


def _output(scores: NDArray, output: str) -> NDArray:
    binary = scores.shape[1] == 1
    if output == "labels":
        return (scores > 0).astype(np.intp) if binary else scores.argmax(axis=1, keepdims=True)
    if not binary:
        return softmax(scores, axis=1).astype(float)
    return np.hstack([1 - (second := expit(scores)), second], dtype=float)
