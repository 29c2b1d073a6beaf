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
from biasvar.data.tables.numbers import EXACT, INFINITIES, Numbers, is_number
from biasvar.data.tables.reading import Reading, Texts, quote
from biasvar.data.tables.stray_words import all_read
from biasvar.errors import BiasvarError

_SAMPLE = 200  # distinct texts that show whether a column is worth parsing in full


def read_column(
    name: str, cells: pd.Series, reading: Reading, known: Collection[str] | None
) -> Any:
    """The values of cells that are indexed by line. `known` are another table's labels for them."""
    is_text = cells.dtype.kind == "O"
    values = _from_text(name, cells, reading, known) if is_text else cells.to_numpy()
    if values.dtype.kind not in "iuf":
        return values
    for token in reading.missing:
        with suppress(ValueError):
            if (absent := values == float(token)).any():
                values = np.where(absent, np.nan, values)
    if (infinite := np.isinf(values)).any():
        line, value = cells.index[infinite.argmax()], values[infinite.argmax()]
        reading.notes.append(
            f"{reading.cell(name, line, value)}, read as infinity. "
            f"If it means no value, add --missing={value}."
        )
        return values
    if (days := dates.read_serials(name, values)) is not None:
        reading.notes.append(f"The numbers in {quote(name)} are read as dates.")
        return days
    if values.dtype != float:
        return values
    # A workbook holds 3 as 3.0, and an empty line makes floats of whole numbers.
    whole = all(((v == np.rint(v)) & (abs(v) < EXACT)).all() for v in (values[:50], values))
    return values.astype(np.int64) if whole else values


def _from_text(name: str, cells: pd.Series, reading: Reading, known: Collection[str] | None) -> Any:
    are_codes = cells.dtype == "category" and name not in reading.not_labels
    cells = cells.astype(object)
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
        if (values := _values(texts.only(filled), are_codes)) is not None:
            places = np.where(filled, filled.cumsum() - 1, -1)
            return pd.api.extensions.take(values, places[codes], allow_fill=True)
        labels = read_labels(texts)
    return pd.Series([np.nan if label is None else label for label in labels]).array.take(codes)


def _values(texts: Texts, are_codes: bool) -> np.ndarray | None:
    """Each text as a truth value, a date or a number; or `None` for a column of labels."""
    if not len(texts.values):
        return np.empty(0)
    if all(text.lower() in ("true", "false") for text in texts.values):
        return np.array([text.lower() == "true" for text in texts.values])
    sample = texts.only(slice(None, None, 1 + len(texts.values) // _SAMPLE))
    if dates.are_dates(sample):
        if (hours := dates.read_hours(texts)) is not None:
            return hours
        unread = np.isnat(values := dates.read_dates(texts))
        return values if all_read(texts, ~unread, "dates") else None
    if len(texts.values) >= _SAMPLE and Numbers(sample).readable.mean() <= 0.25:
        return None
    if _are_ids(texts):
        return None
    if are_codes:
        if all(map(is_number, sample.values)):
            texts.reading.notes.append(
                f"{quote(texts.column)} is read as labels, as its numbers are stored as text. "
                "If they are amounts, save them as numbers."
            )
        return None
    return _numbers(texts)


def _are_ids(texts: Texts) -> bool:
    """Whether they are whole numbers so long that floats would round them into each other."""
    whole = all(text.removeprefix("-").isdigit() for text in texts.values)
    return whole and any(len(text.removeprefix("-")) >= len(str(EXACT)) for text in texts.values)


def _numbers(texts: Texts) -> np.ndarray | None:
    values = np.array([INFINITIES.get(text, 0.0) for text in texts.values])
    if (finite := np.isfinite(values)).any():
        numbers = Numbers(texts := texts.only(finite))
        if not all_read(texts, numbers.readable, "numbers"):
            return None
        values[finite] = numbers.values()
    return values
