"""Load a user's own object from `package.module:name`, `file.py:name` or a joblib file."""

from __future__ import annotations

import difflib
import importlib
import importlib.util
import sys
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from biasvar.cli.values import split_settings
from biasvar.errors import BiasvarError

SAVED = (".joblib", ".pkl", ".pickle")


def is_source(spec: str) -> bool:
    return ":" in spec or _is_file(spec)


def _is_file(place: str) -> bool:
    return place.lower().endswith((".py", *SAVED))


def file_of(spec: str) -> Path | None:
    """The file that `spec` may be read from, which no output may overwrite."""
    spec = split_settings(spec)[0]
    place = spec if _is_file(spec) else spec.rpartition(":")[0]
    return Path(place if _is_file(place) else place.replace(".", "/") + ".py") if place else None


class UsersCode(ExitStack):
    """While it is open, the user's code can import its neighbours, and workers have that code."""

    def load(self, spec: str) -> Any:
        place, _, name = (spec, "", "") if _is_file(spec) else spec.rpartition(":")
        if (is_file := _is_file(place)) and not Path(place).is_file():
            raise BiasvarError(f"There is no file {place!r}. Check the path.")
        with failing_as(spec), self._importing_from(Path(place).parent if is_file else Path()):
            if place.lower().endswith(SAVED):
                import joblib

                return joblib.load(place)
            module = _import_file(Path(place)) if is_file else importlib.import_module(place)
        return _attribute(module, place, name)

    @contextmanager
    def _importing_from(self, folder: Path) -> Iterator[None]:
        import cloudpickle

        folders = list(dict.fromkeys([folder.resolve(), Path.cwd()]))
        self.callback(setattr, sys, "path", sys.path)
        sys.path = [*sys.path, *(str(each) for each in folders if str(each) not in sys.path)]
        before, arguments = dict(sys.modules), sys.argv
        sys.argv = sys.argv[:1]  # a script that parses its own arguments must not see ours
        try:
            yield
        finally:
            sys.argv = arguments
            for name, module in list(sys.modules.items()):
                top = name.partition(".")[0]
                if before.get(top) is not sys.modules.get(top) and _home(top) in folders:
                    self.callback(sys.modules.pop, name, None)
                    if "." not in name:  # a worker elsewhere can't import it, so its code travels
                        cloudpickle.register_pickle_by_value(module)
                        self.callback(cloudpickle.unregister_pickle_by_value, module)


def _home(name: str) -> Path | None:
    """The folder that holds a module or package of Python source."""
    path = Path(getattr(sys.modules.get(name), "__file__", None) or "")
    return None if path.suffix != ".py" else path.parents[path.stem == "__init__"]


def _attribute(holder: Any, place: str, name: str) -> Any:
    for part in name.split("."):
        if not hasattr(holder, part):
            names = [n for n, value in vars(holder).items() if not isinstance(value, ModuleType)]
            public = [n for n in names if n[0] != "_"]
            near = difflib.get_close_matches(part, public) or public[-3:] or ["NAME"]
            cause = f"{place} has no {name!r}" if name else f"Say which object in {place} to use"
            raise BiasvarError(f"{cause}. Try {' or '.join(f'{place}:{n}' for n in near)}.")
        holder = getattr(holder, part)
    return holder


def _import_file(path: Path) -> ModuleType:
    name = path.stem
    # A file called xgboost.py must not take the library's place.
    rival = not name.isidentifier() or name == "__main__" or importlib.util.find_spec(name)
    if rival and getattr(rival, "origin", None) != str(path.resolve()):
        name = "_users_" + "".join(filter(str.isalnum, name))
    if getattr(sys.modules.get(name), "__file__", None) == str(path.resolve()):
        return sys.modules[name]  # several models, or a model and a world, from one file
    spec = importlib.util.spec_from_file_location(name, path.resolve())
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@contextmanager
def failing_as(spec: str) -> Iterator[None]:
    """Report a failure of the user's own code in a line, as bad input."""
    try:
        yield
    except BiasvarError:
        raise
    except (Exception, SystemExit) as error:
        file = file_of(spec) or Path()
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f" in line {f.lineno}" for f in frames if Path(f.filename).name == file.name]
        fix = (
            "Save it with joblib.dump, with the same libraries, and its classes in a module"
            if file.suffix.lower() in SAVED
            else "Check that it works in Python"
        )
        cause = f"{type(error).__name__}: {str(error).rstrip('.')}"
        raise BiasvarError(f"{spec} failed{''.join(lines[-1:])}: {cause}. {fix}.") from error
