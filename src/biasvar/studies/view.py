"""Fewer columns of the same rows, for other families that would be too slow on the model's own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from biasvar.models.candidate import Candidate
from biasvar.models.code import Written, call


@dataclass(frozen=True, eq=False)
class View:
    """With a view, nothing is said of single columns: a user has no names for them."""

    X: Any
    X_test: Any
    steps: Sequence[Written]
    """Unfitted transformers that make such columns from the user's own."""
    words: str
    """Such as `on 24 principal components`."""

    def for_user(self, rival: Candidate) -> Candidate:
        """A model that was measured on the view, behind the steps that it needs in use."""
        model = call(make_pipeline, *self.steps, rival.written)
        return replace(
            rival, model=clone(model.value), expression=model.expression, uses=model.uses
        )
