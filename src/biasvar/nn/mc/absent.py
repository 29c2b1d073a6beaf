"""Why no dropout fired."""

from numbers import Real

import torch
from torch import nn

from biasvar.nn.mc import keras_layers
from biasvar.nn.mc.sites import parts_of
from biasvar.nn.mc.survey import Survey

OFFER = "Give a rate, such as inject=0.1, to add dropout before its layers."
HELD_OFF = (
    "with training=False whatever its mode, as tracing or exporting in eval mode leaves it. Give "
    "the module from before that, or call dropout with training=self.training."
)


def why_none_fired(name: str, module: nn.Module, survey: Survey, inject: float | None) -> str:
    offer = OFFER
    if inject or keras_layers.is_layer(module):
        offer = "Add dropout to it yourself: inject= works only on layers of torch's."
    rates = _rates(module)
    for part in parts_of(module):
        if hasattr(part, "running_mean") and not _is_torchs(part):
            return (
                f"No dropout fires in {name}. {type(part).__name__} has a running_mean, so it "
                "stays in eval mode, and any dropout that depends on its `training` is off: make "
                f"that a Dropout layer. If there is none: {offer[0].lower()}{offer[1:]}"
            )
    if survey.held_off:
        return f"{name} calls its dropout {HELD_OFF}"
    if any(isinstance(part, torch.jit.ScriptModule) for part in module.modules()):
        return (
            f"No dropout fires in {name}, which holds TorchScript. Tracing or freezing in eval "
            "mode switches dropout off for good. Give the module from before that, or from "
            "torch.jit.script; inject= needs one that is not TorchScript."
        )
    for place, (part, rate) in rates.items():
        if rate and isinstance(part, nn.RNNBase) and part.num_layers == 1:
            return (
                f"{name} has {place}={rate:g}, which acts only between recurrent layers, and "
                f"num_layers is 1. {offer}"
            )
    if places := [place for place, (_, rate) in rates.items() if rate]:
        if all(place.endswith("layerdrop") for place in places):
            return f"{name}'s only dropout is LayerDrop, which stays off. {offer}"
        return (
            f"{name} has dropout ({', '.join(places[:3])}{', ...' * (len(places) > 3)}), but its "
            f"forward pass never reaches it for these inputs. {offer}"
        )
    if rates or survey.at_zero:
        return f"All of {name}'s dropout has a rate of 0. {offer}"
    return f"{name} has no dropout layer, and its forward pass calls no dropout. {offer}"


def _is_torchs(part: nn.Module) -> bool:
    """One of torch's own layers, or a subclass of one."""
    kinds = (kind for kind in type(part).__mro__ if kind not in (nn.Module, nn.Sequential))
    return any(kind.__module__.startswith("torch.") for kind in kinds)


def _rates(module: nn.Module) -> dict[str, tuple[nn.Module, float]]:
    """Each attribute that is named like a rate of dropout, with its owner and its value."""
    names = {id(part): name for name, part in module.named_modules()}
    found = {}
    for part in parts_of(module):
        kind = type(part).__name__
        is_dropout = "drop" in kind.lower() or "stochasticdepth" in kind.lower()
        for key, value in vars(part).items():
            named = "drop" in key or (is_dropout and key in ("p", "rate", "prob"))
            if named and isinstance(value, Real) and not isinstance(value, bool):
                found[f"{names.get(id(part), kind)}.{key}".lstrip(".")] = part, float(value)
    return found
