"""MC dropout on labels: is it better than the single pass?"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import astuple
from functools import partial

from biasvar.errors import BiasvarError
from biasvar.report import canvas, words
from biasvar.report.series import estimate
from biasvar.report.summary import BLUE, GREEN, NEXT, VERMILION, Grid, Section, Summary
from biasvar.report.view import Chart
from biasvar.results.dropout import LEAST_ERRORS, Quality
from biasvar.stats.intervals import Estimate
from biasvar.stats.losses import LOSSES

Methods = Mapping[str, Quality]
NAMES = {"single": "single pass", "passes": "passes", "ensemble": "ensemble"}
COLOURS = {"single": VERMILION, "passes": BLUE, "ensemble": GREEN}
RATES = ("error_rate", "calibration_error", "coverage")
TITLES = {"brier": "Brier score", "coverage": "labels in 95% range"}


def summary(methods: Methods, basis: str) -> Summary:
    passes = methods["passes"]
    answer = _evidence(passes) if passes.gains else [_too_few(methods)]
    if (ensemble := methods.get("ensemble")) and ensemble.gains:
        answer.append(_verdict(ensemble, "The ensemble is"))
    if coverage := passes.measures.get("coverage"):
        answer.append(
            f"The passes' 95% range, mean ± 1.96 sd, holds {words.percent_of(coverage)} of the "
            "labels. It leaves out the noise and the bias, so it is no prediction interval."
        )
    step, brief = _step(passes), _grid(methods, list(passes.finds_errors)[:1])
    return Summary(
        verdict=_verdict(passes, "The passes are"),
        answer=answer,
        next_step=step,
        sections=[
            Section(grid=_grid(methods, passes.finds_errors), brief=Section(grid=brief)),
            Section(NEXT, [step]),
        ],
        basis=basis,
    )


def _title(name: str) -> str:
    return TITLES.get(name, name.replace("_", " "))


def _loss(one: Quality) -> str:
    return "squared_error" if one.errors is None else "log_loss"


def _verdict(one: Quality, subject: str) -> str:
    if not one.gains:
        return "Whether the passes are better than the single pass can't be told."
    aspects = {f"in {_title(_loss(one))}": one.predicts, "at finding errors": one.detects}
    better, worse, unclear = (
        " and ".join(aspect for aspect, found in aspects.items() if found == verdict)
        for verdict in ("better", "worse", "unclear")
    )
    if better:
        rest = f", but worse {worse}" if worse else f", but not {unclear}" if unclear else ""
        return f"{subject} clearly better than the single pass {better}{rest}."
    if worse:
        rest = f", and not clearly better {unclear}" if unclear else ""
        return f"{subject} clearly worse than the single pass {worse}{rest}."
    return f"{subject} not clearly better than the single pass."


def _too_few(methods: Methods) -> str:
    single, passes = methods["single"], methods["passes"]
    if single.errors is None:
        return f"It takes at least {LEAST_ERRORS} inputs with labels, and there are {single.cases}."
    return (
        f"On {words.count(single.cases, 'label')}, the single pass makes "
        f"{words.count(single.errors, 'error')} and the passes {passes.errors:,}. It takes "
        f"{LEAST_ERRORS} inputs with an error, and as many with a right answer."
    )


def _evidence(passes: Quality) -> list[str]:
    gain = passes.gains[_loss(passes)]
    change = Estimate(-gain.value, -gain.high, -gain.low)
    found = [f"On the same inputs, they change the {_title(_loss(passes))} by {_signed(change)}."]
    if passes.errors is None:
        return [
            *found,
            f"Their variance has a rank correlation of {_signed(passes.gains['variance'])} with "
            "the error, where the single pass has no score at all.",
        ]
    best = _best(passes)
    return [
        *found,
        f"Their best score, {_title(best)}, changes the AUROC for errors by "
        f"{_signed(passes.gains[best])}.",
    ]


def _best(one: Quality) -> str:
    return max(one.finds_errors, key=lambda name: one.finds_errors[name].value)


def _step(passes: Quality) -> str:
    if not passes.gains:
        return "Give more inputs with labels. Until then, keep the single pass, which costs less."
    uses = []
    if passes.predicts == "better":
        uses.append("predict with the mean of the passes")
    if passes.detects == "better":
        uses.append(f"rank doubtful inputs by the passes' {_title(_best(passes))}")
    if not uses:
        return "Keep the single pass: it costs less, and the passes show no gain on these inputs."
    return f"If the gain is worth the extra passes, {' and '.join(uses)}."


def _signed(change: Estimate) -> str:
    scale = max(abs(change.low), abs(change.high))
    value, low, high = (
        "+" * (end > 0) + words.number(end, scale, 2)
        for end in (change.value, change.low, change.high)
    )
    return f"{value} ({low} to {high})"


def _grid(methods: Methods, scores: Iterable[str]) -> Grid:
    passes, digits = methods["passes"], 2 if "ensemble" in methods else 3  # for room
    finder = "correlation with" if passes.errors is None else "AUROC of"
    rows = []
    for name, size in passes.measures.items():
        found = (one.measures.get(name) for one in methods.values())
        rows.append([_title(name), *(_cell(x, name in RATES, size.high, digits) for x in found)])
    for name in scores:
        found = (one.finds_errors.get(name) for one in methods.values())
        rows.append([f"{finder} {_title(name)}", *(_cell(x, False, 0.9, digits) for x in found)])
    return Grid(["", *(NAMES[method] for method in methods)], rows)


def _cell(found: Estimate | None, is_rate: bool, scale: float, digits: int = 3) -> str:
    if found is None or math.isnan(found.value):
        return "-" if found is None else "unknown"
    if is_rate:
        return words.percent_of(found)
    value, low, high = (words.number(end, scale, digits) for end in astuple(found))
    return f"{value} ({low} to {high})"


def charts(methods: Methods) -> dict[str, Chart]:
    return {
        "reliability": Chart("Is it right as often as it says?", partial(_reliability, methods)),
        "abstention": Chart("The error on the surest inputs", partial(_abstention, methods)),
    }


def _reliability(methods: Methods, ax: canvas.Axes) -> str:
    drawn = {method: one.reliability for method, one in methods.items() if len(one.reliability)}
    least = min(table["stated"].min() for table in drawn.values())
    ax.plot([least, 1], [least, 1], color=canvas.ink(), linewidth=0.8, linestyle=":")
    for method, table in drawn.items():
        canvas.band(ax, table["stated"], table, "observed", COLOURS[method], label=NAMES[method])
    for axis in (ax.xaxis, ax.yaxis):
        canvas.loss_scale(axis, LOSSES["zero_one"].style)
    canvas.legend(ax)
    if methods["single"].errors is None:
        canvas.name_axes(ax, "level of the range around the mean", "labels inside it")
        return "Below the dotted line, the spread is too narrow to stand for the error."
    canvas.name_axes(ax, "confidence", "answers that are right")
    return "Below the dotted line, answers sound surer than they are. Each dot is a bin of cases."


def _abstention(methods: Methods, ax: canvas.Axes, score: str | None = None) -> str:
    """The single pass goes by its confidence where it lacks that score."""
    passes, single = methods["passes"], methods["single"]
    scores = list(passes.finds_errors)
    score = scores[0] if score is None else score
    if score not in scores:
        raise BiasvarError(f"score is {score!r:.40}. Give one of {words.listed(scores)}.")
    for method, one in methods.items():
        own = score if score in one.finds_errors else "confidence"
        table = one.abstention[one.abstention["score"] == own]
        if len(table):
            label = NAMES[method] + f", by {own}" * (own != score)
            canvas.band(ax, table["kept"], table, "loss", COLOURS[method], label=label)
        else:
            level = single.measures["squared_error"].value
            ax.axhline(level, color=COLOURS[method], linestyle="--", label=NAMES[method])
    ax.set_ylim(bottom=0)
    canvas.percent_scale(ax.xaxis)
    style = LOSSES["squared" if single.errors is None else "zero_one"].style
    name = canvas.loss_scale(ax.yaxis, style)
    canvas.name_axes(ax, f"share kept, surest by {_title(score)}", name)
    canvas.legend(ax)
    table = passes.abstention[passes.abstention["score"] == score]
    middle = int((table["kept"] - 0.5).abs().argmin())
    half, whole = (estimate(table, "loss", row) for row in (middle, -1))
    half_text, whole_text = (_cell(end, style.is_rate, whole.high) for end in (half, whole))
    return (
        f"On their surest {words.percent(table['kept'].iloc[middle])}, the passes' {name} is "
        f"{half_text}, against {whole_text} on all."
    )
