"""Independent training sets from a world, laid end to end as one dataset."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biasvar.data.dataset import Dataset
from biasvar.data.inputs import count, stacked
from biasvar.data.worlds import World, as_columns
from biasvar.plans.fit import Fit
from biasvar.plans.split import WATCHED_ROWS


def end_to_end(
    world: World,
    sets: Sequence[tuple[Any, NDArray]],
    seeds: Sequence[int],
    X_test: Any,
    fit_params: Any,
) -> tuple[Dataset, list[Fit]]:
    """A fit for each set. It predicts the test inputs, then the first of its own rows."""
    n, tests = len(sets[0][1]), count(X_test)
    y = np.concatenate([labels for _, labels in sets])
    data = Dataset(
        X=stacked([as_columns(X) for X, _ in sets]),
        # A world's test targets are averaged over exactly, so any possible ones stand in for them.
        y=np.concatenate([y, y[np.zeros(tests, np.intp)]]),
        classes=np.arange(world.truth(X_test).shape[1]) if world.has_classes else None,
        X_test=as_columns(X_test),
        fit_params=dict(fit_params or {}),
    )
    test = np.arange(tests) + len(y)
    trains = np.arange(len(y)).reshape(len(sets), n)
    return data, [
        Fit(train, np.concatenate([test, train[:WATCHED_ROWS]]), seed)
        for train, seed in zip(trains, seeds, strict=True)
    ]
