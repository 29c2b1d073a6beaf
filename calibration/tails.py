"""Derive `tail_reach`: how far a heavy tail of losses is continued beyond the rows at hand.

    python calibration/tails.py

It is the least reach at which the interval of a mean squared error holds the truth nine times in
ten, over random laws with heavy tails and samples of 100 to 3,000 rows.
"""

from dataclasses import replace

import numpy as np
from scipy import stats

from biasvar.stats.constants import CALIBRATED
from biasvar.stats.intervals import Sample

LAWS, SAMPLES, GOAL = 300, 30, 0.9
REACHES = (1, 3, 10, 30, 100, 300, 1_000, 3_000)


def law(rng):
    """Of an error with a finite variance, and a fourth moment that is huge or infinite."""
    return [
        stats.t(rng.uniform(2.2, 4)),
        stats.lognorm(rng.uniform(1, 2.5)),
        stats.pareto(rng.uniform(2.2, 4)),
        stats.weibull_min(rng.uniform(0.25, 0.6)),
    ][rng.integers(4)]


def main():
    rng, held, highs = np.random.default_rng(0), [], []
    for _ in range(LAWS):
        errors, n = law(rng), round(np.exp(rng.uniform(np.log(100), np.log(3_000))))
        sample, true = Sample.of(n), errors.var()
        for losses in (errors.rvs((SAMPLES, n), random_state=rng) - errors.mean()) ** 2:
            tails = (
                sample.tail(losses, np.inf, replace(CALIBRATED, tail_reach=r)) for r in REACHES
            )
            each = [sample.loss(losses, np.inf, tail) for tail in tails]
            held.append([one.low <= true <= one.high for one in each])
            highs.append([one.high / one.value for one in each])
    held = np.mean(held, axis=0)
    for reach, share, high in zip(REACHES, held, np.median(highs, axis=0), strict=True):
        print(f"reach {reach:5}: {share:.1%} hold; the upper end is {high:.1f} times the estimate")
    chosen = REACHES[np.argmax(held >= GOAL)] if held.max() >= GOAL else None
    print(f"tail_reach {chosen} (now {CALIBRATED.tail_reach:g})")


if __name__ == "__main__":
    main()
