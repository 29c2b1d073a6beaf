"""Labels: which texts stand for no value, and which spellings are one label.

Runs of spaces count as one. Labels that differ only in letter case or a final point are merged, but
not codes such as `Aa` and `AA` or `AaBb` and `AaBB`. `None` among labels is a label. So is `NA`
where the other labels are codes in capitals, such as `EU` and `APAC`.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection

import numpy as np

from biasvar.data.tables.reading import NO_LABEL, Texts, quote

_CODE = re.compile(r"(?!YES$|TRUE$|FALSE$|MALE$)[A-Z]{2,5}")
_INITIALS = ({"y", "n"}, {"t", "f"}, {"m", "f"})
_FEW = 100  # so few distinct texts are categories, however short the table


def read_labels(texts: Texts) -> list[str | None]:
    """The label that each text stands for, or `None` where it stands for no value."""
    reading, name = texts.reading, quote(texts.column)
    blank = NO_LABEL | reading.missing
    if "NA" in texts.values and "NA" not in reading.missing:
        # Beside EU and APAC, or DE and FR, it is North America or Namibia.
        meaning = f"a missing value. If it is a label, add --text {name}"
        if all(_CODE.fullmatch(text) for text in texts.values if text not in blank):
            blank -= {"NA"}
            meaning = "a code like the others. If it is not, add --missing NA"
        reading.notes.append(f"'NA' in {name} is {meaning}.")
    labels = [None if text in blank else text for text in texts.values]
    if len(labels) > max(_FEW, texts.counts.sum() / 2):
        return labels

    apart = _told_apart_by_case([label for label in labels if label])
    usual: dict[str, str] = {}
    merged, kept = [], []
    for i in np.argsort(-texts.counts, kind="stable"):
        if (label := labels[i]) and (same := usual.setdefault(_key(label), label)) != label:
            if _key(label) in apart:
                kept.append(f"{quote(label)} and {quote(same)}")
            else:
                labels[i] = same
                merged.append(f"{quote(label)} as {quote(same)}")
    if kept:
        reading.notes.append(f"{kept[0]} in {name} are two labels. If not, spell them alike.")
    if merged:
        reading.notes.append(
            f"Labels in {name} that differ only in letter case or a final point are one: "
            f"read {merged[0]}{', and so on' if merged[1:] else ''}."
        )
    return labels


def match_labels(texts: Texts, known: Collection[str]) -> list[str | None]:
    """The texts spelt as the `known` labels of another table."""
    apart = _told_apart_by_case({*known, *texts.values} - NO_LABEL)
    usual = {_key(label): label for label in known if _key(label) not in apart}
    blank = NO_LABEL | texts.reading.missing
    return [
        text if text in known else None if text in blank else usual.get(_key(text), text)
        for text in texts.values
    ]


def _told_apart_by_case(labels: Collection[str]) -> set[str]:
    """The keys of codes whose case may be their meaning: s and S, or genotypes AaBb and AaBB."""
    keys = set(map(_key, labels))
    # A word is typed in one of four ways, or in one of its own, as McKay is.
    odd = [x for x in labels if x not in (x.lower(), x.upper(), x.title(), x.capitalize())]
    if len(set(map(_key, odd))) < len(odd) and all(map(str.isalpha, odd)):
        return keys
    return set() if keys in _INITIALS else {key for key in keys if len(key) < 3} - {"no", "ok"}


def _key(label: str) -> str:
    """What the spellings of one label have in common."""
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
