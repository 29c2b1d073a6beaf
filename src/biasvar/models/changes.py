"""The changes to a user's own model that remedies try."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from sklearn.base import clone
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from biasvar.data.dataset import Dataset
from biasvar.data.learner import Learner, final_step
from biasvar.data.libraries.scikit_learn import is_search
from biasvar.models.candidate import OTHER_FAMILY, Candidate, typed
from biasvar.models.ensembles import Bagged, Blend
from biasvar.models.features import AddedFeatures
from biasvar.models.flexibility import knobs
from biasvar.models.parameters import with_parameters
from biasvar.models.references import ALPHAS

WORDS = {
    "regularize": "Regularize more",
    "add_capacity": "Add capacity",
    "train_longer": "Train longer",
    "dropout": "Add dropout",
    "bagging": "Average more members",
}


def changes(model: Any) -> list[Candidate]:
    """For an unfitted model. One that says nothing of its parameters has none."""
    if not hasattr(model, "set_params"):
        return []
    candidates = []
    for kind, settings in _settings(model, ""):
        short = ", ".join(f"{_short(name)}={value!r}" for name, value in settings.items())
        full = ", ".join(f"{name}={value!r}" for name, value in settings.items())
        if not all(name.isidentifier() for name in settings):
            full = f"**{settings!r}"
        changed, description = with_parameters(model, settings), f"{WORDS[kind]}: {short}"
        candidates.append(
            Candidate(kind, description, changed, f"clone(model).set_params({full})", (clone,))
        )
    return candidates + list(_for_linear(model))


def bag_of(learner: Learner, members: int, data: Dataset) -> Candidate:
    keywords, text = _ensemble_keywords(learner, data)
    expression = f"Bagged(model, members={members}{text})"
    model = Bagged(learner.factory or learner.template, members, **keywords)
    return Candidate("bagging", f"Bag it: {expression}", model, expression, (Bagged,))


def blend_of(members: Sequence[Candidate], learner: Learner, data: Dataset) -> Candidate:
    keywords, text = _ensemble_keywords(learner, data)
    *names, last = (
        "your model" if member.same_family else type(final_step(member.model)[1]).__name__
        for member in members
    )
    return Candidate(
        OTHER_FAMILY,
        f"a blend of {', '.join(names)} and {last}",
        Blend([member.model for member in members], **keywords),
        "Blend([\n" + "".join(f"    {member.expression},\n" for member in members) + f"]{text})",
        (Blend, *(used for member in members for used in member.uses)),
    )


def _ensemble_keywords(learner: Learner, data: Dataset) -> tuple[dict[str, bool], str]:
    """What an ensemble must be told where the user's model doesn't say what it is; and as code."""
    unsaid = learner.task is None and data.classes is not None
    return ({"classes": True}, ", classes=True") if unsaid else ({}, "")


def _short(name: str) -> str:
    return name.rsplit("__", 1)[-1]


def _settings(model: Any, prefix: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each kind of remedy with the parameters to set, from the last step of a pipeline back."""
    if isinstance(model, Pipeline):
        for name, step in reversed(model.steps):
            yield from _settings(step, f"{prefix}{name}__")
    elif is_search(model):
        yield from _search_settings(model, prefix)
    elif hasattr(model, "flexibility"):
        for kind, settings in model.flexibility():
            yield kind, {prefix + name: value for name, value in settings.items()}
    elif hasattr(model, "get_params"):
        given = model.get_params(deep=False)
        for knob in knobs(model):
            for kind, value in knob.steps(given.get(knob.name)):
                yield kind, {prefix + knob.name: value}
        for name in {"estimator", "regressor"} & given.keys():
            yield from _settings(given[name], f"{prefix}{name}__")


def _search_settings(search: Any, prefix: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """A parameter that the search sets is changed by widening its grid."""
    field = "param_grid" if hasattr(search, "param_grid") else "param_distributions"
    grid = getattr(search, field, {})
    searched = {name for part in ([grid] if isinstance(grid, dict) else grid) for name in part}
    for kind, settings in _settings(search.estimator, ""):
        if not searched & settings.keys():
            yield kind, {f"{prefix}estimator__{name}": value for name, value in settings.items()}
    for name, values in grid.items() if isinstance(grid, dict) else ():
        values = values.tolist() if hasattr(values, "tolist") else values
        if not isinstance(values, (list, tuple)) or not all(
            isinstance(v, (int, float)) for v in values
        ):
            continue
        wider: dict[str, list[Any]] = {}
        for end in (min(values), max(values)):
            for kind, settings in _settings(with_parameters(search.estimator, {name: end}), ""):
                if name in settings and not min(values) <= settings[name] <= max(values):
                    wider.setdefault(kind, []).append(settings[name])
        for kind, more in wider.items():
            yield kind, {prefix + field: grid | {name: sorted({*values, *more})}}


def _for_linear(model: Any) -> Iterator[Candidate]:
    prefix, last = final_step(model)
    inner = final_step(last.estimator)[1] if is_search(last) else last
    if not type(inner).__module__.startswith(("sklearn.linear_model", "sklearn.discriminant")) and (
        not type(inner).__name__.startswith("LinearSV")
    ):
        return

    def replaced(kind: str, description: str, steps: list[Any], keep_last: bool) -> Candidate:
        texts = [typed(step) for step in steps]
        own = "model" + "[-1]" * prefix.count("__")
        arguments = [text for text, _ in texts] + [f"clone({own})"] * keep_last
        uses = (clone, make_pipeline, *(used for _, names in texts for used in names))
        expression = f"make_pipeline({', '.join(arguments)})"
        new = make_pipeline(*steps, *[clone(last)] * keep_last)
        if prefix:
            expression = f"clone(model).set_params(**{{{prefix[:-2]!r}: {expression}}})"
            new = with_parameters(model, {prefix[:-2]: new})
        return Candidate(kind, description, new, expression, uses)

    unpenalized = type(last) is LinearRegression
    if unpenalized:
        ridge = [StandardScaler(with_mean=False), RidgeCV(alphas=ALPHAS)]
        yield replaced(
            "regularize", "Regularize: RidgeCV in place of LinearRegression", ridge, False
        )
    for kind in ("splines", "interactions"):
        added = AddedFeatures(kind)
        description = f"Add {kind}: AddedFeatures({kind!r}) before "
        if unpenalized:  # least squares would pay for the new columns in variance
            steps = [StandardScaler(), added, RidgeCV(alphas=ALPHAS)]
            yield replaced("add_features", description + "RidgeCV", steps, False)
        else:
            yield replaced("add_features", description + type(last).__name__, [added], True)
