"""Formats whose cells already have types: workbooks and Parquet."""

from __future__ import annotations

import datetime
import fnmatch
import re
import zipfile
from typing import IO, Any

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from biasvar.data import limits
from biasvar.data.tables.names import find, tidy
from biasvar.data.tables.reading import OPENING_ROWS, Grid, Reading, Row, quote
from biasvar.errors import BiasvarError

_HOUR = datetime.timedelta(hours=1)
_NOT_TEXT = (type(None), list, dict, bytes, np.ndarray)
_CELL_BYTES = 32  # what calamine holds for each cell of a sheet's rectangle, even an empty one
_STATED_CORNER = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</c>)')


def read_parquet(stream: IO[bytes], reading: Reading) -> Grid:
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        raise BiasvarError(
            f"{reading.source} is a Parquet file, which needs pyarrow. "
            "Install the extra: pip install 'biasvar[parquet]'."
        ) from None
    try:
        file = pq.ParquetFile(stream)
        reading.check_size(rows=file.metadata.num_rows, columns=file.metadata.num_columns)
        table = file.read()
    except pa.ArrowException as error:
        raise BiasvarError(
            f"Can't open {reading.source} as Parquet ({error}). Export it again."
        ) from error
    columns = []
    for name, cells in zip(table.column_names, table.columns, strict=True):
        cells = cells.cast(pa.float64()) if pa.types.is_decimal(cells.type) else cells
        # pandas stores an unnamed index under a name of its own. Only one of times is data.
        unnamed = name.startswith("__index_level_")
        if not unnamed or pa.types.is_temporal(cells.type):
            columns.append(("" if unnamed else name, cells.to_pandas(date_as_object=False)))
    return named_grid(columns, reading)


def named_grid(columns: list[tuple[str, pd.Series]], reading: Reading) -> Grid:
    """The grid of a format that names its columns, such as the items of a frame."""
    names = [tidy(name) for name, _ in columns]
    reading.decimal_marks.add(".")
    body = _body([cells for _, cells in columns], names, 1, reading)
    return Grid(lambda *_: body, [], len(names), names)


def read_workbook(stream: IO[bytes], reading: Reading) -> Grid:
    merges = b"opendocument" not in stream.read(100)  # calamine reads none from an ods
    try:
        if zipfile.is_zipfile(stream):
            _check_unpacked_size(zipfile.ZipFile(stream), reading)
        stream.seek(0)
        sheet = _sheet(CalamineWorkbook.from_filelike(stream), merges, reading)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise BiasvarError(
            f"Can't open {reading.source} as a workbook ({error}). Unpack it if it is an archive, "
            "or save it again as xlsx or CSV, without a password."
        ) from error
    rows = sheet.to_python(skip_empty_area=False) if sheet.height else [[]]
    cells = np.array(rows, dtype=object)
    cells[cells == ""] = None
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        cells[top : bottom + 1, left : left + 1] = cells[top : top + 1, left : left + 1]

    def body(names: list[str], start: int) -> pd.DataFrame:
        columns = [pd.Series(column, dtype=object) for column in cells[start - 1 :].T]
        return _body(columns, names, start, reading)

    filled = range(len(cells) - sheet.height, len(cells))[:OPENING_ROWS]
    opening = [Row(i + 1, [_text(cell) or "" for cell in cells[i]]) for i in filled]
    return Grid(body, opening, cells.shape[1])


def _sheet(book: CalamineWorkbook, merges: bool, reading: Reading) -> CalamineSheet:
    """The named sheet, or else the largest: covers, legends and summaries are smaller than data."""
    names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if reading.sheet is not None:
        names = [find(reading.sheet, book.sheet_names, what="sheet", within=reading.source)]
    sheet: Any = None
    filled = 0
    for name in names or book.sheet_names:
        other = book.get_sheet_by_name(name, load_merged_cells=merges)
        sheet = max(sheet or other, other, key=lambda each: each.height * each.width)
        filled += other.height > 0
    if filled > 1:
        reading.notes.append(
            f"Read the sheet {quote(sheet.name)}, of {filled}. --sheet picks another."
        )
    return sheet


def _body(columns: list[pd.Series], names: list[str], start: int, reading: Reading) -> pd.DataFrame:
    body = {i: _column(cells, names[i], reading) for i, cells in enumerate(columns)}
    frame = pd.DataFrame(body, copy=False)
    return frame.set_axis(pd.RangeIndex(start, start + len(frame)))


def _column(cells: pd.Series, name: str, reading: Reading) -> pd.Series:
    """A column of numbers, truth values or datetimes as it is, and any other as text."""
    if cells.dtype.kind == "M":
        return pd.to_datetime(cells, utc=True).dt.tz_localize(None).dt.as_unit("us")
    if cells.dtype.kind == "m":
        return cells / _HOUR
    if (typed := cells.infer_objects()).dtype.kind in "iufb" and not reading.is_text(name):
        return typed
    values = cells.to_numpy(object, na_value=None)
    if pd.api.types.infer_dtype(values) != "string":
        if any(isinstance(cell, float) and cell % 1 for cell in values):
            reading.decimal_marks.add(".")  # as `_text` writes them
        values = [_text(cell, reading.decimal) for cell in values]
    return pd.Series(values, dtype=object)


def _text(cell: Any, decimal: str | None = None) -> Any:
    """A cell as a text file would have it. Lists, records and bytes are refused later."""
    if isinstance(cell, datetime.timedelta):
        cell = cell / _HOUR
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal or ".")
    return cell if isinstance(cell, _NOT_TEXT) else str(cell) or None


def _check_unpacked_size(archive: zipfile.ZipFile, reading: Reading) -> None:
    """Refuse what would not fit in memory, such as one stray cell in a sheet's far corner."""
    reading.check_size(size=sum(member.file_size for member in archive.infolist()))
    for name in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
        with archive.open(name) as sheet:
            # The stated corner is quick to read, but it counts cells that are only formatted.
            suspect = _far_corner(_STATED_CORNER, sheet.read(2**16))
        if suspect and (corner := _far_corner(_FILLED_CELL, archive.read(name))):
            raise BiasvarError(
                f"A sheet of {reading.source} reaches to cell {corner}, too far to hold in "
                "memory. Delete stray cells outside the table, or save it as CSV."
            )


def _far_corner(cells: re.Pattern[bytes], xml: bytes) -> str | None:
    """The corner of the rectangle that holds these cells, if that is too large."""
    letters, rows = b"", 0
    for cell in cells.finditer(xml):
        letters = max(letters, cell[1], key=lambda column: (len(column), column))
        rows = max(rows, int(cell[2]))
    columns = sum((letter - ord("A") + 1) * 26**i for i, letter in enumerate(letters[::-1]))
    too_large = rows * columns * _CELL_BYTES > limits.MOST_FILE_BYTES
    return f"{letters.decode()}{rows}" if too_large else None
