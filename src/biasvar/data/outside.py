"""The networks that a training function can reach, but does not build."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from biasvar.data.sources import is_own
from biasvar.data.tensors import as_array

DEPTH, MOST_ITEMS = 5, 50  # of references to follow, and of a list or dict that may hold a network


def networks_outside(function: Any) -> dict[str, Any]:
    """By name: among its settings, and what it and the user's functions that it calls refer to."""
    found, seen, layer = dict[str, Any](), set[int](), [("train", function)]
    for _ in range(DEPTH):
        reached = {id(one): (name, one) for _, value in layer for name, one in _references(value)}
        layer = [pair for key, pair in reached.items() if key not in seen]
        seen |= reached.keys()
        found |= {name: value for name, value in layer if _is_network(value)}
    return found


def checksum(network: Any) -> float:
    """Of its trainable weights. Those of a lazy layer count once they exist."""
    total = 0.0
    for weight in getattr(network, "trainable_weights", None) or network.parameters():
        with suppress(ValueError, RuntimeError):
            if getattr(weight, "requires_grad", True):
                total += np.abs(
                    as_array(weight if hasattr(weight, "detach") else weight.numpy())
                ).sum()
    return float(total)


def _is_network(value: Any) -> bool:
    is_built = hasattr(type(value), "trainable_weights") and bool(value.trainable_weights)
    return is_built or hasattr(type(value), "named_parameters")


def _references(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, partial):
        yield from (("train", value.func), *value.keywords.items())
        yield from (("its argument", one) for one in value.args)
    elif isinstance(value, MethodType):
        yield from (("train", value.__func__), ("self", value.__self__))
    elif isinstance(value, FunctionType):
        if is_own(value.__module__):
            known = value.__globals__
            yield from ((name, known[name]) for name in _names(value.__code__) if name in known)
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            with suppress(ValueError):  # it is not yet set
                yield name, cell.cell_contents
        yield from (("its default", one) for one in value.__defaults__ or ())
    elif type(value) in (list, tuple, dict) and len(value) <= MOST_ITEMS:
        named = value.items() if type(value) is dict else enumerate(value)
        yield from ((f"the item {key!r}", item) for key, item in named)
    elif is_own(type(value).__module__) and not _is_network(value):
        yield from getattr(value, "__dict__", {}).items()


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _names(inner) if isinstance(inner, CodeType) else ()
