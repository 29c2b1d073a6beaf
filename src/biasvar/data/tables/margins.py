"""What spreadsheets leave in and below the data: gaps, notes, repeated headers and totals."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import takewhile

import numpy as np
import pandas as pd

from biasvar.data.tables.names import fold
from biasvar.data.tables.numbers import is_number
from biasvar.data.tables.reading import JUDGED_COLUMNS, Reading
from biasvar.errors import BiasvarError

_TOTAL = re.compile(
    r"(?i)(?:.*\b(?:sub-? ?)?totale?s?|total .*|sum|summe|gesamt|totaal|合计|合計):?"
)
_SUMMARY = re.compile(r"(?i)(?:(?:grand )?totals?|sum|average|avg|mean):?")
_LAST_ROWS = 5  # a block of summary rows is no longer
_FIRST_ROWS = 2_000  # subtotals follow each group, so the first is among these
_FEWEST_SUMMED = 5  # fewer small numbers add up to the next one by chance


def data_rows(body: pd.DataFrame, names: list[str], reading: Reading) -> pd.DataFrame:
    """The body without empty rows, notes in its first column, and repeats of the header."""
    first = next((i for i, name in enumerate(names) if name), 0)
    others = [i for i in range(len(names)) if i != first]
    lone = body[first].iloc[_rows_where(body, others, lambda cells, _: pd.isna(cells))]
    empty = lone.index[lone.isna()]
    notes = {n: c for n, c in lone.items() if isinstance(c, str) and not is_number(c.strip())}
    footer = []
    for line in takewhile(notes.__contains__, body.index.drop(empty)[::-1] if notes else ()):
        # With two columns, a text alone may be a row that lacks its label.
        if len(names) < 3 and line - 1 not in empty and ": " not in notes[line]:
            break
        footer.append(line)
    comments = {line for line, note in notes.items() if note.startswith("# ")} - set(footer)
    repeats = _header_repeats(body, names) if reading.header else []
    reading.skipped(footer, "the text below the table")
    reading.skipped(comments, "comments")
    reading.skipped(repeats, "a repeat of the header")
    gone = [*empty, *footer, *comments, *repeats]
    return body.drop(index=gone) if gone else body


def _header_repeats(body: pd.DataFrame, names: list[str]) -> list[int]:
    def is_name(cells: np.ndarray, column: int) -> np.ndarray:
        codes, texts = pd.factorize(cells, use_na_sentinel=False)
        return np.array([fold(str(text)) == fold(names[column]) for text in texts])[codes]

    named = [i for i, name in enumerate(names) if name]
    if not named or any(body[i].dtype.kind != "O" for i in named):  # a repeat makes text of each
        return []
    return body.index[_rows_where(body, named, is_name)].tolist()


def _rows_where(
    body: pd.DataFrame, columns: list[int], test: Callable[[np.ndarray, int], np.ndarray]
) -> np.ndarray:
    """The rows that pass in all these columns. A clean table costs one column's pass."""
    rows = np.arange(len(body))
    for i in reversed(columns):
        if len(rows):
            rows = rows[test(body[i].to_numpy()[rows], i)]
    return rows


def refuse_totals(frame: pd.DataFrame, reading: Reading) -> None:
    """Stop at a row that sums up others: as data, it would swamp every loss."""
    if total := next(_totals(frame, reading), None):
        name, row = total
        raise BiasvarError(
            f"{reading.cell(name, frame.index[row], frame[name].iloc[row])}, which looks like a "
            "row of totals. Delete that row."
        )


def _totals(frame: pd.DataFrame, reading: Reading) -> Iterator[tuple[str, int]]:
    """The column and row of each cell that marks a total. "Total" may also be a mere category."""
    kinds = {name: dtype.kind for name, dtype in frame.dtypes.items()}
    numeric = [name for name in kinds if kinds[name] in "iuf"][:JUDGED_COLUMNS]
    numbers = {name: frame[name].to_numpy() for name in numeric}
    for name in (name for name in kinds if kinds[name] == "O" and not reading.is_text(name)):
        labels = frame[name].array
        for row in range(-min(len(labels), _LAST_ROWS), 0):
            if _SUMMARY.fullmatch(label := str(labels[row])) and (labels == label).sum() == 1:
                figures = _matches(numbers, row, np.mean) + _matches(numbers, row, np.sum)
                if figures or "total" in label.lower():
                    yield name, row
        for row, label in enumerate(map(str, labels[:_FIRST_ROWS].tolist())):
            if len(label) < 60 and _TOTAL.fullmatch(label):
                if _summed(numbers, row):
                    yield name, row
                break
    if len(frame) > _FEWEST_SUMMED:
        yield from ((name, -1) for name in _summed(numbers, -1))


def _summed(numbers: dict[str, np.ndarray], row: int) -> list[str]:
    """The columns in which `row` is a sum, if that is most of its numbers."""
    summed = _matches(numbers, row, np.sum)
    filled = sum(not np.isnan(column[row]) for column in numbers.values())
    return summed if 2 * len(summed) > filled else []


def _matches(numbers: dict[str, np.ndarray], row: int, statistic: Callable) -> list[str]:
    """The columns in which `row` holds that statistic of the rows above it, or if first, below."""
    matches = []
    for name, column in numbers.items():
        rest = column[:row] if row else column[1:]
        rest = rest[~np.isnan(rest)]
        if column[row] and np.count_nonzero(rest) > 1 and np.isfinite(rest).all():
            figure = statistic(rest, dtype=float)
            if abs(column[row] - figure) <= 1e-3 * abs(figure):  # it may be rounded
                matches.append(name)
    return matches
