"""Hand weights, groups and `fit_params` to the models inside scikit-learn's wrappers.

There are two ways. Keywords such as `ridge__sample_weight` are scikit-learn's default, but some
wrappers take none. Metadata routing reaches those, but not AdaBoost, CatBoost or a plain object.
Each fit takes the way that the user has set up, or else the first that works. Most splitters need
neither, as their folds can be made beforehand.
"""

from __future__ import annotations

import inspect
from collections.abc import Collection, Mapping
from itertools import takewhile
from typing import Any, NamedTuple

from sklearn import config_context, get_config
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object

from biasvar.data.libraries import parts, unfitted_copy
from biasvar.data.libraries.scikit_learn import is_frozen, is_one_of, is_search, members

WEIGHTS, GROUPS = "sample_weight", "groups"

# Wrappers, by what their `fit` does with the weights while routing is off.
REFUSE = {
    *("OneVsRestClassifier", "OneVsOneClassifier", "OutputCodeClassifier", "ClassifierChain"),
    *("BaseThresholdClassifier", "SelfTrainingClassifier", "RFECV"),
}
NEED_EVERY_MEMBER = {
    *("VotingRegressor", "VotingClassifier", "StackingRegressor", "StackingClassifier"),
    "MultiOutputRegressor",
}

Keywords = list[str] | None
"""Empty where no model takes the column; `None` where only routing reaches those that do."""


class Route(NamedTuple):
    is_routed: bool
    keywords: dict[str, list[str]]
    """Under which each column is given."""


def fit_with(model: Any, X: Any, y: Any, columns: Mapping[str, Any], params: Mapping) -> None:
    """Fit a model with any `columns` of `WEIGHTS` and `GROUPS` that it has a use for."""
    if not columns and not params:
        model.fit(X, y)
        return
    if GROUPS in columns and not any(name.endswith(GROUPS) for name in params):
        _make_folds(model, X, y, columns[GROUPS])
    route = find_route(model, columns, params)
    keywords = {key: columns[name] for name, keys in route.keywords.items() for key in keys}
    keywords |= {n if route.is_routed else _addressed(model, n): v for n, v in params.items()}
    with config_context(enable_metadata_routing=route.is_routed):
        model.fit(X, y, **keywords)


def plain_keywords(
    model: Any, columns: Collection[str], params: Collection[str]
) -> dict[str, str] | None:
    """The keywords that a call of `fit` needs, each with what it is given, as code.

    `None` where it needs routing that the user has not set up. The model must be a copy.
    """
    is_set_up = _is_set_up(model, params)
    route = find_route(model, columns, params)
    if route.is_routed and not is_set_up:
        return None
    keywords = {key: name for name, keys in route.keywords.items() for key in keys}
    for name in params:
        keywords[name if route.is_routed else _addressed(model, name)] = f"fit_params[{name!r}]"
    return keywords


def _is_set_up(model: Any, params: Collection[str]) -> bool:
    return get_config()["enable_metadata_routing"] and (
        bool(params) or any(_has_asked(part) for part in parts(model))
    )


def find_route(model: Any, columns: Collection[str], params: Collection[str] = ()) -> Route:
    """It may set requests on the model, which must be a copy."""
    find = {WEIGHTS: _weight_keywords, GROUPS: _group_keywords}
    direct = {name: find[name](model) for name in columns}
    wants_routing = _is_set_up(model, params) or None in direct.values()
    if wants_routing and not any("__" in name for name in params):
        wanted = [name for name in columns if direct[name] != []]
        with config_context(enable_metadata_routing=True):
            if _can_route(model, WEIGHTS in wanted):
                _request(model, [*wanted, *params], refuse=set(columns) - {*wanted, *params})
                reached = get_routing_for_object(model).consumes("fit", list(columns))
                return Route(True, {name: [name] * (name in reached) for name in columns})
    return Route(False, {name: keywords or [] for name, keywords in direct.items()})


def _takes(model: Any, keyword: str) -> bool:
    return hasattr(model, "fit") and keyword in inspect.signature(model.fit).parameters


def _prefixed(step: str, keywords: Keywords) -> Keywords:
    return keywords and [f"{step}__{keyword}" for keyword in keywords]


def _weight_keywords(model: Any) -> Keywords:
    """Those that weigh the model that predicts."""
    if isinstance(model, Pipeline):
        if any(_resamples(step) for _, step in model.steps):
            return []
        name, last = model.steps[-1]
        return _prefixed(name, _weight_keywords(last))
    own = [WEIGHTS] * _takes(model, WEIGHTS)
    refitted = [member for member in members(model).values() if not is_frozen(member)]
    inner = [_weight_keywords(member) for member in refitted]
    if not inner:
        return own
    is_named = all(_takes(member, WEIGHTS) for member in refitted) and None not in inner
    if is_one_of(model, {"RANSACRegressor"}):  # even routing reaches no model that doesn't name it
        return own * is_named
    if is_one_of(model, REFUSE | NEED_EVERY_MEMBER):
        is_direct = is_named and not is_one_of(model, REFUSE)
        return [] if [] in inner else [WEIGHTS] if is_direct else None
    if is_one_of(model, {"CalibratedClassifierCV"}) and not is_named:
        # It keeps its own keyword from a model whose `fit` doesn't name it, and hands on the rest.
        return None if inner[0] is None or WEIGHTS in inner[0] else own + inner[0]
    kinds = [parameter.kind for parameter in inspect.signature(model.fit).parameters.values()]
    return own or (inner[0] if inspect.Parameter.VAR_KEYWORD in kinds else [])


def _group_keywords(model: Any) -> Keywords:
    """Those that reach every model and splitter that needs the groups."""
    if isinstance(model, Pipeline):
        steps = [_prefixed(name, _group_keywords(step)) for name, step in model.steps]
        return None if None in steps else [keyword for step in steps for keyword in step or ()]
    if _takes(model, GROUPS):
        return [GROUPS]
    if any(_group_keywords(member) != [] for member in members(model).values()):
        return None
    return ([GROUPS] if is_search(model) else None) if _splits_by_group(model) else []


def _make_folds(model: Any, X: Any, y: Any, groups: Any) -> None:
    """Put its folds in the place of each splitter by groups that sees all of these rows."""
    if isinstance(model, Pipeline):
        for _, step in takewhile(lambda pair: not _resamples(pair[1]), model.steps):
            _make_folds(step, X, y, groups)
    elif _splits_by_group(model) and hasattr(model, "cv"):
        model.cv = list(model.cv.split(X, y, groups))


def _resamples(step: Any) -> bool:
    """As imbalanced-learn's samplers do. The rows that come out are not those that went in."""
    return hasattr(step, "fit_resample")


def _splits_by_group(model: Any) -> bool:
    """scikit-learn's splitters say so. One of the user's own may need groups and not say."""
    holder = getattr(model, "train_split", model)  # skorch's
    splitter = None if is_frozen(model) else getattr(holder, "cv", None)
    if not hasattr(splitter, "get_n_splits"):
        return False
    is_users = not type(splitter).__module__.startswith("sklearn.")
    return is_users or bool(get_routing_for_object(splitter).consumes("split", [GROUPS]))


def _addressed(model: Any, keyword: str) -> str:
    """A keyword that names no step of a pipeline is for its last one."""
    if not isinstance(model, Pipeline):
        return keyword
    name, _, rest = keyword.partition("__")
    if not rest or name not in model.named_steps:
        name, rest = model.steps[-1][0], keyword
    return f"{name}__{_addressed(model[name], rest)}"


def _requests(part: Any, method: str) -> Mapping[str, Any]:
    """For each keyword of one estimator's method: whether it asks for it, or `None` if unset."""
    if not hasattr(part, f"set_{method}_request"):
        return {}
    try:
        routing = part.get_metadata_routing()
    except NotImplementedError:
        return {}
    if isinstance(routing, MetadataRouter):  # it keeps its own among those of its members
        routing = getattr(dict(routing).get("$self_request"), "router", None)
    return {} if routing is None else getattr(routing, method).requests


def _has_asked(part: Any) -> bool:
    return any(asked is not None for asked in _requests(part, "fit").values())


def _can_route(model: Any, weighted: bool) -> bool:
    try:
        get_routing_for_object(model)
    except NotImplementedError:
        return False
    takers = (part for part in parts(model) if weighted and _takes(part, WEIGHTS))
    return all(hasattr(part, "set_fit_request") for part in takers)


def _request(model: Any, names: Collection[str], refuse: Collection[str]) -> None:
    """Settle each request that is unset, as by default: what only transforms gets no weights."""
    for part in reversed(list(parts(model))):
        wishes = {name: name != WEIGHTS or hasattr(part, "predict") for name in names}
        wishes |= dict.fromkeys(refuse, False)
        for method in ("fit", "score"):
            requests = _requests(part, method)
            if unset := {n: wish for n, wish in wishes.items() if requests.get(n, True) is None}:
                getattr(part, f"set_{method}_request")(**unset)
        if WEIGHTS in wishes and (scoring := _routed_scoring(part)) is not None:
            part.scoring = _settled(scoring, WEIGHTS in names)


def _routed_scoring(part: Any) -> Any:
    """What it scores its folds by, if it routes to that. `None` for its estimator's `score`."""
    routing = get_routing_for_object(part) if hasattr(part, "scoring") else None
    if not isinstance(routing, MetadataRouter) or "scorer" not in dict(routing):
        return None
    if is_one_of(part, {"RFECV", "LogisticRegressionCV"}) and part.scoring in (None, "warn"):
        return "accuracy" if is_classifier(part) else "r2"
    return part.scoring


def _settled(scoring: Any, weighted: bool) -> Any:
    """The same scorers, each of which says whether it takes weights."""
    if isinstance(scoring, (list, tuple, set)):
        scoring = {name: name for name in scoring}
    if isinstance(scoring, dict):
        return {name: _settled(scorer, weighted) for name, scorer in scoring.items()}
    scorer = get_scorer(scoring)
    if not hasattr(scorer, "set_score_request"):
        return scoring
    requests = scorer.get_metadata_routing().score.requests
    if requests.get(WEIGHTS, True) is not None:
        return scoring
    return unfitted_copy(scorer).set_score_request(**{**requests, WEIGHTS: weighted})
