"""Why a model errs, and what was measured to help."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from biasvar.report import canvas, criterion, history, outputs, words
from biasvar.report.amounts import ERROR_RATE, UP_TO_ONE, Writer
from biasvar.report.findings import findings, known_share
from biasvar.report.summary import GREEN, GREY, NEXT, ORANGE, Appendix, Grid, Section, Summary
from biasvar.report.summary import VERMILION as RED
from biasvar.report.target import classic_rule
from biasvar.report.verdict import fitted, none_shown, own_remedy, verdict, without_remedy
from biasvar.report.view import Call, Chart, View
from biasvar.report.views import curve, decomposition
from biasvar.results.diagnosis import FORECASTS, Diagnosis, Hotspot, Remedy

WORST_SHOWN = -0.5  # a change that multiplies the loss would squeeze the others to nothing
LONGEST_NAME = 320  # characters: a tuned booster has a dozen parameters
GIVEN_TO_FIT = {"groups": "groups", "sample_weight": "weights", "fit_params": "fit_params"}
PROMISING = 0.05  # of the loss: an unclear gain that is cheaper to try than more rows
SLACK = 0.01  # of the loss: what rounding hides
MOST_LISTED, BRIEF_NAME = 8, 50
LOADS = " It needs biasvar to load."
IN_TIME_ORDER = re.compile(r"\b(Recent|Fading|Timed|Trend)\(")  # the models for drift


def summary(result: Diagnosis) -> Summary:
    terms, whole = result.decomposition, findings(result)
    headline, *reasons = verdict(result)
    leading = len(reasons) * (result.target_loss is not None)
    rare = criterion.rare_sentences(terms, result.run, advise=result.regime != "no_signal")
    return Summary(
        verdict=headline,
        answer=[
            *reasons[:leading],
            *decomposition.loss_sentences(terms, _with_more_data(result)),
            *reasons[leading:],
            *_beyond_the_bar(result),
            *history.old_rows_hurt(result.curve, by_how_much=False),
            *rare,
            *_wrong_labels(result),
        ],
        style=terms.loss_style,
        next_step=_next_step(result),
        parts=whole.parts(),
        mark=whole.mark,
        sections=[
            decomposition.variance_caveats(terms),
            _remedies(result),
            outputs.section(terms),
            _hotspots(result),
            Section(
                "In theory", [" ".join([*classic_rule(result), *_capacity(result)])], is_aside=True
            ),
        ],
        basis=words.basis(result.run, terms.n_train, terms.fits),
    )


def _beyond_the_bar(result: Diagnosis) -> list[str]:
    """A forecast may promise more than any fitted model removed."""
    forecasts = (one.share.value for one in result.remedies if one.kind in FORECASTS)
    if max(forecasts, default=0) <= known_share(result) + SLACK:
        return []
    return ["More rows should remove some of the unexplained part too, so it is not all noise."]


def _wrong_labels(result: Diagnosis) -> list[str]:
    if result.wrong_labels is None:
        return []
    where = "label_doubt in --json" if result.run.command else "label_doubt"
    return [
        f"About {words.percent_of(result.wrong_labels)} of the labels look wrong: so many differ "
        f"even where the best models are surest. They are wrong, or hang on something that the "
        f"features lack. Check the rows that {where} ranks highest."
    ]


def _gain(remedy: Remedy) -> str:
    return words.percent_of(remedy.share)


def _write(result: Diagnosis) -> Writer:
    return Writer(result.decomposition.loss_style, result.decomposition.loss.value)


def _left(result: Diagnosis, remedy: Remedy) -> float:
    """The loss after that change."""
    return result.decomposition.loss.value - remedy.gain.value


def _reached(result: Diagnosis, remedy: Remedy) -> str:
    return _write(result).score(_left(result, remedy))


def _effect(result: Diagnosis, remedy: Remedy) -> str:
    is_forecast = remedy.kind in FORECASTS
    return _write(result).change(remedy.share, _left(result, remedy), is_forecast=is_forecast)


def _with_more_data(result: Diagnosis) -> str:
    more = next((r for r in (*result.remedies, *result.tried) if r.kind == "more_data"), None)
    if more is None:
        return ""
    is_all = result.run.spare_rows and more.n_train == result.run.rows + result.run.spare_rows
    return (
        f"{'all rows of the file' if is_all else 'four times the rows'}, {_reached(result, more)}"
    )


def _name(remedy: Remedy) -> str:
    name = words.inert(remedy.description, LONGEST_NAME)
    if remedy.kind not in FORECASTS:
        return name
    return f"{name[:-1]}, forecast)" if name.endswith(")") else f"{name} (forecast)"


def _next_step(result: Diagnosis) -> str:
    if not result.remedies:
        if result.regime in ("unclear", "shift"):  # those have a next step of their own
            return without_remedy(result)
        return _worth_a_try(result) or without_remedy(result)
    first, own = result.remedies[0], own_remedy(result)
    step = f"{words.inert(first.description, LONGEST_NAME)}, which {_effect(result, first)}."
    step += " That gain is likely, but not clear." * (first.share.low <= 0)
    step = " ".join([step, *_how_to_fit([first], "it")])
    how, other = "To keep your kind of model", own
    if _has_only_rows(result):
        return f"{_exhausted(result)} {step}"
    if not fitted([first]):
        how, other = "With the rows that you have", next(iter(fitted(result.remedies)), None)
    if other is not None and other is not first:
        gain = _gain(other)
        if (write := _write(result)).has_scorer:
            gain = f"a new {write.name} of {_reached(result, other)}"
        step += f" {how}, {_in_sentence(other)}, for {gain}."
    return step


def _worth_a_try(result: Diagnosis) -> str:
    """Where no change clearly helps, one may still gain much. Then it is too early to stop."""
    least = max([PROMISING, *(remedy.share.value / 2 for remedy in result.remedies)])
    unsure = (r for r in fitted(result.tried) if r.share.value > least and not r.loses_rare_class)
    best = max(unsure, key=lambda r: (r.same_family, r.share.value), default=None)
    if best is None or result.regime in ("no_signal", "acceptable"):
        return ""
    name = _name(best) if best.kind == "given" else _name(best).partition(":")[0]
    seen = f'No change was shown to help, but "{name}" measured {_gain(best)}.'
    return f"{seen} It is worth a try, with its code in the result's tried."


def _has_only_rows(result: Diagnosis) -> bool:
    return any(one.kind in FORECASTS for one in result.remedies[:1]) and not fitted(result.remedies)


def _exhausted(result: Diagnosis) -> str:
    """Where only more rows are listed."""
    if promising := _worth_a_try(result):
        return promising
    if (
        any(not one.same_family or one.is_stopped for one in result.untried)
        or result.regime == "unclear"
    ):
        return none_shown(result)
    return "Stop here with the model: no change that we tried clearly helps."


def _how_to_fit(remedies: Sequence[Remedy], subject: str) -> list[str]:
    given = (
        value.partition("[")[0] for remedy in remedies for value in remedy.fit_keywords.values()
    )
    needs = [GIVEN_TO_FIT[name] for name in dict.fromkeys(given)]
    sentence = f"Fit {subject} with your {words.listed(needs)}, or the gain may not hold."
    return [sentence] if needs else []


def _to_deploy(result: Diagnosis) -> list[str]:
    """What the listed models need, beside X and y."""
    coded = {i: remedy for i, remedy in enumerate(result.remedies, 1) if remedy.code}
    given = {i: remedy for i, remedy in coded.items() if remedy.fit_keywords}
    which = (
        "each" if len(given) == len(coded) > 1 else f"remedy {words.listed([*map(str, given)], 8)}"
    )
    sentences = _how_to_fit(list(given.values()), which)
    if coded and coded[min(coded)].needs_biasvar:
        free = [f"; remedy {i} doesn't" for i, one in coded.items() if not one.needs_biasvar]
        sentences.append(f"Remedy {min(coded)} needs biasvar to load{''.join(free[:1])}.")
    return [" ".join(sentences)] * bool(sentences)


def _standard(result: Diagnosis) -> Remedy | None:
    """The best model that loads without biasvar."""
    return next((r for r in result.remedies if r.code and not r.needs_biasvar), None)


def _in_sentence(remedy: Remedy) -> str:
    name = _name(remedy)
    if remedy.kind == "given":
        return name
    return name[:1].lower() + name[1:]


def _remedies(result: Diagnosis) -> Section:
    """The brief form has every remedy too, with its details cut."""
    own, write = own_remedy(result), _write(result)
    kept = (own, _standard(result), *(one for one in result.remedies if one.kind in FORECASTS))
    listed = [(i, r) for i, r in enumerate(result.remedies, 1) if i <= MOST_LISTED or r in kept]

    def grid(name: Callable[[Remedy], str]) -> Grid | None:
        rows = [
            (f"{i}. {name(r)}", *[_reached(result, r)] * write.has_scorer, _gain(r))
            for i, r in listed
        ]
        if hidden := len(result.remedies) - len(rows):
            rows.append((f"and {hidden} more", *[""] * (1 + write.has_scorer)))
        scored = ("", f"new {write.heading}", "loss falls by")
        header = scored if write.has_scorer else ("", "lowers your loss by")
        return Grid(header, rows, [0]) if rows else None

    def briefly(remedy: Remedy) -> str:
        is_first = remedy is result.remedies[0] or remedy.kind in FORECASTS
        return _name(remedy) if is_first else words.clipped(_name(remedy), BRIEF_NAME)

    lead = _to_deploy(result) if result.remedies else [_next_step(result)]
    if unsure := [str(i) for i, remedy in listed if remedy.share.low <= 0]:
        lead.append(f"The gain of remedy {words.listed(unsure)} is likely, but not clear.")
    if _has_only_rows(result):
        lead.append(_exhausted(result))
    brief = [*lead, *_losing(result, 1), *_tried(result, 2, BRIEF_NAME), *_untried(result, 120, 2)]
    full = [
        *lead,
        *_losing(result, 4),
        *_tried(result, 8, LONGEST_NAME),
        *_untried(result, 300, 50),
    ]
    return Section(NEXT, full, grid(_name), Section(NEXT, brief, grid(briefly)))


def _tried(result: Diagnosis, most: int, longest: int) -> list[str]:
    rest = (remedy for remedy in result.tried if not remedy.loses_rare_class)
    ordered = sorted(rest, key=lambda remedy: remedy.kind not in FORECASTS)

    def name(remedy: Remedy) -> str:
        return words.clipped(_in_sentence(remedy), longest + 30 * (remedy.kind in FORECASTS))

    hurt = [r for r in ordered if r.share.high < 0 and r.kind not in FORECASTS]
    own = [r for r in ordered if r.same_family or r.kind == "given" or not result.rivals]
    unclear = [name(remedy) for remedy in own if remedy not in hurt]
    heading = "No clear gain" + " over the constant" * (result.regime == "no_signal")
    told = _headed(heading, unclear, most) + _headed("Harmful", [name(r) for r in hurt], most)
    if result.rivals:
        plain = [re.sub(r"^an? ", "", words.inert(rival, 60)) for rival in result.rivals]
        won = any(not one.same_family and one.kind != "given" for one in result.remedies)
        told.append(
            f"Other families tried{', with no clear gain' * (not won)}: {', '.join(plain)}."
        )
    return [" ".join(told)] if told else []


def _headed(heading: str, names: list[str], most: int) -> list[str]:
    shown = [*names[:most], *[f"{len(names) - most} more"] * (len(names) > most)]
    return [f"{heading}: {'; '.join(shown)}."] if names else []


def _losing(result: Diagnosis, most: int) -> list[str]:
    """The changes that lower the loss at the rare class's expense."""
    names = [
        f"{_in_sentence(r)} (loss by {words.percent(r.share.value)}, average precision by "
        f"{UP_TO_ONE.amount(-r.average_precision_gain.value)})"
        for r in result.tried
        if r.loses_rare_class and r.average_precision_gain is not None
    ]
    return _headed("Lowers the loss, but finds the rare class less well", names, most)


def _untried(result: Diagnosis, longest: int, most: int) -> list[str]:
    """By name, with those that share a reason together."""
    by_reason: dict[str, list[str]] = defaultdict(list)
    for one in result.untried:
        name = words.inert(one.description, 100)
        by_reason[words.inert(one.reason, longest)].append(name[:1].lower() + name[1:])
    return [
        f"{_headed('Not measured', names, most)[0]} {reason}" for reason, names in by_reason.items()
    ]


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


def _capacity(result: Diagnosis) -> list[str]:
    if (theory := result.capacity) is None:
        return []
    n, sentences = result.decomposition.n_train, []
    if theory.degrees_of_freedom is not None:
        freedom = f"{theory.degrees_of_freedom:,.1f}".removesuffix(".0")
        sentences.append(
            f"The model fits about {freedom} numbers (degrees of freedom) to {n:,} rows."
        )
    if theory.vc_bound is not None and not criterion.is_chosen(result.decomposition.loss_style):
        size = f"at most {words.percent(theory.vc_bound)}" if theory.vc_bound < 1 else "any amount"
        gap = theory.measured_gap
        seen = "" if gap is None else f"; measured, it is {Writer(ERROR_RATE, 0.1).measured(gap)}"
        worse = "The error rate on new rows can exceed that on training rows by"
        sentences.append(f"{worse} {size} (the VC bound){seen}.")
    return sentences


def charts(result: Diagnosis) -> dict[str, Chart]:
    own = decomposition.charts(result.decomposition, _hotspots(result).paragraphs)
    by_rows = curve.charts(replace(result.curve, target_loss=result.target_loss))
    return {
        "terms": replace(own.pop("terms"), draw=findings(result).draw),
        "remedies": Chart("What each change gains", partial(_gains, result)),
        "regime": by_rows["regime"],
        "curve": by_rows["curve"],
        **history.charts(result.curve),
        **own,
    }


def _short(remedy: Remedy) -> str:
    """A long description is cut where its details start."""
    name = remedy.description
    return (
        name
        if len(name) <= 34
        else re.split(r": | \(| of | over | under | in time", name)[0].rstrip(",")
    )


def _gains(result: Diagnosis, ax: canvas.Axes) -> str:
    tried = sorted(result.tried, key=lambda remedy: -remedy.gain.value)
    shown = [*result.remedies, *tried][: canvas.MOST_BARS]
    write, values = _write(result), [_gain(r) for r in shown]
    if write.has_scorer:  # the whiskers show the intervals, for which this leaves no room
        values = [f"{r.share.value:z.0%}: {write.heading} {_reached(result, r)}" for r in shown]
    canvas.rows(ax, [_short(r) for r in shown], values)
    for row, remedy in enumerate(shown):
        share = remedy.share.clipped(WORST_SHOWN, 1)
        unlisted = ORANGE if remedy.loses_rare_class else RED if remedy.share.high < 0 else GREY
        is_listed = row < len(result.remedies)
        paler = 0.4 if is_listed and remedy.share.low <= 0 else 1
        canvas.bar(ax, row, share.value, GREEN if is_listed else unlisted, alpha=paler)
        canvas.whisker(ax, row, share)
        if remedy.share.low < WORST_SHOWN:
            canvas.cut(ax, row, WORST_SHOWN)
        ax.plot([0, 0], [row - 0.22, row + 0.22], color=canvas.ink(), linewidth=0.8, clip_on=False)
    ax.use_sticky_edges = False
    ax.margins(x=0.02)
    ax.locator_params("x", nbins=6, steps=[1, 2, 5, 10])
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:z.3g}%")
    canvas.name_axes(ax, f"fall in {write.label if write.has_scorer else 'loss'}")
    is_cut = any(remedy.share.low < WORST_SHOWN for remedy in shown)
    return _gains_caption(result) + " An arrow marks a bar that is cut short." * is_cut


def _gains_caption(result: Diagnosis) -> str:
    helped, losers = len(result.remedies), sum(r.loses_rare_class for r in result.tried)
    changes = words.count(helped + len(result.tried) - losers, "other " * bool(losers) + "change")
    lost = "Orange marks a lower loss that finds the rare class less well. " * bool(losers)
    harmful = sum(r.share.high < 0 for r in result.tried)
    lost += f"Red marks {'a harmful one' if harmful == 1 else 'harmful ones'}. " * bool(harmful)
    if not helped:
        return f"{lost}None of the {changes} gives a clear gain."
    sure, best = sum(remedy.share.low > 0 for remedy in result.remedies), result.remedies[0]
    clear = f"{lost}The gain is clear for {sure or 'none'} of the {changes}"
    clear += f", likely for {helped - sure}{' more' * bool(sure)}" * (sure < helped)
    if _write(result).has_scorer:
        return f"{clear}, and the best {_effect(result, best)}."
    return f"{clear}, and is {_gain(best)} for the best."


def appendix(result: Diagnosis) -> list[Appendix]:
    """Code for the best model, the best in the family and without biasvar; then the worst rows."""
    coded, own = [remedy for remedy in result.remedies if remedy.code], own_remedy(result)
    snippets = [
        (
            f"{remedy.description}. It {_effect(result, remedy)}.{LOADS * remedy.needs_biasvar}",
            remedy.code,
        )
        for remedy in coded
        if remedy in (coded[0], own, _standard(result))
    ]
    footnote = "`model` is your own, and " * (not result.run.command)
    footnote += "`better` still has to be fitted"
    if result.run.reading and snippets:
        snippets.append(("X and y to fit it on, as they were read:", result.run.reading))
    is_timed = any(IN_TIME_ORDER.search(code) for _, code in snippets)
    footnote += ", on rows in time order, oldest first." if is_timed else "."
    code = [Appendix("Try it", footnote, snippets=snippets)] if snippets else []
    return code + decomposition.appendix(result.decomposition)


CALLS = {
    "diagnose": Call("Diagnosis"),
    "collect": Call(
        "Diagnosis", inputs=["predictions", "variants"], seeded=False, of="plan.diagnose"
    ),
}
VIEW = View(Diagnosis, summary, charts, appendix, CALLS)
