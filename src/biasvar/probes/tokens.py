"""Texts and conversations as tokens, and which of those tokens pooling reads."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from biasvar.errors import BiasvarError

Text = str | Sequence[Mapping[str, str]]
"""A plain text, or a conversation: messages that each have a `role` and a `content`."""

_PLACEHOLDER = "\ue000content\ue000"  # private-use characters, which no template holds


class Tokens(NamedTuple):
    ids: tuple[int, ...]
    read: tuple[int, ...]
    """The positions whose vectors are averaged."""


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
    tokenizer: Any, texts: Sequence[Text], pooling: str, skip_markers: bool, most: int | None
) -> list[Tokens]:
    """`most` is the longest input that the model takes."""
    coded = []
    for i, text in enumerate(texts):
        reader = _plain if isinstance(text, str) else _conversation
        ids, read = reader(tokenizer, text, skip_markers)
        if not read:
            raise BiasvarError(f"Text {i}, {text!r:.60}, has no tokens to read. Drop it.")
        if most and len(ids) > most:
            raise BiasvarError(
                f"Text {i} has {len(ids):,} tokens, but the model takes at most {most:,}. "
                "Shorten it."
            )
        coded.append(Tokens(tuple(ids), tuple(read[-1:] if pooling == "last" else read)))
    return coded


def _plain(tokenizer: Any, text: Any, skip_markers: bool) -> tuple[list[int], list[int]]:
    coded = tokenizer(text, return_special_tokens_mask=True, verbose=False)
    added = coded["special_tokens_mask"]
    return coded["input_ids"], [at for at in range(len(added)) if not (skip_markers and added[at])]


def _conversation(tokenizer: Any, messages: Any, skip_markers: bool) -> tuple[list[int], list[int]]:
    """Without markers, the tokens of the last message's content are read."""
    text = _rendered(tokenizer, messages)
    # The template writes any start token itself.
    coded = tokenizer(
        text, add_special_tokens=False, return_offsets_mapping=skip_markers, verbose=False
    )
    if not skip_markers:
        return coded["input_ids"], list(range(len(coded["input_ids"])))
    frame = _rendered(tokenizer, [*messages[:-1], {**messages[-1], "content": _PLACEHOLDER}])
    before, content, after = frame.rpartition(_PLACEHOLDER)
    if not (content and text.endswith(after) and "offset_mapping" in coded):
        raise BiasvarError(
            "The last message can't be located among this model's tokens. Leave out skip_markers."
        )
    start, end = len(before), len(text) - len(after)
    spans = enumerate(coded["offset_mapping"])
    return coded["input_ids"], [at for at, (a, b) in spans if a < end and b > start]


def _rendered(tokenizer: Any, messages: Any) -> str:
    from jinja2 import TemplateError

    if not tokenizer.chat_template:
        raise BiasvarError("This model has no chat template. Give plain texts, or a chat model.")
    try:
        return tokenizer.apply_chat_template(messages, tokenize=False)
    except TemplateError as error:
        raise BiasvarError(
            f"The model's chat template refuses {messages!r:.80}: {error}. Change the messages."
        ) from None


def describe(tokenizer: Any, texts: Sequence[Tokens], pooling: str) -> str:
    """A sentence that says which tokens were read."""

    def commonest(end: int) -> str:
        ends = Counter(text.ids[text.read[end]] for text in texts)
        return ", ".join(
            f"{tokenizer.decode([token])!r} ({times / len(texts):.0%})"
            for token, times in ends.most_common(3)
        )

    skipped = any(t.read[-1] < len(t.ids) - 1 or (pooling == "mean" and t.read[0]) for t in texts)
    which = "of each text" + ", without start, end and template tokens" * bool(skipped)
    if pooling == "last":
        return f"Read the last token {which}; most often {commonest(-1)}."
    return f"Averaged the tokens {which}; most often from {commonest(0)} to {commonest(-1)}."
