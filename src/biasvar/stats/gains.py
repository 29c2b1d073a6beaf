"""How much lower another model's loss is, from its predictions on some of the user's own fits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Floats, Rows
from biasvar.stats.estimates import Estimates
from biasvar.stats.full_size import FullSize
from biasvar.stats.intervals import Estimate, Gain, Sample
from biasvar.stats.layout import Role
from biasvar.stats.selection import winners_luck
from biasvar.stats.tally import RowSums

FITS_LUCK = 1.1  # rows also err together, through the few fits that they share

Heat = tuple[Role, int]
"""One of the user's fits: a position in the first set of that role."""
Outputs = Mapping[Heat, NDArray]
"""A model's outputs for the rows that each of those fits held out."""


@dataclass(frozen=True, eq=False)
class Pairing:
    """Other models beside the user's, each trained and tested on the same rows as it was."""

    estimates: Estimates

    @cached_property
    def _heats(self) -> dict[Heat, tuple[Rows, NDArray]]:
        record = self.estimates.record
        return {
            (role, i): (rows, outputs)
            for role in (Role.LARGE, Role.HALF)
            for i, rows, outputs in record.first(role).held_out()
            if len(rows)
        }

    @cached_property
    def user(self) -> Outputs:
        return {heat: outputs for heat, (_, outputs) in self._heats.items()}

    def rows(self, heats: Sequence[Heat]) -> Rows:
        """The scored rows that any of those fits held out."""
        return np.unique(np.concatenate([self._heats[heat][0] for heat in heats]))

    def losses(self, model: Outputs, heats: Sequence[Heat]) -> Floats:
        """For each of `rows(heats)`."""
        scoring, held = self.estimates.record.scoring, (self._heats[heat][0] for heat in heats)
        each = ((r, scoring.losses(model[heat], r)) for heat, r in zip(heats, held, strict=True))
        sums = RowSums.of(len(scoring.scored.y), each)
        return sums.means[sums.reached]

    def _sample(self, heats: Sequence[Heat]) -> Sample:
        return self.estimates.record.scoring.scored.among(self.rows(heats))

    def lead(self, model: Outputs, over: Outputs, heats: Sequence[Heat]) -> Estimate:
        """How much lower its loss is, on those fits."""
        return self._sample(heats).estimate(self.losses(over, heats) - self.losses(model, heats))

    def luck(self, models: Sequence[Outputs], heats: Sequence[Heat]) -> list[float]:
        """What each one's lead owes to being picked from them all. A sure lead owes less."""
        losses = np.array([self.losses(model, heats) for model in (self.user, *models)])
        total = winners_luck(losses, self._sample(heats))
        leads = [self.lead(model, self.user, heats) for model in models]
        winner = max(leads, key=lambda lead: lead.value, default=Estimate(0, 0, 0))
        return [total * min(lead.margin / (winner.margin or 1), 1) for lead in leads]

    def gain(self, model: Outputs, luck: float = 0.0) -> Gain:
        """The fall in loss at the full size, less `luck`, from all the fits that the model has."""
        large, half = (
            [h for h in sorted(model, key=lambda h: h[1]) if h[0] is role]
            for role in (Role.LARGE, Role.HALF)
        )
        sample = self._sample(large)
        own, user = (self.losses(one, large) for one in (model, self.user))
        # The user's loss is known better than from these few fits. That helps in so far as the
        # candidate doesn't share their luck.
        apart = min(float(np.var(user - own) / (np.var(user) or 1)), 1)
        own_step, user_step = (self._step(one, large, half) for one in (model, self.user))
        known = self.estimates.row_losses[self.rows(large)]
        user = apart * known + (1 - apart) * user_step * user
        doubt = np.hypot(luck, apart * (1 - own_step) * sample.mean(own))
        return paired_gain(self.estimates.full, user, own * own_step + luck, sample, doubt, apart)

    def _step(self, model: Outputs, large: Sequence[Heat], half: Sequence[Heat]) -> float:
        """The factor by which its loss falls from the large fits' size to the full size."""
        record = self.estimates.record
        sizes = [record.first(role).layout.n_train for role in (Role.LARGE, Role.HALF)]
        share = sizes[0] / record.n_train
        if not half:  # take it to improve as the user's model does, short of an interpolation peak
            return float(share ** -np.clip(self.estimates.full.slope[0], -0.6, 0))
        both = np.intersect1d(self.rows(large), self.rows(half))
        at_large, at_half = (
            self.losses(model, heats)[np.isin(self.rows(heats), both)]
            @ record.scoring.scored.weights[both]
            + 1e-300
            for heats in (large, half)
        )
        slope = np.log(at_large / at_half) / np.log(sizes[0] / sizes[1])
        return float(share ** -np.clip(0.9 * slope, -1.5, 0))


def paired_gain(
    full: FullSize, user: Floats, other: Floats, sample: Sample, doubt: float, apart: float
) -> Gain:
    """From two models' losses on the same rows, which may be only some of the scored ones.

    `doubt` is a margin that the rows don't show. `apart` runs from 0 for a model that shares all
    the user's errors to 1 for one that shares none.
    """
    loss, measured = full.loss, float(sample.mean(user)) or 1.0
    share = 1 - float(sample.mean(other)) / measured
    doubt = np.hypot(doubt / measured, 2 * full.loss_doubt * np.sqrt(apart))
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
