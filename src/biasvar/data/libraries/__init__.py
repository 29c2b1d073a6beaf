"""One adapter for each model library, and the models that lie inside a model.

What each fit gets, by the kind of model:

- has `get_params`: a clone, even if it is fitted or has `warm_start=True`.
- a skorch net with its module as an object: new trainable weights. Frozen ones are kept, whether by
  `requires_grad` or a `Freezer`. A raw `nn.Parameter` keeps its value, so a net that has trained
  one is refused.
- any other object, such as a Keras model, or an estimator with a torch module as a parameter: a
  deep copy. If that predicts the user's rows before any fit, three small fits, beyond any `budget`,
  test whether its `fit` starts over, and it is refused if not.
- a function: what it returns, so first weights are redrawn too. Use one to start from pretrained
  weights. If it returns the same object or weights each time, the line above holds.
- `FrozenEstimator`; `init_model` or `xgb_model` in `fit_params`: that very model. If it predicts, a
  warning says that it must not have seen these rows.
- `cv="prefit"`: nothing: it is refused.

The test of a plain object misses training that removed under 5% of the constant's loss, unless it
knows some rows by heart.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from sklearn.base import clone

from biasvar.data.libraries.adapter import Adapter, OwnTraining
from biasvar.data.libraries.catboost import CatBoost
from biasvar.data.libraries.keras import Keras
from biasvar.data.libraries.lightgbm import LightGBM
from biasvar.data.libraries.scikit_learn import ScikitLearn, is_frozen
from biasvar.data.libraries.skorch import Skorch
from biasvar.data.libraries.xgboost import XGBoost
from biasvar.data.recipe import Recipe

ADAPTERS: dict[str, type[Adapter]] = {
    # By the package of a model's class, or of a base class.
    "catboost": CatBoost,
    "keras": Keras,
    "lightgbm": LightGBM,
    "skorch": Skorch,
    "xgboost": XGBoost,
}


@lru_cache(maxsize=256)
def _adapter_class(kind: type) -> type[Adapter]:
    if issubclass(kind, Recipe):
        return OwnTraining
    bases = kind.__mro__ if hasattr(kind, "fit") else ()  # skorch's callbacks have parameters too
    packages = (base.__module__.split(".")[0] for base in bases)
    usual = ScikitLearn if hasattr(kind, "get_params") else Adapter
    own = next((ADAPTERS[package] for package in packages if package in ADAPTERS), usual)
    return own if issubclass(own, usual) else usual  # Keras also has scikit-learn estimators


def adapter_for(model: Any) -> Adapter:
    return _adapter_class(model.__class__)(model)


def parts(model: Any, *, frozen: bool = False) -> Iterator[Any]:
    """The model and every estimator inside it, a search's candidates included.

    A `FrozenEstimator` is shared with the caller and never refitted, so it is left out unless
    `frozen` asks for it.
    """
    around: set[int] = set()  # a fitted model may refer to itself

    def walk(item: Any) -> Iterator[Any]:
        if isinstance(item, type) or id(item) in around:
            return
        around.add(id(item))
        if isinstance(item, (list, tuple, dict)):
            for inner in item.values() if isinstance(item, dict) else item:
                yield from walk(inner)
        elif is_frozen(item):
            yield from [item] * frozen
        elif hasattr(item, "get_params"):
            yield item
            yield from walk(vars(item))
        elif callable(getattr(item, "fit", None)):
            yield item
        around.remove(id(item))

    return walk(model)


def can_clone(model: Any) -> bool:
    """Whether scikit-learn's `clone` gives an unfitted copy."""
    return hasattr(model, "get_params") and _parts_clone(model)


def _parts_clone(model: Any) -> bool:
    return all(adapter_for(part).can_clone for part in parts(model))


def unfitted_copy(model: Any) -> Any:
    """As scikit-learn's `clone`, also for the models that it refuses or leaves trained.

    An object without `get_params` is deep-copied.
    """
    if _parts_clone(model):
        return clone(model, safe=False)
    if isinstance(model, dict):
        return {name: unfitted_copy(item) for name, item in model.items()}
    if isinstance(model, (list, tuple)):
        return type(model)(map(unfitted_copy, model))
    return adapter_for(model).copy(unfitted_copy)
