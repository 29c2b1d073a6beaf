"""The structure of the rows, as every plan must respect it: classes, groups, copies and time."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.arrays import Mask, Rows
from biasvar.data.copies import joined
from biasvar.data.dataset import Dataset
from biasvar.data.features import some
from biasvar.errors import BiasvarError

MOST_SCORED_ROWS = 50_000  # these pin a mean loss down to about 1%
MOST_SCORED_CELLS = 600_000  # rows times classes: bounds the memory of one fit's predictions
WATCHED_ROWS = 1_000  # for the train loss
LEAST_UNITS = 5
FUTURE = 0.25  # the latest share of the rows, on which time-ordered data is tested
PAST_STRETCHES, FUTURE_STRETCHES = 60, 12  # long enough to hold neighbouring rows together


class Evaluation(Enum):
    """Where the scored rows come from."""

    CROSS_VALIDATION = "the pool itself: a fit is tested on the rows that it left out"
    TEST_SET = "the user's own test set"
    FUTURE = "the latest rows, which no fit trains on"


@dataclass(frozen=True, eq=False)
class Split:
    evaluation: Evaluation
    pool: Rows
    """The rows that fits may train on, in the order in which they get them."""
    units: Rows
    """For each row of the pool, its unit: what is in or out of a training set as a whole."""
    strata: Rows | None
    """For each unit, its class."""
    scored: Rows
    """The rows on which the loss is measured."""
    clusters: Rows
    """For each scored row, what it counts as in an interval."""
    scored_units: Rows
    """For each scored row, its unit; -1 outside the pool."""
    watched: Rows
    """Positions in the pool, on which the train loss is measured."""

    @property
    def n_units(self) -> int:
        return int(self.units.max()) + 1

    @property
    def is_cross_validated(self) -> bool:
        return self.evaluation is Evaluation.CROSS_VALIDATION

    @property
    def watched_at(self) -> Rows | None:
        """The watched rows' positions among the scored rows, unless those lie outside the pool."""
        return np.searchsorted(self.scored, self.watched) if self.is_cross_validated else None

    def held_out(self, trained: Mask) -> Mask:
        """The scored rows that may test a fit on the units that `trained` marks."""
        return np.append(~trained, True)[self.scored_units]

    def places(self, rng: np.random.Generator) -> NDArray[np.float64]:
        """Each unit's place on a ring from 0 to 1: at random, with each class evenly spread."""
        order = rng.permutation(self.n_units)
        if self.strata is not None:
            order = order[np.argsort(self.strata[order], kind="stable")]
            sizes, strata = np.bincount(self.strata), self.strata[order]
            ranks = np.arange(len(order)) - (sizes.cumsum() - sizes)[strata]
            order = order[np.argsort((ranks + rng.random(len(sizes))[strata]) / sizes[strata])]
        places = np.empty(len(order))
        places[order] = (np.arange(len(order)) + rng.uniform(0.01, 0.99)) / len(order)
        return places


def split_rows(
    data: Dataset, copies: Rows, rng: np.random.Generator, least_units: int = LEAST_UNITS
) -> Split:
    together = copies if data.groups is None else joined(copies, data.groups)
    pool, test_set, strata = np.arange(data.n), np.arange(data.n, len(data.y)), None
    clusters = np.concatenate([together, test_set])
    by_stretch = data.time is not None and data.groups is None
    if len(test_set):
        evaluation, tested = Evaluation.TEST_SET, test_set
    elif data.time is not None:
        evaluation = Evaluation.FUTURE
        pool, tested = _past_and_future(data.time, together, data.groups is not None, rng)
        if by_stretch:
            clusters[tested] = _stretches(data.time[tested], FUTURE_STRETCHES)
    else:
        evaluation, tested = Evaluation.CROSS_VALIDATION, pool
    units = together[pool]
    if data.time is not None:
        pool = pool[np.argsort(data.time[pool], kind="stable")]
        units = _stretches(data.time[pool], PAST_STRETCHES) if by_stretch else together[pool]
    units, distinct = pd.factorize(units)
    if len(distinct) < least_units:
        what = "distinct times" if by_stretch else "groups"
        raise BiasvarError(
            f"There are only {len(distinct)} {what} to train on, and at least {least_units} are "
            "needed. Use a finer column, or give your own test set with test= (--test)."
        )
    if data.classes is not None and not by_stretch:
        strata = np.empty(len(distinct), dtype=np.intp)
        strata[units] = pd.factorize(data.y[pool])[0]  # by first appearance: names don't matter
    most = min(MOST_SCORED_ROWS, max(MOST_SCORED_CELLS // data.outputs, 2_000))
    scored = some(tested, most, rng)
    if evaluation is Evaluation.CROSS_VALIDATION:  # the two losses are then of the same rows
        watched, scored_units = some(scored, WATCHED_ROWS, rng), units[scored]
    else:
        watched = some(np.arange(len(pool)), WATCHED_ROWS, rng)
        scored_units = np.full(len(scored), -1)
    return Split(evaluation, pool, units, strata, scored, clusters[scored], scored_units, watched)


def _stretches(time: Rows, most: int) -> Rows:
    """Consecutive stretches of about equal size. Equal times share one."""
    return np.searchsorted(np.sort(time), time) * most // len(time)


def _past_and_future(
    time: Rows, together: Rows, grouped: bool, rng: np.random.Generator
) -> tuple[Rows, Rows]:
    late = time > min(np.quantile(time, 1 - FUTURE, method="lower"), time.max() - 1)
    if late.all():
        raise BiasvarError("All rows have the same time. Leave time out, or use a finer column.")
    early_units, late_units = (np.bincount(together, side) > 0 for side in (~late, late))
    # A unit on both sides keeps one. Copies keep their first; a quarter of groups their last.
    tested = late_units & ~early_units
    if grouped:
        both = rng.permutation(np.flatnonzero(early_units & late_units))
        tested[both[: int(np.ceil(FUTURE * len(both)))]] = True
    past, future = (np.flatnonzero(s) for s in (~late & ~tested[together], late & tested[together]))
    if len(future) < 4:
        raise BiasvarError(
            f"Only {len(future)} of the latest rows are new, which is too few to test on. "
            "Check the time column, or give your own test set with test= (--test)."
        )
    return past, future
