"""What a user's own code predicts, from whichever library, as values, probabilities or labels."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Final

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, softmax

from biasvar.arrays import Floats

RAW: Final = "raw"  # an output: whatever the model gave, with a line for each row
ROUNDING = 1e-5  # by which a probability may stray past 0 or 1


def as_array(given: Any) -> NDArray:
    """Of tensors of any type and device, lists of them, and Hugging Face's outputs."""
    for name in ("logits", "predictions"):
        inner = given.get(name) if isinstance(given, Mapping) else getattr(given, name, None)
        if inner is not None:
            return as_array(inner)
    if hasattr(given, "detach"):
        given = given.detach().cpu()
        return (given.double() if given.is_floating_point() else given).numpy()
    if isinstance(given, (list, tuple)) and given and hasattr(given[0], "detach"):
        given = list(map(as_array, given))
    array = np.asarray(given)
    if array.dtype.hasobject and array.ndim:
        return np.array(array.tolist())
    return array if array.dtype.kind in "biuUSO" else array.astype(float)


def by_row(given: Any, rows: int) -> NDArray:
    """`(rows, columns)`, also from a list of batches."""
    if isinstance(given, (list, tuple)) and len(given) != rows:
        batches = [np.atleast_1d(as_array(batch)) for batch in given]
        given = np.concatenate(batches) if sum(map(len, batches)) == rows else given
    if (array := as_array(given)).shape[:1] != (rows,) or array.dtype.hasobject:
        what = f"have shape {array.shape}" if array.ndim else f"are a {type(given).__name__}"
        raise ValueError(f"its predictions {what}, but it was asked for {rows:,} rows")
    return array.reshape(rows, -1)


def output_of(raw: NDArray, y: NDArray, classes: NDArray) -> str:
    """What `(rows, columns)` are, for a target that may be classes. `y` is its place in those."""
    if raw.shape[1] > 1:
        return "probabilities"
    if raw.dtype.kind not in "fiu" or (_positions(raw, classes) >= 0).all():
        return "labels"
    if not (raw % 1).any() and not (len(classes) == 2 and _are_probabilities(raw)):
        return "labels"  # of another numbering, which is then refused
    if len(classes) > 2:
        return "values"
    if classes.dtype.kind not in "fiub" or _are_probabilities(raw):
        return "probabilities"
    # A regression on two numbers overshoots them a little, where logits pay them no heed.
    as_share = (raw[:, 0] - classes[0]) / np.ptp(classes.astype(float))
    is_regression = np.mean((as_share - y) ** 2) < np.mean((expit(raw[:, 0]) - y) ** 2)
    return "values" if is_regression else "probabilities"


def as_output(raw: NDArray, output: str, classes: NDArray | None, logits: bool = False) -> NDArray:
    """As `Fitted.predict` gives them. `classes` are as in `Dataset.model_classes`.

    `logits` says that they are those, even if they all happen to lie from 0 to 1.
    """
    if output == RAW:
        return raw
    if classes is None:
        return raw.astype(float)
    if classes.ndim == 2:
        chances = _each(raw, logits)
        return (chances > 0.5).astype(float) if output == "labels" else chances
    chances = _probabilities(raw, classes, logits)
    return chances.argmax(axis=1)[:, None] if output == "labels" else chances


def _each(raw: NDArray, logits: bool) -> Floats:
    """Probabilities that need not add up."""
    return expit(raw) if logits or not _are_probabilities(raw) else np.clip(raw, 0, 1) * 1.0


def _probabilities(raw: NDArray, classes: NDArray, logits: bool) -> Floats:
    if raw.shape[1] == 1 and ((positions := _positions(raw, classes)) >= 0).all():
        return np.eye(len(classes))[positions]
    if raw.dtype.kind not in "fiub" or (
        raw.shape[1] == 1 and (len(classes) > 2 or _are_codes(raw))
    ):
        strange, (first, *_, last) = (
            raw[_positions(raw, classes) < 0][0, 0].item(),
            classes.tolist(),
        )
        raise ValueError(
            f"it predicted {strange!r}, but the classes of y are {first!r} to {last!r}. Predict "
            "those, or for a quantity use loss='squared'"
        )
    if np.isnan(raw := raw.astype(float)).any():
        raise ValueError("it predicted NaN")
    if raw.shape[1] == 1:
        return np.hstack([1 - (second := _each(raw, logits)), second])
    is_sum = not logits and _are_probabilities(raw) and (raw.sum(axis=1) > 0).all()
    raw = np.maximum(raw, 0) if is_sum else raw
    if raw.shape[1] != len(classes):  # a network may have outputs for classes that y lacks
        if classes.dtype.kind not in "iuf" or not np.isin(classes, np.arange(raw.shape[1])).all():
            raise ValueError(
                f"it gave {raw.shape[1]} columns, but y has {len(classes)} classes, each of which "
                "needs one, in sorted order"
            )
        raw = raw[:, classes.astype(int)] + 1e-300
    return raw / raw.sum(axis=1, keepdims=True) if is_sum else softmax(raw, axis=1)


def _are_probabilities(raw: NDArray) -> bool:
    return bool(raw.min() >= -ROUNDING and raw.max() <= 1 + ROUNDING)


def _are_codes(raw: NDArray) -> bool:
    return not (_are_probabilities(raw) or (raw % 1).any())


def are_logits(raw: NDArray) -> bool:
    return raw.dtype.kind == "f" and not np.isnan(raw).any() and not _are_probabilities(raw)


def are_labels(raw: NDArray, classes: NDArray | None) -> bool:
    """For sure: a column of 0.0 and 1.0 may be the probabilities of two classes."""
    if classes is None or classes.ndim > 1 or raw.shape[1] > 1:
        return False
    return raw.dtype.kind != "f" or len(classes) > 2


def _positions(raw: NDArray, classes: NDArray) -> NDArray[np.intp]:
    """Of the first column among the classes, or -1."""
    as_type = float if raw.dtype.kind in "fiub" and classes.dtype.kind in "fiub" else str
    return pd.Index(classes.astype(as_type)).get_indexer(raw[:, 0].astype(as_type))
