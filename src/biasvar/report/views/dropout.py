"""How far a network's outputs move when its dropout stays on."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from biasvar.report import canvas, dropout_quality, words
from biasvar.report.summary import COLOURS, NEXT, ORANGE, Grid, Section, Summary
from biasvar.report.view import Call, Chart, View
from biasvar.results.dropout import CONFIDENT, STEADY, DropoutUncertainty

SHOWN = 5
CLASS_COLUMNS = "confidence", "agreement", "mutual_information"
MOST_DOTS = 1_000


def summary(result: DropoutUncertainty) -> Summary:
    spread = _spread(result)
    if result.quality is None:
        return spread
    members = f" The ensemble has {result.members:,} networks." * bool(result.members)
    judged = dropout_quality.summary(
        result.quality, f"{spread.basis}{members} Brackets hold 95% intervals."
    )
    return replace(judged, answer=[*judged.answer, spread.verdict])


def _spread(result: DropoutUncertainty) -> Summary:
    table, inputs = result.table, words.count(len(result.mean), "input")
    if result.task == "regression":
        table["sd"] = np.sqrt(table["variance"])
        typical, across = float(table["sd"].median()), float(np.nanstd(result.single, 0).mean())
        verdict = f"Dropout moves a typical prediction by {words.number(typical)} (one sd)."
        answer = [f"The most is {words.number(table['sd'].max())}."]
        if across > 0:
            answer.append(
                f"For scale, predictions differ between inputs by {words.number(across)}."
            )
        columns = {"single": "dropout off", "mean": "mean of passes", "sd": "sd"}
        worst = table.nlargest(SHOWN, "sd")
    else:
        flagged = int(table["unstable"].sum())
        verdict = (
            f"{flagged:,} of {inputs} {'is' if flagged == 1 else 'are'} confident but unstable."
        )
        answer = [
            f"That is: the ordinary prediction gives its class at least {CONFIDENT:.0%}, yet at "
            f"most {STEADY:.0%} of the passes with dropout choose it"
            f"{', at one token or more' * (result.mean.ndim > 2)}.",
            f"On average, {words.percent(float(table['agreement'].mean()))} of the passes agree "
            "with the ordinary prediction.",
        ]
        columns = {name: name.replace("_", " ") for name in CLASS_COLUMNS}
        worst = table.sort_values(["unstable", "mutual_information"], ascending=False)[:SHOWN]
    cells = {
        title: [words.number(value, float(worst[name].abs().max())) for value in worst[name].array]
        for name, title in columns.items()
    }
    step = (
        "Check the least steady inputs first. Dropout shows how much one network wavers: it is "
        "not the variance over training sets, and agreement is no proof of being right."
    )
    added = "" if result.injected is None else f", added at rate {result.injected:g},"
    return Summary(
        verdict=verdict,
        answer=answer,
        next_step=step,
        sections=[
            Section(grid=Grid.of_columns("least steady input", worst.index, cells)),
            Section(NEXT, [step]),
        ],
        basis=f"{words.inert(result.run.model, 70)}, {inputs}, {result.passes:,} passes. "
        f"Dropout{added} fired {words.count(result.sites, 'time')} in each.",
    )


def charts(result: DropoutUncertainty) -> dict[str, Chart]:
    draw = _of_values if result.task == "regression" else _of_classes
    judged = {} if result.quality is None else dropout_quality.charts(result.quality)
    return judged | {"disagreement": Chart("Where passes disagree", partial(draw, result))}


def _dots(ax: canvas.Axes, x: NDArray, y: NDArray, colour: str, label: str | None = None) -> None:
    x, y = canvas.thinned(x, MOST_DOTS), canvas.thinned(y, MOST_DOTS)
    alpha = 1 if colour == ORANGE else 0.5
    ax.plot(x, y, "o", color=colour, label=label, alpha=alpha, ms=4, mew=0, clip_on=False)


def _of_values(result: DropoutUncertainty, ax: canvas.Axes) -> str:
    single, variance = (result.table[name].to_numpy() for name in ("single", "variance"))
    _dots(ax, single, sd := np.sqrt(variance), COLOURS["variance"])
    ax.set_ylim(bottom=0)
    canvas.name_axes(ax, "prediction with dropout off", "sd over the passes")
    low, high = (words.number(end) for end in np.quantile(sd, [0.05, 0.95]))
    return f"For nine inputs in ten, dropout moves the prediction by {low} to {high}."


def _of_classes(result: DropoutUncertainty, ax: canvas.Axes) -> str:
    assert not (result.confidence is None or result.agreement is None or result.unstable is None)
    real = ~np.isnan(result.confidence)
    x, y, flagged = result.confidence[real], 1 - result.agreement[real], result.unstable[real]
    top = max(1.05 * float(y.max()), 2 * (1 - STEADY))
    ax.fill_between([CONFIDENT, 1], 1 - STEADY, top, color=ORANGE, alpha=0.12, linewidth=0)
    _dots(ax, x[~flagged], y[~flagged], COLOURS["variance"], "others")
    _dots(ax, x[flagged], y[flagged], ORANGE, "confident but unstable")
    ax.set(xlim=(None, 1), ylim=(0, top))
    canvas.percent_scale(ax.xaxis)
    canvas.percent_scale(ax.yaxis)
    canvas.name_axes(ax, "confidence with dropout off", "passes that disagree")
    canvas.legend(ax)
    return (
        f"The shaded corner holds {flagged.sum():,} of {words.count(len(x), 'prediction')}, "
        "where the network sounds sure and its passes disagree."
    )


CALLS = {"mc_dropout": Call("MC dropout", "biasvar.nn", ("model", "inputs"))}
VIEW = View(DropoutUncertainty, summary, charts, calls=CALLS)
