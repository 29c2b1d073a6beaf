"""Logistic regression: many training sets and strengths in one solve over the rows they share.

Fits that lack a class or don't converge are left to the model itself, which then warns.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from biasvar.engines.batch import Batch, Outcome
from biasvar.engines.shortcuts.check import Family
from biasvar.engines.shortcuts.plain import (
    matrix,
    model_of,
    plain_families,
    product_at,
    scaler_of,
    union,
)
from biasvar.engines.workers import Workers
from biasvar.solvers.logistic import fit_logistic

MOST_CELLS = 2**22  # of weights, or of the solver's memory, in one solve
MOST_PROBLEMS = 32  # in one solve: more add no speed, and leave other cores without work
LEAST_USE = 0.2  # of a solve's rows by its average problem; the rest is wasted work
FREE_CELLS = 2**15  # of scores, which cost less than a solve's Python does
MOST_ROWS = 2**15  # in a training set; past it the arithmetic outweighs what the fits share
MOST_MAGNITUDE = 20  # of X's mean or deviation; past it L-BFGS rarely converges in its 100 steps


def families(batch: Batch) -> list[Family]:
    """The strongest penalty comes first, as a change in its meaning would show most there."""

    def is_covered(model: Any) -> bool:
        # Versions differ on what "balanced" means beside weights.
        class_weights = (None, "balanced") if batch.data.weights is None else (None,)
        return (
            model.solver == "lbfgs"
            and getattr(model, "penalty", "l2") in ("deprecated", "l2", None)
            and not (model.l1_ratio or model.dual)
            and model.class_weight in class_weights
            and getattr(model, "multi_class", "auto") in ("auto", "deprecated")
        )

    plain = plain_families(batch, [LogisticRegression], "C", is_covered)
    if not plain or max(len(fit.train) for fit in batch.fits) > MOST_ROWS:
        return []
    sample = (X := matrix(batch.data))[:: len(X) // 256 + 1]
    large = max(np.square(sample.mean(axis=0)).sum(), sample.var(axis=0).max()) > MOST_MAGNITUDE**2
    return [
        sorted(family, key=partial(_strength, batch))
        for family in plain
        if not large or all(scaler_of(batch, family[0]))
    ]


def _strength(batch: Batch, learner: int) -> float:
    model = model_of(batch, learner)
    return np.inf if getattr(model, "penalty", "l2") is None else model.C


def solve(batch: Batch, families: list[Family], workers: Workers) -> Generator[Outcome]:
    solves = [each for family in families for each in _solves(batch, family) if batch.lacks(*each)]
    cells = max(len(fit.train) for fit in batch.fits) * matrix(batch.data).shape[1]
    for outcomes in workers.each(partial(_solve, batch), solves, cells=cells):
        yield from outcomes


def _solves(batch: Batch, family: Family) -> Iterator[tuple[Family, list[int]]]:
    """Learners, and fits that share enough rows to be solved together. Cores don't change these."""
    data, sizes = batch.data, [len(fit.train) for fit in batch.fits]
    scores = 1 if data.outputs == 2 else data.outputs
    least_use = LEAST_USE if scores == 1 else 0.6  # several scores already make a matrix product
    memory = max(*sizes, 20 * scores * matrix(data).shape[1])
    most = max(min(MOST_PROBLEMS, MOST_CELLS // memory), 1)
    for start in range(0, len(family), most):
        some, fits, used = family[start : start + most], list[int](), np.zeros(data.n, bool)
        for j in np.argsort(sizes, kind="stable").tolist():
            rows = batch.fits[j].train
            weights = None if data.weights is None else data.weights[rows]
            if not np.bincount(data.y[rows], weights, data.outputs).all():
                continue
            used[rows] = True
            cells = np.count_nonzero(used) * (len(fits) + 1)
            is_wasteful = sum(sizes[k] for k in (*fits, j)) < least_use * cells
            is_full = (len(fits) + 1) * len(some) > most
            if fits and (is_full or (is_wasteful and cells * scores * len(some) > FREE_CELLS)):
                yield some, fits
                fits, used = [], np.bincount(rows, minlength=data.n) > 0
            fits.append(j)
        if fits:
            yield some, fits


def _solve(batch: Batch, problems: tuple[Family, list[int]]) -> list[Outcome]:
    (learners, fits), data, X = problems, batch.data, matrix(batch.data)
    model, scaler = model_of(batch, learners[0]), scaler_of(batch, learners[0])
    sets = [batch.fits[j].train for j in fits]
    rows = union(sets, data.n)
    Z, labels = X.take(rows, axis=0), data.y[rows]
    weights = np.array([np.bincount(own, minlength=data.n)[rows] for own in sets], X.dtype)
    if data.weights is not None:
        weights *= data.weights[rows]
    for row in weights if model.class_weight else ():
        row *= (row.sum() / data.outputs / np.bincount(labels, row))[labels]
    centre = scale = None
    origin = np.zeros(X.shape[1], X.dtype)
    if any(scaler):
        centre, scale = np.stack([scaler.fit(X, own) for own in sets], 1).repeat(len(learners), 1)
        origin += centre[0]  # taken out first, or large means would swallow the digits
        Z -= origin
        centre -= origin
    solved = fit_logistic(
        Z,
        labels,
        np.repeat(weights, len(learners), axis=0),
        np.tile([_strength(batch, i) for i in learners], len(fits)),
        centre=centre,
        scale=scale,
        intercept=model.fit_intercept,
        tol=model.tol,
        max_iter=model.max_iter,
    )
    outcomes: list[Outcome] = []
    for at, j in enumerate(fits):
        own = slice(at * len(learners), (at + 1) * len(learners))
        w = solved.coefficients[own].reshape(-1, X.shape[1]).T
        offsets = solved.intercepts[own].ravel() - origin @ w
        scores = product_at(X, batch.fits[j].predict, w) + offsets
        scores = scores.astype(X.dtype, copy=False)  # in float32, probabilities reach 1 sooner
        each = zip(learners, np.hsplit(scores, len(learners)), solved.converged[own], strict=True)
        outcomes += [Outcome(i, j, _output(s, batch.output)) for i, s, done in each if done]
    return outcomes


def _output(scores: NDArray, output: str) -> NDArray:
    binary = scores.shape[1] == 1
    if output == "labels":
        return (scores > 0).astype(np.intp) if binary else scores.argmax(axis=1, keepdims=True)
    if not binary:
        return softmax(scores, axis=1).astype(float)
    return np.hstack([1 - (second := expit(scores)), second], dtype=float)
