"""Models that one fifth of the rows can't rank go on to the next, with a large fit each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from biasvar.arrays import Floats
from biasvar.data.features import some
from biasvar.plans import ring
from biasvar.plans.fit import Failure, Fit
from biasvar.plans.split import FIFTHS
from biasvar.stats.constants import CALIBRATED, Constants
from biasvar.stats.intervals import Sample
from biasvar.stats.layout import Role
from biasvar.stats.paired import Paired
from biasvar.stats.scoring import Scoring
from biasvar.stats.terms import Terms
from biasvar.studies.measure import FIRST_STAGE, Measurement
from biasvar.studies.remarks import UNDEFINED, Failures, brief_note
from biasvar.studies.table import TableStudy

MOST_MOVE = 1.5  # as a factor
LEAST_BUDGET = 8  # it may spend one for each model, and at least enough for two on every fifth


class RunOff:
    def __init__(
        self, study: TableStudy, measured: Sequence[Measurement], constants: Constants = CALIBRATED
    ) -> None:
        self.study, self.measured, self.constants = study, measured, constants
        self.losses = [[one.estimates.row_losses] for one in measured]
        """Each model's on the rows of each of its turns, as at the full size."""
        self.failures = [Failures()] * len(measured)
        self._scorings, self._fits = [study.scoring], dict[int, Fit]()
        self._sample = study.scoring.scored.sample
        has_more = study.split.ring is not None
        self._fifths = FIFTHS[len(study.split.fifths) :] * has_more

    def run(self) -> None:
        left = max(len(self.measured), LEAST_BUDGET)
        while left and (runners := self._next(left)):
            turn = len(self.losses[runners[0]])
            for i, own in zip(runners, self.further(runners, turn), strict=True):
                if isinstance(own, Failure):
                    self.failures[i] = self.failures[i].plus([own])
                else:
                    self.losses[i].append(own)
            left -= len(runners)

    def _next(self, left: int) -> list[int]:
        """Of the best and its likeliest rivals, those that have had the fewest turns."""
        if not self._fifths:
            return []
        field = self.paired().contenders()[: max(left // 2, 2)]
        turns = {i: len(self.losses[i]) for i in field if not self.failures[i].reasons}
        if len(turns) < 2 or (fewest := min(turns.values())) > len(self._fifths):
            return []
        runners = [i for i in turns if turns[i] == fewest]
        return runners if len(runners) <= left else []

    def further(self, runners: Sequence[int], turn: int) -> list[Floats | Failure]:
        study, learners = self.study, [self.measured[i].learner for i in runners]
        scoring, fit = self._turn(turn)
        found = list[Floats | Failure]()
        each = study.predictions(study.data, learners, [fit])
        for [outputs] in each:
            if isinstance(outputs, Failure):
                found.append(outputs)
                continue
            sums = scoring.parts([(np.arange(len(outputs)), scoring.encode(outputs))])
            found.append(sums.means if sums.reached.any() else Failure(UNDEFINED))
        return found

    def _turn(self, turn: int) -> tuple[Scoring, Fit]:
        study, split = self.study, self.study.split
        if turn not in self._fits:
            fifth = self._fifths[turn - 1]
            rows = some(split.in_fifths([fifth]), len(split.scored), study.rng)
            self._fits[turn] = ring.large_fit(split, fifth, rows, study.rng)
            self._scorings.append(study.scoring_of(rows))
            each = [one.scored for one in self._scorings]
            clusters = [one.clusters * len(FIFTHS) + k for k, one in enumerate(each)]
            self._sample = Sample(np.hstack([one.weights for one in each]), np.hstack(clusters))
        return self._scorings[turn], self._fits[turn]

    def _unlevelled(self) -> Paired:
        steps = [one.estimates.last_step for one in self.measured]
        lucks = list(map(_luck, self.measured, self.losses))

        def fits_margin(i: int, j: int) -> float:
            """Where one improves faster with rows, the step to the full size is in doubt."""
            return abs(steps[i] - steps[j]) / 2

        rows = [
            np.hstack([first, *(own * _carried(one) for own in later)])
            for one, (first, *later) in zip(self.measured, self.losses, strict=True)
        ]
        return Paired(rows, self._sample, fits_margin, lucks, self.constants)

    def paired(self) -> Paired:
        return self._unlevelled().levelled()

    def is_upset(self) -> bool:
        """Whether further rows moved a loss too far for its first rows to tell its terms."""
        paired = self._unlevelled()
        each = ((paired.mean(i), paired.mean(i, len(own[0]))) for i, own in enumerate(self.losses))
        return any(max(pair) > MOST_MOVE * min(pair) for pair in each)

    def standings(self) -> Iterator[tuple[Measurement, Terms]]:
        """Each model with all of its fits counted, and its terms as on all the rows tested."""
        paired = self._unlevelled()
        for i, (one, ease) in enumerate(zip(self.measured, paired.ease(), strict=True)):
            terms, failures = one.estimates.terms, self.failures[i]
            if len(self.losses[i]) > 1 and terms.loss.value > 0:
                terms = terms.scaled(paired.mean(i) / terms.loss.value)
            fits = one.fits + len(self.losses[i]) - 1 + len(failures.reasons)
            warnings = [*one.warnings, *failures.warnings(fits)]
            yield replace(one, fits=fits, warnings=warnings), terms.moved(ease)

    def notes(self) -> list[str]:
        counts = [sum(map(len, own)) for own in self.losses if len(own) > 1]
        more = f", and where it was close, on up to {max(counts):,}" if counts else ""
        return [brief_note(len(self.study.split.scored), FIRST_STAGE, more)] * self.study.is_brief


def _carried(measured: Measurement) -> float:
    """The loss at the full size, over that of the large fits."""
    full = measured.estimates.full
    return float(full.loss[0] / full.losses[full.means.sizes[Role.LARGE]][0])


def _luck(measured: Measurement, turns: Sequence[Floats]) -> float:
    """The margin from its good and bad fits: a network's seeds, or a tree's first splits."""
    full = measured.estimates.full
    more_fits = 1 + (len(turns) - 1) / full.means.fits
    return 1.96 * (full.loss[0] * full.shared_error / np.sqrt(more_fits)).item()
