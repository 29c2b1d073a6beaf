"""Quantities that carry their own uncertainty, as arrays of draws.

The first draw is the estimate itself. The others add what chance could have changed, so that any
formula can be applied to all of them, and the quantiles of its result are its interval.
"""

from __future__ import annotations

import numpy as np

from biasvar.arrays import Floats
from biasvar.stats.intervals import Estimate

DRAWS = 1_001
_NORMAL = np.random.default_rng(0).standard_normal((8, DRAWS))
_NORMAL = (_NORMAL - _NORMAL.mean(axis=1, keepdims=True)) / _NORMAL.std(axis=1, keepdims=True)
_NORMAL[:, 0] = 0


def doubt(index: int, sd: float) -> Floats:
    """Draws of an error of its own. Equal `index` means the same error."""
    return sd * _NORMAL[-1 - index]


def summarize(draws: Floats) -> Estimate:
    low, high = np.quantile(draws, [0.025, 0.975])
    return Estimate(draws[0], min(low, draws[0]), max(high, draws[0]))
