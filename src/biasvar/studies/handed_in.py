"""Check that predictions from the user's own code are of the rows that they were asked for."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.arrays import Floats, Rows
from biasvar.data.dataset import Dataset
from biasvar.data.tensors import as_output, by_row
from biasvar.errors import BiasvarError
from biasvar.plans.fit import Fit
from biasvar.results.plan import Plan

SURE = 4.0  # standard errors of agreement with the targets, which chance reaches once in 30,000
ROW_COLUMNS = ("row", "position")


def handed_in(plan: Plan, given: Any, variant: str, data: Dataset) -> dict[int, NDArray]:
    """By the run's number, as `(rows, columns)` in the order of its `predict`."""
    count, whose = len(plan.runs), f"The variant {variant!r}" if variant else "predictions"
    if isinstance(given, Mapping):
        by_run = dict(given)
    elif variant and len(getattr(given, "shape", ())) and len(given) == len(plan.runs[0].predict):
        by_run = {0: given}
    elif hasattr(given, "__len__") and (len(given) == count or (variant and len(given) < count)):
        by_run = dict(enumerate(given))
    else:
        has = f"has {len(given):,} entries" if hasattr(given, "__len__") else "is no list"
        raise BiasvarError(
            f"{whose} {has}, but the plan has {count} runs. Give one entry for each run, in their "
            "order, with None for one that is missing."
        )
    if strange := [key for key in by_run if key not in range(count)]:
        raise BiasvarError(f"{whose} has a run {strange[0]!r}. The runs are 0 to {count - 1}.")
    raws = {}
    for i in sorted(i for i, one in by_run.items() if one is not None):
        try:
            rows = plan.runs[i].predict
            raws[i] = by_row(_without_names(by_run[i], rows, data.classes), len(rows))
        except (TypeError, ValueError) as error:
            raise BiasvarError(
                f"{_run(i, variant)} can't be used: {error}. Give a line for each of the rows that "
                "this run is to predict, in their order."
            ) from None
    return raws


def _run(i: int, variant: str) -> str:
    return f"Run {i}" + f" of the variant {variant!r}" * bool(variant)


def _without_names(given: Any, rows: Rows, classes: NDArray | None) -> Any:
    """A frame may say which row each line is for, and which class each column is for."""
    is_table = isinstance(given, np.ndarray) and given.ndim == 2 and given.shape[1] > 1
    if is_table and _are_rows(given[:, 0], rows):
        given = pd.DataFrame(given[:, 1:], columns=[""] * (given.shape[1] - 1)).assign(
            row=given[:, 0]
        )
    if not isinstance(given, pd.DataFrame):
        return given
    named = [n for n, own in given.items() if str(n).lower() in ROW_COLUMNS or _are_rows(own, rows)]
    if named and given.shape[1] > 1:
        own = given.drop_duplicates(named[0]).set_index(named[0])
        if len(absent := np.setdiff1d(rows, own.index)):
            raise ValueError(f"it has no line for row {absent[0]}, so it may be another run's")
        if len(given) != len(rows):
            raise ValueError(f"it has {len(given):,} lines, but was asked for {len(rows):,} rows")
        given = own.loc[rows]
    columns = [
        _columns_for(label, given) for label in (() if classes is None else classes.tolist())
    ]
    chosen = [names[0] for names in columns if len(names) == 1]
    return given[chosen] if len(set(chosen)) == len(columns) > 0 else given


def _are_rows(column: Any, rows: Rows) -> bool:
    return len(column) == len(rows) and set(column.tolist()) == set(rows.tolist())


def _columns_for(label: Any, frame: pd.DataFrame) -> list[Any]:
    """The one of that name, or else those such as `prob_cat` and `.pred_Cat` for `cat`."""
    label = str(label).removesuffix(".0") if isinstance(label, float) else str(label)
    ending = re.compile(rf"(.*[\W_])?{re.escape(label)}", re.IGNORECASE)
    exact = [name for name in frame if str(name) in (label, f"{label}.0")]
    return exact or [name for name in frame if ending.fullmatch(str(name))]


def has_diverged(raw: NDArray) -> bool:
    return raw.dtype.kind == "f" and not (raw < np.inf).all()  # a log-probability may be -inf


def check_fit_together(
    data: Dataset, fits: Sequence[Fit], raws: Mapping[int, NDArray], variant: str = ""
) -> None:
    """Refuse wrong columns, and predictions that follow the targets in another order."""
    asked = [fit.predict[fit.order] for fit in fits]
    for i, raw in raws.items():
        if has_diverged(raw):  # it is left out, as any such fit is
            continue
        try:
            outputs = as_output(raw, "probabilities", data.model_classes)
            if outputs.shape[1] != data.outputs:
                raise ValueError(f"it has {raw.shape[1]} columns, but y has {data.outputs}")
        except ValueError as error:
            raise BiasvarError(f"{_run(i, variant)} can't be used: {error}.") from None
        others = {f"they are those of run {j}": rows for j, rows in enumerate(asked) if j != i}
        if fault := out_of_order(data, asked[i], outputs, others):
            raise BiasvarError(
                f"{_run(i, variant)} has predictions that don't go with its rows: {fault}. Give "
                "each run its own, in the order of its `predict`."
            )


def out_of_order(
    data: Dataset, rows: Rows, outputs: Floats, others: Mapping[str, Rows] | None = None
) -> str | None:
    """The mistake, if the outputs follow the targets far better in another order."""
    orders = {
        "they are sorted by position": rows[np.argsort(data.positions[rows], kind="stable")],
        "they are a line too late": np.roll(rows, 1),
        "they are a line too early": np.roll(rows, -1),
        **(others or {}),
    }
    own = _agreement(outputs, data.targets(rows))
    if own < -SURE and data.n_classes == 2:
        return "they are those of the other class, where one number is that of the second in order"
    for fault, order in orders.items():
        if len(order) == len(rows) and _agreement(outputs, data.targets(order)) > max(
            SURE, 2 * own
        ):
            return fault
    return None


def _agreement(outputs: Floats, y: Floats) -> float:
    """Their covariance in its standard errors."""
    products = ((outputs - outputs.mean(axis=0)) * (y - y.mean(axis=0))).sum(axis=1)
    spread = np.sqrt((np.cov(outputs.T, ddof=0) * np.cov(y.T, ddof=0)).sum() * len(y))
    return float(products.sum() / (max(spread, products.std() * len(y) ** 0.5) or 1))
