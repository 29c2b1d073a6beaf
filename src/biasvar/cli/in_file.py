"""A result in the terms of the command that made it: its file's lines, spare rows and models."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from biasvar.cli.model_code import standing_alone
from biasvar.cli.problem import Problem
from biasvar.models.code import Written
from biasvar.results.base import Result
from biasvar.results.decomposition import Decomposition
from biasvar.results.diagnosis import Diagnosis, Remedy


def of_file(result: Any, problem: Problem, model: Written, ideas: Mapping[str, Written]) -> Result:
    result = replace(result, run=replace(result.run, **problem.run))
    if isinstance(result, Decomposition):
        return _renumbered(result, problem)
    if not isinstance(result, Diagnosis):
        return result
    doubt = result.label_doubt
    doubt = None if doubt is None else doubt.set_axis(problem.X.index.rename("row"))
    terms = _renumbered(result.decomposition, problem)
    result = replace(result, decomposition=terms, label_doubt=doubt)
    return with_models(_each(result, partial(_with_spare_rows, result)), model, ideas)


def with_models(result: Diagnosis, model: Written, ideas: Mapping[str, Written]) -> Diagnosis:
    return _each(result, partial(standing_alone, model=model, ideas=ideas))


def _each(result: Diagnosis, change: Callable[[Remedy], Remedy]) -> Diagnosis:
    remedies, tried = (tuple(map(change, some)) for some in (result.remedies, result.tried))
    return replace(result, remedies=remedies, tried=tried)


def _renumbered(terms: Decomposition, problem: Problem) -> Decomposition:
    """As in the file, where some rows were dropped or sampled."""
    rows: pd.Index = problem.positions[terms.rows.index].rename("row")
    terms = replace(terms, rows=terms.rows.set_axis(rows), row_names=None)
    names = problem.names.loc[rows].set_axis(rows)
    if "id" in names:  # which the user may have dropped so that no output has them all
        names["id"] = names["id"].astype(object).where(rows.isin(terms.worst_rows().index), None)
    return replace(terms, row_names=names)


def _with_spare_rows(result: Diagnosis, remedy: Remedy) -> Remedy:
    """Rows that the file has need not be collected."""
    run, curve = result.run, result.curve
    if remedy.kind != "more_data" or not run.spare_rows:
        return remedy
    whole, times = run.rows + run.spare_rows, remedy.n_train / curve.n_train
    if whole >= times * run.rows:
        words = (
            f"Use four times the rows, of the file's {whole:,} (--rows {round(times * run.rows)})"
        )
        return replace(remedy, description=words)
    size = round(curve.n_train * whole / run.rows)
    now, then, far = (curve.forecast(n).value for n in (curve.n_train, size, remedy.n_train))
    part = (now - then) / (now - far) if now > far else 0.0
    gain, share = remedy.gain.scaled(part), remedy.share.scaled(part)
    words = f"Use all {whole:,} rows of the file (without --rows)"
    return replace(remedy, description=words, gain=gain, share=share, n_train=size)
