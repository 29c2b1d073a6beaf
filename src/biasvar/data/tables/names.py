"""Find a column or a sheet by a name as someone would type it."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Sequence

from biasvar.errors import BiasvarError

# The last range is half an emoji, which a text that was cut short may end in.
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00\x1a\u200b\u2060\ufeff\ud800-\udfff]")
_LISTED = 12


def tidy(text: str) -> str:
    """`text` without the differences that no one can see: spacing, colour codes, accent forms."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def fold(text: str) -> str:
    return tidy(text).casefold()


def find(name: str, names: Sequence[str], *, what: str = "column", within: str) -> str:
    """The one of `names` that `name` means, whatever its letter case and spacing."""
    if tidy(name) in names:
        return tidy(name)
    folded = [fold(known) for known in names]
    same = [known for known, key in zip(names, folded, strict=True) if key == fold(name)]
    if len(same) == 1:
        return same[0]
    if same:
        raise BiasvarError(f"{name!r} could be the {what} {listed(same, 'or')}. Type one exactly.")
    keys = [key for key in folded if fold(name) in key][:3]
    keys += difflib.get_close_matches(fold(name), folded, n=3)
    near = [names[folded.index(key)] for key in dict.fromkeys(keys)][:3]
    fix = f"Did you mean {listed(near, 'or')}?" if near else f"It has {listed(names, 'and')}."
    raise BiasvarError(f"{within} has no {what} {name!r}. {fix}")


def listed(names: Sequence[str], word: str) -> str:
    shown = [repr(name) for name in names[:_LISTED]]
    if len(names) > _LISTED:
        shown[-2:] = [f"{len(names) - _LISTED + 1:,} more", repr(names[-1])]
    return f"{', '.join(shown[:-1])} {word} {shown[-1]}" if len(shown) > 1 else "".join(shown)
