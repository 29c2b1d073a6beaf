"""Cells that already have types, as in workbooks, Parquet, JSON and ARFF.

In Parquet, JSON and ARFF:

- Text with a leading zero, such as `"007"`, also in a workbook: labels.
- Text of up to 20 different numbers: labels, unless the file stores all its numbers as text.
- Text of digits alone that is named like `id`, `code` or `zip`; or that repeats, and has one length
  or counts up from 1: the same.
- Any other text, such as many different prices: read as in a text table. `--text COLUMN` keeps it
  as labels.
- A nominal attribute, or a categorical of text: never numbers, but for a nominal of two digits such
  as `{0,1}`.
"""

from __future__ import annotations

import datetime
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from biasvar.data.features import words_of
from biasvar.data.tables.dates import is_date_name
from biasvar.data.tables.names import tidy
from biasvar.data.tables.numbers import EXACT
from biasvar.data.tables.reading import FEW_LEVELS, Grid, Reading, quote

_HOUR = datetime.timedelta(hours=1)
_NOT_TEXT = (type(None), list, dict, bytes, np.ndarray)
_WHOLE = re.compile(r"(-?\d+)(?:\.0*)?")
_PLAIN_NUMBER = re.compile(r"[-+]?\d*\.?\d+(?:[eE]\d+)?")
_ZERO_FIRST = re.compile(r"0\d+")
_CODE_WORDS = {"id", "code", "key", "no", "zip", "zipcode", "postcode", "sku"}
_FILLED = 0.9  # of the numbers up to the largest are in use, where things were numbered off


def named_grid(
    columns: list[tuple[str, pd.Series]], reading: Reading, lines: np.ndarray | None = None
) -> Grid:
    """The grid of a format that names its columns. Those of type `category` hold labels."""
    names = [tidy(name) for name, _ in columns]
    reading.decimal_marks.add(".")
    body = typed_body([cells for _, cells in columns], names, 1, reading, exact_types=True)
    body = body if lines is None else body.set_axis(lines)
    return Grid(lambda *_: body, [], len(names), names)


def stored_numbers(texts: Sequence[str | None] | np.ndarray) -> pd.Series:
    """Plain numbers as floats, or as Python's integers where floats would round them."""
    numbers = pd.Series(np.array(texts, dtype=float))
    if numbers.abs().max() >= EXACT and all(map(_WHOLE.fullmatch, filter(None, texts))):
        return pd.Series([text and int(text.partition(".")[0]) for text in texts], dtype=object)
    return numbers


def typed_body(
    columns: list[pd.Series], names: list[str], start: int, reading: Reading, *, exact_types: bool
) -> pd.DataFrame:
    """`exact_types` says that a program chose them. People often type numbers as text."""
    body = {i: _column(cells, names[i], reading) for i, cells in enumerate(columns)}
    # Some exports write every value as text, and then that says nothing about a column.
    on_purpose = exact_types and any(cells.dtype.kind in "iuf" for cells in body.values())
    for i, cells in enumerate(columns):
        if not is_date_name(names[i]) and _are_codes(cells, names[i], on_purpose, reading):
            body[i] = body[i].astype("category")
    frame = pd.DataFrame(body, copy=False)
    return frame.set_axis(pd.RangeIndex(start, start + len(frame)))


def _column(cells: pd.Series, name: str, reading: Reading) -> pd.Series:
    """A column of numbers, truth values, datetimes or labels as it is, and any other as text."""
    if cells.dtype.kind == "M":
        return pd.to_datetime(cells, utc=True).dt.tz_localize(None).dt.as_unit("us")
    if cells.dtype.kind == "m":
        return cells / _HOUR
    if cells.dtype == "category" and cells.cat.categories.inferred_type == "string":
        return cells
    if not reading.is_text(name) and (numbers := _numbers(cells)) is not None:
        return numbers
    values = cells.to_numpy(object, na_value=None)
    if pd.api.types.infer_dtype(values) != "string":
        if any(isinstance(cell, float) and cell % 1 for cell in values):
            reading.decimal_marks.add(".")  # as `as_text` writes them
        values = [as_text(cell, reading.decimal) for cell in values]
    return pd.Series(values, dtype=object)


def _numbers(cells: pd.Series) -> pd.Series | None:
    """The cells as numbers or truth values, if that rounds none of them."""
    if cells.dtype.kind in "iufb":
        return cells
    kind = pd.api.types.infer_dtype(cells)
    if kind in ("integer", "boolean") and (whole := cells.infer_objects()).dtype.kind in "ib":
        return whole
    if kind in ("integer", "mixed-integer-float") and cells.dropna().abs().max() >= EXACT:
        return None
    return cells.astype(float) if kind in ("integer", "mixed-integer-float", "floating") else None


def _are_codes(cells: pd.Series, name: str, on_purpose: bool, reading: Reading) -> bool:
    """Whether texts that look like numbers, such as "007" or "1.10", are to stay as stored."""
    if pd.api.types.infer_dtype(cells) != "string":
        return False
    texts = [text for text in cells.dropna().unique() if text]
    if any(map(_ZERO_FIRST.fullmatch, texts)):
        return True
    if not on_purpose or not all(map(_PLAIN_NUMBER.fullmatch, texts)):
        return False
    # Many different numbers are mostly amounts, which databases export as text to keep every digit.
    if len(texts) <= FEW_LEVELS or not all(map(str.isdigit, texts)):
        return len(texts) <= FEW_LEVELS
    lengths = set(map(len, texts))
    if _CODE_WORDS.intersection(words_of(name)) or max(lengths) >= len(str(EXACT)):
        return True
    numbered = len(lengths) == 1 or len(texts) >= _FILLED * max(map(int, texts))
    if numbered and 2 * len(texts) <= cells.count():
        return True
    if not reading.is_text(name):
        reading.notes.append(
            f"The digits in {quote(name)} are stored as text, but read as numbers. "
            f"If they are codes, add --text {quote(name)}."
        )
    return False


def as_text(cell: Any, decimal: str | None = None) -> Any:
    """A cell as a text file would have it. Lists, records and bytes are refused later."""
    if isinstance(cell, datetime.timedelta):
        cell = cell / _HOUR
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal or ".")
    return cell if isinstance(cell, _NOT_TEXT) else str(cell) or None
