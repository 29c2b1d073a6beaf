"""Few rows, heavy tails and uneven groups: intervals widen, and advice holds back."""

from dataclasses import fields, is_dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import biasvar as bv

ALONE = {"n_jobs": 1}


def fewest(runs, chance):
    """A count of successes that is this low once in a thousand times."""
    return stats.binom.ppf(0.001, runs, chance)


def fitted(result):
    return [remedy for remedy in result.remedies if remedy.kind != "more_data"]


def test_the_loss_interval_holds_under_lognormal_noise():
    true, held = (np.exp(4) - 1) * np.exp(4) * (1 + 2 / 300), 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(300, 1))
        y = X[:, 0] + rng.lognormal(0, 2, 300)
        loss = bv.decompose(LinearRegression(), X, y, seed=seed, **ALONE).loss
        held += loss.low <= true <= loss.high
    assert held >= fewest(40, 0.9)


def test_so_does_that_of_predictions_made_elsewhere():
    true, held = (np.exp(2.25) - 1) * np.exp(2.25), 0
    for seed in range(100):
        y = np.random.default_rng(seed).lognormal(0, 1.5, 300) - np.exp(2.25 / 2)
        loss = bv.decompose_predictions(
            np.zeros((3, 300)), y, trained_on="same", loss="squared"
        ).loss
        held += loss.low <= true <= loss.high
    assert held >= fewest(100, 0.9)


@pytest.mark.parametrize("tested", [False, True], ids=["held out", "test set"])
@pytest.mark.parametrize("seed", range(3))
def test_one_group_with_nearly_all_the_rows_promises_nothing(seed, tested):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1_500, 3))
    y = X @ [1, 2, 3] + rng.normal(size=1_500)
    options = {"groups": np.maximum(np.arange(1_000), 995), "seed": seed}
    options |= {"test": (X[1_000:], y[1_000:])} if tested else {}
    result = bv.diagnose(Ridge(), X[:1_000], y[:1_000], fits=15, **options, **ALONE)
    [more] = [r for r in (*result.remedies, *result.tried) if r.kind == "more_data"]
    assert more.share.low < 0.01 and not fitted(result)  # the true gain is 0.3%
    assert result.decomposition.loss.low < 1.004 < result.decomposition.loss.high
    assert result.regime in ("unclear", "no_signal")


def test_a_true_line_seldom_gets_a_fitted_remedy():
    listed = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(25, 1 + seed % 3))
        y = X.sum(axis=1) + rng.normal(size=25)
        listed += bool(fitted(bv.diagnose(LinearRegression(), X, y, seed=seed, **ALONE)))
    assert listed <= 1


@pytest.mark.parametrize("seed", range(6))
def test_a_gain_that_rests_on_a_few_rows_has_a_wide_interval(seed):
    """A tree errs only on the odd row at a step, and so does every change to it."""
    X = np.random.default_rng(seed).random((400, 3))
    y = (X[:, 0] > 0.5) + (X[:, 1] > 0.3) * 1.0
    result = bv.diagnose(DecisionTreeRegressor(), X, y, fits=6, seed=seed, **ALONE)
    assert not fitted(result)
    assert all(r.share.margin > 0.5 for r in result.tried if r.share.value > 0.5)
    assert result.decomposition.loss.high > 1 / 400  # each step is off by half a row


@pytest.mark.parametrize("seed", range(4))
def test_a_gain_on_nearly_every_row_is_clear_however_uneven(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, 1))
    y = X[:, 0] ** 2 + 0.1 * rng.normal(size=60)
    assert fitted(bv.diagnose(LinearRegression(), X, y, fits=15, **ALONE))[0].share.low > 0.3
    square = make_pipeline(PolynomialFeatures(), LinearRegression())
    both = bv.compare({"line": LinearRegression(), "square": square}, X, y, fits=15, **ALONE)
    assert both.differences["line"].low > 0


def test_where_train_losses_tie_the_steadier_value_is_the_simpler():
    X, y = bv.worlds.linear(4).sample(400, 0)
    model = KNeighborsRegressor(weights="distance")
    result = bv.sweep(model, "n_neighbors", [1, 3, 8, 20, 100], X, y, fits=15, **ALONE)
    assert result.overfit_from in (1, 3) and result.best >= 8


@pytest.mark.parametrize("seed", range(6))
def test_a_tie_in_a_sweep_goes_to_the_simplest_value(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((40, 1))
    y = np.sin(6 * X[:, 0]) + 0.3 * rng.normal(size=40)
    model = make_pipeline(PolynomialFeatures(), LinearRegression())
    result = bv.sweep(model, "degree", [20, 1, 2, 3, 4, 6, 9, 14], X, y, fits=15, **ALONE)
    assert 3 <= result.best == result.values[result.best_index] <= 6
    assert result.overfit_from is None or result.overfit_from > result.best
    assert f"Set degree to {result.best}." in repr(result)


def test_equal_values_tie_whatever_their_order():
    X, y = bv.worlds.friedman().sample(60, 0)
    depths = bv.sweep(DecisionTreeRegressor(), "max_depth", [None, 60, 40], X, y, fits=6, **ALONE)
    assert depths.best == 40


def losses_in(value):
    """Every number of a result that is a loss, or a part or a difference of losses."""
    if isinstance(value, bv.Estimate):
        yield from (value.value, value.low, value.high)
    elif isinstance(value, pd.DataFrame):
        yield from value.filter(regex="^(loss|train|variance|bias|noise|diff)").to_numpy().flat
    elif is_dataclass(value):
        named = (f.name for f in fields(value) if f.name not in ("share", "capacity"))
        yield from losses_in([getattr(value, name) for name in named])
    elif isinstance(value, (list, tuple, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from losses_in(item)


@settings(derandomize=True, max_examples=10, deadline=None, phases=[Phase.generate])
@given(
    st.integers(20, 30),
    st.sampled_from(["brier", "zero_one"]),
    st.sampled_from([DecisionTreeClassifier(), KNeighborsClassifier(1), LogisticRegression()]),
    st.booleans(),
    st.integers(0, 99),
)
def test_nothing_leaves_the_range_of_a_bounded_loss(n, loss, model, clustered, seed):
    rng = np.random.default_rng(seed)
    X, y = np.arange(n)[:, None] + rng.random((n, 2)), np.arange(n) % 2  # neighbours mislead
    common = {"loss": loss, "seed": seed, **ALONE}
    common |= {"groups": np.maximum(np.arange(n), n - 6)} if clustered else {}
    diagnosis = bv.diagnose(model, X, y, fits=15, **common)
    guesses = rng.random((4, n)) if loss == "brier" else rng.integers(2, size=(4, n))
    results = [
        diagnosis,
        [diagnosis.curve.forecast(rows) for rows in (2, n, 100 * n)],
        bv.compare({"a": model, "b": LogisticRegression(C=0.1)}, X, y, fits=6, **common),
        bv.bagging_curve(model, X, y, members=[1, 3], fits=30, **common).decompositions,
        bv.variance_sources(model, X, y, **common),
        bv.decompose_predictions(guesses, y, trained_on="independent", loss=loss),
    ]
    assert np.abs(list(losses_in(results))).max() <= 1 + 1e-12


@pytest.mark.parametrize("size", [1e100, 1e-100, 1e300])
def test_targets_too_large_or_small_to_square_are_refused(size):
    X, y = bv.worlds.linear(2).sample(50, 0)
    with pytest.raises(bv.BiasvarError, match=r"y reaches .* Change its unit"):
        bv.diagnose(Ridge(), X, size * y)


@pytest.mark.parametrize("size", [1e65, 1e-65])
def test_below_that_limit_the_unit_changes_nothing(size):
    X, y = bv.worlds.linear(2).sample(50, 0)
    plain, scaled = (bv.decompose(Ridge(), X, unit * y, **ALONE).loss for unit in (1, size))
    assert (scaled.value, scaled.high) == pytest.approx(
        (plain.value * size**2, plain.high * size**2), rel=1e-6, abs=0
    )
