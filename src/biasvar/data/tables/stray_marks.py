"""Marks in a text table that only look like layout: lone quotes, and padding after each line."""

from __future__ import annotations

import io
import re
from itertools import islice
from statistics import mode

from biasvar.data.tables.reading import OPENING_ROWS, Row

_OFTEN_UNQUOTED = "\t|"  # so rare in text that many programs write such tables without quoting
_MOST_LINES = 0.8  # a table with a properly quoted cell in this share of its lines uses quoting


def escape_quotes(data: bytes, separator: str) -> bytes:
    """The table with proper quotes around each cell that opens with a quote which is just text."""
    if separator not in _OFTEN_UNQUOTED or b'"' not in data:
        return data
    mark = separator.encode()
    ends = re.escape(mark) + rb"\n"
    opens, closes = rb'"(?:(?<![^%s]")|(?<=[%s] "))' % (ends, ends), rb'" *(?![^%s])' % ends
    plain = rb'(?:[^"%s]++|"")*+' % ends + closes
    proper = re.compile(rb'"(?:[^"]++|"")*+' + closes)  # it may span separators and lines
    suspect = re.compile(opens + rb"(?!%s)[^%s]*" % (plain, ends))

    lines = list(islice((line for line in io.BytesIO(data) if mark in line), OPENING_ROWS))
    if sum(bool(re.search(opens + plain, line)) for line in lines) >= _MOST_LINES * len(lines):
        return data
    usual = mode(line.count(mark) for line in lines)
    pieces, copied, at = [], 0, 0
    while cell := suspect.search(data, at):
        if (whole := proper.match(data, cell.start())) and not _joins_cells(whole, mark, usual):
            at = whole.end()
        else:
            pieces += [data[copied : cell.start()], b'"%s"' % cell[0].replace(b'"', b'""')]
            copied = at = cell.end()
    return b"".join([*pieces, data[copied:]])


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
