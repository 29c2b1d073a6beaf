"""Ctrl-C during a study."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable
from typing import Any


class Interrupts:
    """Counts them, as scikit-learn's networks and skorch swallow one and return half trained."""

    def __init__(self) -> None:
        self.count = 0
        self.is_deferred = False
        """Whether the first one is only noted, because there is finished work to hand back."""
        self._is_listening = False

    def listen(self) -> None:
        """A handler of the caller's own stays in place."""
        self._is_listening = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )
        if self._is_listening:
            signal.signal(signal.SIGINT, self._hear)

    def close(self) -> None:
        if self._is_listening:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def _hear(self, *_: object) -> None:
        self.count += 1
        if self.count > 1 or not self.is_deferred:
            raise KeyboardInterrupt

    def check(self) -> None:
        if self.count:
            raise KeyboardInterrupt

    def run(self, function: Callable[..., None], *arguments: Any) -> None:
        """Ctrl-C ends the call at once. A deferred one goes no further, but ends later calls."""
        was_deferred = self.is_deferred
        try:
            try:
                self.is_deferred = False
                self.check()
                function(*arguments)
            finally:
                self.is_deferred = was_deferred
        except KeyboardInterrupt:
            if self.count > 1 or not was_deferred:
                raise
            self.count = 1
