"""The user's model, checked once: how to copy, seed, fit and read it."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from biasvar.arrays import Rows
from biasvar.data.dataset import Dataset
from biasvar.data.inputs import count, take, take_columns
from biasvar.data.libraries import from_library, parts, prepare, reseed
from biasvar.errors import BiasvarError


def final_step(model: Any) -> tuple[str, Any]:
    """The estimator at the end of any pipelines, and the prefix of its parameters."""
    prefix = ""
    while isinstance(model, Pipeline):
        name, model = model.steps[-1]
        prefix += f"{name}__"
    return prefix, model


def is_search(model: Any) -> bool:
    return hasattr(model, "refit") and hasattr(model, "estimator")


def _accepts(model: Any, keyword: str, *, loosely: bool = False) -> bool:
    parameters = inspect.signature(model.fit).parameters
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    return keyword in parameters or (loosely and takes_any)


def _weight_keyword(model: Any) -> str | None:
    prefix, last = final_step(model)
    prefix = "" if get_config()["enable_metadata_routing"] else prefix
    if _accepts(last, "sample_weight"):
        return f"{prefix}sample_weight"
    # Searches and other wrappers hand unknown keywords on to the model inside.
    inner = getattr(last, "estimator", None) or getattr(last, "regressor", None)
    if inner is not None and _accepts(last, "sample_weight", loosely=True):
        keyword = _weight_keyword(inner)
        return keyword and prefix + keyword
    members = [member for _, member in getattr(last, "estimators", ())]
    if members and all(_weight_keyword(member) == "sample_weight" for member in members):
        return f"{prefix}sample_weight"
    return None


class Learner:
    """A recipe for fresh, seeded fits of one model. The caller's object is never touched."""

    def __init__(self, model: Any, *, keep_seed: bool = False) -> None:
        self.factory: Callable[[], Any] | None = None
        if inspect.isclass(model) or (callable(model) and not hasattr(model, "fit")):
            self.factory = model
            try:
                model = model()
            except TypeError as error:
                raise BiasvarError(
                    f"The model is a function, but it can't be called without arguments ({error})."
                    " Give an estimator; for a torch module, use biasvar.nn.NeuralRegressor."
                ) from error
        if not (
            hasattr(model, "fit") and (hasattr(type(model), "predict") or hasattr(model, "predict"))
        ):
            raise BiasvarError(
                f"The model is a {type(model).__name__}, which lacks fit or predict. Give an "
                "estimator with both, or a function of no arguments that returns one."
            )
        self.keep_seed = keep_seed
        self.template = unfitted_copy(model)
        """An unfitted copy, to inspect."""

    def __str__(self) -> str:
        plain = type(self.template).__repr__ is object.__repr__ or from_library(
            self.template, "catboost", "xgboost", "skorch"
        )
        return type(self.template).__name__ if plain else re.sub(r"\s+", " ", repr(self.template))

    @cached_property
    def task(self) -> str | None:
        """`"classifier"`, `"regressor"`, another scikit-learn kind, or `None` if it doesn't say."""
        last = final_step(self.template)[1]
        try:
            kind = last.__sklearn_tags__().estimator_type
        except AttributeError:
            kind = getattr(last, "_estimator_type", None)
        return kind or ("classifier" if hasattr(last, "predict_proba") else None)

    @cached_property
    def has_probabilities(self) -> bool:
        # A stack's default final step gives them, but the stack says so only once it is fitted.
        last = final_step(self.template)[1]
        default_stack = self.task == "classifier" and getattr(last, "final_estimator", 0) is None
        return default_stack or hasattr(self.template, "predict_proba")

    @cached_property
    def is_pairwise(self) -> bool:
        """Whether it takes a precomputed kernel or distances for X."""
        try:
            return bool(self.template.__sklearn_tags__().input_tags.pairwise)
        except AttributeError:
            return False

    @cached_property
    def weight_keyword(self) -> str | None:
        """The keyword under which `fit` takes weights, if it does."""
        return _weight_keyword(self.template)

    @cached_property
    def _groups_keyword(self) -> str | None:
        prefix, last = final_step(self.template)
        splits_by_group = is_search(last) and "Group" in type(getattr(last, "cv", None)).__name__
        return f"{prefix}groups" if splits_by_group or _accepts(last, "groups") else None

    @cached_property
    def _libraries(self) -> set[str]:
        return {c.__module__.split(".")[0] for p in parts(self.template) for c in type(p).__mro__}

    def fresh(self, seed: int) -> Any:
        """An unfitted copy on one thread, with all its randomness drawn from `seed`."""
        model = unfitted_copy(self.factory() if self.factory else self.template)
        for index, part in enumerate(parts(model)):
            prepare(part)
            if not self.keep_seed:
                reseed(part, (seed + index) % 2**31)
        return model

    def fit_rows(self, data: Dataset, rows: Rows, seed: int) -> Fitted:
        """Fit a fresh copy on those rows, with their weights, groups and `fit_params`."""
        columns = rows if data.pairwise else None
        fitted = self.fit(
            take_columns(take(data.X, rows), columns),
            data.y[rows],
            seed,
            classes=data.classes,
            weights=None if data.weights is None else data.weights[rows],
            groups=None if data.groups is None else data.groups[rows],
            params=data.params_for(rows),
            y_was_column=data.y_was_column,
        )
        return replace(fitted, columns=columns)

    def fit(
        self,
        X: Any,
        y: NDArray,
        seed: int,
        *,
        classes: NDArray | None = None,
        weights: NDArray | None = None,
        groups: NDArray | None = None,
        params: Mapping[str, Any] | None = None,
        y_was_column: bool = False,
    ) -> Fitted:
        """Fit a fresh copy. With `classes`, y holds positions in them."""
        keywords = dict(params or {})
        for keyword, column in ((self.weight_keyword, weights), (self._groups_keyword, groups)):
            if keyword and column is not None:
                keywords.setdefault(keyword, column)
        if classes is None:
            model = self.fresh(seed)
            needs_column = "skorch" in self._libraries or "MultiOutput" in type(model).__name__
            model.fit(X, y[:, None] if y_was_column and needs_column else y, **keywords)
            return Fitted(model)
        present = np.flatnonzero(np.bincount(y))
        if len(present) == 1:  # most classifiers refuse one class; any would predict it
            return Fitted(None, classes, present)
        if "xgboost" in self._libraries:  # takes only the labels 0..k-1, without gaps
            classes = np.full(len(classes), -1)
            classes[present] = np.arange(len(present))
        elif "skorch" in self._libraries:  # labels are positions in the network's output
            classes, present = (np.arange(len(classes)),) * 2
        model = self.fresh(seed)
        model.fit(X, classes[y], **keywords)
        return Fitted(model, classes, present)


def unfitted_copy(model: Any) -> Any:
    # CatBoost's constructor copies list parameters, which scikit-learn's clone refuses.
    if from_library(model, "catboost"):
        return type(model)(**deepcopy(model.get_params()))
    if isinstance(model, Pipeline) and from_library(final_step(model)[1], "catboost"):
        steps = [(name, unfitted_copy(step)) for name, step in model.steps]
        return type(model)(**{**model.get_params(deep=False), "steps": steps})
    return clone(model, safe=False)


@dataclass(frozen=True)
class Fitted:
    """A fitted model, whose outputs come in one form whatever its library."""

    model: Any
    """`None` where the training rows held one class."""
    classes: NDArray | None = None
    """Every class, as this model calls it."""
    present: NDArray | None = None
    """The positions of the classes that it saw."""
    columns: Rows | None = None
    """Its training rows, where X is pairwise."""

    def predict(self, X: Any, output: str) -> NDArray:
        """`(rows, outputs)` values, `(rows, classes)` probabilities or `(rows, 1)` positions."""
        if self.model is None:
            assert self.present is not None
            if output == "labels":
                return np.full((count(X), 1), self.present[0])
            return self.align(np.ones((count(X), 1)), output)
        method = self.model.predict_proba if output == "probabilities" else self.model.predict
        return self.align(method(take_columns(X, self.columns)), output)

    def align(self, raw: Any, output: str) -> NDArray:
        """What the model's `predict` or `predict_proba` returned, in the form of `predict`."""
        raw = np.asarray(raw)
        raw = raw.reshape(len(raw), -1)
        if self.classes is None or self.present is None:
            return raw.astype(float, copy=False)
        if output == "labels":
            return self._positions(raw[:, 0])[:, None]
        order = getattr(self.model, "classes_", None)
        known = order is not None and len(order) == raw.shape[1]
        columns = self._positions(np.asarray(order)) if known else self.present
        if raw.shape[1] == 1 and len(columns) == 2:  # only the second class's probability
            raw = np.hstack([1 - raw, raw])
        aligned = np.zeros((len(raw), len(self.classes)))
        aligned[:, columns if raw.shape[1] == len(columns) else slice(None)] = raw
        return aligned

    def _positions(self, labels: NDArray) -> NDArray[np.intp]:
        assert self.classes is not None and self.present is not None
        known = self.classes[self.present]
        if labels.dtype.kind in "OU" or known.dtype.kind in "OU":  # CatBoost answers "True"
            labels, known = labels.astype(str), known.astype(str)
        elif labels.dtype != known.dtype:
            labels, known = labels.astype(float), known.astype(float)
        positions = pd.Index(known).get_indexer(labels)
        if (positions < 0).any():
            raise ValueError(f"it predicted {labels[positions < 0][0]}, which is not a class of y")
        return self.present[positions]
