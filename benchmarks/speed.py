"""Wall time of every study beside its peer, each at its defaults and on all cores.

    python benchmarks/speed.py [--only WORD]

mlxtend's rounds all cost the same, so 20 are timed and scaled to its default of 200. Calls under
two seconds are repeated, and the median is kept. Both sides' workers are already running, except on
the command line.

docs/speed.md has the times beside the peers, which for scikit-learn are with `n_jobs=-1`. For the
fastest models, a quarter of the time of `decompose` goes to looking for near-copies. mlxtend's time
for the large logistic case varies sixfold between runs.

The other studies, on 2 cores of an AMD EPYC and 5,000 rows. `compare` has two models, and
`simulate` 100 training sets of 200 rows.

    model     `decompose`  `diagnose`  `bagging_curve`  `variance_sources`  `compare`  `simulate`
    ridge     0.07 s       6.34 s      0.19 s           0.13 s              0.08 s     0.06 s
    logistic  0.06 s       5.29 s      0.16 s           0.13 s              0.07 s     0.16 s
    k-NN      0.13 s       3.70 s      0.36 s           0.20 s              0.13 s     0.19 s
    tree      0.19 s       3.50 s      1.02 s           0.96 s              0.37 s     0.25 s
    forest    2.01 s       7.28 s      9.04 s           9.17 s              3.43 s     1.48 s
    boosting  1.46 s       5.08 s      6.14 s           5.74 s              2.35 s     2.31 s
    SVR       4.58 s       34.46 s     22.08 s          21.81 s             8.18 s     0.65 s

The command line, as whole processes, on a CSV file of ten columns, with the default boosting model
unless one is named. About two seconds of each are Python loading scikit-learn and pandas, and
worker processes take as long again. A small table gets more fits than a large one.

    command                                                 500 rows  50,000 rows
    `decompose`                                             10.22 s   9.05 s
    `decompose --model linear`                              2.38 s    2.65 s
    `curve`                                                 10.09 s   10.00 s
    `sweep --param max_iter --values 25,50,100,200`         5.51 s    10.48 s
    `compare --model linear --model tree --model boosting`  4.82 s    11.20 s
    `diagnose`                                              12.10 s   12.57 s
    `--help`                                                0.26 s
    `demo`                                                  7.34 s
    `simulate friedman`                                     8.28 s
"""

import argparse
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from mlxtend.evaluate import bias_variance_decomp
from sklearn import ensemble, linear_model, model_selection, neighbors, svm, tree
from sklearn.base import clone

import biasvar as bv
from biasvar import worlds

FRIEDMAN = worlds.friedman()
# A model, its world, its larger size, and a parameter to sweep.
MODELS = {
    "ridge": (linear_model.Ridge(), worlds.linear(40), 30_000, "alpha", np.logspace(-2, 4, 10)),
    "logistic": (
        linear_model.LogisticRegression(),
        worlds.logistic(40),
        20_000,
        "C",
        np.logspace(-4, 2, 10),
    ),
    "k-NN": (neighbors.KNeighborsRegressor(), FRIEDMAN, 6_000, "n_neighbors", range(1, 40, 4)),
    "tree": (tree.DecisionTreeRegressor(), FRIEDMAN, 20_000, "max_depth", range(2, 22, 2)),
    "forest": (
        ensemble.RandomForestRegressor(20),
        FRIEDMAN,
        4_000,
        "n_estimators",
        range(2, 22, 2),
    ),
    "boosting": (
        ensemble.HistGradientBoostingRegressor(),
        FRIEDMAN,
        8_000,
        "max_iter",
        range(10, 110, 10),
    ),
    "SVR": (svm.SVR(C=10), FRIEDMAN, 2_500, "C", np.logspace(-1, 1, 5)),
}
SMALL = 150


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


def other_studies(name, model, world):
    X, y = world.sample(5_000, 0)
    calls = [
        partial(s, model, X, y)
        for s in (bv.decompose, bv.diagnose, bv.bagging_curve, bv.variance_sources)
    ]
    calls += [
        partial(bv.compare, {"a": model, "b": model}, X, y),
        partial(bv.simulate, model, world),
    ]
    line(name, *(f"{seconds(call):.2f} s" for call in calls))


def commands(folder):
    def run(*arguments):
        command = [Path(sys.executable).with_name("biasvar"), *arguments]
        call = partial(subprocess.run, command, cwd=folder, capture_output=True, check=True)
        return f"{seconds(call):.2f} s"

    sizes = (500, 50_000)
    for n in sizes:
        X, y = FRIEDMAN.sample(n, 0)
        pd.DataFrame(X).add_prefix("x").assign(y=y).round(4).to_csv(
            folder / f"{n}.csv", index=False
        )
    table("command", *(f"{n:,} rows" for n in sizes))
    for command, *options in (
        ["decompose"],
        ["decompose", "--model", "linear"],
        ["curve"],
        ["sweep", "--param", "max_iter", "--values", "25,50,100,200"],
        ["compare", "--model", "linear", "--model", "tree", "--model", "boosting"],
        ["diagnose"],
    ):
        times = (run(command, f"{n}.csv", "--target", "y", *options) for n in sizes)
        line(f"`{' '.join([command, *options])}`", *times)
    for arguments in (["--help"], ["demo"], ["simulate", "friedman"]):
        line(f"`{' '.join(arguments)}`", run(*arguments), "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="peers, studies or commands")
    only = parser.parse_args().only
    if only != "commands":
        bv.decompose(ensemble.RandomForestRegressor(), *FRIEDMAN.sample(2_000, 0))
    if only in "peers":
        model_selection.learning_curve(svm.SVR(), *FRIEDMAN.sample(SMALL, 0), n_jobs=-1)
        table("model", "rows", "`decompose`", "`learning_curve`", "`sweep`")
        for name, (model, world, large, *sweep) in MODELS.items():
            for n in (SMALL, large):
                against_peers(name, model, world, n, *sweep)
    if only in "studies":
        studies = "decompose diagnose bagging_curve variance_sources compare simulate"
        table("model", *(f"`{name}`" for name in studies.split()))
        for name, (model, world, *_) in MODELS.items():
            other_studies(name, model, world)
    if only in "commands":
        with tempfile.TemporaryDirectory() as folder:
            commands(Path(folder))


if __name__ == "__main__":
    main()
