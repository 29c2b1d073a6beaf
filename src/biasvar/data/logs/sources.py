"""From whatever holds one log or several, to a sheet for each."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.data.logs.columns import is_loss, is_role
from biasvar.data.logs.files import log_file, read_file
from biasvar.data.logs.sheet import Sheet
from biasvar.data.tables.reading import quote
from biasvar.errors import BiasvarError

UNNAMED = "the log"
BATCHES = 20  # training losses for each validation: so many are rather batches than epochs
_WITH_EPOCHS = "give a table with the epoch of each value."
_NUMBER = re.compile(r"-?(?:\d+\.\d+(?:e[-+]?\d+)?|nan|inf)")  # json.dump(..., default=str)


def sheets(source: Any, name: str = UNNAMED) -> Iterator[Sheet]:
    if isinstance(source, str | os.PathLike):
        name = str(source) if name == UNNAMED else name
        source = read_file(log_file(Path(source)), name)
    source = _unwrapped(source)
    if _is_keras(source):
        epochs = [epoch + 1 for epoch in source.epoch]
        yield replace(_of_lists({**source.history, "epoch": epochs}, name), first_epoch=1)
    elif isinstance(source, Sheet):
        yield source
    elif hasattr(source, "columns"):  # a frame of pandas or polars
        if isinstance(source, pd.DataFrame):
            source = source.reset_index(list({*source.index.names} - {None, *source.columns}))
        if twice := [c for c, uses in Counter(source.columns).items() if uses > 1]:
            raise BiasvarError(f"There are several columns {twice[0]!r} in {name}. Rename them.")
        yield Sheet(name, {str(c): _cells(source[c]) for c in source.columns}, is_frame=True)
    elif isinstance(source, Mapping) and any(map(_is_series, source.values())):
        yield _of_lists(source, name)
    elif _is_series(source):
        yield Sheet(name, {str(getattr(source, "name", None) or "loss"): _cells(source)})
    elif isinstance(source, list | tuple) and source and all(map(_is_record, source)):
        keys = dict.fromkeys(key for record in source for key in record)
        yield Sheet(name, {str(k): _cells([record.get(k) for record in source]) for k in keys})
    elif parts := _parts(source):
        for own, part in parts:
            yield from sheets(part, own if name == UNNAMED else f"{name}: {own}")
    else:
        raise BiasvarError(
            f"There are no losses in {name}, which is {quote(source)}. Give a Keras history, a "
            "Hugging Face log_history, a DataFrame, a dict of lists, or a file or folder with one."
        )


def _is_keras(source: Any) -> bool:
    """A History, which alone knows its epochs."""
    has_losses = isinstance(getattr(source, "history", None), Mapping)
    return has_losses and _is_series(getattr(source, "epoch", None))


def _unwrapped(source: Any) -> Any:
    """What an object of Keras or Hugging Face holds, with lists that are nested by role spread."""
    if isinstance(source, Mapping):
        for key in ("log_history", "history"):
            if isinstance(source.get(key), list | Mapping):
                return _unwrapped(source[key])
        if source and all(isinstance(inner, Mapping) for inner in source.values()):
            if all(str(key).isdigit() for inner in source.values() for key in inner):  # to_json()
                return {key: list(inner.values()) for key, inner in source.items()}
            if all(str(key).isdigit() and _is_record(inner) for key, inner in source.items()):
                return [{"epoch": int(key), **inner} for key, inner in source.items()]
            if all(is_role(str(key)) for key in source):
                return {f"{a}/{b}": v for a, inner in source.items() for b, v in inner.items()}
    elif not hasattr(source, "columns") and not _is_keras(source):
        for attribute in ("log_history", "history", "state"):
            if (inner := getattr(source, attribute, None)) is not None:
                return _unwrapped(inner)
    return source


def _is_series(value: Any) -> bool:
    if not isinstance(value, list | tuple | range):
        return getattr(value, "ndim", 0) == 1 and len(value) > 0
    first = next((item for item in value if item is not None), None)
    if isinstance(first, str):
        return bool(_NUMBER.fullmatch(first))
    return isinstance(first, Real) or getattr(first, "shape", None) in ((), (1,))


def _is_record(value: Any) -> bool:
    """One line of a log, and not a whole log."""
    if not isinstance(value, Mapping) or _unwrapped(value) is not value:
        return False
    lists = [key for key, item in value.items() if _is_series(item)]
    return len(lists) < len(value) and not any(is_loss(str(key)) for key in lists)


def _parts(source: Any) -> list[tuple[str, Any]]:
    """Several logs, each with its name."""
    if isinstance(source, Mapping):
        is_flat = any(isinstance(item, Real) for item in source.values())
        return [] if is_flat else [(str(key), item) for key, item in source.items()]
    if not isinstance(source, list | tuple):
        return []
    if len(source) == 1:
        return [(UNNAMED, source[0])]
    if any(map(_is_series, source)):
        raise BiasvarError(
            "Lists of losses need names, to tell training from validation. Give a dict such as "
            "{'loss': ..., 'val_loss': ...} for each run."
        )
    if source and all(isinstance(item, str | os.PathLike) for item in source):
        return list(zip(_short_names(source), source, strict=True))
    return [(f"log {i}", item) for i, item in enumerate(source, 1)]


def _short_names(paths: Sequence[Any]) -> list[str]:
    """Without the folders and the file's name that all have."""
    parts = [list(Path(path).parts) for path in paths]
    for end in (0, -1):
        while all(len(own) > 1 and own[end] == parts[0][end] for own in parts):
            for own in parts:
                del own[end]
    return ["/".join(own) for own in parts]


def _cells(values: Any) -> NDArray:
    if isinstance(values, pd.Series) and values.dtype.kind not in "iuf":
        return values.to_numpy(object, na_value=None)
    if hasattr(values, "to_numpy"):
        return values.to_numpy()
    return np.fromiter(values, dtype=object, count=len(values))


def _of_lists(lists: Mapping[Any, Any], name: str) -> Sheet:
    """A shorter list is spread evenly, since Keras appends nothing where it doesn't validate."""
    columns = {
        str(key): _cells(item)
        for key, item in lists.items()
        if _is_series(item) or (isinstance(item, list) and item and isinstance(item[0], str))
    }
    sheet = Sheet(name, {})
    lengths = {len(cells) for key, cells in columns.items() if is_loss(key)}
    if len(lengths) == 2 and max(lengths) - min(lengths) == 1 and min(lengths) > 2:
        raise BiasvarError(
            f"The losses of {name} have {min(lengths)} and {max(lengths)} values. Drop the one "
            "from before the training, or from an epoch that was not finished."
        )
    n = max(lengths or map(len, columns.values()))
    counts, fewest = np.arange(1, n + 1), min(lengths, default=n)
    is_keras = {"loss", "val_loss"} <= set(columns)
    if "epoch" not in columns and not is_keras and n % fewest == 0 and n >= BATCHES * fewest:
        columns["epoch"] = np.arange(1, fewest + 1)
        sheet.warnings.append(
            f"The {n:,} values of the longest loss are read as batches of {fewest:,} epochs. "
            f"If they are not, {_WITH_EPOCHS}"
        )
    epochs = columns.get("epoch", np.empty(0))
    if len(epochs) == n and isinstance(epochs[0], int) and epochs[-1] == epochs[0] + n - 1:
        counts += max(int(epochs[0]) - 1, 0)  # Keras counts on from `initial_epoch`
    periods = np.arange(1, n + 1)
    logged = counts[-1] // periods - (counts[0] - 1) // periods
    for key, cells in columns.items():
        every = periods[logged == len(cells)]
        if len(cells) == n:
            sheet.columns[key] = cells
        elif len(every):
            each = int(every[-1])  # the one that ends on the last row, if any does
            sheet.columns[key] = np.full(n, None)
            sheet.columns[key][counts % each == 0] = cells
            if is_loss(key) and len(cells) != len(epochs) and not sheet.warnings + sheet.notes:
                is_sure = len(every) == 1 and is_keras
                fix = "" if is_sure else f" If it was not, {_WITH_EPOCHS}"
                (sheet.notes if is_sure else sheet.warnings).append(
                    f"{key!r} has {len(cells):,} values for {n:,} of the longest loss, and is read "
                    f"as logged once in {each:,}.{fix}"
                )
        elif is_loss(key):
            raise BiasvarError(
                f"{key!r} of {name} has {len(cells):,} values and another loss {n:,}, so their "
                f"epochs can't be told. {_WITH_EPOCHS.capitalize()}"
            )
    return sheet
