"""No fit goes on from what the caller's object has learnt, and all randomness follows `seed`."""

import pickle
import random
import subprocess
import sys
import threading

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import ExtraTreesRegressor, StackingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LassoCV, LogisticRegression, Ridge, SGDRegressor
from sklearn.model_selection import GridSearchCV, KFold, RepeatedKFold, ShuffleSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import biasvar as bv
from biasvar.data.dataset import check_dataset
from biasvar.data.learner import Learner
from biasvar.models import Bagged

X, Y = bv.worlds.friedman(5).sample(120, 0)
NOISE = np.random.default_rng(0).normal(size=120)
QUICK = {"fits": 6, "n_jobs": 1}


class Descent:
    def __init__(self, weights=None):
        self.weights = np.zeros(6) if weights is None else weights

    def fit(self, X, y):
        design = np.c_[X, np.ones(len(X))]
        for _ in range(20):
            self.weights -= 0.3 * design.T @ (design @ self.weights - y) / len(y)
        return self

    def predict(self, X):
        return X @ self.weights[:-1] + self.weights[-1]


class Store:
    def __init__(self):
        self.X, self.y = [], []

    def fit(self, X, y):
        self.X, self.y = self.X + list(X), self.y + list(y)
        return self

    def predict(self, X):
        return np.array(self.y)[((X[:, None] - np.array(self.X)) ** 2).sum(axis=2).argmin(axis=1)]


class Voter(Store):
    def predict_proba(self, X):
        return np.eye(2)[self.predict(X).astype(int)]


class StartsOver:
    def __init__(self):
        self.calls, self.rng = 0, np.random.default_rng(0)

    def fit(self, X, y):
        self.calls += 1
        self.inner = KNeighborsRegressor(2).fit(X + self.rng.normal(0, 0.05, X.shape), y)
        return self

    def predict(self, X):
        return self.inner.predict(X)


class Exits(StartsOver):
    def predict(self, X):
        return super().predict(X) if self.calls else sys.exit(0)


class Rule:
    def fit(self, X, y):
        return self

    def predict(self, X):
        return 10 * X[:, 3] + 9


class Model(Descent):
    """Stands in for Keras's."""

    __module__ = "keras.src.models"

    def fit(self, X, y, verbose="auto"):
        print("Epoch 1/1" * bool(verbose), end="")
        super().fit(X, y)

    def predict(self, X, verbose="auto"):
        print("4/4" * bool(verbose), end="")
        return super().predict(X)[:, None]


TRAINED = Descent().fit(X, Y)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (Store().fit(X, NOISE), NOISE),
        (Store().fit(X[:40], NOISE[:40]), NOISE),
        (Voter().fit(X, NOISE > 1), NOISE > 1),
        (TRAINED, Y),
        (lambda: TRAINED, Y),
        (lambda: Descent(TRAINED.weights), Y),
        (Bagged(TRAINED, 2), Y),
        (Model(TRAINED.weights), Y),
    ],
)
def test_a_trained_object_whose_fit_goes_on_is_refused(model, y):
    before = TRAINED.weights.copy()
    with pytest.raises(bv.BiasvarError, match="Give a function that builds a new, untrained one"):
        bv.decompose(model, X, y, **QUICK)
    assert (TRAINED.weights == before).all()


def test_it_is_refused_on_a_world_too():
    with pytest.raises(bv.BiasvarError, match="Descent predicts these rows before any fit"):
        bv.simulate(TRAINED, bv.worlds.friedman(5), n=50, **QUICK)


@pytest.mark.parametrize(
    ("model", "like"),
    [
        (Descent(), Descent),
        (Store(), Store),
        (Model(), Descent),
        (Rule(), Rule),
        (Exits(), StartsOver),
        (StartsOver().fit(X, Y), StartsOver),
        (
            SGDRegressor(warm_start=True, tol=None, max_iter=5).fit(X, Y),
            SGDRegressor(tol=None, max_iter=5),
        ),
    ],
)
def test_objects_that_start_fresh_are_measured(model, like, capsys):
    result = bv.decompose(model, X, Y, **QUICK)
    assert result.loss.value == pytest.approx(bv.decompose(like, X, Y, **QUICK).loss.value)
    assert capsys.readouterr().out == ""


def test_a_function_may_start_from_pretrained_weights():
    tuned = bv.decompose(lambda: Descent(TRAINED.weights.copy()), X, Y, **QUICK)
    assert tuned.loss.value < bv.decompose(Descent, X, Y, **QUICK).loss.value


def test_a_frozen_model_is_named_and_left_alone():
    inner = LogisticRegression(random_state=3).fit(X, Y > 14)
    before = pickle.dumps(inner)
    result = bv.decompose(CalibratedClassifierCV(FrozenEstimator(inner)), X, Y > 14, **QUICK)
    assert result.warnings[0].startswith("The frozen LogisticRegression is never refitted")
    assert pickle.dumps(inner) == before


def test_a_prefit_wrapper_is_refused():
    with pytest.raises(bv.BiasvarError, match=r"cv='prefit'.*FrozenEstimator"):
        bv.decompose(StackingRegressor([("a", Ridge().fit(X, Y))], cv="prefit"), X, Y)


class Holder:
    def __init__(self, held):
        self.held = held

    def fit(self, X, y):
        if hasattr(self.held, "fit"):
            self.level = self.held.fit(X, y).predict(X / 2)[0]
        else:
            self.level = self.held.random()

    def predict(self, X):
        return np.full(len(X), self.level)


@pytest.mark.parametrize(
    "model",
    [
        LassoCV(cv=KFold(2, shuffle=True, random_state=0)),
        GridSearchCV(
            Ridge(), {"alpha": np.geomspace(0.01, 1, 9)}, cv=ShuffleSplit(1, random_state=0)
        ),
        make_pipeline(
            StandardScaler(), LassoCV(cv=RepeatedKFold(n_splits=2, n_repeats=1, random_state=0))
        ),
        GridSearchCV(ExtraTreesRegressor(1, max_depth=2), {"random_state": [42]}, cv=2),
        Holder(np.random.default_rng(0)),
        Holder(np.random.RandomState(0)),
        Holder(random.Random(0)),
        Holder(make_pipeline(ExtraTreesRegressor(1, random_state=0))),
    ],
)
def test_all_randomness_follows_the_seed(model):
    learner, data = Learner(model), check_dataset(X, Y + 3 * NOISE, classes=False)
    levels = [
        learner.fit_rows(data, np.arange(60), s).predict(X, "values")[0, 0] for s in (0, 0, 1, 2, 3)
    ]
    assert levels[0] == levels[1]
    assert len(set(levels)) > 1


LATE_TORCH = """
import numpy as np, biasvar as bv
class Late:
    def fit(self, X, y):
        import torch
        self.level = float(torch.rand(1))
    def predict(self, X):
        return np.full(len(X), self.level)
X, y = bv.worlds.friedman(5).sample(40, 0)
first, second = (bv.decompose(Late(), X, y, fits=6, n_jobs=1) for _ in range(2))
assert first == second and first.variance.value > 0
"""


def test_a_model_that_imports_torch_inside_fit_is_seeded_from_its_first_fit():
    assert subprocess.run([sys.executable, "-c", LATE_TORCH], check=False).returncode == 0


class Converts(Ridge):
    def __init__(self, alpha=(1,)):
        super().__init__(list(alpha))


@pytest.mark.parametrize("model", [Holder(threading.Lock()), Converts()])
def test_a_model_that_cannot_be_copied_is_refused(model):
    with pytest.raises(bv.BiasvarError, match=r"can't be copied .* make the rest in fit"):
        bv.decompose(model, X, Y, **QUICK)
