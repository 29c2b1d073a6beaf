"""The curves of one training log, or of several."""

from __future__ import annotations

from functools import partial

import numpy as np

from biasvar.report import canvas, words
from biasvar.report.log_words import amount, best, best_at, verdict
from biasvar.report.summary import BLUE, GREEN, GREY, ORANGE, PURPLE, SKY, VERMILION
from biasvar.report.view import Chart
from biasvar.results.log import TrainingLog
from biasvar.stats.losses import LossStyle
from biasvar.stats.trend import BLOWN, Curve

MOST_POINTS = 400
MOST_DOTS = 30
LINES = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY)


def charts(result: TrainingLog) -> dict[str, Chart]:
    if not result.runs:
        return {"losses": Chart("Losses over the training", partial(_of_one, result))}
    return {
        "runs": Chart("The runs side by side", partial(_of_several, result)),
        "losses": Chart("Losses of the first run", partial(_of_one, result.runs[0])),
    }


def _curve(result: TrainingLog, role: str) -> Curve:
    losses = result.table[f"{role}_loss"]
    return Curve(losses.index.to_numpy(float), losses.to_numpy()).finite().blocks(MOST_POINTS)


def _line(ax: canvas.Axes, curve: Curve, colour: str, label: str) -> None:
    marker = "o" if len(curve.at) <= MOST_DOTS else ""
    ax.plot(*curve, color=colour, label=label, marker=marker, markersize=3, linewidth=1.3)


def _frame(ax: canvas.Axes, curves: list[Curve], x: str, y: str, target: float | None) -> None:
    """Axes on which neither a blow-up nor a huge first loss flattens the rest."""
    canvas.loss_scale(ax.yaxis, LossStyle(y))
    if target is not None:
        ax.axhline(target, color=GREEN, linestyle=":", label="target")
    if sound := [c.loss[c.loss <= c.loss[0] + BLOWN * abs(c.loss[0])] for c in curves if len(c.at)]:
        losses = np.concatenate([*sound, [] if target is None else [target]])
        low, high = losses.min(), losses.max()
        if low > 0 and high > 10 * low:
            canvas.log_scale(ax, "y", low, high)
            ax.set_ylim(low / 1.2, high * 1.2)
        else:
            room = 0.06 * (high - low) or 0.06 * abs(high) or 1
            ax.set_ylim(low - room, high + room)
    ax.locator_params("x", nbins=6, integer=x in ("epoch", "step"), min_n_ticks=1)
    canvas.name_axes(ax, x, y)


def _of_one(result: TrainingLog, ax: canvas.Axes) -> str:
    curves = [_curve(result, role) for role in ("train", "validation")]
    for curve, colour, label in zip(curves, (GREY, BLUE), ("training", "validation"), strict=True):
        if len(curve.at):
            _line(ax, curve, colour, label)
    if (at := best_at(result)) is not None and result.best_loss is not None:
        canvas.ring(ax, at, result.best_loss, markersize=9, label="best")
    end = result.table.index[-1]
    for start, colour in ((result.overfits_from, ORANGE), (result.diverged_at, VERMILION)):
        if start is not None:
            ax.axvspan(start, end, color=colour, alpha=0.15, linewidth=0, label=result.status)
            ax.axvline(start, color=colour, linewidth=0.8)
    _frame(ax, curves, result.unit, "loss", result.target_loss)
    canvas.legend(ax)
    return verdict(result)[0]


def _of_several(result: TrainingLog, ax: canvas.Axes) -> str:
    role = "validation" if result.validation_column else "train"
    runs = [one for one in result.runs if getattr(one, f"{role}_column")][: len(LINES)]
    is_shared, curves = len({one.unit for one in runs}) == 1, []
    for rank, (one, colour) in enumerate(zip(runs, LINES, strict=False), 1):
        curve, length = _curve(one, role), 1 if is_shared else one.table.index[-1] or 1
        curves.append(curve := Curve(curve.at / length, curve.loss))
        _line(ax, curve, colour, f"{rank}. {words.inert(one.name, 20)}")
        if (at := best_at(one)) is not None and one.best_loss is not None:
            canvas.ring(ax, at / length, one.best_loss, markersize=7)
    x = runs[0].unit if is_shared else "share of the run"
    _frame(ax, curves, x, f"{role} loss", result.target_loss)
    canvas.legend(ax, 2)
    for text in legend.get_texts() if (legend := ax.get_legend()) else ():
        text.set(**canvas.LITERAL)
    shown = f"The first {len(runs)} of {len(result.runs):,} runs. " * (len(runs) < len(result.runs))
    if result.best_loss is None:
        return f"{shown}No run has a finite validation loss."
    lowest = amount(result, result.best_loss)
    return f"{shown}A ring marks each run's best loss. The lowest is {lowest}, at {best(result)}."
