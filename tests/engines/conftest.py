from contextlib import closing

import numpy as np
import pytest

from biasvar.data.learner import Learner
from biasvar.engines.batch import Batch
from biasvar.engines.general import general
from biasvar.engines.workers import Workers
from biasvar.plans.fit import Fit


@pytest.fixture
def plan():
    """Fits on unions of blocks, on disjoint slices, or on bootstrap samples."""

    def make(data, kind="blocks", count=6):
        rng, n = np.random.default_rng(1), data.n
        test, block = np.arange(n, len(data.y)), rng.permutation(n) % 10
        fits = []
        for seed in range(count):
            train = {
                "blocks": np.flatnonzero(np.isin(block, rng.permutation(10)[: 9 - 3 * seed % 8])),
                "subsets": rng.permutation(n)[: n // 2],
                "slices": np.arange(n // count) + seed * (n // count),
                "bootstrap": rng.integers(n, size=n),
            }[kind]
            held_out = test if len(test) else np.setdiff1d(np.arange(n), train)
            fits.append(Fit(train, np.concatenate([held_out, train[:10]]), seed))
        return fits

    return make


@pytest.fixture
def agreement(plan):
    """Check a shortcut against the general engine, and return the share of outcomes it gave."""

    def check(shortcut, models, data, output="values", kind="blocks", atol=1e-8, count=6):
        batch = Batch(data, output, [Learner(model) for model in models], plan(data, kind, count))
        families = shortcut.families(batch)
        with closing(Workers(2)) as workers:
            outcomes = shortcut.solve(batch, families, workers) if families else ()
            fast = {(i, j): predictions for i, j, predictions, _ in outcomes}
        for i, j, expected, _ in general(batch, Workers(1)) if fast else ():
            if (i, j) in fast:
                assert fast[i, j].shape == expected.shape
                np.testing.assert_allclose(fast[i, j], expected, rtol=0, atol=atol)
        return len(fast) / (len(models) * count)

    return check
