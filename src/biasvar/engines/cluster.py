"""The workers of the Dask cluster in `joblib.parallel_config("dask")`.

joblib only names the client. Its own dispatch would send X again for every batch of fits.
"""

from __future__ import annotations

import pickle
from collections.abc import Iterable
from concurrent.futures import CancelledError, Future
from typing import Any
from weakref import WeakKeyDictionary

import cloudpickle
from joblib.parallel import get_active_backend

from biasvar.data.dataset import Dataset
from biasvar.engines.isolation import Finished, torch_floats, with_torch_floats
from biasvar.engines.parcels import Task
from biasvar.errors import BiasvarError

_TOPIC = "biasvar"  # of the events by which workers say that a task has begun


class Cluster:
    def __init__(self, client: Any) -> None:
        from distributed import KilledWorker

        # Dask reruns a dead worker's tasks by itself, but cancels them if X was lost with it.
        self.deaths = (KilledWorker, CancelledError)
        self.most_running = 2 * sum(client.nthreads().values()) + 100  # and for workers that join
        self._client, self._executor = client, client.get_executor(pure=False)
        self._sent: WeakKeyDictionary[Dataset, list[Any]] = WeakKeyDictionary()

    @classmethod
    def active(cls) -> Cluster | None:
        client = getattr(get_active_backend()[0], "client", None)
        return cls(client) if hasattr(client, "scatter") else None

    def submit(self, data: Dataset, task: Task) -> Future:
        try:
            parcel = cloudpickle.dumps(task)  # as bytes, it is not searched for Dask's own objects
        except Exception as error:
            raise BiasvarError(
                f"The model can't be sent to the cluster ({error}). Give a function that builds it."
            ) from error
        if data not in self._sent:
            try:
                self._sent[data] = self._send(data)
            except OSError as error:  # Dask's TimeoutError, after it has waited for a worker
                raise BiasvarError(
                    f"The Dask cluster has no workers left, or can't be reached ({error}). See in "
                    "their logs whether the model crashed or memory ran out, and start them again."
                ) from error
        return self._executor.submit(biasvar_fit, self._sent[data][0], parcel, torch_floats())

    def _send(self, data: Dataset) -> list[Any]:
        """The data on every worker, then a task for each that waits for it and never runs.

        Dask keeps only as many copies as tasks wait for, and would drop the rest between batches.
        """
        client, workers = self._client, self._client.nthreads()
        sent = client.scatter(data, broadcast=True, hash=False)
        never = {"pure": False, "workers": ["biasvar-keeps-its-data"]}
        return [sent, *(client.submit(bool, sent, **never) for _ in workers)]

    def begun(self, tickets: Iterable[str]) -> list[str]:
        events = {ticket for _, ticket in self._client.get_events(_TOPIC)}
        return [ticket for ticket in tickets if ticket in events]

    def stop(self) -> None:
        self._executor.shutdown(wait=False)  # cancels its tasks
        self._executor = self._client.get_executor(pure=False)
        self.close()

    def close(self) -> None:
        self._sent.clear()


def biasvar_fit(data: Dataset, parcel: bytes, floats: str) -> Finished:
    """One task, under the name that Dask's dashboard shows."""
    try:
        task = pickle.loads(parcel)
    except (ImportError, AttributeError) as error:
        raise BiasvarError(
            f"A Dask worker can't load the model ({error}). Install the same packages on each."
        ) from error
    if task.ticket:
        from distributed import get_worker

        get_worker().log_event(_TOPIC, task.ticket)
    return with_torch_floats(floats, task.run, data)
