import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss
from torch import nn

from biasvar import BiasvarError
from biasvar.nn import MLP, NeuralClassifier, NeuralRegressor
from biasvar.nn.stopping import hold_out

rng = np.random.default_rng(0)
X, NOISE = rng.normal(size=(400, 5)), rng.normal(size=(400, 2))


def own(in_features, out_features):
    hidden = (
        nn.Linear(in_features, 16, bias=False),
        nn.BatchNorm1d(16),
        nn.Tanh(),
        nn.Dropout(0.1),
    )
    return nn.Sequential(*hidden, nn.Linear(16, out_features))


def held_out(X, y, weights=None, groups=None, fraction=0.2, seed=0):
    return hold_out(X, y, np.ones(len(y)) if weights is None else weights, groups, fraction, seed)


@pytest.mark.parametrize("module", [MLP, own])
@pytest.mark.parametrize("batch_size", [None, 16])
def test_each_member_stops_at_and_keeps_its_own_best_epoch(module, batch_size, stack_sizes):
    weights = rng.uniform(0.2, 2, 60)
    sets = [(X[:60], X[:60, :2] * signal + NOISE[:60], weights, signal) for signal in (0, 4, 1)]
    model = NeuralRegressor(module, batch_size=batch_size, lr=0.03, patience=3, scale=False)
    staged, ends = list(model.fit_many(sets, [5, 100])), set()
    assert stack_sizes == [3] and len(staged) == 6
    for i, epochs, fitted in staged:
        x, y, _, seed = sets[i]
        alone = clone(model).set_params(epochs=epochs, random_state=seed).fit(x, y, weights)
        np.testing.assert_allclose(fitted.predict(X), alone.predict(X), atol=1e-3)
        losses, held = fitted.validation_losses_, held_out(x, y, weights, None, "auto", seed)
        errors = ((fitted.predict(x) - y) ** 2).mean(1)
        assert np.average(errors, weights=weights * held) == pytest.approx(losses.min(), rel=1e-4)
        assert fitted.best_epoch_ == alone.best_epoch_ == losses.argmin() + 1
        assert len(losses) <= min(epochs, fitted.best_epoch_ + 3)
        ends.add((epochs, len(losses)))
    assert len({end for epochs, end in ends if epochs == 100}) > 1


def test_more_epochs_change_a_fit_only_where_the_cap_binds():
    def predictions(epochs):
        model = NeuralRegressor(epochs=epochs, patience=3, random_state=0)
        return model.fit(X[:100], X[:100, 0] + NOISE[:100, 0]).predict(X)

    assert not np.allclose(predictions(1), predictions(3))
    np.testing.assert_array_equal(predictions(100), predictions(300))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.integers(1, 90), min_size=2, max_size=4), st.integers(0, 2**32))
def test_each_class_gives_its_share_and_keeps_most_of_its_rows(counts, seed):
    y = np.repeat(np.arange(len(counts)), counts)
    held = np.bincount(y, held_out(X[: len(y)], y, seed=seed))
    assert (2 * held < counts).all()
    assert len(y) < 16 or (abs(held - 0.2 * np.array(counts)) < 1.5).all()


@pytest.mark.parametrize(("rows", "expected"), [(15, 0), (20, 6), (100, 16), (400, 40)])
def test_a_small_table_gives_a_larger_share(rows, expected):
    assert held_out(X[:rows], NOISE[:rows], fraction="auto").sum() == expected


def test_groups_and_copies_stay_on_one_side():
    source = rng.integers(200, size=400)
    for groups in (None, source % 20, np.arange(400)):
        held = held_out(X[source], NOISE[source], groups=groups)
        for units in (source, source if groups is None else groups):
            assert held.any() and not set(units[held]) & set(units[~held])


def test_two_groups_and_rows_that_are_equal_by_chance_are_split_like_any_rows():
    assert held_out(X, NOISE, groups=np.arange(400) % 2).sum() == 80
    cells = rng.integers(2, size=(2000, 5)).astype(float)
    held = held_out(cells, rng.integers(2, size=2000))
    assert held.sum() == 400 and len(np.unique(cells[~held], axis=0)) == 32


def test_a_row_with_much_of_the_weight_is_trained_on():
    weights = np.r_[50.0, np.ones(49)]
    assert not any(held_out(X[:50], NOISE[:50], weights, seed=seed)[0] for seed in range(30))


def test_groups_keep_a_network_from_learning_them_by_heart():
    groups = np.arange(400) % 40
    x, y = X[groups] + 0.05 * X, NOISE[groups, 0]
    model = NeuralRegressor(epochs=15, random_state=0)
    blind, told = (model.fit(x, y, groups=g).predict(X[40:]).var() for g in (None, groups))
    assert told < blind / 4  # on new groups, all of that variance is error


def test_the_defaults_are_near_a_line_on_diabetes():
    x, y = load_diabetes(return_X_y=True)
    models = NeuralRegressor(random_state=0), LinearRegression()
    ours, line = (model.fit(x[:300], y[:300]).score(x[300:], y[300:]) for model in models)
    assert ours > line - 0.05


@pytest.mark.parametrize("share", [0.5, 0.05])
def test_without_a_signal_the_defaults_are_near_the_best_constant(share):
    y = np.arange(400) % round(1 / share) == 0
    fits = NeuralClassifier().fit_many([(X[:100], y[:100], None, s) for s in range(5)], [100])
    loss = np.mean([log_loss(y[100:], fitted.predict_proba(X[100:])) for _, _, fitted in fits])
    assert loss < log_loss(y, np.full(400, share)) + 0.05


def test_a_classifier_that_diverged_names_no_class():
    model = NeuralClassifier(lr=1e20, epochs=3, random_state=0).fit(X, X[:, 0] > 0)
    with pytest.raises(BiasvarError, match="lower lr"):
        model.predict(X)


def test_bad_labels_weights_and_seeds_are_refused_with_a_fix():
    with pytest.raises(BiasvarError, match="use NeuralRegressor"):
        NeuralClassifier().fit(X, X[:, 0])
    with pytest.raises(BiasvarError, match="weight of 0 or more"):
        NeuralRegressor().fit(X, X[:, 0], X[:, 1])
    with pytest.raises(BiasvarError, match="random_state is Generator"):
        NeuralRegressor(random_state=rng).fit(X, X[:, 0])
