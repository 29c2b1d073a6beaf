"""Sweeps over boosting stages or forest size: the largest model holds all the smaller ones."""

from __future__ import annotations

import copy
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array

from biasvar.data.dataset import Dataset
from biasvar.data.learner import Learner, final_step, unfitted_copy
from biasvar.engines.fingerprint import UnreadableError, fingerprint
from biasvar.engines.general import spread
from biasvar.engines.shortcut import Job, Outcome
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


def _kind(model: Any) -> tuple[str, Reader] | None:
    return _KINDS.get((type(model).__module__.split(".")[0], type(model).__name__))


def _is_covered(model: Any) -> bool:
    """DART rescales earlier trees, and extra options or callbacks may depend on the size."""
    booster = getattr(model, "booster", None) or getattr(model, "boosting_type", "gbdt")
    extra = getattr(model, "kwargs", None) or getattr(model, "_other_params", {})
    return (
        booster in ("gbtree", "gbdt")
        and set(extra) <= {"verbose", "verbosity"}
        and not getattr(model, "callbacks", None)
    )


def staged(job: Job, workers: Workers) -> Iterator[Outcome]:
    families = {sizes[max(sizes)][0]: sizes for sizes in _families(job)}
    tasks = [
        (largest, j, sorted(sizes))
        for largest, sizes in families.items()
        for j in range(len(job.fits))
        if job.lacks((i for same in sizes.values() for i in same), [j])
    ]
    for largest, j, found in spread(_predict_at, job, workers, tasks):
        if not isinstance(found, Failure):  # a smaller model may still work
            yield from (
                (i, j, found[size]) for size, same in families[largest].items() for i in same
            )


def _families(job: Job) -> list[dict[int, list[int]]]:
    """Learners that differ only in size: their positions, by size."""
    steps = [final_step(learner.template) for learner in job.learners]
    times = Counter(type(model) for _, model in steps)
    families: dict[bytes, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for i, (learner, (prefix, model)) in enumerate(zip(job.learners, steps, strict=True)):
        kind = None if learner.factory or job.data.fit_params else _kind(model)
        if not kind or times[type(model)] < 2 or not _is_covered(model):
            continue
        size = getattr(model, kind[0])
        if isinstance(size, Integral) and int(size) > 0:
            rest = unfitted_copy(learner.template).set_params(**{prefix + kind[0]: 1})
            try:
                families[fingerprint(rest, learner.keep_seed)][int(size)].append(i)
            except UnreadableError:
                continue
    return [sizes for sizes in families.values() if len(sizes) > 1]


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
        if not (kind := _kind(model)):
            raise TypeError("a subclass of Pipeline may predict in its own way")
        pieces.append([fitted.align(raw, output) for raw in kind[1](model, method, X, sizes)])
    return dict(zip(sizes, map(np.concatenate, zip(*pieces, strict=True)), strict=True))
