"""From a table and the options to X, y, the task and the other columns of a study."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from biasvar.cli.labelled import KEYWORDS, Labelled, read
from biasvar.cli.model_code import reading
from biasvar.cli.options import Data, Running
from biasvar.cli.values import parse_value
from biasvar.data.columns import check_labels
from biasvar.data.row_names import id_column, is_id_name
from biasvar.data.tables import Table
from biasvar.data.tables.names import find, fold
from biasvar.data.tables.reading import quote
from biasvar.data.task import infer_task
from biasvar.errors import BiasvarError
from biasvar.report.words import count
from biasvar.stats.losses import LOSSES


@dataclass(frozen=True)
class Problem:
    X: pd.DataFrame
    y: pd.Series
    classes: bool
    keywords: dict[str, Any]
    """`groups`, `time`, `sample_weight`, `test`, `horizon`, `gap` and `cv`, where given."""
    notes: list[str]
    positions: pd.Index
    """For each row that the loss can be measured on, its place among its file's rows of data."""
    tested: pd.DataFrame
    """That file's rows of data."""
    names: pd.DataFrame
    """The `line` of each of those, and any `id`."""
    run: dict[str, Any]
    """What a `Run` says of the file."""


def load_problem(
    path: Path,
    data: Data,
    running: Running,
    model_tasks: Sequence[str | None] = (),
    scoring: Any = None,
    needs_features: bool = True,
) -> Problem:
    """`model_tasks` says what each model is: a classifier, a regressor or unknown."""
    needed = {fold(name) for name in data.roles().values() if name is not None}
    unread = [name for name in data.drop if fold(name) not in needed]
    ids = [name for name in unread if is_id_name(name)]  # read as written, to name rows by
    form = replace(data.format, text=[*data.format.text, *ids])
    table = read(
        path, form, drop=[n for n in unread if n not in ids], least_columns=1 + needs_features
    )
    labels = [name for name in table.frame if fold(name) in map(fold, ids)]
    names, table = _names(table), replace(table, frame=table.frame.drop(columns=labels))
    rows = Labelled(table, data.roles(), data.rows, running.seed)
    target, dropped = rows.target, [table.column(n) for n in data.drop if fold(n) in needed]
    for name in dropped:
        rows.refuse_target(name, "drop")

    # The time stays a feature: seasons, weekdays and trends are often what there is to learn.
    apart = {target, rows.names.get("groups"), rows.names.get("weights"), *dropped}
    features = [name for name in table.frame if name not in apart]
    if needs_features and not features:
        raise BiasvarError(f"{path.name} has no column left to predict from. Drop fewer.")
    loss = None
    if running.loss != "auto":
        try:
            loss = LOSSES[find(running.loss, list(LOSSES), what="loss", within="biasvar")]
        except BiasvarError as error:
            raise BiasvarError(f"{error} For a metric such as f1, use --scoring.") from None
    task = infer_task(
        rows.all[target], task=data.task, models=model_tasks, loss=loss, scoring=scoring
    )
    keywords, positions = rows.keywords() | _splits(data), rows.used.index
    y = _target(rows, task.classes).loc[positions]

    opening = "Classification of" if task.classes else "Regression on"
    hint = " (--task regression changes that)" * task.is_guess
    extent = rows.extent(f" and {count(len(features), 'feature')}")
    notes = [
        f"{opening} {quote(target)}, since {task.reason}{hint}.",
        f"Used {'all ' * (len(y) == len(table.frame))}{extent}.",
        *table.notes,
    ]
    if (time := rows.names.get("time")) in features:
        notes.append(f"The time {quote(time)} is also a feature; --drop takes it out.")
    frame = table.frame[features]
    if data.test:
        like = replace(table, frame=table.frame[[*features, target]])
        other = read(data.test, data.format, header_line=None, like=like)
        test = Labelled(other, {"target": target})
        tested = test.used
        if time in tested:  # a study takes the test rows to be in time order
            tested = tested.sort_values(time, kind="stable")
        positions, truth = tested.index, test.labels() if task.classes else tested[target]
        frame, names = other.frame[features], _names(other)
        keywords["test"] = tested[features], truth.loc[positions]
        notes.append(f"Measured on {test.extent()}.")
        notes += [f"{data.test.name}: {note}" for note in other.notes if note not in notes]
    roles = {"y": target} | {KEYWORDS[role]: name for role, name in rows.names.items()}
    y_type = None if y.dtype == table.frame[target].dtype else str(y.dtype).replace("object", "str")
    others = [name for name in table.frame if name not in features]
    code = reading(path, data.format, unread, roles, others, y_type if task.classes else None)
    run: dict[str, Any] = {"source": path.name, "target": target, "reading": code}
    run["spare_rows"] = len(rows.all) - len(rows.used)
    return Problem(
        rows.used[features], y, task.classes, keywords, notes, positions, frame, names, run
    )


def _names(table: Table) -> pd.DataFrame:
    ids = id_column(table.frame)
    return pd.DataFrame({"line": table.lines} | ({} if ids is None else {"id": ids.to_numpy()}))


def _splits(data: Data) -> dict[str, Any]:
    """`horizon`, `gap` and `cv`."""
    spans = {"horizon": data.horizon, "gap": data.gap}
    keywords = {name: parse_value(text) for name, text in spans.items() if text is not None}
    if data.folds is None:
        return keywords
    if data.time or data.test:
        other = "--time" if data.time else "--test"
        raise BiasvarError(f"--folds and {other} both say which rows are tested. Give only one.")
    from sklearn.model_selection import GroupKFold  # slow to load

    return keywords | {"cv": GroupKFold(data.folds) if data.groups else data.folds}


def _target(rows: Labelled, classes: bool) -> pd.Series:
    y = rows.all[rows.target]
    if y.dtype.kind == "M":
        raise rows.refusal(y, ": a date can't be the target. Predict a number of days.")
    if classes:
        try:
            check_labels({"y": (labels := rows.labels()).to_numpy()})
        except BiasvarError as error:
            raise BiasvarError(f"{quote(y.name)} can't be the target: {error}") from None
        return labels
    if y.infer_objects().dtype.kind not in "iufb":
        fix = "Choose another target, or a model and a loss or metric for classes."
        if 0 < len(words := y[pd.to_numeric(y, errors="coerce").isna()]) < len(y):
            y, fix = (
                words,
                f"Correct it, or add --missing {quote(words.iloc[0])} to drop such rows.",
            )
        raise rows.refusal(y, f", but regression needs numbers. {fix}")
    return y.astype(float)
