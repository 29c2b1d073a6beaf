"""Ways to do with fewer columns: keep the best, penalize by L1, or drop those that tell nothing."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.preprocessing import StandardScaler

from biasvar.arrays import Floats, Rows
from biasvar.models.code import Written, call, named_function

WIDE = 0.5  # columns to a row, from which a fit can't tell them all apart
KEPT = (1 / 24, 1 / 8, 1 / 3)  # columns to a row
STRENGTHS = (0.4, 0.15, 0.05)  # of the least L1 penalty that leaves no coefficient


def is_wide(rows: float, columns: int) -> bool:
    return columns > WIDE * rows


def best_columns(rows: float, columns: int, classes: bool) -> Iterator[tuple[int, Written]]:
    """Selectors by each column's own F statistic, and how many they keep."""
    statistic = named_function(f_classif if classes else f_regression)
    for k in sorted({max(int(float(f"{share * rows:.1g}")), 2) for share in KEPT}):
        if k < columns:
            yield k, call(SelectKBest, statistic, k=k)


def sparse_models(
    X: Any, y: Floats, rows: float, classes: bool, users: Any = None
) -> Iterator[Written]:
    """For standardized columns like those of X, in fits of that many rows. y is one-hot.

    They keep the class weights of the `users` model.
    """
    scaled = StandardScaler(with_mean=False).fit_transform(X)
    most = float(abs(scaled.T @ (y - y.mean(axis=0))).max()) / len(y)
    for strength in (share * most for share in STRENGTHS if most > 0):
        if not classes:
            yield call(Lasso, alpha=float(f"{strength:.2g}"), tol=1e-3)
            continue
        # From scikit-learn 1.8 on, the mix of penalties alone says which it is.
        keywords: dict[str, Any] = {"penalty": "l1"} if _names_penalty() else {"l1_ratio": 1}
        keywords |= {"solver": "liblinear"} if y.shape[1] == 2 else {"solver": "saga", "tol": 0.003}
        if class_weight := getattr(users, "class_weight", None):
            keywords["class_weight"] = class_weight
        yield call(LogisticRegression, C=float(f"{1 / strength / rows:.2g}"), **keywords)


def _names_penalty() -> bool:
    return LogisticRegression().get_params().get("penalty") == "l2"


def ranker(classes: bool) -> Written:
    """A small booster, whose importances see curves and interactions too."""
    kind = LGBMClassifier if classes else LGBMRegressor
    small = {"n_estimators": 40, "num_leaves": 8, "min_child_samples": 10, "max_bin": 15}
    return call(kind, **small, colsample_bytree=0.7, importance_type="gain", verbose=-1)


def useless_columns(ranker: Any, X: Floats, y: Any) -> Rows:
    """Those that do no more for it than the best shuffled column does, the least useful first."""
    shuffled = np.random.default_rng(0).permuted(X, axis=0)
    ranker.set_params(random_state=0, n_jobs=1).fit(np.hstack([X, shuffled]), y)
    own, by_chance = np.split(ranker.feature_importances_, 2)
    return np.argsort(own, kind="stable")[: (own <= by_chance.max()).sum()]
