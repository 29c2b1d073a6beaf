"""What the user knows a row by: the frame's index, and any column of ids."""

from __future__ import annotations

import re
from typing import Any

import pandas as pd

from biasvar.arrays import Rows
from biasvar.data.features import words_of
from biasvar.data.stamps import ALL_DIFFERENT

# Not a name or a phone number: these are shown on pages, which get shared.
ID_NAME = re.compile(r"\b(id|uuid|guid|pid|sku)$|^id\b|^(order|instant|index|row|serial|no)$")


def is_id_name(name: Any) -> bool:
    return bool(ID_NAME.search(" ".join(words_of(str(name)))))


def id_column(frame: pd.DataFrame) -> pd.Series | None:
    """The first whose name says so, and whose values hardly repeat and have no fractions."""
    named = (column for name, column in frame.items() if is_id_name(name))
    codes = (one for one in named if one.dtype.kind != "f" or not (one % 1 > 0).any())
    return next(
        (one for one in codes if one.astype(str).nunique() >= ALL_DIFFERENT * len(one)), None
    )


def row_names(X: Any, rows: Rows) -> dict[str, Any]:
    """Of those rows. An index that only counts them says nothing."""
    names: dict[str, Any] = {}
    if isinstance(X, (pd.DataFrame, pd.Series)) and not X.index.equals(pd.RangeIndex(len(X))):
        own = X.index[rows]
        names["index"] = own.to_numpy() if own.dtype.kind in "iuf" else own.map(str).to_numpy()
    if isinstance(X, pd.DataFrame) and (ids := id_column(X)) is not None:
        names["id"] = ids.iloc[rows].to_numpy()
    return names
