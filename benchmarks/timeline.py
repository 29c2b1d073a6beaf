"""How close the terms and both forecasts come to brute force on rows in time order.

    python benchmarks/timeline.py [--tables 6] [--only WORD] [--jobs -1] [--seed 0]

A history is redrawn with the same dates, trend and seasons, and new inputs and noise. Each law has
three learners, under `time=` alone and with a test set of the next tenth of the dates. Errors are
shares of the true loss. That of the terms is the larger of the variance's and the rest's.

With six histories of 1,200 rows for each learner and law; each cell is `time=` / with `test=`.
"Denser" is the error of the gain from denser rows, and "longer" how often it is right on a longer
history, where that truly gains or loses over 8%.

                  error of the terms  intervals that hold         denser       longer
    steady               0.07 / 0.13            94% / 97%  0.024 / 0.033  100% / 100%
    weather              0.10 / 0.18           97% / 100%  0.057 / 0.041    89% / 72%
    growth               0.06 / 0.16           89% / 100%  0.017 / 0.031   100% / 92%
    hidden trend         0.07 / 0.13           100% / 97%  0.018 / 0.025  100% / 100%
    change               0.08 / 0.15            89% / 94%  0.016 / 0.023  100% / 100%
    long season          0.07 / 0.13            94% / 97%  0.029 / 0.059  100% / 100%
"""

import argparse
from itertools import pairwise, product

import numpy as np
from joblib import Parallel, delayed
from lightgbm import LGBMRegressor
from scipy import signal
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv

DAYS, PER_DAY, FITS, CLEAR = 300, 4, 12, 0.08


def slow(day, rng, memory):
    """A series of unit variance that the rows of a day share."""
    shocks = rng.normal(size=np.ptp(day) + 60) * np.sqrt(1 - memory**2)
    return signal.lfilter([1], [1, -memory], shocks)[59:][day - day.min()]


def base(X):
    return 1.5 * np.tanh(X[:, 0]) + X[:, 1] * np.tanh(X[:, 2]) + 0.5 * X[:, 1]


def steady(day, rng):
    X = rng.normal(size=(len(day), 4))
    return X, base(X) + 0.5 * rng.normal(size=len(day))


def weather(day, rng):
    """Half of the noise is the day's, and lasts for days. So does one input."""
    X = np.column_stack([slow(day, rng, 0.8), rng.normal(size=(len(day), 3))])
    return X, base(X) + 0.5 * slow(day, rng, 0.6) + 0.5 * rng.normal(size=len(day))


def growth(day, rng):
    """The date is an input."""
    X = np.column_stack([rng.normal(size=(len(day), 3)), day / 100])
    return X, (4 + base(X)) * np.exp(day / 600) + 0.7 * rng.normal(size=len(day))


def hidden_trend(day, rng):
    X, y = steady(day, rng)
    return X, y + day / 200


def change(day, rng):
    """An input's effect turns round, 60% of the way in."""
    X, y = steady(day, rng)
    return X, y + np.where(day > 0.6 * DAYS, -0.6, 0.6) * X[:, 3]


def long_season(day, rng):
    X, y = steady(day, rng)
    X[:, 3] = day % 200 / 50
    return X, y + np.sin(2 * np.pi * day / 200)


LAWS = (steady, weather, growth, hidden_trend, change, long_season)
MODELS = (
    DecisionTreeRegressor(max_depth=7),
    KNeighborsRegressor(7),
    LGBMRegressor(n_estimators=25, learning_rate=0.2, num_leaves=12, verbose=-1, n_jobs=1),
    ExtraTreesRegressor(5, min_samples_leaf=2),
    Ridge(),
)


def draw(law, start, stop, per_day, seed):
    day = np.repeat(np.arange(start, stop), per_day)
    return day, *law(day, np.random.default_rng(seed))


def truth(law, model, edges, start=0, per_day=PER_DAY, fits=FITS):
    """The loss and the variance."""
    tests = (draw(law, edges[0], edges[-1], PER_DAY, [1, i]) for i in range(20))
    when, X, y = map(np.concatenate, zip(*tests, strict=True))
    stack = np.empty((fits, len(y)))
    for i in range(fits):
        day, inputs, targets = draw(law, start, edges[-2], per_day, [2, i])
        for origin, end in pairwise(edges):
            fitted = clone(model).fit(inputs[day < origin], targets[day < origin])
            stack[i, (when >= origin) & (when < end)] = fitted.predict(
                X[(when >= origin) & (when < end)]
            )
    return np.mean((stack - y) ** 2), stack.var(axis=0, ddof=1).mean()


def measure(law, model, has_test, tables, seed):
    edges = [DAYS, DAYS + DAYS // 10] if has_test else np.linspace(0.75 * DAYS, DAYS, 6).astype(int)
    fits = FITS * (3 if has_test else 1)
    loss, variance = truth(law, model, edges, fits=fits)
    denser = loss - truth(law, model, edges, per_day=4 * PER_DAY, fits=fits // 3)[0]
    longer = loss - truth(law, model, edges, start=-3 * DAYS, fits=fits // 3)[0]
    runs = []
    for table in range(seed, seed + tables):
        day, X, y = draw(law, 0, edges[-1], PER_DAY, [3, table])
        past = day < DAYS
        common = {"time": day[past], "test": (X[~past], y[~past]) if has_test else None}
        terms = bv.decompose(model, X[past], y[past], **common, seed=table, n_jobs=1)
        curve = bv.learning_curve(
            model, X[past], y[past], sizes=[1], **common, seed=table, n_jobs=1
        )
        pairs = [(terms.variance, variance), (terms.bias_plus_noise, loss - variance)]
        gain, history = terms.loss.value - curve.forecast(4 * past.sum()).value, curve.history_gain
        is_advised = history.value > max(gain / 2, 0.02 * terms.loss.value)
        runs.append(
            (
                max(abs(term.value - true) for term, true in pairs) / loss,
                np.mean([term.low <= true <= term.high for term, true in pairs]),
                abs(gain - denser) / loss,
                is_advised == (longer > 0) if abs(longer) > CLEAR * loss else np.nan,
            )
        )
    return np.mean(runs, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=6)
    parser.add_argument("--only", default="")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    laws = [(i, law) for i, law in enumerate(LAWS) if args.only in law.__name__]
    cases = [
        (law, MODELS[(i + 2 * k) % len(MODELS)], has_test)
        for (i, law), has_test, k in product(laws, (False, True), range(3))
    ]
    found = Parallel(args.jobs)(delayed(measure)(*case, args.tables, args.seed) for case in cases)
    found = np.ma.masked_invalid(found).reshape(len(laws), 2, 3, -1)
    print("| `time=` / with `test=` | error of the terms | intervals that hold |", end="")
    print(
        " error of the gain from denser rows | right on a longer history |\n|---" + "|--:" * 4 + "|"
    )
    lines = {
        law.__name__.replace("_", " "): own.mean(axis=1)
        for (_, law), own in zip(laws, found, strict=True)
    }
    for name, line in (lines | {"**mean**": found.mean(axis=(0, 2))}).items():
        cells = (
            " / ".join("–" if v is np.ma.masked else f"{v:{form}}" for v in column)
            for column, form in zip(line.T, (".2f", ".0%", ".3f", ".0%"), strict=True)
        )
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
