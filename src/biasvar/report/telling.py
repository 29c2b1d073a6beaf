"""The one summary that the terminal, the notebook and the page all tell."""

from __future__ import annotations

from dataclasses import replace

from biasvar.report import words
from biasvar.report.criterion import explained
from biasvar.report.repeat import repeated
from biasvar.report.summary import Summary
from biasvar.report.view import view_of
from biasvar.results.base import Result, Run


def summarize(result: Result) -> Summary:
    """Without the sections that have nothing to say."""
    if result.run.leaks:
        return _of_leaks(result)
    summary = view_of(result).summary(result)
    if summary.style is not None:
        summary = replace(summary, answer=explained(summary.answer, summary.style, result.run))
    return replace(
        summary,
        warnings=words.some(result.warnings),
        notes=words.some(result.notes),
        subject=_subject(result.run),
        sections=[one for one in summary.sections if any(one.paragraphs) or one.grid],
    )


def _subject(run: Run) -> str:
    target = f"Predicting '{words.inert(run.target, words.NAME)}'" if run.target else ""
    if not run.source:
        return f"{target}." * bool(target)
    return f"{target or 'Measured'} in {words.inert(run.source, 60)}."


def _of_leaks(result: Result) -> Summary:
    """No number and no advice, as all of them would be wrong."""
    run = result.run
    anyway = "add --anyway" if run.command else "use result.anyway()"
    return Summary(
        verdict="No verdict yet: as the data were given, the numbers would mislead.",
        subject=_subject(run),
        answer=[],
        warnings=[words.inert(leak.text) for leak in run.leaks],
        next_step=f"Run this corrected {'command' if run.command else 'call'}:",
        code=repeated(result, run.leaks),
        basis=f"If you are sure that the data are right as they are, {anyway}.",
    )
