"""Features that let a linear model bend."""

from __future__ import annotations

from itertools import combinations_with_replacement
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import SplineTransformer, StandardScaler

FAR = 4  # standard deviations: a row past that neither places the knots nor dominates a product


class AddedFeatures(TransformerMixin, BaseEstimator):
    """Keep the columns of a numeric X, and add curves or products of up to 25 with many values.

    Args:
        kind: `"splines"` lets each column bend; `"interactions"` adds squares and products.
        most: The most columns to expand. By default that is 25, or fewer on a very long table.
    """

    MOST_EXPANDED = 25  # columns; their products number 325
    MOST_CELLS = 100_000_000  # added to a long table, which then gets fewer columns expanded

    def __init__(
        self, kind: Literal["splines", "interactions"] = "splines", most: int | None = None
    ) -> None:
        self.kind = kind
        self.most = most

    @classmethod
    def most_for(cls, kind: str, rows: float) -> int:
        room = cls.MOST_CELLS // rows
        return int(
            np.clip(room // 12 if kind == "splines" else (2 * room) ** 0.5, 1, cls.MOST_EXPANDED)
        )

    def fit(self, X: Any, y: Any = None) -> Self:
        if _is_too_wide(X):
            raise ValueError("X is too wide to add features to")
        X = _dense(X)
        most = self.most or self.most_for(self.kind, len(X))
        self.columns_ = expandable(X, self.kind)[:most]
        if not len(self.columns_):
            raise ValueError("no column has enough values to add features from")
        self.scaler_ = StandardScaler().fit(X[:, self.columns_])
        if self.kind == "splines":
            knots = knots_for(len(X), len(self.columns_))
            self.splines_ = SplineTransformer(knots, include_bias=False).fit(self._scaled(X))
        return self

    def _scaled(self, X: NDArray) -> NDArray:
        return np.clip(np.asarray(self.scaler_.transform(X[:, self.columns_])), -FAR, FAR)

    def transform(self, X: Any) -> NDArray:
        X = _dense(X)
        scaled = self._scaled(X)
        if self.kind == "splines":
            return np.hstack([X, self.splines_.transform(scaled)])
        a, b = np.array(list(combinations_with_replacement(range(scaled.shape[1]), 2))).T
        return np.hstack([X, scaled[:, a] * scaled[:, b]])


def quantiles_for(rows: float) -> int:
    """Few enough for the smallest fit of a later diagnosis."""
    return int(np.clip(rows // 10, 2, 100))


def knots_for(rows: float, columns: int) -> int:
    return int(np.clip(np.sqrt(rows / columns) / 2, 4, 10))


def expandable(X: Any, kind: str) -> NDArray[np.intp]:
    """The columns that features of that kind can be made from, those with most values first."""
    if _is_too_wide(X):
        return np.empty(0, np.intp)
    levels = np.count_nonzero(np.diff(np.sort(_dense(X), axis=0), axis=0), axis=0) + 1
    wanted = np.flatnonzero(levels > (3 if kind == "splines" else 1))
    return wanted[np.argsort(-levels[wanted], kind="stable")]


def _is_too_wide(X: Any) -> bool:
    return sparse.issparse(X) and X.shape[1] > 1_000


def _dense(X: Any) -> NDArray:
    return X.toarray() if sparse.issparse(X) else np.asarray(X, dtype=float)
