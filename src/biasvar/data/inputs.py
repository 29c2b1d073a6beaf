"""X in its many types: count its rows, take some by position, and see it as a table."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import _safe_indexing

from biasvar.arrays import Rows
from biasvar.data.limits import MOST_COLUMNS, MOST_ROWS
from biasvar.data.positions import LEADS_HERE, has_paths, is_store
from biasvar.errors import BiasvarError


def check_inputs(X: Any, name: str = "X") -> Any:
    """X in a form whose rows can be taken, without a copy wherever it already is one."""
    if X is None or is_store(X):
        what = "None" if X is None else f"a {type(X).__name__}, whose rows only you can load"
        raise BiasvarError(f"{name} is {what}, so the model must be a Recipe. {LEADS_HERE}")
    is_list = hasattr(X, "__len__") and not isinstance(X, (str, bytes, dict))
    if not (is_list or getattr(X, "shape", None)):  # a sparse DOK array is a dict with a shape
        raise BiasvarError(
            f"{name} is a {type(X).__name__}. Give an array, a sparse matrix, a list, or a pandas "
            "or polars frame, with one row for each example."
        )
    shape: tuple[int, ...] = getattr(X, "shape", None) or (len(X),)
    if shape[0] > MOST_ROWS:
        raise BiasvarError(
            f"{name} has {shape[0]:,} rows; the most is {MOST_ROWS:,}. Use a random sample."
        )
    if sparse.issparse(X):
        return X.tocsr()
    if len(shape) == 2 and not 0 < shape[1] <= MOST_COLUMNS:
        raise BiasvarError(
            f"{name} has {shape[1]:,} columns; give from 1 to {MOST_COLUMNS:,}, or a sparse matrix."
        )
    return X


def count(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def width(X: Any) -> int | None:
    """The number of columns, where X is a table that says."""
    shape: Any = getattr(X, "shape", ())
    return int(shape[1]) if len(shape) == 2 else None


def take(X: Any, rows: Rows) -> Any:
    """A copy of those rows, in the type of X."""
    if type(X) is np.ndarray:
        return X.take(rows, axis=0) if X.flags.c_contiguous else X[rows]
    return X.take(rows) if isinstance(X, (pd.DataFrame, pd.Series)) else _safe_indexing(X, rows)


def stacked(pieces: Sequence[Any]) -> Any:
    """One under another, in the type of the first."""
    first = pieces[0]
    if isinstance(first, pd.DataFrame):
        frame = pd.concat([pd.DataFrame(one).set_axis(first.columns, axis=1) for one in pieces])
        categories = first.select_dtypes("category").columns  # concat drops them where they differ
        return frame.astype(dict.fromkeys(categories, "category")).reset_index(drop=True)
    if isinstance(first, pd.Series):
        return pd.concat(pieces, ignore_index=True)
    if hasattr(first, "vstack"):  # polars
        return reduce(type(first).vstack, pieces)
    if isinstance(first, (list, tuple)):
        return [row for piece in pieces for row in piece]
    return sparse.vstack(pieces, "csr") if sparse.issparse(first) else np.concatenate(pieces)


def take_columns(X: Any, columns: Rows | None) -> Any:
    """Those columns by position, or all for `None`."""
    return X if columns is None else _safe_indexing(X, columns, axis=1)


def names_files(X: Any) -> bool:
    """Whether its rows stand for files."""
    is_flat = not sparse.issparse(X) and len(getattr(X, "shape", ())) < 3
    return is_flat and has_paths(as_frame(take(X, np.arange(min(count(X), 20)))))


def as_frame(X: Any) -> pd.DataFrame | None:
    """X as a pandas frame, for looking at its columns; `None` where it isn't a table."""
    if isinstance(X, (pd.DataFrame, pd.Series)):
        return pd.DataFrame(X).reset_index(drop=True)
    if hasattr(X, "get_columns"):  # polars; its to_pandas needs pyarrow
        return pd.DataFrame({column.name: column.to_numpy() for column in X.get_columns()})
    if sparse.issparse(X):
        return None
    if isinstance(X, dict):  # skorch's SliceDict, an array for each of a module's arguments
        blocks = (pd.DataFrame(np.asarray(part).reshape(len(part), -1)) for part in X.values())
        return pd.concat(blocks, axis=1, ignore_index=True)
    if isinstance(X, (list, tuple)):
        if isinstance(X[0], (str, dict)):
            return pd.DataFrame(list(X))
        depth = np.asarray(X[0], dtype=object).ndim
        is_table = depth == 0 or (depth == 1 and len({len(row) for row in X}) == 1)
        return pd.DataFrame(list(X)) if is_table else None
    array = np.asarray(X)
    return pd.DataFrame(array, copy=False).infer_objects() if array.ndim <= 2 else None
