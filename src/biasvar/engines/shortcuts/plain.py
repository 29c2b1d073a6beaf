"""What the shortcuts accept: a table of numbers, and known models, bare or behind a scaler."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from biasvar.arrays import Rows
from biasvar.data.dataset import Dataset
from biasvar.engines.shortcut import Job
from biasvar.engines.shortcuts.blocks import MOST_BLOCKS, Moments, deals

CHUNK_CELLS = 2**19  # of X at a time: 4 MB

_MATRICES: WeakKeyDictionary[Dataset, NDArray | None] = WeakKeyDictionary()


@dataclass(frozen=True)
class Scaler:
    """What a `StandardScaler` does, or with both off, no scaler."""

    centres: bool = False
    scales: bool = False

    def fit(self, mean: NDArray, variance: NDArray, rows: Any) -> tuple[NDArray, NDArray]:
        """The centre and the scale. As in scikit-learn, a constant column is left unscaled."""
        constant = variance <= (rows * mean * np.finfo(float).eps) ** 2
        scale = np.sqrt(np.where(constant | (not self.scales), 1, variance))
        return mean * self.centres, scale


def plain_models(job: Job, classes: Container[type]) -> list[tuple[int, Scaler, Any]]:
    """The position, scaler and model of each learner that is exactly of one of those classes."""
    if job.data.fit_params or get_config()["enable_metadata_routing"]:
        return []
    if not all(len(fit.train) and len(fit.predict) for fit in job.fits):
        return []
    found = []
    for i, learner in enumerate(job.learners):
        template = learner.template
        steps = [step for _, step in template.steps] if type(template) is Pipeline else [template]
        *before, model = steps
        if type(model) not in classes or learner.factory or not all(map(_is_sound, steps)):
            continue
        if (learner.task == "classifier") == (job.output == "values"):
            continue
        before = [step for step in before if not _fills_gaps(step)]
        if not before:
            found.append((i, Scaler(), model))
        elif [type(step) for step in before] == [StandardScaler]:
            found.append((i, Scaler(before[0].with_mean, before[0].with_std), model))
    return found


def _fills_gaps(step: Any) -> bool:
    """Such a step does nothing to a table without gaps, and shortcuts take no other."""
    return type(step) is SimpleImputer and step.missing_values is np.nan


def _is_sound(model: Any) -> bool:
    """Bad parameters are left to the general engine, where the model itself refuses them."""
    try:
        model._validate_params()
    except (ValueError, AttributeError):
        return False
    return True


def matrix(data: Dataset) -> NDArray | None:
    """All rows, test rows too, as C-ordered floats; `None` unless they are all finite numbers."""
    if data not in _MATRICES:
        _MATRICES[data] = _matrix([X for X in (data.X, data.X_test) if X is not None])
    return _MATRICES[data]


def _matrix(tables: list[Any]) -> NDArray | None:
    dtypes = []
    for X in tables:
        if type(X) is pd.DataFrame and len({type(name) is str for name in X.columns}) == 1:
            dtypes += list(X.dtypes.unique())
        elif type(X) in (np.ndarray, np.memmap) and X.ndim == 2:
            dtypes.append(X.dtype)
        else:
            return None
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        return None
    dtype, X = np.float32 if np.result_type(*dtypes) == np.float32 else float, tables[0]
    if len(tables) > 1 or isinstance(X, pd.DataFrame):
        X, end = np.empty((sum(map(len, tables)), X.shape[1]), dtype), 0
        for table in tables:
            for rows in chunks(*table.shape):  # a frame would make a whole copy on the way
                piece = getattr(table, "iloc", table)[rows]
                X[end : end + len(piece)] = (
                    piece.to_numpy(dtype) if hasattr(piece, "iloc") else piece
                )
                end += len(piece)
    X = np.ascontiguousarray(X, dtype)
    flat = X.reshape(-1)
    with np.errstate(all="ignore"):  # einsum, as BLAS would wake its threads
        return X if np.isfinite(np.einsum("i,i", flat, flat)) else None


def chunks(rows: int, columns: int, least: int = 1) -> list[slice]:
    step = max(CHUNK_CELLS // columns, least)
    return [slice(start, start + step) for start in range(0, rows, step)]


def product_at(X: NDArray, rows: NDArray, right: NDArray) -> NDArray:
    """`X[rows] @ right`, without a large copy."""
    pieces = chunks(len(rows), X.shape[1]) or [slice(0)]
    return np.concatenate([X.take(rows[piece], axis=0) @ right for piece in pieces])


def scalings(scaler: Scaler, X: NDArray, sets: Sequence[Rows]) -> tuple[NDArray, NDArray]:
    """The scaler's centre and scale on each set of rows, both `(sets, columns)`."""
    centres, scales = np.zeros((len(sets), X.shape[1])), np.ones((len(sets), X.shape[1]))
    for deal in deals(sets, len(X), MOST_BLOCKS) if scaler != Scaler() else ():
        blocks = [column_moments(X, block) for block in deal.blocks]
        for j, members in deal.members.items():
            whole = Moments.merge([blocks[b] for b in members])
            centres[j], scales[j] = scaler.fit(whole.mean, whole.variance, whole.weight)
    return centres, scales


def column_moments(X: NDArray, rows: Rows) -> Moments:
    pieces = (X.take(rows[piece], axis=0) for piece in chunks(len(rows), X.shape[1]))
    return Moments.merge([Moments.of_columns(piece) for piece in pieces])
