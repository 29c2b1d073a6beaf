"""Dates and clock times in their usual spellings."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from biasvar.data.tables.reading import Texts, Undecided, quote
from biasvar.errors import BiasvarError

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
# 1.2.10 is more likely a version than a date, so points need two-digit fields or a full year.
_SHORT = r"(?:\d\d?[/-]\d\d?[/-]\d\d(?:\d\d)?|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d)"
_DATE = re.compile(
    rf"""{_WEEKDAY}
    (?:[12]\d{{3}}[-/.]\d\d?[-/.]\d\d? | [12]\d{{3}}[-/][01]\d | [01]?\d/[12]\d{{3}} | {_SHORT}
      | {_DAY}[-/\ ]?{_MONTH}[-/,\ ]*\d\d(?:\d\d)? | {_MONTH}[-\ ](?:{_DAY},?[-\ ])?\d{{4}}
      | \d{{4}}[-\ ]{_MONTH}[-\ ]\d\d?)
    (?:(?:T|,?\ )\d\d?:\d\d[\d:.]*\ ?(?:[ap]m)?\ ?(?:z|utc|gmt)?(?:[-+]\d\d:?(?:\d\d)?)?)?""",
    re.VERBOSE | re.IGNORECASE,
)
_FIELDS = re.compile(rf"(?i){_WEEKDAY}(\d\d?)([-/.])(\d\d?)[-/.](\d+),?(.*)")
# With a month in another language, or the name of a time zone.
_UNREADABLE = re.compile(
    r"\d\d?\.? [^\W\d]{3,10}\.? (?:19|20)\d\d|[\d/.-]{8,10}[T ][\d:.]{4,} [A-Z]{3,4}"
)
_TIME = re.compile(r"(?i)(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?")
_DATE_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:date|datum|timestamp)$|^date(?:[\W_]|time$)|^day$)|Date$"
)
_SERIALS = (20_000, 60_000)  # 1954 to 2064
_CENTURY_PIVOT = 50  # as in spreadsheets: 49 is 2049 and 50 is 1950


def is_date(text: str) -> bool:
    return bool(_DATE.fullmatch(text) or _TIME.fullmatch(text))


def is_date_name(name: str) -> bool:
    return bool(_DATE_NAME.search(name))


def are_dates(sample: Texts) -> bool:
    """Whether most of the texts are dates or times."""
    dates = np.array([is_date(text) for text in sample.values])
    if not dates.any() and all(map(_UNREADABLE.fullmatch, sample.values)):
        raise BiasvarError(
            f"{sample.cell()}, a date in a form that biasvar can't read. Write the dates as "
            f"2024-01-31 15:30, or add --text {quote(sample.column)} to use them as labels."
        )
    # The season 2011-12 looks like a month.
    spans = (re.fullmatch(r"\d\d(\d\d)[-/](\d\d)", text) for text in sample.values)
    seasons = all(span and (int(span[1]) + 1) % 100 == int(span[2]) for span in spans)
    return dates.mean() >= 0.5 and not seasons


def read_serials(name: str, numbers: np.ndarray) -> np.ndarray | None:
    """Dates written as day counts or as 20240131; otherwise `None`."""
    if not is_date_name(name) or not len(known := numbers[~np.isnan(numbers)]):
        return None
    if _SERIALS[0] <= known.min() and known.max() <= _SERIALS[1]:
        seconds = pd.to_timedelta(np.round(numbers * 86_400.0), unit="s")
        return (pd.Timestamp("1899-12-30") + seconds).to_numpy("datetime64[us]")
    if known.min() < 1900_01_01 or (known % 1).any():
        return None
    dates = _parsed([f"{number:.0f}" for number in numbers], "%Y%m%d")
    return dates if (~np.isnat(dates)).sum() == len(known) else None


def read_hours(texts: Texts) -> np.ndarray | None:
    """Clock times as hours, or `None` unless every text is one."""
    hours = []
    for text in texts.values:
        if not (match := _TIME.fullmatch(text)):
            return None
        hour, minute, second = (float(part or 0) for part in match.groups()[:3])
        if match[4]:
            hour = hour % 12 + 12 * (match[4].lower() == "pm")
        hours.append(hour + minute / 60 + second / 3600)
    texts.reading.notes.append(f"The times in {quote(texts.column)} are read as hours.")
    return np.array(hours)


def read_plain_dates(cells: np.ndarray) -> np.ndarray | None:
    """A quick way for a column of ISO dates with nothing else in it; otherwise `None`."""
    filled = pd.notna(cells)
    if not re.match(r"[12]\d{3}-\d\d-\d\d", str(cells[filled.argmax()])):
        return None
    dates = _parsed(cells, "ISO8601")
    # pandas also takes "today" and "2024".
    plain = not np.isnat(dates[filled]).any() and min(map(len, cells[filled])) >= len("2024-01-31")
    return dates if plain else None


def read_dates(texts: Texts) -> np.ndarray:
    """The texts as naive datetimes (UTC where they give an offset), with NaT for any other text."""
    spelt = _year_first(texts)
    dates = _parsed(spelt, "ISO8601")
    dates[[len(text) < 6 for text in spelt]] = "NaT"  # a bare year is a number
    # The last of pandas' parsers is slow and reads nearly anything, so it gets only what is left.
    rest = np.array([i for i in np.flatnonzero(np.isnat(dates)) if _DATE.fullmatch(spelt[i])])
    if len(rest):
        guesses = filter(None, map(guess_datetime_format, spelt[rest[:20]]))
        dates[rest] = _parsed(spelt[rest], next(guesses, "mixed"))
        rest = rest[np.isnat(dates[rest])]
        dates[rest] = _parsed(spelt[rest], "mixed")
    return dates


def _parsed(texts: np.ndarray | list[str], form: str) -> np.ndarray:
    dates = pd.to_datetime(texts, format=form, errors="coerce", utc=True, cache=False)
    return dates.tz_localize(None).to_numpy("datetime64[us]", copy=True)


def _year_first(texts: Texts) -> np.ndarray:
    """The texts with each date such as 31/01/24 rewritten as 2024-01-31."""
    spelt = texts.values.copy()
    matches = [_FIELDS.fullmatch(text) for text in spelt]
    short = np.flatnonzero([match is not None for match in matches])
    if not len(short):
        return spelt
    fields = list(filter(None, matches))
    order = texts.reading.dates or _order(texts.only(short), fields)
    for i, match in zip(short, fields, strict=True):
        places = "dmy" if order == "ymd" and len(match[4]) != 2 else order
        year, month, day = (int(match.group(1, 3, 4)[places.index(part)]) for part in "ymd")
        year += 0 if year > 99 else 2000 if year < _CENTURY_PIVOT else 1900
        # An impossible month must fail, not be taken for the day.
        spelt[i] = f"{year}-{month:02}-{day:02}{match[5]}" if month <= 12 else ""
    return spelt


def _order(texts: Texts, fields: list[re.Match[str]]) -> str:
    """The order of day, month and year that the column proves, or else the file."""
    first, second, third = np.array([match.group(1, 3, 4) for match in fields], dtype=float).T
    marks, known = {match[2] for match in fields}, texts.reading.date_orders
    proofs = {"dmy": (first > 12) & (second <= 12), "mdy": (second > 12) & (first <= 12)}
    orders = {order for order, proof in proofs.items() if proof.any()}
    if len(orders) == 2:
        raise BiasvarError(
            f"{texts.cell(min(proofs.values(), key=np.sum))}, and other dates with the day and "
            "month the other way round. Write them all in one order."
        )
    if third.max() <= 31 and second.max() <= 12 and (first.max() > 31 or marks == {"-"}):
        orders = {"ymd"} if first.max() > 31 else {"ymd", "dmy"}
        orders = orders & known or orders
    elif not orders:
        # No country that writes points puts the month first.
        if marks == {"."} or (first == second).all():
            return "dmy"
        orders = known - {"ymd"}
    if len(orders) != 1:
        year = ", or --dates ymd if the year does" if "ymd" in orders else ""
        raise Undecided(
            f"{texts.cell(first != second)}, and no date there shows the order of day and month. "
            f"Add --dates dmy if the day comes first, --dates mdy if the month does{year}."
        )
    known |= orders
    return min(orders)
