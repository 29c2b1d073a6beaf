"""Texts and conversations as tokens, and which of those tokens pooling reads.

Start and end tokens are never doubled: those that the tokenizer adds take the place of the text's
own. A string that has been through the chat template is not templated again and gets no end token.
Its generation prompt is kept, and `skip_markers` reads its last message.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from biasvar.errors import BiasvarError
from biasvar.probes.chat import Chat, Messages

Text = str | Messages
"""A plain text, or a conversation: messages that each have a `role` and a `content`."""


class Tokens(NamedTuple):
    ids: tuple[int, ...]
    read: tuple[int, ...]
    """The positions whose vectors are averaged, or kept."""


class Limits(NamedTuple):
    """What a model takes, where it says."""

    length: int | None
    vocabulary: int | None


def check_texts(texts: Any) -> list[Any]:
    is_table = len(getattr(texts, "shape", ())) > 1 and not isinstance(texts, np.ndarray)
    if isinstance(texts, (str, bytes, Mapping)) or not isinstance(texts, Iterable) or is_table:
        raise BiasvarError(f"texts is a {type(texts).__name__}. Give a list or a column of texts.")
    listed = [list(t) if isinstance(t, (tuple, np.ndarray)) else t for t in texts]
    if not listed:
        raise BiasvarError("texts is empty. Give at least one text.")
    for i, text in enumerate(listed):
        if not (text and (isinstance(text, str) or _is_conversation(text))):
            raise BiasvarError(
                f"Text {i} is {text!r:.60}. Give a string that is not empty, or a list of messages "
                "such as [{'role': 'user', 'content': 'Hello'}]."
            )
    return listed


def _is_conversation(text: Any) -> bool:
    return isinstance(text, list) and all(
        isinstance(m, Mapping) and "role" in m and isinstance(m.get("content"), str) for m in text
    )


def encode(
    tokenizer: Any, texts: Sequence[Text], pooling: str, skip_markers: bool, limits: Limits
) -> list[Tokens]:
    coded, reader = [], _Reader(tokenizer, skip_markers)
    for i, text in enumerate(texts):
        ids, read = reader(text)
        if not read:
            raise BiasvarError(f"Text {i}, {text!r:.60}, has no tokens to read. Drop it.")
        if limits.length and len(ids) > limits.length:
            raise BiasvarError(
                f"Text {i} has {len(ids):,} tokens, but the model takes at most "
                f"{limits.length:,}. Shorten it."
            )
        if limits.vocabulary and max(ids) >= limits.vocabulary:
            raise BiasvarError(
                f"Text {i} holds the token {tokenizer.decode([max(ids)])!r}, for which the model "
                "has no embedding. Remove it, use the model's own tokenizer, or call "
                "model.resize_token_embeddings(len(tokenizer))."
            )
        coded.append(Tokens(tuple(ids), tuple(read[-1:] if pooling == "last" else read)))
    return coded


class _Reader:
    """From a text to its tokens, and the positions of those that may be read."""

    def __init__(self, tokenizer: Any, skip_markers: bool) -> None:
        self.tokenizer, self.skip_markers, self.chat = tokenizer, skip_markers, Chat(tokenizer)
        self.markers = {getattr(tokenizer, f"{n}_token_id") for n in ("bos", "eos", "cls", "sep")}

    def __call__(self, text: Text) -> tuple[list[int], Sequence[int]]:
        if isinstance(text, str):
            ids, content = self._string(text)
        elif len(text) == 1 and self.chat.has_written(text[0]["content"]):
            ids, content = self._string(text[0]["content"])
        else:
            ids, content = self._conversation(text)
        return ids, content if self.skip_markers else range(len(ids))

    def _conversation(self, messages: Messages) -> tuple[list[int], Sequence[int]]:
        text = self.chat.write(messages)
        coded = self._coded(text, add_special_tokens=False)  # the template writes its own
        return coded["input_ids"], self._last_message(text, coded, messages)

    def _string(self, text: str) -> tuple[list[int], Sequence[int]]:
        """The tokenizer's start and end tokens take the place of any that the text has already."""
        coded = self._coded(text, return_special_tokens_mask=True)
        ids, added = coded["input_ids"], coded["special_tokens_mask"]
        if all(added):
            return ids, []
        first, last = added.index(0), len(ids) - added[::-1].index(0)
        start, own, end = ids[:first], ids[first:last], ids[last:]
        repeated = self._leading(own, start)
        own = own[repeated:]
        if self.chat.has_written(text):  # it ends as the template has ended it
            return start + own, [at - repeated for at in self._last_message(text, coded)]
        own = own[: len(own) - self._leading(own[::-1], end)]
        before, after = (self._leading(side, self.markers) for side in (own, own[::-1]))
        return start + own + end, range(first + before, first + len(own) - after)

    def _leading(self, ids: Sequence[int], markers: Container[int]) -> int:
        """How many of the first tokens are those markers, or blanks before one."""
        count = 0
        for at, token in enumerate(ids):
            if token in markers:
                count = at + 1
            elif self.tokenizer.decode([token]).strip():
                break
        return count

    def _coded(self, text: str, **options: bool) -> Any:
        spans = self.skip_markers and self.tokenizer.is_fast
        return self.tokenizer(text, return_offsets_mapping=spans, verbose=False, **options)

    def _last_message(self, text: str, coded: Any, messages: Messages | None = None) -> list[int]:
        if not self.skip_markers:
            return []
        return self.chat.last_message(text, coded.get("offset_mapping"), messages)


def describe(tokenizer: Any, texts: Sequence[Tokens], pooling: str) -> str:
    """A sentence that says which tokens were read."""

    def commonest(end: int) -> str:
        ends = Counter(text.ids[text.read[end]] for text in texts)
        return ", ".join(
            f"{tokenizer.decode([token])!r} ({times / len(texts):.0%})"
            for token, times in ends.most_common(3)
        )

    skipped = any(t.read[-1] < len(t.ids) - 1 or (pooling != "last" and t.read[0]) for t in texts)
    which = "of each text" + ", without start, end and template tokens" * bool(skipped)
    if pooling == "last":
        return f"Read the last token {which}; most often {commonest(-1)}."
    verb = "Averaged the tokens" if pooling == "mean" else "Read every token"
    return f"{verb} {which}; most often from {commonest(0)} to {commonest(-1)}."
