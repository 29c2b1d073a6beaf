"""What a study needs of any model, and how a plain object with `fit` and `predict` gives it."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SEED_NAMES = ("random_state", "seed", "random_seed")


class Coding(NamedTuple):
    """How the classes are put to a model."""

    labels: NDArray
    """Every class, as the model calls it."""
    present: NDArray[np.intp]
    """The positions of the classes that it gives a probability for."""


class Adapter:
    """One model, without those inside it. Each library's adapter overrides what it does otherwise.

    `prepare`, `reseed`, `hold_still` and `code_classes` change the model, so they are for a copy.
    """

    can_clone = True
    """Whether scikit-learn's `clone` does all that `copy` would."""
    copy_is_unfitted = False
    """If not, a copy keeps what the model has learnt, and its `fit` has to start over."""
    has_short_repr = False
    needs_column = False
    """Whether a y that came as one column has to stay one."""
    takes_pandas = False
    """Whether a y that came as pandas stays so, as it does in scikit-learn's cross-validation."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def check(self) -> None:
        """Refuse the caller's own object if no fit of it can start fresh."""

    def copy(self, copy_inner: Callable[[Any], Any]) -> Any:
        """A copy that is as unfitted as can be, with `copy_inner` for the models inside."""
        return deepcopy(self.model)

    def parameters(self) -> dict[str, Any]:
        """Those that it has a value for."""
        return dict(getattr(self.model, "__dict__", {}))

    def aliases(self, name: str) -> tuple[str, ...]:
        """Each name that it takes for that parameter, if any. The first that is set holds."""
        return (name,) if name in self.parameters() else ()

    def name_in_force(self, name: str) -> str:
        """The one of a parameter's aliases that the model reads."""
        given = self.parameters()
        return next((alias for alias in self.aliases(name) if given.get(alias) is not None), name)

    def prepare(self) -> None:
        """Make it use a single thread, print nothing and write no files."""

    def reseed(self, seed: int) -> None:
        """Redraw its randomness, and that of its splitters. The engine seeds global generators."""
        state = getattr(self.model, "__dict__", {})
        for name, value in state.items():
            if (generator := _generator_like(value, seed)) is not None:
                state[name] = generator
            elif name in SEED_NAMES and not callable(value):
                state[name] = seed
        for offset, holder in enumerate(_seed_holders(list(state.values())), 1):
            holder.random_state = (seed + offset) % 2**31

    def hold_still(self) -> None:
        """Make `fit` leave what a copy has learnt as it is."""
        self.model.fit = lambda *_, **__: self.model

    def cut(self, share: float) -> None:
        """Make a fitted booster or forest predict with only that share of its rounds or trees."""

    def _rounds(self, share: float, name: str, usual: int = 100) -> int:
        return max(round(share * (self.parameters().get(self.name_in_force(name)) or usual)), 1)

    def code_classes(self, coding: Coding) -> Coding:
        """The coding that it needs in place of that one."""
        return coding

    def quiet(self, fit_params: Mapping[str, Any]) -> Mapping[str, Any]:
        """A fit's own copy of the keywords, such that it prints nothing."""
        return fit_params


class OwnTraining(Adapter):
    """A `Recipe`. It hands its seed to the user's function, and nothing else is changed."""

    copy_is_unfitted = has_short_repr = True

    def parameters(self) -> dict[str, Any]:
        return self.model.get_params()

    def reseed(self, seed: int) -> None:
        self.model.random_state = seed


def _generator_like(value: Any, seed: int) -> Any:
    if isinstance(value, np.random.Generator):
        return np.random.default_rng(seed)
    if type(value) in (np.random.RandomState, random.Random):
        return type(value)(seed)
    if type(value).__name__ == "Generator" and hasattr(value, "manual_seed"):  # torch's
        return value.manual_seed(seed)
    return None


def _seed_holders(values: Any) -> Iterator[Any]:
    """Splitters, and the estimators that a plain object holds."""
    if isinstance(values, (list, tuple)):
        for value in values:
            yield from _seed_holders(value)
    elif not isinstance(values, type) and "random_state" in getattr(values, "__dict__", ()):
        yield values
        yield from _seed_holders(getattr(values, "cv", None))
    elif isinstance(steps := getattr(values, "__dict__", {}).get("steps"), list):
        yield from _seed_holders(steps)
