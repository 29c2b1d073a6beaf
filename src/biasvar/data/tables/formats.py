"""From a file to its grid. The first bytes decide: exports named .xls are often text."""

from __future__ import annotations

import bz2
import codecs
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType
from typing import IO, Any

from biasvar.data.tables.archives import open_tar, open_zip
from biasvar.data.tables.arff import read_arff
from biasvar.data.tables.delimited import read_delimited
from biasvar.data.tables.json_records import BETWEEN_VALUES, read_json
from biasvar.data.tables.parquet import read_parquet
from biasvar.data.tables.reading import Grid, Reading
from biasvar.data.tables.text import blocks
from biasvar.data.tables.workbooks import read_workbook
from biasvar.errors import BiasvarError

_BOM = rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?"
_MOST_LAYERS = 4  # such as a gzip of a tar of a zip of a workbook; an archive can hold itself
_DAMAGED = (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile, tarfile.TarError)


def _decompressor(module: ModuleType) -> Callable[[IO[bytes], Reading], IO[bytes]]:
    return lambda stream, _: module.open(stream)


# In each table, the first pattern that matches the start of the file wins.
_UNPACKERS: dict[bytes, Callable[[IO[bytes], Reading], IO[bytes]]] = {
    rb"\x1f\x8b": _decompressor(gzip),
    rb"BZh\d1AY": _decompressor(bz2),
    rb"\xfd7zXZ": _decompressor(lzma),
    rb"PK\x03\x04|PK\x05\x06": open_zip,
    rb"(?s).{257}ustar(?:\0|  \0)": open_tar,
}
_READERS: dict[bytes, Callable[[IO[bytes], Reading], Grid]] = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": read_workbook,
    rb"PAR1\x15": read_parquet,
    _BOM + BETWEEN_VALUES.encode() + rb"""(?:\{\s*["'}\n]|\[\s*(?:[{\[]|\]\s*\Z))""": read_json,
    _BOM + rb"(?:\s|%[^\r\n]*+)*+(?i:@relation|@attribute)\s": read_arff,
}


def read_grid(path: Path, reading: Reading) -> Grid:
    try:
        reading.check_size(size=path.stat().st_size)
        with path.open("rb") as file, ExitStack() as layers:
            # A pipe can be read only once.
            stream = file if path.is_file() else io.BytesIO(b"".join(blocks(file, reading)))
            for _ in range(_MOST_LAYERS):
                if not (unpack := _matching(_UNPACKERS, stream, reading)):
                    break
                if (inner := unpack(stream, reading)) is stream:
                    break
                stream = layers.enter_context(inner)
            read = _matching(_READERS, stream, reading) or read_delimited
            if reading.sheet is not None and read is not read_workbook:
                raise BiasvarError(f"{reading.source} is not a workbook. Leave out --sheet.")
            return read(stream, reading)
    except FileNotFoundError:
        raise BiasvarError(f"There is no file {str(path)!r}. Check the path.") from None
    except IsADirectoryError:
        raise BiasvarError(f"{str(path)!r} is a folder. Give the table's file.") from None
    except _DAMAGED as error:
        cause = getattr(error, "strerror", None) or error
        raise BiasvarError(f"Can't read {str(path)!r}: {cause}. Check the file.") from error


def _matching(table: dict[bytes, Any], stream: IO[bytes], reading: Reading) -> Any:
    """The entry for the stream, if any. It may take the stream whole, so that is measured first."""
    stream.seek(0)
    start = stream.read(2**18)  # ARFF files open with pages of comments
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        start = start.replace(b"\0", b"")
    entry = next((entry for pattern, entry in table.items() if re.match(pattern, start)), None)
    stream.seek(0)
    if entry:
        for _ in blocks(stream, reading):
            pass
        stream.seek(0)
    return entry
