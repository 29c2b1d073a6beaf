"""Ways to move a model's predictions without fitting it again, each along one number.

A threshold or a shift is chosen from held-out predictions of training rows. In cross-validation
each quarter of the rows is judged with the choice that the other three make; the one handed over is
chosen on all. With `test=` it is chosen on training rows that a fit left out, and with `time=` on
rows no later than the stretch's training rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit
from sklearn.model_selection import FixedThresholdClassifier

from biasvar.arrays import Floats
from biasvar.data.fitted import margin_of
from biasvar.data.learner import Learner
from biasvar.models.adjusted import Reweighted, Shifted
from biasvar.models.candidate import Candidate

STEP = 0.3  # between thresholds, in the log-odds of the share of rows that they flag
REACH = 2.5  # each way from the class's own share, and at least to half of the rows
LEVELS = expit(np.linspace(-4, 4, 21))  # of the errors, at which predictions are moved
UNEVEN = 1.5  # the commonest class is this many times the rarest


class Adjustment(Protocol):
    def __call__(self, scores: Floats) -> NDArray:
        """The adjusted model's outputs, from the model's own values or probabilities."""

    def on(self, candidate: Candidate, classes: Any) -> tuple[Candidate, str]:
        """The adjusted model, and the change in words."""


@dataclass(frozen=True)
class Threshold:
    """The second of two classes is predicted from this probability up."""

    value: float = 0.5

    def __call__(self, scores: Floats) -> NDArray:
        return (scores[:, 1:] >= self.value).astype(np.intp)

    def on(self, candidate: Candidate, classes: Any) -> tuple[Candidate, str]:
        learner, (first, second) = Learner(candidate.model), classes.tolist()
        cut, scale = self.value, "a probability"
        if not learner.has_probabilities:
            cut, scale = float(f"{margin_of(self.value):.4g}"), "a margin"
        words = f"predict {second!r} from {scale} of {cut} up"
        if learner.is_estimator:
            return candidate.inside(FixedThresholdClassifier, threshold=cut), words
        weights = {first: self.value, second: round(1 - self.value, 15)}
        return candidate.inside(Reweighted, class_weight=weights), words


@dataclass(frozen=True)
class Weights:
    """The class is predicted whose probability is highest, once it is multiplied by its weight."""

    values: tuple[float, ...]

    def __call__(self, scores: Floats) -> NDArray:
        return (scores * self.values).argmax(axis=1)[:, None]

    def on(self, candidate: Candidate, classes: Any) -> tuple[Candidate, str]:
        weights = dict(zip(classes.tolist(), self.values, strict=True))
        words = (
            f"weigh the classes' probabilities by up to {max(self.values) / min(self.values):.2g}"
        )
        return candidate.inside(Reweighted, class_weight=weights), f"{words} to 1"


@dataclass(frozen=True)
class Shift:
    """Each of these is a number, or one for each output."""

    factor: Any = 1.0
    offset: Any = 0.0

    def __call__(self, scores: Floats) -> NDArray:
        return scores * np.asarray(self.factor) + np.asarray(self.offset)

    def on(self, candidate: Candidate, classes: Any) -> tuple[Candidate, str]:
        if self.factor != 1:
            words = f"multiply the predictions by {self.factor}"
            return candidate.inside(Shifted, factor=self.factor), words
        return candidate.inside(
            Shifted, offset=self.offset
        ), f"add {self.offset} to the predictions"


def unchanged(classes: int | None) -> Adjustment:
    return (
        Shift() if classes is None else Threshold() if classes == 2 else Weights((1.0,) * classes)
    )


def is_uneven(y: Floats) -> bool:
    """Of one-hot classes."""
    counts = y.sum(axis=0)
    return bool(counts.max() > UNEVEN * counts.min())


def families(scores: Floats, y: Floats, for_classes: bool) -> list[Sequence[Adjustment]]:
    """The adjustments worth trying on these predictions. Each list runs along one number."""
    if for_classes and y.shape[1] == 2:
        return [[Threshold(cut) for cut in _cuts(scores[:, 1], float(y[:, 1].mean()))]]
    if for_classes:
        rarity = y.sum(axis=0).max() / np.maximum(y.sum(axis=0), 1)
        powers = np.arange(-0.5, 1.6, 0.125) if is_uneven(y) else ()
        return [[Weights(tuple(float(f"{w:.3g}") for w in rarity**power)) for power in powers]]
    found = [[Shift(offset=one) for one in _quantiles(y - scores)]]
    if y.min() >= 0 and (above := (scores > 0).all(axis=1)).mean() > 0.95:
        found.append([Shift(factor=one) for one in _quantiles(y[above] / scores[above])])
    return list(found)


def _quantiles(errors: Floats) -> list[Any]:
    rounded = ([float(f"{v:.4g}") for v in row] for row in np.quantile(errors, LEVELS, axis=0))
    return [row[0] if len(row) == 1 else tuple(row) for row in rounded]


def _cuts(scores: Floats, share: float) -> list[float]:
    """Round numbers between distinct scores, evenly spread in how many rows they flag."""
    centre, distinct = logit(np.clip(share, 1e-4, 1 - 1e-4)), np.unique(scores)
    if len(distinct) < 2:
        return []
    flagged = expit(np.arange(min(centre - REACH, 0), max(centre + REACH, 0) + STEP, STEP))
    at = np.searchsorted(distinct, np.quantile(scores, 1 - flagged, method="lower"), side="right")
    at = np.unique(np.clip(at, 1, len(distinct) - 1))
    cuts = (distinct[at - 1] + distinct[at]) / 2
    spacing = np.abs(np.gradient(cuts)) if len(cuts) > 1 else 0 * cuts
    is_tied = len(distinct) < len(scores) / 4  # then a cut must stay between the same two scores
    slack = np.maximum((distinct[at] - distinct[at - 1]) / 4, (not is_tied) * spacing / 8)
    digits = np.ceil(-np.log10(2 * slack)).astype(int)
    return [round(float(cut), int(n)) for cut, n in zip(cuts, digits, strict=True)]
