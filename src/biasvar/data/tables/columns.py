"""Decide what a column holds: numbers, dates, truth values or labels."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from biasvar.data.tables import dates
from biasvar.data.tables.labels import match_labels, read_labels
from biasvar.data.tables.names import tidy
from biasvar.data.tables.numbers import EXACT, Numbers
from biasvar.data.tables.reading import Reading, Texts, quote
from biasvar.errors import BiasvarError

_SAMPLE = 200  # distinct texts that show whether a column is worth parsing in full
_SLIPS = 0.1  # up to this share, words among numbers are slips, however they are spelt
_FEW_KINDS = 3  # so few sorts of word among numbers are stand-ins, such as "unknown" or "<5"
_FEW_LEVELS = 20  # so few repeated values, such as 0, 1, 2 and 3+, are a scale of categories


def read_column(
    name: str, cells: pd.Series, reading: Reading, known: Collection[str] | None
) -> Any:
    """The values of cells that are indexed by line. `known` are another table's labels for them."""
    values = _from_text(name, cells, reading, known) if cells.dtype == object else cells.to_numpy()
    if values.dtype.kind not in "iuf":
        return values
    for token in reading.missing:
        with suppress(ValueError):
            if (absent := values == float(token)).any():
                values = np.where(absent, np.nan, values)
    if (days := dates.read_serials(name, values)) is not None:
        reading.notes.append(f"The numbers in {quote(name)} are read as dates.")
        return days
    if values.dtype != float:
        return values
    if (infinite := np.isinf(values)).any():
        value = values[infinite.argmax()]
        raise BiasvarError(
            f"{reading.cell(name, cells.index[infinite.argmax()], value)}. Models need finite "
            f"numbers: correct it, or add --missing={value} to read it as a missing value."
        )
    # A workbook holds 3 as 3.0, and an empty line makes floats of whole numbers.
    whole = all(((v == np.rint(v)) & (abs(v) < EXACT)).all() for v in (values[:50], values))
    return values.astype(np.int64) if whole else values


def _from_text(name: str, cells: pd.Series, reading: Reading, known: Collection[str] | None) -> Any:
    if pd.api.types.infer_dtype(cells) not in ("string", "empty") and cells.notna().any():
        raise BiasvarError(
            f"Column {quote(name)} of {reading.source} holds lists, records or bytes. "
            f"Spread it over columns of single values, or add --drop {quote(name)}."
        )
    as_written = reading.is_text(name) or any(map(dates.is_date, reading.missing))
    if not as_written and (plain := dates.read_plain_dates(cells.to_numpy())) is not None:
        return plain
    codes, written = pd.factorize(cells.to_numpy())  # -1 where empty, which picks the "" below
    merged, distinct = pd.factorize(np.array([*map(tidy, written), ""], dtype=object))
    codes, lines = merged[codes], np.full(len(distinct), cells.index[-1])
    np.minimum.at(lines, codes, cells.index.to_numpy())
    texts = Texts(name, distinct, np.bincount(codes, minlength=len(distinct)), lines, reading)

    if known is not None:
        labels = match_labels(texts, known)
    elif reading.is_text(name):
        labels = [text if text and text not in reading.missing else None for text in distinct]
    else:
        filled = np.array([not reading.is_blank(text) for text in distinct])
        if (values := _values(texts.only(filled))) is not None:
            places = np.where(filled, filled.cumsum() - 1, -1)
            return pd.api.extensions.take(values, places[codes], allow_fill=True)
        labels = read_labels(texts)
    return pd.Series([np.nan if label is None else label for label in labels]).array.take(codes)


def _values(texts: Texts) -> np.ndarray | None:
    """Each text as a truth value, a date or a number; or `None` for a column of labels."""
    if not len(texts.values):
        return np.empty(0)
    if all(text.lower() in ("true", "false") for text in texts.values):
        return np.array([text.lower() == "true" for text in texts.values])
    sample = texts.only(slice(None, None, 1 + len(texts.values) // _SAMPLE))
    if all(map(str.isdigit, sample.values)) and max(map(len, sample.values)) >= len(str(EXACT)):
        return None  # ids, which floats would round into each other
    if dates.are_dates(sample):
        if (hours := dates.read_hours(texts)) is not None:
            return hours
        unread = np.isnat(values := dates.read_dates(texts))
        return values if _all_read(texts, ~unread, "dates", kinds=unread.sum()) else None
    if len(texts.values) >= _SAMPLE and Numbers(sample).readable.mean() <= 0.25:
        return None
    numbers = Numbers(texts)
    all_read = _all_read(texts, numbers.readable, "numbers", kinds=numbers.other_kinds)
    return numbers.values() if all_read else None


def _all_read(texts: Texts, read: np.ndarray, what: str, *, kinds: int) -> bool:
    """Whether all texts were read. If not, the words make labels of the column, or are refused."""
    if read.all():
        return True
    words, name = texts.only(~read), quote(texts.column)
    word, share = quote(words.values[0]), words.counts.sum() / texts.counts.sum()
    if share > 0.5 and (len(words.values) > _FEW_KINDS or read.sum() <= _FEW_LEVELS):
        return False
    few = len(read) <= _FEW_LEVELS and words.counts.min() > 2
    scale = few and all(any(map(str.isdigit, text)) for text in words.values)
    if scale or (share > _SLIPS and kinds > _FEW_KINDS):
        texts.reading.notes.append(f"{name} is read as labels: it has {word} among its {what}.")
        return False
    more = words.counts.sum() - 1
    raise BiasvarError(
        f"{words.cell()}, among {what} such as {quote(texts.values[read][0])}"
        f"{f' (and {more:,} more like it)' if more else ''}. Correct the cell or delete its row, "
        f"add --missing {word} if it means no value, "
        f"or add --text {name} if the column holds labels."
    )
