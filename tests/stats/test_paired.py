import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from biasvar.stats.intervals import Sample
from biasvar.stats.paired import Paired

RNG = np.random.default_rng(0)
HARD = RNG.exponential(size=600)


def test_on_equal_rows_it_is_the_paired_t_interval():
    a, b = HARD + RNG.normal(size=(2, 600)) / 10
    found, expected = Paired([a, b], Sample.of(600)).difference(0, 1), stats.ttest_rel(a, b)
    np.testing.assert_allclose([found.low, found.high], expected.confidence_interval(), atol=2e-4)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.floats(0, 1), st.integers(20, 599))
def test_a_model_on_fewer_rows_is_levelled_as_far_as_it_follows_the_best(slope, rows):
    paired = Paired([3 + slope * HARD[:rows], HARD], Sample.of(600)).levelled()
    assert paired.mean(0) == pytest.approx(3 + slope * HARD.mean())


def test_a_best_model_that_errs_only_on_further_rows_moves_no_other():
    paired = Paired([HARD[:100], np.append(np.full(100, 1e-16), HARD[100:])], Sample.of(600))
    assert paired.ease().tolist() == [1, 1]


def test_only_those_that_may_be_clearly_better_contend():
    noise = RNG.normal(size=600)
    noise -= noise.mean()
    rows = [HARD, HARD * 1.001, HARD * 1.02 + 2 * noise, HARD * 2 + noise]
    assert Paired(rows, Sample.of(600)).contenders() == [0, 2]


def test_models_that_agree_in_every_row_share_their_luck():
    paired = Paired([HARD, HARD, HARD[::-1]], Sample.of(600), lucks=[0.1] * 3)
    assert paired.difference(0, 1).margin == 0
    assert paired.difference(0, 2).margin == pytest.approx(
        np.hypot(paired.margin(0, 2), 0.1 * 2**0.5)
    )
