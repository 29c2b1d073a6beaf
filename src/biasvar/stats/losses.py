"""The losses. Each knows its central prediction, so that its parts add up exactly.

Predictions and targets share one form, `(..., rows, outputs)`. Classes are one-hot, and a loss
whose central prediction is a geometric mean holds its predictions as logarithms.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from biasvar.arrays import Floats

Output = Literal["values", "probabilities", "labels"]

# Predictions are raised to this before a logarithm, so one sure mistake costs 27.6, not infinity.
LEAST_PREDICTION = 1e-12


@dataclass(frozen=True)
class LossStyle:
    """How to write a loss and its parts. A result keeps it, and so prints without the `Loss`."""

    label: str
    """Its name in a sentence, such as `"mean squared error"`."""
    is_rate: bool = False
    """It is a share of the rows, and is written as a percentage."""
    is_squared: bool = False
    """Its root has the target's units, and its bias is a square."""
    has_net_variance: bool = False
    """Its variance is a net effect, which differs from the spread and can be negative."""


class Loss(ABC):
    """A loss whose central prediction is the mean of the predictions as it holds them."""

    name: ClassVar[str]
    label: ClassVar[str] = "loss"
    output: ClassVar[Output] = "values"
    power: ClassVar[int] = 1
    """Combining k independent refits leaves `loss ** power = bias_plus_noise ** power + c / k`."""
    most: ClassVar[float] = np.inf
    least_target: ClassVar[float] = -np.inf

    @property
    def style(self) -> LossStyle:
        return LossStyle(self.label, self.output == "labels", type(self) is Squared, self.power > 1)

    @abstractmethod
    def __call__(self, predictions: Floats, y: Floats) -> Floats:
        """The loss of each prediction, `(..., rows)`."""

    def encode(self, raw: NDArray, classes: int | None) -> Floats:
        """A model's output, `(..., rows, outputs)`, in the form that this loss works in."""
        return np.asarray(raw, dtype=float)

    def decode(self, predictions: Floats) -> Floats:
        """Predictions as values or probabilities: the form of a target."""
        return predictions

    def clipped(self, predictions: Floats, y: Floats) -> NDArray[np.bool_]:
        """`(..., rows)`: where clipping, not the model, decides the loss."""
        return np.zeros(predictions.shape[:-1], dtype=bool)

    def central(self, predictions: Floats) -> Floats:
        """The prediction closest to all of `(fits, rows, outputs)`."""
        return predictions.mean(axis=0)

    def gap(self, a: Floats, b: Floats) -> Floats:
        """`(rows,)`: how far two fits disagree. For independent fits, its mean is the variance."""
        middle = (a + b) / 2
        y = self.decode(middle)
        return np.maximum(self(a, y) + self(b, y) - 2 * self(middle, y), 0)

    def noise_floor(self, a: Floats, b: Floats) -> Floats:
        """From two measurements of each input: values whose mean is at most the noise."""
        return np.zeros(len(a))


class Squared(Loss):
    name = "squared"
    label = "mean squared error"

    def __call__(self, predictions: Floats, y: Floats) -> Floats:
        errors = predictions - y
        return np.einsum("...o,...o->...", errors, errors) * self._scale(errors.shape[-1])

    def _scale(self, outputs: int) -> float:
        return 1 / outputs

    def gap(self, a: Floats, b: Floats) -> Floats:
        return self(a, b) / 2

    noise_floor = gap


class Brier(Squared):
    name = "brier"
    label = "Brier score"
    output = "probabilities"
    most = 2.0

    def _scale(self, outputs: int) -> float:
        return 0.5 if outputs == 2 else 1.0  # scikit-learn counts one of two classes


class _Logarithmic(Loss):
    def encode(self, raw: NDArray, classes: int | None) -> Floats:
        return np.log(np.maximum(raw, LEAST_PREDICTION, dtype=float))

    def decode(self, predictions: Floats) -> Floats:
        return np.exp(predictions)

    def clipped(self, predictions: Floats, y: Floats) -> NDArray[np.bool_]:
        return ((predictions <= np.log(LEAST_PREDICTION)) & (y > 0)).any(axis=-1)


class Poisson(_Logarithmic):
    name = "poisson"
    label = "Poisson deviance"
    least_target = 0.0

    def __call__(self, predictions: Floats, y: Floats) -> Floats:
        return 2 * (xlogy(y, y) - y * predictions - y + np.exp(predictions)).mean(axis=-1)


class Log(_Logarithmic):
    name = "log"
    label = "log loss"
    output = "probabilities"

    def __call__(self, predictions: Floats, y: Floats) -> Floats:
        # A mean of logarithms is not normalized; the first term normalizes it.
        return np.log(np.exp(predictions).sum(axis=-1)) - (y * predictions).sum(axis=-1)

    def decode(self, predictions: Floats) -> Floats:
        odds = np.exp(predictions)
        return odds / odds.sum(axis=-1, keepdims=True)

    def noise_floor(self, a: Floats, b: Floats) -> Floats:
        return 1 - (a * b).sum(axis=-1)  # entropy is at least the chance that two labels differ


class _Distance(Loss):
    """A loss that is a distance. Its variance is a net effect: disagreement also undoes errors."""

    power = 2

    def gap(self, a: Floats, b: Floats) -> Floats:
        """Half the distance between two fits."""
        return self(a, b) / 2

    noise_floor = gap  # by the triangle inequality


class Absolute(_Distance):
    name = "absolute"
    label = "mean absolute error"

    def __call__(self, predictions: Floats, y: Floats) -> Floats:
        return np.abs(predictions - y).mean(axis=-1)

    def central(self, predictions: Floats) -> Floats:
        return np.median(predictions, axis=0)


class ZeroOne(_Distance):
    name = "zero_one"
    label = "error rate"
    output = "labels"
    most = 1.0

    def __call__(self, predictions: Floats, y: Floats) -> Floats:
        return 1 - np.einsum("...o,...o->...", predictions, y)

    def encode(self, raw: NDArray, classes: int | None) -> Floats:
        return (raw == np.arange(classes or 0)).astype(float)

    def central(self, predictions: Floats) -> Floats:
        """The mode. Tied classes share it, so the order of the labels doesn't matter."""
        votes = predictions.sum(axis=0)
        winners = votes == votes.max(axis=-1, keepdims=True)
        return winners / winners.sum(axis=-1, keepdims=True)


LOSSES: dict[str, Loss] = {
    loss.name: loss for loss in (Squared(), Absolute(), Poisson(), Log(), Brier(), ZeroOne())
}
