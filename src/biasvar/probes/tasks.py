"""Run the steps of a probe side by side, on the engine's workers and under its progress bar."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from biasvar.data.dataset import Dataset
from biasvar.engines.run import Engine

Task = Callable[[Dataset], Any]


@dataclass(frozen=True)
class Tasks:
    engine: Engine
    data: Dataset
    """Its X is `(rows, layers, width)`. Each worker gets it once."""

    def run(self, label: str, tasks: Sequence[Task]) -> list[Any]:
        self.engine.progress.expect(len(tasks), label)
        found = {}
        for i, finished in self.engine.workers.map(
            _call,
            self.data,
            [(task,) for task in tasks],
            [1.0] * len(tasks),
            threads=True,
        ):
            found[i] = finished.result
            self.engine.progress.advance()
        return [found[i] for i in range(len(tasks))]


def _call(data: Dataset, task: Task) -> Any:
    return task(data)
