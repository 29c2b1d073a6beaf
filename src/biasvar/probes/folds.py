"""Nested splits. Every training set is a union of folds, so sets can share their work."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.arrays import Floats, Rows
from biasvar.data.limits import MOST_PROBE_SCORES
from biasvar.errors import BiasvarError
from biasvar.studies.table import TableStudy

FOLDS = 5
Union = tuple[int, ...]
"""Some of the folds."""
EVERY_FOLD: Union = tuple(range(FOLDS))


@dataclass(frozen=True, eq=False)
class Round:
    """One whole search on the rows of `folds`, which holds each of them out in turn."""

    folds: Union
    test: Rows
    """The rows on which its choice is measured. None of them is in `folds`."""

    def inner(self) -> list[tuple[int, Union]]:
        """Each fold, with the folds that train to predict it."""
        return [(held, tuple(f for f in self.folds if f != held)) for held in self.folds]


@dataclass(frozen=True, eq=False)
class Folds:
    of_row: Rows
    """Each row's fold, or -1 where it is only for testing."""
    weights: Floats
    labels: NDArray[np.intp]
    """`(2, rows)`: the true labels, and the control's."""
    classes: int
    rounds: list[Round]
    """The last makes the final choice. Where the others test all rows, it has none to test."""

    @property
    def tested(self) -> list[Round]:
        return [each for each in self.rounds if len(each.test)]

    def rows(self, folds: Union) -> Rows:
        member = np.zeros(FOLDS + 1, bool)
        member[list(folds)] = True
        return np.flatnonzero(member[self.of_row])

    def priors(self, labels: Rows, rows: Rows) -> Floats:
        return class_shares(labels[rows], self.weights[rows], self.classes)


def class_shares(labels: Rows, weights: Floats, classes: int) -> Floats:
    """Each class's share of the weight. An absent class gets a trace, to keep logarithms finite."""
    return np.maximum(np.bincount(labels, weights, classes) / weights.sum(), 1e-12)


def deal(study: TableStudy) -> Folds:
    """Folds that keep groups, copies and time apart, as the study's split says."""
    data, split, rng = study.data, study.split, study.rng
    if len(data.y) * data.outputs > MOST_PROBE_SCORES:
        raise BiasvarError(
            f"There are {len(data.y):,} rows of {data.outputs:,} classes, and a probe takes at "
            f"most {MOST_PROBE_SCORES // data.outputs:,}. Use a random sample (--rows)."
        )
    of_row, weights = np.full(len(data.y), -1), np.ones(len(data.y))
    of_row[split.pool] = (split.places(rng) * FOLDS).astype(np.intp)[split.units]
    if data.weights is not None:
        weights[: data.n] = data.weights / data.weights.mean()
        if not np.bincount(of_row[split.pool], weights[split.pool], FOLDS).all():
            raise BiasvarError("Too many rows have a weight of 0. Leave those rows out.")
    rounds = [Round(EVERY_FOLD, split.scored)]
    if split.is_cross_validated:
        whole = Round(EVERY_FOLD, split.scored[:0])
        tests = (split.scored[of_row[split.scored] == held] for held in EVERY_FOLD)
        rounds = [*map(Round, (rest for _, rest in whole.inner()), tests), whole]
    control = data.y.copy()
    for rows in (split.pool, np.flatnonzero(of_row < 0)):
        # Spread evenly, since a fold with more of one class leaves its training set with fewer,
        # which would put the control below chance.
        order = rng.permutation(rows)
        control[order[np.argsort(of_row[order], kind="stable")]] = _interleaved(data.y[rows])
    return Folds(of_row, weights, np.stack([data.y, control]), data.outputs, rounds)


def _interleaved(labels: Rows) -> Rows:
    """The same labels, in an order in which every stretch holds each class's share."""
    codes = pd.factorize(labels)[0]  # by first appearance: names don't matter
    order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    ranks = np.arange(len(order)) - (sizes.cumsum() - sizes)[codes[order]]
    return labels[order[np.argsort((ranks + 0.5) / sizes[codes[order]], kind="stable")]]
