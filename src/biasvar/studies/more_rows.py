"""The remedies that need rows which the user doesn't have yet."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from biasvar.results.diagnosis import Remedy
from biasvar.stats import forecast
from biasvar.stats.gains import LEAST_GAIN, helps
from biasvar.stats.history import TIMES
from biasvar.stats.intervals import Gain
from biasvar.studies.history import History
from biasvar.studies.measure import Measurement
from biasvar.studies.retraining import Retraining
from biasvar.studies.table import TableStudy

RETRAIN = "Retrain with rows like the tested ones"
KEPT = 0.5  # of the gain from denser rows: what an earlier start must keep to be worth it


def more_rows(
    study: TableStudy,
    measured: Measurement,
    history: History | None,
    retraining: Retraining | None,
    floor: float,
) -> Iterator[tuple[Remedy, bool]]:
    """Each, and whether it is worth having. `floor` is a known noise."""
    own, n = study.split.n_train, study.split.n_train * TIMES
    what = "rows" if study.data.groups is None else "groups"
    what += " over the same dates" * study.split.is_forward
    denser = forecast.gain(measured.denser.full, TIMES, floor)
    is_worth = forecast.is_worth_collecting(denser.share)
    yield _remedy("more_data", f"Collect four times the {what} ({n:,} rows)", denser, n), is_worth
    if history:
        is_kept = history.gain.share.value > max(KEPT * denser.share.value, 2 * LEAST_GAIN)
        drifts = bool(measured.shift and measured.shift.is_likely)  # then older dates differ too
        words = f"Go back four times as far in time ({n:,} rows)"
        yield _remedy("more_history", words, history.gain, n), is_worth and is_kept and not drifts
    if retraining and study.data.X_test is not None:
        new, keeps = retraining.new_rows, retraining.keeps_old_rows
        how = "beside" if keeps else "in place of"
        words = f"Retrain with {new:,} rows like the test set, {how} yours"
        remedy = _remedy("retrain", words, retraining.gain, new + own * keeps, new_rows=new)
        yield remedy, helps(remedy.share)


def _remedy(kind: str, description: str, gain: Gain, n_train: int, **more: Any) -> Remedy:
    return Remedy(
        kind=kind,
        description=description,
        gain=gain.amount,
        share=gain.share,
        n_train=n_train,
        **more,
    )
