"""Fit on rows like the tested ones, cross-fitted: a remedy for a test set, and a noise ceiling."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from biasvar.arrays import Floats, Rows
from biasvar.data.dataset import Dataset
from biasvar.data.learner import Learner
from biasvar.plans.fit import Failure, Fit, new_seed
from biasvar.stats.gains import Pairing
from biasvar.stats.intervals import Gain
from biasvar.studies.measure import Measurement
from biasvar.studies.remarks import Failures
from biasvar.studies.table import TableStudy

FOLDS = 3
FEWER = (1 / 16, 1 / 4)  # of the new rows
ENOUGH = 0.85  # of what all of them gain
LEAST_ROWS = 10


@dataclass(frozen=True)
class Retraining:
    gain: Gain
    """Of the user's model, with `new_rows`."""
    new_rows: int
    keeps_old_rows: bool
    best: Gain
    """Of any model, with all the new rows that it could have."""


def try_retraining(
    study: TableStudy, measured: Measurement, rivals: Sequence[Learner]
) -> Retraining | Failure:
    split, pairing = study.split, Pairing(measured.estimates)
    if study.data.pairwise and study.data.X_test is not None:
        return Failure("A precomputed X has no distances between test rows.")
    old = split.folds[0].train
    old = old[~np.isin(old, split.scored)]
    # With time these are stretches, so that a fit can't learn a date's luck from its other rows.
    fold = split.cluster_numbers
    fold = (fold if split.is_forward else study.rng.permutation(fold.max() + 1)[fold]) % FOLDS
    held = [rows for k in range(FOLDS) if 0 < len(rows := np.flatnonzero(fold == k)) < len(fold)]
    if not held:
        return Failure("There are too few tested rows to train on some and test on others.")
    new = [np.setdiff1d(split.scored, split.scored[rows]) for rows in held]
    orders = [study.rng.permutation(len(rows)) for rows in new]
    fewest, failures = min(map(len, new)), list[object]()

    def gain(learner: Learner, data: Dataset, keeps_old: bool, count: int) -> Gain | None:
        chosen: list[Rows] = [
            r[np.sort(order[:count])] for r, order in zip(new, orders, strict=True)
        ]
        fits = [
            Fit(
                np.append(old[: len(old) * keeps_old], train),
                split.scored[rows],
                new_seed(study.rng),
            )
            for train, rows in zip(chosen, held, strict=True)
        ]
        [outcomes] = study.predictions(data, [learner], fits)
        failures.extend(outcomes)
        worked = [study.scoring.encode(one) for one in outcomes if not isinstance(one, Failure)]
        if len(worked) < len(held):
            return None
        sums = study.scoring.parts(list(zip(held, worked, strict=True)))
        parts: Floats = sums.means
        return pairing.unpaired_gain(parts, split.n_train) if sums.reached.any() else None

    try:
        own, theirs = study.data.with_test_rows(), study.rivals_data.with_test_rows()
    except (TypeError, ValueError) as error:
        return Failure(f"The test X can't be put under X: {error}")
    ways = {
        keeps: found
        for keeps in (True, False)
        if (found := gain(measured.learner, own, keeps, fewest))
    }
    if not ways:
        failed = Failures().plus(failures)
        return Failure(failed.commonest() if failed.reasons else "The metric is undefined.")
    keeps = max(ways, key=lambda way: ways[way].amount.value)
    others = [gain(rival, theirs, keeps, fewest) for rival in rivals]
    best = max([ways[keeps], *filter(None, others)], key=lambda one: one.amount.value)
    for count in (round(share * fewest) for share in FEWER if study.data.X_test is not None):
        found = gain(measured.learner, own, keeps, count) if count >= LEAST_ROWS else None
        if found and found.amount.value > ENOUGH * ways[keeps].amount.value > 0:
            return Retraining(found, count, keeps, best)
    return Retraining(ways[keeps], fewest, keeps, best)
