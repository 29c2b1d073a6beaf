"""A loss and its parts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from biasvar.errors import BiasvarError
from biasvar.report import canvas, criterion, outputs, shift, words, worst_rows
from biasvar.report.amounts import ERROR_RATE, Writer
from biasvar.report.findings import findings, is_pinned
from biasvar.report.series import Lines
from biasvar.report.summary import COLOURS, NEXT, Appendix, Section, Summary
from biasvar.report.verdict import flawless
from biasvar.report.view import Call, Chart, View
from biasvar.results.decomposition import Decomposition

VARIANCE_KINDS = {
    "histories": "Variance here is between histories with the same dates.",
    "past": "Variance here is between samples of the same past, and drift counts as bias.",
    "seeds": "Variance here comes from the seed alone, since every fit had the same rows. "
    "What other training rows would change is counted with the bias.",
    "overlapping_sets": "Variance here is between training sets that share rows, so it is "
    "understated, and the rest is counted with the bias.",
}
PICKED = 1.6  # widens an interval to 3.1 standard errors, for the worst of many bins
MOST_POINTS = 300  # more would add weight to a page and nothing to the picture


def summary(result: Decomposition) -> Summary:
    step = ""
    if result.run.study == "decompose" and result.loss.value > 0:
        call = "biasvar diagnose" if result.run.command else "biasvar.diagnose(model, X, y)"
        if result.run.options and not result.run.command:
            call = "biasvar.diagnose, with the same arguments,"
        splits = "tells bias from noise, and " if result.noise is None else ""
        step = f"{call} {splits}measures what would lower the loss."
    return Summary(
        verdict=split_verdict(result),
        answer=[*loss_sentences(result), *criterion.rare_sentences(result, result.run)],
        style=result.loss_style,
        next_step=step,
        parts=findings(result).parts(),
        mark=findings(result).mark,
        sections=[variance_caveats(result), outputs.section(result), Section(NEXT, [step])],
        basis=words.basis(result.run, result.n_train, result.fits),
    )


def loss_sentences(result: Decomposition, ahead: str = "") -> list[str]:
    """`ahead` is one more clause on what the score could be."""
    write = Writer(result.loss_style, result.loss.value)
    clauses = [f"The {write.phrase(result.loss, result.score)}"]
    if write.has_scorer and result.loss.value > 0:
        verb = "reach" if result.variance.value >= 0 else "get"
        ensemble = write.score(result.bias_plus_noise.value)
        clauses += filter(
            None, [f"an ensemble of refits on fresh data would {verb} {ensemble}", ahead]
        )
    sentences = [f"{'; '.join(clauses)}."]
    if result.train_loss is not None:
        subject = "it" if write.has_scorer else "the loss"
        sentences.append(f"On training rows {subject} is {write.score(result.train_loss.value)}.")
    if result.baseline is not None:
        constant = write.finer(result.baseline.value).score(result.baseline.value)
        sentences.append(f"The best constant gets {constant}.")
    if result.error_rate is not None and not criterion.is_chosen(result.loss_style):
        sentences.append(f"The error rate is {Writer(ERROR_RATE).amount(result.error_rate)}.")
    if result.noise is not None and result.noise.low > 0 and not is_pinned(result):
        least = words.percent(result.noise.low / result.loss.value)
        sentences.append(f"Repeated measurements show that {least} of the loss or more is noise.")
    return sentences + shift.sentences(result)


def variance_caveats(result: Decomposition) -> Section:
    """What a reader would otherwise take the variance to be, wrongly."""
    style, variance, spread = result.loss_style, result.variance.value, result.spread.value
    caveats = []
    write = Writer(style, result.loss.value)
    differs = variance < 0 or spread - variance > 0.1 * result.loss.value
    if style.has_net_variance and differs and (size := write.amount(spread)) != "0":
        how, centre, it = f"by {size}", "the central prediction", "the central one"
        if style.is_rate:
            is_weighted = bool(style.reason) and not write.has_scorer
            how = f"on {size} of the {'weighted ' * is_weighted}rows"
        elif criterion.is_of_labels(result):
            how, centre, it = f"on rows worth {size} in {write.name}", "the vote", "the vote"
        net = "so variance is negative" if variance < 0 else "and variance is the net effect"
        caveats.append(
            f"A refit strays from {centre} {how} (the spread). "
            f"That helps where {it} is wrong, {net}."
        )
    # In a file of format 1, the note on holding out the latest rows says what varies.
    told = result.variance_kind == "past" and "test" not in result.run.options
    if result.variance_kind in VARIANCE_KINDS and not told and result.loss.value > 0:
        caveats.append(VARIANCE_KINDS[result.variance_kind])
    return Section("", caveats)


def split_verdict(result: Decomposition) -> str:
    """The largest part, where the intervals can tell that it is."""
    terms, loss = findings(replace(result, shift=None)).terms, result.loss.value
    if loss <= 0:
        return f"{flawless(result.loss_style)}."
    if not is_pinned(result):  # a ceiling can't rank bias against noise
        terms = {"variance": terms["variance"], "bias_plus_noise": result.bias_plus_noise}
    top, second, *_ = sorted(terms, key=lambda name: -terms[name].value)
    if terms[top].low <= terms[second].value:
        return f"Variance is {words.percent_of(terms['variance'], loss)} of the loss."
    name = top.replace("_", " ").capitalize()
    return f"{name} is the largest part: {words.percent_of(terms[top], loss)} of the loss."


def charts(result: Decomposition, places: Sequence[str] = ()) -> dict[str, Chart]:
    """`places` are what the summary says on where the model errs."""
    offered = {"terms": Chart("The parts of the loss", findings(result).draw)}
    if result.timeline is not None:
        offered["timeline"] = Chart("Along time", partial(shift.draw_timeline, result))
    if result.refits is not None:
        offered["refits"] = Chart("Refits and their centre", partial(_refits, result))
    if result.profiles is not None:
        offered["profile"] = Chart("Along one feature", partial(_profile, result, places))
    return offered


def _refits(result: Decomposition, ax: canvas.Axes) -> str:
    frame: pd.DataFrame = result.refits

    def draw(column: str, **style: Any) -> None:
        points = canvas.thinned(frame[["x", column]].dropna(), MOST_POINTS)
        ax.plot(points["x"], points[column], **style)

    draw("y", color=COLOURS["noise"], label="data", marker="o", ms=3, markeredgewidth=0, ls="")
    ax.plot([], [], color=COLOURS["variance"], lw=1, label="refits")
    for column in frame.filter(like="refit_"):
        draw(column, color=COLOURS["variance"], alpha=0.25, lw=0.7)
    draw("central", color=COLOURS["bias"], lw=1.8, label="their centre")
    if known := "truth" in frame and frame["truth"].notna().any():
        draw("truth", color=canvas.ink(), lw=1.4, ls="--", label="truth")
    feature = "x" if result.profiles is None else result.profiles["feature"].iloc[0]
    canvas.name_axes(ax, feature, "target")
    canvas.legend(ax, 4)
    share = words.percent(result.variance.value / (result.loss.value or 1))
    rest = "gap to the truth is the bias" if known else "distance from the data is bias and noise"
    return f"The refits' scatter is the variance, {share} of the loss, and their centre's {rest}."


def _profile(
    result: Decomposition, places: Sequence[str], ax: canvas.Axes, *, feature: object = None
) -> str:
    assert result.profiles is not None
    features = result.profiles["feature"].astype(str)
    chosen = features.iloc[0] if feature is None else str(feature)
    table, write = result.profiles[features == chosen], Writer(result.loss_style)
    if table.empty:
        known = words.listed([repr(words.inert(one, words.NAME)) for one in features.unique()], 30)
        raise BiasvarError(f"There is no profile along {feature!r}. Choose a feature from {known}.")
    is_blame, write = write.has_scorer, write.of_rows()
    title = f"column {chosen}" if chosen.isdigit() else chosen
    if table["x"].isna().any():
        Lines(table, write.style).draw_bars(ax, list(map(str, table["bin"])))
        canvas.name_axes(ax, f"{ax.get_xlabel()}, by {title}")
    else:
        for term in ("variance", "bias_plus_noise"):
            canvas.band(ax, table["x"], table, term, COLOURS[term], label=write.term(term))
        ax.set_ylim(bottom=min(0, ax.get_ylim()[0]))
        ax.locator_params("x", nbins=6)
        canvas.name_axes(ax, title, canvas.loss_scale(ax.yaxis, write.style))
        canvas.legend(ax)
    worst = table.iloc[int(np.argmax(table["loss"].to_numpy()))]
    if worst["loss"] - PICKED * (worst["loss"] - worst["loss_low"]) <= result.loss.value:
        found = (one for one in places if one.lower().startswith(f"{title} ".lower()))
        level = f"No stretch of {words.inert(title, 80)} clearly errs more than the others."
        return next(found, level)
    where = f"where {words.inert(title, 80)} is {words.inert(worst['bin'], 60)}"
    if is_blame:
        return f"By a rough estimate, rows {where} take the most blame for the loss."
    return (
        f"The loss is highest {where} "
        f"({write.amount(worst['loss'])}, against {write.amount(result.loss.value)} over all rows)."
    )


def appendix(result: Decomposition) -> list[Appendix]:
    return outputs.appendix(result) + worst_rows.appendix(result)


CALLS = {
    "decompose": Call("Decomposition"),
    "simulate": Call("Simulation"),
    "decompose_predictions": Call(
        "Decomposition of predictions",
        inputs=("predictions", "y", "trained_on=trained_on"),
        seeded=False,
    ),
}
VIEW = View(Decomposition, summary, charts, appendix, CALLS)
