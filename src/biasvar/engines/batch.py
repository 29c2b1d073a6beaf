"""What the engine hands to a way of fitting, and what it gets back."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from numpy.typing import NDArray

from biasvar.data.dataset import Dataset
from biasvar.data.learner import Learner
from biasvar.plans.fit import Failure, Fit
from biasvar.stats.losses import Output


@dataclass(frozen=True)
class Batch:
    """Every one of `learners` on every one of `fits`."""

    data: Dataset
    output: Output
    learners: Sequence[Learner]
    fits: Sequence[Fit]
    known: Container[tuple[int, int]] = ()
    """The pairs of a learner and a fit whose outcome is known, and which a shortcut may skip."""

    def lacks(self, learners: Iterable[int], fits: Iterable[int] | None = None) -> bool:
        """Whether any of those learners lacks an outcome for any of those fits, or for any fit."""
        fits = range(len(self.fits)) if fits is None else fits
        return any(pair not in self.known for pair in product(learners, fits))


class Outcome(NamedTuple):
    learner: int
    fit: int
    """Positions in the batch."""
    predictions: NDArray | Failure
    """As `Fitted.predict` gives them."""
    warnings: Sequence[str] = ()
