"""Several learners on the same training sets, on a table or a world, with paired differences."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from biasvar.arrays import Floats
from biasvar.data.learner import Learner
from biasvar.models.usual_names import is_network
from biasvar.results.decomposition import Decomposition
from biasvar.stats.intervals import Estimate, Sample
from biasvar.studies import build
from biasvar.studies.measure import Measurement, measure
from biasvar.studies.remarks import Remarks
from biasvar.studies.table import TableStudy
from biasvar.studies.world import WorldStudy


@dataclass(frozen=True)
class SideBySide:
    decompositions: Sequence[Decomposition]
    remarks: Remarks
    row_losses: Sequence[Floats]
    sample: Sample | None
    """Of those rows. `None` where they are the whole population."""
    fits_margin: Callable[[int, int], float] = lambda i, j: 0.0
    """What the rows don't show of the error in a difference."""

    def difference(self, i: int, j: int) -> Estimate:
        """The loss of one less that of another."""
        rows = self.row_losses[i] - self.row_losses[j]
        if self.sample is None:
            return Estimate.around(rows.mean(), self.fits_margin(i, j))
        margin = np.hypot(self.sample.unseen(rows), self.fits_margin(i, j))
        paired = self.sample.estimate(rows).widened(margin)
        # A few wild predictions leave the paired rows in doubt, but not that a loss is far higher.
        a, b = (self.decompositions[k].loss for k in (i, j))
        low, high = np.clip([paired.low, paired.high], a.low - b.high, a.high - b.low)
        return Estimate(paired.value, min(low, paired.value), max(high, paired.value))

    @property
    def best(self) -> int:
        """The first whose loss is the lowest, up to rounding."""
        losses = np.array([one.loss.value for one in self.decompositions])
        return int(np.argmax(losses <= losses.min() * (1 + 1e-9)))

    def table(self, labels: Sequence[str], best: int | None = None) -> pd.DataFrame:
        """The differences are from `best`, by default the one with the lowest loss."""
        best = self.best if best is None else best
        lines = [
            vars(one) | {"difference": self.difference(i, best)}
            for i, one in enumerate(self.decompositions)
        ]
        table = build.term_table(lines)
        table.insert(0, "label", list(labels))
        return table


def on_table(study: TableStudy, learners: Sequence[Learner]) -> SideBySide:
    measured = measure(study, learners)
    steps = [one.estimates.last_step for one in measured]
    lucks = list(map(_seed_luck, measured))
    return SideBySide(
        [build.table_decomposition(study, m, m.estimates.terms, detail=False) for m in measured],
        build.remarks(study, measured),
        [one.estimates.row_losses for one in measured],
        study.scoring.scored.sample,
        # Where one improves faster with rows than the other, the step to the full size is in doubt.
        lambda i, j: math.hypot((steps[i] - steps[j]) / 2, lucks[i], lucks[j]) * (i != j),
    )


def _seed_luck(measured: Measurement) -> float:
    """The margin from a network's good and bad trainings, which no other model shares."""
    learner, full = measured.learner, measured.estimates.full
    if not is_network(learner.template):
        return 0.0
    return float(1.96 * full.loss[0] * full.means.scatter / np.sqrt(full.means.fits))


def on_world(study: WorldStudy, learners: Sequence[Learner]) -> SideBySide:
    refits = study.refit(learners, study.draws(), study.sets)
    results, fit_losses, parts = zip(*map(study.decomposition, refits), strict=True)

    def fits_margin(i: int, j: int) -> float:
        by_fit = fit_losses[i] - fit_losses[j]
        by_fit = by_fit[~np.isnan(by_fit)]
        return Sample.of(len(by_fit)).estimate(by_fit).margin if len(by_fit) else np.inf

    warnings = (f"{one.run.model}: {text}" for one in results for text in one.warnings)
    return SideBySide(
        results,
        {"warnings": tuple(warnings), "notes": results[-1].notes},
        parts,
        study.sample and study.scoring.scored.sample,
        fits_margin,
    )
