"""A vector for every token of every text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biasvar.errors import BiasvarError


class TokenActivations:
    """For each text, an array `(tokens, layers, width)`. Index it like a list or an array.

    Args:
        vectors: The tokens of all texts, one after another.
        lengths: How many of them each text has.
    """

    layers: tuple[int, ...] | None = None
    """The model's number for each layer, where 0 is the embedding."""
    tokens: str | None = None
    """Which tokens were read, as a sentence."""
    pieces: list[list[str]] | None = None
    """For each text, its tokens as text, to label them by."""

    def __init__(self, vectors: Any, lengths: Sequence[int] | NDArray) -> None:
        counts = np.asarray(lengths)
        if counts.ndim != 1 or counts.dtype.kind not in "iuf" or not counts.size:
            raise BiasvarError("lengths must hold a number of tokens for each text.")
        if (bad := np.flatnonzero(~(counts >= 1) | (counts % 1 != 0))).size:
            raise BiasvarError(
                f"Text {bad[0]} has {counts[bad[0]]:g} tokens. Give a whole number above 0."
            )
        if counts.sum() != len(vectors):
            raise BiasvarError(
                f"The texts have {counts.sum():,.0f} tokens in all, but there are "
                f"{len(vectors):,} vectors. They must match."
            )
        self.vectors, self.lengths = vectors, counts.astype(np.intp)
        self._starts = self.lengths.cumsum() - self.lengths

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, Integral):
            return self.vectors[self._starts[int(key)] :][: self.lengths[int(key)]]
        texts = np.arange(len(self))[key]
        lengths = self.lengths[texts]
        rows = np.arange(lengths.sum()) + np.repeat(
            self._starts[texts] + lengths - lengths.cumsum(), lengths
        )
        is_run = isinstance(key, slice) and key.step is None and len(rows)  # that needs no copy
        part = TokenActivations(
            self.vectors[slice(rows[0], rows[-1] + 1) if is_run else rows], lengths
        )
        part.layers, part.tokens = self.layers, self.tokens
        part.pieces = self.pieces and [self.pieces[i] for i in texts]
        return part

    def __repr__(self) -> str:
        return f"TokenActivations({len(self):,} texts, vectors of {tuple(self.vectors.shape)})"


def by_token(column: Any, name: str, lengths: NDArray) -> Any:
    """From a value for each text, a sequence for each text, or a value for each token."""
    if column is None or isinstance(column, str) or not hasattr(column, "__len__"):
        return column  # for the usual checks to refuse
    column = column.to_numpy() if hasattr(column, "to_numpy") else column
    if len(column) != len(lengths):
        if len(column) == lengths.sum():
            return column
        raise BiasvarError(
            f"{name} has {len(column):,} values, but there are {len(lengths):,} texts of "
            f"{lengths.sum():,} tokens. Give one for each text, or one for each token."
        )
    values: list[Any] = []
    for text, (own, length) in enumerate(zip(column, lengths, strict=True)):
        own = np.asarray(own, object)
        if own.size != 1 and own.shape != (length,):
            raise BiasvarError(
                f"Text {text} has {length:,} tokens, but {name} has {own.size:,} values for it. "
                "Give one for each of the tokens that the activations' `pieces` list."
            )
        values += np.broadcast_to(own.ravel(), length).tolist()
    return values
