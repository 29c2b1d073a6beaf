"""What runs in scikit-learn's `cross_validate` runs here, and gives the same predictions."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as with_sampler
from lightgbm import LGBMRegressor
from sklearn import config_context, ensemble, model_selection
from sklearn.base import BaseEstimator, RegressorMixin, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import RFE, RFECV, SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import (
    LassoCV,
    LinearRegression,
    LogisticRegression,
    RANSACRegressor,
    Ridge,
)
from sklearn.metrics import f1_score, get_scorer, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    RandomizedSearchCV,
    TunedThresholdClassifierCV,
    cross_validate,
)
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor, RegressorChain
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

import biasvar as bv
from biasvar.data.dataset import check_dataset
from biasvar.data.fingerprint import same_model
from biasvar.data.learner import Learner
from biasvar.models import Bagged, Blend

pytestmark = pytest.mark.filterwarnings("ignore")

X, Y = bv.worlds.friedman(5).sample(100, 0)
X = pd.DataFrame(X, columns=list("abcde"))
WEIGHTS, GROUPS = 0.2 + 3 * X["a"].to_numpy() ** 2, np.arange(100) // 4
TRAIN, TEST = np.arange(80), np.arange(80, 100)
QUICK = {"fits": 6, "n_jobs": 1}
BY_GROUP, SEED = GroupKFold(2), {"random_state": 0}


def forest():
    return ensemble.RandomForestRegressor(2, **SEED)


def trees():
    return ensemble.ExtraTreesClassifier(2, min_samples_leaf=5, **SEED)


def cats(kind=CatBoostRegressor):
    return kind(iterations=3, verbose=0, thread_count=1, allow_writing_files=False)


def target(model):
    is_multiple = isinstance(model, (MultiOutputRegressor, RegressorChain))
    return (Y > 15) * 1 if is_classifier(model) else np.c_[Y, Y[::-1]] if is_multiple else Y


def asking(model, weighted=True):
    return model.set_fit_request(sample_weight=weighted)


def scorer(name):
    return get_scorer(name).set_score_request(sample_weight=True)


def ours(model, **options):
    data = check_dataset(X, target(model), classes=is_classifier(model), **options)
    fitted = Learner(model, keep_seed=True).fit_rows(data, TRAIN, 0).model
    return getattr(fitted, "predict_proba", fitted.predict)(X.iloc[TEST]), fitted.predict(X)


def theirs(model, **params):
    [fitted] = cross_validate(
        model,
        X,
        target(model),
        cv=[(TRAIN, TEST)],
        params=params,
        scoring=lambda *_: 0,
        return_estimator=True,
        error_score="raise",
    )["estimator"]
    return getattr(fitted, "predict_proba", fitted.predict)(X.iloc[TEST]), fitted.predict(X)


def assert_same(a, b):
    for one, other in zip(a, b, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-7)


# Each with the keywords under which scikit-learn takes the weights, or the groups, without routing.
UNROUTED = {
    "grid of forests": (
        GridSearchCV(forest(), {"max_depth": [2, 4]}, cv=BY_GROUP),
        "sample_weight groups",
    ),
    "random search of a pipeline": (
        RandomizedSearchCV(
            make_pipeline(
                PCA(), "passthrough", LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1)
            ),
            {"pca__n_components": [4]},
            n_iter=1,
            cv=2,
        ),
        "lgbmregressor__sample_weight",
    ),
    "halving of boosting": (
        model_selection.HalvingGridSearchCV(
            ensemble.GradientBoostingRegressor(n_estimators=3, **SEED), {}, cv=BY_GROUP, **SEED
        ),
        "sample_weight groups",
    ),
    "grid of a stack": (
        GridSearchCV(ensemble.StackingClassifier([("a", trees()), ("b", "drop")], cv=2), {}, cv=2),
        "sample_weight",
    ),
    "RFE of CatBoost": (RFE(cats(), n_features_to_select=4), "sample_weight"),
    "RFECV as a step": (
        make_pipeline(RFECV(forest(), min_features_to_select=4, cv=BY_GROUP), Ridge()),
        "ridge__sample_weight rfecv__groups",
    ),
    "selection by XGBoost": (
        make_pipeline(SelectFromModel(XGBClassifier(n_estimators=2, n_jobs=1)), trees()),
        "extratreesclassifier__sample_weight",
    ),
    "calibrated pipeline": (
        CalibratedClassifierCV(make_pipeline(StandardScaler(), trees()), cv=2),
        "sample_weight extratreesclassifier__sample_weight",
    ),
    "target of a vote": (
        TransformedTargetRegressor(
            ensemble.VotingRegressor([("a", forest()), ("b", "drop"), ("c", cats())]),
            transformer=StandardScaler(),
        ),
        "sample_weight",
    ),
    "outputs of AdaBoost": (
        MultiOutputRegressor(ensemble.AdaBoostRegressor(n_estimators=2, **SEED)),
        "sample_weight",
    ),
    "chain of XGBoost": (RegressorChain(XGBRegressor(n_estimators=2, n_jobs=1)), "sample_weight"),
    "columns and a bag": (
        make_pipeline(
            make_column_transformer((PCA(1), ["a", "b"]), ("drop", ["e"]), remainder="passthrough"),
            ensemble.BaggingRegressor(n_estimators=2, **SEED),
        ),
        "baggingregressor__sample_weight",
    ),
    "union with a frozen step": (
        make_pipeline(
            FeatureUnion(
                [("a", FrozenEstimator(PCA(2).fit(X))), ("b", "drop"), ("c", "passthrough")]
            ),
            ensemble.AdaBoostClassifier(n_estimators=2, **SEED),
        ),
        "adaboostclassifier__sample_weight",
    ),
    "RANSAC of a pipeline": (
        RANSACRegressor(make_pipeline(Ridge()), min_samples=0.8, max_trials=2, **SEED),
        "",
    ),
    "SMOTE": (with_sampler(SMOTE(**SEED), trees()), ""),
    "threshold of AdaBoost": (
        FixedThresholdClassifier(ensemble.AdaBoostClassifier(n_estimators=2, **SEED)),
        "",
    ),
}
# Each builds the model as a user would, and with the requests that scikit-learn needs.
ROUTED = {
    "one against the rest": lambda ask, _: OneVsRestClassifier(ask(trees())),
    "one against one": lambda ask, _: OneVsOneClassifier(
        ask(ensemble.HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=3))
    ),
    "RFECV": lambda ask, score: RFECV(ask(Ridge()), cv=BY_GROUP, scoring=score("r2")),
    "tuned threshold": lambda ask, score: TunedThresholdClassifierCV(
        ask(XGBClassifier(n_estimators=2, n_jobs=1)), scoring=score("f1"), cv=BY_GROUP, thresholds=9
    ),
    "LassoCV": lambda ask, _: make_pipeline(
        ask(StandardScaler(), False), ask(LassoCV(cv=BY_GROUP))
    ),
    "search of LassoCV": lambda ask, score: GridSearchCV(
        ask(LassoCV(cv=BY_GROUP, eps=0.1)), {"tol": [0.1]}, cv=BY_GROUP, scoring=score("r2")
    ),
    "vote of pipelines": lambda ask, _: ensemble.VotingRegressor(
        [("a", make_pipeline(ask(StandardScaler(), False), ask(Ridge()))), ("b", ask(forest()))]
    ),
    "calibrated vote": lambda ask, _: ask(
        CalibratedClassifierCV(
            ensemble.VotingClassifier([("a", ask(LogisticRegression()))], voting="soft"),
            cv=BY_GROUP,
        )
    ),
}


def unasked(name):
    return ROUTED[name](lambda model, *_: model, str)


@pytest.mark.parametrize("name", UNROUTED)
def test_wrappers_predict_as_in_cross_validate(name):
    model, keywords = UNROUTED[name]
    params = {k: GROUPS if k.endswith("groups") else WEIGHTS for k in keywords.split()}
    expected = theirs(model, **params)
    assert_same(ours(model, sample_weight=WEIGHTS, groups=GROUPS), expected)
    assert_same(ours(model, fit_params=params), expected)
    with config_context(enable_metadata_routing=True):
        assert_same(ours(model, sample_weight=WEIGHTS, groups=GROUPS), expected)
    assert bool(Learner(model).weight_keyword) == bool(keywords)


@pytest.mark.parametrize("name", ROUTED)
def test_weights_and_groups_reach_what_only_routing_reaches(name):
    options = {"sample_weight": WEIGHTS, "groups": GROUPS}
    with config_context(enable_metadata_routing=True):
        model = ROUTED[name](asking, scorer)
        params = options if "GroupKFold" in repr(model) else {"sample_weight": WEIGHTS}
        expected = theirs(model, **params)
        assert_same(ours(model, **options), expected)
        assert_same(ours(model, fit_params=params), expected)
        assert_same(ours(unasked(name), **options), expected)
    assert_same(ours(unasked(name), **options), expected)


def test_a_request_that_the_user_set_holds():
    with config_context(enable_metadata_routing=True):
        for scaler, ridge, params in [
            (True, False, {"sample_weight": WEIGHTS}),
            (False, "other", {"other": 1 / WEIGHTS}),
        ]:
            model = make_pipeline(asking(StandardScaler(), scaler), asking(Ridge(9), ridge))
            given = {k: v for k, v in params.items() if k != "sample_weight"}
            assert_same(
                ours(model, sample_weight=WEIGHTS, fit_params=given), theirs(model, **params)
            )


def test_groups_reach_a_splitter_that_scikit_learn_cannot_route_to():
    folds = list(BY_GROUP.split(TRAIN, groups=GROUPS[TRAIN]))
    for build in (
        lambda cv: CalibratedClassifierCV(cats(CatBoostClassifier), cv=cv),
        lambda cv: ensemble.StackingRegressor([("a", forest())], cv=cv),
    ):
        grouped = ours(build(BY_GROUP), sample_weight=WEIGHTS, groups=GROUPS)
        assert_same(grouped, theirs(build(folds), sample_weight=WEIGHTS))


@pytest.mark.parametrize("name", [*UNROUTED, *ROUTED])
def test_wrappers_decompose(name):
    model = UNROUTED[name][0] if name in UNROUTED else unasked(name)
    with config_context(transform_output="pandas"):
        result = bv.decompose(
            model, X, target(model), sample_weight=WEIGHTS, groups=GROUPS, **QUICK
        )
    is_unweighted = name in ("SMOTE", "threshold of AdaBoost", "RANSAC of a pipeline")
    assert ["only the loss is weighted" in text for text in result.warnings] == [
        True
    ] * is_unweighted


@pytest.mark.parametrize(
    "model",
    [
        GridSearchCV(ensemble.ExtraTreesRegressor(2), {"max_depth": [1]}, cv=2),
        make_pipeline(FrozenEstimator(PCA(2).fit(X)), Ridge()),
        ensemble.VotingRegressor([("a", make_pipeline("passthrough", Ridge(99))), ("b", "drop")]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_wrappers_are_diagnosed_and_every_remedy_builds_its_model(model):
    diagnosis = bv.diagnose(model, X, Y, sample_weight=WEIGHTS, **QUICK)
    assert not diagnosis.untried
    fitted = [r for r in (*diagnosis.remedies, *diagnosis.tried) if r.model is not None]
    assert any(remedy.same_family for remedy in fitted)
    for remedy in fitted:
        exec(remedy.code, names := {"model": model})
        assert same_model(names["better"], remedy.model)


def test_remedies_under_routing_are_as_under_the_default_settings():
    def gains(ask):
        model = make_pipeline(ask(StandardScaler(), False), ask(LinearRegression()))
        diagnosis = bv.diagnose(model, X, Y, sample_weight=WEIGHTS, shortcuts=False, **QUICK)
        assert not diagnosis.untried
        bag, blend = Bagged(model, 3), Blend([model, make_pipeline(StandardScaler(), cats())])
        losses = (bv.decompose(m, X, Y, sample_weight=WEIGHTS, **QUICK).loss for m in (bag, blend))
        return [r.gain.value for r in diagnosis.remedies] + [loss.value for loss in losses]

    expected = gains(lambda model, *_: model)
    with config_context(enable_metadata_routing=True):
        assert gains(asking) == pytest.approx(expected)


def test_a_keyword_for_the_model_reaches_it_behind_added_features():
    diagnosis = bv.diagnose(Ridge(), X, Y, fit_params={"sample_weight": WEIGHTS}, **QUICK)
    assert not diagnosis.untried
    assert "add_features" in {remedy.kind for remedy in (*diagnosis.remedies, *diagnosis.tried)}


def boosted(kind=XGBClassifier):
    return kind(n_estimators=2, n_jobs=1)


@pytest.mark.parametrize(
    "model",
    [
        TunedThresholdClassifierCV(
            ensemble.VotingClassifier([("a", boosted())], voting="soft"),
            scoring=make_scorer(f1_score, pos_label=5),
            cv=2,
            thresholds=9,
        ),
        GridSearchCV(
            OneVsRestClassifier(boosted()),
            {"estimator__gamma": [1e9, 0]},
            scoring=make_scorer(f1_score, labels=[5], average="macro"),
            cv=2,
        ),
        make_pipeline(
            SelectFromModel(boosted(XGBRegressor)), LogisticRegression(class_weight={2: 1, 5: 3})
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_settings_that_name_a_label_hold_around_xgboost(model):
    y = np.where(Y > 17, 5, 2)
    data = check_dataset(X, y, classes=True)
    fitted = Learner(model, keep_seed=True).fit_rows(data, np.arange(100), 0)
    expected = model.fit(X, y).predict(X)
    np.testing.assert_array_equal(data.classes[fitted.predict(X, "labels")[:, 0]], expected)


@pytest.mark.parametrize(
    "grid", [{"logging_level": ["Silent"]}, {"random_state": [1, 2]}, {"thread_count": [-1]}]
)
def test_a_grid_may_set_what_a_study_sets_too(grid, capfd):
    model = GridSearchCV(CatBoostRegressor(iterations=2), grid, cv=2)
    fitted = Learner(model).fit_rows(check_dataset(X, Y, classes=False), TRAIN, 0).model
    assert fitted.best_estimator_.get_params()["thread_count"] == 1
    assert capfd.readouterr().out == ""


class Unusual(RegressorMixin, BaseEstimator):
    def __init__(self, verbose="info"):
        self.verbose = verbose

    def fit(self, X, y):
        self.log_ = {"level": ["quiet", "info"].index(self.verbose), "model": self}
        self.inner_ = Ridge().fit(X, y)
        return self

    def predict(self, X):
        return self.inner_.predict(X)


def test_a_model_whose_verbose_is_a_word_and_that_refers_to_itself():
    assert_same(ours(Unusual().fit(X, Y)), theirs(Ridge()))


class GroupMeans(RegressorMixin, BaseEstimator):
    """With an array for y, pandas would pair it with the wrong rows and say nothing."""

    def fit(self, X, y):
        self.means_ = pd.Series(y).groupby(X["d"] > 0.5).mean()
        return self

    def predict(self, X):
        return (X["d"] > 0.5).map(self.means_)


class ByName(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.inner_ = Ridge().fit(X, y[["u", "v"]])
        return self

    def predict(self, X):
        return self.inner_.predict(X)


@pytest.mark.parametrize(
    ("model", "y"), [(GroupMeans(), pd.Series(Y)), (ByName(), pd.DataFrame({"u": Y, "v": -Y}))]
)
def test_a_pandas_y_stays_pandas(model, y):
    rows = np.arange(99, 19, -1)
    fitted = Learner(model).fit_rows(check_dataset(X, y, classes=False), rows, 0)
    expected = model.fit(X.iloc[rows], y.iloc[rows]).predict(X)
    np.testing.assert_allclose(
        fitted.predict(X, "values"), np.reshape(np.array(expected), (100, -1))
    )
