"""Whether each fit starts fresh, where a model's copy holds what the model has learnt."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config

from biasvar.arrays import Rows
from biasvar.data.dataset import Dataset
from biasvar.data.features import some
from biasvar.data.fingerprint import same_model
from biasvar.data.fitted import Fitted
from biasvar.data.learner import Learner, fit_model
from biasvar.data.libraries import adapter_for, parts
from biasvar.data.libraries.scikit_learn import is_frozen, members
from biasvar.engines.general import or_failure
from biasvar.engines.isolation import global_seed, observe
from biasvar.errors import BiasvarError
from biasvar.models.ensembles import Bagged, Blend

TESTED_ROWS = 1_000
FITTED_ROWS = 100  # a trial fit has only to move the model
LEAST_SKILL = 0.05  # of the best constant's loss; weights drawn at random rarely remove as much
HIT = 0.01  # of the constant's loss: a tenth of a standard deviation
LEAST_HITS = 0.15  # of the rows, beyond those that it hits by chance
STARTING_MODELS = ("init_model", "xgb_model")  # the keywords from which boosting goes on


def check_fresh_start(learners: Sequence[Learner], data: Dataset) -> None:
    """Refuse an object that has been trained, if its `fit` goes on from there."""
    for learner in learners:
        if isinstance(learner.template, (Bagged, Blend)):  # which fit copies of their members
            check_fresh_start([Learner(part) for part in _plain_parts(learner.template)], data)
        elif _plain_parts(learner.template) and observe(get_config(), _remembers, learner, data)[0]:
            name = type(_plain_parts(learner.template)[0]).__name__
            raise BiasvarError(
                f"{name} predicts these rows before any fit, and its fit goes on from what it has "
                "learnt, so it would be tested on rows that it may have seen. Give a function that "
                f"builds a new, untrained one each time, such as `lambda: {name}(...)`."
            )
        elif not learner.factory:  # a wrapper fits clones, which the test of the whole can't reach
            inner = [one for one in members(learner.template).values() if _plain_parts(one)]
            check_fresh_start([Learner(one) for one in inner if hasattr(one, "predict")], data)


def prefitted_warnings(learners: Sequence[Learner], data: Dataset) -> list[str]:
    """On the models that every fit starts from by the user's own wish."""
    every = [part for learner in learners for part in parts(learner.template, frozen=True)]
    names = [
        *(
            f"The frozen {type(part.estimator).__name__}"
            for part in every
            if is_frozen(part) and hasattr(part, "predict")
        ),
        *(
            f"The {name} in fit_params"
            for name, value in data.fit_params.items()
            if name.rpartition("__")[2] in STARTING_MODELS and value is not None
        ),
    ]
    return [
        f"{name} is never refitted, so its own variance is left out. If it was trained on these "
        "rows, the loss is too low: measure on rows that it has not seen."
        for name in names[:1]
    ]


def _plain_parts(model: Any) -> list[Any]:
    copied = (part for part in parts(model) if not adapter_for(part).copy_is_unfitted)
    return [part for part in copied if hasattr(part, "predict")]


def _remembers(learner: Learner, data: Dataset) -> bool:
    rng = np.random.default_rng(0)
    tested = some(np.arange(data.n), TESTED_ROWS, rng)
    rows = some(tested, min(len(tested) // 2, FITTED_ROWS), rng)
    if data.classes is not None:
        rows = np.union1d(rows, np.unique(data.y[: data.n], return_index=True)[1])
    others = np.setdiff1d(tested, rows)
    for_classes = "probabilities" if learner.has_probabilities else "labels"
    output = "values" if data.model_classes is None else for_classes

    def predictions(fitted: Fitted, at: Rows) -> NDArray:
        with global_seed(0):
            raw = fitted.predict(data.inputs(at)[0], output)
        return raw == np.arange(data.outputs) if output == "labels" and data.n_classes else raw

    def fit(model: Any, on: Dataset) -> Fitted:
        with global_seed(0):
            for part in _plain_parts(model):
                adapter_for(part).reseed(0)
            return fit_model(model, on, rows)

    with global_seed(0):
        if learner.factory and not _shares_state(learner.factory(), learner.factory()):
            return False
        idle, used, unused = (learner.fresh(0) for _ in range(3))
    y = data.targets(tested)

    def unmoved() -> Fitted | None:
        for part in _plain_parts(idle):
            adapter_for(part).hold_still()
        before = fit(idle, data)
        return before if _knows(predictions(before, tested), y, rng) else None

    def goes_on(before: Fitted) -> bool:
        # If `fit` starts over, one on shuffled targets changes the model and leaves no trace.
        misled = fit(used, replace(data, y=rng.permutation(data.y)))
        if np.allclose(predictions(misled, others), predictions(before, others)):
            return not same_model(used, unused)  # it adds to a store of rows, or is a fixed rule
        twice, once = (predictions(fit(model, data), tested) for model in (used, unused))
        return not np.mean((1.0 * twice - once) ** 2) <= 1e-6 * y.var(0).mean()

    # Most untrained models fail to predict. A trained one that fails has not shown that it forgets.
    before = or_failure(unmoved)
    return isinstance(before, Fitted) and or_failure(goes_on, before) is not False


def _knows(predictions: NDArray, y: NDArray, rng: np.random.Generator) -> bool:
    """Whether `(rows, outputs)` predictions beat the constant, or hit some of the rows by heart."""

    def errors(targets: NDArray) -> NDArray:
        return ((predictions - targets) ** 2).mean(axis=1) / y.var(axis=0).mean()

    own, by_chance = errors(y), errors(rng.permutation(y))
    return bool(
        own.mean() < 1 - LEAST_SKILL or (own < HIT).mean() > (by_chance < HIT).mean() + LEAST_HITS
    )


def _shares_state(first: Any, second: Any) -> bool:
    """Whether two models that a function built are one, or hold one network, array or list."""

    def holdings(model: Any) -> set[int]:
        own = _plain_parts(model)
        held = (value for part in own for value in getattr(part, "__dict__", {}).values())
        learnable = ("fit", "parameters", "fill", "append", "keys")
        return {*map(id, own), *(id(v) for v in held if any(hasattr(v, n) for n in learnable))}

    return bool(holdings(first) & holdings(second))
