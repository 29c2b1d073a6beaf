"""Whose code a module is: the user's own, which may be edited at any time, or an installed one."""

from __future__ import annotations

import site
import sys
import sysconfig
from pathlib import Path

_HOMES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib")),
    *site.getsitepackages(),
    site.getusersitepackages(),
    str(Path(__file__).parents[1]),  # biasvar itself, wherever it lies
)


def module_file(name: str | None) -> str | None:
    """The file of a module that has been imported. Asking doesn't wake one that loads lazily."""
    return getattr(sys.modules.get(name or ""), "__dict__", {}).get("__file__")


def is_installed(file: str) -> bool:
    return file.startswith(_HOMES) or "site-packages" in file


def is_own(module: str | None) -> bool:
    """Whether that is the user's script, notebook or module, rather than a library."""
    if module == "__main__" or module not in sys.modules:
        return True
    return (file := module_file(module)) is not None and not is_installed(file)
