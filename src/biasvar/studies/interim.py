"""What a diagnosis says while its remedies still run: the terms, and the time that is left.

Changes to the user's model cost some multiple of its own fits, which have been timed. Other
families cost a power of the table's size. `calibration/time_left.py` derives both.
"""

from __future__ import annotations

import math
import timeit
from typing import NamedTuple

import numpy as np
from scipy import sparse

from biasvar.data.inputs import as_frame, take, width
from biasvar.data.libraries.scikit_learn import is_one_of, predictors
from biasvar.engines.progress import in_words
from biasvar.plans.ring import fits_per_member
from biasvar.results.base import so_far
from biasvar.studies.bag import MEMBERS, is_worth_bagging
from biasvar.studies.entries import Wishes
from biasvar.studies.track import Track

USUAL_ROWS, WORD_COLUMNS, WIDEST = 2_000, 4, 200  # a column of words becomes several
CHANGE_COST = 2  # of a change on a large training set, in average fits of the model itself


class Work(NamedTuple):
    """What the time of a race depends on."""

    fit_seconds: float
    """Of the user's model, on average."""
    first: int
    """The fits that every candidate gets."""
    later: int
    """Those that the best get too."""
    bag: int
    """Those of a bag, if one is tried."""
    ideas: int
    is_forest: bool
    has_rivals: bool
    rows: int
    columns: int
    outputs: int
    pace: float
    """Milliseconds that this machine takes for a standard task."""


class Costs(NamedTuple):
    changes: float = 27
    """In fits of the user's model."""
    forest: float = 0.074
    """The factor on that for a forest, which is scouted with few trees."""
    rivals: float = 0.52
    """In standard tasks, for each first fit on a small table."""
    rivals_growth: float = 0.32
    rivals_later: float = 0.33
    rows_power: float = 0.93
    columns_power: float = 0.19
    outputs_power: float = 0.62

    def seconds(self, work: Work) -> float:
        """On one core."""
        changes = self.changes * self.forest**work.is_forest
        fits = changes + work.bag + work.ideas * (work.first + work.later)
        size = (
            (work.rows / USUAL_ROWS) ** self.rows_power
            * work.columns**self.columns_power
            * max(work.outputs - 1, 1) ** self.outputs_power
        )
        each = (self.rivals + self.rivals_growth * size) * work.pace * work.has_rivals
        return fits * work.fit_seconds + each * (work.first + self.rivals_later * work.later)


def work_of(track: Track, wishes: Wishes) -> Work:
    study, measured, numbers = track.study, track.measured, np.random.default_rng(0).random(20_000)
    data = study.rivals_data
    bag = is_worth_bagging(measured) and not measured.learner.takes_positions
    return Work(
        study.engine.workers.busy / max(measured.fits, 1),
        len(track.first),
        len(track.all) - len(track.first),
        bag * MEMBERS * fits_per_member(study.split),
        len(wishes.ideas),
        any(is_one_of(one, {"BaseForest"}) for one in predictors(measured.learner.template)),
        wishes.other_families and data.is_table,
        track.layout.n_train,
        _columns(data.X) if data.is_table else 1,
        data.outputs,
        1_000 * min(timeit.repeat(lambda: sorted(numbers[:5_000].tolist()), number=2, repeat=3)),
    )


def _columns(X: object) -> int:
    if sparse.issparse(X) or not width(X) or (frame := as_frame(take(X, np.arange(2)))) is None:
        return WIDEST
    return min(sum(1 if kind.kind in "biuf" else WORD_COLUMNS for kind in frame.dtypes), WIDEST)


def seconds_left(track: Track, wishes: Wishes) -> float:
    engine, work = track.study.engine, work_of(track, wishes)
    own = Costs().seconds(work._replace(has_rivals=False))
    paid = engine.allowance.budget - engine.allowance.spent
    if math.isfinite(paid):
        own = min(own, paid * work.fit_seconds * CHANGE_COST)
    return engine.wall_time(own + Costs().seconds(work._replace(fit_seconds=0)))


def say_interim(track: Track, wishes: Wishes) -> None:
    """With a leak the terms mean nothing, and are left out as in a report."""
    study, estimates = track.study, track.measured.estimates
    if estimates.is_flawless or study.options.progress is False:
        return
    terms, seconds = estimates.terms, seconds_left(track, wishes)
    found = "" if study.leaks else so_far(study.criterion.style, terms.loss, terms.variance) + "\n"
    study.engine.progress.expect(0, "Trying remedies")
    study.engine.progress.foresee(seconds, f"{found}Trying remedies will take {in_words(seconds)}.")
