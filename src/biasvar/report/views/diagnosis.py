"""Why a model errs, and what was measured to help."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import replace
from functools import partial

from biasvar.report import canvas, words
from biasvar.report.amounts import ERROR_RATE, Writer
from biasvar.report.summary import GREEN, GREY, NEXT, Appendix, Grid, Section, Summary
from biasvar.report.target import target_section
from biasvar.report.verdict import verdict, without_remedy
from biasvar.report.view import Call, Chart, View
from biasvar.report.views import curve, decomposition
from biasvar.results.diagnosis import Diagnosis, Hotspot, Remedy

WORST_SHOWN = -0.5  # a change that multiplies the loss would squeeze the others to nothing


def summary(result: Diagnosis) -> Summary:
    terms = result.decomposition
    headline, *reasons = verdict(result)
    return Summary(
        verdict=headline,
        answer=[*decomposition.loss_sentences(terms), *reasons],
        next_step=_next_step(result),
        parts=decomposition.whole(terms).parts(),
        sections=[
            decomposition.variance_caveats(terms),
            _remedies(result),
            target_section(result),
            _hotspots(result),
            Section("Theory", [_capacity(result)]),
        ],
        basis=words.basis(result.run, terms.n_train, terms.fits),
    )


def _gain(remedy: Remedy) -> str:
    return words.percent_of(remedy.share)


def _name(remedy: Remedy) -> str:
    """All gains are measured but that of more data."""
    name = words.inert(remedy.description, 200)
    if remedy.kind != "more_data":
        return name
    return f"{name[:-1]}, forecast)" if name.endswith(")") else f"{name} (forecast)"


def _own_remedy(result: Diagnosis) -> Remedy | None:
    """The best change that keeps the user's kind of model."""
    return next((r for r in result.remedies if r.same_family and r.kind != "more_data"), None)


def _next_step(result: Diagnosis) -> str:
    if not result.remedies:
        return without_remedy(result)
    first, own = result.remedies[0], _own_remedy(result)
    verb = "should lower" if first.kind == "more_data" else "lowers"
    step = f"{words.inert(first.description, 200)}, which {verb} your loss by {_gain(first)}."
    if own is not None and not first.same_family:
        step += f" To keep your kind of model, {_in_sentence(own)}, for {_gain(own)}."
    return step


def _in_sentence(remedy: Remedy) -> str:
    name = _name(remedy)
    return name[:1].lower() + name[1:]


def _remedies(result: Diagnosis) -> Section:
    own = _own_remedy(result)

    def grid(most: int) -> Grid | None:
        rows = [
            (f"{i}. {_name(r)}", _gain(r))
            for i, r in enumerate(result.remedies, 1)
            if i <= most or r is own or r.kind == "more_data"
        ]
        return Grid(("", "lowers your loss by"), rows, [0]) if rows else None

    def tried(most: int) -> list[str]:
        changes = sorted(result.tried, key=lambda r: r.kind != "more_data")
        names = [_in_sentence(remedy) for remedy in changes[:most]]
        names += [f"{len(changes) - most} more"] * (len(changes) > most)
        heading = "No clear gain" + " over the constant" * (result.regime == "no_signal")
        return [f"{heading}: {'; '.join(names)}."] if names else []

    lead = [] if result.remedies else [_next_step(result)]
    brief = Section(NEXT, [*lead, *tried(2), *_untried(result, 120)], grid(1))
    return Section(NEXT, [*lead, *tried(8), *_untried(result, 300)], grid(8), brief)


def _untried(result: Diagnosis, longest: int) -> list[str]:
    """Every one by name, with those that share a reason together."""
    by_reason: dict[str, list[str]] = defaultdict(list)
    for one in result.untried:
        name = words.inert(one.description, 100)
        by_reason[words.inert(one.reason, longest)].append(name[:1].lower() + name[1:])
    return [f"Not measured: {'; '.join(names)}. {reason}" for reason, names in by_reason.items()]


def _hotspots(result: Diagnosis) -> Section:
    places: dict[str, list[Hotspot]] = defaultdict(list)
    for spot in sorted(result.hotspots, key=lambda s: s.share_of_rows - s.share_of_term):
        places[words.inert(spot.where, 100)].append(spot)
    lines, write = [], Writer(result.decomposition.loss_style)
    for where, spots in places.items():
        held = [f"{words.percent(min(s.share_of_term, 1))} of {write.term(s.term)}" for s in spots]
        place = f"Column {where}" if where.split(" ")[0].isdigit() else where
        rows = words.percent(spots[0].share_of_rows)
        lines.append(f"{place}: {rows} of rows hold {words.listed(held)}.")
    return Section("Where it errs", lines, brief=Section("Where it errs", lines[:1]))


def _capacity(result: Diagnosis) -> str:
    if (theory := result.capacity) is None:
        return ""
    n, sentences = result.decomposition.n_train, []
    if theory.degrees_of_freedom is not None:
        freedom = f"{theory.degrees_of_freedom:,.1f}".removesuffix(".0")
        sentences.append(f"The model spends {freedom} degrees of freedom on {n:,} rows.")
    if theory.vc_bound is not None:
        bound = f"The VC bound (dimension {theory.vc_dimension:,}) on test less train error rate is"
        size = "vacuous here" if theory.vc_bound >= 1 else words.percent(theory.vc_bound)
        gap = theory.measured_gap
        seen = "" if gap is None else f"; measured, it is {Writer(ERROR_RATE, 0.1).measured(gap)}"
        sentences.append(f"{bound} {size}{seen}.")
    return " ".join(sentences)


def charts(result: Diagnosis) -> dict[str, Chart]:
    own, by_rows = decomposition.charts(result.decomposition), curve.charts(result.curve)
    targeted = result.target_loss is not None

    def regime(ax: canvas.Axes, *, target_loss: float | None = None) -> str:
        target = result.target_loss if target_loss is None else target_loss
        return by_rows["regime"].draw(ax, target_loss=target)

    return {
        "terms": own["terms"],
        "remedies": Chart("What each change gains", partial(_gains, result)),
        "regime": Chart(by_rows["regime"].title, regime, on_page=targeted),
        "curve": replace(by_rows["curve"], on_page=not targeted),
    } | own


def _short(remedy: Remedy) -> str:
    """A long description is cut where its details start."""
    name = remedy.description
    return name if len(name) <= 34 else re.split(r": | \(| of ", name)[0]


def _gains(result: Diagnosis, ax: canvas.Axes) -> str:
    tried = sorted(result.tried, key=lambda remedy: -remedy.gain.value)
    shown = [*result.remedies, *tried][: canvas.MOST_BARS]
    canvas.rows(ax, [_short(r) for r in shown], [_gain(r) for r in shown])
    for row, remedy in enumerate(shown):
        share = remedy.share.clipped(WORST_SHOWN, 1)
        canvas.bar(ax, row, share.value, GREEN if row < len(result.remedies) else GREY)
        canvas.whisker(ax, row, share)
        ax.plot([0, 0], [row - 0.22, row + 0.22], color=canvas.ink(), linewidth=0.8, clip_on=False)
    ax.use_sticky_edges = False
    ax.margins(x=0.02)
    ax.locator_params("x", nbins=6, steps=[1, 2, 5, 10])
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:z.3g}%")
    canvas.name_axes(ax, "fall in loss")
    if not result.remedies:
        return f"None of the {words.count(len(tried), 'change')} gives a clear gain."
    helps = f"{len(result.remedies)} of the {len(result.remedies) + len(tried)} changes"
    return f"The gain is clear for {helps}, and is {_gain(result.remedies[0])} for the best."


def appendix(result: Diagnosis) -> list[Appendix]:
    """Code for the best remedy that has any and for the best in the family, then the worst rows."""
    coded, own = [remedy for remedy in result.remedies if remedy.code], _own_remedy(result)
    snippets = [
        (f"{remedy.description}. It lowers your loss by {_gain(remedy)}.", remedy.code)
        for remedy in coded
        if remedy is coded[0] or remedy is own
    ]
    footnote = "`model` is your own, and `better` still has to be fitted."
    code = [Appendix("Try it", footnote, snippets=snippets)] if snippets else []
    return code + decomposition.worst_rows(result.decomposition)


VIEW = View(Diagnosis, summary, charts, appendix, {"diagnose": Call("Diagnosis")})
