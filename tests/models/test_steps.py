"""Each step that is offered runs, changes the predictions, and comes with code that builds it."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as with_sampler
from lightgbm import LGBMRegressor
from scipy import sparse, stats
from sklearn import ensemble, linear_model, naive_bayes, svm
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.feature_selection import RFE, SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import all_estimators
from xgboost import XGBRegressor, XGBRFRegressor

import biasvar as bv
from biasvar.data.dataset import check_dataset
from biasvar.data.fingerprint import same_model
from biasvar.data.learner import Learner
from biasvar.engines.run import Engine
from biasvar.models.changes import changes
from biasvar.models.flexibility import knobs
from biasvar.models.knobs import TrainingSet
from biasvar.models.preparing import preparations
from biasvar.plans.fit import Failure, Fit

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

X, Y = bv.worlds.friedman(8).sample(200, 0)
X = X * np.geomspace(1, 10, 8)
TRAIN, TEST = np.arange(160), np.arange(160, 200)
STIFFER, LOOSER, LONGER, FEATURES = "regularize", "add_capacity", "train_longer", "add_features"
BOTH = {STIFFER, LOOSER}
KNN, TREE = KNeighborsRegressor, DecisionTreeRegressor


def offered(model, inputs=X):
    """The changes, after a check of their code; and the predictions of the model and of each."""
    learner = Learner(model)
    classes = learner.task == "classifier"
    data = check_dataset(inputs, Y > 16 if classes else Y, classes=classes)
    output = "probabilities" if learner.has_probabilities else "labels" if classes else "values"
    with Engine(n_jobs=1, shortcuts=False) as engine:
        training = TrainingSet(data, TRAIN, engine.features)
        candidates = [*changes(learner, training), *preparations(learner, training)]
        learners = [learner, *(Learner(candidate.model) for candidate in candidates)]
        outcomes = [one for (one,) in engine.run(data, output, learners, [Fit(TRAIN, TEST, 0)])]
    assert not [outcome for outcome in outcomes if isinstance(outcome, Failure)]
    for candidate in candidates:
        exec(candidate.code, names := {"model": model})
        assert same_model(names["better"], candidate.model), candidate.code
    return candidates, outcomes


@pytest.mark.parametrize(
    ("model", "kinds"),
    [
        (LogisticRegression(penalty=None), {STIFFER, FEATURES}),
        (LogisticRegression(C=np.inf), {STIFFER, FEATURES}),
        (LogisticRegression(C=1e9), {STIFFER, FEATURES}),
        (Ridge(alpha=0), {STIFFER, FEATURES}),
        (Ridge(alpha=1e-10), {STIFFER, FEATURES}),
        (Ridge(alpha=np.float32(2)), {*BOTH, FEATURES}),
        (linear_model.Lasso(alpha=1_000), {LOOSER}),
        (linear_model.ElasticNet(alpha=0), {STIFFER}),
        (linear_model.SGDRegressor(penalty=None, eta0=0.001), {STIFFER}),
        (linear_model.PoissonRegressor(alpha=0), {STIFFER}),
        (linear_model.RidgeCV(), BOTH),
        (linear_model.LassoCV(cv=2), {STIFFER}),
        (linear_model.LogisticRegressionCV(Cs=3, cv=2), BOTH),
        (linear_model.BayesianRidge(), {STIFFER}),
        (linear_model.OrthogonalMatchingPursuit(), {LOOSER}),
        (naive_bayes.GaussianNB(), {STIFFER}),
        (LinearDiscriminantAnalysis(), {STIFFER, FEATURES}),
        (QuadraticDiscriminantAnalysis(), {STIFFER}),
        (GaussianProcessClassifier(), BOTH),
        (GaussianProcessRegressor(RBF(2, "fixed")), BOTH),
        (svm.SVR(gamma="scale"), BOTH),
        (svm.SVR(kernel="linear", gamma=1, C=0.01), BOTH),
        (svm.NuSVR(gamma="auto"), BOTH),
        (KernelRidge(kernel="rbf"), BOTH),
        (KNN(np.int64(5)), BOTH),
        (KNN(100), {LOOSER}),
        (PLSRegression(6), BOTH),
        (TREE(max_depth=np.int64(2)), BOTH),
        (TREE(max_depth=50), {STIFFER}),
        (TREE(min_samples_leaf=0.05), BOTH),
        (TREE(min_samples_leaf=40), {LOOSER}),
        (TREE(min_samples_split=60), BOTH),
        (TREE(ccp_alpha=2.0), BOTH),
        (TREE(max_leaf_nodes=4, max_depth=20), BOTH),
        (ensemble.ExtraTreesRegressor(3, min_samples_leaf=0.05), {*BOTH, "bagging"}),
        (ensemble.AdaBoostClassifier(n_estimators=4), {*BOTH, LONGER}),
        (ensemble.BaggingRegressor(n_estimators=2), {STIFFER, "bagging"}),
        (ensemble.HistGradientBoostingRegressor(max_iter=5), {*BOTH, LONGER}),
        (MLPRegressor(hidden_layer_sizes=4, alpha=0, max_iter=5), {*BOTH, LONGER}),
        (LGBMRegressor(n_estimators=5, max_depth=2), {*BOTH, LONGER}),
        (LGBMRegressor(num_iterations=5, min_data_in_leaf=2, max_leaves=4), {*BOTH, LONGER}),
        (XGBRegressor(n_estimators=5, max_depth=np.int32(2)), {*BOTH, LONGER}),
        (XGBRegressor(n_estimators=5, booster="gblinear"), {STIFFER, LONGER}),
        (XGBRFRegressor(n_estimators=3, max_depth=2), {*BOTH, "bagging"}),
        (CatBoostRegressor(num_trees=5, max_depth=2, ignored_features=[7]), {*BOTH, LONGER}),
        (make_pipeline(PCA(0.95), KNN()), BOTH),
        (make_pipeline(PCA(8), KNN()), BOTH),
        (make_pipeline(TruncatedSVD(5, algorithm="arpack"), KNN()), BOTH),
        (make_pipeline(Nystroem(n_components=100), Ridge()), BOTH),
        (make_pipeline(SelectKBest(f_regression, k="all"), LinearRegression()), {STIFFER}),
        (make_pipeline(RFE(Ridge()), KNN()), BOTH),
        (make_pipeline(PolynomialFeatures((1, 2)), StandardScaler(), Ridge()), BOTH),
        (make_pipeline(FrozenEstimator(PCA(3).fit(X)), Ridge()), {*BOTH, FEATURES}),
        (make_pipeline(make_column_transformer((PCA(3), [0, 1, 2, 3])), KNN()), BOTH),
        (make_pipeline(make_union(PCA(2), "passthrough"), "passthrough", KNN()), BOTH),
        (with_sampler(SMOTE(), PCA(6), LogisticRegression()), {*BOTH, FEATURES}),
        (TransformedTargetRegressor(Ridge(), func=np.sqrt, inverse_func=np.square), BOTH),
        (ensemble.VotingRegressor([("a", Ridge()), ("b", "drop"), ("c", KNN())]), BOTH),
        (ensemble.StackingRegressor([("a", KNN(30))], Ridge(), cv=2), BOTH),
        (lambda: Ridge(), {*BOTH, FEATURES}),
    ],
    ids=lambda value: "" if isinstance(value, set) else " ".join(str(Learner(value)).split())[:60],
)
def test_every_step_runs_and_changes_the_predictions(model, kinds):
    candidates, (own, *others) = offered(model)
    assert {candidate.kind for candidate in candidates} >= kinds
    for candidate, predictions in zip(candidates, others, strict=True):
        # A heavy penalty may leave features unused, and without one their scale is no matter.
        is_feature = candidate.kind in (FEATURES, "scale_features", "drop_columns")
        assert is_feature or np.abs(predictions - own).max() > 1e-6, candidate.description
    assert all(
        a.description != b.description for a, b in combinations(candidates, 2)
    ) or isinstance(model, ensemble.StackingRegressor)


def words(model, inputs=X):
    steps = (one for one in offered(model, inputs)[0] if one.kind in (*BOTH, LONGER, FEATURES))
    return [candidate.description.partition(": ")[2] for candidate in steps]


def test_steps_stay_within_the_table():
    assert words(make_pipeline(PCA(6), KNN(50))) == [
        *("n_neighbors=76", "n_components=3", "n_neighbors=15", "n_components=8"),
        "weights='distance'",
    ]


def test_gamma_steps_from_the_value_that_scale_stands_for():
    steps = words(make_pipeline(StandardScaler(), svm.SVR()))
    assert steps == ["C=0.1", "C=10.0", "gamma=0.031", "gamma=0.5"]  # from 1 / 8 columns


def test_catboost_at_its_defaults_has_steps():
    steps = [change.description for change in changes(Learner(CatBoostRegressor()))]
    assert {"Regularize more: iterations=400", "Add capacity: depth=8"} <= set(steps)


def test_no_features_are_added_where_none_can_be():
    flags = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LinearRegression())
    assert not [step for step in words(flags, X.round()) if "splines" in step]
    wide = sparse.random_array((200, 1_200), density=0.1, rng=0)
    assert not [step for step in words(Ridge(), wide) if "Added" in step]
    assert (
        len([step for step in words(LinearRegression(), sparse.csr_array(X)) if "Added" in step])
        == 2
    )


@pytest.mark.parametrize(
    ("search", "expected"),
    [
        (
            GridSearchCV(TREE(), {"max_depth": [2, 4, None], "splitter": ["best"]}, cv=2),
            "param_grid={'max_depth': [1, 2, 4, None]}",
        ),
        (
            GridSearchCV(KNN(), [{"n_neighbors": range(3, 5)}, {"p": np.arange(1, 2)}], cv=2),
            "param_grid={'n_neighbors': [1, 3, 4]}",
        ),
        (
            RandomizedSearchCV(
                Ridge(), {"alpha": np.array([1.0]), "tol": stats.uniform(0, 1e-3)}, n_iter=1, cv=2
            ),
            "param_distributions={'alpha': [1.0, 10.0, 100.0]}",
        ),
        (
            GridSearchCV(
                Pipeline([("pca", PCA(2)), ("last", "passthrough")]),
                {"last": [KNN(), TREE()]},
                scoring="r2",
                cv=2,
            ),
            "n_components=4",
        ),
        (
            GridSearchCV(LGBMRegressor(n_estimators=3), {"n_estimators": [5]}, cv=2),
            "param_grid={'n_estimators': [5, 15]}",
        ),
    ],
)
def test_a_search_has_its_grid_widened(search, expected):
    assert expected in words(search)


def test_features_are_added_inside_a_search_over_a_pipeline():
    frame = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1] > 0.5, "u", "v")})
    columns = make_column_transformer((OneHotEncoder(), ["b"]), remainder="passthrough")
    search = GridSearchCV(make_pipeline(columns, Ridge()), {"ridge__alpha": [1]}, cv=2)
    assert "AddedFeatures('splines') before Ridge" in words(search, frame)


def test_every_step_of_every_scikit_learn_estimator_is_a_valid_parameter():
    models = [
        kind() if hasattr(kind, "predict") else make_pipeline(kind(), KNN())
        for name, kind in all_estimators()
        if knobs(kind.__new__(kind)) and name != "RFE"
    ]
    assert len(models) > 70
    for model in models:
        for candidate in changes(Learner(model)):
            parts = [candidate.model, *candidate.model.get_params().values()]
            for part in (part for part in parts if hasattr(part, "_parameter_constraints")):
                part._validate_params()
            assert not same_model(candidate.model, model)
