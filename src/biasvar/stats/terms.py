"""The parts of a loss, as every study states them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from biasvar.arrays import Floats
from biasvar.stats.intervals import Estimate

NoiseKind = Literal["unknown", "ceiling", "repeats", "known"]


@dataclass(frozen=True, kw_only=True)
class Terms:
    """As in a `Decomposition`."""

    loss: Estimate
    variance: Estimate
    spread: Estimate
    bias_plus_noise: Estimate
    train_loss: Estimate | None = None
    bias: Estimate | None = None
    noise: Estimate | None = None
    noise_kind: NoiseKind = "unknown"


@dataclass(frozen=True, eq=False)
class RowTerms:
    """The terms of each scored row, whose means are those of the whole."""

    terms: dict[str, Floats]
    central: Floats
    """`(rows, outputs)`: the central prediction, as values or probabilities."""
