"""biasvar's own models take any X that a user's model may, and see what it holds."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from threadpoolctl import threadpool_limits

from biasvar.data.dataset import check_dataset
from biasvar.data.learner import Learner
from biasvar.engines.run import Engine
from biasvar.models import Encoder, KernelClassifier
from biasvar.models.aims import Aim
from biasvar.models.builtin import builtin_model
from biasvar.models.defaults import default_config
from biasvar.models.knobs import TrainingSet
from biasvar.models.references import references
from biasvar.models.starts import Size

N = 200
rng = np.random.default_rng(0)
x, other = rng.uniform(1, 2, (2, N))
level = (8 * (x - 1)).astype(int)
days = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta((1000 * x).astype(int), "D"))
TRAIN, TEST = np.arange(150), np.arange(150, N)


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """As in a study. Threads that wait for each other are very slow on a busy machine."""
    with threadpool_limits(1):
        yield


def spoilt(value, rows=(3, 170)):
    X = np.column_stack([x, other])
    X[rows, 0] = value
    return X


def beside(column):
    return pd.DataFrame({"signal": column, "other": other})


# In each, the target x can be read from X.
INPUTS = {
    "inf": spoilt(np.inf),
    "-inf, only among the new rows": spoilt(-np.inf, [170]),
    "beyond float32": spoilt(1e39),
    "the largest float": spoilt(np.finfo(float).max),
    "a fill value": spoilt(9.97e36).astype(np.float32),
    "a huge unit": 1e200 * spoilt(1.5),
    "a tiny unit": 1e-200 * spoilt(np.nan),
    "float16": (3e4 * spoilt(1.5)).astype(np.float16),
    "masked": np.ma.masked_equal(spoilt(-999), -999),
    "sparse with NaN": sparse.csr_array(np.column_stack([x, np.where(other > 1.9, np.nan, 0)])),
    "sparse with inf": sparse.csr_matrix(np.column_stack([x, np.where(other > 1.9, np.inf, 0)])),
    "sparse booleans": sparse.csr_array(np.eye(8, 200, dtype=bool)[level]),
    "a column of nothing": beside(x).assign(a=np.nan, b=None, c=pd.NaT, d="", e=np.inf),
    "nullable": beside(pd.array(np.where(other > 1.98, None, level), "Int64")),
    "nullable flags": beside(x).assign(flag=pd.array([True, None] * (N // 2), "boolean")),
    "objects": beside(pd.Series(np.where(other > 1.98, None, x), dtype=object)),
    "decimals": beside([Decimal(str(value)) for value in x]),
    "numerals": np.column_stack([x, other]).astype(str),
    "a word among numbers": beside([*x[:160], "n/a", *x[161:]]),
    "lists with None": [[a, None if b > 1.5 else b] for a, b in zip(x, other, strict=True)],
    "equal names": beside(x).set_axis(["a", "a"], axis=1),
    "mixed names": beside(x).set_axis(["a", 0], axis=1),
    "names in levels": beside(x).set_axis(pd.MultiIndex.from_tuples([(0, 0), (0, 1)]), axis=1),
    "a sparse frame": beside(x).astype(pd.SparseDtype(float, 0)),
    "a series": pd.Series(x, index=rng.permutation(N)),
    "categories": beside(pd.Categorical(np.where(other > 1.98, None, level))),
    "intervals": beside(pd.cut(x, 8)),
    "bytes": beside([bytes([200 + one]) for one in level]),
    "words and numbers": beside([one if one % 2 else f"w{one}" for one in level.tolist()]),
    "dates in a zone": beside(days.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
    "date objects": beside(days.dt.date),
    "dates as text": beside(days.dt.strftime("%Y-%m-%d")),
    "periods": beside(days.dt.to_period("M")),
    "durations": beside(days - days.min()),
    "vectors in cells": beside(list(np.column_stack([x, other]))),
    "rows of different lengths": [[a] * (1 + i % 3) for i, a in enumerate(x)],
    "images": np.tile(x[:, None, None], (2, 2)),
    "a list of images": [np.full((2, 2), a) for a in x],
    "records with rare keys": [{"x": a, f"key{i // 60}": "yes"} for i, a in enumerate(x)],
    "structured": np.rec.fromarrays([x, other]),
    "texts": [f"row {i} is w{one}" if i != 5 else "" for i, one in enumerate(level)],
    "tokens": [["the", "word", f"w{one}", f"r{i}"] for i, one in enumerate(level)],
    "polars": pl.DataFrame({"a": spoilt(np.inf)[:, 0], "b": [[1, 2], None] * (N // 2)}),
}


def rivals_on(data):
    with Engine(n_jobs=1) as engine:
        return references(
            DummyClassifier(), TrainingSet(data, np.arange(data.n), engine.features), Aim()
        )


@pytest.mark.parametrize("name", INPUTS)
def test_rivals_read_the_target_from_any_x(name):
    data = check_dataset(INPUTS[name], x, classes=False)
    rivals = rivals_on(data)
    boosters = [start.model(Size(10, 0.3)) for start in rivals.boosters[::2]]
    for rival in (*rivals.linear, *(raced for raced, _ in rivals.flexible), *boosters):
        short = {key: 10 for key in rival.model.get_params() if key.endswith("n_estimators")}
        fitted = Learner(rival.model.set_params(**short)).fit_rows(data, TRAIN, 0)
        predicted = fitted.predict(data.inputs(TEST)[0], "values")
        assert r2_score(x[TEST], predicted) > 0.6, rival.description


@settings(max_examples=60, derandomize=True, deadline=None)
@given(arrays(float, (12, 3), elements=st.floats()))
def test_any_floats_become_numbers_that_float32_holds(X):
    encoder = Encoder()
    for encoded in (encoder.fit_transform(X[:8]), encoder.transform(X[8:])):
        assert (abs(encoded) <= 1e9).all()


def stores(rows, count, seed=0):
    rng = np.random.default_rng(seed)
    at, size = rng.integers(count, size=rows), rng.normal(size=rows)
    frame = pd.DataFrame({"store": [f"S{i:05d}" for i in at], "size": size})
    return frame, rng.normal(0, 2, count)[at] + size + rng.normal(0, 0.5, rows)


def held_out_error(model, X, y):
    cut = len(y) * 4 // 5
    return np.mean((model.fit(X[:cut], y[:cut]).predict(X[cut:]) - y[cut:]) ** 2)


@pytest.mark.parametrize("count", [300, 3_000])
def test_recurring_codes_are_categories(count):
    X, y = stores(10 * count, count)
    one_hot = sparse.hstack([OneHotEncoder().fit_transform(X[["store"]]), X[["size"]]], "csr")
    best = held_out_error(Ridge(), one_hot, y)
    linear = builtin_model("linear", X, classes=False).value
    assert held_out_error(linear, X, y) == pytest.approx(best, rel=0.02)
    assert sparse.issparse(linear[0].transform(X[:5])) == (count > 300)
    trees = make_pipeline(Encoder(random_state=0), HistGradientBoostingRegressor(max_iter=40))
    assert held_out_error(trees, X, y) < 0.15 * y.var()
    assert trees[0].transform(X[:5]).shape == (5, 2)


def test_a_codes_mean_does_not_give_its_own_rows_target_away():
    X, y = stores(600, 300)[0], rng.normal(size=600)
    encoded = Encoder(random_state=0).fit_transform(X.assign(store=X["store"].str[2:]), y)
    assert abs(np.corrcoef(encoded.T, y)[-1, :-1]).max() < 4 / np.sqrt(len(y))


@pytest.mark.parametrize("classes", [2, 5, 30])
def test_codes_tell_classes(classes):
    X = stores(1500, 150)[0]
    labels = np.array([f"class {int(code[1:]) % classes}" for code in X["store"]])
    encoder = Encoder(random_state=0)
    trees = ExtraTreesRegressor(10, random_state=0)
    one_hot = pd.get_dummies(labels).to_numpy(float)
    trees.fit(encoder.fit_transform(X[:1200], labels[:1200]), one_hot[:1200])
    assert (
        trees.predict(encoder.transform(X[1200:])).argmax(1) == one_hot[1200:].argmax(1)
    ).mean() > 0.9


def test_boosting_takes_a_class_of_one_row_in_a_long_table():
    X = rng.normal(size=(10_100, 1))
    data = check_dataset(X, np.append(2, X[1:, 0] > 0), classes=True)
    boosted = rivals_on(data).boosters[0].model(Size(2, 0.1)).model
    builtin = builtin_model("boosting", X, data.y, classes=True).value[-1].set_params(max_iter=2)
    for model in (boosted, builtin):
        assert model.fit(X, data.y).score(X, data.y) > 0.95


def test_the_kernel_model_takes_rows_without_weight_and_a_class_that_it_never_draws():
    X, labels = rng.normal(size=(60, 2)), np.arange(60) == 0
    model = KernelClassifier(0).fit(X, labels, sample_weight=np.arange(60) > 20)
    assert model.predict_proba(X) == pytest.approx(np.tile([1, 0], (60, 1)))


@pytest.mark.parametrize("classes", [101, 1_000])
def test_there_are_flexible_rivals_at_any_number_of_classes(classes):
    labels = np.arange(3 * classes) % classes
    data = check_dataset(rng.normal(size=(len(labels), 2)), labels, classes=True)
    rivals = rivals_on(data)
    assert len(rivals.flexible) >= 2
    assert "boosted trees" in rivals.left_out
    assert ("extra-trees" in rivals.left_out) == (classes == 1_000)


def test_the_defaults_are_known_under_any_settings():
    usual = get_config()
    default_config.cache_clear()
    with config_context(transform_output="pandas", assume_finite=True):
        assert default_config() == usual


@pytest.mark.parametrize(
    "X", [beside(level.astype(str)), pd.DataFrame({"a:{b}": x}), 10**12 + level[:, None]]
)
def test_on_a_huge_table_boosters_take_the_numbers_as_they_are(X, monkeypatch):
    monkeypatch.setattr("biasvar.models.references.HUGE_CELLS", 0)
    [start] = rivals_on(check_dataset(X, x, classes=False)).boosters
    rival, names = start.model(Size(20, 0.3)), {}
    assert "Scaler" not in rival.code and "linear_tree" not in rival.code
    exec(rival.code, names)
    assert names["better"].fit(X[:150], x[:150]).score(X[150:], x[150:]) > 0.9
