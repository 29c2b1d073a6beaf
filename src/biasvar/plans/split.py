"""The structure of the rows: which must stay together, and on which a fit may be tested."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.arrays import Mask, Rows
from biasvar.data.copies import joined
from biasvar.data.dataset import Dataset
from biasvar.data.features import some
from biasvar.errors import BiasvarError
from biasvar.plans.fit import Fold
from biasvar.plans.given import given_folds
from biasvar.plans.origins import NEW_GROUPS, Rolling, rolling_folds

MOST_SCORED_ROWS = 50_000  # these pin a mean loss down to about 1%
MOST_SCORED_CELLS = 600_000  # rows times classes: bounds the memory of one fit's predictions
WATCHED_ROWS = 1_000  # for the train loss; twice as many where they also give a held-out loss
LEAST_UNITS = 5
STRETCHES = 20  # of the tested rows in time order, which count as one each in an interval
LIKE_ALL = 0.7  # of the rows: a shorter past does not stand for the whole table
FIFTHS = (0, 2, 4, 1, 3)  # of the ring. In this order they share the most half-sized fits
IN_TURN = 4  # so many neighbours in time are dealt out at once, so every part has the same dates


class Evaluation(Enum):
    """Where the scored rows come from."""

    CROSS_VALIDATION = "the pool itself: a fit is tested on the rows that it left out"
    TEST_SET = "the user's own test set"
    FUTURE = "stretches of the latest rows, each after its own fold's training rows"
    FOLDS = "the test rows of the user's own folds"


@dataclass(frozen=True, eq=False)
class Split:
    evaluation: Evaluation
    pool: Rows
    """The rows that fits may train on."""
    units: Rows
    """For each row of the pool, its unit: what is in or out of a training set as a whole."""
    strata: Rows | None
    """For each unit: its class, and with time its neighbours' too."""
    folds: Sequence[Fold]
    """The rows that a fit may train on, in the order in which it gets them, and be tested on."""
    clusters: Rows
    """For each scored row, what it counts as in an interval."""
    watched: Rows
    """Positions in the pool, on which the train loss is measured."""
    size: int
    """The rows that a fit on all of a fold stands for."""
    n_train: int
    """The rows of the model whose terms are wanted."""
    scored_times: Rows | None = None
    """Where each scored row comes after its fold's training rows: the rank of its time."""
    ring: NDArray[np.float64] | None = None
    """Where the scored rows lie in only some `fifths` of a ring: each unit's place on it."""
    fifths: tuple[int, ...] = FIFTHS

    @cached_property
    def scored(self) -> Rows:
        """The rows on which the loss is measured, fold by fold. Two folds may have the same."""
        return np.concatenate([fold.test for fold in self.folds])

    @cached_property
    def fold_of(self) -> Rows:
        return np.repeat(np.arange(len(self.folds)), [len(fold.test) for fold in self.folds])

    @cached_property
    def cluster_numbers(self) -> Rows:
        """The clusters, counted from 0."""
        return np.unique(self.clusters, return_inverse=True)[1]

    @cached_property
    def unit_of(self) -> Rows:
        """For each row up to the last scored or pooled one; -1 outside the pool."""
        units = np.full(max(self.pool.max(), self.scored.max()) + 1, -1)
        units[self.pool] = self.units
        return units

    @property
    def n_units(self) -> int:
        return int(self.units.max()) + 1

    @property
    def is_cross_validated(self) -> bool:
        return self.evaluation is Evaluation.CROSS_VALIDATION

    @property
    def is_forward(self) -> bool:
        """Whether the past predicts the future."""
        return self.scored_times is not None

    @property
    def is_whole(self) -> bool:
        """Whether the loss is that of fits on all of each fold, with nothing to be carried."""
        return self.is_forward or self.evaluation is Evaluation.FOLDS

    @property
    def can_shift(self) -> bool:
        """Whether the scored rows may be unlike the training rows."""
        return self.is_forward or self.evaluation is Evaluation.TEST_SET

    @property
    def watched_at(self) -> Rows | None:
        """The watched rows' positions among the scored rows, if they are there."""
        is_among = self.is_cross_validated and len(self.fifths) > 1
        return np.searchsorted(self.scored, self.watched) if is_among else None

    def in_fifths(self, fifths: Sequence[int]) -> Rows:
        """The rows in those fifths of its `ring`."""
        assert self.ring is not None
        is_inside = np.isin((self.ring * len(FIFTHS)).astype(np.intp), fifths, kind="table")
        return self.pool[is_inside[self.units]]

    def narrowed(self, fifths: int, most: int, rng: np.random.Generator) -> Split:
        """A cross-validation that scores at `most` so many rows, from so many fifths of a ring."""
        split = replace(self, ring=self.places(rng), fifths=FIFTHS[:fifths])
        scored = some(split.in_fifths(split.fifths), min(len(self.scored), most), rng)
        # With one fifth, no large fit trains on a scored row.
        watched = some(scored if fifths > 1 else split.in_fifths(FIFTHS[1:]), WATCHED_ROWS, rng)
        folds = [Fold(self.pool, scored)]
        return replace(split, folds=folds, clusters=self.units[scored], watched=watched)

    def held_out(self, trained: Mask, fold: int) -> Mask:
        """The scored rows that may test a fit of that fold on the units that `trained` marks."""
        if self.is_cross_validated:
            return ~trained[self.unit_of[self.scored]]
        return self.fold_of == fold

    def places(self, rng: np.random.Generator) -> NDArray[np.float64]:
        """Each unit's place on a ring from 0 to 1: at random, with each stratum evenly spread."""
        order = rng.permutation(self.n_units)
        if self.strata is not None:
            order = order[np.argsort(self.strata[order], kind="stable")]
            sizes, strata = np.bincount(self.strata), self.strata[order]
            ranks = np.arange(len(order)) - (sizes.cumsum() - sizes)[strata]
            order = order[np.argsort((ranks + rng.random(len(sizes))[strata]) / sizes[strata])]
        places = np.empty(len(order))
        places[order] = (np.arange(len(order)) + rng.uniform(0.01, 0.99)) / len(order)
        return places

    def by_dates(self, time: Rows, dates: int) -> Split:
        """With that many neighbouring dates as one unit."""
        units = pd.factorize(time[self.pool] // dates, sort=True)[0]
        return replace(self, units=units, strata=np.arange(units.max() + 1) // IN_TURN)


def split_rows(
    data: Dataset,
    copies: Rows,
    rng: np.random.Generator,
    least_units: int = LEAST_UNITS,
    rolling: Rolling | None = None,
    cv: Any = None,
    test_copies: Rows | None = None,
) -> Split:
    together = copies if data.groups is None else joined(copies, data.groups)
    rows, test_set = np.arange(data.n), np.arange(data.n, len(data.y))
    rows = rows if data.time is None else np.argsort(data.time, kind="stable")
    size = n_train = data.n
    if len(test_set):
        evaluation, folds = Evaluation.TEST_SET, [Fold(rows, test_set)]
    elif cv is not None:
        evaluation, folds = Evaluation.FOLDS, given_folds(cv, data)
        if (time := data.time) is not None:
            folds = [Fold(f.train[np.argsort(time[f.train], kind="stable")], f.test) for f in folds]
        size = n_train = round(np.mean([len(fold.train) for fold in folds]))
    elif data.time is not None:
        evaluation = Evaluation.FUTURE
        folds = rolling_folds(data, together, rolling or Rolling(), rng)
        size = data.n if data.groups is None else round((1 - NEW_GROUPS) * data.n)
        if (past := round(np.mean([len(fold.train) for fold in folds]))) < LIKE_ALL * size:
            size = n_train = past
    else:
        evaluation, folds = Evaluation.CROSS_VALIDATION, [Fold(rows, rows)]
    pool = rows[np.isin(rows, np.concatenate([fold.train for fold in folds]), kind="table")]
    units = pd.factorize(together[pool])[0]
    if (fewest := min(len(pd.unique(together[fold.train])) for fold in folds)) < least_units:
        raise BiasvarError(
            f"There are only {fewest} {'rows' if data.groups is None else 'groups'} to train on, "
            f"and at least {least_units} are needed. Use a finer column, or give your own test "
            "set with test= (--test)."
        )
    most = min(MOST_SCORED_ROWS, max(MOST_SCORED_CELLS // data.outputs, 2_000))
    if evaluation is not Evaluation.FOLDS:  # there the loss is to be scikit-learn's
        folds = [Fold(fold.train, some(fold.test, most // len(folds), rng)) for fold in folds]
    scored = np.concatenate([fold.test for fold in folds])
    if evaluation is Evaluation.CROSS_VALIDATION:  # the two losses are then of the same rows
        watched = some(scored, WATCHED_ROWS, rng)
    else:
        watched = some(np.arange(len(pool)), 2 * WATCHED_ROWS, rng)
    in_test_set = test_set if test_copies is None else data.n + pd.factorize(test_copies)[0]
    clusters, times = np.concatenate([together, in_test_set])[scored], _times(data, folds)
    if times is not None and (data.groups is None or len(test_set)):
        clusters = stretches(times, STRETCHES)
        if len(np.unique(clusters)) < LEAST_UNITS:  # so few would show no scatter
            clusters = stretches(np.argsort(np.lexsort((scored, times))), STRETCHES)
    strata = _strata(data, pool, units)
    return Split(evaluation, pool, units, strata, folds, clusters, watched, size, n_train, times)


def _strata(data: Dataset, pool: Rows, units: Rows) -> Rows | None:
    """With time, the pool and so its units are in that order."""
    strata = np.zeros(units.max() + 1, dtype=np.intp)
    if data.classes is not None:
        strata[units] = pd.factorize(data.y[pool])[0]  # by first appearance: names don't matter
    if data.time is None or data.groups is not None:
        return None if data.classes is None else strata
    turns = pd.Series(strata).groupby(strata).cumcount().to_numpy() // IN_TURN
    return pd.factorize(turns * (strata.max() + 1) + strata)[0]


def _times(data: Dataset, folds: Sequence[Fold]) -> Rows | None:
    """A test set has none of its own. It is taken to go on in order, as many rows to a date."""
    if data.time is None:
        return None
    scored = np.concatenate([fold.test for fold in folds])
    if data.X_test is not None:
        return scored * (data.time.max() + 1) // data.n
    is_forward = all(data.time[f.train].max() <= data.time[f.test].min() for f in folds)
    return data.time[scored] if is_forward else None


def stretches(time: Rows, most: int) -> Rows:
    """Consecutive stretches of about equal size. Equal times share one."""
    return np.searchsorted(np.sort(time), time) * most // len(time)
