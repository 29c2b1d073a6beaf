"""Python that builds what the command line named, so that a remedy's code runs as it stands."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path

from biasvar.cli.options import Format
from biasvar.cli.sources import SAVED
from biasvar.data.sources import is_own
from biasvar.models.code import Line, Written, enclosed, program, written
from biasvar.results.diagnosis import Remedy


def loaded(spec: str, value: object) -> Written:
    """The user's own object, by where it is."""
    if spec.lower().endswith(SAVED):
        return Written(value, f"joblib.load({spec!r})", (Line("import joblib"),))
    place, _, name = spec.rpartition(":")
    lines, path = [f"import {place}"], Path(place)
    if place.lower().endswith(".py"):
        rival = not path.stem.isidentifier() or find_spec(path.stem)
        if rival and getattr(rival, "origin", None) != str(path.resolve()):
            first, dot, rest = name.partition(".")
            found = f"runpy.run_path({place!r})[{first!r}]{dot}{rest}"
            return Written(value, found, (Line("import runpy"),))
        place, lines = path.stem, [f"import {path.stem}"]
    folder = str(path.parent) if path.suffix.lower() == ".py" else "."
    reach = ["import sys", f"sys.path.append({folder!r})"] * is_own(place)
    return Written(value, f"{place}.{name}", tuple(map(Line, (*reach, *lines))))


def standing_alone(remedy: Remedy, model: Written, ideas: Mapping[str, Written]) -> Remedy:
    """With the models that its code names built in front."""
    names = {node.id for node in ast.walk(ast.parse(remedy.code)) if isinstance(node, ast.Name)}
    used = {name: one for name, one in ideas.items() if repr(name) in remedy.code}
    entries = [f"{name!r}: {one.expression}" for name, one in used.items()]
    uses = tuple(each for one in used.values() for each in one.uses)
    # The model goes last, since an idea may come from a module named `model`.
    known = {"remedies": Written(None, enclosed("{", entries, "}"), uses), "model": model}
    blocks = [program(one, name) for name, one in known.items() if name in names]
    return replace(remedy, code="\n\n".join([*blocks, remedy.code]))


def reading(
    path: Path,
    form: Format,
    unread: list[str],
    roles: Mapping[str, str],
    apart: list[str],
    y_type: str | None,
) -> str:
    """X, y and the other columns as a study got them, but with all of the rows."""
    options = {name: value for name, value in asdict(form).items() if value}
    options |= {"header": False} if options.pop("no_header", False) else {}
    options |= {"drop": unread} if unread else {}
    typed = [
        repr(str(path)),
        *(f"{name}={written(value).expression}" for name, value in options.items()),
    ]
    known = f".frame.dropna(subset=[{roles['y']!r}])"
    ordered = f".sort_values({roles['time']!r}, kind='stable')" if "time" in roles else ""
    return "\n".join(
        [
            "from biasvar.data.tables import read_table",
            "",
            f"table = {enclosed('read_table(', typed, ')')}{known}{ordered}",
            f"X = table.drop(columns={apart!r})",
            *(f"{role} = table[{name!r}]" for role, name in roles.items()),
            *[f"y = y.astype({y_type!r})"] * (y_type is not None),
        ]
    )
