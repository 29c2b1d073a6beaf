"""From a file's bytes to its text, within the limits on size.

In Parquet, JSON and ARFF each cell counts as 8 bytes at least, even a zero that a sparse row leaves
out. A workbook is also refused where a stray cell stretches a sheet past 4 GiB of cells.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import IO

from bs4 import UnicodeDammit

from biasvar.data.tables.reading import Reading
from biasvar.errors import BiasvarError


def blocks(stream: IO[bytes], reading: Reading) -> Iterator[bytes]:
    """The stream in pieces, for as long as it stays within the limit."""
    size = 0
    while block := stream.read(2**23):
        size += len(block)
        reading.check_size(size=size)
        yield block


def read_text(stream: IO[bytes], reading: Reading) -> str:
    """With one kind of line end, and without NULs or the Ctrl-Z that ends old Windows files."""
    if not (data := stream.read()):
        return ""
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    del data  # a large file is held twice at most
    if "\r" in text:
        text = text.replace("\r\n", "\n")
        # Where lines end otherwise, a few CRs are breaks inside cells, which pandas doesn't quote.
        text = text.replace("\r", " " if 2 * text.count("\r") < text.count("\n") else "\n")
    if "\0" in text:
        _refuse_holes(text, reading)
        text = text.replace("\0", "")
    return text.removesuffix("\x1a")


def _refuse_holes(text: str, reading: Reading) -> None:
    """A crash or a broken download leaves NULs in place of rows. Those that pad cells are fewer."""
    row = len(text.replace("\0", "")) // (1 + text.count("\n"))
    if hole := re.search(rf"\0(?<!\0\0)(?:\0{{{row + 1},}}|\0+\Z)", text):
        line = 1 + text.count("\n", 0, hole.start())
        raise BiasvarError(
            f"There are {len(hole[0]):,} NUL bytes from line {line} of {reading.source}, where "
            "rows may be lost: the file was not saved or downloaded whole. Get it again, or "
            "delete them if no rows are missing."
        )
