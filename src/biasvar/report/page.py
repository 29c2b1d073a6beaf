"""A summary as HTML: a fragment for a notebook, or a whole page with figures."""

from __future__ import annotations

import re
from functools import cache
from os import PathLike
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from biasvar.report import words
from biasvar.report.repeat import repeated
from biasvar.report.summary import COLOURS
from biasvar.report.telling import summarize
from biasvar.report.view import call_of, view_of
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
        pictures=[] if run.leaks else list(pictures(result)),
        appendix=[] if run.leaks else view.appendix(result),
        repeat=repeated(result),
        versions=words.listed([" ".join(pair) for pair in run.versions.items()], 9),
    )
    if path is not None:
        with replacing(path) as file:
            file.write(page.encode())
    return page


def _render(template: str, result: Result, **more: Any) -> str:
    return _templates().get_template(template).render(more, summary=summarize(result))


def _unbroken(text: str) -> Markup:
    """A browser would break a line after any of a flag's hyphens."""
    pieces = re.split(f"({words.FLAG.pattern})", text)
    flags = Markup('<span class="flag">{}</span>')
    return Markup().join(flags.format(one) if i % 2 else one for i, one in enumerate(pieces))


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("biasvar.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "inert": words.inert,
        "inert_code": words.inert_code,
        "unbroken": _unbroken,
    }
    templates.globals["colours"] = COLOURS
    return templates
