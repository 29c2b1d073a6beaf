"""From the user's function to a network that starts fresh and shares nothing with the caller.

Networks are built on the CPU, so that a seed gives the same weights on every device.
"""

import warnings
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from biasvar.data.libraries.weights import redraw
from biasvar.errors import BiasvarError, BiasvarWarning
from biasvar.nn.members import Member
from biasvar.nn.randomness import seeded
from biasvar.nn.stack import copied, memory_of, plain_tensors, tensors_of

Factory = Callable[[Member], nn.Module]
_CPU = torch.device("cpu")


def new_mlp(factory: Factory, member: Member) -> nn.Module:
    with seeded(member.seed, _CPU):
        module = factory(member).float()
    if member.validation and member.train.y.dtype.kind == "i":
        # An early stop may come before it has learnt how rare a class is, so it starts from there.
        counts = np.bincount(member.train.y, member.train.weights, member.outputs)
        logits = np.log(counts + counts[counts > 0].min() / 2)
        *_, bias = module.parameters()
        bias.detach().copy_(torch.from_numpy(logits - logits.mean()))
    return module


def new_network(factory: Factory, member: Member) -> nn.Module:
    """What a second call of the function gives too was there before: it is the caller's."""
    with seeded(member.seed + 1, _CPU):
        other = factory(member)
    with seeded(member.seed, _CPU):
        module = factory(member)
        handed_out = {id(weight) for weight in other.parameters()}
        old = [name for name, weight in _trainable(module).items() if id(weight) in handed_out]
        _warn_of_a_fixed_start(module, other, old)
        # Only then, since a copy's closures would still call the original's layers.
        if _identities(module) & _identities(other):
            module = copied(module)
        module = module.cpu().float()
        if old:
            _restart(module, old)
        resting = [part for part in module.modules() if not part.training and _is_frozen(part)]
        if any(nn.parameter.is_lazy(tensor) for tensor in tensors_of(module).values()):
            module.eval()(torch.tensor(member.train.X[:2]))
    module.train()
    for part in resting:  # training mode would overwrite their batch-norm statistics
        part.eval()
    return module


def _trainable(module: nn.Module) -> dict[str, Tensor]:
    return {
        name: weight
        for name, weight in module.named_parameters()
        if weight.requires_grad and not nn.parameter.is_lazy(weight)
    }


def _is_frozen(module: nn.Module) -> bool:
    return {weight.requires_grad for weight in module.parameters()} == {False}


def _identities(module: nn.Module) -> set[int]:
    tensors = [*tensors_of(module).values(), *plain_tensors(module)]
    return {*map(id, module.modules()), *memory_of(tensors)}


def _restart(module: nn.Module, old: list[str]) -> None:
    """Draw those weights anew. Frozen ones, and those that the function has just made, stay."""
    with torch.no_grad():
        missed = redraw(module, dict(module.named_parameters()).keys() - old)
    if missed:
        raise BiasvarError(
            f"module hands out the same {missed[0]} each time, which may have been trained, and "
            "its layer has no reset_parameters. Build it inside the function. To keep its values, "
            "freeze it with requires_grad_(False); to fine-tune it, return a copy.deepcopy."
        )
    warnings.warn(
        "module hands out the same weights each time, so they start fresh. To keep them, freeze "
        "them; to fine-tune them, return a copy.deepcopy.",
        BiasvarWarning,
        stacklevel=2,
    )


def _warn_of_a_fixed_start(module: nn.Module, other: nn.Module, old: list[str]) -> None:
    """Weights that the function loads or copies are its recipe, but may have seen the test rows."""
    others = _trainable(other)
    for name, weight in _trainable(module).items():
        is_learnt = weight.ndim > 1 and bool((weight != weight.flatten()[:1]).any())
        if is_learnt and name not in old and name in others and torch.equal(weight, others[name]):
            warnings.warn(
                "Every fit goes on from the same first weights. If they were trained on these "
                f"rows, the loss is too low: let module draw them anew ({name}).",
                BiasvarWarning,
                stacklevel=2,
            )
            return
