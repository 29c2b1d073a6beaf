"""Carry what was measured on parts of a table to its full size. docs/method.md has the steps.

The gap's share of the loss is carried as its log-odds, called the odds. Every quantity is an array
of draws, and may have leading axes: the calibration runs these formulas on many tables at once.

Steps 3 (the trend) and 4 (close pairs) are weighed by their precision. Step 3 counts less where the
share moves or the learning curve bends, and step 4 where its law needed much correcting.

A loss that plunges between 80% and 90% marks a model with about as many columns as rows, whose
small fits lie on or beyond an interpolation peak. It is then carried along that last slope, and
step 4 is not corrected.

A measured correction d, with a variance v from the rows, counts with the weight
`belief(d) = d² / (d² + clarity × v)`. A plunge is believed sooner in a curve that has bent already,
and the odds' own slope later in a learner that memorizes little.

Under 0-1 and absolute loss, the gap is half the distance between two fits, and the net effect
follows from `loss² = bias_plus_noise² + 2 gap²`. That is exact where scores are Gaussian.

A network with a fixed number of epochs gets fewer steps from fewer rows, so its small fits may
barely have begun to vary. Large fits disagree on new rows at least as much as on rows that both
trained on, and that sets a floor on step 3. Where it shows the share to be rising, and under half
of the constant's loss is won, the loss is carried as the odds of that skill.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from biasvar.arrays import Floats
from biasvar.stats.constants import CALIBRATED, Constants
from biasvar.stats.draws import belief, doubt, error_variance, log_slope, value
from biasvar.stats.layout import NEAR_FULL, SWAPPED, Role
from biasvar.stats.means import Means

# Bounds that keep the formulas finite beside an interpolation peak, where the odds are endless.
MOST_SHARE = 0.97
STEEPEST = 2.0  # of the loss against the size, on logarithmic scales
UNKNOWN_SLOPE = 0.25  # half-way between a flat curve and one that falls with the root of the rows
UNKNOWN_ODDS = 2.0  # this doubt leaves the share anywhere from 2% to 98%
OF_THREE = 1 - np.sqrt(3) / np.pi  # the variance of the median of three normals


@dataclass(frozen=True, eq=False)
class FullSize:
    """The loss and the odds by size: where they were measured, and at the full size."""

    means: Means
    constants: Constants
    losses: dict[int, Floats]
    odds: dict[int, Floats]
    slope: Floats
    """Of the loss at the full size, on logarithmic scales."""
    fit_error: Floats
    """The standard error of the terms, relative to the loss, that more fits could lower."""
    shared_error: Floats
    """The loss's relative standard error from the training sets and seeds that all rows share."""

    @property
    def loss(self) -> Floats:
        return self.losses[self.means.n_train]

    @property
    def fit_luck(self) -> float:
        """The relative standard error that the choice of fits gives the loss."""
        return float(_fit_luck(self.means, self.gap_share(self.means.n_train)[0]))

    def gap_share(self, size: float) -> Floats:
        """At any size, between those at which it is known."""
        known = sorted(self.odds)
        weights = (np.interp(np.log(size), np.log(known), row) for row in np.eye(len(known)))
        return expit(sum(w * self.odds[n] for w, n in zip(weights, known, strict=True) if w))

    def spread_share(self, size: float) -> Floats:
        gap = self.gap_share(size)
        if self.means.power > 1:
            return gap * np.sqrt(self.means.power)
        # A metric need not be linear in 1 / fits. One, two and three fits show its curvature.
        for small, triple in self.means.triples.items():
            own = self.means.apart.get(small, gap)
            beyond = (4.5 * (1 - triple) - 3 * own) / own**2
            gap = np.minimum(gap * np.clip(1 + beyond * np.minimum(gap, own), 0.5, 2), MOST_SHARE)
        return gap

    def variance_share(self, size: float) -> Floats:
        spread = self.spread_share(size)
        # Fits with too few rows of a class to learn from hardly differ, where larger ones may.
        unseen = np.maximum(doubt("rare class", 1 / self.means.fewest, spread), 0)
        if self.means.power == 1:
            return np.minimum(spread + unseen, np.maximum(spread, MOST_SHARE))
        # Where scores are Gaussian, loss² = bias_plus_noise² + spread². How far the net effect is
        # from that depends on which side of the truth the fits fall, which pairs don't show.
        net, sd = net_effect(spread), self.constants.net_doubt * spread
        for small, vote in self.means.triples.items():
            likeness = value(self.losses.get(round(size), self.loss) / self.losses[small])
            beyond = beyond_net_effect(self.spread_share(small), vote) * spread
            net = net + np.minimum(likeness, 1) ** self.constants.vote_fade * beyond
            sd = np.hypot(sd, self.constants.vote_doubt * value(beyond))
        return np.minimum(net + unseen + doubt("net effect", sd, net), 1)


def net_effect(spread: Floats) -> Floats:
    """The variance that goes with a spread, both as shares of the loss."""
    return 1 - np.sqrt(np.maximum(1 - spread**2, 0))


def beyond_net_effect(spread: Floats, vote: Floats) -> Floats:
    """What the loss of a vote of three, over that of one fit, adds to that for each unit of spread.

    Where a class is mostly missed, stray refits find some of its rows, and a vote loses them.
    """
    spread = np.clip(spread, 1e-3, MOST_SHARE)
    reach = net_effect(spread) / net_effect(np.sqrt(1 - OF_THREE) * spread)  # of endless votes
    return np.clip((reach * (1 - vote) - net_effect(spread)) / spread, -1, 1)


class _Curve(NamedTuple):
    """The learning curve at the full size."""

    loss: Floats
    slope: Floats
    doubt: Floats | float = 0.0
    """Of that slope, where there were too few sizes to confirm it."""
    bend: Floats | float = 0.0
    """How far its slope changed on the way up from the smallest size."""
    plunge: Floats | float = 0.0
    """From 0 to 1: how surely it turns sharply at its end, as it does past a peak."""


class _Route(NamedTuple):
    """One way to the odds at the full size."""

    odds: Floats
    doubt: Floats | float
    slope: Floats | float = 0.0


def at_full_size(means: Means, constants: Constants = CALIBRATED) -> FullSize:
    n, curve = means.n_train, _carried_loss(means, constants)
    odds = {size: _odds(share) for size, share in means.apart.items()}
    trend = _by_trend(means, odds, curve, constants)
    overlap = _by_overlap(means, odds, curve, trend.slope if trend else 0.0, constants)
    route = _weighed(trend, overlap) or _Route(0 * curve.loss, UNKNOWN_ODDS)
    share = expit(value(route.odds))

    # Fits that lack a large group are far smaller than their size says.
    uneven = means.shortfall / 2
    # With two sizes, a curve that looks flat may be only between two falls.
    is_few = len(means.sizes) < 3
    slope_doubt = np.hypot(curve.doubt, is_few * constants.unseen_slope * np.sqrt(share))
    step_doubt = np.hypot(slope_doubt * np.log(n / means.top), UNKNOWN_SLOPE * uneven)
    # Rows also err together, through the training sets that they share.
    shared = constants.shared_rows * means.row_error * np.sqrt(share * (1 + 1 / means.repeats))
    lucky = constants.lucky_fits * means.scatter / np.sqrt(means.fits)
    shared = np.maximum(shared, np.maximum(means.set_luck, lucky))
    loss = curve.loss * np.exp(doubt("loss", np.hypot(step_doubt, shared), curve.loss))
    # A learner with little variance has few ways to err, and every row sees the same ones.
    odds_doubt = np.hypot(route.doubt, constants.stiff_doubt * (1 - share) ** constants.stiff_power)
    unmemorized = (1 - value(means.optimism[min(means.sizes.values())])) ** constants.stiff_power
    odds_doubt = np.hypot(odds_doubt, is_few * constants.few_pairs * unmemorized)
    # Fits with a handful of rows of a class are no guide to those with several times as many.
    odds_doubt = np.hypot(odds_doubt, (means.fewest * min(means.sizes.values()) / n) ** -0.5)
    odds[n] = route.odds + doubt("odds", np.hypot(odds_doubt, uneven), loss)
    if not (trend or overlap):  # its value is then its least, so that the rest is a true ceiling
        odds[n][..., 0] = -1.96 * UNKNOWN_ODDS

    # Close pairs shorten the extrapolation. Once they are in, more fits only average out luck.
    reach = 0.0 if means.close else np.hypot(step_doubt, route.doubt * share * (1 - share))
    fit_error = np.hypot(reach, _fit_luck(means, share))
    return FullSize(means, constants, means.loss | {n: loss}, odds, curve.slope, fit_error, shared)


def _fit_luck(means: Means, share: Floats) -> Floats:
    return means.row_error * np.sqrt(share / means.repeats)


def _odds(share: Floats) -> Floats:
    return logit(np.clip(share, 1e-9, MOST_SHARE))


def _carried_loss(means: Means, constants: Constants) -> _Curve:
    n, top, losses = means.n_train, means.top, means.loss
    down = [top, *means.sizes_of(Role.HALF, Role.SMALL)]
    slopes = [log_slope(losses, a, b) for b, a in pairwise(down)]
    slopes = slopes or [np.full_like(losses[top], -UNKNOWN_SLOPE)]
    slope, bend = np.clip(slopes[0], -STEEPEST, 0), value(slopes[0] - slopes[-1])
    if len(near := means.sizes_of(*NEAR_FULL)) == 1:
        slope = _off_a_plateau(means, slope)
        unconfirmed = np.abs(value(slope)) * (len(slopes) == 1)  # it could be flat, or twice this
        slope = _levelled_off(means, slope) if means.skips_halves else slope
        return _Curve(losses[top] * (n / top) ** slope, slope, unconfirmed, bend)
    # Beside an interpolation peak, 1 / loss is linear in 1 / size. Elsewhere that does no harm.
    large = near[0]
    rise = (1 - losses[top] / losses[large]) * (1 / top - 1 / n) / (1 / large - 1 / top)
    local = -np.log(np.maximum(1 + rise, 0.5)) / np.log(n / top)
    plunge = belief(local - slopes[0], constants.clarity, bend)  # a curve that bent may bend again
    plunge = np.maximum(plunge, belief(slopes[0], constants.clarity) * (value(slopes[0]) > 0))
    slope = slope + plunge * (local - slope)
    # Where the curve is smooth, the mean of the two sizes halves the luck of the fits.
    from_top, from_large = (losses[size] * (n / size) ** slope for size in (top, large))
    return _Curve(
        from_top * (from_large / from_top) ** ((1 - plunge) / 2), slope, 0.0, bend, plunge
    )


def _levelled_off(means: Means, slope: Floats) -> Floats:
    """The slope at the end of a long stretch, from the mean one over it.

    For least squares, 1 / loss is linear in 1 / size, and the train loss's optimism falls as
    1 / size. A learner whose optimism stays keeps its slope.
    """
    small, top = means.sizes[Role.SMALL], means.top
    stiff = np.expm1(slope * np.log(top / small)) / (top / small - 1)
    kept = np.clip(1 + log_slope(means.optimism, small, top), 0, 1)
    return stiff + kept * np.minimum(slope - stiff, 0)


def _off_a_plateau(means: Means, slope: Floats) -> Floats:
    """A network that has barely left the constant falls ever faster, as rows bring it more steps.

    Its variance rises too, unlike that of a learner whose loss is near the constant's for good.
    Then it is the odds of its skill that follow a power of the rows, until about half is won.
    """
    if means.least_growth <= 0 or means.baseline <= 0:
        return slope
    half, top = means.sizes[Role.HALF], means.top
    before, last = (
        logit(np.clip(1 - means.loss[k][0] / means.baseline, 1e-3, 0.5)) for k in (half, top)
    )
    reach = np.log(means.n_train / top) or 1
    ahead = last + reach * np.clip((last - before) / np.log(top / half), 0, STEEPEST + 1)
    own = np.log(expit(-ahead) / expit(-last)) / reach
    weight = min(means.least_growth, 1) * (1 - 2 * expit(last))
    return slope + weight * np.minimum(own - value(slope), 0)


def _by_trend(
    means: Means, odds: dict[int, Floats], curve: _Curve, constants: Constants
) -> _Route | None:
    """Continue the trend of the odds, which for most learners hardly move with size.

    They move with the train loss's optimism, which is measured at every size. That gives the
    slope to expect, and the slope of the odds themselves adds what it clearly shows beyond it.
    """
    if not (sizes := [size for size in means.sizes_of(Role.HALF, Role.SMALL) if size in odds]):
        return None
    half, reach = sizes[0], np.log(means.n_train / sizes[0])
    slope = constants.coupling * log_slope(means.optimism, half, means.top)
    level = odds[half]
    if len(sizes) == 2:
        small, span = odds[sizes[1]], np.log(half / sizes[1])
        beyond = (level - small) / span - slope
        # The less a learner memorizes, the more of its odds is the luck of a few fits.
        clarity = constants.clarity + constants.stiff_clarity * (1 - means.optimism[half])
        slope = slope + belief(beyond, clarity) * beyond
        level = (level + small + slope * span) / 2
    unmeasured = constants.long_reach if means.skips_halves else constants.unmeasured_bend
    bend = curve.bend if len(sizes) == 2 else unmeasured
    slope_doubt = constants.trend_doubt * np.hypot(value(slope), bend)
    slope = np.clip(slope, -1, 1)  # a variance falls no faster than 1 / rows
    # The large fits may show that the odds have risen further. That may stop there, or go on.
    growth = np.clip(means.least_growth, 0, STEEPEST + 1)
    onward = growth * np.log(means.n_train / means.sizes.get(Role.LARGE, means.top)) / 2
    excess = np.maximum(value(odds[half] - level + (growth - slope) * reach - onward), 0) * (
        growth > 0
    )
    own_doubt = np.hypot(slope_doubt * reach, np.minimum(excess, onward))
    return _Route(level + slope * reach + excess, own_doubt, slope)


def _by_overlap(
    means: Means,
    odds: dict[int, Floats],
    curve: _Curve,
    trend: Floats | float,
    constants: Constants,
) -> _Route | None:
    """Read the odds from close pairs, less the error that this makes where the odds are known."""
    # exp(odds) = gap / (swapped (loss - gap)), which is exact for least squares and 1-NN.
    implied = {size: _odds(share) - np.log(SWAPPED) for size, share in means.close.items()}
    if (top := implied.get(means.top)) is None:
        return None
    # Past a peak, all that the loss loses is variance, and smaller fits are another kind of fit.
    slope = curve.plunge * curve.slope / expit(top) + (1 - curve.plunge) * trend
    full = top + slope * np.log(means.n_train / means.top)
    if (half := means.sizes.get(Role.HALF)) not in implied or half not in odds:
        return _Route(full, UNKNOWN_ODDS / 2)
    error = (implied[half] - odds[half]) * (1 - curve.plunge)
    return _Route(full - error, constants.overlap_doubt * np.abs(value(error)))


def _weighed(a: _Route | None, b: _Route | None) -> _Route | None:
    """Each by its precision. Disagreement between them adds to the doubt."""
    if a is None or b is None:
        return a or b
    errors = [error_variance(route.odds) + route.doubt**2 + 1e-12 for route in (a, b)]
    weight = errors[1] / sum(errors)
    disagreement = weight * (1 - weight) * value(a.odds - b.odds) ** 2
    doubts = (weight * a.doubt) ** 2 + ((1 - weight) * b.doubt) ** 2 + disagreement
    return _Route(weight * a.odds + (1 - weight) * b.odds, np.sqrt(doubts))
