"""Fit learners on a table in stages, until more fits would no longer sharpen their terms."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from biasvar.data.learner import Learner
from biasvar.plans import ring
from biasvar.plans.extent import Extent
from biasvar.plans.fit import Failure, Fit, Stopped
from biasvar.plans.ring import Rung
from biasvar.plans.split import FIFTHS, Split
from biasvar.stats.draws import log_slope
from biasvar.stats.estimates import Estimates
from biasvar.stats.full_size import FullSize
from biasvar.stats.layout import NEAR_FULL, Role
from biasvar.stats.record import Record
from biasvar.stats.shift import Shift, shift_of
from biasvar.studies.first_fit import look_at_first_fit
from biasvar.studies.rare_class import RareClass, rare_class
from biasvar.studies.remarks import NO_VARIANCE, Failures, clipping_warnings
from biasvar.studies.table import LEAST_FITS, TableStudy

PRECISION = 0.04  # of the loss: the standard error, due to the fits, that is small enough
SHAPE_PRECISION = 0.08  # for several learners, whose paired differences are what matters
CHEAP_ROWS = 1_200  # on a smaller table fits cost little, so the precision is finer in proportion
# Of the error due to the rows. The first widens an interval by 3%, and on costlier tables the
# second by 17%.
BESIDE_ROWS, MOST_BESIDE_ROWS = 0.25, 0.6
LEAST_UNITS_FOR_CLOSE_PAIRS = 20
FIRST_STAGE, MOST_FITS = 15, 120
LIKELY_CHANGES, CHANGE_COST = 15, 1.2  # trainings for remedies, and fits on all the rows for each
MANY_MODULES, SLOWEST_IMPORT = (
    50,
    60,
)  # a first fit that loads so many may spend these seconds on it
AMPLE = 3  # times what a stage is expected to take
STEEP, RISING = -0.6, 0.1  # slopes of the loss, past which a brief study's error doubles
FEW_ERRORS = 0.2  # a loss with this relative error rests on about 25 rows: too few to be brief
MOSTLY_VARIANCE = 0.6  # of the loss
DEALINGS = 4  # of a fold, at least
TINY_ROWS, MOST_FITS_IF_TINY = 200, 75  # there the rows' own error hides what more fits would add


@dataclass(frozen=True, eq=False)
class Measurement:
    """What the fits of one learner showed."""

    learner: Learner
    estimates: Estimates
    denser: Estimates
    """The same, unless whole dates were dealt out for those. Then these are from single rows."""
    fits: int
    first_fits: Mapping[Role, Sequence[Fit]]
    """Those of the record's first set in each role. Other models are paired with it on these."""
    warnings: Sequence[str]
    notes: Sequence[str]
    rare: RareClass | None = None
    shift: Shift | None = None


def measure(
    study: TableStudy,
    learners: Sequence[Learner],
    extra: Sequence[Rung] = (),
    spent: int = 0,
    planned: Sequence[Rung] = (),
) -> list[Measurement]:
    """All learners get the same fits, but in a brief study only those in doubt get later stages.

    `extra` rungs run with the first stage. `spent` fits, made elsewhere, count against the user's
    cap. `planned` rungs are all that runs.
    """
    split, elsewhere = study.split, spent + sum(len(rung.fits) for rung in extra)
    if study.is_costly and not planned:
        _begin(study, learners, elsewhere)
    budget, fitting = Budget(study, elsewhere), _Fitting(study, learners)
    plan = iter([budget.spend([*planned])]) if planned else stages(study, extra, budget)
    if split.ring is not None and not fitting.try_few_fifths(next(plan)):
        extra = [ring.one_size(study.split, rung.layout.n_train, study.rng) for rung in extra]
        return measure(study, learners, extra, spent)
    fitting.run(plan)
    study.check_errors(fitting.records[0])
    by_dates = study.allow_for_runs(fitting.records[0])
    denser = fitting.records = [record.under(study.scoring) for record in fitting.records]
    if by_dates and budget.left >= 2 * len(split.folds) and not study.engine.allowance.is_late:
        fitting.records = [replace(r, sets=(r.first(Role.LARGE),)) for r in denser]
        fitting.run(_dealt(by_dates, study.rng, budget, [Role.HALF]))
    first_fits, estimates_of = fitting.first_fits, fitting.estimates_of
    has_spare = len(learners) == 1 and not (study.options.fits or study.is_costly)
    spare = first_fits[Role.LARGE] if has_spare or learners[0].is_recipe else None
    measured = []
    for learner, record, dense, failed, fits in zip(
        learners, fitting.records, denser, fitting.failures, fitting.made, strict=True
    ):
        shift = shift_of(estimates_of(record), study.copied) if split.can_shift else None
        lasting = shift.share if shift and shift.is_clear else 0.0
        estimates = Estimates(record, shift=lasting) if lasting else estimates_of(record)
        measured.append(
            Measurement(
                learner,
                estimates,
                estimates if dense is record else Estimates(dense, shift=lasting),
                fits - failed.stopped,
                first_fits,
                warnings=[
                    *failed.warnings(fits),
                    *[NO_VARIANCE] * (not estimates.has_variance),
                    *clipping_warnings(estimates.clipped_share),
                ],
                notes=study.model_notes(),
                rare=rare_class(study, learner, record.first(Role.LARGE), spare),
                shift=shift,
            )
        )
    return measured


class _Fitting:
    """The learners' records, as their fits come in."""

    def __init__(self, study: TableStudy, learners: Sequence[Learner]) -> None:
        self.study, self.learners = study, learners
        self.records = [Record(study.scoring, study.split.n_train)] * len(learners)
        self.failures, self.made = [Failures()] * len(learners), [0] * len(learners)
        self.first_fits: dict[Role, Sequence[Fit]] = {}
        self.estimates_of = cache(Estimates)

    def run(self, plan: Iterator[list[Rung]]) -> None:
        active = list(range(len(self.learners)))
        while (active := self._in_doubt(active)) and (rungs := next(plan, None)):
            fits = [fit for rung in rungs for fit in rung.fits]
            each = _predictions(self.study, [self.learners[i] for i in active], fits)
            self._record(rungs, dict(zip(active, each, strict=True)))
            if self.study.engine.allowance.is_late:
                return

    def _in_doubt(self, active: list[int]) -> list[int]:
        study = self.study
        if study.split.is_whole or not self.first_fits:
            return active
        unsure = (i for i in active if not _is_enough(study, self.estimates_of(self.records[i])))
        return list(unsure) if study.extent.is_brief else active * (next(unsure, None) is not None)

    def _record(self, rungs: list[Rung], each: Mapping[int, Sequence[NDArray | Failure]]) -> None:
        for i, outcomes in each.items():
            self.records[i] = recorded(self.records[i], rungs, outcomes)
            self.failures[i] = self.failures[i].plus(outcomes)
            self.made[i] += len(outcomes)
            if not self.records[i].sizes(*NEAR_FULL):
                raise self.failures[i].error(self.learners[i])
        for rung in rungs:
            self.first_fits.setdefault(rung.layout.role, rung.fits)

    def try_few_fifths(self, rungs: list[Rung]) -> bool:
        """The first stage of a narrowed split. If that won't do, the study is widened.

        The scored rows lie far apart, so the last fit also predicts a stretch of neighbours. They
        may lack the table's few large errors, so it predicts many of the others too.
        """
        study, (*fits, last) = self.study, [fit for rung in rungs for fit in rung.fits]
        stretch, others = study.stretch(last.train), study.untested(last.train)
        longer = replace(last, predict=np.hstack([last.predict, stretch, others]))
        each = _predictions(study, self.learners, [*fits, longer])
        worked = [[one for one in outcomes if not isinstance(one, Failure)] for outcomes in each]
        if min(map(len, worked)) <= len(fits):  # so few can't spare one
            for learner in (one for one, own in zip(self.learners, worked, strict=True) if not own):
                _refuse_if_broken(study, learner)
            study.widen(Extent.ALL)
            return False
        ends = np.cumsum([len(last.predict), len(stretch)])
        usual, along, elsewhere = zip(*(np.split(own[-1], ends) for own in worked), strict=True)
        study.check_stretch(stretch, along[0])
        self._record(rungs, {i: [*own[:-1], usual[i]] for i, own in enumerate(worked)})
        found = list(map(self.estimates_of, self.records))
        best = found[i := int(np.argmin([one.full.loss[0] for one in found]))]
        if study.extent.is_brief and (
            best.is_flawless
            or max(best.full.means.row_error, study.row_error(others, elsewhere[i])) > FEW_ERRORS
        ):
            study.widen(study.extent)
            return False
        return True


def _refuse_if_broken(study: TableStudy, learner: Learner) -> None:
    """It failed on the fifths so far. If it does on the others too, no model need be fitted."""
    split = study.split
    fits = [ring.large_fit(split, k, split.in_fifths([k])[:1_000], study.rng) for k in FIFTHS[1:]]
    [outcomes] = study.predictions(study.data, [learner], fits)
    if all(isinstance(one, Failure) for one in outcomes):
        raise Failures().plus(outcomes).error(learner)


def _begin(study: TableStudy, learners: Sequence[Learner], elsewhere: int) -> None:
    """Against the clock it is a fit of the smallest plan, which is kept only if time is short."""
    budget, allowance = Budget(study, elsewhere), study.engine.allowance
    likely, rng = min(budget.left, FIRST_STAGE), deepcopy(study.rng)
    if allowance.is_timed and study.options.budget is None:
        budget.left = study.least_fits
    fits = [fit for rung in next(_plan(study, rng, budget)) for fit in rung.fits]
    modules, small = len(sys.modules), sorted(fits, key=lambda fit: len(fit.train))
    look_at_first_fit(study, learners, small[0])
    others = min(allowance.budget, LIKELY_CHANGES + likely) - likely if study.share < 1 else 0
    rows = np.mean([len(fit.train) for fit in fits]) * (likely + elsewhere) * len(learners)
    rows += others * CHANGE_COST * study.split.size - len(small[0].train)
    study.say_time(rows)
    if (
        len(sys.modules) > modules + MANY_MODULES
        and allowance.seconds(len(small[0].train)) < SLOWEST_IMPORT
    ):
        allowance.forget_pace()
        look_at_first_fit(study, learners, small[1])
        study.say_time(rows - len(small[1].train), "second fit, which had nothing to load")


def _predictions(
    study: TableStudy, learners: Sequence[Learner], fits: Sequence[Fit]
) -> list[list[NDArray | Failure]]:
    """Where time is short they are made in waves: a large fit, and then from the smallest up."""
    allowance = study.engine.allowance
    if allowance.in_time(study.split.size) > AMPLE * len(fits) * len(learners):
        return list(study.predictions(study.data, learners, fits))
    order = [0, *sorted(range(1, len(fits)), key=lambda j: len(fits[j].train))]
    each, step = dict[int, Sequence[NDArray | Failure]](), study.engine.workers.cores
    for wave in (order[start : start + step] for start in range(0, len(fits), step)):
        outcomes = study.predictions(study.data, learners, [fits[j] for j in wave])
        for j, *own in zip(wave, *outcomes, strict=True):
            stops = [one for one in own if isinstance(one, Stopped)]  # for all, to keep them paired
            each[j] = stops[:1] * len(own) or own
    return [[each[j][i] for j in range(len(fits))] for i in range(len(learners))]


class Budget:
    """The fits that one learner may still have."""

    def __init__(self, study: TableStudy, elsewhere: int = 0) -> None:
        usual = MOST_FITS if study.data.n > TINY_ROWS else MOST_FITS_IF_TINY
        usual = max(usual, 13 * len(study.split.folds))  # dealt by rows, and again by dates
        if study.learners[0].takes_positions and study.options.budget is None:
            usual = max(FIRST_STAGE, study.least_fits)
        in_time = study.engine.allowance.in_time(study.split.size) * study.share
        in_time = max(in_time / len(study.learners) - elsewhere, study.least_fits)
        cap = study.fits_for_terms(study.least_fits) - elsewhere
        self.spent, self.left = 0, int(min(cap, in_time, cap if study.options.fits else usual))

    def spend(self, rungs: list[Rung]) -> list[Rung]:
        fits = sum(len(rung.fits) for rung in rungs)
        self.spent, self.left = self.spent + fits, self.left - fits
        return rungs


def stages(
    study: TableStudy, extra: Sequence[Rung] = (), budget: Budget | None = None
) -> Iterator[list[Rung]]:
    plan = _plan(study, study.rng, budget or Budget(study))
    yield [*next(plan), *extra]
    yield from plan


def _plan(study: TableStudy, rng: np.random.Generator, budget: Budget) -> Iterator[list[Rung]]:
    split, is_shape = study.split, study.extent is Extent.SHAPE
    if split.is_whole:
        yield from _dealt(split, rng, budget, [Role.LARGE, Role.HALF], quarters=not is_shape)
        return
    if split.ring is not None:
        large, half, small = ring.short_ladder(split, rng, 2 if is_shape else 3)
        yield from map(
            budget.spend, [[large, small], [half]] if is_shape else [[large, half, small]]
        )
    elif is_shape:
        yield budget.spend(ring.ladder(split, rng, LEAST_FITS))
    yield from _on_a_ring(split, rng, budget, has_ladder=split.ring is not None)


def _on_a_ring(
    split: Split, rng: np.random.Generator, budget: Budget, has_ladder: bool
) -> Iterator[list[Rung]]:
    """15 fits, then 30 that look near the full size, then repeats of both."""
    close = split.n_units >= LEAST_UNITS_FOR_CLOSE_PAIRS
    for wants_close in (False, True, False, False, True, False)[has_ladder:]:
        if wants_close and close and budget.left >= 30:
            yield budget.spend(ring.close_pairs(split, rng))
        elif budget.left >= 15 or not budget.spent:
            yield budget.spend(ring.ladder(split, rng, budget.left))


def _dealt(
    split: Split, rng: np.random.Generator, budget: Budget, roles: list[Role], quarters: bool = True
) -> Iterator[list[Rung]]:
    """Each fold in those roles and in quarters. With few folds, it is dealt out again."""
    folds = len(split.folds)
    for turn in range(-(-DEALINGS // folds)):
        least = folds * sum(ring.DEALT[role] for role in roles)
        if turn and budget.left < least + folds * ring.DEALT[Role.SMALL]:
            return
        has_quarters = quarters and budget.left >= least + folds * ring.DEALT[Role.SMALL]
        yield budget.spend(ring.dealt(split, rng, roles + [Role.SMALL] * has_quarters))
        roles = [Role.HALF]


def recorded(
    record: Record, rungs: Sequence[Rung], outcomes: Sequence[NDArray | Failure]
) -> Record:
    """With the outcomes of those rungs' fits, in their order, added."""
    outputs = (None if isinstance(outcome, Failure) else outcome for outcome in outcomes)
    for rung in rungs:
        record = record.plus(rung.layout, list(islice(outputs, len(rung.fits))))
    return record


def _is_enough(study: TableStudy, estimates: Estimates) -> bool:
    """A metric gets no more fits than the loss that stands in for it would."""
    check = (
        is_smooth if study.extent.is_brief else partial(is_precise, learners=len(study.learners))
    )
    if estimates.is_flawless or check(estimates.full):
        return True
    plain = estimates.record.rowwise
    return plain is not estimates.record and check(Estimates(plain).full)


def is_smooth(full: FullSize) -> bool:
    """Whether a brief study can rest, as its smaller fits are a guide to the full size.

    Two sizes are none where the curve is steep. Three are none near an interpolation peak.
    """
    means = full.means
    if not (sizes := [n for n in means.sizes_of(Role.HALF, Role.SMALL) if n in means.apart]):
        return False
    slope = log_slope(full.losses, sizes[0], means.top)[0]
    is_near_peak = len(sizes) == 1 or full.gap_share(sizes[0])[0] > MOSTLY_VARIANCE
    return bool(STEEP < slope < RISING or not is_near_peak or is_precise(full, 2))


def is_precise(full: FullSize, learners: int = 1) -> bool:
    """Whether more fits would no longer sharpen the terms enough to be worth their time."""
    alone = PRECISION * min(full.means.n_train / CHEAP_ROWS, 1)
    beside = np.clip(BESIDE_ROWS * full.means.n_train / CHEAP_ROWS, BESIDE_ROWS, MOST_BESIDE_ROWS)
    enough = max(alone if learners == 1 else SHAPE_PRECISION, beside * full.means.row_error)
    return bool(full.fit_error <= enough)
