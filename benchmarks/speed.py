"""Wall time of `decompose`, `learning_curve` and `sweep` beside their peers, on all cores.

    python benchmarks/speed.py [--only WORD]

mlxtend's rounds all cost the same, so 20 are timed and scaled to its default of 200. Calls under
two seconds are repeated, and the median is kept. Both sides' workers are already running, and
scikit-learn has `n_jobs=-1`. docs/speed.md has the figures.
"""

import argparse
import time
from functools import partial

import numpy as np
from lightgbm import LGBMRegressor
from mlxtend.evaluate import bias_variance_decomp
from sklearn import ensemble, linear_model, model_selection, neighbors, svm, tree
from sklearn.base import clone

import biasvar as bv
from biasvar import worlds

FRIEDMAN, LINEAR, CLASSES = worlds.friedman(), worlds.linear(40), worlds.logistic(40)
LIGHTGBM = LGBMRegressor(n_jobs=1, verbose=-1)  # with threads too, scikit-learn's workers crawl
# A model, its world, its larger size, and a parameter to sweep. The last three share no work.
MODELS = {
    "ridge": (linear_model.Ridge(), LINEAR, 50_000, "alpha", np.logspace(-2, 4, 10)),
    "logistic": (linear_model.LogisticRegression(), CLASSES, 12_000, "C", np.logspace(-4, 2, 10)),
    "k-NN": (neighbors.KNeighborsRegressor(), FRIEDMAN, 5_000, "n_neighbors", range(1, 40, 4)),
    "forest": (ensemble.RandomForestRegressor(20), FRIEDMAN, 5_000, "max_depth", range(3, 18, 3)),
    "tree": (tree.DecisionTreeClassifier(), CLASSES, 10_000, "min_samples_leaf", [1, 5, 25, 125]),
    "LightGBM": (LIGHTGBM, FRIEDMAN, 10_000, "num_leaves", [4, 8, 16, 32, 64]),
    "SVR": (svm.SVR(C=10), FRIEDMAN, 3_000, "gamma", np.logspace(-1.5, 0.5, 5)),
}
SMALL = 300


def seconds(call):
    times = []
    while len(times) < 5 and sum(times) < 2:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def beside(ours, theirs):
    return f"{ours:.2f} s, {theirs / ours:.1f}x"


def table(*heads):
    print("\n| " + " | ".join(heads) + " |\n" + "|---" * len(heads) + "|")


def line(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def against_peers(name, model, world, n, param, values):
    X, y = world.sample(n, 0)
    k, loss = int(0.7 * n), "zero_one" if world.has_classes else "squared"
    split = X[:k], y[:k], X[k:], y[k:], "0-1_loss" if world.has_classes else "mse"
    sweep = {"param_name": param, "param_range": values, "n_jobs": -1}
    line(
        name,
        f"`{param}`",
        f"{n:,}",
        beside(
            seconds(partial(bv.decompose, model, X, y, loss=loss)),
            10 * seconds(partial(bias_variance_decomp, clone(model), *split, num_rounds=20)),
        ),
        beside(
            seconds(partial(bv.learning_curve, model, X, y)),
            seconds(partial(model_selection.learning_curve, model, X, y, n_jobs=-1)),
        ),
        beside(
            seconds(partial(bv.sweep, model, param, values, X, y)),
            seconds(partial(model_selection.validation_curve, model, X, y, **sweep)),
        ),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the models whose name has this word")
    only = parser.parse_args().only
    bv.decompose(ensemble.RandomForestRegressor(), *FRIEDMAN.sample(2_000, 0))
    model_selection.learning_curve(svm.SVR(), *FRIEDMAN.sample(SMALL, 0), n_jobs=-1)
    table("model", "swept", "rows", "`decompose`", "`learning_curve`", "`sweep`")
    for name, (model, world, large, *sweep) in MODELS.items():
        for n in (SMALL, large) if only in name else ():
            against_peers(name, model, world, n, *sweep)


if __name__ == "__main__":
    main()
