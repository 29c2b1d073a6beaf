"""A trial pass, which tells whether the user's modules can train under `vmap`."""

import random
import warnings
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from biasvar.nn.randomness import seeded
from biasvar.nn.stack import Alone, Stack, close, copied, memory_of, plain_tensors


def batchable(modules: Sequence[nn.Module], x: Tensor, device: torch.device) -> bool:
    """Whether a pass under `vmap` does to these modules what a pass on `x` does to each alone.

    `vmap` may refuse: data-dependent branches, other randomness than dropout, kernels without a
    batching rule. Or it may go wrong in silence, where a module keeps a random projection or a
    counter in a plain attribute, replaces a buffer, or draws from Python's or NumPy's generator.
    Stacking would also part weights that are tied by sharing their memory.
    """
    if len(set(places := memory_of(modules[0].parameters()))) < len(places):
        return False
    with seeded(0, device):
        untouched = _next_draws()
    try:
        with warnings.catch_warnings(), torch.enable_grad(), seeded(0, device):
            warnings.filterwarnings("error", "There is a performance drop")
            stack = Stack([copied(modules[0]), *modules[1:]], range(len(modules)), device)
            together = stack(torch.stack([x] * len(modules)), None, ())
            torch.autograd.grad(together.sum(), stack.parameters, allow_unused=True)
            if _next_draws() != untouched:
                return False
    except Exception:  # whatever the cause, training alone either works or reports it
        return False
    for index, module in enumerate(modules):
        twin = copied(module)
        held = plain_tensors(twin)
        pairs = [(together[index], Alone([twin], [index], device)(x[None].clone(), None, ())[0])]
        pairs += [(stack.state[name][index], buffer) for name, buffer in twin.named_buffers()]
        if _numbers(twin) != _numbers(module) or not all(close(*pair, 1e-3) for pair in pairs):
            return False
        if list(map(id, plain_tensors(twin))) != list(map(id, held)):
            return False  # it would be left holding the whole stack's tensor
    return True


def _next_draws() -> tuple[float, float]:
    return random.random(), np.random.random()  # noqa: NPY002


def _numbers(module: nn.Module) -> list[float]:
    """Its plain numeric attributes; the training mode, a bool, is left out."""
    return [v for m in module.modules() for v in vars(m).values() if type(v) in (int, float)]
