"""Watch one pass through a network: what it draws at random, and how large its tensors are."""

import random
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode  # torch has no public form

from biasvar.nn.mc.calls import Call, main_output
from biasvar.nn.mc.masks import is_supplied

aten = torch.ops.aten
# Where each kind of dropout takes its rate: the position, and the keyword.
_ATTENTION: dict[Any, tuple[int, str]] = {
    F.scaled_dot_product_attention: (4, "dropout_p"),
    aten.scaled_dot_product_attention.default: (4, "dropout_p"),
    F.multi_head_attention_forward: (10, "dropout_p"),
}
_RATES = _ATTENTION | dict.fromkeys(
    (
        *(F.dropout, F.dropout1d, F.dropout2d, F.dropout3d),
        *(F.alpha_dropout, F.feature_alpha_dropout),
        *(torch.dropout, torch.dropout_, torch.feature_dropout, torch.alpha_dropout),
        *(aten.dropout.default, aten.dropout_.default, aten.feature_dropout.default),
    ),
    (1, "p"),
)
_RECURRENT = (torch.lstm, torch.gru, torch.rnn_tanh, torch.rnn_relu)
# What dropout that is written by hand, and stochastic depth, draw their masks with.
_DRAWS = {torch.bernoulli, Tensor.bernoulli, Tensor.bernoulli_}
_DRAWS |= {torch.rand, torch.rand_like, Tensor.uniform_}
_NOISE = {torch.randn, torch.randn_like, torch.normal, Tensor.normal_, torch.multinomial}
_NOISE |= {torch.randint, torch.randint_like, torch.randperm, Tensor.random_}


class Survey(torch.overrides.TorchFunctionMode):
    """One pass, in the module's present mode, with the rate of each known dropout set to 0."""

    def __init__(self, call: Call) -> None:
        super().__init__()
        self.sites = 0
        self.supplied = 0
        """The sites whose masks `Masks` supplies. The others draw inside a kernel."""
        self.by_hand = 0
        """The sites that fired all the same, having no rate to set."""
        self.noise = 0
        """Random draws that are no known form of dropout."""
        self.held_off = 0
        """Calls of dropout with a rate above 0 and `training=False`."""
        self.at_zero = 0
        """Calls of dropout with a rate of 0."""
        self.draws: list[int] = []
        """How many values each site, or noise, acts on."""
        self.before: list[int] = [0]
        self.after: list[int] = [0]
        """The bytes of each tensor made before, and from, the first site: a measure of work."""
        self.sigmoid: Tensor | None = None
        """The latest result of a sigmoid."""

        parts = list(call.module.modules())
        # LayerDrop is off, but draws a number for each layer all the same.
        holders = (*parts, getattr(call.module, "config", None))
        self._layerdrop = any("layerdrop" in getattr(one, "__dict__", ()) for one in holders)
        state = _other_generators()
        with ExitStack() as stack:
            if any(isinstance(part, torch.jit.ScriptModule) for part in parts):
                stack.enter_context(_InsideScripts(self))
            with self:
                self.raw = call.raw()
        self.output = main_output(self.raw)
        self.unseen = state != _other_generators() and not self._layerdrop
        """Whether it drew from Python's or NumPy's generator, as stochastic depth may."""
        self.noise += self.unseen

    @property
    def is_random(self) -> bool:
        return bool(self.by_hand or self.noise)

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
            on = args[2] if len(args) > 2 and func not in _ATTENTION else kwargs.get("train", True)
            if self._fires(rate, kwargs.get("training", on), 1, [*args, *kwargs.values()]):
                self.supplied += is_supplied(func, args, kwargs)
        elif func in _RECURRENT:
            position = 5 if isinstance(args[3], bool) else 6  # a packed sequence takes one more
            layers, rate, training = args[position - 1 : position + 2]
            self._fires(rate, training, layers - 1, given)
            given[position] = 0.0
        counted, result = self.by_hand, func(*given, **kwargs)
        tensor = result[0] if isinstance(result, tuple) and result else result
        if isinstance(tensor, Tensor):
            if func in _DRAWS and counted == self.by_hand and (tensor.ndim or not self._layerdrop):
                self.drawn_by_hand(tensor)
            elif func in _NOISE:
                self.noise += 1
                self.draws.append(tensor.numel())
            elif func in (torch.sigmoid, Tensor.sigmoid, aten.sigmoid.default):
                self.sigmoid = tensor
            weight = args and isinstance(args[0], nn.Parameter)  # such as its transpose
            size = 0 if weight else tensor.numel() * tensor.element_size()
            (self.after if self.sites else self.before).append(max(size, _scores(func, args)))
        return result

    def _fires(self, rate: float, training: bool, sites: int, arguments: list) -> bool:
        if rate == 0:
            self.at_zero += 1
        elif not training:
            self.held_off += sites
        else:
            self.sites += sites
            self.draws.append(next(x for x in arguments if isinstance(x, Tensor)).numel())
        return rate > 0 and training

    def drawn_by_hand(self, mask: Tensor) -> None:
        self.sites += 1
        self.by_hand += 1
        self.draws.append(mask.numel())


class _InsideScripts(TorchDispatchMode):
    """TorchScript calls no Python functions, but its kernels can be seen."""

    MASKS = (aten.bernoulli, aten.bernoulli_, aten.native_dropout, aten.rand, aten.rand_like)

    def __init__(self, survey: Survey) -> None:
        super().__init__()
        self.survey = survey

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        with torch._C.DisableTorchFunction():
            result = func(*args, **(kwargs or {}))
            if func.overloadpacket in self.MASKS:
                self.survey.drawn_by_hand(result[0] if isinstance(result, tuple) else result)
            elif func.overloadpacket is aten.sigmoid:
                self.survey.sigmoid = result
        return result


def _other_generators() -> tuple:
    _, key, position, *_ = np.random.get_state()  # noqa: NPY002
    return random.getstate(), np.asarray(key).tobytes(), position


def _scores(func: Callable, args: tuple) -> int:
    """The bytes of the table of queries by keys that attention makes inside itself."""
    if func is F.scaled_dot_product_attention and len(args) > 1:
        return 4 * args[0].shape[:-1].numel() * args[1].shape[-2]
    if func is F.multi_head_attention_forward:
        return 4 * args[0].shape[:-1].numel() * len(args[1]) * args[4]
    return 0
