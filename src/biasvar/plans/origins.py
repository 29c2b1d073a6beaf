"""Rolling origins: stretches of the latest rows, each predicted from all that came before it.

The variance is that over redrawn histories with the same dates. Each origin's past is dealt out in
turn to two and to four training sets, which so cover the same dates, and their disagreement is
carried to the whole past as for any table. Staleness is therefore bias, not variance.

- Where the errors of one date, or of neighbouring dates, correlate by over 0.1, single rows would
  hide variance. The past is then dealt out again in runs of whole dates.
- Intervals count 20 stretches of the tested rows, or 10 or 5 where one stretch's loss tells of the
  next. Under five tested dates they count rows, with a warning. They add the luck of having just
  this history, which shows between the dealt fits.

Each fold takes seven fits, and at least three, so a low `fits=` leaves fewer origins.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from biasvar.arrays import Rows
from biasvar.data.dataset import Dataset
from biasvar.errors import BiasvarError
from biasvar.plans.fit import Fold

FUTURE = 0.25  # the latest share of the rows, which is predicted
ORIGINS = 5
NEW_GROUPS = 0.2  # the share of the groups that each origin does without, to be tested on
LEAST_PAST, LEAST_FUTURE = 10, 4  # rows
UNITS = {
    spelling: f"{unit}s"
    for unit, short in {
        "second": "s",
        "minute": "min",
        "hour": "h",
        "day": "d",
        "week": "w",
        "month": "mo",
        "year": "y",
    }.items()
    for spelling in (unit, f"{unit}s", short)
}


@dataclass(frozen=True)
class Rolling:
    """`horizon` and `gap` are each a number of rows or a span of time."""

    horizon: Any = None
    gap: Any = None
    origins: int = ORIGINS


def check_span(value: Any, name: str, least: int) -> Any:
    """A number of rows, or a span of time from one such as `"7D"`."""
    try:
        span, start = _span(value), pd.Timestamp("2001-01-01")
        length = span if span is None or isinstance(span, int) else (start + span - start).value
    except (ValueError, OverflowError):  # past the end of the calendar
        length = None
    if length is None or length < least:
        raise BiasvarError(
            f"{name} is {value!r:.40}. Give a whole number of rows, from {least}, or a span such "
            "as '12h', '7D', '2W' or '3 months'."
        )
    return span


def _span(value: Any) -> Any:
    if isinstance(value, (timedelta, np.timedelta64)):
        return pd.Timedelta(value)
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    if isinstance(value, str) and (match := re.fullmatch(r"\s*(\d{1,6}) *([a-zA-Z]+)\s*", value)):
        unit = "months" if match[2] == "M" else UNITS.get(match[2].lower())
        kind = pd.DateOffset if unit in ("months", "years") else pd.Timedelta
        return kind(**{unit: int(match[1])}) if unit else None
    return value if isinstance(value, pd.DateOffset) else None


class _Calendar:
    """The distinct times, by their ranks."""

    def __init__(self, data: Dataset) -> None:
        assert data.time is not None and data.times is not None
        self.times, self.before = data.times, np.append(0, np.bincount(data.time).cumsum())

    def nearest(self, rows: float) -> int:
        """The rank before which about that many rows lie."""
        return int(np.abs(self.before - rows).argmin())

    def ahead(self, end: int, span: Any) -> int:
        """The first rank of a stretch that ends before `end`, and spans `span` at most."""
        if isinstance(span, int):
            return min(int(np.searchsorted(self.before, self.before[end] - span)), end - 1)
        return int(self.times.searchsorted(self._moved(end - 1, span), side="right"))

    def behind(self, start: int, span: Any) -> int:
        """The rank before which rows may train, if `span` is left out before `start`."""
        if isinstance(span, int):
            return int(np.searchsorted(self.before, self.before[start] - span, side="right")) - 1
        return int(self.times.searchsorted(self._moved(start, span)))

    def _moved(self, rank: int, span: Any) -> Any:
        if self.times.dtype.kind not in ("Mm" if isinstance(span, pd.Timedelta) else "M"):
            raise BiasvarError(
                "horizon or gap is a span of time, but time holds no dates. Give dates as time, "
                "or the span as a number of rows."
            )
        return self.times[rank] - span


def rolling_folds(
    data: Dataset, together: Rows, rolling: Rolling, rng: np.random.Generator
) -> list[Fold]:
    """Earliest first, each with its rows in time order. `together` marks rows that are one."""
    assert data.time is not None
    calendar, order = _Calendar(data), np.argsort(data.time, kind="stable")
    last = len(calendar.times)
    if last == 1:
        raise BiasvarError("All rows have the same time. Leave time out, or use a finer column.")
    shares = np.linspace(1 - FUTURE, 1, rolling.origins + 1)
    edges = np.unique(np.clip([calendar.nearest(share * data.n) for share in shares], 1, last))
    edges = edges if len(edges) > 1 else np.array([last - 1, last])
    turns = rng.permutation(together.max() + 1) / (together.max() + 1)
    folds = []
    for turn, (start, end) in enumerate(pairwise(edges)):
        if rolling.horizon is not None:
            start = calendar.ahead(end, check_span(rolling.horizon, "horizon", 1))
        stop = calendar.behind(start, check_span(rolling.gap or 0, "gap", 0))
        train = order[: calendar.before[max(stop, 0)]]
        test = order[calendar.before[start] : calendar.before[end]]
        if data.groups is not None:
            # The stretch's own groups take turns at being new.
            known = np.intersect1d(together[test], together[train])
            known = known[np.argsort((turns[known] - turn * NEW_GROUPS) % 1)]
            new = known[: int(np.ceil(NEW_GROUPS * len(known)))]
            train = train[~np.isin(together[train], new)]
        if len(train) < max(LEAST_PAST, data.n / 10) and (rolling.horizon or rolling.gap):
            raise BiasvarError(
                f"With this horizon and gap, only {len(train):,} of the {data.n:,} rows are left "
                "to train on before the first stretch. Shorten them, or give a longer history."
            )
        folds.append(Fold(train, test[~np.isin(together[test], together[train])]))
    if (tested := sum(len(fold.test) for fold in folds)) < LEAST_FUTURE:
        raise BiasvarError(
            f"Only {tested} of the latest rows are new, which is too few to test on. "
            "Check the time column, or give your own test set with test= (--test)."
        )
    return [fold for fold in folds if len(fold.test) and len(fold.train)]
