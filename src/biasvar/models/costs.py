"""Foresee a change that would cost far more than the user's model, before any of that is paid.

A higher degree of `PolynomialFeatures` is refused before its columns are built, if they would be
over five times as many as the user's and fill more than 200 MB.

Features that are added in front of a linear model are raced on at most 60,000 rows. There, 350
columns add a variance of 0.6% of the loss, by which the gain is then understated.
"""

from __future__ import annotations

from typing import Any, Self

from scipy import sparse
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

from biasvar.data.libraries import parts, unfitted_copy
from biasvar.data.libraries.scikit_learn import grids_of
from biasvar.models.features import AddedFeatures
from biasvar.plans.fit import TooCostly

MOST_GROWTH = 5  # times the columns of the user's own model
EXPANDED_ROWS = 60_000
FREE_CELLS = 25_000_000  # 200 MB: a smaller table may grow by any factor


class _BoundedPolynomial(PolynomialFeatures):
    """It learns the width of its input only as it is fitted, behind any steps or in any search."""

    def __init__(
        self,
        degree: Any = 2,
        *,
        interaction_only: bool = False,
        include_bias: bool = True,
        order: str = "C",
        users_degree: int = 1,
    ) -> None:
        super().__init__(
            degree, interaction_only=interaction_only, include_bias=include_bias, order=order
        )
        self.users_degree = users_degree

    def fit(self, X: Any, y: Any = None) -> Self:
        columns = super().fit(X, y).n_output_features_
        users = PolynomialFeatures(self.users_degree, interaction_only=self.interaction_only)
        if sparse.issparse(X):  # only products of stored values are stored
            rows, density = X.shape[0], X.nnz / X.shape[0] / X.shape[1]
            cells = columns * (1 + rows * density ** _highest(self.degree))
        else:
            cells = columns * len(X)
        if cells > FREE_CELLS and columns > MOST_GROWTH * users.fit(X).n_output_features_:
            raise TooCostly(
                f"It would cost many times what your model does: {columns:,} columns in place of "
                f"{users.n_output_features_:,}"
            )
        return self


def bounded(changed: Any, users: Any) -> Any:
    """The changed model to measure: it raises `TooCostly` rather than build far more columns."""
    if _degrees(changed) == (before := _degrees(users)):
        return changed
    model = unfitted_copy(changed)
    for step, degree in zip(_polynomials(model), before, strict=False):
        step.__class__, step.users_degree = _BoundedPolynomial, degree  # in place, wherever it lies
    return model


def most_rows(changed: Any, users: Any) -> int | None:
    """To train the changed model on, if it has a limit."""
    expanding = (AddedFeatures, PolynomialFeatures, SplineTransformer)
    now, before = (any(isinstance(p, expanding) for p in parts(one)) for one in (changed, users))
    return EXPANDED_ROWS if now and not before else None


def _polynomials(model: Any) -> list[PolynomialFeatures]:
    return [part for part in parts(model) if type(part) is PolynomialFeatures]


def _degrees(model: Any) -> list[int]:
    """The highest of each polynomial step, which a search may set."""
    searched = [
        degree
        for part in parts(model)
        for grid in grids_of(part)
        for name, values in grid.items()
        if name.endswith("degree") and not hasattr(values, "rvs")
        for degree in values
    ]
    return [max(map(_highest, searched or [step.degree])) for step in _polynomials(model)]


def _highest(degree: Any) -> int:
    return int(max(degree) if isinstance(degree, (list, tuple)) else degree)
