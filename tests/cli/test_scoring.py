"""--scoring, --positive and --target-score give the library's numbers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score, make_scorer

import biasvar as bv

TABLE = "c.csv --target y --jobs 1 --fits 6"
LOGISTIC = f"{TABLE} --model sklearn.linear_model:LogisticRegression"
OWN = """
import numpy as np
from sklearn.metrics import make_scorer

def cost(y, predicted):
    return np.mean((y != predicted) * np.where(y == "bad", 3, 1))

scorer = make_scorer(cost, greater_is_better=False)

def closeness(model, X, y):
    return -np.abs(model.predict(X) - y).mean()

class Plain:
    def fit(self, X, y):
        self.low, self.high = sorted(set(y))
    def predict(self, X):
        return np.where(X["x"] > 0.5, self.low, self.high)

class Mean:
    def fit(self, X, y):
        self.mean = np.mean(y)
    def predict(self, X):
        return np.full(len(X), self.mean)
"""


@pytest.fixture(autouse=True)
def rows(folder, frame):
    """The rarer class sorts first, so it is not the one that scikit-learn would take."""
    table = frame[["x", "z"]].assign(y=np.where(frame["y"] > 1.5, "bad", "good"))
    table.to_csv("c.csv", index=False)
    table.assign(y=(table["y"] == "good") * 1).to_csv("n.csv", index=False)
    Path("own.py").write_text(OWN)
    return table[["x", "z"]], table["y"]


@pytest.mark.parametrize(
    ("options", "metric", "method", "label", "note"),
    [
        ("f1", f1_score, "predict", "bad", "'bad', the rarer one; --positive"),
        ("f1 --positive good", f1_score, "predict", "good", "'good'."),
        ("average_precision", average_precision_score, "predict_proba", "bad", "'bad'"),
    ],
)
def test_text_labels_get_a_positive_class(run, rows, options, metric, method, label, note):
    result = run(f"decompose {LOGISTIC} --scoring {options}")
    scorer = make_scorer(metric, response_method=method, pos_label=label)
    expected = bv.decompose(LogisticRegression(), *rows, scoring=scorer, fits=6, n_jobs=1)
    assert result["score"] == pytest.approx(expected.to_dict()["score"])
    assert f"The positive class is {note}" in result["notes"][1]


def test_one_stays_the_positive_class_even_where_it_is_common(run):
    usual, other = (
        run(f"decompose n.csv --target y --jobs 1 --fits 6 --model linear --scoring f1 {more}")
        for more in ("", "--positive 0")
    )
    assert usual["run"]["options"]["scoring"] == "'f1'"
    assert "as in scikit-learn" in usual["notes"][1]
    assert usual["score"]["value"] > other["score"]["value"]


def test_the_scorer_decides_the_task(run):
    result = run("decompose n.csv --target y --jobs 1 --fits 6 --model linear --scoring r2")
    assert result["notes"][0] == "Regression on 'y', since r2 is for quantities."


def test_a_plain_class_takes_the_users_own_scorer(run, rows):
    result = run(f"decompose {TABLE} --model own.py:Plain --scoring own.py:scorer")
    X, y = rows
    wrong = np.where(X["x"] > 0.5, "bad", "good") != y
    assert result["loss_style"]["score_label"] == "cost"
    assert result["loss"]["value"] == pytest.approx(np.mean(wrong * (1 + 2 * (y == "bad"))), 0.1)


def test_the_note_names_the_task_that_was_measured(run):
    own = "--model own.py:Mean --scoring own.py:closeness"
    result = run(f"decompose n.csv --target y --jobs 1 --fits 6 {own}")
    assert result["run"]["classes"] is None and "taken as quantities" in result["notes"][0]


def test_a_target_score(run):
    result = run(f"diagnose {LOGISTIC} --scoring roc_auc --target-score 0.6")
    assert (result["regime"], result["target_loss"]) == ("acceptable", 0.4)
    error = "--scoring neg_root_mean_squared_error --target-score -0.001"
    result = run(f"curve t.csv --target y --model linear --jobs 1 {error}")
    assert result["target_loss"] == 0.001


def test_a_world_takes_a_scorer(run):
    result = run("simulate logistic --model linear --fits 4 --jobs 1 --scoring f1 --positive 0")
    assert result["loss_style"]["score_label"] == "F1" and "positive class" in result["notes"][0]


def test_a_probe_takes_a_scorer(run):
    np.save("a.npy", pd.read_csv("c.csv")[["x", "z"]].to_numpy())
    result = run(f"probe {TABLE} --activations a.npy --scoring f1")
    assert result["regularized"]["decomposition"]["loss_style"]["score_label"] == "F1"


@pytest.mark.parametrize(
    ("command", "phrase"),
    [
        ("decompose absent.csv --target y --scoring auc", "Did you mean roc_auc?"),
        ("decompose absent.csv --target y --scoring f1 --loss brier", "only one of them"),
        ("decompose absent.csv --target y --positive bad", "such as --scoring f1"),
        ("decompose absent.csv --target y --scoring roc_auc --positive bad", "no positive class"),
        ("decompose absent.csv --target y --scoring own.py:scorr", "own.py:scorer"),
        ("curve absent.csv --target y --target-loss 1 --target-score 1", "not both"),
        (f"decompose {LOGISTIC} --scoring f1 --positive bed", "'bad'"),
        (f"decompose {LOGISTIC} --scoring own.py:scorer --json own.py", "also an input"),
        (f"decompose {LOGISTIC} --loss f1", "use --scoring"),
        (f"diagnose {LOGISTIC} --target-score 0.9", "--scoring"),
        (f"curve {LOGISTIC} --target-score 0.9", "--scoring"),
        (f"curve {LOGISTIC} --scoring roc_auc --target-score 90", "a perfect AUC is 1"),
    ],
)
def test_mistakes_are_refused_before_any_fit(refused, monkeypatch, command, phrase):
    monkeypatch.setattr(LogisticRegression, "fit", lambda *_, **__: pytest.fail("It was fitted."))
    assert phrase in refused(command)
