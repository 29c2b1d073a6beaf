"""How well a score of doubt finds the cases where a model errs."""

from __future__ import annotations

import numpy as np
from scipy import special, stats

from biasvar.arrays import Floats, Mask, Rows
from biasvar.stats.intervals import Estimate, Sample, quantile

UNKNOWN = Estimate(np.nan, np.nan, np.nan)


def auroc_gain(first: tuple[Floats, Mask], second: tuple[Floats, Mask], sample: Sample) -> Estimate:
    """The second's AUROC less the first's, each a score and its own errors on the same cases.

    The variance is DeLong's for a pair, summed within clusters. It rests on the rarer kind of case.
    """
    (old, old_pulls), (new, new_pulls) = _placements(*first), _placements(*second)
    rarest = min(
        len(np.unique(sample.clusters[kind]))
        for _, wrong in (first, second)
        for kind in (wrong, ~wrong)
    )
    error = np.linalg.norm(sample.influence(new_pulls - old_pulls))
    return Estimate.around(new - old, quantile(rarest) * float(error)).clipped(-1, 1)


def _placements(score: Floats, wrong: Mask) -> tuple[float, Floats]:
    """The AUROC, and each case's pull on it. Both kinds of case must occur."""
    beats = stats.rankdata(score)
    for kind in (wrong, ~wrong):  # the share of the other kind that each case ranks above
        beats[kind] = (beats[kind] - stats.rankdata(score[kind])) / (~kind).sum()
    value = float(beats[wrong].mean())
    return value, np.where(
        wrong, (beats - value) / wrong.mean(), (1 - beats - value) / (~wrong).mean()
    )


def rank_correlation(score: Floats, errors: Floats) -> Estimate:
    """Spearman's, with Bonett and Wright's interval. It is 0 where either is constant."""
    if len(score) < 4:
        return UNKNOWN
    value = stats.spearmanr(score, errors)[0] if np.ptp(score) > 0 and np.ptp(errors) > 0 else 0.0
    margin = special.ndtri(0.975) * np.sqrt((1 + value**2 / 2) / (len(score) - 3))
    centre = np.arctanh(np.clip(value, -1 + 1e-12, 1 - 1e-12))
    return Estimate(*np.tanh([centre, centre - margin, centre + margin]))


def surest_first(score: Floats) -> Rows:
    """Ties are in a fixed random order, since the cases may be sorted by their label."""
    shuffled = np.random.default_rng(0).permutation(len(score))
    return shuffled[np.argsort(score[shuffled], kind="stable")]
