"""What happens to a training set before a network sees it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn


@dataclass(frozen=True, eq=False)
class Scaler:
    """Subtracts `centre` and divides by `deviation`. The default changes nothing."""

    centre: NDArray[np.float64] | float = 0.0
    deviation: NDArray[np.float64] | float = 1.0

    @classmethod
    def of(cls, values: NDArray, weights: NDArray) -> Self:
        """Weighted moments of each column of a table, or of all the values of images."""
        shares = weights / weights.sum()

        def average(values: NDArray) -> NDArray:
            return shares @ (
                values if values.ndim == 2 else values.reshape(len(values), -1).mean(1)
            )

        centre = average(values)
        deviation = np.sqrt(average((values - centre) ** 2))
        constant = deviation <= 1e-12 * np.abs(centre)  # only rounding is left
        return cls(centre, np.where(constant, 1.0, deviation))

    def apply(self, values: NDArray) -> NDArray:
        return np.ascontiguousarray((values - self.centre) / self.deviation)

    def undo(self, values: NDArray) -> NDArray:
        return values * self.deviation + self.centre


class Unscale(nn.Module):
    """`Scaler.undo` as a last layer."""

    def __init__(self, scaler: Scaler, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.scaler, self.shape = scaler, shape

    def forward(self, outputs: Tensor) -> Tensor:
        values = outputs.reshape(len(outputs), -1).double()
        values = values * torch.tensor(self.scaler.deviation) + torch.tensor(self.scaler.centre)
        return values.reshape(-1, *self.shape)


def merge_copies(X: NDArray, y: NDArray, weights: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Each distinct row once, in a fixed order, with the sum of its copies' weights.

    Full-batch training then depends only on the weighted set: a weight of 2 is exactly two
    copies, the order of the rows doesn't matter, and a bootstrap sample is a third smaller.
    """
    rows = np.ascontiguousarray(np.column_stack([X.reshape(len(X), -1), y]))
    keys = rows.view(np.dtype((np.void, rows.strides[0]))).ravel()
    _, first, copy_of = np.unique(keys, return_index=True, return_inverse=True)
    return X[first], y[first], np.bincount(copy_of, weights)
