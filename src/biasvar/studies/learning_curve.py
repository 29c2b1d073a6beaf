"""The terms against the number of training rows."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from biasvar.data.learner import Learner
from biasvar.errors import BiasvarError
from biasvar.plans import ring
from biasvar.plans.extent import Extent
from biasvar.results.curve import LearningCurve
from biasvar.studies.build import curve
from biasvar.studies.history import SHARES, measure_history, shares_to_try
from biasvar.studies.measure import MOST_FITS, measure
from biasvar.studies.question import Question
from biasvar.studies.remarks import brief_note
from biasvar.studies.table import FOLD_FITS, TableStudy

MOST_SIZES = 100


def learning_curve(
    model: Any,
    X: Any,
    y: Any,
    *,
    sizes: Iterable[float] | None = None,
    target_loss: float | None = None,
    target_score: float | None = None,
    **common: Any,
) -> LearningCurve:
    """Train loss, test loss, variance and bias plus noise against rows, with a forecast.

    Args:
        model: As for `decompose`.
        X: As for `decompose`.
        y: The targets.
        sizes: Numbers of rows, or shares of them up to 1. By default 10%, 20%, 40%, 80% and all.
        target_loss: A loss that is good enough. The result says how many rows it needs.
        target_score: With a scorer, the same as a score.
        **common: See `Options`.
    """
    learner, question = (
        Learner(model),
        Question.of(target_loss=target_loss, target_score=target_score),
    )
    sizes = list(sizes) if isinstance(sizes, Iterable) else sizes
    each = FOLD_FITS + 2 * len(sizes) if isinstance(sizes, list) else FOLD_FITS
    with TableStudy(
        "learning_curve", [learner], X, y, common, fold_fits=each, extent=Extent.CURVE
    ) as study:
        question.note_in(study)
        n, pool, cap = study.split.n_train, study.split.size, study.most_fits
        rows = [] if sizes is None else _rows(sizes, n, pool, study.split.n_units)
        wanted = [m for m in rows if m < n]
        if (
            sizes is None
            and pool >= 100
            and not (learner.takes_positions and cap == np.inf)
            and study.split.n_units >= 10
            and cap >= max(20, 9 * len(study.split.folds))
        ):
            wanted = [round(pool / 10)]
        if rows:
            study.typed["sizes"] = repr(rows)
        extra = [ring.one_size(study.split, m, study.rng) for m in wanted]
        needed = study.least_fits + sum(len(rung.fits) for rung in extra)
        study.require(needed, "these sizes need {} fits", " Raise it, or give fewer sizes.")
        [measured] = measure(study, [learner], extra)
        if study.is_brief:
            study.notes.append(brief_note(len(study.split.scored), max(MOST_FITS, 20 * len(rows))))
        left = cap - max(measured.fits, study.engine.allowance.spent)
        shares = shares_to_try(study)[: int(min(left / len(study.split.folds), len(SHARES)))]
        history = measure_history(study, measured, shares)
        return curve(study, measured, history, rows, target_loss=question.loss_wanted(study))


def _rows(sizes: Any, n: int, pool: int, units: int) -> list[int]:
    given: list[Any] = list(sizes) if isinstance(sizes, Iterable) else []
    if not 0 < len(given) <= MOST_SIZES or not all(
        isinstance(s, Real) and float(s) > 0 for s in given
    ):
        raise BiasvarError(
            f"sizes is {sizes!r:.60}. Give a list of 1 to {MOST_SIZES} numbers of rows, or shares."
        )
    rows = sorted({round(size * n if size <= 1 else size) for size in given})
    least, most = max(2, -(-pool // units)), min(int(0.98 * pool), pool - -(-pool // units))
    for m in rows:
        if m != n and not least <= m <= most:
            raise BiasvarError(
                f"A size of {m:,} rows can't be measured here. Give sizes from {least:,} to "
                f"{most:,}, or {n:,} for all; for more, use forecast(n) on the result."
            )
    return rows
