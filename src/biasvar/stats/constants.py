"""The tuned constants of the estimator, the forecast and the gains, from `calibration/fit.py`.

The formulas are in `full_size.py`, `means.py`, `forecast.py` and `gains.py`, and that script says
what each is worth. A doubt is the standard deviation of an error that the rows can't show.
"""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    # The terms
    clarity: float = 17
    """A measured correction is half believed where its square is this many times its variance."""
    stiff_clarity: float = 100
    """How much more the odds' own slope must stand out, in a learner that memorizes nothing."""
    coupling: float = 0.61
    """How far the odds move with the logarithm of the train loss's optimism."""
    trend_doubt: float = 0.5
    """Of a slope that is continued, for each unit of that slope and of the curve's bend."""
    overlap_doubt: float = 0.58
    """Of the odds from close pairs, for each unit by which their law needed correcting."""

    # Their intervals
    shared_rows: float = 1.7
    """How far rows err together through their shared fits, relative to their own error."""
    stiff_doubt: float = 0.33
    """Of the odds, for a learner with almost no variance."""
    stiff_power: float = 3.9
    """How fast that doubt fades as the variance's share grows."""
    net_doubt: float = 0.12
    """Of the variance under a distance loss, as a share of the spread."""
    unmeasured_bend: float = 0.73
    """Stands in for the curve's bend, where there were no small fits to measure it."""
    tail_reach: float = 300
    """A heavy tail of losses is continued to rows this many times rarer than the largest seen."""

    # Their intervals with few fits, from `calibration/few_fits.py`
    lucky_fits: float = 1
    """The factor on the scatter between fits, of which a few show little."""
    unseen_slope: float = 0.11
    """Of the loss's slope where two sizes gave it, for each root of the variance's share."""
    few_pairs: float = 0.22
    """Of the odds from three fits of a learner that memorizes nothing, and so errs in few ways."""

    # Brief studies, and differences between models, from `calibration/brief.py`
    long_reach: float = 0.6
    """Stands in for the curve's bend, where there were no fits between the small and the large."""
    paired_luck: float = 1.5
    """The most that the luck of two models' fits adds to a difference, over the rows' error."""
    contending: float = 1
    """A model goes on to more rows if so many standard errors would make it clearly the best."""

    # The terms under a metric of labels, from `calibration/votes.py`
    vote_fade: float = 8
    """How fast the small fits' votes lose weight, as the full size's loss falls below theirs."""
    vote_doubt: float = 0.4
    """Of the variance, for each unit by which those votes differ from the usual net effect."""

    # The forecast
    recency: float = 0.83
    """The weight of the learning curve's last stretch, against the one before."""
    floor_power: float = 2.2
    """How fast a rising train loss, as it nears the test loss, shrinks what rows can remove."""
    stiffness: float = 1.6
    """How surely a falling share of variance marks a learner of fixed capacity."""
    peak_rise: float = 0.11
    """A variance's share that rises with this slope starts to count as near a peak."""
    gain_doubt: float = 0.49
    """Of the logarithm of the forecast's gain."""
    law_doubt: float = 0.17
    """Of the weight between the two laws."""
    slope_doubt: float = 0.13
    """Of the curve's slope ahead, for each unit of the gap's share."""

    # The forecast where folds are fitted whole, from `calibration/histories.py`
    levelling: float = 0.4
    """The learning curve's last slope, as a share of the one before, where it is not known."""
    slope_scatter: float = 0.1
    """How far the last slope strays from that."""
    bend_ahead: float = 0.1
    """How far the slope ahead falls again, for each time that it has fallen so far."""

    # A remedy's gain
    rival_slope: float = 0.73
    """The steepest learning curve that another model is taken to share with the user's."""
    shared_fits: float = 1.3
    """The factor on the rows' error, since they also err together through the few fits."""
    rival_doubt: float = 1.7
    """The 95% margin on an unlike model's slope, for each unit of the user's model's."""


CALIBRATED = Constants()
