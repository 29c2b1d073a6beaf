"""Sweeps over boosting stages or forest size: the largest model holds all the smaller ones."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_array

from biasvar.engines.shortcuts.nested import Nested, Reader


def _boosted(model: Any, method: str, X: Any, sizes: list[int]) -> Iterator[Any]:
    stages, reached, answer = getattr(model, f"staged_{method}")(X), 0, None
    for size in sizes:
        for _ in range(size - reached):
            answer = next(stages, answer)  # after an early stop, every larger model is the same
        reached = size
        yield np.array(answer)


def _averaged(model: Any, method: str, X: Any, sizes: list[int]) -> Iterator[Any]:
    first = copy.copy(model)
    first.estimators_, first.n_estimators = model.estimators_[:1], 1
    first.predict(X)  # it refuses what the forest would refuse
    X = check_array(X, accept_sparse="csr", dtype=np.float32, ensure_all_finite=False)
    classes, total = getattr(model, "classes_", None), np.zeros(1)
    for size, tree in enumerate(model.estimators_, 1):
        read = tree.predict if classes is None else tree.predict_proba
        total = total + read(X, check_input=False)
        if size in sizes:
            labels = classes is not None and method == "predict"
            yield model.classes_[(total / size).argmax(axis=1)] if labels else total / size


def _cut(model: Any, method: str, X: Any, sizes: list[int]) -> Iterator[Any]:
    for size in sizes:
        part = copy.copy(model)
        part.estimators_, part.n_estimators = model.estimators_[:size], size
        yield getattr(part, method)(X)


def _xgboost(model: Any, method: str, X: Any, sizes: list[int]) -> Iterator[Any]:
    return (getattr(model, method)(X, iteration_range=(0, size)) for size in sizes)


def _lightgbm(model: Any, method: str, X: Any, sizes: list[int]) -> Iterator[Any]:
    return (getattr(model, method)(X, num_iteration=size) for size in sizes)


_KINDS: dict[tuple[str, str], tuple[str, Reader]] = {
    (library, stem + task): (parameter, reader)
    for library, stem, parameter, reader in [
        ("sklearn", "GradientBoosting", "n_estimators", _boosted),
        ("sklearn", "HistGradientBoosting", "max_iter", _boosted),
        ("sklearn", "RandomForest", "n_estimators", _averaged),
        ("sklearn", "ExtraTrees", "n_estimators", _averaged),
        ("sklearn", "Bagging", "n_estimators", _cut),
        ("xgboost", "XGB", "n_estimators", _xgboost),
        ("lightgbm", "LGBM", "n_estimators", _lightgbm),
    ]
    for task in ("Regressor", "Classifier")
}


def _is_covered(model: Any, size: Any) -> bool:
    """DART rescales earlier trees, and extra options or callbacks may depend on the size."""
    booster = getattr(model, "booster", None) or getattr(model, "boosting_type", "gbdt")
    extra = model.get_params(deep=False).keys() - type(model)().get_params(deep=False).keys()
    return (
        booster in ("gbtree", "gbdt")
        and extra <= {"verbose", "verbosity", "force_col_wise"}
        and not getattr(model, "callbacks", None)
        and isinstance(size, Integral)
        and int(size) > 0
    )


_NESTED = Nested(_KINDS, _is_covered)
families, solve = _NESTED.families, _NESTED.solve
