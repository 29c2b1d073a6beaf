"""The terms along one parameter."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from biasvar.arrays import Floats
from biasvar.data.learner import Learner
from biasvar.data.libraries import parts
from biasvar.data.limits import MOST_SWEEP_VALUES
from biasvar.data.settings import bad_setting
from biasvar.data.worlds import World
from biasvar.errors import BiasvarError
from biasvar.models.parameters import resolve, with_parameters
from biasvar.plans.extent import Extent
from biasvar.results.comparison import Sweep
from biasvar.stats.paired import CLOSE_ENOUGH
from biasvar.studies.side_by_side import SideBySide, on_table, on_world
from biasvar.studies.table import TableStudy
from biasvar.studies.world import WorldStudy, check_source

LEAST_RISE = 0.02  # of the loss; less is not worth calling overfitting
LEAST_DESCENT = 0.1  # from a peak, for a second descent


def sweep(
    model: Any,
    param: str,
    values: Iterable[Any],
    X: Any = None,
    y: Any = None,
    *,
    world: World | None = None,
    n: int | None = None,
    **common: Any,
) -> Sweep:
    """Decompose the model at each value of one parameter, on the same training sets.

    Args:
        model: As for `decompose`.
        param: The parameter's name. Inside a pipeline, the last part of the name is enough.
        values: Numbers, or anything else that the parameter takes.
        X: The inputs, unless a world is given.
        y: The targets, unless a world is given.
        world: A `World` to draw training sets from, as in `simulate`.
        n: With a world, the rows in each training set.
        **common: See `Options`.
    """
    check_source(X, y, world, n)
    base, values = Learner(model), _check_values(values)
    name = resolve(base.template, param)
    learners = [
        Learner(partial(_made, base.factory, name, value))
        if base.factory and not hasattr(base.template, "get_params")
        else Learner(_checked(with_parameters(base.template, {name: value})))
        for value in values
    ]
    study = (
        TableStudy("sweep", learners, X, y, common, extent=Extent.SHAPE)
        if world is None
        else WorldStudy("sweep", learners, world, n, common)
    )
    with study:
        side = (
            on_table(study, learners)
            if isinstance(study, TableStudy)
            else on_world(study, learners)
        )
    order = _simplest_first(side, values)
    is_brief = isinstance(study, TableStudy) and study.is_brief
    best = _simplest_tie(side, order, CLOSE_ENOUGH / 2 if is_brief else 1.0)
    overfit, descends = _shape(side, order, best)
    return Sweep(
        run=study.run(base),
        **side.remarks,
        param=param,
        read_as=None if _own_name(name) == _own_name(param) else _own_name(name),
        values=values,
        decompositions=tuple(side.decompositions),
        best=values[best],
        best_index=best,
        overfit_index=overfit,
        descends_again=descends,
        table=sweep_table(side, values, best),
    )


def _own_name(name: str) -> str:
    return name.rpartition("__")[2]


def _made(factory: Any, name: str, value: Any) -> Any:
    return with_parameters(factory(), {name: value})


def _checked(model: Any) -> Any:
    """Refuse a value that scikit-learn would, before any other value has been fitted."""
    for part in parts(model):
        if complaint := bad_setting(part):
            raise BiasvarError(f"{complaint} Change the values.")
    return model


def _check_values(values: Any) -> tuple[Any, ...]:
    is_list = isinstance(values, Iterable) and not isinstance(values, (str, dict))
    given = tuple(islice(values, MOST_SWEEP_VALUES + 1)) if is_list else ()
    if not 0 < len(given) <= MOST_SWEEP_VALUES:
        raise BiasvarError(f"values must be a list of 1 to {MOST_SWEEP_VALUES:,} values to try.")
    return tuple(value.item() if isinstance(value, np.generic) else value for value in given)


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(isinstance(v, Real) and not isinstance(v, bool) for v in values)


def sweep_table(side: SideBySide, values: Sequence[Any], best: int) -> pd.DataFrame:
    labels = [f"{v:.4g}" if isinstance(v, float) else re.sub(r"\s+", " ", str(v)) for v in values]
    table = side.table(labels, best)
    table.insert(1, "value", np.array(values, dtype=float) if _are_numbers(values) else np.nan)
    return table


def _term(side: SideBySide, name: str) -> Floats:
    return np.array([getattr(one, name).value for one in side.decompositions])


def _simplest_first(side: SideBySide, values: Sequence[Any]) -> list[int]:
    """The values' positions. A simpler model has a higher train loss, or else less variance."""
    train = _term(side, "train_loss")
    spread = np.array([one.spread.low for one in side.decompositions])  # failed fits leave it open
    stiffness = train if np.ptp(train) > 1e-6 * _term(side, "loss").min() else -spread
    if not _are_numbers([v for v in values if v is not None]):
        return np.argsort(-stiffness, kind="stable").tolist()
    order = np.argsort([np.inf if v is None else v for v in values], kind="stable")  # no limit
    return (order[::-1] if stiffness[order[0]] < stiffness[order[-1]] else order).tolist()


def _simplest_tie(side: SideBySide, order: Sequence[int], most: float) -> int:
    """The first within a standard error of the lowest loss: that of the difference, and its own.

    It is also within the share `most` of it, since errors are large where few rows were tested.
    """
    lowest = side.decompositions[side.best].loss

    def is_tied(i: int) -> bool:
        error = min(side.paired.margin(i, side.best), lowest.value - lowest.low) / 2
        slack = np.clip(error, 1e-9 * lowest.value, most * lowest.value)
        return bool(side.decompositions[i].loss.value - lowest.value <= slack)

    return next(filter(is_tied, order))


def _shape(side: SideBySide, order: Sequence[int], best: int) -> tuple[int | None, bool]:
    """Where overfitting starts, and whether the loss falls again beyond its peak.

    It starts beyond the best value, unless the variance peaks on the way there.
    """
    loss, train, variance = (_term(side, name) for name in ("loss", "train_loss", "variance"))

    def above(i: int, j: int, rise: float) -> bool:
        return loss[i] > (1 + rise) * loss[j] and side.difference(i, j).low > 0

    for place, i in enumerate(order[1:], 1):
        stiffer = min(order[:place], key=loss.__getitem__)
        if train[i] <= train[stiffer] + 1e-6 * loss.min() and above(i, stiffer, LEAST_RISE):
            is_past_best = best in order[:place]
            peak = max(
                order[place : None if is_past_best else order.index(best) + 1], key=loss.__getitem__
            )
            lowest = min(order[order.index(peak) :], key=loss.__getitem__)
            of_variance = variance[peak] - variance[lowest] > (loss[peak] - loss[lowest]) / 2
            descends = bool(of_variance and above(peak, lowest, LEAST_DESCENT))
            if descends or is_past_best:
                return i, descends
    return None, False
