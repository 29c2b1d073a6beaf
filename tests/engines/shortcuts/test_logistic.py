import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from biasvar.data.dataset import check_dataset
from biasvar.engines.shortcuts import logistic


def table(rows=300, columns=6, classes=2):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    return X, np.array(list("dcba"))[(X[:, :classes] + rng.gumbel(size=(rows, classes))).argmax(1)]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kind", ["blocks", "slices", "bootstrap"])
@pytest.mark.parametrize("output", ["labels", "probabilities"])
def test_it_gives_the_models_own_answer(agreement, classes, kind, output):
    models = [
        *(LogisticRegression(C=C) for C in (0.01, 1)),
        LogisticRegression(fit_intercept=False, tol=1e-2),
        LogisticRegression(class_weight="balanced"),
        make_pipeline(StandardScaler(), LogisticRegression()),
        make_pipeline(StandardScaler(with_mean=False), LogisticRegression(fit_intercept=False)),
    ]
    data = check_dataset(*table(classes=classes), classes=True)
    assert agreement(logistic, models, data, output, kind, count=4) == 1


@pytest.mark.parametrize(("dtype", "atol"), [(float, 1e-7), (np.float32, 1e-3)])
def test_wide_separable_data_with_weights(agreement, dtype, atol):
    X, y = table(80, 400)
    data = check_dataset(
        (3 * X + 50).astype(dtype), y, classes=True, sample_weight=1 + X[:, 5] ** 2
    )
    models = [make_pipeline(StandardScaler(), LogisticRegression(C=C)) for C in (0.01, 1, np.inf)]
    assert agreement(logistic, models, data, "probabilities", atol=atol) == 1


def test_badly_conditioned_data_is_solved_or_left(agreement):
    X, y = table()
    models = [LogisticRegression(), make_pipeline(StandardScaler(), LogisticRegression(C=100))]
    alike = np.c_[X + 5 * X[:, :1], X[:, 0], np.ones(300)]
    data = check_dataset(alike, y, classes=True)
    assert agreement(logistic, models, data, "probabilities", atol=1e-3) == 1
    data = check_dataset(X * np.geomspace(1e-3, 1e5, 6) + 1e4, y, classes=True)
    assert agreement(logistic, models, data, "probabilities", atol=1e-6) == 0.5


def test_a_fit_that_lacks_a_class_is_left(agreement):
    X, y = table()
    y[0] = "z"
    share = agreement(logistic, [LogisticRegression()], check_dataset(X, y, classes=True), "labels")
    assert 0 < share < 1


def test_a_large_table_is_left(agreement):
    data = check_dataset(*table(rows=80_000), classes=True)
    assert agreement(logistic, [LogisticRegression()], data, "labels") == 0


def test_it_steps_aside(agreement):
    class Mine(LogisticRegression):
        pass

    options = [{"solver": "liblinear"}, {"l1_ratio": 1}, {"max_iter": 2}, {"C": -1}]
    models = [Mine(), *(LogisticRegression(**o) for o in [*options, {"class_weight": {"c": 2}}])]
    assert agreement(logistic, models, check_dataset(*table(), classes=True), "labels") == 0
