"""A shortcut imitates its model, which a new release may change. So each study compares them.

It compares the shortcut with one ordinary fit on 200 rows, or on a whole training set if the
shortcut can't take so few. If the predictions differ by more than a thousandth of their standard
deviation, or the shortcut fails, the study makes ordinary fits instead. Pipelines and networks run
their own code either way.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakSet

import numpy as np

from biasvar.data.learner import Learner
from biasvar.engines.batch import Batch, Outcome
from biasvar.engines.general import general
from biasvar.engines.workers import Workers
from biasvar.plans.fit import Failure, Fit

TRIAL_ROWS = 200  # to train on, and twice as many to predict
TOLERANCE = 1e-3  # of the predictions' standard deviation, which rounding in float32 stays under

Family = list[int]
"""The positions of learners that share work. The first is the best one to check."""


class Shortcut(NamedTuple):
    families: Callable[[Batch], list[Family]]
    solve: Callable[[Batch, list[Family], Workers], Generator[Outcome]]
    """Yields what it can get exactly, and leaves the rest to the general engine."""
    imitates: bool = True
    """False if it only calls the model's own methods, or checks itself."""
    is_general: bool = False
    """Whether it gives any output of any fit, as the general engine does."""


class Checked:
    """A shortcut in one study. Once it has differed from an ordinary fit, it yields nothing."""

    def __init__(self, shortcut: Shortcut) -> None:
        self._shortcut, self._trusted = shortcut, True
        self.is_general = shortcut.is_general
        self._verified: WeakSet[Learner] = WeakSet()

    def outcomes(self, batch: Batch, workers: Workers) -> Generator[Outcome]:
        try:
            families = self._shortcut.families(batch) if self._trusted else []
            families = [f for f in families if batch.lacks(f) and self._agrees(batch, f)]
        except Exception:  # the model has changed, or has bad settings, which its fits will report
            return
        if families and self._trusted:
            yield from self._shortcut.solve(batch, families, workers)

    def _agrees(self, batch: Batch, family: Family) -> bool:
        if not self._shortcut.imitates or batch.learners[family[0]] in self._verified:
            return True
        learners, alone = [batch.learners[i] for i in family[:2]], Workers(1)
        for fit in _trials(batch):
            trial = Batch(batch.data, batch.output, learners, [fit])
            outcomes = self._shortcut.solve(trial, [list(range(len(learners)))], alone)
            if ours := [outcome for outcome in outcomes if outcome.learner == 0]:
                [theirs] = general(replace(trial, learners=learners[:1]), alone)
                self._trusted &= _are_equal(ours[0], theirs)
                self._verified.add(learners[0])
                return True
        return False


def _trials(batch: Batch) -> Iterator[Fit]:
    """A small fit; then real ones, in case the shortcut refuses it, as for lack of a class."""
    smallest, *_, largest = sorted([batch.fits[0], *batch.fits], key=lambda fit: len(fit.train))
    rng = np.random.default_rng(0)
    train, predict = (
        rng.choice(rows, min(len(rows), count), replace=False)
        for rows, count in ((largest.train, TRIAL_ROWS), (largest.predict, 2 * TRIAL_ROWS))
    )
    for rows in (train, smallest.train, largest.train):
        yield Fit(rows, np.sort(predict), largest.seed)


def _are_equal(ours: Outcome, theirs: Outcome) -> bool:
    a, b = ours.predictions, theirs.predictions
    if isinstance(a, Failure) or isinstance(b, Failure) or a.shape != b.shape:
        return False
    scale = b.std(axis=0) + 1e-9 * np.abs(b).max()
    return bool((np.sqrt(np.mean((a - b) ** 2, axis=0)) <= TOLERANCE * scale).all())
