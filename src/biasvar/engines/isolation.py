"""What surrounds every fit, wherever it runs: one thread, its own seed, and recorded warnings."""

from __future__ import annotations

import random
import re
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any, NamedTuple

import numpy as np
from joblib import parallel_config
from sklearn import config_context
from threadpoolctl import ThreadpoolController

_NOT_FOR_USERS = (DeprecationWarning, FutureWarning, ResourceWarning)
# Later sentences such as "Duality gap: 17.2" would make one warning into one for each fit.
_FIGURES = re.compile(r"\. [^.]*\d\.\d.*")


class Finished(NamedTuple):
    result: Any
    warnings: list[str]
    seconds: float


class _SharedSettings:
    """What all of a process's threads share. The first one in sets it; the last out restores it."""

    def __init__(self, set_up: Callable[[ExitStack], None]) -> None:
        self.set_up, self.users, self.lock, self.undo = set_up, 0, threading.Lock(), ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if not self.users:
                self.set_up(self.undo)
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self.undo.close()


def _limit_threads(undo: ExitStack) -> None:
    undo.enter_context(_thread_pools(len(sys.modules))["blas"].limit(limits=1))
    if torch := sys.modules.get("torch"):
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)


def _record_warnings(undo: ExitStack) -> None:
    def record(message: Any, category: type[Warning], *where: Any, **more: Any) -> None:
        heard, lines = getattr(_THREAD, "heard", None), str(message).strip().splitlines()
        if heard is None:  # from one of the caller's other threads
            show(message, category, *where, **more)
        elif lines and not issubclass(category, _NOT_FOR_USERS):
            heard[f"{category.__name__}: {_FIGURES.sub('.', lines[0])}"] = None

    undo.enter_context(warnings.catch_warnings(action="always"))
    show, warnings.showwarning = warnings.showwarning, record


ONE_THREAD, _RECORDING = _SharedSettings(_limit_threads), _SharedSettings(_record_warnings)
_THREAD, _GENERATORS = threading.local(), threading.RLock()


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> dict[str, ThreadpoolController]:
    """The search takes 10 ms, so it is repeated only when more `modules` have been imported."""
    pools = ThreadpoolController()
    return {api: pools.select(user_api=api) for api in ("blas", "openmp")}


def observe(
    config: dict[str, Any], function: Callable[..., Any], *arguments: Any, one_core: bool = True
) -> Finished:
    """Call the function under the caller's scikit-learn `config`."""
    with ExitStack() as stack:
        stack.enter_context(_RECORDING)
        if one_core:
            stack.enter_context(ONE_THREAD)
            stack.enter_context(_thread_pools(len(sys.modules))["openmp"].limit(limits=1))
            stack.enter_context(parallel_config("sequential"))
        stack.enter_context(config_context(**config))
        stack.enter_context(np.errstate(all="warn", under="ignore"))  # as in a new process
        stack.callback(setattr, _THREAD, "heard", getattr(_THREAD, "heard", None))
        _THREAD.heard = heard = dict[str, None]()
        start = time.perf_counter()
        return Finished(function(*arguments), list(heard), time.perf_counter() - start)


def torch_floats() -> str:
    """The name of torch's default dtype, without importing torch."""
    torch = sys.modules.get("torch")
    return str(torch.get_default_dtype()).removeprefix("torch.") if torch else "float32"


def with_torch_floats(name: str, function: Callable[..., Finished], *arguments: Any) -> Finished:
    """Call it under the caller's default dtype, also where the model imports torch only later."""
    with _GENERATORS, ExitStack() as undo:  # a process's threads share this too
        if name != torch_floats():
            import torch

            undo.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(getattr(torch, name))
            return function(*arguments)
    return function(*arguments)


@contextmanager
def global_seed(seed: int) -> Iterator[None]:
    """Seed the generators that models without a `random_state` use, then put them back.

    A process's threads share those, and the ones inside libsvm and liblinear. So fits take turns.
    """
    with _GENERATORS, ExitStack() as undo:
        _keep_generators(undo)
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            undo.callback(torch.set_rng_state, torch.get_rng_state())
            torch.default_generator.manual_seed(seed)
        else:
            sys.meta_path.insert(0, finder := _LateTorch(seed))
            undo.callback(sys.meta_path.remove, finder)
        yield


class _LateTorch(NamedTuple):
    """Seeds torch as a fit imports it, so that the fit goes as it would with torch loaded."""

    seed: int

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name) if name == "torch" else None
        if spec and spec.loader:
            spec.loader.exec_module = partial(self._load, spec.loader.exec_module)
        return spec

    def _load(self, load: Callable[[Any], None], torch: Any) -> None:
        with ExitStack() as undo:
            _keep_generators(undo)
            load(torch)
        torch.default_generator.manual_seed(self.seed)


def _keep_generators(undo: ExitStack) -> None:
    undo.callback(random.setstate, random.getstate())
    undo.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
