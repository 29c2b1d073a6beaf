"""Words among numbers or dates: signs of a column of labels, or slips that must be corrected.

- Up to 20 different numbers that repeat, and words: `K, 1, 2, 3`; `4, 6, rotary`; `1, 2, 3+`. They
  are labels.
- The same, but its words are rare typos or placeholders: `3x` once; `unknown` in up to a tenth of
  the rows. The reading stops.
- Four or more kinds of word, in over a tenth of the rows: `1234`, `PC 17`, `S124`. They are labels.
- Many different numbers, and a few words: `ask`; `<0.5`; `300 g` among `12 kg`. The reading stops.

Ordinals such as `1st` and `2nd` are labels.
"""

from __future__ import annotations

import re

import numpy as np

from biasvar.data.tables.numbers import unit_of
from biasvar.data.tables.reading import FEW_LEVELS, Texts, quote
from biasvar.errors import BiasvarError

_RARE = 0.1  # up to this share of a column, words may be slips
_SELDOM = 0.005  # no one makes the same typo in more of the rows
_FEW_KINDS = 3  # so few sorts of word stand in for numbers, as "ask" and "<5" do
_SHORT_SCALE = 12  # among more different numbers, a word that is seldom there is no level
_PLACEHOLDER = re.compile(
    r"(?i)[\W_]*(?:|x+|unk(?:nown)?|undefined|tb[acd]|err(?:or)?|invalid|void|nil|blank|empty"
    r"|n\W*[adkr]|k\W*a|no (?:data|value|answer)|not (?:\w+ed|known|available|applicable))[\W_]*"
)
_RANGE = re.compile(r"[<>≤≥]=? ?[\d.]+|[\d.]+(?: ?\+| or \w+| ?(?:-|–|to) ?[\d.]+)(?: \w+)?")
_LIKE_A_NUMBER = re.compile(
    r".*\d.*|[lOo]|(?i:zero|one|two|three|four|five|six|seven|eight|nine|ten)"
)


def all_read(texts: Texts, read: np.ndarray, what: str) -> bool:
    """Whether all texts were read. If not, the words make labels of the column, or are refused."""
    if read.all():
        return True
    words, name = texts.only(~read), quote(texts.column)
    share = words.counts.sum() / texts.counts.sum()
    varied = _are_varied(words)
    if share > 0.5 and (varied or read.sum() <= FEW_LEVELS):
        return False
    word = quote(words.values[0])
    could_be_labels = texts.column not in texts.reading.not_labels
    if could_be_labels and ((share > _RARE and varied) or _is_scale(texts, words, share)):
        texts.reading.notes.append(f"{name} is read as labels: it has {word} among its {what}.")
        return False
    more = words.counts.sum() - 1
    raise BiasvarError(
        f"{words.cell()}, among {what} such as {quote(texts.values[read][0])}"
        f"{f' (and {more:,} more like it)' if more else ''}. Correct the cell or delete its row, "
        f"add --missing {word} if it means no value, "
        f"or add --text {name} if the column holds labels."
    )


def _are_varied(words: Texts) -> bool:
    """Whether there are more than a few kinds of word, not counting those for "no value"."""
    kinds = set()
    for word in words.values:
        if not _PLACEHOLDER.fullmatch(word):
            # 3 g and 12 g are of one kind, as are <5 and <10. The codes S12 and S13 are two.
            shape = word if word[0].isalpha() else re.sub(r"\d[\d.,]*", "9", word)
            kinds.add(unit_of(word) or shape)
        if len(kinds) > _FEW_KINDS:
            return True
    return False


def _is_scale(texts: Texts, words: Texts, share: float) -> bool:
    """Whether a few values repeat, as K, 1, 2, 3 do, with a word among them that is no slip."""
    levels, rows = len(texts.values) - len(words.values), texts.counts.sum()
    if levels > FEW_LEVELS or rows < 2 * len(texts.values):
        return False
    seldom = words.counts <= max(2, _SELDOM * rows)
    slips = [
        _PLACEHOLDER.fullmatch(word) or (is_seldom and (levels > _SHORT_SCALE or _is_typo(word)))
        for word, is_seldom in zip(words.values, seldom, strict=True)
    ]
    return share > _RARE or not all(slips)


def _is_typo(word: str) -> bool:
    return bool(_LIKE_A_NUMBER.fullmatch(word)) and not _RANGE.fullmatch(word)
