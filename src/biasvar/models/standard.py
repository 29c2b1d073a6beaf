"""Encoders from scikit-learn's own parts, for tables that those can read. They need no biasvar."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
    TargetEncoder,
)

from biasvar.data.inputs import as_frame
from biasvar.models import encodings
from biasvar.models.code import Written, call, named_function
from biasvar.models.encodings import FEW_CATEGORIES, LARGEST, MOST_ONE_HOT_CELLS, Words
from biasvar.models.texts import Texts

CURVED = 5  # a column with more values than this may bend
SPELLING_COLUMNS = 20


@dataclass
class Columns:
    """Those of a table, by kind. Each goes by its name, or else by its position."""

    rows: int
    numbers: list[Any] = field(default_factory=list)
    levels: dict[Any, int] = field(default_factory=dict)
    """Of each column of categories."""
    texts: list[Any] = field(default_factory=list)
    dates: list[Any] = field(default_factory=list)
    curved: list[int] = field(default_factory=list)
    """Positions among the numbers."""
    has_gaps: bool = False
    """Among the numbers."""
    is_whole: bool = True
    """Whether numbers and categories are all that the table holds."""

    @property
    def few(self) -> int:
        """The most categories that each get a dense column."""
        room = MOST_ONE_HOT_CELLS // max(self.rows * len(self.levels), 1)
        return int(np.clip(room, 2, FEW_CATEGORIES))

    def _above(self, levels: int) -> list[Any]:
        return [key for key, count in self.levels.items() if count > levels]

    def _joined(self, numbers: Written, *others: tuple[Written, Any], **keywords: Any) -> Written:
        if self.is_whole and not self.levels:
            return numbers
        parts = ((numbers, self.numbers), *others)
        return call(make_column_transformer, *(one for one in parts if one[1] != []), **keywords)

    def _filled(self) -> Written:
        if not self.has_gaps:
            return call(StandardScaler)
        filled = call(SimpleImputer, add_indicator=True, keep_empty_features=True)
        return call(make_pipeline, filled, call(StandardScaler))

    def one_hot(self) -> Written:
        """A column for each category, after the numbers. It is sparse if those are many."""
        is_many = bool(self._above(self.few))
        hot = call(OneHotEncoder, handle_unknown="ignore", sparse_output=is_many)
        return self._joined(self._filled(), (hot, list(self.levels)))

    def dense(self, target: str | None, most_levels: int = FEW_CATEGORIES) -> Written:
        """A column with over `most_levels` categories becomes the mean `target` of each.

        `target` is `TargetEncoder`'s type of it. Without one, only the commonest keep a column.
        """
        most = min(most_levels, self.few) if target else self.few
        if not (many := self._above(most)):
            return self.one_hot()
        dense = {"handle_unknown": "ignore", "sparse_output": False}
        if target is None:
            hot = call(OneHotEncoder, **dense, max_categories=most)
            return self._joined(self._filled(), (hot, list(self.levels)))
        means = call(make_pipeline, call(TargetEncoder, target_type=target), call(StandardScaler))
        rest = [key for key in self.levels if key not in many]
        return self._joined(self._filled(), (means, many), (call(OneHotEncoder, **dense), rest))

    def coded(self, *, scaled: bool) -> tuple[Written, list[int]]:
        """For a model that takes categories and gaps itself; and where the categories come out."""
        as_floats = {"kw_args": {"dtype": "float64"}}  # LightGBM would make whole numbers float32
        plain = call(
            FunctionTransformer,
            named_function(np.asarray),
            feature_names_out="one-to-one",
            **as_floats,
        )
        codes = call(OrdinalEncoder, handle_unknown="use_encoded_value", unknown_value=-1)
        others: list[tuple[Written, Any]] = [(codes, list(self.levels))]
        if self.texts or self.dates:
            import skrub  # takes a second to load

            others += [(call(skrub.DatetimeEncoder, add_weekday=True), key) for key in self.dates]
            others += [(call(skrub.StringEncoder, SPELLING_COLUMNS), key) for key in self.texts]
        first, front = len(self.numbers), self._joined(bounded() if scaled else plain, *others)
        return front, list(range(first, first + len(self.levels)))


def bounded() -> Written:
    """Standardize, within the range of the training rows: a linear leaf would follow an outlier."""
    return call(make_pipeline, call(MinMaxScaler, clip=True), call(StandardScaler, copy=False))


def columns_of(X: Any, X_test: Any = None) -> Columns | None:
    """`None` unless X is a frame or an array of numbers, with something that can be read."""
    is_array = type(X) in (np.ndarray, np.memmap) and X.ndim == 2 and X.dtype.kind in "iuf"
    is_polars = hasattr(X, "get_columns")
    if not (is_array or is_polars or isinstance(X, pd.DataFrame)):
        return None
    if X_test is not None and type(X_test) is not type(X):
        return None
    if is_array:
        return _of_array(X, X_test)
    frame, test = as_frame(X), None if X_test is None else as_frame(X_test)
    assert frame is not None
    are_texts = {type(name) is str for name in frame.columns}
    if not frame.columns.is_unique or len(are_texts) > 1 or frame.columns.nlevels > 1:
        return None
    found = Columns(len(frame), is_whole=not is_polars)
    for j, (name, column) in enumerate(frame.items()):
        both = column if test is None else pd.concat([column, test.iloc[:, j]])
        _add(found, name if True in are_texts else j, column, both)
    return found if found.numbers or found.levels or found.texts or found.dates else None


def _of_array(X: Any, X_test: Any) -> Columns | None:
    tables = [one for one in (X, X_test) if one is not None]
    if not all(_are_moderate(one) for one in tables):
        return None
    some = np.sort(X[:: len(X) // encodings.USUAL_ROWS + 1], axis=0)
    curved = np.flatnonzero((np.diff(some, axis=0) > 0).sum(axis=0) >= CURVED).tolist()
    has_gaps = any(np.isnan(one.min()) for one in tables)
    return Columns(len(X), list(range(X.shape[1])), curved=curved, has_gaps=has_gaps)


def _are_moderate(values: Any) -> bool:
    if not isinstance(values.dtype, np.dtype) or values.dtype.kind not in "iuf":
        return False
    ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)], float)
    sizes = np.nan_to_num(abs(ends).max(axis=0), posinf=np.inf)
    is_usual = (sizes == 0) | ((sizes > 1 / LARGEST) & (sizes < LARGEST))
    return values.dtype != np.float16 and bool(is_usual.all())


def _add(found: Columns, key: Any, column: pd.Series, with_test_rows: pd.Series) -> None:
    kind = column.dtype
    if isinstance(kind, np.dtype) and _are_moderate(with_test_rows.to_numpy()):
        some = column.iloc[:: len(column) // encodings.USUAL_ROWS + 1]
        found.curved += [len(found.numbers)] * (some.nunique() > CURVED)
        found.numbers.append(key)
        found.has_gaps |= bool(with_test_rows.hasnans)
        return
    is_listed = isinstance(kind, pd.CategoricalDtype)
    held = infer_dtype(kind.categories if is_listed else with_test_rows)
    is_read = getattr(kind.categories.dtype if is_listed else kind, "na_value", None) is not pd.NA
    is_read &= not any(gap is pd.NA for gap in with_test_rows[with_test_rows.isna()].unique())
    if is_read and (held in ("string", "boolean") or (is_listed and held == "integer")):
        words = Words(Texts(column))
        if words.is_coded and not words.reader and (is_listed or not words.is_spelt):
            found.levels[key] = words.levels
            return
        found.texts += [key] * (held == "string")
    found.dates += [key] * (kind.kind == "M")
    found.is_whole = False
