"""The general engine: fit any model as a black box, once for each training set."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from itertools import chain, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biasvar.data.dataset import Dataset
from biasvar.data.learner import Learner
from biasvar.engines.concurrency import (
    are_small_trees,
    can_fork,
    code_of,
    likely_rate,
    runs_in_forks,
    runs_in_threads,
)
from biasvar.engines.isolation import global_seed
from biasvar.engines.shortcut import Job, Outcome
from biasvar.engines.workers import Workers
from biasvar.plans.fit import Failure, Fit


def predict(data: Dataset, learner: Learner, fit: Fit, output: str) -> NDArray:
    fitted = learner.fit_rows(data, fit.train, fit.seed)
    return np.concatenate([fitted.predict(X, output) for X in data.inputs(fit.predict)])


def _attempt(
    data: Dataset, work: Callable[..., Any], seeded: bool, learner: Learner, fit: Fit, *more: Any
) -> Any:
    try:
        with global_seed(fit.seed) if seeded else nullcontext():
            return work(data, learner, fit, *more)
    except Exception as error:  # any model can raise anything; the study decides what it means
        return Failure(f"{type(error).__name__}: {error}")


def spread(
    work: Callable[..., Any], job: Job, workers: Workers, wanted: Sequence[tuple[Any, ...]]
) -> Iterator[tuple[int, int, Any]]:
    """For each `(i, j, *more)`: `work(data, learner i, fit j, output, *more)`, or its `Failure`."""
    data, learners = job.data, {i: job.learners[i] for i, *_ in wanted}
    threaded = {i: runs_in_threads(learner) for i, learner in learners.items()}
    code = {i: tuple(code_of(learner.template)) for i, learner in learners.items()}
    for names in set(code.values()):
        if rate := likely_rate(names, data):
            workers.rates.setdefault((work, names), rate)
    trees = all(threaded.values()) and are_small_trees(chain(*code.values()), data, len(wanted))
    forked = {i: not trees and can_fork() and runs_in_forks(learners[i], data) for i in learners}
    ways = {i: (forked[i], threaded[i] and not forked[i]) for i in learners}
    for forks, threads in sorted(set(ways.values())):
        some = [task for task in wanted if ways[task[0]] == (forks, threads)]
        for done, outcome in workers.map(
            _attempt,
            data,
            [
                (work, not threaded[i], learners[i], job.fits[j], job.output, *m)
                for i, j, *m in some
            ],
            [len(job.fits[j].train) for _, j, *_ in some],
            threads=threads,
            forks=forks,
            kinds=[(work, code[i]) for i, *_ in some],
        ):
            yield *some[done][:2], outcome


def general(job: Job, workers: Workers) -> Iterator[Outcome]:
    """The outcomes that the job still lacks."""
    pairs = product(range(len(job.learners)), range(len(job.fits)))
    yield from spread(predict, job, workers, [pair for pair in pairs if pair not in job.done])
