"""What a loss or a metric asks of the models of other families.

Other families keep the purpose: they get the class weights through `Reweighted`, boosting gets the
objective, and any regressor a fitted `Shifted`. They and their blends get a threshold or a shift
too, and fit the target's logarithm where an error costs twice as much on small targets as on large
ones.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor

from biasvar.arrays import Floats
from biasvar.data.dataset import Dataset
from biasvar.models.adjusted import Reweighted
from biasvar.models.candidate import Candidate
from biasvar.models.code import named_function
from biasvar.models.for_drift import Wrapping


@dataclass(frozen=True, eq=False)
class Aim:
    """What other families are built for."""

    objective: Mapping[str, Any] = field(default_factory=dict)
    """Keywords that give a boosted regressor its loss."""
    class_weights: Floats | None = None
    is_relative: bool = False
    """Whether an error counts for more where the target is small. Then its logarithm is fitted."""
    fears_zero: bool = False
    """Whether a probability of 0 can cost without end."""
    drift: Wrapping | None = None
    """What helped the user's model with drift."""

    def adapted(self, rival: Candidate, data: Dataset) -> Candidate:
        rival = self._for_loss(rival, data)
        return self.drift.around(rival) if self.drift else rival

    def _for_loss(self, rival: Candidate, data: Dataset) -> Candidate:
        if self.is_relative:
            logged = on_logarithms(rival, data)
            return replace(logged, description=f"{rival.description}, on a log target")
        if self.class_weights is None or data.classes is None:
            return rival
        rounded = (float(f"{weight:.4g}") for weight in self.class_weights)
        weights = dict(zip(data.classes.tolist(), rounded, strict=True))
        weighed = rival.inside(Reweighted, class_weight=weights)
        return replace(weighed, description=f"{rival.description}, with your class weights")


def on_logarithms(candidate: Candidate, data: Dataset) -> Candidate:
    pair = (np.log, np.exp) if data.y.min() > 0 else (np.log1p, np.expm1)
    log, exp = map(named_function, pair)
    return candidate.inside(TransformedTargetRegressor, func=log, inverse_func=exp)
