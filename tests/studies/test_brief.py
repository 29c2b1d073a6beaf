"""Studies that test only some fifths of a large table."""

from typing import ClassVar

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from scipy.signal import lfilter
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import biasvar as bv
from biasvar import worlds

ALONE = {"n_jobs": 1}
X, Y = worlds.friedman().sample(2_500, 0)


def test_a_value_that_is_clearly_worse_gets_three_fits():
    found = bv.sweep(DecisionTreeRegressor(), "max_depth", [1, 3, 7], X, Y, **ALONE)
    assert [one.fits for one in found.decompositions] == [3, 3, 3]
    assert (found.best, found.run.trainings) == (7, 9)
    assert {len(one.rows) for one in found.decompositions} == {500}
    assert "measured on 500 of the rows. To test more" in " ".join(found.notes)


def test_close_values_go_on_to_further_rows_and_stay_comparable():
    values = [200, 6, 8, 10]
    found = bv.sweep(DecisionTreeRegressor(), "min_samples_leaf", values, X, Y, **ALONE)
    fits, table = [one.fits for one in found.decompositions], found.table
    assert fits[0] == 3 < max(fits) <= 7 and sum(fits) == found.run.trainings <= 12 + 8
    assert "where it was close, on up to" in " ".join(found.notes)
    assert "fits=15 (--fits 15), may settle the tie" in " ".join(str(found).split())
    np.testing.assert_allclose(table["difference"], table["loss"] - table["loss"][found.best_index])
    np.testing.assert_allclose(table["variance"] + table["bias_plus_noise"], table["loss"])
    for one in found.decompositions:
        assert one.rows["loss"].mean() == pytest.approx(one.loss.value)


@pytest.mark.parametrize("limit", [{"fits": 15}, {"budget": 30}])
def test_with_a_limit_every_row_is_tested(limit):
    found = bv.sweep(Ridge(), "alpha", [1, 100], X, Y, **limit, **ALONE)
    assert [(one.fits, len(one.rows)) for one in found.decompositions] == [(15, 2_500)] * 2


def test_few_groups_or_a_rare_class_make_a_long_table_a_small_one():
    grouped = bv.sweep(Ridge(), "alpha", [1, 100], X, Y, groups=np.arange(2_500) // 25, **ALONE)
    rare = bv.sweep(LogisticRegression(), "C", [1, 9], X, np.quantile(Y, 0.97) < Y, **ALONE)
    assert len(grouped.decompositions[0].rows) == len(rare.decompositions[0].rows) == 2_500


def test_intervals_of_least_squares_hold_the_closed_form():
    """Of 30 tables, a right interval misses over 5 once in 300 runs."""
    n, d, held = 2_000, 40, []
    variance = (d + 1) / (n - d - 2)
    for seed in range(30):
        models = {"exact": LinearRegression(), "ridge": Ridge(500)}
        found = bv.compare(models, *worlds.linear(d).sample(n, seed), seed=seed, **ALONE)
        own = found.decompositions["exact"]
        true = (own.loss, 1 + variance), (own.variance, variance), (own.train_loss, 1 - (d + 1) / n)
        held.append([one.low < value < one.high for one, value in true])
    assert (np.sum(held, axis=0) >= 25).all()


def test_a_steep_curve_gets_more_fits_and_the_others_do_not():
    wide = worlds.linear(350).sample(2_000, 0)
    found = bv.sweep(Ridge(), "alpha", [0.001, 100_000], *wide, **ALONE)
    near_peak, stiff = found.decompositions
    assert near_peak.fits > stiff.fits == 3
    assert near_peak.loss.low < 1 + 351 / 1_648 < near_peak.loss.high


def test_a_value_that_small_fits_refuse_still_has_a_variance():
    found = bv.sweep(KNeighborsRegressor(), "n_neighbors", [5, 600], X, Y, **ALONE)
    stiff = found.decompositions[1]
    assert 0 < stiff.variance.value < 0.01 * stiff.loss.value and len(stiff.rows) == 2_500


class Picky(RegressorMixin, BaseEstimator):
    """It refuses some large training sets, though not the first."""

    first: ClassVar = {}

    def fit(self, X, y):
        if len(y) > 1_500 and self.first.setdefault("sum", y.sum()) != y.sum():
            raise ValueError("not these rows")
        self.tree_ = DecisionTreeRegressor(min_samples_leaf=8).fit(X, y)
        return self

    def predict(self, X):
        return self.tree_.predict(X)


def test_a_failure_on_further_rows_is_reported_and_costs_no_result():
    models = {"picky": Picky(), "tree": DecisionTreeRegressor(min_samples_leaf=6)}
    found = bv.compare(models, X, Y, **ALONE)
    assert "1 of 4 fits failed and were left out: ValueError: not these" in " ".join(found.warnings)


def test_a_curve_has_every_size_from_eleven_fits():
    curve = bv.learning_curve(DecisionTreeRegressor(), X, Y, **ALONE)
    assert curve.table["n_train"].tolist() == [250, 500, 1_000, 2_000, 2_500]
    assert curve.fits == 11 and (np.diff(curve.table["loss"]) < 0).all()


@pytest.mark.parametrize("size", [30, 700, 1_100, 1_900, 2_300])
def test_a_curve_measures_both_losses_at_any_size(size):
    [line] = bv.learning_curve(Ridge(), X, Y, sizes=[size], **ALONE).table.itertuples()
    assert line.n_train == size
    assert 0 < line.train_loss_low < line.train_loss < 1.3 * line.loss < 1.3 * line.loss_high


def test_under_a_metric_the_best_value_is_found():
    labels = np.median(Y) < Y
    found = bv.sweep(LogisticRegression(), "C", [1e-3, 10], X, labels, scoring="f1", **ALONE)
    assert found.decompositions[0].fits < 15
    assert found.decompositions[1].score.value == pytest.approx(0.85, abs=0.05)


def test_a_very_long_table_is_decomposed_from_two_large_fits():
    found = bv.decompose(LinearRegression(), *worlds.linear(3).sample(130_000, 0), **ALONE)
    assert (found.fits, len(found.rows)) == (9, 50_000)
    assert found.loss.low < 1 < found.loss.high and found.variance.value < 1e-3


def test_a_far_worse_model_keeps_its_own_loss():
    """The rows that are hard for a good model are no harder for a constant."""
    for seed in range(5):
        y = X[:, 3] * 10 + np.random.default_rng(seed).standard_t(5, len(X)) / 2
        trees = {f"{k}": DecisionTreeRegressor(min_samples_leaf=k) for k in (20, 25, 30)}
        found = bv.compare({"constant": DummyRegressor()} | trees, X, y, scoring="r2", **ALONE)
        assert found.decompositions["constant"].score.value == pytest.approx(0, abs=0.03)


def test_a_loss_that_rests_on_few_mistakes_is_measured_on_every_row():
    labels = np.arange(len(X)) % 2
    apart = X + np.outer(labels, np.eye(10)[0]) * 0.99
    found = bv.sweep(LogisticRegression(), "C", [1, 100], apart, labels, loss="zero_one", **ALONE)
    assert len(found.decompositions[1].rows) == 2_500 and "For speed" not in " ".join(found.notes)


@pytest.mark.parametrize("seed", range(3))
def test_a_category_that_one_fit_never_saw_costs_no_result(seed):
    codes = np.append(np.arange(len(X) - 1) % 3, 9)
    hot = make_column_transformer((OneHotEncoder(), [10]), remainder="passthrough")
    model, table = make_pipeline(hot, Ridge()), np.column_stack([X, codes])
    found = bv.sweep(model, "alpha", [1, 1_000], table, Y, seed=seed, **ALONE)
    assert found.best == 1 and found.decompositions[0].fits <= 45


@pytest.mark.parametrize(("memory", "warns"), [(0, False), (0.3, True)])
def test_errors_that_follow_the_row_order_are_still_noticed(memory, warns):
    noise = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=len(X)))
    found = bv.sweep(Ridge(), "alpha", [1, 100], X, 30 * X[:, 0] + noise, **ALONE)
    assert ("errors follow the order of the rows" in " ".join(found.warnings)) == warns


def test_a_parameter_without_effect_is_not_recommended():
    text = str(bv.sweep(Ridge(), "tol", [1e-3, 1e-6], X, Y, **ALONE))
    assert "tol makes no difference" in text and "Set tol" not in text


def test_an_alias_is_advised_under_the_name_that_the_model_reads():
    model = LGBMRegressor(n_estimators=10, learning_rate=0.3, verbose=-1)
    assert "Set num_leaves to 16." in str(bv.sweep(model, "max_leaf_nodes", [2, 16], X, Y, **ALONE))


@pytest.mark.parametrize(("columns", "rests"), [(None, True), (8, False)])
def test_sources_of_variance_rest_once_the_seeds_part_is_known(columns, rests):
    tree = DecisionTreeRegressor(max_depth=8, max_features=columns)
    brief, full = (bv.variance_sources(tree, X, Y, fits=fits, **ALONE) for fits in (None, 120))
    assert (brief.fits < full.fits) == rests
    for part in ("data", "seed", "interaction"):
        one, other = getattr(brief, part), getattr(full, part)
        assert abs(one.value - other.value) <= np.hypot(one.margin, other.margin)


@pytest.mark.parametrize("seed", [6, 14, 16])
def test_outliers_that_the_first_fifth_lacks_are_not_missed(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(6_000, 4))
    y = X[:, 1] + 0.1 * rng.normal(size=len(X))
    y[rng.choice(len(X), 12)] += 15
    found = bv.sweep(DecisionTreeRegressor(), "min_samples_leaf", [20, 80], X, y, **ALONE)
    assert found.decompositions[found.best_index].loss.high > np.mean((y - X[:, 1]) ** 2)


def test_a_run_off_that_meets_far_larger_losses_tests_every_row(monkeypatch):
    monkeypatch.setattr("biasvar.studies.table.AMPLE_ROWS", 0)
    models = {str(k): LGBMRegressor(objective="l1", num_leaves=k, verbose=-1) for k in (7, 8)}
    options = ALONE | {"loss": "squared"}
    tested = bv.compare(models, X, Y, **options).decompositions["7"].rows.index
    y = Y + 300 * (np.arange(len(Y)) % 100 == 0) * ~np.isin(range(len(Y)), tested)
    assert len(bv.compare(models, X, y, **options).decompositions["7"].rows) == len(y)


def test_a_metric_of_many_classes_is_tested_on_enough_rows_of_each():
    y = np.searchsorted(np.quantile(Y, np.linspace(0, 1, 26)[1:-1]), Y)
    found = bv.sweep(
        DecisionTreeClassifier(), "max_depth", [8, 9], Y[:, None], y, scoring="f1_macro", **ALONE
    )
    assert len(found.decompositions[0].rows) == len(y)
    assert not [text for text in found.warnings if "rests on" in text]


def test_a_model_that_always_fails_is_refused_before_the_others_get_more_fits():
    class Broken(RegressorMixin, BaseEstimator):
        def fit(self, X, y):
            raise ValueError("no such setting")

        def predict(self, X): ...

    class Counted(DummyRegressor):
        sizes: ClassVar = []

        def fit(self, X, y):
            self.sizes.append(len(X))
            return super().fit(X, y)

    with pytest.raises(bv.BiasvarError, match="no such setting"):
        bv.compare({"sound": Counted(), "broken": Broken()}, X, Y, **ALONE)
    assert len(Counted.sizes) <= 4
