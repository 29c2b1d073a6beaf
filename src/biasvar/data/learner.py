"""The user's model, checked once: how to copy, seed, fit and read it."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping
from copy import copy, deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.arrays import Rows
from biasvar.data.dataset import Dataset
from biasvar.data.fitted import Fitted, FittedLabels, FittedRecipe
from biasvar.data.inputs import take, take_columns
from biasvar.data.libraries import adapter_for, can_clone, parts, unfitted_copy
from biasvar.data.libraries.adapter import Coding
from biasvar.data.libraries.scikit_learn import (
    RECODING,
    final_step,
    is_one_of,
    is_search,
    members,
    tags_of,
)
from biasvar.data.positions import LEADS_HERE
from biasvar.data.recipe import Recipe
from biasvar.data.routing import GROUPS, WEIGHTS, find_route, fit_with
from biasvar.errors import BiasvarError


class Learner:
    """A source of fresh, seeded fits of one model. The caller's object is never touched."""

    def __init__(self, model: Any, *, keep_seed: bool = False, trainings: int = 1) -> None:
        self.trainings = trainings
        """Of the user's model or a variant, in one fit. A rival costs their budget none."""
        self.factory: Callable[[], Any] | None = None
        _refuse_network(model if inspect.isclass(model) else type(model))
        if inspect.isclass(model) or (callable(model) and not hasattr(model, "fit")):
            self.factory = model
            try:
                model = model()
            except TypeError as error:
                raise BiasvarError(
                    f"The model is a function, but it can't be called without arguments ({error})."
                    " Give an estimator, or a function that trains one as biasvar.Recipe(train)."
                ) from error
            _refuse_network(type(model))
        if not (hasattr(model, "fit") and _predicts(model)):
            raise BiasvarError(
                f"The model is a {type(model).__name__}, which lacks fit or predict. Give an "
                "estimator with both, or a function of no arguments that returns one."
            )
        for part in parts(model):
            adapter_for(part).check()
        self.keep_seed = keep_seed
        self.can_clone = can_clone(model)
        """Whether scikit-learn's `clone` makes the template from the caller's object."""
        try:
            self.template = unfitted_copy(model)
            """An unfitted copy, to inspect."""
        except (AttributeError, RuntimeError, TypeError) as error:
            raise BiasvarError(
                f"Each fit needs its own copy of the model, but it can't be copied ({error}). Let "
                "__init__ only store its arguments, and make the rest in fit."
            ) from error

    def __str__(self) -> str:
        if adapter_for(self.template).has_short_repr:
            return re.sub(r"\s+", " ", repr(self.template))
        return type(self.template).__name__

    @cached_property
    def task(self) -> str | None:
        """`"classifier"`, `"regressor"`, another scikit-learn kind, or `None` if it doesn't say."""
        if self.is_recipe:
            return None
        last = final_step(self.template)[1]
        tags = tags_of(last)
        kind = tags.estimator_type if tags else getattr(last, "_estimator_type", None)
        return kind or ("classifier" if hasattr(last, "predict_proba") else None)

    @property
    def is_recipe(self) -> bool:
        return isinstance(self.template, Recipe)

    @cached_property
    def takes_positions(self) -> bool:
        """Whether it is a `Recipe`, or is made of those."""
        return any(isinstance(part, Recipe) for part in parts(self.template))

    @cached_property
    def has_probabilities(self) -> bool:
        return hasattr(self.template, "predict_proba") or (
            self.task == "classifier" and _is_default_stack(self.template)
        )

    @cached_property
    def has_scores(self) -> bool:
        """Whether it ranks rows, by probabilities or by margins."""
        return self.has_probabilities or hasattr(self.template, "decision_function")

    @cached_property
    def is_estimator(self) -> bool:
        """Whether scikit-learn's wrappers can copy it and know its task."""
        return self.can_clone and bool(self.task) and tags_of(self.template) is not None

    @cached_property
    def is_pairwise(self) -> bool:
        """Whether it takes a precomputed kernel or distances for X."""
        tags = tags_of(self.template)
        return tags is not None and tags.input_tags.pairwise

    @property
    def weight_keyword(self) -> str | None:
        """A keyword under which `fit` takes weights, if it does."""
        keywords = find_route(unfitted_copy(self.template), [WEIGHTS]).keywords[WEIGHTS]
        return keywords[0] if keywords else None

    @property
    def group_keywords(self) -> list[str]:
        """Those under which `fit` has a use for groups."""
        return find_route(unfitted_copy(self.template), [GROUPS]).keywords[GROUPS]

    def fresh(self, seed: int) -> Any:
        """An unfitted copy on one thread, with all its randomness drawn from `seed`."""
        model = unfitted_copy(self.factory() if self.factory else self.template)
        for index, adapter in enumerate(map(adapter_for, parts(model))):
            adapter.prepare()
            if not self.keep_seed:
                adapter.reseed((seed + index) % 2**31)
        return model

    def fit_rows(self, data: Dataset, rows: Rows, seed: int) -> Fitted:
        """Fit a fresh copy on those rows, with their weights, groups and `fit_params`."""
        return fit_model(self.fresh(seed), data, rows)


def _refuse_network(kind: type) -> None:
    if hasattr(kind, "named_parameters") and not hasattr(kind, "fit"):
        raise BiasvarError(
            f"The model is a torch module, {kind.__name__}, which doesn't say how it is trained. "
            f"{LEADS_HERE} Or let biasvar.nn.NeuralRegressor or NeuralClassifier train it."
        )


def fit_model(model: Any, data: Dataset, rows: Rows) -> Fitted:
    """Fit that very object, as it is."""
    if isinstance(model, Recipe):
        return FittedRecipe(model.fit(take(data.X, rows)), classes=data.model_classes)
    if not data.multilabel:
        return _fit(model, data, rows, data.y[rows])
    y = data.y[rows].astype(np.float32 if data.y.dtype == np.float32 else int)  # torch's type
    varies = np.ptp(y, axis=0) > 0
    constant = np.where(varies, np.nan, y[0].astype(float))
    if not varies.any():
        return FittedLabels(None, constant=constant, fitted_on=varies)
    try:
        fitted, fitted_on = _fit(model, data, rows, y), np.ones_like(varies)
    except ValueError:  # most classifiers refuse one class; any would predict it
        if varies.all():
            raise
        fitted, fitted_on = _fit(model, replace(data, y_header=None), rows, y[:, varies]), varies
    return FittedLabels(**vars(fitted), constant=constant, fitted_on=fitted_on)


def _fit(model: Any, data: Dataset, rows: Rows, y: NDArray) -> Fitted:
    coding, columns = None, rows if data.pairwise else None
    adapters = [adapter_for(part) for part in parts(model)]
    if data.classes is not None:
        coding = Coding(data.classes, np.flatnonzero(np.bincount(y)))
        if len(coding.present) == 1:  # most classifiers refuse one class; any would predict it
            return Fitted(None, coding)
        recoding = [each.model for each in adapters if is_one_of(each.model, RECODING)]
        shielded = set(map(id, parts(recoding)))
        for adapter in adapters:
            needed = adapter.code_classes(coding)
            coding = coding if id(adapter.model) in shielded else needed
        y = coding.labels[y]
    elif data.y_was_column and any(adapter.needs_column for adapter in adapters):
        y = y[:, None]
    beside = {WEIGHTS: data.weights, GROUPS: data.groups}
    beside = {name: column[rows] for name, column in beside.items() if column is not None}
    params: Mapping[str, Any] = _own_callbacks(data.params_for(rows))
    params = params and adapter_for(_innermost(model)).quiet(params)
    X = take_columns(take(data.X, rows), columns)
    if data.y_header is not None and all(adapter.takes_pandas for adapter in adapters):
        y = _as_pandas(y, data.y_header, X)
    fit_with(model, X, y, beside, params)
    return Fitted(model, coding, columns)


def _as_pandas(y: NDArray, header: pd.Series | pd.DataFrame, X: Any) -> pd.Series | pd.DataFrame:
    """With the index of X, as rows are paired by their position."""
    index = X.index if isinstance(X, (pd.Series, pd.DataFrame)) else None
    if y.ndim == 2 and isinstance(header, pd.DataFrame):
        return pd.DataFrame(y, index, header.columns)
    return pd.Series(y, index, name=header.name if isinstance(header, pd.Series) else None)


def _own_callbacks(params: Mapping[str, Any]) -> dict[str, Any]:
    """Callbacks keep the state of a fit, such as its best score so far."""
    copies = {name: _own(value) if callable(value) else value for name, value in params.items()}
    for name, value in params.items():
        if name.endswith("callbacks") and isinstance(value, (list, tuple)):
            copies[name] = [_own(callback) for callback in value]
    return copies


def _own(callback: Any) -> Any:
    try:
        return deepcopy(callback)
    except TypeError:  # it holds a file or a lock, which is meant to be shared
        return copy(callback)


def _innermost(model: Any) -> Any:
    """What predicts, inside pipelines and the wrappers of a single model."""
    last = final_step(model)[1]
    inner = list(members(last).values())
    return _innermost(inner[0]) if len(inner) == 1 else last


def _predicts(model: Any) -> bool:
    """Some wrappers have `predict` only once they are fitted."""
    last = final_step(model)[1]
    return hasattr(model, "predict") or hasattr(type(last), "predict")


def _is_default_stack(model: Any) -> bool:
    """A stack's default final step gives probabilities, but says so only once it is fitted."""
    last = final_step(model)[1]
    if is_search(last):
        return _is_default_stack(last.estimator)
    return getattr(last, "final_estimator", 0) is None
