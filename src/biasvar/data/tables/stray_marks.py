"""Marks in a text table that only look like layout: lone quotes, and padding after each line."""

from __future__ import annotations

import re
from collections import Counter

from biasvar.data.tables.reading import OPENING_ROWS, Row

_NEVER_QUOTED = "\t|"  # so rare in text that many programs write these tables without quoting
_QUOTED = rb'"(?:[^"%s]++|"")*+" *(?![^%s\n])'  # a whole cell: what it may not hold, the separator


def escape_quotes(data: bytes, lines: list[str]) -> bytes:
    """The table with proper quotes around each cell that opens with a quote which is just text."""
    if b'"' not in data or not (layout := _never_quoted(lines)):
        return data
    mark, usual = layout
    escaped = re.escape(mark)
    quoted = re.compile(_QUOTED % (b"", escaped))
    simple = _QUOTED % (escaped + b"\n", escaped)
    suspects = re.compile(rb'"(?<![^%s\n]")(?!%s)[^%s\n]*' % (escaped, simple[1:], escaped))
    pieces, copied, at = [], 0, 0
    while cell := suspects.search(data, at):
        at = cell.end()
        if (whole := quoted.match(data, cell.start())) and not _joins_cells(whole, mark, usual):
            at = whole.end()
        else:
            pieces += [data[copied : cell.start()], b'"%s"' % cell[0].replace(b'"', b'""')]
            copied = at
    return b"".join([*pieces, data[copied:]])


def _never_quoted(lines: list[str]) -> tuple[bytes, int] | None:
    """The tab or bar, if most lines have it equally often, and how often that is."""
    lines = [line for line in lines[:OPENING_ROWS] if line.strip()]
    for mark in _NEVER_QUOTED:
        counts = Counter(line.count(mark) for line in lines)
        for usual, often in counts.most_common(1):
            if usual and often > 0.8 * len(lines):
                return mark.encode(), usual
    return None


def _joins_cells(quoted: re.Match[bytes], mark: bytes, usual: int) -> bool:
    """Whether the quotes span separators, in lines that are full rows as they stand."""
    data = quoted.string
    end = data.find(b"\n", quoted.end())
    lines = data[data.rfind(b"\n", 0, quoted.start()) + 1 : end if end > 0 else None].split(b"\n")
    return mark in quoted[0] and lines[0].count(mark) == lines[-1].count(mark) == usual


def padding(opening: list[Row], width: int, separator: str) -> re.Pattern[bytes] | None:
    """The commas or semicolons that a spreadsheet set to the other separator adds to each line."""
    names = next((row.cells for row in opening if len(row.cells) >= width), [""])
    mark = names[-1][-1:]
    if mark in (",", ";") and mark != separator:
        return re.compile(f"(?m){mark}(?<!{mark * 2}){mark}*+$".encode())
    return None
