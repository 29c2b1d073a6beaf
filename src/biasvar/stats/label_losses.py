"""The losses for several labels a row: the mean over the labels of a loss for two classes.

Targets and predictions have a column for each label, which is 1 where a row has it.
"""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from biasvar.arrays import Floats
from biasvar.errors import BiasvarError
from biasvar.stats.losses import LEAST_PREDICTION, LOSSES, Absolute, Loss, Output, Squared

MOST_LOG_ODDS = -logit(LEAST_PREDICTION)


class _PerLabel(Loss):
    output: ClassVar[Output] = "probabilities"
    is_per_label = True

    def __repr__(self) -> str:
        return repr(self.name)

    def best_constant(self, y: Floats, weights: Floats) -> Floats:
        return self.central(self.encode((weights @ y / weights.sum())[None, None], None))


class LabelBrier(_PerLabel, Squared):
    name = "brier"
    label = "Brier score per label"
    most = 1.0


class LabelLog(_PerLabel):
    """It holds its predictions as log-odds."""

    name = "log"
    label = "log loss per label"

    def __call__(self, predictions: Floats, y: Floats) -> Floats:
        return (np.logaddexp(0, predictions) - y * predictions).mean(axis=-1)

    def encode(self, raw: NDArray, classes: int | None) -> Floats:
        return np.clip(logit(np.clip(raw, 0, 1, dtype=float)), -MOST_LOG_ODDS, MOST_LOG_ODDS)

    def decode(self, predictions: Floats) -> Floats:
        return expit(predictions)

    def clipped(self, predictions: Floats, y: Floats) -> NDArray[np.bool_]:
        return (predictions * (1 - 2 * y) >= MOST_LOG_ODDS).any(axis=-1)

    def noise_floor(self, a: Floats, b: Floats) -> Floats:
        return np.abs(a - b).mean(axis=-1)


class Hamming(_PerLabel, Absolute):
    name = "zero_one"
    label = "error rate per label"
    output = "labels"
    most = 1.0

    def central(self, predictions: Floats) -> Floats:
        """Each label's vote. A tie is a half."""
        return (np.sign(predictions.mean(axis=0) - 0.5) + 1) / 2


def per_label(loss: Loss) -> Loss:
    """That loss for classes, as its mean over several labels."""
    for own in (LabelBrier(), LabelLog(), Hamming()):
        if LOSSES[own.name] is loss:
            return own
    raise BiasvarError(
        f"loss={loss!r} is for one column of classes, but y has several labels a row. Use "
        "loss='brier', 'log' or 'zero_one', or give your own function in scoring=."
    )
