"""Rows as 64-bit numbers, which are equal where the rows are."""

from __future__ import annotations

from typing import Any

import joblib
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from biasvar.data.inputs import as_frame

CHUNK_CELLS = 2**17  # stays in the processor's cache
MOST_PARTS = 64

Hashes = NDArray[np.uint64]


def _mix(bits: Hashes) -> Hashes:
    bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return bits ^ (bits >> np.uint64(29))


def _salts(size: int) -> Hashes:
    return np.random.default_rng(0).integers(2**64, size=size, dtype=np.uint64) | np.uint64(1)


def _holds_numbers(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.dtype.kind in "biuf"


def row_hashes(X: Any) -> Hashes:
    if sparse.issparse(X):
        terms = _mix(X.data.astype(float).view(np.uint64)) * _salts(X.shape[1])[X.indices]
        return np.diff(np.concatenate([np.zeros(1, np.uint64), terms.cumsum()])[X.indptr])
    if _holds_numbers(X):
        salts = _salts(X[0].size)
        chunks = np.array_split(X, min(X.size // CHUNK_CELLS + 1, len(X)))
        floats = (np.asarray(c, dtype=float).reshape(len(c), -1) for c in chunks)
        return np.concatenate([_mix(c.view(np.uint64)) @ salts for c in floats])
    frame = as_frame(X)
    if frame is None:
        return np.array([int(joblib.hash(np.asarray(row))[:15], 16) for row in X], np.uint64)
    try:
        return pd.util.hash_pandas_object(frame, index=False).to_numpy()
    except TypeError:  # cells that hold lists
        return pd.util.hash_pandas_object(frame.astype(str), index=False).to_numpy()


def column_hashes(X: Any) -> list[Hashes]:
    """Those of each column. Where there are many, neighbouring columns count as one."""
    if _holds_numbers(X):
        table = X.reshape(len(X), -1)
    elif (table := X if sparse.issparse(X) else as_frame(X)) is None:
        return [row_hashes(X)]
    step, cells = -(-table.shape[1] // MOST_PARTS), getattr(table, "iloc", table)
    return [row_hashes(cells[:, j : j + step]) for j in range(0, table.shape[1], step)]


def salted(columns: list[Hashes]) -> list[Hashes]:
    """Such that a sum over any of the columns is a hash of those."""
    return [_mix(c * salt + salt) for c, salt in zip(columns, _salts(len(columns)), strict=True)]
