"""What every result can do: print, plot, and turn into a page, JSON or a file."""

from __future__ import annotations

from dataclasses import dataclass, field
from os import PathLike
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Run:
    """How a result was made: enough to read it rightly and to repeat it."""

    study: str
    """The function that made it, such as `"diagnose"`."""
    model: str = ""
    """The model as one would type it."""
    rows: int = 0
    columns: int | None = None
    classes: tuple[str, ...] | None = None
    """The labels, or `None` for regression."""
    seed: int = 0
    options: dict[str, str] = field(default_factory=dict)
    """The other keywords that were given, each as one would type it."""
    trainings: int | None = None
    """All of the user's models and their variants that the result took, from a cache or not."""
    versions: dict[str, str] = field(default_factory=dict)
    command: str | None = None
    """The command line, where one made the result."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result:
    """The base of all results."""

    run: Run
    warnings: tuple[str, ...] = ()
    """Reasons to doubt the numbers, most serious first."""
    notes: tuple[str, ...] = ()
    """Facts that help to read the numbers."""

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Result):
            return NotImplemented
        return type(self) is type(other) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        from biasvar.report.text import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from biasvar.report.page import as_fragment

        return as_fragment(self)

    def plot(self, kind: str | None = None, *, ax: Any = None, **options: Any) -> Any:
        """Draw the result's main figure, or the one that `kind` names, and return its axes."""
        from biasvar.report.plot import plot

        return plot(self, kind, ax=ax, **options)

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """The report as one self-contained page, also written to `path` if that is given."""
        from biasvar.report.page import as_page

        return as_page(self, path)

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain JSON values, without models and with NaN as `None`."""
        from biasvar.results.plain import to_plain

        return to_plain(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the result to a file that `biasvar.load` opens. Models are not saved."""
        from biasvar.results.files import save

        save(self, path)
