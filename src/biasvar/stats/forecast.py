"""The loss to expect from more rows.

With t times the rows, `curve.forecast` expects this share of today's loss to be left. The names in
the formulas are those of `constants.py`, and slopes are on logarithmic scales.

    left = w × fixed + (1 − w) × adapting

A learner that keeps adapting, as trees and neighbours do, follows its power law down to a floor:

    adapting = 1 − r × (1 − t^(−s / r))
    s = recency × (the loss's fall from 40% of the rows to all)
        + (1 − recency) × (that from 20% to 40%)
    r = (1 − train loss / loss)^floor_power if the train loss is rising, and else 1

Where each fold is fitted whole, the last of those falls rests on one fit. It is then drawn towards
`levelling` times the one before, in so far as its error exceeds `slope_scatter`; and s is
multiplied by their ratio to the power `bend_ahead`. With a clear shift, r is at most the rest of
the loss.

A learner of fixed capacity keeps its bias, while the variance's share v goes on falling:

    fixed = (1 − v) / (1 − v × t^(−a))
    a = max(peak, the fall of v from 20% of the rows to all), from 0 to 1

That is exact for least squares. Under 0-1 and absolute loss, v is the squared share of the spread,
and `fixed = sqrt(1 − v + v × t^(−a))`. The second law counts where v falls and explains the whole
fall of the loss, or where v rises, as it does near an interpolation peak:

    w = max(peak, min(stiffness × the fall of v, 1)
                  × (1 − belief(the loss's fall that v doesn't explain)))
    peak = (the rise of v, if v is above s) / peak_rise − 1, from 0 to 1
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from biasvar.arrays import Floats
from biasvar.stats.draws import belief, doubt, log_slope, summarize, value
from biasvar.stats.full_size import MOST_SHARE, FullSize
from biasvar.stats.gains import LEAST_GAIN
from biasvar.stats.intervals import Estimate, Gain
from biasvar.stats.layout import Role

TIMES = 2 ** np.arange(0.25, 16.1, 0.25)  # what 65,000 times the rows don't reach is out of reach
MOST_RISE = (
    0.01  # the steepest that an interval lets the loss grow with rows, on logarithmic scales
)


@dataclass(frozen=True)
class Forecast:
    """The loss and its interval on a grid of sizes: measured, then forecast."""

    sizes: tuple[float, ...]
    value: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    most: float = np.inf
    """No loss is higher."""

    def loss(self, n: float) -> Estimate:
        x = np.log(self.sizes)
        middle, low, high = (np.interp(np.log(n), x, y) for y in (self.value, self.low, self.high))
        # Below the smallest measured size, the loss could be as much higher as rows are fewer.
        return Estimate(middle, low, high * max(self.sizes[0] / n, 1)).clipped(0, self.most)

    def rows(self, target: float) -> tuple[float, float, float]:
        """The rows from which the estimate, the lower and the upper end stay within `target`."""

        def needed(losses: tuple[float, ...]) -> float:
            above = np.flatnonzero(np.array(losses) > target)
            if not len(above):
                return float(np.ceil(self.sizes[0]))
            if (i := above[-1]) == len(losses) - 1:
                return np.inf
            part = (losses[i] - target) / (losses[i] - losses[i + 1])
            return float(np.ceil(self.sizes[i] * (self.sizes[i + 1] / self.sizes[i]) ** part))

        return needed(self.value), needed(self.low), needed(self.high)


def remaining(full: FullSize, times: Floats | float) -> Floats:
    """The share of the loss that is left with that many times the rows."""
    means, constants, n = full.means, full.constants, full.means.n_train
    sizes = means.sizes_of(Role.SMALL, Role.HALF) or [means.top]
    small, half = sizes[0], sizes[-1]
    recent = -log_slope(full.losses, half, n)
    earlier = -log_slope(full.losses, small, half) if small < half else recent
    if means.set_luck:  # the last point is one fit's, so its slope may be little but luck
        trust = 1 / (1 + (means.set_luck / np.log(n / half) / constants.slope_scatter) ** 2)
        recent = trust * recent + (1 - trust) * constants.levelling * earlier
    slope = np.maximum(constants.recency * recent + (1 - constants.recency) * earlier, 0)
    if means.set_luck:  # a curve that has bent sharply goes on bending
        slope = slope * np.clip(recent / np.maximum(earlier, 1e-9), 1e-9, 1) ** constants.bend_ahead

    # A learner that keeps adapting follows its power law, down to what rows can't remove.
    reducible = np.minimum(_reducible(full, half), max(1 - means.shift, 0.05))
    adapting = 1 - reducible * (1 - times ** (-slope / reducible))

    # One of fixed capacity keeps its bias, while the variance's share goes on falling. That fall
    # is its sign, provided that it explains the whole fall of the loss.
    power = means.power  # loss ** power = bias_plus_noise ** power + spread ** power
    shares = {m: np.minimum(full.spread_share(m) ** power, MOST_SHARE) for m in (small, half, n)}
    trend = value(log_slope(shares, small, n))
    decay = np.clip(-trend, 0, 1)
    explained = value(log_slope({m: 1 - share for m, share in shares.items()}, half, n)) / power
    unexplained = np.maximum(recent - np.maximum(explained, 0), recent - value(recent))
    stiff = np.minimum(constants.stiffness * decay, 1) * (
        1 - belief(unexplained, constants.clarity)
    )

    # Where the share rises to outweigh the loss's fall, an interpolation peak is near. No curve can
    # be continued there, but beyond the peak the share falls as 1 / rows.
    rise = trend * (value(shares[n]) > value(slope))
    peak = np.clip(rise / constants.peak_rise - 1, 0, 1)
    now, later = shares[n], shares[n] * times ** -np.maximum(decay, peak)
    fixed = (1 - now) / (1 - later) if power == 1 else np.sqrt(1 - now + later)

    weight = np.clip(np.maximum(stiff, peak) + doubt("law", constants.law_doubt, now), 0, 1)
    left = weight * fixed + (1 - weight) * adapting
    tilt = np.minimum(doubt("slope", constants.slope_doubt, now) * full.gap_share(n), MOST_RISE)
    # Fits that lack a large group gain as small fits do, which may be all or none of this.
    gain_doubt = np.hypot(constants.gain_doubt, means.shortfall / 4)
    return left ** np.exp(doubt("gain", gain_doubt, now) - means.shortfall / 2) * times**tilt


def _reducible(full: FullSize, half: int) -> Floats:
    """The share of the loss that more rows could remove. A rising train loss is a floor."""
    means = full.means
    ratios = {size: (1 - means.optimism[size]) ** 2 for size in (half, means.top)}
    early, late = (ratios[size] * value(means.loss[size]) for size in (half, means.top))
    return np.where(late >= early, (1 - ratios[means.top]) ** full.constants.floor_power, 1)


def _ahead(full: FullSize, times: Floats | float, floor: float) -> Floats:
    return np.maximum(full.loss * remaining(full, times), np.minimum(floor, full.loss))


def forecast(full: FullSize, floor: float = 0.0) -> Forecast:
    """`floor` is a known noise, which no number of rows gets below."""
    measured = sorted(full.losses)
    ahead = _ahead(full, TIMES[:, None], floor)
    draws = np.vstack([[full.losses[s] for s in measured], ahead])
    middle = draws[:, 0]
    below, above = np.abs(np.quantile(draws, [0.025, 0.975], axis=1) - middle)
    for side in (below, above):  # no forecast is surer than a nearer one
        side[len(measured) - 1 :] = np.maximum.accumulate(side[len(measured) - 1 :])
    sizes, most = np.append(measured, full.means.n_train * TIMES), full.means.most
    centre, low, high = np.clip([middle, middle - below, middle + above], 0, most).tolist()
    return Forecast(tuple(sizes.tolist()), tuple(centre), tuple(low), tuple(high), most)


def is_worth_collecting(share: Estimate) -> bool:
    """More rows hardly ever hurt, so the interval of their gain may reach just below 0."""
    return share.value > max(LEAST_GAIN, -3 * share.low)


def gain(full: FullSize, times: float, floor: float = 0.0) -> Gain:
    """How far the loss falls with that many times the rows."""
    loss, ahead = full.loss, _ahead(full, times, floor)
    most = full.means.most
    return Gain(summarize(loss - ahead).clipped(-most, most), summarize(1 - ahead / loss))
