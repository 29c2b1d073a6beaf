import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits, make_friedman1
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from torch import nn

from biasvar import BiasvarError
from biasvar.nn import MLP, NeuralClassifier, NeuralRegressor

X, y = make_friedman1(60, 5, noise=1, random_state=0)


@parametrize_with_checks(
    [kind(epochs=30, module__width=16) for kind in (NeuralRegressor, NeuralClassifier)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_module_settings_are_parameters_like_any_other():
    model = make_pipeline(StandardScaler(), NeuralRegressor(epochs=2, module__depth=1))
    assert model.get_params()["neuralregressor__module__width"] == model[-1].module__width == 64
    search = GridSearchCV(model, {"neuralregressor__module__width": [3]}, cv=2).fit(X, y)
    best = pickle.loads(pickle.dumps(search.best_estimator_))
    assert best[-1].module_[-1].in_features == 3
    assert repr(best[-1]) == "NeuralRegressor(epochs=2, module__depth=1, module__width=3)"
    np.testing.assert_array_equal(best.predict(X), search.predict(X))


def test_it_learns_images_with_word_labels():
    digits = load_digits()
    images, labels = digits.images[:, None], np.char.add("d", digits.target.astype(str))

    def small(in_features, out_features):
        assert (in_features, out_features) == (64, 10)
        return nn.Sequential(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(288, 10))

    for module in (MLP, small):
        model = NeuralClassifier(module, epochs=10, batch_size=64, random_state=0)
        assert model.fit(images[::2], labels[::2]).score(images[1::2], labels[1::2]) > 0.9
    with pytest.raises(BiasvarError, match=r"\(1, 8, 8\)"):
        model.predict(images[:, :, :4])


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.floats(1e-6, 1e6), st.floats(-1e3, 1e3))
def test_units_do_not_matter(scale, shift):
    model = NeuralRegressor(epochs=5, random_state=0)
    moved = clone(model).fit((X + shift) * scale, (y + shift) * scale).predict((X + shift) * scale)
    np.testing.assert_allclose(moved / scale - shift, model.fit(X, y).predict(X), atol=0.02)


@pytest.mark.parametrize("module", [MLP, lambda i, o: nn.Linear(i, o)])
@pytest.mark.parametrize("batch_size", [None, 50])
def test_weights_give_the_weighted_mean(module, batch_size):
    target, weights = np.arange(200) % 2, 1 + 3 * (np.arange(200) % 2)
    model = NeuralRegressor(module, epochs=100, batch_size=batch_size, scale=False, random_state=0)
    model.set_params(lr=0.03).fit(np.zeros((200, 1)), target, weights)
    assert model.predict([[0.0]])[0] == pytest.approx(0.8, abs=0.06)


def test_a_sparse_matrix_too_large_to_unfold_is_refused():
    with pytest.raises(BiasvarError, match="TruncatedSVD"):
        NeuralRegressor().fit(sparse.eye_array(100_000, format="csr"), np.arange(100_000))


def test_remedies_name_only_what_the_module_accepts():
    own = NeuralRegressor(lambda i, o: nn.Linear(i, o), epochs=8)
    assert {key for _, change in own.flexibility() for key in change} == {"weight_decay", "epochs"}
    model = NeuralRegressor(epochs=3)
    kinds = {kind for kind, _ in model.flexibility()}
    assert kinds == {"dropout", "regularize", "add_capacity", "train_longer"}
    bare = NeuralRegressor(epochs=12, module__dropout=0.5, weight_decay=0.1, early_stopping=False)
    for base in (own, model, bare):
        before = clone(base).set_params(random_state=0).fit(X, y).predict(X)
        for _, change in base.flexibility():
            after = clone(base).set_params(random_state=0, **change).fit(X, y).predict(X)
            assert not np.allclose(before, after)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epochs": 0}, "epochs is 0"),
        ({"lr": -1}, "lr is -1"),
        ({"batch_size": 1, "module__batch_norm": True}, "module__batch_norm=False"),
        ({"schedule": "steps"}, "'inverse_sqrt', 'cosine'"),
        ({"weight_decay": 100}, "weight_decay is 100.* below 100"),
        ({"averaging": 1}, "averaging is 1"),
        ({"validation_fraction": 0}, "validation_fraction is 0"),
        ({"patience": 0}, "patience is 0"),
        ({"device": "abacus"}, "'abacus' can't be used"),
        ({"width": 3}, "write module__width"),
        ({"module__wide": 3}, "module__width, module__depth"),
        ({"module": nn.Linear(5, 1)}, "Give a class or function"),
        ({"module": lambda i, o: nn.Linear(i, 2)}, "gives 2 values for each row, but y needs 1"),
        ({"module": lambda i, o: nn.Linear(3, o)}, r"batch of shape \(32, 5\)"),
        ({"module": lambda i, o: nn.ReLU()}, "no parameters"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(BiasvarError, match=message):
        NeuralRegressor(**options).fit(X, y)


@pytest.mark.parametrize(
    ("weights", "message"),
    [(np.ones(59), r"shape \(59,\)"), (-np.ones(60), "Negative"), (np.full(60, np.nan), "NaN")],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=message):
        NeuralRegressor().fit(X, y, weights)
