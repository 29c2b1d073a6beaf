"""Several models on the same rows."""

from __future__ import annotations

from functools import partial

import numpy as np

from biasvar.report import canvas, words
from biasvar.report.series import Lines, estimate
from biasvar.report.summary import GREY, Grid, Section, Summary
from biasvar.report.view import Call, Chart, View
from biasvar.report.views.decomposition import split_verdict
from biasvar.results.comparison import Comparison


def _ranked(result: Comparison, most: int | None = None) -> Lines:
    return Lines(result.table.sort_values("loss", kind="stable")[:most], result.loss_style)


def _gaps(lines: Lines) -> list[str]:
    """How far each line after the first lies above it."""
    rows = range(1, len(lines.table))
    return [lines.write.measured(estimate(lines.table, "difference", row)) for row in rows]


def summary(result: Comparison) -> Summary:
    given, lines = Lines(result.table, result.loss_style), _ranked(result)
    each, best, ties = (
        list(result.decompositions.values()),
        lines.names()[0],
        given.ties(given.best),
    )
    chosen = each[given.best]
    margin = f"but it is too close to call against {words.listed(ties)}"
    columns = {"test loss": lines.cells("loss"), "above the best": ["", *_gaps(lines)]}
    grid = Grid.of_columns("model", lines.names(), columns | lines.term_columns(), [0])
    return Summary(
        verdict=f"{best} has the lowest loss, {margin if ties else 'by a clear margin'}.",
        answer=[f"Its {lines.write.phrase(chosen.loss)}.", split_verdict(chosen)],
        next_step=f"Use {best}{', or a simpler one that ties with it' * bool(ties)}.",
        sections=[Section(grid=grid)],
        basis=words.basis(result.run, chosen.n_train, sum(terms.fits for terms in each)),
    )


def charts(result: Comparison) -> dict[str, Chart]:
    return {
        "terms": Chart("The parts of each loss", partial(_terms, result)),
        "differences": Chart("Paired differences", partial(_differences, result)),
    }


def _terms(result: Comparison, ax: canvas.Axes) -> str:
    lines = _ranked(result, canvas.MOST_BARS)
    lines.draw_bars(ax, names := lines.names(80))
    steadiest = names[int(np.argmin(lines.table["variance"].to_numpy()))]
    if steadiest == names[0]:
        return f"{names[0]} has both the lowest loss and the least variance."
    return f"{names[0]} has the lowest loss, and {steadiest} the least variance."


def _differences(result: Comparison, ax: canvas.Axes) -> str:
    lines = _ranked(result, canvas.MOST_BARS)
    canvas.rows(ax, names := lines.names(80), ["best", *_gaps(lines)])
    for row in range(len(names)):
        canvas.whisker(ax, row, gap := estimate(lines.table, "difference", row))
        ax.plot(gap.value, row, "o", color=canvas.ink(), markersize=5)
        ax.plot([0, 0], [row - 0.2, row + 0.3], color=GREY, linewidth=0.8)
    canvas.name_axes(ax, f"{canvas.loss_scale(ax.xaxis, lines.style)} above the best")
    worse = int((result.table["difference_low"] > 0).sum())
    return f"Clearly worse than {names[0]}: {worse:,} of {len(result.table) - 1:,} others."


VIEW = View(Comparison, summary, charts, calls={"compare": Call("Comparison of models")})
