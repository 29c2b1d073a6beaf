"""The loss on held-out rows that are like the training rows, and how far the tested ones differ.

`moved` names the columns whose distribution differs, by Kolmogorov and Smirnov's test at 1% over
all columns. Where the shift is clear, old and new rows are weighted to the same inputs, by a forest
that tells them apart. A column that only counts the time takes no part in that. The cause is:

    `shift_cause`  the share of the shift that is left between rows with like inputs
    `inputs`       under 30% of the shift is left between rows with like inputs
    `both`         30 to 70%
    `target`       more, or no column moved: the target changed, given the inputs
    `unknown`      the new inputs lie outside the old ones, or X has no columns to read

A clear shift also makes the user's model and the best other one train on two thirds of the tested
rows, in turn. What they reach caps the noise, so drift is not counted as noise.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from biasvar.arrays import Floats, Mask
from biasvar.stats.estimates import Estimates
from biasvar.stats.intervals import Estimate
from biasvar.stats.layout import Role
from biasvar.stats.record import Record
from biasvar.stats.scoring import Piece

LIKELY = 0.1
CLEAR = 0.03  # of the loss: what the interval of a shift must lie above


@dataclass(frozen=True, eq=False)
class Shift:
    familiar: Estimate
    """The loss on rows like the training rows."""
    amount: Estimate
    is_clear: bool
    losses: Floats
    """Of each watched row when it was held out, under a loss that says which rows err."""
    reached: Mask

    @property
    def share(self) -> float:
        return self.amount.value / (self.amount.value + self.familiar.value or 1)

    @property
    def is_likely(self) -> bool:
        """A tenth of the loss, and a standard error above 0."""
        return self.share > LIKELY and self.amount.value + self.amount.low > 0


def _pieces(record: Record, size: int) -> list[Piece]:
    sets = (one for one in record.sets if one.layout.n_train == size)
    return [(rows, record.scoring.encode(o)) for one in sets for _, rows, o in one.left_out()]


def shift_of(estimates: Estimates, copied: Mask) -> Shift | None:
    """From the watched rows that fits left out, carried to the full size along their own curve.

    `copied` marks the scored rows that repeat a training row. No held-out row does, so as large a
    share of those is taken to be as easy.
    """
    record, scoring = estimates.record, estimates.record.scoring.on_watched
    sizes = record.sizes(Role.SMALL, Role.HALF, Role.LARGE)
    sums = {n: one for n in sizes if (one := scoring.parts(_pieces(record, n))).is_measured}
    if not sums:
        return None
    *smaller, top = sums
    familiar, loss = scoring.estimate(sums[top].means), estimates.terms.loss
    slope = float(estimates.full.slope[0])
    if smaller and (before := scoring.scored.sample.mean(sums[smaller[-1]].means)) > 0:
        slope = np.log(max(familiar.value, 1e-300) / before) / np.log(top / smaller[-1])
    step = (record.n_train / top) ** np.clip(slope, -1, 0)
    # The curve may level off, or go on as it was.
    familiar = familiar.scaled((1 + 3 * step) / 4).widened(familiar.value * (1 - step) / 2)
    if copied.any() and not copied.all():
        parts = record.rowwise.first(Role.LARGE).tally.loss.means
        familiar = familiar.scaled(parts.mean() / (parts[~copied].mean() or 1))
    familiar = familiar.clipped(0, scoring.most)
    amount = Estimate(*(end - familiar.value for end in (loss.value, loss.low, loss.high)))
    amount = amount.widened(familiar.high - familiar.value, familiar.value - familiar.low)
    rows = scoring.rowwise.parts(_pieces(record, top))
    is_clear = amount.low > CLEAR * loss.value
    return Shift(
        familiar, amount.clipped(-scoring.most, loss.high), is_clear, rows.means, rows.reached
    )
