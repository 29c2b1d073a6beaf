import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from biasvar import BiasvarError, worlds
from biasvar.data.learner import Learner
from biasvar.models import AddedFeatures, Bagged, Blend, Encoder, KernelClassifier, KernelRegressor
from biasvar.models.builtin import MODELS, builtin_model, default_model
from biasvar.models.changes import changes
from biasvar.models.parameters import resolve

X, Y = worlds.friedman(5).sample(300, 0)
MIXED = pd.DataFrame(
    {
        "number": pd.array(np.where(X[:, 0] < 0.1, None, X[:, 3]), dtype="Float64"),
        "flag": X[:, 1] > 0.5,
        "kind": np.where(X[:, 2] < 0.1, None, np.where(X[:, 4] > 0.5, "u", "v")),
        "name": [f"item {i % 90}" for i in range(300)],
        "day": pd.date_range("2024-01-01", periods=300),
    }
)


def test_bag_keeps_frames_and_groups_whole():
    seen = []

    class Records(Ridge):
        def fit(self, X, y):
            seen.append(X[:, 0])
            return super().fit(X, y)

    frame = pd.DataFrame({"group": np.arange(300) // 10, "a": X[:, 0]})
    by_name = make_pipeline(make_column_transformer(("passthrough", ["group", "a"])), Records())
    assert Bagged(by_name, 4).fit(frame, Y, groups=frame["group"]).predict(frame).shape == (300,)
    assert [set(np.unique(rows, return_counts=True)[1]) for rows in seen] == [{10}] * 4
    assert [len(rows) for rows in seen] == [150] * 4


def test_ensembles_are_scikit_learn_estimators():
    labels, tree = np.where(Y > 14, "yes", "no"), DecisionTreeClassifier(random_state=0)
    bag = Bagged(tree, random_state=0)
    assert cross_val_score(bag, X, labels).mean() > cross_val_score(tree, X, labels).mean()
    assert (clone(bag).fit(X, labels).predict_proba(X) == bag.fit(X, labels).predict_proba(X)).all()
    members = [Ridge(1), Ridge(100)]
    mean = np.mean([clone(member).fit(X, Y).predict(X) for member in members], axis=0)
    assert Blend(members).fit(X, Y).predict(X) == pytest.approx(mean)
    assert not hasattr(Blend(members), "predict_proba")


def test_kernel_models_come_close_to_a_smooth_truth():
    world = worlds.friedman(20)
    test = world.sample(1000, 1)[0]
    predicted = KernelRegressor(0).fit(*world.sample(1000, 0)).predict(test)
    assert np.mean((predicted - world.truth(test)[:, 0]) ** 2) < 0.3  # of a variance of 24
    world = worlds.blobs()
    test = world.sample(1000, 1)[0]
    predicted = KernelClassifier(0).fit(*world.sample(1000, 0)).predict_proba(test)
    assert np.abs(predicted - world.truth(test)).mean() < 0.04


@pytest.mark.parametrize("kind", ["splines", "interactions"])
def test_added_features_fit_a_square(kind):
    y = (X[:, 0] - 0.5) ** 2
    assert make_pipeline(AddedFeatures(kind), Ridge(1e-6)).fit(X, y).score(X, y) > 0.999


@pytest.mark.parametrize(
    "inputs",
    [
        MIXED,
        pl.DataFrame({"a": X[:, 0], "b": ["u", None, "v"] * 100}),
        sparse.random_array((300, 500), rng=0, format="csr"),
        list(MIXED["name"] + " " + MIXED.index.astype(str)),
        MIXED[["flag", "kind"]].to_dict("records"),
        MIXED[["flag", "kind"]].to_numpy(),
        np.where(X < 0.1, np.nan, X).reshape(300, 5, 1),
    ],
    ids=lambda inputs: type(inputs).__name__,
)
def test_encoder_takes_any_x(inputs):
    encoder = Encoder(random_state=0)
    encoded = encoder.fit_transform(inputs[:200])
    assert np.isfinite(encoder.transform(inputs[200:])).all()
    assert encoder.transform(inputs[:200]) == pytest.approx(encoded, abs=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_builtin_models_learn_from_a_mixed_table(name):
    model = builtin_model(name, MIXED, classes=False).value.set_params(encode__random_state=0)
    assert model.fit(MIXED[::2], Y[::2]).score(MIXED[::2], Y[::2]) > 0.3
    assert np.isfinite(model.predict(MIXED[1::2])).all()


def test_changes_reach_into_pipelines():
    model = make_pipeline(Encoder(), DecisionTreeRegressor(max_depth=2))
    found = {candidate.description: candidate for candidate in changes(Learner(model))}
    assert found["Add capacity: max_depth=6"].model[-1].max_depth == 6
    assert found["Regularize more: min_samples_leaf=5"].kind == "regularize"


def test_short_parameter_names():
    model = make_pipeline(Encoder(), LogisticRegression())
    assert resolve(model, "C") == "logisticregression__C"
    assert resolve(model, "dense") == "encoder__dense"
    with pytest.raises(BiasvarError, match="Did you mean solver"):
        resolve(model, "solve")


def test_kernel_model_does_not_interpolate_a_few_noisy_rows():
    X, y = worlds.linear(10, noise=2).sample(100, 0)
    assert np.mean((KernelRegressor(0).fit(X, y).predict(X) - y) ** 2) > 1  # of a noise of 4


def test_a_parameter_must_be_a_name():
    with pytest.raises(BiasvarError, match=r"The parameter is a list\. Give its name"):
        resolve(Ridge(), [1, 2])


def test_the_default_model_takes_any_names_and_any_scale():
    """LightGBM alone refuses such names, and sees none of these digits."""
    x = np.random.default_rng(0).random(300)
    X, y = pd.DataFrame({'size "m²": [a,b]': 1e9 + x}), 1e9 + x
    model = builtin_model("lightgbm", X, y, classes=False).value
    assert model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9


def test_a_parameter_of_scikit_learns_booster_chooses_it():
    assert default_model() == default_model(["max_depth", "num_leaves", "nonsense"]) == "lightgbm"
    assert default_model(["max_depth", "model__max_leaf_nodes"]) == "boosting"
    assert default_model(["num_leaves", "min_samples_leaf"]) == "lightgbm"
