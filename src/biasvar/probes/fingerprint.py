"""Whether two loaded Hugging Face models are the same.

Their files don't tell: hooks, a replaced `forward`, an adapter's switch or any other attribute of a
layer may have changed since.

The key holds the tokens, every layer's weights and attributes, hooks and replaced methods with the
values that they read, and the model's output on fixed tokens. If a hook holds something unreadable,
such as a connection, the cache is not used and a warning says so. Hooks don't run for texts that
the cache holds.
"""

from contextvars import ContextVar
from typing import Any

import torch
import transformers
from torch import nn

from biasvar.data.fingerprint import Fingerprint

_IRRELEVANT = ("name_or_path", "training")  # it always runs in eval mode


class ModelFingerprint(Fingerprint):
    """Of each layer's code and attributes, with all that its hooks read, and of anything `more`."""

    def __init__(self, model: nn.Module, *more: Any) -> None:
        self._paths = {id(layer): path for path, layer in model.named_modules()}
        layers = [(type(layer), type(layer).forward, _state(layer)) for layer in model.modules()]
        versions = str(torch.__version__), transformers.__version__
        super().__init__(versions, _global_hooks(), layers, more)

    def persistent_id(self, thing: Any) -> bytes | None:
        if id(thing) in self._paths:
            return b"layer " + self._paths[id(thing)].encode()
        if isinstance(thing, torch.Tensor):  # apart, or the pickler would keep a copy of each
            return b"tensor " + Fingerprint(thing.detach()).digest
        if isinstance(thing, transformers.PretrainedConfig):
            return b"config " + thing.to_json_string().encode()
        if isinstance(thing, ContextVar):  # transformers collects the hidden states in one
            return b"variable " + Fingerprint(thing.get(None)).digest
        return super().persistent_id(thing)


def _state(layer: nn.Module) -> dict[str, Any]:
    """Hooks count in their order, without the serial numbers that torch files them under."""
    return {
        name: list(value.values()) if "_hooks" in name and isinstance(value, dict) else value
        for name, value in vars(layer).items()
        if name not in _IRRELEVANT
    }


def _global_hooks() -> list[list[Any]]:
    """Those that run on every module. torch has no public way to list them."""
    home = nn.modules.module
    return [
        list(home._global_forward_pre_hooks.values()),
        list(home._global_forward_hooks.values()),
    ]
