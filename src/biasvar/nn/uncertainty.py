"""MC dropout: how far a network's outputs move when its dropout stays on."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from biasvar.errors import BiasvarError
from biasvar.nn.estimators import NeuralClassifier, NeuralRegressor
from biasvar.nn.passes import Call, main_output, sample
from biasvar.nn.randomness import seeded
from biasvar.nn.settings import number
from biasvar.nn.sites import Survey, dropout_on, in_eval_mode
from biasvar.nn.stack import close
from biasvar.results.dropout import CONFIDENT, STEADY, DropoutUncertainty
from biasvar.studies.options import check_count
from biasvar.studies.study import describe_run

_OFFER = "Give a rate, such as inject=0.1, to add dropout before its layers."
_VOCABULARY = 2_000  # with more outputs than this, float64 sums would cost as much as the passes

Reading = Callable[[Tensor], Tensor]
"""From `(passes, *output)` to the values, or to probabilities with the classes last."""


def mc_dropout(
    module: nn.Module | NeuralRegressor | NeuralClassifier,
    inputs: Any,
    *,
    passes: int = 50,
    task: Literal["auto", "regression", "classification"] = "auto",
    inject: float | None = None,
    seed: int = 0,
) -> DropoutUncertainty:
    """Run a network many times with its dropout on, and measure how the passes disagree.

    The mutual information is `H(mean p) - mean H(p)`. Batch norm uses its stored statistics. The
    module, its modes and the global random state are left as they were.

    Args:
        module: Any PyTorch module, or a fitted `NeuralRegressor` or `NeuralClassifier`.
        inputs: A tensor or array, a tuple of arguments, or a mapping of keywords.
        passes: How many dropout masks to try; at least 2.
        task: `"auto"` reads `logits`, or a plain table of two or more columns, as classes.
        inject: A rate of dropout to add before each layer of weights but the first.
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
    module = getattr(module, "_orig_mod", module)  # from inside `torch.compile`
    name, labels = type(module).__name__, _labels(module)
    if isinstance(module, NeuralRegressor | NeuralClassifier):
        task = "classification" if isinstance(module, NeuralClassifier) else "regression"
        module, inputs = module.as_module(inputs)
    if not isinstance(module, nn.Module) or isinstance(module, torch.jit.ScriptModule):
        raise BiasvarError(
            f"module is a {name}. Give a torch.nn.Module that is not compiled to TorchScript, or "
            "a fitted NeuralRegressor or NeuralClassifier."
        )

    call, survey = Call.of(module, inputs), Survey()
    with torch.no_grad(), in_eval_mode(module), seeded(seed, call.device):
        with Survey():  # silences dropout that ignores the mode, and avoids fused paths
            raw = call.raw()
        single = main_output(raw)
        if not single.isfinite().all():
            raise BiasvarError(f"{name} gives NaN or infinity. Check the inputs and its weights.")
        with dropout_on(module, inject):
            with survey:
                quiet = call()
            if not survey.sites:
                fix = "Add a dropout layer to it." if inject else _OFFER
                raise BiasvarError(f"{name} has no dropout with a rate above 0. {fix}")
            classes, read, notes = _reading(module, raw, task, survey, quiet)
            draws = map(read, sample(call, passes, seed, survey, quiet))
            fields = _summarize(draws, read(single[None])[0], classes)
    if not fields["variance"].any():
        raise BiasvarError(
            f"Dropout fires in {name}, but doesn't move its output for these inputs. {_OFFER}"
        )

    warnings = []
    if inject:
        warnings.append(
            f"Dropout of rate {inject:g} was injected. The network was not trained with it, so the "
            "spread ranks the inputs, and its size follows from that rate."
        )
    if survey.silenced and not close(quiet, single, max(1e-3, 8 * torch.finfo(quiet.dtype).eps)):
        warnings.append(
            "In training mode this network does something besides dropout, and the passes hold it."
        )
    options = {"passes": passes, "task": task, "inject": inject}
    run = describe_run(
        "mc_dropout",
        model=name,
        rows=len(single),
        classes=labels if classes and len(labels or ()) == fields["mean"].shape[-1] else None,
        seed=seed,
        options={k: repr(v) for k, v in options.items() if v not in (None, "auto")},
    )
    return DropoutUncertainty(
        run=replace(run, versions=run.versions | {"torch": str(torch.__version__)}),
        warnings=tuple(warnings),
        notes=notes,
        task="classification" if classes else "regression",
        passes=passes,
        sites=survey.sites,
        injected=inject,
        **fields,
    )


def _labels(module: Any) -> tuple[str, ...] | None:
    named = getattr(getattr(module, "config", None), "id2label", None)
    labels = [named[i] for i in sorted(named)] if named else getattr(module, "classes_", None)
    return None if labels is None else tuple(map(str, labels))


def _reading(
    module: nn.Module, raw: Any, task: str, survey: Survey, output: Tensor
) -> tuple[bool, Reading, tuple[str, ...]]:
    """Whether the output stands for classes, how to read it, and what the user should know."""
    problem = getattr(getattr(module, "config", None), "problem_type", None)
    logits = isinstance(raw, Mapping) and "logits" in raw
    columns = output.shape[-1] if output.ndim > 1 else 1
    squashed = survey.sigmoid is not None and close(survey.sigmoid.flatten(), output.flatten(), 0)
    notes: tuple[str, ...] = ()
    if task == "auto":
        table = isinstance(raw, Tensor | tuple) and output.ndim == 2
        classes = problem != "regression" and columns > 1 and (logits or table)
        if classes and not logits:
            notes = (
                f"The {columns} outputs were read as classes. If they are values, give "
                "task='regression'.",
            )
    else:
        classes = task == "classification"
    dtype = torch.float64 if columns <= _VOCABULARY else torch.float32
    axis = 2 if output.ndim > 3 else -1  # images have their classes first; 0 is the passes
    sums = output.float().sum(1 if output.ndim > 3 else -1)
    rounding = max(1e-5, torch.finfo(output.dtype).eps)
    normalized = (output >= 0).all() and (sums - 1).abs().max() <= rounding

    def read(outputs: Tensor) -> Tensor:
        outputs = (outputs if outputs.is_cuda else outputs.cpu()).to(dtype)  # MPS lacks float64
        if not classes:
            return outputs
        if squashed or columns == 1 or problem == "multi_label_classification":
            # Each output is a question of its own, with the answers no and yes.
            outputs = outputs.squeeze(2) if outputs.ndim > 2 else outputs
            yes = outputs if squashed else outputs.sigmoid()
            return torch.stack([1 - yes, yes], dim=-1)
        outputs = outputs.movedim(axis, -1)
        return F.normalize(outputs, p=1, dim=-1) if normalized else outputs.softmax(-1)

    return classes, read, notes


def _summarize(draws: Iterator[Tensor], single: Tensor, classes: bool) -> dict[str, Any]:
    """Running sums over the passes, so that memory doesn't grow with their number."""
    passes, first = 0, None
    total, squares = torch.zeros_like(single), torch.zeros_like(single)
    entropies: Any = 0
    votes: Any = 0
    chosen = single.argmax(-1)
    for values in draws:
        if classes:
            entropies += _entropy(values).sum(0)
            votes += (values.argmax(-1) == chosen).sum(0)
        # Sums around the first pass keep their digits where the spread is small beside the mean.
        first = values[0].clone() if first is None else first
        moves = values - first
        total += moves.sum(0)
        squares += moves.square_().sum(0)
        passes += len(values)
    assert first is not None
    mean = first + total / passes
    variance = (squares - total.square() / passes).clamp_(min=0) / (passes - 1)
    fields = {"mean": mean, "variance": variance, "single": single}
    if classes:
        entropy = _entropy(mean.clamp_(min=0))
        fields |= {
            "entropy": entropy,
            "mutual_information": (entropy - entropies / passes).clamp_(min=0),
            "confidence": single.amax(-1),
            "agreement": votes.double() / passes,
        }
        fields["unstable"] = (fields["confidence"] >= CONFIDENT) & (fields["agreement"] <= STEADY)
    return {name: values.cpu().numpy() for name, values in fields.items()}


def _entropy(p: Tensor) -> Tensor:
    return -p.clamp(min=torch.finfo(p.dtype).tiny).log_().mul_(p).sum(-1)
