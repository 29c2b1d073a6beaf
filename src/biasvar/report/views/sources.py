"""Where the variance comes from."""

from __future__ import annotations

from biasvar.report import words
from biasvar.report.amounts import Writer
from biasvar.report.parts import Whole
from biasvar.report.summary import NEXT, Section, Summary
from biasvar.report.view import Chart, View
from biasvar.results.comparison import VarianceSources

ORIGINS = {
    "data": "which rows the model is trained on",
    "labels": "noise in the training labels",
    "seed": "the learner's own randomness",
    "interaction": "the sources acting together",
}


def _whole(result: VarianceSources) -> Whole:
    terms = {name: term.clipped() for name in ORIGINS if (term := getattr(result, name))}
    return Whole(result.total.clipped(), terms, result.loss_style, "variance", "all variance")


def summary(result: VarianceSources) -> Summary:
    whole, total, write = _whole(result), result.total.value, Writer(result.loss_style)
    terms, on_world = whole.terms, result.labels is not None
    top = max(terms, key=lambda name: terms[name].value)
    seeded = terms["seed"].value + (0 if on_world else terms["interaction"].value)
    verdict = f"The largest part of the variance comes from {ORIGINS[top]}."
    step = "More rows, bagging or stronger regularization act on this kind of variance."
    if total <= 0:
        verdict, step = "There is no variance: every refit predicts the same.", ""
    elif seeded > 0.2 * total:
        share = f"{'at least ' * on_world}{words.percent(min(seeded / total, 1))}"
        step = f"Averaging many fits that differ only in their seed removes {share} of it."
    noun = "spread of the refits" if result.loss_style.has_net_variance else "variance"
    return Summary(
        verdict=verdict,
        answer=[f"The {noun} is {write.measured(whole.total)}, on the scale of the {write.name}."],
        style=result.loss_style,
        next_step=step,
        parts=whole.parts(),
        sections=[Section(NEXT, [step])],
        basis=words.basis(result.run, result.n_train, result.fits),
    )


def charts(result: VarianceSources) -> dict[str, Chart]:
    return {"sources": Chart("The sources of variance", _whole(result).draw)}


VIEW = View(VarianceSources, summary, charts)
