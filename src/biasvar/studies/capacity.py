"""What theory says about a linear model, beside what was measured."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline

from biasvar.data.features import some
from biasvar.data.inputs import take
from biasvar.data.learner import final_step
from biasvar.engines.isolation import global_seed
from biasvar.plans.fit import Failure
from biasvar.results.diagnosis import Capacity
from biasvar.stats.bounds import ridge_degrees_of_freedom, vapnik_gap
from biasvar.stats.intervals import Estimate, Sample
from biasvar.studies.measure import Measurement

LINEAR_CLASSIFIERS = {
    *("LogisticRegression", "LogisticRegressionCV", "LinearSVC", "Perceptron", "SGDClassifier"),
    *("RidgeClassifier", "RidgeClassifierCV", "LinearDiscriminantAnalysis"),
}
SMOOTHERS = {"LinearRegression", "Ridge", "RidgeClassifier"}
MOST_ROWS = 20_000
MOST_RANK = 3_000  # eigenvalues of a larger Gram matrix would cost more than the study


def capacity(found: Measurement) -> Capacity | None:
    data, last = found.study.data, final_step(found.learner.template)[1]
    name = type(last).__name__
    if name == "KNeighborsRegressor" and last.weights == "uniform":
        return Capacity(degrees_of_freedom=data.n / last.n_neighbors)
    has_vc = data.n_classes == 2 and (
        name in LINEAR_CLASSIFIERS or getattr(last, "kernel", 0) == "linear"
    )
    if not has_vc and name not in SMOOTHERS:
        return None
    design = _design(found)
    if design is None:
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
        measured_gap=_error_gap(found),
    )


def _design(found: Measurement) -> Any:
    """The columns that the last step sees, on a sample of the rows."""
    data = found.study.data
    rows = some(np.arange(data.n), MOST_ROWS, np.random.default_rng(0))
    X, model = take(data.X, rows), found.learner.fresh(0)
    y = data.y[rows] if data.classes is None else data.classes[data.y[rows]]
    try:
        while isinstance(model, Pipeline):
            with global_seed(0):
                X = model[:-1].fit_transform(X, y) if len(model) > 1 else X
            model = model[-1]
        return X if sparse.issparse(X) else np.asarray(X, dtype=float)
    except Exception:  # a step that needs fit_params; the diagnosis stands without this
        return None


def _freedom(design: Any, alpha: float, intercept: int) -> float | None:
    if min(design.shape) > MOST_RANK or np.prod(design.shape) > MOST_ROWS * MOST_RANK:
        return None
    X = design.toarray() if sparse.issparse(design) else design
    X = X - X.mean(axis=0) if intercept else X
    gram = X.T @ X if len(X) > X.shape[1] else X @ X.T
    return ridge_degrees_of_freedom(np.linalg.eigvalsh(gram), alpha) + intercept


def _error_gap(found: Measurement) -> Estimate:
    """0-1 test loss less train loss, in the largest fits of the first stage."""
    study = found.study
    rung, outcomes = found.first[max(share for share in found.first if share < 0.85)]
    wrong = np.zeros((2, 2, len(study.data.y)))  # held out or seen; mistakes and tries
    for fit, held, outcome in zip(rung.fits, rung.held, outcomes, strict=True):
        if not isinstance(outcome, Failure):
            labels = outcome[:, 0] if study.loss.output == "labels" else outcome.argmax(axis=1)
            seen = (np.arange(len(labels)) >= held.sum()).astype(int)
            wrong[seen, 0, fit.predict] += labels != study.data.y[fit.predict]
            wrong[seen, 1, fit.predict] += 1
    rates, tried = wrong[:, 0] / np.maximum(wrong[:, 1], 1), wrong[:, 1] > 0
    if (both := tried.all(axis=0)).any():
        return Sample.of(both.sum()).estimate((rates[0] - rates[1])[both])
    test, train = (Sample.of(t.sum()).estimate(r[t]) for r, t in zip(rates, tried, strict=True))
    return Estimate.around(test.value - train.value, float(np.hypot(test.margin, train.margin)))
