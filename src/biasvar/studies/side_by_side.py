"""Several learners on the same training sets, on a table or a world, with paired differences."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from biasvar.data.learner import Learner
from biasvar.results.decomposition import Decomposition
from biasvar.stats.constants import CALIBRATED, Constants
from biasvar.stats.intervals import Estimate, Sample
from biasvar.stats.paired import Paired
from biasvar.studies import build
from biasvar.studies.measure import measure
from biasvar.studies.remarks import Remarks
from biasvar.studies.run_off import RunOff
from biasvar.studies.table import TableStudy
from biasvar.studies.world import WorldStudy


@dataclass(frozen=True)
class SideBySide:
    decompositions: Sequence[Decomposition]
    remarks: Remarks
    paired: Paired

    def difference(self, i: int, j: int) -> Estimate:
        """The loss of one less that of another."""
        paired = self.paired.difference(i, j)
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


def on_table(
    study: TableStudy, learners: Sequence[Learner], constants: Constants = CALIBRATED
) -> SideBySide:
    run_off = RunOff(study, measure(study, learners), constants)
    run_off.run()
    if run_off.is_upset():
        study.widen(study.extent)
        return on_table(study, learners, constants)
    measured, terms = zip(*run_off.standings(), strict=True)
    study.notes += run_off.notes()
    return SideBySide(
        list(map(partial(build.table_decomposition, study, detail=False), measured, terms)),
        build.remarks(study, measured),
        run_off.paired(),
    )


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
        Paired(parts, study.sample and study.scoring.scored.sample, fits_margin),
    )
