"""What the engine hands to a way of fitting, and what it gets back."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from numpy.typing import NDArray

from biasvar.data.dataset import Dataset
from biasvar.data.learner import Learner
from biasvar.engines.workers import Workers
from biasvar.plans.fit import Failure, Fit
from biasvar.stats.losses import Output


@dataclass(frozen=True)
class Job:
    """Every one of `learners` on every one of `fits`."""

    data: Dataset
    output: Output
    learners: Sequence[Learner]
    fits: Sequence[Fit]
    done: Container[tuple[int, int]] = ()
    """The pairs of a learner and a fit whose outcome is known, and which a shortcut may skip."""

    def lacks(self, learners: Iterable[int], fits: Iterable[int]) -> bool:
        return any(pair not in self.done for pair in product(learners, fits))


Outcome = tuple[int, int, NDArray | Failure]
"""A learner's position, a fit's position, and its predictions as `Fitted.predict` gives them."""

Shortcut = Callable[[Job, Workers], Iterator[Outcome]]
"""Yields the outcomes that it can get exactly and faster. The general engine does the rest, so a
shortcut steps aside, for a learner or for one fit, by yielding nothing for it."""
