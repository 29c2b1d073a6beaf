import numpy as np
import pytest
from scipy import stats

from biasvar import BiasvarError, vc_bound
from biasvar.stats.bounds import ridge_degrees_of_freedom
from biasvar.stats.constants import Constants
from biasvar.stats.intervals import Sample
from biasvar.stats.selection import winners_luck


def test_single_rows_give_students_interval():
    values = np.random.default_rng(0).normal(size=12)
    found = Sample.of(12).estimate(values)
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )


def test_clusters_count_once():
    values = np.random.default_rng(0).normal(size=12)
    clustered = Sample(np.ones(60), np.repeat(np.arange(12), 5)).estimate(np.repeat(values, 5))
    assert clustered.margin == pytest.approx(Sample.of(12).estimate(values).margin)


def test_a_clear_winner_has_no_luck_and_one_of_equals_has():
    losses = np.random.default_rng(0).normal(size=(10, 400))
    losses -= losses.mean(axis=1, keepdims=True)
    # The least of ten standard normals is 1.54 below their mean, on average.
    assert winners_luck(losses, Sample.of(400)) == pytest.approx(1.54 / 20, rel=0.1)
    losses[0] -= 1
    assert winners_luck(losses, Sample.of(400)) == pytest.approx(0, abs=1e-9)


def test_vc_bound():
    expected = np.sqrt((10 * (np.log(2000) + 1) + np.log(80)) / 10_000)
    assert vc_bound(10, 10_000) == pytest.approx(expected)
    assert vc_bound(10, 10_000, confidence=0.999) > expected
    assert vc_bound(10**6, 100) > 1
    with pytest.raises(BiasvarError, match="confidence"):
        vc_bound(10, 100, confidence=95)


def test_degrees_of_freedom_are_the_trace_of_the_smoother():
    X = np.random.default_rng(0).normal(size=(30, 8))
    smoother = X @ np.linalg.solve(X.T @ X + 5 * np.eye(8), X.T)
    assert ridge_degrees_of_freedom(np.linalg.eigvalsh(X.T @ X), 5) == pytest.approx(
        smoother.trace()
    )


def test_one_large_cluster_leaves_few_units():
    assert Sample(np.ones(100), np.maximum(np.arange(100), 70)).units == 2


def test_uneven_clusters_give_the_jackknifes_error():
    rng = np.random.default_rng(0)
    clusters, values = np.repeat(np.arange(5), [60, 20, 5, 3, 1]), rng.normal(size=89)
    left_out = np.array([values[clusters != c].mean() for c in range(5)])
    jackknife = np.sqrt(4 / 5 * ((left_out - values.mean()) ** 2).sum())
    pulls = Sample(np.ones(89), clusters).influence(values)
    assert np.linalg.norm(pulls) == pytest.approx(jackknife)


def test_a_tail_is_continued_as_its_power_law():
    """The quantiles of a Pareto law, whose mean beyond the largest has a closed form."""
    n, power, reach = 40_000, 0.5, 50
    losses = (np.arange(1, n + 1) / n) ** -power
    beyond = (reach ** (power - 1) - 1) / (power - 1) - (1 - 1 / reach)
    expected = losses.max() * beyond / losses.sum()
    assert Sample.of(n).tail(losses, np.inf, Constants(tail_reach=reach)) == pytest.approx(
        expected, rel=0.25
    )


def test_a_loss_at_its_bound_has_no_tail_and_none_seen_is_not_none():
    mistakes = (np.arange(100) < 3) * 1.0
    assert Sample.of(100).tail(mistakes, 1) == 0
    exact = stats.binomtest(0, 100).proportion_ci().high
    assert Sample.of(100).loss(0 * mistakes, 1).high == pytest.approx(exact, rel=0.05)


def test_a_difference_is_in_doubt_only_where_few_rows_make_it():
    sample = Sample.of(400)
    assert sample.unseen(np.random.default_rng(0).normal(size=400)) == 0
    assert sample.unseen(np.eye(400)[0]) == pytest.approx(stats.chi2.ppf(0.975, 2) / 800, rel=0.02)
