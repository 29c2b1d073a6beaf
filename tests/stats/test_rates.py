import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from biasvar.stats.intervals import Sample
from biasvar.stats.rates import auroc, rate


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 999), st.integers(2, 4))
def test_auroc_is_scikit_learn_s_with_ties_and_weights(seed, classes):
    rng = np.random.default_rng(seed)
    y, weights = np.arange(40) % classes, rng.uniform(0.1, 2, 40)
    p = rng.integers(3, size=(classes, 40)).astype(float)
    expected = np.mean([roc_auc_score(y == c, p[c], sample_weight=weights) for c in range(classes)])
    result = auroc(p.T, y, Sample(weights, np.arange(40)))
    assert result.value == pytest.approx(expected)
    assert 0 <= result.low < result.value < result.high <= 1


def test_intervals_cover_when_rows_come_in_groups():
    rng, runs, held = np.random.default_rng(0), 400, []
    groups = np.repeat(np.arange(60), 5)
    y, sample = groups % 2, Sample(np.ones(300), groups)
    for _ in range(runs):
        scores = 0.9 * rng.normal(size=60)[groups] + 0.19**0.5 * rng.normal(size=300) + y - 0.5
        ranking = auroc(np.column_stack([-scores, scores]), y, sample)
        accuracy = rate(((scores > 0) == y) * 1.0, sample)
        # Φ(1 / √2) and Φ(1 / 2)
        held.append([ranking.low < 0.7602 < ranking.high, accuracy.low < 0.6915 < accuracy.high])
    assert np.mean(held, axis=0) == pytest.approx(0.95, abs=3 * np.sqrt(0.95 * 0.05 / runs))


def test_a_perfect_score_keeps_its_doubt():
    result = rate(np.ones(30), Sample.of(30))
    assert (result.value, result.high) == (1, 1) and 0.85 < result.low < 0.9  # 0.025^(1/30) is 0.88


def test_on_independent_rows_the_interval_is_wilson_s():
    rows, wrong = 5_000, 40  # so many rows that Student's t is the normal
    ours = rate(np.arange(rows) < wrong, Sample.of(rows))
    peer = binomtest(wrong, rows).proportion_ci(method="wilson")
    assert (ours.low, ours.high) == pytest.approx(peer, rel=1e-3)


def test_the_auroc_s_variance_is_delong_s():
    rng, y = np.random.default_rng(0), np.arange(2_000) % 2 == 0
    x = rng.normal(size=2_000) + y
    wins = x[y, None] > x[~y]
    variance = wins.mean(1).var(ddof=1) / y.sum() + wins.mean(0).var(ddof=1) / (~y).sum()
    plain, inflated = (auroc(np.column_stack([-x, x]), y, Sample.of(2_000), k) for k in (1, 4))
    assert plain.margin == pytest.approx(1.96 * np.sqrt(variance), rel=0.01)
    assert inflated.margin == pytest.approx(2 * plain.margin, rel=0.01)
