"""Copies, leaks and shifts."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from biasvar.data.copies import find_repeats
from biasvar.data.dataset import check_dataset
from biasvar.data.leaks import column_warnings
from biasvar.data.shift import shift_warnings


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def table(rng):
    X = pd.DataFrame(rng.normal(size=(600, 3)), columns=["a", "b", "c"])
    X["count"], X["kind"] = rng.poisson(30, 600), rng.choice(list("uvwxyz"), 600)
    return X, X["a"] + X["b"] + X["count"] / 5 + rng.normal(size=600)


def leaks(X, y, name="target", **options):
    return " ".join(
        t.text for t in column_warnings(check_dataset(X, y, classes=False, **options), name)
    )


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, sparse.csr_array, np.ndarray.tolist])
def test_copies_are_found(rng, form):
    X, y = rng.normal(size=(100, 3)), rng.normal(size=100)
    rows = np.r_[:100, :30]
    copies = find_repeats(check_dataset(form(X[rows]), y[rows], classes=False)).copies
    assert (pd.factorize(copies)[0] == rows).all()


def test_rows_that_match_by_chance_are_not_copies(rng):
    X = rng.integers(4, size=(1000, 4))
    copies = find_repeats(check_dataset(X, X.sum(axis=1) % 2, classes=True)).copies
    assert len(set(copies)) == 1000


def test_a_clean_table_has_no_leak(table):
    assert leaks(*table) == ""


def test_columns_that_give_the_target_away(table, rng):
    X, y = table
    assert "--drop later" in leaks(X.assign(later=np.exp(y / 3)), y)
    assert "--drop a --drop rest" in leaks(X.assign(rest=y - X["a"]), y)
    close = X.assign(motor_score=y + rng.normal(0, 0.6, 600))
    assert "--drop motor_score" in leaks(close, y, "total_score")
    assert leaks(close, y) == ""


def test_row_ids(table, rng):
    X, y = table
    assert "row id" in leaks(X.assign(n=rng.permutation(600)), y)
    assert "row id" in leaks(X.assign(key=[f"k{i}" for i in range(600)]), y)
    assert leaks(X.assign(text=[f"a review of {i}" for i in range(600)]), y) == ""


def test_undeclared_groups_and_time(table, rng):
    X, y = table
    person = rng.integers(30, size=600)
    assert "--groups patient" in leaks(X.assign(patient=person), y)
    assert leaks(X.assign(patient=person), y, groups=person) == ""
    traits = rng.normal(size=(3, 30))[:, person]
    assert "--groups p" in leaks(X.assign(p=person, u=traits[0], v=traits[1]), y + 2 * traits[2])
    day = pd.date_range("2024-01-01", periods=60).repeat(10)
    assert "--time day" in leaks(X.assign(day=day), y)
    assert leaks(X.assign(day=day), y, time=day) == ""


def test_a_test_set_that_is_shifted_or_copied(table):
    X, y = table

    def found(X_test, y_test):
        return " ".join(
            shift_warnings(check_dataset(X[:400], y[:400], classes=False, test=(X_test, y_test)))
        )

    assert found(X[400:], y[400:]) == ""
    assert "differently from the training rows, in 'c'" in found(
        X.assign(c=X["c"] + 1)[400:], y[400:]
    )
    assert "50% of the test rows" in found(X[200:], y[200:])
