"""What a stack trains: its members' rows, and the settings that they share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from biasvar.nn.optimizer import Rule
from biasvar.nn.stack import Alone, MLPStack, Stack

BatchSize = int | Literal["auto"] | None
Fraction = float | Literal["auto"]
# Chosen by calibration/network_settings.py. Larger batches would be no quicker on a CPU.
AUTO_STEPS, LEAST_AUTO_ROWS, MOST_AUTO_ROWS = 8, 32, 512


def batch_rows(size: BatchSize, rows: int) -> int:
    """In one step. `"auto"` is a power of two, so that sets of about one size share it."""
    if size == "auto":
        size = 2 ** round(math.log2(np.clip(rows / AUTO_STEPS, LEAST_AUTO_ROWS, MOST_AUTO_ROWS)))
    return min(rows, size or rows)


class Part(NamedTuple):
    """Rows as the network gets them."""

    X: NDArray[np.float32]
    y: NDArray
    weights: NDArray[np.float32] | None
    """With a mean of 1. `None` where all are equal."""


@dataclass(frozen=True)
class Member:
    """One network's rows and seed."""

    train: Part
    validation: Part | None
    """Without it, the network trains to the last epoch."""
    rows: float
    """How many it trains on, with those that were merged."""
    outputs: int
    seed: int


@dataclass(frozen=True)
class Setup:
    """What the members of a stack share."""

    build: Callable[[Member], nn.Module]
    """A network of that member's own, on the CPU, ready to train."""
    is_mlp: bool
    """Whether `build` gives a plain `MLP`, not a subclass or one that a factory has changed."""
    losses: Callable[[Tensor, Tensor], Tensor]
    """`(members, rows, outputs)` and the targets, to `(members, rows)`."""
    rule: Rule
    batch_size: BatchSize
    validation_fraction: Fraction
    """0 without early stopping."""
    patience: int
    device: torch.device

    def batch_rows(self, member: Member) -> int:
        return batch_rows(self.batch_size, len(member.train.y))

    def steps(self, member: Member) -> int:
        """In one epoch."""
        return math.ceil(len(member.train.y) / self.batch_rows(member))

    def stack(self, modules: Sequence[nn.Module], seeds: Sequence[int]) -> Stack:
        kind = MLPStack if self.is_mlp else Stack if len(modules) > 1 else Alone
        return kind(modules, seeds, self.device)
