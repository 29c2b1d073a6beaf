"""A summary as HTML: a fragment for a notebook, or a whole page with figures."""

from __future__ import annotations

from ast import literal_eval
from functools import cache
from os import PathLike
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from biasvar.report import words
from biasvar.report.summary import COLOURS
from biasvar.report.view import call_of, summarize, view_of
from biasvar.results.base import Result
from biasvar.results.files import replacing


def as_fragment(result: Result) -> str:
    """The summary alone. It draws no figure, so showing a result stays quick."""
    return _render("fragment.html", result, grid_rows=30)


def as_page(result: Result, path: str | PathLike[str] | None = None) -> str:
    """One file that needs no other, also written to `path` if that is given."""
    from biasvar.report.svg import pictures

    run, view = result.run, view_of(result)
    page = _render(
        "page.html",
        result,
        grid_rows=100,
        title=": ".join(filter(None, [call_of(run.study).title, words.model_name(run)])),
        pictures=list(pictures(result)),
        appendix=view.appendix(result),
        repeat=words.inert(run.command, words.LONGEST_CODE) if run.command else _python(result),
        versions=words.listed([" ".join(pair) for pair in run.versions.items()], 9),
    )
    if path is not None:
        with replacing(path) as file:
            file.write(page.encode())
    return page


def _python(result: Result) -> str:
    """Code that repeats the run, in which the user's own objects go by their usual names."""
    run, call, on_world = result.run, call_of(result.run.study), "world" in result.run.options
    first, *rest = call.inputs[:1] if on_world else call.inputs
    keywords = run.options | ({"seed": str(run.seed)} if call.seeded else {})
    described = {"model": run.model}
    if keywords.get("scoring", "").startswith("make_scorer("):  # its text is no code
        described["scoring"], keywords["scoring"] = keywords["scoring"], "scoring"
    for name in ("horizon", "gap", "cv"):
        if keywords.get(name, name) != name and not _is_literal(keywords[name]):
            described[name], keywords[name] = keywords[name], name
    arguments = [first, *view_of(result).varied(result), *rest, *map("=".join, keywords.items())]
    lines = [f"from {call.module} import {run.study}{', worlds' * on_world}", ""] * (not call.of)
    lines += [f"# {name}: {words.inert(text)}" for name, text in described.items() if text]
    lines += [f"result = {call.of or run.study}({', '.join(arguments)})"]
    return words.inert_code("\n".join(lines))


def _is_literal(text: str) -> bool:
    try:
        literal_eval(text)
    except (ValueError, SyntaxError):
        return False
    return True


def _render(template: str, result: Result, **more: Any) -> str:
    more |= {"warnings": words.some(result.warnings), "notes": words.some(result.notes)}
    return _templates().get_template(template).render(more, summary=summarize(result))


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("biasvar.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"inert": words.inert, "inert_code": words.inert_code}
    templates.globals["colours"] = COLOURS
    return templates
