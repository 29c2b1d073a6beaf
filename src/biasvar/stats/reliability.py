"""How far predicted probabilities are from how often things happen."""

from __future__ import annotations

import numpy as np

from biasvar.arrays import Floats
from biasvar.stats.bins import quantile_bins, within_bins


def miscalibration(probabilities: Floats, y: Floats, weights: Floats) -> float:
    """The share of the Brier score that calibration could remove, less what chance alone shows."""
    errors, bins = probabilities - y, quantile_bins(probabilities)[0]
    each = (within_bins(bins[:, [c]], errors.T[[c]], weights)[0] for c in range(y.shape[1]))
    removable = sum(np.nansum(one.share * (one.mean**2 - one.error**2)) for one in each)
    return float(removable / (np.average((errors**2).sum(axis=1), weights=weights) or 1))
