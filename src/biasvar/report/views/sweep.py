"""The terms along a parameter."""

from __future__ import annotations

from functools import partial
from numbers import Real

import numpy as np

from biasvar.report import canvas, criterion, words
from biasvar.report.series import Lines
from biasvar.report.summary import NEXT, PURPLE, Section, Summary
from biasvar.report.view import Chart, View
from biasvar.results.comparison import Sweep

LONGEST_VALUES = 2_500  # characters, in the code that repeats the run


def lines_of(result: Sweep) -> Lines:
    return Lines(result.table, result.loss_style, [one.score for one in result.decompositions])


def _has_no_effect(result: Sweep) -> bool:
    ends = result.table[["difference_low", "difference_high"]].abs().to_numpy()
    return len(ends) > 1 and bool(ends.max() < 1e-12 * result.table["loss"].min())


def _finding(result: Sweep) -> str:
    lines, best = lines_of(result), result.best_index
    noun, lowest = lines.write.noun, lines.write.best
    value = f"{words.inert(result.param, words.NAME)} = {lines.names()[best]}"
    if _has_no_effect(result):
        return f"{words.inert(result.param, words.NAME)} makes no difference at these values"
    if result.table["difference"].min() < -1e-9 * result.table["loss"].min():
        return f"The simplest value that ties with the {lowest} {noun} is {value}"
    return f"The {noun} is {lowest} at {value}"


def summary(result: Sweep) -> Summary:
    lines, param = lines_of(result), words.inert(result.param, words.NAME)
    names, best, overfit = lines.names(), result.best_index, result.overfit_index
    chosen, write = result.decompositions[best], lines.write
    answer = [f"There the {write.phrase(chosen.loss, chosen.score)}."]
    if (ties := lines.ties(best)) and not _has_no_effect(result):
        answer.append(f"It is too close to call against {words.listed(ties)}.")
    if overfit is None:
        answer.append("No value clearly overfits.")
    else:
        falls = np.ptp(result.table["train_loss"]) > 1e-6 * result.table["loss"].min()
        how = "train loss falls while test loss rises" if falls else "test loss and variance rise"
        if write.rises and falls:
            how = f"train {write.heading} rises while test {write.heading} falls"
        answer.append(f"Overfitting starts at {names[overfit]}: {how}.")
    if result.descends_again:
        answer.append("Past the peak the loss falls again (double descent), so it is no simple U.")
    name = words.inert(result.read_as or result.param, words.NAME)
    step, values = f"Set {name} to {names[best]}.", result.table["value"].to_numpy()
    if len(values) > 1 and not ties and values[best] in (values.min(), values.max()):
        side = "larger" if values[best] == values.max() else "smaller"
        step += f" It is at the end of the range, so try {side} values too, if there are any."
    step += words.more_rows(result.notes) * bool(ties)
    step = "Try other values, or another parameter." if _has_no_effect(result) else step
    tags = {best: " (best)"} if overfit is None else {overfit: " (overfits)", best: " (best)"}
    tagged = [name + tags.get(row, "") for row, name in enumerate(names)]
    fits = sum(terms.fits for terms in result.decompositions)
    grid = lines.grid(param, tagged, tags, **criterion.rare_column(result.decompositions))
    return Summary(
        verdict=f"{_finding(result)}.",
        answer=[*answer, *criterion.rare_sentences(chosen, result.run)],
        style=result.loss_style,
        next_step=step,
        sections=[Section(grid=grid), Section(NEXT, [step])],
        basis=words.basis(result.run, result.decompositions[0].n_train, fits),
    )


def charts(result: Sweep) -> dict[str, Chart]:
    return {"terms": Chart("The parts of the loss", partial(_terms, result))}


def _terms(result: Sweep, ax: canvas.Axes) -> str:
    table, param = result.table, words.inert(result.param, words.NAME)
    lines, x = lines_of(result), table["value"].to_numpy()
    names, best, overfit = lines.names(), result.best_index, result.overfit_index
    ordered = all(v is None or (isinstance(v, Real) and type(v) is not bool) for v in result.values)
    if not ordered or len(set(names)) < 2:
        kept = np.sort(np.argsort(table["loss"].to_numpy())[: canvas.MOST_BARS])
        lines.at(kept).draw_bars(ax, [f"{param} = {names[row]}" for row in kept])
    else:
        if np.isfinite(x).all():
            canvas.even_scale(ax, x)
        else:  # None or infinity, for no limit, has no place on a scale
            x = np.arange(len(x))
            ticks = canvas.thinned(x[::-1], 8)
            ax.set_xticks(ticks, [names[tick] for tick in ticks], **canvas.LITERAL)
        order = np.argsort(x, kind="stable")
        lines.at(order).draw_areas(ax, x[order], param)
        canvas.ring(ax, x[best], table["loss"].iloc[best], markersize=9, label="best")
        if overfit is not None:
            ax.axvline(x[overfit], color=PURPLE, linewidth=1.4, label="overfits")
        canvas.legend(ax)
    facts = [_finding(result)]
    facts += [] if overfit is None else [f"overfitting starts at {names[overfit]}"]
    facts += ["past its peak the loss descends again"] * result.descends_again
    return f"{words.listed(facts)}."


def _varied(result: Sweep) -> list[str]:
    return [repr(result.param), words.inert(repr(list(result.values)), LONGEST_VALUES)]


VIEW = View(Sweep, summary, charts, varied=_varied)
