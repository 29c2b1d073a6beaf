"""Find out what a study's loss or metric calls for, from how it judges the user's predictions."""

from __future__ import annotations

from typing import Any

import numpy as np

from biasvar.models import for_metrics
from biasvar.models.adjustments import is_uneven
from biasvar.models.aims import Aim
from biasvar.models.candidate import Candidate
from biasvar.stats.layout import Role
from biasvar.stats.losses import Absolute, Loss, Poisson
from biasvar.stats.objectives import Pinball, Tweedie
from biasvar.stats.reliability import miscalibration
from biasvar.studies.measure import Measurement
from biasvar.studies.table import TableStudy

RELATIVE = 2.0  # an error costs this many times as much on the smaller half of the targets
MISCALIBRATED = 0.03  # of the Brier score; with less, calibration only adds its own noise


def aim_of(study: TableStudy) -> Aim:
    loss, is_relative, scorer = study.loss, _is_relative(study), study.criterion.scorer
    objective = {} if study.criterion.metric else _objective(loss)
    if (
        scorer
        and "tweedie" in scorer.declared.function
        and scorer.declared.keywords.get("power", 0) >= 1
    ):
        objective = _objective(Poisson())  # it keeps predictions above 0
    return Aim(
        {} if is_relative else objective,
        study.criterion.class_weights,
        is_relative,
        fears_zero=loss.output == "probabilities" and bool(study.scoring.most == np.inf),
    )


def _objective(loss: Loss) -> dict[str, Any]:
    if isinstance(loss, Pinball):
        return {"objective": "quantile", "alpha": loss.quantile}
    if isinstance(loss, (Poisson, Tweedie)):
        return {"objective": "poisson"}
    return {"objective": "l1"} if isinstance(loss, Absolute) else {}


def _is_relative(study: TableStudy) -> bool:
    scoring, y = study.scoring, study.scoring.scored.y
    least = study.data.y.min()
    if study.loss.is_for_classes or isinstance(study.loss, Poisson) or least < 0:
        return False
    if least == 0 and not study.criterion.metric:  # a mean of log(1 + y) is far from the mean
        return False
    is_small = y <= np.median(y, axis=0)
    step = 0.2 * y[is_small].mean()
    small, large = (
        scoring.total(scoring.encode(y + step * rows), scoring.scored) / max(rows.mean(), 1e-9)
        for rows in (is_small, ~is_small)
    )
    return bool(small > RELATIVE * large > 0)


def called_for(study: TableStudy, measured: Measurement) -> list[Candidate]:
    """Changes to the user's model that need fits of their own."""
    learner, data, criterion = measured.learner, study.data, study.criterion
    if not study.loss.is_for_classes:
        has_log_link = isinstance(study.loss, (Poisson, Tweedie))
        return [] if has_log_link else list(for_metrics.log_target(learner, data))
    if data.multilabel:
        return []
    found: list[Candidate] = []
    if criterion.scorer and not study.scoring.is_gamed and is_uneven(study.scoring.scored.y):
        found += for_metrics.class_weights(learner, data)
    if _is_miscalibrated(study, measured):
        found += for_metrics.calibration(learner, data, aim_of(study))
    return found


def _is_miscalibrated(study: TableStudy, measured: Measurement) -> bool:
    """Where that counts. Class weights set probabilities off on purpose."""
    criterion, scored = study.criterion, study.scoring.scored
    if study.loss.output != "probabilities" or criterion.class_weights is not None:
        return False
    if not measured.learner.has_probabilities or (criterion.metric and criterion.metric.is_ordinal):
        return False
    _, rows, outputs = zip(*measured.estimates.record.first(Role.LARGE).held_out(), strict=True)
    tested = scored.at(np.concatenate(rows))
    return miscalibration(np.vstack(outputs), tested.y, tested.weights + 1e-300) > MISCALIBRATED
