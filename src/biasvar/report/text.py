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
from biasvar.report.summary import COLOURS, NEXT, Grid, Mark, Part, Section, Summary
from biasvar.report.telling import summarize
from biasvar.results.base import Result

WIDTH, HEIGHT = 80, 30
GRID_ROWS = 16
NAME_WIDTH = 14  # the least for a grid's first column
BLOCKS, ASCII_BLOCKS = "█▒░▓", "#=.+"  # each part keeps its own without colour too
OWN_BLOCKS = {"noise": 2, "unexplained": 2, "shift": 3, "bias_plus_noise": 1}
TIE = "\ue000"  # stands for a space at which no line breaks. It is in no printable text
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
        """The roomiest layout that fits the screen. Nothing is cut to make room for a remark."""
        summary = summarize(result)
        sections, bare = list(summary.sections), replace(summary, warnings=(), notes=())
        is_tight = len(self.layout(summary, tight=False)) > HEIGHT
        for i in reversed(range(len(sections))):  # brief, from the last section up
            main = [section for section in sections if not section.is_aside]
            if len(self.layout(replace(bare, sections=main), tight=True)) > HEIGHT:
                sections[i] = sections[i].brief or sections[i]
        lines = self.layout(replace(summary, sections=sections), tight=is_tight)
        return lines if len(lines) <= HEIGHT or summary.code else [line for line in lines if line]

    def layout(self, summary: Summary, *, tight: bool) -> list[Text]:
        """`tight` gathers the sections of text alone, with their titles run in."""
        warnings = (f"Warning: {warning}" for warning in summary.warnings)
        gathered = [
            s for s in summary.sections if tight and s.title and not s.grid and s.title != NEXT
        ]
        answer = " ".join([summary.subject, *summary.answer]).strip()
        code = [
            Text(self.encodable(line)) for line in summary.code.splitlines()
        ]  # unwrapped, to copy
        blocks = [
            [line for warning in warnings for line in self.wrap(warning, "yellow", hang=2)],
            [*self.wrap(summary.verdict, "bold"), *self.wrap(answer) * bool(answer)],
            self.wrap(summary.next_step) * bool(code),
            code,
            list(self.bar(summary.parts, summary.mark)),
            *(list(self.section(s)) for s in summary.sections if s not in gathered),
            [line for section in gathered for line in self.run_in(section)],
            self.wrap(" ".join([*summary.notes, summary.basis]), "dim"),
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
        return self.encodable(words.inert(text, 10_000))

    def encodable(self, text: str) -> str:
        text = text if self.unicode else text.translate(ASCII)
        return text.encode(self.encoding, "backslashreplace").decode(self.encoding)

    def wrap(
        self, text: str, style: str = "", *, indent: int = 0, hang: int = 0, width: int = 0
    ) -> list[Text]:
        """Lines after the first are indented by `hang` more."""
        room = (width or self.width) - indent - hang
        joined = words.FLAG.sub(lambda flag: flag[0].replace(" ", TIE), self.printable(text))
        lines = Text(joined).wrap(self.console, room)
        for line in lines:
            line.rstrip()
        return [
            Text.assemble(" " * (indent + hang * (i > 0)), (line.plain.replace(TIE, " "), style))
            for i, line in enumerate(lines)
        ]

    def bar(self, parts: Sequence[Part], mark: Mark | None) -> Iterator[Text]:
        every = BLOCKS if self.unicode else ASCII_BLOCKS
        blocks = [every[OWN_BLOCKS.get(part.term, i)] for i, part in enumerate(parts)]
        label = self.printable(mark.label) if mark else ""
        room = self.width - 4 - (len(label) + 4) * bool(mark)
        length = room * (mark.bar if mark else 1)
        ends = [round(e * length) for e in accumulate((p.length for p in parts), initial=0)]
        stretches = zip(parts, blocks, pairwise(ends), strict=False)
        cells = [(c, COLOURS[p.term]) for p, c, (a, b) in stretches for _ in range(b - a)]
        if cells and mark:
            gap = "//".center(room - len(cells)) if mark.is_cut else " " * (room - len(cells))
            cells += [(c, "") for c in gap]
            cells.insert(round(mark.at * room), ("|", "bold"))
            cells.append((f" {'| ' * (mark.at < 1)}{label}", "dim"))
        if cells:
            yield Text.assemble("  ", *cells)
        rows = [
            [self.printable(c) for c in (p.name, p.percent, p.value, p.interval)] for p in parts
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for part, block, row in zip(parts, blocks, rows, strict=False):
            name, percent, value, interval = (
                f"{cell:{side}{width}}"
                for cell, side, width in zip(row, "<>><", widths, strict=True)
            )
            line = Text.assemble(("  " + block, COLOURS[part.term]), f" {name} {percent}  {value}")
            line.append(f" {interval}" * bool(part.interval))
            if len(line) + 2 + len(part.meaning) <= self.width:
                yield line.append(f"  {part.meaning}", "dim")
            else:
                yield from (line, *self.wrap(part.meaning, "dim", indent=4) * (not part.interval))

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
