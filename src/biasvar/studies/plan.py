"""Plan runs that the user trains anywhere: the very fits that a study would make."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from biasvar.data.learner import Learner
from biasvar.data.recipe import Recipe
from biasvar.errors import BiasvarError
from biasvar.plans import ring
from biasvar.plans.split import Evaluation
from biasvar.results.plan import Plan, PlannedRun
from biasvar.stats.layout import Role
from biasvar.studies.measure import MOST_FITS, Budget, stages
from biasvar.studies.options import check_count
from biasvar.studies.table import LEAST_FITS, TableStudy

NOT_PLANNED = ("fits", "budget", "max_time", "fit_params", "cache")
MODEL, SPANS = "your runs", ("horizon", "gap")


def plan(y: Any, *, runs: int = 6, positions: Any = None, **common: Any) -> Plan:
    """Say which rows each of a few runs trains on and predicts, to train them anywhere.

    Args:
        y: The targets.
        runs: How many trainings, 6 at the least. Variants come on top.
        positions: Where the rows of y are in your own data. By default 0, 1, 2 and so on.
        **common: See `Options`. `groups`, `time`, `cv` and `test` shape the runs.
    """
    runs = check_count(runs, "runs", LEAST_FITS, MOST_FITS)
    if wrong := [name for name in NOT_PLANNED if common.get(name) is not None]:
        raise BiasvarError(f"A plan trains nothing, so leave {wrong[0]} out. Its size is runs=.")
    study, rungs = planned(positions, y, {**common, "fits": runs})
    each = tuple(runs_of(study, rungs))
    criterion = {name: common[name] for name in ("loss", "scoring") if common.get(name) is not None}
    named = {name: value for name, value in criterion.items() if isinstance(value, str)}
    fewer = f"These folds take {len(each)} runs; more would need another whole set of them."
    options = {name: text for name, text in study.typed.items() if name != "fits"}
    return Plan(
        run=replace(study.run(""), options={"runs": str(runs)} | options, trainings=None, leaks=()),
        warnings=tuple(study.warnings),
        notes=(fewer,) * (len(each) < runs),
        runs=each,
        inputs=_inputs(study) | named | {"fits": runs},
        criterion=criterion,
    )


def planned(
    positions: Any, y: Any, common: Mapping[str, Any]
) -> tuple[TableStudy, list[ring.Rung]]:
    """A study that can train nothing, and all the fits that its cap allows."""
    quiet = {**common, "progress": False, "n_jobs": 1}
    study = TableStudy("plan", [elsewhere()], positions, y, quiet)
    study.engine.allowance.limit(0)
    budget = Budget(study)
    rungs = [rung for stage in stages(study, budget=budget) for rung in stage]
    if not study.split.is_whole:
        rungs += ring.again(study.split, rungs[:3], budget.left, study.rng)
    return study, rungs


def elsewhere() -> Learner:
    """Stands for a training of the user's own, and is never called."""
    return Learner(Recipe(lambda rows, seed: None))


def runs_of(study: TableStudy, rungs: Sequence[ring.Rung]) -> list[PlannedRun]:
    at = study.data.positions
    return [
        PlannedRun(
            train=at[fit.train],
            predict=at[fit.predict[fit.order]],
            seed=fit.seed,
            takes_variants=rung is rungs[0] and rung.layout.role is Role.LARGE,
        )
        for rung in rungs
        for fit in rung.fits
    ]


def _inputs(study: TableStudy) -> dict[str, Any]:
    """In forms that a file holds, and from which the same runs follow."""
    data, options, split = study.data, study.options, study.split
    y = data.y if data.classes is None else np.array(data.classes[data.y].tolist())
    inputs = {"positions": data.X, "y": y[: data.n], "seed": int(options.seed)}
    inputs |= {"groups": data.groups, "sample_weight": data.weights}
    if data.times is not None:
        inputs["time"] = pd.Series(data.times[data.time])
    if data.X_test is not None:
        inputs["test"] = data.X_test, y[data.n :]
    if split.evaluation is Evaluation.FOLDS:
        inputs["cv"] = [(fold.train, fold.test) for fold in split.folds]
    for name in SPANS:
        if isinstance(span := getattr(options, name), pd.DateOffset):
            raise BiasvarError(
                f"A plan can't hold {name}={span}. Give it as text, such as '3 months'."
            )
        inputs[name] = pd.Series([span]) if isinstance(span, (timedelta, np.timedelta64)) else span
    return {name: value for name, value in inputs.items() if value is not None}
