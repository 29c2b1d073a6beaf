"""How far errors run on in time."""

from __future__ import annotations

import numpy as np

from biasvar.arrays import Floats, Rows

SHARED = 0.1  # a correlation between errors that hides variance worth measuring
RUNS_ON = 0.3  # one between neighbouring stretches' losses, at which they count as one


def shared_dates(errors: Floats, times: Rows, folds: Rows) -> int:
    """How many neighbouring dates share their errors: 1 for rows of a date, 0 for none at all.

    Each fold's own level and trend are taken out first, since drift is no shared error.
    """
    rest, dates = np.zeros(len(errors)), np.zeros(len(errors), dtype=np.intp)
    for fold in np.unique(folds):
        rows = folds == fold
        design = np.column_stack([np.ones(rows.sum()), times[rows] - times[rows].mean()])
        rest[rows] = errors[rows] - design @ np.linalg.lstsq(design, errors[rows])[0]
        dates[rows] = dates.max() + 1 + np.unique(times[rows], return_inverse=True)[1]
    if not rest.std() > 1e-9 * np.abs(errors).max():
        return 0
    rest = np.clip(rest / rest.std(), -3, 3)
    sums, counts = np.bincount(dates, rest), np.bincount(dates)

    def is_shared(lag: int) -> bool:
        if lag:
            products, pairs = sums[lag:] * sums[:-lag], counts[lag:] @ counts[:-lag]
        else:
            products, pairs = sums**2 - np.bincount(dates, rest**2), counts @ (counts - 1)
        return bool(
            products.sum() > max(SHARED * pairs * rest.var(), 2.5 * np.linalg.norm(products))
        )

    lag = 1
    while lag < len(sums) / 4 and is_shared(lag):
        lag *= 2
    return 2 * lag if lag > 1 else int(is_shared(0))


def longer_stretches(losses: Floats, stretches: Rows, fewest: int = 5) -> Rows:
    """Neighbouring stretches joined, for as long as one's mean loss tells of the next one's."""
    stretches = np.unique(stretches, return_inverse=True)[1]
    while stretches.max() + 1 >= 2 * fewest:
        means = np.bincount(stretches, losses) / np.bincount(stretches)
        means -= means.mean()
        if not means[1:] @ means[:-1] > RUNS_ON * (means @ means):
            break
        stretches = stretches // 2
    return stretches
