"""The one training loop. It trains a stack of networks; a single fit is a stack of one."""

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from biasvar.errors import BiasvarError
from biasvar.nn.batches import Batches
from biasvar.nn.members import Member, Setup
from biasvar.nn.optimizer import Optimizer
from biasvar.nn.stack import Alone, Stack, copied
from biasvar.nn.stopping import Watch
from biasvar.nn.trial import batchable

# On a CPU, a stack that outgrows the cache is slower than two smaller ones.
CPU_STACK_BYTES = 32 * 2**20
CPU_VMAP_BYTES = 2**20  # a larger member is as fast alone, and its convolutions are faster
GPU_MEMORY_SHARE = 0.25  # of what is free; backward passes and kernels need room too


class Trained(NamedTuple):
    position: int
    """That of its member."""
    stage: int
    module: nn.Module
    best_epoch: int
    validation_losses: list[float]


def train(setup: Setup, members: Sequence[Member], stages: Sequence[int]) -> Iterator[Trained]:
    """Each member, as it is if it may train for each number of epochs in `stages`."""
    stages = sorted(set(stages))
    if len(stages) > 1 and (setup.rule.looks_ahead or not _can_be_copied(setup, members[0])):
        for stage in stages:
            yield from train(setup, members, [stage])
        return
    for positions, modules in _stacks(setup, members):
        chosen = [members[position] for position in positions]
        stack = setup.stack(modules, [member.seed for member in chosen])
        for trained in _run(setup, stack, chosen, stages):
            yield trained._replace(position=positions[trained.position])


def _run(
    setup: Setup, stack: Stack, members: Sequence[Member], stages: list[int]
) -> Iterator[Trained]:
    """Train one stack. A member that stops leaves it, and stands for all its later stages."""
    steps, positions = setup.steps(members[0]), np.arange(len(members))
    batches = Batches([m.train for m in members], [*map(setup.batch_rows, members)], setup.device)
    optimizer = Optimizer(setup.rule, stack, [member.rows for member in members], steps, stages[-1])
    watch = Watch(setup, stack, members)
    for epoch in range(1, stages[-1] + 1):
        rows = torch.tensor(batches.rows, device=setup.device)
        for x, y, weights in batches.epoch(steps, stack.streams):
            with torch.enable_grad():
                losses = setup.losses(stack(x, weights, batches.rows), y)
                loss = ((losses if weights is None else losses * weights).sum(1) / rows).sum()
            optimizer.step(loss)
        ended = watch.see(epoch, optimizer.networks()) | (epoch == stages[-1])
        for i in np.flatnonzero(ended | (epoch in stages)).tolist():
            module = stack.export(watch.best, i, last=ended[i])
            for stage in (s for s in stages if s == epoch or (ended[i] and s > epoch)):
                yield Trained(
                    int(positions[i]), stage, module, int(watch.best_epochs[i]), watch.losses[i][:]
                )
        if ended.all():
            return
        if ended.any():
            positions = positions[~ended]
            for part in (stack, batches, optimizer, watch):
                part.keep(np.flatnonzero(~ended).tolist())


def _can_be_copied(setup: Setup, member: Member) -> bool:
    """A copy's closures still call the original's layers, which go on training."""
    if setup.is_mlp:
        return True
    module = setup.build(member)
    x = torch.tensor(member.train.X[: setup.batch_rows(member)])
    try:
        with torch.enable_grad():
            Alone([copied(module)], [0], torch.device("cpu"))(x[None], None, ()).sum().backward()
    except Exception:  # its training will report it
        return False
    return all(parameter.grad is None for parameter in module.parameters())


def _stacks(setup: Setup, members: Sequence[Member]) -> Iterator[tuple[list[int], list[nn.Module]]]:
    """The members that can train together, with new modules, in stacks that fit memory."""
    groups: dict[Hashable, list[int]] = {}
    for position, member in enumerate(members):
        rows = setup.batch_rows(member)
        can_pad = setup.is_mlp and setup.steps(member) == 1
        size = round(math.log(rows, 1.5)) if can_pad else rows  # padding adds at most half
        key = (member.train.X.shape[1:], member.outputs, setup.steps(member), size)
        groups.setdefault((key, member.validation is None), []).append(position)

    for positions in groups.values():
        member = members[positions[0]]
        x = torch.tensor(member.train.X[: setup.batch_rows(member)], device=setup.device)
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
    # Each parameter comes with a gradient, Adam's two moments, an average and a best value.
    return sum(saved) + 6 * sum(p.nbytes for p in stack.parameters)
