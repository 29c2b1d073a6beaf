"""The second curve of rows in time order: the loss against the length of the history."""

from __future__ import annotations

from functools import partial

import pandas as pd

from biasvar.report import canvas, words
from biasvar.report.amounts import Writer
from biasvar.report.series import Lines, estimate
from biasvar.report.summary import COLOURS, Grid, Section
from biasvar.report.view import Chart
from biasvar.results.curve import LearningCurve
from biasvar.stats.history import TIMES
from biasvar.stats.intervals import Estimate


def same_dates(curve: LearningCurve) -> str:
    """For after "rows", where more of them would be denser."""
    return " over the same dates" * (curve.history is not None)


def _whole(table: pd.DataFrame) -> float:
    """The loss with all of the history."""
    return float(table["loss"].iloc[-1])


def old_rows_hurt(curve: LearningCurve, *, by_how_much: bool = True) -> list[str]:
    if curve.history is None or (clear := curve.history.query("gain_low > 0")).empty:
        return []
    best = int(clear["gain"].argmax())
    share = words.percent(clear["share"].iloc[best])
    fall = words.percent_of(estimate(clear, "gain", best), _whole(curve.history))
    lower = f"{fall} lower" if by_how_much else "lower"
    return [f"Old rows hurt: with only the latest {share}, the loss is {lower}."]


def _longer(curve: LearningCurve) -> Estimate:
    """The loss to expect from a longer history. Its interval is that of the gain alone."""
    assert curve.history is not None and curve.history_gain is not None
    now, gain = _whole(curve.history), curve.history_gain
    return Estimate(now - gain.value, now - gain.high, now - gain.low).clipped()


def expected(curve: LearningCurve) -> list[str]:
    if curve.history is None:
        return []
    write = Writer(curve.loss_style, _whole(curve.history))
    return [f"With four times the history, expect {write.scored(_longer(curve))}."]


def section(curve: LearningCurve) -> Section:
    if (table := curve.history) is None:
        return Section()
    lines, shorter = Lines(table, curve.loss_style), range(len(table) - 1)
    falls = [words.percent_of(estimate(table, "gain", i), _whole(table)) for i in shorter]
    columns = {
        "rows": [f"{rows:,}" for rows in table["n_train"]],
        f"test {lines.write.heading}": lines.scored(),
        "loss falls by": [*falls, ""],
    }
    names = [*(f"latest {words.percent(table['share'].iloc[i])}" for i in shorter), "all"]
    return Section(grid=Grid.of_columns("history", names, columns, [len(table) - 1]))


def charts(curve: LearningCurve) -> dict[str, Chart]:
    chart = Chart("Denser rows or a longer history", partial(_draw, curve))
    return {} if curve.history is None else {"history": chart}


def _draw(curve: LearningCurve, ax: canvas.Axes) -> str:
    from matplotlib.lines import Line2D

    assert curve.history is not None
    now, n = _whole(curve.history), curve.n_train
    write, denser = Writer(curve.loss_style, now), curve.forecast(TIMES * n)
    for label, table, later, colour, aside in (
        ("denser rows", curve.table, denser, canvas.ink(), 0.98),
        ("longer history", curve.history, _longer(curve), COLOURS["shift"], 1.02),
    ):
        canvas.band(ax, table["n_train"], table, "loss", colour, write.read, label=label)
        last, far = table.iloc[-1], aside * TIMES * n  # apart, so that both intervals show
        heights = [write.read(last["loss"]), write.read(later.value)]
        ax.plot([last["n_train"], far], heights, color=colour, ls=":")
        ends = write.read(later.low), write.read(later.high)
        ax.add_artist(Line2D([far, far], ends, color=colour, lw=1))  # it may run off the axes
    ax.plot([], [], color=canvas.ink(), ls=":", label="forecast")
    canvas.ring(ax, n, write.read(now), markersize=8)
    canvas.log_scale(ax, "x", curve.history["n_train"].min(), TIMES * n)
    canvas.loss_scale(ax.yaxis, curve.loss_style)
    canvas.name_axes(ax, "training rows", write.name)
    canvas.legend(ax)
    ahead = (
        f"From {write.score(now)}, the {write.noun} is forecast at {write.score(denser.value)} "
        f"with four times the rows over the same dates, and at {write.score(_longer(curve).value)} "
        "with four times the history."
    )
    return " ".join([*old_rows_hurt(curve), ahead])
