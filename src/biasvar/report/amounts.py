"""A loss and its parts as text. Every summary and caption writes them with a `Writer`."""

from __future__ import annotations

import math
from dataclasses import dataclass

from biasvar.report import words
from biasvar.stats.intervals import Estimate
from biasvar.stats.losses import LossStyle


@dataclass(frozen=True)
class Writer:
    """Writes amounts in a loss's style."""

    style: LossStyle
    scale: float | None = None
    """Amounts get the decimals that give this three digits. By default each is its own scale."""

    @property
    def label(self) -> str:
        return words.inert(self.style.label, words.NAME)

    def term(self, term: str) -> str:
        name = term.replace("_plus_", " + ").replace("_", " ")
        return name.replace("bias", "bias²") if self.style.is_squared else name

    def amount(self, value: float) -> str:
        if self.style.is_rate:
            return f"{words.number(100 * value, 100 * max(self.scale or abs(value), 0.01))}%"
        return words.number(value, self.scale)

    def exact(self, value: float) -> str:
        """With all the digits that a user would give."""
        return f"{100 * value:g}%" if self.style.is_rate else f"{value:,g}"

    def interval(self, estimate: Estimate) -> str:
        alike = Writer(self.style, self.scale or abs(estimate.value) or abs(estimate.high))
        low, high = (alike.amount(end).removesuffix("%") for end in (estimate.low, estimate.high))
        return "" if low == high else f"({low} to {high})"

    def measured(self, estimate: Estimate) -> str:
        """Such as `6,441 (5,702 to 7,180)`."""
        return f"{self.amount(estimate.value)} {self.interval(estimate)}".rstrip()

    def phrase(self, loss: Estimate) -> str:
        """Such as `mean squared error is 6,441 (5,702 to 7,180), an RMSE of 80.3`."""
        text = f"{self.label} is {Writer(self.style).measured(loss.clipped())}"
        if self.style.is_squared and loss.value > 0:
            return f"{text}, an RMSE of {words.number(math.sqrt(loss.value))}"
        return text


ERROR_RATE = LossStyle("error rate", is_rate=True)  # shown beside any loss for classes
UP_TO_ONE = Writer(LossStyle("number"), scale=1)  # such as a correlation
