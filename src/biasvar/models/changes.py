"""The changes to a user's own model that remedies try, each with the code that makes it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from sklearn.base import clone

from biasvar.data.learner import Learner
from biasvar.data.libraries import unfitted_copy
from biasvar.models.candidate import UNCHANGED, Candidate, in_words
from biasvar.models.knobs import Site, TrainingSet
from biasvar.models.steps import steps
from biasvar.models.usual_names import words_for

WORDS = {
    "regularize": "Regularize more",
    "add_capacity": "Add capacity",
    "train_longer": "Train longer",
    "dropout": "Add dropout",
    "bagging": "Average more members",
}


def changes(learner: Learner, training: TrainingSet | None = None) -> list[Candidate]:
    """A step along each parameter.

    With a training set, only those that can be fitted on it, and that it leaves room to act. A
    model that says nothing of its parameters has none.
    """
    if not hasattr(learner.template, "set_params"):
        return []
    return [
        with_settings(learner, kind, described(kind, settings), settings)
        for kind, settings in steps(Site(learner.template, training), copy_of(learner).expression)
    ]


def described(kind: str, settings: Mapping[str, Any]) -> str:
    return f"{words_for(kind, settings) or WORDS.get(kind, 'Tune it')}: {in_words(settings)}"


def copy_of(learner: Learner, name: str = "model") -> Candidate:
    """An unfitted copy of what has that `name` in code, which may be a function that builds it."""
    copy, own = clone if learner.can_clone else unfitted_copy, name + "()" * bool(learner.factory)
    model = unfitted_copy(learner.template)
    return Candidate(UNCHANGED, "your model", model, f"{copy.__name__}({own})", (copy,))


def as_given(learner: Learner, name: str = "model") -> Candidate:
    """The user's model, to put inside another."""
    if learner.factory and not learner.is_estimator:
        return Candidate(UNCHANGED, "your model", learner.factory, name)
    return copy_of(learner, name)


def with_settings(
    learner: Learner, kind: str, description: str, settings: Mapping[str, Any]
) -> Candidate:
    return Candidate.of(kind, description, copy_of(learner).written).with_settings(settings)
