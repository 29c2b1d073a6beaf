"""A summary for a terminal."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from biasvar.report import words
from biasvar.report.summary import COLOURS, Grid, Part, Section, Summary
from biasvar.report.view import summarize
from biasvar.results.base import Result

WIDTH, HEIGHT = 80, 30
GRID_ROWS = 16
NAME_WIDTH = 14  # the least for a grid's first column
BLOCKS, ASCII_BLOCKS = "█▒░▓", "#=.+"  # each part keeps its own without colour too
ASCII = str.maketrans({"²": "^2", "σ": "sd"})


def as_text(result: Result) -> str:
    """The summary without colour, in characters that standard output can print."""
    return "\n".join(line.plain for line in _Screen(WIDTH).lines(result))


def show(result: Result) -> None:
    """Print the summary, in colour if standard output is a terminal."""
    console = Console(force_jupyter=False)
    width = min(max(console.width, 60), WIDTH) if console.is_terminal else WIDTH
    with console.capture() as coloured:  # rich would end the program on a closed pipe
        console.print(*_Screen(width).lines(result), sep="\n", soft_wrap=True)
    sys.stdout.write(coloured.get())


class _Screen:
    def __init__(self, width: int) -> None:
        self.width = width
        self.encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        self.unicode = self.encoding.lower().startswith("utf")
        self.console = Console(file=io.StringIO(), force_jupyter=False)

    def lines(self, result: Result) -> list[Text]:
        """The roomiest layout that fits the screen. Warnings are never cut to make it fit."""
        summary = summarize(result)
        sections = list(summary.sections)
        lines = self.layout(result, summary, tight=False)
        for i in range(len(sections), -1, -1):  # tight, and then brief, from the last section up
            if len(lines) > HEIGHT:
                sections[i:] = [section.brief or section for section in sections[i:]]
                lines = self.layout(result, replace(summary, sections=sections), tight=True)
        return lines if len(lines) <= HEIGHT else [line for line in lines if line]

    def layout(self, result: Result, summary: Summary, *, tight: bool) -> list[Text]:
        """`tight` gathers the sections of text alone, with their titles run in."""
        warnings = (f"Warning: {warning}" for warning in words.some(result.warnings))
        gathered = [s for s in summary.sections if tight and s.title and not s.grid]
        blocks = [
            [line for warning in warnings for line in self.wrap(warning, "yellow", hang=2)],
            [*self.wrap(summary.verdict, "bold"), *self.wrap(" ".join(summary.answer))],
            list(self.bar(summary.parts)),
            *(list(self.section(s)) for s in summary.sections if s not in gathered),
            [line for section in gathered for line in self.run_in(section)],
            self.wrap(" ".join([*words.some(result.notes), summary.basis]), "dim"),
        ]
        lines = [line for block in blocks if block for line in (Text(), *block)][1:]
        for line in lines:
            line.rstrip()
        return lines

    def run_in(self, section: Section) -> list[Text]:
        lines = self.wrap(" ".join([f"{section.title}.", *section.paragraphs]), hang=2)
        lines[0].stylize("bold", 0, len(section.title) + 1)
        return lines

    def printable(self, text: str) -> str:
        text = words.inert(text, 10_000)
        text = text if self.unicode else text.translate(ASCII)
        return text.encode(self.encoding, "backslashreplace").decode(self.encoding)

    def wrap(
        self, text: str, style: str = "", *, indent: int = 0, hang: int = 0, width: int = 0
    ) -> list[Text]:
        """Lines after the first are indented by `hang` more."""
        room = (width or self.width) - indent - hang
        lines = Text(self.printable(text)).wrap(self.console, room)
        for line in lines:
            line.rstrip()
        return [
            Text.assemble(" " * (indent + hang * (i > 0)), (line.plain, style))
            for i, line in enumerate(lines)
        ]

    def bar(self, parts: Sequence[Part]) -> Iterator[Text]:
        blocks = BLOCKS if self.unicode else ASCII_BLOCKS
        ends = [
            round(e * (self.width - 4)) for e in accumulate((p.length for p in parts), initial=0)
        ]
        if ends[-1]:
            stretches = zip(parts, blocks, pairwise(ends), strict=False)
            yield Text.assemble(
                "  ", *((c * (b - a), COLOURS[p.term]) for p, c, (a, b) in stretches)
            )
        rows = [
            [
                self.printable(c)
                for c in (p.name, p.bound, p.percent, p.value, p.interval, p.meaning)
            ]
            for p in parts
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for part, block, row in zip(parts, blocks, rows, strict=False):
            name, bound, percent, value, interval, meaning = (
                f"{cell:{side}{width}}"
                for cell, side, width in zip(row, "<>>><<", widths, strict=True)
            )
            line = Text.assemble(
                ("  " + block, COLOURS[part.term]), f" {name} {bound} {percent}  {value} {interval}"
            )
            if len(line) + 2 + len(meaning) <= self.width:
                line.append(f"  {meaning}", "dim")
            yield line

    def section(self, section: Section) -> Iterator[Text]:
        if section.grid is not None:
            yield from self.grid(section.grid.shortened(GRID_ROWS), section.title)
        elif section.title:
            yield from self.wrap(section.title, "bold")
        for paragraph in section.paragraphs:
            yield from self.wrap(paragraph, indent=2 * bool(section.title))

    def grid(self, grid: Grid, title: str) -> Iterator[Text]:
        """The title, if there is one, heads the first column."""
        header = [title or grid.header[0], *grid.header[1:]]
        rows = [[self.printable(cell) for cell in row] for row in (header, *grid.rows)]
        first, *widths = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
        while len(widths) > 2 and sum(widths) + 2 * len(widths) > self.width - NAME_WIDTH:
            widths.pop()  # the last columns matter least
        room = self.width - sum(widths) - 2 * len(widths)
        first = max(min(first + 2 + 3 * bool(title), room), NAME_WIDTH)
        for i, (name, *cells) in enumerate(rows, -1):
            style = "bold" if (i < 0 and title) or i in grid.marked else "dim" * (i < 0)
            indent = 0 if i < 0 and title else 2
            head, *rest = self.wrap(name, style, indent=indent, hang=3 * bool(title), width=first)
            head.pad_right(first - head.cell_len)
            for cell, width in zip(cells, widths, strict=False):
                head.append(cell.rjust(width + 2), "dim" if i < 0 else style)
            yield from (head, *rest)
