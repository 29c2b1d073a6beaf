"""Row terms averaged within ranges of each feature."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Floats

BINS = 10


@dataclass(frozen=True)
class Binned:
    """All are `(features, BINS)`. An empty bin has NaN."""

    share: Floats
    mean: Floats
    error: Floats
    """The standard error of the mean, with rows taken as independent."""


def quantile_bins(values: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Each value's bin, `(rows, features)`, or `BINS` where missing; and the sorted values."""
    ordered = np.sort(values, axis=0)
    known = np.count_nonzero(~np.isnan(values), axis=0)
    bins = np.zeros(values.shape, dtype=np.int8)
    for step in range(1, BINS):
        edge = ordered[np.maximum(known * step // BINS - 1, 0), np.arange(values.shape[1])]
        bins += values > edge
    return np.where(np.isnan(values), BINS, bins).astype(np.intp), ordered


def within_bins(bins: NDArray[np.intp], terms: Floats, weights: Floats) -> list[Binned]:
    """For each of `(terms, rows)`, its weighted mean in each bin of each feature."""
    features = bins.shape[1]
    cells = (bins + np.arange(features) * (BINS + 1)).T.ravel()

    def total(values: Floats) -> Floats:
        sums = np.bincount(cells, np.tile(values, features), features * (BINS + 1))
        return sums.reshape(features, BINS + 1)[:, :BINS]

    share = total(weights / weights.sum())
    mass = np.where(share > 0, share * weights.sum(), np.nan)
    effective = mass**2 / np.maximum(total(weights**2), 1e-300)
    binned = []
    for values in terms:
        mean = total(weights * values) / mass
        variance = np.maximum(total(weights * values**2) / mass - mean**2, 0)
        binned.append(Binned(share, mean, np.sqrt(variance / np.maximum(effective - 1, 1))))
    return binned
