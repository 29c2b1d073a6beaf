"""The chosen layer on its principal axes, and a probe's stability and degrees of freedom there."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from biasvar.data.dataset import Dataset
from biasvar.data.hashes import row_hashes
from biasvar.plans import ring
from biasvar.plans.split import Split
from biasvar.probes.estimator import LinearProbe, standardized
from biasvar.solvers.ridge import ridge_path, row_space
from biasvar.stats.bounds import ridge_degrees_of_freedom
from biasvar.stats.intervals import Estimate, Sample
from biasvar.stats.layout import Role

HALVINGS = 6


def for_axes(model: LinearProbe) -> LinearProbe:
    """The same probe for a `ChosenLayer`'s axes, which are scaled already."""
    return clone(model).set_params(scaling="none")


class ChosenLayer:
    """There are no more axes than rows. An L2 penalty treats all directions alike, so a probe on
    them is the same probe, but for this: its scaling is learnt once, from all training rows.
    """

    def __init__(self, data: Dataset, X: NDArray, scaling: str) -> None:
        """X is `(rows, width)`, with any test rows last."""
        assert data.classes is not None
        self.y, self.width = data.classes[data.y], X.shape[1]
        self.weights = np.ones(data.n) if data.weights is None else data.weights
        _, first, kinds = np.unique(row_hashes(X), return_index=True, return_inverse=True)
        _, mean, factors = standardized(X[: data.n], scaling)
        Z = (X - mean) * factors
        if not Z.any():
            axes = Z[:, :1]
        elif len(Z) < self.width:
            axes = row_space(Z @ Z.T)
        else:
            axes = Z @ np.linalg.eigh(Z.T @ Z)[1]
        self.axes = axes[first[kinds], ::-1].astype(np.float32, order="C")  # copies stay exact

    def _fitted(self, model: LinearProbe, rows: NDArray) -> LinearProbe:
        return for_axes(model).fit(self.axes[rows], self.y[rows], self.weights[rows])

    def stabilities(self, models: Sequence[LinearProbe], split: Split, seed: int) -> list[Estimate]:
        """Each one's mean cosine between fits on two halves, with the range of single halvings."""
        rng, cosines = np.random.default_rng(seed), []
        for _ in range(HALVINGS):
            halves = ring.arcs(split, split.places(rng), Role.HALF, [0, 0.5], rng, 0.5).fits
            cosines.append([self._cosine(model, [h.train for h in halves]) for model in models])
        means = [Sample.of(HALVINGS).estimate(own) for own in np.transpose(cosines)]
        # Halvings share their rows, so more of them must not narrow the interval.
        return [Estimate.around(m.value, m.margin * HALVINGS**0.5).clipped(-1, 1) for m in means]

    def _cosine(self, model: LinearProbe, halves: Sequence[NDArray]) -> float:
        """Over the classes that both halves hold."""
        shared = np.intersect1d(*(self.y[rows[self.weights[rows] > 0]] for rows in halves))
        if len(shared) < 2:
            return 0.0
        unit = clone(model).set_params(slope=1.0)
        a, b = (self._fitted(unit, r[np.isin(self.y[r], shared)]).coef_.ravel() for r in halves)
        return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) or 1))

    def degrees_of_freedom(self, models: Sequence[LinearProbe]) -> list[float]:
        """The trace of each one's smoother matrix, and 1 for the intercept.

        A logistic probe's is that of its last Newton step. Ridge's slope undoes the shrinking that
        all directions share, so its trace is taken relative to the direction that is shrunk least.
        """
        rows, shares = np.arange(len(self.weights)), self.weights / self.weights.sum()
        spectrum = np.maximum(np.linalg.eigvalsh(self._covariance(shares)), 0)
        if not (top := spectrum[-1]):
            return [1.0] * len(models)
        traces = []
        for model in models:
            if model.kind == "logistic":
                p = self._fitted(model, rows).predict_proba(self.axes[rows])
                hessian = self._covariance(shares * (p * (1 - p)).mean(axis=1) + 1e-30)
                (smoother,) = ridge_path(hessian, hessian, [model.strength], np.inf)
                trace = np.nan if smoother is None else smoother.trace()
            elif model.kind == "ridge":
                least = top / (top + model.strength)
                trace = ridge_degrees_of_freedom(spectrum, model.strength) / least
            else:
                trace = spectrum.sum() / top
            traces.append(float(trace) + 1)
        return traces

    def _covariance(self, weights: NDArray) -> NDArray:
        Z = self.axes[: len(weights)]
        Z = (Z - weights @ Z / weights.sum()) * np.sqrt(weights)[:, None]
        return Z.T @ Z
