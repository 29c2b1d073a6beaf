"""The probe as a scikit-learn classifier, or regressor."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from biasvar.errors import BiasvarError
from biasvar.probes.layer import SCALINGS, column_factors
from biasvar.probes.measures import Classes
from biasvar.probes.paths import logistic_path, one_ridge

KINDS = ("logistic", "ridge", "mean_difference")
FLOATS = (np.float64, np.float32)


class LinearProbe(ClassifierMixin, BaseEstimator):
    """A linear classifier on one layer, `(rows, width)`. `probe` chooses its parameters.

    After `fit`, `coef_` and `intercept_` apply to the activations as they are given.

    Args:
        kind: `"logistic"`, `"ridge"` or `"mean_difference"`.
        strength: The L2 penalty for each row, over the total variance of the scaled columns. A
            logistic probe may have 0, and the difference of means has no use for it.
        scaling: `"none"`, or `"standard"` to give every column the same variance.
        slope: Ridge and the difference of means give scores, whose logits are `slope * score +
            offset`. `probe` finds both on held-out rows.
        offsets: For each class label. By default the classes meet half-way between their means.
    """

    def __init__(
        self,
        kind: str = "logistic",
        strength: float = 1e-3,
        scaling: str = "none",
        slope: float = 1.0,
        offsets: Mapping[Any, float] | None = None,
    ) -> None:
        self.kind, self.strength, self.scaling = kind, strength, scaling
        self.slope, self.offsets = slope, offsets

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if self.kind not in KINDS or self.scaling not in SCALINGS:
            raise BiasvarError(
                f"{self} is not known. The kinds are {', '.join(KINDS)}, and the scalings are none "
                "and standard."
            )
        X, y = validate_data(self, X, y, dtype=FLOATS)
        self.classes_, labels = np.unique(y, return_inverse=True)
        weights = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float)
        Z, mean, factors = standardized(X, self.scaling)
        solve = self._logistic if self.kind == "logistic" else self._ridge
        w, b = solve(Z, labels, weights)
        if len(w) == 2:
            w, b = w[1:] - w[:1], b[1:] - b[:1]
        self.coef_ = w * factors
        self.intercept_ = b - self.coef_ @ mean
        return self

    def _logistic(self, Z: NDArray, labels: NDArray, weights: NDArray) -> tuple[NDArray, NDArray]:
        Z = Z.astype(np.float32, copy=False)
        w, b = logistic_path(Z, labels, weights[None], np.ones(1), [self.strength])
        return w[0, 0], b[0, 0]

    def _ridge(self, Z: NDArray, labels: NDArray, weights: NDArray) -> tuple[NDArray, NDArray]:
        shares = weights / weights.sum()
        Y, mix = Classes(len(self.classes_)).targets(labels, shares)
        centre, means = shares.astype(Z.dtype) @ Z, _solved(Z, Y, weights, np.inf) @ mix.T
        w = _solved(Z, Y, weights, self.strength) @ mix.T if self.kind == "ridge" else means
        if self.offsets is None:
            offsets = -self.slope * np.vecdot(w.T, means.T) / 2
        else:
            offsets = np.array([self.offsets[label] for label in self.classes_.tolist()])
        return self.slope * w.T, offsets - self.slope * centre @ w

    def logits(self, X: Any) -> NDArray:
        """`(rows, classes)`, whose softmax is the probabilities."""
        scores = self.decision_function(X)
        return np.column_stack([np.zeros(len(scores)), scores]) if scores.ndim == 1 else scores

    def decision_function(self, X: Any) -> NDArray:
        check_is_fitted(self)
        scores = validate_data(self, X, dtype=FLOATS, reset=False) @ self.coef_.T + self.intercept_
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_proba(self, X: Any) -> NDArray:
        return softmax(self.logits(X), axis=1)

    def predict(self, X: Any) -> NDArray:
        return self.classes_[self.logits(X).argmax(axis=1)]

    def flexibility(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """The remedies to try. Ridge has none, as its slope and offsets go with its strength."""
        return _steps(self.strength) if self.kind == "logistic" else iter(())


class RidgeProbe(RegressorMixin, BaseEstimator):
    """Ridge regression on one layer, `(rows, width)`. `probe` chooses its parameters.

    Args:
        strength: As for `LinearProbe`. With 0 it is the shortest least-squares fit.
        scaling: `"none"`, or `"standard"` to give every column the same variance.
    """

    kind = "ridge"

    def __init__(self, strength: float = 1e-3, scaling: str = "none") -> None:
        self.strength, self.scaling = strength, scaling

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if self.scaling not in SCALINGS:
            raise BiasvarError(f"{self} is not known. The scalings are none and standard.")
        X, y = validate_data(self, X, y, dtype=FLOATS, y_numeric=True)
        weights = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float)
        Z, mean, factors = standardized(X, self.scaling)
        shares = weights / weights.sum()
        w = _solved(Z, y[:, None].astype(float), weights, self.strength)[:, 0]
        self.coef_ = w * factors
        self.intercept_ = shares @ y - shares.astype(Z.dtype) @ Z @ w - self.coef_ @ mean
        return self

    def predict(self, X: Any) -> NDArray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=FLOATS, reset=False) @ self.coef_ + self.intercept_

    def flexibility(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """The remedies to try."""
        return _steps(self.strength)


Estimator = LinearProbe | RidgeProbe


def _steps(strength: float) -> Iterator[tuple[str, dict[str, Any]]]:
    if not strength:
        yield from (("regularize", {"strength": s}) for s in (1e-4, 1e-3, 1e-2))
    else:
        yield "regularize", {"strength": float(f"{strength * 10:.2g}")}
        yield "add_capacity", {"strength": float(f"{strength / 10:.2g}")}


def _solved(Z: NDArray, Y: NDArray, weights: NDArray, strength: float) -> NDArray:
    if (w := one_ridge(Z, Y, weights, strength)) is None:
        raise BiasvarError(f"Ridge can't be solved at strength={strength}. Raise it.")
    return w.astype(float)


def standardized(X: NDArray, scaling: str) -> tuple[NDArray, NDArray, NDArray]:
    """`(X - mean) * factors`, whose total variance is 1 (or 0), with the mean and the factors."""
    Z = X - X[0]  # exactly 0 in a constant column
    shift = Z.mean(axis=0)
    Z -= shift
    variances = np.einsum("rc,rc->c", Z, Z, dtype=float) / len(Z)
    factors = column_factors(variances, scaling)
    factors /= np.sqrt(variances @ factors**2) or 1
    Z *= factors.astype(Z.dtype)
    return Z, X[0] + shift.astype(float), factors
