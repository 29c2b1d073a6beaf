"""The parts of a loss, as every study states them."""

from __future__ import annotations

from dataclasses import dataclass, replace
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

    def scaled(self, factor: float) -> Terms:
        terms = {name: term for name, term in vars(self).items() if isinstance(term, Estimate)}
        return replace(self, **{name: term.scaled(factor) for name, term in terms.items()})  # type: ignore[arg-type]

    def moved(self, factor: float) -> Terms:
        """Scaled by a factor that is itself in doubt: each interval also keeps what it held."""
        spans = {
            name: Estimate(new.value, min(new.low, old.low), max(new.high, old.high))
            for name, old in vars(self).items()
            if isinstance(old, Estimate)
            for new in [old.scaled(factor)]
        }
        return replace(self, **spans)  # type: ignore[arg-type]

    def within(self, most: float) -> Terms:
        """Each from 0 to `most`, and still adding up. Only a variance can be negative."""
        terms = {name: term for name, term in vars(self).items() if isinstance(term, Estimate)}
        kept = {
            name: term.clipped(-most if name == "variance" else 0, most)
            for name, term in terms.items()
        }
        if self.loss.value > most:  # it was carried there
            rest = kept["bias_plus_noise"]
            value = most - kept["variance"].value
            kept["bias_plus_noise"] = Estimate(value, min(rest.low, value), max(rest.high, value))
        return replace(self, **kept)  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class RowTerms:
    """The terms of each scored row, whose means are those of the whole."""

    terms: dict[str, Floats]
    central: Floats
    """`(rows, outputs)`: the central prediction, as values or probabilities."""
