"""The rows that err most, in a form that one can look up."""

from __future__ import annotations

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from biasvar.errors import BiasvarError

if TYPE_CHECKING:
    from biasvar.results.decomposition import Decomposition


def worst_rows(terms: Decomposition, X: Any, n: int) -> pd.DataFrame:
    if not isinstance(n, Integral) or n < 1:
        raise BiasvarError(f"n is {n!r:.40}. Give a number of rows, as in worst_rows(X, n=10).")
    rows = terms.rows[~terms.rows.index.duplicated()]  # several folds may test one row
    rows = rows[rows["loss"] > 0]
    shown = rows.filter(["target", "prediction", "probability", "target_probability"])
    badness = rows["loss"]
    if "target" in rows and terms.run.classes is None:
        shown = shown.assign(miss=rows["prediction"] - rows["target"])
    style = terms.loss_style
    if style.score_label is not None or shown.empty:
        shown = shown.assign(blame=badness / (terms.loss.value or 1))
    elif "target_probability" in shown and shown["target_probability"].notna().all():
        badness = -shown["target_probability"]
    elif "miss" in shown and (style.is_squared or style.has_net_variance):
        badness = shown["miss"].abs()
    shown = shown.assign(variance_share=(rows["variance"] / rows["loss"]).clip(0, 1))
    order = badness.sort_values(ascending=False, kind="stable").index
    if terms.run.classes is not None and {"target", "prediction"} <= {*shown}:
        is_right = (shown["target"] == shown["prediction"]).loc[order]
        order = is_right.sort_values(kind="stable").index  # a metric of ranks blames those too
    worst = shown.loc[order[:n]]
    names = [] if terms.row_names is None else [terms.row_names.loc[worst.index]]
    worst = pd.concat([*names, worst], axis=1)
    if X is None:
        return worst
    features = features_at(terms, X, worst.index)
    return worst.join(features.rename(columns={name: f"{name} (X)" for name in worst}))


def features_at(terms: Decomposition, X: Any, rows: pd.Index) -> pd.DataFrame:
    which = "test X" if "test" in terms.run.options else "X"
    if not hasattr(X, "__getitem__") or (np.shape(X) or [0])[0] <= terms.rows.index.max():
        raise BiasvarError(
            f"X lacks rows that were measured. Give the {which} of the study, whole."
        )
    at = rows.to_list()
    own: Any = (
        X.iloc[at] if hasattr(X, "iloc") else [X[i] for i in at] if type(X) is list else X[at]
    )
    if hasattr(own, "get_columns"):  # polars
        own = own.to_dict(as_series=False)
    elif hasattr(own, "toarray") or len(getattr(own, "shape", ())) > 2:
        own = np.reshape(own.toarray() if hasattr(own, "toarray") else own, (len(at), -1))
    frame = pd.DataFrame(own).set_axis(rows)
    names: Any = None if terms.row_names is None else terms.row_names.get("index")
    is_named = names is not None and hasattr(X, "iloc")
    if is_named and [*X.index[at].map(str)] != [*names.loc[rows].map(str)]:
        raise BiasvarError(f"X has another index. Give the {which} of the study, in its order.")
    return frame.rename(columns=lambda name: name if isinstance(name, str) else f"column {name}")
