import numpy as np
import pytest
from scipy import stats

from biasvar import BiasvarError, vc_bound
from biasvar.stats.bounds import ridge_degrees_of_freedom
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
