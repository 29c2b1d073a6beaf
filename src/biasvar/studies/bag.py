"""Bags of a learner, measured on the rows that each member left out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from biasvar.data.learner import Learner
from biasvar.plans import ring
from biasvar.plans.fit import Failure
from biasvar.studies.study import CELLS_AT_ONCE, Failures
from biasvar.studies.table import TableStudy


def fits_per_member(study: TableStudy) -> int:
    return 1 if study.split.scored_units is None else 2


def bag_members(study: TableStudy, learner: Learner, members: int) -> Iterator[NDArray]:
    """Raw predictions for each member, `(scored + watched rows, outputs)`.

    A scored row is predicted by a fit on a random half that doesn't hold it. The watched rows are
    predicted by one fit, which holds half of them, as a bag's member does of its training rows.
    """
    split = study.split
    watched = split.pool[split.watched]
    step = max(CELLS_AT_ONCE // 10 // (len(split.scored) * study.data.outputs), 1)
    for start in range(0, members, step):
        rungs = [ring.bag_member(split, study.rng) for _ in range(min(step, members - start))]
        fits = [
            replace(
                fit,
                predict=np.concatenate([split.scored[held], watched[: len(watched) * (i == 0)]]),
            )
            for rung in rungs
            for i, (fit, held) in enumerate(zip(rung.fits, rung.held, strict=True))
        ]
        (outcomes,) = study.predictions(study.data, [learner], fits)
        if failures := Failures(o.reason for o in outcomes if isinstance(o, Failure)):
            raise failures.error(learner)
        arrays = iter(o for o in outcomes if not isinstance(o, Failure))
        for rung in rungs:
            halves = [next(arrays) for _ in rung.fits]
            scored = np.empty((len(split.scored), halves[0].shape[1]))
            for held, raw in zip(rung.held, halves, strict=True):
                scored[held] = raw[: held.sum()]
            yield np.vstack([scored, halves[0][-len(watched) :]])
