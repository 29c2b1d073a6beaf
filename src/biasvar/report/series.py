"""What results share that have a table of terms, with a line for each size, value or model."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.report import canvas, words
from biasvar.report.amounts import Writer
from biasvar.report.summary import COLOURS, Grid
from biasvar.stats.intervals import Estimate
from biasvar.stats.losses import LossStyle

MOST_MARKERS = 30
TALL_PEAK = 30  # times the lowest loss: on a linear scale nothing else would show beside it


def estimate(table: pd.DataFrame, term: str, row: int) -> Estimate:
    return Estimate(*(table[term + end].iloc[row] for end in ("", "_low", "_high")))


@dataclass(frozen=True)
class Lines:
    table: pd.DataFrame
    style: LossStyle
    scores: Sequence[Estimate | None] = ()
    """Each line's own `score`, where the result has them."""

    def at(self, rows: NDArray) -> Lines:
        scores = [self.scores[row] for row in rows] if self.scores else ()
        return Lines(self.table.iloc[rows], self.style, scores)

    @property
    def write(self) -> Writer:
        """Gives every line the same decimals."""
        return Writer(self.style, float(self.table["loss"].min()))

    @property
    def terms(self) -> tuple[str, ...]:
        """The columns that add up to the loss, split as finely as the table has them."""
        return ("variance", *(("bias", "noise") if "bias" in self.table else ("bias_plus_noise",)))

    @property
    def best(self) -> int:
        return int(np.argmin(self.table["loss"].to_numpy()))

    def names(self, most: int = words.NAME) -> list[str]:
        return [words.inert(name, most) for name in self.table["label"]]

    def ties(self, best: int) -> list[str]:
        """The others that the paired differences can't tell from the best."""
        close = self.table["difference_low"].to_numpy() <= 0
        return [name for row, name in enumerate(self.names()) if close[row] and row != best]

    def losses(self) -> list[Estimate]:
        return [estimate(self.table, "loss", row).clipped() for row in range(len(self.table))]

    def scored(self) -> list[str]:
        """Each line's loss or score, with its interval."""
        own = self.scores or [None] * len(self.table)
        return list(map(self.write.scored, self.losses(), own))

    def score_cells(self, term: str) -> list[str]:
        return list(map(self.write.score, self.table[term]))

    def cells(self, term: str) -> list[str]:
        least = -np.inf if term == "variance" and self.style.has_net_variance else 0
        return list(map(self.write.amount, self.table[term].clip(lower=least)))

    def term_columns(self) -> dict[str, list[str]]:
        return {self.write.term(term): self.cells(term) for term in self.terms if term != "noise"}

    def loss_columns(self) -> dict[str, list[str]]:
        name = self.write.heading
        return {f"train {name}": self.score_cells("train_loss"), f"test {name}": self.scored()}

    def grid(
        self, head: str, names: Sequence[str], marked: Collection[int] = (), **more: list[str]
    ) -> Grid:
        columns = self.loss_columns() | more | self.term_columns()
        return Grid.of_columns(head, names, columns, marked)

    def draw_bars(self, ax: canvas.Axes, names: Sequence[str]) -> None:
        """One stacked bar for each line."""
        losses, labels = self.losses(), {term: self.write.term(term) for term in self.terms}
        named = f"{self.write.heading} " * self.write.is_shortfall  # the bars are the shortfall
        coarse = replace(
            self.write, scale=max(self.write.scale or 0, *(one.value / 30 for one in losses))
        )
        texts = map(coarse.scored, losses, self.scores or [None] * len(losses))
        canvas.rows(ax, names, [named + text for text in texts], extra=0.25)
        for row, loss in enumerate(losses):
            terms = {term: self.table[term].iloc[row] for term in self.terms}
            canvas.stack(ax, row, terms, None if row else labels)
            canvas.whisker(ax, row, loss)
        canvas.name_axes(ax, canvas.loss_scale(ax.xaxis, self.style))
        canvas.legend(ax)

    def draw_areas(self, ax: canvas.Axes, x: NDArray, name: str) -> None:
        """Noise at the bottom and variance on top, so that they reach up to the test loss."""
        table, below, ink = self.table, np.zeros(len(x)), canvas.ink()
        for term in reversed(self.terms):
            above, label = below + table[term].to_numpy(), self.write.term(term)
            filled: canvas.Style = {"color": COLOURS[term], "lw": 0, "interpolate": True}
            ax.fill_between(x, below, np.maximum(above, below), alpha=0.7, label=label, **filled)
            if (above < below).any():
                hatched: canvas.Style = {"facecolor": "none", "lw": 0, **canvas.hatched(term)}
                ax.fill_between(x, np.minimum(above, below), below, label="variance < 0", **hatched)
            below = above
        if len(table) <= MOST_MARKERS:  # a grey band would pass for noise
            ax.vlines(x, np.maximum(table["loss_low"], 0), table["loss_high"], color=ink, lw=0.8)
            ax.plot(x, table["loss"], color=ink, marker="o", markersize=3, label="test loss")
        else:
            canvas.band(ax, x, table, "loss", ink, label="test loss", marker="")
        ax.plot(x, table["train_loss"], color=ink, ls="--", lw=1.2, label="train loss")
        unit = canvas.loss_scale(ax.yaxis, self.style)
        low, high = table["loss"].min(), table["loss_high"].max()
        ax.margins(x=0.02, y=0.12)
        if table["loss"].max() > TALL_PEAK * low > 0:
            canvas.log_scale(ax, "y", low / 5, high)
            ax.set_ylim(low / 5, 2 * high)
            unit += " (log scale)"
        else:
            ax.set_ylim(bottom=-0.01 * high)  # so that a train loss of 0 shows
        canvas.name_axes(ax, name, unit)
