"""The one call that every study makes to get its predictions."""

from __future__ import annotations

import math
import time
from collections.abc import Container, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.pipeline import Pipeline

from biasvar.arrays import Rows
from biasvar.data.dataset import Dataset
from biasvar.data.inputs import take
from biasvar.data.learner import Learner
from biasvar.engines.cache import Cache
from biasvar.engines.general import general
from biasvar.engines.isolation import global_seed
from biasvar.engines.progress import Progress
from biasvar.engines.shortcut import Job, Outcome, Shortcut
from biasvar.engines.shortcuts.linear import linear
from biasvar.engines.shortcuts.logistic import logistic
from biasvar.engines.shortcuts.neighbours import neighbours
from biasvar.engines.shortcuts.staged import staged
from biasvar.engines.stacked import stacked
from biasvar.engines.workers import Workers
from biasvar.plans.fit import Failure, Fit
from biasvar.stats.losses import Output

SHORTCUTS: list[Shortcut] = [linear, logistic, neighbours, staged, stacked]

LONG_SECONDS = 60  # a run that takes longer would be a pity to lose


class Engine:
    """A study's workers, cache and progress bar. Use it in a `with` block."""

    def __init__(
        self,
        *,
        n_jobs: int = -1,
        cache: str | PathLike[str] | None = None,
        progress: bool | None = None,
        shortcuts: bool = True,
    ) -> None:
        self.workers = Workers(n_jobs)
        self._shortcuts = SHORTCUTS if shortcuts else []
        self.progress = Progress("Fitting", progress)
        self._cache = None if cache is None else Cache(cache, self.workers.warnings)
        self._mention_cache_at = time.monotonic() + LONG_SECONDS if cache is None else math.inf

    def __enter__(self) -> Engine:
        self.progress.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self.workers.close()
        self.progress.__exit__(*error)

    @property
    def warnings(self) -> list[str]:
        """What the models warned of and what went wrong around them, each once, sorted."""
        return sorted(self.workers.warnings)

    def features(self, data: Dataset, learner: Learner, rows: Rows) -> Any:
        """What the last step of a pipeline gets when it is fitted on those rows, or a `Failure`."""
        X, model = take(data.X, rows), learner.fresh(0)
        y = data.y[rows] if data.classes is None else data.classes[data.y[rows]]
        try:
            while isinstance(model, Pipeline):
                with global_seed(0):
                    X = model[:-1].fit_transform(X, y) if len(model) > 1 else X
                model = model[-1]
            return X if sparse.issparse(X) else np.asarray(X, dtype=float)
        except Exception as error:  # such as a step that needs fit_params
            return Failure(f"{type(error).__name__}: {error}")

    def run(
        self, data: Dataset, output: Output, learners: Sequence[Learner], fits: Sequence[Fit]
    ) -> list[list[NDArray | Failure]]:
        """For each learner and each fit, its predictions as `Fitted.predict` gives them."""
        job = Job(data, output, learners, fits)
        found: dict[tuple[int, int], NDArray | Failure] = {}
        keys = dict(self._cache.keys(job)) if self._cache else {}
        self.progress.expect(len(learners) * len(fits))
        for pair, key in keys.items():
            if self._cache and (entry := self._cache.read(key)):
                found[pair] = entry[0]
                self.workers.warnings.update(dict.fromkeys(entry[1]))
        self.progress.advance(len(found))
        for way in (*self._shortcuts, general):
            with closing(self._outcomes(way, job, found)) as outcomes:  # Ctrl-C stops the workers
                for i, j, outcome in outcomes:
                    found[i, j] = kept = _checked(outcome, job, fits[j])
                    # A failure is not kept: its cause, such as a lack of memory, may pass.
                    if self._cache and (i, j) in keys and not isinstance(kept, Failure):
                        self._cache.write(keys[i, j], kept, self.workers.latest)
                    self._advance()
        warnings = self.workers.warnings  # sorted in place, since fits finish in any order
        warnings.update({message: warnings.pop(message) for message in sorted(warnings)})
        return [[found[i, j] for j in range(len(fits))] for i in range(len(learners))]

    def _outcomes(
        self, way: Shortcut, job: Job, found: Container[tuple[int, int]]
    ) -> Generator[Outcome]:
        """The new outcomes that one way gives, for the learners that still lack any."""
        fits, job = range(len(job.fits)), replace(job, done=found)
        if not (some := [i for i in range(len(job.learners)) if job.lacks([i], fits)]):
            return
        done = {(at, j) for at, i in enumerate(some) for j in fits if (i, j) in found}
        rest = replace(job, learners=[job.learners[i] for i in some], done=done)
        outcomes = way(rest, self.workers)
        try:
            yield from ((some[at], j, got) for at, j, got in outcomes if (at, j) not in done)
        finally:
            getattr(outcomes, "close", lambda: None)()

    def _advance(self) -> None:
        self.progress.advance()
        if time.monotonic() > self._mention_cache_at:
            self._mention_cache_at = math.inf
            self.progress.say(
                "This is a long run. With cache=FOLDER (or --cache FOLDER) each finished fit is "
                "kept, so a run that is stopped can go on where it was."
            )


def _checked(outcome: NDArray | Failure, job: Job, fit: Fit) -> NDArray | Failure:
    if isinstance(outcome, Failure):
        return outcome
    shape = (len(fit.predict), 1 if job.output == "labels" else job.data.outputs)
    if outcome.shape != shape:
        return Failure(f"its predictions have shape {outcome.shape}, not {shape}")
    if not np.isfinite(outcome).all():
        return Failure("it predicted NaN or infinity")
    return outcome
