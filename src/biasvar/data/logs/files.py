"""Find a log's file, and read its cells."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from biasvar.data.logs.sheet import Sheet
from biasvar.data.tables.formats import read_grid
from biasvar.data.tables.header import find_header
from biasvar.data.tables.margins import data_rows
from biasvar.data.tables.names import listed
from biasvar.data.tables.reading import Reading
from biasvar.data.tables.text import read_text
from biasvar.errors import BiasvarError

MOST_BYTES = 2**28  # every cell is held as text
_KNOWN = ("trainer_state.json", "metrics.csv")
_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".log", ".txt")
_DEPTH = 4  # such as logs/name/version_0/metrics.csv
_CHECKPOINT = re.compile(r"checkpoint-(\d+)")
_JSON = re.compile(rb"""(?:\xef\xbb\xbf)?\s*(?:\{|\[\s*[-{\[\]\d])""")


class _AsWritten(Reading):
    """The table reader would make the same of an empty cell and of "nan"."""

    def is_text(self, name: str) -> bool:
        return True


def log_file(path: Path) -> Path:
    """The file itself, or the one log that a folder holds."""
    if not (path := path.expanduser()).is_dir():
        return path
    found = next(filter(None, _candidates(path)), [])
    if len(found) == 1:
        return found[0]
    if not found:
        raise BiasvarError(
            f"The folder {str(path)!r} holds no trainer_state.json, no metrics.csv and no other "
            "CSV or JSON file with a loss. Give the log's file."
        )
    names = listed([str(file.relative_to(path)) for file in found], "and")
    raise BiasvarError(
        f"The folder {str(path)!r} holds several logs: {names}. Give one, or several to compare."
    )


def _candidates(folder: Path) -> Iterator[list[Path]]:
    """The surest first."""
    yield [folder / name for name in _KNOWN if (folder / name).is_file()][:1]
    latest: dict[Path, tuple[float, Path]] = {}  # a checkpoint holds the log of all before it
    for pattern in (f"{'*/' * depth}{name}" for depth in range(1, _DEPTH) for name in _KNOWN):
        for file in folder.glob(pattern):
            number = _CHECKPOINT.fullmatch(file.parent.name)
            run = file.parent.parent if number else file.parent
            entry = (int(number[1]) if number else float("inf"), file)
            latest[run] = max(latest.get(run, entry), entry)
    yield sorted(file for _, file in latest.values())
    files = (file for file in folder.glob("*") if file.suffix in _SUFFIXES and file.is_file())
    yield sorted(file for file in files if b"loss" in _start(file).lower())


def _start(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(2**12)
    except OSError as error:
        raise BiasvarError(f"Can't read {str(path)!r}: {error.strerror}. Check the path.") from None


def read_file(path: Path, name: str) -> Sheet | Any:
    """The cells of a table, or whatever a JSON file holds."""
    reading = _AsWritten(
        source=path.name,
        header=True,
        header_line=None,
        sheet=None,
        missing=frozenset(),
        text=frozenset(),
        not_labels=frozenset(),
        decimal=None,
        dates=None,
        least_columns=1,
    )
    if path.is_file():
        if path.stat().st_size > MOST_BYTES:
            raise BiasvarError(
                f"{path.name} is larger than {MOST_BYTES // 2**20} MB, the most that biasvar reads "
                "of a log. Save the losses alone, or their mean for each epoch."
            )
        if (start := _start(path)).startswith(b"\x80") or "tfevents" in path.name:
            raise BiasvarError(
                f"{path.name} is a pickle or a TensorBoard file, which biasvar doesn't open. Load "
                "it yourself and give diagnose_log the losses, or save them as CSV or JSON."
            )
        if _JSON.match(start):
            with path.open("rb") as file:
                return _json(read_text(file, reading), path)
    grid = read_grid(path, reading)
    try:
        names, first = find_header(grid, reading)
    except BiasvarError:  # its advice is about options that only tables have
        raise BiasvarError(
            f"{path.name} has no header with rows below it. A log needs a first line such as "
            "epoch,loss,val_loss and a line for each epoch or step."
        ) from None
    body = data_rows(grid.body(names, first), names, reading)
    if twice := [n for n in dict.fromkeys(names) if "loss" in n.lower() and names.count(n) > 1]:
        raise BiasvarError(f"{path.name} has several columns named {twice[0]!r}. Rename them.")
    cells = {n: body[i].to_numpy(object, na_value=None) for i, n in enumerate(names) if n}
    return Sheet(name, cells, notes=reading.notes)


def _json(text: str, path: Path) -> Any:
    try:
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            return json.loads("[" + ",\n".join(filter(str.strip, text.split("\n"))) + "]")
    except (ValueError, RecursionError) as error:
        raise BiasvarError(
            f"Can't read {path.name} as JSON ({error}). Mend it there, or save it with json.dump."
        ) from None
