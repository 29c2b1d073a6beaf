"""Each regime, on populations where the true terms leave no doubt about it."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

import biasvar as bv
from biasvar import Estimate, Remedy, worlds
from biasvar.stats.terms import Terms
from biasvar.studies.regime import regime


def wave(d):
    """A line can't follow the wave: its bias is 2, beside a noise of 1."""
    return bv.World(lambda X: X[:, 0] + 2 * np.sin(3 * X[:, 1]), worlds.linear(d).x, 1.0)


@pytest.mark.parametrize(
    ("model", "world", "n", "options", "expected"),
    [
        (KNeighborsRegressor(1), worlds.linear(1), 300, {}, "high_variance"),
        (LinearRegression(), wave(2), 300, {}, "high_bias"),
        (LinearRegression(), wave(110), 300, {"noise": 1.0}, "high_bias_and_variance"),
        (LinearRegression(), worlds.linear(3), 400, {}, "near_noise_floor"),
        (LinearRegression(), worlds.linear(3), 1_500, {"noise": 1.0}, "near_noise_floor"),
        (LinearRegression(), wave(2), 300, {"target_loss": 6}, "acceptable"),
    ],
)
@pytest.mark.parametrize("seed", [0, 1])
def test_a_clear_regime_is_named(model, world, n, options, expected, seed):
    assert bv.diagnose(model, *world.sample(n, seed), fits=45, **options).regime == expected


def test_too_few_rows_are_unclear():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(24, 1)), rng.standard_t(1.5, size=24)
    assert bv.diagnose(LinearRegression(), X, y).regime == "unclear"


def terms(variance, bias, margin=0.02, kind="ceiling"):
    """Of a loss of 1."""
    parts = {"variance": variance, "spread": variance, "bias_plus_noise": 1 - variance}
    parts |= {"loss": 1, "bias": bias, "noise": 1 - variance - bias}
    return Terms(**{name: Estimate.around(v, margin) for name, v in parts.items()}, noise_kind=kind)


@pytest.mark.parametrize(
    ("measured", "gain", "expected"),
    [
        (terms(0.5, 0.2), 0, "high_variance"),
        (terms(0.2, 0.5), 0, "high_bias"),
        (terms(0.3, 0.4), 0, "high_bias_and_variance"),
        (terms(0.04, 0.02), 0, "near_noise_floor"),
        (terms(0.04, 0.02), 0.2, "unclear"),
        (terms(0.15, 0.15, margin=0.2), 0, "unclear"),
        (terms(0.01, 0.15, margin=0.14, kind="known"), 0, "unclear"),
    ],
)
def test_the_rule(measured, gain, expected):
    share = Estimate.around(gain, 0.01)
    remedy = Remedy(kind="regularize", description="", gain=share, share=share, n_train=1)
    assert regime(measured, [remedy], None) == expected
    assert regime(measured, [remedy], 1.0) == "acceptable"
