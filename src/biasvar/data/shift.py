"""Whether the user's test rows look like their training rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import special

from biasvar.data.dataset import Dataset
from biasvar.data.features import features_of, some
from biasvar.data.hashes import row_hashes
from biasvar.data.neighbours import Neighbours, neighbours_of
from biasvar.data.stamps import without_stamps
from biasvar.data.twins import twinned

ROWS = 2_000
LEVEL = 0.01  # the chance of a false alarm, over all columns together
MUCH_SHARED = 0.05  # of the test rows
LEAST_DISTANCE = 0.1  # a smaller shift in a distribution function rarely matters


def moved_columns(values: NDArray, old: int, units: Sequence[int] = ()) -> list[int]:
    """Those whose first `old` rows are distributed unlike the rest, furthest first.

    `units` is how many independent rows each of the two parts is worth.
    """
    a, b = units or (old, len(values) - old)
    least = special.kolmogi(LEVEL / values.shape[1]) / np.sqrt(a * b / (a + b))
    distances = np.array([_distance(column[:old], column[old:]) for column in values.T])
    order = np.argsort(-distances, kind="stable")
    return order[distances[order] > max(LEAST_DISTANCE, least)].tolist()


def shift_warnings(data: Dataset) -> list[str]:
    """With time, the test rows are meant to differ."""
    rng = np.random.default_rng(0)
    train = some(np.arange(data.n), ROWS, rng)
    rows = np.concatenate([train, some(np.arange(data.n, len(data.y)), ROWS, rng)])
    names, values = ["the target"], data.y[rows].reshape(len(rows), -1)[:, :1]
    if features := features_of(data, rows):
        names, values = [*names, *map(repr, features.names)], np.hstack([values, features.values])
    warnings = []
    if data.time is None and (moved := moved_columns(values, len(train))):
        warnings.append(
            f"The test rows are distributed differently from the training rows, in "
            f"{', '.join(names[j] for j in moved[:3])}. The loss includes what that shift costs."
        )
    return warnings + _overlap_warnings(without_stamps(data))


def _overlap_warnings(data: Dataset) -> list[str]:
    seen, tested = row_hashes(data.X), row_hashes(data.X_test)
    equal = np.isin(tested, seen)
    own = np.sort(np.unique(seen, return_index=True)[1])
    shared = equal.mean() if equal.mean() > MUCH_SHARED + 2 * (1 - len(own) / len(seen)) else 0.0
    near = neighbours_of(data, np.r_[own, data.n + np.flatnonzero(~equal)], len(own))
    nearly = 0.0 if near is None else (1 - equal.mean()) * _twins_in_training(near, len(own))
    if shared + nearly <= MUCH_SHARED:
        return []
    return [
        f"{shared + nearly:.0%} of the test rows have {'nearly ' if nearly else ''}the inputs of a "
        "training row. If they are copies, the loss is too low: take them out of one of the two."
    ]


def _twins_in_training(near: Neighbours, training: int) -> float:
    """The share of the asked rows that have a near-copy among the first `training` points."""
    inside = np.arange(near.positions.shape[1]) < near.inside[:, None]
    return float(np.mean(twinned(near) & (inside & (near.positions < training)).any(axis=1)))


def _distance(a: NDArray, b: NDArray) -> float:
    """Kolmogorov and Smirnov's: the largest gap between two distribution functions."""
    points = np.concatenate([a, b])
    shares = [np.searchsorted(np.sort(x), points, side="right") / len(x) for x in (a, b)]
    return float(np.abs(shares[0] - shares[1]).max())
