"""Ways to turn one kind of column into finite numbers. Each learns from the rows it is built on."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype
from pandas.tseries.api import guess_datetime_format
from scipy import sparse

from biasvar.arrays import Floats
from biasvar.models.texts import Texts, numbered, positions

LARGEST = 1e19  # trees compute in float32, which can't hold the square of more
FEW_CATEGORIES = 60  # each of so many gets a dense column
MOST_ONE_HOT_CELLS = 50_000_000  # on a long table, "few" is fewer
# Shares of the rows whose value occurs once, which is about the chance that a new row's is new.
OFTEN_NEW, HARDLY_RECURS = 0.25, 0.9
NAME_WORDS = 2  # a value with more on average is a text, whose words count even if it recurs
FAR = 1e9  # times a column's usual size: beside such a value, float32 keeps no digit of the others
USUAL_ROWS = 1_000  # show a column's usual size
MOST_ENTRIES = 2_000  # of a cell that holds a vector
FOLDS, PRIOR_ROWS = 5, 2  # of a code's mean target, which is shrunk as if by that many average rows
TARGET_COLUMNS, MOST_LABELS = 10, 20  # whole numbers with more values than that are no classes


class Standard:
    """Standardize columns. What is missing, infinite or `FAR` gets the mean, and a flag."""

    def __init__(self, X: Floats) -> None:
        sizes = np.ma.masked_equal(np.ma.masked_invalid(abs(X[:: len(X) // USUAL_ROWS + 1])), 0)
        most = np.finfo(float).max / FAR / 2
        usual = np.ma.median(sizes.clip(1, most), axis=0).filled(most) if X.size else np.ones(0)
        self.reach = FAR * usual
        known = abs(X) < self.reach
        self.flagged = ~known.all(axis=0)
        Z = np.where(known, X, 0)
        self.unit = _or_one(np.maximum(Z.max(axis=0), -Z.min(axis=0)))  # or squares may overflow
        Z /= self.unit
        self.mean = Z.sum(axis=0) / _or_one(known.sum(axis=0))
        Z -= self.mean
        Z *= known
        scale = np.sqrt(np.einsum("rc,rc->c", Z, Z) / len(Z))
        self.scale = np.where(scale > 1e-13, scale, 1)  # the rest is rounding
        flags = ~known[:, self.flagged]
        self.flag_mean, self.flag_scale = flags.mean(axis=0), _or_one(flags.std(axis=0))

    def __call__(self, X: Floats) -> Floats:
        known = abs(X) < self.reach
        with np.errstate(over="ignore"):
            Z = (np.where(known, X, 0) / self.unit - self.mean) * known / self.scale
        flags = (~known[:, self.flagged] - self.flag_mean) / self.flag_scale
        return np.hstack([Z.clip(-FAR, FAR, out=Z), flags])


def _or_one(values: NDArray) -> NDArray:
    return np.where(values, values, 1)


class Words:
    """How a column of texts is best read."""

    def __init__(self, texts: Texts) -> None:
        self.levels, counts = len(texts.levels), np.bincount(texts.at)
        is_many, once = self.levels > FEW_CATEGORIES, (counts == 1).sum() / len(texts.at)
        self.is_coded = not (is_many and once > HARDLY_RECURS)
        """Whether its values recur, as categories do."""
        self.reader = text_reader(texts) if is_many or once > OFTEN_NEW else None
        self.is_spelt = is_many and (once > OFTEN_NEW or is_prose(texts))
        """Whether their letters count too."""


def is_prose(texts: Texts) -> bool:
    first = texts.at[:USUAL_ROWS]
    return sum(len(texts.levels[i].split()) for i in first) > NAME_WORDS * len(first)


class Codes:
    """A column for each value. A new value is in none."""

    def __init__(self, texts: Texts) -> None:
        self.levels = numbered(texts.levels)

    def __call__(self, texts: Texts) -> sparse.csr_matrix:
        at = positions(texts.levels, self.levels)[texts.at]
        starts = np.append(0, np.cumsum(is_known := at >= 0))
        ones = np.ones(starts[-1]), at[is_known], starts
        return sparse.csr_matrix(ones, shape=(len(at), len(self.levels)))


class TargetMeans:
    """Each code's mean target: a few columns that a tree can split, however many the codes."""

    def __init__(self, texts: Texts, targets: Floats) -> None:
        self.codes = Codes(texts)
        self.means = _means(self.codes(texts), targets)

    def __call__(self, texts: Texts) -> Floats:
        return self.codes(texts) @ self.means

    def left_out(self, texts: Texts, targets: Floats, rng: np.random.RandomState) -> Floats:
        """For the training rows, each from other rows. Or a model would trust them too much."""
        codes, folds = self.codes(texts), rng.permutation(len(targets)) % FOLDS
        means = np.empty(targets.shape)
        for held in (folds == fold for fold in range(FOLDS)):
            means[held] = codes[held] @ _means(codes[~held], targets[~held])
        return means


class Read:
    """Texts that spell numbers or dates. Each distinct one is read once."""

    def __init__(self, reader: Any) -> None:
        self.reader = reader

    def __call__(self, texts: Texts) -> Floats:
        return self.reader(pd.Series(texts.levels, dtype=object))[texts.at]


def _means(codes: sparse.csr_matrix, targets: Floats) -> Floats:
    return (codes.T @ targets) / (codes.getnnz(axis=0)[:, None] + PRIOR_ROWS)


def target_type(y: Any, classes: bool | None = None) -> str | None:
    """As scikit-learn's `TargetEncoder` names it. `None` where that fails or makes many columns."""
    if (y := np.asarray(y)).ndim > 1:
        return None
    counts = pd.Series(y).value_counts()
    if _are_quantities(y, len(counts)) if classes is None else not classes:
        return "continuous"
    return "auto" if len(counts) <= TARGET_COLUMNS and counts.max() >= 3 * FOLDS else None


def _are_quantities(y: NDArray, distinct: int) -> bool:
    return y.dtype.kind == "f" or (y.dtype.kind in "iu" and distinct > MOST_LABELS)


def standard_targets(y: Any) -> Floats:
    """`(rows, at most TARGET_COLUMNS)`. Classes are one-hot, or if they are many, random points."""
    y = np.asarray(y).reshape(len(y), -1)
    codes, labels = pd.factorize(y[:, 0], sort=True)
    if _are_quantities(y, len(labels)) or y.shape[1] > 1:
        columns = y[:, :TARGET_COLUMNS].astype(float)
    elif len(labels) <= TARGET_COLUMNS:
        columns = np.eye(len(labels))[codes, int(len(labels) == 2) :]
    else:
        columns = np.random.default_rng(0).normal(size=(len(labels), TARGET_COLUMNS))[codes]
    return Standard(columns)(columns)


class Calendar:
    """A date as a point in time, and its place in the year, month, week and day."""

    def __init__(self, layout: str | None = None) -> None:
        self.layout = layout

    def __call__(self, column: pd.Series) -> Floats:
        if isinstance(column.dtype, pd.PeriodDtype):
            column = column.dt.to_timestamp()
        if column.dtype.kind != "M":
            column = pd.to_datetime(column, format=self.layout, errors="coerce", utc=True)
        at = column.dt
        seconds = (column - pd.Timestamp(0, unit="s", tz=at.tz)).dt.total_seconds()
        fields = seconds, at.month, at.day, at.day_of_week, at.hour
        return np.hstack([as_numbers(field) for field in fields])


class Vectors:
    """Cells that each hold several numbers, as columns. Those of a shorter cell are missing."""

    def __init__(self, column: pd.Series) -> None:
        self.width = min(max(np.size(cell) for cell in column.dropna()), MOST_ENTRIES)

    def __call__(self, column: pd.Series) -> Floats:
        table = np.full((len(column), self.width), np.nan)
        for row, cell in zip(table, column, strict=True):
            entries = np.asarray(cell, float).ravel()[: self.width] if np.ndim(cell) else ()
            row[: len(entries)] = entries
        return table


def as_numbers(column: pd.Series) -> Floats:
    """`(rows, 1)`, with NaN for whatever is no number."""
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    elif column.dtype.kind not in "biuf":
        column = pd.to_numeric(column.astype(object), errors="coerce")
    return column.to_numpy(float, na_value=np.nan)[:, None]


def value_reader(column: pd.Series) -> Any:
    """What reads the column's values as numbers, if they are quantities rather than words."""
    kind = infer_dtype(column) if column.dtype == object else ""
    if column.dtype.kind in "biufm" or kind in _NUMBERS:
        return as_numbers
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype) or kind in _DATES:
        return Calendar()
    return Vectors(column) if kind == "mixed" and all(map(_is_vector, column.dropna())) else None


_NUMBERS = {"integer", "integer-na", "floating", "mixed-integer-float", "decimal", "boolean"}
_DATES = {"date", "datetime", "datetime64"}


def _is_vector(cell: Any) -> bool:
    is_sequence = isinstance(cell, (list, tuple, np.ndarray))
    return is_sequence and np.asarray(cell).dtype.kind in "biuf"


def text_reader(texts: Texts) -> Any:
    """What reads texts as numbers, if most of them spell a number or a date."""
    filled = np.flatnonzero(texts.at >= (texts.levels[0] == ""))
    if (some := texts.series(filled[:USUAL_ROWS])).empty:
        return None

    def readers() -> Iterator[Any]:
        yield as_numbers
        if layout := guess_datetime_format(some.iloc[0]):
            yield Calendar(layout)

    return next((Read(read) for read in readers() if np.isnan(read(some)).mean() < 0.5), None)
