"""Studies under a scorer, against scikit-learn's own scores and brute force."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, SGDClassifier
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import biasvar as bv

ALONE = {"n_jobs": 1}
QUICK = {"fits": 15, **ALONE}


def chances(X, level=-1.5):
    p = expit(level + 1.5 * X[:, 0] + X[:, 1] * X[:, 2])
    return np.column_stack([1 - p, p])


WORLD = bv.World(chances, lambda n, rng: rng.normal(size=(n, 3)), "classes")
X, Y = WORLD.sample(1_600, 0)
PRICES = np.exp(1 + 0.5 * X[:, 0] + 0.2 * np.random.default_rng(0).normal(size=1_600))
THREE = Y + (X[:, 1] > 1) * (2 - Y)


class Fixed(LogisticRegression):
    """The same model whatever its rows, so that its held-out score is known exactly."""

    def fit(self, X_, y, sample_weight=None):
        return super().fit(X, THREE if y.max() > 1 else Y)


class FixedLine(LinearRegression):
    def fit(self, X_, y, sample_weight=None):
        return super().fit(X, PRICES + 3)


def cost(y, labels):
    return np.mean((y != labels) * (1 + 7 * y))


COST = metrics.make_scorer(cost, greater_is_better=False)
UNSCORABLE = {"positive_likelihood_ratio", "mutual_info_score"}


@pytest.mark.parametrize("name", sorted(set(metrics.get_scorer_names()) - UNSCORABLE))
def test_every_named_scorer_gives_scikit_learns_score(name):
    scorer, rows = metrics.get_scorer(name), slice(200)
    is_regression = scorer._score_func.__module__.endswith("_regression")
    is_ranked = name.startswith(("roc_auc_ov", "top_k"))
    y = PRICES if is_regression else THREE if is_ranked or "_m" in name else Y
    model = FixedLine() if is_regression else Fixed()
    if name.endswith("_samples"):  # only for several labels a row
        with pytest.raises(bv.BiasvarError, match="can't score these targets"):
            bv.decompose(model, X[rows], y[rows], scoring=name, fits=6, **ALONE)
        return
    result = bv.decompose(model, X[rows], y[rows], scoring=name, fits=6, **ALONE)
    assert result.score.value == pytest.approx(scorer(model.fit(X, y), X[rows], y[rows]), abs=1e-6)
    assert result.score.low <= result.score.value <= result.score.high
    assert abs(result.variance.value) <= 1e-3 * result.loss.value + 1e-9


@pytest.mark.parametrize(
    ("scoring", "loss", "y"),
    [
        ("accuracy", "zero_one", Y),
        ("neg_log_loss", "log", THREE),
        ("neg_brier_score", "brier", Y),
        ("neg_mean_absolute_error", "absolute", PRICES),
        (
            metrics.make_scorer(metrics.mean_pinball_loss, alpha=0.8, greater_is_better=False),
            bv.Pinball(0.8),
            PRICES,
        ),
    ],
)
def test_a_scorer_that_is_a_loss_is_that_loss(scoring, loss, y):
    model = Ridge() if y is PRICES else GaussianNB()
    a, b = (bv.decompose(model, X, y, **k, **QUICK) for k in ({"scoring": scoring}, {"loss": loss}))
    assert (a.loss, a.variance, a.loss_name) == (b.loss, b.variance, b.loss_name)
    assert a.score.value == pytest.approx((scoring == "accuracy") - b.loss.value)
    assert b.score is None


def brute_force(model, scoring, n, fits=61):
    """The mean score of refits, and that of their mean or their vote, in plain scikit-learn."""
    X_new, y_new = WORLD.sample(20_000, 99)
    function = cost if scoring is COST else metrics.get_scorer(scoring)._score_func
    fitted = (model.fit(*WORLD.sample(n, 100 + i)) for i in range(fits))
    if scoring == "roc_auc":
        stack = np.array([one.predict_proba(X_new)[:, 1] for one in fitted])
        central = stack.mean(axis=0)
    else:
        stack = np.array([one.predict(X_new) for one in fitted])
        central = (stack.mean(axis=0) > 0.5).astype(int)
    *each, rest = (function(y_new, p) for p in (*stack[:25], central))
    sign = 1 if scoring is COST else -1
    return (sign < 0) + sign * np.mean(each), sign * (np.mean(each) - rest)


@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        (DecisionTreeClassifier(min_samples_leaf=5), "roc_auc"),
        (DecisionTreeClassifier(), "f1"),
        (DecisionTreeClassifier(), COST),
    ],
    ids=["auc", "f1", "cost"],
)
def test_the_terms_are_those_of_brute_force(model, scoring):
    loss, variance = brute_force(model, scoring, 500)
    world = bv.simulate(model, WORLD, n=500, scoring=scoring, fits=41, **ALONE)
    assert abs(world.loss.value - loss) < 2 * world.loss.margin
    assert abs(world.variance.value - variance) < world.variance.margin + 0.03 * loss
    assert world.rows[["loss", "variance"]].mean().tolist() == pytest.approx(
        [world.loss.value, world.variance.value]
    )
    tables = [
        bv.decompose(model, *WORLD.sample(500, seed), scoring=scoring, seed=seed, **QUICK)
        for seed in range(10)
    ]
    for name, true in (("loss", loss), ("variance", variance)):
        terms = [getattr(one, name) for one in tables]
        assert sum(t.low <= true <= t.high for t in terms) >= stats.binom.ppf(0.005, 10, 0.93)
        error = np.mean([term.margin for term in terms]) / 2 / np.sqrt(10)
        assert abs(np.mean([term.value for term in terms]) - true) < 3 * error + 0.03 * loss
    assert tables[0].rows["variance"].mean() == pytest.approx(tables[0].variance.value)


def test_a_worlds_noise_is_the_shortfall_of_its_truth():
    X_new, y_new = WORLD.sample(100_000, 1)
    p = chances(X_new)[:, 1]
    best_cost = np.mean(np.minimum(8 * p, 1 - p))
    for scoring, true in (("roc_auc", 1 - metrics.roc_auc_score(y_new, p)), (COST, best_cost)):
        result = bv.simulate(GaussianNB(), WORLD, scoring=scoring, fits=5, **ALONE)
        assert result.noise_kind == "known"
        assert abs(result.noise.value - true) < 1.5 * result.noise.margin


def test_the_interval_holds_with_a_dozen_positives():
    world = bv.World(lambda X: chances(X, -4.2), WORLD.x, "classes")
    X_new, y_new = world.sample(50_000, 99)
    true = metrics.roc_auc_score(y_new, Fixed().fit(X, Y).predict_proba(X_new)[:, 1])
    results = [
        bv.decompose(Fixed(), *world.sample(250, seed), scoring="roc_auc", fits=6, **ALONE)
        for seed in range(30)
    ]
    assert sum(r.score.low <= true <= r.score.high for r in results) >= stats.binom.ppf(
        0.005, 30, 0.93
    )
    assert all("rests on" in (said := " ".join(r.warnings)) or "Rare" in said for r in results)


def test_weights_reach_the_scorer_and_groups_widen_its_interval():
    weights = np.where(X[:, 1] > 0, 5.0, 1.0)
    weighted = bv.decompose(Fixed(), X, Y, scoring="f1", sample_weight=weights, **QUICK)
    labels = Fixed().fit(X, Y).predict(X)
    assert weighted.score.value == pytest.approx(metrics.f1_score(Y, labels, sample_weight=weights))
    deaf = bv.decompose(Fixed(), X, Y, scoring=COST, sample_weight=weights, **QUICK)
    assert deaf.loss.value == pytest.approx(cost(Y, labels))
    assert "takes no sample_weight" in deaf.warnings[0]

    people = np.arange(1_600) // 16
    noisy = X[people] + 0.5 * np.random.default_rng(0).normal(size=X.shape)
    single, grouped = (
        bv.decompose(Fixed(), noisy, Y[people], scoring="roc_auc", groups=groups, **QUICK)
        for groups in (np.arange(1_600), people)
    )
    assert grouped.score.margin > 1.8 * single.score.margin


def test_a_scorer_may_read_the_inputs_and_be_a_total():
    frame = pd.DataFrame(X, columns=["a", "b", "amount"], index=np.arange(1_600)[::-1])

    class Named(Fixed):
        def predict(self, X):
            return super().predict(X.to_numpy())

    def profit(model, X, y):
        return np.sum(model.predict(X) * np.where(y, X["amount"] ** 2 + 1, -1))

    result = bv.decompose(Named(), frame, Y, scoring=profit, **QUICK)
    assert result.score.value == pytest.approx(profit(Named().fit(X, Y), frame, Y) / 1_600)
    assert result.loss_style.perfect == pytest.approx(np.mean(Y * (X[:, 2] ** 2 + 1)))
    assert result.loss_style.score_label == "profit per row"
    each = Named().fit(X, Y).predict(frame) * np.where(Y, X[:, 2] ** 2 + 1, -1)
    assert result.score.margin == pytest.approx(2 * stats.sem(each), rel=0.5)


def test_under_an_auc_rows_are_blamed_for_their_misordered_pairs():
    rare = Y * (np.arange(1_600) % 4 == 0)
    p = Fixed().fit(X, Y).predict_proba(X)[:, 1]
    wrong = p[rare == 1, None] < p[rare == 0]
    true = np.empty(1_600)
    true[rare == 1], true[rare == 0] = wrong.sum(axis=1), wrong.sum(axis=0)
    result = bv.decompose(Fixed(), X, rare, scoring="roc_auc", **QUICK)
    assert np.corrcoef(result.rows["loss"], true)[0, 1] > 0.95


def test_margins_serve_a_ranking_and_text_labels_their_named_class():
    words = np.where(Y, "fraud", "ok")
    scorer = metrics.make_scorer(
        metrics.average_precision_score, response_method="decision_function", pos_label="fraud"
    )
    result = bv.decompose(
        LinearSVC(), X[:800], words[:800], test=(X[800:], words[800:]), scoring=scorer, **QUICK
    )
    fitted = LinearSVC().fit(X[:800], words[:800])
    assert result.score.value == pytest.approx(scorer(fitted, X[800:], words[800:]), abs=0.01)


def test_with_few_groups_rows_are_ranked_only_within_a_fit():
    """Across fits, a group of many positives would get the lowest intercept."""
    groups, scores = np.arange(1_000) // 100, []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        y = rng.random(1_000) < expit(0.4 * X[:1_000, 0] + 1.5 * rng.normal(size=10)[groups])
        common = {"groups": groups, "scoring": "roc_auc", "fits": 6, **ALONE}
        scores.append(bv.decompose(LogisticRegression(), X[:1_000], y, **common).score.value)
    assert abs(np.mean(scores) - 0.58) < 3 * stats.sem(scores) + 0.01
    assert bv.decompose(DummyClassifier(), X[:1_000], y, **common).score.value == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("model", "y", "scoring"),
    [
        (SGDClassifier(loss="modified_huber", max_iter=50, tol=None, average=True), Y, "roc_auc"),
        (
            LogisticRegression(),
            np.digitize(X[:, 0] + X[:, 1] * X[:, 2], [-1, 1]),
            "average_precision",
        ),
        (DecisionTreeClassifier(max_depth=1), Y, "average_precision"),
    ],
    ids=["clipped probabilities", "ordered classes", "ties"],
)
def test_a_ranking_is_that_which_scikit_learn_scores(model, y, scoring):
    result = bv.decompose(model, 5 * X, y, scoring=scoring, **QUICK)
    theirs = cross_val_score(model, 5 * X, y, scoring=scoring).mean()
    assert result.score.value == pytest.approx(theirs, abs=0.03)  # other folds differ by 0.01


def test_a_model_that_barely_moves_from_its_intercept_keeps_its_auc():
    result = bv.sweep(
        LogisticRegression(), "C", [1e-7, 1], X[:403], Y[:403], scoring="roc_auc", **QUICK
    )
    assert result.table["loss"][0] == pytest.approx(result.table["loss"][1], abs=0.02)


@pytest.mark.parametrize("scoring", ["roc_auc", "f1"])
def test_every_study_takes_a_scorer(scoring):
    tree, rows, common = DecisionTreeClassifier(), (X[:300], Y[:300]), {"scoring": scoring, **ALONE}
    whole = bv.decompose(tree, *rows, fits=15, **common)
    curve = bv.learning_curve(tree, *rows, fits=15, **common)
    assert curve.forecast(300).value == pytest.approx(whole.loss.value)
    pair = bv.compare({"tree": tree, "line": LogisticRegression()}, *rows, fits=15, **common)
    assert pair.decompositions["tree"].score == whole.score
    bags = bv.bagging_curve(tree, *rows, members=[1, 9], fits=40, **common)
    assert bags.table["variance"][1] < bags.table["variance"][0]
    for source in ({"X": rows[0], "y": rows[1]}, {"world": WORLD, "n": 300}):
        parts = bv.variance_sources(tree, **source, fits=24, **common)
        assert 0.5 < parts.total.value / whole.spread.value < 2 and parts.loss_name == scoring
    depths = bv.sweep(tree, "max_depth", [3, None], world=WORLD, n=300, fits=8, **common)
    apart = np.ptp(depths.table["loss"])
    assert depths.table["difference"].abs().max() == pytest.approx(apart)


def test_predictions_made_elsewhere_take_a_scorer():
    stack = np.array(
        [
            KNeighborsClassifier().fit(*WORLD.sample(100, i)).predict_proba(X)[:, 1]
            for i in range(1, 9)
        ]
    )
    result = bv.decompose_predictions(stack, Y, trained_on="independent", scoring="roc_auc")
    each = np.mean([metrics.roc_auc_score(Y, p) for p in stack])
    assert result.score.value == pytest.approx(each)
    won = metrics.roc_auc_score(Y, stack.mean(axis=0)) - each
    assert result.variance.value == pytest.approx(won * 8 / 7)
    with pytest.raises(bv.BiasvarError, match="needs labels"):
        bv.decompose_predictions(stack, Y, trained_on="independent", scoring="f1")


def test_the_shortcuts_change_no_number():
    fast, slow = (
        bv.decompose(GaussianNB(), X[:200], Y[:200], scoring="f1", shortcuts=on, fits=6, **ALONE)
        for on in (True, False)
    )
    assert vars(fast.variance) == pytest.approx(vars(slow.variance), abs=1e-9)


def test_a_prediction_that_the_metric_refuses_is_a_failed_fit():
    y = np.maximum(20 * X[:, 0], 0)
    with pytest.raises(bv.BiasvarError, match=r"predicted negative values.* undefined.* logarithm"):
        bv.decompose(Ridge(), X, y, scoring="neg_mean_squared_log_error", **QUICK)
    assert (
        bv.decompose(
            KNeighborsRegressor(), X, y, scoring="neg_mean_squared_log_error", **QUICK
        ).loss.value
        > 0
    )


def top_ten(y, p):
    return y[np.argsort(-p)[:50]].sum() / y.sum()


class NeverFitted(DummyClassifier):
    def fit(self, X, y):
        raise AssertionError


@pytest.mark.parametrize(
    ("scoring", "y", "message"),
    [
        ("auc", Y, "Did you mean roc_auc"),
        ("mean_absolute_error", Y, "Did you mean neg_mean_absolute_error"),
        (["f1", "roc_auc"], Y, "takes one metric"),
        (metrics.f1_score, Y, r"make_scorer\(f1_score\)"),
        (cost, Y, "make_scorer"),
        (metrics.make_scorer(cost), Y, "greater_is_better=False"),
        ("f1", THREE, "For 3 classes"),
        ("f1", np.where(Y, "yes", "no"), "pos_label='yes'"),
        ("positive_likelihood_ratio", Y, "above y itself|undefined for perfect"),
        (metrics.make_scorer(top_ten, response_method="predict_proba"), Y, "number of rows"),
        (lambda model, X, y: np.mean(model.predict(X + 1) == y), Y, "the very X"),
        (lambda model, X, y: 1.0, Y, "calls nothing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_scorer_that_cannot_serve_is_refused_before_any_fit(scoring, y, message):
    with pytest.raises(bv.BiasvarError, match=message):
        bv.decompose(NeverFitted(), X, y, scoring=scoring)


def test_so_are_options_that_contradict_it():
    with pytest.raises(bv.BiasvarError, match="only one of them"):
        bv.decompose(NeverFitted(), X, Y, scoring="f1", loss="log")
    with pytest.raises(bv.BiasvarError, match="needs probabilities"):
        bv.decompose(LinearSVC(), X, Y, scoring="neg_log_loss")
    with pytest.raises(bv.BiasvarError, match="It is for classes"):
        bv.decompose(Ridge(), X, PRICES, scoring="roc_auc")
    with pytest.raises(bv.BiasvarError, match="which is no score"):
        bv.diagnose(NeverFitted(), X, Y, target_score=0.9)
    with pytest.raises(bv.BiasvarError, match="a perfect AUC is 1"):
        bv.diagnose(NeverFitted(), X, Y, scoring="roc_auc", target_score=90)
