"""The one call that every study makes to get its predictions."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.pipeline import Pipeline

from biasvar.arrays import Rows
from biasvar.data.dataset import Dataset
from biasvar.data.fitted import MARGINS
from biasvar.data.inputs import take
from biasvar.data.learner import Learner
from biasvar.data.limits import MOST_TARGET
from biasvar.data.tensors import RAW, are_labels, are_logits, as_output
from biasvar.engines.allowance import Allowance
from biasvar.engines.batch import Batch
from biasvar.engines.cache import Cache
from biasvar.engines.general import attempt, general, or_failure
from biasvar.engines.guard import Guard
from biasvar.engines.interrupts import Interrupts
from biasvar.engines.kept import Kept
from biasvar.engines.progress import Progress
from biasvar.engines.shortcuts import (
    depths,
    fronts,
    kernels,
    linear,
    logistic,
    neighbours,
    stacked,
    staged,
)
from biasvar.engines.shortcuts.check import Checked, Shortcut
from biasvar.engines.workers import Workers
from biasvar.errors import BiasvarError
from biasvar.plans.fit import Failure, Fit, Stopped

SHORTCUTS = [
    Shortcut(linear.families, linear.solve),
    Shortcut(logistic.families, logistic.solve),
    Shortcut(neighbours.families, neighbours.solve),
    Shortcut(staged.families, staged.solve),
    Shortcut(depths.families, depths.solve, imitates=False),
    Shortcut(kernels.families, kernels.solve),
    Shortcut(stacked.families, stacked.solve, imitates=False),
    Shortcut(fronts.families, fronts.solve, imitates=False, is_general=True),
]

LONG_SECONDS = 60  # a run that takes longer would be a pity to lose
SERIAL, MOST_BUSY = 0.15, 6  # of a race; and the cores for which its batches have fits
MOST_PREDICTED = 10 * MOST_TARGET  # a sound fit may overshoot the largest target
NO_PROBABILITIES = Failure(
    "it gives labels", "Give probabilities or logits, or use loss='zero_one'."
)
STOPPED = Stopped("The run was interrupted before it was measured.")


class Engine:
    """A study's workers, cache and progress bar. Use it in a `with` block."""

    def __init__(
        self,
        *,
        n_jobs: int = -1,
        cache: str | PathLike[str] | None = None,
        progress: bool | None = None,
        shortcuts: bool = True,
        allowance: Allowance | None = None,
        in_turn: bool = False,
    ) -> None:
        self.allowance, self.kept = allowance or Allowance(), Kept()
        self.workers = Workers(n_jobs, in_turn=in_turn, deadline=self.allowance.deadline)
        self.progress = Progress("Fitting", progress)
        self._shortcuts = [Checked(shortcut) for shortcut in SHORTCUTS if shortcuts]
        self._cache = None if cache is None else Cache(cache, self.workers.warnings)
        self._interrupts, self._give_logits = Interrupts(), list[Any]()
        self._mention_cache_at = time.monotonic() + LONG_SECONDS if cache is None else math.inf

    def __enter__(self) -> Engine:
        self.progress.__enter__()
        self._interrupts.listen()
        return self

    def __exit__(self, *error: object) -> None:
        try:
            self.workers.close()
        finally:
            self._interrupts.close()
            self.progress.__exit__(*error)

    def guard(self) -> None:
        """Say that the study has a result, so that no later fit may cost it that.

        From now on a learner that hangs or crashes gets a `Failure` for its fits. So do all that
        are unfinished at the first Ctrl-C, which is then only noted in `was_interrupted`.
        """
        self.workers.guard = Guard(self.workers.longest)
        self._interrupts.is_deferred = True

    @property
    def was_interrupted(self) -> bool:
        return self._interrupts.count > 0

    @property
    def warnings(self) -> list[str]:
        """What the models warned of and what went wrong around them, each once, sorted."""
        return sorted(self.workers.warnings)

    def run(
        self,
        data: Dataset,
        output: Any,
        learners: Sequence[Learner],
        fits: Sequence[Fit],
        *,
        keep: bool = False,
    ) -> list[list[NDArray | Failure]]:
        """For each learner and each fit, its predictions as `Fitted.predict` gives them.

        With `keep`, none is made again in this study. Nor is a `Recipe`'s, for any output.
        """
        self.progress.expect(len(learners) * len(fits))
        recipes = [learner for learner in learners if learner.is_recipe]
        raw = iter(self._outcomes(data, RAW, recipes, fits, keep=True))
        others = [learner for learner in learners if not learner.is_recipe]
        ready = iter(self._outcomes(data, output, others, fits, keep=keep))
        return [
            self._read(next(raw), data, output, learner, fits) if learner.is_recipe else next(ready)
            for learner in learners
        ]

    def _read(
        self,
        raws: list[NDArray | Failure],
        data: Dataset,
        output: str,
        learner: Learner,
        fits: Sequence[Fit],
    ) -> list[NDArray | Failure]:
        """Once a function has given logits, all that it gives are."""
        train, classes = learner.template.train, data.model_classes
        if any(are_logits(raw) for raw in raws if not isinstance(raw, Failure)):
            self._give_logits.append(train)

        def read(raw: NDArray | Failure) -> NDArray | Failure:
            if isinstance(raw, Failure):
                return raw
            if output in ("probabilities", MARGINS) and are_labels(raw, classes):
                return NO_PROBABILITIES
            return or_failure(as_output, raw, output, classes, train in self._give_logits)

        return [_usable(read(raw), data, output, fit) for raw, fit in zip(raws, fits, strict=True)]

    def cost(self, learner: Learner, fits: Sequence[Fit], output: str) -> int:
        """The trainings that those fits would take of the budget."""
        asked = RAW if learner.is_recipe else output
        return learner.trainings * sum(self.kept.get(learner, fit, asked) is None for fit in fits)

    def _outcomes(
        self, data: Dataset, output: Any, learners: list[Learner], fits: Sequence[Fit], keep: bool
    ) -> list[list[NDArray | Failure]]:
        """A learner gets all of the fits that it lacks, or none if the budget can't pay them."""
        known: dict[tuple[int, int], NDArray | Failure] = {}
        allowance, began = self.allowance, time.monotonic()
        purse = allowance.budget - allowance.spent
        for i, learner in enumerate(learners):
            is_paid = (cost := self.cost(learner, fits, output)) <= max(purse, 0)
            purse -= cost * is_paid
            for j, fit in enumerate(fits):
                if (kept := self.kept.get(learner, fit, output)) is not None or not is_paid:
                    known[i, j] = allowance.over_budget if kept is None else kept
        before, guard, left = set(known), self.workers.guard, Failure("")
        try:
            if learners:
                self._interrupts.run(self._fill, known, Batch(data, output, learners, fits, known))
            left = STOPPED if self.was_interrupted else allowance.out_of_time
        except (BiasvarError, MemoryError) as error:  # of the workers, or of a shortcut
            if not guard:
                raise
            left = Failure(str(error) or "Memory ran out.")
        made = [(learners[i], fits[j], known[i, j]) for i, j in known.keys() - before]
        for learner, fit, outcome in made if keep else ():
            self.kept.put(learner, fit, output, outcome)
        if sizes := [len(fit.train) for learner, fit, _ in made for _ in range(learner.trainings)]:
            allowance.spend(len(sizes), sum(sizes), time.monotonic() - began, self.workers.cores)
        lost = guard.lost if guard else {}
        return [
            [known.get((i, j), lost.get(learner, left)) for j in range(len(fits))]
            for i, learner in enumerate(learners)
        ]

    def _fill(self, known: dict[tuple[int, int], NDArray | Failure], batch: Batch) -> None:
        cache, workers = self._cache, self.workers
        keys = dict(cache.keys(batch, shortcuts=bool(self._shortcuts))) if cache else {}
        for pair, key in keys.items():
            if cache and pair not in known and (entry := cache.read(key)):
                known[pair] = workers.note(entry).result
        self.progress.advance(len(known))
        is_unusual = batch.data.pairwise or batch.data.multilabel
        is_unusual |= any(fit.stages for fit in batch.fits)
        # For two classes, the probabilities of models with shortcuts keep their margins' order.
        is_unusual |= batch.output == MARGINS and batch.data.outputs > 2
        plain = replace(batch, output="probabilities") if batch.output == MARGINS else batch
        ways = [
            partial(one.outcomes, batch if one.is_general else plain)
            for one in self._shortcuts
            if one.is_general or not is_unusual
        ]
        for way in (*ways * (batch.output != RAW), partial(general, batch)):
            if self.allowance.is_late:
                return
            with closing(way(workers)) as outcomes:  # so Ctrl-C stops the workers
                for i, j, predictions, warnings in outcomes:
                    self._interrupts.check()
                    if (i, j) in known:
                        continue
                    known[i, j] = kept = _usable(
                        predictions, batch.data, batch.output, batch.fits[j]
                    )
                    # A failure is not kept: its cause, such as a lack of memory, may pass.
                    if cache and (i, j) in keys and not isinstance(kept, Failure):
                        cache.write(keys[i, j], kept, warnings, workers.longest)
                    self._advance()
                    if self.allowance.is_late:
                        return

    def wall_time(self, seconds: float) -> float:
        """What fits take of the clock, if on one core they would take so long."""
        cores = min(self.workers.cores, MOST_BUSY)
        left = self.allowance.deadline - time.monotonic()
        return max(min(seconds * (SERIAL + (1 - SERIAL) / cores), left), 0)

    def features(self, data: Dataset, learner: Learner, rows: Rows) -> Any:
        """What the last step of a pipeline gets when it is fitted on those rows, or a `Failure`."""
        return self.workers.here(attempt, data, _features, learner, Fit(rows, rows, 0)).result

    def _advance(self) -> None:
        self.progress.advance()
        if time.monotonic() > self._mention_cache_at:
            self._mention_cache_at = math.inf
            self.progress.say(
                "This is a long run. With cache=FOLDER (or --cache FOLDER) each finished fit is "
                "kept, so a run that is stopped can go on where it was. budget= and max_time= "
                "bound it."
            )


def _features(data: Dataset, learner: Learner, fit: Fit) -> Any:
    X, y, model = take(data.X, fit.train), data.y[fit.train], learner.fresh(fit.seed)
    y = y if data.classes is None else data.classes[y]
    while isinstance(model, Pipeline):
        X, model = model[:-1].fit_transform(X, y) if len(model) > 1 else X, model[-1]
    return X if sparse.issparse(X) else np.asarray(X, dtype=float)


def _usable(
    predictions: NDArray | Failure, data: Dataset, output: str, fit: Fit
) -> NDArray | Failure:
    if isinstance(predictions, Failure) or output == RAW:
        return predictions
    is_position = output == "labels" and not data.multilabel
    shape = (len(fit.predict) * (len(fit.stages) or 1), 1 if is_position else data.outputs)
    if predictions.shape != shape:
        return Failure(f"its predictions have shape {predictions.shape}, not {shape}")
    if not np.isfinite(predictions).all():
        return Failure("it predicted NaN or infinity")
    if float(np.abs(predictions).max(initial=0)) > MOST_PREDICTED:
        return Failure(f"it diverged, with predictions beyond {MOST_PREDICTED:g} in size")
    return predictions
