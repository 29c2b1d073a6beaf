"""Text tables: the opening rows show how they are written, and pandas parses the body."""

from __future__ import annotations

import io
import re
import warnings
from contextlib import suppress
from functools import partial
from itertools import compress, islice
from typing import IO, Any

import numpy as np
import pandas as pd

from biasvar.data.tables import records, stray_marks
from biasvar.data.tables.numbers import EXACT, decimal_marks, is_number
from biasvar.data.tables.reading import NO_LABEL, NO_VALUE, Grid, Reading, Row, quote
from biasvar.data.tables.text import blocks, read_text
from biasvar.errors import BiasvarError

_MARGIN_LINES = 1_000  # room for the header, titles and footers, which are not rows
_SAMPLED_CELLS = 20_000
_SEP_LINE = re.compile(r'(?i)"?sep=(.)"?\W*\n')
_NOT_A_TABLE = re.compile(  # markup, or the control characters of a binary file
    r"\s*<(?:!doctype|html|\?xml|table)|.{0,100}[\x01-\x08\x0e-\x19]", re.IGNORECASE | re.DOTALL
)


@records.long_cells()
def read_delimited(stream: IO[bytes], reading: Reading) -> Grid:
    _check_lines(stream, reading)
    data = _without_empty_end(read_text(stream, reading)).encode()
    lines = _first_lines(data)
    if _NOT_A_TABLE.match(start := "".join(lines)):
        raise BiasvarError(
            f"{reading.source} is not a table: it starts {quote(start, 30)}. "
            "Save it as CSV, TSV, xlsx, Parquet, ARFF or JSON records."
        )
    if declared := _SEP_LINE.fullmatch(lines[0]):
        data = data[data.index(b"\n") :]
    reading.unit = "line"
    reading.separator = declared[1] if declared else records.find_separator(lines)
    data = stray_marks.escape_quotes(data, reading.separator)
    opening, width = records.opening_rows(_first_lines(data), reading)
    if padding := stray_marks.padding(opening, width, reading.separator):
        data = padding.sub(b"", data)
        opening, width = records.opening_rows(_first_lines(data), reading)
    if opening and width < reading.least_columns:
        raise BiasvarError(
            f"{reading.source} has a single column, starting {opening[0]}. "
            "A table needs a target and features, with commas, semicolons, tabs or spaces between."
        )
    return Grid(partial(_body, data, opening, reading), opening, width)


def _check_lines(stream: IO[bytes], reading: Reading) -> None:
    """Refuse a large file in little memory."""
    lines = 0
    for i, block in enumerate(blocks(stream, reading)):
        end = b"\n" if b"\n" in block else b"\r"
        if not i:
            reading.check_size(columns=1 + max(map(block.partition(end)[0].count, b",;\t|")))
        lines += block.count(end)
        reading.check_size(rows=lines - _MARGIN_LINES)
    stream.seek(0)


def _without_empty_end(text: str) -> str:
    return text.rstrip("\n") if text.endswith("\n\n") else text


def _first_lines(data: bytes) -> list[str]:
    text = io.BytesIO(data)
    return [line.decode() for line in (*text.readlines(2**18), *islice(text, 5))] or [""]


@records.long_cells()
def _body(
    data: bytes, opening: list[Row], reading: Reading, names: list[str], start: int
) -> pd.DataFrame:
    """The columns of plain numbers as numbers, and the others as text."""
    width = len(names)
    rows = [row.cells for row in opening if row.line >= start]
    even = [cells for cells in rows if len(cells) == width]
    decimal, settled, text = _conventions(even[: 1 + _SAMPLED_CELLS // width], names, reading)
    parse = partial(_parse, width=width, decimal=decimal, reading=reading)

    # Most files have one full row on each line. Only the others are gone through row by row.
    lines: Any = range(start, data.count(b"\n", 0, -1) + 2)
    frame = None
    with suppress(pd.errors.ParserError):
        frame = parse(_from_line(data, start), text) if even == rows else None
    if frame is None or len(frame) != len(lines) or _was_padded(frame, data, start, reading):
        del frame
        data, lines = records.even_rows(_from_line(data, start), start, width, reading)
        start = 1
        frame = parse(io.BytesIO(data), text, usecols=range(width))

    if again := [i for i in range(width) if i not in text and _needs_text(frame[i], settled)]:
        frame[again] = parse(_from_line(data, start), set(again), usecols=again)
    return frame.set_axis(lines)


def _conventions(
    rows: list[list[str]], names: list[str], reading: Reading
) -> tuple[str, bool, set[int]]:
    """The decimal mark, whether that is certain, and the columns that are not plain numbers."""
    columns = [
        [cell for cell in map(str.strip, column) if not reading.is_blank(cell)]
        for column in zip(*rows, strict=True)
    ]
    numeric = [cells for cells in columns if all(map(is_number, cells))]
    marks = decimal_marks(cell for cells in numeric for cell in cells)
    reading.decimal_marks |= marks
    decimal = reading.decimal or ("," if marks == {","} else ".")
    is_plain = re.compile(rf"[-+]?\d*[{decimal}]?\d*(?:[eE][-+]?\d+)?").fullmatch
    text = {i for i, cells in enumerate(columns) if not all(map(is_plain, cells))}
    text |= {i for i, name in enumerate(names) if reading.is_text(name)}
    return decimal, bool(reading.decimal) or len(marks) == 1, text


def _parse(
    body: IO[bytes], text: set[int], *, width: int, decimal: str, reading: Reading, **options: Any
) -> pd.DataFrame:
    blank = [*NO_LABEL, *NO_VALUE, "None", *reading.missing]
    # A column of mixed types is read again as text.
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        return pd.read_csv(
            body,
            sep=r"\s+" if reading.separator == records.SPACES else reading.separator,
            names=range(width),
            index_col=False,
            dtype=dict.fromkeys(text, object),
            na_values={i: [""] if i in text else blank for i in range(width)} if text else blank,
            keep_default_na=False,
            decimal=decimal,
            skipinitialspace=True,
            skip_blank_lines=False,
            **options,
        )


def _from_line(data: bytes, line: int) -> io.BytesIO:
    stream = io.BytesIO(data)
    for _ in range(line - 1):
        stream.readline()
    return stream


def _was_padded(frame: pd.DataFrame, data: bytes, start: int, reading: Reading) -> bool:
    """Whether a row is short: pandas fills it up with missing values, without a word."""
    suspects = frame.iloc[:, -1].isna()
    lines = compress(_from_line(data, start), suspects.tolist()) if suspects.any() else ()
    rows, width = records.split_rows(map(bytes.decode, lines), reading.separator), frame.shape[1]
    return any(len(row.cells) != width and row.filled for row in rows)


def _needs_text(column: pd.Series, settled: bool) -> bool:
    """A word far down, an id too long for a float, or a 1.234 whose mark is not `settled`."""
    if column.dtype.kind != "f":
        return column.dtype.kind != "i"
    largest = np.fmax.reduce(np.abs(column.to_numpy()))
    return bool(largest >= EXACT or (largest < 1000 and not settled))
