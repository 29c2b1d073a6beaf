"""Bags and blends as remedies: from scikit-learn's own classes, where those do the same."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.ensemble import BaggingClassifier, BaggingRegressor, VotingClassifier, VotingRegressor
from sklearn.pipeline import make_pipeline

from biasvar.data.dataset import Dataset
from biasvar.data.learner import Learner
from biasvar.data.libraries import parts
from biasvar.models.candidate import OTHER_FAMILY, OWN, UNCHANGED, Candidate
from biasvar.models.changes import as_given
from biasvar.models.code import Written, call
from biasvar.models.encoder import is_plain
from biasvar.models.ensembles import Bagged, Blend, member_names

# The modules whose estimators ask nothing of a column's name, and take a weight of 0 for no row.
BAGGABLE = tuple(
    f"sklearn.{name}"
    for name in ("tree.", "neighbors.", "linear_model.", "svm.", "pipeline", "preprocessing._data")
)


def unsaid_task(learner: Learner, data: Dataset) -> dict[str, bool]:
    """What a wrapper must be told where the user's model doesn't say what it is."""
    return {"classes": True} if learner.task is None and data.model_classes is not None else {}


def bag_of(learner: Learner, members: int, data: Dataset, *, votes: bool = True) -> Candidate:
    """`votes` says that its labels count, and not its probabilities."""
    model, keywords = as_given(learner).written, unsaid_task(learner, data)
    is_simple = data.groups is None and not (votes or data.pairwise)
    for part in parts(learner.template):
        is_simple &= type(part).__module__.startswith(BAGGABLE) and not hasattr(part, "cv")
    if is_simple and is_plain(data.X) and _is_ordinary([learner], data):
        kind = BaggingRegressor if data.classes is None else BaggingClassifier
        bag = call(kind, model, n_estimators=members, max_samples=0.5, bootstrap=False)
        words = f"{kind.__name__}, with {members} members on half the rows each"
        # An unfitted one alone would raise an error in `if remedy.model`, as it has no length yet.
        return Candidate.of("bagging", f"Bag it: {words}", call(make_pipeline, bag))
    own = Written(learner.factory or learner.template, "model")
    bag = call(Bagged, own, members=members, **keywords)
    return Candidate.of("bagging", f"Bag it: {bag.expression}", bag)


def reseeded(learner: Learner, members: int, data: Dataset) -> Candidate:
    """A blend draws a seed for each of its members."""
    own, keywords = as_given(learner).written, unsaid_task(learner, data)
    copies = Written([own.value] * members, f"[{own.expression}] * {members}", own.uses)
    words = f"Average {members} trainings with different seeds"
    return Candidate.of("bagging", words, call(Blend, copies, **keywords))


def blend_of(
    members: Sequence[Candidate], weights: Sequence[int], learner: Learner, data: Dataset
) -> Candidate:
    """Of members whose values or probabilities are averaged. `learner` is the user's."""
    is_changed = any(one.family == OWN and one.kind != UNCHANGED for one in members)
    own = f"{OWN} (changed)" if is_changed else OWN
    *names, last = dict.fromkeys(own if one.family == OWN else one.family for one in members)
    description = (
        f"a blend of {', '.join(names)} and {last}"
        if names
        else f"a blend of {len(members)} variants of {last}"
    )
    models, learners = [m.written for m in members], [Learner(m.model) for m in members]
    averages = data.classes is None or all(one.has_probabilities for one in learners)
    if not (averages and _is_ordinary(learners, data) and not _needs_groups(learners, data)):
        blend = call(Blend, models, weights=list(weights), **unsaid_task(learner, data))
        return Candidate.of(OTHER_FAMILY, description, blend)
    named = list(zip(member_names([one.template for one in learners]), models, strict=True))
    if data.classes is None:
        blend = call(VotingRegressor, named, weights=list(weights))
    else:
        blend = call(VotingClassifier, named, voting="soft", weights=list(weights))
    return Candidate.of(OTHER_FAMILY, description, blend)


def _is_ordinary(learners: Sequence[Learner], data: Dataset) -> bool:
    """scikit-learn's ensembles take one output, number the classes anew, and route no weights."""
    if data.y.ndim > 1 or data.y_was_column or data.weights is not None or data.fit_params:
        return False
    is_numbered = data.classes is None or np.array_equal(data.classes, np.arange(data.outputs))
    is_of_its_kind = is_regressor if data.classes is None else is_classifier
    return all(
        one.is_estimator
        and is_of_its_kind(one.template)
        and (is_numbered or not _names_classes(one))
        for one in learners
    )


def _names_classes(learner: Learner) -> bool:
    return any(
        isinstance(value, dict) or name in ("pos_label", "class_names", "scoring", "constant")
        for part in parts(learner.template)
        for name, value in (
            part.get_params(deep=False) if hasattr(part, "get_params") else {}
        ).items()
        if value is not None
    )


def _needs_groups(learners: Sequence[Learner], data: Dataset) -> bool:
    return data.groups is not None and any(one.group_keywords for one in learners)
