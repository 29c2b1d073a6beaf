"""What moved between the training rows and the tested ones, and the loss along time."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from biasvar.arrays import Floats
from biasvar.data.features import features_of, some
from biasvar.data.shift import moved_columns
from biasvar.plans.split import STRETCHES, stretches
from biasvar.results.decomposition import ShiftCause
from biasvar.stats.layout import NEAR_FULL
from biasvar.stats.shift import Shift
from biasvar.stats.terms import RowTerms
from biasvar.studies.measure import Measurement
from biasvar.studies.table import TableStudy

ROWS, COLUMNS = 2_000, 10
LEAST_OVERLAP = 0.15  # with less, too few tested rows have a like among the training rows
SOME, MOST = 0.3, 0.7  # of the shift
DATES_AS_ONE = 5  # an input that changes slowly has far fewer values of its own than dates


def shift_fields(study: TableStudy, measured: Measurement, rows: RowTerms) -> dict[str, Any]:
    """Those of a `Decomposition`."""
    if (shift := measured.shift) is None:
        return {}
    moved, cause = _cause(study, measured, shift)
    return {
        "shift": shift.amount,
        "familiar_loss": shift.familiar,
        "moved": moved,
        "shift_cause": cause,
        "timeline": _timeline(study, rows, shift),
    }


def _cause(
    study: TableStudy, measured: Measurement, shift: Shift
) -> tuple[tuple[str, ...], ShiftCause | None]:
    """Given the inputs, the target moved if tested rows err more than like training rows."""
    data, split = study.data, study.split
    old = np.flatnonzero(shift.reached)
    new = some(np.unique(split.scored, return_index=True)[1], ROWS, np.random.default_rng(0))
    if not split.is_forward:  # copies count once
        new = np.intersect1d(new, np.unique(split.clusters, return_index=True)[1])
    elif data.X_test is None:  # before the first origin
        old = old[np.isin(split.pool[split.watched[old]], split.folds[0].train)]
    features = features_of(
        data, np.concatenate([split.pool[split.watched[old]], split.scored[new]])
    )
    if features is None:
        return (), "unknown" if shift.is_clear else None
    units = [len(old), len(new)]
    if study.errors_run_on and split.scored_times is not None and data.time is not None:
        times = data.time[split.pool[split.watched[old]]], split.scored_times[new]
        units = [
            min(n, max(len(np.unique(t)) // DATES_AS_ONE, 10))
            for n, t in zip(units, times, strict=True)
        ]
    moved = moved_columns(features.values, len(old), units)
    names = tuple(features.names[j] for j in moved)
    if split.scored_times is not None:  # a clock is new on every date, and so says nothing
        values = features.values
        moved = [j for j in moved if not values[: len(old), j].max() <= values[len(old) :, j].min()]
    if not shift.is_clear or not moved:
        return names, "target" if shift.is_clear else None

    from sklearn.ensemble import RandomForestRegressor  # slow to load

    is_new = np.arange(len(features.values)) >= len(old)
    forest = RandomForestRegressor(40, min_samples_leaf=10, oob_score=True, random_state=0)
    chance = forest.fit(features.values[:, moved[:COLUMNS]], is_new).oob_prediction_
    if np.mean(1 - chance[is_new]) < LEAST_OVERLAP * np.mean(~is_new):
        return names, "unknown"
    # These weights give both sets of rows the same inputs: those that are usual in both.
    record = measured.estimates.record.rowwise
    before, after = shift.losses[old], record.tallies[record.sizes(*NEAR_FULL)[0]].loss.means[new]
    alike = np.average(after, weights=1 - chance[is_new]) - np.average(
        before, weights=chance[~is_new]
    )
    share = alike / (after.mean() - before.mean() or 1)
    return names, "inputs" if share < SOME else "both" if share < MOST else "target"


def _timeline(study: TableStudy, rows: RowTerms, shift: Shift) -> pd.DataFrame | None:
    data, split = study.data, study.split
    if split.scored_times is None or data.times is None:
        return None
    stretch = np.unique(stretches(split.scored_times, STRETCHES), return_inverse=True)[1]
    weights = study.scoring.scored.weights + 1e-300

    def means(values: Floats) -> Floats:
        return np.bincount(stretch, weights * values) / np.bincount(stretch, weights)

    first = pd.Series(split.scored_times).groupby(stretch).idxmin().to_numpy()
    if data.X_test is None:
        starts = data.times[split.scored_times[first]]
        starts = starts.tz_localize(None) if isinstance(starts, pd.DatetimeIndex) else starts
    else:
        starts = split.scored[first] - data.n
    table = pd.DataFrame(
        {"start": starts, "fold": split.fold_of[first], "rows": np.bincount(stretch)}
    )
    table = table.assign(**{name: means(rows.terms[name]) for name in ("loss", "variance")})
    return table.assign(shift=table["loss"] - shift.familiar.value)
