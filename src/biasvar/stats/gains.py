"""How much lower another model's loss is, from its predictions on some of the user's own fits.

1. All candidates are fitted on one or two training sets. Those that clearly can't win, and that add
   nothing to a blend, are dropped.
2. The rest go on until every row has been tested, or 4,000 have. On 3,000 rows or more, a change to
   the user's model stops at once if its gain is known to within 6% of the loss, and is clearly
   there or not.
3. A blend's weights are twelfths, added greedily. Each fifth of the rows is judged with the weights
   that the others choose. With `test=` or `time=` those are the tested rows, as for the choice of a
   winner.
4. Both losses are carried from 80% of the rows to all of them, along the user's model's learning
   curve. So a model that improves faster with rows than the user's gains a little more than is
   stated.
5. The best of many looks better than it is. That luck is estimated by simulating each choice (of
   rounds, of a start, of the finalists and of the winner), and subtracted.
6. A gain that rests on a few rows says little about the rows on which the other model would err.
   Its margin grows by up to 3.7 times the largest row's part in it, or the fourth largest's where
   the gain is clear without the first three.

A bag is measured on the rows that each of its members left out. A change of several parameters is
named by what it does. Two fits on disjoint rows show how far the variance falls, and the rest of
the gain is bias. It is `regularize` if variance gives most of the gain.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Floats, Mask
from biasvar.stats.constants import CALIBRATED, Constants
from biasvar.stats.draws import summarize
from biasvar.stats.estimates import Estimates
from biasvar.stats.full_size import UNKNOWN_SLOPE
from biasvar.stats.intervals import Estimate, Gain, Sample
from biasvar.stats.layout import Role
from biasvar.stats.record import FitSet
from biasvar.stats.scoring import Piece, Scoring
from biasvar.stats.selection import winners_luck
from biasvar.stats.tally import RowSums

LEAST_GAIN = 0.01  # of the loss
FAR = 0.3  # in the logarithm of the rows: from the large fits of the smallest plan to all
MUCH_SKILL = 0.1  # of the best constant's loss

Signal = Literal["clear", "weak", "none"]
Outputs = Mapping[int, NDArray]
"""For some of the user's first large fits, by position: a model's outputs for its held-out rows."""


def helps(share: Estimate) -> bool:
    """Whether a gain, as a share of the loss, is worth having and clearly above 0."""
    return share.value > LEAST_GAIN and share.low > 0


def signal(skills: Sequence[Estimate]) -> Signal:
    """Whether any model beats the constant clearly; or weakly, by a standard error or by much."""
    if any(map(helps, skills)):
        return "clear"
    weak = (skill.value > np.clip(skill.margin / 2, LEAST_GAIN, MUCH_SKILL) for skill in skills)
    return "weak" if any(weak) else "none"


def brier_skill(probabilities: Sequence[Piece], scoring: Scoring, shrunk: bool = False) -> Estimate:
    """The share of the targets' own variance that those predictions explain.

    If `shrunk`, they are first moved towards the targets' mean, as far as that helps.
    """
    rows, predictions = (np.concatenate(each) for each in zip(*probabilities, strict=True))
    sample, y = scoring.rowwise.scored.among(rows), scoring.scored.y[rows]
    if shrunk:
        away, truth = (one - sample.mean(one.T) for one in (predictions, y))
        slope = sample.mean((away * truth).sum(axis=1)) / (sample.mean((away**2).sum(axis=1)) or 1)
        predictions = sample.mean(y.T) + np.clip(slope, 0, 1) * away
    constant, own = (((y - p) ** 2).sum(axis=1) for p in (sample.mean(y.T), predictions))
    return sample.estimate(constant - own).scaled(1 / (sample.mean(constant) or 1))


@dataclass(frozen=True, eq=False)
class Pairing:
    """Other models beside the user's, each trained and tested on the same rows as it was."""

    estimates: Estimates
    constants: Constants = CALIBRATED
    """For the gains alone. The estimates have their own."""
    _known: dict[tuple[int, ...], tuple[Any, RowSums]] = field(default_factory=dict, repr=False)

    @cached_property
    def _large(self) -> FitSet:
        return self.estimates.record.first(Role.LARGE)

    @cached_property
    def user(self) -> Outputs:
        return {i: outputs for i, rows, outputs in self._large.held_out() if len(rows)}

    def _tested(self, fits: Collection[int]) -> Mask:
        return np.logical_or.reduce([self._large.layout.held[i] for i in fits])

    def _sample(self, fits: Collection[int]) -> Sample:
        return self._large.scoring.scored.among(self._tested(fits))

    def _losses(self, model: Outputs, fits: Collection[int]) -> Floats:
        """For each row that those fits tested."""
        return self._sums(model, fits).means[self._tested(fits)]

    def _sums(self, model: Outputs, fits: Collection[int]) -> RowSums:
        scoring, held = self._large.scoring, self._large.layout.held
        outputs = [model[i] for i in fits]
        if (key := (*fits, *map(id, outputs))) not in self._known:  # which keeps them alive
            pieces = [(np.flatnonzero(held[i]), scoring.encode(model[i])) for i in fits]
            self._known[key] = outputs, scoring.parts(pieces)
        return self._known[key][1]

    def parts(self, model: Outputs) -> Floats:
        """Each scored row's part in its loss."""
        return self._sums(model, model).means

    def is_defined(self, model: Outputs, fits: Collection[int]) -> bool:
        """Whether it has a loss on those fits. A metric may need more rows, or varied answers."""
        sums = self._sums(model, fits)
        return bool(sums.reached.any() and np.isfinite(sums.total).all())

    def lead(self, model: Outputs, over: Outputs, fits: Collection[int]) -> Estimate:
        """How much lower its loss is, on those fits."""
        return self._sample(fits).estimate(self._losses(over, fits) - self._losses(model, fits))

    def luck(self, models: Sequence[Outputs], fits: Collection[int]) -> list[float]:
        """What each one's lead owes to being picked from them all. A sure lead owes less."""
        losses = np.array([self._losses(model, fits) for model in (self.user, *models)])
        total = winners_luck(losses, self._sample(fits))
        leads = [self.lead(model, self.user, fits) for model in models]
        winner = max(leads, key=lambda lead: lead.value, default=Estimate(0, 0, 0))
        return [total * min(lead.margin / (winner.margin or 1), 1) for lead in leads]

    def gain(self, model: Outputs, luck: float = 0.0) -> Gain:
        """The fall in loss at the full size, less `luck`, from all the fits that the model has."""
        own, user = (self._losses(one, model.keys()) for one in (model, self.user))
        return self._paired_gain(own, user, model.keys(), luck)

    def gain_of_mean(self, a: Outputs, b: Outputs, mean: Outputs, members: int) -> Gain:
        """Of the mean of so many fits that differ only in their seed, from that of two."""
        single = (self._losses(a, a.keys()) + self._losses(b, a.keys())) / 2
        fall = (single - self._losses(mean, a.keys())) * 2 * (1 - 1 / members)
        return self._paired_gain(single - fall, single, a.keys(), 0.0, is_paired=True)

    def _paired_gain(
        self, own: Floats, user: Floats, fits: Collection[int], luck: float, is_paired: bool = False
    ) -> Gain:
        """`is_paired` says that both losses are of the very same fits."""
        step = self._step(self._large.layout.n_train)
        tested, sample = self._tested(fits), self._sample(fits)
        skill = self._skill(own + luck, tested)
        scoring = self._large.scoring
        if max(sample.mean(own), sample.mean(user)) <= scoring.rounding:
            unknown = Estimate(0, -1, 1)  # neither erred on these fits
            return Gain(unknown.scaled(self.estimates.full.loss[0]), unknown, skill)
        # The user's loss is known better than from these few fits. That helps in so far as the
        # model doesn't share their luck: `apart` is 0 if it makes the same errors, and 1 at most.
        apart = min(float(np.var(user - own) / (np.var(user) or 1e-300)), 1)
        # Under a metric, some of the rows' parts don't add up to the loss on those rows.
        is_known = tested.all() or scoring.rowwise is scoring
        user = step * user + is_known * apart * (self.estimates.row_losses[tested] - step * user)
        doubt = np.hypot(luck / (sample.mean(user) or 1), self._carrying_doubt * np.sqrt(apart))
        # A gain that is alike on all rows may be only a lucky level, which the rows can't show.
        alike = np.mean(user - own) ** 2 / (np.mean((user - own) ** 2) or 1)
        doubt = np.hypot(doubt, 1.96 * self.estimates.full.means.set_luck * np.sqrt(alike))
        # The model may have had lucky fits, however many rows there are.
        of_fits = 1.96 * self.estimates.full.means.scatter * np.sqrt(apart / len(fits))
        gain = self._gain(user, step * own + luck, sample, doubt, 0.0 if is_paired else of_fits)
        return Gain(*gain, skill)

    def unpaired_gain(self, losses: Floats, n_train: int) -> Gain:
        """From a model's loss on each scored row, by fits of its own with that many rows to use."""
        sample, full = self._large.scoring.scored.sample, self.estimates.full
        doubt = np.hypot(self._carrying_doubt, 1.96 * full.fit_luck)
        gain = self._gain(self.estimates.row_losses, self._step(n_train) * losses, sample, doubt)
        return Gain(*gain, self._skill(losses))

    @property
    def own_skill(self) -> Estimate:
        """That of the user's model."""
        carried = self.estimates.last_step / (self._large.scoring.baseline.value or 1)
        return self._skill(self.estimates.row_losses).widened(abs(carried))

    def _skill(self, losses: Floats, rows: Mask | slice = slice(None)) -> Estimate:
        scoring = self._large.scoring
        sample = scoring.scored.among(rows)
        constant = scoring.constant_parts(np.arange(len(scoring.scored.y))[rows])
        unit = sample.mean(constant) or 1
        left = sample.mean(losses) / unit
        return Estimate.around(1 - left, sample.estimate(left * constant - losses).margin / unit)

    def _step(self, n_train: int) -> float:
        """The factor by which a loss falls from that size to the full one.

        Any model is taken to improve as the user's does, short of an interpolation peak. Its own
        slope, from a few smaller fits, would be too noisy to do better.
        """
        slope = np.clip(self.estimates.full.slope[0], -self.constants.rival_slope, 0)
        return float((self.estimates.record.n_train / n_train) ** slope)

    @property
    def _carrying_doubt(self) -> float:
        """The margin, relative to its loss, on that step for a model unlike the user's."""
        full = self.estimates.full
        reach = np.log(self.estimates.record.n_train / self._large.layout.n_train)
        slope = max(abs(full.slope[0]), UNKNOWN_SLOPE)
        step = abs(full.slope[0]) * reach
        if reach > FAR:  # at worst, the other model gains nothing from those rows
            step = min(step, np.expm1(step) / self.constants.rival_doubt)
        carried = np.hypot(step, slope * full.means.shortfall)
        return float(np.hypot(self.constants.rival_doubt * carried, 1.96 * full.means.set_luck))

    def _gain(
        self, user: Floats, own: Floats, sample: Sample, doubt: float, of_fits: float = 0.0
    ) -> tuple[Estimate, Estimate]:
        """The amount and the share. `doubt` and `of_fits` are margins on `own`, relative to it."""
        loss, measured = self.estimates.full.loss, float(sample.mean(user)) or 1.0
        left = float(sample.mean(own)) / measured
        # The share is surer than the amount, since easy or hard rows move both losses.
        of_rows = sample.estimate(left * user - own).margin
        of_rows = np.hypot(of_rows, sample.unseen(user - own))
        of_fits *= left * measured
        of_rows = max(self.constants.shared_fits * of_rows, np.hypot(of_rows, of_fits))
        share = Estimate.around(1 - left, np.hypot(of_rows / measured, left * doubt))
        # The amount also rises and falls with the loss itself.
        total, amount = summarize(loss), share.scaled(loss[0])
        below, above = sorted(share.value * (end - total.value) for end in (total.low, total.high))
        amount = amount.widened(below, above)
        most = self._large.scoring.most
        return amount.clipped(-most, min(total.high, most)), share.clipped(-np.inf, 1)
