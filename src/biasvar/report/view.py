"""What a type of result gives to the reports, and finding it in `views/`."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any, Generic, TypeVar

from biasvar.report import views
from biasvar.report.summary import Appendix, Summary
from biasvar.results.base import Result

R = TypeVar("R", bound=Result)


@dataclass(frozen=True)
class Chart:
    title: str
    draw: Callable[..., str]
    """Draws on the axes that it is given, and returns one sentence on what that shows."""
    on_page: bool = True


@dataclass(frozen=True)
class Call:
    """How a page names a study, and how to call it again."""

    title: str
    module: str = "biasvar"
    inputs: Sequence[str] = ("model", "X", "y")
    """The usual names of the user's own objects. On a world, only the first is given."""
    seeded: bool = True
    of: str = ""
    """What is called, where that is a method."""


@dataclass(frozen=True)
class View(Generic[R]):
    """All that the terminal, the notebook, `plot` and the page know of one type of result."""

    result_type: type[R]
    summary: Callable[[R], Summary]
    charts: Callable[[R], dict[str, Chart]]
    """One or more, by kind, the main one first."""
    appendix: Callable[[R], Sequence[Appendix]] = lambda result: ()
    calls: Mapping[str, Call] = field(default_factory=dict)
    """By `run.study`, where its own name and `Call`'s defaults won't do."""
    varied: Callable[[R], Sequence[str]] = lambda result: ()
    """The arguments that follow the first of a call's inputs, as one would type them."""


@cache
def all_views() -> dict[type, View[Any]]:
    modules = pkgutil.iter_modules(views.__path__, f"{views.__name__}.")
    return {view.result_type: view for view in (import_module(m.name).VIEW for m in modules)}


def view_of(result: R) -> View[R]:
    return all_views()[type(result)]


def call_of(study: str) -> Call:
    """From any view, since a result also holds results of other types, from the same run."""
    calls = {name: call for view in all_views().values() for name, call in view.calls.items()}
    return calls.get(study, Call(study.replace("_", " ").capitalize()))
