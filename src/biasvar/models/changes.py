"""The changes to a user's own model that remedies try, each with the code that makes it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from keyword import iskeyword
from typing import Any

from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from biasvar.data.dataset import Dataset
from biasvar.data.learner import Learner, final_step
from biasvar.data.libraries import unfitted_copy
from biasvar.data.libraries.scikit_learn import is_search, members
from biasvar.models.candidate import OTHER_FAMILY, UNCHANGED, Candidate, Written, typed, written
from biasvar.models.ensembles import Bagged, Blend
from biasvar.models.features import AddedFeatures, expandable
from biasvar.models.knobs import Site, TrainingSet
from biasvar.models.parameters import with_parameters
from biasvar.models.references import ALPHAS
from biasvar.models.steps import sites_in, steps

WORDS = {
    "regularize": "Regularize more",
    "add_capacity": "Add capacity",
    "train_longer": "Train longer",
    "dropout": "Add dropout",
    "bagging": "Average more members",
}
ALSO_LINEAR = ("LinearSVC", "LinearSVR", "LinearDiscriminantAnalysis")


def changes(learner: Learner, training: TrainingSet | None = None) -> list[Candidate]:
    """With a training set, only those that can be fitted on it, and that it leaves room to act.

    A model that says nothing of its parameters has none.
    """
    if not hasattr(learner.template, "set_params"):
        return []
    site, candidates = Site(learner.template, training), []
    for kind, settings in steps(site, _copy_of(learner).expression):
        short = ", ".join(f"{n.rpartition('__')[2]}={_words(v)}" for n, v in settings.items())
        candidates.append(with_settings(learner, kind, f"{WORDS[kind]}: {short}", settings))
    return candidates + list(_for_linear(learner, site))


def bag_of(learner: Learner, members: int, data: Dataset) -> Candidate:
    keywords, text = _ensemble_keywords(learner, data)
    expression = f"Bagged(model, members={members}{text})"
    model = Bagged(learner.factory or learner.template, members, **keywords)
    return Candidate("bagging", f"Bag it: {expression}", model, expression, (Bagged,))


def blend_of(members: Sequence[Candidate], learner: Learner, data: Dataset) -> Candidate:
    keywords, text = _ensemble_keywords(learner, data)
    *names, last = (member.family for member in members)
    return Candidate(
        OTHER_FAMILY,
        f"a blend of {', '.join(names)} and {last}",
        Blend([member.model for member in members], **keywords),
        "Blend([\n" + "".join(f"    {member.expression},\n" for member in members) + f"]{text})",
        (Blend, *(used for member in members for used in member.uses)),
    )


def _ensemble_keywords(learner: Learner, data: Dataset) -> tuple[dict[str, bool], str]:
    """What an ensemble must be told where the user's model doesn't say what it is; and as code."""
    unsaid = learner.task is None and data.model_classes is not None
    return ({"classes": True}, ", classes=True") if unsaid else ({}, "")


def _copy_of(learner: Learner) -> Written:
    """An unfitted copy of `model`, which may be a function that builds it."""
    copy = clone if learner.can_clone else unfitted_copy
    own = "model()" if learner.factory else "model"
    return Written(learner.template, f"{copy.__name__}({own})", (copy,))


def as_given(learner: Learner) -> Candidate:
    """An unfitted copy of the user's model, to put inside another."""
    if learner.factory and not learner.is_estimator:
        return Candidate(UNCHANGED, "your model", learner.factory, "model")
    copy = _copy_of(learner)
    return Candidate(UNCHANGED, "your model", unfitted_copy(copy.value), copy.expression, copy.uses)


def _words(value: Any) -> str:
    return written(value).words or written(value).expression


def with_settings(
    learner: Learner, kind: str, description: str, settings: Mapping[str, Any]
) -> Candidate:
    copy, given = _copy_of(learner), {name: written(value) for name, value in settings.items()}
    if all(name.isidentifier() and not iskeyword(name) for name in given):
        keywords = ", ".join(f"{name}={w.expression}" for name, w in given.items())
    else:
        keywords = "**{" + ", ".join(f"{n!r}: {w.expression}" for n, w in given.items()) + "}"
    return Candidate(
        kind,
        description,
        with_parameters(learner.template, {name: w.value for name, w in given.items()}),
        f"{copy.expression}.set_params({keywords})",
        (*copy.uses, *(used for w in given.values() for used in w.uses)),
    )


def _for_linear(learner: Learner, site: Site) -> Iterator[Candidate]:
    """More features in front of a linear model, and a penalty for one that has none."""
    path, site = _last_step(site)
    last = site.model
    inner = type(members(last).get("estimator", last) if hasattr(last, "refit") else last)
    if not (inner.__module__.startswith("sklearn.linear_model") or inner.__name__ in ALSO_LINEAR):
        return
    copy = _copy_of(learner)

    def replaced(kind: str, description: str, new: list[Any], keep_last: bool) -> Candidate:
        texts = [typed(step) for step in new]
        uses = (make_pipeline, *copy.uses, *(used for _, names in texts for used in names))
        own = f"{copy.expression}.get_params()[{path!r}]" if path else copy.expression
        own = copy.expression + "[-1]" if path and "__" not in path else own
        expression = f"make_pipeline({', '.join([text for text, _ in texts] + [own] * keep_last)})"
        pipeline = make_pipeline(*new, *[unfitted_copy(last)] * keep_last)
        if not path:
            return Candidate(kind, description, pipeline, expression, uses)
        return with_settings(
            learner, kind, description, {path: Written(pipeline, expression, uses)}
        )

    def inserted(kind: str, description: str, added: AddedFeatures) -> Candidate:
        """As a step of its own, so that the names in a search's grid still hold."""
        name = path.rpartition("__")[0] + "__steps"
        *first, final = learner.template.get_params()[name]
        own, (text, uses) = f"{copy.expression}.get_params()[{name!r}]", typed(added)
        expression = f"[*{own}[:-1], ('added', {text}), {own}[-1]]"
        longer = Written([*first, ("added", added), final], expression, uses)
        return with_settings(learner, kind, description, {name: longer})

    is_searched = bool(path) and final_step(learner.template)[0] != f"{path}__"
    unpenalized = type(last) is LinearRegression and not is_searched
    if unpenalized:
        ridge = [StandardScaler(with_mean=False), RidgeCV(alphas=ALPHAS)]
        yield replaced(
            "regularize", "Regularize: RidgeCV in place of LinearRegression", ridge, False
        )
    for kind in ("splines", "interactions"):
        if site.sample and not len(expandable(site.sample[0], kind)):
            continue
        added = AddedFeatures(kind)
        description = f"Add {kind}: AddedFeatures({kind!r}) before "
        if unpenalized:  # least squares would pay for the new columns in variance
            centres = not (site.sample and sparse.issparse(site.sample[0]))
            new = [StandardScaler(with_mean=centres), added, RidgeCV(alphas=ALPHAS)]
            yield replaced("add_features", description + "RidgeCV", new, False)
        elif is_searched:
            yield inserted("add_features", description + type(last).__name__, added)
        else:
            yield replaced("add_features", description + type(last).__name__, [added], True)


def _last_step(site: Site) -> tuple[str, Site]:
    """The last step of the innermost pipeline, and its name as a parameter; or the model itself."""
    model = site.model
    if isinstance(model, Pipeline) or (is_search(model) and isinstance(model.estimator, Pipeline)):
        name, inner = next(iter(sites_in(site).items()), ("", None))
        if inner is not None and inner.predicts:
            rest, inner = _last_step(inner)
            return "__".join(filter(None, (name, rest))), inner
    return "", site
