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
    """One whole choice on the rows of some folds, which holds each of its `parts` out in turn."""

    parts: tuple[Union, ...]
    test: Rows
    """The rows on which the choice is measured. None of them is in `folds`."""

    @property
    def folds(self) -> Union:
        return sum(self.parts, ())

    def inner(self) -> list[Union]:
        """For each part, the folds that train to predict it."""
        return [tuple(f for f in self.folds if f not in held) for held in self.parts]


@dataclass(frozen=True, eq=False)
class NestedFolds:
    of_row: Rows
    """Each row's fold, or -1 where it is not in the pool."""
    rounds: list[Round]
    """The last makes the final choice. Where the others test all rows, it has none to test."""

    @property
    def tested(self) -> list[Round]:
        return [each for each in self.rounds if len(each.test)]

    @property
    def every(self) -> Union:
        return tuple(range(self.of_row.max() + 1))

    @property
    def sets(self) -> list[Union]:
        """Every training set of the search, once."""
        inner = (rest for each in self.rounds for rest in each.inner())
        return list(dict.fromkeys([*(each.folds for each in self.tested), *inner]))

    def rows(self, folds: Union) -> Rows:
        return np.flatnonzero(np.isin(self.of_row, folds, kind="table"))


def nested_folds(split: Split, rows: int, count: int, rng: np.random.Generator) -> NestedFolds:
    """`count` folds that respect the split. `rows` counts those of a test set too."""
    of_row = np.full(rows, -1)
    of_row[split.pool] = (split.places(rng) * count).astype(np.intp)[split.units]
    parts = _singly(tuple(range(count)))
    if not split.is_cross_validated:
        return NestedFolds(of_row, [Round(parts, split.scored)])
    return _each_left_out(of_row, parts, split.scored)


def topic_folds(split: Split, topics: Rows, count: int, rng: np.random.Generator) -> NestedFolds:
    """Each topic is a fold. Of two, one alone must choose, so each is cut into `count` folds."""
    if topics.max() > 1:
        return _each_left_out(topics, _singly(tuple(range(topics.max() + 1))), split.scored)
    places, of_row = split.places(rng)[split.unit_of], topics * count
    for topic in (0, 1):
        ranks = np.unique(places[topics == topic], return_inverse=True)[1]
        of_row[topics == topic] += ranks * count // (ranks.max() + 1)
    parts = tuple(range(count)), tuple(range(count, 2 * count))
    return _each_left_out(of_row, parts, split.scored)


def _each_left_out(of_row: Rows, parts: tuple[Union, ...], scored: Rows) -> NestedFolds:
    whole = Round(parts, scored[:0])
    outer = [
        Round(_singly(rest), scored[np.isin(of_row[scored], held)])
        for held, rest in zip(parts, whole.inner(), strict=True)
    ]
    return NestedFolds(of_row, [*(each for each in outer if len(each.test)), whole])


def _singly(folds: Union) -> tuple[Union, ...]:
    return tuple((fold,) for fold in folds)
