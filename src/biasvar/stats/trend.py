"""What a curve of losses over a training does, beyond its own jitter."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import isotonic_regression
from scipy.special import stdtrit

from biasvar.arrays import Floats

Status = Literal["overfitting", "falling", "levelled", "rising", "diverged", "unclear", "too_short"]

FEWEST = 5  # points: a bend takes three, and two more show how far they stray from it
BLOCKS = 24  # a longer curve is judged on this many medians, so that slow wiggles count as jitter
MATTERS = 0.01  # of the loss: a smaller change is none, however smooth the curve
HIDDEN = 0.1  # of the loss: where the jitter could hide such a fall, "levelled" says too much
BLOWN = 20  # times its first size: a loss that merely overfits seldom grows so far
LEAP = 4  # times the highest block so far: and it never gets there by such a step
LUCK = 2  # jitters: about how far the lowest of a few dozen points lies below their mean


@dataclass(frozen=True)
class Bars:
    """What a change must clear, from `calibration/logs.py`."""

    rise: float = 0.0005
    """The tail of Student's t beyond which a rise is clear."""
    fall: float = 0.03
    """The same for a fall at the end, and for a rise to be suspected."""
    apart: float = 1.75
    """The joint jitters by which the lowest losses of two runs must differ."""


BARS = Bars()


class Curve(NamedTuple):
    at: Floats
    loss: Floats

    def finite(self) -> Curve:
        return Curve(*(own[np.isfinite(self.loss)] for own in self))

    def blocks(self, most: int = BLOCKS) -> Curve:
        """The medians of at most that many stretches."""
        if len(self.at) <= most:
            return self
        return Curve(*(np.array([*map(np.median, np.array_split(own, most))]) for own in self))


class Trend(NamedTuple):
    status: Status
    diverged_at: float | None = None
    fall: float | None = None
    """Over the last quarter."""
    fall_margin: float | None = None


def jitter(loss: Floats, *, may_bend: bool = False) -> float:
    """The sd of the points about a smooth curve, from three or more.

    It is the larger of two. Second differences see quick noise, even on a slope. What a curve that
    falls and then rises can't follow shows slow wiggles, spikes and a schedule's cycles.
    `may_bend` keeps a short curve's own bend out of it, but is then too small more often.
    """
    size = np.abs(loss).max() or 1.0  # squares would overflow
    loss = loss / size
    bends = np.diff(loss, 2) / np.sqrt(6)
    quick = np.median(np.abs(bends)) / 0.6745
    if may_bend:  # a smooth loss mostly bends upwards, and noise bends it down as often as up
        quick = min(quick, np.sqrt(2 * np.mean(np.minimum(bends, 0) ** 2)))
    turn = int(loss.argmin())
    halves = (loss[turn::-1], loss[turn:])
    valley = [isotonic_regression(half) for half in halves]
    squares = sum(((half - fit.x) ** 2).sum() for half, fit in zip(halves, valley, strict=True))
    free = len(loss) + 1 - sum(len(np.unique(fit.x)) for fit in valley)
    return float(size * max(quick, np.sqrt(squares / max(free, len(loss) / 2))))


def jitter_at(loss: Floats, best: int) -> float | None:
    """Of single points, around that one."""
    if len(loss) < FEWEST:
        return None
    start = max(min(best // 2, len(loss) - 2 * FEWEST), 0)
    return jitter(loss[start : max(2 * best, start + 2 * FEWEST)])


def final(loss: Floats) -> float:
    """Where the curve ends: its last point, or the median of its last tenth if that jitters."""
    last = loss[-max(len(loss) // 10, 3) :]
    moves = np.diff(last)
    is_smooth = len(loss) < FEWEST or (moves <= 0).all() or (moves >= 0).all()
    return float(last[-1] if is_smooth else np.median(last))


def are_apart(difference: float, one: float, other: float, bars: Bars = BARS) -> bool:
    """Whether two lowest losses differ by more than their jitters explain."""
    return bool(difference > bars.apart * np.hypot(one, other))


def trend(judged: Curve, train: Curve | None, *, is_held_out: bool, bars: Bars = BARS) -> Trend:
    """`judged` is the validation loss, beside any `train`, or else the training loss alone."""
    ends = [_diverged_at(curve) for curve in (judged, train) if curve is not None]
    if train is not None and ends[0] is not None and _creeps_up(judged, train):
        ends[0] = None
    # A training loss that broke has recovered if a later validation is sound.
    if ends[0] is not None or (ends[-1] is not None and ends[-1] > judged.at[-1]):
        return Trend("diverged", min(end for end in ends if end is not None))
    if len((judged := judged.finite()).at) < FEWEST:
        return Trend("too_short")
    own = _Blocks(judged, bars)
    fall, margin = own.fall(1 / 4)
    if own.rises(bars.rise):
        fitted = None if is_held_out else own
        if train is not None and len(train.finite().at) >= FEWEST:
            fitted = _Blocks(train.finite(), bars)
        turn = own.at[own.loss.argmin()]
        if fitted is None or not (
            fitted.rises(bars.fall) and fitted.end > np.interp(turn, *fitted.curve)
        ):
            return Trend("overfitting", None, fall, margin)
        if fitted.end < fitted.loss[0]:
            return Trend("rising", None, fall, margin)
        above = judged.loss > (own.loss.min() + own.end) / 2  # all that it had learnt is lost
        return Trend("diverged", _start_of_last(judged.at, above | (judged.at == judged.at[-1])))
    if own.rises(bars.fall):
        return Trend("unclear", None, fall, margin)
    if fall > max(margin, MATTERS * own.size):
        return Trend("falling", None, fall, margin)
    longer, its_margin = own.fall(1 / 2)
    may_go_on = longer > its_margin and fall + margin > max(longer / 2, 2 * MATTERS * own.size)
    is_hidden = abs(fall) + margin > HIDDEN * own.size
    return Trend("unclear" if may_go_on or is_hidden else "levelled", None, fall, margin)


class _Blocks:
    """A finite curve of `FEWEST` points or more, in blocks, with their jitter."""

    def __init__(self, curve: Curve, bars: Bars) -> None:
        self.at, self.loss = self.curve = curve.blocks()
        self.bars, self.end = bars, float(np.median(self.loss[-3:]))  # one spike is no trend
        settled = self.loss[min(len(self.loss) // 4, len(self.loss) - FEWEST) :]
        self.jitter, self.freedom = jitter(settled, may_bend=True), len(settled) - 2
        # A loss that can be negative has no natural zero to measure shares from.
        self.size = float(self.loss.min() if self.loss.min() > 0 else np.ptp(self.loss))

    def margin(self, tail: float) -> float:
        return float(-stdtrit(self.freedom, tail) * self.jitter)

    def rises(self, tail: float) -> bool:
        """Whether it ends clearly above its lowest point, or its lowest few in a row."""
        for width in {1, max(len(self.loss) // 4, 1)}:
            means = sliding_window_view(self.loss, width).mean(axis=1)
            rise = min(means[-1], self.end) - means.min()
            if rise > max(self.margin(tail) * np.sqrt(2 / width), MATTERS * self.size):
                return True
        return False

    def fall(self, share: float) -> tuple[float, float]:
        """Over that last share of the run, along the line of least squares, with its margin."""
        count = max(round(share * len(self.at)) + 1, 3)
        at = self.at[-count:] - self.at[-count:].mean()
        weights = -at / (at @ at) * min(share * np.ptp(self.at), np.ptp(at))
        fall = weights @ (self.loss[-count:] - self.loss[-1])
        return float(fall), self.margin(self.bars.fall) * float(np.linalg.norm(weights))


def _diverged_at(curve: Curve) -> float | None:
    """Where the curve turned NaN or infinite or blew up, if it stayed so."""
    is_lost = ~np.isfinite(curve.loss)
    if len(sound := curve.finite().blocks().loss):
        size = max(abs(sound[0]), sound[0] - sound.min())
        is_lost |= (curve.loss > sound[0] + BLOWN * size) & (size > 0)
    return _start_of_last(curve.at, is_lost) if is_lost[-1] else None


def _creeps_up(held_out: Curve, train: Curve) -> bool:
    """Whether a validation loss grew without a leap while the training loss went on falling."""
    if min(len(held_out.at), len(train.at)) < FEWEST:
        return False
    if not (np.isfinite(held_out.loss).all() and np.isfinite(train.loss).all()):
        return False
    own, fitted = held_out.blocks(), train.blocks()
    is_gradual = (own.loss[1:] <= LEAP * np.maximum.accumulate(own.loss)[:-1]).all()
    return bool(is_gradual and fitted.loss[-1] < np.interp(own.at[own.loss.argmin()], *fitted))


def _start_of_last(at: Floats, marked: Floats) -> float:
    """The first of the marked points with which the curve ends."""
    return float(at[np.flatnonzero(~marked).max(initial=-1) + 1])
