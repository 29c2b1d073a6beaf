"""Fewer columns of the same rows, for other families that would be too slow on the model's own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline

from biasvar.models.candidate import Candidate, typed


@dataclass(frozen=True, eq=False)
class View:
    """With a view, nothing is said of single columns: a user has no names for them."""

    X: Any
    X_test: Any
    steps: Sequence[Any]
    """Unfitted transformers that make such columns from the user's own."""
    words: str
    """Such as `on 24 principal components`."""

    def for_user(self, rival: Candidate) -> Candidate:
        """A model that was measured on the view, behind the steps that it needs in use."""
        own = (
            [s for _, s in rival.model.steps]
            if isinstance(rival.model, Pipeline)
            else [rival.model]
        )
        model = make_pipeline(*map(clone, self.steps), *own)
        expression, uses = typed(model)
        return replace(rival, model=model, expression=expression, uses=uses)
