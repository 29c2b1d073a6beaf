"""A tokenizer's chat template: write a conversation with it, and recognize what it has written."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import product
from typing import Any

from biasvar.errors import BiasvarError

Messages = Sequence[Mapping[str, str]]

_PLACEHOLDER = "\ue000content\ue000"  # private-use characters, which no template holds
# Between them, these show every way in which a conversation begins and its last message is framed.
_TURNS = (("user",), ("system", "user"), ("user", "assistant"), ("user", "assistant", "user"))
_LOST = "The last message can't be located among this model's tokens. Leave out skip_markers."


class Chat:
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer

    def write(self, messages: Messages, *, prompt: bool = False) -> str:
        """With `prompt`, it ends in the opening of the model's answer."""
        from jinja2 import TemplateError

        if not self.tokenizer.chat_template:
            raise BiasvarError(
                "This model has no chat template. Give plain texts, or a chat model."
            )
        try:
            return self.tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=prompt
            )
        except TemplateError as error:
            raise BiasvarError(
                f"The model's chat template refuses {messages!r:.80}: {error}. Change the messages."
            ) from None

    def has_written(self, text: str) -> bool:
        """Whether the text begins as the template's conversations do."""
        if not self._openings:
            return False
        first = self._first_tokens(text)
        return any(first[: len(opening)] == opening for opening in self._openings)

    def last_message(self, text: str, spans: Any, messages: Messages | None) -> list[int]:
        """The positions of its content, among tokens that cover those `spans` of the text."""
        if spans is None:
            raise BiasvarError(_LOST)
        start, end = self._locate(text, messages) if messages else self._search(text)
        return [at for at, (a, b) in enumerate(spans) if a < end and b > start]

    def _locate(self, text: str, messages: Messages) -> tuple[int, int]:
        frame = self.write([*messages[:-1], {**messages[-1], "content": _PLACEHOLDER}])
        before, content, after = frame.rpartition(_PLACEHOLDER)
        if not (content and text.endswith(after)):
            raise BiasvarError(_LOST)
        return len(before), len(text) - len(after)

    def _search(self, text: str) -> tuple[int, int]:
        """Without the messages: between the last header, and the longest closing that ends it."""
        end = min(len(text.rstrip().removesuffix(frame[-1].rstrip())) for frame in self._frames)
        headers = [frame[-2] for frame in self._frames if frame[-2] in text[:end]]
        if not headers:
            raise BiasvarError(_LOST)
        return max(text.rindex(header, 0, end) + len(header) for header in headers), end

    @cached_property
    def _frames(self) -> list[list[str]]:
        """For each kind of conversation, what the template writes around the messages' contents."""
        frames = []
        for roles, prompt in product(_TURNS, (False, True)):
            messages = [{"role": role, "content": _PLACEHOLDER} for role in roles]
            with suppress(Exception):  # a template is a program, and plain texts don't need it
                frames.append(self.write(messages, prompt=prompt).split(_PLACEHOLDER))
        return [frame for frame in frames if len(frame) > 1]

    @cached_property
    def _openings(self) -> set[tuple[int, ...]]:
        openings = {self._first_tokens(frame[0]) for frame in self._frames}
        return openings - {(), (self.tokenizer.bos_token_id,)}

    def _first_tokens(self, text: str) -> tuple[int, ...]:
        """A start token and a role's marker. What follows may hold a date or a system prompt."""
        return tuple(self.tokenizer(text.strip()[:200], add_special_tokens=False)["input_ids"][:2])
