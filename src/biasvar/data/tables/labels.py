"""Labels: which texts stand for no value, and which spellings are one label."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection

import numpy as np

from biasvar.data.tables.reading import NO_LABEL, Texts, quote
from biasvar.errors import BiasvarError

_CODE = re.compile(r"(?!YES$|TRUE$|FALSE$|MALE$)[A-Z]{2,5}")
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

    usual: dict[str, str] = {}
    merged = []
    for i in np.argsort(-texts.counts, kind="stable"):
        if (label := labels[i]) and (same := usual.setdefault(_key(label), label)) != label:
            # In a short code the case may be the meaning: genotypes Aa and AA, the letters a and A.
            if len(label) < 3 and _key(label) not in ("no", "ok"):
                raise BiasvarError(
                    f"{texts.cell(texts.values == label)}, and {quote(same)} elsewhere. Spell them "
                    f"alike if they are one label, or add --text {name} to keep them apart."
                )
            labels[i] = same
            merged.append(f"{quote(label)} as {quote(same)}")
    if merged:
        reading.notes.append(
            f"Labels in {name} that differ only in letter case or a final point are one: "
            f"read {merged[0]}{', and so on' if merged[1:] else ''}."
        )
    return labels


def match_labels(texts: Texts, known: Collection[str]) -> list[str | None]:
    """The texts spelt as the `known` labels of another table."""
    usual = {_key(label): label for label in known}
    blank = NO_LABEL | texts.reading.missing
    return [
        text if text in known else None if text in blank else usual.get(_key(text), text)
        for text in texts.values
    ]


def _key(label: str) -> str:
    """What the spellings of one label have in common."""
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
