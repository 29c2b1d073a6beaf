"""Activations, checked once where they enter."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from biasvar.arrays import Rows
from biasvar.data.columns import check_groups
from biasvar.data.copies import joined
from biasvar.data.hashes import row_hashes
from biasvar.data.limits import MOST_COLUMNS, MOST_PROBE_RANK
from biasvar.errors import BiasvarError
from biasvar.probes.extraction import Activations
from biasvar.probes.ragged import TokenActivations, by_token

SKETCHED = 96  # of a row's activations, from all layers: enough to show which rows are close


@dataclass(frozen=True, eq=False)
class Vectors:
    X: NDArray
    """`(rows, layers, width)`"""
    lengths: Rows | None = None
    """Where the rows are tokens: how many each text has."""
    layers: tuple[int, ...] | None = None
    tokens: str | None = None

    @property
    def texts(self) -> Rows | None:
        """Each token's."""
        return None if self.lengths is None else np.arange(len(self.lengths)).repeat(self.lengths)

    def column(self, values: Any, name: str) -> Any:
        """With one value for each row."""
        return values if self.lengths is None else by_token(values, name, self.lengths)

    def units(self, groups: Any, sketched: NDArray) -> Rows | None:
        """What stays on one side of a split: each group, and each text with its copies."""
        groups = None if groups is None else check_groups(groups, len(self.X))
        if self.lengths is None:
            return groups
        hashes = np.add.reduceat(row_hashes(sketched[:, 0]), self.lengths.cumsum() - self.lengths)
        texts = pd.factorize(hashes)[0].repeat(self.lengths)
        return texts if groups is None else joined(texts, groups)


def check_vectors(given: Any, name: str, like: Vectors | None = None) -> Vectors:
    """One for each text, or for each token."""
    source = given if isinstance(given, (Activations, TokenActivations)) else Activations(0)
    if like and like.layers and source.layers not in (None, like.layers):
        raise BiasvarError(
            f"{name} holds the layers {source.layers}, but the probe's rows hold {like.layers}. "
            "Read both from the same layers."
        )
    shaped, lengths = like.X if like else None, None
    if isinstance(given, TokenActivations):
        given, lengths = given.vectors, given.lengths
    elif _is_ragged(given):
        parts = [check_activations(part, f"{name}: text {i}") for i, part in enumerate(given)]
        for i, part in enumerate(parts):
            check_activations(part, f"{name}: text {i}", parts[0])
        given, lengths = np.concatenate(parts), np.array([len(part) for part in parts])
    return Vectors(check_activations(given, name, shaped), lengths, source.layers, source.tokens)


def _is_ragged(given: Any) -> bool:
    """A list of equal matrices is `(rows, layers, width)`, and not one layer of tokens."""
    is_column = getattr(given, "dtype", None) == np.dtype(object) and given.ndim == 1
    if not (isinstance(given, (list, tuple)) or is_column):
        return False
    shapes = {tuple(getattr(part, "shape", ())) for part in given}
    axes = {len(shape) for shape in shapes}
    return axes == {3} or (axes == {2} and len(shapes) > 1)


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
