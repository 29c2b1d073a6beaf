"""Every tuned number in the statistics. `python calibration/fit.py` derives them again.

docs/method.md has the formulas that they stand in, and what each is worth. A doubt is the standard
deviation of an error that the rows can't show.
"""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    # The terms
    clarity: float = 78
    """A measured correction is half believed where its square is this many times its variance."""
    optimism: float = 0.61
    """How far the odds move with the logarithm of the train loss's optimism."""
    trend_doubt: float = 0.92
    """Of a slope that is continued, for each unit of that slope and of the curve's bend."""
    overlap_doubt: float = 1.5
    """Of the odds from close pairs, for each unit by which their law needed correcting."""

    # Their intervals
    shared_rows: float = 1.5
    """How far rows err together through their shared fits, relative to their own error."""
    stiff_doubt: float = 0.21
    """Of the odds, for a learner with almost no variance."""
    stiff_power: float = 3.9
    """How fast that doubt fades as the variance's share grows."""
    net_doubt: float = 0.12
    """Of the variance under a distance loss, as a share of the spread."""

    # The forecast
    recency: float = 0.8
    """The weight of the learning curve's last stretch, against the one before."""
    floor_power: float = 1.3
    """How fast a rising train loss, as it nears the test loss, shrinks what rows can remove."""
    stiffness: float = 1.6
    """How surely a falling share of variance marks a learner of fixed capacity."""
    peak_slope: float = 0.099
    """A curve this much steeper at its end than before starts to count as past a peak."""
    gain_doubt: float = 0.35
    """Of the logarithm of the forecast's gain."""
    law_doubt: float = 0.24
    """Of the weight between the two laws."""
    slope_doubt: float = 0.15
    """Of the curve's slope ahead, for each unit of the gap's share."""

    # A remedy's gain
    rival_slope: float = 0.52
    """The steepest learning curve that another model is taken to share with the user's."""
    shared_fits: float = 1.3
    """The factor on the rows' error, since they also err together through the few fits."""
    rival_doubt: float = 2.1
    """The 95% margin on an unlike model's slope, for each unit of the user's model's."""


CALIBRATED = Constants()
