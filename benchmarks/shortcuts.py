"""Time each exact shortcut beside the general engine, and the drop-in beside mlxtend.

python benchmarks/shortcuts.py [WORD]

The median seconds in the engine, on 2 cores of an AMD EPYC:

    case                                   table  fits  ordinary fits  shortcut   gain
    least squares                       400 x 10   100          0.146     0.024   6.2x
    ridge                            20,000 x 50    20          0.114     0.027   4.2x
    scaled ridge                     5,000 x 200    20          0.225     0.043   5.3x
    wide ridge                       400 x 2,000    60          0.297     0.082   3.6x
    ridge, 20 strengths               5,000 x 50    20          0.989     0.038  25.8x
    wide scaled ridge, 20 strengths  400 x 2,000    20          3.585     0.229  15.7x
    logistic                            400 x 10   100          0.301     0.035   8.6x
    logistic                         10,000 x 50    20          0.116     0.080   1.5x
    logistic                         30,000 x 50    20          0.234     0.210   1.1x
    wide scaled logistic             600 x 4,096    60          1.458     0.507   2.9x
    logistic, 20 strengths            5,000 x 50    20          1.495     0.257   5.8x
    10-NN                               400 x 10   100          0.237     0.062   3.8x
    10-NN                             8,000 x 10    20          1.908     0.254   7.5x
    10-NN                             8,000 x 50    20          0.951     0.332   2.9x
    scaled 10-NN                      8,000 x 10    20          2.169     0.594   3.7x
    k-NN, k = 1 to 20                 2,000 x 10    20          5.205     0.187  27.8x
    boosting, 10 sizes                  400 x 10    10          2.890     0.661   4.4x
    forest, 10 sizes                    400 x 10    10          5.087     0.929   5.5x
    tree, 10 depths                  10,000 x 10    10          1.363     0.202   6.8x
    forest, 10 depths                 2,000 x 10     6          1.911     0.269   7.1x
    SVR, 5 strengths                  2,000 x 64     6          1.479     0.446   3.3x
    SVR, 5 strengths                 2,000 x 300     6          4.304     0.473   9.1x

Logistic regression on many rows gains little, as the arithmetic outweighs what its fits share.

Ridge on 1,000,000 x 50 peaks at 1.3 times the size of X, with X and the plan. A frame, or an array
that is not C-ordered floats, adds one copy.

`drop-in` gives the seconds for 200 rounds, with 30% of the table held out:

    model        table  rounds  mlxtend  biasvar  gain
    tree      500 x 10     200    0.504    0.448  1.1x
    tree    5,000 x 10     200    5.544    2.977  1.9x
    ridge     500 x 10     200    0.257    0.051  5.1x
    ridge  20,000 x 50     200    1.443    0.637  2.3x

A tree gains only from the second core. While another job holds that core, it is a little slower
than with mlxtend.
"""

import sys
import tracemalloc
from functools import partial
from timeit import timeit

import numpy as np
from mlxtend.evaluate import bias_variance_decomp as mlxtend_decomp
from sklearn.base import is_classifier
from sklearn.datasets import make_friedman1
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from biasvar.compat import bias_variance_decomp
from biasvar.data.dataset import check_dataset
from biasvar.data.learner import Learner
from biasvar.engines.run import Engine
from biasvar.plans.fit import Fit


def scaled(model):
    return make_pipeline(StandardScaler(), model)


PATH, SIZES, DEPTHS = np.geomspace(1e-2, 1e2, 20), range(10, 101, 10), range(2, 22, 2)
CASES = [  # name, models, rows, columns, fits
    ("least squares", [LinearRegression()], 400, 10, 100),
    ("ridge", [Ridge()], 20_000, 50, 20),
    ("scaled ridge", [scaled(Ridge())], 5_000, 200, 20),
    ("wide ridge", [Ridge()], 400, 2_000, 60),
    ("ridge, 20 strengths", [Ridge(alpha) for alpha in PATH], 5_000, 50, 20),
    ("wide scaled ridge, 20 strengths", [scaled(Ridge(alpha)) for alpha in PATH], 400, 2_000, 20),
    ("logistic", [LogisticRegression()], 400, 10, 100),
    ("logistic", [LogisticRegression()], 10_000, 50, 20),
    ("logistic", [LogisticRegression()], 30_000, 50, 20),
    ("wide scaled logistic", [scaled(LogisticRegression())], 600, 4_096, 60),
    ("logistic, 20 strengths", [LogisticRegression(C=C) for C in PATH], 5_000, 50, 20),
    ("10-NN", [KNeighborsRegressor(10)], 400, 10, 100),
    ("10-NN", [KNeighborsRegressor(10)], 8_000, 10, 20),
    ("10-NN", [KNeighborsRegressor(10)], 8_000, 50, 20),
    ("scaled 10-NN", [scaled(KNeighborsRegressor(10))], 8_000, 10, 20),
    ("k-NN, k = 1 to 20", [KNeighborsRegressor(k) for k in range(1, 21)], 2_000, 10, 20),
    ("boosting, 10 sizes", [GradientBoostingRegressor(n_estimators=k) for k in SIZES], 400, 10, 10),
    ("forest, 10 sizes", [RandomForestRegressor(k) for k in SIZES], 400, 10, 10),
    ("tree, 10 depths", [DecisionTreeRegressor(max_depth=k) for k in DEPTHS], 10_000, 10, 10),
    ("forest, 10 depths", [RandomForestRegressor(20, max_depth=k) for k in DEPTHS], 2_000, 10, 6),
    ("SVR, 5 strengths", [SVR(C=C) for C in PATH[:15:3]], 2_000, 64, 6),
    ("SVR, 5 strengths", [SVR(C=C) for C in PATH[:15:3]], 2_000, 300, 6),
]


def table(rows, columns, classes=False):
    X, y = make_friedman1(rows, columns, noise=1, random_state=0)
    return (X - 0.5) * 3, (y > np.median(y)).astype(int) if classes else y


def plan(rows, count):
    """As a study does it: unions of 2 to 19 of 20 blocks, each predicting the other rows."""
    rng = np.random.default_rng(0)
    block, fits = rng.permutation(rows) % 20, []
    for seed in range(count):
        inside = np.isin(block, rng.permutation(20)[: (19, 9, 9, 4, 18, 9, 9, 2)[seed % 8]])
        train, held_out = np.flatnonzero(inside), np.flatnonzero(~inside)
        fits.append(Fit(train, np.concatenate([held_out[:50_000], train[:1_000]]), seed))
    return fits


def seconds(function):
    """The median of 3 to 15 runs, within about a second."""
    times = []
    while len(times) < 3 or (len(times) < 15 and sum(times) < 1):
        times.append(timeit(function, "gc.enable()", number=1))
    return np.median(times)


def study(models, X, y, fits, shortcuts=True):
    classes = is_classifier(models[0])
    data, learners = check_dataset(X, y, classes=classes), [Learner(model) for model in models]
    with Engine(progress=False, shortcuts=shortcuts) as engine:
        engine.run(data, "probabilities" if classes else "values", learners, fits)


def report(name, shape, fits, slow, fast):
    print(f"| {name} | {shape[0]:,} x {shape[1]:,} | {fits} ", end="")
    print(f"| {slow:.3f} | {fast:.3f} | {slow / fast:.1f}x |", flush=True)


def main(word="", cases=CASES):
    study([RandomForestRegressor()], *table(2_000, 10), plan(2_000, 8))  # starts the workers
    print("| case | table | fits | general or mlxtend, s | biasvar, s | gain |")
    for name, models, rows, columns, count in (case for case in cases if word in case[0]):
        X, y = table(rows, columns, is_classifier(models[0]))
        call = partial(study, models, X, y, plan(rows, count))
        report(name, X.shape, count, seconds(partial(call, False)), seconds(call))
    for name, model, rows, columns in [
        ("drop-in, tree", DecisionTreeRegressor(random_state=0), 500, 10),
        ("drop-in, tree", DecisionTreeRegressor(random_state=0), 5_000, 10),
        ("drop-in, ridge", Ridge(), 500, 10),
        ("drop-in, ridge", Ridge(), 20_000, 50),
    ]:
        if word in name:
            X, y = table(rows, columns)
            cut = rows * 7 // 10
            given = (model, X[:cut], y[:cut], X[cut:], y[cut:], "mse")
            times = [seconds(partial(f, *given)) for f in (mlxtend_decomp, bias_variance_decomp)]
            report(name, X.shape, 200, *times)
    if word in "memory":
        X, y = table(1_000_000, 50)
        tracemalloc.start()
        study([Ridge()], X, y, plan(len(X), 20))
        peak = 1 + tracemalloc.get_traced_memory()[1] / X.nbytes
        print(f"Ridge on 1,000,000 x 50 peaks at {peak:.2f} times X, with X and the plan.")


if __name__ == "__main__":
    main(*sys.argv[1:2])
