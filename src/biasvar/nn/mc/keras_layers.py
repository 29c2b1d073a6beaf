"""Keras 3 on torch: its layers are modules, but take their mode as an argument of `call`."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import nn


def is_layer(part: Any) -> bool:
    return hasattr(type(part), "_flatten_layers")  # Keras has no public walk


def within(module: nn.Module) -> list[Any]:
    outer: list[Any] = list(filter(is_layer, module.modules()))
    return list({id(one): one for part in outer for one in part._flatten_layers()}.values())


def stays_off(part: nn.Module) -> bool:
    """Whether it updates statistics, or augments the input, in training mode."""
    homes = (kind.__module__.split(".") for kind in type(part).__mro__ if is_layer(part))
    return any(
        home[0] == "keras" and {"normalization", "preprocessing"} & {*home} for home in homes
    )


def follow_modes(module: nn.Module, undo: ExitStack) -> None:
    """Until `undo` closes, each layer obeys its `training` attribute and torch's seed."""
    for layer in within(module):
        if own := vars(layer).get("call"):
            undo.callback(vars(layer).__setitem__, "call", own)
        else:
            undo.callback(vars(layer).pop, "call", None)
        if layer._call_has_training_arg:
            vars(layer)["call"] = partial(_call, layer, layer.call)
        for generator in layer._seed_generators:
            undo.callback(generator.state.assign, generator.state.value.clone())
            generator.state.assign(torch.randint(2**30, (2,)))


def _call(layer: Any, call: Callable, *args: Any, **kwargs: Any) -> Any:
    kwargs.pop("training", None)
    if type(layer).__name__ == "TorchModuleWrapper":  # it would put its batch norm in training
        return layer.module(*args, **kwargs)
    return call(*args, **kwargs, training=layer.training)
