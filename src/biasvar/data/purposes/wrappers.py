"""Follow a purpose out through pipelines, searches and ensembles. The outermost statement wins.

Weights on top of each other multiply. A calibrator drops the purpose inside it, and only quantiles
survive a transform of the target. The usual loss is used, with a warning, where the targets or the
world rule the purpose out, and for a `Shifted` or `Thresholded` with no purpose inside. With
`sample_weight`, `"balanced"` counts rows or weights, as the model's own library does.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from biasvar.data.learner import Learner
from biasvar.data.libraries import unfitted_copy
from biasvar.data.libraries.scikit_learn import grids_of, is_search, members
from biasvar.data.purposes.objectives import ABSOLUTE, objective_of
from biasvar.data.purposes.purpose import (
    Purpose,
    Targets,
    combined,
    entry_for,
    has,
    weighing,
    weights_in,
)
from biasvar.data.purposes.weights import against_rest, sampling_of, weights_of
from biasvar.stats.losses import LOSSES
from biasvar.stats.objectives import Pinball

# What chooses by its `scoring`, besides the searches. Elsewhere that only steers early stopping.
TUNERS = {
    **dict.fromkeys(("LogisticRegressionCV", "_BaseRidgeCV", "RFECV"), "the model"),
    "TunedThresholdClassifierCV": "the tuned threshold",
}
# Ensembles whose members see the classes as 0, 1, and so on.
CODES_CLASSES = dict.fromkeys(("BaggingClassifier", "VotingClassifier"), True)
VALUES_TRIED = 20  # of a parameter in a grid. A longer list is of numbers, where any two tell.


def find_purpose(model: Any, targets: Targets) -> Purpose | None:
    """Its class weights have any scale. A setting that makes no sense may raise anything."""
    if targets.are_scored and (scored := _scoring(model)):
        return scored
    rule = _search if is_search(model) else entry_for(model, RULES) or _ordinary
    return rule(model, targets)


def _scoring(model: Any) -> Purpose | None:
    owner = "the search" if is_search(model) else entry_for(model, TUNERS)
    scoring, refit = getattr(model, "scoring", None), getattr(model, "refit", None)
    if owner is None or scoring in (None, "warn"):  # scikit-learn's mark of a changing default
        return None
    if not isinstance(scoring, (Mapping, list, tuple, set)):
        if callable(scoring) and isinstance(refit, str):  # one function gives several metrics
            return None
        reason = has(owner, scoring=scoring)
    elif isinstance(refit, str) and refit in scoring:
        reason = has(owner, refit=refit)
        scoring = scoring[refit] if isinstance(scoring, Mapping) else refit
    else:
        return None
    if not callable(get_scorer(scoring)):
        raise ValueError(f"This is no scorer: {scoring}")
    return Purpose(reason, scoring=scoring)


def _ordinary(model: Any, targets: Targets) -> Purpose | None:
    """A single model, or a wrapper or an ensemble that has the purpose of all its members."""
    sampling = sampling_of(model, targets)
    drawn = targets.resampled(sampling)
    if inner := members(model).values():
        own = _agreed(inner, drawn.coded() if entry_for(model, CODES_CLASSES) else drawn)
    elif len(targets.labels):
        # A balanced forest works out its class weights before it samples, but for this setting.
        is_late = getattr(model, "class_weight", None) == "balanced_subsample"
        own = weights_of(model, drawn if is_late and model.bootstrap else targets)
    else:
        own = objective_of(model, targets)
    return combined([sampling, own], targets)


def _agreed(models: Iterable[Any], targets: Targets) -> Purpose | None:
    """The purpose that they all have, if there is one."""
    purposes = (find_purpose(model, targets) for model in models)
    first = next(purposes, None)
    return first if first and all(map(first.matches, purposes)) else None


def _pipeline(model: Any, targets: Targets) -> Purpose | None:
    stated, drawn = [], targets
    for _, step in model.steps[:-1]:
        stated.append(sampling_of(step, drawn))
        drawn = drawn.resampled(stated[-1])
    return combined([*stated, find_purpose(model.steps[-1][1], drawn)], targets)


def _stack(model: Any, targets: Targets) -> Purpose | None:
    final = model.final_estimator
    return None if final is None else find_purpose(final, targets.coded())


def _search(model: Any, targets: Targets) -> Purpose | None:
    """Without a metric of its own, it has the purpose that all its candidates share."""
    candidates = (
        unfitted_copy(model.estimator).set_params(**unfitted_copy(settings))
        for grid in grids_of(model) or [{}]
        for settings in _one_at_a_time(grid)
    )
    return _agreed(candidates, targets)


def _one_at_a_time(grid: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """A grid's first candidate, and those that differ from it in one parameter."""
    choices = {name: values for name, given in grid.items() if len(values := _choices(given))}
    first = {name: values[0] for name, values in choices.items()}
    yield first
    for name, values in choices.items():
        yield from (first | {name: value} for value in values[1:VALUES_TRIED])


def _choices(values: Any) -> Sequence[Any]:
    if hasattr(values, "rvs"):
        return [values.rvs(random_state=seed) for seed in range(5)]
    return values if hasattr(values, "__getitem__") else ()


def _one_against_rest(model: Any, targets: Targets) -> Purpose | None:
    if len(targets.labels) == 2:
        return find_purpose(model.estimator, targets.coded())
    found = []

    def odds(two: Targets) -> float:
        found.append(find_purpose(model.estimator, two))
        rest, one = np.ones(2) * weights_in(found[-1])
        return one / rest

    weights = against_rest(odds, targets)
    first = next(filter(None, found), None)
    return first and weighing(first.reason, weights, targets, first.loss)


def _fixed_threshold(model: Any, targets: Targets) -> Purpose | None:
    """To cut a probability at t is best where a false alarm costs t and a miss 1 - t."""
    cut, method = model.threshold, model.response_method
    is_probability = method != "decision_function" and hasattr(model.estimator, "predict_proba")
    if cut in ("auto", 0.5) or not is_probability:
        return find_purpose(model.estimator, targets)
    positive = targets.labels[-1] if model.pos_label is None else model.pos_label
    costs = np.where(targets.labels == positive, 1 - cut, cut)
    own = weighing(has(threshold=cut), costs, targets, LOSSES["zero_one"])
    inner = find_purpose(model.estimator, targets.unscored())
    # Weights that come with a loss are on the labels alone, and the probabilities lack them.
    return own if inner is None or inner.loss else combined([own, inner], targets)


def _inside(model: Any, targets: Targets) -> Purpose | None:
    """Of the `estimator` in one of biasvar's wrappers, which may be a function that builds it."""
    return find_purpose(Learner(model.estimator).template, targets)


def _reweighted(model: Any, targets: Targets) -> Purpose | None:
    weights = [model.class_weight.get(label, 1) for label in targets.labels.tolist()]
    own = weighing(has(class_weight=model.class_weight), weights, targets)
    inner = _inside(model, targets)
    return own if inner and inner.loss else combined([own, inner], targets)


def _moved(**idle: float) -> Callable[[Any, Targets], Purpose | None]:
    """A shift, or a threshold for several labels, suits a metric that it doesn't name."""

    def read(model: Any, targets: Targets) -> Purpose | None:
        given = {name: getattr(model, name) for name in idle}
        moved = {name: v for name, v in given.items() if np.any(np.not_equal(v, idle[name]))}
        return _inside(model, targets) or (Purpose(has(**moved)) if moved else None)

    return read


def _transformed_target(model: Any, targets: Targets) -> Purpose | None:
    """A quantile of the transformed target is one of the target. A mean or a metric is not."""
    if model.regressor is None:
        return None
    if model.transformer is None and model.func is None:
        return find_purpose(model.regressor, targets)
    inner = find_purpose(model.regressor, targets.unscored())
    if inner is None or not isinstance(inner.loss, Pinball):
        return inner if inner and inner.loss is ABSOLUTE else None
    function = model.func or getattr(model.transformer, "func", None) or np.asarray
    low, high = np.ravel(function(np.array([[0.25], [0.75]])))
    if high < low:
        reason = f"{inner.reason}, for a target that is turned around"
        return Purpose(reason, Pinball(round(1 - inner.loss.quantile, 12)))
    return inner


# By class: the wrappers that do more than hand the targets on.
RULES: dict[str, Callable[[Any, Targets], Purpose | None]] = {
    "Pipeline": _pipeline,
    "FrozenEstimator": lambda model, targets: find_purpose(model.estimator, targets),
    "CalibratedClassifierCV": lambda model, targets: None,  # it undoes the weights inside it
    "FixedThresholdClassifier": _fixed_threshold,
    "TransformedTargetRegressor": _transformed_target,
    "_BaseStacking": _stack,
    "Adjusted": _inside,
    "Reweighted": _reweighted,
    "Shifted": _moved(factor=1, offset=0),
    "Thresholded": _moved(threshold=0.5),
    "Blend": lambda model, targets: _agreed(model.estimators, targets),
    **dict.fromkeys(
        ("OneVsRestClassifier", "OneVsOneClassifier", "OutputCodeClassifier"), _one_against_rest
    ),
}
