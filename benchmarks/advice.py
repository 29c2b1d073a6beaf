"""How often `diagnose` gives advice that it should not, and misses advice that it should give.

    python benchmarks/advice.py [--runs 100] [--rows 25 60 200] [--only WORD] [--jobs -1]

Each run draws a world of one to five columns, with a weak or a strong signal, and one table of it.

With `--runs 40`. In the first three lines the model is already the true one, so any fitted remedy
is false. In the fourth there is one to find.

    a fitted remedy / `no_signal`              25 rows   60 rows   200 rows
    least squares on a line                    0% / 2%   0% / 0%    0% / 0%
    the same, with noise from Student's t(3)   2% / 0%   0% / 0%    0% / 0%
    logistic regression on its own world      2% / 12%   2% / 0%    0% / 0%
    least squares on a parabola               32% / 8%  75% / 0%  100% / 0%
    four models on shuffled labels            8% / 82%  2% / 98%   0% / 92%
"""

import argparse

import numpy as np
from joblib import Parallel, delayed
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import biasvar as bv


def has_fitted_remedy(result):
    return any(remedy.kind != "more_data" for remedy in result.remedies)


def has_no_signal(result):
    return result.regime == "no_signal"


def true_line(X, signal, rng):
    return LinearRegression(), signal + rng.normal(size=len(X))


def true_line_with_outliers(X, signal, rng):
    return LinearRegression(), signal + rng.standard_t(3, len(X)) / 3**0.5


def true_logistic(X, signal, rng):
    return LogisticRegression(), signal + rng.logistic(size=len(X)) > 0


def line_on_a_parabola(X, signal, rng):
    return LinearRegression(), signal + X[:, 0] ** 2 + rng.normal(size=len(X))


def shuffled(X, signal, rng):
    y = rng.normal(size=len(X))
    return [
        (DecisionTreeRegressor(), y),
        (LinearRegression(), y),
        (DecisionTreeClassifier(), y > 0),
        (LogisticRegression(), y > 0),
    ][rng.integers(4)]


CASES = {
    "least squares on a line": true_line,
    "the same, with noise from Student's t(3)": true_line_with_outliers,
    "logistic regression on its own world": true_logistic,
    "least squares on a parabola": line_on_a_parabola,
    "four models on shuffled labels": shuffled,
}


def run(case, n, seed):
    rng = np.random.default_rng([n, seed])
    d = rng.integers(1, 6)
    X = rng.normal(size=(n, d)) if seed % 2 else rng.uniform(-1.7, 1.7, (n, d))
    slopes = rng.normal(size=d)
    model, y = case(X, rng.uniform(1, 3) * X @ slopes / np.linalg.norm(slopes), rng)
    result = bv.diagnose(model, X, y, seed=seed, n_jobs=1, progress=False)
    return has_fitted_remedy(result), has_no_signal(result)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--rows", type=int, nargs="+", default=[25, 60, 200])
    parser.add_argument("--only", default="")
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    print("| a fitted remedy / `no_signal` |", *(f"{n} rows |" for n in args.rows))
    print("|---" + "|--:" * len(args.rows) + "|")
    for name, case in CASES.items():
        if args.only in name:
            shares = (
                np.mean(Parallel(args.jobs)(delayed(run)(case, n, s) for s in range(args.runs)), 0)
                for n in args.rows
            )
            print(f"| {name} |", *(f"{a:.0%} / {b:.0%} |" for a, b in shares), flush=True)


if __name__ == "__main__":
    main()
