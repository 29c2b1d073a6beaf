"""Values of a numeric target that stand for "not measured"."""

from __future__ import annotations

import re

import numpy as np

from biasvar.arrays import Floats, Rows
from biasvar.data.dataset import Dataset
from biasvar.data.leaks import Flaw, Kind

CODE = re.compile(r"-1|-9|-?9+[789](\.9+)?|-?(777+|888+)")  # such as 99, -999, 9998 and 999.9
MOST_CODES = 3  # at one end, as for "refused", "don't know" and "not asked"
LEAST_LEVELS, LEAST_LEVELS_FROM_ZERO = 3, 10  # of the other values
LEAST_REPEATS = 3
EDGE_ROWS = 20
FAR = 2  # times the range of the other values


def placeholder_warnings(data: Dataset) -> list[Flaw]:
    if data.classes is not None:
        return []
    for y in data.y.reshape(len(data.y), -1).T:
        values, counts = np.unique(y, return_counts=True)
        codes = np.r_[_codes(values, counts), _codes(values[::-1], counts[::-1])]
        if len(codes):
            coded, rest = np.isin(y, codes), values[~np.isin(values, codes)]
            names = [f"{code:.15g}" for code in codes]
            flags = tuple(f"--missing={name}" for name in names)
            text = (
                f"The target is {' or '.join(names)} in {coded.sum():,} of {len(y):,} rows, and "
                f"otherwise from {rest[0]:.4g} to {rest[-1]:.4g}. If that stands for a missing "
                f"value, drop those rows ({' '.join(flags)}, which holds for every column)."
            )
            # One that lies near the real values does little harm, and may be one of them.
            is_far = np.ptp(values) > FAR * np.ptp(rest)
            return [Flaw(Kind.PLACEHOLDER, text, tuple(codes.tolist()), flags, bool(is_far))]
    return []


def _codes(values: Floats, counts: Rows) -> Floats:
    """The first few of the sorted values, if a gap sets them off. A cap leaves none."""
    for k in range(min(MOST_CODES, len(values) - LEAST_LEVELS), 0, -1):
        codes, rest = values[:k], values[k:]
        if not codes.all() or len(rest) <= k:  # a lump at zero is a real value
            continue
        gap, rows = abs(rest[0] - codes[-1]), np.cumsum(counts[k:])
        far = gap > abs(rest[-1] - rest[0])
        alone_below_zero = codes[-1] < 0 <= rest[0] and len(rest) >= LEAST_LEVELS_FROM_ZERO
        typed = codes[0] % 0.25 == 0  # such as -200, or the -999.25 of well logs
        if k == 1 and typed and counts[0] >= LEAST_REPEATS and (far or alone_below_zero):
            return codes
        if all(CODE.fullmatch(f"{code:.15g}") for code in codes):
            edge = max(np.searchsorted(rows, min(EDGE_ROWS, rows[-1] // 4)), 1)
            apart = gap > 1.5 * abs(rest[edge] - rest[0])
            if far or (counts[:k].min() >= LEAST_REPEATS and (apart or alone_below_zero)):
                return codes
    return values[:0]
