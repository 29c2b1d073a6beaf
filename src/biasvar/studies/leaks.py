"""The warnings that make a study's numbers meaningless, each with the change that corrects it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from biasvar.data.dataset import Dataset
from biasvar.data.leaks import Flaw, Kind
from biasvar.results.base import Leak
from biasvar.studies.options import Options

BY_ROW = ("groups", "time", "sample_weight")


def leaks_of(data: Dataset, flaws: Sequence[Flaw], options: Options) -> tuple[Leak, ...]:
    """Their code runs in this order, so columns go last."""
    fatal = [flaw for flaw in flaws if flaw.is_fatal]
    order = (Kind.PLACEHOLDER, Kind.GROUPS, Kind.TIME, Kind.LEAK, Kind.ID)
    fatal.sort(key=lambda flaw: order.index(flaw.kind))
    dropped = [j for one in fatal if one.kind in (Kind.GROUPS, Kind.LEAK, Kind.ID) for j in one.at]
    leaks = []
    for flaw in fatal:
        keywords, code = dict[str, str](), list[str]()
        if flaw.kind is Kind.PLACEHOLDER:
            code = _without_values(data, flaw.at, list(options.typed()))
            if isinstance(options.cv, Iterable):  # such folds name rows, which would move
                keywords = {"cv": "None"}
        elif flaw.kind in (Kind.GROUPS, Kind.TIME):
            code = [f"{flaw.kind} = {_column(data.X, flaw.at[0])}"]
            keywords = {str(flaw.kind): str(flaw.kind), "cv": "None"}  # its folds would overrule
        if flaw is fatal[-1] and dropped:
            tables = ["X", *["X_test"] * (data.X_test is not None)]
            if hasattr(data.X, "columns"):
                code.append("# If the model names a column that goes, take it out there too.")
            code += [f"{name} = {_without(name, data.X, dropped)}" for name in tables]
        leaks.append(Leak(text=flaw.text, flags=flaw.flags, code=tuple(code), keywords=keywords))
    return tuple(leaks)


def _name(X: Any, j: int) -> Any:
    return pd.Index(X.columns).tolist()[j]


def _column(X: Any, j: int) -> str:
    return f"X[{_name(X, j)!r}]" if hasattr(X, "columns") else f"np.asarray(X)[:, {j}]"


def _without(table: str, X: Any, columns: Sequence[int]) -> str:
    if not hasattr(X, "columns"):
        return f"np.delete({table}, {list(columns)}, axis=1)"
    names = [_name(X, j) for j in columns]
    return f"{table}.drop({'columns=' * isinstance(X, pd.DataFrame)}{names!r})"


def _without_values(data: Dataset, codes: Sequence[float], given: Sequence[str]) -> list[str]:
    def lines(y: str, beside: Sequence[str]) -> list[str]:
        coded = f"np.isin({y}, {list(codes)})" + ".any(axis=1)" * (np.ndim(data.y) > 1)
        names = [*beside, y]
        kept = ", ".join(f"_safe_indexing({name}, known)" for name in names)
        return [f"known = np.flatnonzero(~{coded})", f"{', '.join(names)} = {kept}"]

    find, keep = lines("y", ["X", *(name for name in BY_ROW if name in given)])
    by_row = "_safe_indexing(one, known) if np.shape(one)[:1] == (len(y),) else one"
    others = [f"fit_params = {{name: {by_row} for name, one in fit_params.items()}}"]
    tested = lines("y_test", ["X_test"]) * (data.X_test is not None)
    return [find, *others * ("fit_params" in given), keep, *tested]
