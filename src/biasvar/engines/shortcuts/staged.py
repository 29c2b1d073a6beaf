"""Sweeps over boosting stages or forest size: the largest model holds all the smaller ones."""

from __future__ import annotations

import copy
from collections.abc import Callable, Generator, Iterator
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array

from biasvar.data.dataset import Dataset
from biasvar.data.fingerprint import differing_only_in
from biasvar.data.learner import Learner, final_step
from biasvar.engines.batch import Batch, Outcome
from biasvar.engines.general import attempt_each
from biasvar.engines.shortcuts.check import Family
from biasvar.engines.workers import Workers
from biasvar.plans.fit import Failure, Fit

Reader = Callable[[Any, str, Any, list[int]], Iterator[Any]]
"""From a fitted model, a method's name, X and rising sizes: that method's answer at each size."""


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


def _name(model: Any) -> tuple[str, str]:
    return type(model).__module__.split(".")[0], type(model).__name__


def _size(learner: Learner) -> int:
    model = final_step(learner.template)[1]
    return getattr(model, _KINDS[_name(model)][0])


def _is_covered(learner: Learner) -> bool:
    """DART rescales earlier trees, and extra options or callbacks may depend on the size."""
    model = final_step(learner.template)[1]
    if learner.factory or _name(model) not in _KINDS:
        return False
    booster = getattr(model, "booster", None) or getattr(model, "boosting_type", "gbdt")
    extra = model.get_params(deep=False).keys() - type(model)().get_params(deep=False).keys()
    return (
        booster in ("gbtree", "gbdt")
        and extra <= {"verbose", "verbosity"}
        and not getattr(model, "callbacks", None)
        and isinstance(_size(learner), Integral)
        and _size(learner) > 0
    )


def families(batch: Batch) -> list[Family]:
    """Each by rising size."""
    if batch.data.fit_params or len(batch.learners) < 2:
        return []
    covered = [(i, learner) for i, learner in enumerate(batch.learners) if _is_covered(learner)]
    sizes = {i: _size(learner) for i, learner in covered}
    alike = differing_only_in(lambda model: _KINDS[_name(model)][0], covered)
    return [sorted(f, key=sizes.__getitem__) for f in alike if len({sizes[i] for i in f}) > 1]


def solve(batch: Batch, families: list[Family], workers: Workers) -> Generator[Outcome]:
    by_largest = {family[-1]: {i: _size(batch.learners[i]) for i in family} for family in families}
    wanted = [
        (largest, j, sorted(set(sizes.values())))
        for largest, sizes in by_largest.items()
        for j in range(len(batch.fits))
        if batch.lacks(sizes, [j])
    ]
    for largest, j, (by_size, warnings, _) in attempt_each(_predict_at, batch, workers, wanted):
        if not isinstance(by_size, Failure):  # a smaller model may still work
            for i, size in by_largest[largest].items():
                yield Outcome(i, j, by_size[size], warnings)


def _predict_at(
    data: Dataset, learner: Learner, fit: Fit, output: str, sizes: list[int]
) -> dict[int, NDArray]:
    fitted, pieces = learner.fit_rows(data, fit.train, fit.seed), []
    method = "predict_proba" if output == "probabilities" else "predict"
    for X in data.inputs(fit.predict):
        if (model := fitted.model) is None:
            pieces.append([fitted.predict(X, output)] * len(sizes))
            continue
        while type(model) is Pipeline:
            X, model = model[:-1].transform(X) if len(model) > 1 else X, model[-1]
        if not (kind := _KINDS.get(_name(model))):
            raise TypeError("a subclass of Pipeline may predict in its own way")
        pieces.append([fitted.align(raw, output) for raw in kind[1](model, method, X, sizes)])
    return dict(zip(sizes, map(np.concatenate, zip(*pieces, strict=True)), strict=True))
