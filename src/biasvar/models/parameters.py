"""Find and set a model's parameters by name."""

from __future__ import annotations

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from biasvar.data.libraries import adapter_for, unfitted_copy
from biasvar.data.libraries.scikit_learn import final_step, grids_of
from biasvar.errors import BiasvarError


def resolve(model: Any, name: str) -> str:
    """The full name under which the model reads a parameter, whichever alias is given.

    That is `model__max_depth` for `max_depth`, or `min_data_in_leaf` for `min_child_samples` where
    a LightGBM model has the former set.
    """
    if not hasattr(model, "get_params"):
        if adapter_for(model).aliases(name):
            return name
        raise BiasvarError(
            f"{type(model).__name__} has no attribute {name!r}. Build one model for each value "
            "and give them to compare."
        )
    owners = {"": model} | {
        f"{path}__": part
        for path, part in model.get_params().items()
        if hasattr(part, "fit") and not isinstance(part, type)
    }
    full = _find(owners, final_step(model)[0], str(name))
    for prefix, owner in owners.items():
        if any(_find_whole(owners, prefix + "estimator__" + n) == full for n in _searched(owner)):
            raise BiasvarError(
                f"{type(owner).__name__} chooses {name!r} itself, so setting it changes nothing. "
                "Give the model without the search, or another parameter."
            )
    return full


def _searched(search: Any) -> list[str]:
    return [name for grid in grids_of(search) for name in grid]


def _find_whole(owners: Mapping[str, Any], name: str) -> str | None:
    """For a name that starts with the path of its owner."""
    prefix = max((path for path in owners if name.startswith(path)), key=len)
    adapter, own = adapter_for(owners[prefix]), name.removeprefix(prefix)
    if adapter.aliases(own):
        return prefix + adapter.name_in_force(own)
    return name if name in owners[""].get_params() else None


def _find(owners: Mapping[str, Any], last: str, name: str) -> str:
    if full := _find_whole(owners, last + name) or _find_whole(owners, name):
        return full
    known = list(owners[""].get_params())
    paths = [*(path + name for path in owners), *(n for n in known if n.endswith(f"__{name}"))]
    matches = list(dict.fromkeys(filter(None, (_find_whole(owners, path) for path in paths))))
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise BiasvarError(f"{name!r} could be any of {', '.join(matches)}. Give the full name.")
    short = sorted({full.rsplit("__", 1)[-1] for full in known})
    near = get_close_matches(name.rsplit("__", 1)[-1], short, 3)
    hint = f"Did you mean {' or '.join(near)}?" if near else f"It has {', '.join(short[:30])}."
    raise BiasvarError(f"The model has no parameter {name!r}. {hint}")


def with_parameters(model: Any, settings: Mapping[str, Any]) -> Any:
    """An unfitted copy with those full names set."""
    copy = unfitted_copy(model)
    if hasattr(copy, "set_params"):
        copy.set_params(**{name: unfitted_copy(value) for name, value in settings.items()})
    else:
        vars(copy).update(settings)
    return copy
