"""The best constant's loss, against scikit-learn's dummies and closed forms."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

import biasvar as bv
from biasvar import worlds

QUICK = {"fits": 6, "n_jobs": 1}
rng = np.random.default_rng(0)
X, WEIGHTS = rng.normal(size=(201, 2)), rng.uniform(0.2, 3, 201)
COUNTS, LABELS = rng.poisson(np.exp(1 + X[:, 0])), rng.choice(3, 201, p=[0.6, 0.3, 0.1])


class Pinball(bv.Loss):
    def __call__(self, predictions, y):
        return np.maximum(0.8 * (y - predictions), 0.2 * (predictions - y)).mean(axis=-1)


class Spherical(bv.Loss):
    """Costs the first class threefold, so the class frequencies are not the best constant."""

    output = "probabilities"

    def __call__(self, predictions, y):
        return (1 + 2 * y[..., 0]) * ((predictions - y) ** 2).sum(axis=-1)


def pinball(y, predictions, sample_weight):
    return metrics.mean_pinball_loss(y, predictions, alpha=0.8, sample_weight=sample_weight)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("loss", "dummy", "metric"),
    [
        ("squared", DummyRegressor(), metrics.mean_squared_error),
        ("poisson", DummyRegressor(), metrics.mean_poisson_deviance),
        ("absolute", DummyRegressor(strategy="median"), metrics.mean_absolute_error),
        (Pinball(), DummyRegressor(strategy="quantile", quantile=0.8), pinball),
        ("zero_one", DummyClassifier(), metrics.zero_one_loss),
        ("log", DummyClassifier(), metrics.log_loss),
    ],
    ids=lambda value: repr(value) if isinstance(value, (str, bv.Loss)) else "",
)
def test_it_is_the_loss_of_scikit_learns_dummy(loss, dummy, metric, weights):
    classes = isinstance(dummy, DummyClassifier)
    model, y = (LogisticRegression(), LABELS) if classes else (PoissonRegressor(), COUNTS)
    dummy.fit(X, y, sample_weight=weights)
    predictions = dummy.predict_proba(X) if loss == "log" else dummy.predict(X)
    result = bv.decompose(model, X, y, loss=loss, sample_weight=weights, **QUICK)
    expected = metric(y, predictions, sample_weight=weights)
    assert result.baseline.value == pytest.approx(expected, rel=1e-3)
    assert result.baseline.low < expected < result.baseline.high


def test_a_relative_loss_on_a_skewed_target_gets_its_best_constant():
    class Relative(bv.Loss):
        def __call__(self, predictions, y):
            return np.abs(predictions / y - 1).mean(axis=-1)

    y = np.random.default_rng(0).lognormal(0, 1, 201)
    least = np.abs(y[:, None] / y - 1).mean(axis=1).min()  # it is least at one of the targets
    result = bv.decompose(Ridge(), X, y, loss=Relative(), **QUICK)
    assert result.baseline.value == pytest.approx(least, rel=1e-3)


def test_an_own_loss_on_probabilities_gets_its_own_best_constant():
    costs = np.where(LABELS == 0, 3, 1)
    best = np.bincount(LABELS, costs) / costs.sum()
    result = bv.decompose(LogisticRegression(), X, LABELS, loss=Spherical(), **QUICK)
    assert result.baseline.value == pytest.approx(Spherical()(best, np.eye(3)[LABELS]).mean())


def test_on_a_test_set_or_the_future_the_constant_is_learnt_from_the_training_rows():
    y = np.arange(201.0)
    tested = bv.decompose(Ridge(), X[:150], y[:150], test=(X[150:], y[150:]), **QUICK)
    assert tested.baseline.value == pytest.approx(np.mean((y[150:] - y[:150].mean()) ** 2))
    future = bv.decompose(Ridge(), X, y, time=y, **QUICK)
    assert future.baseline.value == pytest.approx(np.mean((y[151:] - y[:151].mean()) ** 2))


def test_a_world_has_one():
    world = bv.World(lambda X: 2 * X[:, 0], worlds.linear(1).x, 1.0)
    squared = bv.simulate(Ridge(), world, n=30, fits=3, n_jobs=1).baseline
    assert squared.low < 5 < squared.high
    absolute = bv.simulate(Ridge(), world, n=30, fits=3, loss="absolute", n_jobs=1).baseline
    assert absolute.low < np.sqrt(5 * 2 / np.pi) < absolute.high
    rate = bv.simulate(LogisticRegression(), worlds.logistic(), n=30, fits=3, loss="zero_one")
    assert rate.baseline.value == pytest.approx(0.5, abs=0.03)


def test_every_other_decomposition_has_one():
    y = COUNTS.astype(float)
    each = [
        bv.decompose_predictions(X.T, y, trained_on="independent", loss="squared"),
        *bv.sweep(Ridge(), "alpha", [1, 10], X, y, **QUICK).decompositions,
        *bv.compare({"a": Ridge(), "b": Ridge(9)}, X, y, **QUICK).decompositions.values(),
        *bv.bagging_curve(Ridge(), X, y, members=[1, 2], n_jobs=1).decompositions,
    ]
    assert [one.baseline.value for one in each] == pytest.approx([y.var()] * len(each))
