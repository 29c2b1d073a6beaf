"""Several models on the same rows."""

from __future__ import annotations

from functools import partial

import numpy as np
from numpy.typing import NDArray

from biasvar.report import canvas, criterion, words
from biasvar.report.series import Lines, estimate
from biasvar.report.summary import GREY, Grid, Section, Summary
from biasvar.report.view import Call, Chart, View
from biasvar.report.views.decomposition import split_verdict
from biasvar.results.comparison import Comparison


def _order(result: Comparison) -> NDArray:
    return np.argsort(result.table["loss"].to_numpy(), kind="stable")


def _ranked(result: Comparison, most: int | None = None) -> Lines:
    scores = [terms.score for terms in result.decompositions.values()]
    return Lines(result.table, result.loss_style, scores).at(_order(result)[:most])


def _side(lines: Lines) -> str:
    return f"{'below' if lines.write.rises else 'above'} the best"


def _leads(lines: Lines) -> str:
    return f"the {lines.write.best} {lines.write.noun}"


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
    columns = {f"test {lines.write.heading}": lines.score_cells("loss")}
    columns[_side(lines)] = ["", *_gaps(lines)]
    columns |= criterion.rare_column([each[row] for row in _order(result)])
    grid = Grid.of_columns("model", lines.names(), columns | lines.term_columns(), [0])
    return Summary(
        verdict=f"{best} has {_leads(lines)}, {margin if ties else 'by a clear margin'}.",
        answer=[
            f"Its {lines.write.phrase(chosen.loss, chosen.score)}.",
            split_verdict(chosen),
            *criterion.rare_sentences(chosen, result.run),
        ],
        style=result.loss_style,
        next_step=f"Use {best}{', or a simpler one that ties with it' * bool(ties)}."
        + words.more_rows(result.notes) * bool(ties),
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
        return f"{names[0]} has both {_leads(lines)} and the least variance."
    return f"{names[0]} has {_leads(lines)}, and {steadiest} the least variance."


def _differences(result: Comparison, ax: canvas.Axes) -> str:
    lines = _ranked(result, canvas.MOST_BARS)
    canvas.rows(ax, names := lines.names(80), ["best", *_gaps(lines)])
    for row in range(len(names)):
        canvas.whisker(ax, row, gap := estimate(lines.table, "difference", row))
        ax.plot(gap.value, row, "o", color=canvas.ink(), markersize=5)
        ax.plot([0, 0], [row - 0.2, row + 0.3], color=GREY, linewidth=0.8)
    canvas.loss_scale(ax.xaxis, lines.style)
    canvas.name_axes(ax, f"{lines.write.name} {_side(lines)}")
    worse = int((result.table["difference_low"] > 0).sum())
    return f"Clearly worse than {names[0]}: {worse:,} of {len(result.table) - 1:,} others."


VIEW = View(Comparison, summary, charts, calls={"compare": Call("Comparison of models")})
