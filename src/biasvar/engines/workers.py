"""The scheduler: tasks run in the calling thread until a pool of workers is ready, then there.

The numbers never depend on where a task runs.
"""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from functools import partial
from multiprocessing import current_process
from threading import Event, Lock, Thread
from typing import Any, TypeVar

from joblib import cpu_count, effective_n_jobs
from sklearn import get_config

from biasvar.data.dataset import Dataset
from biasvar.engines.cluster import Cluster
from biasvar.engines.isolation import Finished, observe
from biasvar.engines.parcels import Task, UnsentError
from biasvar.engines.processes import Processes
from biasvar.errors import BiasvarError

T = TypeVar("T")

# Seconds of the user's own code that a study runs alone, as its workers serve no later study.
OWN_CODE_PATIENCE = 1.0
LONG_TASK = 0.5  # seconds, after which a task shows that the others are worth waiting for workers
THREAD_CELLS = 20_000  # work on smaller arrays is mostly Python, for which threads take turns
MOST_DEATHS = 3  # of workers in a row, with no task finished between


class Workers:
    """A study's cores. Every task runs on one thread, so none is oversubscribed."""

    def __init__(self, n_jobs: int) -> None:
        cluster = None if n_jobs == 1 else Cluster.active()
        if not cluster and current_process().daemon:  # which may have no children
            n_jobs = 1
        self.cores = cpu_count() if cluster else effective_n_jobs(n_jobs)
        """On this machine."""
        self._pool = cluster or (Processes(self.cores) if self.cores > 1 else None)
        self._patience = OWN_CODE_PATIENCE
        self.warnings: dict[str, None] = {}
        """What the tasks warned of, each once."""

    def close(self) -> None:
        if self._pool:
            self._pool.close()

    def here(self, function: Callable[..., Any], *arguments: Any) -> Finished:
        """Run one task in the calling thread."""
        return self._noted(observe(get_config(), function, *arguments))

    def each(
        self, function: Callable[[Any], T], items: Sequence[Any], *, cells: int = THREAD_CELLS
    ) -> Generator[T]:
        """`function` of each item, in order, in threads: for work on arrays of about `cells`."""
        if cells < THREAD_CELLS:
            yield from self.here(list, map(function, items)).result
            return
        if min(self.cores, len(items)) < 2:
            yield from (self.here(function, item).result for item in items)
            return
        threads = ThreadPoolExecutor(self.cores)  # joblib would add 10 ms: more than many take
        try:
            for finished in threads.map(partial(observe, get_config(), function), items):
                yield self._noted(finished).result
        finally:
            threads.shutdown(cancel_futures=True)

    def map(
        self,
        function: Callable[..., Any],
        data: Dataset,
        arguments: Sequence[tuple[Any, ...]],
        sizes: Sequence[float],
        *,
        own_code: bool = False,
    ) -> Generator[tuple[int, Finished]]:
        """Yield each position i and the call `function(data, *arguments[i])`, as they finish.

        `sizes` are their rough relative costs. `own_code` says that they run the user's classes.
        """
        config = get_config()
        tasks = [Task(i, function, some, config) for i, some in enumerate(arguments)]
        if not (pool := self._pool):
            yield from ((task.position, self._noted(task.run(data))) for task in tasks)
            return
        with closing(_Queue(pool, data, sorted(tasks, key=lambda t: sizes[t.position]))) as queue:
            if tasks and isinstance(pool, Processes):
                for task, finished in queue.run_until_ready(pool, self._patience * own_code):
                    self._patience -= finished.seconds * own_code
                    yield task.position, self._noted(finished)
            for task, finished in queue.results():
                yield task.position, self._noted(finished)
        for task, reason in queue.unsent:
            self.warnings[f"It ran on one core, as worker processes failed: {reason}"] = None
            yield task.position, self._noted(task.run(data))

    def _noted(self, finished: Finished) -> Finished:
        self.warnings.update(dict.fromkeys(finished.warnings))
        return finished


class _Queue:
    """Tasks by rising size. The calling thread takes the smallest, and the pool the largest."""

    def __init__(self, pool: Processes | Cluster, data: Dataset, tasks: list[Task]) -> None:
        self.pool, self.data, self.waiting = pool, data, deque(tasks)
        self.running: dict[Future, Task] = {}
        self.unsent: list[tuple[Task, str]] = []
        """The tasks that the pool can't load, and why."""
        self.lock, self.is_handed_over = Lock(), False
        self.overdue_at = math.inf
        """When the task in the calling thread becomes a long one."""

    def run_until_ready(self, pool: Processes, patience: float) -> Generator[tuple[Task, Finished]]:
        """Work in this thread: alone for `patience` seconds, then while the processes load."""
        start, over = time.monotonic() + patience, Event()
        greeting, is_second = None, False
        Thread(target=self._watch, args=[over], daemon=True).start()
        try:
            while self.waiting and not self.is_handed_over:
                if greeting is None and time.monotonic() >= start:
                    greeting = pool.greet(self.data, self.waiting[-1])
                if greeting and greeting.done():
                    if is_second or not isinstance(greeting.exception(), pool.deaths):
                        return
                    pool.stop()  # those of an earlier study held stale code, or have died since
                    greeting, is_second = None, True
                    continue
                task = self.waiting.popleft()
                self.overdue_at = max(start, time.monotonic() + LONG_TASK)
                try:
                    finished = task.run(self.data)
                finally:
                    with self.lock:
                        self.overdue_at = math.inf
                yield task, finished
        finally:
            over.set()

    def _watch(self, over: Event) -> None:
        """During a long task, the pool begins on the others."""
        while not over.wait(LONG_TASK / 5):
            with self.lock:
                if time.monotonic() > self.overdue_at:
                    self._hand_out()

    def _hand_out(self) -> None:
        self.is_handed_over = True
        while self.waiting and len(self.running) < self.pool.most_running:
            task = self.waiting.pop()
            self.running[self.pool.submit(self.data, task)] = task

    def results(self) -> Generator[tuple[Task, Finished]]:
        """What the pool makes of all that is left. The tasks of a worker that dies run again."""
        deaths = 0
        while self.waiting or self.running:
            self._hand_out()
            future = wait(self.running, return_when=FIRST_COMPLETED).done.pop()
            try:
                finished = future.result()
            except UnsentError as error:
                self.unsent.append((self.running.pop(future), str(error)))
            except self.pool.deaths:
                self.waiting.extend(self.running.values())
                self.close()
                if (deaths := deaths + 1) == MOST_DEATHS:
                    raise BiasvarError(
                        f"The process that ran one of the fits died {deaths} times. The model "
                        "crashes, or memory runs out. Use fewer workers (n_jobs) or fewer rows."
                    ) from None
            else:
                deaths = 0
                yield self.running.pop(future), finished

    def close(self) -> None:
        """Stop what is running, as after Ctrl-C."""
        if self.running:
            self.running.clear()
            self.pool.stop()
