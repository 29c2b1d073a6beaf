"""Checks of the columns that stand beside X: targets, weights, groups and time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from biasvar.data.limits import MOST_CLASSES, MOST_LABEL_CELLS
from biasvar.errors import BiasvarError


def check_length(column: Any, name: str, n: int, beside: str = "X") -> NDArray:
    """The column as an array with one entry for each row, taken by position."""
    if column is None or isinstance(column, str) or sparse.issparse(column):
        raise BiasvarError(
            f"{name} is {column!r:.40}. Give its values, one for each row, as an array or series."
        )
    # As objects, a list's None and NaN stay missing rather than becoming the text "nan".
    array = np.asarray(column, dtype=object if isinstance(column, (list, tuple)) else None)
    if array.ndim == 0 or len(array) != n:
        length = len(array) if array.ndim else 1
        raise BiasvarError(
            f"{name} has {length:,} values, but {beside} has {n:,} rows. They must match."
        )
    _refuse(pd.isna(array), name, "missing")
    return array


def _refuse(bad: NDArray[np.bool_], name: str, what: str) -> None:
    rows = np.flatnonzero(bad.reshape(len(bad), -1).any(axis=1))
    if len(rows):
        s = "s" * (len(rows) > 1)
        listed = ", ".join(map(str, rows[:5])) + ", ..." * (len(rows) > 5)
        raise BiasvarError(
            f"{name} has {len(rows):,} {what} value{s} (row{s} {listed}). "
            "Drop those rows or fill them in."
        )


def _flat(array: NDArray, name: str, fix: str = "Give one column.") -> NDArray:
    if array.size != len(array):
        raise BiasvarError(f"{name} has shape {array.shape}. {fix}")
    return array.reshape(-1)


def check_numbers(array: NDArray, name: str, fix: str) -> NDArray[np.floating]:
    try:
        numbers = array if array.dtype == np.float32 else array.astype(float)
    except (TypeError, ValueError) as error:
        raise BiasvarError(f"{name} must be numbers ({error}). {fix}") from None
    _refuse(np.isinf(numbers), name, "infinite")
    _refuse(np.isnan(numbers), name, "missing")
    return numbers


def check_values(ys: Mapping[str, NDArray]) -> NDArray[np.floating]:
    """A regression target, `(rows,)` or `(rows, outputs)`, with any test rows after the rest."""
    fix = "For classes, use a classifier with loss='brier', 'log' or 'zero_one'."
    parts = [check_numbers(y, name, fix).reshape(len(y), -1) for name, y in ys.items()]
    if len({part.shape[1] for part in parts}) > 1:
        raise BiasvarError("y and the test y have different numbers of columns. They must match.")
    if (parts[0] == parts[0][0]).all():
        raise BiasvarError(
            f"y is constant ({parts[0][0, 0]:g}), so there is nothing to learn. Check the target."
        )
    y = np.concatenate(parts)
    return y[:, 0] if y.shape[1] == 1 else y


def dense(y: Any) -> Any:
    """A sparse matrix of labels as an array. Anything else stays as it is."""
    if not sparse.issparse(y):
        return y
    if np.prod(y.shape, dtype=float) > MOST_LABEL_CELLS:
        raise BiasvarError(
            f"y has shape {y.shape}, and the most is {MOST_LABEL_CELLS:,} cells. Keep the "
            "commonest labels, or a sample of the rows."
        )
    return y.toarray()


def output_names(names: Sequence[Any] | None, outputs: int) -> pd.Index:
    """Those of y's columns, or else their positions."""
    given = pd.Index(list(range(outputs) if names is None else names), tupleize_cols=False)
    return (given if given.dtype.kind == "i" else given.map(str)).rename("output")


def has_several_labels(y: NDArray) -> bool:
    """Of the target of a classifier."""
    return y.ndim == 2 and y.shape[1] > 1


def check_label_sets(ys: Mapping[str, NDArray]) -> NDArray[np.floating]:
    """Several labels a row, as `(rows, labels)` of 0 and 1."""
    for name, y in ys.items():
        if (others := y[(y != 0) & (y != 1)]).size:
            raise BiasvarError(
                f"{name} has several columns for a classifier, so each must say by 0 or 1 whether "
                f"a row has that label, but one holds {others.tolist()[0]!r:.40}. Study a column "
                "of other classes on its own; for lists of labels, use MultiLabelBinarizer."
            )
    if (labels := (y := check_values(ys)).shape[1]) > MOST_CLASSES:
        raise BiasvarError(
            f"y has {labels:,} labels, and the most is {MOST_CLASSES:,}. Keep the commonest."
        )
    return y


def check_labels(ys: Mapping[str, NDArray]) -> tuple[NDArray[np.intp], NDArray]:
    """Each row's position in the sorted labels, and those labels."""
    fix = "Give one column of labels; for several labels a row, use MultiLabelBinarizer."
    parts = [_flat(y, name, fix) for name, y in ys.items()]
    if isinstance(parts[0][0], (list, set, frozenset, np.ndarray)):
        raise BiasvarError(f"y holds a {type(parts[0][0]).__name__} in each row. {fix}")
    column = pd.concat([pd.Series(part) for part in parts]).infer_objects()
    if pd.api.types.infer_dtype(column) in ("mixed", "mixed-integer"):
        raise BiasvarError("The class labels mix text and numbers. Give them all in one type.")
    codes, uniques = pd.factorize(column, sort=True)
    labels, n = np.asarray(uniques), len(parts[0])
    if labels.dtype.kind == "f":
        _refuse(np.isinf(labels)[codes], "y", "infinite")
    seen = len(np.unique(codes[:n]))
    if seen < 2:
        raise BiasvarError(
            f"y is constant ({labels[codes[0]]}), so there is nothing to learn. Check the target."
        )
    if seen > MOST_CLASSES or seen > max(n / 2, 20):
        raise BiasvarError(
            f"y has {seen:,} classes in {n:,} rows, so it looks like an id or a quantity. Classes "
            f"must repeat, and the most is {MOST_CLASSES:,}. Choose another target, or a regressor."
        )
    if labels.dtype.kind == "f" and (labels % 1).any():
        raise BiasvarError(
            f"y holds fractions such as {labels[labels % 1 != 0][0]:g}, but the model or loss is "
            "for classes. Use a regressor with loss='squared', or give the labels as text."
        )
    return codes, labels


def check_weights(weights: Any, n: int) -> NDArray[np.float64]:
    name = "sample_weight"
    array = check_numbers(
        _flat(check_length(weights, name, n), name), name, "Give 0 or more per row."
    )
    _refuse(array < 0, name, "negative")
    if np.count_nonzero(array) < min(n, 10):
        raise BiasvarError("Fewer than 10 rows have a weight above 0. Check sample_weight.")
    return array.astype(float)


def check_groups(groups: Any, n: int) -> NDArray[np.intp]:
    return pd.factorize(_flat(check_length(groups, "groups", n), "groups"))[0]


def check_time(time: Any, n: int) -> tuple[NDArray[np.intp], pd.Index]:
    """The rank of each row's time, and the distinct times."""
    column = pd.Series(_flat(check_length(time, "time", n), "time")).infer_objects()
    if pd.api.types.is_string_dtype(column):
        try:
            column = pd.to_datetime(column, format="ISO8601", utc=True)
        except ValueError:
            raise BiasvarError(
                f"time holds text such as {column.iloc[0]!r}, whose order is not certain. Give "
                "numbers, datetimes, or dates written as 2024-01-31."
            ) from None
    if (kind := pd.api.types.infer_dtype(column)) in ("date", "datetime"):  # in any time zones
        column = pd.to_datetime(column, utc=kind == "datetime")
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    return pd.factorize(column, sort=True)
