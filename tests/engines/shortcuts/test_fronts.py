"""Fits that share their first steps, or predict at several sizes, equal ordinary ones."""

import numpy as np
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn import ensemble
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import biasvar as bv
from biasvar.data.dataset import check_dataset
from biasvar.data.learner import Learner
from biasvar.engines.run import Engine
from biasvar.engines.shortcuts import fronts
from biasvar.models import Recent
from biasvar.plans.fit import Fit

X, Y = bv.worlds.friedman().sample(120, 0)
FITS = [Fit(np.arange(start, start + 60), np.arange(90, 120), start) for start in (0, 20)]


def run(models, fits=FITS, shortcuts=True):
    data = check_dataset(X, Y, classes=False, sample_weight=1 + X[:, 0])
    with Engine(n_jobs=1, shortcuts=shortcuts) as engine:
        return np.array(engine.run(data, "values", list(map(Learner, models)), fits))


@pytest.fixture
def fitted(monkeypatch):
    calls, fit_transform = [], PCA.fit_transform
    monkeypatch.setattr(PCA, "fit_transform", lambda *a: calls.append(1) or fit_transform(*a))
    return calls


def pipelines(*front):
    lasts = (Ridge(copy_X=False), DecisionTreeRegressor(max_features=2), Ridge(9))
    return [make_pipeline(*front, PCA(3, svd_solver="randomized"), last) for last in lasts]


def test_a_shared_front_is_fitted_once_for_each_training_set(fitted):
    shared = run(pipelines())
    assert len(fitted) == len(FITS)
    assert (shared == run(pipelines(), shortcuts=False)).all()


def test_the_users_own_code_in_front_is_run_for_every_fit(fitted):
    run(pipelines(FunctionTransformer(lambda rows: rows)))
    assert len(fitted) == 3 * len(FITS)


def test_no_more_is_kept_than_the_limit(fitted, monkeypatch):
    monkeypatch.setattr(fronts, "MOST_CELLS", 10)
    assert (run(pipelines()) == run(pipelines(), shortcuts=False)).all()
    assert len(fitted) == 2 * 3 * len(FITS)


@pytest.mark.parametrize(
    "model",
    [
        lambda n: LGBMRegressor(n_estimators=n, min_child_samples=5),
        lambda n: LGBMRegressor(num_iterations=n, min_child_samples=5),
        lambda n: XGBRegressor(n_estimators=n),
        lambda n: CatBoostRegressor(iterations=n, learning_rate=0.1, depth=2),
        lambda n: ensemble.HistGradientBoostingRegressor(max_iter=n),
        lambda n: make_pipeline(PCA(3), ensemble.GradientBoostingRegressor(n_estimators=n)),
        lambda n: TransformedTargetRegressor(ensemble.RandomForestRegressor(n)),
        lambda n: Recent(ensemble.ExtraTreesRegressor(n)),
    ],
)
def test_a_stage_predicts_as_a_smaller_model_does(model):
    [[staged]] = run([model(10)], [Fit(FITS[0].train, FITS[0].predict, 0, (1.0, 0.6, 0.2))])
    each = run([model(n) for n in (10, 6, 2)], FITS[:1], shortcuts=False)
    assert staged == pytest.approx(each.reshape(-1, 1))
