"""A log's cells. Unlike a table's, they tell a loss that was not logged from one that is NaN."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Floats, Mask
from biasvar.data.tables.reading import NO_VALUE, quote
from biasvar.errors import BiasvarError

_BLANK = (NO_VALUE | {"no log"}) - {"nan", "-nan"}  # "No log" is in Hugging Face's printed table
_COUNT = re.compile(r"([1-9]\d{0,2}(?:,\d{3})+)|(\d+) ?/ ?\d+")  # such as 1,500 or 3/20
_TENSOR = re.compile(r"(?:tf\.)?(?:tensor|array|np\.float\d+)\(\[?([^,\])]*)", re.IGNORECASE)


@dataclass
class Sheet:
    name: str
    columns: dict[str, NDArray]
    """Of equal length. `None` stands where nothing was logged."""
    is_frame: bool = False
    """A frame has NaN for what was not logged, too."""
    first_epoch: int | None = None
    """The number of the first epoch, where the format settles it."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def keep(self, rows: Mask) -> None:
        self.columns = {name: cells[rows] for name, cells in self.columns.items()}

    def numbers(self, column: str, *, is_count: bool = False) -> tuple[Floats, Mask]:
        """The column's values, and which of them were written."""
        cells = self.columns[column]
        if cells.dtype.kind in "iuf":
            return cells.astype(float), np.ones(len(cells), dtype=bool)
        values, written = np.full(len(cells), np.nan), np.zeros(len(cells), dtype=bool)
        for row, cell in enumerate(cells):
            if is_count and isinstance(cell, str) and (count := _COUNT.fullmatch(cell.strip())):
                cell = (count[1] or count[2]).replace(",", "")
            try:
                if (value := _number(cell)) is not None:
                    values[row], written[row] = value, True
            except (TypeError, ValueError, RuntimeError, OverflowError):
                raise BiasvarError(
                    f"Column {quote(column)} of {self.name} has {quote(cell)} in row {row + 1:,}, "
                    "which is not a number. Mend that row, or name another column."
                ) from None
        return values, written

    def filled(self, column: str) -> Mask:
        return ~np.isnan(self.numbers(column, is_count=True)[0])


def _number(cell: Any) -> float | None:
    if not isinstance(cell, str):
        return None if cell is None else float(cell.item() if hasattr(cell, "item") else cell)
    if (text := cell.strip()).lower() in _BLANK:
        return None
    # No program groups a loss's thousands, so a comma marks decimals.
    return float(inner[1] if (inner := _TENSOR.match(text)) else text.replace(",", "."))
