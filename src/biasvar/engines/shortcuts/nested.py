"""Sweeps in which the largest model holds all the smaller ones, so that only it is fitted."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from biasvar.data.dataset import Dataset
from biasvar.data.fingerprint import differing_only_in
from biasvar.data.learner import Learner, final_step
from biasvar.engines.batch import Batch, Outcome
from biasvar.engines.general import attempt_each
from biasvar.engines.shortcuts.check import Family
from biasvar.engines.workers import Workers
from biasvar.plans.fit import Failure, Fit

Reader = Callable[[Any, str, Any, list[Any]], Iterator[Any]]
"""From a fitted model, a method's name, X and rising sizes: that method's answer at each size."""


def kind_of(model: Any) -> tuple[str, str]:
    return type(model).__module__.split(".")[0], type(model).__name__


@dataclass(frozen=True)
class Nested:
    kinds: Mapping[tuple[str, str], tuple[str, Reader]]
    """By library and class: the parameter that sets the size, and the reader."""
    is_covered: Callable[[Any, Any], bool]
    """Of a model and its size."""

    def _size(self, learner: Learner) -> Any:
        """`None` stands for no limit."""
        model = final_step(learner.template)[1]
        size = getattr(model, self.kinds[kind_of(model)][0])
        return np.inf if size is None else size

    def families(self, batch: Batch) -> list[Family]:
        """Each by rising size."""
        if batch.data.fit_params or len(batch.learners) < 2:
            return []
        covered = [
            (i, one)
            for i, one in enumerate(batch.learners)
            if not one.factory
            and kind_of(model := final_step(one.template)[1]) in self.kinds
            and self.is_covered(model, self._size(one))
        ]
        sizes = {i: self._size(learner) for i, learner in covered}
        alike = differing_only_in(lambda model: self.kinds[kind_of(model)][0], covered)
        return [sorted(f, key=sizes.__getitem__) for f in alike if len({sizes[i] for i in f}) > 1]

    def largest(self, batch: Batch) -> dict[int, Any]:
        """For each learner that is cut from another: that one's size."""
        families = self.families(batch)
        return {i: self._size(batch.learners[f[-1]]) for f in families for i in f[:-1]}

    def solve(self, batch: Batch, families: list[Family], workers: Workers) -> Generator[Outcome]:
        by_largest = {f[-1]: {i: self._size(batch.learners[i]) for i in f} for f in families}
        wanted = [
            (largest, j, sorted(set(sizes.values())), self.kinds)
            for largest, sizes in by_largest.items()
            for j in range(len(batch.fits))
            if batch.lacks(sizes, [j])
        ]
        for largest, j, (by_size, warnings, _) in attempt_each(_predict_at, batch, workers, wanted):
            if not isinstance(by_size, Failure):  # a smaller model may still work
                for i, size in by_largest[largest].items():
                    yield Outcome(i, j, by_size[size], warnings)


def _predict_at(
    data: Dataset, learner: Learner, fit: Fit, output: str, sizes: list[Any], kinds: Any
) -> dict[Any, NDArray]:
    fitted, pieces = learner.fit_rows(data, fit.train, fit.seed), []
    method = "predict_proba" if output == "probabilities" else "predict"
    for X in data.inputs(fit.predict):
        if (model := fitted.model) is None:
            pieces.append([fitted.predict(X, output)] * len(sizes))
            continue
        while type(model) is Pipeline:
            X, model = model[:-1].transform(X) if len(model) > 1 else X, model[-1]
        if not (kind := kinds.get(kind_of(model))):
            raise TypeError("a subclass of Pipeline may predict in its own way")
        pieces.append([fitted.align(raw, output) for raw in kind[1](model, method, X, sizes)])
    return dict(zip(sizes, map(np.concatenate, zip(*pieces, strict=True)), strict=True))
