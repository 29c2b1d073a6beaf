"""The one table in a zip or tar archive."""

from __future__ import annotations

import re
import tarfile
import zipfile
from typing import IO, cast

from biasvar.data.tables.names import listed
from biasvar.data.tables.reading import Reading, quote
from biasvar.errors import BiasvarError

_WORKBOOK_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "mimetype"}
_HIDDEN = re.compile(r"(?i)(?:.*/)?(?:__MACOSX/.*|\.[^/]*|thumbs\.db|desktop\.ini|~\$[^/]*)")
_TABLE = re.compile(
    r"(?i).*\.(?:[ct]sv|tab|txt|dat|data|train|test|xls[xbm]?|ods|parquet|pq|arff|(?:nd)?jsonl?|zip)"
    r"(?:\.(?:gz|bz2|xz))?"
)
_ABOUT = re.compile(
    r"(?i)(?:.*[/_ .-])?(?:(?:read[_ -]?me|codebook|data[_ -]?dictionary)[^/]*"
    r"|(?:licen[cs]e|citation|changelog|about|info|notes?|names|description|metadata|datapackage)"
    r"(?:\.txt|\.json)?)"
)


def open_zip(stream: IO[bytes], reading: Reading) -> IO[bytes]:
    """The table in the archive, or the stream itself where that is a workbook."""
    archive = zipfile.ZipFile(stream)
    if _WORKBOOK_PARTS & set(archive.namelist()):
        return stream
    files = [member.filename for member in archive.infolist() if not member.is_dir()]
    table = archive.getinfo(_only_table(files, reading))
    reading.check_size(size=table.file_size)
    try:
        return archive.open(table.filename)
    except RuntimeError as error:  # a password, or a method of compression that Python lacks
        raise BiasvarError(
            f"Can't unpack {reading.source} ({error}). Unpack it yourself, and give the table."
        ) from error


def open_tar(stream: IO[bytes], reading: Reading) -> IO[bytes]:
    archive = tarfile.TarFile(fileobj=stream)
    files = [member.name for member in archive if member.isfile()]
    return cast(IO[bytes], archive.extractfile(_only_table(files, reading)))


def _only_table(files: list[str], reading: Reading) -> str:
    """The only file, or else the only one that is named like a table and not like its notes."""
    files = [name for name in files if not _HIDDEN.fullmatch(name)]
    if len(files) == 1:
        return files[0]
    others = [name for name in files if not _ABOUT.fullmatch(name)]
    tables = list(filter(_TABLE.fullmatch, others)) or [n for n in others if "." not in n]
    if len(tables) > 1:
        raise BiasvarError(
            f"{reading.source} holds {len(tables):,} tables: {listed(tables, 'and')}. "
            "Unpack it, and give one of them."
        )
    if not tables:
        holds = f"only {listed(files, 'and')}" if files else "nor any other file"
        raise BiasvarError(f"{reading.source} holds no table, {holds}. Give the table's file.")
    reading.notes.append(f"Read {quote(tables[0])}, the only table among {len(files):,} files.")
    return tables[0]
