"""Stop Python code that runs past its time, in the thread where it runs.

- In a worker, any hang is stopped and a crash is survived.
- In the main thread, a loop in Python is stopped, and so is a sleep or a wait, except on Windows.
- In another thread, only a loop in Python is stopped. A crash in either thread ends the program.
- In a Dask worker, a loop in Python is stopped. Any other hang is left behind, but holds that
  worker. A crash is survived while a worker is left.
"""

from __future__ import annotations

import ctypes
import math
import signal
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

TICK = 0.2  # seconds between looks at the clock


class Overdue(BaseException):
    """No `Exception`, so that neither a model nor a search takes it for an error of its own."""


class Stopwatch:
    """Read it every `TICK`. It leaves out a longer pause: Ctrl-Z, or a laptop's sleep."""

    def __init__(self) -> None:
        self._seconds, self._last = 0.0, time.monotonic()

    def read(self) -> float:
        last, self._last = self._last, time.monotonic()
        self._seconds += min(self._last - last, 5 * TICK)
        return self._seconds


def within(seconds: float, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call the function, and raise `Overdue` inside it once those seconds have passed.

    A signal also ends a sleep or a wait, but only the main thread gets one, and not on Windows.
    Nothing reaches compiled code before it returns.
    """
    if seconds == math.inf:
        return function(*arguments)
    thread, over, stopwatch = threading.get_ident(), threading.Event(), Stopwatch()
    is_running, is_late = True, False

    def ring(*_: object) -> None:
        if is_running and is_late:
            raise Overdue

    def watch() -> None:
        nonlocal is_late
        while not over.wait(TICK):  # again and again, as a bare `except` swallows one
            if is_running and (is_late := stopwatch.read() > seconds):
                interrupt()

    with ExitStack() as undo:
        interrupt: Callable[[], Any]
        if _hears_signals():
            undo.callback(signal.signal, signal.SIGURG, signal.signal(signal.SIGURG, ring))
            interrupt = partial(signal.pthread_kill, thread, signal.SIGURG)
        else:
            raise_in = ctypes.pythonapi.PyThreadState_SetAsyncExc
            interrupt = partial(raise_in, ctypes.c_ulong(thread), ctypes.py_object(Overdue))
        (watcher := threading.Thread(target=watch, daemon=True)).start()
        undo.callback(watcher.join)
        undo.callback(over.set)
        try:
            return function(*arguments)
        finally:
            is_running = False


def _hears_signals() -> bool:
    """SIGURG, since programs use SIGALRM for themselves. A handler set in C can't be put back."""
    return (
        hasattr(signal, "SIGURG")
        and threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGURG) is not None
    )
