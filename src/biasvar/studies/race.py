"""Measure candidates on the very fits that the user's model had, and drop losers early."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Floats
from biasvar.data.learner import Learner
from biasvar.models.candidate import Candidate
from biasvar.plans.fit import Failure, Fit
from biasvar.stats.intervals import Estimate, Gain, Sample
from biasvar.stats.selection import optimism
from biasvar.studies.measure import Measurement

FIRST_ROWS = 300  # test rows before anyone is dropped
ENOUGH_ROWS = 4_000  # pin a paired gain down to about 2% of the loss
COSTLY_ROWS = 3_000  # from here on, further fits have to earn their time
SLOPE_FITS = 2  # at half the size, to see how fast a finalist still improves with rows
FITS_LUCK = 1.1  # rows also err together, through the few fits that they share
Key = tuple[float, int]
"""A size, and a fit of that size."""


@dataclass(eq=False)
class Runner:
    candidate: Candidate
    outputs: dict[Key, NDArray] = field(default_factory=dict)
    """Its raw predictions of each fit's held-out rows."""
    failed: bool = False


class Race:
    def __init__(self, found: Measurement) -> None:
        self.found, self.study = found, found.study
        self.user = Runner(Candidate("", "your model", found.learner.template, "model"))
        self.held: dict[Key, NDArray[np.intp]] = {}
        self.fits: dict[Key, Fit] = {}
        for share, (rung, outcomes) in found.first.items():
            for i, (fit, outcome) in enumerate(zip(rung.fits, outcomes, strict=True)):
                rows = np.flatnonzero(rung.held[i])
                if 0.3 < share < 0.85 and len(rows) and not isinstance(outcome, Failure):
                    self.held[share, i] = rows
                    self.fits[share, i] = replace(fit, predict=fit.predict[: len(rows)])
                    self.user.outputs[share, i] = outcome[: len(rows)]
        large = [key for key in self.fits if key[0] > 0.5]
        self.is_costly = len(self.study.split.pool) >= COSTLY_ROWS
        tested = np.cumsum([len(self.held[key]) for key in large])
        if self.study.split.scored_units is None:  # every fit has the same test rows
            self.first, self.all = (
                large[:1],
                large[: 1 if len(self.study.split.pool) > 20_000 else 3],
            )
        else:
            self.first = large[: 1 if tested[0] >= FIRST_ROWS else 2]
            self.all = large[: np.searchsorted(tested, ENOUGH_ROWS) + 1]
        self.half = [key for key in self.fits if key[0] < 0.5][::2][
            : min(SLOPE_FITS, len(self.all))
        ]

    def run(self, runners: Sequence[Runner], keys: Sequence[Key]) -> None:
        """Fit the runners on those keys. Only the user's own family gets their `fit_params`."""
        data = self.study.data
        for own in (True, False) if data.fit_params else (None,):
            some = [r for r in runners if own in (None, bool(r.candidate.kind))]
            if not some or not keys:
                continue
            outcomes = self.study.predictions(
                replace(data, fit_params={}) if own is False else data,
                [Learner(runner.candidate.model) for runner in some],
                [self.fits[key] for key in keys],
            )
            for runner, results in zip(some, outcomes, strict=True):
                for key, result in zip(keys, results, strict=True):
                    if not isinstance(result, Failure):
                        runner.outputs[key] = result
                    elif key[0] > 0.5:
                        runner.failed = True

    def losses(self, runners: Sequence[Runner], keys: Sequence[Key]) -> tuple[Floats, Sample]:
        """`(runners, rows)` over the rows that those fits held out."""
        study = self.study
        totals, counts = np.zeros((len(runners), len(study.y))), np.zeros(len(study.y))
        for key in keys:
            rows = self.held[key]
            counts[rows] += 1
            for total, runner in zip(totals, runners, strict=True):
                predicted = study.loss.encode(runner.outputs[key], study.data.n_classes)
                total[rows] += study.loss(predicted, study.y[rows])
        reached = counts > 0
        sample = Sample(study.weights[reached] + 1e-300, study.split.clusters[reached])
        return totals[:, reached] / counts[reached], sample

    def lead(self, runner: Runner, over: Runner, keys: Sequence[Key]) -> Estimate:
        """How much lower its loss is, on those fits."""
        (own, other), sample = self.losses([runner, over], keys)
        return sample.estimate(other - own)

    def ranked(self, runners: Sequence[Runner], keys: Sequence[Key]) -> list[Runner]:
        alive = [runner for runner in runners if not runner.failed]
        return sorted(alive, key=lambda runner: -self.lead(runner, self.user, keys).value)

    def luck(self, runners: Sequence[Runner]) -> dict[Runner, float]:
        """What each one's lead owes to being picked from them all. A sure lead owes less."""
        total = optimism(*self.losses([self.user, *runners], self.all))
        leads = [self.lead(runner, self.user, self.all) for runner in runners]
        winner = max(leads, key=lambda lead: lead.value, default=Estimate(0, 0, 0))
        shares = (min(lead.margin / (winner.margin or 1), 1) for lead in leads)
        return {runner: total * share for runner, share in zip(runners, shares, strict=True)}

    def gain(self, runner: Runner, luck: float) -> Gain:
        """The fall in loss at the full size, less `luck`."""
        keys = [key for key in self.all if key in runner.outputs]
        (own, user), sample = self.losses([runner, self.user], keys)
        # The user's loss is known better than from these few fits. That helps in so far as the
        # candidate doesn't share their luck.
        apart = min(float(np.var(user - own) / (np.var(user) or 1)), 1)
        own_step, user_step = (self._step(one, keys, runner) for one in (runner, self.user))
        known = self.found.row_losses()[self._reached(keys)]
        user = apart * known + (1 - apart) * user_step * user
        doubt = np.hypot(luck, apart * (1 - own_step) * sample.mean(own))
        return paired_gain(self.found, user, own * own_step + luck, sample, doubt, apart)

    def _reached(self, keys: Sequence[Key]) -> NDArray[np.intp]:
        return np.unique(np.concatenate([self.held[key] for key in keys]))

    def _step(self, runner: Runner, keys: Sequence[Key], beside: Runner) -> float:
        """The factor by which its loss falls from these fits' size to the full size."""
        half = [key for key in self.half if key in beside.outputs]
        size = keys[0][0] * self.found.scale
        if not half:  # take it to improve as the user's model does, short of an interpolation peak
            return float(size ** -np.clip(self.found.full.slope[0], -0.6, 0))
        both = np.intersect1d(self._reached(keys), self._reached(half))
        large, small = (
            self.losses([runner], some)[0][0, np.isin(self._reached(some), both)]
            @ self.study.weights[both]
            + 1e-300
            for some in (keys, half)
        )
        slope = np.log(large / small) / np.log(keys[0][0] / half[0][0])
        return float(size ** -np.clip(0.9 * slope, -1.5, 0))


def paired_gain(
    found: Measurement, user: Floats, other: Floats, sample: Sample, doubt: float, apart: float
) -> Gain:
    """From two models' losses on the same rows, which may be only some of the scored ones.

    `doubt` is a margin that the rows don't show. `apart` runs from 0 for a model that shares all
    the user's errors to 1 for one that shares none.
    """
    loss, measured = found.full.losses[1.0], float(sample.mean(user)) or 1.0
    share = 1 - float(sample.mean(other)) / measured
    doubt = np.hypot(doubt / measured, 2 * found.full.loss_doubt * np.sqrt(apart))
    # A gain's share of the loss is surer than its size, since easy or hard rows move both losses.
    margin = np.hypot(
        FITS_LUCK * sample.estimate((1 - share) * user - other).margin / measured,
        (1 - share) * doubt,
    )
    amount = Estimate.around(
        share * loss[0], np.hypot(margin, share * 2 * np.log(loss).std()) * loss[0]
    )
    paired = Estimate.around(amount.value, FITS_LUCK * sample.estimate(user - other).margin)
    amount = max(amount, paired, key=lambda estimate: estimate.margin)
    return Gain(
        amount.clipped(-np.inf, loss.max()), Estimate.around(share, margin).clipped(-np.inf, 1)
    )
