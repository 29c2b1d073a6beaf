"""Intervals for numbers that lie between 0 and 1: an error rate, an accuracy or an AUROC."""

from __future__ import annotations

import numpy as np

from biasvar.arrays import Floats, Rows
from biasvar.stats.intervals import Estimate, Sample, quantile

# In cross-validation each row both tests and trains. Where there is little to learn, that raises
# the variance of an accuracy by up to 1 + 2/π, as every pair of rows meets twice.
CROSS_VALIDATION_INFLATION = 1 + 2 / np.pi


def wilson(
    value: float, variance: float, units: int, most_trials: int, inflation: float = 1.0
) -> Estimate:
    """Wilson's interval, for as many trials as would give a rate of `value` that variance.

    The variance was estimated from `units` independent units, and is multiplied by `inflation`.
    Near 0 and 1 it rests on a few rows, so the trials are capped at `most_trials`.
    """
    value = float(np.clip(round(value, 12), 0, 1))
    trials = value * (1 - value) / variance if variance > 1e-20 else units
    pull = quantile(units) ** 2 * inflation / min(trials, most_trials)
    centre, margin = value + pull / 2, np.sqrt(pull * value * (1 - value) + pull**2 / 4)
    low, high = (centre - margin) / (1 + pull), (centre + margin) / (1 + pull)
    return Estimate(value, min(low, value), max(high, value)).clipped(0, 1)


def rate(events: Floats, sample: Sample, inflation: float = 1.0) -> Estimate:
    """The mean of `(rows,)` values from 0 to 1, such as whether each row is wrong."""
    variance = float((sample.influence(events) ** 2).sum())
    return wilson(float(sample.mean(events)), variance, sample.units, len(events), inflation)


def auroc(scores: Floats, labels: Rows, sample: Sample, inflation: float = 1.0) -> Estimate:
    """The mean AUROC of each class against the rest, by its column of `(rows, classes)` scores.

    The variance is DeLong's, summed within clusters. Without two classes the result is all NaN.
    """
    values, pulls, rarest = [], [], len(labels)
    for label, column in enumerate(scores.T):
        own = labels == label
        positive, negative = sample.weights * own, sample.weights * ~own
        if not (positive.any() and negative.any()):
            continue
        ranks = np.unique(column, return_inverse=True)[1]
        beats = np.where(own, _below(ranks, negative), 1 - _below(ranks, positive))
        values.append(beats @ positive / positive.sum())
        pulls.append((beats - values[-1]) / np.where(own, positive.sum(), negative.sum()))
        rarest = min(rarest, int(own.sum()))
    if not values:
        return Estimate(np.nan, np.nan, np.nan)
    variance = float((sample.influence(np.mean(pulls, axis=0)) ** 2).sum())
    # Near 1, Hanley and McNeil's variance is that of twice as many trials as a class has rows.
    return wilson(float(np.mean(values)), variance, sample.units, 2 * rarest, inflation)


def _below(ranks: Rows, weights: Floats) -> Floats:
    """For each row, the share of the weight that ranks below it, with ties counting half."""
    at = np.bincount(ranks, weights) / weights.sum()
    return (at.cumsum() - at / 2)[ranks]
