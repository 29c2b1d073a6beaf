"""The settings that most training loops have, by their common spellings, and steps along each.

Prefixes such as `n_`, `num_train_`, `max_` and `module__` don't matter.

- `epochs`, `steps`, `iterations`: three times, or a third.
- `lr`, `learning_rate`: the same. Larger steps count as `train_longer`.
- `dropout`, `p_drop`: 0.5 and 0.2; or else twice, or a third.
- `weight_decay`, `wd`, `l2`: 0.01 and 0.3; or else ten times, or a tenth.
- `width`, `channels`, `filters`, `units`, `hidden_size`: twice.
- `depth`, `layers`, `blocks`: half as many again.
- `augment=False`: `True`.

For an overfitted network, the mean of five seeds is measured too, from one more run. Under squared
and Brier loss five win 1.6 times what two do. Under any other, the stated gain is that of two.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from biasvar.data.features import words_of
from biasvar.data.libraries import adapter_for
from biasvar.data.recipe import Recipe
from biasvar.models.knobs import Knob, Site, Step, is_number

FILLERS = {"n", "num", "nb", "number", "of", "max", "total", "train", "training", "base", "initial"}
SPELLINGS = {
    # Among changes of one kind, the earlier is tried first.
    "dropout": "dropout, dropout_rate, dropout_p, dropout_prob, dropout_probability, drop, "
    "dropout_ratio, drop_rate, drop_prob, p_drop, p_dropout, hidden_dropout, hidden_dropout_prob",
    "augment": "augment, augmentation, use_augmentation, data_augmentation",
    "epochs": "epochs, epoch, steps, iterations, iters, iter, updates",
    "decay": "weight_decay, weightdecay, wd, l2, l2_reg, l2_penalty, l2_lambda",
    "rate": "lr, learning_rate, learn_rate, learning_rate_init, init_lr, peak_lr",
    "width": "width, channels, filters, units, neurons, hidden, hidden_size, hidden_sizes, "
    "hidden_dim, hidden_dims, hidden_units, hidden_channels, hidden_features, hidden_layer_sizes, "
    "layer_sizes, d_model",
    "depth": "depth, layers, hidden_layers, blocks",
}
ROLES = {name: role for role, names in SPELLINGS.items() for name in names.split(", ")}
KNOBS = {
    "epochs": Knob("", (0.35,), (3,), whole=True, looser_kind="train_longer"),
    "rate": Knob("", (0.3,), (3,), looser_kind="train_longer"),  # it goes further in its epochs
    "dropout": Knob("", (2,), (0.3,), most=0.7, starts=(0.5, 0.2), stiffer_kind="dropout"),
    "decay": Knob("", (10,), (0.1,), starts=(0.01, 0.3)),
    "width": Knob("", (), (2,), whole=True),
    "depth": Knob("", (), (1.5,), whole=True),
}


def role_of(name: str) -> str | None:
    """Such as `epochs` for `num_train_epochs` or `module__nEpochs`."""
    own = name.rpartition("__")[2]
    short = "_".join(word for word in words_of(own) if word not in FILLERS)
    return ROLES.get(own.lower()) or ROLES.get(short)


def usual_settings(model: Any) -> dict[str, str]:
    """The role of each of its parameters that has one."""
    given = adapter_for(model).parameters() if hasattr(model, "get_params") else {}
    return {name: role for name in given if (role := role_of(name))}


def is_network(model: Any) -> bool:
    """Whether it is a recipe, or has a setting that only networks have."""
    if isinstance(model, Recipe):
        return True
    names = usual_settings(model)
    return any("epoch" in name.lower() or role == "dropout" for name, role in names.items())


def by_usual_names(site: Site) -> Iterator[Step]:
    names = usual_settings(site.model)
    for role in SPELLINGS:
        for name in (name for name in names if names[name] == role):
            yield from _steps(site, name, role)


def _steps(site: Site, name: str, role: str) -> Iterator[Step]:
    value = site[name]
    if role == "augment":
        yield from [("regularize", {name: True})] * (value is False)
    elif isinstance(value, (list, tuple)):
        if value and role in ("width", "depth") and all(type(size) is int for size in value):
            yield "add_capacity", {name: type(value)(2 * size for size in value)}
    elif is_number(value):
        knob = KNOBS[role]
        is_whole = knob.whole and not (role == "width" and isinstance(value, float))
        yield from replace(knob, name=name, whole=is_whole)(site)


def words_for(kind: str, settings: Mapping[str, Any]) -> str | None:
    """Where the words for that kind of remedy would mislead."""
    roles = set(map(role_of, settings))
    if roles == {"rate"} and kind in ("train_longer", "regularize"):
        return f"Take {'larger' if kind == 'train_longer' else 'smaller'} steps"
    if kind == "train_longer" and roles & {"width", "depth"}:
        return "Train longer, with more capacity"
    return None
