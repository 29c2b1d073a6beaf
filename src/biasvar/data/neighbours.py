"""The nearest neighbours of some rows, and the gaps between them that chance can't explain.

Among independent rows that fill D dimensions, let r(k) be the distance from one row to its k-th
nearest. Then k D log(r(k+1) / r(k)) is standard exponential, for each k independently and whatever
the density there. A row with k relatives shows a gap after r(k) that is too wide for this law.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Floats, Mask, Rows
from biasvar.data.dataset import Dataset
from biasvar.data.features import some
from biasvar.data.hashes import column_hashes
from biasvar.data.points import nearest, points_of, squared_distances, with_lengths

ASKED = 200  # rows whose neighbours are looked at: enough to see that a twentieth have relatives
# With at least so many found among those, this share of false discoveries. Pairs in few
# dimensions are each within chance, and only their number gives them away.
FALSE_DISCOVERIES = {6: 0.01, 50: 0.1}
MOST_RELATIVES = 64  # of one row: more are a region of their own
LEAST_KINDS = 30  # with fewer kinds of row, each has to recur
LEAST_KINDS_IN_CLASS = 5
FEW_AXES = 3  # in so few, rows are too dense for relatives to stand out without their target
STRAY = 20  # times the step in a typical axis
BATCH_CELLS = 2**15  # of distances: these stay in the cache


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Positions are among `rows`, and each line is that of one asked row."""

    data: Dataset
    rows: Rows
    inputs: Floats
    """The rows' X as points."""
    points: Floats
    """Those between which the distances are taken."""
    asked: Rows
    positions: Rows
    """`(asked, neighbours)`, nearest first."""
    distances: Floats

    @cached_property
    def _steps(self) -> Floats:
        return np.diff(np.log(self.distances), axis=1)

    @cached_property
    def inside(self) -> Rows:
        """How many neighbours come before the widest gap. A third are left to judge it by."""
        return self._steps[:, : self.distances.shape[1] * 2 // 3].argmax(axis=1) + 1

    @property
    def radius(self) -> Floats:
        """The distance to the last of those."""
        return self.distances[np.arange(len(self.asked)), self.inside - 1]

    @property
    def ratio(self) -> Floats:
        """That, over the distance to the first beyond the gap."""
        return self.radius / self.distances[np.arange(len(self.asked)), self.inside]

    @cached_property
    def differs(self) -> Mask:
        """`(asked, columns)`: where a row differs from its nearest."""
        rows, at = np.unique(self.rows[[self.asked, self.positions[:, 0]]], return_inverse=True)
        cells = np.concatenate([np.transpose(column_hashes(X)) for X in self.data.inputs(rows)])
        return np.not_equal(*cells[at.reshape(2, -1)])

    @property
    def broad(self) -> Mask:
        """The rows that differ from their nearest in most columns. Others just share a category."""
        return np.asarray(self.differs.mean(axis=1) > 0.5)

    def set_apart(self, among: Mask | bool = True) -> Mask:
        """Those of the rows whose gap is beyond chance."""
        ranks, inside = np.arange(1, self.distances.shape[1]), self.inside
        beyond = ranks > inside[:, None]
        # Half the dimension that the farther neighbours show, since it can be lower close by.
        dimension = beyond.sum(axis=1) / ((self._steps * ranks).sum(1, where=beyond) + 1e-9) / 2

        def discoveries(dimension: Floats) -> Mask:  # k (k + 1) pays for the choice among all k
            chance = inside * (inside + 1) * self.ratio ** (inside * np.maximum(dimension, 1))
            return _benjamini_hochberg(np.where(among, chance, 1))

        if not (apart := discoveries(dimension)).any():
            return apart
        # Rows that agree in their coarse columns are close in no more dimensions than are left.
        return discoveries(np.minimum(dimension, self.differs.sum(axis=1)))

    @property
    def targets(self) -> NDArray:
        """`(rows, outputs)`; for classes, their one column of positions."""
        return self.data.y[self.rows].reshape(len(self.rows), -1)

    def target_steps(self, targets: NDArray, others: Rows) -> Floats:
        """How far each asked row's target is from the other's. Classes are 0 or 1 apart."""
        steps = np.abs(targets[others] - targets[self.asked]).sum(axis=-1)
        return steps if self.data.classes is None else np.sign(steps)

    def steps_at_gap(self, targets: NDArray, chosen: Mask) -> Floats:
        """`(2, chosen)`: to the neighbours just before the gap, and just beyond."""
        sides = self.positions[np.arange(len(self.asked)), [self.inside - 1, self.inside]]
        return self.target_steps(targets, sides)[:, chosen]

    def are_many(self, sizes: Rows | int, least: int = LEAST_KINDS) -> bool:
        """Whether there are many units, if typical rows are in units of these sizes.

        A few clusters, or a few for each class, are the shape of the data.
        """
        units = len(self.rows) * np.mean(1 / sizes)
        return bool(units >= max(least, LEAST_KINDS_IN_CLASS * (self.data.n_classes or 1)))


def _benjamini_hochberg(chance: Floats) -> Mask:
    ordered = np.sort(chance)
    found = np.arange(1, len(chance) + 1)
    rate = np.max([(found >= least) * rate for least, rate in FALSE_DISCOVERIES.items()], axis=0)
    passed = ordered < rate * found / len(chance)
    return chance <= ordered.max(where=passed, initial=-1)


def neighbours_of(data: Dataset, rows: Rows, first_asked: int = 0) -> Neighbours | None:
    """Among those rows, which are in order and differ in X. `None` where that can't be told."""
    points = points_of(data, rows) if len(rows) >= max(LEAST_KINDS, first_asked + 1) else None
    if points is None:
        return None
    asked = some(np.arange(first_asked, len(rows)), ASKED, np.random.default_rng(0))
    near = _search(data, rows, points, asked)
    # An axis in which neighbours differ while they all but agree in the rest is an unnamed stamp.
    steps = np.median(np.abs(points[asked] - points[near.positions[:, 0]]), axis=0)
    stray = steps > STRAY * np.median(steps)
    if stray.any() and np.median(steps) > 0 and data.time is None:
        return _search(data, rows, points[:, ~stray], asked)
    return near


def _search(data: Dataset, rows: Rows, inputs: Floats, asked: Rows) -> Neighbours:
    points = inputs
    if data.classes is None and points.shape[1] <= FEW_AXES:
        y = data.y[rows].reshape(len(rows), -1)[:, 0]
        if np.unique(y, return_counts=True)[1].max() <= len(y) / LEAST_KINDS:  # or it ties anyway
            y = y / np.abs(y).max()
            points = np.column_stack([points, (y - y.mean()) / y.std()])
    reach = min(MOST_RELATIVES * 3 // 2, len(rows) // 2)
    step = max(BATCH_CELLS // len(rows), points.shape[1] // 2, 4)
    extended = with_lengths(points)
    batches = [
        nearest(squared_distances(extended, asked[start : start + step]), reach)
        for start in range(0, len(asked), step)
    ]
    return Neighbours(
        data, rows, inputs, points, asked, *map(np.concatenate, zip(*batches, strict=True))
    )
