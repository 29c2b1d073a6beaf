"""Activations, and the sets that a probe is carried to, checked once where they enter."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from biasvar.data.columns import check_groups, check_length
from biasvar.data.limits import MOST_COLUMNS, MOST_PROBE_RANK
from biasvar.errors import BiasvarError
from biasvar.probes.extraction import Activations

SKETCHED = 96  # of a row's activations, from all layers: enough to show which rows are close


def check_activations(given: Any, name: str, like: NDArray | None = None) -> NDArray:
    """`(rows, layers, width)` numbers, without a copy wherever they are an array already."""
    if hasattr(given, "detach"):  # a torch tensor, perhaps on a GPU or in bfloat16
        given = given.detach().cpu()
        given = given if given.element_size() > 2 else given.float()
    try:
        X = given.toarray() if sparse.issparse(given) else np.asarray(given)
        X = X if X.dtype.kind in "biuf" else X.astype(object).astype(float)
    except (TypeError, ValueError, RuntimeError) as error:
        raise BiasvarError(
            f"{name} must be one array of numbers ({str(error)[:80]}). For texts, call "
            "biasvar.probes.activations first."
        ) from None
    if X.ndim not in (2, 3) or not X.size:
        raise BiasvarError(
            f"{name} has shape {X.shape}. Give (rows, width) or (rows, layers, width)."
        )
    X = X[:, None] if X.ndim == 2 else X
    if like is not None and X.shape[1:] != like.shape[1:]:
        raise BiasvarError(
            f"{name} has {X.shape[1]} layers of width {X.shape[2]:,}, but the probe's rows have "
            f"{like.shape[1]} of width {like.shape[2]:,}. Read both from the same model and layers."
        )
    if like is None and (X.shape[2] > MOST_COLUMNS or min(len(X), X.shape[2]) > MOST_PROBE_RANK):
        raise BiasvarError(
            f"{name} has {len(X):,} rows of width {X.shape[2]:,}. The most is "
            f"{MOST_PROBE_RANK:,} for one of the two, and {MOST_COLUMNS:,} for the width. "
            "Use fewer rows or dimensions."
        )
    return X


def sketch(X: NDArray, name: str) -> NDArray:
    """`(rows, 1, numbers)`: a small stand-in, with rows equal or close where those of X are."""
    mix = np.random.default_rng(0).uniform(1, 2, X.shape[2])
    with np.errstate(all="ignore"):  # not BLAS, whose rounding depends on a row's place
        sums = np.einsum("rlc,c->rl", X, mix)
    if len(bad := np.argwhere(~np.isfinite(sums))):
        raise BiasvarError(
            f"{name} has NaN or infinity in {len(set(bad[:, 0])):,} rows, first in row {bad[0, 0]} "
            f"of layer {bad[0, 1]}. Drop those rows; if the model ran in float16, use bfloat16."
        )
    cells = X.shape[1] * X.shape[2]
    chosen = np.sort(np.random.default_rng(0).permutation(cells)[:SKETCHED])
    return np.column_stack([sums, X[:, chosen // X.shape[2], chosen % X.shape[2]]])[:, None]


@dataclass(frozen=True)
class Transfer:
    name: str
    X: NDArray
    labels: NDArray[np.intp]
    groups: NDArray[np.intp]


def check_transfer(
    sets: Any, like: NDArray, layers: Sequence[int] | None, classes: NDArray
) -> list[Transfer]:
    """`layers` are the numbers of those in `like`, where they are known."""
    sets = {} if sets is None else sets
    if not isinstance(sets, Mapping) or not all(
        isinstance(parts, (tuple, list)) and len(parts) in (2, 3) for parts in sets.values()
    ):
        raise BiasvarError(
            "transfer must name its sets: {'negated': (activations, y)}, or with groups as a third."
        )
    checked = []
    for name, (given, y, *groups) in sets.items():
        called = f"The transfer set {str(name)!r}"
        X = check_activations(given, called, like)
        if layers and isinstance(given, Activations) and given.layers not in (None, layers):
            raise BiasvarError(
                f"{called} holds the layers {given.layers}, but the probe's rows hold {layers}. "
                "Read both from the same layers."
            )
        sketch(X, called)
        labels = label_positions(check_length(y, f"{called}: y", len(X)), classes, called)
        units = check_groups(groups[0], len(X)) if groups else np.arange(len(X))
        checked.append(Transfer(str(name), X, labels, units))
    return checked


def label_positions(y: NDArray, classes: NDArray, called: str) -> NDArray[np.intp]:
    if y.size != len(y):
        raise BiasvarError(f"{called} has labels of shape {y.shape}. Give one column.")
    known = {label: at for at, label in enumerate(classes.tolist())}
    codes, labels = pd.factorize(y.ravel())
    if new := [label for label in labels.tolist() if label not in known]:
        raise BiasvarError(
            f"{called} has the label {new[0]!r}, but the probe's are "
            f"{', '.join(map(repr, list(known)[:10]))}. Use the same labels in both."
        )
    return np.array([known[label] for label in labels.tolist()], np.intp)[codes]
