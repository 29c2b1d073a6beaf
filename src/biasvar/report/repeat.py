"""The command or the call that repeats a run, as it was or with its leaks corrected."""

from __future__ import annotations

import re
import shlex
from ast import literal_eval
from collections.abc import Sequence

from biasvar.report import words
from biasvar.report.view import call_of, view_of
from biasvar.results.base import Leak, Result

IMPORTS = {
    "np.": "import numpy as np",
    "_safe_indexing(": "from sklearn.utils import _safe_indexing",
}


def repeated(result: Result, leaks: Sequence[Leak] = ()) -> str:
    if result.run.command is None:
        return _python(result, leaks)
    flags, command = [flag for leak in leaks for flag in leak.flags], result.run.command
    if any(flag.startswith("--time") for flag in flags):  # which makes its own folds
        command = re.sub(r" --folds[ =]\d+", "", command)
    return words.inert_code(f"{command} {shlex.join(flags)}".rstrip())


def _python(result: Result, leaks: Sequence[Leak]) -> str:
    """The user's own objects go by their usual names."""
    run, call, on_world = result.run, call_of(result.run.study), "world" in result.run.options
    first, *rest = call.inputs[:1] if on_world else call.inputs
    keywords = run.options | {name: own for leak in leaks for name, own in leak.keywords.items()}
    keywords = {name: own for name, own in keywords.items() if (name, own) != ("cv", "None")}
    keywords |= {"seed": str(run.seed)} if call.seeded else {}
    described = {"model": run.model}
    if keywords.get("scoring", "").startswith("make_scorer("):  # its text is no code
        described["scoring"], keywords["scoring"] = keywords["scoring"], "scoring"
    for name in ("horizon", "gap", "cv"):
        if keywords.get(name, name) != name and not _is_literal(keywords[name]):
            described[name], keywords[name] = keywords[name], name
    arguments = [first, *view_of(result).varied(result), *rest, *map("=".join, keywords.items())]
    code = [line for leak in leaks for line in leak.code]
    lines = [line for name, line in IMPORTS.items() if any(name in one for one in code)]
    lines += [f"from {call.module} import {run.study}{', worlds' * on_world}", ""] * (not call.of)
    lines += code or [f"# {name}: {words.inert(text)}" for name, text in described.items() if text]
    lines += [f"result = {call.of or run.study}({', '.join(arguments)})"]
    return words.inert_code("\n".join(lines))


def _is_literal(text: str) -> bool:
    try:
        literal_eval(text)
    except (ValueError, SyntaxError):
        return False
    return True
