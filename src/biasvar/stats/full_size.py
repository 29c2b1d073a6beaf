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
from biasvar.stats.intervals import Estimate, Sample, matrix_root, quantile
from biasvar.stats.tally import Kind, Tally

DRAWS = 1_001
_NORMAL = np.random.default_rng(0).standard_normal((8, DRAWS))
_NORMAL = (_NORMAL - _NORMAL.mean(axis=1, keepdims=True)) / _NORMAL.std(axis=1, keepdims=True)
_NORMAL[:, 0] = 0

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


def summarize(draws: Floats) -> Estimate:
    low, high = np.quantile(draws, [0.025, 0.975])
    return Estimate(draws[0], min(low, draws[0]), max(high, draws[0]))


def doubt(index: int, sd: float) -> Floats:
    """Draws of an error of its own. Equal `index` means the same error."""
    return sd * _NORMAL[-1 - index]


@dataclass(frozen=True)
class FullSize:
    """Draws of the loss and the odds: where they were measured, and at size 1."""

    losses: dict[float, Floats]
    odds: dict[float, Floats]
    slope: Floats
    """Of the loss against the size at size 1, on logarithmic scales."""
    optimism: dict[float, float]
    """`1 - sqrt(train loss / loss)` at each measured size."""
    power: int
    row_error: float
    """The relative standard error of the loss that the choice of rows gives."""
    loss_doubt: float
    """The relative standard error of the step from the largest measured size to size 1."""
    fit_error: float
    """The standard error of the terms, relative to the loss, that more fits could lower."""

    def odds_at(self, size: float) -> Floats:
        known = sorted(self.odds)
        weights = [np.interp(np.log(size), np.log(known), row) for row in np.eye(len(known))]
        return np.array(weights) @ np.array([self.odds[s] for s in known])

    def variance_share(self, size: float = 1.0) -> Floats:
        gap = expit(self.odds_at(size))
        if self.power == 1:
            return gap
        # For Gaussian scores, loss² = bias_plus_noise² + 2 gap². Where that leaves almost no bias,
        # the root magnifies every error, and simulations call for a slightly earlier, softer end.
        share = 2 * gap**2 * np.exp(doubt(2, SHAPE_DOUBT))
        return 1 - np.sqrt(np.maximum(1 - share * (1 + 0.15 * share**6), 0.04 / (1 + share**4)))

    def terms(self, size: float = 1.0) -> dict[str, Estimate]:
        loss = self.losses[size]
        variance = loss * self.variance_share(size)
        spread = loss * expit(self.odds_at(size)) * np.sqrt(self.power)
        if self.power == 2:
            # The net effect also depends on which side of the truth the fits fall. Where labels
            # are flipped at random, it comes close to the whole spread.
            side = doubt(3, 1.0)
            room = np.where(side > 0, 0.35 * np.maximum(spread - variance, 0), 0.06 * spread)
            variance = np.minimum(variance + side * room, loss)
        parts = {"loss": loss, "variance": variance, "spread": spread}
        return {k: summarize(v) for k, v in (parts | {"bias_plus_noise": loss - variance}).items()}


def at_full_size(tally: Tally, sample: Sample, scale: float, swapped: float) -> FullSize:
    """`scale` turns the tally's shares into sizes. Close pairs differ in `swapped` of the rows."""
    means, row_error = _draws(tally, sample)
    losses = {s * scale: draws for (kind, s), draws in means.items() if kind == "loss"}

    def gap_shares(kind: Kind, paired: Kind) -> dict[float, Floats]:
        return {s * scale: means[kind, s] / means[paired, s] for s in tally.shares(kind)}

    odds = {s: _odds(share) for s, share in gap_shares("apart", "apart_loss").items()}
    # The overlap law: odds = gap / (swapped (loss - gap)), exact for least squares and 1-NN.
    implied = {
        s: np.log(np.maximum(share, 1e-9) / swapped / np.maximum(1 - share, 0.01))
        for s, share in gap_shares("close", "close_loss").items()
    }
    loss, slope, loss_doubt = _loss(losses)
    optimism = {s * scale: tally.optimism(s) for s in tally.shares("loss")}
    full, odds_doubt = _combine(
        _by_trend(odds, losses, optimism), _by_overlap(implied, odds, slope)
    )
    share = float(expit(full[0]))
    # Rows also err together, through the training sets that they share.
    repeats = sum(tally.repeats(s) for s in tally.shares("loss") if s > 0.5) or 1
    shared = row_error * np.sqrt(share * (1 + 1 / repeats))
    loss = loss * np.exp(doubt(0, np.hypot(loss_doubt, shared * SHARED)))
    # Close pairs shorten the extrapolation. Once they are in, more fits only average out luck.
    step_error = 0.0 if implied else np.hypot(loss_doubt, odds_doubt * share * (1 - share))
    fit_error = np.hypot(step_error, row_error * np.sqrt(share / repeats))
    moved = max(full[0] - odds[max(odds)][0], 0) if odds else 0.0
    doubts = LEAST_DOUBT, STIFF_DOUBT * (1 - share) ** 6, RISE_DOUBT * moved
    full = full + doubt(1, math.hypot(odds_doubt, *doubts))
    return FullSize(
        losses | {1.0: loss},
        odds | {1.0: full},
        slope,
        optimism,
        tally.loss.power,
        row_error,
        loss_doubt,
        float(fit_error),
    )


def _draws(tally: Tally, sample: Sample) -> tuple[dict[tuple[Kind, float], Floats], float]:
    """Joint log-normal draws of every mean in the tally, and the relative error of the loss."""
    kinds: tuple[Kind, ...] = ("apart", "apart_loss", "close", "close_loss", "loss")
    keys = [(kind, share) for kind in kinds for share in tally.shares(kind)]
    rows = np.array([tally.rows(*key) for key in keys])
    means = sample.mean(rows)
    means = np.maximum(means, 1e-12 * means.max() + 1e-150)
    pulls = sample.influence(rows) / means
    covariance = pulls.T @ pulls
    root = matrix_root(covariance) * quantile(sample.units) / 1.96
    normal = np.random.default_rng(1).standard_normal((len(keys), DRAWS))
    normal[:, 0] = 0
    draws = means[:, None] * np.exp(root @ normal)
    return dict(zip(keys, draws, strict=True)), float(np.sqrt(covariance[-1, -1]))


def _odds(share: Floats) -> Floats:
    return logit(np.clip(share, 1e-9, 0.97))


def clear_part(draws: Floats) -> Floats:
    """Shrunk towards 0 unless it stands out from its own error."""
    return draws * draws[0] ** 2 / (draws[0] ** 2 + 6 * draws.var() + 1e-12)


def slope_between(curve: dict[float, Floats], a: float, b: float) -> Floats:
    """On logarithmic scales."""
    return (np.log(curve[b]) - np.log(curve[a])) / np.log(b / a)


def _steps(losses: dict[float, Floats]) -> list[float]:
    """The largest size, then the largest at most about half of it, and so on."""
    steps = [max(losses)]
    while smaller := [s for s in losses if s < 0.55 * steps[-1]]:
        steps.append(max(smaller))
    return steps


def _bend(losses: dict[float, Floats]) -> float:
    """How far the learning curve is from a power law."""
    steps = _steps(losses)
    if len(steps) < 3:
        return 0.3
    return float(
        slope_between(losses, steps[1], steps[0])[0] - slope_between(losses, steps[2], steps[1])[0]
    )


def _loss(losses: dict[float, Floats]) -> tuple[Floats, Floats, float]:
    """The loss at size 1, its slope there, and the relative doubt about the step."""
    top, *below = _steps(losses)
    wide = slope_between(losses, below[0], top) if below else np.full(DRAWS, -0.2)
    slope = np.clip(wide, -2, 0)
    sd = math.hypot(SLOPE_DOUBT, 0.2 * slope[0], 0.5 * _bend(losses), max(wide[0], 0))
    near = [s for s in losses if 0.85 * top < s < top]
    if not near:
        return losses[top] * top**-slope, slope, float(sd * -np.log(top))
    # Beside an interpolation peak, 1 / loss is linear in 1 / size. Elsewhere that does no harm.
    second = max(near)
    rise = (1 - losses[top] / losses[second]) * (1 / top - 1) / (1 / second - 1 / top)
    local = np.log(np.maximum(1 + rise, 0.5)) / np.log(top)
    prior = SLOPE_DOUBT**2 + 0.05 * (local[0] - slope[0]) ** 2 + 0.05 * _bend(losses) ** 2
    weight = prior / (prior + local.var())
    slope = weight * local + (1 - weight) * slope
    lean = 0.6 * (1 - weight)  # where the curve is smooth, the second size halves the fits' noise
    loss = (losses[top] * top**-slope) ** (1 - lean) * (losses[second] * second**-slope) ** lean
    return loss, slope, float(np.hypot(SLOPE_DOUBT, 0.2 * slope[0]) * -np.log(top))


Route = tuple[Floats, float]
"""Draws of the odds at size 1, and the doubt about the route itself."""


def _by_trend(
    odds: dict[float, Floats], losses: dict[float, Floats], optimism: dict[float, float]
) -> Route | None:
    """Continue the trend of the odds, which for most learners hardly move with size.

    They move with the train loss's optimism, which is measured at every size. That gives the
    slope to expect, and the slope of the odds themselves adds what it clearly shows beyond it.
    """
    if not odds:
        return None
    half, *below = _steps(odds)
    top = max(optimism)
    expected = (
        OPTIMISM * np.log(optimism[top] / optimism[half]) / np.log(top / half)
        if top > half
        else 0.0
    )
    if not below:
        return odds[half] - expected * np.log(half), 0.5 * -np.log(half)
    span = np.log(half / below[0])
    beyond = (odds[half] - odds[below[0]]) / span - expected
    slope = expected + clear_part(beyond)
    level = 0.8 * odds[half] + 0.2 * (odds[below[0]] + slope * span)
    sd = np.hypot(TREND_DOUBT * slope[0], BEND_DOUBT * _bend(losses))
    return level - np.clip(slope, -1.1, 1.1) * np.log(half), float(sd * -np.log(half))


def _by_overlap(
    implied: dict[float, Floats], odds: dict[float, Floats], slope: Floats
) -> Route | None:
    """Read the odds from close pairs, less the error that this makes where the odds are known."""
    if not implied or (top := max(implied)) in odds:
        return None
    step = -1.7 * slope * np.log(top)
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
