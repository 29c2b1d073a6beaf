"""Models, each together with the Python that builds it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

WIDTH = 88  # a longer call is laid out with an argument on each line


class Definition(NamedTuple):
    """A part that the code gives a name, as several models may use it."""

    name: str
    expression: str


class Line(NamedTuple):
    """A statement that the code needs first, such as the import of the user's own module."""

    text: str


class Written(NamedTuple):
    """A value, and Python that builds it."""

    value: Any
    expression: str
    uses: tuple[Any, ...] = ()
    """The classes, functions and definitions that the expression names."""
    words: str = ""
    """For a description, where the expression is too long."""

    @classmethod
    def call(cls, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Written:
        first, named = list(map(written, arguments)), {k: written(v) for k, v in keywords.items()}
        texts = [one.expression for one in first] + [
            f"{k}={v.expression}" for k, v in named.items()
        ]
        return cls(
            function(*(one.value for one in first), **{k: v.value for k, v in named.items()}),
            enclosed(f"{function.__name__}(", texts, ")"),
            (function, *(used for one in (*first, *named.values()) for used in one.uses)),
        )

    def named(self, name: str) -> Written:
        return Written(self.value, name, (*self.uses, Definition(name, self.expression)))


call = Written.call


def written(value: Any) -> Written:
    """Of a plain value, a function, or a list or tuple of those and of what is written already."""
    if isinstance(value, Written):
        return value
    if type(value) in (list, tuple) and value:
        items = list(map(written, value))
        ends = "[]" if type(value) is list else ("(", ",)" if len(value) == 1 else ")")
        text = enclosed(ends[0], [item.expression for item in items], ends[1])
        uses = tuple(used for item in items for used in item.uses)
        return Written(type(value)(item.value for item in items), text, uses)
    if type(value) is dict:
        value = {written(key).value: written(item).value for key, item in value.items()}
    value = value.item() if isinstance(value, np.generic) else value
    return Written(value, repr(value))


def named_function(function: Any) -> Written:
    return Written(function, function.__name__, (function,))


def enclosed(start: str, texts: Sequence[str], end: str) -> str:
    """Plain values fill their lines, and anything else that is too long gets one of its own."""
    line = start + ", ".join(texts) + end
    if len(line) <= WIDTH and "\n" not in line:
        return line
    lines, is_plain = list[str](), not any("(" in text for text in texts)
    for text in texts:
        if is_plain and lines and len(lines[-1]) + len(text) < WIDTH - 12:
            lines[-1] += f" {text},"
        else:
            lines.append(f"{text},")
    body = "\n".join(lines).replace("\n", "\n    ")
    return f"{start}\n    {body}\n{end[-1]}"


def program(model: Written, called: str = "better") -> str:
    """Its imports and definitions, and then the model."""
    definitions = dict.fromkeys(used for used in model.uses if isinstance(used, Definition))
    imported = [used for used in model.uses if not isinstance(used, (Definition, Line))]
    names = sorted({(_home(used), used.__name__) for used in imported})
    imports = [
        f"from {home} import {', '.join(name for _, name in group)}"
        for home, group in groupby(names, key=lambda pair: pair[0])
    ]
    imports += dict.fromkeys(used.text for used in model.uses if isinstance(used, Line))
    needs = dict.fromkeys(f"# {used.needs}" for used in imported if hasattr(used, "needs"))
    defined = [f"{one.name} = {one.expression}" for one in definitions]
    return "\n".join(
        [*imports, *[""] * bool(imports), *defined, *needs, f"{called} = {model.expression}"]
    )


def _home(used: Any) -> str:
    """The shortest public module that offers it."""
    path = ["numpy"] if isinstance(used, np.ufunc) else used.__module__.split(".")
    first = min(int(path[0] in ("sklearn", "biasvar")), len(path) - 1)
    homes = (".".join(path[: depth + 1]) for depth in range(first, len(path)))
    return next(home for home in homes if getattr(sys.modules[home], used.__name__, None) is used)
