"""Split lines of text into rows with `csv`, and tell comments and footers from rows of data."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice, takewhile, tee
from typing import IO

import numpy as np

from biasvar.data.tables.numbers import is_number
from biasvar.data.tables.reading import NO_LABEL, OPENING_ROWS, Reading, Row, quote
from biasvar.data.tables.stray_marks import escape_quotes
from biasvar.errors import BiasvarError

SPACES = " "  # as a separator: any run of spaces and tabs
_MOST_FOOTER_LINES = 20
_COMMENT = re.compile(r"\s*(?:#|//|%)")
_PADDED = re.compile(r"[^,;\t|]*[,;]+\n?")  # a title, perhaps padded with another separator
_FOOTNOTE = re.compile(r"\W*[^\W\d][\w ]*:\s|\(\d+ \w+")  # "Source: ...", "(150 rows)"


@contextmanager
def long_cells() -> Iterator[None]:
    """Lift for a while the limit on a cell's length, which `csv` keeps for the whole process."""
    before = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def split_rows(lines: Iterable[str], separator: str, start: int = 1) -> Iterator[Row]:
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    done = 0
    for cells in reader:
        yield Row(start + done, cells, reader.line_num - done)
        done = reader.line_num


def find_separator(lines: list[str]) -> str:
    """The one that gives the most even rows, and among equals the most numbers.

    `csv.Sniffer` is misled by titles and decimal commas, and knows no runs of spaces.
    """
    telling = (line for line in lines if not _COMMENT.match(line) and not _PADDED.fullmatch(line))
    lines = list(islice(telling, OPENING_ROWS)) or lines[:OPENING_ROWS]
    scores = {}
    for separator in ("\t", ";", "|", ",", SPACES):
        escaped = io.BytesIO(escape_quotes("".join(lines).encode(), separator))
        rows = [row for row in split_rows(map(bytes.decode, escaped), separator) if row.filled]
        width, even = _usual_width(rows)
        cells = [cell.strip() for row in rows[-20:] for cell in row.cells[:50]]
        if width > 1:
            scores[separator] = (even, np.mean([is_number(cell) for cell in cells]), cells)
    spaces = scores.pop(SPACES, (0, 0))
    if not scores:
        return SPACES if spaces[0] > 0.5 else ","
    best = max(scores, key=lambda separator: scores[separator][:2])
    even, numbers, cells = scores[best]
    # Words have spaces between them too, so those count only where they stand between numbers.
    between_numbers = any(re.search(r"(?:^|\s)[-\d.,]+\s+[-\d.,]+(?:\s|$)", cell) for cell in cells)
    better = spaces[0] >= even and spaces[1] > numbers
    return SPACES if better and (between_numbers or even < 0.5) else best


def _usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of cells in a row, and the share of rows that have it."""
    rows = [row for row in rows if not _COMMENT.match(row.cells[0])] or rows
    widths = Counter(len(row.cells) for row in rows)
    # A title has one cell, and there may be more lines of titles than of table.
    width = max(widths, key=lambda w: (w > 1 and 4 * widths[w] >= len(rows), widths[w]), default=0)
    return width, widths[width] / max(len(rows), 1)


def opening_rows(lines: list[str], reading: Reading) -> tuple[list[Row], int]:
    """The first rows that are neither empty nor comments, and the table's width."""
    separator = reading.separator
    most = OPENING_ROWS + sum(bool(_COMMENT.match(line)) for line in lines)
    rows = [row for row in islice(split_rows(lines, separator), most) if row.filled]
    width = _usual_width(rows)[0]
    above = takewhile(lambda row: _COMMENT.match(row.cells[0]), rows)
    mark = "#$" if separator == SPACES else "# "
    marked = {row.line: row.cells for row in above if re.match(mark, row.cells[0])}
    rows = [r for r in rows if r.line not in marked and not _is_comment(r, width, separator)]
    # NumPy writes the names as a comment, just above the numbers.
    if marked and rows and reading.header and any(map(is_number, rows[0].cells)):
        line, (first, *rest) = marked.popitem()
        names = rest if separator == SPACES else [re.sub("^# (?!of )", "", first), *rest]
        if len(names) == width:
            rows.insert(0, Row(line, names))
    return rows, width


def even_rows(body: IO[bytes], start: int, width: int, reading: Reading) -> tuple[bytes, list[int]]:
    """The rows of data alone, and their lines. Only comments and a footer may be uneven."""
    # With an empty line at the end, a quote left open on the last line runs on like any other.
    lines, copies = tee(chain(map(bytes.decode, body), [""]))
    kept, below = io.BytesIO(), start
    starts, comments = [], []
    footer: list[Row] = []
    for row in split_rows(lines, reading.separator, start):
        source = "".join(islice(copies, row.height))
        if row.height > 1:
            _check_quotes(row, source.removesuffix("\n").split("\n"), width, reading)
        if _is_comment(row, width, reading.separator):
            comments.append(row.line)
        elif len(row.cells) >= width and not footer and not "".join(row.cells[width:]).strip():
            kept.write(source.encode())
            starts.append(row.line)
            below = row.line + row.height
        elif row.filled:
            footer.append(row)
            prose = _is_prose(row, source, reading.separator, set_apart=row.line > below)
            if not prose or len(row.cells) == width or len(footer) > _MOST_FOOTER_LINES:
                raise _uneven(footer[0], width, reading)
    if not starts:
        raise BiasvarError(f"{reading.source} has a header but no rows. Export it again.")
    reading.skipped(comments, "comments")
    reading.skipped([row.line for row in footer], "the text below the table")
    return kept.getvalue(), starts


def _is_comment(row: Row, width: int, separator: str) -> bool:
    """`#1, 2, 3` and `#N/A, 2, 3` are data, being as wide as data."""
    if not row.cells or not _COMMENT.match(row.cells[0]) or row.cells[0] in NO_LABEL:
        return False
    return len(row.cells) != width or (separator == SPACES and len(row.cells[0]) == 1)


def _is_prose(row: Row, line: str, separator: str, *, set_apart: bool) -> bool:
    """Whether an uneven row is a note, rather than data that was cut off."""
    numbers = [is_number(cell.strip()) for cell in row.cells]
    if numbers[0] or 2 * sum(numbers) > len(numbers):
        return False
    alone = len(row.cells) == 1 or (separator == SPACES and not any(numbers))
    return set_apart or alone or bool(_FOOTNOTE.match(line))


def _uneven(row: Row, width: int, reading: Reading) -> BiasvarError:
    fix = "Add the missing cells, even if they are empty"
    if len(row.cells) > width:
        fix = "Put quotes around a value that holds the separator, such as a decimal comma"
    return BiasvarError(
        f"There are {len(row.cells)} cells in {reading.where(row.line)} ({row}), where the table "
        f"has {width} columns. {fix}, or delete the line."
    )


def _check_quotes(row: Row, source: list[str], width: int, reading: Reading) -> None:
    """A cell may run over several lines, but a stray quote would swallow the rows after it."""
    with suppress(csv.Error):
        list(csv.reader(source, delimiter=reading.separator, skipinitialspace=True, strict=True))
        # Tabs are rare inside text, so lines that each have a row's worth of them are rows.
        if any(line.count("\t") != width - 1 for line in source):
            return
    raise BiasvarError(
        f"A quote opens in {reading.where(row.line)} ({quote(source[0])}) and does "
        'not close with its cell. Close it, and write a quote inside a cell as "".'
    )
