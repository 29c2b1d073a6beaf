"""Models for rows that drift. Each is fitted on rows in time order, oldest first."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.arrays import Floats, Rows
from biasvar.data.dataset import Dataset
from biasvar.data.features import some
from biasvar.data.inputs import count, take
from biasvar.data.learner import Learner
from biasvar.errors import BiasvarError
from biasvar.models.adjusted import Adjusted
from biasvar.plans.fit import latest, new_seed

MOST_TREND_ROWS = 5_000  # train each of the two fits whose errors show a trend
LEAST_FACTOR = 0.05  # of a trend that multiplies


def _check_share(value: float, name: str) -> None:
    if not 0 < value <= 1:
        raise BiasvarError(f"{name} is {value!r}. Give a share of the rows, above 0 and up to 1.")


class _InOrder(Adjusted):
    needs = "Fit it on rows in time order, oldest first."
    """For a remedy's code."""


class Recent(_InOrder):
    """A model that is fitted on only the latest rows.

    Args:
        estimator: Anything that the studies take as a model.
        share: Of the rows.
        classes: Whether it predicts classes, for a model that doesn't say.
        random_state: Seeds the model.
    """

    def __init__(
        self,
        estimator: Any,
        share: float = 0.5,
        *,
        classes: bool | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.share = share
        self.classes = classes
        self.random_state = random_state

    def _members(self, data: Dataset, rng: np.random.Generator) -> Iterable[tuple[Learner, Rows]]:
        _check_share(self.share, "share")
        return [(Learner(self.estimator), latest(np.arange(data.n), self.share))]


class Fading(_InOrder):
    """A model that is fitted with weights that fade with a row's age.

    Args:
        estimator: Anything that the studies take as a model, and that takes `sample_weight`.
        half_life: The share of the rows over which the weight halves.
        classes: Whether it predicts classes, for a model that doesn't say.
        random_state: Seeds the model.
    """

    def __init__(
        self,
        estimator: Any,
        half_life: float = 0.2,
        *,
        classes: bool | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.half_life = half_life
        self.classes = classes
        self.random_state = random_state

    def _prepared(self, data: Dataset, rng: np.random.Generator) -> Dataset:
        _check_share(self.half_life, "half_life")
        if not Learner(self.estimator).weight_keyword:
            raise BiasvarError("Fading needs a model that takes sample_weight. Use Recent instead.")
        weights = 0.5 ** (np.linspace(1, 0, data.n) / self.half_life)
        weights /= weights.mean()
        return replace(data, weights=weights if data.weights is None else weights * data.weights)


class Timed(_InOrder):
    """A model that gets each row's place in time, from 0 to 1, as a last column. New rows have 1.

    Args:
        estimator: Anything that the studies take as a model, on an array or a pandas frame.
        classes: Whether it predicts classes, for a model that doesn't say.
        random_state: Seeds the model.
    """

    def __init__(
        self, estimator: Any, *, classes: bool | None = None, random_state: Any = None
    ) -> None:
        self.estimator = estimator
        self.classes = classes
        self.random_state = random_state

    def _prepared(self, data: Dataset, rng: np.random.Generator) -> Dataset:
        return replace(data, X=_with_column(data.X, np.linspace(0, 1, data.n)))

    def _combined(self, X: Any, output: str) -> NDArray:
        return super()._combined(_with_column(X, np.ones(count(X))), output)


def _with_column(X: Any, column: Floats) -> Any:
    if not isinstance(X, pd.DataFrame):
        return np.column_stack([X, column])
    name = "place_in_time" if isinstance(X.columns[0], str) else X.shape[1]
    return pd.concat([X, pd.DataFrame({name: column}, index=X.index)], axis=1)


class Trend(_InOrder):
    """A regressor that is fitted to what a trend in time leaves, and adds the trend back.

    The trend is that of the model's errors on rows it didn't see, so that a season or an input
    which happens to rise with time is not taken for one.

    Args:
        estimator: Anything that the studies take as a regressor.
        column: The name or position of the column of X that holds the time. Without one, time is
            a row's place in the order.
        ahead: Without a column: how far new rows lie past the last, as a share of the history.
        pieces: The trend is straight in so many pieces, and goes on with its overall slope.
        multiply: Whether it is a factor, as growth often is.
        hide: Whether the model itself sees a constant in place of that column.
        random_state: Seeds the model.
    """

    classes = False

    def __init__(
        self,
        estimator: Any,
        column: Any = None,
        *,
        ahead: float = 0.0,
        pieces: int = 1,
        multiply: bool = False,
        hide: bool = True,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.column = column
        self.ahead = ahead
        self.pieces = pieces
        self.multiply = multiply
        self.hide = hide
        self.random_state = random_state

    def _prepared(self, data: Dataset, rng: np.random.Generator) -> Dataset:
        times = np.linspace(0, 1, data.n)
        if self.column is not None:
            self.first_, self.last_ = (column := self._column(data.X)).min(), column.max()
            times = self._times(data.X)
        blind, y = replace(data, X=self._hidden(data.X)), data.targets(np.arange(data.n))
        guesses, halves = np.empty_like(y), rng.permutation(data.n) % 2
        for half in (0, 1):
            train, test = np.flatnonzero(halves != half), np.flatnonzero(halves == half)
            train = some(train, MOST_TREND_ROWS, rng)
            fitted = Learner(self.estimator).fit_rows(blind, train, new_seed(rng))
            guesses[test] = fitted.predict(take(blind.X, test), "values")

        knots = np.linspace(0, 1, self.pieces + 1)
        basis = np.column_stack([np.interp(times, knots, one) for one in np.eye(len(knots))])
        if self.multiply:
            each = zip(guesses.T, y.T, strict=True)
            self.levels_ = np.column_stack(
                [np.linalg.lstsq(basis * g[:, None], t)[0] for g, t in each]
            )
        else:
            self.levels_ = np.linalg.lstsq(basis, y - guesses)[0]
        self.slope_ = np.polyfit(knots, self.levels_, 1)[0]
        rest = y / self._trend(times) if self.multiply else y - self._trend(times) + self._last()
        return replace(blind if self.hide else data, y=rest.reshape(data.y.shape))

    def _last(self) -> Floats:
        """The level that is left in y: the highest, so that counts stay positive more often."""
        return self.levels_.max(axis=0)

    def _trend(self, times: Floats) -> Floats:
        knots = np.linspace(0, 1, len(self.levels_))
        inside = np.column_stack([np.interp(times, knots, levels) for levels in self.levels_.T])
        trend = inside + np.maximum(times - 1, 0)[:, None] * self.slope_
        return np.maximum(trend, LEAST_FACTOR) if self.multiply else trend

    def _column(self, X: Any) -> pd.Series:
        return X[self.column] if isinstance(X, pd.DataFrame) else pd.Series(X[:, self.column])

    def _times(self, X: Any) -> Floats:
        if self.column is None:
            return np.full(count(X), 1 + self.ahead)
        if self.last_ == self.first_:
            return np.ones(count(X))
        times = (self._column(X) - self.first_) / (self.last_ - self.first_)
        return times.to_numpy(float, na_value=1)

    def _hidden(self, X: Any) -> Any:
        if self.column is None:
            return X
        X = X.copy()
        (X.loc if isinstance(X, pd.DataFrame) else X)[:, self.column] = self.last_
        return X

    def _combined(self, X: Any, output: str) -> NDArray:
        X = X if isinstance(X, pd.DataFrame) or self.column is None else np.asarray(X)
        rest = super()._combined(self._hidden(X) if self.hide else X, output)
        trend = self._trend(self._times(X))
        return rest * trend if self.multiply else rest + trend - self._last()
