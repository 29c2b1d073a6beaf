"""The folds of the user's own splitter."""

from __future__ import annotations

from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from biasvar.arrays import Rows
from biasvar.data.dataset import Dataset
from biasvar.errors import BiasvarError
from biasvar.plans.fit import Fold

MOST_FOLDS = 500  # each takes seven fits
HOW = "Give a splitter, a number of folds, or pairs of train and test positions."


def given_folds(cv: Any, data: Dataset) -> list[Fold]:
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv  # slow to load

    y = data.y[: data.n] if data.classes is None else data.classes[data.y[: data.n]]
    try:
        is_count = isinstance(cv, Integral) and data.groups is not None
        cv = (GroupKFold if data.classes is None else StratifiedGroupKFold)(cv) if is_count else cv
        splitter = check_cv(cv, y, classifier=data.classes is not None)
        pairs = list(islice(splitter.split(data.X, y, data.groups), MOST_FOLDS + 1))
    except (ValueError, TypeError) as error:
        raise BiasvarError(
            f"cv can't split these rows: {str(error)[:300].rstrip('.')}. {HOW}"
        ) from error
    if not 0 < len(pairs) <= MOST_FOLDS:
        count = f"over {MOST_FOLDS}" if pairs else "no"
        raise BiasvarError(
            f"cv gives {count} folds, and a study takes 1 to {MOST_FOLDS}. Use KFold(10), say; a "
            "generator of folds serves only once."
        )
    folds = [Fold(*(_positions(side, data.n) for side in pair)) for pair in pairs]
    for number, fold in enumerate(folds, 1):
        if shared := int(np.isin(fold.test, fold.train).sum()):
            raise BiasvarError(
                f"Fold {number} of cv tests on {shared:,} rows that it trains on. Keep them apart."
            )
    return folds


def _positions(side: Any, n: int) -> Rows:
    side = np.asarray(side)
    rows = np.flatnonzero(side) if side.dtype == bool and side.shape == (n,) else side
    if (
        rows.ndim != 1
        or rows.dtype.kind not in "iu"
        or not 0 <= rows.min(initial=0) <= rows.max(initial=n * (not len(rows))) < n
    ):
        raise BiasvarError(
            f"Each side of a fold of cv must hold positions from 0 to {n - 1:,}. {HOW}"
        )
    return rows.astype(np.intp)
