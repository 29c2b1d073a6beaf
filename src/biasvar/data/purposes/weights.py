"""The weights that one classifier's own settings, or one sampler, put on the classes."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sklearn
from sklearn.utils import compute_class_weight

from biasvar.arrays import Floats
from biasvar.data.libraries import adapter_for
from biasvar.data.purposes.purpose import (
    Purpose,
    Targets,
    combined,
    entry_for,
    has,
    settings_of,
    weighing,
)
from biasvar.stats.losses import LOSSES

Reader = Callable[[Any, Mapping[str, Any], Targets], Any]
"""From a setting's value and all the settings: a weight for each class, or `None` if it is idle."""

RELEASE = tuple(int(part) for part in re.findall(r"\d+", sklearn.__version__)[:2])
ONE_AGAINST_REST = ("multiclassova", "multiclass_ova", "ova", "ovr")
OVER, UNDER = "over-sampling", "under-sampling"


def against_rest(odds: Callable[[Targets], float], targets: Targets) -> Floats:
    """The weights of a model that fits each class against the rest, and normalizes.

    From the rest and one class, `odds` is how much more a row of the class weighs.
    They give the probabilities that such a model gives where the features tell nothing.
    """
    totals = targets.totals
    factors = np.array([odds(targets.against_rest(label)) for label in range(len(totals))])
    return factors / (factors * totals + totals.sum() - totals)


def _class_weight(value: Any, settings: Mapping[str, Any], targets: Targets) -> Any:
    if value in ("balanced", "balanced_subsample"):
        return 1 / targets.counts
    return compute_class_weight(value, classes=targets.labels, y=targets.labels)


def _by_totals(since: tuple[int, int]) -> dict[str, Reader]:
    """From that release of scikit-learn on, it balances the classes' weights and not their rows."""

    def read(value: Any, settings: Mapping[str, Any], targets: Targets) -> Any:
        return _class_weight(value, settings, replace(targets, counts=targets.totals))

    return {"class_weight": read} if since <= RELEASE else USUAL


def _coded_class_weight(value: Any, settings: Mapping[str, Any], targets: Targets) -> Any:
    return _class_weight(value, settings, targets.coded())


def _priors(value: Any, settings: Mapping[str, Any], targets: Targets) -> Any:
    return np.reshape(value, targets.counts.shape) / targets.totals


def _fit_prior(value: Any, settings: Mapping[str, Any], targets: Targets) -> Any:
    return None if value or settings["class_prior"] is not None else 1 / targets.totals


def _positive(value: Any, settings: Mapping[str, Any], targets: Targets) -> Any:
    return [1, float(value)] if len(targets.labels) == 2 else None


def _lightgbm(odds: Callable[[Any, Floats], float]) -> Reader:
    """A setting that only its objectives of two classes read."""

    def read(value: Any, settings: Mapping[str, Any], targets: Targets) -> Any:
        objective = settings["objective"] or "binary"
        if objective in ONE_AGAINST_REST:
            return against_rest(lambda two: odds(value, two.counts), targets)
        is_read = objective == "binary" and len(targets.labels) == 2
        return [1, odds(value, targets.counts)] if is_read else None

    return read


def _unbalance(value: Any, pair: Floats) -> float:
    return pair[0] / pair[1] if str(value).lower() in ("true", "+") else 1


def _xgboost(value: Any, settings: Mapping[str, Any], targets: Targets) -> Any:
    is_read = str(settings["objective"]).endswith((":logistic", ":logitraw"))
    return _positive(value, settings, targets) if is_read else None


def _catboost(value: Any, settings: Mapping[str, Any], targets: Targets) -> Any:
    if not isinstance(value, Mapping):
        names = settings.get("class_names")
        value = dict(zip(targets.labels if names is None else names, value, strict=True))
    return [value[label] for label in targets.labels]


def _catboost_positive(value: Any, settings: Mapping[str, Any], targets: Targets) -> Any:
    return _catboost([1, value], settings, targets)


def _catboost_auto(value: Any, settings: Mapping[str, Any], targets: Targets) -> Any:
    return targets.totals ** -{"None": 0, "Balanced": 1, "SqrtBalanced": 0.5}[value]


def _torch(value: Any, settings: Mapping[str, Any], targets: Targets) -> Any:
    """The `weight` of a binary criterion is for the rows of a batch."""
    return None if "BCE" in settings["criterion"].__name__ else value.tolist()


USUAL: dict[str, Reader] = {"class_weight": _class_weight}
# By class: the settings that weigh, where they are not the usual one.
READERS: dict[str, dict[str, Reader]] = {
    "LogisticRegression": _by_totals((1, 7)),
    "LinearSVC": _by_totals((1, 7)),
    "ForestClassifier": _by_totals((1, 9)),
    "HistGradientBoostingClassifier": {"class_weight": _coded_class_weight},
    "GaussianNB": {"priors": _priors},
    "LinearDiscriminantAnalysis": {"priors": _priors},
    "QuadraticDiscriminantAnalysis": {"priors": _priors},
    "_BaseDiscreteNB": {"class_prior": _priors, "fit_prior": _fit_prior},
    "ComplementNB": {},  # it takes priors, and doesn't use them
    "LGBMModel": USUAL
    | {
        "scale_pos_weight": _lightgbm(lambda value, pair: float(value)),
        "is_unbalance": _lightgbm(_unbalance),
    },
    "XGBModel": {"scale_pos_weight": _xgboost},  # it takes a class_weight, and doesn't use it
    "CatBoost": {
        "class_weights": _catboost,
        "scale_pos_weight": _catboost_positive,
        "auto_class_weights": _catboost_auto,
    },
    "NeuralNet": {"criterion__weight": _torch, "criterion__pos_weight": _positive},
}


def weights_of(model: Any, targets: Targets) -> Purpose | None:
    """From the model's own settings, and a `class_weight` that its `fit` is given, as in Keras."""
    adapter, settings = adapter_for(model), settings_of(model)
    settings["objective"] = settings.get(adapter.name_in_force("objective"))
    readers = entry_for(model, READERS)
    stated = []
    for usual_name, read in (USUAL if readers is None else readers).items():
        value = settings.get(name := adapter.name_in_force(usual_name))
        if value is not None and (weights := read(value, settings, targets)) is not None:
            stated.append(weighing(has(**{name: value}), weights, targets))
    for name, value in targets.fit_params.items():
        if name.rpartition("__")[2] == "class_weight" and value is not None:
            weights = _class_weight(value, settings, targets)
            stated.append(weighing(has("fit_params", **{name: value}), weights, targets))
    purpose = combined(stated, targets)
    if purpose and settings.get("probability") is True:
        # An SVC calibrates its probabilities without the weights, so only its labels have them.
        return replace(purpose, loss=LOSSES["zero_one"])
    return purpose


def sampling_of(model: Any, targets: Targets) -> Purpose | None:
    """Of one of imbalanced-learn's samplers or ensembles: the rows that each row turns into."""
    if (strategy := getattr(model, "sampling_strategy", None)) is None or not len(targets.labels):
        return None
    if getattr(model, "smote", None) is not None:  # SMOTEENN and SMOTETomek then leave it to that
        strategy = model.smote.sampling_strategy
    kind = getattr(getattr(model, "sampler", None) or model, "_sampling_type", UNDER)
    if kind not in (OVER, UNDER):  # it cleans, or is a function
        return None
    from imblearn.utils import check_sampling_strategy

    y = np.repeat(targets.labels, np.rint(targets.counts).astype(int))
    drawn = check_sampling_strategy(strategy, y, kind)
    counts = [
        count + drawn.get(label, 0) if kind == OVER else drawn.get(label, count)
        for label, count in zip(targets.labels, targets.counts, strict=True)
    ]
    reason = f"{type(model).__name__} resamples the classes"
    return weighing(reason, counts / targets.counts, targets)
