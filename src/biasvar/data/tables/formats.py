"""From a file to its grid. The first bytes decide: exports named .xls are often text."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from biasvar.data.tables.delimited import checked_blocks, read_delimited
from biasvar.data.tables.reading import Grid, Reading
from biasvar.data.tables.typed import read_parquet, read_workbook
from biasvar.errors import BiasvarError

# In each table, the first pattern that matches the start of the file wins.
_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"": lambda stream: stream,
}
_READERS: dict[bytes, Callable[[IO[bytes], Reading], Grid]] = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": read_workbook,
    rb"PAR1\x15": read_parquet,
    rb"": read_delimited,
}


def read_grid(path: Path, reading: Reading) -> Grid:
    try:
        reading.check_size(size=path.stat().st_size)
        with path.open("rb") as file:
            # A pipe can be read only once.
            packed = file if path.is_file() else io.BytesIO(b"".join(checked_blocks(file, reading)))
            with _matching(_UNPACKERS, packed)(packed) as stream:
                read = _matching(_READERS, stream)
                if reading.sheet is not None and read is not read_workbook:
                    raise BiasvarError(f"{reading.source} is not a workbook. Leave out --sheet.")
                return read(stream, reading)
    except FileNotFoundError:
        raise BiasvarError(f"There is no file {str(path)!r}. Check the path.") from None
    except IsADirectoryError:
        raise BiasvarError(f"{str(path)!r} is a folder. Give the table's file.") from None
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise BiasvarError(f"Can't read {str(path)!r}: {cause}. Check the file.") from error


def _matching(table: dict[bytes, Any], stream: IO[bytes]) -> Any:
    start = stream.read(4096)
    stream.seek(0)
    return next(entry for pattern, entry in table.items() if re.match(pattern, start))
