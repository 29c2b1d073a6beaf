import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from biasvar import BiasvarError
from biasvar.data.copies import find_repeats
from biasvar.data.dataset import check_dataset
from biasvar.plans import ring
from biasvar.plans.split import split_rows
from biasvar.stats.layout import SWAPPED


def all_rungs(data, rng):
    split = split_rows(data, find_repeats(data).copies, rng)
    rungs = [*ring.ladder(split, rng), *ring.close_pairs(split, rng)]
    return split, [
        *rungs,
        ring.one_size(split, len(split.pool) * 3 // 10, rng),
        ring.bag_member(split, rng),
    ]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(150, 400), *[st.booleans()] * 4)
def test_no_row_group_copy_or_later_time_is_on_both_sides(seed, n, classes, grouped, timed, copied):
    rng = np.random.default_rng(seed)
    record = np.arange(n)
    if copied:
        record[rng.choice(n, 8, replace=False)] = rng.integers(n, size=8)
    X, y = rng.normal(size=(n, 2))[record], rng.integers(3, size=n)[record]
    groups = rng.integers(50, size=n) if grouped else None
    time = rng.integers(80, size=n) if timed else None
    split, rungs = all_rungs(check_dataset(X, y, classes=classes, groups=groups, time=time), rng)
    for rung in rungs:
        for fit, held in zip(rung.fits, rung.layout.held, strict=True):
            test = split.scored[held]
            assert len(set(fit.train)) == len(fit.train)
            assert not set(record[fit.train]) & set(record[test])
            assert not grouped or not set(groups[fit.train]) & set(groups[test])
            assert not timed or time[fit.train].max(initial=-1) < time[test].min()
            assert not timed or (np.diff(time[fit.train]) >= 0).all()
        for i, j in rung.layout.apart:
            assert not set(rung.fits[i].train) & set(rung.fits[j].train)


def test_sizes_classes_and_overlaps():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1], [810, 90])
    _, rungs = all_rungs(check_dataset(rng.normal(size=(900, 2)), y, classes=True), rng)
    for rung in rungs:
        assert np.sum(rung.layout.held, axis=0).min() >= 1
        for fit in rung.fits:
            assert len(fit.train) == pytest.approx(rung.layout.n_train, abs=1)
            assert y[fit.train].sum() == pytest.approx(rung.layout.n_train / 10, abs=1.01)
        for i, j in rung.layout.close:
            swapped = set(rung.fits[i].train) - set(rung.fits[j].train)
            assert len(swapped) == pytest.approx(rung.layout.n_train * SWAPPED, abs=1)
    assert [len(rung.layout.close) for rung in rungs[3:5]] == [20, 5]


def test_too_few_groups_are_refused():
    X = np.arange(60.0)[:, None]
    with pytest.raises(BiasvarError, match="only 3 groups"):
        all_rungs(
            check_dataset(X, X, classes=False, groups=np.arange(60) % 3), np.random.default_rng(0)
        )


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 4), st.booleans())
def test_a_short_ladder_tests_every_scored_row_at_every_size(seed, fifths, grouped):
    rng, groups = np.random.default_rng(seed), np.arange(400) // (1 + 3 * grouped)
    data = check_dataset(rng.normal(size=(400, 2)), rng.random(400), classes=False, groups=groups)
    split = split_rows(data, find_repeats(data).copies, rng).narrowed(fifths, 400, rng)
    assert len(split.scored) == 80 * fifths
    large, *smaller = rungs = ring.short_ladder(split, rng, 2)
    assert (np.sum(large.layout.held, axis=0) == 1).all()
    for rung in rungs:
        assert np.any(rung.layout.seen)
        for fit, held in zip(rung.fits, rung.layout.held, strict=True):
            assert not set(groups[fit.train]) & set(groups[split.scored[held]])
    for rung in smaller:
        held, pairs = rung.layout.held, rung.layout.apart
        assert np.any([held[i] & held[j] for i, j in pairs], axis=0).all()
        assert not any(set(rung.fits[i].train) & set(rung.fits[j].train) for i, j in pairs)
