"""A module with its arguments, and the output that counts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import TreeSpec, tree_flatten, tree_leaves  # torch has no public form

from biasvar.errors import BiasvarError
from biasvar.nn.mc import keras_layers


@dataclass(frozen=True)
class Call:
    """The arguments stay where they are until `placed`, as they may not fit on the device."""

    module: nn.Module
    leaves: list[Any]
    structure: TreeSpec
    device: torch.device
    floats: torch.dtype | None
    weights: int
    """The bytes of the module's parameters."""

    @classmethod
    def of(cls, module: nn.Module, inputs: Any) -> Self:
        arguments: tuple[tuple, dict[str, Any]]
        if isinstance(inputs, Mapping):
            arguments = ((dict(inputs),), {}) if keras_layers.is_layer(module) else ((), {**inputs})
        elif type(inputs) in (tuple, list):
            as_one = keras_layers.is_layer(module) and len(inputs) > 1
            arguments = (list(inputs),) if as_one else tuple(inputs), {}
        else:
            arguments = (inputs,), {}
        # A packed sequence keeps its batch sizes on the CPU, and is passed on as it is.
        packed = nn.utils.rnn.PackedSequence
        leaves, structure = tree_flatten(arguments, lambda x: isinstance(x, packed))
        arrays = list(filter(is_array, tree_leaves(arguments)))
        if not arrays:
            raise BiasvarError(
                f"inputs is a {type(inputs).__name__} that holds no tensor. Give a tensor, a tuple "
                "of arguments, a mapping of keywords or a DataLoader; for texts, the result of "
                "tokenizer(texts, padding=True, return_tensors='pt')."
            )
        if 0 in arrays[0].shape:
            raise BiasvarError(f"inputs has shape {tuple(arrays[0].shape)}. Give at least one.")
        weights = sum(parameter.nbytes for parameter in module.parameters())
        return cls(module, leaves, structure, *home_of(module), weights)

    def placed(self) -> Self:
        def place(x: Any) -> Any:
            if isinstance(x, np.ndarray):
                if x.dtype.kind not in "biufc":
                    raise BiasvarError(
                        f"inputs holds an array of {x.dtype}. Give numbers, as with astype(float)."
                    )
                x = torch.from_numpy(x.copy())
            return x.to(self.device, self.floats if x.is_floating_point() else None)

        return replace(self, leaves=[place(x) if is_array(x) else x for x in self.leaves])

    def raw(self) -> Any:
        """What the module returns. It gets copies, since it may work on its inputs in place."""
        leaves = [x.clone() if isinstance(x, Tensor) else x for x in self.leaves]
        args, kwargs = self.structure.unflatten(leaves)
        return self.module(*args, **kwargs)

    def __call__(self) -> Tensor:
        return main_output(self.raw())

    def described(self) -> str:
        """The arguments, for a message."""

        def one(x: Any) -> str:
            kind = str(getattr(x, "dtype", "")).removeprefix("torch.")
            return f"{kind} of shape {tuple(x.shape)}" if is_array(x) else f"a {type(x).__name__}"

        args, kwargs = self.structure.unflatten(self.leaves)
        parts = [*map(one, args), *(f"{key}={one(x)}" for key, x in kwargs.items())]
        return ", ".join(parts[:4]) + ", ..." * (len(parts) > 4)

    def changed(self, which: tuple[bool, ...], change: Callable[[Any], Any]) -> Self:
        pairs = zip(self.leaves, which, strict=True)
        return replace(self, leaves=[change(x) if chosen else x for x, chosen in pairs])


def is_array(x: Any) -> bool:
    return isinstance(x, Tensor | np.ndarray)


def home_of(module: nn.Module) -> tuple[torch.device, torch.dtype | None]:
    """The device and the type of its first floats."""
    tensors = (tensor for some in (module.parameters, module.buffers) for tensor in some())
    first = next(filter(Tensor.is_floating_point, tensors), None)
    return (torch.device("cpu"), None) if first is None else (first.device, first.dtype)


def main_output(output: Any) -> Tensor:
    """A tensor itself, the `logits` of a mapping, or else the first item that is not a loss."""
    if isinstance(output, Mapping):
        output = output["logits"] if "logits" in output else list(output.values())
    for item in tree_leaves(output):
        if isinstance(item, Tensor) and item.is_floating_point() and item.ndim > 0:
            return item
    raise BiasvarError(
        f"The module returned a {type(output).__name__} without a tensor of floats for each input. "
        "Wrap it in a module that returns its logits or its values."
    )
