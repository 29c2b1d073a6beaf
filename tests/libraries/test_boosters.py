"""XGBoost, LightGBM and CatBoost: aliases, seeds, classes, callbacks and copies."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import config_context
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from xgboost import XGBClassifier, XGBRegressor

import biasvar as bv
from biasvar.data.dataset import check_dataset
from biasvar.data.fingerprint import same_model
from biasvar.data.learner import Learner
from biasvar.data.libraries.lightgbm import alias_table
from biasvar.models.averages import bag_of
from biasvar.models.changes import changes
from biasvar.models.parameters import resolve, with_parameters

pytestmark = pytest.mark.filterwarnings("ignore")

X, Y = bv.worlds.friedman(5).sample(160, 0)
DATA, ROWS = check_dataset(X, Y, classes=False), np.arange(120)
EVAL = {"eval_set": [(X[120:], Y[120:])]}
QUICK = {"fits": 6, "n_jobs": 1}
FEW = {"n_estimators": 4}


def predictions(model, seed=0, data=DATA):
    return Learner(model).fit_rows(data, ROWS, seed).predict(data.X, "values")


@pytest.mark.parametrize(
    ("kind", "given", "swept", "value"),
    [
        (LGBMRegressor, {"min_data_in_leaf": 5}, "min_child_samples", 40),
        (LGBMRegressor, {"min_data": 5}, "min_samples_leaf", 40),
        (LGBMRegressor, {"min_data_per_leaf": 5}, "min_child_samples", 40),
        (LGBMRegressor, {"lambda_l2": 1}, "reg_lambda", 50),
        (LGBMRegressor, {"l2_regularization": 1}, "lambda_l2", 50),
        (LGBMRegressor, {"eta": 0.3}, "learning_rate", 0.8),
        (LGBMRegressor, {"num_iterations": 3}, "n_estimators", 9),
        (LGBMRegressor, {"num_boost_round": 3}, "n_estimators", 9),
        (LGBMRegressor, {"application": "l2"}, "objective", "l1"),
        (LGBMRegressor, {}, "max_bin", 4),
        (XGBRegressor, {"eta": 0.3}, "learning_rate", 0.8),
        (XGBRegressor, {"learning_rate": 0.3}, "eta", 0.8),
        (XGBRegressor, {"min_split_loss": 0}, "gamma", 200),
        (XGBRegressor, {"reg_lambda": 1}, "lambda", 50),
        (CatBoostRegressor, {"max_depth": 4}, "depth", 1),
        (CatBoostRegressor, {"reg_lambda": 1}, "l2_leaf_reg", 50),
        (CatBoostRegressor, {"objective": "RMSE"}, "loss_function", "MAE"),
        (CatBoostRegressor, {}, "iterations", 9),
    ],
)
def test_aliases_are_one_parameter(kind, given, swept, value):
    model = make_pipeline(kind(**FEW, **given))
    changed = predictions(with_parameters(model, {resolve(model, swept): value}))
    plain = kind(**({} if swept == "iterations" else FEW) | {swept: value})
    assert changed == pytest.approx(predictions(make_pipeline(plain)))
    assert changed != pytest.approx(predictions(model))


def test_a_sweep_over_an_alias():
    def losses(**given):
        model = LGBMRegressor(**FEW, **given)
        return bv.sweep(model, "min_child_samples", [2, 10, 40], X, Y, **QUICK).table["loss"]

    assert losses(min_data_in_leaf=5).tolist() == pytest.approx(losses().tolist())
    assert losses().nunique() == 3


def test_a_sweep_over_what_a_search_chooses_is_refused():
    search = GridSearchCV(LGBMRegressor(), {"min_data_in_leaf": [5, 9]})
    with pytest.raises(bv.BiasvarError, match="chooses 'min_child_samples' itself"):
        bv.sweep(search, "min_child_samples", [2, 10], X, Y)


def test_lightgbm_still_lists_its_aliases_with_the_main_name_first():
    assert alias_table()["eta"] == ("learning_rate", "eta", "shrinkage_rate")
    assert alias_table()["n_estimators"][-1] == "n_estimators"


@pytest.mark.parametrize(
    "model",
    [
        LGBMRegressor(**FEW, subsample=0.5, subsample_freq=1, bagging_seed=1),
        LGBMRegressor(**FEW, subsample=0.5, subsample_freq=1, bagging_fraction_seed=1),
        LGBMRegressor(**FEW, colsample_bytree=0.4, feature_fraction_seed=1),
        LGBMRegressor(**FEW, extra_trees=True, extra_seed=1, random_seed=2),
        XGBRegressor(**FEW, subsample=0.5, seed=1),
        CatBoostRegressor(**FEW, random_state=1),
    ],
)
def test_every_seed_follows_ours(model):
    assert (predictions(model, 1) == predictions(model, 1)).all()
    assert (predictions(model, 1) != predictions(model, 2)).any()


@pytest.mark.parametrize("absent", [0, 1, 2])
@pytest.mark.parametrize(
    "model",
    [
        XGBClassifier(**FEW, objective="multi:softprob", num_class=3),
        XGBClassifier(**FEW, objective="multi:softmax", num_class=3),
        XGBClassifier(**FEW, objective="multi:softprob"),
        XGBClassifier(**FEW, num_class=3),
        LGBMClassifier(**FEW, objective="multiclass", num_class=3, learning_rate=0.5),
        LGBMClassifier(**FEW, num_classes=3, learning_rate=0.5),
        CatBoostClassifier(**FEW, loss_function="MultiClass", classes_count=3, learning_rate=1),
        CatBoostClassifier(**FEW, class_names=[2, 0, 1], learning_rate=1),
        CatBoostClassifier(**FEW, class_weights=[1, 2, 1], learning_rate=1),
    ],
)
def test_probabilities_stay_with_their_labels_where_a_class_is_missing(model, absent):
    y = np.digitize(X[:, 0], [1 / 3, 2 / 3])
    rows = np.flatnonzero(y != absent)
    fitted = Learner(model).fit_rows(check_dataset(X, y, classes=True), rows, 0)
    chances = fitted.predict(X[rows], "probabilities")
    assert chances.sum(axis=1) == pytest.approx(1)
    assert (chances.argmax(axis=1) == y[rows]).mean() > 0.95
    assert (fitted.predict(X[rows], "labels")[:, 0] == chances.argmax(axis=1)).all()


def test_each_fit_has_its_own_callbacks(capfd):
    history, model = {}, LGBMRegressor(learning_rate=0.6, min_child_samples=3)
    callbacks = [
        *(
            lightgbm.early_stopping(3),
            lightgbm.log_evaluation(),
            lightgbm.record_evaluation(history),
        )
    ]
    before = pickle.dumps(callbacks)
    data = check_dataset(X, Y, classes=False, fit_params={**EVAL, "callbacks": callbacks})
    sets, learner = [ROWS[i : i + 60] for i in range(0, 60, 10)], Learner(model)
    with ThreadPoolExecutor(3) as threads:
        fits = list(threads.map(lambda rows: learner.fit_rows(data, rows, 0).model, sets))
    assert capfd.readouterr() == ("", "")
    assert pickle.dumps(callbacks) == before
    for rows, fit in zip(sets, fits, strict=True):
        stop = [lightgbm.early_stopping(3)]
        alone = learner.fresh(0).fit(X[rows], Y[rows], **EVAL, callbacks=stop)
        assert fit.best_iteration_ == alone.best_iteration_ < 100


def test_a_fitted_models_early_stopping_starts_over():
    def build():
        return XGBRegressor(callbacks=[xgboost.callback.EarlyStopping(rounds=2)], n_jobs=1)

    data = check_dataset(X, Y, classes=False, fit_params=EVAL)
    used = build().fit(X, Y, **EVAL, verbose=False)
    assert predictions(used, data=data) == pytest.approx(predictions(build(), data=data))


def test_an_eval_set_prints_nothing(capfd):
    model, options = XGBRegressor(**FEW), {"X": X[:120], "y": Y[:120], **QUICK}
    results = [
        bv.decompose(model, fit_params=EVAL, **options),
        bv.decompose(GridSearchCV(model, {}, cv=2), fit_params=EVAL, **options),
        bv.decompose(
            make_pipeline(model), fit_params={"xgbregressor__eval_set": EVAL["eval_set"]}, **options
        ),
    ]
    with config_context(enable_metadata_routing=True):
        routed = make_pipeline(XGBRegressor(**FEW).set_fit_request(eval_set=True))
        results.append(bv.decompose(routed, fit_params=EVAL, **options))
    assert capfd.readouterr() == ("", "")
    assert not any(result.warnings for result in results)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: lambda: model,
        lambda model: make_pipeline(FunctionTransformer(), model),
    ],
)
def test_the_code_of_every_change_to_a_fitted_catboost_with_categories_runs(wrap, tmp_path):
    frame = pd.DataFrame({"a": X[:, 0], "kind": np.where(X[:, 3] > 0.5, "u", "v")})
    cats = CatBoostRegressor(**FEW, cat_features=["kind"], silent=True, train_dir=str(tmp_path))
    model = wrap(cats.set_params(thread_count=1).fit(frame, Y))
    learner = Learner(model)
    candidates = [*changes(learner), bag_of(learner, 2, DATA)]
    assert len(candidates) == 5
    for candidate in candidates:
        exec(candidate.code, names := {"model": model})
        assert same_model(names["better"], candidate.model) or candidate.kind == "bagging"
        assert Learner(names["better"].fit(frame, Y)).task == "regressor"


def test_a_copy_around_catboost_keeps_the_wrappers_own_settings():
    model = make_pipeline(
        FunctionTransformer(), CatBoostRegressor(ignored_features=[0]), verbose=True
    )
    copy = Learner(model.set_output(transform="pandas")).template
    assert copy.verbose
    assert isinstance(copy[0].fit_transform(pd.DataFrame(X).add_prefix("x")), pd.DataFrame)
    assert copy[-1] is not model[-1]


def test_boosting_on_from_a_given_model_is_named():
    start = LGBMRegressor(**FEW, verbose=-1, n_jobs=1).fit(X, Y)
    result = bv.decompose(LGBMRegressor(**FEW), X, Y, fit_params={"init_model": start}, **QUICK)
    assert result.warnings[0].startswith("The init_model in fit_params is never refitted")


def test_a_search_chooses_a_parameter_under_all_its_aliases():
    with pytest.raises(bv.BiasvarError, match="chooses 'learning_rate' itself"):
        resolve(GridSearchCV(XGBRegressor(), {"eta": [0.1, 0.3]}), "learning_rate")
    search = GridSearchCV(CatBoostRegressor(iterations=2), {"max_depth": [2]}, cv=2)
    every = [change.model for change in changes(Learner(search))]
    assert any(len(model.param_grid["max_depth"]) > 1 for model in every)
    assert not any("depth" in model.estimator.get_params() for model in every)
