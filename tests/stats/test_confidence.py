import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from biasvar.stats.confidence import calibration_error, confidence_bins


def test_it_is_the_mean_product_over_pairs_from_different_clusters():
    rng = np.random.default_rng(0)
    confidence, right = rng.uniform(0.7, 1, 140), rng.random(140) < 0.5
    clusters, gaps = np.arange(140) // 2, right - confidence
    bins, squared = confidence_bins(confidence, 70), 0
    assert np.bincount(bins).tolist() == [70, 70]
    for one in (0, 1):
        pairs = itertools.combinations(np.flatnonzero(bins == one), 2)
        squared += np.mean([gaps[i] * gaps[j] for i, j in pairs if clusters[i] != clusters[j]]) / 2
    assert calibration_error(confidence, right, clusters).value == pytest.approx(squared**0.5)


@pytest.mark.parametrize("gap", [0, 0.15])
def test_small_samples_do_not_raise_it_and_its_interval_holds(gap):
    rng, repeats, found = np.random.default_rng(0), 200, []
    for confidence in rng.uniform(0.5, 1, (repeats, 150)):
        right = rng.random(150) < confidence - gap
        found.append(calibration_error(confidence, right, np.arange(150)))
    assert np.median([one.value for one in found]) <= gap + 0.01  # the plain estimate adds 0.07
    assert sum(one.low <= gap <= one.high for one in found) >= stats.binom.ppf(1e-3, repeats, 0.95)


def test_sure_and_right_answers_leave_room_for_unseen_errors():
    found = calibration_error(np.ones(40), np.ones(40, bool), np.arange(40))
    assert found.value == found.low == 0 and found.high > 3 / 40


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(0, 1), st.booleans(), st.integers(0, 80)), min_size=1))
def test_the_interval_is_ordered_and_between_0_and_1(cases):
    found = calibration_error(*map(np.array, zip(*cases, strict=True)))
    assert 0 <= found.low <= found.value <= found.high <= 1
