"""A digest of the files that a model's code may come from, whether or not they are imported yet."""

from __future__ import annotations

import ast
import hashlib
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.machinery import all_suffixes
from importlib.util import find_spec
from pathlib import Path
from uuid import uuid4

from biasvar.data.sources import has_changed, is_installed, module_file, process_start

_STARTED = process_start()
_MARKS: dict[int, tuple[object, bytes]] = {}  # each holds its spec, so that the id stays its own


class Packages:
    """Reads each file once, so it serves one study."""

    def __init__(self) -> None:
        self._read, self._imports = cache(self._read_package), cache(_imports)
        self.changed: set[str] = set()
        """The packages whose code in memory may be older than their files."""

    def digest(self, modules: Iterable[str], names: Iterable[str]) -> bytes:
        """Of the whole package of each module, of those that it imports, and of any in `names`.

        The imports of the user's own packages are followed in turn, but not those of libraries.
        """
        modules = set(modules) - {"__main__"}
        waiting, digests = {*modules, *names}, dict[str, bytes]()
        waiting.update(*(self._imports(Path(f)) for f in map(module_file, modules) if f))
        while waiting:
            if (package := waiting.pop().split(".")[0]) not in digests:
                digests[package], imports = self._read(package)
                waiting |= imports
        imported = sorted(name for name in list(sys.modules) if digests.get(name.split(".")[0]))
        changed = {name.split(".")[0] for name in imported if has_changed(name, since=_STARTED)}
        self.changed |= changed
        marks = map(_mark, imported if changed else ())
        return b"".join([*(digests[package] for package in sorted(digests)), *marks])

    def _read_package(self, package: str) -> tuple[bytes, set[str]]:
        files = _files(package)
        own = (self._imports(file) for file in files if not is_installed(str(file)))
        total = hashlib.sha256(b"".join(map(_digest, files)))
        return total.digest() if files else b"", set().union(*own)


def _mark(module: str) -> bytes:
    """What no other process has, nor this one after a reload, which makes a new spec."""
    spec = getattr(sys.modules.get(module), "__dict__", {}).get("__spec__")
    return _MARKS.setdefault(id(spec), (spec, uuid4().bytes))[1]


def _files(package: str) -> list[Path]:
    spec = None
    if package.isidentifier() and package != "__main__":
        with suppress(ImportError, ValueError):  # a module that was made by hand has no spec
            spec = find_spec(package)
    if spec is None or (package in sys.stdlib_module_names and is_installed(spec.origin or "")):
        return []
    folders = spec.submodule_search_locations or ()
    files = [f for folder in folders for f in Path(folder).rglob("*")] or [Path(spec.origin or "")]
    code = tuple(set(all_suffixes()) - {".pyc"})
    return sorted(file for file in files if file.name.endswith(code) and file.is_file())


def _digest(file: Path) -> bytes:
    """A library's file counts by its size and its time: reading them all would take seconds."""
    status = file.stat()
    stamp = b"%d %d" % (status.st_size, status.st_mtime_ns)
    return hashlib.sha256(stamp if is_installed(str(file)) else file.read_bytes()).digest()


def _imports(file: Path) -> set[str]:
    """The modules that it imports anywhere. A relative import stays within its package."""
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes() if file.suffix == ".py" else "")))
    except (OSError, SyntaxError, ValueError):
        return set()
    plain = {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}
    return plain | {n.module or "" for n in nodes if isinstance(n, ast.ImportFrom) and not n.level}
