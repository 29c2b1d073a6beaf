"""A change that may help, before it is measured."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline

from biasvar.models.defaults import default_settings

UNCHANGED, OTHER_FAMILY = "unchanged", "other_family"


@dataclass(frozen=True)
class Candidate:
    kind: str
    """A `Remedy`'s kind, for a change to the user's model. `UNCHANGED` is that model itself. The
    remedy that an `OTHER_FAMILY` becomes takes its kind from what it cures."""
    description: str
    model: Any
    expression: str
    """Python that builds it from `model`, the user's."""
    uses: tuple[Any, ...] = ()
    """The classes and functions that the expression names."""
    family: str = "your model"
    """Its name among the members of a blend."""

    def inside(self, wrapper: Any, **keywords: Any) -> Candidate:
        """As the first argument of that class."""
        given = {name: written(value) for name, value in keywords.items()}
        rest = "".join(f", {name}={one.expression}" for name, one in given.items())
        return replace(
            self,
            model=wrapper(self.model, **{name: one.value for name, one in given.items()}),
            expression=f"{wrapper.__name__}({self.expression}{rest})",
            uses=(wrapper, *self.uses, *(used for one in given.values() for used in one.uses)),
        )

    @property
    def same_family(self) -> bool:
        return self.kind != OTHER_FAMILY

    @property
    def code(self) -> str:
        names = sorted({(_home(used), used.__name__) for used in self.uses})
        imports = [
            f"from {home} import {', '.join(name for _, name in group)}"
            for home, group in groupby(names, key=lambda pair: pair[0])
        ]
        needs = dict.fromkeys(f"# {used.needs}" for used in self.uses if hasattr(used, "needs"))
        return "\n".join([*imports, *[""] * bool(imports), *needs, f"better = {self.expression}"])


class Written(NamedTuple):
    """A parameter's value whose `repr` is not Python that builds it."""

    value: Any
    expression: str
    uses: tuple[Any, ...] = ()
    words: str = ""
    """For a description, where the expression is too long."""


def written(value: Any) -> Written:
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, Written) else Written(value, repr(value))


def _home(used: Any) -> str:
    """The shortest public module that offers it."""
    path = ["numpy"] if isinstance(used, np.ufunc) else used.__module__.split(".")
    homes = (".".join(path[: depth + 1]) for depth in range(min(1, len(path) - 1), len(path)))
    return next(home for home in homes if getattr(sys.modules[home], used.__name__, None) is used)


def typed(model: Any) -> tuple[str, tuple[Any, ...]]:
    """One of our own scikit-learn models as an expression, and the names that it uses."""
    if isinstance(model, Pipeline):
        steps = [typed(step) for _, step in model.steps]
        uses = (make_pipeline, *(used for _, names in steps for used in names))
        return f"make_pipeline({', '.join(text for text, _ in steps)})", uses
    inner = [type(value) for value in model.get_params().values() if hasattr(value, "fit")]
    with default_settings():
        return re.sub(r"\s+", " ", repr(model)), (type(model), *inner)
