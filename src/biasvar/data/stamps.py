"""Columns that say which row this is, or when it was written, and not what it holds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from biasvar.arrays import Mask
from biasvar.data.dataset import Dataset
from biasvar.data.features import Features, sample_of
from biasvar.data.hashes import row_hashes
from biasvar.data.inputs import as_frame

ALL_DIFFERENT = 0.98
LONG_NUMBER = 1e5  # a column of nothing smaller holds serial numbers or seconds
TIME_WORDS = {"time", "timestamp", "date", "datetime", "day", "week", "year", "period"}


def row_ids(features: Features, data: Dataset) -> list[int]:
    """The columns that number or name the rows."""
    ids = [j for j in _all_different(features, features.whole) if _is_id(features, j, data.n)]
    if not ids or len(features.values) == data.n or (frame := as_frame(data.X)) is None:
        return ids
    # In a sample of a long table, prices and the ids of customers seldom repeat either.
    return [
        j for j in ids if len(pd.unique(row_hashes(frame.iloc[:, j]))) >= ALL_DIFFERENT * data.n
    ]


def _all_different(features: Features, among: Mask) -> list[int]:
    values = features.values
    columns = map(int, np.flatnonzero(among))
    return [j for j in columns if len(pd.unique(values[:, j])) >= ALL_DIFFERENT * len(values)]


def is_time(features: Features, j: int) -> bool:
    """By its type or its name."""
    return j in features.dates or bool(features.words[j] & TIME_WORDS)


def _is_id(features: Features, j: int, n: int) -> bool:
    column = features.values[:, j]
    if j in features.dates:
        return False
    if j in features.categories:  # with spaces it is free text
        return not any(" " in label for label in features.categories[j][:50])
    steps = np.diff(np.unique(column))
    step = 1 if (steps % steps.min()).any() else steps.min()
    counts = np.ptp(column) < 1.5 * n * step
    return "id" in features.words[j] or bool(counts or all(np.diff(column) > 0))


def _stamps(features: Features, data: Dataset) -> list[int]:
    """Row ids, and times, sorted values and long numbers that differ in every row."""
    values = features.values
    among = np.array([is_time(features, j) for j in range(values.shape[1])])
    among |= (np.diff(values, axis=0) >= 0).all(axis=0) | (values >= LONG_NUMBER).all(axis=0)
    among[list(features.categories.keys() - features.dates)] = False
    return sorted({*row_ids(features, data), *_all_different(features, among)})


def without_stamps(data: Dataset) -> Dataset:
    """The rows' content, in which a record that was entered twice is the same both times.

    Where time is declared, the same content on another day is another row.
    """
    features = sample_of(data)[1]
    if features is None or data.time is not None:
        return data
    dropped = _stamps(features, data)
    if len(dropped) in (0, len(features.names)):
        return data
    X, X_test = (without_columns(part, dropped) for part in (data.X, data.X_test))
    return replace(data, X=X, X_test=X_test)


def without_columns(X: Any, columns: Sequence[int]) -> Any:
    frame = as_frame(X) if X is not None and columns else None
    return X if frame is None else frame.iloc[:, np.delete(np.arange(frame.shape[1]), columns)]
