"""Which rows stay on one side: copies and near-copies, but no ordinary value."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_digits, make_blobs

from biasvar.data.copies import find_repeats
from biasvar.data.dataset import check_dataset
from biasvar.data.neighbours import neighbours_of
from biasvar.data.shift import shift_warnings
from biasvar.plans.split import split_rows


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def twins(rng):
    """300 records, each four times in a random order: their numbers, X and y."""
    X, record = rng.normal(size=(300, 5)), rng.permutation(1200) // 4
    y = X[:, 0] + rng.normal(size=300)
    return record, X[record] + 1e-3 * rng.normal(size=(1200, 5)), y[record]


def units(X, y):
    y = np.asarray(y)
    return pd.factorize(find_repeats(check_dataset(X, y, classes=y.dtype.kind != "f")).copies)[0]


def assert_units(X, y, records):
    assert (units(X, y) == pd.factorize(records)[0]).all()


def assert_ordinary(X, y):
    assert_units(X, y, np.arange(len(y)))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, pl.DataFrame])
@pytest.mark.parametrize("share", [0.02, 0.3])
def test_a_row_of_zeros_is_an_ordinary_value(rng, form, share):
    X = rng.exponential(size=(1000, 4)) * (rng.random((1000, 1)) > share)
    assert_ordinary(form(X), rng.random(1000) < 0.01 + 0.3 * (X[:, 0] > 2))
    assert_ordinary(form(X), X[:, 0] * rng.exponential(size=1000))


def test_several_common_rows_are_ordinary_values(rng):
    X = rng.normal(size=(3000, 4))[np.r_[np.arange(900) % 5, 900:3000]]
    assert_ordinary(X, X[:, 0] > 0)
    texts = (
        ["thank you for your help"] * 200 + ["ok"] * 20 + [f"letter no. {i}" for i in range(500)]
    )
    assert_ordinary(texts, np.arange(720) % 300 > 250)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("columns", [5, 30, 200])
def test_dependent_counts_match_by_chance(rng, form, columns):
    X = rng.poisson(rng.gamma(0.3, 1, (2000, 1)) * rng.gamma(1, 3 / columns, columns))
    assert units(form(X), X[:, :3].any(axis=1)).max() > 0.995 * 2000


@pytest.mark.parametrize("form", [pd.DataFrame, pd.get_dummies])
def test_dependent_categories_match_by_chance(rng, form):
    own, shared = rng.integers(8, size=(2000, 6)), rng.integers(8, size=(2000, 1))
    X = pd.DataFrame(np.where(rng.random((2000, 6)) < 0.8, shared, own)).astype(str)
    assert units(form(X), X[0] == "1").max() > 0.99 * 2000


def test_a_lone_code_that_sets_the_class_matches_by_chance(rng):
    store = rng.integers(100, size=1000)
    assert_ordinary(store[:, None], store % 2)
    assert_ordinary(pd.DataFrame({"store": [f"s{i}" for i in store]}), store % 2)


def test_a_lone_rounded_column_matches_by_chance_unless_the_target_is_fine(rng):
    X, noise = rng.normal(size=(1000, 1)).round(1), rng.normal(size=1000)
    assert_ordinary(X, X[:, 0] > 0)
    assert_ordinary(X / 3, X[:, 0] > noise)
    assert_units(np.r_[X, X], np.r_[noise, noise], np.r_[:1000, :1000])


@pytest.mark.parametrize("again", [range(1000), [7] * 5, [7] * 50, [*range(8)] * 125])
def test_pasted_and_oversampled_rows_stay_together(rng, again):
    X, record = rng.normal(size=(1000, 4)), np.r_[:1000, list(again)]
    assert_units(X[record], record < 8, record)
    assert_units(np.c_[np.arange(len(record)), X[record]], record < 8, record)


def test_a_common_row_stays_ordinary_in_a_table_that_was_pasted_twice(rng):
    X = np.tile(rng.normal(size=(1000, 4))[np.r_[[0] * 150, 150:1000]], (2, 1))
    sizes = np.bincount(units(X, X[:, 0]))
    assert np.bincount(sizes).tolist() == [0, 300, 850]


def test_copies_join_two_groups_but_do_not_chain_them_all(rng):
    X, groups = rng.normal(size=(400, 4)), np.arange(400) // 10

    def n_units():
        data = check_dataset(X, X[:, 0], classes=False, groups=groups)
        return split_rows(data, find_repeats(data).copies, rng).n_units

    X[10] = X[0]
    assert n_units() == 39
    X[::10] = X[0]
    assert n_units() == 40


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.floats(-9, -2.5), st.sampled_from([4, 20, 300]), st.integers(2, 6), st.booleans())
def test_near_copies_stay_together(exponent, columns, times, classes):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(150, columns)), rng.normal(size=150)
    record = rng.permutation(np.r_[:150, np.arange(50).repeat(times - 1)])
    X = (X[record] + 10**exponent * rng.normal(size=(len(record), columns))) * 10.0 ** (
        np.arange(columns) % 4
    )
    assert_units(X, y[record] > 0 if classes else y[record], record)


def test_near_copies_that_were_rounded_or_have_jitter_in_y(rng, twins):
    record, X, y = twins
    assert_units(X, y + 0.01 * rng.normal(size=1200), record)
    X, y = rng.normal(size=(300, 6)), rng.normal(size=300)
    assert_units(np.r_[X, X.round(2)], np.r_[y, y.round(2)], np.r_[:300, :300])


def test_near_copies_in_one_column_are_told_by_their_target(twins):
    record, X, y = twins
    assert (pd.Series(units(X[:, :1], y)).groupby(record).nunique() == 1).all()


@pytest.mark.parametrize(("columns", "jitter"), [(2, 1e-3), (3, 1e-2)])
def test_pairs_in_few_columns_are_told_by_their_number(rng, columns, jitter):
    X = rng.normal(size=(300, columns)).repeat(2, axis=0) + rng.normal(0, jitter, (600, columns))
    joined = units(X, rng.integers(2, size=300).repeat(2))
    assert np.mean(joined[::2] == joined[1::2]) > 0.98
    assert joined.max() > 0.95 * 300


def test_near_copies_with_stamps_labels_and_gaps(rng, twins):
    record, X, y = twins
    frame = pd.DataFrame(X[:, :3], columns=list("abc")).assign(
        a=lambda f: f["a"].mask(record % 7 == 0),
        kind=rng.choice(list("uvw"), 300)[record],
        key=[f"k{i}" for i in range(1200)],
        at=pd.Timestamp("2020") + pd.to_timedelta(rng.random(1200), unit="D"),
    )
    assert_units(frame, y, record)
    assert_units(np.c_[X, rng.random(1200)], y, record)
    assert_units(sparse.csr_array(X), y, record)


def test_images_with_a_little_noise(rng):
    (X, y), record = load_digits(return_X_y=True), np.arange(600) // 3
    assert_units((X[record] + rng.normal(0, 0.2, (600, 64))).reshape(-1, 8, 8), y[record], record)


def test_near_copies_in_a_table_too_long_to_compare_all_pairs(rng):
    record = rng.permutation(12_000) // 3
    X = rng.normal(size=(4000, 8))[record] + 0.01 * rng.normal(size=(12_000, 8))
    joined = units(X, rng.normal(size=4000)[record])
    assert (pd.Series(record).groupby(joined).nunique() == 1).all()
    assert joined.max() < 4000 * 1.002


def test_repeated_measurements_are_not_near_copies(rng, twins):
    _, X, _ = twins
    y = X[:, 0] + 0.5 * rng.normal(size=1200)
    assert_ordinary(X, y)
    assert_ordinary(X, y > 0)


@pytest.mark.parametrize("columns", [1, 2, 3])
def test_dense_rows_of_a_noiseless_function_are_not_near_copies(rng, columns):
    for X in (rng.random((2000, columns)), rng.lognormal(0, 2, (2000, columns))):
        assert_ordinary(X, np.sin(X).sum(axis=1))
        assert_ordinary(np.c_[X, rng.integers(2, size=(2000, 8))], X[:, 0] > 0.5)


@pytest.mark.parametrize(("clusters", "classes"), [(5, 5), (20, 2), (150, 50)])
def test_tight_natural_clusters_are_not_near_copies(clusters, classes):
    X, cluster = make_blobs(1000, 5, centers=clusters, cluster_std=0.01, random_state=0)
    assert_ordinary(X, cluster % classes)


@pytest.mark.parametrize("rows", [60, 200])
def test_a_few_small_clusters_with_a_capped_target_are_not_near_copies(rng, rows):
    for _ in range(20):
        X = rng.normal(size=(6, 2))[rng.integers(6, size=rows)] + rng.normal(0, 0.05, (rows, 2))
        assert_ordinary(X, np.exp(X[:, 0] + rng.normal(size=rows)) * (rng.random(rows) < 0.7))


def test_gaps_between_independent_rows_follow_their_law(rng):
    data = check_dataset(rng.random((20_000, 2)), np.arange(20_000) % 2, classes=True)
    distances = neighbours_of(data, np.arange(20_000)).distances[:, :11]
    gaps = np.diff(np.log(distances)) * np.arange(1, 11) * 2
    assert [gaps.mean(), gaps.std()] == pytest.approx([1, 1], abs=4 * np.sqrt(2 / gaps.size))


def test_near_copies_of_training_rows_in_a_test_set(rng):
    X, y = rng.normal(size=(600, 5)), rng.normal(size=600)
    test = np.r_[X[:50] + 1e-3, X[450:]], np.r_[y[:50], y[450:]]
    [warning] = shift_warnings(check_dataset(X[:450], y[:450], classes=False, test=test))
    assert warning.startswith("25% of the test rows have nearly the inputs of a training row")


@pytest.mark.parametrize(
    "form",
    [
        lambda X: [{"a": a, "b": b} for a, b in X],
        lambda X: [[a] * (1 + int(abs(b))) for a, b in X],
        lambda X: list(np.repeat(X, 2, axis=1).reshape(-1, 2, 2)),
        lambda X: pd.DataFrame({"a": X[:, 0], "b": [[b] for b in X[:, 1]]}),
        lambda X: pd.DataFrame(X, columns=["a", "a"]).convert_dtypes(),
        lambda X: np.c_[X * 1e200, np.full(len(X), np.nan), np.full(len(X), np.inf)],
        lambda X: X.astype(str),
        lambda X: X[:, 0],
        lambda X: sparse.hstack([X, sparse.csr_array((len(X), 10**6))]),
    ],
)
def test_copies_in_any_form_of_x(rng, form):
    X, record = rng.normal(size=(100, 2)), np.r_[:100, :30]
    assert_units(form(X[record]), X[record, 1], record)
