"""How close `decompose` comes to brute force, beside mlxtend on the same tables.

    python benchmarks/accuracy.py [--tables 6] [--rows 100 400 4000]

A run's error is the larger of its errors in variance and in bias plus noise, as a share of the true
loss. mlxtend's is capped at 1, so that one blow-up doesn't decide its mean.

mlxtend runs as its manual says, with 30% test rows and 200 rounds. docs/method.md has the means.

    error: biasvar / mlxtend    100 rows     400 rows     4,000 rows
    least squares, Friedman     0.12 / 0.47  0.06 / 0.08  0.04 / 0.05
    least squares, 60 columns   0.12 / 0.78  0.05 / 0.24  0.02 / 0.02
    ridge, 150 columns          0.18 / 0.45  0.06 / 0.72  0.01 / 0.08
    1-NN, Friedman              0.13 / 0.53  0.05 / 0.49  0.04 / 0.41
    10-NN, sine                 0.06 / 0.20  0.04 / 0.11  0.02 / 0.08
    full tree, Friedman         0.12 / 0.27  0.06 / 0.19  0.03 / 0.15
    tree of depth 4, sine       0.12 / 0.29  0.07 / 0.12  0.02 / 0.03
    extra-trees, Friedman       0.04 / 0.32  0.03 / 0.20  0.02 / 0.21
    boosting, Friedman          0.11 / 0.53  0.07 / 0.30  0.07 / 0.09
    tree, four classes (0-1)    0.19 / 0.35  0.05 / 0.19  0.02 / 0.07
    5-NN, circle (0-1)          0.26 / 0.45  0.23 / 0.48  0.13 / 0.18
    logistic, 20 columns (0-1)  0.07 / 0.29  0.08 / 0.13  0.03 / 0.03
"""

import argparse

import numpy as np
from mlxtend.evaluate import bias_variance_decomp
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import biasvar as bv
from biasvar import worlds

TERMS = ("variance", "bias_plus_noise")
SINE = worlds.sine_trend(fixed=False)
BOOSTING = GradientBoostingRegressor(n_estimators=15, learning_rate=0.4, max_features=0.5)
CASES = {
    "least squares, Friedman": (LinearRegression(), worlds.friedman()),
    "least squares, 60 columns": (LinearRegression(), worlds.linear(60)),
    "ridge, 150 columns": (Ridge(5), worlds.linear(150)),
    "1-NN, Friedman": (KNeighborsRegressor(1), worlds.friedman(5)),
    "10-NN, sine": (KNeighborsRegressor(10), SINE),
    "full tree, Friedman": (DecisionTreeRegressor(), worlds.friedman()),
    "tree of depth 4, sine": (DecisionTreeRegressor(max_depth=4), SINE),
    "extra-trees, Friedman": (ExtraTreesRegressor(5), worlds.friedman(5)),
    "boosting, Friedman": (BOOSTING, worlds.friedman(6)),
    "tree, four classes (0-1)": (DecisionTreeClassifier(), worlds.blobs(d=5)),
    "5-NN, circle (0-1)": (KNeighborsClassifier(), worlds.circle()),
    "logistic, 20 columns (0-1)": (LogisticRegression(), worlds.logistic(20)),
}


def error(variance, rest, truth):
    misses = variance - truth.variance.value, rest - truth.bias_plus_noise.value
    return max(map(abs, misses)) / truth.loss.value


def score(model, world, n, tables):
    """The means of our error, mlxtend's, our intervals' coverage and their half-width."""
    loss = "zero_one" if world.has_classes else "squared"
    truth = bv.simulate(model, world, n=n, loss=loss, fits=150, seed=10**6)
    runs = []
    for seed in range(tables):
        X, y = world.sample(n, seed)
        found = bv.decompose(model, X, y, loss=loss, seed=seed)
        k, name = int(0.7 * n), "0-1_loss" if world.has_classes else "mse"
        total, rest, _ = bias_variance_decomp(
            clone(model), X[:k], y[:k], X[k:], y[k:], loss=name, random_seed=seed
        )
        pairs = [(getattr(found, term), getattr(truth, term).value) for term in TERMS]
        runs.append(
            (
                error(found.variance.value, found.bias_plus_noise.value, truth),
                min(error(total - rest, rest, truth), 1),
                np.mean([term.low <= true <= term.high for term, true in pairs]),
                np.mean([term.margin for term, _ in pairs]) / truth.loss.value,
            )
        )
    return np.mean(runs, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=6)
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 400, 4000])
    options = parser.parse_args()
    print("| error: biasvar / mlxtend | " + " | ".join(f"{n:,} rows" for n in options.rows) + " |")
    print("|---" * (1 + len(options.rows)) + "|")
    scores = []
    for name, (model, world) in CASES.items():
        scores.append([score(model, world, n, options.tables) for n in options.rows])
        print(f"| {name} | " + " | ".join(f"{s[0]:.2f} / {s[1]:.2f}" for s in scores[-1]) + " |")
    means, medians = np.mean(scores, axis=0), np.median(scores, axis=0)
    print("| **mean** | " + " | ".join(f"**{s[0]:.3f} / {s[1]:.3f}**" for s in means) + " |")
    print("| intervals that hold the truth | " + " | ".join(f"{s[2]:.0%}" for s in means) + " |")
    print("| median half-width | " + " | ".join(f"{s[3]:.2f}" for s in medians) + " |")


if __name__ == "__main__":
    main()
