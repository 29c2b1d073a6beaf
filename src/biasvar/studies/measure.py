"""Fit learners on a table in stages, until more fits would no longer sharpen their terms."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from numpy.typing import NDArray

from biasvar.data.learner import Learner
from biasvar.plans import ring
from biasvar.plans.fit import Failure, Fit
from biasvar.plans.ring import Rung
from biasvar.stats.estimates import Estimates
from biasvar.stats.full_size import FullSize
from biasvar.stats.layout import NEAR_FULL, Role
from biasvar.stats.record import Record
from biasvar.studies.rare_class import RareClass, rare_class
from biasvar.studies.remarks import Failures, clipping_warnings
from biasvar.studies.table import TableStudy

PRECISION = 0.04  # of the loss: the standard error, due to the fits, that is small enough
SHAPE_PRECISION = 0.08  # for several learners, whose paired differences are what matters
CHEAP_ROWS = 1_200  # on a smaller table fits cost little, so the precision is finer in proportion
BESIDE_ROWS = 0.25  # this much of the error due to the rows widens an interval by only 3%
LEAST_UNITS_FOR_CLOSE_PAIRS = 20
MOST_FITS = 120
TINY_ROWS, MOST_FITS_IF_TINY = 200, 75  # there the rows' own error hides what more fits would add


@dataclass(frozen=True, eq=False)
class Measurement:
    """What the fits of one learner showed."""

    learner: Learner
    estimates: Estimates
    first_fits: Mapping[Role, Sequence[Fit]]
    """Those of the record's first set in each role. Other models are paired with it on these."""
    warnings: Sequence[str]
    notes: Sequence[str]
    rare: RareClass | None = None


def measure(
    study: TableStudy, learners: Sequence[Learner], extra: Sequence[Rung] = (), spent: int = 0
) -> list[Measurement]:
    """All learners get the same fits. `extra` rungs run with the first stage.

    `spent` fits, made elsewhere, count against the user's cap.
    """
    records = [Record(study.scoring, study.data.n)] * len(learners)
    failures = [Failures()] * len(learners)
    first_fits: dict[Role, Sequence[Fit]] = {}
    for rungs in stages(study, extra, spent):
        fits = [fit for rung in rungs for fit in rung.fits]
        for i, outcomes in enumerate(study.predictions(study.data, learners, fits)):
            records[i], failures[i] = (
                recorded(records[i], rungs, outcomes),
                failures[i].plus(outcomes),
            )
            if not records[i].sizes(*NEAR_FULL):
                raise failures[i].error(learners[i])
        first_fits = {rung.layout.role: rung.fits for rung in rungs} | first_fits
        estimates = [Estimates(record) for record in records]
        if all(_is_enough(one, len(learners)) for one in estimates):
            break
    study.check_errors(records[0])
    spare = first_fits[Role.LARGE] if len(learners) == 1 and not study.options.fits else None
    return [
        Measurement(
            learner,
            one,
            first_fits,
            warnings=failed.warnings(one.record.fits) + clipping_warnings(one.clipped_share),
            notes=study.model_notes(),
            rare=rare_class(study, learner, one.record.first(Role.LARGE), spare),
        )
        for learner, one, failed in zip(learners, estimates, failures, strict=True)
    ]


def stages(study: TableStudy, extra: Sequence[Rung] = (), spent: int = 0) -> Iterator[list[Rung]]:
    """15 fits, then 30 that look near the full size, then repeats of both."""
    split, rng = study.split, study.rng
    left = MOST_FITS if study.data.n > TINY_ROWS else MOST_FITS_IF_TINY
    if study.options.fits is not None:
        left = study.options.fits - spent - sum(len(rung.fits) for rung in extra)
    close = split.n_units >= LEAST_UNITS_FOR_CLOSE_PAIRS
    for turn, wants_close in enumerate((False, True, False, False, True, False)):
        if wants_close and close and left >= 30:
            rungs = ring.close_pairs(split, rng)
        elif left >= 15 or turn == 0:
            rungs = ring.ladder(split, rng, left)
        else:
            return
        left -= sum(len(rung.fits) for rung in rungs)
        yield [*rungs, *extra] if turn == 0 else rungs


def recorded(
    record: Record, rungs: Sequence[Rung], outcomes: Sequence[NDArray | Failure]
) -> Record:
    """With the outcomes of those rungs' fits, in their order, added."""
    outputs = (None if isinstance(outcome, Failure) else outcome for outcome in outcomes)
    for rung in rungs:
        record = record.plus(rung.layout, list(islice(outputs, len(rung.fits))))
    return record


def _is_enough(estimates: Estimates, learners: int) -> bool:
    """A metric gets no more fits than the loss that stands in for it would."""
    if estimates.is_flawless or is_precise(estimates.full, learners):
        return True
    plain = estimates.record.rowwise
    return plain is not estimates.record and is_precise(Estimates(plain).full, learners)


def is_precise(full: FullSize, learners: int = 1) -> bool:
    """Whether more fits would no longer sharpen the terms enough to be worth their time."""
    alone = PRECISION * min(full.means.n_train / CHEAP_ROWS, 1)
    enough = max(alone if learners == 1 else SHAPE_PRECISION, BESIDE_ROWS * full.means.row_error)
    return bool(full.fit_error <= enough)
