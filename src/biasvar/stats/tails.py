"""What a mean may owe to rows that are too rare to be in the sample."""

from __future__ import annotations

import numpy as np
from scipy.special import exprel

from biasvar.arrays import Floats

NONE_SEEN = 3.7  # so many rows of a kind are expected, at most, where a sample holds none
SUPPORT = 0.1  # of a sum: what it must surely keep without its largest parts, not to rest on them
NORMAL_EVENNESS = 1 / 3  # mean|x|² / mean(x²), for x the square of a normal error


def unseen_tail(losses: Floats, most: float, reach: float) -> float:
    """How far the rows beyond the largest of these losses may add to their sum.

    The tail is continued as a power law, out to rows that are `reach` times rarer than the largest.
    Its power is Hill's estimate. The mean is added first, so that many zeros don't pass for a tail.
    """
    top = min(int(np.ceil(np.sqrt(len(losses)))), len(losses) - 1)
    if top < 1 or not (mean := losses.mean()) > 0:
        return 0.0
    logs = np.log(np.partition(losses, -top - 1)[-top - 1 :] + mean)
    power, span, largest = (logs[1:] - logs[0]).mean(), np.log(reach), losses.max()
    excess = span * (exprel((power - 1) * span) - exprel(-span))
    return float(np.clip(largest * excess, 0, max(most - largest, 0)))


def unseen_difference(differences: Floats) -> float:
    """A 95% margin on their sum, beyond what their scatter shows, where it rests on a few of them.

    A few rows on which one model errs say little about the rows on which the other would. Where
    the other rows clearly agree with those few, an unseen one is only as large as theirs.
    """
    if not (largest := np.abs(differences).max()) > 0:
        return 0.0
    scaled = differences / largest * np.sign(differences.sum() or 1)
    evenness = np.abs(scaled).mean() ** 2 / (scaled**2).mean()
    rest = scaled[np.argsort(np.abs(scaled))[: -int(NONE_SEEN)]]
    sure = rest.sum() - 2 * np.linalg.norm(rest - rest.mean()) if len(rest) else 0.0
    support = np.clip(sure / (SUPPORT * scaled.sum() or 1), 0, 1)
    size = largest * (1 - support + support * np.abs(rest).max(initial=0))
    return float(NONE_SEEN * size * max(1 - evenness / NORMAL_EVENNESS, 0) ** 2)
