"""The members' rows on the device, in tensors of shape `(members, rows, ...)`."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from biasvar.nn.members import Part
from biasvar.nn.randomness import Stream

Batch = tuple[Tensor, Tensor, Tensor | None]
"""Inputs, targets and weights."""


class Batches:
    """One part for each member, of which a batch takes that member's number of `rows`."""

    def __init__(self, parts: Sequence[Part], rows: Sequence[int], device: torch.device) -> None:
        self.device, self.rows = device, list(rows)
        self.sizes = np.array([len(part.y) for part in parts])
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.X = self._joined([part.X for part in parts])
        self.y = self._joined([part.y for part in parts])
        self.weights = None
        if len(set(rows)) > 1 or any(part.weights is not None for part in parts):
            self.weights = self._joined(
                [np.ones(len(p.y), np.float32) if p.weights is None else p.weights for p in parts]
            )
        self._whole: Batch | None = None

    def whole(self) -> Batch:
        """All the rows. A smaller part is padded with its own, at weight 0."""
        if self._whole is None:
            places = np.arange(max(self.sizes)) % self.sizes[:, None]
            self._whole = self._take(self.starts[:, None] + places)
        x, y, weights = self._whole
        return x.clone(), y, weights  # a module may work on its input in place

    def epoch(self, steps: int, streams: Sequence[Stream]) -> Iterator[Batch]:
        if steps == 1:
            yield self.whole()
            return
        # The last batch is filled up from the first, so batch norm never meets a lone row.
        orders = [
            start + np.resize(stream.rng.permutation(size), (steps, self.rows[0]))
            for start, size, stream in zip(self.starts, self.sizes, streams, strict=True)
        ]
        yield from map(self._take, np.stack(orders, axis=1))

    def keep(self, members: Sequence[int]) -> None:
        self.starts, self.sizes = self.starts[members], self.sizes[members]
        self.rows, self._whole = [self.rows[member] for member in members], None

    def _joined(self, arrays: list[NDArray]) -> Tensor:
        return torch.from_numpy(np.concatenate(arrays)).to(self.device)

    def _take(self, indices: NDArray[np.intp]) -> Batch:
        flat = torch.from_numpy(indices.ravel()).to(self.device)

        def take(values: Tensor) -> Tensor:
            return values.index_select(0, flat).unflatten(0, indices.shape)

        weights = None if self.weights is None else take(self.weights)
        if weights is not None and min(self.rows) < indices.shape[1]:
            weights *= torch.from_numpy(np.arange(indices.shape[1]) < np.c_[self.rows]).to(
                self.device
            )
        return take(self.X), take(self.y), weights
