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
from biasvar.data.inputs import as_frame

ALL_DIFFERENT = 0.98
TIME_WORDS = {"time", "timestamp", "date", "datetime", "day", "week", "year", "period"}


def row_ids(features: Features, n: int) -> list[int]:
    """The columns that number or name the rows of a table of `n`."""
    return [j for j in _all_different(features, features.whole) if _is_id(features, j, n)]


def _all_different(features: Features, among: Mask) -> list[int]:
    values = features.values
    columns = map(int, np.flatnonzero(among))
    return [j for j in columns if len(pd.unique(values[:, j])) >= ALL_DIFFERENT * len(values)]


def is_time(features: Features, j: int) -> bool:
    """By its type or its name."""
    return j in features.dates or bool(features.words[j] & TIME_WORDS)


def _is_text(features: Features, j: int) -> bool:
    return any(" " in label for label in features.categories.get(j, ())[:50])


def _is_id(features: Features, j: int, n: int) -> bool:
    column = features.values[:, j]
    if j in features.dates or j in features.categories:
        return j not in features.dates and not _is_text(features, j)
    return "id" in features.words[j] or bool(np.ptp(column) < 1.5 * n or all(np.diff(column) > 0))


def _stamps(features: Features) -> list[int]:
    """Codes, whole numbers, times and sorted values that differ in every row."""
    among = features.whole | (np.diff(features.values, axis=0) >= 0).all(axis=0)
    among |= [is_time(features, j) for j in range(len(among))]
    columns = _all_different(features, among)
    return [j for j in columns if j in features.dates or not _is_text(features, j)]


def without_stamps(data: Dataset) -> Dataset:
    """The rows' content, in which a record that was entered twice is the same both times.

    Where time is declared, the same content on another day is another row.
    """
    features = sample_of(data)[1]
    if features is None or data.time is not None:
        return data
    dropped = _stamps(features)
    if len(dropped) in (0, len(features.names)):
        return data
    X, X_test = (without_columns(part, dropped) for part in (data.X, data.X_test))
    return replace(data, X=X, X_test=X_test)


def without_columns(X: Any, columns: Sequence[int]) -> Any:
    frame = as_frame(X) if X is not None and columns else None
    return X if frame is None else frame.iloc[:, np.delete(np.arange(frame.shape[1]), columns)]
