import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from biasvar.stats.losses import LOSSES
from biasvar.stats.scoring import Scoring, Targets
from biasvar.stats.weighing import STEPS, blend_weights


def weights_of(members, y, rows=None, loss="squared"):
    targets = Targets(y, np.ones(len(y)), np.arange(len(y)))
    rows = np.ones((1, len(y))) if rows is None else rows
    counts = blend_weights(Scoring(LOSSES[loss], targets, targets, None), members, targets, rows)
    return counts / counts.sum(axis=1, keepdims=True)


def test_independent_errors_are_weighed_by_their_precision():
    errors = (
        np.random.default_rng(0).normal(size=(3, 20_000, 1))
        * np.array([1, 2**0.5, 30])[:, None, None]
    )
    [weights] = weights_of(list(errors), np.zeros((20_000, 1)))
    assert np.abs(weights - [2 / 3, 1 / 3, 0]).max() < 1 / STEPS


def test_each_set_of_rows_gets_its_own_weights():
    first = np.arange(10) < 5
    members = [1.0 * ~first[:, None], 1.0 * first[:, None]]
    assert weights_of(members, np.zeros((10, 1)), np.array([first, ~first])).tolist() == [
        [1, 0],
        [0, 1],
    ]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(1, 5), st.sampled_from(["squared", "absolute"]))
def test_a_blend_is_no_worse_than_its_best_member(seed, count, loss):
    y, *members = np.random.default_rng(seed).normal(size=(count + 1, 20, 1))
    blend = np.tensordot(weights_of(members, y, loss=loss)[0], members, 1)
    assert LOSSES[loss](blend, y).mean() <= LOSSES[loss](np.array(members), y).mean(1).min() + 1e-12
