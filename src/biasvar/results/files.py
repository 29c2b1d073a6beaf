"""Saved results: an `.npz` of one JSON text and plain arrays. docs/reports.md has the format."""

from __future__ import annotations

import json
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.errors import BiasvarError
from biasvar.results.base import Result
from biasvar.results.migration import migrated
from biasvar.results.plain import own_fields, own_types, scalar

FORMAT = 2
"""Raise it when a release writes what the last one can't read, and see `migration.py`."""


def save(result: Result, path: str | PathLike[str]) -> None:
    """Write the result to exactly that path."""
    arrays: dict[str, Any] = {}
    text = json.dumps(_packed(result, arrays))
    with replacing(path) as file:
        np.savez(file, biasvar_format=FORMAT, result=np.bytes_(text), **arrays)


def load(path: str | PathLike[str]) -> Any:
    """Open a result that `save` wrote. No code from the file is run, and its models are `None`."""
    name = repr(str(_checked(path)))
    try:
        file = _checked(path).open("rb")
    except OSError as error:
        raise BiasvarError(f"Can't read {name}: {error.strerror}. Check the path.") from None
    with file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                if (version := int(arrays["biasvar_format"])) <= FORMAT:
                    result = _unpacked(json.loads(arrays["result"].item()), arrays, version)
                    if not isinstance(result, Result):
                        raise TypeError(type(result))
                    return result
        except Exception as error:  # zipfile, NumPy and json fail in a dozen ways on broken bytes
            raise BiasvarError(
                f"{name} is damaged, or is not a saved biasvar result. Give a file from "
                "result.save() or --save, or run the study again."
            ) from error
    raise BiasvarError(
        f"{name} comes from a newer biasvar: it has format {version}, and this release reads up "
        f"to {FORMAT}. Upgrade biasvar to open it."
    )


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is whole."""
    given = _checked(path)
    try:
        if given.exists() and not given.is_file():  # a pipe or a device must stay one
            with given.open("wb") as file:
                yield file
            return
        target = given.resolve()
        draft = target.with_name(f".biasvar-{secrets.token_hex(8)}")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    target.open("ab").close()  # a read-only file is refused, not replaced
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise BiasvarError(
            f"Can't write {str(given)!r}: {error.strerror}. Choose another path."
        ) from error


def _checked(path: Any) -> Path:
    if not isinstance(path, str | PathLike):
        raise BiasvarError(f"path is {path!r:.60}. Give a file's name, as text or a Path.")
    return Path(path).expanduser()


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and not dtype.hasobject


def _column(values: pd.Series) -> Any:
    return values.to_numpy() if _is_plain(values.dtype) else pd.Index(values, dtype=values.dtype)


def _packed(value: Any, arrays: dict[str, Any]) -> Any:
    """A JSON scalar, or a list whose first item says what the others make."""

    def tagged(tag: str, *items: Any) -> list[Any]:
        return [tag, *(_packed(item, arrays) for item in items)]

    if (named := own_fields(value)) is not None:
        return [type(value).__name__, {k: _packed(item, arrays) for k, item in named.items()}]
    if isinstance(value, dict):
        return tagged("dict", *value.items())
    if isinstance(value, list | tuple):
        return tagged("list" if isinstance(value, list) else "tuple", *value)
    if isinstance(value, pd.DataFrame):
        return tagged("frame", value.index, {name: _column(one) for name, one in value.items()})
    if isinstance(value, pd.Series):
        return tagged("series", value.name, value.index, _column(value))
    if isinstance(value, pd.RangeIndex):
        return tagged("range", value.name, value.start, value.stop, value.step)
    if isinstance(value, pd.CategoricalIndex):
        return tagged("categories", value.name, value.codes, value.categories, value.ordered)
    if isinstance(value, pd.IntervalIndex):  # the labels that pd.cut makes
        return tagged("intervals", value.name, value.left, value.right, value.closed)
    if isinstance(value, pd.Index):
        if _is_plain(value.dtype):
            return tagged("index", value.name, value.to_numpy())
        codes, distinct = pd.factorize(value)
        codes = codes.astype(np.min_scalar_type(-len(distinct) - 1))
        return tagged("labels", value.name, codes, list(distinct), str(value.dtype))
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            return _packed(value.tolist(), arrays)
        arrays[name := f"array_{len(arrays)}"] = value
        return ["array", name]
    return scalar(value)


def _unpacked(node: Any, arrays: Mapping[str, NDArray], version: int) -> Any:
    if isinstance(node, dict):
        return {name: _unpacked(item, arrays, version) for name, item in node.items()}
    if not isinstance(node, list):
        return node
    match [_unpacked(item, arrays, version) for item in node]:
        case ["dict", *items]:
            return dict(items)
        case ["list", *items]:
            return items
        case ["tuple", *items]:
            return tuple(items)
        case ["array", name]:
            return arrays[name]
        case ["frame", index, columns]:
            series = {k: pd.Series(c, index=index, dtype=c.dtype) for k, c in columns.items()}
            return pd.DataFrame(series, index=index)
        case ["series", name, index, values]:
            return pd.Series(values, index=index, dtype=values.dtype, name=name)
        case ["range", name, start, stop, step]:
            return pd.RangeIndex(start, stop, step, name=name)
        case ["categories", name, codes, categories, ordered]:
            return pd.Index(pd.Categorical.from_codes(codes, categories, ordered), name=name)
        case ["index", name, values]:
            return pd.Index(values, name=name)
        case ["intervals", name, left, right, closed]:
            return pd.IntervalIndex.from_arrays(left, right, closed, name)
        case ["labels", name, codes, distinct, dtype]:  # the code of a missing label is -1
            return pd.Index([*distinct, None], dtype=dtype, name=name, tupleize_cols=False)[codes]
        case [kind, named]:
            for newer in range(version + 1, FORMAT + 1):
                kind, named = migrated(kind, named, newer)
            return own_types()[kind](**named)
    raise ValueError(f"Unknown entry {node!r:.60}")
