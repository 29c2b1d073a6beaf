"""Variance against the number of members in a bag."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Floats
from biasvar.data.learner import Learner
from biasvar.plans.ring import fits_per_member
from biasvar.results.comparison import BaggingCurve
from biasvar.results.decomposition import Decomposition
from biasvar.stats.draws import summarize
from biasvar.stats.paired import Paired
from biasvar.stats.terms import Terms
from biasvar.studies import build
from biasvar.studies.bag import bag_members
from biasvar.studies.measure import measure
from biasvar.studies.options import check_count
from biasvar.studies.side_by_side import SideBySide
from biasvar.studies.sweep import sweep_table
from biasvar.studies.table import FOLD_FITS, TableStudy

MOST_MEMBERS = 1_000
LEAST_FITTED = 8  # so that even a curve of small bags has several of each size to average


def bagging_curve(
    model: Any, X: Any, y: Any, *, members: Iterable[int] = (1, 2, 4, 8, 16, 32), **common: Any
) -> BaggingCurve:
    """Decompose bags of the model, as `biasvar.models.Bagged` builds them, at several sizes K.

    Members that each vary by σ² would give a bag σ²/K if they were independent. They share one
    table, so they correlate by ρ, and the bag's variance is ρσ² + (1 - ρ)σ²/K.

    Args:
        model: As for `decompose`.
        X: As for `decompose`.
        y: The targets.
        members: The sizes of bag.
        **common: See `Options`.
    """
    given = list(members) if isinstance(members, Iterable) else [members]
    sizes = tuple(check_count(k, "A number of members", 1, MOST_MEMBERS) for k in given or [0])
    learner = Learner(model)
    fitted = max(*sizes, LEAST_FITTED)
    each = fitted + FOLD_FITS
    with TableStudy("bagging_curve", [learner], X, y, common, fold_fits=each) as study:
        spent = fitted * fits_per_member(study.split)
        study.require(
            spent + study.least_fits, "these bags need {} fits", " Raise it, or use fewer."
        )
        [measured] = measure(study, [learner], spent=spent)
        rows, train = _bag_losses(study, learner, sizes, fitted)
    if (finished := max(rows)) < fitted:
        reason = study.engine.allowance.out_of_time.reason
        study.warnings.append(f"Only {finished} of {fitted} members were fitted: {reason}")
        sizes = tuple(k for k in sizes if k <= finished) or (finished,)
        spent, fitted = spent * finished // fitted, finished

    # One member is a fit on half the rows. Averaging leaves its bias, and lowers its variance.
    sample, power, full = study.scoring.scored.sample, study.loss.power, measured.estimates.full
    on_watched = study.scoring.on_watched.scored.sample
    error = full.loss / full.loss[0]  # draws of what the choice of rows does to every loss
    means = {k: float(sample.mean(losses)) for k, losses in rows.items()}
    endless = max(fitted * means[fitted] ** power - means[1] ** power, 0) / (fitted - 1)
    endless = min(endless ** (1 / power), *means.values())
    rest = means[1] * (1 - full.variance_share(study.split.size / 2))
    rest = np.minimum(rest - max(rest[0] - endless, 0), endless)  # no bag gets below it
    member, floor = (means[1] - rest) * error, (endless - rest) * error

    def decomposition(k: int) -> Decomposition:
        variance = means[k] - rest
        terms = Terms(
            loss=summarize(means[k] * error),
            variance=summarize(variance * error),
            spread=summarize(
                (variance if power == 1 else np.sqrt(means[k] ** 2 - rest**2)) * error
            ),
            bias_plus_noise=summarize(rest * error),
            train_loss=on_watched.estimate(train[k]).clipped(),
        )
        result = build.table_decomposition(study, measured, terms, detail=False)
        return replace(result, fits=result.fits + spent, rare_class=None, average_precision=None)

    results = [decomposition(k) for k in sizes]
    side = SideBySide(
        results,
        build.remarks(study, [measured]),
        Paired([rows[k] for k in sizes], sample),
    )
    return BaggingCurve(
        run=replace(results[0].run, options=study.typed | {"members": repr(sizes)}),
        **side.remarks,
        param="members",
        values=sizes,
        decompositions=tuple(results),
        best=sizes[side.best],
        best_index=side.best,
        table=sweep_table(side, sizes, side.best).assign(
            independent=member[0] / np.array(sizes), floor=floor[0]
        ),
        correlation=summarize(floor / np.maximum(member, 1e-300)),
    )


def _bag_losses(
    study: TableStudy, learner: Learner, wanted: Iterable[int], fitted: int
) -> tuple[dict[int, Floats], dict[int, Floats]]:
    """Each scored and each watched row's loss, averaged over all the bags of a size that fit."""
    loss, classes, scored = study.loss, study.data.n_classes, len(study.split.scored)
    on_watched = study.scoring.on_watched
    shape = scored + len(study.split.watched), study.data.outputs
    members: Iterable[NDArray] = bag_members(study, learner, fitted, least=2)
    if study.engine.allowance.is_timed:
        fitted = len(members := list(members))
    sizes = {k for k in (1, 2, fitted, *wanted) if k <= fitted}
    sums: dict[int, NDArray] = {k: np.zeros(shape) for k in sizes}
    losses = {k: np.zeros(shape[0]) for k in sizes}
    for done, raw in enumerate(members, 1):
        votes = loss.output == "labels"
        for k in sizes:
            sums[k] += loss.encode(raw, classes) if votes else raw
            if done % k == 0:
                mean = sums[k] / k
                bag = loss.central(mean[None]) if votes else loss.encode(mean, classes)
                each = ((study.scoring, bag[:scored]), (on_watched, bag[scored:]))
                parts = [by.parts([(np.arange(len(own)), own)]).means for by, own in each]
                losses[k] += np.concatenate(parts) / (fitted // k)
                sums[k][:] = 0
    return {k: losses[k][:scored] for k in sizes}, {k: losses[k][scored:] for k in sizes}
