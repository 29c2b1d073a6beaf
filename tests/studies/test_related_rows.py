"""What a study measures and says where rows are related, and that it is quiet where they aren't."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

import biasvar as bv
from biasvar.cli import main
from biasvar.data.copies import find_repeats
from biasvar.data.dataset import check_dataset
from biasvar.data.leaks import column_warnings
from biasvar.data.order import errors_run_on, mostly_smaller
from biasvar.data.placeholders import placeholder_warnings
from biasvar.data.related import related_warnings

QUICK = {"fits": 10, "n_jobs": 1}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def said(X, y, **options):
    model = Ridge() if y.dtype.kind == "f" else RidgeClassifier()
    return " ".join(bv.decompose(model, X, y, **QUICK, **options).warnings)


def related(X, labels):
    data = check_dataset(X, labels, classes=True)
    return " ".join(related_warnings(data, find_repeats(data)))


def people(rng, columns, count=40, each=15, apart=0.5):
    person = np.arange(count).repeat(each)
    X = rng.normal(size=(count, columns))[person] + rng.normal(0, apart, (len(person), columns))
    return person, X, rng.normal(size=count)[person] + rng.normal(0, 0.3, len(person))


def test_one_very_common_row_gives_the_loss_of_cross_validation(rng):
    X = rng.exponential(size=(3000, 4))
    X[rng.random(3000) < 0.3] = 0
    y = rng.random(3000) < 0.01 + 0.3 * (X[:, 0] > 2)
    forest, folds = RandomForestClassifier(10, random_state=0), KFold(shuffle=True, random_state=0)
    brier = np.mean(
        (cross_val_predict(forest, X, y, cv=folds, method="predict_proba")[:, 1] - y) ** 2
    )
    result = bv.decompose(forest, X, y, **QUICK)
    assert result.loss.low < brier < result.loss.high < 0.05
    assert not result.warnings


def test_near_copies_do_not_make_a_memorizing_model_look_good(rng):
    X = rng.normal(size=(300, 5))
    y = (X[:, 0] + rng.normal(size=300)).repeat(4)
    X = X.repeat(4, axis=0) + 1e-3 * rng.normal(size=(1200, 5))
    result = bv.diagnose(Ridge(), X, y, n_jobs=1)
    assert all(remedy.model is None for remedy in result.remedies)
    assert result.decomposition.noise.value > 0.8
    assert any("Near-copies" in note and "900" in note for note in result.notes)
    assert not result.warnings


@pytest.mark.parametrize("names", [["year", "month", "day", "hour"], ["ano", "mes", "dia", "hora"]])
def test_rows_sorted_by_the_parts_of_a_date(rng, names):
    at = pd.date_range("2023-11-20", periods=1500, freq="h")
    X = pd.DataFrame(np.c_[at.year, at.month, at.day, at.hour], columns=names)
    y = rng.normal(size=1500).cumsum()
    assert "time=" in said(X, y)
    assert "time=" in said(X.to_numpy(), y)
    order = rng.permutation(1500)
    assert ("time=" in said(X.iloc[order], y[order])) == ("year" in names)
    assert "time=" not in said(X, y, time=at)


def test_random_walks_raise_the_time_warning_once_in_every_study(rng):
    walks = rng.normal(size=(400, 5)).cumsum(axis=0)
    X, y, nearest = walks[:, :4], walks[:, 4], KNeighborsRegressor(1)
    for result in (
        bv.decompose(nearest, X, y, **QUICK),
        bv.learning_curve(nearest, X, y, n_jobs=1, fits=15),
        bv.compare({"nearest": nearest, "ridge": Ridge()}, X, y, **QUICK),
    ):
        [warning] = result.warnings
        assert "time=range(len(y))" in warning
    assert "time=" in said(np.c_[rng.random(400).cumsum(), X], y)
    assert "time=" not in said(X, y, time=range(len(y)))
    assert "time=" not in said(X[:300], y[:300], test=(X[300:], y[300:]))


@pytest.mark.parametrize("classes", [False, True])
def test_errors_that_follow_the_row_order(rng, classes):
    X = rng.normal(size=(600, 3))
    y = X[:, 0] + np.linspace(-2, 2, 600) + rng.normal(size=600)
    assert "errors follow the order" in said(X, y > 0 if classes else y)


def test_the_tests_of_order_keep_their_level(rng):
    data = check_dataset(rng.normal(size=(60, 2)), rng.normal(size=60), classes=False)
    draws = rng.standard_t(2, size=(400, 60, 1))
    assert sum(errors_run_on(data, np.arange(60), errors) for errors in draws) <= 2
    assert sum(mostly_smaller(each[:30], each[30:]) for each in draws) <= 2


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "diabetes"])
def test_bundled_tables_as_they_are_sorted_raise_nothing(name):
    assert said(*getattr(datasets, f"load_{name}")(return_X_y=True)) == ""


def test_independent_rows_that_were_sorted_raise_nothing(rng):
    X = np.c_[rng.uniform(-3, 3, (500, 2)), rng.integers(4, size=500)]
    y = 2 * np.sin(2 * X[:, 0]) + X[:, 1] ** 2 + (X[:, 2] == 1) + rng.normal(0, 0.5, 500)
    for keys in ([y], [-y], [X[:, 0]], [X[:, 1], X[:, 2]], [y, X[:, 2]]):
        order = np.lexsort(keys)
        assert said(X[order], y[order]) == ""
    grid = np.tile(np.indices((6, 7)).reshape(2, -1).T, (5, 1))
    assert said(grid, np.sin(grid).sum(axis=1) + rng.normal(0, 0.3, 210)) == ""


@pytest.mark.parametrize("columns", [5, 60])
def test_people_in_runs_raise_the_groups_warning(rng, columns):
    person, X, y = people(rng, columns)
    by_class = np.argsort(person % 2, kind="stable")
    assert "groups=" in said(X, y)
    assert "groups=" in said(X[by_class], person[by_class] % 2)
    assert said(X, y, groups=person) == ""


@pytest.mark.parametrize("apart", [0.4, 1])
def test_shuffled_people_are_seen_as_clusters(rng, apart):
    (_, X, y), order = people(rng, 60, apart=apart), rng.permutation(600)
    assert "come in clusters" in said(X[order], y[order])
    assert said(X[order], rng.normal(size=600)) == ""


@pytest.mark.parametrize(
    ("columns", "count", "each", "apart"), [(60, 30, 100, 0.5), (768, 60, 10, 2)]
)
def test_large_clusters_and_faint_ones_in_many_columns(rng, columns, count, each, apart):
    person, X, _ = people(rng, columns, count, each, apart)
    order = rng.permutation(len(X))
    assert "come in clusters" in related(X[order], person[order] % 2)
    assert related(X[order], rng.integers(2, size=len(X))) == ""


@pytest.mark.parametrize("rows", [300, 1500])
def test_a_cluster_for_each_class_and_rings_are_the_shape_of_the_data(rows):
    assert related(*datasets.make_blobs(rows, 10, centers=10, random_state=0)) == ""
    assert related(*datasets.make_circles(rows, random_state=0)) == ""


@pytest.mark.parametrize("labels", ["0000011111", "0001111100"])
def test_a_few_people_in_long_runs(rng, labels):
    person, X, _ = people(rng, 60, count=10, each=60)
    assert "groups=" in related(X, np.array(list(labels))[person])


def test_shuffled_people_are_seen_by_an_attribute_that_tells_them_apart(rng):
    (person, X, y), order = people(rng, 5, apart=1.5), rng.permutation(600)
    frame = pd.DataFrame(X).assign(age=rng.integers(20, 90, 40)[person]).rename(columns=str)
    assert "'age' looks like groups" in said(frame.iloc[order], y[order])
    ages = rng.integers(20, 90, 600)
    X = np.c_[ages, ages[:, None] / 20 + rng.normal(size=(600, 4))]
    assert said(X, np.sin(ages / 8) + rng.normal(0, 0.5, 600)) == ""


def test_a_lone_row_id_is_named_but_a_designed_grid_is_not(rng):
    X = np.arange(1000)[:, None]
    assert "row id" in said(X, X[:, 0] // 100)
    assert "row id" in said(X, rng.normal(size=1000).cumsum())
    X = rng.permutation(X)
    assert "row id" in said(X, X[:, 0] // 100 * 1.0)
    assert said(X, rng.random(1000) < 0.05) == ""
    for x in (np.arange(1, 51), np.arange(1000), np.linspace(0, 50, 200)):
        assert said(x[:, None], x + 20 * np.sin(x / 5) + rng.normal(0, 5, len(x))) == ""


def of_columns(rng, **columns):
    x = rng.normal(size=len(next(iter(columns.values()))))
    data = check_dataset(pd.DataFrame(columns).assign(x=x), rng.normal(size=len(x)), classes=False)
    return [one.kind for one in column_warnings(data, "y")]


@pytest.mark.parametrize("name", ["subject#", "userid", "PatientNo", "test_subject", "id_firm"])
def test_a_name_for_who_it_is_means_groups(rng, name):
    assert of_columns(rng, **{name: rng.integers(18, 80, 300)}) == ["groups"]


@pytest.mark.parametrize("name", ["patient_age", "AccountLength", "rooms per person", "age_group"])
def test_a_name_for_what_someone_has_means_no_groups(rng, name):
    assert of_columns(rng, **{name: rng.integers(18, 80, 300)}) == []


def test_only_what_never_repeats_in_a_long_table_is_a_row_id(rng):
    n = 200_000
    assert of_columns(rng, price=rng.integers(n, size=n)) == []
    assert of_columns(rng, user_id=rng.permutation(n) // 2) == ["groups"]
    assert of_columns(rng, row=rng.permutation(n)) == ["id"]
    assert of_columns(rng, row=10 * rng.permutation(300)) == ["id"]


def placeholders(y):
    return " ".join(
        one.text for one in placeholder_warnings(check_dataset(y[:, None], y, classes=False))
    )


@pytest.mark.parametrize("code", [-200, -999, 9999, -1, 99, 999.9, -999.25])
@pytest.mark.parametrize("share", [0.01, 0.15, 0.6])
def test_a_placeholder_in_the_target_is_named(rng, code, share):
    for y in (rng.uniform(2, 8, 1000), rng.integers(1, 6, 1000)):
        assert f"--missing={code}," in placeholders(np.where(rng.random(1000) < share, code, y))


def test_a_lone_negative_value_is_named_however_wide_the_rest(rng):
    assert "--missing=-200," in placeholders(np.r_[rng.uniform(2, 1500, 850), [-200] * 150])


def test_several_placeholders_are_named(rng):
    y = np.r_[rng.poisson(2, 500), [98] * 5, [99] * 20]
    assert "--missing=99 --missing=98" in placeholders(y)


def test_zeros_caps_scales_and_outliers_are_no_placeholders(rng):
    amounts = rng.lognormal(3, 1, 1000)
    for y in (
        (amounts + 1000) * (rng.random(1000) < 0.7),
        amounts.clip(max=99),
        amounts.clip(max=99).round(),
        np.r_[amounts, 1e6],
        rng.integers(-1, 2, 1000),
        rng.integers(-1, 6, 1000),
        rng.normal(size=1000).clip(-1, 1),
        rng.integers(100, size=1000),
    ):
        assert placeholders(y) == ""


def test_the_option_that_the_placeholder_warning_names_drops_those_rows(rng, tmp_path, capfd):
    x, path = rng.random(400), tmp_path / "t.csv"
    y = np.where(np.arange(400) % 20 < 3, -200, 2 + 5 * x + rng.random(400))
    pd.DataFrame({"x": x, "y": y}).sample(frac=1, random_state=0).to_csv(path, index=False)
    command = ["decompose", str(path), "--target", "y", "--model", "linear", "--fits", "10"]
    assert main(command) == 0
    assert "--missing=-200" in capfd.readouterr().out
    assert main([*command, "--missing=-200"]) == 0
    words = " ".join(capfd.readouterr().out.split())
    assert "dropped 60 rows" in words and "Warning" not in words
