"""Learning curves, sweeps, bags, comparisons and sources of variance."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

import biasvar as bv
from biasvar import worlds
from biasvar.models import Bagged

FRIEDMAN = worlds.friedman()
X, Y = FRIEDMAN.sample(400, 0)
TREE = DecisionTreeRegressor()


def test_forecast_of_least_squares():
    curve = bv.learning_curve(LinearRegression(), *worlds.linear(100).sample(400, 0))
    ahead = [curve.forecast(n) for n in (400, 800, 1600, 6400)]
    for n, found in zip((400, 800, 1600, 6400), ahead, strict=True):
        assert found.low < 1 + 101 / (n - 102) < found.high
    assert np.diff([found.margin for found in ahead]).min() >= -1e-12
    needed = curve.rows_needed(ahead[2].value)
    assert needed.low <= needed.value == pytest.approx(1600, rel=0.02)
    assert not curve.rows_needed(0.9).reachable  # the noise is 1
    assert str(curve.rows_needed(0.01)) == "not reachable with more rows"


def test_chosen_sizes():
    table = bv.learning_curve(KNeighborsRegressor(), X, Y, sizes=[30, 0.5, 400]).table
    assert list(table["n_train"]) == [30, 200, 400]
    assert table["loss"].is_monotonic_decreasing
    assert np.allclose(table["loss"], table["variance"] + table["bias_plus_noise"])
    with pytest.raises(bv.BiasvarError, match="use forecast"):
        bv.learning_curve(TREE, X, Y, sizes=[1000])


def test_sweep_finds_the_best_value_and_where_overfitting_starts():
    data = worlds.sine_trend(fixed=False).sample(500, 0)
    model = make_pipeline(StandardScaler(), KNeighborsRegressor())
    found = bv.sweep(model, "n_neighbors", [1, 3, 30, 300], *data)
    assert (found.best, found.overfit_from, found.descends_again) == (30, 3, False)
    assert found.table["variance"][:3].is_monotonic_decreasing


@pytest.mark.parametrize("on_table", [False, True])
def test_double_descent_is_shown_as_it_is(on_table):
    def first(d):
        return FunctionTransformer(lambda X: X[:, :d])

    world = bv.World(lambda X: X.sum(axis=1) / 10, lambda n, rng: rng.normal(size=(n, 300)), 0.3)
    model = make_pipeline(first(1), LinearRegression())
    source = (
        dict(zip("Xy", world.sample(80, 0), strict=True))
        if on_table
        else {"world": world, "n": 80, "fits": 20}
    )
    found = bv.sweep(
        model, "functiontransformer", [first(d) for d in (5, 40, 76, 150, 300)], **source
    )
    assert found.descends_again
    assert found.table["loss"].idxmax() == found.table["variance"].idxmax() == 2


def test_sweep_keeps_categories_in_the_given_order():
    found = bv.sweep(TREE, "max_features", ["sqrt", None, 2], X, Y, fits=15)
    assert list(found.table["label"]) == ["sqrt", "None", "2"]
    assert found.best is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("max_dept", [1], X, Y), "Did you mean max_depth"),
        (("max_depth", [], X, Y), "1 to 1,000 values"),
        (("max_depth", range(10**9), X, Y), "1 to 1,000 values"),
        (("max_depth", [2, -1], X, Y), "max_depth"),
        (("max_depth", [2]), "either X and y, or world"),
    ],
)
def test_bad_sweeps(arguments, message):
    with pytest.raises(bv.BiasvarError, match=message):
        bv.sweep(TREE, *arguments)


def test_bagging_curve_against_real_bags():
    found = bv.bagging_curve(TREE, X, Y, members=(1, 4, 16))
    table = found.table
    assert table["variance"].is_monotonic_decreasing
    assert (table["variance"] >= np.maximum(table["independent"], table["floor"]) - 1e-9).all()
    for k, terms in zip(found.values, found.decompositions, strict=True):
        truth = bv.simulate(Bagged(TREE, k), FRIEDMAN, n=400, fits=15).variance
        assert abs(terms.variance.value - truth.value) < 1.5 * np.hypot(
            terms.variance.margin, truth.margin
        )


def test_compare_pairs_the_models():
    found = bv.compare({"weak": Ridge(30), "a": Ridge(0.1), "b": Ridge(0.1)}, X, Y)
    assert found.best == "a"
    assert found.differences["b"].high == pytest.approx(0, abs=1e-9)
    assert found.differences["weak"].low > 0
    assert found.differences["weak"].margin < found.decompositions["weak"].loss.margin


class Offset:
    """Least squares plus one random number of variance 4: the seed acts alone."""

    def fit(self, X, y):
        self.line, self.offset = LinearRegression().fit(X, y), np.random.normal(0, 2)  # noqa: NPY002

    def predict(self, X):
        return self.line.predict(X) + self.offset


def test_sources_on_a_fixed_design():
    world = bv.World(lambda X: X[:, 0], np.random.default_rng(0).normal(size=(20, 9)), 2.0)
    found = bv.variance_sources(Offset(), world=world, fits=200)
    assert found.data.value == 0
    for part, truth in ((found.labels, 4 * 10 / 20), (found.seed, 4), (found.interaction, 0)):
        assert abs(part.value - truth) < 3 * part.margin


def test_sources_on_a_table():
    found = bv.variance_sources(Ridge(), X, Y)
    assert (found.seed.value, found.interaction.value, found.labels) == (0, 0, None)
    found = bv.variance_sources(ExtraTreeRegressor(random_state=0), X, Y)
    assert found.seed.value + found.interaction.value > 2 * found.data.value
    parts = found.data.value + found.seed.value + found.interaction.value
    assert parts == pytest.approx(found.total.value)


def test_a_rising_train_loss_is_a_floor_under_the_forecast():
    class MemorizesFewRows:
        def fit(self, X, y):
            self.inner = (KNeighborsRegressor(1) if len(X) < 200 else Ridge()).fit(X, y)

        def predict(self, X):
            return self.inner.predict(X)

    curve = bv.learning_curve(MemorizesFewRows(), *worlds.linear(5).sample(400, 0))
    assert curve.forecast(10_000).value > 0.9 * curve.table["train_loss"].iloc[-1]


class NeedsRows(DecisionTreeRegressor):
    def fit(self, X, y):
        if len(X) < 170:
            raise ValueError("too few rows")
        return super().fit(X, y)


def test_a_curve_that_could_not_be_measured_is_not_called_flat():
    curve = bv.learning_curve(NeedsRows(), *bv.worlds.friedman().sample(400, 0), n_jobs=1)
    assert curve.rows_needed(0.85 * curve.forecast(400).value).reachable


def test_a_future_without_weight_is_refused():
    X, y = bv.worlds.friedman().sample(100, 0)
    rows = {"time": np.arange(100), "sample_weight": 1.0 * (np.arange(100) < 70)}
    with pytest.raises(bv.BiasvarError, match="weight of 0"):
        bv.learning_curve(DecisionTreeRegressor(), X, y, **rows)
