"""What a linear probe reads from a model's activations."""

from __future__ import annotations

import math

from biasvar.report import words
from biasvar.report.amounts import Writer
from biasvar.report.probe_charts import charts
from biasvar.report.probe_scores import KINDS, Scores
from biasvar.report.summary import NEXT, Grid, Section, Summary
from biasvar.report.view import Call, View
from biasvar.results.probe import Probe
from biasvar.stats.losses import LOSSES


def summary(result: Probe) -> Summary:
    scores = Scores(result)
    choice = [KINDS[result.kind]]
    choice += [f"strength {result.strength:.3g}"] * math.isfinite(result.strength)
    choice += ["standardized"] * (result.scaling == "standard")
    layer = f"layer {result.layer}, " if len(result.layers) > 1 else ""
    step = _next_step(result)
    terms = result.regularized.decomposition
    write = Writer(terms.loss_style)
    scored = f"With that choice held fixed, its {write.name} is"
    unit, examples = "rows", words.count(result.run.rows, "example")
    if result.texts is not None:
        unit = "texts"
        examples = f"{words.count(result.run.rows, 'token')} of {words.count(result.texts, 'text')}"
    where = f"That is on {unit} that took no part in choosing it ({layer}{', '.join(choice)})."
    if topics := len(result.topics):
        where = (
            f"Over all {topics} topics its {scores.name} is {scores.measured(scores.of())}, with "
            f"an interval that counts topics. Chosen on all of them: {layer}{', '.join(choice)}."
        )
    return Summary(
        verdict=_topics_verdict(scores) if topics else _verdict(scores),
        answer=[
            where,
            *[f"{scored} {write.scored(terms.loss.clipped(), terms.score)}."] * write.has_scorer,
            *_other_figures(scores),
            f"Its own rows score {scores.value(scores.of('train_').value)}.",
            f"With shuffled labels, new rows score {scores.measured(scores.of('control_'))} and "
            f"its own {scores.value(scores.of('control_train_').value)}.",
        ],
        style=write.style,
        next_step=step,
        sections=[
            Section("Each topic, left out", grid=scores.grid(result.topics)),
            Section("On these only" if topics else "", grid=_penalty(result)),
            Section("On other sets", _across_layers(scores), grid=scores.grid(result.transfer)),
            Section(NEXT, [step]),
            Section("Theory", [_theory(result)]),
        ],
        basis=f"From {examples} and {words.count(len(result.layers), 'layer')}. Intervals are 95%"
        f"{', and count texts' * (unit == 'texts' and not topics)}.",
    )


def _verdict(scores: Scores) -> str:
    result, score = scores.result, scores.of()
    gets = f"an R² of {scores.measured(score)}"
    if scores.for_classes:
        of = "" if result.texts is None else " of tokens"
        gets = (
            f"{scores.measured(score)}{of} right, against {scores.value(result.chance)} by chance"
        )
    if score.low > result.chance:
        return f"The probe reads the {'labels' if scores.for_classes else 'quantity'}: {gets}."
    if result.auroc is not None and result.auroc.low > 0.5:
        return f"The probe ranks the classes, but gets {gets}."
    return f"No clear signal: the probe gets {gets}."


def _topics_verdict(scores: Scores) -> str:
    table = scores.result.topics
    own = table[scores.score]
    clear = int((table[f"{scores.score}_low"] > table["chance"]).sum())
    varied = int(((table["chance"] < 1) & own.notna()).sum())  # nothing beats a chance of 100%
    if not varied:
        return "No topic holds several values of y, so the probe can't be set against chance there."
    share = {0: "none of the", varied: "each of the"}.get(clear, f"{clear} of the")
    which = f"{share} {varied} topics" + " in which y varies" * (varied < len(table))
    if varied == 1:
        which = "the one topic in which y varies"
    beats = "clearly beats" if clear or varied > 1 else "does not clearly beat"
    return (
        f"The probe {beats} chance on {which}, when that topic is left "
        f"out: its {scores.name} is from {scores.value(own.min())} to {scores.value(own.max())}."
    )


def _other_figures(scores: Scores) -> list[str]:
    result = scores.result
    ranked = scores.ranked(getattr(result, scores.ranking))
    figures = [f"AUROC is {ranked}."]
    if result.squared_loss is not None:
        loss = Writer(LOSSES["squared"].style).phrase(result.squared_loss)
        figures = [f"The {loss}.", f"The correlation is {ranked}."]
    if result.by_text is not None:
        figures.append(
            f"Averaged over each text's tokens, it scores {scores.measured(result.by_text)}."
        )
    return figures


def _across_layers(scores: Scores) -> list[str]:
    table, depth = scores.result.transfer_layers, len(scores.result.layers)
    if depth < 2 or not len(table):
        return []
    spans = [
        f"{words.number(own.min(), 1)} to {words.number(own.max(), 1)} "
        f"on {words.inert(name, words.NAME)}"
        for name, own in table.groupby("name", sort=False)[scores.ranking]
        if own.notna().any()
    ]
    return [f"Across the layers, {scores.ranking_name} runs from {words.listed(spans)}."] * bool(
        spans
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


def _next_step(result: Probe) -> str:
    more, terms = result.more_data, result.regularized.decomposition
    change = f"should lower the loss by {words.percent_of(more.share)}"
    if (write := Writer(terms.loss_style, terms.loss.value)).has_scorer:
        change = write.change(more.share, terms.loss.value - more.gain.value, is_forecast=True)
    step = f"Four times the labelled examples {change}."
    if len(result.topics):
        step = f"Add topics to learn how it does on new ones. Of these, f{step[1:]}"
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
    if result.r2 is not None:
        if result.run.rows <= result.dimensions + 1:
            text += " With so few rows it can fit any values, so a perfect fit proves nothing."
    elif result.cover_probability > 0.05:
        chance = words.percent(result.cover_probability)
        text += (
            f" Random labels are separable with chance {chance}, so a perfect fit proves little."
        )
    return text


CALLS = {"probe": Call("Probe", "biasvar.probes", ("activations", "y"))}
VIEW = View(Probe, summary, charts, calls=CALLS)
