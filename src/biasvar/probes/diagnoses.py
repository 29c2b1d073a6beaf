"""Run `diagnose` on a probe, at a cost that doesn't grow with the layer's width.

A diagnosis also fits trees and kernels, to see whether any model does better. On thousands of
columns those take far longer than the probe. So the table that it gets holds the leading principal
components, which serve those models well, and a key with which the probe looks up the whole row.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from biasvar.data.learner import Learner
from biasvar.data.libraries import parts
from biasvar.models.candidate import Candidate, typed
from biasvar.models.ensembles import Bagged, Blend
from biasvar.probes.chosen import ChosenLayer
from biasvar.probes.estimator import LinearProbe
from biasvar.results.diagnosis import Diagnosis, Remedy
from biasvar.studies.diagnose import diagnose

COMPONENTS = 24
FITS = 45  # the ladder of sizes, and one stage near the full size


@dataclass(frozen=True, eq=False, repr=False)
class _Rows:
    values: NDArray

    def __sklearn_clone__(self) -> Self:
        return self  # every fit shares them

    def __call__(self, X: NDArray) -> NDArray:
        return self.values[X[:, -1].astype(np.intp)]


class _KeyedProbe(LinearProbe):
    """A probe on the rows that the last column of X points to."""

    def __init__(self, probe: LinearProbe, rows: _Rows, strength: float) -> None:
        self.probe, self.rows, self.strength = probe, rows, strength
        self.kind = probe.kind

    def plain(self) -> LinearProbe:
        return clone(self.probe).set_params(strength=self.strength)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.fitted_ = self.plain().set_params(scaling="none").fit(self.rows(X), y, sample_weight)
        self.classes_ = self.fitted_.classes_
        return self

    def decision_function(self, X: Any) -> NDArray:
        return self.fitted_.decision_function(self.rows(X))


def diagnosis(layer: ChosenLayer, model: LinearProbe, common: Mapping[str, Any]) -> Diagnosis:
    n, axes = len(layer.weights), layer.axes
    components = min(COMPONENTS, n // 4, axes.shape[1])
    # In random order, so that the key tells the other models nothing.
    order = np.random.default_rng(0).permutation(len(axes))
    X = np.column_stack([axes[:, :components], np.argsort(order)[layer.originals]])
    keywords = {**common, "fits": common.get("fits") or FITS, "n_jobs": 1, "progress": False}
    if len(X) > n:
        keywords["test"] = X[n:], layer.y[n:]
    keyed = _KeyedProbe(model, _Rows(axes[order]), model.strength)
    found = diagnose(keyed, X[:n], layer.y[:n], **keywords)

    def for_layer(remedy: Remedy) -> Remedy:
        if remedy.model is None:
            return remedy
        better = _unkeyed(remedy.model, model.scaling, components)
        if remedy.same_family:
            return replace(remedy, model=better)
        uses = (make_pipeline, *(type(p) for p in parts(better) if not isinstance(p, Pipeline)))
        return replace(
            remedy,
            description=f"{remedy.description}, on {components} principal components",
            model=better,
            code=Candidate(remedy.kind, "", better, _expression(better), uses).code,
        )

    # What is said of single columns would not be about the user's.
    told: dict[str, Any] = {
        "run": replace(found.run, model=str(Learner(model)), columns=layer.width),
        "warnings": tuple(text for text in found.warnings if "'column " not in text),
    }
    return replace(
        found,
        **told,
        decomposition=replace(found.decomposition, **told, profiles=None),
        curve=replace(found.curve, **told),
        remedies=tuple(map(for_layer, found.remedies)),
        tried=tuple(map(for_layer, found.tried)),
        hotspots=tuple(spot for spot in found.hotspots if "column " not in spot.where),
    )


def _unkeyed(model: Any, scaling: str, components: int) -> Any:
    """The same model, for the layer's activations as they are."""
    if isinstance(model, _KeyedProbe):
        return model.plain()
    if isinstance(model, Bagged):
        return Bagged(_unkeyed(model.estimator, scaling, components), model.members)
    if isinstance(model, Blend):
        return Blend([_unkeyed(member, scaling, components) for member in model.estimators])
    own = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
    return make_pipeline(*[StandardScaler()] * (scaling == "standard"), PCA(components), *own)


def _expression(model: Any) -> str:
    if isinstance(model, Blend):
        return "Blend([\n" + "".join(f"    {_expression(m)},\n" for m in model.estimators) + "])"
    return typed(model)[0]
