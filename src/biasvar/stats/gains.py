"""How much lower another model's loss is, from its predictions on some of the user's own fits."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Floats, Mask
from biasvar.stats.constants import CALIBRATED, Constants
from biasvar.stats.estimates import Estimates
from biasvar.stats.intervals import Estimate, Gain, Sample
from biasvar.stats.layout import Role
from biasvar.stats.record import FitSet
from biasvar.stats.selection import winners_luck
from biasvar.stats.tally import RowSums

LEAST_GAIN = 0.01  # of the loss
LIKELY = 0.75  # a gain above this much of its 95% margin is real with a chance over 90%

Outputs = Mapping[int, NDArray]
"""For some of the user's first large fits, by position: a model's outputs for its held-out rows."""


def helps(share: Estimate) -> bool:
    """Whether a gain, as a share of the loss, is worth having and likely to be real."""
    return share.value > max(LEAST_GAIN, LIKELY * (share.value - share.low))


@dataclass(frozen=True, eq=False)
class Pairing:
    """Other models beside the user's, each trained and tested on the same rows as it was."""

    estimates: Estimates
    constants: Constants = CALIBRATED
    """For the gains alone. The estimates have their own."""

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
        scoring = self._large.scoring
        held = {i: np.flatnonzero(self._large.layout.held[i]) for i in fits}
        each = ((rows, scoring.losses(model[i], rows)) for i, rows in held.items())
        sums = RowSums.of(len(scoring.scored.y), each)
        return sums.means[sums.reached]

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
        fits, step = model.keys(), self._step(self._large.layout.n_train)
        own, user = (step * self._losses(one, fits) for one in (model, self.user))
        # The user's loss is known better than from these few fits. That helps in so far as the
        # model doesn't share their luck: `apart` is 0 if it makes the same errors, and 1 at most.
        apart = min(float(np.var(user - own) / (np.var(user) or 1)), 1)
        user += apart * (self.estimates.row_losses[self._tested(fits)] - user)
        return self._gain(user, own + luck, self._sample(fits), apart, luck)

    def unpaired_gain(self, losses: Floats, n_train: int) -> Gain:
        """From a model's loss on each scored row, by fits of its own with that many rows to use."""
        sample = self._large.scoring.scored.sample
        return self._gain(self.estimates.row_losses, self._step(n_train) * losses, sample, 1, 0)

    def _step(self, n_train: int) -> float:
        """The factor by which a loss falls from that size to the full one.

        Any model is taken to improve as the user's does, short of an interpolation peak. Its own
        slope, from a few smaller fits, would be too noisy to do better.
        """
        slope = np.clip(self.estimates.full.slope[0], -self.constants.rival_slope, 0)
        return float((self.estimates.record.n_train / n_train) ** slope)

    def _gain(self, user: Floats, own: Floats, sample: Sample, apart: float, luck: float) -> Gain:
        loss, measured = self.estimates.full.loss, float(sample.mean(user)) or 1.0
        left = float(sample.mean(own)) / measured
        reach = np.log(self.estimates.record.n_train / self._large.layout.n_train)
        carried = self.estimates.full.slope[0] * reach * np.sqrt(apart)
        doubt = np.hypot(luck / measured, self.constants.rival_doubt * carried)
        # The share is surer than the amount, since easy or hard rows move both losses.
        of_rows = self.constants.shared_fits * sample.estimate(left * user - own).margin / measured
        share = Estimate.around(1 - left, np.hypot(of_rows, left * doubt))
        margin = np.hypot(share.margin, 1.96 * share.value * np.log(loss).std())
        amount = Estimate.around(share.value * loss[0], margin * loss[0])
        return Gain(amount.clipped(-np.inf, loss.max()), share.clipped(-np.inf, 1))
