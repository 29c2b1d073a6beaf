import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from biasvar.data.dataset import check_dataset
from biasvar.engines.shortcuts import staged

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 4))
Y = X[:, 0] + RNG.normal(size=150)
MODELS = [
    ensemble.GradientBoostingRegressor(subsample=0.5, n_iter_no_change=1, learning_rate=0.9),
    ensemble.GradientBoostingClassifier(max_features=2),
    ensemble.HistGradientBoostingRegressor(max_features=0.5),
    ensemble.HistGradientBoostingClassifier(),
    ensemble.RandomForestRegressor(),
    ensemble.RandomForestClassifier(class_weight="balanced_subsample"),
    ensemble.ExtraTreesClassifier(),
    ensemble.BaggingRegressor(max_features=0.5),
    ensemble.BaggingClassifier(),
    XGBRegressor(subsample=0.5),
    XGBClassifier(),
    LGBMRegressor(colsample_bytree=0.5),
    LGBMClassifier(),
]


def sizes(model, values=(4, 1, 7, 4)):
    name = "max_iter" if "Hist" in type(model).__name__ else "n_estimators"
    return [clone(model).set_params(**{name: value}) for value in values]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_one_fit_gives_every_size(agreement, model):
    classes = is_classifier(model)
    y = np.array(list("cab"))[np.digitize(Y, [-1, 1])] if classes else Y
    data = check_dataset(X, y, classes=classes)
    for output in ["labels", "probabilities"] if classes else ["values"]:
        assert agreement(staged, sizes(model), data, output, count=2, atol=1e-12) == 1


def test_behind_a_pipeline_with_missing_values_and_weights(agreement):
    data = check_dataset(np.where(X > 1, np.nan, X), Y, classes=False, sample_weight=X[:, 1] ** 2)
    models = [make_pipeline(StandardScaler(), m) for m in sizes(ensemble.RandomForestRegressor())]
    assert agreement(staged, models, data, count=2) == 1


def test_it_steps_aside(agreement):
    class Mine(ensemble.RandomForestRegressor):
        pass

    models = [
        *sizes(Mine()),
        *sizes(XGBRegressor(booster="dart")),
        *sizes(LGBMRegressor(num_round=3)),
    ]
    models += [ensemble.ExtraTreesRegressor(size, max_depth=size) for size in (2, 3)]
    assert agreement(staged, models, check_dataset(X, Y, classes=False)) == 0
