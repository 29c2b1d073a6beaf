"""A whole and the terms that add up to it: as the summary's bar, and as a figure."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from biasvar.report import canvas, words
from biasvar.report.amounts import Writer
from biasvar.report.summary import GREEN, Mark, Part
from biasvar.stats.intervals import Estimate
from biasvar.stats.losses import LossStyle

NEAR, CUT_AT = 1.6, 0.9  # a constant's loss further off would leave the parts too little room
MEANINGS = {
    "variance": "changes with each refit",
    "bias": "the same miss each time",
    "removable": "shown to be removable",
    "shift": "the tested rows are different",
    "unexplained": "noise, or bias that nothing we tried removes",
    "noise": "no model can remove it",
    "bias_plus_noise": "the same in every refit",
    "data": "which rows were drawn",
    "labels": "noise in their labels",
    "seed": "the learner's own luck",
    "interaction": "these acting together",
}


@dataclass(frozen=True)
class Whole:
    total: Estimate
    terms: Mapping[str, Estimate]
    style: LossStyle
    noun: str = "loss"
    heading: str = "loss"
    """The whole's name in the caption, and above its bar."""
    constant: float | None = None
    """The loss of the best constant."""
    target: float | None = None

    @property
    def mark(self) -> Mark | None:
        if self.constant is None or self.total.value <= 0:
            return None
        if (times := self.constant / self.total.value) > NEAR:
            return Mark(
                CUT_AT, 1, True, f"best constant: {words.number(times, digits=2)} times the loss"
            )
        return Mark(1 / max(times, 1), min(times, 1), False, "best constant")

    def parts(self) -> list[Part]:
        values = np.array([term.value for term in self.terms.values()])
        write, lengths = Writer(self.style, values.sum()), np.maximum(values, 0)
        exact = 100 * values / (values.sum() or 1)
        percents = np.floor(exact)  # round so that they add up to 100
        percents[np.argsort(percents - exact)[: round(np.nansum(exact - percents))]] += 1
        return [
            Part(
                term=name,
                name=write.term(name),
                value=write.amount(term.value),
                interval=write.interval(term),
                percent=f"{percents[i]:z.0f}%",
                length=float(lengths[i] / (lengths.sum() or 1)),
                meaning=MEANINGS[name],
            )
            for i, (name, term) in enumerate(self.terms.items())
        ]

    def draw(self, ax: canvas.Axes) -> str:
        """The whole as a stacked bar, and below it each part with its interval."""
        parts, total = self.parts(), Writer(self.style).measured(self.total)
        values = [f"{part.value} {part.interval}".strip() for part in parts]
        names = [self.heading, *(part.name for part in parts)]
        canvas.rows(ax, names, [total, *values], extra=0.25 * bool(self.mark or self.target))
        canvas.stack(ax, 0, {term: part.value for term, part in self.terms.items()})
        canvas.whisker(ax, 0, self.total)
        for row, (term, part) in enumerate(self.terms.items(), 1):
            canvas.stack(ax, row, {term: part.value})
            if part.low < part.high:
                canvas.whisker(ax, row, part)
        self._draw_marks(ax)
        canvas.name_axes(ax, canvas.loss_scale(ax.xaxis, self.style))
        shares = [f"{part.percent} {part.name}" for part in parts]
        return f"The {self.noun} is {words.listed(shares)}."

    def _draw_marks(self, ax: canvas.Axes) -> None:
        """On the whole's row. One that lies far off is an arrow at the edge."""
        write, far = Writer(self.style), max(NEAR * self.total.value, self.total.high)
        marks = [("best constant", self.constant, canvas.ink()), ("target", self.target, GREEN)]
        for name, value, colour in marks:
            if value is not None and self.total.value > 0:
                shown = write.target(value) if name == "target" else write.score(value)
                label = f"{name} {f'{write.heading} ' * write.is_shortfall}{shown}"
                shape: canvas.Style = {
                    "marker": ">" if value > far else "D",
                    "markersize": 6,
                    "linestyle": "",
                }
                ax.plot(min(value, far), 0, color=colour, label=label, clip_on=False, **shape)
        if ax.get_legend_handles_labels()[0]:
            canvas.legend(ax, 1 if write.is_shortfall and self.target else 2)
