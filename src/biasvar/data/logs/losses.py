"""The rows of a log that belong to the training, with their losses.

Hugging Face's last `train_loss`, a mean of the run, is left out.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from biasvar.arrays import Floats, Mask
from biasvar.data.logs.columns import Chosen, choose, counter, spread_roles, words
from biasvar.data.logs.sheet import Sheet
from biasvar.errors import BiasvarError

ROLES = Chosen._fields
LARGEST = 1e150  # a larger loss counts as infinite, as its square is


def read_losses(
    sheet: Sheet, train: str | None, validation: str | None
) -> tuple[pd.DataFrame, Chosen]:
    """A line for each loss, in the log's order: `role`, `loss`, and any `epoch` and `step`."""
    if not len(sheet):
        raise BiasvarError(f"There are no rows in {sheet.name}. Train for an epoch or more first.")
    spread_roles(sheet)
    late = _drop_summaries(sheet)
    chosen = choose(sheet, train, validation)
    curves = {role: sheet.numbers(name) for role, name in chosen._asdict().items() if name}
    for losses, _ in curves.values():
        losses[np.abs(losses) > LARGEST] *= np.inf
    if "train" in curves and "grad_norm" in sheet.columns:
        # Hugging Face's logging_nan_inf_filter writes a loss that is NaN as 0.
        (losses, _), (norms, written) = curves["train"], sheet.numbers("grad_norm")
        losses[(losses == 0) & written & ~np.isfinite(norms)] = np.nan
    logged = _logged(sheet, curves, chosen)
    if "validation" in logged and (logged["validation"] & ~late).any():
        logged["validation"] &= ~late
    counters = {kind: counter(sheet, kind) for kind in ("epoch", "step")}
    counts = pd.DataFrame(
        {kind: sheet.numbers(name, is_count=True)[0] for kind, name in counters.items() if name},
        index=range(len(sheet)),
    ).replace([np.inf, -np.inf], np.nan)
    name = chosen.validation or ""
    if name.endswith("_step") and "epoch" in counts and "validation" in logged:
        _refuse_batches(name, counts["epoch"][logged["validation"]])
    # A row without its epoch belongs to the next that has one, or under a heading to the last.
    counts = counts.apply(lambda own: own.bfill().ffill() if pd.isna(own[0]) else own.ffill())
    lines = [counts.assign(role=r, loss=curves[r][0])[rows] for r, rows in logged.items()]
    if not lines:
        names = " and ".join(repr(name) for name in chosen if name)
        raise BiasvarError(
            f"There are no values under {names} in {sheet.name}. Name other columns."
        )
    kept = Chosen(*(name if role in logged else None for role, name in chosen._asdict().items()))
    return pd.concat(lines).sort_index(kind="stable"), kept


def _refuse_batches(name: str, epochs: pd.Series) -> None:
    if epochs.isna().all():
        raise BiasvarError(
            f"{name!r} is the loss of single validation batches, which Lightning logs without "
            "their epoch. Log it with on_epoch=True."
        )


def _drop_summaries(sheet: Sheet) -> Mask:
    """Drop Hugging Face's rows with the mean loss of a whole run, and Lightning's of a test.

    Returns the rows left that follow the training. They may be of the best checkpoint.
    """
    ends, tests = np.zeros((2, len(sheet)), dtype=bool)
    for name in sheet.columns:
        if words(name) == {"train", "runtime"}:
            filled = sheet.filled(name)  # a loop of one's own may time every epoch
            ends |= filled & (not filled.all() or "total_flos" in sheet.columns)
        elif words(name) == {"test", "loss"} and (filled := sheet.filled(name)).sum() == 1:
            others = [n for n in sheet.columns if "loss" in words(n) and "test" not in words(n)]
            tests |= filled & ~np.any([sheet.filled(other) for other in others], axis=0)
    late = np.zeros(len(sheet), dtype=bool)
    if ends.any() and (step := counter(sheet, "step")):
        steps, last = sheet.numbers(step)[0], np.flatnonzero(ends)[-1]
        late[last:] = steps[last:] == steps[last]
    sheet.keep(kept := ~(ends | tests))
    for name in [n for n in sheet.columns if words(n) == {"train", "loss"}]:
        if ends.any() and not sheet.filled(name).any():
            del sheet.columns[name]
    return late[kept]


def _logged(
    sheet: Sheet, curves: dict[str, tuple[Floats, Mask]], chosen: Chosen
) -> dict[str, Mask]:
    """For each curve, the rows that hold a loss. A NaN may be one, or only fill a gap."""
    known = {role: ~np.isnan(values) for role, (values, _) in curves.items()}
    any_known, logged = np.logical_or.reduce(list(known.values())), {}
    for role, (_, written) in curves.items():
        own, name = known[role], getattr(chosen, role)
        if not own.any() and any_known[-1]:
            if written.any() and not sheet.is_frame:
                sheet.warnings.append(f"{name!r} is NaN throughout, and is left out.")
            continue
        if written.all() and own.any():
            gaps = ~own & (np.arange(len(own)) < np.flatnonzero(own)[-1])
            if gaps.any() and not sheet.is_frame:
                sheet.notes.append(f"The NaN between the values of {name!r} is read as not logged.")
            written = own | _overdue(own)
        elif (ended := _overdue(written)).any() and _overdue(any_known).any():
            written = written | (ended & _overdue(any_known))
            if not any(text.startswith("The last rows") for text in sheet.warnings):
                sheet.warnings.append(
                    "The last rows have no loss. That is read as NaN, which pandas saves as an "
                    "empty cell. If nothing was logged there, delete them."
                )
        elif ended.any() and role == "validation":
            sheet.warnings.append(
                f"{name!r} ends before the training does. If it was NaN from there on, the run "
                "diverged."
            )
        if written.any():
            logged[role] = written
    return logged


def _overdue(has: Mask) -> Mask:
    """The rows from where the next value was due, if the log goes on without one for too long."""
    rows, overdue = np.flatnonzero(has), np.zeros(len(has), dtype=bool)
    if len(rows):
        gap = np.diff(rows, prepend=-1).max() - 1
        overdue[rows[-1] + 1 + gap :] = len(has) - 1 - rows[-1] > 2 * gap
    return overdue
