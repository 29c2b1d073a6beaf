"""Each regime, on populations where the true terms leave no doubt about it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import biasvar as bv
from biasvar import Estimate, Remedy, worlds
from biasvar.stats.terms import Terms
from biasvar.studies.regime import judge
from biasvar.studies.remedies import Trials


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
    result = bv.diagnose(LinearRegression(), X, y + 6 * X[:, 0])
    assert (result.regime, result.obstacle) == ("unclear", "wide_intervals")


def said(result):
    return " ".join(repr(result).split())


@pytest.mark.parametrize(
    "model", [DecisionTreeRegressor(), DecisionTreeClassifier(), LogisticRegression()], ids=str
)
def test_shuffled_labels_have_no_signal(model):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 8)), rng.integers(2, size=300)
    result = bv.diagnose(model, X, y, fits=15, n_jobs=1)
    terms = result.decomposition
    assert result.regime == "no_signal" and not result.remedies
    assert terms.noise.value <= terms.baseline.value == pytest.approx(y.var())
    assert "No signal found" in said(result) and "best constant gets 0.2" in said(result)


def test_a_target_that_the_constant_meets_is_said_to_be_met_by_it():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 4)), rng.normal(size=200)
    near, far = (
        bv.diagnose(DecisionTreeRegressor(), X, y, target_loss=target, fits=15, n_jobs=1)
        for target in (1.1, 3)
    )
    assert near.regime == "no_signal" and "best constant prediction would meet it" in said(near)
    assert far.regime == "acceptable" and far.remedies


def test_one_wild_target_hides_the_signal_but_does_not_deny_it():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 4))
    y = 3 * X[:, 0] + 0.3 * rng.normal(size=200)
    y[5] = 1_000
    result = bv.diagnose(LinearRegression(), X, y, fits=15, n_jobs=1)
    assert result.obstacle == "few_rows_decide" and "first row 5" in said(result)


def test_what_holds_only_within_groups_is_no_signal():
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(40), 10)
    X = rng.normal(size=(40, 5))[people] + 0.1 * rng.normal(size=(400, 5))
    y = rng.normal(size=40)[people] + 0.1 * rng.normal(size=400)
    result = bv.diagnose(DecisionTreeRegressor(), X, y, groups=people, fits=15, n_jobs=1)
    assert result.regime == "no_signal" and not result.remedies


def test_a_signal_that_only_another_model_finds_is_bias():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (300, 2))
    y = X[:, 0] * X[:, 1] + 0.2 * rng.normal(size=300)
    result = bv.diagnose(LinearRegression(), X, y, fits=15, n_jobs=1)
    assert result.decomposition.loss.value > result.decomposition.baseline.value
    assert result.regime == "high_bias"


class Sealed:
    """A model that names no parameter."""

    def fit(self, X, y):
        self.inner = KNeighborsRegressor(4).fit(X, y)

    def predict(self, X):
        return self.inner.predict(X)


def test_a_model_whose_capacity_is_fixed_gets_no_verdict_on_a_loss_that_is_unexplained():
    result = bv.diagnose(Sealed(), *worlds.linear(1).sample(400, 0), fits=15, n_jobs=1)
    assert (result.regime, result.obstacle) == ("unclear", "no_capacity_change")
    assert "with a larger or longer-trained model would settle it" in said(result)


BASELINE = Estimate.around(2, 0.1)


def terms(variance, bias, margin=0.02, kind="ceiling", bias_margin=None):
    """Of a loss of 1."""
    parts = {"loss": 1, "variance": variance, "spread": variance, "bias_plus_noise": 1 - variance}
    noise = 1 - variance - bias
    return Terms(
        **{name: Estimate.around(v, margin) for name, v in parts.items()},
        bias=Estimate.around(bias, bias_margin or margin),
        noise=Estimate(noise, noise * (kind == "known"), noise),
        noise_kind=kind,
    )


def trials(gain=0.0, **facts):
    share = Estimate.around(gain, 0.01)
    remedy = Remedy(kind="regularize", description="", gain=share, share=share, n_train=1)
    return Trials(helped=(remedy,) * (gain > 0), **facts)


@pytest.mark.parametrize(
    ("measured", "tried", "expected"),
    [
        (terms(0.5, 0.2), trials(), "high_variance"),
        (terms(0.2, 0.5), trials(), "high_bias"),
        (terms(0.3, 0.4), trials(), "high_bias_and_variance"),
        (terms(0.04, 0.02), trials(), "near_noise_floor"),
        (terms(0.06, 0.0), trials(0.06), "near_noise_floor"),
        (terms(0.07, 0.09), trials(0.16), "small_terms"),
        (terms(0.21, 0.6, bias_margin=0.6), trials(0.8), "wide_intervals"),
        (terms(0.15, 0.15, margin=0.2), trials(), "wide_intervals"),
        (terms(0.01, 0.15, margin=0.14, kind="known"), trials(), "wide_intervals"),
        (terms(0.3, 0.0), trials(tried_rivals=False), "no_rivals"),
        (terms(0.02, 0.0), trials(tried_rivals=False), "no_rivals"),
        (terms(0.7, 0.0), trials(tried_rivals=False), "high_variance"),
        (terms(0.02, 0.3), trials(tried_rivals=False), "high_bias"),
        (terms(0.02, 0.0, kind="known"), trials(tried_rivals=False), "near_noise_floor"),
        (terms(0.3, 0.0), trials(tried_capacity=False), "no_capacity_change"),
        (terms(0.02, 0.0), trials(tried_capacity=False), "no_capacity_change"),
        (terms(0.6, 0.0), trials(tried_capacity=False), "high_variance"),
        (terms(0.5, 0.0), trials(signal="none"), "no_signal"),
        (terms(0.5, 0.0), trials(signal="none", tried_rivals=False), "no_rivals"),
        (terms(0.5, 0.0), trials(signal="weak"), "weak_signal"),
    ],
)
def test_the_rule(measured, tried, expected):
    regime, obstacle = judge(measured, BASELINE, tried, None)
    assert (obstacle if regime == "unclear" else regime) == expected
    assert judge(measured, BASELINE, tried, 1.0) == ("acceptable", None)


shares = st.floats(0, 1)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(shares, shares, shares, shares, shares, st.booleans(), st.booleans())
def test_no_verdict_names_a_small_or_the_smaller_term(
    variance, of_rest, margin, bias_margin, gain, tried_rivals, tried_capacity
):
    bias = of_rest * (1 - variance)
    measured = terms(variance, bias, margin / 3, bias_margin=bias_margin / 3)
    tried = trials(gain, tried_rivals=tried_rivals, tried_capacity=tried_capacity)
    agrees = {
        "high_variance": variance > 0.1 and variance >= bias,
        "high_bias": bias > 0.1 and bias >= variance,
        "high_bias_and_variance": min(variance, bias) > max(0.1, variance / 2, bias / 2),
        "near_noise_floor": max(variance, bias, gain) <= 0.1 and tried_rivals and tried_capacity,
        "unclear": True,
    }
    assert agrees[judge(measured, BASELINE, tried, None).regime]
