import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv
from biasvar import worlds

FRIEDMAN = worlds.friedman()


@pytest.mark.parametrize(
    ("model", "regime", "kinds"),
    [
        (DecisionTreeRegressor(), "high_variance", {"bagging", "more_data"}),
        (make_pipeline(StandardScaler(), LinearRegression()), "high_bias", {"add_features"}),
    ],
    ids=["tree", "linear"],
)
def test_advice_comes_true(model, regime, kinds):
    found = bv.diagnose(model, *FRIEDMAN.sample(400, 0))
    assert found.regime == regime
    assert kinds <= {remedy.kind for remedy in found.remedies if remedy.same_family}
    gains = [remedy.gain.value for remedy in found.remedies]
    assert gains == sorted(gains, reverse=True)

    def true_loss(model, n):
        return bv.simulate(model, FRIEDMAN, n=n, fits=12).loss.value

    for remedy in found.remedies:
        gain = true_loss(model, 400) - true_loss(remedy.model or model, remedy.n_train)
        assert abs(remedy.gain.value - gain) < 1.5 * remedy.gain.margin  # three standard errors
        if remedy.model is not None:
            names = {"model": model}
            exec(remedy.code, names)
            assert repr(clone(names["better"])) == repr(remedy.model)


def test_a_model_that_is_right_is_near_the_floor():
    found = bv.diagnose(LinearRegression(), *worlds.linear(3).sample(600, 0))
    assert (found.regime, found.remedies, found.hotspots) == ("near_noise_floor", (), ())
    assert found.tried
    assert found.capacity.degrees_of_freedom == pytest.approx(4)


@pytest.mark.parametrize(
    "model", [Ridge(), DecisionTreeRegressor(), KNeighborsRegressor()], ids=str
)
@pytest.mark.parametrize("seed", [0, 1])
def test_pure_noise_has_no_signal(model, seed):
    rng = np.random.default_rng(seed)
    found = bv.diagnose(model, rng.normal(size=(300, 4)), rng.normal(size=300))
    assert found.regime == "no_signal"


def test_the_classic_rule_is_a_second_reading():
    X, y = FRIEDMAN.sample(300, 0)
    found = bv.diagnose(ExtraTreesRegressor(20), X, y, target_loss=1.5, fits=15)
    assert found.regime.startswith("high_bias") and found.threshold_regime == "high_variance"
    found = bv.diagnose(Ridge(), X, y, target_loss=20, noise=None)
    assert found.regime == found.threshold_regime == "acceptable"
    assert found.decomposition.bias is None


def test_names_where_the_error_is():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((1000, 3)), columns=["a", "b", "age"])
    y = X["a"] + rng.normal(size=1000) * np.where(X["age"] > 0.8, 1, 0.2)
    (spot,) = bv.diagnose(Ridge(), X, y).hotspots
    assert spot.where.startswith(("age from 0.8", "age from 0.7"))
    assert spot.share_of_term > 0.7


def test_vc_bound_stands_beside_the_measured_gap():
    capacity = bv.diagnose(LogisticRegression(), *worlds.logistic(20).sample(300, 0)).capacity
    assert (capacity.vc_dimension, capacity.vc_bound) == (21, bv.vc_bound(21, 300))
    assert 0 < capacity.measured_gap.value < capacity.vc_bound


def test_a_model_without_error_has_nothing_to_fix():
    X, _ = FRIEDMAN.sample(100, 0)
    found = bv.diagnose(LinearRegression(), X, X.sum(axis=1))
    assert (found.regime, found.remedies) == ("near_noise_floor", ())
    assert found.decomposition.loss == bv.Estimate(0, 0, 0)
    found = bv.diagnose(LogisticRegression(), X[:, :2].round(), X[:, 0] > 0.5, loss="zero_one")
    loss = found.decomposition.loss
    assert (loss.value, loss.high) == (0, pytest.approx(1 - 0.025**0.01, abs=0.001))  # binomial
