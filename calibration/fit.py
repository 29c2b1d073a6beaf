"""Derive the constants of `biasvar/stats/constants.py` from the simulated tables.

    python calibration/simulate.py    # once
    python calibration/fit.py

From today's values, or all halved or doubled with --start, each group of constants is moved until
its score stops falling. Then each constant's term is taken
out in turn, to show what it is worth. Every fourth setting is held out from the search.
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
