"""What picking the best of several measured candidates adds to its apparent quality."""

from __future__ import annotations

import numpy as np

from biasvar.arrays import Floats
from biasvar.stats.intervals import Sample, matrix_root


def winners_luck(losses: Floats, sample: Sample) -> float:
    """How far the lowest mean of `(candidates, rows)` is expected to lie below its true value.

    The measurement is repeated in simulation, and the winner's luck is averaged.
    """
    pulls = sample.influence(losses)
    root = matrix_root(pulls.T @ pulls)
    luck = np.random.default_rng(0).standard_normal((2_000, len(losses))) @ root
    luck = np.vstack([luck, -luck])
    winners = np.argmin(sample.mean(losses) + luck, axis=1)
    return max(-float(luck[np.arange(len(luck)), winners].mean()), 0.0)
