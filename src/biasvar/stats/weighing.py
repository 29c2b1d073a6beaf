"""Weights for a blend, by greedy selection with replacement (Caruana and others, 2004)."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Floats
from biasvar.stats.scoring import Scoring, Targets

STEPS = 12  # so a member's weight is a whole number of twelfths, and most have none


def blend_weights(
    scoring: Scoring, members: Sequence[Floats], targets: Targets, weights: Floats
) -> NDArray[np.intp]:
    """`(k, members)` whole numbers: the best on the rows under each of `(k, rows)` weights.

    Each step adds one part of the member that then gives the least loss. The best step is kept.
    """
    stack, each = np.array(members), np.eye(len(members), dtype=np.intp)

    @cache
    def losses(counts: tuple[int, ...]) -> Floats:
        mean = np.tensordot(np.divide(counts, sum(counts)), stack, 1)
        with np.errstate(all="ignore"):
            return np.nan_to_num(scoring.totals(scoring.encode(mean), targets, weights), nan=np.inf)

    def best(k: int) -> NDArray[np.intp]:
        path = [0 * each[0]]
        for _ in range(STEPS):
            path.append(min(path[-1] + each, key=lambda counts: losses(_lowest(counts))[k]))
        return np.array(_lowest(min(path[1:], key=lambda counts: losses(_lowest(counts))[k])))

    return np.array([best(k) for k in range(len(weights))])


def _lowest(counts: NDArray[np.intp]) -> tuple[int, ...]:
    return tuple((counts // np.gcd.reduce(counts)).tolist())
