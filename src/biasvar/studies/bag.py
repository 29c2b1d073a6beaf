"""Bags of a learner, measured on the rows that each member left out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Floats
from biasvar.data.learner import Learner
from biasvar.errors import BiasvarError
from biasvar.models.averages import bag_of
from biasvar.models.candidate import Candidate
from biasvar.models.ensembles import combine
from biasvar.models.preparing import is_of_tree_ensembles
from biasvar.plans import ring
from biasvar.plans.fit import Failure
from biasvar.stats.gains import LEAST_GAIN, Pairing
from biasvar.stats.intervals import Gain
from biasvar.stats.layout import Role
from biasvar.studies.measure import Measurement
from biasvar.studies.remarks import Failures
from biasvar.studies.study import CELLS_AT_ONCE
from biasvar.studies.table import TableStudy
from biasvar.studies.track import Tried

MEMBERS = 15  # an odd number, and 93% of what endless bagging gains
FIRST_MEMBERS = 3  # enough to see that more would be wasted
# Of the loss. Halving the rows costs a bag's members more than a smaller spread repays.
LEAST_SPREAD = 0.1


class MemberError(BiasvarError):
    """A fit of one of a bag's members failed."""

    def __init__(self, failures: Failures, learner: Learner) -> None:
        super().__init__(*failures.error(learner).args)
        self.failure = failures.failure()


def is_worth_bagging(measured: Measurement) -> bool:
    """A forest is a bag already, and a tuned booster gains as much from sampling its rows."""
    terms = measured.estimates.terms
    has_spread = terms.spread.value > LEAST_SPREAD * terms.loss.value
    return has_spread and not is_of_tree_ensembles(measured.learner.template)


def try_bagging(study: TableStudy, measured: Measurement) -> Tried | tuple[Candidate, Failure]:
    """A bag, and its gain or why that could not be measured."""
    learner, estimates, each = (
        measured.learner,
        measured.estimates,
        ring.fits_per_member(study.split),
    )
    allowance, half = study.engine.allowance, study.split.size / 2
    members = max(min(MEMBERS, (study.options.fits or MEMBERS * each) // each), FIRST_MEMBERS)
    if (paid := allowance.left(half) / each) < FIRST_MEMBERS:
        return bag_of(learner, members, study.data), allowance.obstacle(half)
    members = int(min(members, paid))
    study.engine.progress.expect(members * each, "Bagging")

    pieces = [np.flatnonzero(held) for held in estimates.record.first(Role.LARGE).layout.held]
    pieces = pieces[:1] if len(pieces[0]) == len(study.split.scored) else pieces

    def outputs(bag: Iterable[NDArray]) -> NDArray:
        return combine(bag, study.loss.output, study.data.n_classes)[: len(study.split.scored)]

    def losses(bag: Iterable[NDArray]) -> Floats:
        """Piece by piece as the user's are, since a metric may rank rows only within a piece."""
        own = study.scoring.encode(outputs(bag))
        return study.scoring.parts([(rows, own[rows]) for rows in pieces]).means

    def gain(rows: Floats) -> Gain:
        return Pairing(estimates).unpaired_gain(rows, study.split.size)

    def bag() -> Candidate:
        return bag_of(learner, members, study.data, votes=study.loss.output == "labels")

    try:
        first = list(bag_members(study, learner, FIRST_MEMBERS))
        # Three members gain two thirds of all that bagging can, and their vote at least a third.
        one, three = np.mean([losses([member]) for member in first], axis=0), losses(first)
        if gain(three - (one - three) * study.loss.power**2 / 2).share.high <= 2 * LEAST_GAIN:
            members = FIRST_MEMBERS
        whole = outputs(chain(first, bag_members(study, learner, members - FIRST_MEMBERS)))
    except MemberError as error:
        return bag(), error.failure
    own = [(rows, whole[rows]) for rows in pieces] * (study.loss.output == "probabilities")
    return Tried(bag(), gain(losses([whole])), own)


def bag_members(
    study: TableStudy, learner: Learner, members: int, least: float = np.inf
) -> Iterator[NDArray]:
    """Each member's outputs, `(scored + watched rows, outputs)`. The clock may leave the `least`.

    A scored row is predicted by a fit on a random half that doesn't hold it. The watched rows are
    predicted by one fit, which holds half of them, as a bag's member does of its training rows.
    """
    split = study.split
    watched = split.pool[split.watched]
    step = max(CELLS_AT_ONCE // 10 // (len(split.scored) * study.data.outputs), 1)
    step = min(step, study.engine.workers.cores) if study.engine.allowance.is_timed else step
    for start in range(0, members, step):
        rungs = [ring.bag_member(split, study.rng) for _ in range(min(step, members - start))]
        fits = [
            replace(
                fit,
                predict=np.concatenate([split.scored[held], watched[: len(watched) * (i == 0)]]),
            )
            for rung in rungs
            for i, (fit, held) in enumerate(zip(rung.fits, rung.layout.held, strict=True))
        ]
        [outcomes] = study.predictions(study.data, [learner], fits)
        if (failures := Failures().plus(outcomes)).are_stopped and start >= least:
            return
        if failures.reasons:
            raise MemberError(failures, learner)
        arrays = iter(o for o in outcomes if not isinstance(o, Failure))
        for rung in rungs:
            halves = [next(arrays) for _ in rung.fits]
            scored = np.empty((len(split.scored), halves[0].shape[1]))
            for held, outputs in zip(rung.layout.held, halves, strict=True):
                scored[held] = outputs[: held.sum()]
            yield np.vstack([scored, halves[0][-len(watched) :]])
