"""Try the remedies for drift, before the other families, which then get the best of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from biasvar.models.changes import as_given
from biasvar.models.for_drift import Wrapping, recent, wrappings
from biasvar.studies.history import History
from biasvar.studies.race import race
from biasvar.studies.table import TableStudy
from biasvar.studies.track import Runner, Track, Tried

SIGN = 0.03  # of the loss: a shift or a gain that is a sign of drift
MOST_AHEAD = 0.1  # of the history; the size of a test set may say nothing of its dates


@dataclass(frozen=True, eq=False)
class Drift:
    tried: list[Tried]
    runners: list[Runner]
    best: Wrapping | None = None
    """What other families get."""


def try_drift(track: Track, history: History | None) -> Drift:
    study, measured = track.study, track.measured
    if not study.split.is_forward:
        return Drift([], [])
    learner, data = measured.learner, study.data
    own, runners = as_given(learner), dict[Runner, Wrapping]()
    for share, outputs in history.outputs.items() if history else ():
        wrapping = recent(learner, data, share)
        runners[Runner(wrapping.around(own), raw=dict(outputs))] = wrapping
    signs = [measured.shift.amount.value if measured.shift else np.inf]
    signs += history.table["gain"].tolist() if history else []
    if max(signs) > SIGN * track.loss:
        for wrapping in wrappings(learner, data, _ahead(study)):
            runners[track.runner(wrapping.around(own))] = wrapping
    tried = race(track, list(runners)) if runners else []
    # Not every family takes weights.
    by_candidate = {id(runner.candidate): one for runner, one in runners.items()}
    shared = [
        t for t in tried if t.gain.share.value > SIGN and t.candidate.kind != "fading_weights"
    ]
    best = max(shared, key=lambda one: one.gain.share.value, default=None)
    return Drift(tried, list(runners), by_candidate[id(best.candidate)] if best else None)


def _ahead(study: TableStudy) -> float:
    data, last = study.data, study.split.folds[-1]
    if data.X_test is not None or data.time is None:
        return min((len(data.y) - data.n) / 2 / data.n, MOST_AHEAD)
    ranks = np.sort(data.time)
    middle, end = np.median(data.time[last.test]), data.time[last.train].max()
    between = np.searchsorted(ranks, middle) - np.searchsorted(ranks, end)
    return float(between / np.searchsorted(ranks, end, side="right"))
