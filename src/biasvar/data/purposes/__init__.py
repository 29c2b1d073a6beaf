"""What a model was built for, read from its settings: class weights, an objective or a metric."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Floats
from biasvar.data.purposes.purpose import Purpose, Targets
from biasvar.data.purposes.wrappers import find_purpose

__all__ = ["Purpose", "purpose_of"]


def purpose_of(
    model: Any,
    classes: NDArray | None,
    counts: Floats | None,
    fit_params: Mapping[str, Any],
    mean_weights: Floats | None = None,
) -> Purpose | None:
    """`None` for an ordinary model: equal weights, a squared objective and no metric of its own.

    `classes` are the sorted labels and `counts` the rows in each; both are `None` in a regression.
    `mean_weights` are those of each class's rows, where the fit gets a `sample_weight`.
    The model is neither changed nor fitted.
    """
    counts = np.asarray(() if counts is None else counts, dtype=float)
    labels = np.asarray(() if classes is None else classes)
    # A class without rows is weighed as if it had one.
    rows = np.where(counts > 0, counts, 1)
    totals = rows if mean_weights is None else rows * np.where(mean_weights > 0, mean_weights, 1)
    targets = Targets(labels, rows, totals, fit_params)
    try:
        with np.errstate(all="ignore"):
            purpose = find_purpose(model, targets)
    except Exception:  # a bad setting, which the first fit reports in the library's own words
        return None
    if purpose is None or purpose.class_weights is None:
        return purpose
    weights = purpose.class_weights
    return replace(purpose, class_weights=weights / np.average(weights, weights=counts))
