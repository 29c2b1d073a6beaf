"""What the steps share: the state of one file's reading, and its cells on the way."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from biasvar.data import limits
from biasvar.errors import BiasvarError

Decimal = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]

OPENING_ROWS = 200  # the header is among them, and they show how the rest is written
JUDGED_COLUMNS = 100  # enough to tell names and totals from data in any table
FEW_LEVELS = 20  # so few different values, such as 0, 1, 2 and 3+, may be categories
# No one calls a category by one of these, but for "NA", which `labels` looks at more closely.
NO_LABEL = frozenset(
    {"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NaT", "<NA>", "NULL", "null", "\\N"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}
    | {"#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#N/D", "#¡DIV/0!", "#ERROR!"}
)
# Among numbers or dates these mean "no value" too, in any letter case.
NO_VALUE = frozenset(token.lower() for token in NO_LABEL) | {
    *("none", "missing", "n.a.", "n/d", "-nan", "(null)", "(blank)"),
    *(".", "..", "...", "-", "--", "---", "–", "—"),
}


@dataclass(kw_only=True)
class Reading:
    """The options of `read_table`, then what the file has shown of its own conventions."""

    source: str
    header: bool
    header_line: int | None
    sheet: str | None
    missing: frozenset[str]
    text: frozenset[str]
    """Folded, as by `names.fold`."""
    not_labels: frozenset[str]
    """The columns that hold numbers or dates in the table that this one must be like."""
    decimal: Decimal | None
    dates: DateOrder | None
    least_columns: int

    unit: str = "row"
    separator: str = ""
    decimal_marks: set[str] = field(default_factory=set)
    thousands_marks: set[str] = field(default_factory=set)
    date_orders: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    def where(self, line: int) -> str:
        return f"{self.unit} {line} of {self.source}"

    def cell(self, column: str, line: int, value: object) -> str:
        """The opening of a message about one cell."""
        return f"Column {quote(column)} has {quote(value)} in {self.where(line)}"

    def is_text(self, name: str) -> bool:
        return name.casefold() in self.text

    def is_blank(self, text: str) -> bool:
        """Whether `text` stands for no value in a column of numbers or dates."""
        return text in self.missing or text.lower() in NO_VALUE

    def skipped(self, lines: Collection[int], what: str) -> None:
        if lines:
            more = f" and {len(lines) - 1:,} more" if len(lines) > 1 else ""
            self.notes.append(f"Skipped {what} ({self.unit} {min(lines)}{more}).")

    def check_size(self, *, size: int = 0, rows: int = 0, columns: int = 0) -> None:
        """A small file can stand for many cells, by compression or by leaving out zeros."""
        size = max(size, 8 * rows * columns)
        for count, most, what, fix in (
            (rows, limits.MOST_ROWS, "rows", "a random sample of its rows"),
            (columns, limits.MOST_COLUMNS, "columns", "it with fewer columns"),
            (size, limits.MOST_FILE_BYTES, "bytes of data", "a random sample of its rows"),
        ):
            if count > most:
                raise BiasvarError(
                    f"{self.source} holds more than {most:,} {what}, the most that biasvar reads. "
                    f"Save {fix}."
                )


class Undecided(BiasvarError):
    """A column reads in two ways. Another column of the file may still settle which."""


class Row(NamedTuple):
    line: int
    cells: list[str]
    height: int = 1
    """In lines: a quoted cell may run over several."""

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    def __str__(self) -> str:
        return quote(", ".join(cell for cell in self.cells[:20] if cell))


class Grid(NamedTuple):
    """A file's cells, whatever its format."""

    body: Callable[[list[str], int], pd.DataFrame]
    """From the names and the first line of data, the columns by position, indexed by line.
    Those of type `object` hold text that is still to be read, and `category` text that is
    no number, whatever it looks like."""
    opening: list[Row]
    """The first rows as text, to find the header in."""
    width: int
    names: list[str] | None = None
    """Where the format itself names the columns."""


class Texts(NamedTuple):
    """A column's distinct texts, so that each is looked at once."""

    column: str
    values: np.ndarray
    counts: np.ndarray
    lines: np.ndarray
    """Where each text first stands."""
    reading: Reading

    def only(self, kept: np.ndarray | slice) -> Texts:
        return self._replace(
            values=self.values[kept], counts=self.counts[kept], lines=self.lines[kept]
        )

    def cell(self, marked: np.ndarray | bool = True) -> str:
        """The opening of a message about the first marked text."""
        first = np.argmax(marked)
        return self.reading.cell(self.column, self.lines[first], self.values[first])


def quote(value: object, most: int = 60) -> str:
    """A user's text for a message: shortened, and with control characters spelt out."""
    text = str(value)
    return repr(text if len(text) <= most else text[: most - 3] + "...")
