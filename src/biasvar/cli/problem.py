"""From a table and the options to X, y, the task and the other columns of a study."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from biasvar.cli.labelled import Labelled, read
from biasvar.cli.options import Data, Running
from biasvar.data.columns import check_labels
from biasvar.data.tables.names import find, fold
from biasvar.data.tables.reading import quote
from biasvar.errors import BiasvarError
from biasvar.report.words import count
from biasvar.stats.losses import LOSSES

MOST_CODED_CLASSES = 10  # more whole numbers than this are more often counts than codes


@dataclass(frozen=True)
class Problem:
    X: pd.DataFrame
    y: pd.Series
    classes: bool
    keywords: dict[str, Any]
    """`groups`, `time`, `sample_weight` and `test`, where given."""
    notes: list[str]
    positions: pd.Index
    """For each row that the loss can be measured on, its place among its file's rows of data."""


def load_problem(
    path: Path, data: Data, running: Running, model_tasks: Sequence[str | None] = ()
) -> Problem:
    """`model_tasks` says what each model is: a classifier, a regressor or unknown."""
    needed = {fold(name) for name in data.roles().values() if name is not None}
    table = read(path, data.format, drop=[name for name in data.drop if fold(name) not in needed])
    rows = Labelled(table, data.roles(), data.rows, running.seed)
    target, dropped = rows.target, [table.column(n) for n in data.drop if fold(n) in needed]
    for name in dropped:
        rows.refuse_target(name, "drop")

    # The time stays a feature: seasons, weekdays and trends are often what there is to learn.
    apart = {target, rows.names.get("groups"), rows.names.get("weights"), *dropped}
    features = [name for name in table.frame if name not in apart]
    if not features:
        raise BiasvarError(f"{path.name} has no column left to predict from. Drop fewer.")
    classes, why = _task(rows.all[target], data.task, running.loss, model_tasks)
    keywords, positions = rows.keywords(), rows.used.index
    y = _target(rows, classes).loc[positions]

    opening = "Classification of" if classes else "Regression on"
    extent = rows.extent(f" and {count(len(features), 'feature')}")
    notes = [
        f"{opening} {quote(target)}, {why}.",
        f"Used {'all ' * (len(y) == len(table.frame))}{extent}.",
        *table.notes,
    ]
    if (time := rows.names.get("time")) in features:
        notes.append(f"The time {quote(time)} is also a feature; --drop takes it out.")
    if data.test:
        like = replace(table, frame=table.frame[[*features, target]])
        other = read(data.test, data.format, header_line=None, like=like)
        test = Labelled(other, {"target": target})
        keywords["test"] = test.used[features], test.labels() if classes else test.used[target]
        positions = test.used.index
        notes.append(f"Measured on {test.extent()}.")
        notes += [f"{data.test.name}: {note}" for note in other.notes if note not in notes]
    return Problem(rows.used[features], y, classes, keywords, notes, positions)


def loss_is_for_classes(loss: str) -> bool | None:
    if loss == "auto":
        return None
    return LOSSES[find(loss, list(LOSSES), what="loss", within="biasvar")].output != "values"


def _task(
    y: pd.Series, task: str | None, loss: str, models: Sequence[str | None]
) -> tuple[bool, str]:
    """Whether the target holds classes, and why we think so."""
    claims = [(task == "classification", f"--task is {task}")] if task else []
    claims += [
        (m == "classifier", f"the model is a {m}")
        for m in models
        if m in ("classifier", "regressor")
    ]
    if (for_classes := loss_is_for_classes(loss)) is not None:
        claims.append(
            (for_classes, f"{loss} loss is for {'classes' if for_classes else 'quantities'}")
        )
    if claims:
        classes, why = claims[0]
        if against := [reason for other, reason in claims if other != classes]:
            fitting = [name for name in LOSSES if loss_is_for_classes(name) == classes]
            raise BiasvarError(
                f"The task is unclear: {why}, but {against[0]}. Change one of them; the losses for "
                f"{'classes' if classes else 'regression'} are {', '.join(fitting)}."
            )
        return classes, f"since {why}"
    count = y.nunique()
    if y.dtype.kind not in "iuf":
        return True, f"since it holds {count:,} labels"
    if count == 2 or (count <= MOST_CODED_CLASSES and (y % 1 == 0).all()):
        kind = "two values" if count == 2 else f"only {count} whole numbers"
        return True, f"since it holds {kind} (--task regression changes that)"
    return False, f"since it holds {count:,} different numbers"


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
        fix = "Choose another target, or a model and a loss for classes."
        raise rows.refusal(y, f", but regression needs numbers. {fix}")
    return y.astype(float)
