"""The commands for runs that are trained elsewhere."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import biasvar as bv
from biasvar.cli import options
from biasvar.cli.commands import NONE, Loss, Noise, Score, one_target
from biasvar.cli.options import STUDY, Data, Judging, Output, Running, Seed, TablePath
from biasvar.cli.request import Request
from biasvar.cli.sources import UsersCode, file_of
from biasvar.errors import BiasvarError
from biasvar.results.base import Result


def plan(
    table: TablePath,
    /,
    *,
    out: Annotated[Path, Parameter(group=STUDY)],
    runs: Annotated[int, Parameter(group=STUDY)] = 6,
    seed: Annotated[Seed, Parameter(group=STUDY)] = 0,
    data: Data,
    output: Output = options.NO_FILES,
) -> Request:
    """Write which rows each of a few runs trains on and predicts, to train them anywhere.

    Args:
        out: A new folder for the plan.
        runs: How many trainings, 6 at the least.
        seed: The same seed gives the same runs.
    """
    return Request(partial(_planned, table, data, runs, seed, out), output, [table, out])


def collect(
    folder: Path,
    /,
    *,
    target_loss: Loss = None,
    target_score: Score = None,
    noise: Noise = None,
    judging: Judging = options.ANY_JUDGING,
    output: Output = options.NO_FILES,
) -> Request:
    """Diagnose a model from the predictions that its planned runs saved.

    Args:
        folder: The one that `biasvar plan` made.
        target_loss: The loss that would be good enough.
        target_score: With --scoring, the same as a score, such as an AUC of 0.9.
    """
    wanted = one_target(target_loss, target_score) | {
        "noise": "estimate" if noise is None else noise
    }
    inputs = [folder / "plan.npz", file_of(judging.scoring or "")]
    return Request(
        partial(_collected, folder, judging, wanted),
        output,
        inputs,
        (target_loss, target_score) != NONE,
    )


def _planned(table: Path, data: Data, runs: int, seed: int, folder: Path) -> Result:
    from biasvar.cli.problem import load_problem
    from biasvar.studies.plan_folder import check_new

    check_new(folder)
    if data.test:
        raise BiasvarError("A plan numbers the rows of one table. Leave --test out.")
    problem = load_problem(table, data, Running(seed=seed), needs_features=False)
    keywords = problem.keywords | {"seed": seed, "positions": problem.positions.to_numpy()}
    if data.task == "regression":
        keywords["loss"] = "squared"
    result = bv.plan(problem.y, runs=runs, **keywords)
    counted = f"Rows are counted from 0 in {table.name}, without its header and any empty lines."
    run = replace(result.run, source=table.name)
    result = replace(result, run=run, notes=(*problem.notes[1:], counted, *result.notes))
    result.write(folder)
    return result


def _collected(folder: Path, judging: Judging, wanted: dict[str, Any]) -> Result:
    import pandas as pd

    from biasvar.cli.scoring import Scoring
    from biasvar.cli.studies import with_notes
    from biasvar.studies.plan_folder import plan_in

    planned = plan_in(folder)
    with UsersCode() as code:
        y = planned.inputs["y"]
        labels = pd.Series(y) if planned.run.classes and y.ndim == 1 else None
        scoring, notes = Scoring.of(judging, code).on(labels)
        loss = None if judging.loss == "auto" else judging.loss
        result = planned.diagnose(folder, loss=loss, scoring=scoring, **wanted)
    run = replace(result.run, source=planned.run.source, target=planned.run.target)
    return with_notes(replace(result, run=run), notes)
