"""Intervals for how much of a quantity is predicted: R² and the correlation."""

from __future__ import annotations

import numpy as np

from biasvar.arrays import Floats
from biasvar.stats.intervals import MOST_LOG_MARGIN, Estimate, Sample

UNKNOWN = Estimate(np.nan, np.nan, np.nan)


def r_squared(errors: Floats, y: Floats, sample: Sample, inflation: float = 1.0) -> Estimate:
    """From each row's squared error. The share that is left unexplained errs by a factor.

    The variance is multiplied by `inflation`. For a constant y the result is all NaN.
    """
    if _is_constant(y, sample):
        return UNKNOWN
    squares = (y - sample.mean(y)) ** 2
    loss, variance = sample.mean(errors), sample.mean(squares)
    margin = sample.estimate(errors / (loss or 1) - squares / variance).margin
    factor = np.exp(min(margin * inflation**0.5, MOST_LOG_MARGIN))
    return Estimate(*(1 - loss / variance * np.array([1, factor, 1 / factor])))


def correlation(x: Floats, y: Floats, sample: Sample, inflation: float = 1.0) -> Estimate:
    """Pearson's, with an interval on Fisher's scale. NaN for a constant y, 0 for a constant x."""
    if _is_constant(y, sample):
        return UNKNOWN
    if _is_constant(x, sample):
        return Estimate(0, 0, 0)
    a, b = ((v - sample.mean(v)) / np.sqrt(sample.mean((v - sample.mean(v)) ** 2)) for v in (x, y))
    r = float(np.clip(sample.mean(a * b), 1e-12 - 1, 1 - 1e-12))
    margin = sample.estimate(a * b - r * (a**2 + b**2) / 2).margin * inflation**0.5 / (1 - r**2)
    return Estimate(r, *np.tanh(np.arctanh(r) + np.array([-margin, margin])))


def _is_constant(values: Floats, sample: Sample) -> bool:
    return not np.ptp(values[sample.weights > 0])
