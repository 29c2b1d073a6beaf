"""What older rows are worth, from fits on only the latest ones."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from biasvar.arrays import Floats
from biasvar.stats.estimates import Estimates
from biasvar.stats.intervals import Estimate, Gain

TIMES = 4


def staleness(estimates: Estimates, latest: Mapping[int, Floats]) -> Estimate | None:
    """What it costs, as a share of the loss, to spread the same rows over four times the span.

    `latest` holds the rows' parts in the loss of fits on only so many of the latest rows. Beside
    each stands the loss of as many rows that were dealt from all the dates.
    """
    record, full = estimates.record, estimates.full
    if not (sizes := [size for size in latest if size in record.tallies]):
        return None
    spans = sum(np.log(full.means.top / size) / np.log(TIMES) for size in sizes)
    costs = np.sum([record.tallies[size].loss.means - latest[size] for size in sizes], axis=0)
    cost = record.scoring.scored.sample.estimate(costs / spans / full.loss[0])
    return cost.widened(1.96 * full.means.set_luck)


def longer_history(denser: Gain, cost: Estimate | None, loss: float, drifts: bool) -> Gain:
    """The gain from an earlier start: that of as many rows over the same dates, less their age.

    Unless the rows are known to drift, a cost counts in so far as it stands out from its error.
    """
    if cost is None:
        share = denser.share.widened(1, 0)
    else:
        known = max(cost.value, 0) ** 2 + 1e-300
        counted = max(cost.value, 0) * (1 if drifts else known / (known + cost.margin**2 / 2))
        share = Estimate(*(end - counted for end in vars(denser.share).values()))
        # Rows that are older still may cost several times as much.
        share = share.widened(
            np.hypot(cost.margin, 3 * counted), np.hypot(cost.margin, counted / 2)
        )
    share = share.clipped(-np.inf, 1)
    return Gain(share.scaled(loss), share)
