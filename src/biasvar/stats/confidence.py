"""Whether answers are right as often as their confidence says."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from biasvar.arrays import Floats, Mask, Rows
from biasvar.stats.intervals import Estimate, quantile

MOST_BINS = 10
LEAST_IN_BIN = 30  # with fewer, a bin's gap is mostly chance


def confidence_bins(confidence: Floats, units: int) -> Rows:
    """Each case's bin, from 0 and in rising order. They are about equal, and ties stay together."""
    count = int(np.clip(units // LEAST_IN_BIN, 1, MOST_BINS))
    edges = np.quantile(confidence, np.arange(1, count) / count, method="lower")
    return np.unique(np.searchsorted(edges, confidence), return_inverse=True)[1]


def calibration_error(confidence: Floats, right: Mask, clusters: Rows) -> Estimate:
    """The root mean square over bins of the gap between accuracy and confidence.

    A bin's measured gap² is too large by its sampling variance. So gap² is taken as the mean
    product of `right - confidence` over pairs of cases from different clusters, which has no such
    part. The interval holds each value whose own sampling error reaches the estimate.
    """
    clusters = np.unique(clusters, return_inverse=True)[1]
    units = int(clusters.max()) + 1
    bins = confidence_bins(confidence, units)
    sums, counts = (  # (clusters, bins)
        sparse.coo_array((values, (clusters, bins))).toarray()
        for values in (right - confidence, np.ones(len(bins)))
    )
    total, size = sums.sum(0), counts.sum(0)
    pairs, share = size**2 - (counts**2).sum(0), size / len(bins)
    squared = share @ ((total**2 - (sums**2).sum(0)) / np.maximum(pairs, 1))

    pulls = (sums - counts * total / size) / size
    covariance = pulls.T @ pulls * units / max(units - 1, 1)
    # A bin without errors shows no scatter. It has that which its confidence implies, and for the
    # upper end that of one error more.
    implied = np.bincount(bins, confidence * (1 - confidence)) / size**2
    covariance += np.diag(np.maximum(implied - covariance.diagonal(), 0))
    unseen = np.diag((counts**2).sum(0) ** 2 / size**4)
    low = _ends(squared, covariance, share, quantile(units))[0]
    high = _ends(max(squared, 0), covariance + unseen, share, quantile(units))[1]
    return Estimate(*np.sqrt(np.clip([squared, low, high], 0, 1)))


def _ends(squared: float, covariance: Floats, share: Floats, z: float) -> tuple[float, float]:
    """The roots of (squared - t)² = z² (slope t + floor), the variance at a true value of t."""
    spreads = np.linalg.eigvalsh(covariance * np.sqrt(np.outer(share, share)))
    slope, floor = 4 * spreads[-1], 2 * spreads @ spreads
    centre = squared + z**2 * slope / 2
    reach = np.sqrt(max(centre**2 - squared**2 + z**2 * floor, 0))
    return min(centre - reach, squared), centre + reach
