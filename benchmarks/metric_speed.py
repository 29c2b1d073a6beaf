"""How much longer `diagnose` takes with a scorer than without.

    python benchmarks/metric_speed.py [--repeats 2] [--only WORD]

Each time is the best of that many runs, with the workers already started.

With `--repeats 1`, on 2 cores of an AMD EPYC. Most of the difference is the further remedies, and
which families stay in the race.

                           without  times as long with
    logistic, 500 rows       0.8 s  AUC 1.0, F1 0.9, a cost 0.9, by confusion_matrix 1.0
    tree, 4,000 rows         3.0 s  AUC 1.1, F1 1.0, a cost 1.0, by confusion_matrix 1.1
    LightGBM, 2,000 rows     4.1 s  AUC 1.3, F1 1.3, a cost 1.3, by confusion_matrix 1.3
    logistic, 50,000 rows    8.1 s  AUC 1.1, F1 1.2, a cost 1.2, by confusion_matrix 1.2
    forest, four classes     5.5 s  AUC 1.0, macro F1 1.0
    ridge, 1,000 rows        1.6 s  MAPE 1.1, R² 1.0
    LightGBM, 3,000 prices   2.9 s  MAPE 1.1, R² 1.1
"""

import argparse
import time

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import datasets, metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier

import biasvar as bv


def classes(n, shares=(0.9, 0.1)):
    return datasets.make_classification(
        n, 12, n_informative=6, n_classes=len(shares), weights=list(shares), random_state=0
    )


def prices(n):
    X, y = datasets.make_friedman1(n, noise=1, random_state=0)
    return X, np.exp(y / 6)


def cost(y, labels):
    return np.mean((y != labels) * (1 + 7 * y))


def cost_by_matrix(y, labels):
    return (metrics.confusion_matrix(y, labels, normalize="all") * [[0, 1], [8, 0]]).sum()


COST, BY_MATRIX = (metrics.make_scorer(f, greater_is_better=False) for f in (cost, cost_by_matrix))
TWO = {"AUC": "roc_auc", "F1": "f1", "a cost": COST, "by confusion_matrix": BY_MATRIX}
FOUR = {"AUC": "roc_auc_ovr", "macro F1": "f1_macro"}
VALUES = {"MAPE": "neg_mean_absolute_percentage_error", "R²": "r2"}
CASES = {
    "logistic, 500 rows": (LogisticRegression(), classes(500), TWO),
    "tree, 4,000 rows": (DecisionTreeClassifier(), classes(4_000), TWO),
    "LightGBM, 2,000 rows": (LGBMClassifier(verbose=-1), classes(2_000), TWO),
    "logistic, 50,000 rows": (LogisticRegression(), classes(50_000), TWO),
    "forest, four classes": (
        RandomForestClassifier(30),
        classes(1_000, (0.5, 0.3, 0.1, 0.1)),
        FOUR,
    ),
    "ridge, 1,000 rows": (Ridge(), prices(1_000), VALUES),
    "LightGBM, 3,000 prices": (LGBMRegressor(verbose=-1), prices(3_000), VALUES),
}


def seconds(model, rows, scoring, repeats):
    def once():
        start = time.perf_counter()
        bv.diagnose(model, *rows, scoring=scoring, progress=False)
        return time.perf_counter() - start

    return min(once() for _ in range(repeats))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--only", default="")
    args = parser.parse_args()
    seconds(*CASES["tree, 4,000 rows"][:2], None, 1)
    print("| | without | times as long with |\n|---|--:|---|")
    for name, (model, rows, scorers) in CASES.items():
        if args.only in name:
            plain = seconds(model, rows, None, args.repeats)
            each = (
                f"{k} {seconds(model, rows, s, args.repeats) / plain:.1f}"
                for k, s in scorers.items()
            )
            print(f"| {name} | {plain:.1f} s | {', '.join(each)} |", flush=True)


if __name__ == "__main__":
    main()
