"""Which columns of a log hold the losses, the epoch and the step, by the words in their names.

Of Lightning's columns, one that ends in `_epoch` is preferred to its `_step`.
"""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from biasvar.data.logs.sheet import Sheet
from biasvar.data.tables.names import find, listed
from biasvar.errors import BiasvarError

_TRAIN = {"train", "training", "trn", "tr", "learn"}
_VALIDATION = {"val", "valid", "validation", "eval", "evaluation", "dev", "holdout"}
_TEST = {"test", "testing"}
_ROLES = _TRAIN | _VALIDATION | _TEST
_LOSS = {"loss", "losses", "cost"}
_ERRORS = {"logloss", "mlogloss", "nll", "mse", "rmse", "mae", "error", "err", "l1", "l2"}
_SCORES = {"acc", "accuracy", "auc", "auroc", "f1", "r2", "precision", "recall", "iou", "bleu"}
_SCORES |= {"dice", "miou", "ap", "map", "auprc", "mcc", "kappa", "pearson", "spearman", "ndcg"}
_SCORES |= {"rouge", "rouge1", "rouge2", "psnr", "ssim", "reward"}
_ABOUT_LOSS = {"scale", "weight", "coef", "std", "best", "min", "max", "neg"}
_PLAIN = {"epoch", "total", "avg", "average", "mean", "history"}  # they name no other loss
_BY_STEP = {"step", "batch", "iter"}
_COUNTERS = {
    "epoch": {"epoch", "epochs"},
    "step": {"step", "steps", "iter", "iters", "iteration", "iterations", "batch", "update"},
}
_OF_COUNTER = {"global", "train", "trainer", "num", "number", "n", "current", "idx"}
_WORD = re.compile(r"[A-Z]?[a-z]+\d*|[A-Z]+\d*(?![a-z])|\d+|[^\W\d_]+")


class Chosen(NamedTuple):
    train: str | None
    validation: str | None


def words(name: str) -> set[str]:
    return {word.lower() for word in _WORD.findall(re.sub(r"(?<=[a-z])loss", " loss", name))}


def is_role(name: str) -> bool:
    """Such as "train" or "validation_0"."""
    return bool(own := {word for word in words(name) if not word.isdigit()}) and own <= _ROLES


def is_loss(name: str) -> bool:
    return bool(words(name) & (_LOSS | _ERRORS)) or is_role(name)


def counter(sheet: Sheet, kind: str) -> str | None:
    """The column that counts epochs or steps."""
    own = _COUNTERS[kind]
    names = [n for n in sheet.columns if words(n) & own and words(n) <= own | _OF_COUNTER]
    names.sort(key=lambda name: ("global" not in words(name), "batch" in words(name)))
    return next((name for name in names if sheet.filled(name).any()), None)


def spread_roles(sheet: Sheet) -> None:
    """Where a column says whether a row is of training or validation, give each role its own."""
    for cells in sheet.columns.values():
        if not isinstance(cells[0], str) or not is_role(cells[0]):
            continue
        if all(map(is_role, roles := dict.fromkeys(map(str, cells)))):
            for name in [n for n in sheet.columns if is_loss(n) and not words(n) & _ROLES]:
                values = sheet.columns.pop(name).astype(object)
                for role in roles:
                    sheet.columns[f"{role} {name}"] = np.where(
                        cells == role, values, np.array(None)
                    )
            return


def choose(sheet: Sheet, train: str | None, validation: str | None) -> Chosen:
    """`train` and `validation` are the user's own choices."""
    train, validation = (name and _named(sheet, name) for name in (train, validation))
    if train and train == validation:
        raise BiasvarError(f"train and validation are both {train!r}. Name two columns.")
    free = [name for name in sheet.columns if is_loss(name) and name not in (train, validation)]
    free = [name for name in free if not words(name) & _ABOUT_LOSS]
    if not validation:
        names = [name for name in free if words(name) & _VALIDATION]
        tests = [name for name in free if words(name) & _TEST and sheet.filled(name).sum() > 1]
        validation = _likeliest(sheet, names, train, "validation")
        validation = validation or _likeliest(sheet, tests, train, "validation")
        if validation in tests and validation not in names:
            sheet.notes.append(
                f"{validation!r} stands in for a validation loss. Rows that choose the epoch are "
                "no longer a test."
            )
    if not train:
        names = [name for name in free if not words(name) & (_VALIDATION | _TEST)]
        train = _likeliest(sheet, names, validation, "train")
    if not train and not validation:
        raise BiasvarError(
            f"No column of {sheet.name} holds losses under a name such as loss or val_loss. It has "
            f"{listed(list(sheet.columns), 'and')}. Name them with train= and validation= "
            "(--train and --validation)."
        )
    return Chosen(train, validation)


def _named(sheet: Sheet, name: str) -> str:
    if name not in sheet.columns and f"{name}_epoch" in sheet.columns:  # Lightning adds that
        return f"{name}_epoch"
    found = name if name in sheet.columns else find(name, list(sheet.columns), within=sheet.name)
    if words(found) & _SCORES and not is_loss(found):
        raise BiasvarError(
            f"{found!r} is a score, where higher is better. Name a loss, or add a column with "
            "1 minus the score."
        )
    return found


def kind_of(name: str) -> set[str]:
    """What tells this loss from others, such as {"kl"} for "val_kl_loss"."""
    return {w for w in words(name) if not w.isdigit()} - _ROLES - _LOSS - _PLAIN - _BY_STEP


def _likeliest(sheet: Sheet, names: list[str], other: str | None, role: str) -> str | None:
    """The loss that is of a kind with `other`, or else the plainest."""

    def rank(name: str) -> tuple[bool, ...]:
        own, is_unlike = words(name), other is not None and kind_of(name) != kind_of(other)
        is_vague = role == "train" and not own & _TRAIN
        return is_unlike, bool(kind_of(name)), not own & _LOSS, bool(own & _BY_STEP), is_vague

    names = [name for name in names if any(cell is not None for cell in sheet.columns[name])]
    if other and not words(other) & _LOSS:  # a loss is no partner for another measure
        names = [name for name in names if kind_of(name) == kind_of(other) or not kind_of(other)]
    least = min(map(rank, names), default=None)
    if len(best := [name for name in names if rank(name) == least]) > 1:
        raise BiasvarError(
            f"The {role} loss of {sheet.name} could be {listed(best, 'or')}. Name one with "
            f"{role}= (--{role})."
        )
    return best[0] if best else None
