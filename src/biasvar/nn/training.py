"""The one training loop. It trains a stack of networks; a single fit is a stack of one."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.optim.adam import adam

from biasvar.errors import BiasvarError
from biasvar.nn.stack import Alone, MLPStack, Stack, batchable, copied

# On a CPU, a stack that outgrows the cache is slower than two smaller ones.
CPU_STACK_BYTES = 32 * 2**20
CPU_VMAP_BYTES = 2**20  # a larger member is as fast alone, and its convolutions are faster
GPU_MEMORY_SHARE = 0.25  # of what is free; backward passes and kernels need room too


@dataclass(frozen=True)
class Member:
    """One network's training set and seed."""

    X: NDArray[np.float32]
    y: NDArray
    weights: NDArray[np.float32] | None
    """With a mean of 1. `None` where all are equal."""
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
    lr: float
    weight_decay: float
    batch_size: int | None
    device: torch.device

    def batch_rows(self, member: Member) -> int:
        return min(len(member.y), self.batch_size or len(member.y))

    def steps(self, member: Member) -> int:
        """In one epoch."""
        return math.ceil(len(member.y) / self.batch_rows(member))

    def stack(self, modules: Sequence[nn.Module], seeds: Sequence[int]) -> Stack:
        kind = MLPStack if self.is_mlp else Stack if len(modules) > 1 else Alone
        return kind(modules, seeds, self.device)


def train(
    setup: Setup, members: Sequence[Member], stages: Sequence[int]
) -> Iterator[tuple[int, int, nn.Module]]:
    """Yield `(member's position, epochs, trained module)` at each epoch in `stages`."""
    for positions, modules in _stacks(setup, members):
        chosen = [members[position] for position in positions]
        stack = setup.stack(modules, [member.seed for member in chosen])
        for epochs in _epochs(setup, stack, chosen, max(stages)):
            if epochs in stages:
                trained = stack.export(last=epochs == max(stages))
                for position, module in zip(positions, trained, strict=True):
                    yield position, epochs, module


def _epochs(setup: Setup, stack: Stack, members: Sequence[Member], epochs: int) -> Iterator[int]:
    """Train with Adam, pausing after each epoch."""
    batches = _Batches(setup, members, stack)
    # Adam works value by value, so the stacked state is each member's own.
    moments = [
        (
            torch.zeros_like(p),
            torch.zeros_like(p),
            torch.zeros((), dtype=torch.float32, device=p.device),
        )
        for p in stack.parameters
    ]
    # The fused kernel pairs values by their place in memory, whatever their layout, and it takes
    # no complex numbers.
    fused = all(p.is_contiguous() and p.is_floating_point() for p in stack.parameters)
    rows = torch.tensor(batches.rows, device=setup.device)
    for epoch in range(1, epochs + 1):
        for x, y, weights in batches:
            with torch.enable_grad():
                losses = setup.losses(stack(x, weights, batches.rows), y)
                loss = ((losses if weights is None else losses * weights).sum(1) / rows).sum()
            gradients = torch.autograd.grad(loss, stack.parameters, allow_unused=True)
            used = [
                (parameter.detach(), gradient.to_dense().contiguous(), *state)
                for parameter, gradient, state in zip(
                    stack.parameters, gradients, moments, strict=True
                )
                if gradient is not None
            ]
            values, slopes, means, squares, steps = map(list, zip(*used, strict=True))
            # The function, since the optimizer class costs a second of imports in each process.
            adam(
                values, slopes, means, squares, [], steps,
                lr=setup.lr, weight_decay=setup.weight_decay, beta1=0.9, beta2=0.999, eps=1e-8,
                amsgrad=False, maximize=False, fused=fused,
            )  # fmt: skip
        yield epoch


class _Batches:
    """An epoch's `(members, rows, ...)` inputs, targets and weights."""

    def __init__(self, setup: Setup, members: Sequence[Member], stack: Stack) -> None:
        self.device, self.streams = setup.device, stack.streams
        self.sizes = np.array([len(member.y) for member in members])
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.rows = [setup.batch_rows(member) for member in members]
        self.steps = setup.steps(members[0])
        self.X = self._joined([member.X for member in members])
        self.y = self._joined([member.y for member in members])
        self.weights = None
        if len(set(self.rows)) > 1 or any(member.weights is not None for member in members):
            self.weights = self._joined(
                [np.ones(len(m.y), np.float32) if m.weights is None else m.weights for m in members]
            )
        if self.steps == 1:
            # A smaller set is padded with its own rows, at weight 0.
            places, sizes = np.arange(max(self.rows)), self.sizes[:, None]
            self.whole = self._take(self.starts[:, None] + places % sizes)
            if self.whole[2] is not None:
                self.whole[2].mul_(torch.from_numpy(places < sizes).to(self.device))

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor, Tensor | None]]:
        if self.steps == 1:
            x, y, weights = self.whole
            yield x.clone(), y, weights  # a module may work on its input in place
            return
        # The last batch is filled up from the first, so batch norm never meets a lone row.
        order = np.stack(
            [
                start + np.resize(stream.rng.permutation(size), (self.steps, self.rows[0]))
                for start, size, stream in zip(self.starts, self.sizes, self.streams, strict=True)
            ],
            axis=1,
        )
        for indices in order:
            yield self._take(indices)

    def _joined(self, arrays: list[NDArray]) -> Tensor:
        return torch.from_numpy(np.concatenate(arrays)).to(self.device)

    def _take(self, indices: NDArray[np.intp]) -> tuple[Tensor, Tensor, Tensor | None]:
        flat = torch.from_numpy(indices.ravel()).to(self.device)

        def take(values: Tensor) -> Tensor:
            return values.index_select(0, flat).unflatten(0, indices.shape)

        return take(self.X), take(self.y), None if self.weights is None else take(self.weights)


def _stacks(setup: Setup, members: Sequence[Member]) -> Iterator[tuple[list[int], list[nn.Module]]]:
    """The members that can train together, with new modules, in stacks that fit memory."""
    groups: dict[Hashable, list[int]] = {}
    for position, member in enumerate(members):
        rows = setup.batch_rows(member)
        size = round(math.log(rows, 1.5)) if setup.is_mlp else rows  # padding adds at most half
        key = (member.X.shape[1:], member.outputs, setup.steps(member), size)
        groups.setdefault(key, []).append(position)

    for positions in groups.values():
        member = members[positions[0]]
        x = torch.tensor(member.X[: setup.batch_rows(member)], device=setup.device)
        lead = setup.build(member)
        most = _most_members(setup, _bytes_needed(setup, lead, member, x))
        for part in np.array_split(positions, math.ceil(len(positions) / most)):
            chunk = part.tolist()
            modules = [lead if p == positions[0] else setup.build(members[p]) for p in chunk]
            if setup.is_mlp or len(chunk) == 1 or batchable(modules, x, setup.device):
                yield chunk, modules
            else:
                yield from (([p], [module]) for p, module in zip(chunk, modules, strict=True))


def _most_members(setup: Setup, bytes_each: int) -> int:
    room = CPU_STACK_BYTES
    if setup.device.type == "cuda":
        room = int(GPU_MEMORY_SHARE * torch.cuda.mem_get_info(setup.device)[0])
    elif setup.device.type == "cpu" and not setup.is_mlp and bytes_each > CPU_VMAP_BYTES:
        return 1
    return max(1, room // bytes_each)


def _bytes_needed(setup: Setup, module: nn.Module, member: Member, x: Tensor) -> int:
    """To train one member, from a trial pass that also checks that the module suits the data."""
    saved = []

    def measure(tensor: Tensor) -> None:
        saved.append(tensor.nbytes)

    stack = setup.stack([module if setup.is_mlp else copied(module)], [0])
    name = type(module).__name__
    if not stack.parameters:
        raise BiasvarError(f"{name} has no parameters to train. Give a module that has some.")
    try:
        with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(measure, lambda _: x):
            outputs = stack(x[None].clone(), None, [len(x)]).shape[-1]
    except (RuntimeError, TypeError, ValueError, AttributeError) as error:
        raise BiasvarError(
            f"{name} failed on a float32 batch of shape {tuple(x.shape)}: {error}. It must map "
            f"that to one tensor of shape ({len(x)}, {member.outputs})."
        ) from error
    if outputs != member.outputs:
        raise BiasvarError(
            f"{name} gives {outputs} values for each row, but y needs {member.outputs}. Size its "
            "last layer by `out_features`, the second argument of `module`."
        )
    # Each parameter comes with a gradient and Adam's two moments.
    return sum(saved) + 4 * sum(p.nbytes for p in stack.parameters)
