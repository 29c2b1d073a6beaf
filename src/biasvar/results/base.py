"""What every result can do: print, plot, and turn into a page, JSON or a file."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

from biasvar.errors import BiasvarError

if TYPE_CHECKING:  # `--help` loads this module, and must not wait for NumPy
    from biasvar.stats.intervals import Estimate
    from biasvar.stats.losses import LossStyle


@dataclass(frozen=True, kw_only=True)
class Leak:
    """A warning that makes the numbers meaningless, and its correction."""

    text: str
    flags: tuple[str, ...]
    """What to add to a command."""
    code: tuple[str, ...]
    """In Python: the lines that correct the inputs, and the `keywords` to add to the call."""
    keywords: dict[str, str]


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
    source: str | None = None
    """The file that it read."""
    reading: str | None = None
    """Python that reads X and y from that file."""
    spare_rows: int = 0
    """Those of the file that `--rows` left out."""
    target: str | None = None
    """The name of y."""
    leaks: tuple[Leak, ...] = ()
    """While there are any, reports give no verdict and no advice."""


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

    def to_html(self, path: str | PathLike[str] | None = None, *, X: Any = None) -> str:
        """The report as one self-contained page, also written to `path` if that is given.

        With the study's `X`, it shows the features of the rows that err most.
        """
        from biasvar.report.page import as_page

        return as_page(self if X is None else self.with_features(X), path)

    def with_features(self, X: Any) -> Self:
        """The same, with a page that shows the features of the rows that err most."""
        raise BiasvarError(
            "Only a diagnosis or a decomposition shows rows. Leave their features out."
        )

    def anyway(self) -> Self:
        """The same without `run.leaks`, for data that are right as they are. The warnings stay."""
        inner = {name: one.anyway() for name, one in vars(self).items() if isinstance(one, Result)}
        return replace(self, run=replace(self.run, leaks=()), **inner)  # type: ignore[arg-type]

    @property
    def meets_target(self) -> bool | None:
        """`None` without a target. No result with a leak meets one."""
        is_met = self._is_within_target()
        return None if is_met is None else is_met and not self.run.leaks

    def _is_within_target(self) -> bool | None:
        return None

    def metrics(self) -> dict[str, float]:
        """Its main numbers, flat and finite. An interval's ends have `_low` and `_high`."""
        from biasvar.results.metrics import flat

        doubts = {"warnings": len(self.warnings), "leaks": len(self.run.leaks)}
        more = {"trainings": self.run.trainings, "meets_target": self.meets_target}
        return flat(self._numbers() | doubts | more)

    def _numbers(self) -> dict[str, Any]:
        return dict(vars(self))

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain JSON values, without models and with NaN as `None`."""
        from biasvar.results.plain import to_plain

        return to_plain(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the result to a file that `biasvar.load` opens. Models are not saved."""
        from biasvar.results.files import save

        save(self, path)


def so_far(style: LossStyle, loss: Estimate, variance: Estimate) -> str:
    """Terms that are no result yet, in the words of one."""
    from biasvar.report import interim

    return interim.so_far(style, loss, variance)
