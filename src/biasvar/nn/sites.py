"""Make every dropout in a network fire, and nothing else that training mode would switch on."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from biasvar.nn.randomness import takes_own_mask

# The attributes of layers that update statistics in training mode: batch and instance norm, also
# where written by hand, and the two forms of spectral norm.
_STATISTICS = ("running_mean", "n_power_iterations", "weight_u")
# Training-only tricks of Hugging Face models, as attributes of a module or of its config.
_SWITCHED_OFF = ("layerdrop", "apply_spec_augment", "gradient_checkpointing", "jitter_noise")

# Where each kind of dropout takes its rate: the position, and the keyword.
_RATES: dict[Any, tuple[int, str]] = {
    **dict.fromkeys((F.dropout, F.dropout1d, F.dropout2d, F.dropout3d), (1, "p")),
    **dict.fromkeys((F.alpha_dropout, F.feature_alpha_dropout), (1, "p")),
    **dict.fromkeys((torch.dropout, torch.dropout_, torch.feature_dropout), (1, "p")),
    F.scaled_dot_product_attention: (4, "dropout_p"),
    F.multi_head_attention_forward: (10, "dropout_p"),
}
_RECURRENT = (torch.lstm, torch.gru, torch.rnn_tanh, torch.rnn_relu)
# What dropout that is written by hand, and stochastic depth, draw their masks with.
_DRAWS = (torch.bernoulli, Tensor.bernoulli, Tensor.bernoulli_, torch.rand, torch.rand_like)


@contextmanager
def in_eval_mode(module: nn.Module) -> Iterator[None]:
    """Afterwards, every submodule has the mode and the buffers that it had before."""
    with ExitStack() as undo:
        for part in module.modules():
            undo.callback(setattr, part, "training", part.training)
            part.training = False  # not `eval()`, which some layers use to rewrite their weights
            for name, buffer in part.named_buffers(recurse=False):
                undo.callback(_put_back, part, name, buffer, buffer.clone())
        yield


def _put_back(part: nn.Module, name: str, buffer: Tensor, values: Tensor) -> None:
    setattr(part, name, buffer)
    if not torch.equal(buffer, values):
        buffer.detach().copy_(values)


@contextmanager
def dropout_on(module: nn.Module, inject: float | None) -> Iterator[None]:
    """Training mode, as far as dropout needs it. Use it inside `in_eval_mode`.

    Switching on the dropout layers alone is not enough: attention and recurrent layers, and
    `F.dropout(x, p, self.training)`, read their owner's mode, and in eval mode a transformer
    layer takes a fused path that skips its dropout layers.
    """
    with ExitStack() as undo:
        for part in module.modules():
            if isinstance(part, nn.RReLU) or any(hasattr(part, name) for name in _STATISTICS):
                continue  # RReLU's noise is not dropout
            part.training = True
            for holder in (part, getattr(part, "config", None)):
                for name in _SWITCHED_OFF:
                    if value := getattr(holder, "__dict__", {}).get(name):
                        undo.callback(setattr, holder, name, value)
                        setattr(holder, name, type(value)(0))
        if inject is not None:
            _inject(module, inject, undo)
        yield


def _inject(module: nn.Module, rate: float, undo: ExitStack) -> None:
    """Dropout before each layer of weights but the first, which reads the raw input."""
    layers = [
        part
        for part in module.modules()
        if any(p.ndim > 1 for p in part.parameters(recurse=False))
        or hasattr(part, "parametrizations")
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


class Survey(torch.overrides.TorchFunctionMode):
    """Watches one pass in training mode: counts the dropout sites, and sets their rates to 0."""

    def __init__(self) -> None:
        super().__init__()
        self.sites = 0
        self.masked = 0
        """The sites whose masks `OwnMasks` supplies. The others draw inside a kernel."""
        self.silenced = True
        """Whether every site was kept from firing. Those written by hand can't be."""
        self.before: list[int] = [0]
        self.after: list[int] = [0]
        """The bytes of each tensor made before, and from, the first site: a measure of work."""
        self.sigmoid: Tensor | None = None
        """The latest result of a sigmoid."""

    def __torch_function__(
        self, func: Callable, types: Any, args: tuple = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        given, kwargs = list(args), dict(kwargs or {})
        if func in _RATES:
            position, keyword = _RATES[func]
            if position < len(given):
                rate, given[position] = given[position], 0.0
            else:
                rate, kwargs[keyword] = kwargs.get(keyword, 0), 0.0
            if rate > 0 and kwargs.get("training", True):
                self.sites += 1
                self.masked += takes_own_mask(func, args)
        elif func in _RECURRENT:
            position = 5 if isinstance(args[3], bool) else 6  # a packed sequence takes one more
            layers, rate, training = args[position - 1 : position + 2]
            self.sites += (layers - 1) * (rate > 0 and training)
            given[position] = 0.0
        result = func(*given, **kwargs)
        tensor = result[0] if isinstance(result, tuple) and result else result
        if isinstance(tensor, Tensor):
            if func in _DRAWS and tensor.ndim > 0:
                self.sites += 1
                self.silenced = False
            elif func in (torch.sigmoid, Tensor.sigmoid):
                self.sigmoid = tensor
            weight = args and isinstance(args[0], nn.Parameter)  # such as its transpose
            size = 0 if weight else tensor.numel() * tensor.element_size()
            (self.after if self.sites else self.before).append(max(size, _scores(func, args)))
        return result


def _scores(func: Callable, args: tuple) -> int:
    """The bytes of the table of queries by keys that attention makes inside itself."""
    if func is F.scaled_dot_product_attention and len(args) > 1:
        return 4 * args[0].shape[:-1].numel() * args[1].shape[-2]
    if func is F.multi_head_attention_forward:
        return 4 * args[0].shape[:-1].numel() * len(args[1]) * args[4]
    return 0
