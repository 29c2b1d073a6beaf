"""A model whose predictions are moved afterwards, to suit a metric."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Rows
from biasvar.data.dataset import Dataset
from biasvar.data.learner import Learner
from biasvar.models.ensembles import Ensemble


class Adjusted(Ensemble):
    estimator: Any

    def _models(self) -> Sequence[Any]:
        return [self.estimator]

    def _members(self, data: Dataset, rng: np.random.Generator) -> Iterable[tuple[Learner, Rows]]:
        return [(Learner(self.estimator), np.arange(data.n))]


class Reweighted(Adjusted):
    """A classifier whose probabilities are weighed by class, as if it had trained with the weights.

    Args:
        estimator: Anything that the studies take as a classifier, with probabilities or margins.
        class_weight: A weight for each label. One that is left out has 1.
        random_state: Seeds the model.
    """

    classes = True

    def __init__(
        self, estimator: Any, class_weight: Mapping[Any, float], *, random_state: Any = None
    ) -> None:
        self.estimator = estimator
        self.class_weight = class_weight
        self.random_state = random_state

    def _combined(self, X: Any, output: str) -> NDArray:
        weights = [self.class_weight.get(label, 1.0) for label in self.classes_.tolist()]
        weighed = super()._combined(X, "probabilities") * weights + 1e-300
        if output == "labels":
            return weighed.argmax(axis=1)[:, None]
        return weighed / weighed.sum(axis=1, keepdims=True)


class Shifted(Adjusted):
    """A regressor whose predictions are multiplied by `factor`, and then moved by `offset`.

    Args:
        estimator: Anything that the studies take as a regressor.
        factor: A number, or one for each output.
        offset: The same.
        random_state: Seeds the model.
    """

    classes = False

    def __init__(
        self, estimator: Any, factor: Any = 1.0, offset: Any = 0.0, *, random_state: Any = None
    ) -> None:
        self.estimator = estimator
        self.factor = factor
        self.offset = offset
        self.random_state = random_state

    def _combined(self, X: Any, output: str) -> NDArray:
        return super()._combined(X, output) * np.asarray(self.factor) + np.asarray(self.offset)
