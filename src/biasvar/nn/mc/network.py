"""One network's way through the batches: block by block, with only its results kept."""

from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from biasvar.errors import BiasvarError
from biasvar.nn.estimators import NeuralClassifier, NeuralRegressor
from biasvar.nn.mc import absent
from biasvar.nn.mc.batches import Batches, check_count
from biasvar.nn.mc.calls import Call, home_of
from biasvar.nn.mc.passes import Sampler, summarize
from biasvar.nn.mc.reading import Reading
from biasvar.nn.mc.rows import MOST_BYTES, Blocks, Rows
from biasvar.nn.mc.sites import DropoutOn
from biasvar.nn.mc.survey import Survey
from biasvar.nn.randomness import Stream, seeded
from biasvar.nn.stack import close

_WRAPPERS = (nn.DataParallel, nn.parallel.DistributedDataParallel)
_NO_FORWARD = ("_forward_unimplemented", "LightningModule.forward")


def unwrapped(model: Any, role: str) -> Any:
    """The network itself, if it is one."""
    model = getattr(model, "_orig_mod", model)  # from inside `torch.compile`
    if isinstance(model, _WRAPPERS):
        return unwrapped(model.module, role)
    name = type(model).__name__
    if isinstance(model, NeuralRegressor | NeuralClassifier):
        if not hasattr(model, "module_"):
            raise BiasvarError(f"{role} is a {name} that is not fitted. Call fit first.")
    elif not isinstance(model, nn.Module):
        raise BiasvarError(
            f"{role} is a {name}. Give a torch.nn.Module (for Keras, set KERAS_BACKEND=torch "
            "before importing it), or a fitted NeuralRegressor or NeuralClassifier."
        )
    elif not hasattr(model, "forward") or getattr(model.forward, "__qualname__", "") in _NO_FORWARD:
        raise BiasvarError(f"{name} has no forward method. Add one, or give the network inside it.")
    return model


class Network:
    """The ordinary pass alone, as for a member of an ensemble. Use it inside `in_eval_mode`."""

    def __init__(self, model: Any, task: str, batches: Batches) -> None:
        self.model, self.name, self.batches = model, type(model).__name__, batches
        self.module: nn.Module = model if isinstance(model, nn.Module) else model.module_
        self.task = task
        if self.module is not model:
            self.task = "classification" if isinstance(model, NeuralClassifier) else "regression"
        self.blocks = Blocks(nullcontext, 1)
        self.reading: Reading
        self.axis = 0
        """Of the inputs in the outputs."""
        self.results: list[dict[str, NDArray]] = []
        self.warnings: dict[str, None] = {}

    def take(self, inputs: Any) -> tuple[Call, Rows | None]:
        module = self.module
        if module is not self.model:
            module, inputs = self.model.as_module(
                inputs.detach().cpu().numpy() if isinstance(inputs, Tensor) else inputs
            )
        call = Call.of(module, inputs)
        rows = self.blocks.rows_of(call)
        if rows and self.batches.labels and not self.batches.is_stream:
            check_count(self.batches.labels[0], rows.count(call), rows.output_axis)
        return call, rows

    def add(self, call: Call, rows: Rows | None) -> None:
        for block in self.blocks.add(call, rows):
            self._run(*block)

    def finish(self) -> dict[str, NDArray]:
        for block in self.blocks.rest():
            self._run(*block)
        names = list(self.results[0])
        return {n: joined([result.pop(n) for result in self.results], self.axis) for n in names}

    def _run(self, call: Call, rows: Rows | None) -> None:
        try:
            single = Survey(
                call
            )  # it silences dropout that ignores the mode, and has no fused path
        except (BiasvarError, torch.cuda.OutOfMemoryError):
            raise
        except (TypeError, ValueError, RuntimeError, IndexError) as error:
            raise BiasvarError(self._why_failed(call, error)) from error
        self._check(single.output, "")
        if single.is_random:
            self.warnings[
                f"{self.name} draws at random in eval mode too, so its ordinary pass is one draw."
            ] = None
        if not self.results:
            self._begin(single, rows)
        self.results.append(self._results(call, rows, single.output))

    def _why_failed(self, call: Call, error: Exception) -> str:
        fix = "Give inputs of the shape and type that it was trained on."
        if isinstance(error, TypeError):
            fix = (
                "A tuple or list is given to forward as its arguments, and a mapping as its "
                "keywords. Give only those, with any labels as labels=, or as the last item or the "
                "'labels' of each batch. For a list of batches, give iter(batches)."
            )
        cause = str(error)[:200].rstrip(".")
        return f"{self.name} failed on its inputs ({call.described()}): {cause}. {fix}"

    def _results(self, call: Call, rows: Rows | None, output: Tensor) -> dict[str, NDArray]:
        return {"single": self.reading(output[None])[0].cpu().numpy()}

    def _begin(self, single: Survey, rows: Rows | None) -> None:
        """Settle how to read the outputs, and refuse bad labels before any long work."""
        self.axis = rows.output_axis if rows else 0
        labels = self.batches.labels
        first = labels[0] if labels else None
        if labels and len({part.shape[1:] for part in labels}) == 1:
            first = np.concatenate(labels)
        self.reading = Reading.of(self.module, self.task, single, first)
        if labels:
            shape = list(self.reading(single.output[None]).shape[1:])
            shape[self.axis] = labels[0].shape[min(self.axis, labels[0].ndim - 1)]
            # Labels for each token of a whole loader may be longer than its first batch.
            if self.batches.given is None or not self.batches.is_stream or len(shape) <= 2:
                self.reading.targets(labels[0], shape, self.model)

    def _check(self, values: Tensor, when: str) -> None:
        if not values.isfinite().all():
            raise BiasvarError(
                f"{self.name} gives NaN or infinity{when}. Check the inputs and its weights."
            )


class WithDropout(Network):
    """The passes with dropout on, too."""

    def __init__(
        self, model: Any, task: str, batches: Batches, passes: int, inject: float | None, seed: int
    ) -> None:
        super().__init__(model, task, batches)
        self.inject = inject
        self.dropout_on = DropoutOn(self.module, inject)
        self.blocks = Blocks(self.dropout_on, passes)
        self.sample = Sampler(passes, Stream(seed, home_of(self.module)[0]))
        self.sites = 0
        self.surveyed: tuple[list, Survey] | None = None

    def _results(self, call: Call, rows: Rows | None, output: Tensor) -> dict[str, NDArray]:
        # Each block has a seed of its own, as a loader may draw from the global generators too.
        with seeded(self.sample.stream.next_seed(), call.device), self.dropout_on():
            survey = self._survey(call, rows, output)
            if self.sites:
                draws = map(self.reading, self.sample(call, rows, survey))
                results = summarize(draws, self.reading(output[None])[0], self.reading.classes)
        if not self.sites:
            raise BiasvarError(absent.why_none_fired(self.name, self.module, survey, self.inject))
        self._check(torch.from_numpy(results["mean"]), " with its dropout on")
        return results

    def _survey(self, call: Call, rows: Rows | None, output: Tensor) -> Survey:
        shapes = [x.shape for x in (*call.leaves, output) if isinstance(x, Tensor)]
        if self.surveyed and self.surveyed[0] == shapes:
            return self.surveyed[1]
        survey = Survey(call)
        self.surveyed, self.sites = (shapes, survey), max(self.sites, survey.sites or survey.noise)
        same = close(survey.output, output, max(1e-3, 8 * torch.finfo(output.dtype).eps))
        doubts = {
            "In training mode this network does something besides dropout of a known form, and "
            "the passes hold it.": survey.noise or not (same or survey.by_hand),
            f"Some of this network's dropout is called {absent.HELD_OFF}": survey.held_off,
            "This network holds traced TorchScript, where any dropout keeps the mode that it was "
            "traced in.": any(
                isinstance(part, torch.jit.TracedModule) for part in self.module.modules()
            ),
            "The inputs could not be run apart from each other, so each batch ran whole. If time "
            "or memory is short, give a DataLoader with smaller batches.": rows is None
            and max(survey.before + survey.after) > MOST_BYTES,
        }
        self.warnings |= {doubt: None for doubt, holds in doubts.items() if holds}
        return survey


def joined(parts: list[NDArray], axis: int) -> NDArray:
    """Batches that were padded to different lengths are filled up with NaN, or with False."""
    parts = [np.moveaxis(part, min(axis, part.ndim - 1), 0) for part in parts]
    if len(parts) > 1:
        if len({part.ndim for part in parts}) > 1:
            raise BiasvarError(
                "The batches give outputs or labels with different numbers of axes. Check for a "
                "squeeze() that drops the axis of a batch of one."
            )
        shape = np.max([part.shape[1:] for part in parts], axis=0)
        for i, part in enumerate(parts):
            if (lacking := shape - part.shape[1:]).any():
                is_flag = part.dtype == bool
                parts[i] = np.pad(
                    part.astype(float) if part.dtype.kind in "iu" else part,
                    [(0, 0), *((0, n) for n in lacking)],
                    constant_values=False if is_flag else np.nan,
                )
    whole = np.concatenate(parts) if len(parts) > 1 else parts[0]
    return np.moveaxis(whole, 0, min(axis, whole.ndim - 1))
