"""Fit learners on a table in stages, until more fits would no longer sharpen their terms."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Floats
from biasvar.data.learner import Learner
from biasvar.plans import ring
from biasvar.plans.fit import Failure
from biasvar.plans.ring import Rung
from biasvar.stats.full_size import FullSize, at_full_size
from biasvar.stats.tally import Tally
from biasvar.studies.study import Failures
from biasvar.studies.table import TableStudy

PRECISION = 0.04  # of the loss: the standard error, due to the fits, that is small enough
SHAPE_PRECISION = 0.08  # for several learners, whose paired differences are what matters
CHEAP_ROWS = 1_200  # on a smaller table fits cost little, so the precision is finer in proportion
BESIDE_ROWS = 0.25  # this much of the error due to the rows widens an interval by only 3%
LEAST_UNITS_FOR_CLOSE_PAIRS = 20
ROUNDING = 1e-11  # a relative error in predictions that is no error of the model's
MOST_FITS = 120
TINY_ROWS, MOST_FITS_IF_TINY = 200, 75  # there the rows' own error hides what more fits would add


class Measurement:
    """What the fits of one learner have shown so far."""

    full: FullSize

    def __init__(self, study: TableStudy, learner: Learner) -> None:
        self.study, self.learner = study, learner
        split = study.split
        watched = split.pool[split.watched]
        self.tally = Tally(study.loss, study.y, study.data.targets(watched), split.watched_at)
        self.fits = 0
        self.failures = Failures()
        self.scale = len(study.split.pool) / study.data.n
        """Turns a share of the pool into a share of all rows."""
        self.first: dict[float, tuple[Rung, list[NDArray | Failure]]] = {}
        """The first fits of each size, where they are kept to pair other models with."""

    def add(self, rung: Rung, outcomes: list[NDArray | Failure], keep: bool) -> None:
        self.fits += len(outcomes)
        self.failures.update(o.reason for o in outcomes if isinstance(o, Failure))
        if keep:
            self.first.setdefault(rung.share, (rung, outcomes))
        loss, classes = self.study.loss, self.study.data.n_classes
        encoded = [None if isinstance(o, Failure) else loss.encode(o, classes) for o in outcomes]
        pairs = {"apart": rung.apart, "close": rung.close}
        self.tally.add(rung.share, encoded, rung.held, rung.seen, pairs)  # type: ignore[arg-type]

    def conclude(self, precision: float) -> bool:
        """Work out the terms, and say whether they are precise enough."""
        if max(self.tally.shares("loss"), default=0) < 0.5:
            raise self.failures.error(self.learner)
        self.full = at_full_size(self.tally, self.study.sample, self.scale, ring.SWAPPED)
        return self.is_flawless() or self.full.fit_error <= max(
            precision, BESIDE_ROWS * self.full.row_error
        )

    def is_flawless(self, size: float = 1.0) -> bool:
        """Whether the loss is 0 but for rounding, so that its parts mean nothing."""
        y = self.study.y
        rounding = (
            float(self.study.loss(y * (1 + ROUNDING), y).mean())
            if self.study.loss.name in ("squared", "absolute")
            else ROUNDING
        )
        return bool(self.full.losses[size][0] <= rounding)

    def row_losses(self) -> Floats:
        """Each scored row's held-out loss near the full size, scaled to the loss there."""
        shares = [share for share in self.tally.shares("loss") if share > 0.6]
        rows = sum(self.tally.repeats(share) * self.tally.rows("loss", share) for share in shares)
        return scaled(np.asarray(rows), self.study, self.full.losses[1.0][0])

    def error_rate(self) -> float | None:
        """Under a loss on probabilities: how often the likeliest class is wrong, in large fits."""
        if self.study.loss.output != "probabilities" or not self.first:
            return None
        rung, outcomes = self.first[max(self.first)]
        wrong, weights = [], []
        for held, outcome in zip(rung.held, outcomes, strict=True):
            if not isinstance(outcome, Failure):
                wrong.append(
                    outcome[: held.sum()].argmax(axis=1) != self.study.y[held].argmax(axis=1)
                )
                weights.append(self.study.weights[held] + 1e-300)
        return (
            float(np.average(np.concatenate(wrong), weights=np.concatenate(weights)))
            if wrong
            else None
        )

    def step(self) -> float:
        """How far the loss was carried down from the largest measured size."""
        losses = self.full.losses
        return float(losses[max(size for size in losses if size < 1)][0] - losses[1.0][0])


def scaled(rows: Floats, study: TableStudy, mean: float = 1.0) -> Floats:
    found = study.sample.mean(rows)
    return rows * (mean / found) if found > 0 else np.full(len(rows), mean)


def _stages(study: TableStudy, spent: int) -> Iterator[list[Rung]]:
    """15 fits, then 30 that look near the full size, then repeats of both."""
    split, rng = study.split, study.rng
    left = MOST_FITS if study.data.n > TINY_ROWS else MOST_FITS_IF_TINY
    left = left if study.options.fits is None else study.options.fits - spent
    close = split.n_units >= LEAST_UNITS_FOR_CLOSE_PAIRS
    for turn, wants_close in enumerate((False, True, False, False, True, False)):
        if wants_close and close and left >= 30:
            rungs = ring.close_pairs(split, rng)
        elif left >= 15 or turn == 0:
            rungs = ring.ladder(split, rng, left)
        else:
            return
        left -= sum(len(rung.fits) for rung in rungs)
        yield rungs


def measure(
    study: TableStudy, learners: Sequence[Learner], extra: Sequence[Rung] = (), spent: int = 0
) -> list[Measurement]:
    """All learners get the same fits. `extra` rungs run with the first stage.

    `spent` fits, made elsewhere, count against the user's cap.
    """
    found = [Measurement(study, learner) for learner in learners]
    precision = (
        PRECISION * min(study.data.n / CHEAP_ROWS, 1) if len(found) == 1 else SHAPE_PRECISION
    )
    for turn, rungs in enumerate(_stages(study, spent + sum(len(rung.fits) for rung in extra))):
        rungs = [*rungs, *extra] if turn == 0 else rungs
        fits = [fit for rung in rungs for fit in rung.fits]
        for one, outcomes in zip(found, study.predictions(study.data, learners, fits), strict=True):
            remaining = iter(outcomes)
            for rung in rungs:
                one.add(rung, list(islice(remaining, len(rung.fits))), keep=len(found) == 1)
        if all([one.conclude(precision) for one in found]):  # noqa: C419 (each must conclude)
            break
    return found
