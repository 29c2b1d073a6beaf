"""The shared solvers and the estimator, each against scikit-learn."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import StandardScaler

from biasvar import BiasvarError
from biasvar.probes import LinearProbe, RidgeProbe
from biasvar.probes.folds import Folds
from biasvar.probes.layer import UNSCALED, Layer, Scales
from biasvar.probes.measures import Classes

TRAIN = (0, 1, 3)


def problem(width, classes, scaling):
    rng = np.random.default_rng(width)
    y, weights = rng.integers(classes, size=100), rng.uniform(0.2, 2, 100)
    X = (rng.normal(size=(100, width)) + y[:, None] / 3) * rng.uniform(0.3, 3, width) + 50
    X[:, 0] = 0.1
    folds = Folds(np.arange(100) % 5, [], weights, np.stack([y, y[::-1]]), Classes(classes))
    rows = folds.rows(TRAIN)
    Z = StandardScaler(with_std=scaling == "standard").fit(X[rows]).transform(X)
    Z /= np.sqrt(Z[rows].var(axis=0).sum())
    scales = UNSCALED if scaling == "none" else Scales(scaling, TRAIN)
    return X, Z, y, weights[rows], rows, Layer(X, folds), scales


every_shape = pytest.mark.parametrize(
    ("width", "classes", "scaling"),
    [(w, k, s) for w in (8, 80, 300) for k in (2, 3) for s in ("none", "standard")],
)


@every_shape
def test_ridge_is_scikit_learn_s(width, classes, scaling):
    X, Z, y, weights, rows, layer, scales = problem(width, classes, scaling)
    Y = np.eye(classes)[y[rows]] / (np.bincount(y[rows], weights) / weights.sum())
    [path] = layer.ridge(scales, 0, [TRAIN], Classes.strengths)
    for strength, scores in zip(Classes.strengths, path, strict=True):
        finite = min(strength, 1e6)
        expected = Ridge(finite * weights.sum()).fit(Z[rows], Y, weights).predict(Z) - 1
        expected *= finite if strength > finite else 1
        # float32 keeps 7 digits, and the weakest penalty costs up to 4 of them.
        np.testing.assert_allclose(scores.T, expected, atol=2e-3 * np.abs(expected).max())
        kind = "mean_difference" if strength > finite else "ridge"
        model = LinearProbe(kind, strength, scaling, 2.0, dict(enumerate(range(classes))))
        predicted = model.fit(X[rows], y[rows], weights).predict_proba(X)
        np.testing.assert_allclose(
            predicted, softmax(2 * expected + range(classes), axis=1), atol=1e-4
        )


@every_shape
def test_logistic_is_scikit_learn_s(width, classes, scaling):
    X, Z, y, weights, rows, layer, scales = problem(width, classes, scaling)
    strengths = (1e-3, 1e-1)
    path = layer.logistic(scales, y, [TRAIN, (0, 1)], strengths)[0]
    for strength, logits in zip(strengths, path, strict=True):
        peer = LogisticRegression(C=1 / (strength * weights.sum()), tol=1e-9, max_iter=1000)
        expected = peer.fit(Z[rows], y[rows], weights).predict_proba(Z)
        model = LinearProbe("logistic", strength, scaling).fit(X[rows], y[rows], weights)
        np.testing.assert_allclose(softmax(logits, axis=0).T, expected, atol=5e-3)
        np.testing.assert_allclose(model.predict_proba(X), expected, atol=5e-3)


@pytest.mark.parametrize("width", [8, 300])
@pytest.mark.parametrize("scaling", ["none", "standard"])
def test_ridge_on_a_quantity_is_scikit_learn_s(width, scaling):
    X, Z, _, weights, rows, layer, _ = problem(width, 2, scaling)
    y = X[:, 1] + np.random.default_rng(0).normal(size=100)
    for strength, peer in ((1e-2, Ridge(1e-2 * weights.sum())), (0.0, LinearRegression())):
        expected = peer.fit(Z[rows], y[rows], weights).predict(Z)
        model = RidgeProbe(strength, scaling).fit(X[rows], y[rows], weights)
        np.testing.assert_allclose(model.predict(X), expected, atol=1e-5)
    if scaling == "none":
        np.testing.assert_allclose(layer.least_squares(y, TRAIN)[0], expected, atol=1e-3)


@pytest.mark.parametrize("scaling", ["none", "standard"])
def test_a_weak_penalty_on_a_wide_layer_with_huge_dimensions_reaches_its_optimum(scaling):
    X, _, y, weights, rows, *_ = problem(300, 2, scaling)
    X[:, 1:3] *= 30
    Z = StandardScaler(with_std=scaling == "standard").fit(X[rows]).transform(X)
    Z /= np.sqrt(Z[rows].var(axis=0).sum())
    peer = LogisticRegression(C=1 / (1e-6 * weights.sum()), tol=1e-12, solver="newton-cholesky")
    expected = peer.fit(Z[rows], y[rows], weights).predict_proba(Z)
    model = LinearProbe("logistic", 1e-6, scaling).fit(X[rows], y[rows], weights)
    assert np.abs(model.predict_proba(X) - expected).mean() < 0.01


def test_the_difference_of_means_names_the_nearest_mean():
    X, _, y, *_ = problem(8, 3, "none")
    names = np.array(["a", "b", "c"])[y]
    predicted = LinearProbe("mean_difference").fit(X, names).predict(X)
    np.testing.assert_array_equal(predicted, NearestCentroid().fit(X, names).predict(X))


def test_an_unknown_kind_is_refused():
    with pytest.raises(BiasvarError, match="The kinds are"):
        LinearProbe("svm").fit(np.eye(2), [0, 1])
