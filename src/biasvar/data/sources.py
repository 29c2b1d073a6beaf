"""Whose code a module is: the user's own, which may be edited at any time, or an installed one."""

from __future__ import annotations

import os
import site
import sys
import sysconfig
import time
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


def has_changed(module: str, since: float) -> bool:
    """Whether the file of a module that has been imported was written or replaced after then."""
    try:
        status = os.stat(module_file(module) or "")  # noqa: PTH116
    except (OSError, TypeError):  # some have no file
        return False
    return max(status.st_mtime, status.st_ctime) > since


def process_start() -> float:
    """When this process began, so that no import is older. Only Linux tells; elsewhere, now."""
    if sys.platform != "linux" or not (status := Path("/proc/self/stat")).exists():
        return time.time()
    ticks = int(status.read_bytes().rpartition(b")")[2].split()[19]) + 1
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + ticks / os.sysconf("SC_CLK_TCK")


def is_installed(file: str) -> bool:
    return file.startswith(_HOMES) or "site-packages" in file


def is_own(module: str | None) -> bool:
    """Whether that is the user's script, notebook or module, rather than a library."""
    if module == "__main__" or module not in sys.modules:
        return True
    return (file := module_file(module)) is not None and not is_installed(file)
