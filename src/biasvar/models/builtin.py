"""The models that the command line offers by name."""

from __future__ import annotations

from typing import Any

import pandas as pd
from sklearn import ensemble, linear_model, neighbors, tree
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
}


def would_stop_badly(labels: Any) -> bool:
    """Whether boosting could fail as it sets rows aside: it needs two of every class."""
    return len(labels) > STOPPING_ROWS and pd.Series(labels).value_counts().min() < COMMON_CLASS


def builtin_model(name: str, X: Any, y: Any = (), *, classes: bool) -> Written:
    """A pipeline that takes X as it is. Its last step is named `model`."""
    if name not in MODELS:
        raise BiasvarError(f"There is no model {name!r}. Choose from {', '.join(MODELS)}.")
    regressor, classifier, scaled = MODELS[name]
    settings: dict[str, Any] = {"max_iter": 1000} if classes and name == "linear" else {}
    if name == "boosting" and classes and would_stop_badly(y):
        settings["early_stopping"] = False
    model = call(classifier if classes else regressor, **settings)
    return encoded(model, X, scaled=scaled, linear=name == "linear")


def encoded(model: Written, X: Any, *, scaled: bool, linear: bool = False) -> Written:
    """The model behind whatever X needs: encoding and filling in, scaling alone, or nothing."""
    scale, encode = ("scale", call(StandardScaler)), ("encode", call(Encoder, dense=not linear))
    steps = [scale] * scaled if is_plain(X) else [encode]
    return call(Pipeline, [*steps, ("model", model)])
