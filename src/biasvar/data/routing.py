"""Hand weights, groups and `fit_params` to the models inside scikit-learn's wrappers.

There are two ways. Keywords such as `ridge__sample_weight` are scikit-learn's default, but some
wrappers take none. Metadata routing reaches those, but not AdaBoost, CatBoost or a plain object.
Each fit takes the way that the user has set up, or else the first that works.
"""

from __future__ import annotations

import inspect
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from sklearn import config_context, get_config
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object

from biasvar.data.libraries import parts, unfitted_copy
from biasvar.data.libraries.scikit_learn import is_frozen, is_search, members

WEIGHTS, GROUPS = "sample_weight", "groups"

# Wrappers, by what their `fit` does with the weights while routing is off.
REFUSE = {
    *("OneVsRestClassifier", "OneVsOneClassifier", "OutputCodeClassifier", "ClassifierChain"),
    *("BaseThresholdClassifier", "SelfTrainingClassifier", "RFECV"),
}
NEED_EVERY_MEMBER = {
    *("VotingRegressor", "VotingClassifier", "StackingRegressor", "StackingClassifier"),
    *("RANSACRegressor", "MultiOutputRegressor"),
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
    route = find_route(model, columns, params)
    keywords = {key: columns[name] for name, keys in route.keywords.items() for key in keys}
    keywords |= {n if route.is_routed else _addressed(model, n): v for n, v in params.items()}
    with config_context(enable_metadata_routing=route.is_routed):
        model.fit(X, y, **keywords)


def find_route(model: Any, columns: Collection[str], params: Collection[str] = ()) -> Route:
    """It may set requests on the model, which must be a copy."""
    find = {WEIGHTS: _weight_keywords, GROUPS: _group_keywords}
    direct = {name: find[name](model) for name in columns}
    is_set_up = get_config()["enable_metadata_routing"] and (
        bool(params) or any(_has_asked(part) for part in parts(model))
    )
    if (is_set_up or None in direct.values()) and not any("__" in name for name in params):
        wanted = [name for name in columns if direct[name] != []]
        with config_context(enable_metadata_routing=True):
            if _can_route(model, WEIGHTS in wanted):
                _request(model, [*wanted, *params], refuse=set(columns) - {*wanted, *params})
                reached = get_routing_for_object(model).consumes("fit", list(columns))
                return Route(True, {name: [name] * (name in reached) for name in columns})
    return Route(False, {name: keywords or [] for name, keywords in direct.items()})


def _takes(model: Any, keyword: str) -> bool:
    return hasattr(model, "fit") and keyword in inspect.signature(model.fit).parameters


def _is_one_of(model: Any, names: Collection[str]) -> bool:
    return any(kind.__name__ in names for kind in type(model).__mro__)


def _prefixed(step: str, keywords: Keywords) -> Keywords:
    return keywords and [f"{step}__{keyword}" for keyword in keywords]


def _weight_keywords(model: Any) -> Keywords:
    """Those that weigh the model that predicts."""
    if isinstance(model, Pipeline):
        if any(hasattr(step, "fit_resample") for _, step in model.steps):
            return []  # the rows that come out of a sampler are not those that have the weights
        name, last = model.steps[-1]
        return _prefixed(name, _weight_keywords(last))
    own = [WEIGHTS] * _takes(model, WEIGHTS)
    inner = [_weight_keywords(m) for m in members(model).values() if not is_frozen(m)]
    if not inner:
        return own
    if _is_one_of(model, REFUSE | NEED_EVERY_MEMBER):
        is_direct = all(each == [WEIGHTS] for each in inner) and not _is_one_of(model, REFUSE)
        return [] if [] in inner else [WEIGHTS] if is_direct else None
    if _is_one_of(model, {"CalibratedClassifierCV"}):  # its own keyword doesn't enter a pipeline
        return None if inner[0] is None else sorted({*own, *inner[0]})
    kinds = [parameter.kind for parameter in inspect.signature(model.fit).parameters.values()]
    return own or (inner[0] if inspect.Parameter.VAR_KEYWORD in kinds else [])


def _group_keywords(model: Any) -> Keywords:
    """Those that reach every splitter by groups."""
    if isinstance(model, Pipeline):
        steps = [_prefixed(name, _group_keywords(step)) for name, step in model.steps]
        return None if None in steps else [keyword for step in steps for keyword in step or ()]
    if _takes(model, GROUPS) and not hasattr(model, "cv"):
        return [GROUPS]
    if any(_group_keywords(member) != [] for member in members(model).values()):
        return None
    if not _splits_by_group(model):
        return []
    return [GROUPS] if is_search(model) or _is_one_of(model, {"RFECV"}) else None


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
    for part in list(parts(model)):
        wishes = {name: name != WEIGHTS or hasattr(part, "predict") for name in names}
        wishes |= dict.fromkeys(refuse, False)
        for method in ("fit", "score"):
            requests = _requests(part, method)
            if unset := {n: wish for n, wish in wishes.items() if requests.get(n, True) is None}:
                getattr(part, f"set_{method}_request")(**unset)
        if WEIGHTS in wishes and getattr(part, "scoring", None) is not None:
            part.scoring = _settled(part.scoring, WEIGHTS in names)


def _settled(scoring: Any, weighted: bool) -> Any:
    """The same scorers, each of which says whether it takes weights."""
    if isinstance(scoring, (list, tuple, set)):
        scoring = {name: name for name in scoring}
    if isinstance(scoring, dict):
        return {name: _settled(scorer, weighted) for name, scorer in scoring.items()}
    scorer = get_scorer("accuracy" if scoring == "warn" else scoring)  # LogisticRegressionCV's
    if not hasattr(scorer, "set_score_request"):
        return scoring
    requests = scorer.get_metadata_routing().score.requests
    if requests.get(WEIGHTS, True) is not None:
        return scoring
    return unfitted_copy(scorer).set_score_request(**{**requests, WEIGHTS: weighted})
