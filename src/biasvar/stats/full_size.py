"""Carry what was measured on parts of a table to its full size. docs/method.md explains it.

Every quantity is an array of draws. The first is the estimate itself; the others add what the
choice of rows and the extrapolation could have changed, so their quantiles are the interval.
A size is a share of the full size, and `odds` is the log-odds of the gap's share of the loss.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from biasvar.arrays import Floats
from biasvar.stats.draws import DRAWS, doubt, summarize
from biasvar.stats.layout import SWAPPED, Role
from biasvar.stats.means import Means
from biasvar.stats.terms import Terms

OPTIMISM = 0.65  # how far the odds move with the logarithm of the optimism
SHARED = 1.1  # how far rows err together, relative to their own error and the variance's share

# Standard deviations of what can't be measured, from simulations of many learners and worlds.
SLOPE_DOUBT = 0.04  # of the loss's log-log slope near the full size, around its slope further down
TREND_DOUBT = 0.5  # of the odds, for each unit of their slope
BEND_DOUBT = 0.6  # of the odds, for each unit of bend in the learning curve
OVERLAP_DOUBT = 0.3  # of the odds, for each unit by which the overlap law needed correcting
LEAST_DOUBT = 0.12  # of the odds
STIFF_DOUBT = 0.3  # more, for a learner with so few parameters that all rows err as one
RISE_DOUBT = 0.15  # more, for each unit by which they rose on the way to the full size
SHAPE_DOUBT = 0.10  # of the variance of a distance loss, relative to its Gaussian value


@dataclass(frozen=True)
class FullSize:
    """Draws of the loss and the odds: where they were measured, and at size 1."""

    means: Means
    losses: dict[int, Floats]
    odds: dict[int, Floats]
    slope: Floats
    """Of the loss against the size at size 1, on logarithmic scales."""
    loss_doubt: float
    """The relative standard error of the step from the largest measured size to size 1."""
    fit_error: float
    """The standard error of the terms, relative to the loss, that more fits could lower."""

    @property
    def loss(self) -> Floats:
        return self.losses[self.means.n_train]

    def odds_at(self, size: float) -> Floats:
        known = sorted(self.odds)
        weights = [np.interp(np.log(size), np.log(known), row) for row in np.eye(len(known))]
        return np.array(weights) @ np.array([self.odds[s] for s in known])

    def variance_share(self, size: float) -> Floats:
        gap = expit(self.odds_at(size))
        if self.means.power == 1:
            return gap
        # For Gaussian scores, loss² = bias_plus_noise² + 2 gap². Where that leaves almost no bias,
        # the root magnifies every error, and simulations call for a slightly earlier, softer end.
        share = 2 * gap**2 * np.exp(doubt(2, SHAPE_DOUBT))
        return 1 - np.sqrt(np.maximum(1 - share * (1 + 0.15 * share**6), 0.04 / (1 + share**4)))

    def terms(self, size: int) -> Terms:
        loss = self.losses[size]
        variance = loss * self.variance_share(size)
        spread = loss * expit(self.odds_at(size)) * np.sqrt(self.means.power)
        if self.means.power == 2:
            # The net effect also depends on which side of the truth the fits fall. Where labels
            # are flipped at random, it comes close to the whole spread.
            side = doubt(3, 1.0)
            room = np.where(side > 0, 0.35 * np.maximum(spread - variance, 0), 0.06 * spread)
            variance = np.minimum(variance + side * room, loss)
        return Terms(
            loss=summarize(loss),
            variance=summarize(variance),
            spread=summarize(spread),
            bias_plus_noise=summarize(loss - variance),
        )


def at_full_size(means: Means) -> FullSize:
    n, row_error, repeats = means.n_train, means.row_error, means.repeats
    odds = {size: _odds(share) for size, share in means.apart.items()}
    # The overlap law: odds = gap / (swapped (loss - gap)), exact for least squares and 1-NN.
    implied = {
        size: np.log(np.maximum(share, 1e-9) / SWAPPED / np.maximum(1 - share, 0.01))
        for size, share in means.close.items()
    }
    loss, slope, loss_doubt = _loss(means)
    full, odds_doubt = _combine(_by_trend(means, odds), _by_overlap(implied, odds, slope, n))
    share = float(expit(full[0]))
    # Rows also err together, through the training sets that they share.
    shared = row_error * np.sqrt(share * (1 + 1 / repeats))
    loss = loss * np.exp(doubt(0, np.hypot(loss_doubt, shared * SHARED)))
    # Close pairs shorten the extrapolation. Once they are in, more fits only average out luck.
    step_error = 0.0 if implied else np.hypot(loss_doubt, odds_doubt * share * (1 - share))
    fit_error = np.hypot(step_error, row_error * np.sqrt(share / repeats))
    moved = max(full[0] - odds[max(odds)][0], 0) if odds else 0.0
    doubts = LEAST_DOUBT, STIFF_DOUBT * (1 - share) ** 6, RISE_DOUBT * moved
    full = full + doubt(1, math.hypot(odds_doubt, *doubts))
    return FullSize(
        means,
        means.loss | {n: loss},
        odds | {n: full},
        slope,
        loss_doubt,
        float(fit_error),
    )


def _odds(share: Floats) -> Floats:
    return logit(np.clip(share, 1e-9, 0.97))


def clear_part(draws: Floats) -> Floats:
    """Shrunk towards 0 unless it stands out from its own error."""
    return draws * draws[0] ** 2 / (draws[0] ** 2 + 6 * draws.var() + 1e-12)


def slope_between(curve: dict[int, Floats], a: int, b: int) -> Floats:
    """On logarithmic scales."""
    return (np.log(curve[b]) - np.log(curve[a])) / np.log(b / a)


def _steps(means: Means) -> list[int]:
    """The largest size, then those of about a half and a quarter of it."""
    top = means.sizes_of(Role.FULLEST, Role.LARGE)[0]
    return [top, *means.sizes_of(Role.HALF, Role.SMALL)]


def _bend(means: Means) -> float:
    """How far the learning curve is from a power law."""
    steps, losses = _steps(means), means.loss
    if len(steps) < 3:
        return 0.3
    return float(
        slope_between(losses, steps[1], steps[0])[0] - slope_between(losses, steps[2], steps[1])[0]
    )


def _loss(means: Means) -> tuple[Floats, Floats, float]:
    """The loss at size 1, its slope there, and the relative doubt about the step."""
    (top, *below), losses, n = _steps(means), means.loss, means.n_train
    wide = slope_between(losses, below[0], top) if below else np.full(DRAWS, -0.2)
    slope = np.clip(wide, -2, 0)
    sd = math.hypot(SLOPE_DOUBT, 0.2 * slope[0], 0.5 * _bend(means), max(wide[0], 0))
    near = means.sizes_of(Role.FULLEST, Role.LARGE)[1:]
    if not near:
        return losses[top] * (top / n) ** -slope, slope, float(sd * -np.log(top / n))
    # Beside an interpolation peak, 1 / loss is linear in 1 / size. Elsewhere that does no harm.
    second = max(near)
    rise = (1 - losses[top] / losses[second]) * (1 / top - 1 / n) / (1 / second - 1 / top)
    local = np.log(np.maximum(1 + rise, 0.5)) / np.log(top / n)
    prior = SLOPE_DOUBT**2 + 0.05 * (local[0] - slope[0]) ** 2 + 0.05 * _bend(means) ** 2
    weight = prior / (prior + local.var())
    slope = weight * local + (1 - weight) * slope
    lean = 0.6 * (1 - weight)  # where the curve is smooth, the second size halves the fits' noise
    loss = (losses[top] * (top / n) ** -slope) ** (1 - lean) * (
        losses[second] * (second / n) ** -slope
    ) ** lean
    return loss, slope, float(np.hypot(SLOPE_DOUBT, 0.2 * slope[0]) * -np.log(top / n))


Route = tuple[Floats, float]
"""Draws of the odds at size 1, and the doubt about the route itself."""


def _by_trend(means: Means, odds: dict[int, Floats]) -> Route | None:
    """Continue the trend of the odds, which for most learners hardly move with size.

    They move with the train loss's optimism, which is measured at every size. That gives the
    slope to expect, and the slope of the odds themselves adds what it clearly shows beyond it.
    """
    (top, *smaller), optimism, n = _steps(means), means.optimism, means.n_train
    if not (smaller := [size for size in smaller if size in odds]):
        return None
    half, *below = smaller
    expected = (
        OPTIMISM * np.log(optimism[top] / optimism[half]) / np.log(top / half)
        if top > half
        else 0.0
    )
    if not below:
        return odds[half] - expected * np.log(half / n), 0.5 * -np.log(half / n)
    span = np.log(half / below[0])
    beyond = (odds[half] - odds[below[0]]) / span - expected
    slope = expected + clear_part(beyond)
    level = 0.8 * odds[half] + 0.2 * (odds[below[0]] + slope * span)
    sd = np.hypot(TREND_DOUBT * slope[0], BEND_DOUBT * _bend(means))
    return level - np.clip(slope, -1.1, 1.1) * np.log(half / n), float(sd * -np.log(half / n))


def _by_overlap(
    implied: dict[int, Floats], odds: dict[int, Floats], slope: Floats, n: int
) -> Route | None:
    """Read the odds from close pairs, less the error that this makes where the odds are known."""
    if not implied or (top := max(implied)) in odds:
        return None
    step = -1.7 * slope * np.log(top / n)
    half = min(implied)
    if half not in odds:
        return implied[top] + step, 1.0
    # On an interpolation peak the odds are endless, and the error can't be measured.
    error = (implied[half] - odds[half]) * min((1 - expit(odds[half][0])) / 0.25, 1) ** 2
    return implied[top] - error + step, float(OVERLAP_DOUBT * abs(error[0]))


def _combine(*routes: Route | None) -> Route:
    """Weigh routes by their precision. Disagreement between them adds to the doubt."""
    found = [route for route in routes if route is not None]
    if not found:
        return np.zeros(DRAWS), 2.0
    draws, doubts = np.array([r[0] for r in found]), np.array([r[1] for r in found])
    weights = 1 / (0.7 * draws.var(axis=1) + doubts**2 + 1e-12)
    weights /= weights.sum()
    odds = weights @ draws
    disagreement = weights.prod() * np.ptp(draws[:, 0]) ** 2
    return odds, float(np.sqrt((weights**2) @ doubts**2 + 0.5 * disagreement))
