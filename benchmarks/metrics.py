"""How close the terms and the forecast come to brute force under a scorer.

    python benchmarks/metrics.py [--tables 12] [--only WORD] [--jobs -1]

Errors are shares of the true loss. That of the terms is the larger of those in variance and in
bias plus noise.

With twelve tables for each case; "hold" is the intervals that do, and the forecast is that of the
gain from four times the rows. The last columns are the variance's share.

                                       rows  terms  hold  forecast  variance found   true
    AUC, logistic on 40 columns         400   0.10  100%      0.05            0.20   0.20
    AUC, full tree                      600   0.10  100%      0.02            0.43   0.49
    AUC, 5-NN                           600   0.07  100%      0.03            0.36   0.34
    AUC, 14 positives                   200   0.37   96%      0.06            0.18   0.21
    AUC of four classes, extra-trees    600   0.11  100%      0.05            0.33   0.26
    average precision, extra-trees    2,000   0.07  100%      0.03            0.13   0.13
    average precision, SVM            1,000   0.07  100%      0.01            0.03   0.02
    average precision, 14 positives     200   0.16   92%      0.05            0.04   0.13
    F1, 5-NN                          2,000   0.10   79%      0.03           -0.07  -0.14
    F1, logistic on 40 columns          400   0.09   96%      0.01            0.03   0.03
    macro F1, full tree                 600   0.12  100%      0.04            0.15   0.25
    MCC, extra-trees                    600   0.07  100%      0.02            0.16   0.13
    balanced accuracy, full tree      2,000   0.08   83%      0.04           -0.04  -0.10
    a cost, 1-NN                        600   0.24   75%      0.04           -0.01  -0.22
    MAPE, extra-trees                   600   0.06  100%      0.06            0.17   0.16
    R², 5-NN                            600   0.11   96%      0.06            0.21   0.21
    RMSE, full tree                     600   0.06  100%      0.06            0.34   0.33
    median error, ridge                 600   0.05   88%      0.02            0.02   0.01
"""

import argparse

import numpy as np
from joblib import Parallel, delayed
from scipy import special
from sklearn import metrics
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import biasvar as bv


def normal(d):
    return lambda n, rng: rng.normal(size=(n, d))


def two(level, d=6):
    def chances(X):
        p = special.expit(level + 1.5 * X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * np.tanh(X[:, 3]))
        return np.column_stack([1 - p, p])

    return bv.World(chances, normal(d), "classes")


def four(X):
    scores = [1.5 + 0 * X[:, 0], 2 * X[:, 0], 2 * X[:, 1] - 1, X[:, 2] ** 2 - 2]
    return special.softmax(np.column_stack(scores), axis=1)


def prices(X):
    return 10 * np.exp(0.5 * X[:, 0] + 0.3 * np.sin(2 * X[:, 1]))


def cost(y, labels):
    return np.mean((y != labels) * np.where(y == 1, 5, 1))


EVEN, RARE, WIDE = two(-0.5), two(-3.8), two(-1.5, 40)
FOUR, PRICES = (
    bv.World(four, normal(4), "classes"),
    bv.World(prices, normal(4), lambda X: 0.2 * prices(X)),
)
COST = metrics.make_scorer(cost, greater_is_better=False)
FOREST = ExtraTreesClassifier(8, min_samples_leaf=2)
CASES = {
    "AUC, logistic on 40 columns": ("roc_auc", LogisticRegression(), WIDE, 400),
    "AUC, full tree": ("roc_auc", DecisionTreeClassifier(), EVEN, 600),
    "AUC, 5-NN": ("roc_auc", KNeighborsClassifier(), EVEN, 600),
    "AUC, 14 positives": ("roc_auc", LogisticRegression(), RARE, 200),
    "AUC of four classes, extra-trees": ("roc_auc_ovr", FOREST, FOUR, 600),
    "average precision, extra-trees": ("average_precision", FOREST, RARE, 2_000),
    "average precision, SVM": ("average_precision", LinearSVC(), RARE, 1_000),
    "average precision, 14 positives": ("average_precision", GaussianNB(), RARE, 200),
    "F1, 5-NN": ("f1", KNeighborsClassifier(), RARE, 2_000),
    "F1, logistic on 40 columns": ("f1", LogisticRegression(), WIDE, 400),
    "macro F1, full tree": ("f1_macro", DecisionTreeClassifier(), FOUR, 600),
    "MCC, extra-trees": ("matthews_corrcoef", FOREST, EVEN, 600),
    "balanced accuracy, full tree": ("balanced_accuracy", DecisionTreeClassifier(), RARE, 2_000),
    "a cost, 1-NN": (COST, KNeighborsClassifier(1), WIDE, 600),
    "MAPE, extra-trees": (
        "neg_mean_absolute_percentage_error",
        ExtraTreesRegressor(5),
        PRICES,
        600,
    ),
    "R², 5-NN": ("r2", KNeighborsRegressor(), PRICES, 600),
    "RMSE, full tree": ("neg_root_mean_squared_error", DecisionTreeRegressor(), PRICES, 600),
    "median error, ridge": ("neg_median_absolute_error", Ridge(), PRICES, 600),
}


def measure(scoring, model, world, n, tables):
    common = {"scoring": scoring, "n_jobs": 1}
    truth = bv.simulate(model, world, n=n, fits=81, seed=10**6, **common)
    loss = truth.loss.value
    gain = loss - bv.simulate(model, world, n=4 * n, fits=20, seed=10**6, **common).loss.value
    runs = []
    for seed in range(tables):
        curve = bv.learning_curve(model, *world.sample(n, seed), sizes=[n], seed=seed, **common)
        line = curve.table.iloc[-1]
        terms = {name: getattr(truth, name).value for name in ("variance", "bias_plus_noise")}
        runs.append(
            (
                max(abs(line[name] - true) for name, true in terms.items()) / loss,
                np.mean(
                    [line[f"{k}_low"] <= true <= line[f"{k}_high"] for k, true in terms.items()]
                ),
                abs(line["loss"] - curve.forecast(4 * n).value - gain) / loss,
                line["variance"] / loss,
            )
        )
    return *np.mean(runs, axis=0), truth.variance.value / loss


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=12)
    parser.add_argument("--only", default="")
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    cases = {name: case for name, case in CASES.items() if args.only in name}
    results = Parallel(args.jobs)(delayed(measure)(*case, args.tables) for case in cases.values())
    print("| | rows | error of the terms | intervals that hold | error of the forecast |", end="")
    print(" variance found | true |\n|---" + "|--:" * 6 + "|")
    for (name, case), (error, held, *rest) in zip(cases.items(), results, strict=True):
        print(
            f"| {name} | {case[-1]:,} | {error:.2f} | {held:.0%} |", *(f"{v:.2f} |" for v in rest)
        )
    error, held, forecast, *_ = np.mean(results, axis=0)
    print(f"| **mean** | | **{error:.3f}** | **{held:.0%}** | **{forecast:.3f}** | | |")


if __name__ == "__main__":
    main()
