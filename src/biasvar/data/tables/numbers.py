"""Numbers as people write them: 1,234.5, 1.234,5, (12), 7-, $3, 40%, 12 kg.

Cells are grouped by shape (every digit as 9), so the grammar runs once a shape, not once a cell.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from biasvar.data.tables.reading import Texts, Undecided, quote
from biasvar.errors import BiasvarError

EXACT = 2**53  # floats hold every whole number up to here
INFINITIES = {
    sign + word: -np.inf if sign in ("-", "−") else np.inf
    for sign in ("", "+", "-", "−")
    for word in ("inf", "Inf", "INF", "infinity", "Infinity", "INFINITY", "∞", "1.#INF")
}
_NINES = str.maketrans("012345678", "9" * 9)
# Full-width forms, and the curly apostrophe that Swiss spreadsheets group digits with.
_ASCII = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | {0x2019: ord("'")}
_MONEY = r"(?:[A-Z]{0,2}\$|[£¥¢\u20a0-\u20bf]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?|kr\.?)"
_NUMBER = re.compile(
    rf"""(?:'|=")?(?P<open>\()?(?P<sign>[-+−–])?\ ?(?P<money>{_MONEY})?\ ?
    (?P<open2>\()?(?P<sign2>[-+−–])?
    (?P<digits>(?:9[9.,'\ ]*9|9)\.?|[.,]9+)(?P<power>[eE][-+]?9+|D[-+]9+)?
    (?P<sign3>-)?(?P<close>\))?
    \ ?(?P<unit>%|{_MONEY}|(?:°|[^\W\d_])(?:[^\W\d_]|[/°]){{0,9}})?(?P<close2>\))?['"]?""",
    re.VERBOSE,
)
_ORDINAL = re.compile(r"(?i)9+(?:st|nd|rd|th)")
_OTHER = {".": ",", ",": "."}
# The digits under each decimal mark. Groups of two are Indian lakhs.
_DIGITS = {
    mark: re.compile(rf"(?:9*|9{{1,3}}(?:[{other}' ]9{{2,3}})*[{other}' ]999)(?:[{mark}]9*)?")
    for mark, other in _OTHER.items()
}
# No grouped number opens with a zero, so this mark is a decimal one.
_AFTER_ZERO = re.compile(r"(?<![\d.,'])(?<!\d )0([.,])\d")


class Shape(NamedTuple):
    """How a number is written."""

    span: slice
    digits: str
    marks: str
    """The decimal marks under which it is a number: one, both, or none if it is a word."""
    sign: int
    unit: str


@lru_cache(maxsize=4096)
def _shape(nines: str) -> Shape:
    match = _NUMBER.fullmatch(nines) if len(nines) < 400 and not _ORDINAL.fullmatch(nines) else None
    if match and bool(match["open"] or match["open2"]) == nines.count(")"):
        marks = "".join(mark for mark in _DIGITS if _DIGITS[mark].fullmatch(match["digits"]))
        signs = list(filter(None, match.group("sign", "sign2", "sign3", "open", "open2")))
        if marks and len(signs) < 2:
            span = slice(match.start("digits"), max(match.end("digits"), match.end("power")))
            unit = (match["money"] or "") + (match["unit"] or "")
            return Shape(span, match["digits"], marks, 1 if signs in ([], ["+"]) else -1, unit)
    return Shape(slice(0), "", "", 0, unit=nines)


def is_number(text: str) -> bool:
    """Whether `text` is a number with no letters after it, as a column's name might have."""
    return (unit := unit_of(text)) is not None and not unit.isalpha()


def unit_of(text: str) -> str | None:
    """What stands beside the number, such as "kg", "$" or nothing; `None` if there is no number."""
    shape = _shape(text[:400].translate(_ASCII).translate(_NINES))
    return shape.unit if shape.marks else None


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The marks that some number among `texts` can only be using as its decimal mark."""
    joined = "\n".join(texts).translate(_ASCII)
    shapes = map(_shape, set(joined.translate(_NINES).split("\n")))
    shown = {
        shape.marks for shape in shapes if len(shape.marks) == 1 and shape.marks in shape.digits
    }
    return shown | set(_AFTER_ZERO.findall(joined))


class Numbers:
    """A column's texts, seen as numbers."""

    def __init__(self, texts: Texts) -> None:
        self._texts = texts
        self._joined = "\n".join(texts.values).translate(_ASCII)
        nines = np.array(self._joined.translate(_NINES).split("\n"), dtype=object)
        self._codes, nines = pd.factorize(nines)
        self._shapes = [_shape(each) for each in nines]
        units: Counter[str] = Counter()
        for shape, count in zip(self._shapes, np.bincount(self._codes, texts.counts), strict=True):
            if shape.marks:
                units[shape.unit] += count
        self.unit = max(units, key=units.__getitem__, default="")
        # Bare amounts beside those in a single currency are in that currency.
        money = [unit for unit in units if re.fullmatch(_MONEY, unit)]
        allowed = {"", *money} if len(money) == 1 and self.unit in ("", *money) else {self.unit}
        self.readable = self._each([s.unit in allowed for s in self._shapes]) | (
            texts.values == "0"
        )

    def _each(self, by_shape: list) -> np.ndarray:
        return np.array(by_shape)[self._codes]

    def values(self) -> np.ndarray:
        """The numbers, where all texts are `readable`."""
        texts, shapes = self._texts, self._shapes
        mark = texts.reading.decimal or self._decimal_mark()
        if (against := self._each([mark not in shape.marks for shape in shapes])).any():
            raise BiasvarError(
                f"{texts.cell(against)}, but the decimal mark of its other numbers is {mark!r}. "
                "Write them all in one way."
            )
        spans = self._each([shape.span for shape in shapes])
        digits = "\n".join(map(str.__getitem__, self._joined.split("\n"), spans))
        plain = str.maketrans({mark: ".", "D": "e", **dict.fromkeys(_OTHER[mark] + "' ")})
        values = np.array(digits.translate(plain).split("\n"), dtype=float)
        values *= self._each([shape.sign for shape in shapes])
        if self.unit:
            how = "as fractions" if self.unit == "%" else f"without {self.unit!r}"
            texts.reading.notes.append(f"The numbers in {quote(texts.column)} are read {how}.")
        return np.round(values / 100, 15) if self.unit == "%" else values

    def _decimal_mark(self) -> str:
        """The mark that most of the column proves, or else the file, or else custom."""
        reading, shapes = self._texts.reading, self._shapes
        proof = Counter(_AFTER_ZERO.findall(self._joined))
        for shape, count in zip(shapes, np.bincount(self._codes), strict=True):
            if len(shape.marks) == 1:
                proof[shape.marks] += count
                reading.thousands_marks |= set(shape.digits) & {_OTHER[shape.marks]}
        proven = {max(proof, key=proof.__getitem__)} if proof else reading.decimal_marks
        reading.decimal_marks |= proven
        # The mark of a number such as 1.234, which reads in two ways.
        open_marks = [s.digits.strip("9' ") if len(s.marks) == 2 else "" for s in shapes]
        doubts = set(open_marks) - {""}
        # A point beside decimal commas is as often a slip as a thousands mark, so it needs proof.
        if proven == {","} and "." not in doubts - reading.thousands_marks:
            return ","
        if proven == {"."} or not doubts:
            return "."
        mark = max(doubts)
        whole = [len(shape.digits) for shape in shapes if shape.digits.isdigit()]
        if len(doubts) == 1 and not proven:
            if max(whole, default=0) > 3:  # its thousands are not grouped
                return mark
            if mark == "." and not whole and reading.separator != ";":
                return "."
            if mark == "," and (self.unit in ("$", "£") or (whole and reading.separator == ",")):
                return "."
        raise Undecided(
            f"{self._texts.cell(self._each(open_marks) == mark)}, where {mark!r} may mark "
            "decimals or thousands. Name the file's decimal mark with --decimal '.' or ','."
        )
