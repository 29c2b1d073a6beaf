"""Start, keep and end the executors of worker processes.

This imports no scikit-learn, so that workers can be started before their caller has loaded it.
"""

from __future__ import annotations

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from multiprocessing import resource_tracker

from joblib.externals.loky import ProcessPoolExecutor

IDLE_SECONDS = 300  # as joblib's own workers
THREAD_LIMITS = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}

# Their parent's id, which a fork changes, their number, and the path that they import from.
Key = tuple[int, int, tuple[str, ...]]
_idle: dict[Key, ProcessPoolExecutor] = {}  # one at most
_expiries: list[threading.Timer] = []
_ended: list[object] = []


def key_for(size: int) -> Key:
    return os.getpid(), size, tuple(sys.path)


def executor_for(key: Key) -> ProcessPoolExecutor:
    """One that waits, or else a new one."""
    return _idle.pop(key, None) or launch(key[1])


def start_early(size: int) -> None:
    """For a study that is sure to need them."""
    keep(key := key_for(size), executor_for(key))


def _load(parent: int) -> None:
    gc.disable()  # it would search the libraries again and again as they load
    import_module("biasvar.engines.processes").start_worker(parent)
    gc.freeze()
    gc.enable()


def launch(size: int) -> ProcessPoolExecutor:
    executor = ProcessPoolExecutor(
        size, initializer=_load, initargs=(os.getpid(),), env=THREAD_LIMITS
    )

    if os.name == "posix":
        resource_tracker.ensure_running()  # its start would unblock the signal
    start_deaf("SIGINT", executor.submit, int)  # so Ctrl-C prints nothing while workers load
    _stop_idle_at_exit(os.getpid())
    return executor


def start_deaf(name: str, start: Callable[..., object], *arguments: object) -> None:
    """Call it in a thread that blocks that signal, as the processes that it starts then do."""

    def call() -> None:
        if os.name == "posix":
            signal.pthread_sigmask(signal.SIG_BLOCK, {getattr(signal, name)})
        start(*arguments)

    with ThreadPoolExecutor(1) as thread:
        thread.submit(call).result()


def keep(key: Key, executor: ProcessPoolExecutor) -> None:
    stop_idle()
    _idle[key], expiry = executor, threading.Timer(IDLE_SECONDS, stop_idle)
    expiry.daemon = True
    _expiries.append(expiry)
    expiry.start()


def stop_idle() -> None:
    """End the workers that wait for another study."""
    while _expiries:
        _expiries.pop().cancel()
    for key in list(_idle):
        if (executor := _idle.pop(key, None)) and key[0] == os.getpid():
            end(executor)


def end(executor: ProcessPoolExecutor) -> None:
    """Its queue is kept until the next one ends.

    Otherwise a daemon thread frees the queue's semaphores, and an exit that cuts that short makes
    the tracker warn of a leak.
    """
    _ended[:] = [getattr(executor, "_call_queue", None)]
    executor.shutdown(kill_workers=True)


@cache
def _stop_idle_at_exit(process: int) -> None:
    """Once in each `process`. loky waits for its workers before `atexit` hooks are called."""
    threading._register_atexit(stop_idle)  # type: ignore[attr-defined]
