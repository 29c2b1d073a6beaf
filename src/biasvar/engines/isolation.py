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
from functools import lru_cache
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

    def __init__(self) -> None:
        self.users, self.lock, self.undo = 0, threading.Lock(), ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if not self.users:
                self.undo.enter_context(_thread_pools(len(sys.modules))["blas"].limit(limits=1))
                if torch := sys.modules.get("torch"):
                    self.undo.callback(torch.set_num_threads, torch.get_num_threads())
                    torch.set_num_threads(1)
                self.undo.enter_context(warnings.catch_warnings(action="always"))
                self.show, warnings.showwarning = warnings.showwarning, self._record
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self.undo.close()

    def _record(self, message: Any, category: type[Warning], *where: Any, **more: Any) -> None:
        heard, lines = getattr(_THREAD, "heard", None), str(message).strip().splitlines()
        if heard is None:  # from one of the caller's other threads
            self.show(message, category, *where, **more)
        elif lines and not issubclass(category, _NOT_FOR_USERS):
            heard[f"{category.__name__}: {_FIGURES.sub('.', lines[0])}"] = None


SHARED_SETTINGS, _THREAD, _GENERATORS = _SharedSettings(), threading.local(), threading.RLock()


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> dict[str, ThreadpoolController]:
    """The search takes 10 ms, so it is repeated only when more `modules` have been imported."""
    pools = ThreadpoolController()
    return {api: pools.select(user_api=api) for api in ("blas", "openmp")}


def observe(config: dict[str, Any], function: Callable[..., Any], *arguments: Any) -> Finished:
    """Call the function on one core, under the caller's scikit-learn `config`."""
    with ExitStack() as stack:
        stack.enter_context(SHARED_SETTINGS)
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
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            undo.callback(torch.set_rng_state, torch.get_rng_state())
            torch.default_generator.manual_seed(seed)
        yield
