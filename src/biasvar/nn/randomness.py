"""Random streams that belong to one fit or one run, and leave the global ones as they were."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from biasvar.engines.isolation import global_seed

_LEVELS = 2**16  # a mask takes 16 random bits a value, so rates are exact to 1 in 65,536


class Stream:
    """The dropout masks, row orders and seeds that follow from one seed, on any device.

    All are drawn by NumPy. A draw by torch would depend on the device, and `vmap` would refuse it.
    """

    def __init__(self, seed: int, device: torch.device) -> None:
        self.device = device
        self.rng = np.random.Generator(np.random.SFC64(seed))
        self._seeds = count(seed * 1_000_003 + 1)  # apart from `rng`, so it moves no mask

    def next_seed(self) -> int:
        """A new seed for torch's own generators."""
        return next(self._seeds) % 2**63

    def mask(self, shape: Sequence[int], p: float) -> NDArray[np.uint8]:
        """Ones, and zeros with probability `p`."""
        # Raw bits are several times faster than torch's Bernoulli sampler on a CPU.
        size = math.prod(shape)
        bits = self.rng.bit_generator.random_raw(-(-size // 4)).view(np.uint16)[:size]
        return (bits >= round(p * _LEVELS)).view(np.uint8).reshape(shape)

    def kept(self, shape: Sequence[int], p: float) -> Tensor:
        """The next `mask`, on the device."""
        return torch.from_numpy(self.mask(shape, p)).to(self.device)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators, that of `device` too, and put them back afterwards."""
    with global_seed(seed % 2**32), ExitStack() as undo:
        if device.type != "cpu":
            kind = torch.get_device_module(device)
            undo.callback(kind.set_rng_state, kind.get_rng_state(device), device)
            kind.set_rng_state(torch.Generator(device).manual_seed(seed).get_state(), device)
        yield


def dropped(x: Tensor, kept: Tensor, p: float) -> Tensor:
    """Inverted dropout of `x` with a given mask."""
    factors = kept.to(x.dtype).mul_(1 / (1 - p) if p < 1 else 0)
    # Reusing their memory saves the page faults of a new tensor.
    return factors.mul_(x) if kept.shape == x.shape and not torch.is_grad_enabled() else x * factors


def own_row(masks: Tensor, index: Tensor) -> Tensor:
    """`masks[index]`, in the form that is fastest for the index that `vmap` maps over."""
    return F.embedding(index, masks.reshape(len(masks), -1)).view(masks.shape[1:])


class OwnMasks(torch.overrides.TorchFunctionMode):
    """While this is active, dropout takes its masks from `draw(shape, p)`."""

    def __init__(self, draw: Callable[[Sequence[int], float], Tensor]) -> None:
        super().__init__()
        self.draw = draw

    def __torch_function__(
        self, func: Any, types: Any, args: tuple = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if takes_own_mask(func, args) and kwargs["training"] and kwargs["p"] > 0:
            x, p, shared = args[0], kwargs["p"], _SHARED_AXES[func]
            result = dropped(x, self.draw((*x.shape[: x.ndim - shared], *[1] * shared), p), p)
            return x.copy_(result) if kwargs["inplace"] else result
        return func(*args, **kwargs)


def takes_own_mask(func: Any, args: tuple) -> bool:
    # dropout2d reads other shapes than a batch of images in a way of its own.
    return func in _SHARED_AXES and (func is not F.dropout2d or args[0].ndim == 4)


# How many trailing axes share one mask. torch hands these their settings as keywords.
_SHARED_AXES: dict[Any, int] = {F.dropout: 0, F.dropout1d: 1, F.dropout2d: 2, F.dropout3d: 3}
