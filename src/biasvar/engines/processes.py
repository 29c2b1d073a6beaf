"""Worker processes on this machine: joblib's loky executor, but not the one that joblib shares.

That one keeps a model's old code after an edit, and can't be stopped without harm to its other
users. Workers are new interpreters, never forks. They take over a second to load scikit-learn,
so they wait a while for the next study.

- Inside a process of `multiprocessing` or joblib they end with the study, and a daemonic one, as in
  `multiprocessing.Pool`, starts none.
- A model that is edited never runs its old code. Workers are replaced if they have imported one of
  the user's own modules, or a library whose files have changed since, and when `sys.path` changes.
- X is written once to a temporary file, which is removed even if the user's program is killed.
  Except on Windows, the workers share one copy of its arrays.
- The workers of the user's own joblib calls are left alone.
"""

from __future__ import annotations

import importlib
import math
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Iterable
from concurrent.futures import BrokenExecutor, Future, wait
from multiprocessing import parent_process
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from uuid import uuid4

import cloudpickle
from joblib.externals.loky import ProcessPoolExecutor, process_executor
from joblib.externals.loky.backend import resource_tracker as loky_tracker

from biasvar.data.dataset import Dataset
from biasvar.data.sources import has_changed, is_installed, module_file
from biasvar.engines.executors import THREAD_LIMITS, end, executor_for, keep, key_for, start_deaf
from biasvar.engines.isolation import Finished, torch_floats, with_torch_floats
from biasvar.engines.parcels import Task, UnsentError, read_data, sending, write_data

WAKE_SECONDS = 0.03  # in which workers that have loaded answer
ROW_SECONDS = 1e-6  # more for each row: a fit in the calling thread takes as long, and its memory


class Processes:
    """The processes that one study has to itself, from its first task until `close`."""

    deaths = (BrokenExecutor,)

    def __init__(self, size: int) -> None:
        self.size, self._key = size, key_for(size)
        self.most_running = 2 * size  # that keeps all busy; more would be copies held in memory
        self._executor: ProcessPoolExecutor | None = None
        self._greeting: Future | None = None
        self._folder: TemporaryDirectory | None = None
        self._sent: tuple[Dataset, _Setting] | None = None

    def greet(self, data: Dataset, task: Task) -> Future:
        """Have workers import what the task needs. Wait a moment, unless they are still loading."""
        are_loading = self._greeting and not self._greeting.done()
        self._greeting, *_ = [self.submit(data, task, runs=False) for _ in range(self.size)]
        wait([self._greeting], 0 if are_loading else WAKE_SECONDS + ROW_SECONDS * data.n)
        return self._greeting

    def submit(self, data: Dataset, task: Task, *, runs: bool = True) -> Future:
        try:
            with sending():
                parcel, setting = cloudpickle.dumps(task), self._setting(data)
                self._executor = self._executor or executor_for(self._key)
            return self._executor.submit(_work, setting, parcel, runs)
        except (UnsentError, BrokenExecutor) as error:
            failed: Future = Future()
            failed.set_exception(error)
            return failed

    def _setting(self, data: Dataset) -> _Setting:
        """The data is written once, and each worker reads it once."""
        if self._sent is None or self._sent[0] is not data:
            if not self._folder:
                self._folder = TemporaryDirectory(ignore_cleanup_errors=True)
                # The tracker removes it after `kill -9`, SIGTERM, or a terminal that is closed.
                start_deaf("SIGHUP", loky_tracker.register, self._folder.name, "folder")
            write_data(data, file := Path(self._folder.name, uuid4().hex))
            if self._sent:
                self._sent[1].file.unlink()
            floats = torch_floats()
            self._sent = data, _Setting(file, Path.cwd(), list(sys.path), dict(os.environ), floats)
        return self._sent[1]

    def begun(self, tickets: Iterable[str]) -> list[str]:
        folder = self._folder
        return [ticket for ticket in tickets if folder and Path(folder.name, ticket).exists()]

    def stop(self) -> None:
        if executor := self._executor:
            self._executor = None
            end(executor)

    def close(self) -> None:
        if parent_process():  # such a process waits for its children before any exit hook runs
            self.stop()
        if self._executor:
            keep(self._key, self._executor)
        if self._folder:
            self._folder.cleanup()
            loky_tracker.unregister(self._folder.name, "folder")
        self._executor = self._folder = self._sent = None


class _Setting(NamedTuple):
    """The file that holds a study's data, and what its caller may have changed since the last."""

    file: Path
    directory: Path
    path: list[str]
    environment: dict[str, str]
    torch_floats: str


class _Worker:
    """What a worker process holds."""

    def __init__(self) -> None:
        self.born, self.first_modules = time.time(), set(sys.modules)
        self.study: Path | None = None
        self.data: dict[Path, Dataset] = {}

    def load(self, setting: _Setting) -> Dataset:
        if setting.file.parent != self.study:
            if self.study and self._may_be_stale():
                os._exit(0)  # the scheduler starts new workers, as after any death
            self.study, sys.path[:] = setting.file.parent, setting.path
            os.chdir(setting.directory)
            os.environ.clear()
            os.environ.update(setting.environment | THREAD_LIMITS)
            importlib.invalidate_caches()
        if (data := self.data.get(setting.file)) is None:
            self.data = {}  # frees the old before the new is read
            self.data = {setting.file: (data := read_data(setting.file))}
        return data

    def _may_be_stale(self) -> bool:
        """Whether it has imported a module of the user's own, or one that has changed since."""
        for name in list(sys.modules):
            # A module with no real file, such as `torch.ops`, never counts as changed.
            is_library = name in self.first_modules or is_installed(str(module_file(name)))
            if has_changed(name, since=self.born if is_library else -math.inf):
                return True
        return False

    def watch(self, parent: int) -> None:
        """Forget a finished study's data, and end with the caller, even after `kill -9`."""
        while os.getppid() == parent:
            time.sleep(0.5)
            for file in list(self.data):
                if not file.exists():
                    self.data.pop(file, None)
        os._exit(0)


_WORKER = _Worker()


def start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller decides what Ctrl-C means
    os.dup2(2, 1)  # standard output may be the caller's JSON
    # loky would take a large X, or the import of torch, for a leak: restart the worker, and warn.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    # On Windows the parent may be a launcher, and its id outlives it.
    parent = parent if os.name == "posix" else os.getppid()
    threading.Thread(target=_WORKER.watch, args=(parent,), daemon=True).start()


def _work(setting: _Setting, parcel: bytes, runs: bool) -> Finished | None:
    with sending():
        data, task = _WORKER.load(setting), pickle.loads(parcel)
        if task.ticket:
            setting.file.with_name(task.ticket).touch()
    return with_torch_floats(setting.torch_floats, task.run, data) if runs else None
