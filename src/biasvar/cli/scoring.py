"""The scorer that `--scoring` and `--positive` describe."""

from __future__ import annotations

import copy
import inspect
from dataclasses import dataclass
from typing import Any

import pandas as pd

from biasvar.cli.options import Judging
from biasvar.cli.sources import UsersCode, is_source
from biasvar.data.declarations import Declaration
from biasvar.data.tables.names import find
from biasvar.data.tables.reading import quote
from biasvar.errors import BiasvarError


@dataclass(frozen=True)
class Scoring:
    given: Any
    """A name, the user's own scorer, or `None`."""
    positive: str | None

    @classmethod
    def of(cls, running: Judging, code: UsersCode) -> Scoring:
        """With all that can be checked before the table is read."""
        spec, positive = running.scoring, running.positive
        if spec is None:
            if positive is not None:
                raise BiasvarError("--positive is for a metric. Add one, such as --scoring f1.")
            return cls(None, None)
        if running.loss != "auto":
            raise BiasvarError("--scoring takes the place of --loss. Give only one of them.")
        given = code.load(spec) if is_source(spec) else spec
        if not _takes_positive(Declaration.of(given)) and positive is not None:
            raise BiasvarError(f"--scoring {spec} takes no positive class. Leave --positive out.")
        return cls(given, positive)

    def on(self, labels: pd.Series | None) -> tuple[Any, list[str]]:
        """The study's `scoring` for those labels, and a note on which class is the positive one."""
        counts = pd.Series() if labels is None else labels.value_counts().sort_index()
        rows = {label: n for label, n in zip(counts.index.tolist(), counts, strict=True) if n}
        if len(rows) != 2 and self.positive is not None:
            held = f"{len(rows):,} classes" if rows else "quantities"
            raise BiasvarError(
                f"--positive chooses one of two classes, but the target holds {held}. Leave it out."
            )
        if self.given is None or len(rows) != 2:
            return self.given, []
        declared = Declaration.of(self.given)
        if not _takes_positive(declared) or (
            "pos_label" in declared.keywords and not self.positive
        ):
            return self.given, []
        if self.positive is not None:
            named = {str(label): label for label in rows}
            label = named[find(self.positive, list(named), what="class", within="the target")]
            why = ""
        elif 1 in rows:
            label = next(label for label in rows if label == 1)
            why = ", as in scikit-learn; --positive changes that"
        else:
            label = min(reversed(rows), key=rows.__getitem__)
            why = ", the rarer one; --positive changes that"
        note = f"The positive class is {quote(label)}{why}."
        if label == 1 and "pos_label" not in declared.keywords:
            return self.given, [note]
        scorer: Any = copy.copy(declared.scorer)
        scorer._kwargs = {**declared.keywords, "pos_label": label}  # it has no public way to do so
        return scorer, [note]


def _takes_positive(declared: Declaration) -> bool:
    """Whether `make_scorer` made it from a metric of one class against the other."""
    if declared.reads_inputs or declared.keywords.get("average", "binary") != "binary":
        return False
    return "pos_label" in inspect.signature(declared.scorer._score_func).parameters  # type: ignore[attr-defined]
