import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from biasvar.data.dataset import check_dataset
from biasvar.data.learner import Learner
from biasvar.engines.run import Engine
from biasvar.engines.shortcuts import linear
from biasvar.engines.shortcuts.blocks import deals

SCALERS = [
    [],
    *([StandardScaler(with_mean=m, with_std=s)] for m in (True, False) for s in (True, False)),
]


def table(rows=200, columns=6, outputs=1):
    rng = np.random.default_rng(0)
    X = rng.normal(1, 1, size=(rows, columns)) * rng.uniform(0.5, 3, columns)
    return X, X[:, :outputs] + X[:, 1:2] + rng.normal(size=(rows, outputs))


def weights(rows):
    return np.random.default_rng(2).integers(0, 4, rows) / 2


@pytest.mark.parametrize("shape", [(200, 6), (50, 80)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["blocks", "bootstrap"])
def test_ridge_with_every_scaler_and_intercept(agreement, shape, weighted, kind):
    X, y = table(*shape, outputs=2)
    data = check_dataset(X, y, classes=False, sample_weight=weights(len(X)) if weighted else None)
    models = [
        make_pipeline(*scaler, Ridge(alpha, fit_intercept=intercept))
        for scaler in SCALERS
        for intercept in (True, False)
        for alpha in (0.1, 1, 30)
    ]
    assert agreement(linear, models, data, kind=kind, count=3) == 1


@pytest.mark.parametrize("shape", [(300, 6), (40, 80)])
@pytest.mark.parametrize("kind", ["blocks", "subsets"])
def test_least_squares_and_a_whole_path(agreement, shape, kind):
    models = [LinearRegression(), *map(Ridge, np.geomspace(1e-3, 1e3, 17))]
    assert agreement(linear, models, check_dataset(*table(*shape), classes=False), kind=kind) == 1


def test_a_frame_with_a_separate_test_set(agreement):
    X, y = table(400)
    X = pd.DataFrame(X).add_prefix("x").assign(flag=X[:, 0] > 1, count=np.arange(400) % 7)
    data = check_dataset(X[:300], y[:300], classes=False, test=(X[300:], y[300:]))
    models = [LinearRegression(), make_pipeline(SimpleImputer(add_indicator=True), Ridge())]
    assert agreement(linear, models, data, kind="slices") == 1


@pytest.mark.parametrize("shape", [(200, 6), (50, 80)])
@pytest.mark.parametrize("classes", [2, 4])
def test_ridge_classifier_with_a_rare_class(agreement, shape, classes):
    X, y = table(*shape)
    labels = np.digitize(y[:, 0], np.quantile(y, [0.5, 0.8, 0.98][: classes - 1]))
    data = check_dataset(X, np.array(list("dcba"))[labels], classes=True)
    models = [RidgeClassifier(), RidgeClassifier(5, fit_intercept=False)]
    assert agreement(linear, models, data, "labels") == 1


SPOILERS = {
    "offset": lambda X: X + 1e6,
    "units": lambda X: X * np.geomspace(1e-5, 1e5, X.shape[1]),
    "copy": lambda X: np.c_[X, X[:, 0]],
    "near copy": lambda X: np.c_[X, X[:, 0] + 1e-7 * np.sin(np.arange(len(X)))],
    "constant": lambda X: np.c_[X, np.full(len(X), 0.1)],
    "rare": lambda X: np.c_[X, np.arange(len(X)) == 3],
    "powers": lambda X: (X[:, :1] / 4) ** np.arange(1, X.shape[1] + 1).clip(max=12),
}


@pytest.mark.parametrize("spoiler", SPOILERS)
@pytest.mark.parametrize("shape", [(200, 9), (40, 50)])
def test_badly_conditioned_data_is_solved_or_left(agreement, spoiler, shape):
    X, y = table(*shape)
    bare = [LinearRegression(), Ridge(1e-10), Ridge(1)]
    models = bare + [make_pipeline(StandardScaler(), model) for model in bare]
    data = check_dataset(SPOILERS[spoiler](X), y, classes=False)
    assert agreement(linear, models, data, atol=1e-3 if spoiler == "powers" else 1e-5) >= 1 / 6


@pytest.mark.parametrize("spoiler", ["offset", "constant", "rare"])
@pytest.mark.parametrize("weighted", [False, True])
def test_many_bootstrap_samples_at_once(agreement, spoiler, weighted):
    X, y = table(2100, 4, outputs=2)
    given = weights(len(X)) if weighted else None
    data = check_dataset(SPOILERS[spoiler](X), y, classes=False, sample_weight=given)
    models = [Ridge(), Ridge(9), make_pipeline(StandardScaler(), Ridge(50, fit_intercept=False))]
    assert agreement(linear, models, data, kind="bootstrap", count=16, atol=1e-7) == 1


def test_float32(agreement):
    X, y = table()
    data = check_dataset(X.astype(np.float32), y, classes=False)
    assert agreement(linear, [Ridge(), LinearRegression()], data, atol=1e-4) == 1
    X, y = table(40, 80)
    wide = check_dataset(X.astype(np.float32), y, classes=False)
    assert agreement(linear, [Ridge()], wide, atol=1e-4) == 1
    assert agreement(linear, [LinearRegression()], wide) == 0
    for coarse in (X.astype(np.float16), (X + 1e5).astype(np.float32)):
        assert agreement(linear, [Ridge()], check_dataset(coarse, y, classes=False)) == 0


def test_it_steps_aside(agreement):
    class Mine(Ridge):
        pass

    X, y = table()
    models = [Mine(), Ridge(positive=True), Ridge(solver="sag"), Ridge(-1), Ridge([1.0]), Ridge]
    models.append(make_pipeline(MinMaxScaler(), Ridge()))
    assert agreement(linear, models, check_dataset(X, y, classes=False)) == 0
    for other in (sparse.csr_array(X), np.where(X > 6, np.nan, X), pd.DataFrame(X).assign(a="a")):
        assert agreement(linear, [Ridge()], check_dataset(other, y, classes=False)) == 0
    data = check_dataset(X, y, classes=False, fit_params={"sample_weight": weights(200)})
    assert agreement(linear, [Ridge()], data) == 0


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(0, 11), min_size=1), min_size=1), st.integers(1, 8))
def test_blocks_add_up_to_each_training_set(sets, most):
    found = {}
    for deal in deals(dict(enumerate(map(np.array, sets))), 12, most):
        assert len(deal.blocks) <= most
        for j, members in deal.members.items():
            found[j] = sorted(np.concatenate([deal.blocks[b] for b in members]))
    assert found == dict(enumerate(map(sorted, sets)))


def test_ridge_needs_less_memory_than_a_copy_of_x(plan):
    data = check_dataset(*table(200_000, 50), classes=False)
    fits = plan(data)
    tracemalloc.start()
    with Engine(n_jobs=2) as engine:
        engine.run(data, "values", [Learner(Ridge())], fits)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.X.nbytes / 2
