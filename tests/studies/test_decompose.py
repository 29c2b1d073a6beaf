"""The terms from one table, against closed forms and brute force."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import biasvar as bv
from biasvar import worlds

TABLES = 8


def assert_close_and_covered(results, truth):
    covered = 0
    for name in ("variance", "bias_plus_noise"):
        found = [getattr(result, name) for result in results]
        values = np.array([term.value for term in found])
        # The mean of several tables, plus 5% of the loss for the extrapolation.
        allowed = 3 * values.std(ddof=1) / np.sqrt(len(values)) + 0.05 * truth["loss"]
        assert abs(values.mean() - truth[name]) < allowed
        covered += sum(term.low <= truth[name] <= term.high for term in found)
    assert covered >= 0.75 * 2 * len(results)


@pytest.mark.parametrize("d", [5, 60, 120, 200])
def test_least_squares_on_both_sides_of_half_the_rows(d):
    n, world = 300, worlds.linear(d)
    variance = (1 + 1 / n) * (n - 2) / (n - d - 2) - 1
    results = [bv.decompose(LinearRegression(), *world.sample(n, s), seed=s) for s in range(TABLES)]
    assert_close_and_covered(
        results, {"loss": 1 + variance, "variance": variance, "bias_plus_noise": 1}
    )


@pytest.mark.parametrize(
    ("model", "world", "loss"),
    [
        (DecisionTreeRegressor(), worlds.friedman(), "squared"),
        (KNeighborsRegressor(3), worlds.sine_trend(fixed=False), "absolute"),
        (DecisionTreeClassifier(), worlds.blobs(), "zero_one"),
        (LogisticRegression(), worlds.logistic(30), "log"),
        (DecisionTreeClassifier(), worlds.circle(), "brier"),
    ],
    ids=str,
)
def test_against_brute_force(model, world, loss):
    truth = bv.simulate(model, world, n=300, loss=loss, fits=60)
    results = [bv.decompose(model, *world.sample(300, s), loss=loss, seed=s) for s in range(TABLES)]
    names = ("loss", "variance", "bias_plus_noise")
    assert_close_and_covered(results, {name: getattr(truth, name).value for name in names})
    for result in results:
        for name in names:
            assert result.rows[name].mean() == pytest.approx(getattr(result, name).value)
        assert result.rows.min(numeric_only=True)[list(names)].min() >= 0


def test_fits_follow_the_precision_and_the_cap():
    tree, world = DecisionTreeRegressor(), worlds.friedman()
    assert bv.decompose(tree, *world.sample(5_000, 0)).fits == 15
    X, y = world.sample(300, 0)
    assert bv.decompose(tree, X, y).fits > 45
    assert [bv.decompose(tree, X, y, fits=cap).fits for cap in (7, 12, 20, 50)] == [6, 10, 15, 45]
    assert (
        bv.decompose(tree, X, y, fits=6).variance.margin > bv.decompose(tree, X, y).variance.margin
    )


def test_numbers_depend_on_the_seed_and_not_on_the_workers():
    model, (X, y) = DecisionTreeRegressor(max_features=3), worlds.friedman().sample(300, 0)
    assert bv.decompose(model, X, y, n_jobs=1) == bv.decompose(model, X, y, n_jobs=2)
    assert bv.decompose(model, X, y).loss != bv.decompose(model, X, y, seed=1).loss


@pytest.mark.parametrize(
    ("world", "most"),
    [(worlds.sine_trend(fixed=False), 1.1), (worlds.linear(), 1.1), (worlds.friedman(), 1.25)],
    ids=str,
)
def test_noise_ceiling_is_tight(world, most):
    X, y = world.sample(4_000, 0)
    realized = np.mean((y - world.truth(X)[:, 0]) ** 2)
    found = bv.decompose(DecisionTreeRegressor(max_depth=3), X, y, noise="estimate")
    assert 0.97 < found.noise.value / realized < most
    assert (found.noise.low, found.bias.high) == (0, found.bias_plus_noise.high)
    assert found.bias.value + found.noise.value == pytest.approx(found.bias_plus_noise.value)


@pytest.mark.parametrize("noise", [0.0, 0.5, 1.05, 9.0])
def test_known_noise_never_gives_a_negative_bias(noise):
    found = bv.decompose(Ridge(), *worlds.linear(5).sample(400, 0), noise=noise)
    assert found.bias.low >= 0
    assert found.variance.value + found.bias.value + found.noise.value == pytest.approx(
        found.loss.value
    )
    assert bool(found.warnings) == (found.noise.value != noise) == (noise == 9)


def test_repeated_measurements_pin_the_noise_down_and_copies_do_not():
    world, rng = worlds.friedman(), np.random.default_rng(0)
    X, y = world.sample(150, rng)
    X = X.repeat(4, axis=0)
    found = bv.decompose(Ridge(), X, world.labels(X, rng), noise="estimate")
    assert 0.7 < found.noise.low < 1 < found.noise.high < 1.4
    assert bv.decompose(Ridge(), X, y.repeat(4), noise="estimate").noise.low == 0


def test_groups_time_and_copies_keep_a_memorizing_model_honest():
    rng, nearest = np.random.default_rng(0), KNeighborsRegressor(1)
    person = np.arange(600) // 10
    X, y = rng.normal(size=(60, 4))[person], rng.normal(size=60)[person]
    jittered = X + rng.normal(0, 0.01, X.shape)
    assert cross_val_score(nearest, jittered, y, cv=KFold(shuffle=True, random_state=0)).min() > 0.9
    for found in (
        bv.decompose(nearest, jittered, y, groups=person),
        bv.decompose(nearest, jittered, y, time=person),
        bv.decompose(nearest, X, y),
        bv.decompose(nearest, jittered, y),
    ):
        assert found.loss.value > 0.5 * y.var()
        assert found.loss.margin > 0.25 * found.loss.value  # 60 people, not 600 rows


def test_own_test_set():
    world = worlds.friedman()
    (X, y), (X_test, y_test) = world.sample(500, 0), world.sample(300, 1)
    found = bv.decompose(Ridge(), X, y, test=(X_test, y_test + 3))
    direct = np.mean((Ridge().fit(X, y).predict(X_test) - y_test - 3) ** 2)
    assert found.loss.value == pytest.approx(direct, rel=0.03)
    assert (found.n_train, list(found.rows.index)) == (500, list(range(300)))
    assert "distributed differently" in found.warnings[0]
