"""The rows of a study, checked once where they enter."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from biasvar.arrays import Rows
from biasvar.data.columns import (
    check_groups,
    check_label_sets,
    check_labels,
    check_length,
    check_time,
    check_values,
    check_weights,
    dense,
    has_several_labels,
)
from biasvar.data.inputs import check_inputs, count, names_files, stacked, take, width
from biasvar.errors import BiasvarError

LEAST_ROWS = 20  # the smallest fits get a fifth of the rows, and intervals need the rest


@dataclass(frozen=True, eq=False)
class Dataset:
    """`n` rows to train on, then any rows of a separate test set, numbered on from `n`."""

    X: Any
    y: NDArray
    """`(rows,)` or `(rows, outputs)` floats, or `(rows,)` positions in `classes`; test rows too."""
    classes: NDArray | None = None
    """The labels as the user gave them, sorted."""
    X_test: Any = None
    weights: NDArray[np.float64] | None = None
    groups: NDArray[np.intp] | None = None
    time: NDArray[np.intp] | None = None
    """The rank of each row's time. Equal times have equal ranks."""
    times: pd.Index | None = None
    """The time of each rank."""
    fit_params: Mapping[str, Any] = field(default_factory=dict)
    multilabel: bool = False
    """Whether y has a column of 0 and 1 for each of several labels. It then has no `classes`."""
    y_was_column: bool = False
    y_was_sparse: bool = False
    y_names: tuple[Any, ...] | None = None
    """Those of its columns, where it came as a frame."""
    y_header: pd.Series | pd.DataFrame | None = None
    """Where y came as pandas, that without its rows."""
    anonymous: bool = False
    """Whether the columns of X mean nothing to the user, so that nothing is said of any one."""
    pairwise: bool = False
    """Whether X is a kernel or distances, with a column for each of the `n` rows. A fit then sees
    only the columns of its own training rows."""
    positional: bool = False
    """Whether X holds only positions in the user's own store."""

    @property
    def n(self) -> int:
        return count(self.X)

    @property
    def n_classes(self) -> int | None:
        return None if self.classes is None else len(self.classes)

    @property
    def model_classes(self) -> NDArray | None:
        """A classifier's `classes_`. For several labels a row, that is 0 and 1 for each."""
        return np.tile([0, 1], (self.outputs, 1)) if self.multilabel else self.classes

    @property
    def outputs(self) -> int:
        return self.n_classes or (1 if self.y.ndim == 1 else self.y.shape[1])

    @property
    def is_table(self) -> bool:
        """Whether its rows are columns or texts, and no images, sequences, files or positions."""
        row = self.X[0] if isinstance(self.X, (list, tuple)) else None
        is_deep = len(getattr(self.X, "shape", ())) > 2 or len(getattr(row, "shape", ())) > 1
        return not (self.positional or is_deep or (not width(self.X) and names_files(self.X)))

    @property
    def positions(self) -> Rows:
        """What a `Recipe` knows each row by, test rows too."""
        if not self.positional:
            return np.arange(len(self.y))
        return self.X if self.X_test is None else np.append(self.X, self.X_test)

    def numbers(self, rows: Rows) -> Rows:
        """What the user knows those rows by: their place in X, in the test X, or in the store."""
        return self.positions[rows] if self.positional else rows - self.n * (rows >= self.n)

    def by_position(self) -> Dataset:
        X, X_test = np.split(self.positions, [self.n])
        return replace(self, X=X, X_test=X_test if len(X_test) else None, positional=True)

    def inputs(self, rows: Rows) -> list[Any]:
        """X at those rows, in order: one piece for each stretch of training or of test rows."""
        if self.X_test is None:
            return [take(self.X, rows)]
        n = self.n
        pieces = np.split(rows, np.flatnonzero(np.diff(rows >= n)) + 1)
        return [take(self.X_test, p - n) if p[0] >= n else take(self.X, p) for p in pieces]

    def with_test_rows(self) -> Dataset:
        """As rows to train on, each of the usual weight and in a group of its own.

        They have none of the `fit_params` that go with rows, so those are left out.
        """
        if self.X_test is None:
            return self
        new, weights, groups = np.arange(len(self.y) - self.n), self.weights, self.groups
        return replace(
            self,
            X=stacked([self.X, self.X_test]),
            X_test=None,
            time=None,
            fit_params={k: v for k, v in self.fit_params.items() if not _is_per_row(v, self.n)},
            weights=None if weights is None else np.append(weights, 0 * new + weights.mean()),
            groups=None if groups is None else np.append(groups, groups.max() + 1 + new),
        )

    def inputs_at(self, rows: Rows) -> Any:
        """X at those rows, which are all training rows or all test rows."""
        return self.inputs(rows)[0]

    def targets(self, rows: Rows) -> NDArray[np.float64]:
        """`(rows, outputs)`, with classes one-hot."""
        if self.classes is None:
            return self.y[rows].reshape(len(rows), -1).astype(float)
        return (self.y[rows, None] == np.arange(len(self.classes))).astype(float)

    def params_for(self, rows: Rows) -> dict[str, Any]:
        """`fit_params`, with each one that has a value for every row cut to those rows."""
        return {
            name: take(value, rows) if _is_per_row(value, self.n) else value
            for name, value in self.fit_params.items()
        }


def _is_per_row(value: Any, n: int) -> bool:
    return (isinstance(value, (list, tuple)) or bool(getattr(value, "shape", ()))) and (
        count(value) == n
    )


def check_dataset(
    X: Any,
    y: Any,
    *,
    classes: bool,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    fit_params: Mapping[str, Any] | None = None,
    test: tuple[Any, Any] | None = None,
    least_rows: int = LEAST_ROWS,
    pairwise: bool = False,
) -> Dataset:
    """Check everything that has a value for each row, and put it in one form."""
    X = check_inputs(X)
    n = count(X)
    ys = {"y": check_length(dense(y), "y", n)}
    if n < least_rows:
        raise BiasvarError(
            f"There are only {n} rows. Measuring bias and variance needs at least {least_rows}."
        )
    if pairwise and width(X) != n:
        raise BiasvarError(
            f"The model takes a precomputed kernel or distances, but X is not a square matrix of "
            f"{n:,} by {n:,}. Give an array with a row and a column for each example."
        )
    X_test = None
    if test is not None:
        if not isinstance(test, (tuple, list)) or len(test) != 2:
            raise BiasvarError("test must be a pair: test=(X_test, y_test).")
        X_test = _check_test_inputs(test[0], X)
        ys["The test y"] = check_length(dense(test[1]), "The test y", count(X_test))
    if fit_params is not None and not isinstance(fit_params, Mapping):
        raise BiasvarError("fit_params must be a dict of keywords for the model's fit.")
    target: NDArray
    if multilabel := classes and has_several_labels(ys["y"]):
        target, labels = check_label_sets(ys), None
    else:
        target, labels = check_labels(ys) if classes else (check_values(ys), None)
    ranks, times = (None, None) if time is None else check_time(time, n)
    return Dataset(
        X=X,
        y=target,
        classes=labels,
        X_test=X_test,
        weights=None if sample_weight is None else check_weights(sample_weight, n),
        groups=None if groups is None else check_groups(groups, n),
        time=ranks,
        times=times,
        fit_params=dict(fit_params or {}),
        multilabel=multilabel,
        y_was_sparse=sparse.issparse(y),
        y_names=tuple(y.columns) if hasattr(y, "columns") else None,
        y_was_column=getattr(ys["y"], "shape", ())[1:] == (1,),
        y_header=y.iloc[:0].copy() if isinstance(y, (pd.Series, pd.DataFrame)) else None,
        anonymous=pairwise,
        pairwise=pairwise,
    )


def _check_test_inputs(X_test: Any, X: Any) -> Any:
    X_test = check_inputs(X_test, "The test X")
    if count(X_test) < 2:
        raise BiasvarError(f"The test set has {count(X_test)} rows. Give at least 2.")
    if isinstance(X, pd.DataFrame) and isinstance(X_test, pd.DataFrame):
        if absent := [str(c) for c in X.columns if c not in X_test.columns]:
            raise BiasvarError(f"The test X lacks the columns {', '.join(absent[:5])}. Add them.")
        return X_test if X_test.columns.equals(X.columns) else X_test[X.columns]
    ours, theirs = (getattr(part, "shape", ())[1:] for part in (X, X_test))
    if ours and theirs and ours != theirs:
        raise BiasvarError(
            f"Rows of the test X have shape {theirs}, but rows of X have shape {ours}. "
            "Give both the same columns."
        )
    return X_test
