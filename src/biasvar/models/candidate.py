"""A change that may help, before it is measured."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from keyword import iskeyword
from typing import Any

from biasvar.data.fingerprint import Fingerprint, UnreadableError
from biasvar.data.libraries import parts
from biasvar.data.recipe import Recipe
from biasvar.models.code import Written, enclosed, program, written
from biasvar.models.parameters import with_parameters

UNCHANGED, OTHER_FAMILY, TUNED, GIVEN = "unchanged", "other_family", "tuned", "given"
OWN = "your model"
STIFFER, LOOSER = ("regularize", "dropout"), ("add_capacity", "train_longer")
MOST_TYPED = 8  # parameters of several parts, in a description


@dataclass(frozen=True)
class Candidate:
    kind: str
    """A `Remedy`'s kind, for a change to the user's model. `UNCHANGED` is that model itself. The
    remedy that an `OTHER_FAMILY` or a `TUNED` becomes takes its kind from what it cures."""
    description: str
    model: Any
    expression: str
    """Python that builds it from `model`, the user's."""
    uses: tuple[Any, ...] = ()
    """The classes, functions and definitions that the expression names."""
    family: str = OWN
    """Its name among the members of a blend."""
    base: Candidate | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Where it is `base` with some parameters set: those, by their full names."""
    trainings: int = 1
    """Of the user's model, in one fit of this."""

    @classmethod
    def of(cls, kind: str, description: str, model: Written, family: str = OWN) -> Candidate:
        return cls(kind, description, model.value, model.expression, model.uses, family)

    @property
    def written(self) -> Written:
        return Written(self.model, self.expression, self.uses)

    def inside(self, wrapper: Any, **keywords: Any) -> Candidate:
        """As the first argument of that class."""
        model = Written.call(wrapper, self.written, **keywords)
        return Candidate.of(self.kind, self.description, model, self.family)

    def with_settings(self, settings: Mapping[str, Any]) -> Candidate:
        """With those parameters set, beside any that it has set already."""
        base, settings = self.base or self, {**self.settings, **settings}
        given = {name: written(value) for name, value in settings.items()}
        if all(name.isidentifier() and not iskeyword(name) for name in given):
            keywords = [f"{name}={w.expression}" for name, w in given.items()]
        else:
            keywords = ["**{" + ", ".join(f"{n!r}: {w.expression}" for n, w in given.items()) + "}"]
        return replace(
            self,
            model=with_parameters(base.model, {name: w.value for name, w in given.items()}),
            expression=base.expression + enclosed(".set_params(", keywords, ")"),
            uses=(*base.uses, *(used for w in given.values() for used in w.uses)),
            base=base,
            settings=settings,
        )

    @property
    def same_family(self) -> bool:
        return self.kind != OTHER_FAMILY

    @property
    def is_change(self) -> bool:
        """Whether it is the user's model or made from it, and so neither a rival nor their idea."""
        return self.kind not in (OTHER_FAMILY, GIVEN)

    @property
    def code(self) -> str:
        return program(self.written)

    @cached_property
    def needs_biasvar(self) -> bool:
        """Whether its pickle names this package."""
        if any(isinstance(part, Recipe) for part in parts(self.model)):
            return not isinstance(self.model, Recipe)  # whose settings are for the user's own code
        try:
            modules = Fingerprint(self.model).modules
        except UnreadableError:
            modules = {type(part).__module__ for part in parts(self.model, frozen=True)}
        return any(module.split(".")[0] == "biasvar" for module in modules)


def in_words(settings: Mapping[str, Any]) -> str:
    """As one would type them, each under as much of its name as tells it from the others."""
    paths = [name.split("__") for name in settings]
    ends, owners = [path[-1] for path in paths], dict.fromkeys(p[0] for p in paths if p[1:])
    if len(paths) > MOST_TYPED and len(owners) > 1:
        return f"{len(paths)} parameters of {', '.join(owners)}, as its code shows"
    names = (path[-1] if len(set(ends)) == len(ends) else "__".join(path) for path in paths)
    values = (one.words or one.expression for one in map(written, settings.values()))
    return ", ".join(f"{name}={value}" for name, value in zip(names, values, strict=True))
