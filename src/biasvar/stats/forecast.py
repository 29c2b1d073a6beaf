"""The loss to expect from more rows. docs/method.md explains the two laws."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from biasvar.arrays import Floats
from biasvar.stats.draws import doubt, summarize
from biasvar.stats.full_size import FullSize, clear_part, slope_between
from biasvar.stats.intervals import Estimate, Gain
from biasvar.stats.layout import Role

TIMES = 2 ** np.arange(0.25, 16.1, 0.25)  # what 65,000 times the rows don't reach is out of reach
GAIN_DOUBT = 0.25  # of the logarithm of the gain, from simulations of many learners and worlds


@dataclass(frozen=True)
class Forecast:
    """The loss and its interval on a grid of sizes: measured, then forecast."""

    sizes: tuple[float, ...]
    value: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]

    def loss(self, n: float) -> Estimate:
        x = np.log(self.sizes)
        value, low, high = (np.interp(np.log(n), x, y) for y in (self.value, self.low, self.high))
        # Below the smallest measured size, the loss could be as much higher as rows are fewer.
        return Estimate(value, low, high * max(self.sizes[0] / n, 1))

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


def _remaining(full: FullSize, times: Floats) -> Floats:
    """`(times, draws)`: the share of the loss that is left with that many times the rows."""
    times = np.asarray(times, dtype=float)[:, None]
    # The two sizes below the full one at which the variance was measured, or the best there is.
    n, power = full.means.n_train, full.means.power
    anchors = [s for s in full.means.sizes_of(Role.SMALL, Role.HALF) if s in full.odds] or [
        min(full.losses)
    ]
    small, half = anchors[0], anchors[-1]
    recent = -slope_between(full.losses, half, n)
    earlier = -slope_between(full.losses, small, half) if small < half else recent
    usual = np.maximum(0.7 * recent + 0.3 * earlier, 0)

    # A learner that keeps adapting follows a power law, down to a floor that is not yet in sight.
    # A clear bend in its curve goes on.
    slope = np.maximum(usual + 1.3 * np.clip(clear_part(recent - earlier), -0.15, 0.15), 0)
    exponent = np.maximum(slope / _reducible(full, half), 0.15) * np.exp(np.abs(doubt(4, 0.3)))
    adapting = 1 - slope / exponent * (1 - times**-exponent)

    # One of fixed capacity keeps its bias, and the variance's share goes on falling. That falling
    # share is its sign, provided that it explains the whole fall of the loss.
    gaps = {size: expit(full.odds_at(size)) for size in (small, half, n)}
    share = {size: np.minimum(power * gap**power, 0.97) for size, gap in gaps.items()}
    trend = np.log(gaps[n][0] / gaps[small][0]) / -np.log(small / n) * power
    explained = np.log((1 - share[n][0]) / (1 - share[half][0])) / -np.log(half / n) / power
    unexplained = max(recent[0] - max(explained, 0), 0)
    stiff = np.clip(-2 * trend, 0, 1) / (1 + unexplained**2 / (0.03**2 + 9 * recent.var()))

    # Near an interpolation peak no curve can be continued, but the share falls as 1 / rows. It
    # may lie just behind, further behind, or ahead, where the share rises and the loss stays level.
    signs = (
        (-full.slope[0] - usual[0] - 0.3) / 0.4,
        (max(gaps[small][0], gaps[half][0]) - max(gaps[n][0], 0.75)) / 0.1,
        (trend - 0.3) / 0.3 * (share[n][0] > usual[0]),
    )
    peak = float(np.clip(max(signs), 0, 1))
    now, later = share[n], share[n] * times ** -max(peak, np.clip(-trend, 0.2, 1))
    fixed = (1 - now) / (1 - later) if power == 1 else np.sqrt(1 - now + later)

    weight = np.clip(max(stiff, peak) + doubt(5, 0.2), 0, 1)
    left = (weight * fixed + (1 - weight) * adapting) ** np.exp(doubt(6, GAIN_DOUBT))
    return left * times ** np.minimum(doubt(7, 0.02) * gaps[n], 0.01)


def _reducible(full: FullSize, half: int) -> float:
    """The share of the loss that more rows could remove. A rising train loss is a floor."""
    top = max(full.means.optimism)
    ratios = {size: (1 - full.means.optimism[size]) ** 2 for size in (half, top)}
    rising = ratios[top] * full.losses[top][0] >= ratios[half] * full.losses[half][0]
    return float(np.clip(1 - ratios[top], 0.02, 0.95)) if rising else 0.95


def _ahead(full: FullSize, times: Floats, floor: float) -> Floats:
    loss = full.loss
    return np.maximum(loss * _remaining(full, times), np.minimum(floor, loss))


def forecast(full: FullSize, floor: float = 0.0) -> Forecast:
    """`floor` is a known noise, which no number of rows gets below."""
    measured = sorted(full.losses)
    ahead = _ahead(full, TIMES, floor)
    draws = np.vstack([[full.losses[s] for s in measured], ahead])
    value = draws[:, 0]
    below, above = np.abs(np.quantile(draws, [0.025, 0.975], axis=1) - value)
    for side in (below, above):  # no forecast is surer than a nearer one
        side[len(measured) - 1 :] = np.maximum.accumulate(side[len(measured) - 1 :])
    columns = (
        np.append(measured, full.means.n_train * TIMES),
        value,
        np.maximum(value - below, 0),
        value + above,
    )
    return Forecast(*(tuple(column.tolist()) for column in columns))


def gain(full: FullSize, times: float, floor: float = 0.0) -> Gain:
    """How far the loss falls with that many times the rows."""
    loss, ahead = full.loss, _ahead(full, np.array([times]), floor)[0]
    return Gain(summarize(loss - ahead), summarize(1 - ahead / loss))
