"""Make the one library call that a command stands for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

import biasvar as bv
from biasvar.cli.in_file import of_file, with_models
from biasvar.cli.models import Choice
from biasvar.cli.options import Model, OnTable, Running
from biasvar.cli.problem import load_problem
from biasvar.cli.scoring import Scoring
from biasvar.cli.sources import UsersCode, failing_as, is_source
from biasvar.data.tables.names import find
from biasvar.data.worlds import WORLDS, World
from biasvar.errors import BiasvarError
from biasvar.models.code import call
from biasvar.results.base import Result

CONNECT_SECONDS = 10
WORKER_SECONDS = 60
AS_GIVEN = ("loss", "fits", "budget", "max_time", "seed", "cache")


def on_table(
    study: Callable[..., Result],
    path: Path,
    given: OnTable,
    specs: Sequence[str],
    ideas: Sequence[str] = (),
) -> Result:
    """`study(*models, X=X, y=y, **common)`, with one model for each of `specs`.

    Those of `ideas` come last, and get nothing from `--set`.
    """
    with UsersCode() as code:
        choices = [Choice(spec, given.model.settings, code) for spec in specs]
        others = [Choice(spec, (), code) for spec in ideas]
        running, tasks = given.running, [choice.task for choice in choices]
        metric = Scoring.of(running, code)
        problem = load_problem(path, given, running, tasks, metric.given)
        scoring, notes = metric.on(problem.y if problem.classes else None)
        models = [
            choice.build(problem.X, problem.y, classes=problem.classes)
            for choice in (*choices, *others)
        ]
        # A plain class with fit and predict doesn't say which task it is for, so the loss must.
        is_plain = any(choice.own is not None and not choice.task for choice in choices)
        if is_plain and running.loss == "auto" and scoring is None:
            running = replace(running, loss="zero_one" if problem.classes else "squared")
        with common(running, scoring) as keywords:
            result = study(
                *(one.value for one in models),
                X=problem.X,
                y=problem.y,
                **problem.keywords,
                **keywords,
            )
    task, *rest = problem.notes
    if (result.run.classes is not None) != problem.classes:
        kind = "quantities" if problem.classes else "classes"
        task = f"The target is taken as {kind}, going by the scorer and the model's predictions."
    result = of_file(
        _named(result, choices), problem, models[0], dict(zip(ideas, models[1:], strict=False))
    )
    result = result.with_features(problem.tested) if given.output.show_features else result
    return with_notes(result, [task, *notes, *rest])


def on_world(study: Callable[..., Result], name: str, model: Model, running: Running) -> Result:
    """`study(model, world=world, **common)`."""
    with UsersCode() as code:
        world = _world(name, code)
        with failing_as(name):
            X, _ = world.sample(2, 0)
        choice = Choice(model.model, model.settings, code)
        estimator = choice.build(X, classes=world.has_classes).value
        labels = pd.Series(range(world.truth(X).shape[1])) if world.has_classes else None
        scoring, notes = Scoring.of(running, code).on(labels)
        with common(running, scoring) as keywords:
            return with_notes(_named(study(estimator, world=world, **keywords), [choice]), notes)


def _world(name: str, code: UsersCode) -> World:
    if not is_source(name):
        return WORLDS[find(name, list(WORLDS), what="world", within="biasvar")]()
    world = code.load(name)
    if callable(world):
        with failing_as(name):
            world = world()
    if not isinstance(world, World):
        raise BiasvarError(
            f"{name} is a {type(world).__name__}. Give a biasvar.World, or a function for one."
        )
    return world


def demo() -> Result:
    from sklearn.datasets import load_diabetes
    from sklearn.tree import DecisionTreeRegressor

    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    tree = call(DecisionTreeRegressor)
    return with_notes(
        with_models(bv.diagnose(tree.value, X, y.rename("progression")), tree, {}),
        [
            f"A full decision tree, predicting how diabetes progresses in {len(y)} patients "
            "(scikit-learn's diabetes data).",
            "Try your own table with: biasvar diagnose TABLE --target COLUMN",
        ],
    )


def _named(result: Result, choices: Sequence[Choice]) -> Result:
    """The result with its models as they were typed, not as the pipelines that they became."""
    return replace(result, run=replace(result.run, model=", ".join(c.label for c in choices)))


def with_notes(result: Result, notes: Sequence[str]) -> Result:
    return replace(result, notes=(*notes, *result.notes))


@contextmanager
def common(running: Running, scoring: Any = None) -> Iterator[dict[str, Any]]:
    """The keywords that every study takes. Inside, fits go to the cluster if one is named."""
    keywords = {name: getattr(running, name) for name in AS_GIVEN}
    keywords |= {"scoring": scoring, "n_jobs": running.jobs, "shortcuts": not running.no_shortcuts}
    if running.scheduler is None:
        yield keywords
        return
    try:
        from distributed import Client
    except ImportError:
        raise BiasvarError(
            "--scheduler needs Dask. Install the extra: pip install 'biasvar[dask]'."
        ) from None
    try:
        client = Client(running.scheduler, timeout=CONNECT_SECONDS)
    except (OSError, ValueError, RuntimeError) as error:
        raise BiasvarError(
            f"No Dask scheduler answers at {running.scheduler!r} ({error}). Start one with "
            "`dask scheduler`, and give the address that it prints."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise BiasvarError(
                f"The scheduler has no workers. Start some with `dask worker {running.scheduler}`."
            ) from None
        with joblib.parallel_config("dask"):
            yield keywords
