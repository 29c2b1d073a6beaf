"""Whether a target holds classes or quantities: as the user's choices say, or else as it looks."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import pandas as pd

from biasvar.data.declarations import Declaration
from biasvar.errors import BiasvarError
from biasvar.stats.losses import LOSSES, Loss

MOST_CODED_CLASSES = 10  # a target with more whole numbers than this is a count


class Task(NamedTuple):
    classes: bool
    reason: str
    """Such as `the model is a classifier`."""
    is_guess: bool = False
    """Whether it rests only on a target of numbers having few values."""


def stated_task(
    *,
    task: str | None = None,
    models: Iterable[str | None] = (),
    loss: Loss | None = None,
    scoring: Any = None,
) -> Task | None:
    """What `--task`, the models' `Learner.task` and the loss say. They must agree.

    A scorer speaks only where they don't, since a classifier's labels may be scored as numbers.
    """
    claims = [Task(task == "classification", f"--task is {task}")] if task else []
    for kind in dict.fromkeys(filter(None, models)):
        if kind not in ("classifier", "regressor"):
            raise BiasvarError(
                f"The model is a {kind.replace('_', ' ')}, which has no target to err on. "
                "Give a regressor or a classifier."
            )
        claims.append(Task(kind == "classifier", f"the model is a {kind}"))
    if loss is not None:
        what = "classes" if loss.is_for_classes else "quantities"
        claims.append(Task(loss.is_for_classes, f"{loss.name} loss is for {what}"))
    for claim in claims:
        if claim.classes != (classes := claims[0].classes):
            fitting = [name for name, each in LOSSES.items() if each.is_for_classes == classes]
            raise BiasvarError(
                f"The task is unclear: {claims[0].reason}, but {claim.reason}. Change one of them; "
                f"the losses for {'classes' if classes else 'regression'} are {', '.join(fitting)}."
            )
    if not claims and scoring is not None:
        declared = Declaration.of(scoring)
        if (said := declared.is_for_classes) is not None:
            return Task(said, f"{declared.name} is for {'classes' if said else 'quantities'}")
    return claims[0] if claims else None


def infer_task(
    y: pd.Series,
    *,
    task: str | None = None,
    models: Iterable[str | None] = (),
    loss: Loss | None = None,
    scoring: Any = None,
) -> Task:
    """The stated task, or else that which the target's values suggest."""
    if stated := stated_task(task=task, models=models, loss=loss, scoring=scoring):
        return stated
    count = y.nunique()
    if y.dtype.kind not in "iuf":
        return Task(True, f"it holds {count:,} labels")
    if count == 2 or (count <= MOST_CODED_CLASSES and (y % 1 == 0).all()):
        few = "two values" if count == 2 else f"only {count} whole numbers"
        return Task(True, f"it holds {few}", is_guess=True)
    return Task(False, f"it holds {count:,} different numbers")
