"""What theory says about a linear model, beside what was measured."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from biasvar.data.features import some
from biasvar.data.learner import final_step
from biasvar.plans.fit import Failure
from biasvar.results.diagnosis import Capacity
from biasvar.stats.bounds import ridge_degrees_of_freedom, vapnik_gap
from biasvar.stats.estimates import error_gap
from biasvar.studies.measure import Measurement
from biasvar.studies.table import TableStudy

LINEAR_CLASSIFIERS = {
    *("LogisticRegression", "LogisticRegressionCV", "LinearSVC", "Perceptron", "SGDClassifier"),
    *("RidgeClassifier", "RidgeClassifierCV", "LinearDiscriminantAnalysis"),
}
SMOOTHERS = {"LinearRegression", "Ridge", "RidgeClassifier"}
MOST_ROWS = 20_000
MOST_RANK = 3_000  # eigenvalues of a larger Gram matrix would cost more than the study


def capacity(study: TableStudy, measured: Measurement) -> Capacity | None:
    data, last = study.data, final_step(measured.learner.template)[1]
    name = type(last).__name__
    if name == "KNeighborsRegressor" and last.weights == "uniform":
        return Capacity(degrees_of_freedom=data.n / last.n_neighbors)
    has_vc = data.n_classes == 2 and (
        name in LINEAR_CLASSIFIERS or getattr(last, "kernel", 0) == "linear"
    )
    if not has_vc and name not in SMOOTHERS:
        return None
    rows = some(np.arange(data.n), MOST_ROWS, np.random.default_rng(0))
    design = study.engine.features(data, measured.learner, rows)
    if isinstance(design, Failure):  # the diagnosis stands without it
        return None
    intercept = int(getattr(last, "fit_intercept", True))
    freedom = None
    if name in SMOOTHERS and np.ndim(alpha := getattr(last, "alpha", 0.0)) == 0:
        freedom = _freedom(design, alpha * design.shape[0] / data.n, intercept)
    if not has_vc:
        return None if freedom is None else Capacity(degrees_of_freedom=freedom)
    dimension = int(design.shape[1]) + intercept
    return Capacity(
        degrees_of_freedom=freedom,
        vc_dimension=dimension,
        vc_bound=vapnik_gap(dimension, data.n, 0.95),
        measured_gap=error_gap(measured.estimates.record),
    )


def _freedom(design: Any, alpha: float, intercept: int) -> float | None:
    if min(design.shape) > MOST_RANK or np.prod(design.shape) > MOST_ROWS * MOST_RANK:
        return None
    X = design.toarray() if sparse.issparse(design) else design
    X = X - X.mean(axis=0) if intercept else X
    gram = X.T @ X if len(X) > X.shape[1] else X @ X.T
    return ridge_degrees_of_freedom(np.linalg.eigvalsh(gram), alpha) + intercept
