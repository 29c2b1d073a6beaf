"""A result as strict JSON values."""

from __future__ import annotations

import math
import pkgutil
from dataclasses import fields, is_dataclass
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from biasvar import results


@cache
def own_types() -> dict[str, Any]:
    """The dataclasses that this package defines or is made of: all that a file can construct."""
    modules = pkgutil.iter_modules(results.__path__, f"{results.__name__}.")
    named = (item for module in modules for item in vars(import_module(module.name)).values())
    return {item.__name__: item for item in named if isinstance(item, type) and is_dataclass(item)}


def own_fields(value: Any) -> dict[str, Any] | None:
    """The fields, less models, of a result or a part of one. `None` for anything else."""
    if own_types().get(type(value).__name__) is not type(value):
        return None
    return {f.name: getattr(value, f.name) for f in fields(value) if f.metadata.get("saved", True)}


def label(value: Any) -> str:
    """What stands for a value that JSON can't hold, such as an estimator."""
    return " ".join(str(value).split())


def scalar(value: Any) -> bool | int | float | str | None:
    """Python's own form of a single value, or else its label."""
    if isinstance(value, np.bool_ | np.integer):
        return value.item()
    if isinstance(value, float | np.floating):
        return float(value)
    if isinstance(value, np.str_):
        return str(value)
    return value if value is None or type(value) in (bool, int, str) else label(value)


def to_plain(value: Any) -> Any:
    """Dataclasses become dicts, frames lists of rows, and NaN and infinity `None`."""
    if (named := own_fields(value)) is not None:
        return to_plain(
            {k: v.to_frame() if isinstance(v, pd.Series) else v for k, v in named.items()}
        )
    if isinstance(value, dict):
        return {str(scalar(key)): to_plain(item) for key, item in value.items()}
    if isinstance(value, pd.DataFrame):
        frame = value if value.index.name is None else value.reset_index()
        names = [str(name) for name in frame]
        columns = [to_plain(column) for _, column in frame.items()]
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    if isinstance(value, pd.Series):
        if value.dtype.kind in "biuf" and isinstance(value.dtype, np.dtype):
            return to_plain(value.to_numpy())
        codes, distinct = pd.factorize(value)  # the code of a missing label is -1
        labels = [*map(to_plain, distinct), None]
        return [labels[code] for code in codes.tolist()]
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return np.ma.masked_invalid(value).tolist()
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
        return [to_plain(item) for item in value]
    value = scalar(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value
