"""A task, and how it and its data travel to another process."""

from __future__ import annotations

import math
import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import joblib
import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.engines.deadline import Overdue, within
from biasvar.engines.guard import overdue
from biasvar.engines.isolation import Finished, observe
from biasvar.plans.fit import Failure, TooCostly

LEAST_SHARED, MOST_SHARED = 2**20, 100  # bytes in an array, and arrays: each holds a file open


class Task(NamedTuple):
    position: int
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    config: dict[str, Any]
    """The caller's scikit-learn settings."""
    needs_worker: bool = False
    """Whether it waits for one, rather than run in the calling thread meanwhile."""
    seconds: float = math.inf
    """Its time limit."""
    ticket: str = ""
    """With a limit, the name under which a worker says that it has begun."""
    one_core: bool = True

    def run(self, data: Dataset) -> Finished:
        return observe(self.config, self._call, data, one_core=self.one_core)

    def _call(self, data: Dataset) -> Any:
        try:
            return within(self.seconds, self.function, data, *self.arguments)
        except Overdue:
            return overdue(self.seconds)
        except TooCostly as refusal:
            return Failure(str(refusal))


class UnsentError(Exception):
    """A task or its data can't be pickled, or can't be unpickled in a worker."""


@contextmanager
def sending() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # an object's own hooks can raise anything
        raise UnsentError(str(error)) from error


def write_data(data: Dataset, file: Path) -> None:
    """Large arrays are kept apart from the pickle, so that workers share one copy of them."""
    arrays: list[np.ndarray] = []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < LEAST_SHARED or len(arrays) == MOST_SHARED:
            return True
        arrays.append(np.frombuffer(buffer.raw(), np.uint8))
        return False

    joblib.dump((cloudpickle.dumps(data, 5, stays_inside), arrays), file)


def read_data(file: Path) -> Dataset:
    # Windows could not delete a file that is mapped.
    pickled, arrays = joblib.load(file, mmap_mode="c" if os.name == "posix" else None)
    return pickle.loads(pickled, buffers=arrays)
