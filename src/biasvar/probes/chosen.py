"""The chosen layer on its principal axes, and a probe's stability and degrees of freedom there.

The stability is a cosine after scaling, and its interval is that of single halvings. The degrees of
freedom are the trace of the probe's smoother matrix.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh, eigvalsh, lapack
from sklearn.base import clone

from biasvar.data.dataset import Dataset
from biasvar.data.hashes import row_hashes
from biasvar.plans import ring
from biasvar.plans.split import Split
from biasvar.probes.estimator import Estimator, LinearProbe, standardized
from biasvar.solvers.ridge import row_space
from biasvar.stats.bounds import ridge_degrees_of_freedom
from biasvar.stats.intervals import Estimate, Sample
from biasvar.stats.layout import Role

HALVINGS = 6


def for_axes(model: Estimator) -> Estimator:
    """The same probe for a `ChosenLayer`'s axes, which are scaled already."""
    return clone(model).set_params(scaling="none")


class ChosenLayer:
    """There are no more axes than rows. An L2 penalty treats all directions alike, so a probe on
    them is the same probe, but for this: its scaling is learnt once, from all training rows.
    """

    def __init__(self, data: Dataset, X: NDArray, scaling: str) -> None:
        """X is `(rows, width)`, with any test rows last."""
        self.y, self.width = data.y if data.classes is None else data.classes[data.y], X.shape[1]
        self.weights = np.ones(data.n) if data.weights is None else data.weights
        _, first, kinds = np.unique(row_hashes(X), return_index=True, return_inverse=True)
        _, mean, factors = standardized(X[: data.n], scaling)
        Z = (X - mean) * factors
        if not Z.any():
            axes = Z[:, :1]
        elif len(Z) < self.width:
            axes = row_space(Z @ Z.T)
        else:
            axes = Z @ eigh(Z.T @ Z, driver="evd")[1]
        self.axes = axes[first[kinds], ::-1].astype(np.float32, order="C")  # copies stay exact

    def _fitted(self, model: Estimator, rows: NDArray) -> Estimator:
        return for_axes(model).fit(self.axes[rows], self.y[rows], self.weights[rows])

    def stabilities(self, models: Sequence[Estimator], split: Split, seed: int) -> list[Estimate]:
        """Each one's mean cosine between fits on two halves, with the range of single halvings."""
        rng, cosines = np.random.default_rng(seed), []
        for _ in range(HALVINGS):
            halves = ring.arcs(split, split.places(rng), Role.HALF, [0, 0.5], rng, 0.5).fits
            cosines.append([self._cosine(model, [h.train for h in halves]) for model in models])
        means = [Sample.of(HALVINGS).estimate(own) for own in np.transpose(cosines)]
        # Halvings share their rows, so more of them must not narrow the interval.
        return [Estimate.around(m.value, m.margin * HALVINGS**0.5).clipped(-1, 1) for m in means]

    def _cosine(self, model: Estimator, halves: Sequence[NDArray]) -> float:
        """Over the classes that both halves hold."""
        if isinstance(model, LinearProbe):
            shared = np.intersect1d(*(self.y[rows[self.weights[rows] > 0]] for rows in halves))
            if len(shared) < 2:
                return 0.0
            model = clone(model).set_params(slope=1.0)
            halves = [rows[np.isin(self.y[rows], shared)] for rows in halves]
        elif not all(self.weights[rows].any() for rows in halves):
            return 0.0
        a, b = (self._fitted(model, rows).coef_.ravel() for rows in halves)
        return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) or 1))

    def degrees_of_freedom(self, models: Sequence[Estimator]) -> list[float]:
        """The trace of each one's smoother matrix, and 1 for the intercept.

        A logistic probe's is that of its last Newton step. For classes, ridge's slope undoes the
        shrinking that all directions share, so its trace is relative to the least shrunk one.
        """
        rows, shares = np.arange(len(self.weights)), self.weights / self.weights.sum()
        spectrum = np.maximum(eigvalsh(self._covariance(shares)).astype(float), 0)
        if not (top := spectrum[-1]):
            return [1.0] * len(models)
        traces = []
        for model in models:
            if not isinstance(model, LinearProbe):
                trace = ridge_degrees_of_freedom(spectrum, model.strength)
            elif model.kind == "logistic":
                p = self._fitted(model, rows).predict_proba(self.axes[rows])
                hessian = self._covariance(shares * (p * (1 - p)).mean(axis=1) + 1e-30)
                trace = _smoother_trace(hessian, model.strength)
            elif model.kind == "ridge":
                least = top / (top + model.strength)
                trace = ridge_degrees_of_freedom(spectrum, model.strength) / least
            else:
                trace = spectrum.sum() / top
            traces.append(float(trace) + 1)
        return traces

    def _covariance(self, weights: NDArray) -> NDArray:
        Z = self.axes[: len(weights)]
        Z = Z - (weights / weights.sum()).astype(Z.dtype) @ Z
        Z *= np.sqrt(weights).astype(Z.dtype)[:, None]
        return Z.T @ Z


def _smoother_trace(hessian: NDArray, alpha: float) -> float:
    """tr (H + αI)⁻¹ H = columns - α ‖L⁻¹‖², for the Cholesky factor L of H + αI."""
    factor, failed = lapack.spotrf(hessian + np.diag(np.full(len(hessian), alpha, np.float32)))
    if failed:
        return np.nan
    return max(len(hessian) - alpha * float((lapack.strtri(factor)[0] ** 2).sum(dtype=float)), 0)
