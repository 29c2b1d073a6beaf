"""Scorers, weights and targets at the edges: each gets the right answer, or a clear refusal."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import GammaRegressor, LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

import biasvar as bv
from biasvar.data.learner import Learner
from biasvar.models import Reweighted, Shifted
from biasvar.models.changes import as_given
from biasvar.probes import probe

QUICK = {"fits": 6, "n_jobs": 1}
RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 4))
Y = (RNG.random(600) < expit(2 * X[:, 0] + X[:, 1] - 1)) * 1
COUNTS = RNG.poisson(np.exp(X[:, 0] / 2 - 1))
THREE = np.digitize(X[:, 0] + RNG.normal(size=600), [-0.5, 0.5])
AMOUNTS = pd.DataFrame({"a": X[:, 0], "amount": np.exp(3.5 + 1.2 * X[:, 3])})


class Rule(DummyClassifier):
    """The same whatever its rows, so that its held-out score is known exactly."""

    def predict(self, X):
        return (np.asarray(X)[:, 0] > 0.3) * 1


class WorthTheFee(DummyClassifier):
    def predict(self, X):
        return (expit(2 * X["a"] - 1) * X["amount"] > 50).to_numpy() * 1


class Curve(DummyRegressor):
    def predict(self, X):
        return np.exp(X[:, 0] / 2 - 1)


def after_fees(model, X, y):
    return np.sum(model.predict(X) * (y * X["amount"] - 50))


def profit(y, labels):
    return np.sum(labels * np.where(y, 10, -3))


def test_the_perfect_score_is_that_of_each_rows_best_label():
    result = bv.decompose(WorthTheFee(), AMOUNTS, Y, scoring=after_fees, **QUICK)
    assert result.score.value == pytest.approx(after_fees(WorthTheFee(), AMOUNTS, Y) / 600)
    best = np.maximum(Y * AMOUNTS["amount"] - 50, 0).mean()
    assert result.loss_style.perfect == pytest.approx(best)


def test_a_prediction_above_the_perfect_score_is_refused_when_it_shows():
    def with_a_bonus(model, X_, y):
        labels = model.predict(X_)
        return np.mean(y == labels) + np.array_equal(labels, Rule().predict(X))

    stack = [Rule().predict(X)] * 2
    with pytest.raises(bv.BiasvarError, match="above y itself"):
        bv.decompose_predictions(stack, Y, trained_on="same", scoring=with_a_bonus)


def fair(model, X, y):
    labels, group = model.predict(X), X[:, 0] > 0
    return np.mean(labels == y) - abs(labels[group].mean() - labels[~group].mean())


def constrained(y, labels):
    return labels[y == 1].mean() if y @ labels >= 0.45 * labels.sum() else -np.inf


def top(count):
    def precision(y, p):
        return y[np.argsort(-p)[: count(len(y))]].mean()

    return make_scorer(precision, response_method="predict_proba")


@pytest.mark.parametrize(
    ("scoring", "message"),
    [
        (fair, "above y itself"),
        (make_scorer(constrained), "Make it finite"),
        *((top(lambda n, k=k: k), "number of rows") for k in (10, 100, 500)),
    ],
)
def test_what_cannot_be_split_is_refused(scoring, message):
    many, y = bv.worlds.logistic().sample(3_000, 0)
    with pytest.raises(bv.BiasvarError, match=message):
        bv.decompose(Rule(), many, y, scoring=scoring, **QUICK)


@pytest.mark.parametrize("share", [0.007, 0.05, 1 / 3])
def test_the_precision_of_a_top_share_is_a_rate(share):
    scoring = top(lambda n: int(share * n) + 1)
    assert bv.decompose(LogisticRegression(), X, Y, scoring=scoring, **QUICK).score.value > 0.6


def test_fits_that_a_metric_leaves_undefined_are_counted():
    class Moody(DummyClassifier):
        def predict(self, X):
            return Rule().predict(X) * (self.random_state % 4 != 2)

    scoring = make_scorer(lambda y, labels: y @ labels / labels.sum())
    result = bv.decompose(Moody(), X, Y, scoring=scoring, fits=15, n_jobs=1)
    assert "of 15 fits failed and were left out: the metric is infinite" in result.warnings[-1]


def test_weights_that_the_scorer_does_not_heed_leave_the_score_alone():
    labels, fives = Rule().predict(X), np.full(600, 5.0)
    total = bv.decompose(Rule(), X, Y, scoring=make_scorer(profit), sample_weight=fives, **QUICK)
    assert total.score.value == pytest.approx(profit(Y, labels) / 600)
    deaf = make_scorer(lambda y, labels, **_: profit(y, labels))
    result = bv.decompose(Rule(), X, Y, scoring=deaf, sample_weight=1 + 9 * Y, **QUICK)
    assert result.score.value == pytest.approx(total.score.value)
    assert "ignores it" in result.warnings[0]
    by_class = bv.decompose(Rule(), X, Y, scoring="roc_auc", sample_weight=1 + 9 * Y, **QUICK)
    assert not by_class.warnings


def test_the_terms_add_up_where_the_mean_of_the_fits_is_all_but_perfect():
    sets = (np.random.default_rng(seed).normal(size=(100, 4)) for seed in range(1, 11))
    trees = (DecisionTreeClassifier(random_state=0).fit(A, A[:, 0] + A[:, 1] > 0) for A in sets)
    stack, y = [tree.predict_proba(X)[:, 1] for tree in trees], (X[:, 0] + X[:, 1] > 0) * 1
    r = bv.decompose_predictions(stack, y, trained_on="independent", scoring="roc_auc")
    assert r.variance.value + r.bias_plus_noise.value == pytest.approx(r.loss.value)
    assert max(r.variance.high, r.bias_plus_noise.high) <= r.loss.high
    assert r.bias_plus_noise.high < r.variance.low


@pytest.mark.parametrize(
    "scorer",
    [
        metrics.get_scorer("neg_mean_poisson_deviance"),
        make_scorer(metrics.mean_tweedie_deviance, power=1.5, greater_is_better=False),
        make_scorer(metrics.d2_tweedie_score, power=1.2),
    ],
)
def test_a_deviance_takes_counts_of_zero(scorer):
    result = bv.decompose(Curve(), X, COUNTS, scoring=scorer, **QUICK)
    assert result.score.value == pytest.approx(scorer(Curve(), X, COUNTS))
    constant = scorer(DummyRegressor().fit(X, COUNTS), X, COUNTS)
    assert result.baseline.value == pytest.approx(result.loss_style.perfect - constant)


def test_a_relative_error_refuses_targets_of_zero():
    y = np.exp(X[:, 0]) * (np.arange(600) > 2)
    with pytest.raises(bv.BiasvarError, match="y is 0, or next to it, in 3 of the 600"):
        bv.decompose(Curve(), X, y, scoring="neg_mean_absolute_percentage_error", **QUICK)


@pytest.mark.parametrize("model", [PoissonRegressor(), GammaRegressor()])
def test_a_purpose_that_a_world_cannot_serve_gives_way(model):
    result = bv.simulate(model, bv.worlds.friedman(), n=50, fits=10, n_jobs=1)
    assert result.loss_name == "squared" and "may undo a purpose" in result.warnings[0]


def test_one_that_the_predictions_cannot_serve_names_the_way_out():
    search = GridSearchCV(Ridge(), {"alpha": [1]}, cv=2, scoring="neg_mean_squared_log_error")
    with pytest.raises(bv.BiasvarError, match=r'negative values.*logarithm.*loss="squared"'):
        bv.decompose(search, X, np.exp(2 * X[:, 0]), **QUICK)


def test_our_own_wrappers_have_their_purpose():
    for inner in (LogisticRegression(), LogisticRegression):
        result = bv.decompose(Reweighted(inner, {1: 10}), X, Y, **QUICK)
        assert result.loss_style.reason == "the model has class_weight={1: 10}"
    assert bv.decompose(Shifted(PoissonRegressor, 2), X, COUNTS, **QUICK).loss_name == "poisson"
    shifted = bv.decompose(Shifted(Ridge(), offset=2), X, COUNTS, **QUICK)
    assert "may undo a purpose: the model has offset=2" in shifted.warnings[0]


def test_balanced_classes_are_judged_as_the_library_balances_them():
    """Without features, a model is the best constant exactly if the loss has its weights."""
    for kind in (LogisticRegression, DecisionTreeClassifier):
        model, weights = kind(class_weight="balanced"), np.where(Y, 1.0, 10)
        blank = 1e-12 * X
        result = bv.decompose(model, blank, Y, sample_weight=weights, **QUICK)
        p = model.fit(blank, Y, sample_weight=weights).predict_proba(blank)[0, 1]
        assert result.baseline.value == pytest.approx(p * (1 - p), rel=1e-2)


def test_a_hotspots_share_of_rows_ignores_class_weights():
    y = Y * (np.arange(600) % 4 == 0)
    result = bv.diagnose(DecisionTreeClassifier(class_weight="balanced"), X, y, **QUICK)
    [spot] = {one.share_of_rows for one in result.hotspots if one.where == "class = 1"}
    assert spot == pytest.approx(y.mean())


@pytest.mark.parametrize(
    ("scoring", "y"),
    [("f1", Y), ("roc_auc_ovr", THREE), ("neg_log_loss", Y), ("neg_brier_score", THREE)],
)
def test_a_test_set_may_lack_a_class_only_for_a_loss_of_single_rows(scoring, y):
    rows = 400 + np.flatnonzero(y[400:] != 1)
    given = LogisticRegression(), X[:400], y[:400]
    common = {"test": (X[rows], y[rows]), **QUICK}
    if scoring.startswith("neg_"):
        if scoring == "neg_brier_score" and not hasattr(metrics, "d2_brier_score"):
            pytest.skip("This scikit-learn has a Brier score only for two classes.")
        plain = bv.decompose(*given, loss=scoring.split("_")[1], **common)
        assert bv.decompose(*given, scoring=scoring, **common).loss == plain.loss
    else:
        with pytest.raises(bv.BiasvarError, match="have no class '1'"):
            bv.decompose(*given, scoring=scoring, **common)


def test_the_code_that_copies_a_plain_object_runs():
    class Plain:
        fit, predict = Rule.fit, Rule.predict

    copy = as_given(Learner(Plain()))
    names = {used.__name__: used for used in copy.uses}
    assert isinstance(eval(copy.expression, {"model": Plain(), **names}), Plain)


def test_a_probe_refuses_a_scorer_that_reads_inputs():
    with pytest.raises(bv.BiasvarError, match="no one X"):
        probe(X, Y, scoring=fair)


def test_a_world_needs_the_inputs_that_its_truth_takes():
    for make in (bv.worlds.logistic, bv.worlds.friedman, bv.worlds.blobs):
        with pytest.raises(bv.BiasvarError, match="too few inputs"):
            make(d=3)
