"""The scheduler: tasks run in the calling thread until a pool of workers is ready, then there.

The numbers never depend on where a task runs.

A model of the user's own class runs in the calling thread for its first second. A model that can't
be pickled runs in the calling thread, as does everything in a daemonic process. When a worker dies,
its fits run again. Three deaths with no fit finished between them raise a `BiasvarError`. A model
that calls `sys.exit` has failed, like one that raises.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from multiprocessing import current_process
from typing import Any, TypeVar
from uuid import uuid4
from weakref import WeakKeyDictionary

from joblib import cpu_count, effective_n_jobs
from sklearn import get_config

from biasvar.data.dataset import Dataset
from biasvar.data.learner import Learner
from biasvar.engines.cluster import Cluster
from biasvar.engines.guard import Guard, Lost
from biasvar.engines.isolation import ONE_THREAD, Finished, observe
from biasvar.engines.parcels import Task
from biasvar.engines.processes import Processes
from biasvar.engines.queue import Queue

T = TypeVar("T")

# Seconds of the user's own code that a study runs alone, as its workers serve no later study.
OWN_CODE_PATIENCE = 1.0
THREAD_CELLS = 20_000  # work on smaller arrays is mostly Python, for which threads take turns


class Workers:
    """A study's cores. Every task runs on one thread, so none is oversubscribed."""

    def __init__(self, n_jobs: int, *, in_turn: bool = False, deadline: float = math.inf) -> None:
        """`in_turn` runs fits one at a time, with the caller's threads, if there is no cluster."""
        cluster = None if n_jobs == 1 else Cluster.active()
        self._in_turn, self._deadline = in_turn and not cluster, deadline
        n_jobs = 1 if self._in_turn else n_jobs
        childless = not cluster and current_process().daemon  # such a process may start none
        self._is_serial = n_jobs == 1 or childless
        self.cores = cpu_count() if cluster else 1 if childless else effective_n_jobs(n_jobs)
        """On this machine."""
        self._pool = cluster or (None if childless else Processes(self.cores))
        self._is_parallel = bool(cluster) or self.cores > 1
        self._patience = OWN_CODE_PATIENCE
        self.warnings: dict[str, None] = {}
        """What the tasks warned of, each once."""
        self.longest = 0.0
        """The seconds of the longest task."""
        self.busy = 0.0
        """Those of all the tasks."""
        self.latest: WeakKeyDictionary[Learner, float] = WeakKeyDictionary()
        """Those of each owner's last task."""
        self.guard: Guard | None = None
        """Once there is one, it holds for every task that has an owner."""

    def close(self) -> None:
        if self._pool:
            self._pool.close()

    def here(self, function: Callable[..., Any], *arguments: Any) -> Finished:
        """Run one task in the calling thread."""
        return self.note(observe(get_config(), function, *arguments))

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
        with ONE_THREAD:  # threadpoolctl lets only the thread that set a limit lift it
            try:
                for finished in threads.map(partial(observe, get_config(), function), items):
                    yield self.note(finished).result
            finally:
                threads.shutdown(cancel_futures=True)

    def map(
        self,
        function: Callable[..., Any],
        data: Dataset,
        arguments: Sequence[tuple[Any, ...]],
        sizes: Sequence[float],
        *,
        owners: Sequence[Learner] = (),
        own_code: bool = False,
        here: bool = False,
    ) -> Generator[tuple[int, Finished]]:
        """Yield each position i and the call `function(data, *arguments[i])`, as they finish.

        `sizes` are their rough relative costs. `own_code` says that they run the user's classes,
        and `here` that they must run in the calling thread. Under a guard a result may be `Lost`,
        and the other calls of its owner are then left out. So are all at the deadline.
        """
        config, guard = get_config(), self.guard if owners else None

        def needs_worker(i: int) -> bool:
            return bool(guard and guard.needs_worker(owners[i], sparingly=self._is_serial))

        def limited(task: Task) -> Task | None:
            if (left := self._deadline - time.monotonic()) <= 0:
                return None
            if not guard:
                return task._replace(seconds=left)
            if (owner := owners[task.position]) in guard.lost:
                return None
            return task._replace(seconds=min(guard.seconds(owner, data), left), ticket=uuid4().hex)

        tasks = [
            Task(i, function, given, config, needs_worker(i), one_core=not self._in_turn)
            for i, given in enumerate(arguments)
        ]
        with closing(self._run(data, tasks, sizes, limited, own_code, here)) as results:
            for task, finished in results:
                if isinstance(finished.result, Lost) and time.monotonic() >= self._deadline:
                    return
                if guard and isinstance(finished.result, Lost):
                    guard.lost.setdefault(owners[task.position], finished.result)
                if owners:
                    self.latest[owners[task.position]] = finished.seconds
                yield task.position, self.note(finished)

    def _run(
        self,
        data: Dataset,
        tasks: list[Task],
        sizes: Sequence[float],
        limited: Callable[[Task], Task | None],
        own_code: bool,
        here: bool,
    ) -> Generator[tuple[Task, Finished]]:
        def run_here(some: Iterable[Task]) -> Generator[tuple[Task, Finished]]:
            return ((task, task.run(data)) for task in map(limited, some) if task)

        if here or not (pool := self._pool):
            yield from run_here(tasks)
            return
        if not self._is_parallel:
            yield from run_here(task for task in tasks if not task.needs_worker)
            tasks = [task for task in tasks if task.needs_worker]
        if not tasks:
            return
        by_size = sorted(tasks, key=lambda task: sizes[task.position])
        with closing(Queue(pool, data, by_size, limited)) as queue:
            if isinstance(pool, Processes):
                for task, finished in queue.run_until_ready(pool, self._patience * own_code):
                    self._patience -= finished.seconds * own_code
                    yield task, finished
            yield from queue.results(self._deadline)
        for _, reason in queue.unsent:
            self.warnings[f"It ran on one core, as worker processes failed: {reason}"] = None
        yield from run_here(task for task, _ in queue.unsent)

    def note(self, finished: Finished) -> Finished:
        """Keep its warnings and its time."""
        self.warnings.update(dict.fromkeys(finished.warnings))
        self.longest = max(self.longest, finished.seconds)
        self.busy += finished.seconds
        return finished
