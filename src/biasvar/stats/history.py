"""What older rows are worth, from fits on only the latest ones.

`curve.history` comes from fits on the latest half, quarter and eighth. `more_history` keeps as much
of the gain from denser rows as a longer history has kept so far, and where old rows already hurt,
it goes on hurting. It is listed where it keeps half, and no shift is likely.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from biasvar.arrays import Floats
from biasvar.stats.estimates import Estimates
from biasvar.stats.intervals import Estimate, Gain

TIMES = 4


class Age(NamedTuple):
    """Shares of the loss, for the last fourfold growth of the rows."""

    gain: float
    """What they gained by becoming denser."""
    cost: Estimate
    """How much less they gained by reaching further back."""


def age_of(estimates: Estimates, latest: Mapping[int, Floats]) -> Age | None:
    """`latest` holds the rows' parts in the loss of fits on only so many of the latest rows.

    Beside each stands the loss of as many rows that were dealt from all the dates.
    """
    record, full = estimates.record, estimates.full
    if not (sizes := [size for size in latest if size in record.tallies]):
        return None
    sample, top = record.scoring.scored.sample, full.means.top
    unit = full.loss[0] * sum(np.log(top / size) / np.log(TIMES) for size in sizes)
    costs = np.sum([record.tallies[size].loss.means - latest[size] for size in sizes], axis=0)
    gain = sum(full.means.loss[size][0] - full.means.loss[top][0] for size in sizes)
    return Age(gain / unit, sample.estimate(costs / unit).widened(1.96 * full.means.set_luck))


def longer_history(denser: Gain, age: Age | None, loss: float, drifts: bool) -> Gain:
    """The gain from an earlier start. It keeps as much of that from denser rows as it has so far.

    Unless the rows are known to drift, a cost counts in so far as it stands out from its error.
    """
    share = denser.share.widened(1, 0)
    if age is not None:
        cost, margin = max(age.cost.value, 0), age.cost.margin
        cost *= 1 if drifts else cost**2 / (cost**2 + margin**2 / 2 + 1e-300)
        gain = max(age.gain, denser.share.value, 1e-300)
        kept, harm = max(1 - cost / gain, 0), max(cost - gain, 0)
        # Rows that are older still may cost no more, or under a trend as the square of their age.
        value = kept * denser.share.value - harm
        share = Estimate(
            *(value + kept * (end - denser.share.value) for end in vars(denser.share).values())
        )
        upwards = np.hypot(margin * denser.share.value / gain, harm / 2)
        share = share.widened(np.hypot(margin, cost + TIMES**2 * harm), upwards)
    share = share.clipped(-np.inf, 1)
    return Gain(share.scaled(loss), share)
