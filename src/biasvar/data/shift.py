"""Whether the user's test rows look like their training rows."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import special

from biasvar.data.copies import row_hashes
from biasvar.data.dataset import Dataset
from biasvar.data.features import features_of, some

ROWS = 2_000
LEVEL = 0.01  # the chance of a false alarm, over all columns together
LEAST_DISTANCE = 0.1  # a smaller shift in a distribution function rarely matters


def shift_warnings(data: Dataset) -> list[str]:
    rng = np.random.default_rng(0)
    train = some(np.arange(data.n), ROWS, rng)
    rows = np.concatenate([train, some(np.arange(data.n, len(data.y)), ROWS, rng)])
    columns = {"the target": data.y[rows].reshape(len(rows), -1)[:, 0]}
    if features := features_of(data, rows):
        columns |= {repr(name): features.values[:, j] for j, name in enumerate(features.names)}
    effective = np.sqrt(len(train) * (len(rows) - len(train)) / len(rows))
    least = max(LEAST_DISTANCE, special.kolmogi(LEVEL / len(columns)) / effective)
    distances = {name: _distance(*np.split(c, [len(train)])) for name, c in columns.items()}
    shifted = sorted((n for n in distances if distances[n] > least), key=lambda n: -distances[n])
    warnings = []
    if shifted:
        warnings.append(
            f"The test rows are distributed differently from the training rows, in "
            f"{', '.join(shifted[:3])}. The loss includes that shift, mostly as bias."
        )
    seen = row_hashes(data.X)
    shared = np.isin(row_hashes(data.X_test), seen).mean()
    if shared > 0.05 + 2 * (1 - len(np.unique(seen)) / len(seen)):
        warnings.append(
            f"{shared:.0%} of the test rows have the inputs of a training row. If they are "
            "copies, the loss is too low: take them out of one of the two."
        )
    return warnings


def _distance(a: NDArray, b: NDArray) -> float:
    """Kolmogorov and Smirnov's: the largest gap between two distribution functions."""
    points = np.concatenate([a, b])
    shares = [np.searchsorted(np.sort(x), points, side="right") / len(x) for x in (a, b)]
    return float(np.abs(shares[0] - shares[1]).max())
