"""Advice under a metric, and for models built for one, checked on new rows by scikit-learn."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import GammaRegressor, LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import biasvar as bv
from biasvar.studies import entries

QUICK = {"fits": 15, "n_jobs": 1}
N = 800
rng = np.random.default_rng(0)
X = rng.normal(size=(20_000, 3))
RARE = (rng.random(20_000) < expit(2 * X[:, 0] + X[:, 1] * X[:, 2] - 4)).astype(int)
PRICES = np.exp(1 + 0.8 * X[:, 0] + 0.3 * np.abs(X[:, 1]) + 0.3 * rng.normal(size=20_000))
CHANCES = softmax(np.column_stack([2.5 + 0 * X[:, 0], 1.5 * X[:, 0], 1.5 * X[:, 1] - 1]), axis=1)
THREE = (rng.random((20_000, 1)) > CHANCES.cumsum(axis=1)[:, :2]).sum(axis=1)
COST = metrics.make_scorer(lambda y, p: np.mean((y != p) * (1 + 9 * y)), greater_is_better=False)
PINBALL = metrics.make_scorer(metrics.mean_pinball_loss, alpha=0.9, greater_is_better=False)


def built(remedy, model):
    names = {"model": model}
    exec(remedy.code, names)
    return names["better"]


def true_gain(remedy, model, y, scoring, X=X):
    scorer = metrics.get_scorer(scoring)
    after, before = (
        scorer(one.fit(X[:N], y[:N]), X[N:], y[N:]) for one in (built(remedy, model), clone(model))
    )
    return after - before


def fitted(result):
    return [remedy for remedy in result.remedies if remedy.code]


@pytest.mark.parametrize(
    ("model", "y", "scoring", "kinds"),
    [
        (LogisticRegression(), RARE, COST, {"threshold", "class_weights"}),
        (LinearSVC(), RARE, "balanced_accuracy", {"threshold", "class_weights"}),
        (GaussianNB(), THREE, "balanced_accuracy", {"threshold"}),
        (Ridge(), PRICES, "neg_mean_absolute_percentage_error", {"log_target"}),
        (Ridge(), PRICES, PINBALL, {"calibrate"}),
        (DecisionTreeClassifier(), THREE, "neg_brier_score", {"calibrate"}),
    ],
    ids=["cost", "margins", "three classes", "mape", "pinball", "brier"],
)
def test_the_remedies_that_a_metric_calls_for_come_true(model, y, scoring, kinds):
    result = bv.diagnose(model, X[:N], y[:N], scoring=scoring, **QUICK)
    assert kinds <= {remedy.kind for remedy in result.remedies}
    for remedy in fitted(result):
        gain = true_gain(remedy, model, y, scoring)
        # One fit's gain scatters about as much as the estimate errs.
        assert gain > 0 and abs(gain - remedy.gain.value) < 2 * remedy.gain.margin
        assert repr(remedy.model) == repr(built(remedy, model))


def test_a_threshold_is_never_chosen_on_the_test_set():
    """Its classes are far more even, so they would call for another threshold."""
    even = np.concatenate([np.flatnonzero(RARE[N:] == c)[:300] for c in (0, 1)]) + N
    thresholds = []
    for rows in (even, np.arange(N, 3 * N)):
        common = {"test": (X[rows], RARE[rows]), "scoring": COST, **QUICK}
        result = bv.diagnose(LogisticRegression(), X[:N], RARE[:N], **common)
        thresholds += [r.model.threshold for r in result.remedies if r.kind == "threshold"]
    assert thresholds[0] == thresholds[1] and 0.03 < thresholds[0] < 0.25  # it is 1 / 11


def test_a_threshold_gains_nothing_where_it_is_already_right():
    listed = 0
    for seed in range(6):
        y = np.random.default_rng(seed).random(150) < expit(2 * X[:150, 0])
        result = bv.diagnose(LogisticRegression(), X[:150], y, scoring="matthews_corrcoef", **QUICK)
        listed += bool(fitted(result))
    assert listed <= 1


def test_a_threshold_of_the_models_own_is_moved_back():
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.03)
    y = (X[:, 0] + 0.5 * X[:, 1] * X[:, 2] > 0).astype(int)
    result = bv.diagnose(model, X[:N], y[:N], scoring="accuracy", **QUICK)
    [moved] = [remedy for remedy in result.remedies if remedy.kind == "threshold"]
    assert moved.gain.low < true_gain(moved, model, y, "accuracy") < moved.gain.high


def test_a_cost_that_a_constant_nearly_wins_still_gets_its_threshold():
    y = (np.random.default_rng(0).random(400) < expit(2 * X[:400, 0] - 1)).astype(int)
    cost = metrics.make_scorer(
        lambda y, p: np.mean((y != p) * (1 + 49 * y)), greater_is_better=False
    )
    result = bv.diagnose(LogisticRegression(), X[:400], y, scoring=cost, **QUICK)
    assert result.regime == "high_bias" and "threshold" in {r.kind for r in result.remedies}


def test_a_metric_that_a_constant_wins_is_not_gamed():
    result = bv.diagnose(LogisticRegression(), X[:N], RARE[:N], scoring="recall", **QUICK)
    assert "Predicting '1' for every row has a perfect recall" in result.warnings[0]
    assert result.regime != "no_signal"
    assert not {"threshold", "class_weights"} & {remedy.kind for remedy in result.remedies}


def test_a_target_may_be_a_score():
    common = {"scoring": "roc_auc", "fits": 6, "n_jobs": 1}
    result = bv.diagnose(GaussianNB(), X[:N], RARE[:N], target_score=0.7, **common)
    assert (result.target_loss, result.regime) == (0.3, "acceptable")


def test_class_weights_weigh_the_loss_and_every_remedy_keeps_them():
    model = DecisionTreeClassifier(class_weight="balanced", min_samples_leaf=15)
    result = bv.diagnose(model, X[:N], RARE[:N], **QUICK)
    terms = result.decomposition
    assert "class_weight='balanced'" in terms.loss_style.reason
    assert terms.baseline.value == pytest.approx(0.25)  # as for two even classes
    assert any(not remedy.same_family for remedy in result.remedies)
    for remedy in fitted(result):
        assert true_gain(remedy, model, RARE, "balanced_accuracy") > -0.01
    plain = bv.decompose(model, X[:N], RARE[:N], loss="brier", **QUICK)
    assert plain.baseline.value == pytest.approx(RARE[:N].var()) and not plain.loss_style.reason


def test_so_they_do_in_a_world():
    world = bv.World(lambda X: np.tile([0.9, 0.1], (len(X), 1)), X[:200, :1], "classes")
    result = bv.simulate(LogisticRegression(class_weight="balanced"), world, fits=5, n_jobs=1)
    assert (result.noise.value, result.baseline.value) == pytest.approx((0.25, 0.25))


def test_every_remedy_for_a_quantile_model_predicts_that_quantile():
    model = HistGradientBoostingRegressor("quantile", quantile=0.9, max_iter=15, max_depth=2)
    result = bv.diagnose(model, X[:N], PRICES[:N], **QUICK)
    assert result.decomposition.loss_name == "pinball"
    assert any(not remedy.same_family for remedy in result.remedies)
    for remedy in fitted(result):
        above = built(remedy, model).fit(X[:N], PRICES[:N]).predict(X[N:]) > PRICES[N:]
        assert 0.8 < above.mean() < 0.96 and true_gain(remedy, model, PRICES, PINBALL) > 0


@pytest.mark.parametrize("model", [GammaRegressor(alpha=1), DecisionTreeRegressor()], ids=str)
def test_under_a_gamma_deviance_the_other_families_stay_positive(model):
    loss = "auto" if isinstance(model, GammaRegressor) else bv.Tweedie(2)
    result = bv.diagnose(model, X[:300], PRICES[:300], loss=loss, **QUICK)
    assert result.decomposition.loss_name == "gamma" and not result.untried
    assert any("log target" in r.description or "blend" in r.description for r in result.remedies)


def test_a_search_is_judged_by_its_own_metric():
    search = GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9]}, scoring="roc_auc", cv=2)
    own, plain = (
        bv.decompose(model, X[:300], RARE[:300], **given, **QUICK)
        for model, given in ((search, {}), (GaussianNB(), {"scoring": "roc_auc"}))
    )
    assert own.score == plain.score and "scoring='roc_auc'" in own.loss_style.reason


def test_models_that_are_built_for_different_things_get_a_warning():
    result = bv.sweep(
        LogisticRegression(), "class_weight", [None, "balanced"], X[:N], RARE[:N], **QUICK
    )
    assert "Say what counts with scoring=" in result.warnings[0]


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()], ids=str)
def test_a_rare_class_gets_its_average_precision(model):
    result = bv.decompose(model, X[:2_000], RARE[:2_000], n_jobs=1)
    true = metrics.get_scorer("average_precision")(model.fit(X[:2_000], RARE[:2_000]), X, RARE)
    assert result.rare_class == "1"
    assert result.average_precision.low < true < result.average_precision.high
    assert bv.decompose(model, X[:300], X[:300, 0] > 0, **QUICK).average_precision is None


def test_a_remedy_that_loses_the_rare_class_is_not_listed(monkeypatch):
    class Loud(GaussianNB):
        """It ranks well, but is far too sure of the rare class."""

        def predict_proba(self, X):
            p = super().predict_proba(X)[:, 1] ** 0.2
            return np.column_stack([1 - p, p])

    def timid(learner, training):
        blunt = DecisionTreeClassifier(max_depth=1)
        return [entries.Candidate("regularize", "Go blunt", blunt, "model")]

    monkeypatch.setattr(entries, "changes", timid)
    monkeypatch.setattr(entries, "climb", lambda *_: [])
    monkeypatch.setattr(entries, "LEAST_VARIANCE", 0)
    result = bv.diagnose(Loud(), X[:2_000], RARE[:2_000], **QUICK)
    [blunt] = [remedy for remedy in result.tried if remedy.description == "Go blunt"]
    assert (
        blunt.loses_rare_class and blunt.share.low > 0.3 and blunt.average_precision_gain.high < 0
    )
    assert result.remedies[0].average_precision_gain.high > 0
