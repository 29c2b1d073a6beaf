"""Rows that repeat: copies, which must stay on one side, and repeated measurements."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from biasvar.arrays import Floats, Mask, Rows
from biasvar.data.dataset import Dataset
from biasvar.data.hashes import Hashes, column_hashes, row_hashes, salted
from biasvar.data.inputs import as_frame, take
from biasvar.data.neighbours import (
    LEAST_KINDS,
    LEAST_KINDS_IN_CLASS,
    MOST_RELATIVES,
    Neighbours,
    neighbours_of,
)
from biasvar.data.stamps import without_stamps
from biasvar.data.twins import near_copies

CHANCE = 0.05  # equal rows are copies where fewer than this many are expected by chance
LONGEST_CODE = 12  # characters
LARGEST_SHARE = 0.2  # of the rows: a block of more would fill all that a fit holds out


@dataclass(frozen=True, eq=False)
class Repeats:
    """For each training row, a number that it shares with the rows that match it."""

    inputs: Rows
    """Rows with the same X."""
    copies: Rows
    """Rows that are copies or near-copies of one record. The number is that of the first."""
    near: int
    """How many of the rows are only near-copies of an earlier one."""
    neighbours: Neighbours | None

    @property
    def originals(self) -> Rows:
        return np.flatnonzero(self.copies == np.arange(len(self.copies)))


def find_repeats(data: Dataset) -> Repeats:
    content = without_stamps(data)
    contents = pd.factorize(row_hashes(content.X))[0]
    inputs = contents if content is data else pd.factorize(row_hashes(data.X))[0]
    copies = exact = _bounded(_exact_copies(content, contents), data.groups)
    distinct = _firsts(contents)
    near = neighbours_of(content, distinct)
    if near is not None and (families := near_copies(near)) is not None:
        # An input that recurs by chance, or was measured again, is nobody's twin.
        recurs = np.bincount(contents, exact != distinct[contents])[contents] > 0
        copies = _bounded(np.where(recurs, -1 - exact, families[contents]), data.groups)
    return Repeats(inputs, copies, _count(exact) - _count(copies), near)


def _count(copies: Rows) -> int:
    return int(np.count_nonzero(np.bincount(copies)))


def _bounded(families: Rows, groups: Rows | None) -> Rows:
    """Each row's first relative, such that no block is too large to hold out."""
    n, codes = len(families), pd.factorize(families)[0]
    if codes.max() + 1 == n:
        return codes
    if groups is not None:  # rows that would chain many groups into one are ordinary values
        most = max(LARGEST_SHARE * n, 2 * np.bincount(groups).max())
        if np.bincount(joined(codes, groups)).max() > most:
            codes = pd.factorize(codes * n + groups)[0]
    fits = np.bincount(codes)[codes] <= LARGEST_SHARE * n
    return np.where(fits, _firsts(codes)[codes], np.arange(n))


def joined(a: Rows, b: Rows) -> Rows:
    """The finest grouping that keeps both groupings whole."""
    size = len(a) + int(b.max()) + 1
    links = sparse.coo_array((np.ones(len(a), dtype=bool), (a, b + len(a))), shape=(size, size))
    return connected_components(links, directed=False)[1][a].astype(np.intp)


def _firsts(codes: Rows) -> Rows:
    """Where each code first appears, for codes that are numbered in that order."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def _exact_copies(data: Dataset, inputs: Rows) -> Rows:
    n = data.n
    if inputs.max() + 1 == n:
        return inputs
    y = data.y[:n].reshape(n, -1)
    records = pd.factorize(row_hashes(np.column_stack([inputs, y])))[0]
    first, sizes = _firsts(records), np.bincount(records)
    if len(first) == n or len(first) < LEAST_KINDS:
        return np.arange(n)
    X = take(data.X, first)
    rare = _expected([*_undummied(column_hashes(X)), row_hashes(y[first])], sizes) < CHANCE
    # A block of m rows moves the loss by m / sqrt(n) standard errors.
    is_copy = rare & (sizes <= max(2 * np.sqrt(n), MOST_RELATIVES))
    is_copy |= _multiplied(sizes, rare, 0 * first if data.classes is None else data.y[first])
    is_copy &= sizes > 1
    if len(asked := np.flatnonzero(is_copy)):
        is_copy[asked] = ~_plain(take(X, asked)) | (y[first[asked]] % 1).any(axis=1)
    return np.where(is_copy[records], first[records], np.arange(n))


def _undummied(columns: list[Hashes]) -> list[Hashes]:
    """With each run of one-hot columns as the one column that it is."""
    merged: list[Hashes] = []
    for column in salted(columns):
        others = column[column != column[0]]
        is_flag = merged and len(others) and (others == others[0]).all()
        if is_flag and len(pd.unique(merged[-1] + column)) <= len(pd.unique(merged[-1])) + 1:
            column = column + merged.pop()
        merged.append(column)
    return merged


def _expected(columns: list[Hashes], sizes: Rows) -> Floats:
    """How many rows would equal each record by chance, going by the other records.

    Independent columns give one figure. Dependent ones crowd the rows together, which shows in the
    rows that differ from the record in only one column: each might have had its value there.
    """
    columns = salted(columns)
    whole, independent, crowded = sum(columns), float(sizes.sum()), 0.0
    for column in columns:
        values = pd.factorize(column)[0]
        others = np.bincount(values)[values] - 1
        # A value that no other record has can recur as far as the column's other values do.
        share = np.maximum(others, np.mean(others > 0)) / len(sizes)
        independent = independent * share
        if share.any():
            rest = pd.factorize(whole - column)[0]
            crowded = np.maximum(crowded, (np.bincount(rest, sizes)[rest] - sizes) * share)
    return np.maximum(independent, crowded)


def _multiplied(sizes: Rows, rare: Mask, labels: Rows) -> Mask:
    """Where most rare records of a class recur, it was oversampled or pasted as a whole.

    Then its other records of about that frequency are copies too, however coarse or many.
    """
    usual = pd.Series(sizes[rare]).groupby(labels[rare]).agg(["median", "size"]).reindex(labels)
    copied = (usual["median"] >= 2) & (usual["size"] >= LEAST_KINDS_IN_CLASS)
    return (copied & (sizes <= 3 * usual["median"])).to_numpy()


def _plain(X: Any) -> Mask:
    """Rows that say too little to be one record's: a filler throughout, or one coarse value."""
    if sparse.issparse(X):
        filled, fractions = ((M != 0).sum(axis=1) for M in (X, X - X.astype(float).rint()))
        return np.ravel((filled <= 1) & (fractions == 0))
    if (frame := as_frame(X)) is None:
        return np.array([not np.any(row) for row in X])
    numbers = np.nan_to_num(frame.select_dtypes(["number", "bool"]).to_numpy(float, na_value=0))
    numbers = numbers.clip(-1e300, 1e300)  # or rounding overflows
    labels = frame.select_dtypes(exclude=["number", "bool"]).astype(object)
    lengths = labels.map(lambda label: len(str(label))).to_numpy(int) * labels.notna().to_numpy(int)
    filled = np.count_nonzero(numbers, axis=1) + np.count_nonzero(lengths, axis=1)
    one_filler = (numbers == numbers[:, :1]).all(axis=1) & (numbers.shape[1] > lengths.shape[1] + 1)
    coarse = (numbers == numbers.round(2)).all(axis=1) & (lengths <= LONGEST_CODE).all(axis=1)
    return coarse & (one_filler | (filled <= 1))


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
