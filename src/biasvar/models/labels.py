"""A threshold for several labels a row."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Floats
from biasvar.data.fitted import margin_of
from biasvar.data.learner import Learner
from biasvar.models.adjusted import Adjusted
from biasvar.models.adjustments import Threshold, families
from biasvar.models.candidate import Candidate


class Thresholded(Adjusted):
    """A classifier of several labels a row, which predicts each whose score is above a threshold.

    Args:
        estimator: Anything that the studies take as such a classifier. It gets y as an array.
        threshold: A probability, or for a model without those a margin.
        random_state: Seeds the model.
    """

    classes = True

    def __init__(self, estimator: Any, threshold: float = 0.5, *, random_state: Any = None) -> None:
        self.estimator = estimator
        self.threshold = threshold
        self.random_state = random_state

    def _combined(self, X: Any, output: str) -> NDArray:
        scores = super()._combined(X, "probabilities")
        if output != "labels":
            return scores
        if self.classes_.ndim == 1:
            raise ValueError("Thresholded is for several labels a row. Use Reweighted for classes.")
        scores = scores if hasattr(self, "predict_proba") else margin_of(scores)
        return (scores > self.threshold).astype(int)


@dataclass(frozen=True)
class LabelThreshold:
    """An `Adjustment`: each label is predicted above this probability."""

    value: float = 0.5

    def __call__(self, scores: Floats) -> NDArray:
        return (scores > self.value).astype(np.intp)

    def on(self, candidate: Candidate, classes: Any) -> tuple[Candidate, str]:
        cut, scale = self.value, "a probability"
        if not Learner(candidate.model).has_probabilities:
            cut, scale = float(f"{margin_of(self.value):.4g}"), "a margin"
        words = f"predict each label above {scale} of {cut}"
        return candidate.inside(Thresholded, threshold=cut), words


def label_thresholds(scores: Floats, y: Floats) -> list[LabelThreshold]:
    """Those worth trying: the ones for two classes, with all the labels as one."""
    pairs = (np.column_stack([1 - one.ravel(), one.ravel()]) for one in (scores, y))
    [cuts] = families(next(pairs), next(pairs), True)
    return [LabelThreshold(cut.value) for cut in cuts if isinstance(cut, Threshold)]
