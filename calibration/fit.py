"""Derive the constants of `biasvar/stats/constants.py` from the simulated tables.

    python calibration/simulate.py    # once
    python calibration/fit.py

From today's values, or all halved or doubled with --start, each group of constants is moved until
its score stops falling. Then each constant's term is taken
out in turn, to show what it is worth. Every fourth setting is held out from the search.

All the constants take about 50 minutes on two cores, with `tails.py`, `votes.py`, `histories.py`
and `few_fits.py`.

The calibration has worlds of its own, and shares none with benchmarks/accuracy.py: 280 random
populations of 80 to 2,500 rows, under all six losses, some with groups or heavy tails. Each has up
to four learners and three tables. 100 of them have detail at every scale, because the curves of
smooth worlds level off sooner than those of real tables do. 40 have about as many columns as rows.
None has time order or a separate test set: only `histories.py` has those.

The scores are flat: constants that differ by a factor of two can score within 2% of each other.
Estimates are scored by their squared error, and intervals by Winkler's score, which punishes both
width and misses. Every fourth population is held out from the search, though the formulas were
chosen with all in view. Errors are shares of the true loss.

    held out                       mean error    intervals that hold
    terms                               0.088  95%; 94% with 10 fits
    gain from four times the rows       0.061                    94%
    gain from another model             0.072                    93%

A term stays only if the score is worse without it. This is by how much, with standard errors:

- terms: `clarity` 43.8 ± 8.3%, `stiff_clarity` 2.6 ± 0.9%, `coupling` 17.5 ± 2.2%, `overlap_doubt`
  5.9 ± 1.2%.
- their intervals: `trend_doubt` 4.0 ± 0.9%, `shared_rows` 8.5 ± 1.6%, `stiff_doubt` 1.7 ± 0.4%,
  `stiff_power` 9.2 ± 1.0%, `net_doubt` 5.1 ± 2.3%, `unmeasured_bend` 1.4 ± 1.9%.
- forecast: `recency` 1.8 ± 1.4%, `floor_power` 25.9 ± 7.1%, `stiffness` 7.8 ± 2.0%, `peak_rise`
  67.7 ± 16.5%.
- its intervals: `gain_doubt` 28.3 ± 6.7%, `law_doubt` 1.9 ± 0.8%, `slope_doubt` 2.9 ± 1.1%.
- gains and their intervals: `rival_slope` 11.3 ± 1.9%, `shared_fits` 3.9 ± 1.5%, `rival_doubt` 12.8
  ± 4.6%.
"""

import argparse
from dataclasses import replace

import numpy as np
from scores import Tables

from biasvar.stats.constants import CALIBRATED, Constants

NEVER = 1e9
# For each score: the constants that it sets, each with the value that takes its term out.
GROUPS = {
    "terms": {"clarity": NEVER, "stiff_clarity": 0, "coupling": 0, "overlap_doubt": 0},
    "intervals": {
        "trend_doubt": 0,
        "shared_rows": 0,
        "stiff_doubt": 0,
        "stiff_power": 0,
        "net_doubt": 0,
    },
    "intervals_of_few_fits": {"unmeasured_bend": 0},
    "forecasts": {
        "recency": 1,
        "floor_power": 0,
        "stiffness": 0,
        "peak_rise": NEVER,
    },
    "forecast_intervals": {"gain_doubt": 0, "law_doubt": 0, "slope_doubt": 0},
    "gains": {"rival_slope": 0},
    "gain_intervals": {"shared_fits": 1, "rival_doubt": 0},
}
HELD_OUT = 4
STEPS = (1.4, 1.15, 1.15)
LEAST_FALL = 1e-3  # of the score; a smaller one would only chase noise along a flat direction


def searched(score, constants, names):
    """Move one constant at a time, to two digits, for as long as that lowers the score."""

    def fitted(trial):
        cases = score(trial)
        return cases[cases[:, 0] % HELD_OUT > 0, 1].mean()

    best = fitted(constants)
    for step in STEPS:
        for name in names:
            for factor in (step, 1 / step):
                start = constants
                while True:
                    trial = replace(
                        constants, **{name: float(f"{getattr(constants, name) * factor:.2g}")}
                    )
                    if not (new := fitted(trial)) < best * (1 - LEAST_FALL):
                        break
                    constants, best = trial, new
                if constants is not start:
                    break
    return constants


def worth(cases, without):
    """How far the score rises without a term, with its standard error over the settings."""
    rise, mean = without[:, 1] - cases[:, 1], cases[:, 1].mean()
    by_setting = np.bincount(cases[:, 0].astype(int), rise - rise.mean())
    return f"{rise.mean() / mean:+.1%} ± {np.linalg.norm(by_setting) / len(rise) / mean:.1%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the groups whose name has this word")
    parser.add_argument("--start", type=float, default=1, help="a factor on every constant")
    args = parser.parse_args()
    tables = Tables(CALIBRATED)
    constants = Constants(**{name: args.start * now for name, now in vars(CALIBRATED).items()})
    for group, off in GROUPS.items():
        if args.only not in group:
            continue
        score = getattr(tables, group)
        constants = searched(score, constants, off)
        cases = score(constants)
        held = cases[:, 0] % HELD_OUT == 0
        fitted, held_out = (cases[rows, 1:].mean(axis=0).round(4) for rows in (~held, held))
        print(f"{group}: {len(cases):,} cases; fitted {fitted}, held out {held_out}")
        for name, neutral in off.items():
            without = worth(cases, score(replace(constants, **{name: neutral})))
            now, was = getattr(constants, name), getattr(CALIBRATED, name)
            print(
                f"  {name:18}{now:6g} (now {was:g})".ljust(40), f"without it {without}", flush=True
            )


if __name__ == "__main__":
    main()
