"""A handful of topics, each of which is left out in turn.

The diagnoses leave out the same topics, but their intervals are for these alone. Of two topics, the
remaining one chooses on four folds of its own.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.arrays import Rows
from biasvar.data.columns import check_groups, check_length
from biasvar.errors import BiasvarError
from biasvar.plans.split import LEAST_UNITS

MOST_TOPICS = 10  # the search fits every pair's complement, and more groups fill five folds well


@dataclass(frozen=True, eq=False)
class Topics:
    names: tuple[str, ...]
    of_row: Rows

    def check(self, y: NDArray, units: Rows) -> None:
        for at, name in enumerate(self.names):
            rest = self.of_row != at
            if not np.ptp(y[rest]):
                raise BiasvarError(
                    f"Without the topic {name!r:.60}, y is constant, so no probe can be learnt for "
                    "it. Give topics that each hold several values of y."
                )
        # The choice leaves out a second topic, unless there are only two.
        sizes = pd.Series(units).groupby(self.of_row).nunique().sort_values()
        if (count := sizes.iloc[: max(len(sizes) - 2, 1)].sum()) < LEAST_UNITS:
            raise BiasvarError(
                f"Leaving topics out gives a probe only {count} separate examples to train on, and "
                f"at least {LEAST_UNITS} are needed. Merge the topic "
                f"{self.names[sizes.index[0]]!r:.60} with another, or drop it."
            )

    def warnings(self, y: NDArray, classes: NDArray | None, units: Rows) -> Iterator[str]:
        if shared := self.shared(units):
            yield (
                f"{shared:,} rows have a copy in another topic, which flatters the probe when "
                "theirs is left out. Keep each example in one topic."
            )
        spread = pd.Series(self.of_row).groupby(y).nunique()
        if classes is not None and len(lone := classes[spread.index[spread == 1]].tolist()):
            yield (
                f"Some classes, such as {lone[0]!r:.60}, are in only one topic, so the probe "
                "can't name them when that is left out. Add examples of them to other topics."
            )

    def shared(self, units: Rows) -> int:
        """How many rows are in a unit that lies in several topics."""
        return int((pd.Series(self.of_row).groupby(units).transform("nunique") > 1).sum())

    def pairs(self) -> list[tuple[Rows, Rows]]:
        """Train and test positions."""
        masks = (self.of_row == at for at in range(len(self.names)))
        return [(np.flatnonzero(~own), np.flatnonzero(own)) for own in masks]


def find_topics(topics: Any, common: Mapping[str, Any], n: int) -> tuple[Topics | None, Any]:
    """Those given, or else the groups if they are few, with what remains as groups."""
    groups = common.get("groups")
    others = [name for name in ("time", "test") if common.get(name) is not None]
    if topics is None:
        if others or groups is None:
            return None, groups
        if not 0 < check_groups(groups, n).max() < MOST_TOPICS:
            return None, groups
        topics, groups = groups, None
    elif others:
        raise BiasvarError(f"topics and {others[0]} both say which rows are tested. Give only one.")
    if (column := check_length(topics, "topics", n)).size != n:
        raise BiasvarError(f"topics has shape {column.shape}. Give one column.")
    codes, names = pd.factorize(column.ravel())
    if not 1 < len(names) <= MOST_TOPICS:
        raise BiasvarError(
            f"There must be 2 to {MOST_TOPICS} topics, not {len(names):,}. For more, use groups= "
            "(--groups), which leaves out a fifth of them at a time."
        )
    found = Topics(tuple(map(str, names)), codes)
    if groups is not None and (shared := found.shared(check_groups(groups, n))):
        raise BiasvarError(
            f"{shared:,} rows are in a group that lies in several topics, so leaving a topic out "
            "would part them. Merge those topics, or leave the groups out."
        )
    return found, groups
