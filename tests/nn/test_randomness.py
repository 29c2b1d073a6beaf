"""Masks follow from the seed alone. The `meta` device, which holds no values, stands for a GPU."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from biasvar.nn import MLP
from biasvar.nn.randomness import Stream
from biasvar.nn.stack import MLPStack, Stack

CPU, META = torch.device("cpu"), torch.device("meta")


class Sent(TorchDispatchMode):
    """Keeps the bytes that leave the CPU, and fails on any draw by torch."""

    def __init__(self):
        super().__init__()
        self.masks = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        assert torch.Tag.nondeterministic_seeded not in func.tags
        if (kwargs or {}).get("device") == META and getattr(args[0], "dtype", 0) == torch.uint8:
            self.masks += [args[0].numpy().copy()] if args[0].is_cpu else []
        return func(*args, **kwargs or {})


@pytest.mark.parametrize(("kind", "shape"), [(Stack, (7, 5)), (MLPStack, (5, 7))])
def test_another_device_gets_each_member_s_own_masks_from_the_cpu(kind, shape):
    stack = kind([MLP(3, 1, width=5, dropout=0.5) for _ in range(2)], [11, 12], META)
    with Sent() as sent:
        assert stack(torch.zeros(2, 7, 3, device=META), None, [7, 7]).device == META
    streams = [Stream(seed, CPU) for seed in (11, 12)]
    expected = [[stream.kept(shape, 0.5) for stream in streams] for _ in range(2)]
    np.testing.assert_array_equal(sent.masks, expected)


def test_masks_under_vmap_are_independent_between_members_and_steps():
    modules = [nn.Sequential(nn.Dropout(0.5), nn.PReLU()) for _ in range(4)]
    stack, x = Stack(modules, range(4), CPU), torch.ones(4, 100, 100)
    masks = torch.cat([stack(x, None, ()).detach().flatten(1) for _ in range(2)])
    assert abs(np.corrcoef(masks) - np.eye(8)).max() < 4 / 100  # four standard errors
