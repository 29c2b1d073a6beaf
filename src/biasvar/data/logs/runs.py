"""Put a log's losses in the order of training: count its epochs, and join or part its runs.

Where the count goes back, a resumed run replaces what it repeats, a second `fit` is added on, and a
run whose loss starts afresh is compared with the first.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from biasvar.data.logs.columns import Chosen, words
from biasvar.data.logs.losses import ROLES, read_losses
from biasvar.data.logs.sheet import Sheet
from biasvar.data.logs.sources import UNNAMED, sheets
from biasvar.errors import BiasvarError

MOST_RESTARTS = 500
MANY_EPOCHS = 500  # more rows than this are as likely batches


@dataclass(frozen=True, kw_only=True)
class Log:
    """One run. Each curve has a `loss` and any `epoch` and `step`, and is indexed by `unit`."""

    name: str
    unit: Literal["epoch", "step"]
    curves: dict[str, pd.DataFrame]
    """Under "train" and "validation", where the log has them."""
    columns: Chosen
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


def read_logs(
    source: Any, train: str | None, validation: str | None, first_epoch: int | None
) -> Iterator[Log]:
    for sheet in sheets(source):
        lines, chosen = read_losses(sheet, train, validation)
        lines = _without_last_check(_with_counters(lines, sheet))
        if "epoch" in lines:
            first = first_epoch if sheet.first_epoch is None else sheet.first_epoch
            first = _first_epoch(lines, sheet) if first is None else first
            lines["epoch"] += 1 - first
            if first == 0:
                sheet.notes.append("The log counts epochs from 0, so its numbers are 1 lower.")
        runs = _runs(lines, sheet)
        for number, run in enumerate(runs, 1):
            unit, curves = _curves(run, sheet)
            prefix = "" if sheet.name == UNNAMED else f"{sheet.name}, "
            yield Log(
                name=f"{prefix}run {number}" if len(runs) > 1 else sheet.name,
                unit=unit,
                curves=curves,
                columns=chosen,
                notes=tuple(dict.fromkeys(sheet.notes)),
                warnings=tuple(dict.fromkeys(sheet.warnings)),
            )


def _judged(lines: pd.DataFrame) -> pd.DataFrame:
    """The lines of the validation loss, or else of the training loss."""
    return own if len(own := lines[lines["role"] == "validation"]) else lines


def _key(lines: pd.DataFrame) -> str:
    return "step" if "step" in lines else "epoch"


def _with_counters(lines: pd.DataFrame, sheet: Sheet) -> pd.DataFrame:
    """With an epoch or a step that counts through the run."""
    if {"epoch", "step"} <= set(lines):
        moves = lines.groupby("role")[["epoch", "step"]].diff()
        if ((moves["epoch"] > 0) & (moves["step"] <= 0)).sum() > (moves["epoch"] > 0).sum() / 2:
            lines = lines.drop(columns="step")  # it starts again in each epoch
    is_alone = "epoch" in lines and "step" not in lines
    if is_alone and lines["epoch"].nunique() == 1 and len(_judged(lines)) > 1:
        # Each row is a fit of one epoch, or else a batch of the only one.
        lines = lines.drop(columns="epoch")
        if (lines["role"] == "validation").sum() < len(sheet):
            return lines.assign(step=lines.index + 1.0)
    if not {"epoch", "step"} & set(lines):
        in_turns = lines.index.is_unique and lines["role"].nunique() == 2
        rows = (lines["role"] == "train").cumsum().to_numpy() if in_turns else lines.index + 1
        lines = lines.assign(epoch=np.asarray(rows, dtype=float))
        sheet.first_epoch = 1
        if len(sheet) > MANY_EPOCHS:
            sheet.notes.append(
                "Each row is read as an epoch. If they are steps, add a step column."
            )
    return lines


def _without_last_check(lines: pd.DataFrame) -> pd.DataFrame:
    """Lightning logs a `validate` after the fit as one more epoch, one step after its model's."""
    lines = lines.reset_index(drop=True)
    checks = lines[lines["role"] == "validation"]
    if "step" in lines and len(checks) > 2 and checks.index[-1] == lines.index[-1]:
        gaps = np.diff(checks["step"])
        is_repeat = np.isclose(checks["loss"].iloc[:-1], checks["loss"].iloc[-1], 1e-5, 0).any()
        if gaps[-1] <= 1 < np.median(gaps[:-1]) and is_repeat:
            return lines[:-1].copy()
    return lines


def _first_epoch(lines: pd.DataFrame, sheet: Sheet) -> int:
    """The number that the log gives to the first pass over the rows."""
    epochs, names = lines["epoch"], list(sheet.columns)
    if (epochs % 1).any() or any({"eval", "runtime"} <= words(name) for name in names):
        return 1  # Hugging Face logs the epochs that are done
    if (least := epochs.min()) == 0:
        trained = epochs[lines["role"] == "train"]
        is_before = trained.min() == 1 and not (
            "step" in lines and lines["step"][epochs == 0].any()
        )
        return int(is_before)  # a validation before any training
    if "step" in lines and len(ends := _judged(lines).groupby("epoch")["step"].max()) > 1:
        length, start = np.polyfit(ends.index, ends, 1)
        return int(start < length / 4)  # where an epoch 0 would have ended
    if least == 1:
        return 1
    # Keras' CSVLogger, resumed: its header is sorted, and it skips no epoch.
    is_keras = names[0] == "epoch" and {"loss", "val_loss"} <= set(names)
    first = int(not (is_keras and names[1:] == sorted(names[1:]) and epochs.diff().max() == 1))
    sheet.notes.append(
        f"The log starts at epoch {least:,.0f}, and is taken to count from {first}. If it counts "
        f"from {1 - first}, give first_epoch={1 - first} (--first-epoch)."
    )
    return first


def _runs(lines: pd.DataFrame, sheet: Sheet) -> list[pd.DataFrame]:
    """Where the count goes back, the run was resumed, trained on, or begun anew."""
    key = _key(lines)
    if not lines.duplicated(["role", key]).any():
        return [lines.sort_values(key, kind="stable")]
    if not (lines.groupby("role")[key].diff() < 0).any():
        return [lines]
    if (restarts := (lines[key].diff() < 0).cumsum()).iloc[-1] > MOST_RESTARTS:
        raise BiasvarError(
            f"The {key} goes back {restarts.iloc[-1]:,} times in {sheet.name}. Give the rows of "
            "each run in their order, as a log of their own."
        )
    runs: list[pd.DataFrame] = []
    counters = [name for name in ("epoch", "step") if name in lines]
    start, done = np.inf, pd.Series(0.0, counters)
    for _, piece in lines.groupby(restarts):
        if (first := piece[key].iloc[0]) > start:
            piece = piece.assign(**(piece[counters] + done))
            runs[-1] = pd.concat([runs[-1][runs[-1][key] < piece[key].iloc[0]], piece])
            sheet.notes.append(
                f"The run was resumed at {key} {piece[key].iloc[0]:,.0f}. What it had logged from "
                "there on is left out."
            )
        elif runs and _goes_on(runs[-1], piece):
            done = runs[-1][counters].max() + [name == "step" and first == 0 for name in counters]
            runs[-1] = pd.concat([runs[-1], piece.assign(**(piece[counters] + done))])
            sheet.notes.append(
                f"The {key}s start again but the loss goes on, so they are added up."
            )
        else:
            runs.append(piece)
            start, done = first, 0 * done
    if len(runs) > 1:
        sheet.notes.append(f"The {key}s and the loss start again, so the log holds several runs.")
    return runs


def _goes_on(run: pd.DataFrame, piece: pd.DataFrame) -> bool:
    """Whether the piece's loss starts nearer to where the run's ended than to where it began."""
    for role in ROLES:
        before, after = (part["loss"][part["role"] == role].to_numpy() for part in (run, piece))
        if len(before) and len(after):
            middle = (before[0] + before[-1]) / 2
            if before[-1] > 0 and before[0] > 0:  # first losses differ severalfold between seeds
                middle = min(middle, max(np.sqrt(before[0] * before[-1]), middle / 2))
            return bool(after[0] < middle and before[-1] <= before[0])
    return False


def _curves(
    run: pd.DataFrame, sheet: Sheet
) -> tuple[Literal["epoch", "step"], dict[str, pd.DataFrame]]:
    """By epoch where the judged loss has one value for each, and else by step."""
    judged = _judged(run)
    by_epoch = "epoch" in run and (
        "step" not in run
        or (not (judged["epoch"] % 1).any() and judged.groupby("epoch")["loss"].nunique().max() < 2)
    )
    unit: Literal["epoch", "step"] = "epoch" if by_epoch else "step"
    if by_epoch and not (judged["epoch"] % 1).any():
        run = run.assign(epoch=np.ceil(run["epoch"]))
    curves = {}
    for role, lines in run.groupby("role"):
        lines = lines.drop(columns="role")
        curve = lines.drop_duplicates(unit, keep="last").set_index(unit, drop=False).sort_index()
        losses = lines["loss"].groupby(lines[unit])
        if role == "train":  # a batch that overflowed spoils no epoch that ends well
            finite = lines["loss"].where(np.isfinite(lines["loss"])).groupby(lines[unit])
            curve["loss"] = finite.mean().where(np.isfinite(curve["loss"]), curve["loss"])
        elif (losses.nunique() > 1).mean() > 0.5:
            sheet.warnings.append(
                f"Most {unit}s have several validation losses, and the last of each is used. If "
                "they are of batches, give their mean; if of several runs, give each apart."
            )
        curves[str(role)] = curve.rename_axis(None)
    return unit, curves
