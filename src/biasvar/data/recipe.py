"""Any training function as a model, on positions in the user's own data."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from biasvar.data.outside import checksum, networks_outside
from biasvar.data.positions import LEADS_HERE, as_positions, may_be_classes, plain_targets
from biasvar.data.tensors import as_output, by_row, output_of
from biasvar.errors import BiasvarError

PLAIN = (bool, int, float, str, tuple, list, type(None))


class Recipe:
    """A model that you train yourself, with any library. Its X is positions in your own data.

    Args:
        train: `train(rows, seed, **settings)` trains a new model on those positions, and returns
            a function `predict(rows)`. That gives a value, a label, or the logits or probabilities
            of the sorted classes for each row, as an array or a tensor of any library.
        **settings: Keywords for `train`. Those with a usual name, such as `epochs` or `dropout`,
            become remedies.
    """

    def __init__(self, train: Callable[..., Any], **settings: Any) -> None:
        if not callable(train) or hasattr(train, "parameters"):
            raise BiasvarError(f"Recipe was given a {type(train).__name__}. {LEADS_HERE}")
        self._call = partial(train, **_checked(train, settings))  # which no study looks inside
        self.train, self.random_state = train, 0

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords that `train` gets."""
        return dict(self._call.keywords)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings, and the defaults of `train` for its other keywords."""
        others = list(inspect.signature(self.train).parameters.values())[2:]
        return {one.name: one.default for one in others if one.default is not one.empty} | (
            self.settings
        )

    def set_params(self, **settings: Any) -> Self:
        self._call = partial(self.train, **_checked(self.train, self.settings | settings))
        return self

    def __sklearn_clone__(self) -> Recipe:
        """The settings are shared, as they may hold the user's data."""
        return Recipe(self.train, **self.settings)

    def __repr__(self) -> str:
        name = getattr(getattr(self.train, "func", self.train), "__name__", "train")
        typed = (
            f"{key}={value!r:.60}" if isinstance(value, PLAIN) else f"{key}=..."
            for key, value in self.settings.items()
        )
        return f"Recipe({', '.join([name, *typed])})"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on the positions X, or for `None` on all those of y. y only names the classes."""
        rows = as_positions(X, y)
        outside = networks_outside(self._call)
        before = {name: checksum(network) for name, network in outside.items()}
        self.predict_ = self._call(rows.copy(), self.random_state)
        for name, network in outside.items():
            if not np.allclose(before[name], checksum(network), rtol=1e-9, equal_nan=True):
                raise BiasvarError(
                    f"it trained {name}, which exists outside it, so each run would go on from the "
                    "last and know its rows. Build a new one inside, or use copy.deepcopy"
                )
        if not callable(self.predict_) or hasattr(self.predict_, "parameters"):
            raise BiasvarError(
                f"train returned a {type(self.predict_).__name__}. Return a function that takes "
                "positions, such as `lambda rows: network(images[rows])`"
            )
        self._targets = None if y is None else (rows, plain_targets(y))
        return self

    def outputs(self, X: Any) -> NDArray:
        """What the trained model gives for those positions, as `(rows, columns)`."""
        if not hasattr(self, "predict_"):
            raise BiasvarError("The recipe has not been trained. Call fit(rows) first.")
        rows = as_positions(X)
        return by_row(self.predict_(rows.copy()), len(rows))

    def predict(self, X: Any) -> NDArray:
        """Labels, if `fit` was given classes. Otherwise the outputs as they are."""
        raw = self.outputs(X)
        if (classes := self._classes()) is not None:
            return classes[as_output(raw, "labels", classes)[:, 0]]
        return raw[:, 0] if raw.shape[1] == 1 else raw

    def predict_proba(self, X: Any) -> NDArray:
        raw, classes = self.outputs(X), self._classes()
        unnamed = np.arange(max(raw.shape[1], 2))
        return as_output(raw, "probabilities", unnamed if classes is None else classes)

    @property
    def classes_(self) -> NDArray:
        if not hasattr(self, "predict_") or (classes := self._classes()) is None:
            raise AttributeError("classes_")
        return classes

    def _classes(self) -> NDArray | None:
        if self._targets is None or (y := self._targets[1]).ndim > 1 or not may_be_classes(y):
            return None
        classes, codes = np.unique(y, return_inverse=True)
        some = slice(None, None, len(y) // 64 + 1)
        is_number = output_of(self.outputs(self._targets[0][some]), codes[some], classes)
        return None if is_number == "values" else classes


def _checked(train: Callable[..., Any], settings: Mapping[str, Any]) -> Mapping[str, Any]:
    try:
        inspect.signature(train).bind("rows", "seed", **settings)
    except TypeError as error:
        call = ", ".join(["rows", "seed", *(f"{name}=..." for name in settings)])
        raise BiasvarError(
            f"The recipe's function can't be called as train({call}): {error}. Let it take the "
            "positions to train on, a seed, and each setting by its name."
        ) from None
    return settings
