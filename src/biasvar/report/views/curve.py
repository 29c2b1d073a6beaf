"""The loss against the number of rows, and the classic regimes around a target."""

from __future__ import annotations

from functools import partial
from itertools import groupby
from numbers import Real

import numpy as np
import pandas as pd

from biasvar.errors import BiasvarError
from biasvar.report import canvas, history, target, words
from biasvar.report.amounts import Writer
from biasvar.report.series import Lines
from biasvar.report.summary import COLOURS, GREEN, NEXT, Grid, Section, Summary
from biasvar.report.view import Chart, View
from biasvar.results.curve import LearningCurve

AHEAD = 2, 4, 16  # times the user's rows
CHANGE = "Change the model or its features rather than add rows."
REGIMES = {
    "regime 1 (high variance)": COLOURS["variance"],
    "regime 2 (high bias)": COLOURS["bias"],
    "acceptable": GREEN,
}


def summary(result: LearningCurve) -> Summary:
    n, lines = result.n_train, Lines(result.table, result.loss_style)
    now, later = result.forecast(n), result.forecast(4 * n)
    fall = 1 - later.value / now.value if now.value > 0 else 0.0
    more = f"Four times the rows{history.same_dates(result)}"
    verdict = f"{more} should lower the loss by about {words.percent(fall)}."
    write = Writer(result.loss_style, now.value)
    if write.has_scorer:
        change = f"{'raise' if write.rises else 'lower'} the {write.name}"
        verdict = f"{more} should {change} to about {write.score(later.value)}."
    step = f"Collect more rows{history.same_dates(result)} if that gain is worth their cost."
    if spare := result.run.spare_rows:
        step = f"Use the file's other {spare:,} rows: raise --rows, or leave it out."
    if fall < 0.02:
        verdict = (
            f"More rows{history.same_dates(result)} are unlikely to help: the forecast is flat."
        )
        step = CHANGE
    opening = [*history.old_rows_hurt(result), verdict]
    if len(opening) > 1:
        call = "biasvar diagnose" if result.run.command else "biasvar.diagnose"
        step = f"Leave out the old rows. {call} measures other remedies for drift too."
    if (wanted := result.target_loss) is not None:
        is_enough, way = target.by_rows(result, wanted, result.run)
        opening.insert(0, target.headline(write, wanted, now, way))
        if len(opening) == 2 and not (is_enough and now.value > wanted):
            step = "No more rows are needed for your target." if now.value <= wanted else CHANGE
    yours = f"a fold's {n:,}" if "cv" in result.run.options else f"{'all ' * (not spare)}{n:,}"
    measured = lines.grid("rows", [f"{size:,}" for size in result.table["n_train"]])
    ahead = [
        [f"{k * n:,} (forecast)", "", lines.write.scored(result.forecast(k * n)), "", ""]
        for k in AHEAD
    ]
    last = len(measured.rows) - 1
    return Summary(
        verdict=opening[0],
        answer=[
            *opening[1:],
            f"With {yours} rows the {write.phrase(now)}.",
            f"With {4 * n:,}, expect {write.scored(later)}.",
            *history.expected(result),
        ],
        style=result.loss_style,
        next_step=step,
        sections=[
            Section(grid=Grid(measured.header, [*measured.rows, *ahead], [last, last + 2])),
            history.section(result),
            Section(NEXT, [step]),
        ],
        basis=words.basis(result.run, n, result.fits),
    )


def charts(result: LearningCurve) -> dict[str, Chart]:
    own = _curve if result.target_loss is None else _regime
    return {
        "curve": Chart("With more rows", partial(own, result)),
        **history.charts(result),
        "terms": Chart("The parts of the loss", partial(_terms, result)),
        "regime": Chart("The two regimes", partial(_regime, result), on_page=False),
    }


def _curve(result: LearningCurve, ax: canvas.Axes) -> str:
    table, n, ink = result.table, result.n_train, canvas.ink()
    measured, now = table["n_train"], result.forecast(n).value
    write = Writer(result.loss_style, now)
    band = partial(canvas.band, ax, colour=ink, read=write.read)
    band(measured, table, "loss", label="test")
    band(measured, table, "train_loss", label="train", ls="--", lw=1, marker="")
    sizes = np.geomspace(measured.max(), max(AHEAD) * n, 40)
    forecasts = [(e.value, e.low, e.high) for e in map(result.forecast, sizes)]
    ahead = pd.DataFrame(forecasts, columns=["loss", "loss_low", "loss_high"])
    band(sizes, ahead, "loss", label="forecast", linestyle=":", marker="")
    you = n, write.read(now)
    canvas.ring(ax, *you, markersize=8)
    ax.annotate("you", you, (0, 9), textcoords="offset points", ha="center", fontsize="small")
    canvas.log_scale(ax, "x", measured.min(), sizes[-1])
    ax.margins(x=0.02, y=0.1)
    _from_perfect(ax, write)
    canvas.loss_scale(ax.yaxis, result.loss_style)
    canvas.name_axes(ax, f"training rows{history.same_dates(result)}", write.name)
    canvas.legend(ax)
    return (
        f"The {write.noun} is {write.score(now)} with your {n:,} rows, "
        f"and is forecast at {write.scored(result.forecast(4 * n))} with four times as many."
    )


def _from_perfect(ax: canvas.Axes, write: Writer, loss: float = 0.0) -> None:
    """Let y run from the perfect score to all that is drawn, and at least to that loss."""
    worst = ax.get_ylim()[0 if write.rises else 1]
    reach = max(abs(worst - write.read(0)), loss)
    ax.set_ylim(*sorted([write.read(-0.02 * reach), write.read(reach)]))


def _terms(result: LearningCurve, ax: canvas.Axes) -> str:
    table, lines = result.table, Lines(result.table, result.loss_style)
    sizes = table["n_train"].to_numpy()
    if len(table) < 2:
        lines.draw_bars(ax, [words.count(sizes[0], "row")])
    else:
        canvas.even_scale(ax, sizes)
        lines.draw_areas(ax, sizes, "training rows")
        canvas.legend(ax)
    shares = (table["variance"] / table["loss"].where(table["loss"] > 0, 1)).to_numpy()
    ends = (f"{words.percent(shares[i])} of the loss with {sizes[i]:,} rows" for i in (0, -1))
    return f"Variance is {words.listed(list(dict.fromkeys(ends)))}."


def _regime(
    result: LearningCurve,
    ax: canvas.Axes,
    *,
    target_loss: float | None = None,
    target_score: float | None = None,
) -> str:
    if target_score is not None:
        if target_loss is not None:
            raise BiasvarError("Give target_loss or target_score, but not both.")
        target_loss = result.loss_style.loss_at(target_score)
    target_loss = result.target_loss if target_loss is None else target_loss
    if not isinstance(target_loss, Real) or not 0 <= target_loss < np.inf:
        raise BiasvarError(
            f"The regimes lie around a loss that is good enough, but target_loss is "
            f"{target_loss!r}. Give one, as in plot('regime', target_loss=0.1)."
        )
    caption = _curve(result, ax)
    table, n, write = result.table, result.n_train, Writer(result.loss_style)
    wanted = write.target(target_loss)

    def reading(size: float) -> str:
        if result.forecast(size).value <= target_loss:
            return "acceptable"
        train = np.interp(np.log(size), np.log(table["n_train"]), table["train_loss"])
        if train > target_loss:
            return "regime 2 (high bias)"
        return "regime 1 (high variance)" if size <= n else ""  # train loss is not forecast

    limits = ax.get_xlim()
    edges, named = np.geomspace(*limits, 400), set()
    for name, stretch in groupby(range(len(edges) - 1), lambda i: reading(max(edges[i], 1))):
        if name:
            steps, label = list(stretch), None if name in named else name
            span = edges[steps[0]], edges[steps[-1] + 1]
            ax.axvspan(*span, color=REGIMES[name], alpha=0.16, linewidth=0, label=label, zorder=0)
            named.add(name)
    label = f"target {'ε = ' * (not write.is_shortfall)}{wanted}"
    ax.axhline(write.read(target_loss), color=GREEN, linewidth=1.4, label=label)
    ax.set_xlim(limits)
    _from_perfect(ax, write, 1.1 * target_loss)
    canvas.legend(ax, 2)
    return f"{caption} Against a target of {wanted}, the textbook rule reads yours as {reading(n)}."


VIEW = View(LearningCurve, summary, charts)
