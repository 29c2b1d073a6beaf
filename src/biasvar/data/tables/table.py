"""Read a file into a `Table`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from biasvar.data.tables.columns import read_column
from biasvar.data.tables.formats import read_grid
from biasvar.data.tables.header import find_header
from biasvar.data.tables.margins import data_rows, refuse_totals
from biasvar.data.tables.names import find, fold, tidy
from biasvar.data.tables.reading import DateOrder, Decimal, Reading, Undecided, quote
from biasvar.errors import BiasvarError

_UNNAMED = re.compile(r"|Unnamed: \d+(?:\.\d+)?")  # the latter from a round trip through pandas


@dataclass(frozen=True)
class Table:
    """A table's data, and how it was read."""

    frame: pd.DataFrame
    """Columns of numbers, datetimes, truth values or text, with rows numbered from 0."""
    lines: np.ndarray
    """For each row, its line in the file, its row in the sheet or its record, counted from 1."""
    reading: Reading
    left_out: dict[str, str]
    """The named columns that are not in `frame`, each with the reason."""

    @property
    def notes(self) -> tuple[str, ...]:
        """Whatever was skipped, merged or converted on the way."""
        return tuple(self.reading.notes)

    def column(self, name: str) -> str:
        """The column that `name` means, whatever its letter case and spacing."""
        column = find(name, [*self.frame.columns, *self.left_out], within=self.reading.source)
        if column in self.left_out:
            raise BiasvarError(
                f"Column {quote(column)} of {self.reading.source} {self.left_out[column]}. "
                "Choose another."
            )
        return column


def read_table(
    path: str | PathLike[str],
    *,
    header: bool = True,
    sheet: str | None = None,
    missing: Iterable[str] = (),
    drop: Iterable[str] = (),
    text: Iterable[str] = (),
    decimal: Decimal | None = None,
    dates: DateOrder | None = None,
    header_line: int | None = None,
    like: Table | None = None,
    least_columns: int = 2,
) -> Table:
    """Read a CSV, TSV, whitespace table, workbook, Parquet, ARFF, JSON or JSON Lines file.

    What could be read in two ways raises a `BiasvarError` that names the line, the value and the
    option that settles it.

    Args:
        path: The file. It may be compressed with gzip, bzip2 or xz, or be in a zip or tar archive.
        header: Whether the columns have names. If not, they are "0", "1" and so on.
        sheet: A workbook's sheet. By default the largest.
        missing: More spellings of a missing value, such as "-999".
        drop: Columns to leave out, unread.
        text: Columns to keep as written, rather than as numbers, dates or merged labels.
        decimal: The decimal mark, where the numbers don't show it.
        dates: The order of day, month and year, where the dates don't show it.
        header_line: The line that holds the names, counted from 1, where it is not found.
        like: A table whose columns, types and labels this one must have.
        least_columns: 1 allows a file of labels alone. Else one column means an unknown separator.
    """
    path, text = Path(path).expanduser(), list(text)
    labels = _labels(like) if like else {}
    reading = Reading(
        source=path.name,
        header=header,
        header_line=header_line,
        sheet=sheet,
        missing=frozenset(map(tidy, missing)),
        text=frozenset(map(fold, [*text, *labels])),
        not_labels=frozenset(like.frame if like else ()).difference(labels),
        decimal=decimal,
        dates=dates,
        least_columns=least_columns,
    )
    names, body = _names_and_body(path, reading)
    unnamed = {i: f"column {i}" for i, name in enumerate(names) if _UNNAMED.fullmatch(name)}
    names = [unnamed.get(i, name) for i, name in enumerate(names)]
    if like:
        reading.date_orders |= like.reading.date_orders
        reading.decimal_marks = reading.decimal_marks or set(like.reading.decimal_marks)
        left_out, wanted = {}, list(like.frame)
    else:
        left_out = {find(name, names, within=reading.source): "is dropped" for name in drop}
        for name in text:
            find(name, names, within=reading.source)
        wanted = [name for name in names if name not in left_out]
    frame = _typed(_chosen(body, names, wanted, reading), labels, reading)
    refuse_totals(frame, reading)
    if like:
        frame = _matched(frame, like, reading)
    elif without_data := _without_data(frame, set(unnamed.values()), reading):
        frame = frame.drop(columns=list(without_data))
        left_out |= without_data
    return Table(frame.reset_index(drop=True), body.index.to_numpy(), reading, left_out)


def _names_and_body(path: Path, reading: Reading) -> tuple[list[str], pd.DataFrame]:
    grid = read_grid(path, reading)
    reading.check_size(columns=grid.width)
    names, start = find_header(grid, reading)
    body = data_rows(grid.body(names, start), names, reading) if names else pd.DataFrame()
    reading.check_size(rows=len(body))
    if body.empty:
        raise BiasvarError(f"{reading.source} has no rows of data. Export the table again.")
    return names, body


def _chosen(
    body: pd.DataFrame, names: list[str], wanted: list[str], reading: Reading
) -> dict[str, pd.Series]:
    """The cells of each wanted column. A name may come twice only over the same values."""
    if not wanted:
        raise BiasvarError(f"Every column of {reading.source} is dropped. Drop fewer.")
    positions: dict[str, list[int]] = {}
    for i, name in enumerate(names):
        positions.setdefault(name, []).append(i)
    chosen = {}
    for name in dict.fromkeys(wanted):
        first, *copies = positions.get(name) or positions[find(name, names, within=reading.source)]
        chosen[name] = body[first]
        for copy in copies:
            if not body[first].equals(body[copy]):
                raise BiasvarError(
                    f"Columns {first} and {copy} of {reading.source} (counted from 0) are both "
                    f"named {quote(name)}, but their values differ. Rename one."
                )
            reading.notes.append(f"Left out a second copy of the column {quote(name)}.")
    return chosen


def _typed(
    chosen: dict[str, pd.Series], labels: dict[str, set[str]], reading: Reading
) -> pd.DataFrame:
    """Each column with its type. One that reads in two ways waits for what the others show."""
    columns: dict[str, Any] = dict.fromkeys(chosen)
    for name, cells in chosen.items():
        with suppress(Undecided):
            columns[name] = read_column(name, cells, reading, labels.get(name))
    for name, cells in chosen.items():
        if columns[name] is None:
            columns[name] = read_column(name, cells, reading, None)
    return pd.DataFrame(columns, index=next(iter(chosen.values())).index, copy=False)


def _without_data(frame: pd.DataFrame, unnamed: set[str], reading: Reading) -> dict[str, str]:
    """The empty columns, and the row index that pandas or R wrote, each with its reason."""
    reasons: dict[str, str] = {}
    for position, (name, column) in enumerate(frame.items()):
        if pd.isna(column.array[0]) and column.isna().all():
            reasons[name] = "is empty"
            if name not in unnamed:
                reading.notes.append(f"Left out the empty column {quote(name)}.")
        elif position == len(reasons) and name in unnamed and _is_row_index(column):
            reasons[name] = "only numbers or names the rows"
            reading.notes.append("Left out the unnamed column that numbers or names the rows.")
    return reasons


def _is_row_index(column: pd.Series) -> bool:
    if column.dtype.kind == "i":
        return column.is_unique or (column.diff() == 1).mean() > 0.5  # frames laid end to end
    return column.dtype.kind == "O" and column.is_unique


def _kind(column: pd.Series) -> str:
    if column.dtype.kind == "M":
        return "dates"
    if pd.api.types.infer_dtype(column) == "boolean":
        return "truth values"
    return "numbers" if column.dtype.kind in "iuf" else "labels"


def _labels(table: Table) -> dict[str, set[str]]:
    return {
        str(name): set(map(str, column.dropna().unique()))
        for name, column in table.frame.items()
        if _kind(column) == "labels"
    }


def _matched(frame: pd.DataFrame, like: Table, reading: Reading) -> pd.DataFrame:
    """The frame with the types of `like`."""
    for name, model in like.frame.items():
        column, kind = frame[name], _kind(model)
        if column.isna().all():
            frame[name] = model.iloc[:0].reindex(frame.index)
        elif _kind(column) != kind:
            filled = column.dropna()
            raise BiasvarError(
                f"{reading.cell(name, filled.index[0], filled.iloc[0])}, but it holds {kind} in "
                f"{like.reading.source}. Write it in the same way in both."
            )
        elif model.dtype.kind == "f":
            frame[name] = column.astype(model.dtype)
    return frame
