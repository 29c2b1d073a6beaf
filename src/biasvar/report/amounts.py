"""A loss and its parts as text. Every summary and caption writes them with a `Writer`.

A model's whole loss is written as its score, where it has a scorer. Parts and gains are amounts.
"""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace
from typing import Any

from biasvar.report import words
from biasvar.stats.intervals import Estimate
from biasvar.stats.losses import LossStyle

SHORT_NAME = 8  # characters that leave a grid room for its other columns


@dataclass(frozen=True)
class Writer:
    """Writes amounts in a loss's style."""

    style: LossStyle
    scale: float | None = None
    """Amounts get the decimals that give this three digits. By default each is its own scale."""

    @property
    def label(self) -> str:
        return words.inert(self.style.label, words.NAME)

    @property
    def has_scorer(self) -> bool:
        return self.style.score_label is not None

    @property
    def rises(self) -> bool:
        """Whether a higher score is better. An error is written without its scorer's minus."""
        return self.has_scorer and not self.style.is_error

    @property
    def is_shortfall(self) -> bool:
        """Whether the score is another number than the loss."""
        return self.rises or self.style.perfect != 0

    @property
    def name(self) -> str:
        """That of the score, or else of the loss. It follows "the", so Cohen's kappa is `kappa`."""
        score = re.sub(r"^[A-Z]\w+'s ", "", self.style.score_label or "")
        return words.inert(score or self.style.label, words.NAME)

    @property
    def noun(self) -> str:
        """For after "the": such as `AUC`, or without a scorer `loss`."""
        return self.name if self.has_scorer else "loss"

    @property
    def heading(self) -> str:
        """The same, for a column."""
        if len(self.noun) <= SHORT_NAME:
            return self.noun
        return "score" if self.rises else "error" if self.is_shortfall else "loss"

    @property
    def best(self) -> str:
        return "highest" if self.rises else "lowest"

    def finer(self, loss: float) -> Writer:
        """With enough decimals for that loss too, which may be far smaller."""
        return replace(self, scale=loss) if 0 < loss < (self.scale or 0) else self

    def of_rows(self) -> Writer:
        """For some rows' part in the loss, which under a scorer is not their own score."""
        if not self.has_scorer:
            return self
        style = replace(self.style, label=f"part in {self.label}", score_label=None, perfect=0.0)
        return replace(self, style=style)

    def term(self, term: str) -> str:
        name = term.replace("_plus_", " + ").replace("_", " ").replace("removable", "bias")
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

    def read(self, loss: Any) -> Any:
        """The number that people read for a loss, or for each in an array."""
        return self.style.perfect - loss if self.rises else loss - self.style.perfect

    def score(self, loss: float) -> str:
        """That number, with the decimals that the loss would get."""
        loss = max(loss, 0)
        return Writer(self.style, self.scale or loss).amount(self.read(loss))

    def scored(self, loss: Estimate, score: Estimate | None = None) -> str:
        """With its interval. A result's `score` also holds the error of the perfect score."""
        if not self.is_shortfall:
            return self.measured(loss)
        if score is not None:
            loss = Estimate(*(self.style.perfect - v for v in (score.value, score.high, score.low)))
        shown = Estimate(self.read(loss.value), *sorted(map(self.read, (loss.low, loss.high))))
        return Writer(self.style, self.scale or loss.value).measured(shown)

    def target(self, loss: float) -> str:
        return self.exact(float(f"{self.read(loss):z.12f}") if self.is_shortfall else loss)

    def change(self, share: Estimate, loss: float, *, is_forecast: bool = False) -> str:
        """Such as `lowers your loss by 22% (11 to 33)`, for a change that ends at that loss."""
        fall, lowers = words.percent_of(share), "should lower" if is_forecast else "lowers"
        if self.rises:
            verbs = ("should raise", "lower") if is_forecast else ("raises", "lowers")
            rise = f"{verbs[0]} the {self.name} to {self.score(loss)}"
            return f"{rise} and {verbs[1]} your loss by {fall}"
        reached = f", for a new {self.name} of {self.score(loss)}" * self.has_scorer
        return f"{lowers} your loss by {fall}{reached}"

    def phrase(self, loss: Estimate, score: Estimate | None = None) -> str:
        """Such as `mean squared error is 6,441 (5,702 to 7,180), an RMSE of 80.3`."""
        text = f"{self.name} is {Writer(self.style).scored(loss.clipped(), score)}"
        if self.style.is_squared and loss.value > 0:
            return f"{text}, an RMSE of {words.number(math.sqrt(loss.value))}"
        return text


ERROR_RATE = LossStyle("error rate", is_rate=True)  # shown beside any loss for classes
UP_TO_ONE = Writer(LossStyle("number"), scale=1)  # such as a correlation
