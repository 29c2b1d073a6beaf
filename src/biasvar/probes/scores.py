"""Accuracy and AUROC with their intervals, and Cover's count of separable labellings."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, logsumexp

from biasvar.arrays import Floats
from biasvar.stats.intervals import Estimate, Sample, quantile

# In cross-validation each row both tests and trains. Where there is little to learn, that raises
# the variance of an accuracy by up to 1 + 2/π, as every pair of rows meets twice.
SHARED_ROWS = 1 + 2 / np.pi


def share(hits: Floats, sample: Sample, inflation: float = 1.0) -> Estimate:
    """The mean of values from 0 to 1, such as whether each row is right."""
    return _wilson(float(sample.mean(hits)), hits, sample, len(hits), inflation)


def _wilson(mean: float, pulls: Floats, sample: Sample, most: int, inflation: float) -> Estimate:
    """Wilson's interval, for as many trials as give the variance of the mean of `pulls`.

    Near 0 and 1 that variance rests on a few rows, so the trials are capped at `most`.
    """
    mean = float(np.clip(round(mean, 12), 0, 1))
    variance = float((sample.influence(pulls) ** 2).sum())
    trials = mean * (1 - mean) / variance if variance > 1e-20 else sample.units
    pull = quantile(sample.units) ** 2 * inflation / min(trials, most)
    centre, margin = mean + pull / 2, np.sqrt(pull * mean * (1 - mean) + pull**2 / 4)
    low, high = (centre - margin) / (1 + pull), (centre + margin) / (1 + pull)
    return Estimate(mean, min(low, mean), max(high, mean)).clipped(0, 1)


def auroc(logits: NDArray, labels: NDArray, sample: Sample, inflation: float = 1.0) -> Estimate:
    """The mean AUROC of each class against the rest, from logits `(classes, rows)`.

    The interval is DeLong's, summed within groups. Without two classes it is all NaN.
    """
    values, pulls, rarest = [], [], len(labels)
    for c in range(len(logits)):
        own = labels == c
        positive, negative = sample.weights * own, sample.weights * ~own
        if not (positive.any() and negative.any()):
            continue
        odds = logits[c] - logsumexp(np.delete(logits, c, axis=0), axis=0)
        ranks = np.unique(odds.round(9), return_inverse=True)[1]
        beats = np.where(own, _below(ranks, negative), 1 - _below(ranks, positive))
        values.append(beats @ positive / positive.sum())
        pulls.append((beats - values[-1]) / np.where(own, positive.sum(), negative.sum()))
        rarest = min(rarest, int(own.sum()))
    if not values:
        return Estimate(np.nan, np.nan, np.nan)
    # Near 1, Hanley and McNeil's variance is that of twice as many trials as a class has rows.
    return _wilson(float(np.mean(values)), np.mean(pulls, axis=0), sample, 2 * rarest, inflation)


def _below(ranks: NDArray, weights: Floats) -> Floats:
    """For each row, the share of the weight that ranks below it, with ties counting half."""
    at = np.bincount(ranks, weights) / weights.sum()
    return (at.cumsum() - at / 2)[ranks]


def cover_probability(rows: int, dimensions: int) -> float:
    """The share of two-class labellings of points in general position that a hyperplane separates.

    With an intercept it is 2^(1 - n) Σ C(n - 1, k) over k from 0 to d (Cover 1965).
    """
    return float(bdtr(min(dimensions, rows - 1), rows - 1, 0.5))
