"""Numbers and users' text, as a report writes them."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from biasvar.errors import BRIEF

if TYPE_CHECKING:  # the command line writes its errors with this module, before NumPy has loaded
    from biasvar.results.base import Run
    from biasvar.stats.intervals import Estimate

NAME = 40  # characters of a user's label, in a sentence or a cell
FLAG = re.compile(
    r"(?<![\w-])--[a-z][a-z-]*(?:[ =](?!--)[^\s)]{1,20}(?![^\s)]))?"
)  # with a short value
LONGEST_CODE = 50_000  # a blend's code names each column a few times


def inert(text: object, most: int = 1_000) -> str:
    """On one line, cut to `most` characters, with nothing that steers a terminal or hides text."""
    line = " ".join(str(text).split())
    if len(line) > most:  # names often differ only at the end
        tail = (most - 3) // 3
        line = f"{line[: most - 3 - tail]}...{line[len(line) - tail :]}"
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def clipped(text: str, most: int) -> str:
    """Cut after a whole word."""
    return (
        text
        if len(text) <= most
        else f"{text[: most - 3].rpartition(' ')[0] or text[: most - 4]} ..."
    )


def inert_code(text: str) -> str:
    """The same for each line, with its indent kept."""
    lines = text[:LONGEST_CODE].split("\n")
    indents = (" " * (len(line) - len(line.lstrip(" "))) for line in lines)
    return "\n".join(i + inert(line, LONGEST_CODE) for i, line in zip(indents, lines, strict=True))


def number(value: float, scale: float | None = None, digits: int = 3) -> str:
    """With the decimals that give `scale`, by default the value itself, that many digits."""
    if not math.isfinite(value):
        return "unknown" if math.isnan(value) else f"{'-' * (value < 0)}infinity"
    size = max(abs(scale), abs(value) / 10) if scale and math.isfinite(scale) else abs(value)
    if size == 0 or abs(value) < size * 0.5 * 10.0**-digits:
        return "0"
    if not 1e-4 <= size < 1e7 or abs(value) >= 1e7:
        return f"{value:.{digits}g}"
    text = f"{value:z,.{max(digits - 1 - math.floor(math.log10(size)), 0)}f}"
    return text if text.strip("0.") else "0"


def percent(share: float) -> str:
    """Whole, but never rounded to none or all."""
    share = round(share, 12)
    if 0 < share < 0.01 or 0.99 < share < 1:
        return "<0.1%" if share < 0.0005 else ">99.9%" if share >= 0.9995 else f"{share:.1%}"
    return f"{share:z,.0%}"


def percent_of(estimate: Estimate, whole: float = 1) -> str:
    """Such as `31% (24 to 38)`, for a part of `whole` or a fall from it."""
    most = whole if estimate.value <= whole else math.inf  # beside a negative variance
    part, per_unit = estimate.clipped(-math.inf, most), 100 / whole if whole > 0 else 0
    value, low, high = (per_unit * end for end in (part.value, part.low, part.high))
    form = "z,.1f" if max(abs(low), abs(high)) < 5 or 99.5 <= value < 100 else "z,.0f"
    ends = f" ({low:{form}} to {high:{form}})" if f"{low:{form}}" != f"{high:{form}}" else ""
    return f"{value:{form}}%{ends}"


def count(n: float, noun: str) -> str:
    return f"{n:,.0f} {noun}{'' if n == 1 else 's'}"


def listed(items: Sequence[str], most: int = 4) -> str:
    """Such as `a, b and c`."""
    shown = [*items[: most - 1], f"{len(items) - most + 1:,} more"] if len(items) > most else items
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def model_name(run: Run) -> str:
    """Short enough for a heading. A pipeline goes by its last step."""
    model = inert(run.model, 5_000)
    if last := re.fullmatch(r"Pipeline\(.*\('\w+', (\w+\([^()]*\))\)\]\)", model):
        return f"{inert(last[1], 60)} in a pipeline"
    if model.isalpha() and model.islower():  # one of the command line's own
        return f"the {model} model"
    return "" if run.study == "compare" else inert(model, 70)


def basis(run: Run, n_train: int, fits: int) -> str:
    """The model, its rows and the fits, for the foot of a summary."""
    model = f" of {name}" if (name := model_name(run)) else ""
    rows = f", for {count(n_train, 'training row')}" if n_train else ""
    more = (run.trainings or 0) > fits
    in_all = f"; {count(run.trainings or 0, 'training')} in all, with its variants" * more
    return f"From {count(fits, 'fit')}{model}{rows}{in_all}. Brackets hold 95% intervals."


def more_rows(notes: Sequence[str]) -> str:
    """After a tie, in a study that left rows untested."""
    is_brief = any(note.startswith(BRIEF) for note in notes)
    return " More fits, with fits=15 (--fits 15), may settle the tie." * is_brief


def some(remarks: Sequence[str], most: int = 10) -> list[str]:
    """The first of a result's warnings or notes, and how many more it has."""
    more = [f"The result holds {len(remarks) - most:,} more."] * (len(remarks) > most)
    return [*map(inert, remarks[:most]), *more]
