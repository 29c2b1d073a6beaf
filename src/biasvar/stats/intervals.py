"""Estimates with 95% intervals."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from biasvar.arrays import Floats
from biasvar.stats.constants import CALIBRATED, Constants
from biasvar.stats.tails import NONE_SEEN, unseen_difference, unseen_tail

MOST_LOG_MARGIN = 6.0  # a loss that may be 400 times higher or lower is as good as unknown


@dataclass(frozen=True)
class Estimate:
    """A measured `value` and its 95% interval, from `low` to `high`."""

    value: float
    low: float
    high: float

    def __post_init__(self) -> None:
        for name in ("value", "low", "high"):
            object.__setattr__(self, name, float(getattr(self, name)))

    def __str__(self) -> str:
        return f"{self.value:.4g} ({self.low:.4g} to {self.high:.4g})"

    def __float__(self) -> float:
        return self.value

    @classmethod
    def around(cls, value: float, margin: float) -> Estimate:
        return cls(value, value - margin, value + margin)

    @property
    def margin(self) -> float:
        """Half the width of the interval."""
        return (self.high - self.low) / 2

    def clipped(self, least: float = 0.0, most: float = np.inf) -> Estimate:
        return Estimate(*np.clip([self.value, self.low, self.high], least, most))

    def scaled(self, factor: float) -> Estimate:
        """By a factor that is not negative."""
        return Estimate(self.value * factor, self.low * factor, self.high * factor)

    def widened(self, margin: float, upwards: float | None = None) -> Estimate:
        """With an independent error of that margin added, which may differ `upwards`."""
        below = np.hypot(self.value - self.low, margin)
        above = np.hypot(self.high - self.value, margin if upwards is None else upwards)
        return Estimate(self.value, self.value - below, self.value + above)


class Gain(NamedTuple):
    """A fall in loss, and the same as a share of the loss."""

    amount: Estimate
    share: Estimate
    skill: Estimate | None = None
    """For a fitted model: how far its loss is below the best constant's, as a share of that."""


def quantile(units: int) -> float:
    """The 97.5% point of Student's t for a mean of that many independent units."""
    return float(special.stdtrit(max(units - 1, 1), 0.975))


def matrix_root(covariance: Floats) -> Floats:
    """The symmetric square root, which turns independent normals into ones of that covariance."""
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T


class Sample:
    """Weighted test rows in independent clusters: groups, stretches of time, or single rows."""

    def __init__(self, weights: Floats, clusters: NDArray[np.integer]) -> None:
        self.weights = weights / weights.sum()
        are_rows = bool((clusters[1:] > clusters[:-1]).all())  # each by itself, and in order
        self.clusters = (
            np.arange(len(clusters)) if are_rows else np.unique(clusters, return_inverse=True)[1]
        )
        shares = np.bincount(self.clusters, self.weights)
        self.units = round(1 / float(shares @ shares))
        """How many equal clusters these are worth."""
        # A heavy cluster draws the mean towards itself, which hides its pull. Leaving it out, as
        # the jackknife does, shows all of it.
        others = max(1 - 1 / max(int((shares > 1e-12).sum()), 1), 1e-12)
        hidden = np.maximum(1 - shares, 1e-12)[self.clusters] / np.sqrt(others)
        self._pulls, rows = self.weights / hidden, np.arange(len(weights))
        self._sums = None if are_rows else sparse.csr_array((self._pulls, (self.clusters, rows)))

    @classmethod
    def of(cls, rows: int) -> Sample:
        """That many independent rows of equal weight."""
        return cls(np.ones(rows), np.arange(rows))

    def mean(self, values: Floats) -> Any:
        """Weighted mean over the last axis of `(..., rows)`."""
        return values @ self.weights

    def influence(self, values: Floats) -> Floats:
        """`(clusters, ...)`: each cluster's pull on the mean. Squares sum to its variance."""
        centred = values - self.mean(values)[..., None]
        return (centred * self._pulls).T if self._sums is None else self._sums @ centred.T

    def estimate(self, values: Floats) -> Estimate:
        """The mean of `(rows,)` values, with the interval that the choice of rows gives it."""
        error = np.linalg.norm(self.influence(values))
        return Estimate.around(float(self.mean(values)), quantile(self.units) * float(error))

    def unseen(self, differences: Floats) -> float:
        """A further margin on the mean of one model's losses less another's, if few rows set it."""
        return unseen_difference(np.bincount(self.clusters, self.weights * differences))

    def tail(self, losses: Floats, most: float, constants: Constants = CALIBRATED) -> float:
        """How much larger than their mean a heavy tail may make the true one, as a share of it."""
        parts = self.weights * np.maximum(losses, 0)
        unseen = unseen_tail(parts, most * self.weights.max(), constants.tail_reach)
        return unseen / (parts.sum() or 1)

    def loss(self, losses: Floats, most: float, tail: float | None = None) -> Estimate:
        """The mean of values from 0 to `most`. It errs by a factor, and mostly by being too low."""
        plain = self.estimate(losses)
        if plain.value <= 0:
            return Estimate(0, 0, most * min(NONE_SEEN / self.units, 1) if most < np.inf else 0)
        factor = np.exp(min(plain.margin / plain.value, MOST_LOG_MARGIN))
        high = (
            plain.value * factor * (1 + 1.96 * (self.tail(losses, most) if tail is None else tail))
        )
        return Estimate(plain.value, plain.value / factor, high).clipped(0, most)
