"""A probe's figures."""

from __future__ import annotations

from functools import partial

import numpy as np
import pandas as pd

from biasvar.report import canvas, words
from biasvar.report.probe_scores import KINDS, Scores
from biasvar.report.series import estimate
from biasvar.report.summary import BLUE, GREEN, GREY, ORANGE, PURPLE, SKY, VERMILION
from biasvar.report.view import Chart
from biasvar.results.probe import Probe

SET_COLOURS = (BLUE, VERMILION, ORANGE, PURPLE, SKY)
LOWEST_R2 = -1.0  # a probe without a penalty can be a hundred times worse


def charts(result: Probe) -> dict[str, Chart]:
    scores, deep = Scores(result), len(result.layers) > 1
    name = scores.name[0].upper() + scores.name[1:]
    own = {"layers": Chart(f"{name} by layer", partial(_layers, scores), on_page=deep)}
    if np.isfinite(result.strengths["strength"]).any():
        by_strength = {"strengths": Chart(f"{name} by strength", partial(_strengths, scores))}
        own = own | by_strength if deep else by_strength | own
    if len(result.topics):
        own["topics"] = Chart(f"{name} on each topic left out", partial(_topics, scores))
    if len(result.transfer_layers):
        own["transfer"] = Chart("Other sets by layer", partial(_transfer, scores), on_page=deep)
    return own


def _scores(ax: canvas.Axes, x: pd.Series, table: pd.DataFrame, scores: Scores) -> None:
    marker, name = "o" if len(table) <= 40 else "", scores.score
    ax.fill_between(
        x, table[f"{name}_low"], table[f"{name}_high"], color=canvas.ink(), alpha=0.15, linewidth=0
    )
    ax.plot(x, table[name], color=canvas.ink(), label="new rows", marker=marker, markersize=3)
    lone: canvas.Style = {"marker": "_", "markersize": 12} if len(table) == 1 else {}
    ax.plot(x, table[f"train_{name}"], color=GREY, linestyle="--", label="own rows", **lone)
    ax.plot(x, table[f"control_{name}"], color=PURPLE, label="shuffled labels", **lone)
    ax.axhline(scores.result.chance, color=GREY, linestyle=":", linewidth=1, label="chance")


def _finish(ax: canvas.Axes, scores: Scores) -> None:
    ax.set_ylim(max(ax.get_ylim()[0], LOWEST_R2), 1.02)
    if scores.for_classes:
        canvas.percent_scale(ax.yaxis)
    canvas.legend(ax)


def _mark_layer(ax: canvas.Axes, result: Probe) -> None:
    ax.axvline(result.layer, color=GREEN, linewidth=1.4, label="chosen", zorder=0)
    ax.locator_params("x", integer=True, min_n_ticks=1)


def _layers(scores: Scores, ax: canvas.Axes) -> str:
    result, name = scores.result, scores.score
    table = result.layers
    _scores(ax, table["layer"], table, scores)
    canvas.name_axes(ax, "layer", scores.name)
    free = table.set_index("layer")[f"unregularized_{name}"].dropna()
    marker = "." if len(free) < len(table) else ""
    ax.plot(free.index, free, color=ORANGE, lw=1, label="no penalty", marker=marker)
    _mark_layer(ax, result)
    _finish(ax, scores)
    low, high = map(scores.value, (table[name].min(), table[name].max()))
    return (
        f"Layer {result.layer} was chosen from {'accuracies' if scores.for_classes else 'an R²'} "
        f"of {low} to {high}, while shuffled labels reach at most "
        f"{scores.value(table[f'control_{name}'].max())}."
    )


def _strengths(scores: Scores, ax: canvas.Axes) -> str:
    result, name = scores.result, scores.score
    finite = result.strengths[np.isfinite(result.strengths["strength"])]
    kind = result.kind if result.kind in set(finite["kind"]) else finite["kind"].iloc[0]
    table = finite[finite["kind"] == kind]
    _scores(ax, table["strength"], table, scores)
    canvas.name_axes(ax, f"strength of the {KINDS[kind]} penalty", scores.name)
    canvas.log_scale(ax, "x", table["strength"].min(), table["strength"].max())
    for score in result.strengths.loc[result.strengths["kind"] == "mean_difference", name]:
        ax.axhline(score, color=ORANGE, linewidth=1, label="mean difference")
    if kind == result.kind:
        ax.axvline(result.strength, color=GREEN, linewidth=1.4, label="chosen", zorder=0)
    _finish(ax, scores)
    weakest = table.iloc[0]
    return (
        f"The weakest penalty scores {scores.value(weakest[f'train_{name}'])} on its own rows and "
        f"{scores.value(weakest[name])} on new ones, and the best "
        f"{scores.value(table[name].max())}."
    )


def _topics(scores: Scores, ax: canvas.Axes) -> str:
    table = scores.result.topics
    estimates = [*(estimate(table, scores.score, i) for i in range(len(table))), scores.of()]
    names = [*table["name"], "all, with the interval over topics"]
    canvas.rows(ax, names, list(map(scores.measured, estimates)))
    chances = [*table["chance"], scores.result.chance]
    for row, (score, chance) in enumerate(zip(estimates, chances, strict=True)):
        shown = score.clipped(LOWEST_R2, 1)
        canvas.bar(ax, row, shown.value, BLUE if row < len(table) else GREY)
        canvas.whisker(ax, row, shown)
        ax.plot([chance] * 2, [row - 0.22, row + 0.22], color=VERMILION, linewidth=1.4)
    canvas.name_axes(ax, f"{scores.name}; red marks chance")
    ax.set_xlim(right=1)
    if scores.for_classes:
        canvas.percent_scale(ax.xaxis)
    low, high = map(scores.value, (table[scores.score].min(), table[scores.score].max()))
    return f"Chosen and fitted on the other topics, the probe scores from {low} to {high}."


def _transfer(scores: Scores, ax: canvas.Axes) -> str:
    result, name = scores.result, scores.ranking
    own, depth = result.layers, len(result.layers)
    style: canvas.Style = {"marker": "o" if depth <= 40 else "", "markersize": 3}
    ax.plot(own["layer"], own[name], color=canvas.ink(), label="own new rows", **style)
    starts = range(0, len(result.transfer_layers), depth)
    for start, colour in zip(starts, SET_COLOURS, strict=False):
        table = result.transfer_layers.iloc[start : start + depth]
        ends = table[f"{name}_low"], table[f"{name}_high"]
        ax.fill_between(table["layer"], *ends, color=colour, alpha=0.15, linewidth=0)
        # A space keeps a name that starts with _ in the legend.
        label = " " + words.inert(table["name"].iloc[0], 24)
        ax.plot(table["layer"], table[name], color=colour, label=label, **style)
    ax.axhline(scores.unranked, color=GREY, linestyle=":", linewidth=1, label="chance")
    _mark_layer(ax, result)
    canvas.name_axes(ax, "layer", scores.ranking_name)
    ax.set_ylim(2 * scores.unranked - 1.02, 1.02)
    canvas.legend(ax)
    for text in ax.get_legend().get_texts():  # type: ignore[union-attr]
        text.set(**canvas.LITERAL)
    first = f" The first {len(SET_COLOURS)} sets are drawn." * (len(starts) > len(SET_COLOURS))
    return (
        "Each layer's probe was tuned without these sets, and below chance it inverts. A layer "
        f"that is picked from this figure needs a fresh set to test it.{first}"
    )
