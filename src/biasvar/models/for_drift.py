"""The changes that rows which drift may call for. Each can wrap any model.

Recent rows are always tried, and the others where the shift or their gain is over 3% of the loss.
Other families then get the one that helped most. The `new_rows` of `retrain` are the fewest of a
sixteenth, a quarter or all of those at hand that gains 85% of what all do.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from biasvar.data.dataset import Dataset
from biasvar.data.features import sample_of
from biasvar.data.learner import Learner
from biasvar.models.averages import unsaid_task
from biasvar.models.candidate import Candidate
from biasvar.models.drift import Fading, Recent, Timed, Trend

HALF_LIVES = (0.2, 0.06)
PIECES = 6
TREND_FITS = 3  # of the model: on each half to find the trend, and then on all that it leaves
LEAST_TIMES = 10  # distinct values of a column that tells the time


@dataclass(frozen=True, eq=False)
class Wrapping:
    kind: str
    words: str
    """Such as `fit only the latest 25% of the rows`."""
    wrapper: type
    keywords: dict[str, Any]

    def around(self, candidate: Candidate) -> Candidate:
        trainings = TREND_FITS if self.wrapper is Trend else 1
        wrapped = replace(candidate.inside(self.wrapper, **self.keywords), trainings=trainings)
        if not candidate.same_family:
            return replace(wrapped, description=f"{candidate.description}, and {self.words}")
        description = f"{self.words[0].upper()}{self.words[1:]}: {self.wrapper.__name__}"
        return replace(wrapped, kind=self.kind, description=description)


def recent(learner: Learner, data: Dataset, share: float) -> Wrapping:
    words = f"fit only the latest {share:.0%} of the rows"
    return Wrapping("recent_rows", words, Recent, {"share": share} | unsaid_task(learner, data))


def wrappings(learner: Learner, data: Dataset, ahead: float) -> Iterator[Wrapping]:
    """`ahead` is how far the tested rows lie past the training rows, as a share of those."""
    unsaid = unsaid_task(learner, data)
    for life in HALF_LIVES if learner.weight_keyword else ():
        words = f"halve the weights with every {life:.0%} of the rows back"
        yield Wrapping("fading_weights", words, Fading, {"half_life": life} | unsaid)
    if data.pairwise or learner.takes_positions:  # a recipe gets no other targets than its own
        return
    is_table = isinstance(data.X, (pd.DataFrame, np.ndarray)) and data.X.ndim == 2
    column = _time_column(data) if is_table and not data.anonymous else None
    if column is None and is_table and not data.anonymous:
        yield Wrapping("trend", "add the time as a feature", Timed, unsaid)
    if data.model_classes is not None:
        return
    when: dict[str, Any] = (
        {"ahead": float(f"{ahead:.2g}")} if column is None else {"column": column}
    )
    under = "under the model" if column is None else f"in {column!r} under the model"
    yield Wrapping("trend", f"put a straight trend {under}", Trend, when)
    yield Wrapping("trend", f"put a bending trend {under}", Trend, when | {"pieces": PIECES})
    if data.y.min() >= 0:
        yield Wrapping("trend", f"put a growth factor {under}", Trend, when | {"multiply": True})
    if column is not None:
        yield Wrapping("trend", f"put a straight trend {under}", Trend, when | {"hide": False})


def _time_column(data: Dataset) -> Any:
    """The name or position of a column of numbers or dates that rises with the time."""
    rows, features = sample_of(data)
    if features is None or data.time is None:
        return None
    values = features.values[np.argsort(data.time[rows], kind="stable")]
    for j in np.flatnonzero((np.diff(values, axis=0) >= 0).all(axis=0)):
        if j not in features.categories and len(np.unique(values[:, j])) >= LEAST_TIMES:
            return data.X.columns.tolist()[j] if isinstance(data.X, pd.DataFrame) else int(j)
    return None
