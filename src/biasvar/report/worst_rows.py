"""The table of the rows that err most."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from biasvar.report import words
from biasvar.report.summary import Appendix, Grid
from biasvar.results.decomposition import Decomposition

MOST_FEATURES = 40
HEADS = {"target_probability": "target's probability", "variance_share": "from variance"}


def appendix(terms: Decomposition) -> list[Appendix]:
    if (worst := terms.worst_rows()).empty:
        return []
    key = next((name for name in ("line", "index") if name in worst), None)
    named, rest = (worst[key], worst.drop(columns=key)) if key else (worst.index, worst)
    cells = {
        HEADS.get(name, name): list(map(_writer(terms, worst, name), rest[name])) for name in rest
    }
    grid = Grid.of_columns(key or "row", named, cells)
    tables = [Appendix("The rows that err most", _footnote(terms, worst, key), grid=grid)]
    if terms.features is not None:
        shown = terms.features.loc[worst.index].iloc[:, :MOST_FEATURES]
        cells = {
            words.inert(name, words.NAME): list(map(_as_given, own)) for name, own in shown.items()
        }
        more = f"These are the first {MOST_FEATURES}." * (shown.size < terms.features.size)
        tables.append(Appendix("Their features", more, Grid.of_columns(key or "row", named, cells)))
    return tables


def _as_given(cell: Any) -> str:
    if pd.isna(cell) is True:
        return ""
    return f"{cell:.6g}" if isinstance(cell, float) else words.inert(cell, words.NAME)


def _writer(terms: Decomposition, worst: pd.DataFrame, name: str) -> Callable[[Any], str]:
    """A target, its prediction and their difference get the same decimals, and so add up."""
    if name in ("probability", "target_probability", "variance_share"):
        return lambda share: "" if pd.isna(share) else words.percent(share)
    if name == "blame":
        return partial(words.number, scale=worst["blame"].max())
    if terms.run.classes is None and name in ("target", "prediction", "miss"):
        return partial(
            words.number, scale=worst[["target", "prediction"]].abs().max(axis=None), digits=4
        )
    return _as_given


def _footnote(terms: Decomposition, worst: pd.DataFrame, key: str | None) -> str:
    where = "test " * ("test" in terms.run.options)
    said = {
        "line": f"Lines count from 1 in the {where}file.",
        "index": f"The index is the {where}X's.",
    }
    sentences = [said.get(key or "", f"Rows count from 0 in the {where}data.")]
    if "prediction" in worst:
        sentences.append("The prediction is the centre of the fits that did not train on the row.")
    if "blame" in worst:
        sentences.append("Blame is roughly a row's part in the loss; the average is 1.")
    sentences.append("Where little is from variance, most refits miss it alike: check its label.")
    if terms.features is None and (terms.run.reading or not terms.run.command):
        flag = "Add `--show-features` to the command below"
        how = flag if terms.run.command else "Call `result.worst_rows(X)`"
        sentences.append(f"{how} for their features.")
    return " ".join(sentences)
