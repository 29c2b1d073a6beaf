"""A whole and the terms that add up to it: as the summary's bar, and as a figure."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from biasvar.report import canvas, words
from biasvar.report.amounts import Writer
from biasvar.report.summary import Part
from biasvar.stats.intervals import Estimate
from biasvar.stats.losses import LossStyle

MEANINGS = {
    "variance": "changes with each refit",
    "bias": "the same miss each time",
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
    bounds: Mapping[str, str]
    """`"at least"` or `"at most"`, for the terms whose value is only that."""
    noun: str = "loss"
    heading: str = "loss"
    """The whole's name in the caption, and above its bar."""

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
                bound=self.bounds.get(name, ""),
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
        values = [f"{part.bound} {part.value} {part.interval}".strip() for part in parts]
        canvas.rows(ax, [self.heading, *(part.name for part in parts)], [total, *values])
        canvas.stack(ax, 0, {term: part.value for term, part in self.terms.items()})
        canvas.whisker(ax, 0, self.total)
        for row, (term, part) in enumerate(self.terms.items(), 1):
            canvas.stack(ax, row, {term: part.value})
            canvas.whisker(ax, row, part)
        canvas.name_axes(ax, canvas.loss_scale(ax.xaxis, self.style))
        shares = [f"{part.bound} {part.percent} {part.name}".lstrip() for part in parts]
        return f"The {self.noun} is {words.listed(shares)}."
