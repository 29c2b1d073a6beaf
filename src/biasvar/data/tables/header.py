"""Find the names and the first row of data among a grid's opening rows."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate
from statistics import median

from biasvar.data.tables.dates import is_date
from biasvar.data.tables.names import tidy
from biasvar.data.tables.numbers import decimal_marks, is_number
from biasvar.data.tables.reading import JUDGED_COLUMNS, Grid, Reading, Row
from biasvar.errors import BiasvarError

_MOST_DETAILS = 20
_RULE = re.compile(r"[-=:+|_ ]*[-=]{3}[-=:+|_ ]*")


def find_header(grid: Grid, reading: Reading) -> tuple[list[str], int]:
    """A name for each column, empty where it has none, and the line where the data starts."""
    if grid.names is not None:
        return grid.names, 1
    rows = [row for row in grid.opening if row.filled and not _RULE.fullmatch("".join(row.cells))]
    if not rows:
        raise BiasvarError(f"{reading.source} is empty. Export the table again.")
    judge, lines = _Judge(rows, grid.width, reading), [row.line for row in rows]
    given = reading.header_line
    if given is not None and given not in lines:
        raise BiasvarError(
            f"There are no names in {reading.where(given)}. Give --header-line the number of the "
            f"header's {reading.unit}, counted from 1."
        )
    top = lines.index(given) if given else judge.top()
    if not reading.header and judge.is_wordy(top):
        raise BiasvarError(
            f"The cells in {reading.where(lines[top])} look like column names ({rows[top]}). "
            "Leave out --no-header."
        )
    if reading.header and not given and judge.is_data(top):
        raise BiasvarError(
            f"{reading.source} seems to have no header: {reading.unit} {lines[top]} is "
            f"{rows[top]}. Add --no-header and name columns by their position from 0, or add "
            f"--header-line {lines[top]} if these are the names."
        )
    data = top + reading.header
    while top < data < top + 3 and judge.is_more_header(data):  # groups, names, units
        data += 1
    if data == len(rows):
        raise BiasvarError(f"{reading.source} has a header but no rows. Export the table again.")
    if data > top + 1:
        reading.notes.append(f"The header is {reading.unit}s {lines[top]} to {lines[data - 1]}.")
    reading.skipped(lines[:top], "the text above the table")
    if not reading.header:
        return [str(position) for position in range(grid.width)], lines[data]
    names = _names(rows[top : top + 1 if given else data])
    if any(names[grid.width :]):
        raise BiasvarError(
            f"The header in {reading.where(lines[top])} has {len(names)} names, but the rows "
            f"have {grid.width} cells. Put quotes around a name that holds the separator."
        )
    return _widened(names[: grid.width], rows[data:], grid.width), lines[data]


def _names(header: list[Row]) -> list[str]:
    """The fullest row. A row of groups above it tells repeated names apart."""
    rows = [[tidy(cell) for cell in row.cells] for row in header]
    at = max(range(len(rows)), key=lambda i: (header[i].filled, len(set(rows[i]))))
    names, uses = rows[at], Counter(rows[at])
    if not at or len(rows[at - 1]) != len(names):
        return names
    groups: Iterable[str] = accumulate(rows[at - 1], func=lambda left, group: group or left)
    return [
        name if name and uses[name] == 1 else f"{group} {name}".strip()
        for group, name in zip(groups, names, strict=True)
    ]


def _widened(names: list[str], body: list[Row], width: int) -> list[str]:
    """Some programs end each row with a separator, and R leaves its row names without a name."""
    if not any("".join(row.cells[len(names) :]).strip() for row in body):
        return names + [""] * (width - len(names))
    firsts = {row.cells[0] for row in body}
    row_names = len(names) == width - 1 and len(firsts) == len(body) and not decimal_marks(firsts)
    return ["", *names] if row_names else names


class _Judge:
    """Tells rows of names from rows of data, by the columns that hold numbers or dates."""

    def __init__(self, rows: list[Row], width: int, reading: Reading) -> None:
        self.rows, self.width, self.reading = rows, width, reading
        body = [row for row in rows[len(rows) // 2 :] if len(row.cells) == width][:30] or rows[-1:]
        self.usual = median(row.filled for row in body)
        judged = [i for i in range(width) if min(i, width - 1 - i) < JUDGED_COLUMNS]
        self.value_columns = [
            i for i in judged if (kinds := self._kinds(body, [i])) and 2 * sum(kinds) > len(kinds)
        ]

    def _kinds(self, rows: list[Row], columns: list[int]) -> list[bool]:
        """For each filled cell, whether it is a number or a date."""
        cells = [tidy(row.cells[i]) for row in rows for i in columns if i < len(row.cells)]
        return [is_number(c) or is_date(c) for c in cells if not self.reading.is_blank(c)]

    def _values(self, at: int) -> list[bool]:
        return self._kinds(self.rows[at : at + 1], self.value_columns)

    def is_wordy(self, at: int, least: int = 1) -> bool:
        """Whether the row has words, and only words, where the data has values."""
        return len(values := self._values(at)) >= least and not any(values)

    def is_more_header(self, at: int) -> bool:
        """One word among values may be a slip, unless the row has nothing else."""
        cells = [cell for row in self.rows[at : at + 1] for cell in row.cells]
        filled = sum(not self.reading.is_blank(tidy(cell)) for cell in cells)
        return self.is_wordy(at, least=1 if filled == 1 else 2)

    def is_data(self, at: int) -> bool:
        values, cells = self._values(at), self.rows[at].cells
        if values and all(values):
            return not self._counts_up(at) or self._counts_up(at + 1)
        # Among words, names are the cells that don't come again below.
        again = [
            any(row.cells[i : i + 1] == [cell] and row.cells != cells for row in self.rows)
            for i, cell in enumerate(cells[:JUDGED_COLUMNS])
            if i not in self.value_columns and cell.strip()
        ]
        return 2 * sum(values) >= len(values) and 2 * sum(again) >= len(again) > 0

    def _counts_up(self, at: int) -> bool:
        """Whether the row has the names 0, 1, 2 that pandas gives an array, or a run of years."""
        judged = self.value_columns[:JUDGED_COLUMNS]
        cells = [c for row in self.rows[at : at + 1] for i in judged for c in row.cells[i : i + 1]]
        cells = " ".join(cells).split()
        if len(cells) < 3 or not re.fullmatch(r"0|(19|20)\d\d", cells[0]):
            return False
        return cells == [str(int(cells[0]) + i) for i in range(len(cells))]

    def top(self) -> int:
        """The first row that is neither a title nor a `key, value` detail."""
        rows = self.rows
        top = next(filter(self._is_full, range(len(rows))), 0)
        if (header := self._header_after_gap(top)) is not None:
            return header
        # A sparse row just above holds groups, names for some columns, or data with gaps.
        above = rows[top - 1]
        if above.line != rows[top].line - 1 or len(above.cells) != self.width:
            return top
        if above.filled == 1 and _indent(above) == min(map(_indent, rows)):  # a title
            return top
        if self.is_wordy(top):
            return top - (above.filled > 1 and self.is_wordy(top - 1))
        return top - (self.reading.header or not self.is_wordy(top - 1))

    def _header_after_gap(self, top: int) -> int | None:
        """Details as wide as the table end at an empty line, with the header after it."""
        rows = self.rows
        if rows[top].filled > 2 and self.is_wordy(top, least=2):
            return None
        for at in range(top + 1, min(len(rows) - 1, top + _MOST_DETAILS)):
            above, row, below = rows[at - 1 : at + 2]
            if above.line + 1 < row.line == below.line - 1 and self.is_wordy(at):
                return at if row.filled >= self.usual and row.cells != rows[top].cells else None
        return None

    def _is_full(self, at: int) -> bool:
        row, values = self.rows[at], self._values(at)
        even = len(row.cells) == self.width
        if not self.reading.header and values and all(values) and len(row.cells) > 1:
            return even or is_number(row.cells[0])
        # A sentence that the separator happens to split has the header below it.
        if not even and self.is_wordy(at + 1) and len(self.rows[at + 1].cells) == self.width:
            return False
        filled = row.filled > max(2, self.usual / 2) or row.filled >= self.usual
        return filled and len(row.cells) >= self.width - 1


def _indent(row: Row) -> int:
    return next(i for i, cell in enumerate(row.cells) if cell.strip())
