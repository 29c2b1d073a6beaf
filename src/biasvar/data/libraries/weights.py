"""Draw the weights of a torch module anew, without importing torch."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

# torch's attention and transformers have only the private one.
RESETS = ("reset_parameters", "_reset_parameters")


def redraw(module: Any, frozen: set[str]) -> list[str]:
    """All but the `frozen`, with gradients off. It names those that no layer knows how to draw."""
    is_lazy = sys.modules["torch"].nn.parameter.is_lazy
    weights = {name: w for name, w in module.named_parameters() if not is_lazy(w)}
    before = {name: weight.clone() for name, weight in weights.items()}
    for name in weights.keys() - frozen:
        weights[name].fill_(np.nan)  # to see which ones a reset reaches
    for prefix, layer in reversed(list(module.named_modules())):  # a block after its layers
        own = {name for name, _ in layer.named_parameters(prefix)}
        if not own or not own <= frozen:
            next((getattr(layer, name) for name in RESETS if hasattr(layer, name)), list)()
    missed = [name for name, weight in weights.items() if weight.isnan().any()]
    for name in weights.keys() & {*frozen, *missed}:
        weights[name].copy_(before[name])
    return missed
