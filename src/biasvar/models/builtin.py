"""The models that the command line offers by name."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, neighbors, tree
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from biasvar.errors import BiasvarError
from biasvar.models.code import Written, call
from biasvar.models.encoder import Encoder, is_plain

STOPPING_ROWS = 10_000  # above which scikit-learn's boosting sets rows aside, to stop early
COMMON_CLASS = 20  # rows: of a rarer class, a fit may get just one

# For numbers, for classes, and whether the columns need one scale.
MODELS: dict[str, tuple[Any, Any, bool]] = {
    "linear": (linear_model.Ridge, linear_model.LogisticRegression, True),
    "knn": (neighbors.KNeighborsRegressor, neighbors.KNeighborsClassifier, True),
    "tree": (tree.DecisionTreeRegressor, tree.DecisionTreeClassifier, False),
    "forest": (ensemble.RandomForestRegressor, ensemble.RandomForestClassifier, False),
    "boosting": (
        ensemble.HistGradientBoostingRegressor,
        ensemble.HistGradientBoostingClassifier,
        False,
    ),
    # It keeps X in float32, and refuses some names of columns. Scaling mends both.
    "lightgbm": (LGBMRegressor, LGBMClassifier, True),
}
BOOSTERS = ("lightgbm", "boosting")
QUIET_LIGHTGBM = {
    "force_col_wise": True,  # or a timing would choose, and with it the last digits
    "verbose": -1,
}


def fits_float32(y: Any) -> bool:
    """Whether a target keeps its detail in that type, which is LightGBM's."""
    mean, spread = abs(y.mean(axis=0)), y.std(axis=0)
    return bool(np.all((mean < 1e4 * spread) & (spread > 1e-5) & (spread < 1e12)))


def on_standard_target(model: Written) -> Written:
    return call(TransformedTargetRegressor, model, transformer=call(StandardScaler))


def would_stop_badly(labels: Any) -> bool:
    """Whether boosting could fail as it sets rows aside: it needs two of every class."""
    return len(labels) > STOPPING_ROWS and pd.Series(labels).value_counts().min() < COMMON_CLASS


def default_model(parameters: Iterable[str] = ()) -> str:
    """The faster booster, unless only the other has all those parameters."""
    ours, others = ({n for kind in MODELS[m][:2] for n in kind().get_params()} for m in BOOSTERS)
    names = {name.rpartition("__")[2] for name in parameters}
    return BOOSTERS[bool(names & (others - ours)) and not names & (ours - others)]


def builtin_model(name: str, X: Any, y: Any = (), *, classes: bool) -> Written:
    """A pipeline that takes X as it is. Its last step is named `model`."""
    if name not in MODELS:
        raise BiasvarError(f"There is no model {name!r}. Choose from {', '.join(MODELS)}.")
    regressor, classifier, scaled = MODELS[name]
    settings: dict[str, Any] = {"max_iter": 1000} if classes and name == "linear" else {}
    if name == "boosting" and classes and would_stop_badly(y):
        settings["early_stopping"] = False
    if name == "lightgbm":  # without a penalty, the steps of one class among several blow up
        settings |= {"reg_lambda": 1} if classes and pd.Series(y).nunique() > 2 else {}
        settings |= QUIET_LIGHTGBM
    model = call(classifier if classes else regressor, **settings)
    if name == "lightgbm" and not classes and len(y) and not fits_float32(np.asarray(y, float)):
        model = on_standard_target(model)
    return encoded(model, X, scaled=scaled, linear=name == "linear")


def encoded(model: Written, X: Any, *, scaled: bool, linear: bool = False) -> Written:
    """The model behind whatever X needs: encoding and filling in, scaling alone, or nothing."""
    scale, encode = ("scale", call(StandardScaler)), ("encode", call(Encoder, dense=not linear))
    steps = [scale] * scaled if is_plain(X) else [encode]
    return call(Pipeline, [*steps, ("model", model)])
