"""What array shortcuts accept: a table of numbers, and known models, bare or behind a scaler."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from typing import Any, NamedTuple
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
from biasvar.data.fingerprint import differing_only_in
from biasvar.data.learner import Learner, final_step
from biasvar.data.settings import bad_setting
from biasvar.engines.batch import Batch
from biasvar.engines.shortcuts.check import Family

CHUNK_CELLS = 2**19  # of X at a time: 4 MB
IDLE_ROWS = 250_000  # with more rows that no fit trains on, a copy of all costs more than it saves

_MATRICES: WeakKeyDictionary[Dataset, NDArray | None] = WeakKeyDictionary()


class Scaler(NamedTuple):
    """What a `StandardScaler` does, or with both off, no scaler."""

    centres: bool = False
    scales: bool = False

    def from_moments(self, mean: NDArray, variance: NDArray, n: float) -> tuple[NDArray, NDArray]:
        """The centre and the scale. As in scikit-learn, a constant column is left unscaled."""
        constant = variance <= (n * mean * np.finfo(float).eps) ** 2
        return mean * self.centres, np.sqrt(np.where(constant | (not self.scales), 1, variance))

    def fit(self, X: NDArray, rows: Rows) -> tuple[NDArray, NDArray]:
        """The centre and the scale on those rows."""
        first, (total, squares) = X[rows[0]].astype(float), np.zeros((2, X.shape[1]))
        for some in chunks(len(rows), X.shape[1]) if any(self) else ():
            Z = X.take(rows[some], axis=0) - first  # or a large mean would swallow the digits
            total += np.ones(len(Z)) @ Z
            squares += np.einsum("rc,rc->c", Z, Z)
        shift = total / len(rows)
        return self.from_moments(first + shift, squares / len(rows) - shift**2, len(rows))


def plain_families(
    batch: Batch, classes: Container[type], parameter: str, is_covered: Callable[[Any], bool]
) -> list[Family]:
    """The plain learners of exactly those classes, grouped if they differ only in `parameter`."""
    if batch.data.fit_params or get_config()["enable_metadata_routing"]:
        return []
    if not batch.fits or not all(len(fit.train) and len(fit.predict) for fit in batch.fits):
        return []
    if (
        batch.data not in _MATRICES
        and sum(len(f.train) for f in batch.fits) < batch.data.n - IDLE_ROWS
    ):
        return []
    plain = [
        (i, learner)
        for i, learner in enumerate(batch.learners)
        if type(model := _steps(learner)[-1]) in classes
        and (learner.task == "classifier") != (batch.output == "values")
        and _is_plain(learner)
        and is_covered(model)
    ]
    if not plain or _cached_matrix(batch.data) is None:
        return []
    return differing_only_in(lambda _: parameter, plain)


def _steps(learner: Learner) -> list[Any]:
    model = learner.template
    return [step for _, step in model.steps] if type(model) is Pipeline else [model]


def _is_plain(learner: Learner) -> bool:
    """An imputer does nothing to a table without gaps. A model refuses bad settings by itself."""
    *before, _ = steps = _steps(learner)
    acting = [s for s in before if type(s) is not SimpleImputer or s.missing_values is not np.nan]
    return (
        not learner.factory
        and [type(step) for step in acting] in ([], [StandardScaler])
        and not any(map(bad_setting, steps))
    )


def model_of(batch: Batch, learner: int) -> Any:
    return final_step(batch.learners[learner].template)[1]


def scaler_of(batch: Batch, learner: int) -> Scaler:
    scalers = (s for s in _steps(batch.learners[learner]) if type(s) is StandardScaler)
    return next((Scaler(s.with_mean, s.with_std) for s in scalers), Scaler())


def matrix(data: Dataset) -> NDArray:
    """All rows, test rows too, as C-ordered floats: for data that has plain families."""
    X = _cached_matrix(data)
    assert X is not None
    return X


def _cached_matrix(data: Dataset) -> NDArray | None:
    if data not in _MATRICES:
        _MATRICES[data] = _matrix([X for X in (data.X, data.X_test) if X is not None])
    return _MATRICES[data]


def _matrix(tables: list[Any]) -> NDArray | None:
    """`None` unless all are finite numbers, of a type that scikit-learn computes in."""
    dtypes = []
    for X in tables:
        if type(X) is pd.DataFrame and len({type(name) is str for name in X.columns}) == 1:
            dtypes += list(X.dtypes.unique())
        elif type(X) in (np.ndarray, np.memmap) and X.ndim == 2:
            dtypes.append(X.dtype)
        else:
            return None
    if not all(isinstance(d, np.dtype) and d.kind in "biuf" and d != np.float16 for d in dtypes):
        return None
    dtype, X = np.float32 if np.result_type(*dtypes) == np.float32 else float, tables[0]
    if len(tables) > 1 or isinstance(X, pd.DataFrame):
        X = np.empty((sum(map(len, tables)), X.shape[1]), dtype)
        for table, part in zip(tables, np.split(X, [len(tables[0])]), strict=False):
            for rows in chunks(*table.shape):  # a frame would make a whole copy on the way
                part[rows] = np.asarray(getattr(table, "iloc", table)[rows], dtype)
    X = np.ascontiguousarray(X, dtype)
    with np.errstate(all="ignore"):  # einsum, as BLAS would wake its threads
        return X if np.isfinite(np.einsum("i,i", X.ravel(), X.ravel())) else None


def chunks(rows: int, columns: int, least: int = 1) -> list[slice]:
    step = max(CHUNK_CELLS // columns, least)
    return [slice(start, start + step) for start in range(0, rows, step)]


def product_at(X: NDArray, rows: Rows, right: NDArray) -> NDArray:
    """`X[rows] @ right`, without a large copy."""
    pieces = chunks(len(rows), X.shape[1])
    return np.concatenate([X.take(rows[piece], axis=0) @ right for piece in pieces])


def union(sets: Iterable[Rows], n: int) -> Rows:
    """The distinct rows of those sets, sorted."""
    used = np.zeros(n, bool)
    for rows in sets:
        used[rows] = True
    return np.flatnonzero(used)
