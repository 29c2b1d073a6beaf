"""A shortcut for models that train on many sets at once, such as the networks of `biasvar.nn`.

Learners that differ only in the number of epochs share one training run.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from biasvar.data.dataset import Dataset
from biasvar.data.fingerprint import differing_only_in
from biasvar.data.fitted import Fitted
from biasvar.data.learner import Learner, final_step
from biasvar.engines.batch import Batch, Outcome
from biasvar.engines.isolation import global_seed
from biasvar.engines.shortcuts.check import Family
from biasvar.engines.workers import Workers
from biasvar.plans.fit import Failure, Fit

MOST_VALUES = 2**26  # of X, over all the training sets that one task holds: half a gigabyte


class Stackable(Protocol):
    """An estimator whose `fit_many` gives what `fit` would give on each set."""

    random_state: Any
    stage_parameter: str
    """The parameter, such as `"epochs"`, whose small values are stops on the way to large ones."""
    on_gpu: bool
    """If so, its stacks take turns in the calling process."""

    def stack_size(self, rows: int) -> int:
        """How many training sets of that many rows to hand over at once."""

    def fit_many(
        self, sets: Sequence[tuple[Any, Any, Any, int, Any]], stages: Sequence[Any]
    ) -> Iterator[tuple[int, Any, Self]]:
        """From `(X, y, weights, seed, groups)`, yield `(its position, stage, fitted estimator)`."""


def families(batch: Batch) -> list[Family]:
    """The learners that are a `Stackable`, or a pipeline that ends in one."""
    # A factory may build another model for each fit, and a subclass may have its own `fit`.
    stackable = [
        (i, learner)
        for i, learner in enumerate(batch.learners)
        if _owner(model := final_step(learner.template)[1], "fit_many") is _owner(model, "fit")
        and not learner.factory
    ]
    return differing_only_in(lambda model: model.stage_parameter, stackable)


def solve(batch: Batch, families: list[Family], workers: Workers) -> Generator[Outcome]:
    models = {i: final_step(batch.learners[i].template)[1] for f in families for i in f}
    stages = {i: getattr(model, model.stage_parameter) for i, model in models.items()}
    planned: dict[bool, list[tuple[Family, list[int]]]] = {False: [], True: []}
    for family in families:
        with suppress(ValueError, TypeError, ZeroDivisionError):  # bad settings: left to fail
            # A stack is trained whole or not at all, so a resumed run gives the same numbers.
            stacks = [s for s in _stacks(batch, models[family[0]]) if batch.lacks(family, s)]
            planned[models[family[0]].on_gpu] += [(family, s) for s in stacks]
    for alone, tasks in planned.items():
        calls = [
            (batch.learners[f[0]], [stages[i] for i in f], [batch.fits[j] for j in s], batch.output)
            for f, s in tasks
        ]
        sizes = [sum(len(batch.fits[j].train) for j in stack) for _, stack in tasks]
        longest = [batch.learners[max(family, key=stages.__getitem__)] for family, _ in tasks]
        done = workers.map(_fit_stack, batch.data, calls, sizes, owners=longest, here=alone)
        for at, (results, warnings, _) in done:
            family, stack = tasks[at]
            for position, stage, predictions in () if isinstance(results, Failure) else results:
                for i in (i for i in family if stages[i] == stage):
                    yield Outcome(i, stack[position], predictions, warnings)


def _owner(model: Any, method: str) -> object:
    return next((kind for kind in type(model).__mro__ if method in vars(kind)), method)


def _stacks(batch: Batch, model: Stackable) -> Iterator[list[int]]:
    """Positions of fits of about one size. They don't depend on the workers, nor do the numbers."""
    by_size: dict[int, list[int]] = {}
    for j, fit in enumerate(batch.fits):
        by_size.setdefault(round(math.log(len(fit.train), 1.5)), []).append(j)
    columns = math.prod(getattr(batch.data.X, "shape", ())[1:])
    for alike in by_size.values():
        rows = max(len(batch.fits[j].train) for j in alike)
        most = max(1, min(model.stack_size(rows), MOST_VALUES // (rows * columns)))
        yield from (part.tolist() for part in np.array_split(alike, math.ceil(len(alike) / most)))


def _ending_in(model: Any, last: Any) -> Any:
    """A pipeline with the same earlier steps and another last one."""
    if not isinstance(model, Pipeline):
        return last
    model = copy.copy(model)
    name, step = model.steps[-1]
    model.steps = [*model.steps[:-1], (name, _ending_in(step, last))]
    return model


class _Receiver(BaseEstimator):
    """Stands in for the last step, and keeps what the earlier steps hand it."""

    def __init__(self, model: Stackable) -> None:
        self.model = model

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        self.received_ = (X, y, sample_weight, self.model.random_state, groups)
        return self

    def get_metadata_routing(self) -> Any:
        return self.model.get_metadata_routing()  # type: ignore[attr-defined]


class _Deferred(Learner):
    """The same learner, with its last step left unfitted."""

    def __init__(self, learner: Learner) -> None:
        vars(self).update(vars(learner))

    def fresh(self, seed: int) -> Any:
        model = super().fresh(seed)
        return _ending_in(model, _Receiver(final_step(model)[1]))


def _fit_stack(
    data: Dataset, learner: Learner, stages: list[Any], fits: list[Fit], output: str
) -> list[tuple[int, Any, NDArray]]:
    """`(a fit's position, stage, predictions)`; after an error, those that were finished."""
    results = []
    deferred = _Deferred(learner)
    try:
        begun: list[tuple[int, Fitted]] = []
        for position, fit in enumerate(fits):
            with global_seed(fit.seed):
                fitted = deferred.fit_rows(data, fit.train, fit.seed)
            if fitted.model is not None:  # rows of one class need no training
                begun.append((position, fitted))
        receivers = [final_step(fitted.model)[1] for _, fitted in begun]
        sets = [receiver.received_ for receiver in receivers]
        for index, stage, last in receivers[0].model.fit_many(sets, [*dict.fromkeys(stages)]):
            position, fitted = begun[index]
            fitted = replace(fitted, model=_ending_in(fitted.model, last))
            pieces = [fitted.predict(X, output) for X in data.inputs(fits[position].predict)]
            results.append((position, stage, np.concatenate(pieces)))
    except (Exception, SystemExit):  # the general engine refits the rest, and says why any fail
        pass
    return results
