"""The loss against the length of the history: drop the oldest rows, and see."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.plans.fit import Failure, latest
from biasvar.stats import forecast
from biasvar.stats.gains import Pairing
from biasvar.stats.history import TIMES, age_of, longer_history
from biasvar.stats.intervals import Estimate, Gain
from biasvar.stats.layout import Role
from biasvar.studies.measure import Measurement
from biasvar.studies.table import TableStudy

SHARES = (0.5, 0.25, 0.125)
LEAST_ROWS = 15


@dataclass(frozen=True, eq=False)
class History:
    outputs: dict[float, dict[int, NDArray]]
    """For each share of the history: each fold's held-out outputs."""
    table: pd.DataFrame
    """As `LearningCurve.history`."""
    gain: Gain
    """From four times the history."""
    fits: int


def shares_to_try(study: TableStudy) -> list[float]:
    fewest = min(len(fold.train) for fold in study.split.folds)
    return [share for share in SHARES if study.split.is_forward and share * fewest >= LEAST_ROWS]


def measure_history(
    study: TableStudy, measured: Measurement, shares: list[float], floor: float = 0.0
) -> History | None:
    """`floor` is a known noise."""
    if not shares or measured.estimates.is_flawless:
        return None
    estimates, size, whole = measured.denser, study.split.size, measured.first_fits[Role.LARGE]
    pairing = Pairing(estimates)
    fits = [
        replace(whole[i].only(len(own)), train=latest(whole[i].train, share))
        for share in shares
        for i, own in pairing.user.items()
    ]
    [outcomes] = study.predictions(study.data, [measured.learner], fits)
    outputs, each = {}, iter(outcomes)
    for share in shares:
        own = {i: next(each) for i in pairing.user}
        worked = {i: one for i, one in own.items() if not isinstance(one, Failure)}
        if len(worked) == len(own) and pairing.is_defined(worked, worked):
            outputs[share] = worked

    loss, drifts = estimates.terms.loss, bool(measured.shift and measured.shift.is_likely)
    parts = {round(share * size): pairing.parts(own) for share, own in outputs.items()}
    denser = forecast.gain(estimates.full, TIMES, floor)
    gain = longer_history(denser, age_of(estimates, parts), loss.value, drifts)
    lines = [(1.0, loss, Estimate(0, 0, 0))]
    for share, worked in outputs.items():
        fall = pairing.gain(worked).amount
        lines.append((share, study.scoring.estimate(pairing.parts(worked)), fall))
    table = pd.DataFrame(
        [(s, round(s * size), *vars(a).values(), *vars(b).values()) for s, a, b in lines[::-1]],
        columns=[
            "share",
            "n_train",
            *(t + end for t in ("loss", "gain") for end in ("", "_low", "_high")),
        ],
    )
    return History(outputs, table.astype({"n_train": np.int64}), gain, len(fits))
