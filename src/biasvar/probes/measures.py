"""All in which a probe for classes differs from one for a quantity, once it has its scores.

`outputs` are `(..., classes, rows)` logits, or `(..., 1, rows)` values.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from biasvar.arrays import Floats, Rows
from biasvar.data.dataset import Dataset
from biasvar.stats.explained import correlation, r_squared
from biasvar.stats.intervals import Estimate, Sample
from biasvar.stats.losses import LOSSES
from biasvar.stats.rates import auroc, rate


class Tested(NamedTuple):
    """Rows that a probe is measured on."""

    y: NDArray
    sample: Sample
    inflation: float = 1.0


@dataclass(frozen=True)
class Classes:
    outputs: int

    score_name, ranking_name, loss_name, unranked = "accuracy", "auroc", "brier", 0.5
    figures = score_name, ranking_name
    strengths = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0, np.inf)
    """Ridge's. At infinity it is the difference of the class means."""

    def coded(self, y: NDArray) -> NDArray:
        return y

    def targets(self, y: Rows, shares: Floats) -> tuple[Floats, Floats]:
        """Centred columns for ridge, and the `(outputs, columns)` that make scores of their fits.

        The target of a class is its indicator over its share. Its direction is then
        `(covariance + penalty)⁻¹ (class mean - mean)`, as in discriminant analysis.
        """
        priors = np.bincount(y, shares, self.outputs)
        inverse = np.divide(np.count_nonzero(priors) > 1, priors, 0 * priors, where=priors > 0)
        Y = np.eye(self.outputs)[y] - priors
        if self.outputs == 2:
            return Y[:, 1:], (inverse * [-1, 1])[:, None]
        return Y, np.diag(inverse)

    def constant(self, y: Rows, shares: Floats) -> Floats:
        """`(outputs, 1)`: those of a probe that reads nothing."""
        return np.log(class_shares(y, shares, self.outputs))[:, None]

    def inner_loss(self, outputs: NDArray, y: Rows, shares: Floats) -> Floats:
        errors = softmax(outputs, axis=-2) - (np.arange(self.outputs)[:, None] == y)
        return (errors**2).sum(axis=-2) @ shares

    def marks(self, outputs: NDArray, y: Rows) -> NDArray:
        """Each row's part in the score."""
        if self.outputs == 2:  # argmax is slow across so short an axis
            return (outputs[1] > outputs[0]) == y
        return outputs.argmax(axis=0) == y

    def score(self, marks: NDArray, on: Tested) -> Estimate:
        return rate(marks.astype(float), on.sample, on.inflation)

    def chance(self, on: Tested) -> float:
        return float(np.bincount(on.y, on.sample.weights).max().round(12))

    def ranking(self, outputs: NDArray, on: Tested) -> Estimate:
        """By the odds of each class against the rest. Probabilities would tie at 0 and 1."""
        rest = [logsumexp(np.delete(outputs, c, axis=0), axis=0) for c in range(self.outputs)]
        return auroc((outputs - rest).round(9).T, on.y, on.sample, on.inflation)

    def loss(self, outputs: NDArray, on: Tested) -> Estimate:
        losses = LOSSES["brier"](softmax(outputs, axis=0).T, np.eye(self.outputs)[on.y])
        return on.sample.estimate(losses)


@dataclass(frozen=True)
class Quantity:
    """It is searched in standard units, which float32 can hold."""

    mean: float
    deviation: float

    outputs = 1
    score_name, ranking_name, loss_name, unranked = "r2", "correlation", "squared_loss", 0.0
    figures = score_name, ranking_name, loss_name
    strengths = (1e-6, 1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 1e-1, 1.0, 100.0)
    """Closer than for classes, as no slope makes up for too much shrinking."""

    def coded(self, y: NDArray) -> Floats:
        return (y.astype(float) - self.mean) / self.deviation

    def targets(self, y: Floats, shares: Floats) -> tuple[Floats, Floats]:
        return (y - shares @ y)[:, None], np.ones((1, 1))

    def constant(self, y: Floats, shares: Floats) -> Floats:
        return np.full((1, 1), shares @ y)

    def inner_loss(self, outputs: NDArray, y: Floats, shares: Floats) -> Floats:
        return self.marks(outputs, y) @ shares

    def marks(self, outputs: NDArray, y: Floats) -> Floats:
        return (outputs[..., 0, :] - y) ** 2

    def score(self, marks: NDArray, on: Tested) -> Estimate:
        return r_squared(marks, on.y, on.sample, on.inflation)

    def chance(self, on: Tested) -> float:
        return 0.0

    def ranking(self, outputs: NDArray, on: Tested) -> Estimate:
        return correlation(outputs[0].round(9), on.y, on.sample, on.inflation)

    def loss(self, outputs: NDArray, on: Tested) -> Estimate:
        plain = on.sample.loss(self.marks(outputs, on.y), np.inf)
        ends = (np.array([plain.low, plain.high]) / (plain.value or 1)) ** on.inflation**0.5
        return Estimate(1, *ends).scaled(plain.value * self.deviation**2)


Measure = Classes | Quantity


def measure_of(data: Dataset) -> Measure:
    if data.classes is not None:
        return Classes(data.outputs)
    y = data.y[: data.n].astype(float)
    return Quantity(float(y.mean()), float(y.std()))


def class_shares(labels: Rows, weights: Floats, classes: int) -> Floats:
    """Each class's share of the weight. An absent class gets a trace, to keep logarithms finite."""
    return np.maximum(np.bincount(labels, weights, classes) / weights.sum(), 1e-12)
