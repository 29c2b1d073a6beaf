"""Diagnose a probe, at a cost that doesn't grow with the layer's width.

The probe is refitted on the layer's principal axes. The other families that a diagnosis tries, such
as trees and kernels, would take far longer on so many columns, so they see only the leading ones.

That is 24 components, of a layer that is scaled once from all rows. Every remedy's model takes the
layer's activations. Nothing is said of single dimensions, so there are no hotspots or leak warnings
about them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Any

from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from biasvar.data.learner import Learner
from biasvar.data.libraries import parts
from biasvar.errors import INTERRUPTED
from biasvar.models.code import call
from biasvar.probes.chosen import ChosenLayer, for_axes
from biasvar.probes.estimator import Estimator
from biasvar.results.diagnosis import Diagnosis
from biasvar.studies.diagnose import diagnose_learner
from biasvar.studies.view import View

COMPONENTS = 24
FITS = 45  # the ladder of sizes, and one stage near the full size


def diagnose_together(
    layer: ChosenLayer, models: Sequence[Estimator], common: Mapping[str, Any]
) -> list[Diagnosis]:
    """The other families make the same fits for each model, so a cache lets them be made once."""
    with ExitStack() as stack:
        if len(models) > 1 and common.get("cache") is None:
            with suppress(OSError):
                common = {**common, "cache": stack.enter_context(TemporaryDirectory())}
        return [diagnose_probe(layer, model, common) for model in models]


def diagnose_probe(layer: ChosenLayer, model: Estimator, common: Mapping[str, Any]) -> Diagnosis:
    """Its remedies are for the layer's activations as they are."""
    n = len(layer.weights)
    X, X_test = layer.axes[:n], layer.axes[n:] if len(layer.axes) > n else None
    components = min(COMPONENTS, n // 4, X.shape[1])
    view = View(
        X[:, :components],
        None if X_test is None else X_test[:, :components],
        steps=[*[call(StandardScaler)] * (model.scaling == "standard"), call(PCA, components)],
        words=f"on {components} principal components",
    )
    keywords = {**common, "fits": common.get("fits") or FITS, "n_jobs": 1, "progress": False}
    keywords["test"] = None if X_test is None else (X_test, layer.y[n:])
    diagnosis = diagnose_learner(Learner(for_axes(model)), X, layer.y[:n], keywords, view=view)
    if INTERRUPTED in diagnosis.warnings:  # a probe has more steps to come
        raise KeyboardInterrupt

    for remedy in (*diagnosis.remedies, *diagnosis.tried):
        for part in parts(remedy.model):
            if isinstance(part, Estimator):
                part.scaling = model.scaling
    run = replace(diagnosis.run, model=str(Learner(model)), columns=layer.width)
    return replace(
        diagnosis,
        run=run,
        decomposition=replace(diagnosis.decomposition, run=run),
        curve=replace(diagnosis.curve, run=run),
    )
