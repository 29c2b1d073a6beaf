"""What a linear probe reads from a model's activations."""

from __future__ import annotations

import math
from functools import partial

import numpy as np
import pandas as pd

from biasvar.report import canvas, words
from biasvar.report.amounts import UP_TO_ONE, Writer
from biasvar.report.series import estimate
from biasvar.report.summary import GREEN, GREY, NEXT, ORANGE, PURPLE, Grid, Section, Summary
from biasvar.report.view import Call, Chart, View
from biasvar.results.probe import Probe
from biasvar.stats.intervals import Estimate

KINDS = {"logistic": "logistic", "ridge": "ridge", "mean_difference": "difference of means"}


def _rate(share: Estimate) -> str:
    return words.percent_of(share.clipped())


def summary(result: Probe) -> Summary:
    score = f"{_rate(result.accuracy)} right, against {words.percent(result.chance)} by chance"
    verdict = f"No clear signal: the probe gets {score}."
    if result.accuracy.low > result.chance:
        verdict = f"The probe reads the labels: {score}."
    elif result.auroc.low > 0.5:
        verdict = f"The probe ranks the classes, but gets {score}."
    choice = [KINDS[result.kind]]
    choice += [f"strength {result.strength:.3g}"] * math.isfinite(result.strength)
    choice += ["standardized"] * (result.scaling == "standard")
    layer = f"layer {result.layer}, " if len(result.layers) > 1 else ""
    step = _next_step(result)
    terms = result.regularized.decomposition
    write = Writer(terms.loss_style)
    scored = f"With that choice held fixed, its {write.name} is"
    return Summary(
        verdict=verdict,
        answer=[
            f"That is on rows that took no part in choosing it ({layer}{', '.join(choice)}).",
            *[f"{scored} {write.scored(terms.loss.clipped(), terms.score)}."] * write.has_scorer,
            f"AUROC is {UP_TO_ONE.measured(result.auroc.clipped(0, 1))}.",
            f"Its own rows score {words.percent(result.train_accuracy.value)}.",
            f"With shuffled labels, new rows score {_rate(result.control_accuracy)} and its own "
            f"{words.percent(result.control_train_accuracy.value)}.",
        ],
        style=write.style,
        next_step=step,
        sections=[
            Section(grid=_penalty(result)),
            Section("On other sets", grid=_transfer(result)),
            Section(NEXT, [step]),
            Section("Theory", [_theory(result)]),
        ],
        basis=f"From {words.count(result.run.rows, 'example')} and "
        f"{words.count(len(result.layers), 'layer')}. Intervals are 95%.",
    )


def _penalty(result: Probe) -> Grid:
    chosen = result.regularized.decomposition
    write = Writer(chosen.loss_style, chosen.loss.value)
    probes = {
        "no penalty": (result.unregularized.decomposition, result.unregularized_stability),
        "as chosen": (chosen, result.stability),
    }
    rows = [
        [
            label,
            write.scored(terms.loss.clipped(), terms.score),
            write.amount(terms.variance.value),
            write.amount(max(terms.bias_plus_noise.value, 0)),
            words.number(stability.value, 1),
        ]
        for label, (terms, stability) in probes.items()
    ]
    return Grid(
        ["probe", write.name, "variance", write.term("bias_plus_noise"), "stability"], rows, [1]
    )


def _transfer(result: Probe) -> Grid | None:
    table = result.transfer
    rows = [
        [
            words.inert(line.name, words.NAME) + (" (inverted)" if line.inverted else ""),
            _rate(estimate(table, "accuracy", i)),
            words.percent(line.chance),
            UP_TO_ONE.measured(estimate(table, "auroc", i).clipped(0, 1)),
        ]
        for i, line in enumerate(table.itertuples())
    ]
    return Grid(["", "accuracy", "chance", "AUROC"], rows) if rows else None


def _next_step(result: Probe) -> str:
    more, terms = result.more_data, result.regularized.decomposition
    change = f"should lower the loss by {words.percent_of(more.share)}"
    if (write := Writer(terms.loss_style, terms.loss.value)).has_scorer:
        change = write.change(more.share, terms.loss.value - more.gain.value, is_forecast=True)
    step = f"Four times the labelled examples {change}."
    if result.stability.value < 0.5:
        step += (
            " Don't interpret the direction yet: stability, the cosine between refits on "
            f"separate rows, is only {words.number(result.stability.value, 1)}."
        )
    return step


def _theory(result: Probe) -> str:
    text = (
        f"The probe spends {result.degrees_of_freedom:,.0f} degrees of freedom in "
        f"{words.count(result.dimensions, 'dimension')}."
    )
    if result.cover_probability > 0.05:
        chance = words.percent(result.cover_probability)
        text += (
            f" Random labels are separable with chance {chance}, so a perfect fit proves little."
        )
    return text


def charts(result: Probe) -> dict[str, Chart]:
    deep = len(result.layers) > 1
    by_layer = {"layers": Chart("Accuracy by layer", partial(_layers, result), on_page=deep)}
    if not np.isfinite(result.strengths["strength"]).any():
        return by_layer
    by_strength = {"strengths": Chart("Accuracy by strength", partial(_strengths, result))}
    return by_layer | by_strength if deep else by_strength | by_layer


def _accuracies(ax: canvas.Axes, x: pd.Series, table: pd.DataFrame, chance: float) -> None:
    marker = "o" if len(table) <= 40 else ""
    canvas.band(ax, x, table, "accuracy", canvas.ink(), label="new rows", marker=marker)
    lone: canvas.Style = {"marker": "_", "markersize": 12} if len(table) == 1 else {}
    ax.plot(x, table["train_accuracy"], color=GREY, linestyle="--", label="own rows", **lone)
    ax.plot(x, table["control_accuracy"], color=PURPLE, label="shuffled labels", **lone)
    ax.axhline(chance, color=GREY, linestyle=":", linewidth=1, label="chance")
    ax.set_ylim(top=1.02)
    canvas.percent_scale(ax.yaxis)


def _layers(result: Probe, ax: canvas.Axes) -> str:
    table = result.layers
    _accuracies(ax, table["layer"], table, result.chance)
    canvas.name_axes(ax, "layer", "accuracy")
    ax.plot(table["layer"], table["unregularized_accuracy"], color=ORANGE, lw=1, label="no penalty")
    ax.axvline(result.layer, color=GREEN, linewidth=1.4, label="chosen", zorder=0)
    ax.locator_params("x", integer=True, min_n_ticks=1)
    canvas.legend(ax)
    control = words.percent(table["control_accuracy"].max())
    return (
        f"Layer {result.layer} was chosen from accuracies of "
        f"{words.percent(table['accuracy'].min())} to {words.percent(table['accuracy'].max())}, "
        f"while shuffled labels reach at most {control}."
    )


def _strengths(result: Probe, ax: canvas.Axes) -> str:
    finite = result.strengths[np.isfinite(result.strengths["strength"])]
    kind = result.kind if result.kind in set(finite["kind"]) else finite["kind"].iloc[0]
    table = finite[finite["kind"] == kind]
    _accuracies(ax, table["strength"], table, result.chance)
    canvas.name_axes(ax, f"strength of the {KINDS[kind]} penalty", "accuracy")
    canvas.log_scale(ax, "x", table["strength"].min(), table["strength"].max())
    for accuracy in result.strengths.loc[result.strengths["kind"] == "mean_difference", "accuracy"]:
        ax.axhline(accuracy, color=ORANGE, linewidth=1, label="mean difference")
    if kind == result.kind:
        ax.axvline(result.strength, color=GREEN, linewidth=1.4, label="chosen", zorder=0)
    canvas.legend(ax)
    weakest, best = table.iloc[0], table["accuracy"].max()
    return (
        f"The weakest penalty scores {words.percent(weakest['train_accuracy'])} on its own rows "
        f"and {words.percent(weakest['accuracy'])} on new ones, and the best {words.percent(best)}."
    )


CALLS = {"probe": Call("Probe", "biasvar.probes", ("activations", "y"))}
VIEW = View(Probe, summary, charts, calls=CALLS)
