"""Nested folds, for a study that chooses among models inside each training set."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from biasvar.arrays import Rows
from biasvar.plans.split import Split

Union = tuple[int, ...]
"""Some of the folds. Every training set is one, so that sets can share their work."""


@dataclass(frozen=True, eq=False)
class Round:
    """One whole choice on the rows of `folds`, which holds each of them out in turn."""

    folds: Union
    test: Rows
    """The rows on which the choice is measured. None of them is in `folds`."""

    def inner(self) -> list[tuple[int, Union]]:
        """Each fold, with the folds that train to predict it."""
        return [(held, tuple(f for f in self.folds if f != held)) for held in self.folds]


@dataclass(frozen=True, eq=False)
class NestedFolds:
    of_row: Rows
    """Each row's fold, or -1 where it is not in the pool."""
    rounds: list[Round]
    """The last makes the final choice. Where the others test all rows, it has none to test."""

    @property
    def tested(self) -> list[Round]:
        return [each for each in self.rounds if len(each.test)]

    def rows(self, folds: Union) -> Rows:
        return np.flatnonzero(np.isin(self.of_row, folds, kind="table"))


def nested_folds(split: Split, rows: int, count: int, rng: np.random.Generator) -> NestedFolds:
    """`count` folds that respect the split. `rows` counts those of a test set too."""
    of_row, every = np.full(rows, -1), tuple(range(count))
    of_row[split.pool] = (split.places(rng) * count).astype(np.intp)[split.units]
    if not split.is_cross_validated:
        return NestedFolds(of_row, [Round(every, split.scored)])
    whole = Round(every, split.scored[:0])
    outer = [
        Round(rest, split.scored[of_row[split.scored] == held]) for held, rest in whole.inner()
    ]
    return NestedFolds(of_row, [*outer, whole])
