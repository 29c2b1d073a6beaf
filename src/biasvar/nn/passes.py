"""Many passes through a network with dropout on, several at a time where that is safe."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import vmap
from torch.utils._pytree import tree_leaves, tree_map_only  # torch has no public form

from biasvar.errors import BiasvarError
from biasvar.nn.randomness import OwnMasks, Stream, own_row
from biasvar.nn.sites import Survey
from biasvar.nn.stack import close, tensors_of

# Limits on the largest tensor of the passes that run at once.
CACHE_BYTES = 2 * 2**20  # a CPU is fastest while it stays in the cache
MOST_BYTES = 32 * 2**20  # on a GPU, or where the passes share costly work


@dataclass(frozen=True)
class Call:
    """A module and its arguments, on its device."""

    module: nn.Module
    args: tuple
    kwargs: dict[str, Any]
    device: torch.device

    @classmethod
    def of(cls, module: nn.Module, inputs: Any) -> Self:
        weights = [t for t in tensors_of(module).values() if t.is_floating_point()]
        device = weights[0].device if weights else torch.device("cpu")

        def place(x: Tensor | np.ndarray) -> Tensor:
            x = torch.tensor(x) if isinstance(x, np.ndarray) else x
            return x.to(device, weights[0].dtype if weights and x.is_floating_point() else None)

        if isinstance(inputs, Mapping):
            args, kwargs = (), dict(inputs)
        else:
            args, kwargs = tuple(inputs) if type(inputs) in (tuple, list) else (inputs,), {}
        arrays = [x for x in tree_leaves((args, kwargs)) if isinstance(x, Tensor | np.ndarray)]
        if not arrays:
            raise BiasvarError(
                f"inputs is a {type(inputs).__name__} that holds no tensor. Give a tensor, a tuple "
                "of arguments or a mapping of keywords; for texts, the result of "
                "tokenizer(texts, padding=True, return_tensors='pt')."
            )
        if 0 in arrays[0].shape:
            raise BiasvarError(f"inputs has shape {tuple(arrays[0].shape)}. Give at least one.")
        # A packed sequence keeps its batch sizes on the CPU, and is passed on as it is.
        packed = nn.utils.rnn.PackedSequence
        args, kwargs = tree_map_only(
            (Tensor, np.ndarray), place, (args, kwargs), is_leaf=lambda x: isinstance(x, packed)
        )
        return cls(module, args, kwargs, device)

    def raw(self, change: Callable[[Tensor], Tensor] = Tensor.clone) -> Any:
        """What the module returns. It gets copies, since it may work on its inputs in place."""
        args, kwargs = tree_map_only(Tensor, change, (self.args, self.kwargs))
        return self.module(*args, **kwargs)

    def __call__(self, change: Callable[[Tensor], Tensor] = Tensor.clone) -> Tensor:
        return main_output(self.raw(change))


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


def sample(call: Call, passes: int, seed: int, survey: Survey, quiet: Tensor) -> Iterator[Tensor]:
    """`(some passes, *output)` tensors, `passes` in all. `survey` saw the output `quiet`."""
    stream = Stream(seed, call.device)
    weights = sum(parameter.nbytes for parameter in call.module.parameters())

    def most(shared: list[int], repeated: list[int]) -> int:
        # Passes that run together also read the weights only once.
        cached = call.device.type == "cpu" and weights / 4 + sum(shared) <= sum(repeated)
        return (CACHE_BYTES if cached else MOST_BYTES) // max(*repeated, quiet.nbytes)

    def mapped(count: int) -> Tensor:
        # Whatever comes before the first mask is computed once, and any axis may be the batch.
        def one(index: Tensor) -> Tensor:
            with OwnMasks(lambda shape, p: own_row(stream.kept((count, *shape), p), index)):
                return call()

        with warnings.catch_warnings():
            warnings.filterwarnings("error", "There is a performance drop")
            return vmap(one)(torch.arange(count, device=call.device))

    def tiled(count: int, axis: int) -> Tensor:
        with OwnMasks(stream.kept):
            outputs = call(lambda x: torch.cat([x] * count, axis))
        return outputs.unflatten(axis, (count, -1)).movedim(axis, 0)

    done, at_once = 0, most(survey.before, survey.after)
    # Under `vmap`, a kernel that draws its own mask may give every pass the same one.
    if at_once > 1 and survey.masked == survey.sites:
        while done < passes:
            try:
                outputs = mapped(min(at_once, passes - done))
            except Exception:  # a kernel without a batching rule, or a branch on a masked value
                break
            done += len(outputs)
            yield outputs
    at_once = most([], survey.before + survey.after)
    if done < passes and at_once > 1 and (axis := _batch_axis(call, quiet)) is not None:
        for start in range(done, passes, at_once):
            yield tiled(min(at_once, passes - start), axis)
        return
    for _ in range(done, passes):
        with OwnMasks(stream.kept):
            outputs = call()
        yield outputs[None]


def _batch_axis(call: Call, quiet: Tensor) -> int | None:
    """The axis along which other inputs, put on both sides of these, leave their outputs alone."""

    def flanked(x: Tensor, axis: int) -> Tensor:
        other = x.narrow(axis, 0, 1)
        if x.dtype != torch.bool:  # tokens stay in range, and masks of 0 and 1 as they are
            other = other / 2 + 1 if x.is_floating_point() else other - (other > 1).to(x.dtype)
        return torch.cat([other, x, other], axis)

    for axis in (0, 1):
        with suppress(Exception), Survey():
            outputs = call(partial(flanked, axis=axis))
            if close(outputs.narrow(axis, 1, outputs.shape[axis] - 2), quiet, 1e-5):
                return axis
    return None
