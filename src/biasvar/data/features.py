"""Some rows of X as named columns of numbers, to look for leaks, shifts and hot spots."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.arrays import Mask, Rows
from biasvar.data.dataset import Dataset
from biasvar.data.inputs import as_frame

SAMPLE_ROWS = 2_000  # enough to tell 98% of the target explained from 95%
MOST_FEATURES = 500  # a wider X is an embedding or an image, whose columns mean little alone


@dataclass(frozen=True)
class Features:
    names: list[str]
    values: NDArray[np.float64]
    """`(rows, columns)`. Categories are numbered, and dates are seconds."""
    categories: dict[int, NDArray]
    """The labels of each column that holds categories."""
    dates: frozenset[int]

    @cached_property
    def words(self) -> list[set[str]]:
        return [set(words_of(name)) for name in self.names]

    @cached_property
    def whole(self) -> Mask:
        """The columns without fractions."""
        return np.count_nonzero(np.abs(self.values - np.rint(self.values)) > 0, axis=0) == 0


def words_of(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower())


def sample_of(data: Dataset) -> tuple[Rows, Features | None]:
    """Some of the training rows, in order, and their features."""
    rows = some(np.arange(data.n), SAMPLE_ROWS, np.random.default_rng(0))
    return rows, features_of(data, rows)


def features_of(data: Dataset, rows: Rows) -> Features | None:
    """Those rows' features, or `None` where X is not a table of meaningful columns."""
    if data.anonymous:
        return None
    frames: list[Any] = [as_frame(piece) for piece in data.inputs(rows)]
    if any(frame is None for frame in frames):
        return None
    named = [frame.set_axis(frames[0].columns, axis=1) for frame in frames]
    frame = (pd.concat(named) if len(named) > 1 else named[0]).iloc[:, :MOST_FEATURES]
    names = [name if isinstance(name, str) else f"column {name}" for name in frame.columns]
    if all(kind.kind in "iuf" for kind in frame.dtypes):
        return Features(names, _finite(frame), {}, frozenset())
    values, categories, dates = np.empty(frame.shape), {}, set()
    for j, (_, column) in enumerate(frame.items()):
        if column.dtype.kind in "iuf":
            values[:, j] = _finite(column)
        elif column.dtype.kind == "M":
            values[:, j] = (column - column.min()).dt.total_seconds()
            dates.add(j)
        else:
            codes, labels = pd.factorize(column.astype(str).where(column.notna()), sort=True)
            values[:, j], categories[j] = np.where(codes < 0, np.nan, codes), np.asarray(labels)
            if len(labels) and pd.Series(labels).str.match(r"\d{4}-\d\d-\d\d").all():
                dates.add(j)
    return Features(names, values, categories, frozenset(dates))


def _finite(numbers: Any) -> NDArray[np.float64]:
    values = numbers.to_numpy(float, na_value=np.nan)
    return np.where(np.isinf(values), np.nan, values)


def some(rows: Rows, most: int, rng: np.random.Generator) -> Rows:
    """At most that many of the rows, chosen at random and kept in order."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(rng.choice(len(rows), most, replace=False))]
