"""Support vector machines that differ only in `C`: one kernel matrix serves them all.

libsvm works out each entry without BLAS, and again for every strength. With few columns its solver
takes most of the time, and sharing wins under three times.
"""

from __future__ import annotations

from collections.abc import Generator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC, SVR

from biasvar.data.dataset import Dataset
from biasvar.data.learner import Learner, final_step, fit_model
from biasvar.engines.batch import Batch, Outcome
from biasvar.engines.general import attempt_each
from biasvar.engines.shortcuts.check import Family
from biasvar.engines.shortcuts.fronts import behind
from biasvar.engines.shortcuts.plain import Scaler, matrix, model_of, plain_families, scaler_of
from biasvar.engines.workers import Workers
from biasvar.plans.fit import Failure, Fit

LEAST_COLUMNS = 64
MOST_ROWS = 5_000  # whose kernel takes the 200 MB of libsvm's own cache
CHUNK_ROWS = 1_000  # to predict


def families(batch: Batch) -> list[Family]:
    def is_covered(model: Any) -> bool:
        if (
            isinstance(weights := getattr(model, "class_weight", None), dict)
            and 0 in weights.values()
        ):
            return False
        return (
            model.kernel in ("rbf", "poly", "linear")
            and getattr(model, "probability", 0) is not True
        )

    if batch.data.weights is not None and not batch.data.weights.all():
        return []  # libsvm drops those rows, and then misreads a precomputed kernel
    plain = plain_families(batch, (SVC, SVR), "C", is_covered) if len(batch.learners) > 1 else []
    if not plain or (X := matrix(batch.data)).shape[1] < LEAST_COLUMNS or X.dtype != float:
        return []
    return [family for family in plain if len(family) > 1]


def solve(batch: Batch, families: list[Family], workers: Workers) -> Generator[Outcome]:
    by_first = {family[0]: family for family in families}
    wanted = [
        (first, j, scaler_of(batch, first), [model_of(batch, i).C for i in family])
        for first, family in by_first.items()
        for j, fit in enumerate(batch.fits)
        if len(fit.train) <= MOST_ROWS and batch.lacks(family, [j])
    ]
    for first, j, (each, warnings, _) in attempt_each(_predict, batch, workers, wanted):
        if not isinstance(each, Failure):  # an ordinary fit says why
            for i, predictions in zip(by_first[first], each, strict=True):
                yield Outcome(i, j, predictions, warnings)


def _predict(
    data: Dataset, learner: Learner, fit: Fit, output: str, scaler: Scaler, strengths: list[float]
) -> list[NDArray]:
    model, X = final_step(learner.fresh(fit.seed))[1], matrix(data)
    centre, scale = scaler.fit(X, fit.train)
    Z = (X[fit.train] - centre) / scale
    gamma = {"scale": 1 / (Z.shape[1] * Z.var() or 1), "auto": 1 / Z.shape[1]}.get(model.gamma)
    settings = {"gamma": gamma or model.gamma, "degree": model.degree, "coef0": model.coef0}
    origin = Z.mean(axis=0) * (model.kernel == "rbf")  # or a large mean would swallow the digits
    Z -= origin
    kernel = partial(pairwise_kernels, Y=Z, metric=model.kernel, filter_params=True, **settings)
    own, everything = behind(data, fit.train, kernel(Z)), np.arange(len(Z))
    fitted = [
        fit_model(clone(model).set_params(kernel="precomputed", C=C), own, everything)
        for C in strengths
    ]
    chunks = np.array_split(fit.predict, len(fit.predict) // CHUNK_ROWS + 1)
    tested = (kernel((X[rows] - centre) / scale - origin) for rows in chunks)
    pieces = [[one.predict(across, output) for one in fitted] for across in tested]
    return list(map(np.concatenate, zip(*pieces, strict=True)))
