"""A column of texts, held as its distinct values, and the encoding of how those are spelt."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.utils.extmath import randomized_svd

from biasvar.arrays import Floats, Rows

SPELLING_ROWS = 10_000  # show how a column is spelt
SPELLING_COLUMNS = 30
RUN_BITS, CHUNK_LETTERS = 20, 1_000_000  # of a run's hash; and the letters to hash at once
MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio


class Texts:
    """Each row is `levels[at]`. A missing value is the empty text."""

    def __init__(self, column: pd.Series) -> None:
        is_listed = isinstance(column.dtype, pd.CategoricalDtype)
        if not is_listed and infer_dtype(column) != "string":  # 1 and 1.0 are two texts
            column = column.astype(object).map(_text, na_action="ignore")
        at, distinct = pd.factorize(column.array)
        found = [*map(_text, distinct.tolist()), *[""] * bool((at < 0).any())]
        self.levels = sorted(set(found))
        self.at = positions(found, numbered(self.levels))[at]

    def series(self, rows: Rows | slice = slice(None)) -> pd.Series:
        return pd.Series(np.array(self.levels, dtype=object)[self.at[rows]], dtype=object)


def _text(cell: object) -> str:
    """An object that prints only its address is refused: a model on that would see nothing."""
    if not isinstance(cell, str) and " at 0x" in str(cell):
        raise TypeError(f"X holds objects that only your model can read: {type(cell).__name__}")
    return str(cell)


def numbered(levels: Sequence[str]) -> dict[str, int]:
    return {level: i for i, level in enumerate(levels)}


def positions(texts: Sequence[str], known: dict[str, int]) -> Rows:
    """-1 for one that is not known."""
    return np.array([known.get(text, -1) for text in texts], dtype=np.intp)


class Spelling:
    """30 columns in which texts that share runs of letters lie close. Their variances sum to 1."""

    def __init__(self, texts: Texts, rng: np.random.RandomState) -> None:
        some = texts.at[:: len(texts.at) // SPELLING_ROWS + 1]
        distinct, at = np.unique(some, return_inverse=True)
        counts = letter_runs([texts.levels[i] for i in distinct])
        self.runs = np.union1d(counts.indices, [0])
        self.weighing = TfidfTransformer()
        weighed = self.weighing.fit_transform(self._known(counts)[at])
        size = min(SPELLING_COLUMNS, *weighed.shape)
        self.axes = randomized_svd(weighed, size, n_iter=2, random_state=rng)[2].T
        self.axes = self.axes / (np.sqrt((weighed @ self.axes).var(axis=0).sum()) or 1)

    def _known(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        return counts[:, self.runs]

    def __call__(self, texts: Texts) -> Floats:
        weighed = self.weighing.transform(self._known(letter_runs(texts.levels)))
        return (weighed @ self.axes).astype(float)[texts.at]


def letter_runs(texts: Sequence[str]) -> sparse.csr_matrix:
    """How often each text has each run of three or four letters of a word, by the run's hash.

    A space before and after each word counts as a letter.
    """
    padded = [f" {' '.join(text.lower().split())} " for text in texts]
    lengths = np.array([len(text) for text in padded])
    cuts = np.flatnonzero(np.diff(lengths.cumsum() // CHUNK_LETTERS)) + 1
    chunks = map(slice, [0, *cuts], [*cuts, len(texts)])
    return sparse.vstack([_runs("".join(padded[one]), lengths[one]) for one in chunks], "csr")


def _runs(joined: str, lengths: NDArray[np.intp]) -> sparse.csr_matrix:
    letters = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.uint32)
    owners, is_letter = np.repeat(np.arange(len(lengths)), lengths), letters != ord(" ")
    hashes, is_run = (letters[:-1] * MIXER + letters[1:]) * MIXER, np.ones(len(letters), bool)
    rows, columns = [], []
    for last in (2, 3):
        hashes = (hashes[:-1] + letters[last:]) * MIXER
        is_run = is_run[: len(hashes)] & is_letter[last - 1 : -1]
        rows.append(owners[: len(hashes)][is_run])
        columns.append(hashes[is_run] >> np.uint64(64 - RUN_BITS))
    at = np.hstack(rows), np.hstack(columns).astype(np.intp)
    return sparse.csr_matrix((np.ones(len(at[0]), np.float32), at), (len(lengths), 2**RUN_BITS))
