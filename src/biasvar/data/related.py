"""Warnings of related rows that no column names: runs of them, and clusters."""

from __future__ import annotations

import numpy as np

from biasvar.arrays import Floats, Rows
from biasvar.data.copies import Repeats
from biasvar.data.dataset import Dataset
from biasvar.data.features import some
from biasvar.data.neighbours import FEW_AXES, Neighbours, neighbours_of
from biasvar.data.order import errors_run_on, mostly_smaller, rows_run_on
from biasvar.data.points import less_trend
from biasvar.data.twins import LOOSE

LEAST_CLUSTERS = 15
THINNING, LEAST_SAMPLE = 16, 600  # a neighbourhood shows clusters of about 3 to 48 rows
CLUSTERED = 0.3  # of the rows
LOOKED_UP = 0.5  # of the least squared step that a smooth target could have
UNRELATED = 0.8  # of the squared step between any two rows
FEW_MISSED = 0.1  # of the rows are in clusters too loose to be kept together
MANY_TWINS = 5  # with as many, near-copies are more likely the rows of one subject
GROUPS = "a label for each person, prompt or batch in groups= (--groups COLUMN)"
IN_ORDER = (
    "A random split then flatters the model. If the rows are in time order, say so with "
    f"time=range(len(y)) (--time COLUMN). If they come in groups, give {GROUPS}."
)


def related_warnings(data: Dataset, repeats: Repeats) -> list[str]:
    if rows_run_on(data, repeats.originals):
        return [f"Neighbouring rows are alike, in their inputs and in their targets. {IN_ORDER}"]
    near = repeats.neighbours
    if near is None or not (size := _cluster_size(near)):
        return []
    missed = near.set_apart() & (near.ratio > LOOSE)
    if repeats.near and size <= MANY_TWINS and missed.mean() < FEW_MISSED:
        return []
    return [
        f"The rows come in clusters of about {size} that are alike, in their inputs and in "
        "their targets. If those are groups of related rows, a split that parts them flatters the "
        f"model: give {GROUPS}."
    ]


def _cluster_size(near: Neighbours) -> int:
    """Or 0. Clusters that are larger than a neighbourhood show in a sample of the rows."""
    size = _size_by_gaps(near) or _size_by_targets(near)
    if size or len(near.rows) <= LEAST_SAMPLE:
        return size
    rows = some(near.rows, max(len(near.rows) // THINNING, LEAST_SAMPLE), np.random.default_rng(0))
    fewer = neighbours_of(near.data, rows)
    return 0 if fewer is None else _cluster_size(fewer) * len(near.rows) // len(rows)


def _size_by_gaps(near: Neighbours) -> int:
    """Of the clusters that a gap sets off, if they hold many rows and share a target; else 0."""
    apart = near.set_apart()
    size = int(np.median(near.inside[apart])) + 1 if apart.mean() >= CLUSTERED else 0
    if not size or not near.are_many(size, LEAST_CLUSTERS):
        return 0
    targets = near.targets
    targets = less_trend(targets, near.inputs) if near.data.classes is None else targets
    shared = mostly_smaller(*near.steps_at_gap(targets, apart))
    return size if shared and _are_broad(near) else 0


def _size_by_targets(near: Neighbours) -> int:
    """Of clusters that touch, as they do in many dimensions; else 0.

    The step in a smooth target grows at most in proportion to the distance. It is looked up, and
    not smooth, if the nearest row shares it while rows a little further off are as any others.
    """
    if near.inputs.shape[1] <= FEW_AXES:
        return 0
    targets = near.targets
    steps = near.target_steps(targets, near.positions.T)
    strangers = np.random.default_rng(0).integers(len(targets), size=near.positions.T.shape)
    squares, unrelated = (
        (steps**2).mean(axis=1),
        (near.target_steps(targets, strangers) ** 2).mean(),
    )
    size = int(np.argmax(squares > (squares[0] + unrelated) / 2)) + 1
    if not 1 < size <= len(squares) // 2 or not near.are_many(size, LEAST_CLUSTERS):
        return 0
    far = 2 * size - 1
    smoothest = squares[far] * np.mean(near.distances[:, 0] ** 2 / near.distances[:, far] ** 2)
    looked_up = squares[0] < smoothest * LOOKED_UP and squares[far] > UNRELATED * unrelated
    return size if looked_up and mostly_smaller(steps[0], steps[far]) and _are_broad(near) else 0


def _are_broad(near: Neighbours) -> bool:
    """Rows that only agree in their coarse columns are no cluster."""
    return bool(near.broad.mean() > 0.5)


def error_warnings(data: Dataset, repeats: Repeats, rows: Rows, errors: Floats) -> list[str]:
    """`errors` are the held-out ones of those rows. Copies share theirs, so they count once."""
    once = repeats.copies[rows] == rows
    if not errors_run_on(data, rows[once], errors[once]):
        return []
    return [f"The errors follow the order of the rows, so neighbours are related. {IN_ORDER}"]
