"""Workbooks: xlsx, xls, xlsb and ods."""

from __future__ import annotations

import fnmatch
import re
import zipfile
from typing import IO, Any

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from biasvar.data import limits
from biasvar.data.tables.names import find
from biasvar.data.tables.reading import OPENING_ROWS, Grid, Reading, Row, quote
from biasvar.data.tables.typed import as_text, typed_body
from biasvar.errors import BiasvarError

_CELL_BYTES = 32  # what calamine holds for each cell of a sheet's rectangle, even an empty one
_STATED_CORNER = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</c>)')


def read_workbook(stream: IO[bytes], reading: Reading) -> Grid:
    merges = b"opendocument" not in stream.read(100)  # calamine reads none from an ods
    try:
        if zipfile.is_zipfile(stream):
            _check_unpacked_size(zipfile.ZipFile(stream), reading)
        stream.seek(0)
        sheet = _sheet(CalamineWorkbook.from_filelike(stream), merges, reading)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise BiasvarError(
            f"Can't open {reading.source} as a workbook ({error}). "
            "Save it again as xlsx or CSV, without a password."
        ) from error
    rows = sheet.to_python(skip_empty_area=False) if sheet.height else [[]]
    cells = np.array(rows, dtype=object)
    cells[cells == ""] = None
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        cells[top : bottom + 1, left : left + 1] = cells[top : top + 1, left : left + 1]

    def body(names: list[str], start: int) -> pd.DataFrame:
        columns = [pd.Series(column, dtype=object) for column in cells[start - 1 :].T]
        return typed_body(columns, names, start, reading, exact_types=False)

    filled = range(len(cells) - sheet.height, len(cells))[:OPENING_ROWS]
    opening = [Row(i + 1, [as_text(cell) or "" for cell in cells[i]]) for i in filled]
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
