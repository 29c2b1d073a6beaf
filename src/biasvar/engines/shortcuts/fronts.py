"""Pipelines that start alike: the steps in front are fitted once for each training set.

Each process keeps the latest of those fits, so this also holds from one batch to the next.
"""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.pipeline import Pipeline

from biasvar.arrays import Rows
from biasvar.data.dataset import Dataset
from biasvar.data.fingerprint import Fingerprint, UnreadableError
from biasvar.data.inputs import take
from biasvar.data.learner import Learner, fit_model
from biasvar.data.libraries import parts
from biasvar.engines.batch import Batch, Outcome
from biasvar.engines.general import attempt_each, outputs_of
from biasvar.engines.shortcuts.check import Family
from biasvar.engines.workers import Workers
from biasvar.plans.fit import Failure, Fit

MOST_CELLS = 4_000_000  # that a process keeps
PACKAGES = {"biasvar", "builtins", "numpy", "sklearn", "skrub"}  # their steps draw on their seeds


@dataclass
class _Front:
    steps: Pipeline
    trained: Any
    """What they made of the training rows."""
    tested: dict[bytes, Any] = field(default_factory=dict)

    @property
    def cells(self) -> int:
        return sum(table.size for table in (self.trained, *self.tested.values()))


_KEPT: WeakKeyDictionary[Dataset, dict[bytes, _Front]] = WeakKeyDictionary()


def families(batch: Batch) -> list[Family]:
    data = batch.data
    if len(batch.learners) < 2 and data not in _KEPT:  # it has no one to share with
        return []
    if data.fit_params or get_config()["enable_metadata_routing"]:
        return []
    if data.pairwise or data.multilabel or data.y_was_column:
        return []
    return [[i] for i, learner in enumerate(batch.learners) if _has_plain_front(learner, data)]


def _has_plain_front(learner: Learner, data: Dataset) -> bool:
    model = learner.template
    if learner.factory or type(model) is not Pipeline or len(model) < 2 or model.memory:
        return False
    try:
        modules = Fingerprint(front := model[:-1]).modules
    except UnreadableError:
        return False
    may_need_groups = data.groups is not None and any(hasattr(p, "cv") for p in parts(front))
    return {module.split(".")[0] for module in modules} <= PACKAGES and not may_need_groups


def solve(batch: Batch, families: list[Family], workers: Workers) -> Generator[Outcome]:
    _KEPT.setdefault(batch.data, {})
    wanted = [(i, j) for j in range(len(batch.fits)) for [i] in families if batch.lacks([i], [j])]
    for i, j, (predictions, warnings, _) in attempt_each(_predict, batch, workers, wanted):
        if not isinstance(predictions, Failure):  # an ordinary fit says why
            yield Outcome(i, j, predictions, warnings)


def _predict(data: Dataset, learner: Learner, fit: Fit, output: str) -> NDArray:
    model, rows = learner.fresh(fit.seed), fit.train
    kept, key = _KEPT.setdefault(data, {}), Fingerprint(model[:-1], rows, get_config()).digest
    if (front := kept.pop(key, None)) is None:
        y = data.y[rows] if data.classes is None else data.classes[data.y[rows]]
        front = _Front(model[:-1], model[:-1].fit_transform(take(data.X, rows), y))
    if (tested := fit.predict.tobytes()) not in front.tested:
        [front.tested[tested]] = map(front.steps.transform, data.inputs(fit.predict))
    kept[key] = front
    while sum(one.cells for one in kept.values()) > MOST_CELLS:
        del kept[next(iter(kept))]
    fitted = fit_model(model[-1], behind(data, rows, front.trained), np.arange(len(rows)))
    return outputs_of(fitted, [front.tested[tested].copy()], fit, output)


def behind(data: Dataset, rows: Rows, X: Any) -> Dataset:
    """Those rows, as the last step sees them."""
    weights = None if data.weights is None else data.weights[rows]
    groups = None if data.groups is None else data.groups[rows]
    return replace(
        data, X=X, y=data.y[rows], X_test=None, weights=weights, groups=groups, time=None
    )
