import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from biasvar.stats.detection import auroc_gain, rank_correlation, surest_first
from biasvar.stats.intervals import Sample, quantile


def test_the_gain_and_its_error_are_those_of_the_jackknife():
    rng = np.random.default_rng(0)
    old_wrong = rng.random(200) < 0.3
    new_wrong = old_wrong ^ (rng.random(200) < 0.05)
    old = np.round(old_wrong + rng.normal(size=200), 1)  # with ties
    new = old + new_wrong * rng.random(200)

    def area(score, wrong):
        return (np.sign(score[wrong][:, None] - score[~wrong]).mean() + 1) / 2

    rests = ~np.eye(200, dtype=bool)
    gains = [area(new[r], new_wrong[r]) - area(old[r], old_wrong[r]) for r in rests]
    found = auroc_gain((old, old_wrong), (new, new_wrong), Sample.of(200))
    expected = roc_auc_score(new_wrong, new) - roc_auc_score(old_wrong, old)
    assert found.value == pytest.approx(expected)
    error = found.margin / quantile(min(old_wrong.sum(), new_wrong.sum()))
    assert error == pytest.approx(np.sqrt(199 * np.var(gains)), rel=0.03)


def test_copies_within_a_cluster_add_nothing():
    rng = np.random.default_rng(0)
    wrong, old, new = np.arange(100) < 30, *rng.normal(size=(2, 100))
    once = auroc_gain((old, wrong), (new, wrong), Sample.of(100))
    at = np.arange(300) // 3
    thrice = auroc_gain((old[at], wrong[at]), (new[at], wrong[at]), Sample(np.ones(300), at))
    assert (thrice.low, thrice.high) == pytest.approx((once.low, once.high))


def test_the_interval_of_a_rank_correlation_holds():
    rng, truth = np.random.default_rng(0), 6 / np.pi * np.arcsin(0.6 / 2)
    found = [rank_correlation(x, 0.6 * x + 0.8 * z) for x, z in rng.normal(size=(200, 2, 40))]
    assert sum(one.low <= truth <= one.high for one in found) >= stats.binom.ppf(1e-3, 200, 0.95)
    assert rank_correlation(np.ones(9), np.arange(9.0)).value == 0


def test_ties_do_not_keep_the_order_of_the_rows():
    first = surest_first(np.r_[np.ones(1000), 0])
    assert first[0] == 1000 and abs(first[1:101].mean() - 500) < 4 * 289 / 10
