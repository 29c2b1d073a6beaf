"""Read what the losses of a training, or of several, show."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from biasvar.data.logs.columns import kind_of
from biasvar.data.logs.runs import Log, read_logs
from biasvar.errors import BiasvarError
from biasvar.results.base import Run
from biasvar.results.log import TrainingLog
from biasvar.stats.trend import LUCK, Curve, are_apart, final, jitter_at, trend
from biasvar.studies.regime import classic_regime
from biasvar.version import __version__


def diagnose_log(
    source: Any,
    *,
    target_loss: float | None = None,
    train: str | None = None,
    validation: str | None = None,
    first_epoch: Literal[0, 1] | None = None,
) -> TrainingLog:
    """Find the best epoch, and whether the loss overfits, still falls, has levelled or diverged.

    Args:
        source: A Keras history or its dict, Hugging Face's `trainer.state.log_history`, a
            DataFrame or a dict of lists; a file of those, of Keras' `CSVLogger`, Lightning's
            `metrics.csv` or `trainer_state.json`; or a folder that holds one. Several, in a list
            or in a dict by name, are compared.
        target_loss: A loss that is good enough. It adds the classic reading of the two losses.
        train: The column of the training loss, where its name doesn't show it.
        validation: The same for the validation loss.
        first_epoch: The number that the log gives to its first epoch, where it doesn't show it.

    Examples:
        >>> losses = {"loss": [9, 6, 4, 3, 2, 1], "val_loss": [9, 7, 6, 7, 8, 9]}
        >>> diagnose_log(losses).best_epoch
        3
    """
    if target_loss is not None:
        is_number = isinstance(target_loss, Real) and not isinstance(target_loss, bool)
        if not is_number or not math.isfinite(target_loss):
            raise BiasvarError(f"target_loss is {target_loss!r:.60}. Give a finite number.")
        target_loss = float(target_loss)
    for keyword, column in (("train", train), ("validation", validation)):
        if column is not None and not isinstance(column, str):
            raise BiasvarError(f"{keyword} is {column!r:.60}. Give the name of a column.")
    if first_epoch not in (None, 0, 1):
        raise BiasvarError(f"first_epoch is {first_epoch!r:.60}. Give 0 or 1.")
    given = {"target_loss": target_loss, "train": train, "validation": validation}
    options = {
        k: repr(v) for k, v in (given | {"first_epoch": first_epoch}).items() if v is not None
    }
    versions = {"biasvar": __version__, "numpy": np.__version__}
    run = Run(study="diagnose_log", options=options, versions=versions)
    logs = read_logs(source, train, validation, first_epoch)
    first, *others = runs = [_one(log, target_loss, run) for log in logs]
    return _compared(runs) if others else first


def _one(log: Log, target_loss: float | None, run: Run) -> TrainingLog:
    curves = {
        role: Curve(own.index.to_numpy(), own["loss"].to_numpy())
        for role, own in log.curves.items()
    }
    train, held_out = curves.get("train"), curves.get("validation")
    if held_out is None:
        found = trend(curves["train"], None, is_held_out=False)
    else:
        found = trend(held_out, train, is_held_out=True)
    fields = {} if held_out is None else _best(log.curves["validation"], found.status)
    warnings = list(log.warnings)
    if found.status != "diverged":
        for role, curve in curves.items():
            if len(sound := curve.finite().loss):
                fields["train_loss" if role == "train" else "final_loss"] = final(sound)
            if len(lost := curve.at[~np.isfinite(curve.loss)]):
                warnings.append(
                    f"The {role} loss was NaN or infinite, first at {log.unit} {lost[0]:,.10g}, "
                    "but the run went on. Those values are left out."
                )
    if target_loss is not None:
        losses = fields.get("train_loss"), fields.get("best_loss")
        regime = classic_regime(*losses, target_loss)
        if regime == "high_bias" and found.status == "rising":
            # A training loss that met the target and then lost it shows no lack of capacity.
            regime = None if curves["train"].finite().blocks().loss.min() <= target_loss else regime
        fields["threshold_regime"] = regime
    table = pd.DataFrame({f"{role}_loss": own["loss"] for role, own in log.curves.items()})
    table = table.reindex(columns=["train_loss", "validation_loss"]).sort_index()
    if not (table.index % 1).any():
        table.index = table.index.astype(int)
    return TrainingLog(
        run=run,
        warnings=tuple(warnings),
        notes=log.notes,
        name=log.name,
        status=found.status,
        unit=log.unit,
        table=table.rename_axis(log.unit),
        train_column=train and log.columns.train,
        validation_column=held_out and log.columns.validation,
        diverged_at=None if found.diverged_at is None else _count(found.diverged_at),
        late_fall=found.fall,
        late_fall_margin=found.fall_margin,
        target_loss=target_loss,
        **fields,
    )


def _count(value: float) -> float:
    return int(value) if value % 1 == 0 else float(value)


def _best(curve: pd.DataFrame, status: str) -> dict[str, Any]:
    """The fields about the lowest validation loss."""
    if (curve := curve[np.isfinite(curve["loss"])]).empty:
        return {}
    loss, at = curve["loss"].to_numpy(), curve.index.to_numpy()
    best = int(loss.argmin())
    fields = {f"best_{k}": _count(curve[k].iloc[best]) for k in ("epoch", "step") if k in curve}
    # What follows the best point of a run that broke is no jitter.
    jitter = jitter_at(loss[: best + 1] if status == "diverged" else loss, best)
    near = np.flatnonzero(loss <= loss[best] + LUCK * (jitter or 0))
    if status == "overfitting":
        fields["overfits_from"] = _count(at[min(near[-1], len(at) - 2) + 1])
    ends = None if jitter is None else (_count(at[near[0]]), _count(at[near[-1]]))
    return fields | {"best_loss": float(loss[best]), "jitter": jitter, "near_best": ends}


def _compared(runs: list[TrainingLog]) -> TrainingLog:
    first, *others = sorted(runs, key=lambda one: (one.best_loss is None, one.best_loss))
    ranked = [first, *(replace(one, clearly_worse=_is_worse(one, first)) for one in others)]
    remarks: dict[str, Any] = {}
    for kind in ("warnings", "notes"):  # what holds for all is said once
        counts = Counter(text for one in runs for text in getattr(one, kind))
        said = (
            text if counts[text] == len(runs) else f"{one.name}: {text}"
            for one in runs
            for text in getattr(one, kind)
        )
        remarks[kind] = tuple(dict.fromkeys(said))
    names = [one.validation_column for one in ranked if one.validation_column]
    if unlike := [name for name in names if kind_of(name) != kind_of(names[0])]:
        remarks["warnings"] += (
            f"The runs are ranked by {names[0]!r:.60} and by {unlike[0]!r:.60}, which may be "
            "different measures. If they are, the ranking means nothing: log the same one in each.",
        )
    return replace(first, runs=tuple(ranked), **remarks)


def _is_worse(one: TrainingLog, first: TrainingLog) -> bool | None:
    if one.jitter is None or first.jitter is None:
        return None
    assert one.best_loss is not None and first.best_loss is not None
    return are_apart(one.best_loss - first.best_loss, one.jitter, first.jitter)
