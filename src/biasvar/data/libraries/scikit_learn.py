"""scikit-learn's estimators and wrappers, and any other model with `get_params`."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import wraps
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags

from biasvar.data.libraries.adapter import SEED_NAMES, Adapter
from biasvar.errors import BiasvarError

THREADS_AND_LOUDNESS = {
    *("n_jobs", "nthread", "thread_count"),
    *("verbose", "verbosity", "silent", "logging_level"),
}
# Wrappers that hand their members codes of their own for the classes.
RECODING = {
    *("VotingClassifier", "StackingClassifier", "BaggingClassifier"),
    *("OneVsRestClassifier", "OneVsOneClassifier", "OutputCodeClassifier"),
}
GROWN = {"BaseForest", "BaseGradientBoosting"}


class ScikitLearn(Adapter):
    takes_pandas = True

    @property
    def copy_is_unfitted(self) -> bool:  # type: ignore[override]
        return type(self.model).__module__.startswith("biasvar.") or not self._networks()

    @property
    def has_short_repr(self) -> bool:  # type: ignore[override]
        return type(self.model).__repr__ is not object.__repr__

    @property
    def needs_column(self) -> bool:  # type: ignore[override]
        tags = tags_of(self.model)
        return tags is not None and not tags.target_tags.single_output

    def check(self) -> None:
        if isinstance(cv := getattr(self.model, "cv", None), str) and cv == "prefit":
            raise BiasvarError(
                f"{type(self.model).__name__} has cv='prefit', but each fit starts from an "
                "unfitted copy. Leave cv out, so that all of it is refitted; or put what was "
                "fitted on other rows in sklearn.frozen.FrozenEstimator."
            )

    def copy(self, copy_inner: Callable[[Any], Any]) -> Any:
        # Through clone, which also carries over the metadata requests and `set_output`.
        shell = copy.copy(self.model)
        for name, value in self.parameters().items():
            setattr(shell, name, _Copied(copy_inner(value)))
        return clone(shell)

    def parameters(self) -> dict[str, Any]:
        return self.model.get_params(deep=False)

    def prepare(self) -> None:
        state = getattr(self.model, "__dict__", {})
        if state.get("n_jobs") is not None:
            self.model.n_jobs = 1
        if isinstance(state.get("verbose"), int):
            self.model.verbose = type(self.model.verbose)(0)
        for grid in grids_of(self.model):  # a search would set them again
            for name in [name for name in grid if name.rpartition("__")[2] in THREADS_AND_LOUDNESS]:
                del grid[name]

    def reseed(self, seed: int) -> None:
        super().reseed(seed)
        for grid in grids_of(self.model):  # a search sets these on its model
            for name, values in grid.items():
                if name.rpartition("__")[2] in SEED_NAMES and hasattr(values, "__len__"):
                    grid[name] = [(seed + i) % 2**31 for i in range(len(values))]
                    with suppress(ValueError):  # so that its model takes no second alias
                        self.model.estimator.set_params(**{name: seed})

    def hold_still(self) -> None:
        """Its `fit` still runs, as `predict` may need what that notes, such as the classes."""
        fit, networks = self.model.fit, self._networks()
        states = [copy.deepcopy(network.state_dict()) for network in networks]

        @wraps(fit)
        def fit_and_put_back(*arguments: Any, **keywords: Any) -> Any:
            fit(*arguments, **keywords)
            for network, state in zip(networks, states, strict=True):
                network.load_state_dict(state)
            return self.model

        self.model.fit = fit_and_put_back

    def cut(self, share: float) -> None:
        if hasattr(self.model, "_predictors"):  # histogram boosting has no public list of its trees
            del self.model._predictors[self._rounds(share, "max_iter") :]
        elif is_one_of(self.model, GROWN) and hasattr(self.model, "estimators_"):
            self.model.estimators_ = self.model.estimators_[: self._rounds(share, "n_estimators")]

    def _networks(self) -> list[Any]:
        """The torch modules among its parameters, whose weights `clone` keeps."""
        torch = sys.modules.get("torch")
        values = self.parameters().values() if torch else ()
        return [
            v for v in values if torch and isinstance(v, torch.nn.Module) and not hasattr(v, "fit")
        ]


class _Copied(NamedTuple):
    """What `clone` turns into a copy that has been made already."""

    value: Any

    def __sklearn_clone__(self) -> Any:
        return self.value


def tags_of(model: Any) -> Tags | None:
    try:
        return model.__sklearn_tags__()
    except AttributeError:  # it has none, or it wraps a model that has none
        return None


def is_one_of(model: Any, names: Collection[str]) -> bool:
    return any(kind.__name__ in names for kind in type(model).__mro__)


def is_frozen(model: Any) -> bool:
    return isinstance(model, FrozenEstimator)


def is_search(model: Any) -> bool:
    return grid_field(model) is not None


def grid_field(model: Any) -> str | None:
    """The parameter in which a search keeps its grids."""
    state = getattr(model, "__dict__", ())
    fields = ("param_grid", "param_distributions", "search_spaces")  # the last is scikit-optimize's
    return next((name for name in fields if name in state and "estimator" in state), None)


def grids_of(model: Any) -> list[dict[str, Any]]:
    grids = getattr(model, grid_field(model) or "", [])
    return [g for g in (grids if isinstance(grids, (list, tuple)) else [grids]) if type(g) is dict]


def final_step(model: Any) -> tuple[str, Any]:
    """The estimator at the end of any pipelines, and the prefix of its parameters."""
    prefix = ""
    while isinstance(model, Pipeline):
        name, model = model.steps[-1]
        prefix += f"{name}__"
    return prefix, model


def members(model: Any) -> dict[str, Any]:
    """The models that a wrapper or an ensemble fits, by the names of their parameters."""
    if not hasattr(model, "get_params") or is_frozen(model):
        return {}
    state = model.get_params(deep=False)
    named = [
        entry[:2]
        for field in ("estimators", "transformers", "transformer_list")
        if isinstance(entries := state.get(field), (list, tuple))
        for entry in entries
        if isinstance(entry, (list, tuple))
    ]
    named += getattr(model, "named_members", {}).items()
    single = ("estimator", "base_estimator", "regressor", "final_estimator")
    named += [(name, state.get(name)) for name in single]
    return {
        name: member
        for name, member in named
        if hasattr(member, "fit") and not isinstance(member, type)
    }


def predictors(model: Any) -> list[Any]:
    """The models at the ends of its pipelines and wrappers."""
    last = final_step(model)[1]
    return [one for member in members(last).values() for one in predictors(member)] or [last]
