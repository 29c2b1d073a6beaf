"""ARFF, as Weka and OpenML write it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import numpy as np
import pandas as pd

from biasvar.data.tables.reading import Grid, Reading, quote
from biasvar.data.tables.text import read_text
from biasvar.data.tables.typed import named_grid, stored_numbers
from biasvar.errors import BiasvarError

_ATTRIBUTE = re.compile(
    r"""(?i)\s*@attribute\s+(?:(?P<mark>['"])(?P<quoted>(?:\\.|[^\\])*?)(?P=mark)"""
    r"|(?P<name>[^\s{]+))\s*(?:(?P<labels>\{.*\})|(?P<type>\w*)(?P<format>.*))"
)
_TYPES = ("numeric", "real", "integer", "string", "date")
# Two whole numbers, such as 0 and 1, mean the same to a model as two labels.
_TWO_NUMBERS = re.compile(r"\{[\s'\"]*-?\d[\s'\"]*,[\s'\"]*-?\d[\s'\"]*\}")
_DATE_ORDERS = {"dmy": r"\W*d+\WM+\Wy", "mdy": r"\W*M+\Wd+\Wy", "ymd": r"\W*yy\WM+\Wd"}


def read_arff(stream: IO[bytes], reading: Reading) -> Grid:
    # The parser behind `fetch_openml`. SciPy's reads no strings, sparse rows or accents.
    from sklearn.externals import _arff

    lines = read_text(stream, reading).split("\n")
    start = next((i for i, line in enumerate(lines) if re.match(r"(?i)\s*@data", line)), 0)
    declared = {i: match for i in range(start) if (match := _ATTRIBUTE.match(lines[i]))}
    if not declared:
        raise BiasvarError(f"{reading.source} lacks its @attribute or @data lines. Add them.")
    rows = [i for i in range(start + 1, len(lines)) if lines[i].strip()[:1] not in ("", "%")]
    reading.check_size(rows=len(rows), columns=len(declared))
    reading.unit, at = "line", start

    def plain_lines() -> Iterator[str]:
        """The parser knows no dates, and cuts 1.5 to 1 if it is declared an integer."""
        nonlocal at
        yield "@relation table"
        for at, match in declared.items():
            yield f"@attribute a{at} {match['labels'] or 'string'}"
        yield "@data"
        for at in rows:
            yield lines[at]

    names = [_name(match, line + 1, reading) for line, match in declared.items()]
    try:
        parsed = _arff.load(plain_lines(), return_type=_arff.DENSE_GEN)["data"]
        # One string for all the zeros that sparse rows leave out, rather than one for each.
        data = [["0" if cell == "0" else cell for cell in row] for row in parsed]
    except (_arff.ArffException, ValueError, IndexError) as error:
        fix = f"A row has {len(names)} values between commas, any with a space in quotes"
        if at in declared or isinstance(error, _arff.BadNominalValue):
            fix = "Each label must be among those that its @attribute lists between braces"
        raise BiasvarError(
            f"Can't read {reading.where(at + 1)} as ARFF ({quote(lines[at])}). {fix}. "
            "Mend the line, or save the table as CSV."
        ) from error
    cells = np.array(data, dtype=object).reshape(len(rows), len(names)).T
    columns = list(map(_column, cells, declared.values()))
    return named_grid(list(zip(names, columns, strict=True)), reading, np.add(rows, 1))


def _name(attribute: re.Match[str], line: int, reading: Reading) -> str:
    """The attribute's name, once its type is known to be readable."""
    name = attribute["name"] or re.sub(r"\\(.)", r"\1", attribute["quoted"])
    if not attribute["labels"] and attribute["type"].lower() not in _TYPES:
        raise BiasvarError(
            f"The attribute {quote(name)} in {reading.where(line)} has the type "
            f"{quote(attribute['type'] + attribute['format'])}. biasvar reads numeric, string, "
            "date and {labels}. Change it, or save the table as CSV."
        )
    for order, pattern in _DATE_ORDERS.items():
        if re.match(pattern, attribute["format"] or ""):
            reading.date_orders.add(order)
    return name


def _column(cells: np.ndarray, attribute: re.Match[str]) -> pd.Series:
    column = pd.Series(cells, dtype=object)
    if attribute["labels"] and not _TWO_NUMBERS.fullmatch(attribute["labels"]):
        return column.astype("category")
    if attribute["labels"] or attribute["type"].lower() != "string":
        with suppress(ValueError):  # dates, and words among numbers, are read as in any text
            return stored_numbers(cells)
    return column
