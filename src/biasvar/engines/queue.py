"""Hand tasks to a pool of workers, and carry on when one of those dies or hangs."""

from __future__ import annotations

import math
import time
from collections import defaultdict, deque
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from threading import Event, Lock, Thread

from biasvar.data.dataset import Dataset
from biasvar.engines.cluster import Cluster
from biasvar.engines.deadline import TICK, Stopwatch
from biasvar.engines.guard import Lost, overdue
from biasvar.engines.isolation import Finished
from biasvar.engines.parcels import Task, UnsentError
from biasvar.engines.processes import Processes
from biasvar.errors import BiasvarError

LONG_TASK = 0.5  # seconds, after which a task shows that the others are worth waiting for workers
MOST_DEATHS = 3  # of workers in a row, with no task finished between and none to blame
GRACE_SECONDS = 1.0  # in which a worker stops an overdue task by itself, if that runs Python
CRASHED = Lost("It ended the process that ran it: it crashes, or memory runs out.")


class Queue:
    """Tasks by rising size. The calling thread takes the smallest, and the pool the largest."""

    def __init__(
        self,
        pool: Processes | Cluster,
        data: Dataset,
        tasks: list[Task],
        limited: Callable[[Task], Task | None],
    ) -> None:
        """`limited` gives a task its time limit as it starts, or `None` if it is wanted no more."""
        self.pool, self.data, self.waiting, self.limited = pool, data, deque(tasks), limited
        self.running: dict[Future, Task] = {}
        self.suspects: list[Task] = []
        """Those with a limit that had begun when a worker died. Each runs again alone."""
        self.alone: Task | None = None
        self.unsent: list[tuple[Task, str]] = []
        """The tasks that the pool can't load, and why."""
        self.lock, self.is_handed_over = Lock(), False
        self.long_at = math.inf
        """When the task in the calling thread becomes a long one."""

    def run_until_ready(self, pool: Processes, patience: float) -> Generator[tuple[Task, Finished]]:
        """Work in this thread: alone for `patience` seconds, then while the processes load."""
        start, over = time.monotonic() + patience, Event()
        greeting, is_second = None, False
        Thread(target=self._watch, args=[over], daemon=True).start()
        try:
            while not self.is_handed_over and not all(task.needs_worker for task in self.waiting):
                if greeting is None and time.monotonic() >= start:
                    greeting = pool.greet(self.data, self.waiting[-1])
                if greeting and greeting.done():
                    if is_second or not isinstance(greeting.exception(), pool.deaths):
                        return
                    pool.stop()  # those of an earlier study held stale code, or have died since
                    greeting, is_second = None, True
                    continue
                at = next(i for i, task in enumerate(self.waiting) if not task.needs_worker)
                task = self.limited(self.waiting[at])
                del self.waiting[at]
                if task is None:
                    continue
                self.long_at = max(start, time.monotonic() + LONG_TASK)
                try:
                    finished = task.run(self.data)
                finally:
                    with self.lock:
                        self.long_at = math.inf
                yield task, finished
        finally:
            over.set()

    def _watch(self, over: Event) -> None:
        """During a long task, the pool begins on the others."""
        while not over.wait(LONG_TASK / 5):
            with self.lock:
                if time.monotonic() > self.long_at:
                    self._hand_out()

    def _hand_out(self) -> None:
        self.is_handed_over = True
        while self.suspects and not self.running:
            self.alone = self._submit(self.suspects.pop())
        while self.waiting and not self.alone and len(self.running) < self.pool.most_running:
            self._submit(self.waiting.pop())

    def _submit(self, planned: Task) -> Task | None:
        if task := self.limited(planned):
            self.running[self.pool.submit(self.data, task)] = task
        return task

    def results(self, deadline: float = math.inf) -> Generator[tuple[Task, Finished]]:
        """What the pool makes of all that is left. The tasks of a worker that dies run again."""
        deaths, stopwatches = 0, defaultdict[Future, Stopwatch](Stopwatch)
        look_at = time.monotonic() + TICK
        self._hand_out()
        while self.running and time.monotonic() < deadline:
            if done := wait(self.running, TICK, FIRST_COMPLETED).done:
                try:
                    finished = (future := done.pop()).result()
                except UnsentError as error:
                    self.unsent.append((self._take(future), str(error)))
                except self.pool.deaths:
                    deaths += not self._begun()
                    if deaths == MOST_DEATHS:
                        raise BiasvarError(
                            f"The process that ran one of the fits died {deaths} times. The model "
                            "crashes, or memory runs out. Use fewer workers (n_jobs) or fewer rows."
                        ) from None
                    yield from self._after_death()
                else:
                    deaths = 0
                    yield self._take(future), finished
            if time.monotonic() > look_at:
                look_at = time.monotonic() + TICK
                yield from self._stop_overdue(stopwatches)
            self._hand_out()

    def _take(self, future: Future) -> Task:
        self.alone = None
        return self.running.pop(future)

    def _begun(self) -> list[Future]:
        """Of the tasks with a limit."""
        tickets = {task.ticket: future for future, task in self.running.items() if task.ticket}
        return [tickets[ticket] for ticket in self.pool.begun(tickets)] if tickets else []

    def _after_death(self) -> Generator[tuple[Task, Finished]]:
        was_alone = self.alone is not None
        begun = [self.running[future] for future in self._begun()]
        self._start_again(but=begun)
        if was_alone:
            yield from ((task, Finished(CRASHED, [], 0)) for task in begun)
        else:
            self.suspects += begun

    def _stop_overdue(
        self, stopwatches: dict[Future, Stopwatch]
    ) -> Generator[tuple[Task, Finished]]:
        """Those in compiled code end only with their workers."""
        late = [
            self.running[future]
            for future in self._begun()
            if stopwatches[future].read() > self.running[future].seconds + GRACE_SECONDS
            and not future.done()
        ]
        if late:
            self._start_again(but=late)
        yield from ((task, Finished(overdue(task.seconds), [], 0)) for task in late)

    def _start_again(self, but: list[Task]) -> None:
        others = {task.position for task in but}
        self.waiting.extend(task for task in self.running.values() if task.position not in others)
        self.alone = None
        self.running.clear()
        self.pool.stop()

    def close(self) -> None:
        """Stop what is running, as after Ctrl-C."""
        if self.running:
            self._start_again(but=[])
