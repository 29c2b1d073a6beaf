"""What a network's outputs stand for, and its labels in the same terms.

Labels are values, positions or names of classes, or one-hot rows; NaN, or -100 for a class, means
none. An estimator takes its own classes, and not their positions. A Hugging Face causal model's
labels are shifted as in its own loss. Without labels, `task="auto"` reads:

- `logits`, with two or more columns: classes, unless the model's `problem_type` is regression.
- A plain `(inputs, columns)` tensor, with two or more columns: classes, with a note. Give
  `task="regression"` for several targets.
- Anything else; of several tensors, the first: values.

Classes may come as logits, log-probabilities or probabilities. They are on the last axis, or on
axis 1 of an image. One column, a final sigmoid, or a multi-label model gives a no and a yes for
each output. Labels with an entry for each output make it values, unless all are 0 or 1.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from biasvar.arrays import Floats
from biasvar.errors import BiasvarError
from biasvar.nn.mc import keras_layers
from biasvar.nn.mc.survey import Survey
from biasvar.nn.stack import close

_VOCABULARY = 2_000  # with more outputs than this, float64 sums would cost as much as the passes
IGNORED = -100  # the label that torch's and Hugging Face's losses skip


@dataclass(frozen=True)
class Reading:
    classes: bool
    yes_or_no: bool
    """Each output is a question of its own."""
    probabilities: bool
    """The network has applied its sigmoid or softmax."""
    axis: int
    """Of the classes in the output."""
    dtype: torch.dtype
    notes: tuple[str, ...]

    @classmethod
    def of(cls, module: nn.Module, task: str, survey: Survey, labels: NDArray | None) -> Self:
        raw, output = survey.raw, survey.output
        problem = getattr(getattr(module, "config", None), "problem_type", None)
        logits = isinstance(raw, Mapping) and "logits" in raw
        axis = 1 if output.ndim > 3 and not keras_layers.is_layer(module) else -1  # of images
        columns = output.shape[axis] if output.ndim > 1 else 1
        sigmoid = survey.sigmoid
        squashed = sigmoid is not None and close(sigmoid.flatten(), output.flatten(), 0)
        each, binary, several = _forms(labels, output.ndim, axis, columns)
        classes, notes = task == "classification", []
        if task == "auto" and problem != "regression":
            table = isinstance(raw, Tensor | tuple) and output.ndim == 2
            classes = columns > 1 and (logits or table) if labels is None else binary or not each
            if classes and (not logits if labels is None else each and problem is None):
                read = f"{columns} outputs were" if columns > 1 else "output was"
                notes = [f"The {read} read as classes. If they are values, give task='regression'."]
        yes_or_no = squashed or columns == 1 or several or problem == "multi_label_classification"
        rounding = max(1e-5, torch.finfo(output.dtype).eps)
        normalized = (output >= 0).all() and (output.float().sum(axis) - 1).abs().max() <= rounding
        dtype = torch.float64 if columns <= _VOCABULARY else torch.float32
        probabilities = squashed if yes_or_no else bool(normalized)
        return cls(classes, yes_or_no, probabilities, axis, dtype, tuple(notes))

    def __call__(self, outputs: Tensor) -> Tensor:
        """From `(passes, *output)` to the values, or to probabilities with the classes last."""
        outputs = (outputs if outputs.is_cuda else outputs.cpu()).to(
            self.dtype
        )  # MPS lacks float64
        if not self.classes:
            return outputs
        if self.yes_or_no:
            outputs = outputs.squeeze(2) if outputs.ndim > 2 else outputs
            yes = outputs if self.probabilities else outputs.sigmoid()
            return torch.stack([1 - yes, yes], dim=-1)
        outputs = outputs.movedim(2, -1) if self.axis == 1 else outputs
        return F.normalize(outputs, p=1, dim=-1) if self.probabilities else outputs.softmax(-1)

    def targets(self, labels: NDArray, shape: Sequence[int], model: Any) -> Floats:
        """Values or positions of classes, or NaN for none, for outputs read into `shape`."""
        wanted = tuple(shape[:-1] if self.classes else shape)
        values = _numbers(labels, model, self.classes)
        if self.classes and not self.yes_or_no and values.ndim == len(shape):
            hot = np.moveaxis(values, self.axis, -1)
            if (
                hot.shape == tuple(shape)
                and np.isin(hot, (0, 1)).all()
                and (hot.sum(-1) == 1).all()
            ):
                values = hot.argmax(-1).astype(float)
        if [n for n in values.shape if n != 1] != [n for n in wanted if n != 1]:
            raise BiasvarError(
                f"The labels have shape {labels.shape}, and outputs that are read as "
                f"{'classes' if self.classes else 'values'} need {wanted}. Check the labels and "
                "task=, or give labels=False."
            )
        values = values.reshape(wanted)
        if self.classes:
            values[values == IGNORED] = np.nan
            if (bad := ~(np.isnan(values) | np.isin(values, np.arange(shape[-1])))).any():
                raise BiasvarError(
                    f"A label is {values[bad][0]:g}, and the network's classes are 0 to "
                    f"{shape[-1] - 1}. Give those, or {IGNORED} for no label; for values, give "
                    "task='regression'."
                )
        return values


def _forms(labels: NDArray | None, ndim: int, axis: int, columns: int) -> tuple[bool, bool, bool]:
    """Whether there is a label for each output, all are 0 or 1, and they are not just one-hot."""
    if labels is None or (columns > 1 and (labels.ndim != ndim or labels.shape[axis] != columns)):
        return False, False, False
    binary = bool((np.isin(labels, (0, 1, IGNORED)) | pd.isna(labels)).all())
    return True, binary, binary and columns > 1 and bool(((labels == 1).sum(axis) != 1).any())


def class_names(model: Any) -> tuple[str, ...] | None:
    named = getattr(getattr(model, "config", None), "id2label", None)
    labels = [named[i] for i in sorted(named)] if named else getattr(model, "classes_", None)
    return None if labels is None else tuple(map(str, labels))


def predicts_next_token(model: Any) -> bool:
    """Hugging Face's causal models take labels that are not yet shifted."""
    generates = hasattr(model, "can_generate") and model.can_generate()
    return generates and not model.config.is_encoder_decoder


def _is_one_hot(labels: NDArray, classes: int) -> bool:
    is_table = labels.dtype.kind in "biuf" and labels.ndim == 2 and labels.shape[1] == classes > 1
    return bool(is_table and np.isin(labels, (0, 1)).all() and (labels.sum(1) == 1).all())


def _numbers(labels: NDArray, model: Any, classes: bool) -> Floats:
    known = getattr(model, "classes_", None)
    if known is None and classes and isinstance(labels.flat[0], str):
        known = class_names(model)
    if known is not None and classes and not _is_one_hot(labels, len(known)):
        flat = pd.Index(labels.ravel())
        codes = pd.Index(known).get_indexer(flat)
        if (unknown := (codes < 0) & flat.notna() & (flat != IGNORED)).any():
            raise BiasvarError(
                f"The label {flat[unknown].tolist()[0]!r:.40} is none of the model's classes, "
                f"{np.asarray(known).tolist()!r:.100}. Give those."
            )
        return np.where(codes < 0, np.nan, codes).reshape(labels.shape)
    try:
        values = np.where(pd.isna(labels), np.nan, labels).astype(float)
    except (TypeError, ValueError):
        raise BiasvarError(
            f"The labels are not numbers (the first is {str(labels.flat[0])!r:.40}), and the "
            "network names no classes. Give values, or the position of each class from 0."
        ) from None
    if np.isinf(values).any():
        raise BiasvarError("A label is infinite. Give NaN where there is none.")
    return values
