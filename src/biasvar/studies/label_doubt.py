"""How likely each training row's label is wrong, by the best models that never saw it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from biasvar.arrays import Floats
from biasvar.data.features import some
from biasvar.models.ensembles import combine
from biasvar.plans.fit import Failure, Fit, new_seed
from biasvar.stats.intervals import Estimate, Sample
from biasvar.stats.label_noise import wrong_share
from biasvar.stats.losses import Output
from biasvar.studies.blending import weigh
from biasvar.studies.track import Runner, Track

FOLDS, EVENINGS = 5, 10
LONG_ROWS = 20_000  # on more, the best model alone is fitted again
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
        weights = weigh(track, [one.raw for one in pool], track.all, output)[0]
        best = np.argsort(-weights, kind="stable")[: 1 if data.n > LONG_ROWS else None]
        members = {pool[k]: weights[k] for k in best if weights[k]}
    else:
        members = {
            replace(track.user, raw={}) if track.measured.learner.has_scores else track.user: 1
        }
        output = output if track.measured.learner.has_scores else "labels"
    chances, agreed = np.full((2, data.n), np.nan)
    fits = _folds(track)
    for i, fit in fits.items():
        if (found := _held_out(track, members, i, fit, output)) is not None:
            chances[fit.predict] = found[np.arange(len(found)), data.y[fit.predict]]
            agreed[fit.predict] = found.max(axis=1)
    if not (known := ~np.isnan(chances)).any():
        return Doubt()
    doubt = pd.Series(1 - chances, pd.RangeIndex(data.n, name="row"), name="label_doubt")
    sample = Sample(np.ones(known.sum()), _units(track)[known])
    commonest = np.bincount(data.y[: data.n]).max() / data.n
    return Doubt(doubt, wrong_share(chances[known], agreed[known], commonest, sample))


def _units(track: Track) -> np.ndarray:
    """Of each training row. One that no fit trains on is a unit of its own."""
    split, n = track.study.split, track.study.data.n
    units = split.n_units + np.arange(n)
    units[split.pool] = split.units
    return units


def _folds(track: Track) -> dict[int | tuple[int], Fit]:
    """The user's own large fits by their keys, if those hold out every row once."""
    study, data = track.study, track.study.data
    if study.split.is_cross_validated and sum(map(len, track.user.outputs.values())) == data.n:
        return {i: track.tested(i) for i in track.user.outputs}
    units, rng = _units(track), np.random.default_rng(study.options.seed)
    rows = np.arange(data.n) if data.time is None else np.argsort(data.time, kind="stable")
    folds = max(FOLDS, -(-data.n * data.outputs // MOST_CELLS))
    fold = (rng.permutation(units.max() + 1) % folds)[units[rows]]
    return {
        (k,): Fit(some(rows[fold != k], MOST_TRAINED, rng), rows[fold == k], new_seed(rng))
        for k in np.unique(fold).tolist()
    }


def _held_out(
    track: Track, members: dict[Runner, int], key: object, fit: Fit, output: Output
) -> Floats | None:
    """The members' mean probabilities, or `None` if all of them fail.

    They are scaled to the classes' own shares, which undoes any class weights or resampling.
    """
    study = track.study
    known = {one: one.raw[key] for one in members if isinstance(key, int) and key in one.raw}
    missing = [one for one in members if one not in known]
    for one, [outcome] in zip(missing, track.predictions(missing, [fit], output), strict=True):
        known |= {} if isinstance(outcome, Failure) else {one: outcome}
    if not known:
        return None
    each = (
        np.eye(study.data.outputs)[o[:, 0]] if output == "labels" else o for o in known.values()
    )
    mean = combine(each, "values", None, [members[one] for one in known])
    shares = np.bincount(study.data.y[: study.data.n], minlength=mean.shape[1]) / study.data.n
    for _ in range(EVENINGS):
        mean = mean * (shares + 1 / len(mean)) / (mean.mean(axis=0) + 1 / len(mean))
        mean /= np.maximum(mean.sum(axis=1, keepdims=True), 1e-300)
    return mean
