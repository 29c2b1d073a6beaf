"""A metric's parts and its formulas, against scikit-learn and closed forms."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from biasvar.data.declarations import Declaration
from biasvar.data.scorers import fitting_scorer
from biasvar.stats.intervals import Sample
from biasvar.stats.metric import guesses
from biasvar.stats.rates import auroc
from biasvar.stats.scoring import Scoring, Targets
from biasvar.studies.criterion import STAND_INS, of_scorer


def targets_of(y, classes=None, weights=None, clusters=None):
    y = np.eye(classes)[y] if classes else y[:, None]
    weights = np.ones(len(y)) if weights is None else weights
    return Targets(y, weights, np.arange(len(y)) if clusters is None else clusters)


def scoring_of(scorer, targets, classes=None):
    criterion = of_scorer(scorer, [], targets, classes and np.arange(classes))
    return criterion.scoring(Scoring(criterion.loss, targets, targets, None))


def both(p):
    return np.column_stack([1 - p, p])


ANY = ["balanced_accuracy", "matthews_corrcoef", "f1_macro", "f1_micro", "recall_weighted"]
ANY += ["jaccard_macro", "roc_auc_ovr", "roc_auc_ovr_weighted", "average_precision"]
ANY += [metrics.make_scorer(metrics.cohen_kappa_score)]
TWO = ["roc_auc", "f1", "precision", metrics.make_scorer(metrics.fbeta_score, beta=2, pos_label=0)]


@pytest.mark.parametrize(
    ("scoring", "classes"), [*((one, 4) for one in ANY), *((one, 2) for one in ANY + TWO)], ids=str
)
def test_each_formula_is_scikit_learns_metric(scoring, classes):
    rng = np.random.default_rng(0)
    targets = targets_of(rng.integers(classes, size=80), classes, rng.exponential(size=80))
    slow = fitting_scorer(scoring, [], targets, np.arange(classes))
    loss = STAND_INS[slow.output]
    fast = slow.sped_up(loss, targets)
    predictions = guesses(targets.y, loss, 5)[rng.integers(80, size=80)]  # with ties
    weights = targets.weights * (rng.random((3, 80)) < 0.7)
    assert fast.shortcut is not None
    assert fast(predictions, targets, weights) == pytest.approx(slow(predictions, targets, weights))


@pytest.mark.parametrize(
    "scoring", ["r2", "neg_root_mean_squared_error", "neg_mean_absolute_percentage_error"]
)
def test_so_is_each_for_values(scoring):
    y, predictions, weights = np.random.default_rng(0).exponential(size=(3, 50, 2))
    targets = Targets(y, weights[:, 0], np.arange(50))
    slow = fitting_scorer(scoring, [], targets, None)
    fast = slow.sped_up(STAND_INS["values"], targets)
    assert fast.shortcut is not None
    assert fast(predictions, targets, weights.T) == pytest.approx(
        slow(predictions, targets, weights.T)
    )


@pytest.mark.parametrize(
    ("function", "is_linear"),
    [
        (lambda y, p: np.mean((y != p) * (1 + 7 * y)), True),
        (lambda y, p: np.sum(np.abs(y - p)), True),
        (lambda y, p: np.mean(y != p) + (p.mean() < 0.01), False),
        (lambda y, p: np.mean((y != p)[y > 0]), False),
    ],
)
def test_a_cost_gets_a_formula_only_if_each_mistake_has_its_price(function, is_linear):
    targets = targets_of(np.random.default_rng(0).integers(3, size=60), 3)
    slow = fitting_scorer(metrics.make_scorer(function), [], targets, np.arange(3))
    fast, labels = slow.sped_up(STAND_INS["labels"], targets), np.roll(targets.y, 7, axis=0)
    weights = 1.0 * (np.arange(60) % 5 > 0)[None]
    assert (fast.shortcut is not None) == is_linear
    assert fast(labels, targets, weights) == pytest.approx(slow(labels, targets, weights))


def test_a_formula_that_disagrees_steps_aside():
    targets = targets_of(np.random.default_rng(0).choice(3, 60, p=[0.6, 0.3, 0.1]), 3)
    scorer = fitting_scorer("roc_auc_ovo", [], targets, np.arange(3))
    assert Declaration.of("roc_auc_ovo").function == "roc_auc_score"
    assert scorer.sped_up(STAND_INS["probabilities"], targets).shortcut is None


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(30, 200), st.integers(1, 4), st.integers(0, 99))
def test_for_a_mean_over_rows_each_block_has_its_own_mean(n, group_rows, seed):
    rng = np.random.default_rng(seed)
    y, p, weights = rng.uniform(1, 9, (3, n))
    targets = targets_of(y, None, weights, np.arange(n) // group_rows)
    scoring = scoring_of("neg_mean_absolute_percentage_error", targets)
    blocks = scoring.scored.clusters
    found = np.bincount(blocks, weights * scoring.losses(p[:, None]))
    assert found == pytest.approx(np.bincount(blocks, weights * np.abs(p / y - 1)))
    assert all(len(set(blocks[targets.clusters == c])) == 1 for c in set(targets.clusters))


@pytest.mark.parametrize("group_rows", [1, 10])
def test_the_margin_of_an_auc_is_delongs(group_rows):
    rng, ratios = np.random.default_rng(0), []
    for _ in range(30):
        groups = np.arange(2_000) // group_rows
        y = (rng.random(2_000) < 0.3)[groups].astype(int)
        p = 1 / (1 + np.exp(-y - rng.normal(size=2_000)[groups] - 0.3 * rng.normal(size=2_000)))
        scoring = scoring_of("roc_auc", targets_of(y, 2, clusters=groups), 2)
        found = scoring.scored.sample.estimate(scoring.losses(both(p)))
        delong = auroc(both(p), y, Sample(np.ones(2_000), groups))
        assert found.value == pytest.approx(1 - metrics.roc_auc_score(y, p))
        ratios.append(found.margin / 2.093 / (delong.margin / 1.96))
    # Each has 19 degrees of freedom, so their mean errs by 1 / sqrt(2 * 19 * 30).
    assert np.mean(ratios) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("scorer", ["roc_auc", "average_precision"])
def test_fits_on_scales_of_their_own_are_not_ranked_against_each_other(scorer):
    rng = np.random.default_rng(0)
    y = np.arange(1_000) // 5 % 2
    z, folds = y + rng.normal(size=1_000), [np.arange(k, 1_000, 5) for k in range(5)]
    scoring = scoring_of(scorer, targets_of(y, 2), 2)
    alike = [(rows, both(0.5 + 0.05 * z[rows])) for rows in folds]
    unlike = [(r, both(0.3 + 0.1 * k + 0.1 ** (k + 2) * z[r])) for k, r in enumerate(folds)]
    a, b = (scoring.parts(pieces).means.mean() for pieces in (alike, unlike))
    assert b == pytest.approx(a, abs=0.01)


def test_a_metric_has_no_parts_where_it_is_undefined():
    y = np.arange(40) % 2
    scoring = scoring_of("roc_auc", targets_of(y, 2), 2)
    assert not scoring.parts([(np.flatnonzero(y), both(np.linspace(0, 1, 20)))]).reached.any()
