"""Closed forms for the flexibility of a model."""

from __future__ import annotations

import numpy as np
from scipy.special import bdtr

from biasvar.arrays import Floats


def vapnik_gap(vc_dimension: float, n: float, confidence: float) -> float:
    """sqrt((h (ln(2n / h) + 1) + ln(4 / δ)) / n), for VC dimension h and δ = 1 - confidence."""
    h = min(vc_dimension, 2 * n)  # past that, every labelling of 2n rows is possible already
    return float(np.sqrt((h * (np.log(2 * n / h) + 1) + np.log(4 / (1 - confidence))) / n))


def ridge_degrees_of_freedom(eigenvalues: Floats, alpha: float) -> float:
    """The trace of the smoother matrix, from the eigenvalues of a Gram matrix."""
    kept = eigenvalues[eigenvalues > eigenvalues.max() * len(eigenvalues) * np.finfo(float).eps]
    return float((kept / (kept + alpha)).sum())


def cover_probability(rows: int, dimensions: int) -> float:
    """The share of two-class labellings of points in general position that a hyperplane separates.

    With an intercept it is 2^(1 - n) Σ C(n - 1, k) over k from 0 to d (Cover 1965).
    """
    return float(bdtr(min(dimensions, rows - 1), rows - 1, 0.5))
