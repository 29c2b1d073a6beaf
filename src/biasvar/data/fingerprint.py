"""Whether two models, or two tables, are the same: a hash of their pickles.

A pickle names a class without its code. So the user's own classes, functions and modules are
pickled whole, with the globals that they read. Equal things may rarely differ, but never the
reverse.
"""

from __future__ import annotations

import copy
import dis
import hashlib
import io
import sys
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache, cached_property
from itertools import pairwise
from types import ClassMethodDescriptorType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle
import joblib
import numpy as np

from biasvar.data.learner import Learner, final_step, unfitted_copy
from biasvar.data.sources import is_own

_STATELESS = (
    *(type(threading.Lock()), type(threading.RLock()), threading.local, io.TextIOWrapper),
    ClassMethodDescriptorType,
)
_CACHED_FUNCTION = type(cache(len))
_BOOKKEEPING = {
    *("__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__", "__dict__"),
    *("__weakref__", "__slotnames__", "__firstlineno__", "__warningregistry__", "_abc_impl"),
    "__doc__",  # that of a dataclass shows its sets in any order
}


class UnreadableError(Exception):
    """Something holds a state that can't be read, such as an open connection."""


class Fingerprint(cloudpickle.Pickler):
    """The `digest` of some things, which is the same in every process."""

    def __init__(self, *things: Any) -> None:
        total = hashlib.sha256()
        super().__init__(SimpleNamespace(write=total.update), protocol=5)
        self.modules: set[str] = set()
        """Those whose classes and functions the things hold."""
        self.names: set[str] = set()
        """What the user's code imports as it runs, and its strings, which may name a module."""
        try:
            self.dump(things)
        except Exception as error:  # an object's own hooks can raise anything
            raise UnreadableError(str(error)) from error
        self.digest = total.digest()

    def persistent_id(self, thing: Any) -> bytes | None:
        """What stands for a value whose pickle follows its address, its layout or its history."""
        if type(thing) is str:
            return b"text " + thing.encode(errors="surrogatepass")
        if type(thing) in (set, frozenset):
            members = [Fingerprint(member) for member in thing]
            self.modules.update(*(member.modules for member in members))
            self.names.update(*(member.names for member in members))
            return b"set " + b"".join(sorted(member.digest for member in members))
        if type(thing) in (np.ndarray, np.memmap) and not thing.dtype.hasobject:
            return b"array " + joblib.hash(np.asarray(thing, order="C"), "sha1").encode()
        return b"stateless" if isinstance(thing, _STATELESS) else None

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, CodeType):  # without its file and lines, which a notebook changes
            self.names.update(c for c in thing.co_consts if isinstance(c, str))
            self.names.update(
                step.argval for step in dis.get_instructions(thing) if step.opname == "IMPORT_NAME"
            )
            steps = thing.co_code, thing.co_exceptiontable, thing.co_consts, thing.co_names
            return _made_of(steps, thing.co_varnames, thing.co_argcount, thing.co_flags)
        if isinstance(thing, cached_property):
            return _made_of(thing.func)
        if (torch := sys.modules.get("torch")) and isinstance(thing, torch.Tensor):
            values = thing.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy()
            return _made_of(tuple(thing.shape), str(thing.dtype), thing.requires_grad, values)
        if isinstance(thing, ModuleType):
            self.modules.add(thing.__name__)
            return _made_of(thing.__name__, _members(thing) if is_own(thing.__name__) else None)
        if callable(thing) and isinstance(module := getattr(thing, "__module__", None), str):
            self.modules.add(module)
            return self._reduce_callable(thing, is_own(module))
        return NotImplemented

    def _reduce_callable(self, thing: Any, own: bool) -> Any:
        if own and isinstance(thing, FunctionType):
            # cloudpickle takes a function whole if it can't be found by its name, as a copy can't.
            twin = FunctionType(thing.__code__, _globals(thing), closure=thing.__closure__)
            vars(twin).update(vars(thing), defaults=(thing.__defaults__, thing.__kwdefaults__))
            return _made_of(thing.__code__, super().reducer_override(twin)[2])
        if isinstance(thing, _CACHED_FUNCTION):
            return _made_of(thing.__wrapped__)
        usual = super().reducer_override(thing)
        if isinstance(thing, type) and (own or usual is not NotImplemented):
            return _made_of(thing.__qualname__, type(thing), thing.__bases__, _members(thing))
        return usual


def _made_of(*parts: Any) -> tuple[Any, ...]:
    """For pickle, the state of a new object: unlike its arguments, that may lead back to it."""
    return object, (), parts


def _members(thing: type | ModuleType) -> dict[str, Any]:
    return {name: value for name, value in vars(thing).items() if name not in _BOOKKEEPING}


def _globals(function: FunctionType) -> dict[str, Any]:
    """Its globals. An own module that it uses only as `config.NAME` keeps just those names."""
    uses, narrowed = list(_global_uses(function.__code__)), dict(function.__globals__)
    for name in dict(uses):
        if type(module := narrowed.get(name)) is ModuleType and is_own(module.__name__):
            attributes = [attribute for used, attribute in uses if used == name]
            if all(attribute in vars(module) for attribute in attributes):
                narrowed[name] = part = ModuleType(module.__name__)
                vars(part).update({each: vars(module)[each] for each in attributes})
    return narrowed


def _global_uses(code: CodeType) -> Iterator[tuple[str, str]]:
    """Each name that may be a global, and the attribute that is read from it at once, or ""."""
    for step, after in pairwise(dis.get_instructions(code)):
        if "GLOBAL" in step.opname or step.opname == "LOAD_NAME":
            yield step.argval, after.argval if after.opname in ("LOAD_ATTR", "LOAD_METHOD") else ""
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _global_uses(inner)


def _identity(*things: Any) -> Hashable:
    """What can't be read equals nothing else."""
    try:
        return Fingerprint(*things).digest
    except UnreadableError:
        return object()


def same_model(a: Any, b: Any) -> bool:
    """Whether the two have one class and equal parameters. What they have learnt doesn't count."""
    return type(a) is type(b) and _identity(unfitted_copy(a)) == _identity(unfitted_copy(b))


def differing_only_in(
    parameter: Callable[[Any], str], learners: Iterable[tuple[int, Learner]]
) -> list[list[int]]:
    """Group numbered learners that are the same but for one `parameter` of their final step."""
    numbered, families = list(learners), dict[Hashable, list[int]]()
    if len(numbered) == 1:
        return [[numbered[0][0]]]
    for i, learner in numbered:
        last = final_step(rest := copy.deepcopy(learner.template))[1]
        setattr(last, parameter(last), None)
        families.setdefault(_identity(rest, learner.keep_seed), []).append(i)
    return list(families.values())
