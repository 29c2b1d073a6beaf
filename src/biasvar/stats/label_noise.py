"""Tell labels that are wrong at random from classes that overlap.

Where classes overlap, a model errs ever less often as it grows surer. Labels that are wrong at
random put a floor under that, which shows on its surest rows.
"""

from __future__ import annotations

import numpy as np
from scipy.optimize import brentq

from biasvar.arrays import Floats
from biasvar.stats.intervals import Estimate, Sample

SUREST = 0.3  # of the rows
# On clean tables, the error rate on the surest rows is about this many times the square of that on
# as many next surest. `calibration/wrong_labels.py` measures it, and how often the rule speaks.
OVERLAP, OVERLAP_DOUBT = 1.6, 0.5
MANY, SURELY = 0.04, 0.02  # the least for the share of wrong labels, and for its interval
TELLING = 0.55  # of the constant's error rate: with more, too little is known of any row


def wrong_share(chances: Floats, tops: Floats, commonest: float, sample: Sample) -> Estimate | None:
    """The share of the labels that look wrong, where that is many.

    `chances` are the held-out probabilities of each row's label, and `tops` of its likeliest one.
    `commonest` is the share of the commonest class.
    """
    order, step = np.argsort(-tops, kind="stable"), round(SUREST * len(tops))
    errs, most = 1.0 * (chances < tops), min(TELLING * (1 - commonest), 0.4)
    if step < 2 or tops[order[step]] >= 1:  # a model without doubts doesn't rank its rows
        return None
    for count in (2 * step, step):  # more rows tell better, unless the classes overlap on them
        surest = order[:count]
        rate = Sample(sample.weights[surest], sample.clusters[surest]).loss(errs[surest], 1, tail=0)
        following = errs[order[count : count + step]].mean()
        if rate.value < most and (found := _beyond_overlap(rate, following)):
            return found
    return None


def _beyond_overlap(rate: Estimate, following: float) -> Estimate | None:
    def unexplained(wrong: float) -> float:
        """A true error rate e is seen as wrong + (1 - 2 wrong) e."""
        return rate.value - wrong - OVERLAP * max(following - wrong, 0) ** 2 / (1 - 2 * wrong)

    if unexplained(MANY) <= 0:
        return None
    overlap = rate.value - brentq(unexplained, MANY, rate.value)
    found = Estimate(*(end - overlap for end in (rate.value, rate.low, rate.high)))
    found = found.widened(OVERLAP_DOUBT * overlap)
    return found if found.low > SURELY else None
