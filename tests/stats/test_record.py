"""The statistics need only a record: here one is filled by hand, with no study or engine."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from biasvar.stats.estimates import Estimates
from biasvar.stats.layout import Layout, Role
from biasvar.stats.losses import LOSSES
from biasvar.stats.record import Record
from biasvar.stats.scoring import Scoring, Targets


def record_of_means(y, failed=()):
    """Of the model that predicts its training rows' mean, on five parts of the rows."""
    n, part = len(y), np.arange(len(y)) % 5
    targets = Targets(y[:, None], np.ones(n), np.arange(n))
    record = Record(Scoring(LOSSES["squared"], targets, targets, np.arange(n)), n)
    for role, parts in ((Role.LARGE, 4), (Role.HALF, 2), (Role.SMALL, 1)):
        seen = [(part - start) % 5 < parts for start in range(5)]
        apart = [(i, j) for i in range(5) for j in range(i) if not (seen[i] & seen[j]).any()]
        layout = Layout(role, n * parts // 5, [~rows for rows in seen], seen, apart)
        outputs = [None if role in failed else np.full((n, 1), y[rows].mean()) for rows in seen]
        record = record.plus(layout, outputs)
    return record


def test_the_gap_between_disjoint_fits_is_their_variance():
    rng, tables = np.random.default_rng(0), 300
    records = [record_of_means(rng.normal(size=50)) for _ in range(tables)]
    for size in (10, 20):
        gaps = np.array([record.tallies[size].apart.gap.means.mean() for record in records])
        assert gaps.mean() == pytest.approx(1 / size, abs=3 * gaps.std() / np.sqrt(tables))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 999),
    scale=st.sampled_from([1e-6, 3.0, 1e8]),
    failed=st.sets(st.sampled_from([Role.SMALL, Role.HALF])),
)
def test_terms_add_up_and_follow_the_targets_units(seed, scale, failed):
    y = np.random.default_rng(seed).standard_t(4, size=60)
    plain, scaled = (Estimates(record_of_means(y * factor, failed)) for factor in (1, scale))
    terms = plain.terms
    assert terms.variance.value + terms.bias_plus_noise.value == pytest.approx(terms.loss.value)
    for name in ("loss", "variance", "bias_plus_noise", "train_loss"):
        term, other = getattr(terms, name), getattr(scaled.terms, name)
        assert 0 <= term.low <= term.value <= term.high < np.inf
        assert [end * scale**2 for end in vars(term).values()] == pytest.approx(
            list(vars(other).values()), rel=1e-4
        )
    rows = plain.rows(terms).terms
    assert rows["variance"].mean() == pytest.approx(terms.variance.value, rel=1e-4)


def test_more_fits_leave_the_earlier_record_as_it_was():
    record = record_of_means(np.random.default_rng(0).normal(size=50))
    first = record.first(Role.LARGE)
    longer = record.plus(first.layout, first.outputs)
    assert (record.fits, record.tallies[40].repeats) == (15, 1)
    assert (longer.fits, longer.tallies[40].repeats) == (20, 2)
    assert longer.tallies[40].loss.means == pytest.approx(record.tallies[40].loss.means)


def test_a_size_whose_fits_failed_is_left_out():
    record = record_of_means(np.arange(50.0), failed={Role.HALF})
    assert record.sizes(*Role) == [10, 40]
