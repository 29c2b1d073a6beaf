"""Where it is cheap, a purpose is checked against what the model does with useless features."""

import pickle

import numpy as np
import pytest
import torch
from catboost import CatBoostClassifier, CatBoostRegressor
from imblearn import combine, over_sampling, under_sampling
from imblearn import ensemble as balanced
from imblearn.pipeline import make_pipeline as sampled
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import stats
from sklearn import ensemble, linear_model, naive_bayes, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import RFECV
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import f1_score, fbeta_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    HalvingGridSearchCV,
    RandomizedSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier as Tree
from sklearn.tree import DecisionTreeRegressor
from skorch import NeuralNetBinaryClassifier, NeuralNetClassifier, NeuralNetRegressor
from torch import nn
from xgboost import XGBClassifier, XGBRegressor

from biasvar.data.purposes import Purpose, purpose_of
from biasvar.models.ensembles import Bagged, Blend
from biasvar.stats.losses import LOSSES
from biasvar.stats.objectives import Pinball, Tweedie

pytestmark = pytest.mark.filterwarnings("ignore")

Logistic, Quantile = linear_model.LogisticRegression, linear_model.QuantileRegressor
Boosting = ensemble.HistGradientBoostingRegressor
ABSOLUTE, POISSON = LOSSES["absolute"], LOSSES["poisson"]
TWO, THREE, WORDS = {0: 160, 1: 40}, {0: 120, 1: 60, 2: 20}, {"no": 160, "yes": 40}
EVEN, UPPER = Tree(class_weight="balanced"), Quantile(quantile=0.9)
MAPE = "neg_mean_absolute_percentage_error"
F2 = make_scorer(fbeta_score, beta=2)


def of_classes(model, rows=TWO, **fit_params):
    return purpose_of(model, np.array([*rows]), np.array([*rows.values()], float), fit_params)


def of_numbers(model):
    return purpose_of(model, None, None, {})


def odds(model, **fit_params):
    purpose = of_classes(model, **fit_params)
    return purpose.class_weights[1] / purpose.class_weights[0]


def lightgbm(**settings):
    return LGBMClassifier(n_estimators=20, learning_rate=0.5, verbose=-1, n_jobs=1, **settings)


def xgboost(**settings):
    return XGBClassifier(n_estimators=20, learning_rate=0.5, n_jobs=1, **settings)


def catboost(**settings):
    quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
    return CatBoostClassifier(20, 0.5, 1, 0, bootstrap_type="No", **quiet, **settings)


def name(value):
    return type(value).__name__ if hasattr(value, "fit") else ""


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (Logistic(), TWO),
        (Logistic(class_weight="balanced"), THREE),
        (Logistic(class_weight={"yes": 3}), WORDS),
        (Tree(class_weight={0: 1, 1: 2, 2: 7}), THREE),
        (ensemble.ExtraTreesClassifier(3, class_weight="balanced_subsample"), TWO),
        (ensemble.HistGradientBoostingClassifier(max_iter=1, class_weight={1: 3}), {1: 99, 2: 30}),
        (naive_bayes.GaussianNB(priors=[0.3, 0.7]), TWO),
        (naive_bayes.MultinomialNB(fit_prior=False), THREE),
        (naive_bayes.MultinomialNB(fit_prior=False, class_prior=[0.6, 0.4]), TWO),
        (LinearDiscriminantAnalysis(solver="lsqr", priors=np.array([0.4, 0.6])), TWO),
        (lightgbm(scale_pos_weight=3), WORDS),
        (lightgbm(scale_pos_weight=3), THREE),
        (lightgbm(scale_pos_weight=3, objective="cross_entropy"), TWO),
        (lightgbm(scale_pos_weight=3, application="ova"), THREE),
        (lightgbm(unbalanced_sets="true"), TWO),
        (lightgbm(is_unbalance=True), {0: 40, 1: 160}),
        (lightgbm(is_unbalance=True), THREE),
        (lightgbm(is_unbalance=True, objective="multiclassova"), THREE),
        (lightgbm(is_unbalance=True, class_weight={"no": 2, "yes": 1}), WORDS),
        (xgboost(scale_pos_weight=3), TWO),
        (xgboost(scale_pos_weight=3), THREE),
        (xgboost(class_weight="balanced"), TWO),
        (catboost(scale_pos_weight=3), WORDS),
        (catboost(class_weights=[1, 2, 7]), THREE),
        (catboost(class_weights={"yes": 3, "no": 1}), WORDS),
        (catboost(class_weights=[3, 1], class_names=["yes", "no"]), WORDS),
        (catboost(auto_class_weights="Balanced"), THREE),
        (catboost(auto_class_weights="SqrtBalanced"), TWO),
        (sampled(over_sampling.SMOTE(), DummyClassifier()), WORDS),
        (sampled(over_sampling.SMOTE(sampling_strategy="minority"), DummyClassifier()), THREE),
        (sampled(over_sampling.SMOTE(sampling_strategy=0.5), EVEN), TWO),
        (sampled(over_sampling.SMOTE(), Tree(class_weight={1: 2})), TWO),
        (sampled(under_sampling.RandomUnderSampler(sampling_strategy={0: 70}), Tree()), THREE),
        (
            sampled(
                over_sampling.RandomOverSampler(sampling_strategy=0.4),
                "passthrough",
                under_sampling.RandomUnderSampler(sampling_strategy=0.8),
                DummyClassifier(),
            ),
            TWO,
        ),
        (balanced.BalancedRandomForestClassifier(3, sampling_strategy=0.5), TWO),
        (balanced.BalancedRandomForestClassifier(3, class_weight="balanced"), TWO),
        (balanced.BalancedBaggingClassifier(n_estimators=3, bootstrap=False), WORDS),
        (ensemble.BaggingClassifier(Tree(class_weight={0: 1, 1: 3}), 2, bootstrap=False), WORDS),
        (
            ensemble.VotingClassifier(
                [("a", EVEN), ("b", Tree(class_weight={0: 1, 1: 4})), ("c", "drop")], voting="soft"
            ),
            WORDS,
        ),
        (ensemble.StackingClassifier([("a", EVEN)], cv=2), TWO),
        (ensemble.StackingClassifier([("a", Tree())], Tree(class_weight={1: 3}), cv=2), WORDS),
        (CalibratedClassifierCV(EVEN, cv=2), TWO),
        (OneVsRestClassifier(EVEN), THREE),
        (OneVsRestClassifier(Tree(class_weight={0: 1, 1: 5})), THREE),
        (OneVsRestClassifier(Tree(class_weight={0: 1, 1: 5})), WORDS),
    ],
    ids=name,
)
def test_the_weights_are_those_that_the_library_applies(model, rows):
    purpose, counts = of_classes(model, rows), np.array([*rows.values()])
    weights = np.ones(len(rows)) if purpose is None else purpose.class_weights
    X, y = np.ones((counts.sum(), 1)), np.repeat([*rows], counts)
    if isinstance(model, (CatBoostClassifier, LGBMClassifier, naive_bayes.GaussianNB)):
        X[2::2] = 0  # they need something to split on, however little it tells
    shares = model.fit(X, y).predict_proba(X).mean(axis=0)
    shares /= shares.sum()  # LightGBM's one against the rest doesn't
    found = dict(zip(model.classes_, shares, strict=True))
    assert [found[c] for c in rows] == pytest.approx(weights * counts / counts.sum(), abs=0.003)


@pytest.mark.parametrize(
    ("model", "loss"),
    [
        (UPPER, Pinball(0.9)),
        (Quantile(), ABSOLUTE),
        (linear_model.PoissonRegressor(), POISSON),
        (linear_model.GammaRegressor(), Tweedie(2)),
        (linear_model.TweedieRegressor(power=1), POISSON),
        (linear_model.TweedieRegressor(power=1.3), Tweedie(1.3)),
        (linear_model.SGDRegressor(loss="epsilon_insensitive", epsilon=0), ABSOLUTE),
        (svm.LinearSVR(), ABSOLUTE),
        (svm.SVR(epsilon=0), ABSOLUTE),
        (DummyRegressor(strategy="quantile", quantile=0.2), Pinball(0.2)),
        (DecisionTreeRegressor(criterion="poisson"), POISSON),
        (ensemble.ExtraTreesRegressor(criterion="absolute_error"), ABSOLUTE),
        (ensemble.GradientBoostingRegressor(loss="quantile"), Pinball(0.9)),
        (Boosting(loss="quantile", quantile=0.1), Pinball(0.1)),
        (Boosting(loss="gamma"), Tweedie(2)),
        (LGBMRegressor(objective="MAE"), ABSOLUTE),
        (LGBMRegressor(objective="l2", application="poisson"), POISSON),
        (LGBMRegressor(objective="tweedie"), Tweedie(1.5)),
        (XGBRegressor(objective="reg:absoluteerror"), ABSOLUTE),
        (XGBRegressor(objective="reg:tweedie", tweedie_variance_power=1.2), Tweedie(1.2)),
        (CatBoostRegressor(loss_function="Quantile"), ABSOLUTE),
        (CatBoostRegressor(objective="Tweedie:variance_power=1.7"), Tweedie(1.7)),
        (NeuralNetRegressor(nn.Identity, criterion=nn.L1Loss), ABSOLUTE),
        (NeuralNetRegressor(nn.Identity, criterion=nn.PoissonNLLLoss(log_input=False)), POISSON),
        (make_pipeline(StandardScaler(), MultiOutputRegressor(UPPER)), Pinball(0.9)),
        (ensemble.BaggingRegressor(UPPER), Pinball(0.9)),
        (Blend([Bagged(UPPER), LGBMRegressor(objective="quantile")]), Pinball(0.9)),
        (ensemble.StackingRegressor([("a", Boosting())], UPPER), Pinball(0.9)),
        (TransformedTargetRegressor(linear_model.PoissonRegressor()), POISSON),
        (TransformedTargetRegressor(Quantile(), transformer=StandardScaler()), ABSOLUTE),
        (GridSearchCV(UPPER, {"alpha": [0, 1]}), Pinball(0.9)),
        (GridSearchCV(Boosting(), {"loss": ["poisson"], "max_depth": [2, 3]}), POISSON),
        (RandomizedSearchCV(UPPER, {"alpha": stats.loguniform(0.1, 1)}), Pinball(0.9)),
    ],
    ids=name,
)
def test_an_objective_selects_its_loss(model, loss):
    assert of_numbers(model).matches(Purpose("", loss))


@pytest.mark.parametrize(
    "model",
    [
        LGBMRegressor(objective="quantile", n_estimators=1, verbose=-1),
        LGBMRegressor(loss="quantile", alpha=0.2, n_estimators=1, verbose=-1),
        XGBRegressor(objective="reg:quantileerror", quantile_alpha=[0.8], n_estimators=1, n_jobs=1),
        CatBoostRegressor(
            1,
            1e-3,
            loss_function="Quantile:delta=0;alpha=0.7",
            allow_writing_files=False,
            silent=True,
        ),
        TransformedTargetRegressor(
            DummyRegressor(strategy="quantile", quantile=0.9), func=np.log, inverse_func=np.exp
        ),
        TransformedTargetRegressor(
            DummyRegressor(strategy="quantile", quantile=0.9),
            func=np.reciprocal,
            inverse_func=np.reciprocal,
        ),
    ],
    ids=name,
)
def test_the_quantile_is_the_one_that_the_model_predicts(model):
    X, y = np.arange(200.0)[:, None] % 2, np.linspace(1, 2, 200)
    quantile = of_numbers(model).loss.quantile
    assert model.fit(X, y).predict(X) == pytest.approx(1 + quantile, abs=0.01)


@pytest.mark.parametrize(
    "model",
    [
        linear_model.Ridge(),
        linear_model.RidgeCV(),
        linear_model.HuberRegressor(),
        linear_model.RANSACRegressor(),
        linear_model.TweedieRegressor(),
        linear_model.SGDRegressor(loss="epsilon_insensitive"),
        svm.SVR(),
        ensemble.GradientBoostingRegressor(loss="huber"),
        Boosting(scoring="neg_mean_absolute_error", early_stopping=True),
        LGBMRegressor(alpha=0.9, class_weight="balanced"),
        LGBMRegressor(objective=lambda y, p: (p - y, 1 + 0 * y)),
        XGBRegressor(objective="reg:quantileerror", quantile_alpha=[0.1, 0.9]),
        CatBoostRegressor(eval_metric="MAE"),
        NeuralNetRegressor(nn.Identity, criterion=nn.PoissonNLLLoss),
        ensemble.StackingRegressor([("a", UPPER)]),
        ensemble.VotingRegressor([("a", UPPER), ("b", Quantile(quantile=0.1))]),
        TransformedTargetRegressor(linear_model.GammaRegressor(), func=np.log, inverse_func=np.exp),
        TransformedTargetRegressor(
            linear_model.RidgeCV(scoring=MAPE), transformer=StandardScaler()
        ),
        GridSearchCV(UPPER, {"alpha": [0, 1], "quantile": [0.9, 0.8]}),
        GridSearchCV(UPPER, [{"alpha": [0, 1]}, {"quantile": [0.8]}]),
        RandomizedSearchCV(UPPER, {"quantile": stats.uniform(0.5, 0.4)}),
        object(),
        # The library refuses these, and says why when it is fitted.
        Quantile(quantile=90),
        Boosting(loss="quantile"),
        CatBoostRegressor(loss_function="Quantile:alpha=high"),
        GridSearchCV(UPPER, {"no_such": [1]}),
        GridSearchCV(UPPER, {}, scoring="no_such"),
    ],
    ids=name,
)
def test_these_regressors_state_no_purpose(model):
    assert of_numbers(model) is None


@pytest.mark.parametrize(
    "model",
    [
        Logistic(class_weight={0: 2, 1: 2}),
        linear_model.LogisticRegressionCV(),
        naive_bayes.ComplementNB(class_prior=[0.5, 0.5]),
        naive_bayes.GaussianNB(priors=[0.8, 0.2]),
        sampled(under_sampling.TomekLinks(), Logistic()),
        FixedThresholdClassifier(Logistic()),
        FixedThresholdClassifier(svm.LinearSVC(), threshold=0.2),
        ensemble.VotingClassifier([("a", EVEN), ("b", Logistic())]),
        GridSearchCV(EVEN, {"class_weight": ["balanced", None]}),
        GridSearchCV(Logistic(), {}, scoring=["f1", "recall"], refit=lambda results: 0),
        # The library refuses these.
        Logistic(class_weight="even"),
        Logistic(class_weight={"a": 2}),
        Logistic(class_weight={0: -1, 1: 1}),
        naive_bayes.GaussianNB(priors=[1.0]),
        sampled(over_sampling.SMOTE(sampling_strategy=0.1), Logistic()),
    ],
    ids=name,
)
def test_these_classifiers_state_no_purpose(model):
    assert of_classes(model) is None


@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        (GridSearchCV(EVEN, {}, scoring="f1"), "f1"),
        (GridSearchCV(EVEN, {}, scoring=["f1", "recall"], refit="recall"), "recall"),
        (GridSearchCV(EVEN, {}, scoring={"a": "f1", "b": F2}, refit="b"), F2),
        (HalvingGridSearchCV(EVEN, {}, scoring=F2), F2),
        (linear_model.LogisticRegressionCV(scoring="roc_auc", class_weight="balanced"), "roc_auc"),
        (linear_model.RidgeClassifierCV(scoring="f1"), "f1"),
        (RFECV(Logistic(), scoring="f1"), "f1"),
        (TunedThresholdClassifierCV(GridSearchCV(EVEN, {}, scoring="f1")), "balanced_accuracy"),
        (sampled(over_sampling.SMOTE(), GridSearchCV(EVEN, {}, scoring="f1")), "f1"),
        (LGBMRegressor(objective="mape"), MAPE),
        (CatBoostRegressor(loss_function="MAPE"), MAPE),
        (XGBRegressor(objective="reg:squaredlogerror"), "neg_mean_squared_log_error"),
    ],
    ids=name,
)
def test_the_outermost_metric_wins(model, scoring):
    purpose = of_numbers(model) if "Regressor" in name(model) else of_classes(model)
    assert (purpose.scoring, purpose.loss, purpose.class_weights) == (scoring, None, None)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (NeuralNetClassifier(nn.Identity, criterion__weight=torch.tensor([1.0, 3])), 3),
        (NeuralNetClassifier(nn.Identity, criterion=nn.NLLLoss(torch.tensor([2.0, 1]))), 0.5),
        (NeuralNetBinaryClassifier(nn.Identity, criterion__pos_weight=torch.tensor([3.0])), 3),
        (sampled(combine.SMOTEENN(), Logistic()), 4),
        (sampled(combine.SMOTETomek(smote=over_sampling.SMOTE(sampling_strategy=0.5)), Tree()), 2),
        (balanced.EasyEnsembleClassifier(), 4),
        (balanced.RUSBoostClassifier(), 4),
        (
            balanced.BalancedRandomForestClassifier(
                class_weight="balanced_subsample", bootstrap=True
            ),
            4,
        ),
        (linear_model.LogisticRegressionCV(class_weight="balanced"), 4),
        (FrozenEstimator(Tree(class_weight={1: 3}).fit([[0], [1]], [0, 1])), 3),
        (GridSearchCV(Pipeline([("m", Tree())]), {"m": [EVEN, lightgbm(is_unbalance=True)]}), 4),
    ],
    ids=name,
)
def test_other_weights(model, expected):
    assert odds(model) == pytest.approx(expected)


def test_weights_that_fit_is_given():
    assert odds(object(), class_weight={1: 3}) == pytest.approx(3)
    assert odds(Pipeline([("net", object())]), net__class_weight={0: 2, 1: 1}) == pytest.approx(0.5)


@pytest.mark.parametrize("positive", [None, "no"])
@pytest.mark.parametrize("weight", [None, {"no": 1, "yes": 2}])
def test_a_fixed_threshold_picks_the_label_that_costs_least(positive, weight):
    inner = GridSearchCV(Tree(class_weight=weight), {}, scoring="roc_auc")
    model = FixedThresholdClassifier(inner, threshold=0.32, pos_label=positive)
    purpose = of_classes(model, WORDS)
    assert purpose.loss is LOSSES["zero_one"]
    counts = np.array([(10 - k, k) for k in range(11)])  # at each of 11 values of the feature
    X, y = np.repeat(np.arange(11), 10)[:, None], np.repeat([*WORDS] * 11, counts.ravel())
    model.set_params(estimator=inner.estimator).fit(X, y)
    cheapest = np.array([*WORDS])[(counts * purpose.class_weights).argmax(axis=1)]
    assert model.predict(X[::10]).tolist() == cheapest.tolist()


def test_only_the_labels_of_an_svc_are_weighted():
    model = svm.SVC(class_weight="balanced", probability=True)
    assert of_classes(model).loss is LOSSES["zero_one"]
    assert odds(FixedThresholdClassifier(model, threshold=0.25)) == pytest.approx(3)


def test_reasons():
    search = GridSearchCV(EVEN, {}, scoring="f1")
    both = sampled(over_sampling.SMOTE(), Logistic(class_weight={0: 1, 1: np.float64(2.5)}))
    assert [of_classes(model).reason for model in (EVEN, search, both)] == [
        "the model has class_weight='balanced'",
        "the search has scoring='f1'",
        "SMOTE resamples the classes and the model has class_weight={0: 1, 1: 2.5}",
    ]
    assert of_numbers(LGBMRegressor(objective="quantile", alpha=0.8)).reason == (
        "the model has objective='quantile' and alpha=0.8"
    )
    assert of_numbers(linear_model.GammaRegressor()).reason == "the model is a GammaRegressor"


def test_purposes_match_by_how_they_judge():
    assert of_classes(EVEN).matches(of_classes(xgboost(scale_pos_weight=4)))
    assert not of_classes(EVEN).matches(of_classes(xgboost(scale_pos_weight=5)))
    f1, f2 = Purpose("", scoring="f1"), Purpose("", scoring=F2)
    assert f1.matches(Purpose("", scoring=make_scorer(f1_score, average="binary")))
    assert f2.matches(pickle.loads(pickle.dumps(f2)))
    others = [f1, Purpose("", scoring=make_scorer(fbeta_score, beta=3)), of_classes(EVEN), None]
    assert not any(map(f2.matches, others))


def test_a_class_without_rows_has_a_finite_weight():
    weights = of_classes(EVEN, {0: 30, 1: 0, 2: 10}).class_weights
    assert np.isfinite(weights).all()
    assert weights[[0, 2]] == pytest.approx([2 / 3, 2])


def test_the_model_is_left_as_it_was():
    grid = {"m": [Tree(class_weight="balanced")], "m__max_depth": [2, 3]}
    search = GridSearchCV(Pipeline([("m", Logistic())]), grid)
    before = pickle.dumps(search)
    assert odds(search) == pytest.approx(4)
    assert pickle.dumps(search) == before
