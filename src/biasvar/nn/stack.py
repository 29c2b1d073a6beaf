"""Many networks of one architecture, run as one.

A stack's `state` holds each parameter and buffer once, with the members along a new first axis.
Its forward pass maps `(members, rows, ...)` inputs to `(members, rows, outputs)`.

Each member of a stack has its own rows, weights, batch-norm statistics, dropout masks and AdamW
state, and leaves the stack when it stops. The masks of `Dropout` and of torch's `Dropout`,
`Dropout1d`, `2d` and `3d` are drawn on the CPU from the member's seed, and sent to the device, so
they don't depend on it. Dropout inside attention and recurrent layers uses the device's own
generator, seeded for each member.

- `MLP`: as batched matrix products. Training sets may differ in size.
- Another module: under `torch.func.vmap`, with batches of one size. On a CPU, one by one if a
  member's training step needs over 1 MB, since `vmap` is then slower.
- One that `vmap` refuses or gets wrong: one by one. A trial pass finds these: recurrent layers,
  branches on values, other randomness than dropout, state in plain attributes, weights that share
  memory.

A stack is cut to 32 MB on a CPU, and to a quarter of a GPU's free memory.
"""

import copy
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap
from torch.nn import functional as F

from biasvar.nn.layers import Dropout
from biasvar.nn.randomness import OwnMasks, Stream, dropped, own_row, seeded

State = dict[str, Tensor]


def tensors_of(module: nn.Module) -> State:
    return dict(chain(module.named_parameters(), module.named_buffers()))


def memory_of(tensors: Iterable[Tensor]) -> list[int]:
    """For each, a number that it shares with its views."""

    def has_memory(tensor: Tensor) -> bool:
        return not nn.parameter.is_lazy(tensor) and tensor.layout == torch.strided

    return [(has_memory(t) and t.untyped_storage().data_ptr()) or id(t) for t in tensors]


def plain_tensors(module: nn.Module) -> list[Tensor]:
    """Those in attributes that are neither parameters nor buffers."""
    return [v for part in module.modules() for v in vars(part).values() if isinstance(v, Tensor)]


def copied(module: nn.Module) -> nn.Module:
    """`deepcopy` refuses tensors that are computed from parameters, as pruned weights are."""
    computed = {id(t): t.detach().clone() for t in plain_tensors(module) if not t.is_leaf}
    return copy.deepcopy(module, computed)


class Stack:
    """Any modules, batched with `vmap`. Each member draws from the stream of its own seed."""

    def __init__(self, modules: Sequence[nn.Module], seeds: Sequence[int], device: torch.device):
        self.modules, self.seeds, self.device = modules, seeds, device
        self.streams = [Stream(seed, device) for seed in seeds]
        self.state = self._gather()
        self.frozen = {name for name, p in modules[0].named_parameters() if not p.requires_grad}

    @property
    def parameters(self) -> list[Tensor]:
        return [tensor for tensor in self.state.values() if tensor.requires_grad]

    def _gather(self) -> State:
        members = [tensors_of(module) for module in self.modules]
        return {
            name: torch.stack([member[name].detach() for member in members])
            .to(self.device)
            .requires_grad_(tensor.requires_grad)
            for name, tensor in members[0].items()
        }

    def changing(self) -> State:
        """Views of all that training may change."""
        return {name: t.detach() for name, t in self.state.items() if name not in self.frozen}

    def __call__(self, x: Tensor, weights: Tensor | None, rows: Sequence[int]) -> Tensor:
        """One training pass. Only `MLPStack` reads the rows' `weights`, and can skip padding."""

        def member(state: State, x: Tensor, index: Tensor) -> Tensor:
            def draw(shape: Sequence[int], p: float) -> Tensor:
                masks = np.stack([stream.mask(shape, p) for stream in self.streams])
                return own_row(torch.from_numpy(masks).to(self.device), index)

            with OwnMasks(draw):
                return functional_call(self.modules[0], state, x).reshape(len(x), -1)

        return vmap(member)(self.state, x, torch.arange(len(x), device=self.device))

    def predict(self, state: State, x: Tensor, rows: Sequence[int], at_once: int) -> Tensor:
        """The outputs in eval mode, with `state` in place of what is `changing`.

        One by one, since only the training mode is known to work under `vmap`.
        """
        outputs = []
        for index, (module, seed, n) in enumerate(zip(self.modules, self.seeds, rows, strict=True)):
            own = self._frozen_of(index) | {name: t[index].clone() for name, t in state.items()}
            with ExitStack() as undo, seeded(seed, self.device):
                for part in module.modules():
                    undo.callback(setattr, part, "training", part.training)
                    part.training = False
                pieces = [
                    functional_call(module, own, part) for part in x[index, :n].split(at_once)
                ]
            outputs.append(torch.cat(pieces).reshape(n, -1))
        return nn.utils.rnn.pad_sequence(outputs, batch_first=True)

    def _frozen_of(self, index: int) -> State:
        return {name: self.state[name][index] for name in self.frozen}

    def export(self, state: State, index: int, last: bool) -> nn.Module:
        """A member with that `state`, as an ordinary module on the CPU, in eval mode."""
        module = self.modules[index] if last else copied(self.modules[index])
        with torch.no_grad():
            for name, tensor in tensors_of(module).items():
                # A constant buffer may be an expanded one, which can't be written to.
                if name in state and not torch.equal(tensor, state[name][index].to(tensor.device)):
                    tensor.copy_(state[name][index])
        return module.cpu().eval()

    def keep(self, members: Sequence[int]) -> None:
        """Go on with only those."""
        self.modules, self.seeds = (
            [self.modules[i] for i in members],
            [self.seeds[i] for i in members],
        )
        self.streams = [self.streams[i] for i in members]
        self.state = {
            name: tensor.detach()[members].requires_grad_(tensor.requires_grad)
            for name, tensor in self.state.items()
        }


class Alone(Stack):
    """A stack of one, which runs its module as it is, whatever that does."""

    def _gather(self) -> State:
        return tensors_of(self.modules[0].to(self.device))

    def changing(self) -> State:
        now = tensors_of(self.modules[0]).items()  # it may have replaced a buffer
        return {
            name: tensor.detach()[None]
            for name, tensor in now
            if name not in self.frozen and tensor.layout == torch.strided
        }

    def __call__(self, x: Tensor, weights: Tensor | None, rows: Sequence[int]) -> Tensor:
        stream = self.streams[0]
        with seeded(stream.next_seed(), self.device), OwnMasks(stream.kept):
            return self.modules[0](x[0]).reshape(1, x.shape[1], -1)

    def _frozen_of(self, index: int) -> State:
        return {}


class MLPStack(Stack):
    """`MLP`s as batched matrix products, with weighted batch norm and rows of any number."""

    def __call__(self, x: Tensor, weights: Tensor | None, rows: Sequence[int]) -> Tensor:
        """`weights` is `(members, rows)`, 0 on the padding past each member's `rows`."""

        def noisy(name: str, layer: nn.Module, h: Tensor) -> Tensor:
            if isinstance(layer, nn.BatchNorm1d):
                return self._batch_norm(name, layer, h, weights, rows)
            assert isinstance(layer, Dropout)
            kept = np.zeros(h.shape, np.uint8)
            for mask, stream, n in zip(kept, self.streams, rows, strict=True):
                mask[:, :n] = stream.mask((h.shape[1], n), layer.p)
            return dropped(h, torch.from_numpy(kept).to(self.device), layer.p)

        return self._forward(self.state, x, noisy)

    def predict(self, state: State, x: Tensor, rows: Sequence[int], at_once: int) -> Tensor:
        state = self.state | state

        def quiet(name: str, layer: nn.Module, h: Tensor) -> Tensor:
            if not isinstance(layer, nn.BatchNorm1d):
                return h
            keys = ("running_mean", "running_var", "weight", "bias")
            mean, variance, scale, shift = (state[f"{name}.{key}"][..., None] for key in keys)
            return torch.addcmul(shift, h - mean, scale * (variance + layer.eps).rsqrt())

        # Without gradients, several batches need no more memory than one step.
        return torch.cat([self._forward(state, part, quiet) for part in x.split(4 * at_once, 1)], 1)

    def _forward(
        self, state: State, x: Tensor, by_mode: Callable[[str, nn.Module, Tensor], Tensor]
    ) -> Tensor:
        h = x.flatten(2).mT  # (members, units, rows): each unit's batch lies together
        for name, layer in self.modules[0].named_children():
            if isinstance(layer, nn.Linear):
                h, bias = state[f"{name}.weight"].bmm(h), state.get(f"{name}.bias")
                h = h if bias is None else h + bias[..., None]
            elif isinstance(layer, nn.ReLU):
                h = h.relu()
            elif isinstance(layer, nn.BatchNorm1d | Dropout):
                h = by_mode(name, layer, h)
        return h.mT

    def _batch_norm(
        self,
        name: str,
        layer: nn.BatchNorm1d,
        h: Tensor,
        weights: Tensor | None,
        rows: Sequence[int],
    ) -> Tensor:
        scale, shift = self.state[f"{name}.weight"], self.state[f"{name}.bias"]
        members, units, n = h.shape
        if weights is None:
            # Group norm with one group for each unit is batch norm, in a faster kernel.
            groups = members * units
            flat = h.view(1, groups, n), scale.view(-1), shift.view(-1)
            out, mean, inverse_sd = torch.native_group_norm(*flat, 1, groups, n, groups, layer.eps)
            out, variance = out.view_as(h), inverse_sd.detach() ** -2 - layer.eps
            unbiased = variance.view_as(scale) * (n / max(n - 1, 1))
        else:
            shares = F.normalize(weights, p=1, dim=1)[..., None]
            mean = h.bmm(shares)
            centred = h - mean
            variance = centred.square().bmm(shares)
            out = torch.addcmul(
                shift[..., None], centred, scale[..., None] * (variance + layer.eps).rsqrt()
            )
            unbiased = variance.detach()[..., 0] * h.new_tensor([[n / max(n - 1, 1)] for n in rows])
        momentum = layer.momentum or 0
        self.state[f"{name}.running_mean"].lerp_(mean.detach().view_as(scale), momentum)
        self.state[f"{name}.running_var"].lerp_(unbiased, momentum)
        self.state[f"{name}.num_batches_tracked"] += 1
        return out


def close(a: Tensor, b: Tensor, tolerance: float) -> bool:
    """Whether they have one shape, and differ by at most that fraction of their size."""
    a, b = a.detach().float(), b.detach().float()
    return a.shape == b.shape and bool((a - b).norm() <= tolerance * b.norm() + 1e-7)
