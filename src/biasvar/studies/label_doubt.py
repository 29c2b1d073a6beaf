"""How likely each training row's label is wrong, by the best models that never saw it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.arrays import Floats, Rows
from biasvar.data.dataset import Dataset
from biasvar.data.features import some
from biasvar.models.ensembles import combine
from biasvar.plans.fit import Failure, Fit, new_seed
from biasvar.stats.intervals import Estimate, Sample
from biasvar.stats.label_noise import wrong_share
from biasvar.stats.losses import Output
from biasvar.studies.blending import weigh
from biasvar.studies.track import Runner, Track

FOLDS, EVENINGS = 5, 10
LONG_ROWS = 8_000  # on more, the best model alone is fitted again
MOST_TRAINED, MOST_CELLS = 50_000, 20_000_000  # the rows of such a fit, and of its predictions


class Doubt(NamedTuple):
    by_row: pd.Series | None = None
    wrong: Estimate | None = None
    """The share of the labels that look wrong, where that is many."""


def label_doubt(track: Track, runners: Sequence[Runner]) -> Doubt:
    study, data = track.study, track.study.data
    if data.classes is None or study.engine.was_interrupted:
        return Doubt()
    output: Output = "probabilities"
    pool = [
        one
        for one in (track.user, *runners)
        if not one.failure and track.output(one) == output and set(track.all) <= one.raw.keys()
    ]
    if pool:
        weights = weigh(track, [one.raw for one in pool], track.all, output, parts=0)[0]
        best = np.argsort(-weights, kind="stable")[: 1 if data.n > LONG_ROWS else None]
        members = {pool[k]: weights[k] for k in best if weights[k]}
    elif track.measured.learner.has_scores:
        members = {replace(track.user, raw={}): 1}
    else:
        members, output = {track.user: 1}, "labels"
    chances, agreed = np.full((2, data.n), np.nan)
    for rows, outputs in _held_out(track, list(members), output):
        if outputs:
            found = _mean(data, outputs, members, output)
            chances[rows] = found[np.arange(len(found)), data.y[rows]]
            agreed[rows] = found.max(axis=1)
    if not (known := ~np.isnan(chances)).any():
        return Doubt()
    numbers = data.X if data.positional else range(data.n)
    doubt = pd.Series(1 - chances, pd.Index(numbers, name="row"), name="label_doubt")
    sample = Sample(np.ones(known.sum()), _units(track)[known])
    commonest = np.bincount(data.y[: data.n]).max() / data.n
    return Doubt(doubt, wrong_share(chances[known], agreed[known], commonest, sample))


def _units(track: Track) -> np.ndarray:
    """Of each training row. One that no fit trains on is a unit of its own."""
    split, n = track.study.split, track.study.data.n
    units = split.n_units + np.arange(n)
    units[split.pool] = split.units
    return units


def _new_folds(track: Track) -> list[Fit]:
    study, data = track.study, track.study.data
    units, rng = _units(track), np.random.default_rng(study.options.seed)
    rows = np.arange(data.n) if data.time is None else np.argsort(data.time, kind="stable")
    folds = max(FOLDS, -(-data.n * data.outputs // MOST_CELLS))
    fold = (rng.permutation(units.max() + 1) % folds)[units[rows]]
    return [
        Fit(some(rows[fold != k], MOST_TRAINED, rng), rows[fold == k], new_seed(rng))
        for k in np.unique(fold)
    ]


def _held_out(
    track: Track, members: Sequence[Runner], output: Output
) -> Iterator[tuple[Rows, dict[Runner, NDArray]]]:
    """Each fold's rows, with the outputs of the members that worked on it.

    The user's own large fits are the folds, if they hold out every row once.
    """
    data, own = track.study.data, track.user.outputs
    if track.study.split.is_cross_validated and sum(map(len, own.values())) == data.n:
        track.fit([one for one in members if one is not track.user], list(own), output)
        for i in own:
            yield track.tested(i).predict, {one: one.raw[i] for one in members if i in one.raw}
        return
    fits = _new_folds(track)
    step = max(MOST_CELLS * len(fits) // (data.n * data.outputs), 1)
    for batch in (fits[start : start + step] for start in range(0, len(fits), step)):
        for fit, *outcomes in zip(batch, *track.predictions(members, batch, output), strict=True):
            each = zip(members, outcomes, strict=True)
            yield fit.predict, {one: o for one, o in each if not isinstance(o, Failure)}


def _mean(
    data: Dataset, outputs: dict[Runner, NDArray], weights: dict[Runner, int], output: Output
) -> Floats:
    """Scaled to the classes' own shares, which undoes any class weights or resampling."""
    each = (np.eye(data.outputs)[o[:, 0]] if output == "labels" else o for o in outputs.values())
    mean = combine(each, "values", None, [weights[one] for one in outputs])
    shares = np.bincount(data.y[: data.n], minlength=mean.shape[1]) / data.n
    for _ in range(EVENINGS):
        mean = mean * (shares + 1 / len(mean)) / (mean.mean(axis=0) + 1 / len(mean))
        mean /= np.maximum(mean.sum(axis=1, keepdims=True), 1e-300)
    return mean
