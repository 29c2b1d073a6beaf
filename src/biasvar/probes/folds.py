"""A probe's nested folds, with the weights and the two labellings that it is searched on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from biasvar.arrays import Floats, Rows
from biasvar.data.limits import MOST_PROBE_SCORES
from biasvar.errors import BiasvarError
from biasvar.plans.folds import NestedFolds, Union, nested_folds
from biasvar.studies.table import TableStudy

FOLDS = 5
EVERY_FOLD: Union = tuple(range(FOLDS))
TRUE, CONTROL = 0, 1


@dataclass(frozen=True, eq=False)
class Folds(NestedFolds):
    weights: Floats
    labels: Rows
    """`(2, rows)`: the `TRUE` labels, and the shuffled ones of the `CONTROL`."""
    classes: int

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
    folds = nested_folds(split, len(data.y), FOLDS, rng)
    of_row, weights = folds.of_row, np.ones(len(data.y))
    if data.weights is not None:
        weights[: data.n] = data.weights / data.weights.mean()
        if not np.bincount(of_row[split.pool], weights[split.pool], FOLDS).all():
            raise BiasvarError("Too many rows have a weight of 0. Leave those rows out.")
    control = data.y.copy()
    for rows in (split.pool, np.flatnonzero(of_row < 0)):
        # Spread evenly, since a fold with more of one class leaves its training set with fewer,
        # which would put the control below chance.
        order = rng.permutation(rows)
        control[order[np.argsort(of_row[order], kind="stable")]] = _interleaved(data.y[rows])
    return Folds(of_row, folds.rounds, weights, np.stack([data.y, control]), data.outputs)


def _interleaved(labels: Rows) -> Rows:
    """The same labels, in an order in which every stretch holds each class's share."""
    codes = pd.factorize(labels)[0]  # by first appearance: names don't matter
    order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    ranks = np.arange(len(order)) - (sizes.cumsum() - sizes)[codes[order]]
    return labels[order[np.argsort((ranks + 0.5) / sizes[codes[order]], kind="stable")]]
