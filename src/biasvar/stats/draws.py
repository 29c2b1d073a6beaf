"""Quantities that carry their own uncertainty, as arrays `(..., draws)`.

The first draw is the estimate itself. The others add what chance could have changed, so that any
formula can be applied to all of them, and the quantiles of its result are its interval.
"""

from __future__ import annotations

from functools import cache
from typing import Literal, get_args

import numpy as np
from scipy.special import ndtri

from biasvar.arrays import Floats
from biasvar.stats.intervals import Estimate

DRAWS = 1_001

Source = Literal["loss", "odds", "net effect", "law", "gain", "slope", "rare class"]
"""Errors that are independent of the rows and of each other."""


def value(draws: Floats) -> Floats:
    return draws[..., :1]


def error_variance(draws: Floats) -> Floats:
    return draws.var(axis=-1, keepdims=True)


def doubt(source: Source, sd: Floats | float, like: Floats) -> Floats:
    """As many draws of a normal error as `like` has."""
    return sd * _normal(source, like.shape[-1])


@cache
def _normal(source: Source, draws: int) -> Floats:
    """Evenly spaced quantiles, in an order of the source's own."""
    rng = np.random.default_rng(get_args(Source).index(source))
    return np.append(0, rng.permutation(ndtri((np.arange(draws - 1) + 0.5) / (draws - 1))))


def belief(draws: Floats, clarity: float, expected: Floats | float = 0.0) -> Floats:
    """From 0 to 1: how far a quantity, and any `expected` size, stands out from its error."""
    signal = value(draws) ** 2 + expected**2
    return signal / (signal + clarity * error_variance(draws) + 1e-12)


def log_slope(curve: dict[int, Floats], a: int, b: int) -> Floats:
    """Between two sizes, on logarithmic scales."""
    return np.log(curve[b] / curve[a]) / np.log(b / a)


def summarize(draws: Floats) -> Estimate:
    low, high = np.quantile(draws, [0.025, 0.975])
    return Estimate(draws[0], min(low, draws[0]), max(high, draws[0]))
