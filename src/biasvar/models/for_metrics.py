"""Changes to the user's model that a metric may call for, and that need fits of their own."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import skew
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor

from biasvar.data.dataset import Dataset
from biasvar.data.learner import Learner
from biasvar.data.libraries import adapter_for, parts
from biasvar.data.libraries.scikit_learn import final_step
from biasvar.models.aims import Aim, on_logarithms
from biasvar.models.candidate import Candidate
from biasvar.models.changes import as_given, with_settings

SKEWED = 1.0
ISOTONIC_ROWS = 1_000  # with fewer, its steps follow the noise
INNER_FOLDS = 3
UNWEIGHTED = {"class_weight": None, "scale_pos_weight": 1, "is_unbalance": False}


def log_target(learner: Learner, data: Dataset) -> Iterator[Candidate]:
    """For a skewed target that the model doesn't already take on a logarithmic scale."""
    y = data.y[: data.n]
    is_logged = any(isinstance(one, TransformedTargetRegressor) for one in parts(learner.template))
    if data.classes is not None or is_logged:
        return
    if not learner.is_estimator or data.fit_params or data.y.min() < 0 or not y.std(axis=0).all():
        return
    before, after = (np.mean(skew(v)) for v in (y, np.log(y) if y.min() > 0 else np.log1p(y)))
    if before > SKEWED and abs(after) < before / 2:
        words = "Fit the target's logarithm: TransformedTargetRegressor"
        yield replace(on_logarithms(as_given(learner), data), kind="log_target", description=words)


def calibration(learner: Learner, data: Dataset, aim: Aim) -> Iterator[Candidate]:
    """Its map is fitted on folds inside the training rows."""
    if (
        not learner.is_estimator
        or data.fit_params
        or isinstance(learner.template, CalibratedClassifierCV)
    ):
        return
    if np.bincount(data.y[: data.n], minlength=data.outputs).min() < 3 * INNER_FOLDS:
        return
    method = "isotonic" if data.n >= ISOTONIC_ROWS and not aim.fears_zero else "sigmoid"
    keywords = {"method": method, "cv": INNER_FOLDS, "ensemble": False}
    yield replace(
        as_given(learner).inside(CalibratedClassifierCV, **keywords),
        kind="calibrate",
        description=f"Calibrate the probabilities: CalibratedClassifierCV({method=})",
        trainings=INNER_FOLDS + 1,
    )


def class_weights(learner: Learner, data: Dataset) -> Iterator[Candidate]:
    """Balance the classes where the model can and doesn't, or else take its weights off."""
    prefix, last = final_step(learner.template)
    if not hasattr(last, "set_params"):
        return
    adapter = adapter_for(last)
    given = {name: adapter.parameters().get(adapter.name_in_force(name)) for name in UNWEIGHTED}
    settings = {
        n: UNWEIGHTED[n] for n, value in given.items() if value not in (None, UNWEIGHTED[n])
    }
    words = "Take the class weights off"
    if not settings:
        counts = np.bincount(data.y[: data.n], minlength=2)
        balanced: dict[str, Any] = {"class_weight": "balanced", "auto_class_weights": "Balanced"}
        if data.outputs == 2:
            balanced["scale_pos_weight"] = float(f"{counts[0] / max(counts[1], 1):.3g}")
        taken = (name for name in balanced if adapter.aliases(name))
        settings, words = {n: balanced[n] for n in [*taken][:1]}, "Weigh the classes"
    if settings:
        short = ", ".join(f"{name}={value!r}" for name, value in settings.items())
        named = {prefix + adapter.name_in_force(name): value for name, value in settings.items()}
        yield with_settings(learner, "class_weights", f"{words}: {short}", named)
