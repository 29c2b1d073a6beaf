"""MC dropout: how far a network's outputs move when its dropout stays on."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from biasvar.arrays import Floats
from biasvar.errors import BiasvarError
from biasvar.nn.estimators import NeuralClassifier, NeuralRegressor
from biasvar.nn.mc.absent import OFFER
from biasvar.nn.mc.batches import Batches
from biasvar.nn.mc.calls import home_of
from biasvar.nn.mc.network import Network, WithDropout, joined, unwrapped
from biasvar.nn.mc.passes import summarize
from biasvar.nn.mc.quality import assess
from biasvar.nn.mc.reading import class_names, predicts_next_token
from biasvar.nn.mc.sites import in_eval_mode
from biasvar.nn.randomness import seeded
from biasvar.nn.settings import number
from biasvar.results.dropout import DropoutUncertainty
from biasvar.studies.options import check_count
from biasvar.studies.study import describe_run

Model = nn.Module | NeuralRegressor | NeuralClassifier


def mc_dropout(
    module: Model,
    inputs: Any,
    labels: Any = None,
    *,
    passes: int = 50,
    task: Literal["auto", "regression", "classification"] = "auto",
    inject: float | None = None,
    ensemble: Iterable[Model] | None = None,
    seed: int = 0,
) -> DropoutUncertainty:
    """Run a network many times with its dropout on, and measure how the passes disagree.

    With labels, also measure whether the passes are better than the single ordinary pass. The
    mutual information is `H(mean p) - mean H(p)`. Batch norm uses its stored statistics. The
    module, its modes and the global random state are left as they were.

    Args:
        module: Any PyTorch module, or a fitted `NeuralRegressor` or `NeuralClassifier`.
        inputs: A tensor or array, a tuple of arguments, or a mapping of keywords, of any size. Or
            a `DataLoader`, a `Dataset` or an iterator of batches, which may hold the labels.
        labels: One for each input, if the batches have none. `False` reads none from them.
        passes: How many dropout masks to try; at least 2.
        task: `"auto"` goes by the labels, or else reads `logits`, or a plain table of two or more
            columns, as classes.
        inject: A rate of dropout to add before each layer of weights but the first.
        ensemble: Two or more trained networks, to be judged on the labels beside the passes.
        seed: Seeds the masks.
    """
    passes, seed = check_count(passes, "passes", 0), check_count(seed, "seed", 0)
    if passes < 2:
        raise BiasvarError(
            f"passes is {passes}, and a variance needs at least 2. Give more, such as passes=50; "
            "a model without dropout also needs inject=."
        )
    if task not in ("auto", "regression", "classification"):
        raise BiasvarError(f"task is {task!r}. Give 'auto', 'regression' or 'classification'.")
    if inject is not None:
        inject = number("inject", inject, zero=False, below=1)
    model = unwrapped(module, "module")
    batches = Batches(model, inputs, labels)
    network = WithDropout(model, task, batches, passes, inject, seed)
    members = [Network(one, task, batches) for one in _members(ensemble, model)]

    with torch.no_grad(), seeded(seed, home_of(network.module)[0]), ExitStack() as undo:
        for one in (*members, network):
            undo.enter_context(in_eval_mode(one.module))
        for batch in batches:
            if members and not batches.labels:
                raise BiasvarError("An ensemble is judged on labels. Give labels= too.")
            taken = [one.take(batch) for one in (*members, network)]
            _check_alike([rows and rows.outputs for _, rows in taken])
            for one, call in zip((*members, network), taken, strict=True):
                one.add(*call)
        outputs = [member.finish()["single"] for member in members]
        fields: dict[str, Any] = network.finish()
    if not (fields["variance"] > 0).any():
        raise BiasvarError(
            f"Dropout fires in {network.name}, but doesn't move its output for these inputs. "
            + OFFER
        )

    classes, names, given = network.reading.classes, class_names(model), {}
    if batches.labels:
        targets = _targets(network, fields["single"].shape)
        methods = {"passes": fields} | _combined(outputs, fields["single"], classes)
        quality = assess(fields["single"], methods, targets, network.axis, classes)
        fields |= {"labels": targets, "quality": quality, "members": len(members)}
    if labels is not None:
        given["labels"] = "False" if labels is False else "labels"
    if members:
        given["ensemble"] = "ensemble"
    warnings = [*batches.warnings, *(text for one in (network, *members) for text in one.warnings)]
    if inject:
        warnings.insert(
            0,
            f"Dropout of rate {inject:g} was injected. The network was not trained with it, so the "
            "spread ranks the inputs, and its size follows from that rate.",
        )
    options = {"passes": passes, "task": network.task, "inject": inject}
    run = describe_run(
        "mc_dropout",
        model=network.name,
        rows=len(fields["single"]),
        classes=names if classes and len(names or ()) == fields["mean"].shape[-1] else None,
        seed=seed,
        options=given | {k: repr(v) for k, v in options.items() if v not in (None, "auto")},
    )
    return DropoutUncertainty(
        run=replace(run, versions=run.versions | {"torch": str(torch.__version__)}),
        warnings=tuple(dict.fromkeys(warnings)),
        notes=(*network.reading.notes, *batches.notes),
        task="classification" if classes else "regression",
        passes=passes,
        sites=network.sites,
        injected=inject,
        **fields,
    )


def _members(ensemble: Any, model: Any) -> list[Any]:
    if ensemble is None:
        return []
    is_list = isinstance(ensemble, Iterable) and not isinstance(ensemble, nn.Sequential)
    members = [
        unwrapped(one, f"ensemble[{i}]") for i, one in enumerate(ensemble if is_list else ())
    ]
    if len(members) < 2:
        raise BiasvarError("ensemble needs a list of at least 2 trained networks.")
    for i, member in enumerate(members):
        own, wanted = class_names(member), class_names(model)
        if own and wanted and own != wanted:
            raise BiasvarError(
                f"ensemble[{i}] has the classes {own!r:.80}, and the module {wanted!r:.80}. Give "
                "networks with the same classes, in the same order."
            )
    return members


def _check_alike(sizes: list) -> None:
    """Those of each member's outputs, and last the module's; `None` where not yet known."""
    for i, size in enumerate(sizes[:-1]):
        if size and sizes[-1] and size != sizes[-1]:
            raise BiasvarError(
                f"ensemble[{i}] gives outputs of size {size}, and the module {sizes[-1]}. Give "
                "networks for the same task."
            )


def _targets(network: Network, shape: tuple[int, ...]) -> Floats:
    labels = joined(network.batches.labels, network.axis)
    targets = network.reading.targets(labels, shape, network.model)
    if targets.ndim == 2 and predicts_next_token(network.model):
        targets = np.pad(targets[:, 1:], [(0, 0), (0, 1)], constant_values=np.nan)
    return targets


def _combined(outputs: list[NDArray], single: NDArray, classes: bool) -> dict[str, dict]:
    """The members as if they were passes."""
    _check_alike([output.shape for output in (*outputs, single)])
    draws = (torch.from_numpy(output)[None] for output in outputs)
    return {"ensemble": summarize(draws, torch.from_numpy(single), classes)} if outputs else {}
