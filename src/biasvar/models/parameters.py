"""Find and set a model's parameters by name."""

from __future__ import annotations

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from biasvar.data.libraries import adapter_for, parts, unfitted_copy
from biasvar.data.libraries.adapter import Adapter
from biasvar.data.libraries.scikit_learn import final_step, grids_of
from biasvar.errors import BiasvarError


def resolve(model: Any, name: str) -> str:
    """The full name under which the model reads a parameter, whichever alias is given.

    That is `model__max_depth` for `max_depth`, or `min_data_in_leaf` for `min_child_samples` where
    a LightGBM model has the former set.
    """
    if not isinstance(name, str):
        raise BiasvarError(
            f"The parameter is a {type(name).__name__}. Give its name, such as 'alpha'."
        )
    if not hasattr(model, "get_params"):
        if adapter_for(model).aliases(name):
            return name
        raise BiasvarError(
            f"{type(model).__name__} has no attribute {name!r}. Build one model for each value "
            "and give them to compare."
        )
    full = full_name(model, final_step(model)[0] + name) or _only_match(model, name)
    for prefix, owner in _owners(model).items():
        searched = (f"{prefix}estimator__{n}" for grid in grids_of(owner) for n in grid)
        if any(main_name(model, one) == main_name(model, full) for one in searched):
            raise BiasvarError(
                f"{type(owner).__name__} chooses {name!r} itself, so setting it changes nothing. "
                "Give the model without the search, or another parameter."
            )
    return full


def full_name(model: Any, name: str) -> str | None:
    """As `resolve`, for a name that starts with its owner's path. `None` if there is none such."""
    prefix, adapter, own = _located(model, name)
    if adapter.aliases(own):
        return prefix + adapter.name_in_force(own)
    return name if name in model.get_params() else None


def main_name(model: Any, name: str) -> str:
    """The same for all of a parameter's aliases, whichever of them is set."""
    prefix, adapter, own = _located(model, name)
    return prefix + (adapter.aliases(own) or (own,))[0]


def _located(model: Any, name: str) -> tuple[str, Adapter, str]:
    """The path to a parameter's owner, that owner, and its own name for it."""
    owners = _owners(model)
    prefix = max((path for path in owners if name.startswith(path)), key=len)
    return prefix, adapter_for(owners[prefix]), name.removeprefix(prefix)


def _owners(model: Any) -> dict[str, Any]:
    """The estimators that have parameters, by the prefix of those."""
    inner = {id(part) for part in parts(model) if hasattr(part, "get_params")}
    return {"": model} | {
        f"{n}__": part for n, part in model.get_params().items() if id(part) in inner
    }


def _only_match(model: Any, name: str) -> str:
    if full := full_name(model, name):
        return full
    known = list(model.get_params())
    paths = [path + name for path in _owners(model)] + [n for n in known if n.endswith(f"__{name}")]
    matches = list(dict.fromkeys(filter(None, (full_name(model, path) for path in paths))))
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
