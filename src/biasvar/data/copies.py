"""Rows that repeat: copies, which must stay on one side, and repeated measurements."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from biasvar.arrays import Rows
from biasvar.data.dataset import Dataset
from biasvar.data.inputs import as_frame, count, take

CHUNK_CELLS = 2**17  # stays in the processor's cache
CHANCE = 0.05  # equal rows are copies where fewer than this many are expected by chance


@dataclass(frozen=True)
class Repeats:
    """For each training row, a number that it shares with the rows that match it."""

    inputs: Rows
    """Rows with the same X."""
    copies: Rows
    """Rows that are copies of one record."""


def _mix(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return bits ^ (bits >> np.uint64(29))


def _salts(size: int) -> NDArray[np.uint64]:
    return np.random.default_rng(0).integers(2**64, size=size, dtype=np.uint64) | np.uint64(1)


def row_hashes(X: Any) -> NDArray:
    """A 64-bit number for each row, equal where the rows are."""
    if sparse.issparse(X):
        terms = _mix(X.data.astype(float).view(np.uint64)) * _salts(X.shape[1])[X.indices]
        return np.diff(np.concatenate([np.zeros(1, np.uint64), terms.cumsum()])[X.indptr])
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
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


def find_repeats(data: Dataset) -> Repeats:
    n = data.n
    inputs, distinct = pd.factorize(row_hashes(data.X))
    if len(distinct) == n:
        return Repeats(inputs, inputs)
    y = data.y[:n].reshape(n, -1)
    records = pd.factorize(row_hashes(np.column_stack([inputs, y])))[0]
    _, first, sizes = np.unique(records, return_index=True, return_counts=True)
    if len(first) == n or len(first) < 30:  # with so few kinds of row, each has to recur
        return Repeats(inputs, np.arange(n))
    repeated = np.flatnonzero(sizes > 1)
    is_copy = np.zeros(len(first), dtype=bool)
    is_copy[repeated] = n * _chance(take(data.X, first), y[first], repeated) < CHANCE
    return Repeats(inputs, np.where(is_copy[records], first[records], np.arange(n)))


def _chance(X: Any, y: NDArray, asked: Rows) -> NDArray[np.float64]:
    """How likely a new row is to equal each asked one, going by the other distinct rows."""
    frame = as_frame(X.toarray() if sparse.issparse(X) and X.shape[1] <= 100 else X)
    whole = [row_hashes(X)] if frame is None else [c.astype(object) for _, c in frame.items()]
    chance = np.ones(len(asked))
    for column in (*whole, *y.T):
        hashable = column if pd.api.types.is_hashable(next(iter(column))) else column.astype(str)
        codes = pd.factorize(hashable, use_na_sentinel=False)[0]
        chance *= (np.bincount(codes)[codes[asked]] - 1) / (count(X) - 1)
    return chance


def repeated_pairs(repeats: Repeats, rng: np.random.Generator) -> Rows:
    """For each row, another measurement of the same inputs; the row itself where there is none."""
    partner = np.arange(len(repeats.inputs))
    originals = rng.permutation(np.unique(repeats.copies, return_index=True)[1])
    order = originals[np.argsort(repeats.inputs[originals], kind="stable")]
    starts = np.flatnonzero(np.diff(repeats.inputs[order], prepend=-1))
    following = np.roll(order, -1)
    following[np.append(starts[1:], len(order)) - 1] = order[starts]
    partner[order] = following
    return partner
