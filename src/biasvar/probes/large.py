"""Layers with many rows and many columns, where a factorization for each probe costs too much."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from biasvar.plans.folds import Union
from biasvar.probes.folds import Folds
from biasvar.probes.layer import SCALINGS, Layer, Scales, kept
from biasvar.probes.paths import LARGE_RANK, stepped_ridge
from biasvar.solvers.krylov import lanczos_scores

LEAST_STEPS, MOST_STEPS = 24, 64  # of Lanczos. `benchmarks/probes.py screen` shows what they lose
SCREEN_PRODUCTS = 1e12  # multiplications that screening may spend on more than the least steps
CELLS_AT_ONCE = 20_000_000  # of scores


def screening_steps(folds: Folds, layers: int, width: int) -> int | None:
    """How many Lanczos steps screen each layer, or `None` where exact fits cost little more."""
    rows, outputs = len(folds.of_row), folds.measure.outputs
    rank = min(float(np.mean([len(folds.rows(each)) for each in folds.sets])), width)
    fits = len(folds.sets) * len(SCALINGS)
    step = 2 * rows * width * fits * len(folds.labels) * (outputs if outputs > 2 else 1)
    exact = fits * len(folds.measure.strengths) * rank**3 / 2  # as slow as so many in a product
    if rank < LARGE_RANK or exact < step * LEAST_STEPS:
        return None
    return int(np.clip(min(SCREEN_PRODUCTS / layers, exact / 2) / step, LEAST_STEPS, MOST_STEPS))


class RoughLayer(Layer):
    """Ridge in a few Lanczos steps, which all training sets take together.

    Each set is scaled by its own rows. Weak penalties have not converged: they stop early.
    """

    def __init__(self, X: NDArray, folds: Folds, steps: int) -> None:
        super().__init__(X, folds)
        self.steps = steps

    def ridge(
        self, scales: Scales, labelling: int, sets: Sequence[Union], strengths: Sequence[float]
    ) -> list[NDArray]:
        fits = self._fits(tuple(strengths))
        return [fits[scales.scaling, labelling, folds] for folds in sets]

    @kept
    def _fits(self, strengths: Sequence[float]) -> dict[tuple[str, int, Union], NDArray]:
        keys = list(product(SCALINGS, range(len(self.folds.labels)), self.folds.sets))
        cells = self.steps * self.folds.measure.outputs * sum(self.Z.shape)
        step = max(CELLS_AT_ONCE * 2 // cells, 1)
        fits: dict[tuple[str, int, Union], NDArray] = {}
        for start in range(0, len(keys), step):
            some = keys[start : start + step]
            Y, shares, mixes = self.problems([(labelling, folds) for _, labelling, folds in some])
            factors = np.stack([self.unit(Scales(s, folds), folds) for s, _, folds in some])
            factors = factors.repeat(len(Y) // len(some), axis=0)
            scores = lanczos_scores(self.Z, Y, shares, factors, strengths, self.steps)
            fits.update(zip(some, _mixed(mixes, scores), strict=True))
        return fits


class LargeLayer(Layer):
    """Ridge and logistic probes to convergence, in steps that the leading axes don't slow."""

    def features(self, scales: Scales) -> NDArray:
        return self.scaled(scales)

    def ridge(
        self, scales: Scales, labelling: int, sets: Sequence[Union], strengths: Sequence[float]
    ) -> list[NDArray]:
        Z, fits = self.quick_features(scales), []
        finite = [strength for strength in strengths if strength < np.inf]
        step = max(CELLS_AT_ONCE // (len(strengths) * self.folds.measure.outputs * len(Z)), 1)
        for start in range(0, len(sets), step):
            some = sets[start : start + step]
            Y, shares, mixes = self.problems([(labelling, folds) for folds in some])
            variances = np.repeat(
                [self.variance(scales, f) or 1 for f in some], len(Y) // len(some)
            )
            targets, own = (part.repeat(len(finite), axis=0) for part in (Y, shares))
            w = stepped_ridge(Z, targets, own, np.outer(variances, finite).ravel())
            means = (Y * shares).astype(np.float32) @ Z / variances[:, None]
            w = np.hstack([w.reshape(len(Y), len(finite), -1), means[:, None]])[:, : len(strengths)]
            scores = (np.vstack(list(w), dtype=np.float32) @ Z.T).reshape(*w.shape[:2], -1)
            scores -= scores @ shares[..., None].astype(np.float32)
            fits += _mixed(mixes, scores)
        return fits


def _mixed(mixes: NDArray, scores: NDArray) -> list[NDArray]:
    """Each set's `(strengths, outputs, rows)`, from `(sets × columns, strengths, rows)`."""
    by_set = scores.reshape(len(mixes), -1, *scores.shape[1:])
    return list(np.einsum("koc,kcsr->ksor", mixes.astype(np.float32), by_set))
