from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit, log_softmax, softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from torch.utils.data import DataLoader, TensorDataset

import biasvar as bv
from biasvar.data.learner import Learner
from biasvar.models.changes import changes

QUIET = {"progress": False}


def test_an_undertrained_network_is_high_bias_and_told_to_train_longer(loop):
    own = loop(600)
    model = bv.Recipe(own.train, epochs=2, lr=0.02)
    result = bv.diagnose(model, None, own.y, budget=10, **QUIET)
    assert len(own.calls) == result.fits <= 10 and result.decomposition.fits == 6
    assert f"{result.fits} trainings in all" in " ".join(repr(result).split())
    best = result.remedies[0]
    assert (result.regime, best.kind) == ("high_bias", "train_longer")
    assert best.share.low < 1 - own.brier(best.model) / own.brier(model) < best.share.high
    exec(best.code, names := {"model": model})
    assert names["better"].settings == best.model.settings and not best.needs_biasvar
    assert model.settings == {"epochs": 2, "lr": 0.02}
    assert all(one.same_family for one in (*result.remedies, *result.tried))


def test_an_overfitted_network_is_high_variance_and_its_remedy_holds(loop):
    own = loop(450, noise=2.0)
    model = bv.Recipe(own.train, epochs=120, lr=0.3, width=64)
    result = bv.diagnose(model, None, own.y, budget=10, **QUIET)
    assert result.regime == "high_variance" and len(own.calls) <= 10
    best = result.remedies[0]
    assert best.kind in ("regularize", "bagging")
    assert 1 - own.brier(best.model) / own.brier(model) > best.share.value / 2


def test_without_a_budget_a_recipe_still_has_one(loop):
    own = loop()
    result = bv.diagnose(bv.Recipe(own.train), None, own.y, **QUIET)
    assert result.decomposition.fits == 15 and len(own.calls) == result.fits <= 30


def terms(train, y, **common):
    result = bv.decompose(bv.Recipe(train), None, y, budget=6, **QUIET, **common)
    return result.loss_name, [result.loss.value, result.variance.value]


@pytest.mark.parametrize(
    "form",
    [
        lambda z: softmax(z, axis=1),
        lambda z: log_softmax(z, axis=1),
        lambda z: torch.tensor(z, requires_grad=True),
        lambda z: torch.tensor(z).softmax(1).bfloat16(),
        lambda z: list(torch.tensor(z).split(32)),
        lambda z: list(torch.tensor(z)),
        lambda z: {"logits": torch.tensor(z)},
        lambda z: z.tolist(),
        lambda z: pd.DataFrame(z),
        lambda z: np.hstack([z, z * 0 - 50]),
    ],
)
def test_any_form_of_outputs_gives_the_same_terms(loop, form):
    own = loop(120)

    def train(rows, seed):
        predict = own.train(rows, seed)
        return lambda rows: form(predict(rows))

    assert terms(train, own.y) == ("brier", pytest.approx(terms(own.train, own.y)[1], rel=0.01))


@pytest.mark.parametrize("form", [np.asarray, torch.tensor, list, lambda y: np.eye(4)[y]])
def test_any_form_of_targets_gives_the_same_terms(loop, form):
    own = loop(120)
    assert terms(own.train, form(own.y)) == terms(own.train, own.y)


rng = np.random.default_rng(0)
X = rng.normal(size=(200, 3))
SCORE = X @ [2, 1, 0] + rng.normal(size=200)
NAMES, COUNTS = np.where(SCORE > 0, "yes", "no"), np.digitize(SCORE, np.arange(-5, 6))


@pytest.mark.parametrize(
    ("model", "y", "method", "loss"),
    [
        (Ridge(), SCORE, "predict", "squared"),
        (Ridge(), np.column_stack([SCORE, X[:, 2]]), "predict", "squared"),
        (Ridge(), COUNTS, "predict", "squared"),
        (Ridge(), (SCORE > 0) * 1, "predict", "squared"),
        (LogisticRegression(), NAMES, "predict", "zero_one"),
        (LogisticRegression(), NAMES, "decision_function", "brier"),
        (LogisticRegression(), COUNTS, "predict_proba", "brier"),
    ],
)
def test_the_first_run_shows_what_is_predicted(model, y, method, loss):
    calls = []

    def train(rows, seed):
        calls.append(seed)
        rows = np.append(rows, np.unique(y, return_index=True)[1]) if y is COUNTS else rows
        fitted = clone(model).fit(X[rows], y[rows])
        return lambda rows: getattr(fitted, method)(X[rows])

    assert terms(train, y)[0] == loss and len(calls) == 6


@pytest.mark.parametrize("common", [{}, {"loss": "log"}, {"groups": np.arange(200) // 4}])
def test_a_recipe_gives_the_numbers_of_the_same_estimator(common):
    def train(rows, seed):
        fitted = LogisticRegression().fit(X[rows], NAMES[rows])
        return lambda rows: expit(fitted.decision_function(X[rows]))

    own = bv.decompose(LogisticRegression(), X, NAMES, fits=6, shortcuts=False, **common)
    assert terms(train, NAMES, **common)[1] == pytest.approx([own.loss.value, own.variance.value])


def test_positions_and_a_test_set_name_rows_of_the_store(loop):
    own = loop(200)
    even, tested = np.arange(0, 200, 2), own.new[:300]
    result = bv.decompose(
        bv.Recipe(own.train), even, own.y[even], test=(tested, own.labels[tested]), budget=6
    )
    assert all(np.isin(rows, even).all() for rows, _ in own.calls)
    assert result.loss.high < result.baseline.value
    with pytest.raises(bv.BiasvarError, match="among the training positions"):
        bv.decompose(bv.Recipe(own.train), None, own.y, test=(even, own.y[even]))


def test_beside_a_table_other_families_race_for_free():
    calls = []

    def train(rows, seed):
        calls.append(rows)
        return lambda rows: X[rows, 1]

    result = bv.diagnose(bv.Recipe(train), X, SCORE, budget=6, **QUIET)
    assert result.regime == "high_bias" and len(calls) == 6 and calls[0].ndim == 1
    assert result.remedies[0].model.fit(X, SCORE).score(X, SCORE) > 0.7


def test_a_threshold_costs_a_recipe_no_training(loop):
    own = loop(600, noise=2, classes=2)

    def train(rows, seed):
        predict = own.train(rows, seed)
        return lambda rows: predict(rows) + np.array([3, 0])

    result = bv.diagnose(bv.Recipe(train), None, own.y, scoring="f1", budget=6, **QUIET)
    assert len(own.calls) == 6 and result.remedies[0].kind == "threshold"
    flagged = result.remedies[0].model.fit(np.arange(600), own.y).predict(own.new)
    assert (flagged == own.labels[own.new]).mean() > 0.65


def test_a_sweep_and_workers_take_a_recipe(loop):
    own = loop(200)
    alone, shared = (
        bv.sweep(bv.Recipe(own.train), "epochs", [1, 9], None, own.y, budget=12, **jobs, **QUIET)
        for jobs in ({}, {"n_jobs": 2})
    )
    assert alone.best == 9
    pd.testing.assert_frame_equal(alone.table, shared.table)


def test_its_runs_keep_the_callers_threads(loop):
    own, threads, before = loop(60), [], torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        terms(lambda *run: threads.append(torch.get_num_threads()) or own.train(*run), own.y)
    finally:
        torch.set_num_threads(before)
    assert set(threads) == {2}


@pytest.mark.parametrize(
    ("settings", "steps"),
    [
        ({"num_train_epochs": 2}, {"train_longer": 6}),
        ({"maxSteps": 100}, {"train_longer": 300, "regularize": 35}),
        ({"learning_rate": 0.001}, {"train_longer": 0.003, "regularize": 0.0003}),
        ({"n_hidden": 8}, {"add_capacity": 16}),
        ({"channels": (4, 8)}, {"add_capacity": (8, 16)}),
        ({"num_layers": 2}, {"add_capacity": 3}),
        ({"p_drop": 0.0}, {"dropout": 0.2}),
        ({"wd": 0.05}, {"regularize": 0.5, "add_capacity": 0.005}),
        ({"augment": False}, {"regularize": True}),
        ({"in_channels": 3, "batch_size": 32, "max_steps": -1, "dropout": None}, {}),
    ],
)
def test_usual_names_become_changes(settings, steps):
    found = changes(Learner(bv.Recipe(lambda rows, seed, **_: None, **settings)))
    by_kind = {one.kind: next(iter(one.settings.values())) for one in found}
    assert steps.items() <= by_kind.items() and bool(by_kind) == bool(steps)


def test_usual_names_serve_estimators_too():
    class Own:
        fit = predict = print

        def get_params(self, deep=True):
            return {"n_epochs": self.n_epochs}

        def __init__(self, n_epochs=4):
            self.n_epochs = n_epochs

        def set_params(self, **params):
            vars(self).update(params)

    assert "Train longer: n_epochs=12" in [one.description for one in changes(Learner(Own()))]


NETWORK, STORE = torch.nn.Linear(3, 1), TensorDataset(torch.zeros(200, 3), torch.zeros(200))


@pytest.mark.parametrize(
    ("model", "inputs"),
    [
        (NETWORK, (X, SCORE)),
        (torch.nn.Linear, (X, SCORE)),
        (lambda: NETWORK, (X, SCORE)),
        (lambda rows, seed: None, (None, SCORE)),
        (Ridge(), (STORE, SCORE)),
        (Ridge(), (DataLoader(STORE),)),
        (Ridge(), (None, SCORE)),
    ],
)
def test_a_module_or_a_loader_leads_to_recipe(model, inputs):
    with pytest.raises(bv.BiasvarError, match="Recipe"):
        bv.diagnose(model, *inputs)


def loop_over(rows):
    with torch.no_grad():
        NETWORK.weight += 1


def goes_on(rows, seed):
    loop_over(rows)
    return lambda rows: SCORE[rows]


@pytest.mark.parametrize(
    ("train", "cause"),
    [
        (goes_on, "trained NETWORK"),
        (lambda rows, seed: 1 / 0, "ZeroDivisionError"),
        (lambda rows, seed: NETWORK, "returned a Linear"),
        (lambda rows, seed: lambda rows: SCORE[:7], r"shape \(7,\)"),
        (lambda rows, seed: lambda rows: None, "are a NoneType"),
        (lambda rows, seed: lambda rows: SCORE[np.sort(rows)], "sorted by position"),
    ],
)
def test_a_fault_costs_one_run(train, cause, monkeypatch):
    calls, fit = [], bv.Recipe.fit
    monkeypatch.setattr(bv.Recipe, "fit", lambda *given: calls.append(1) or fit(*given))
    with pytest.raises(bv.BiasvarError, match=cause):
        terms(train, SCORE)
    assert len(calls) == 1


@pytest.mark.parametrize("shift", [-1, 1])
def test_labels_of_another_numbering_are_refused(shift):
    y = np.digitize(SCORE, [-1, 1])
    with pytest.raises(bv.BiasvarError, match="classes of y are 0 to 2"):
        terms(lambda rows, seed: lambda rows: y[rows] + shift, y)


def test_one_number_for_two_classes_is_read_alike_in_all_runs():
    def of(form):
        return terms(lambda rows, _: lambda new: form(X[new, 0] * (len(rows) > 99) + 0.5), NAMES)[1]

    assert of(np.asarray) == pytest.approx(of(expit))
    assert of(lambda z: np.clip(z, 0, 1) + 1e-7) == pytest.approx(
        of(lambda z: np.clip(z, 0, 1)), 1e-4
    )


def test_file_names_get_no_rivals_and_a_column_may_hold_positions(loop):
    own = loop(120)
    files = [f"images/{label}/{i}.png" for i, label in enumerate(own.y)]
    for inputs in (files, pd.DataFrame({"file": files, "age": own.y}), np.arange(120)[:, None]):
        result = bv.diagnose(bv.Recipe(own.train), inputs, own.y, budget=6, **QUIET)
        assert all(one.same_family for one in (*result.remedies, *result.tried))


def test_an_idea_with_a_fault_is_not_called_harmful(loop):
    own = loop(300)

    def spoilt(form):
        return bv.Recipe(lambda *run: partial(form, own.train(*run)))

    ideas = {
        "sorts": spoilt(lambda predict, rows: predict(np.sort(rows))),
        "labels": spoilt(lambda predict, rows: predict(rows).argmax(axis=1)),
    }
    result = bv.diagnose(bv.Recipe(own.train), None, own.y, remedies=ideas, budget=9, **QUIET)
    reasons = {one.description: one.reason for one in result.untried}
    assert "sorted by position" in reasons["sorts"] and "gives labels" in reasons["labels"]


def test_a_function_that_lacks_a_setting_is_refused_at_once():
    with pytest.raises(bv.BiasvarError, match="epochs"):
        bv.Recipe(lambda rows, seed: None, epochs=3)
