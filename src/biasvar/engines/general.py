"""The general engine: fit any model as a black box, once for each training set."""

from __future__ import annotations

import signal
import traceback
from collections.abc import Callable, Generator, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biasvar.data.dataset import Dataset
from biasvar.data.fitted import Fitted
from biasvar.data.learner import Learner
from biasvar.data.libraries import parts
from biasvar.data.sources import is_own
from biasvar.data.tensors import RAW
from biasvar.engines.batch import Batch, Outcome
from biasvar.engines.isolation import Finished, global_seed
from biasvar.engines.workers import Workers
from biasvar.plans.fit import Failure, Fit


def general(batch: Batch, workers: Workers) -> Generator[Outcome]:
    """The outcomes that the batch still lacks."""
    pairs = product(range(len(batch.learners)), range(len(batch.fits)))
    wanted = [pair for pair in pairs if pair not in batch.known]
    for i, j, finished in attempt_each(predict, batch, workers, wanted):
        yield Outcome(i, j, finished.result, finished.warnings)


def predict(data: Dataset, learner: Learner, fit: Fit, output: str) -> NDArray:
    data = data.by_position() if learner.takes_positions else data
    fitted = learner.fit_rows(data, fit.train, fit.seed)
    if output == RAW:
        return fitted.predict(data.positions[fit.predict[fit.order]], RAW)[fit.order.argsort()]
    return outputs_of(fitted, data.inputs(fit.predict), fit, output)


def outputs_of(fitted: Fitted, inputs: Sequence[Any], fit: Fit, output: str) -> NDArray:
    stages = map(fitted.cut, fit.stages) if fit.stages else [fitted]
    return np.concatenate([stage.predict(X, output) for stage in stages for X in inputs])


def attempt(
    data: Dataset, work: Callable[..., Any], learner: Learner, fit: Fit, *more: Any
) -> Any | Failure:
    """`work(data, learner, fit, *more)`, with the global generators seeded for that fit."""
    with global_seed(fit.seed):
        return or_failure(work, data, learner, fit, *more)


def or_failure(work: Callable[..., Any], *arguments: Any) -> Any | Failure:
    """Call code that runs a model."""
    try:
        return work(*arguments)
    except Exception as error:  # any model can raise anything; the study decides what it means
        return Failure(f"{type(error).__name__}: {error}")
    except SystemExit as error:
        if _is_from_a_signal(error):
            raise
        return Failure(f"SystemExit: it called sys.exit({error.code!r})")


def _is_from_a_signal(error: SystemExit) -> bool:
    """Whether the caller's handler raised it, as for SIGTERM, while the model happened to run."""
    handlers = {getattr(signal.getsignal(one), "__code__", None) for one in signal.valid_signals()}
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))


def attempt_each(
    work: Callable[..., Any], batch: Batch, workers: Workers, wanted: Sequence[tuple[Any, ...]]
) -> Generator[tuple[int, int, Finished]]:
    """For each `(i, j, *more)`, attempt `work(data, learner i, fit j, output, *more)`."""
    own = [
        each.takes_positions or any(is_own(type(part).__module__) for part in parts(each.template))
        for each in batch.learners
    ]
    for own_code in (False, True):
        some = [task for task in wanted if own[task[0]] == own_code]
        calls = [(work, batch.learners[i], batch.fits[j], batch.output, *m) for i, j, *m in some]
        # Learners take turns, so that one which hangs doesn't hold every worker.
        sizes = [len(batch.fits[j].train) + j / len(batch.fits) for _, j, *_ in some]
        owners = [batch.learners[i] for i, *_ in some]
        done = workers.map(attempt, batch.data, calls, sizes, owners=owners, own_code=own_code)
        yield from ((some[at][0], some[at][1], finished) for at, finished in done)
