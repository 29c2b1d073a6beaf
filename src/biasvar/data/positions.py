"""Rows that are only positions in the user's own store, and the targets that go with them."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from biasvar.arrays import Rows
from biasvar.data.columns import dense
from biasvar.data.limits import MOST_CLASSES
from biasvar.data.tensors import as_array
from biasvar.errors import BiasvarError

LEADS_HERE = (
    "Write a function train(rows, seed) that trains a new model on those positions and returns "
    "predict(rows), and call diagnose(biasvar.Recipe(train), None, y, budget=10)."
)
STORES = {"Dataset", "DataLoader", "DatasetV2", "IterableDataset", "PyDataset", "DatasetDict"}
FILE = r"(?:[^/\\]*[/\\].*|\S+)\.[A-Za-z][A-Za-z0-9]{1,4}"
ROWS_A_CLASS = 4  # with fewer on average, whole numbers are quantities


def is_store(X: Any) -> bool:
    """Whether it is a `Dataset` or a loader of torch, TensorFlow, Keras or Hugging Face."""
    packages = ("torch.", "tensorflow.", "keras.", "datasets.")
    return any(k.__name__ in STORES and k.__module__.startswith(packages) for k in type(X).__mro__)


def are_positions(X: Any) -> bool:
    is_list = isinstance(X, (list, tuple, range)) and all(
        isinstance(x, int | np.integer) for x in X
    )
    if is_list or not (shape := getattr(X, "shape", ())) or shape[1:] not in ((), (1,)):
        return is_list
    array = as_array(X)
    return array.dtype.kind in "iu" and (array.ndim == 1 or len(np.unique(array)) == len(array))


def has_paths(frame: pd.DataFrame | None) -> bool:
    """Whether a column of these first rows names files, whose folders often give the class away."""
    columns = () if frame is None else frame.select_dtypes(exclude=["number", "bool"]).items()
    return any(column.map(str).str.fullmatch(FILE).all() for _, column in columns)


def as_positions(X: Any, y: Any = None, first: int = 0) -> Rows:
    """Without X, those of y's rows, counted on from `first`."""
    if X is None and hasattr(y, "__len__"):
        return first + np.arange(len(y))
    if not are_positions(X):
        what = "X and y are None" if X is None else f"X is a {type(X).__name__}"
        raise BiasvarError(f"A Recipe takes positions, but {what}. Give whole numbers.")
    return as_array(X).astype(np.intp).ravel()


def plain_targets(y: Any) -> Any:
    """Tensors as arrays, and one-hot rows as their classes."""
    if y is None or isinstance(y, (pd.Series, str)):
        return y
    try:
        array = as_array(dense(y))
        len(array)
    except (TypeError, ValueError):
        raise BiasvarError(
            f"y is a {type(y).__name__} that makes no array. Give a target, or equally many, for "
            "each position."
        ) from None
    if array.ndim == 2 and array.shape[1] > 1 and _is_of_flags(array):
        return array.argmax(axis=1) if (array.sum(axis=1) == 1).all() else array
    return y if isinstance(y, pd.DataFrame) else array


def may_be_classes(y: Any) -> bool:
    """Whole numbers may, however many there are. Only a model's outputs can tell."""
    if (array := np.asarray(y)).size > len(array):
        return _is_of_flags(array)
    column = pd.Series(array.ravel()).infer_objects()
    if column.dtype.kind not in "iuf":
        return True
    return bool(
        column.nunique() <= min(len(column) / ROWS_A_CLASS, MOST_CLASSES) and not (column % 1).any()
    )


def _is_of_flags(array: Any) -> bool:
    return bool(((array == 0) | (array == 1)).all())
