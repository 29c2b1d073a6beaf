"""A task, and how it and its data travel to another process."""

from __future__ import annotations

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
from biasvar.engines.isolation import Finished, observe

LEAST_SHARED, MOST_SHARED = 2**20, 100  # bytes in an array, and arrays: each holds a file open


class Task(NamedTuple):
    position: int
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    config: dict[str, Any]
    """The caller's scikit-learn settings."""

    def run(self, data: Dataset) -> Finished:
        return observe(self.config, self.function, data, *self.arguments)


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
