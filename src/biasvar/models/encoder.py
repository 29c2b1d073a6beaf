"""Any X as standardized numbers, learnt inside the fit so that nothing leaks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.utils import check_random_state

from biasvar.arrays import Floats
from biasvar.data.inputs import as_frame, count, take
from biasvar.errors import BiasvarError
from biasvar.models import encodings
from biasvar.models.defaults import default_settings
from biasvar.models.encodings import (
    FEW_CATEGORIES,
    LARGEST,
    MOST_ONE_HOT_CELLS,
    Codes,
    Standard,
    TargetMeans,
    Words,
    is_prose,
)
from biasvar.models.standard import columns_of
from biasvar.models.texts import Spelling, Texts

SAMPLE_ROWS = 5_000  # show whether a column has more
DENSE_COLUMNS = 100  # a wider sparse matrix is reduced to this many
MOST_DENSE_CELLS = 3_000_000  # where sparse output is allowed
WORD_COUNTS = {"sublinear_tf": True, "token_pattern": r"\w+|^\W*$"}


def is_plain(X: Any) -> bool:
    """Whether X is a table of moderate numbers with none missing, which any estimator takes."""
    if isinstance(X, pd.DataFrame):
        is_named = X.columns.is_unique and len({type(name) is str for name in X.columns}) == 1
        if not (is_named and all(map(_is_plain_type, X.dtypes))):
            return False
        ends = np.array([X.min(skipna=False).fillna(np.inf), X.max().fillna(np.inf)], float)
    elif type(X) in (np.ndarray, np.memmap) and X.ndim == 2 and _is_plain_type(X.dtype):
        ends = np.array([X.min(), X.max()], float)
    else:
        return False
    return bool((abs(ends) < LARGEST).all())


def _is_plain_type(kind: Any) -> bool:
    return kind.kind in "iuf" and kind != np.float16 and not isinstance(kind, pd.SparseDtype)


def has_many_categories(X: Any) -> bool:
    """Whether one-hot columns for X would be many."""
    if (table := as_frame(take(X, np.arange(0, count(X), count(X) // SAMPLE_ROWS + 1)))) is None:
        return False
    words = (column for _, column in table.items() if not encodings.value_reader(column))
    return any(column.map(str).nunique() > FEW_CATEGORIES for column in words)


class _Part(NamedTuple):
    column: str
    encode: Any
    takes_texts: bool = True
    is_scaled: bool = True
    """Whether what it gives needs no standardizing."""


class Encoder(TransformerMixin, BaseEstimator):
    """Fill in and standardize numbers, and encode categories, dates and text.

    Infinite values count as missing, as do those a billion times their column's usual size. Up to
    60 categories are one-hot. Values that seldom recur are encoded by their spelling.

    Args:
        dense: Keep the columns few, as trees need: a column of more categories becomes the mean
            target of each, and a wide sparse matrix or a column of texts 100 dense columns. With
            `False`, for linear models, every category is one-hot and the output may be sparse.
        random_state: Seeds the reductions, and the folds that keep a row's target from its mean.
    """

    def __init__(self, dense: bool = True, random_state: int | None = None) -> None:
        self.dense = dense
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        with default_settings():
            table, rng = _table(X), check_random_state(self.random_state)
            self.words_ = self.reduction_ = None
            if isinstance(table, pd.DataFrame) and is_corpus(table):
                self.words_ = TfidfVectorizer(**WORD_COUNTS)
                table = self.words_.fit_transform(Texts(table.iloc[:, 0]).series())
            if not sparse.issparse(table):
                return self._fit_columns(table, y, rng)
            if self.dense and table.shape[1] > DENSE_COLUMNS:
                size = min(DENSE_COLUMNS, max(table.shape[0] - 1, 1))
                self.reduction_ = TruncatedSVD(size, n_iter=2, random_state=rng).fit(table)
            return self._reduced(table)

    def transform(self, X: Any) -> Any:
        with default_settings():
            table = _table(X)
            if self.words_:
                table = self.words_.transform(Texts(table.iloc[:, 0]).series())
            return self._reduced(table) if sparse.issparse(table) else self._columns(table)

    def to_sklearn(self, X: Any, y: Any = None) -> Any:
        """An unfitted transformer that encodes tables like X much as this does, without biasvar.

        X must hold only numbers and categories. y tells how to take the mean target.
        """
        if not ((columns := columns_of(X)) and columns.is_whole):
            raise BiasvarError(
                "scikit-learn's own parts read only a pandas frame or an array, of finite numbers "
                "and categories. Turn any dates and texts into those first, or keep the Encoder."
            )
        target = None if y is None else encodings.target_type(y)
        return (columns.dense(target) if self.dense else columns.one_hot()).value

    def _reduced(self, X: Any) -> Any:
        if self.reduction_:
            return self.reduction_.transform(X)
        return X.toarray() if self.dense else X

    def _fit_columns(self, table: Any, y: Any, rng: np.random.RandomState) -> Any:
        self.numbers_, self.parts_, encoded = list[str](), list[_Part](), list[Any]()
        if isinstance(table, pd.DataFrame):
            self.numbers_ = [name for name, kind in table.dtypes.items() if kind.kind in "biuf"]
            others = table.drop(columns=self.numbers_)
            few = np.clip(MOST_ONE_HOT_CELLS // max(others.size, 1), 2, FEW_CATEGORIES)
            targets = None if y is None or others.empty else encodings.standard_targets(y)
            for name, column in others.items():
                if read := encodings.value_reader(column):
                    self.parts_.append(_Part(name, read, takes_texts=False, is_scaled=False))
                    encoded.append(read(column))
                    continue
                for part in self._parts(name, texts := Texts(column), few, targets, rng):
                    self.parts_.append(part)
                    if isinstance(part.encode, TargetMeans) and targets is not None:
                        encoded.append(part.encode.left_out(texts, targets, rng))
                    else:
                        encoded.append(part.encode(texts))
        numbers, scaled = self._blocks(table, encoded)
        self.standard_ = Standard(numbers)
        cells = len(table) * sum(block.shape[1] for block in scaled if sparse.issparse(block))
        self.is_sparse_ = not self.dense and cells > MOST_DENSE_CELLS
        return self._joined(numbers, scaled)

    def _parts(
        self,
        name: str,
        texts: Texts,
        few: int,
        targets: Floats | None,
        rng: np.random.RandomState,
    ) -> Iterator[_Part]:
        words = Words(texts)
        is_seen = words.levels <= few or (not self.dense or targets is not None)
        if is_coded := is_seen and words.is_coded:
            if self.dense and words.levels > few and targets is not None:
                yield _Part(name, TargetMeans(texts, targets), is_scaled=False)
            else:
                yield _Part(name, Codes(texts))
        if words.reader:
            yield _Part(name, words.reader, is_scaled=False)
        elif not is_coded or words.is_spelt:
            yield _Part(name, Spelling(texts, rng))

    def _columns(self, table: Any) -> Any:
        table = _framed(table) if self.numbers_ or self.parts_ else table
        given, encoded = dict(table.items()) if self.parts_ else {}, []
        for part in self.parts_:
            if (column := given.get(part.column)) is None:
                column = pd.Series(None, table.index, object)
            encoded.append(part.encode(Texts(column) if part.takes_texts else column))
        return self._joined(*self._blocks(table, encoded))

    def _blocks(self, table: Any, encoded: list[Any]) -> tuple[Floats, list[Any]]:
        """The numbers to standardize, and the other blocks. `encoded` is what the parts gave."""
        if not (self.numbers_ or self.parts_):
            return np.asarray(table, float), []
        chosen, scaled = table.reindex(columns=self.numbers_), list[Any]()
        if all(kind.kind in "biuf" for kind in chosen.dtypes):
            numbers = [chosen.to_numpy(float, na_value=np.nan)]
        else:
            numbers = [encodings.as_numbers(column) for _, column in chosen.items()]
        for part, block in zip(self.parts_, encoded, strict=True):
            (scaled if part.is_scaled else numbers).append(block)
        return np.hstack(numbers), scaled

    def _joined(self, numbers: Floats, scaled: list[Any]) -> Any:
        blocks: list[Any] = [self.standard_(numbers), *scaled]
        if self.is_sparse_:
            return sparse.hstack([sparse.csr_matrix(block) for block in blocks], "csr")
        return np.hstack([block.toarray() if sparse.issparse(block) else block for block in blocks])


def is_corpus(table: pd.DataFrame) -> bool:
    """Whether it is one column, of texts."""
    if table.shape[1] > 1 or encodings.value_reader(column := table.iloc[:, 0]):
        return False
    return is_prose(texts := Texts(column)) and not encodings.text_reader(texts)


def _framed(table: Any) -> pd.DataFrame:
    frame = pd.DataFrame(table)
    return frame.set_axis(frame.columns.map(str), axis=1)


def _table(X: Any) -> Any:
    """A sparse matrix, an array of floats, or a frame whose columns are named by position."""
    if sparse.issparse(X):
        X = sparse.csr_matrix(X, dtype=np.result_type(X.dtype, np.float32))
        if not (usable := abs(X.data) < LARGEST).all():  # the others count as absent
            X = sparse.csr_matrix((np.where(usable, X.data, 0), X.indices, X.indptr), X.shape)
        return X
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return np.asarray(np.ma.filled(X.astype(float, copy=False), np.nan)).reshape(len(X), -1)
    if isinstance(X, (list, tuple)) and isinstance(X[0], dict):
        return _framed(list(X)).sort_index(axis=1)
    frame = as_frame(X)
    if frame is None:  # rows of several dimensions, or of different lengths
        frame = pd.DataFrame({0: pd.Series(list(map(np.asarray, X)), dtype=object)})
    return frame.set_axis([str(j) for j in range(frame.shape[1])], axis=1)
