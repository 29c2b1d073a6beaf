"""How much of a cross-validation a study needs.

The ring has five fifths, and a large fit tests the one that it leaves out. On a large table a few
fifths hold enough rows, so the fits that would test the others are not made. `calibration/brief.py`
measures what that costs a sweep and a learning curve.
"""

from __future__ import annotations

import math
from enum import Enum

from biasvar.plans.split import FIFTHS, MOST_SCORED_ROWS

BRIEF_ROWS = 1_000  # a smaller table is cheap, and needs every row
AMPLE_ROWS = 5_000  # pin a loss down to about 2%


class Extent(Enum):
    """Each with the tested rows that are enough for it, and the fewest fifths."""

    ALL = math.inf, len(FIFTHS)
    TERMS = MOST_SCORED_ROWS, 2
    """No more rows than these are scored anyway."""
    CURVE = BRIEF_ROWS, 2
    SHAPE = 400, 1
    """Of several models on the same rows. Those that are close go on to further fifths."""

    def on(self, rows: float) -> Extent:
        """For a table that is worth so many independent rows."""
        return self if self.fifths(rows) < len(FIFTHS) and rows >= BRIEF_ROWS else Extent.ALL

    def fifths(self, rows: float) -> int:
        enough, fewest = self.value
        return max(math.ceil(len(FIFTHS) * min(enough / max(rows, 1), 1)), fewest)

    def most_scored(self, rows: int, worth: float) -> int:
        """On a cheap model, the statistics of more would take longer than its fits."""
        return round(rows * max(AMPLE_ROWS / worth, 0.1)) if self.is_brief else rows

    @property
    def is_brief(self) -> bool:
        """Whether it gives up some precision for time."""
        return self in (Extent.CURVE, Extent.SHAPE)
