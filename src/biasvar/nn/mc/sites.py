"""Make every dropout in a network fire, and nothing else that training mode would switch on.

- Dropout layers, `F.dropout`, dropout inside attention and recurrent layers, stochastic depth,
  masks drawn by hand: fire: 14 sites in DistilBERT, 37 in GPT-2.
- `torch.compile`, `torch.jit.script`, Lightning, Keras 3 on torch: fire. `inject` doesn't reach
  into TorchScript or Keras.
- `nn.TransformerEncoder` in eval mode: fires; the fused path that skips dropout is not taken.
- Batch norm and spectral norm: use their stored statistics, so a batch of one works.
- LayerDrop, SpecAugment and Keras's augmentation: stay off.
- Anything else that training mode changes: stays on, and the result warns of it.
- Traced, frozen or exported in eval mode: refused: that fixes dropout off.
- No dropout, a rate of 0 as in Llama, or dropout that is never reached: refused, with the cause.
  `inject=0.1` adds dropout before each layer of weights but the first.
"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from biasvar.nn.mc import keras_layers

# The attributes of layers that update statistics in training mode: batch and instance norm, also
# where written by hand, and the two forms of spectral norm.
_STATISTICS = ("running_mean", "n_power_iterations", "weight_u")
# Training-only tricks of Hugging Face models, as attributes of a module or of its config.
_SWITCHED_OFF = ("layerdrop", "apply_spec_augment", "gradient_checkpointing", "jitter_noise")


def parts_of(module: nn.Module) -> list[nn.Module]:
    """The module and all within it. Keras keeps some of its layers where torch doesn't look."""
    layers = (part for layer in keras_layers.within(module) for part in layer.modules())
    return list({id(part): part for part in (*module.modules(), *layers)}.values())


@contextmanager
def in_eval_mode(module: nn.Module) -> Iterator[None]:
    """Afterwards, every submodule has the mode and the buffers that it had before."""
    with ExitStack() as undo:
        # Compiled code hides its dropout. Nothing is compiled before dynamo is imported.
        if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
            undo.enter_context(torch.compiler.set_stance("force_eager"))
        for part in parts_of(module):
            _set_mode(part, False, undo)
            for name, buffer in part.named_buffers(recurse=False):
                undo.callback(_put_back, part, name, buffer, buffer.clone())
        keras_layers.follow_modes(module, undo)
        yield


def _set_mode(part: nn.Module, training: bool, undo: ExitStack) -> None:
    """Not by `eval()`, which some layers use to rewrite their weights."""
    if "training" in (own := vars(part)):  # far quicker than a module's `setattr`
        undo.callback(own.__setitem__, "training", own["training"])
        own["training"] = training
    elif hasattr(part, "training"):  # TorchScript, unless it is frozen
        undo.callback(setattr, part, "training", part.training)
        part.training = training


def _put_back(part: nn.Module, name: str, buffer: Tensor, values: Tensor) -> None:
    setattr(part, name, buffer)
    if not torch.equal(buffer, values):
        buffer.detach().copy_(values)


class DropoutOn:
    """Calling it gives training mode, as far as dropout needs it. Use it inside `in_eval_mode`.

    Switching on the dropout layers alone is not enough: attention and recurrent layers, and
    `F.dropout(x, p, self.training)`, read their owner's mode, and in eval mode a transformer
    layer takes a fused path that skips its dropout layers.
    """

    def __init__(self, module: nn.Module, inject: float | None) -> None:
        self.module, self.inject = module, inject
        self.parts = [part for part in parts_of(module) if not _stays_off(part)]
        holders = (one for part in self.parts for one in (part, getattr(part, "config", None)))
        self.tricks = [
            (holder, name)
            for holder in holders
            for name in _SWITCHED_OFF
            if getattr(holder, "__dict__", {}).get(name)
        ]

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with ExitStack() as undo:
            for part in self.parts:
                _set_mode(part, True, undo)
            for holder, name in self.tricks:
                undo.callback(setattr, holder, name, value := getattr(holder, name))
                setattr(holder, name, type(value)(0))
            if self.inject is not None:
                _inject(self.module, self.inject, undo)
            yield


def _stays_off(part: nn.Module) -> bool:
    if isinstance(part, nn.RReLU):  # its noise is not dropout
        return True
    return keras_layers.stays_off(part) or any(hasattr(part, name) for name in _STATISTICS)


def _inject(module: nn.Module, rate: float, undo: ExitStack) -> None:
    """Dropout before each layer of weights but the first, which reads the raw input."""
    layers = [
        part
        for part in module.modules()
        if not isinstance(part, torch.jit.ScriptModule)  # which takes no hooks
        and (
            any(p.ndim > 1 for p in part.parameters(recurse=False))
            or hasattr(part, "parametrizations")
        )
    ]
    first: list[nn.Module] = []

    def drop(layer: nn.Module, args: tuple) -> tuple | None:
        first[:] = first or [layer]
        if (layer is first[0] and len(layers) > 1) or not args:
            return None
        if not (isinstance(args[0], Tensor) and args[0].is_floating_point()):
            return None
        return F.dropout(args[0], rate), *args[1:]

    for layer in layers:
        if layer is not module or len(layers) == 1:
            undo.callback(layer.register_forward_pre_hook(drop).remove)
