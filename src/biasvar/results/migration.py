"""What a file of an older format lacks. A new field whose default suits old files needs nothing."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from biasvar.stats.losses import LOSSES, LossStyle

Fields = dict[str, Any]
OWN_MODELS = re.compile(r"^from biasvar\S* import [A-Z]", re.MULTILINE)


def _built_in_style(old: Fields) -> LossStyle:
    return LOSSES[old["loss_name"]].style  # format 1 had no losses of a user's own


# The format that added a field, its type and name, and its value from the older fields.
ADDED: list[tuple[int, str, str, Callable[[Fields], Any]]] = [
    (2, "Decomposition", "loss_style", _built_in_style),
    (2, "LearningCurve", "loss_style", _built_in_style),
    (2, "VarianceSources", "loss_style", _built_in_style),
    (2, "Sweep", "best_index", lambda old: int(old["table"]["loss"].argmin())),
    (2, "Remedy", "needs_biasvar", lambda old: bool(OWN_MODELS.search(old["code"]))),
]
# The format that gave a study a type of its own, its former type and the study: the new type.
RETYPED = {(2, "Sweep", "bagging_curve"): "BaggingCurve"}


def migrated(kind: str, old: Fields, to: int) -> tuple[str, Fields]:
    """The type's name and the fields in format `to`, from those in the format before it."""
    added = {name: value(old) for at, owner, name, value in ADDED if (at, owner) == (to, kind)}
    study = old["run"].study if "run" in old else ""
    return RETYPED.get((to, kind, study), kind), old | added
