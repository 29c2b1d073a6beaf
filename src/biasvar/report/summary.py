"""What a report says, apart from how it looks. Every string in it is plain text."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from biasvar.stats.losses import LossStyle

# Okabe and Ito's colours, which stay apart under each kind of colour blindness.
BLUE, VERMILION, ORANGE, GREEN, PURPLE = "#0072b2", "#d55e00", "#e69f00", "#009e73", "#cc79a7"
SKY, GREY = "#56b4e9", "#999999"
COLOURS = {
    "variance": BLUE,
    "bias": VERMILION,
    "removable": VERMILION,
    "noise": GREY,
    "unexplained": GREY,
    "bias_plus_noise": "#c9a27e",
    "shift": PURPLE,
    "data": BLUE,
    "labels": GREEN,
    "seed": SKY,
    "interaction": PURPLE,
}
NEXT = "What to do next"


@dataclass(frozen=True, kw_only=True)
class Part:
    """One stretch of the bar."""

    term: str
    """A key of `COLOURS`."""
    name: str
    value: str
    interval: str
    percent: str
    length: float
    """Its share of the bar, from 0 to 1."""
    meaning: str


@dataclass(frozen=True)
class Mark:
    """Where the best constant's loss lies, on a line that the bar starts."""

    bar: float
    at: float
    """Both are shares of that line."""
    is_cut: bool
    """Whether it lies much further, so that the line is broken on the way."""
    label: str


@dataclass(frozen=True)
class Grid:
    """The first column holds words, and the others numbers."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    marked: Collection[int] = ()
    """The rows that matter most: stressed, and kept when the grid is shortened."""

    @classmethod
    def of_columns(
        cls, head: str, names: Iterable, columns: Mapping[str, list[str]], marked: Iterable = ()
    ) -> Grid:
        rows = zip(map(str, names), *columns.values(), strict=True)
        return cls([head, *columns], list(rows), list(marked))

    def shortened(self, most: int) -> Grid:
        """With at most about that many rows, evenly spaced."""
        if len(self.rows) <= most:
            return self
        others = max(most - len(self.marked), 2)
        even = (round(i * (len(self.rows) - 1) / (others - 1)) for i in range(others))
        kept = sorted({*even, *self.marked})
        return Grid(
            [f"{self.header[0]} ({len(kept)} of {len(self.rows):,})", *self.header[1:]],
            [self.rows[i] for i in kept],
            [kept.index(i) for i in self.marked],
        )


@dataclass(frozen=True)
class Section:
    """A grid, then paragraphs."""

    title: str = ""
    paragraphs: Sequence[str] = ()
    grid: Grid | None = None
    brief: Section | None = None
    """A shorter form, for where the summary would not fit one screen."""
    is_aside: bool = False
    """Whether a page has it last, after its figures and its code."""


@dataclass(frozen=True, kw_only=True)
class Summary:
    """In the order of reading. `summarize` adds the warnings, the subject and the notes."""

    warnings: Sequence[str] = ()
    verdict: str
    """The answer, in one sentence."""
    subject: str = ""
    """The target and the file."""
    answer: Sequence[str]
    """The sentences that back it."""
    style: LossStyle | None = None
    """What it was judged by. `summarize` adds to the answer what a reader must know of that."""
    next_step: str = ""
    """For a page, which opens with it. A section says the same at more length."""
    code: str = ""
    """For that step, to copy. A summary that has some stands alone, without figures."""
    parts: Sequence[Part] = ()
    mark: Mark | None = None
    sections: Sequence[Section] = ()
    notes: Sequence[str] = ()
    basis: str
    """What was measured, and with how many rows and fits."""


@dataclass(frozen=True)
class Appendix:
    """A section that only a page has, after its figures."""

    title: str
    footnote: str
    """The report's own words, in which backticks mark code."""
    grid: Grid | None = None
    snippets: Sequence[tuple[str, str]] = ()
    """Each a sentence and its Python."""
