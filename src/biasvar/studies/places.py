"""Where the error is: the terms along each feature, and the places where they concentrate."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from biasvar.arrays import Floats, Rows
from biasvar.data.dataset import Dataset
from biasvar.data.features import Features, features_of, some
from biasvar.data.inputs import width
from biasvar.results.decomposition import Decomposition
from biasvar.results.diagnosis import Hotspot
from biasvar.stats.bins import BINS, quantile_bins, within_bins
from biasvar.stats.intervals import Sample
from biasvar.stats.scoring import Targets
from biasvar.studies.regime import HIGH
from biasvar.studies.table import TableStudy

CELLS = 100_000  # of X: plenty for ten bins in each column
PROFILED_FEATURES = 30
FALSE_ALARMS = 0.01  # the chance of naming any place where the term is in truth even
LEAST_RATIO = 1.5  # of a place's term to that of all rows
LEAST_ROWS = 10


@dataclass(frozen=True)
class _Bins:
    chosen: Rows
    """Positions in the scored rows."""
    features: Features
    of_row: NDArray[np.intp]
    ordered: Floats

    def label(self, j: int, first: int, last: int) -> tuple[str, float]:
        """Words for a run of one feature's bins, and its median."""
        counts = np.bincount(self.of_row[:, j], minlength=BINS)
        if j in self.features.categories:
            code = self.features.values[np.argmax(self.of_row[:, j] == first), j]
            return f"= {self.features.categories[j][int(code)]}", np.nan
        values = self.ordered[counts[:first].sum() : counts[: last + 1].sum(), j]
        low, high = (f"{v:.3g}" if abs(v) < 1e3 else f"{v:,.0f}" for v in values[[0, -1]])
        return f"= {low}" if low == high else f"from {low} to {high}", values[len(values) // 2]


def _bins(data: Dataset, scored: Rows, cells: int) -> _Bins | None:
    columns = width(data.X) or 1
    chosen = some(np.arange(len(scored)), max(cells // columns, 1_000), np.random.default_rng(0))
    features = features_of(data, scored[chosen])
    if features is None:
        return None
    of_row, ordered = quantile_bins(features.values)
    for j in features.categories:  # one bin for each of the most common
        common = pd.Series(features.values[:, j]).value_counts().index[:BINS]
        of_row[:, j] = common.get_indexer(features.values[:, j]) % (BINS + 1)
    of_row[:, list(features.dates)] = BINS
    return _Bins(chosen, features, of_row, ordered)


def profiles(
    data: Dataset, scored: Rows, terms: Mapping[str, Floats], weights: Floats, most: float
) -> pd.DataFrame | None:
    """The terms along the features where the loss varies most, those first, up to `most`."""
    bins = _bins(data, scored, CELLS)
    if bins is None or not weights[bins.chosen].any():
        return None
    names = ("loss", "variance", "bias_plus_noise")
    rows = np.array([terms[name][bins.chosen] for name in names])
    binned = within_bins(bins.of_row, rows, weights[bins.chosen])
    counts = np.array([np.bincount(column, minlength=BINS + 1)[:BINS] for column in bins.of_row.T])
    filled = (binned[0].share > 0) & (counts > 1)
    uneven = np.where(filled, binned[0].share * (binned[0].mean - rows[0].mean()) ** 2, 0).sum(1)
    order = [j for j in np.argsort(-uneven, kind="stable") if filled[j].sum() > 1]
    cells = [(j, b) for j in order[:PROFILED_FEATURES] for b in range(BINS) if filled[j, b]]
    if not cells:
        return None
    at = tuple(np.array(cells).T)
    labels, medians = zip(*(bins.label(j, b, b) for j, b in cells), strict=True)
    columns: dict[str, Any] = {
        "feature": [bins.features.names[j] for j, _ in cells],
        "bin": [label.removeprefix("= ").removeprefix("from ") for label in labels],
        "x": medians,
        "rows": counts[at],
    }
    for name, term in zip(names, binned, strict=True):
        mean, margin = term.mean[at], 1.96 * term.error[at]
        least = -most if name == "variance" and rows[1].min() < 0 else 0
        low, high = np.clip([mean - margin, mean + margin], least, most)
        columns |= {name: mean, f"{name}_low": low, f"{name}_high": high}
    return pd.DataFrame(columns)


def hotspots(
    study: TableStudy, result: Decomposition, row_gaps: Sequence[Floats]
) -> tuple[Hotspot, ...]:
    """`row_gaps` holds the rows' disagreement between fits, at one size or more."""
    scored, targets = study.split.scored, study.scoring.rowwise.scored
    own = targets.weights if study.criterion.class_weights is None else study.weights(scored)
    where = study.data, scored, targets, own
    which = np.unique(study.split.scored, return_inverse=True)[1]
    rest, variance = (
        result.rows[name].to_numpy()[which] for name in ("bias_plus_noise", "variance")
    )
    spots = _hotspots(*where, "bias_plus_noise", rest, [rest])
    if result.variance.value > HIGH * result.loss.value and row_gaps:
        # Neighbouring rows share their fits' luck, so a place must stand out at two sizes.
        spots += _hotspots(*where, "variance", variance, row_gaps)
    return tuple(spots)


def _hotspots(
    data: Dataset,
    scored: Rows,
    targets: Targets,
    own_weights: Floats,
    term: Literal["variance", "bias_plus_noise"],
    rows: Floats,
    witnesses: Sequence[Floats],
) -> list[Hotspot]:
    """The two clearest places where `rows` is high. Each of `witnesses` must show it alone.

    A place must stand out by its share of the rows, under `own_weights`, and of the loss's weights.
    """
    bins = _bins(data, scored, 10 * CELLS)
    chosen = np.arange(len(scored)) if bins is None else bins.chosen
    places: list[tuple[int, Any, NDArray[np.bool_]]] = []
    if data.classes is not None:
        labels = data.y[scored[chosen]]
        common = np.argsort(-np.bincount(labels), kind="stable")[:100]
        places += [(-1, f"class = {data.classes[c]}", labels == c) for c in common]
    for j, column in enumerate(() if bins is None else bins.of_row.T):
        longest = 1 if j in bins.features.categories else 3  # type: ignore[union-attr]
        runs = ((a, b) for a in range(BINS) for b in range(a, min(a + longest, BINS)))
        places += [(j, (a, b), (column >= a) & (column <= b)) for a, b in runs]
    sample = targets.among(chosen)
    rows, weights = rows[chosen], sample.weights
    own = replace(targets, weights=own_weights).among(chosen).weights
    least_z = -stdtrit(max(sample.units - 1, 1), FALSE_ALARMS / 2 / max(len(places), 1))
    best: dict[int, tuple[float, Hotspot]] = {}
    for j, where, inside in places if sample.mean(rows) > 0 else ():
        share, of_term = float(weights @ inside), float(weights * rows @ inside / sample.mean(rows))
        of_rows = float(own @ inside)
        most = max(share, of_rows)
        if inside.sum() < LEAST_ROWS or not 0 < share <= most < 0.6 or of_term < LEAST_RATIO * most:
            continue
        z = min(_z(witness[chosen], inside, share, sample) for witness in witnesses)
        if z > least_z and of_term - most > best.get(j, (0,))[0]:
            if bins is not None and j >= 0:
                where = f"{bins.features.names[j]} {bins.label(j, *where)[0]}"
            spot = Hotspot(term=term, where=where, share_of_rows=of_rows, share_of_term=of_term)
            best[j] = of_term - most, spot
    return [spot for _, spot in sorted(best.values(), key=lambda pair: -pair[0])[:2]]


def _z(values: Floats, inside: NDArray[np.bool_], share: float, sample: Sample) -> float:
    """How many standard errors the mean inside lies above that outside."""
    means = sample.mean(values * inside) / share, sample.mean(values * ~inside) / (1 - share)
    pulls = np.where(inside, (values - means[0]) / share, (means[1] - values) / (1 - share))
    return float((means[0] - means[1]) / (np.linalg.norm(sample.influence(pulls)) + 1e-300))
