"""The losses that take a parameter, as the objectives of quantile and Tweedie models do."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Floats
from biasvar.errors import BiasvarError
from biasvar.stats.losses import LEAST_PREDICTION, ROUNDING, Loss, Outcomes, _Bregman


@dataclass(frozen=True, repr=False)
class Pinball(Loss):
    """The loss of a quantile, as scikit-learn's `mean_pinball_loss`.

    A prediction that is too low costs `quantile` for each unit, and one too high `1 - quantile`.
    """

    quantile: float

    def __post_init__(self) -> None:
        if not (isinstance(self.quantile, Real) and 0 < self.quantile < 1):
            raise BiasvarError(
                f"quantile is {self.quantile!r:.40}. Give a number between 0 and 1, such as 0.9."
            )
        object.__setattr__(self, "quantile", float(self.quantile))

    @property
    def label(self) -> str:  # type: ignore[override]
        return f"pinball loss at {self.quantile:g}"

    def __call__(self, predictions: Floats, y: Floats) -> Floats:
        short = y - predictions
        return np.maximum(self.quantile * short, (self.quantile - 1) * short).mean(axis=-1)

    def best(self, truth: Floats, outcomes: Outcomes) -> Floats:
        """The quantile of outcomes that come in rising order."""
        found, below = truth, np.zeros((len(truth), 1))
        for chance, y in outcomes:
            found = np.where(below < self.quantile, y, found)
            below = below + np.reshape(chance, (-1, 1))
        return found

    def best_constant(self, y: Floats, weights: Floats) -> Floats:
        return np.quantile(y, [self.quantile], axis=0, weights=weights, method="inverted_cdf")

    def noise_floor(self, a: Floats, b: Floats) -> Floats:
        # Each unit of distance costs at least the smaller slope; then the triangle inequality.
        return min(self.quantile, 1 - self.quantile) * np.abs(a - b).mean(axis=-1) / 2


@dataclass(frozen=True, repr=False)
class Tweedie(_Bregman):
    """As scikit-learn's `mean_tweedie_deviance` with a `power` above 1. At 2, the gamma deviance.

    It holds a prediction μ as the natural parameter, `μ ** (1 - exponent) / (1 - exponent)`. The
    mean of these is the prediction closest to all refits: for gamma, their harmonic mean.
    """

    exponent: float

    def __post_init__(self) -> None:
        if not (isinstance(self.exponent, Real) and 1 < self.exponent < np.inf):
            raise BiasvarError(
                f"exponent is {self.exponent!r:.40}. Give a number above 1, such as 1.5. For 1, "
                "use loss='poisson'; for 0, loss='squared'."
            )
        object.__setattr__(self, "exponent", float(self.exponent))

    @property
    def name(self) -> str:  # type: ignore[override]
        return "gamma" if self.exponent == 2 else "tweedie"

    @property
    def label(self) -> str:  # type: ignore[override]
        p = self.exponent
        return "gamma deviance" if p == 2 else f"Tweedie deviance (power {p:g})"

    @property
    def least_target(self) -> float:  # type: ignore[override]
        return 0.0 if self.exponent < 2 else LEAST_PREDICTION

    def __call__(self, predictions: Floats, y: Floats) -> Floats:
        p = self.exponent
        if p == 2:
            ratio = -y * predictions
            return 2 * (ratio - np.log(ratio) - 1).mean(axis=-1)
        cumulant = ((1 - p) * predictions) ** ((2 - p) / (1 - p)) / (2 - p)
        return 2 * (y ** (2 - p) / ((1 - p) * (2 - p)) - y * predictions + cumulant).mean(axis=-1)

    def encode(self, raw: NDArray, classes: int | None) -> Floats:
        rise = 1 - self.exponent
        return np.maximum(raw, LEAST_PREDICTION, dtype=float) ** rise / rise

    def decode(self, predictions: Floats) -> Floats:
        rise = 1 - self.exponent
        return (rise * predictions) ** (1 / rise)

    def clipped(self, predictions: Floats, y: Floats) -> NDArray[np.bool_]:
        least = self.encode(np.array([LEAST_PREDICTION * (1 + 1e-6)]), None)  # a power rounds
        return np.asarray(((predictions <= least) & (y > 0)).any(axis=-1))

    def best(self, truth: Floats, outcomes: Outcomes) -> Floats:
        return self.encode(truth, None)

    def rounding(self, y: Floats) -> float:
        """Its terms cancel, so it is a share of their size. A target of 0 is met only clipped."""
        perfect = np.abs(self(self.encode(y, None), y)).mean()
        return float(ROUNDING * np.mean(y ** (2 - self.exponent)) + 2 * perfect)
