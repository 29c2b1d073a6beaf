"""The losses. Each knows its central prediction, so that its parts add up exactly.

Predictions and targets share one form, `(..., rows, outputs)`. Classes are one-hot, and a loss
whose central prediction is a geometric mean holds its predictions as logarithms.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import softmax, xlogy

from biasvar.arrays import Floats
from biasvar.errors import BiasvarError

Output = Literal["values", "probabilities", "labels", "margins"]
Outcomes = Sequence[tuple[Any, Floats]]
"""The targets that the rows can have, `(rows, outputs)`, each with its probability."""

# Predictions are raised to this before a logarithm, so one sure mistake costs 27.6, not infinity.
LEAST_PREDICTION = 1e-12
ROUNDING = 1e-11  # a relative error in predictions that is no error of the model's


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
    score_label: str | None = None
    """With a scorer, the score's name in a sentence, such as `"AUC"`."""
    perfect: float = 0.0
    """The score of perfect predictions. The loss is the shortfall from it."""
    is_error: bool = False
    """The score is an error with its sign turned, as with scikit-learn's `neg_` scorers."""
    reason: str | None = None
    """Why this was chosen, where the model's own settings chose it. It follows "because"."""

    def loss_at(self, score: float) -> float:
        """The loss that goes with a score. That of an error may be given with either sign."""
        if self.score_label is None:
            raise BiasvarError(
                f"This is measured by {self.label}, which is no score. Give scoring= (--scoring), "
                "or a target loss."
            )
        if isinstance(score, bool) or not isinstance(score, Real) or not np.isfinite(score):
            raise BiasvarError(f"The target score is {score!r:.40}. Give a number.")
        loss = self.perfect - float(-abs(score) if self.is_error and self.perfect <= 0 else score)
        if loss < 0:
            raise BiasvarError(
                f"The target score is {score:g}, but a perfect {self.score_label} is "
                f"{self.perfect:g}. Give a lower one."
            )
        return float(f"{loss:.12g}")


class Loss(ABC):
    """A loss for each row. Subclass it to give a study your own, as `loss=`.

    Only `__call__` is needed, and it must be convex. The central prediction is the refits' mean,
    so the variance is what an endless ensemble of refits would win. To take that mean in another
    space, such as that of logarithms, give `encode` and `decode`; `__call__` then gets its
    predictions encoded.
    """

    name: ClassVar[str]
    """A result's `loss_name`. By default, the class's name in lower case."""
    label: ClassVar[str] = "loss"
    """Its name in a sentence."""
    output: ClassVar[Output] = "values"
    """What it asks of a model: `"values"`, or for classes `"probabilities"`."""
    most: ClassVar[float] = np.inf
    """It runs from 0 to this."""
    least_target: ClassVar[float] = -np.inf
    """A lower target is refused."""
    power: ClassVar[int] = 1
    """Combining k independent refits leaves `loss ** power = bias_plus_noise ** power + c / k`."""
    is_quadratic: ClassVar[bool] = False
    """Whether its expected value depends only on the target's mean and variance."""
    is_per_label: ClassVar[bool] = False
    """Whether a row has any number of labels, with a column for each, and not just one class."""

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = cls.__name__.lower()

    def __repr__(self) -> str:
        if LOSSES.get(self.name) is self:
            return repr(self.name)
        return f"{type(self).__name__}({', '.join(f'{v!r:.40}' for v in vars(self).values())})"

    @property
    def is_for_classes(self) -> bool:
        return self.output != "values"

    @property
    def style(self) -> LossStyle:
        return LossStyle(self.label, self.output == "labels", type(self) is Squared, self.power > 1)

    @abstractmethod
    def __call__(self, predictions: Floats, y: Floats) -> Floats:
        """From predictions `(..., rows, outputs)` and targets, each row's loss, `(..., rows)`."""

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

    def gap(self, a: Floats, b: Floats, y: Floats) -> Floats:
        """`(rows,)`: how far two fits disagree. For independent fits, its mean is the variance.

        It is twice what their average wins. Under a Bregman divergence it doesn't depend on `y`.
        """
        return self(a, y) + self(b, y) - 2 * self((a + b) / 2, y)

    def expected(self, predictions: Floats, outcomes: Outcomes) -> Floats:
        return np.asarray(sum(chance * self(predictions, y) for chance, y in outcomes))

    def best(self, truth: Floats, outcomes: Outcomes) -> Floats | None:
        """The best possible predictions for targets whose mean is `truth`, or `None` if unknown.

        They are that mean, unless a step from it towards some outcome lowers the expected loss.
        """
        guess = self.encode(truth, truth.shape[1])
        least = self.expected(guess, outcomes)
        for _, y in (outcomes[0], outcomes[-1]):
            step = self.encode(truth + 1e-3 * (y - truth), truth.shape[1])
            if np.maximum(least - self.expected(step, outcomes), 0).sum() > 1e-7 * least.sum():
                return None
        return guess

    def best_constant(self, y: Floats, weights: Floats) -> Floats:
        """`(1, outputs)`: the one prediction with the least loss on these targets, encoded."""
        targets, rows = np.unique(y, axis=0, return_inverse=True)
        shares = np.bincount(rows.ravel(), weights) / weights.sum()
        mean, unit = shares @ targets, np.where(np.ptp(y, axis=0) > 0, y.std(axis=0), 1)

        def constant(steps: Floats) -> Floats:
            if self.is_for_classes:
                return self.encode(softmax(np.log(mean + 1e-300) + steps)[None], len(mean))
            return self.encode((mean + steps * unit)[None], None)

        def loss(steps: Floats) -> float:
            losses = self(np.repeat(constant(steps), len(targets), axis=0), targets)
            return float(np.nan_to_num(losses @ shares, nan=np.finfo(float).max))

        starts, bounds = [np.zeros(len(mean))], None
        if not self.is_for_classes:
            starts += list((np.quantile(y, np.linspace(0, 1, 21), axis=0) - mean) / unit)
            bounds = list(zip(starts[1], starts[-1], strict=True))
        with np.errstate(all="ignore"):
            start = min(starts, key=loss)
            scale = loss(start) or 1
            found = minimize(lambda steps: loss(steps) / scale, start, bounds=bounds).x
            return constant(min(found, start, key=loss))

    def bound(self, outputs: int) -> float:
        """`most`, for that many outputs or classes."""
        return self.most

    def rounding(self, y: Floats) -> float:
        """A mean loss on these targets that is only rounding, and no error of the model's."""
        if self.is_for_classes:
            return ROUNDING
        return float(np.abs(self(self.encode(y * (1 + ROUNDING), None), y)).mean())

    def noise_floor(self, a: Floats, b: Floats) -> Floats:
        """From two measurements of each input: values whose mean is at most the noise."""
        return np.zeros(len(a))


class _Bregman(Loss):
    """A loss whose best prediction is the targets' mean."""

    def best_constant(self, y: Floats, weights: Floats) -> Floats:
        return self.encode((weights @ y / weights.sum())[None], None)


class Squared(_Bregman):
    name = "squared"
    label = "mean squared error"
    is_quadratic = True

    def __call__(self, predictions: Floats, y: Floats) -> Floats:
        errors = predictions - y
        return np.einsum("...o,...o->...", errors, errors) * self._scale(errors.shape[-1])

    def _scale(self, outputs: int) -> float:
        return 1 / outputs

    def gap(self, a: Floats, b: Floats, y: Floats) -> Floats:
        return self(a, b) / 2

    def noise_floor(self, a: Floats, b: Floats) -> Floats:
        return self(a, b) / 2


class Brier(Squared):
    name = "brier"
    label = "Brier score"
    output = "probabilities"
    most = 2.0

    def _scale(self, outputs: int) -> float:
        return 0.5 if outputs == 2 else 1.0  # scikit-learn counts one of two classes

    def bound(self, outputs: int) -> float:
        return self.most * self._scale(outputs)


class _Logarithmic(_Bregman):
    def encode(self, raw: NDArray, classes: int | None) -> Floats:
        return np.log(np.maximum(raw, LEAST_PREDICTION, dtype=float))

    def decode(self, predictions: Floats) -> Floats:
        return np.exp(predictions)

    def best(self, truth: Floats, outcomes: Outcomes) -> Floats:
        return self.encode(truth, None)

    def clipped(self, predictions: Floats, y: Floats) -> NDArray[np.bool_]:
        return ((predictions <= np.log(LEAST_PREDICTION)) & (y > 0)).any(axis=-1)


class Poisson(_Logarithmic):
    name = "poisson"
    label = "Poisson deviance"
    least_target = 0.0

    def __call__(self, predictions: Floats, y: Floats) -> Floats:
        return 2 * (xlogy(y, y) - y * predictions - y + np.exp(predictions)).mean(axis=-1)

    def rounding(self, y: Floats) -> float:
        return ROUNDING  # its terms cancel, so its own rounding is far above that of a prediction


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

    def gap(self, a: Floats, b: Floats, y: Floats) -> Floats:
        """Half the distance between two fits."""
        return self(a, b) / 2

    def noise_floor(self, a: Floats, b: Floats) -> Floats:
        return self(a, b) / 2  # by the triangle inequality


class Absolute(_Distance):
    name = "absolute"
    label = "mean absolute error"

    def __call__(self, predictions: Floats, y: Floats) -> Floats:
        return np.abs(predictions - y).mean(axis=-1)

    def central(self, predictions: Floats) -> Floats:
        return np.median(predictions, axis=0)

    def best_constant(self, y: Floats, weights: Floats) -> Floats:
        return np.quantile(y, [0.5], axis=0, weights=weights, method="inverted_cdf")

    def best(self, truth: Floats, outcomes: Outcomes) -> Floats:
        """The median of outcomes that come in rising order."""
        median, below = truth, np.zeros((len(truth), 1))
        for chance, y in outcomes:
            median = np.where(below < 0.5, y, median)
            below = below + np.reshape(chance, (-1, 1))
        return median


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

    def best_constant(self, y: Floats, weights: Floats) -> Floats:
        return self.central((weights @ y)[None, None])

    def best(self, truth: Floats, outcomes: Outcomes) -> Floats:
        return self.encode(truth.argmax(axis=1)[:, None], truth.shape[1])


LOSSES: dict[str, Loss] = {
    loss.name: loss for loss in (Squared(), Absolute(), Poisson(), Log(), Brier(), ZeroOne())
}
