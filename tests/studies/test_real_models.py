"""Other libraries' models, and every one of scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, multiclass, multioutput, semi_supervised
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import make_pipeline
from sklearn.utils import all_estimators
from xgboost import XGBClassifier, XGBRegressor

import biasvar as bv

X, Y = bv.worlds.friedman(5).sample(200, 0)
FRAME = pd.DataFrame(X, columns=list("abcde")).assign(
    kind=pd.Categorical(np.where(X[:, 3] > 0.5, "u", "v"))
)
FRAME.loc[::9, "e"] = np.nan
LABELS = np.array(["low", "mid", "high"])[np.digitize(Y, [12, 17])]
LABELS[:2] = "absent from some fits"

BOOSTERS = {
    "xgboost": (XGBRegressor, XGBClassifier, {"n_estimators": 8, "enable_categorical": True}),
    "lightgbm": (LGBMRegressor, LGBMClassifier, {"n_estimators": 8, "min_child_samples": 3}),
    "catboost": (
        CatBoostRegressor,
        CatBoostClassifier,
        {"iterations": 8, "cat_features": ["kind"]},
    ),
}


@pytest.mark.parametrize("library", BOOSTERS)
@pytest.mark.parametrize("classes", [False, True])
def test_boosters_with_categories(library, classes, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    model = BOOSTERS[library][classes](**BOOSTERS[library][2], learning_rate=0.3)
    y = LABELS if classes else Y
    options = {"sample_weight": 1 + X[:, 0], "other_families": library == "lightgbm"}
    found = bv.diagnose(make_pipeline(model), FRAME, y, fits=15, **options)
    assert not [text for text in found.warnings if "failed" in text or "sample_weight" in text]
    assert found.decomposition.loss.value < (0.62 if classes else 0.6 * Y.var())
    assert any(r.description.startswith("Tune it") for r in (*found.remedies, *found.tried))
    for remedy in found.remedies:
        assert (
            remedy.model is None
            or len(remedy.model.fit(FRAME, pd.factorize(y)[0] if classes else y).predict(FRAME))
            == 200
        )
    capfd.readouterr()
    for path in tmp_path.glob("catboost_info"):
        path.rename(tmp_path.parent / f"{library}{classes}")
    bv.decompose(model, FRAME, y, fits=6)
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "model",
    [
        XGBRegressor(n_estimators=5, subsample=0.5, random_state=1),
        LGBMRegressor(n_estimators=5, subsample=0.5, subsample_freq=1, seed=1, min_child_samples=3),
        CatBoostRegressor(iterations=5, random_seed=1, silent=True),
    ],
    ids=BOOSTERS,
)
def test_a_fixed_seed_is_redrawn_from_ours(model):
    found = bv.variance_sources(model, X, Y, fits=24)
    assert found.seed.value + found.interaction.value > 0
    assert found == bv.variance_sources(model, X, Y, fits=24, n_jobs=1)


@pytest.mark.parametrize("labels", [False, True])
@pytest.mark.parametrize("library", BOOSTERS)
def test_early_stopping(library, labels):
    model = BOOSTERS[library][labels](n_estimators=30, early_stopping_rounds=2)
    y = (Y > 14) * 1 if labels else Y
    found = bv.decompose(
        model, X[:150], y[:150], fit_params={"eval_set": [(X[150:], y[150:])]}, fits=6
    )
    assert not found.warnings
    assert found.loss.value < y.var()


@pytest.mark.parametrize("classes", [False, True])
def test_skorch(classes):
    import skorch
    import torch

    module = torch.nn.Sequential(
        torch.nn.Linear(5, 2 if classes else 1), *[torch.nn.Softmax(1)] * classes
    )
    network = skorch.NeuralNetClassifier if classes else skorch.NeuralNetRegressor
    model = network(module, max_epochs=15, lr=0.2, train_split=None)
    inputs = ((X - 0.5) * 3).astype("float32")
    y = np.where(Y > 14, "yes", "no") if classes else Y.astype("float32")[:, None]
    before = module[0].weight.clone()
    found = bv.variance_sources(model, inputs, y, fits=18)
    assert found == bv.variance_sources(model, inputs, y, fits=18)
    assert not found.warnings
    assert found.seed.value + found.interaction.value > 0
    assert torch.equal(module[0].weight, before)


def test_a_search_over_a_pipeline_with_a_text_column():
    frame = FRAME[list("abc")].assign(
        text=[f"{label} word{i % 7}" for i, label in enumerate(LABELS)]
    )
    columns = make_column_transformer((TfidfVectorizer(), "text"), remainder="passthrough")
    model = GridSearchCV(
        make_pipeline(columns, linear_model.Ridge()), {"ridge__alpha": [300, 1000]}, cv=2
    )
    found = bv.diagnose(model, frame, Y, fits=6)
    (wider,) = (r for r in found.remedies if r.same_family and r.kind == "add_capacity")
    assert min(wider.model.param_grid["ridge__alpha"]) < 300
    assert any(not remedy.same_family for remedy in found.remedies)


RIDGE, LOGISTIC = linear_model.Ridge(), linear_model.LogisticRegression()
WRAPPERS = {
    **dict.fromkeys(
        (
            multiclass.OneVsOneClassifier,
            multiclass.OneVsRestClassifier,
            multiclass.OutputCodeClassifier,
            FixedThresholdClassifier,
            TunedThresholdClassifierCV,
            semi_supervised.SelfTrainingClassifier,
            multioutput.MultiOutputClassifier,
            multioutput.ClassifierChain,
        ),
        (LOGISTIC,),
    ),
    **dict.fromkeys((multioutput.MultiOutputRegressor, multioutput.RegressorChain), (RIDGE,)),
    **{kind: ([("a", RIDGE)],) for kind in (ensemble.StackingRegressor, ensemble.VotingRegressor)},
    **{
        kind: ([("a", LOGISTIC)],)
        for kind in (ensemble.StackingClassifier, ensemble.VotingClassifier)
    },
}


@pytest.mark.parametrize(("name", "kind"), all_estimators(["regressor", "classifier"]))
def test_every_scikit_learn_estimator(name, kind):
    model = kind(*WRAPPERS.get(kind, ()))
    cheap = {"n_estimators": 5, "max_iter": 5, "max_subpopulation": 50}
    model.set_params(**{k: v for k, v in cheap.items() if k in model.get_params(deep=False)})
    inputs, y = X[:90, :1] if name == "IsotonicRegression" else X[:90], Y[:90]
    if name == "IsotonicRegression":
        model.set_params(out_of_bounds="clip")
    if name == "TunedThresholdClassifierCV":
        model.set_params(thresholds=5, cv=2)
    if name == "CategoricalNB":
        inputs = inputs.round()
    y = (
        np.where(y > 14, "yes", "no")
        if model.__sklearn_tags__().estimator_type == "classifier"
        else y
    )
    if (
        name.startswith(("Multi", "CCA", "PLSCanonical")) and name != "MultinomialNB"
    ) or "Chain" in name:
        y = np.c_[y, y[::-1]]
        y = y == "yes" if y.dtype.kind == "U" else y
    found = bv.decompose(model, inputs, y, fits=6)
    assert 0 <= found.variance.value <= found.loss.value < np.inf
