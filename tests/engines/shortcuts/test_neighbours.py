import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from biasvar.data.dataset import check_dataset
from biasvar.engines.shortcuts import neighbours

SPOILERS = {
    "clean": lambda X: X,
    "some ties": lambda X: X.round(1),
    "copies": lambda X: np.r_[X[:-30], X[:30]],
    "heavy tails": lambda X: np.exp(2 * X) + 100,
    "float32": lambda X: X.astype(np.float32),
}


def table(columns=4):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, columns))
    return X, X[:, :2] + rng.normal(size=(300, 2))


def models(kind):
    bare = [kind(1), kind(4), kind(9), kind(5, weights="distance")]
    return [*bare, make_pipeline(StandardScaler(), kind(3))]


@pytest.mark.parametrize("spoiler", SPOILERS)
@pytest.mark.parametrize("kind", ["blocks", "slices", "bootstrap"])
def test_every_k_at_once(agreement, spoiler, kind):
    X, y = table()
    data = check_dataset(SPOILERS[spoiler](X), y, classes=False)
    assert agreement(neighbours, models(KNeighborsRegressor), data, kind=kind, atol=1e-6) == 1


@pytest.mark.parametrize("output", ["labels", "probabilities"])
@pytest.mark.parametrize("columns", [3, 20])
def test_votes_and_their_ties(agreement, output, columns):
    X, y = table(columns)
    X, y = X.round(1), np.digitize(y[:, 0], [-1, 0, 3])
    data = check_dataset(X[:240], y[:240], classes=True, test=(X[240:], y[240:]))
    assert agreement(neighbours, models(KNeighborsClassifier), data, output, atol=1e-6) == 1


def test_more_neighbours_than_rows_is_left_to_fail(agreement):
    data = check_dataset(*table(), classes=False)
    large = [KNeighborsRegressor(50), KNeighborsRegressor(51)]
    assert agreement(neighbours, large, data, kind="slices") == 0.5


def test_one_k_on_many_rows_of_few_columns_is_left(agreement):
    X = np.random.default_rng(0).normal(size=(1500, 2))
    data, path = check_dataset(X, X[:, 0], classes=False), [*map(KNeighborsRegressor, (1, 2, 5))]
    assert agreement(neighbours, path[:1], data, count=2) == 0
    assert agreement(neighbours, path, data, count=2) == 1


def test_it_steps_aside(agreement):
    class Mine(KNeighborsRegressor):
        pass

    X, y = table()
    others = [Mine(), KNeighborsRegressor(p=1), KNeighborsRegressor(weights=np.exp)]
    assert agreement(neighbours, others, check_dataset(X, y, classes=False)) == 0
    for spoilt in (X > 0, X + 1e9):
        data = check_dataset(spoilt, y, classes=False)
        assert agreement(neighbours, [KNeighborsRegressor()], data) == 0
