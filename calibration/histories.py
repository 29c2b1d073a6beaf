"""Derive `levelling`, `slope_scatter` and `bend_ahead`, for the forecast where folds are whole.

    python calibration/histories.py [--settings 90] [--jobs -1]

Each setting is one of the calibration's worlds with its rows in time order, half of them with a
trend or a turning effect. The truth is the gain from four times the rows over the same dates.
"""

import argparse
import warnings
from dataclasses import replace
from itertools import chain, pairwise, product

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingRegressor
from worlds import World, learners, pick

from biasvar.data.learner import Learner
from biasvar.stats import forecast
from biasvar.stats.constants import CALIBRATED
from biasvar.stats.full_size import at_full_size
from biasvar.studies.measure import measure
from biasvar.studies.table import TableStudy

TABLES, TEST_ROWS = 3, 3_000
LEVELLINGS, SCATTERS = (0.2, 0.4, 0.6, 0.8, 1), (0.03, 0.06, 0.1, 0.14, 0.2, 0.3, 10)
BENDS = (0, 0.1, 0.2, 0.3, 0.5, 0.75, 1)


def setting(number):
    rng = np.random.default_rng([8, number])
    n, has_test = pick(rng, [500, 1_000]), number % 2
    shape = pick(rng, ["linear", "additive", "bumps", "steps", "network", "rough", "rough"])
    world, (trend, turn) = (
        World(rng, n, "squared", shape),
        rng.normal(size=2) * (rng.random(2) < 0.3),
    )
    world.group_rows = 1
    model = pick(rng, learners(world, n, rng))
    if rng.random() < 0.3:  # large leaves make the curve steep at first
        model = GradientBoostingRegressor(n_estimators=12, learning_rate=0.4, min_samples_leaf=20)
    has_clock = rng.random() < 0.3
    edges = [1, 1.15] if has_test else np.linspace(0.75, 1, 6)

    def draw(start, stop, rows):
        time, (X, y) = np.linspace(start, stop, rows, endpoint=False), world.sample(rows, rng)
        y = y + time * (3 * trend + turn * X[:, 0])
        return time, np.column_stack([X, time]) if has_clock else X, y

    def loss(rows):
        time, X, y = draw(0, 1, rows)
        each = (
            (clone(model).fit(X[time < a], y[time < a]), (when >= a) & (when < b))
            for a, b in pairwise(edges)
        )
        return np.mean(np.hstack([(f.predict(X_new[at]) - y_new[at]) ** 2 for f, at in each]))

    when, X_new, y_new = draw(edges[0], edges[-1], TEST_ROWS)
    with warnings.catch_warnings(action="ignore"):
        now, later = (
            np.mean([loss(k * n) for _ in range((4 + 8 * has_test) // min(k, 2))]) for k in (1, 4)
        )
    tables = []
    for seed in range(TABLES):
        time, X, y = draw(0, 1, n)
        test = draw(*edges, n // 6)[1:] if has_test else None
        options = {"time": time, "test": test, "seed": seed, "n_jobs": 1, "progress": False}
        with TableStudy("", [learner := Learner(model)], X, y, options) as study:
            tables.append((measure(study, [learner])[0].denser.full.means, now, later))
    return tables


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--settings", type=int, default=90)
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    tables = [*chain(*Parallel(args.jobs)(map(delayed(setting), range(args.settings))))]
    fulls, errors = [at_full_size(means) for means, *_ in tables], {}
    for levelling, scatter, bend in product(LEVELLINGS, SCATTERS, BENDS):
        constants = replace(CALIBRATED, levelling=levelling, slope_scatter=scatter, bend_ahead=bend)
        gains = (
            forecast.gain(replace(full, constants=constants), 4).amount.value for full in fulls
        )
        misses = [
            (gain + later) / now - 1 for gain, (_, now, later) in zip(gains, tables, strict=True)
        ]
        errors[levelling, scatter, bend] = np.mean(np.abs(misses))
    best = min(errors, key=errors.get)
    print(f"{len(tables)} tables. The error is {errors[best]:.4f}; without {errors[1, 10, 0]:.4f}.")
    print(f"levelling {best[0]} (now {CALIBRATED.levelling:g})")
    print(f"slope_scatter {best[1]} (now {CALIBRATED.slope_scatter:g})")
    print(f"bend_ahead {best[2]} (now {CALIBRATED.bend_ahead:g})")


if __name__ == "__main__":
    main()
