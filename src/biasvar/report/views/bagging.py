"""Variance against the number of members in a bag."""

from __future__ import annotations

from functools import partial

from biasvar.report import canvas, words
from biasvar.report.amounts import UP_TO_ONE, Writer
from biasvar.report.summary import COLOURS, GREY, NEXT, Grid, Section, Summary
from biasvar.report.view import Chart, View
from biasvar.report.views import sweep
from biasvar.results.comparison import BaggingCurve


def summary(result: BaggingCurve) -> Summary:
    table, lines = result.table, sweep.lines_of(result)
    members, loss, variance = (table[name].to_numpy() for name in ("value", "loss", "variance"))
    few, many, write = int(members.argmin()), int(members.argmax()), lines.write
    verdict = f"With {words.count(members[many], 'member')}, variance is "
    verdict += write.amount(variance[many])
    if few != many:
        verdict += f", against {write.amount(variance[few])} with {members[few]:,.0f}"
    endless = loss[many] - variance[many] + result.floor
    left = words.percent(max(1 - endless / (loss[many] or 1), 0))
    step = f"More members would lower the loss by up to {left} more."
    if write.has_scorer:
        step = f"More members would bring the {write.name} to {write.score(endless)} at best."
    if len(enough := members[loss <= 1.05 * endless]):
        near = "its loss" if write.is_shortfall else "that"
        step = f"Use {words.count(enough.min(), 'member')}: {near} is within 5% of an endless bag."
    columns = lines.loss_columns() | {"variance": lines.cells("variance")}
    columns["σ²/K"] = list(map(write.amount, table["independent"]))
    largest = result.decompositions[many]
    return Summary(
        verdict=f"{verdict}.",
        answer=[
            f"The {write.phrase(largest.loss, largest.score)}.",
            "Independent members would give σ²/K. These share one table and correlate by "
            f"{UP_TO_ONE.measured(result.correlation.clipped(-1, 1))}, so variance has a floor of "
            f"{write.amount(result.floor)}.",
        ],
        style=result.loss_style,
        next_step=step,
        sections=[
            Section(grid=Grid.of_columns("members", lines.names(), columns)),
            Section(NEXT, [step]),
        ],
        basis=words.basis(result.run, largest.n_train, largest.fits),
    )


def charts(result: BaggingCurve) -> dict[str, Chart]:
    own = Chart("Variance in a bag", partial(_variance, result))
    return {"bagging": own} | sweep.charts(result)


def _variance(result: BaggingCurve, ax: canvas.Axes) -> str:
    table = result.table.sort_values("value")
    members = table["value"].to_numpy()
    canvas.band(ax, members, table, "variance", COLOURS["variance"], label="measured")
    ax.plot(members, table["independent"], color=canvas.ink(), ls="--", label="σ²/K if independent")
    ax.axhline(result.floor, color=GREY, linestyle=":", label="floor")
    canvas.log_scale(ax, "x", members[0], members[-1])
    if len(members) <= 10:
        ax.set_xticks(members)
    ax.set_ylim(bottom=min(0, table["variance"].min()))
    canvas.loss_scale(ax.yaxis, result.loss_style)
    canvas.name_axes(ax, "members, K", "variance")
    canvas.legend(ax)
    return (
        "Independent members would follow the dashed line to 0, but these share one table and "
        f"level off at {Writer(result.loss_style).amount(result.floor)}."
    )


VIEW = View(BaggingCurve, summary, charts)
