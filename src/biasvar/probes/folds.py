"""A probe's nested folds, with the weights and the two labellings that it is searched on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.arrays import Floats, Rows
from biasvar.data.limits import MOST_PROBE_SCORES
from biasvar.errors import BiasvarError
from biasvar.plans.folds import NestedFolds, nested_folds, topic_folds
from biasvar.probes.measures import Measure, measure_of
from biasvar.probes.topics import Topics
from biasvar.studies.table import TableStudy

FOLDS = 5
USUAL_SETS = 15  # the training sets of five nested folds, for which MOST_PROBE_SCORES is set
TRUE, CONTROL = 0, 1


@dataclass(frozen=True, eq=False)
class Folds(NestedFolds):
    weights: Floats
    labels: NDArray
    """`(2, rows)`: the `TRUE` labels, and the shuffled ones of the `CONTROL`, as `measure` codes
    them."""
    measure: Measure

    def shares(self, rows: Rows) -> Floats:
        return self.weights[rows] / self.weights[rows].sum()


def deal(study: TableStudy, topics: Topics | None = None, texts: Rows | None = None) -> Folds:
    """Folds that keep groups, copies and time apart, as the study's split says.

    `texts` has each row's text, where a text's rows share one label.
    """
    data, split, rng = study.data, study.split, study.rng
    if topics is None:
        folds = nested_folds(split, len(data.y), FOLDS, rng)
    else:
        topics.check(data.y, split.unit_of)
        folds = topic_folds(split, topics.of_row, FOLDS - 1, rng)
    most = MOST_PROBE_SCORES * USUAL_SETS // max(len(folds.sets), USUAL_SETS) // data.outputs
    if len(data.y) > most:
        classes = f" of {data.outputs:,} classes" * (data.outputs > 1)
        raise BiasvarError(
            f"There are {len(data.y):,} rows{classes}, and a probe takes at most {most:,}. "
            "Use a random sample (--rows)."
        )
    of_row, weights = folds.of_row, np.ones(len(data.y))
    if data.weights is not None:
        weights[: data.n] = data.weights / data.weights.mean()
        if not np.bincount(of_row[split.pool], weights[split.pool]).all():
            raise BiasvarError("Too many rows have a weight of 0. Leave those rows out.")
    measure = measure_of(data)
    y = measure.coded(data.y)
    _, firsts, text = np.unique(
        np.arange(len(y)) if texts is None else texts, return_index=True, return_inverse=True
    )
    control = y.copy()
    for rows in (split.pool, np.flatnonzero(of_row < 0)):
        rows = rows[firsts[text[rows]] == rows]
        order = rng.permutation(rows)
        if data.classes is None:
            control[rows] = y[order]
        else:
            # Spread evenly, since a fold with more of one class leaves its training set with
            # fewer, which would put the control below chance.
            control[order[np.argsort(of_row[order], kind="stable")]] = _interleaved(y[rows])
    return Folds(of_row, folds.rounds, weights, np.stack([y, control[firsts[text]]]), measure)


def _interleaved(labels: Rows) -> Rows:
    """The same labels, in an order in which every stretch holds each class's share."""
    codes = pd.factorize(labels)[0]  # by first appearance: names don't matter
    order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    ranks = np.arange(len(order)) - (sizes.cumsum() - sizes)[codes[order]]
    return labels[order[np.argsort((ranks + 0.5) / sizes[codes[order]], kind="stable")]]
