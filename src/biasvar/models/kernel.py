"""A smooth reference model: kernel ridge that learns how much each column matters.

Trees approach a smooth function slowly, and a plain kernel is blunted by columns that don't matter.
So this one refits a few times, each time weighing the columns by the last fit's mean squared slope.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils.extmath import row_norms
from sklearn.utils.validation import check_is_fitted, validate_data

from biasvar.solvers.ridge import tuned_ridge

TUNING_ROWS, TUNING_CENTRES = 1_500, 200
MOST_ROWS, CENTRES = 12_000, 500  # a fit costs rows × centres²
STRENGTHS = np.logspace(-8, 0, 17)  # relative to the largest eigenvalue
CHUNK_ROWS, CACHED_ROWS = 4_000, 64


def _kernel(X: NDArray, centres: NDArray, scales: NDArray, curve: float = 1 / 3) -> NDArray:
    """Matérn 5/2. Without its `curve`, that is the factor of each difference in its slope."""
    kernel, X, centres = np.empty((len(X), len(centres))), X * scales, centres * scales
    own, theirs = row_norms(X, squared=True)[:, None], row_norms(centres, squared=True)
    for part in gen_batches(len(X), CACHED_ROWS):  # whole arrays would take most of the time
        r = np.sqrt(np.maximum(own[part] + theirs - 2 * X[part] @ centres.T, 0))
        kernel[part] = (1 + r * (1 + curve * r)) * np.exp(-r)
    return kernel


@dataclass(frozen=True)
class _Ridge:
    centres: NDArray
    scales: NDArray
    coefficients: NDArray
    left_out: NDArray
    """Each training row's prediction by a fit without it."""
    error: float

    def predict(self, X: NDArray) -> NDArray:
        chunks = np.array_split(X, len(X) // CHUNK_ROWS + 1)
        return np.vstack(
            [_kernel(c, self.centres, self.scales) @ self.coefficients for c in chunks]
        )

    def importance(self, X: NDArray) -> NDArray:
        """The root mean square slope along each column."""
        factor = _kernel(X, self.centres, self.scales, curve=0)
        total = np.zeros(X.shape[1])
        for coefficients in self.coefficients.T[:10]:
            weighted = factor * coefficients
            total += ((weighted @ self.centres - weighted.sum(1, keepdims=True) * X) ** 2).mean(0)
        return np.sqrt(total) * self.scales**2


def _ridge(X: NDArray, Y: NDArray, weights: NDArray, scales: NDArray, centres: int) -> _Ridge:
    """Nyström kernel ridge on the first rows as centres, its strength chosen by leave-one-out."""
    kernel = _kernel(X, X[:centres], scales)
    root = linalg.cholesky(kernel[:centres] + 1e-8 * np.eye(kernel.shape[1]), lower=True)
    in_place = {"lower": True, "overwrite_b": True, "check_finite": False}
    features = linalg.solve_triangular(root, kernel.T, **in_place).T
    coefficients, left_out, error = tuned_ridge(features, Y, weights, STRENGTHS, CHUNK_ROWS)
    on_kernel = linalg.solve_triangular(root.T, coefficients)
    return _Ridge(X[:centres], scales, on_kernel, left_out, error)


class _Kernel(BaseEstimator):
    def __init__(self, random_state: Any = None, *, centres: int = CENTRES) -> None:
        self.random_state = random_state
        self.centres = centres

    def _fit(self, X: NDArray, Y: NDArray, sample_weight: Any) -> tuple[NDArray, NDArray]:
        """Returns the rows for which `ridge_` holds left-out predictions, and their weights."""
        weights = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float)
        rows = check_random_state(self.random_state).permutation(len(X))
        rows = rows[weights[rows] > 0][:MOST_ROWS]
        X, Y, weights = X[rows], Y[rows], weights[rows] / weights[weights > 0].mean()
        self.x_mean_, self.x_scale_ = X.mean(axis=0), np.where(np.ptp(X, axis=0), X.std(axis=0), 1)
        self.y_mean_ = np.average(Y, axis=0, weights=weights)
        X, Y = self._standard(X), Y - self.y_mean_

        few = slice(TUNING_ROWS)

        def trial(scales: NDArray) -> _Ridge:
            return _ridge(X[few], Y[few], weights[few], scales, TUNING_CENTRES)

        best = trial(np.full(X.shape[1], X.shape[1] ** -0.5))
        for _ in range(3):
            scales = np.sqrt(best.importance(X[:500]) * best.scales) + 1e-12
            if (refined := trial(scales / np.linalg.norm(scales))).error > 0.99 * best.error:
                break
            best = refined
        for factor in (2.0, 0.5):  # a narrower kernel for as long as that helps, or else a wider
            start = best
            for _ in range(3):
                if (other := trial(best.scales * factor)).error > 0.995 * best.error:
                    break
                best = other
            if best is not start:
                break
        self.ridge_ = _ridge(X, Y, weights, best.scales, self.centres)
        return rows[:CHUNK_ROWS], weights[:CHUNK_ROWS]

    def _standard(self, X: NDArray) -> NDArray:
        return np.clip((X - self.x_mean_) / self.x_scale_, -6, 6)

    def _scores(self, X: Any) -> NDArray:
        check_is_fitted(self)
        return self.ridge_.predict(self._standard(validate_data(self, X, dtype=float, reset=False)))


class KernelRegressor(RegressorMixin, _Kernel):
    """Kernel ridge with its column weights, width and strength learnt, on up to 12,000 rows.

    Args:
        random_state: Seeds the choice of rows.
        centres: The rows that the kernel is built on. A fit's time grows with their square.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=float, multi_output=True, y_numeric=True)
        self._fit(X, y.reshape(len(y), -1), sample_weight)
        return self

    def predict(self, X: Any) -> NDArray:
        values = self._scores(X) + self.y_mean_
        return values[:, 0] if values.shape[1] == 1 else values


class KernelClassifier(ClassifierMixin, _Kernel):
    """`KernelRegressor` on one-hot classes, with probabilities calibrated on left-out scores."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=float)
        self.classes_, codes = np.unique(y, return_inverse=True)
        rows, weights = self._fit(X, np.eye(len(self.classes_))[codes], sample_weight)
        self.link_ = _link(self.ridge_.left_out, codes[rows], weights)
        return self

    def predict_proba(self, X: Any) -> NDArray:
        scores = self._scores(X)
        probabilities = np.zeros(scores.shape)
        probabilities[:, self.link_.classes_] = self.link_.predict_proba(scores)
        return probabilities

    def predict(self, X: Any) -> NDArray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class KernelLabeller(ClassifierMixin, _Kernel):
    """`KernelClassifier` for several labels a row, with a column of 0 and 1 in y for each."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=float, multi_output=True)
        self.classes_ = np.tile([0, 1], (y.shape[1], 1))
        rows, weights = self._fit(X, y.astype(float), sample_weight)
        self.links_ = [
            _link(scores[:, None], own, weights)
            for scores, own in zip(self.ridge_.left_out.T, y[rows].T.astype(int), strict=True)
        ]
        return self

    def predict_proba(self, X: Any) -> NDArray:
        each = zip(self._scores(X).T, self.links_, strict=True)
        return np.column_stack([link.predict_proba(s[:, None]) @ link.classes_ for s, link in each])

    def predict(self, X: Any) -> NDArray:
        return (self.predict_proba(X) > 0.5).astype(int)


def _link(scores: NDArray, codes: NDArray, weights: NDArray) -> Any:
    is_mixed = np.ptp(codes) > 0  # the left-out rows may hold none of a rare class
    link = LogisticRegression(C=10, tol=1e-3) if is_mixed else DummyClassifier()
    return link.fit(scores, codes, weights)
