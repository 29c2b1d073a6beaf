"""From the trials of each round to estimates, and to the frames of a result.

Intervals are Wilson's, from the variance between groups. They are 28% wider than for a separate
test set, as each row both tests and trains. That of R² is as much wider, and comes from the
logarithm of the unexplained share.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.arrays import Rows
from biasvar.plans.split import Split
from biasvar.probes.folds import CONTROL, TRUE, Folds
from biasvar.probes.measures import Classes, Measure, Tested
from biasvar.probes.search import Search
from biasvar.probes.topics import Topics
from biasvar.probes.trials import Trial, best
from biasvar.stats.intervals import Estimate, Sample
from biasvar.stats.rates import CROSS_VALIDATION_INFLATION


class Scorer:
    """Its methods take one trial for each tested round."""

    def __init__(self, split: Split, folds: Folds, clusters: Rows, topics: Topics | None) -> None:
        """`clusters` are what the scored rows count as in an interval, but for the topics."""
        self.folds, self.measure, self._topics = folds, folds.measure, topics
        self._scored, self._clusters = split.scored, clusters
        self._order = np.argsort(np.concatenate([each.test for each in folds.tested]))
        self._trained = [folds.rows(each.folds) for each in folds.tested]
        inflation = CROSS_VALIDATION_INFLATION if split.is_cross_validated else 1.0
        # The control's labels owe nothing to the topics.
        units = clusters if topics is None else topics.of_row[split.scored], clusters
        self._on = [
            Tested(y[split.scored], Sample(folds.weights[split.scored], own), inflation)
            for y, own in zip(folds.labels, units, strict=True)
        ]
        self._pool = folds.rows(folds.every)
        self._pool_sample = Sample(folds.weights[self._pool], split.unit_of[self._pool])
        self.chance = self.measure.chance(self._on[TRUE])

    def _outputs(self, trials: Sequence[Trial]) -> NDArray:
        return np.hstack([trial.outputs for trial in trials])[:, self._order]

    def score(self, trials: Sequence[Trial], labelling: int = TRUE) -> Estimate:
        on = self._on[labelling]
        return self.measure.score(self.measure.marks(self._outputs(trials), on.y), on)

    def train_score(self, trials: Sequence[Trial], labelling: int = TRUE) -> Estimate:
        rows, marks = np.concatenate(self._trained), np.concatenate([t.marks for t in trials])
        means = np.bincount(rows, marks)[self._pool] / np.bincount(rows)[self._pool]
        on = Tested(self.folds.labels[labelling, self._pool], self._pool_sample)
        return self.measure.score(means, on)

    def ranking(self, trials: Sequence[Trial]) -> Estimate:
        # A round's class shares or mean say the opposite of its test rows', so they are taken out.
        y, shares = self.folds.labels[TRUE], self.folds.shares
        evidence = [
            trial.outputs - self.measure.constant(y[rows], shares(rows))
            for rows, trial in zip(self._trained, trials, strict=True)
        ]
        return self.measure.ranking(np.hstack(evidence)[:, self._order], self._on[TRUE])

    def loss(self, trials: Sequence[Trial]) -> Estimate:
        return self.measure.loss(self._outputs(trials), self._on[TRUE])

    def headline(self, true: Sequence[Trial], control: Sequence[Trial]) -> dict[str, Any]:
        """Fields of the result."""
        name, measure = self.measure.score_name, self.measure
        return {
            name: self.score(true),
            measure.ranking_name: self.ranking(true),
            f"train_{name}": self.train_score(true),
            f"control_{name}": self.score(control, CONTROL),
            f"control_train_{name}": self.train_score(control, CONTROL),
            "chance": self.chance,
        } | ({} if isinstance(measure, Classes) else {measure.loss_name: self.loss(true)})

    def by_text(self, trials: Sequence[Trial], texts: Rows) -> Estimate:
        """The score of each text's mean output. A text counts with its tokens' mean weight."""
        on = self._on[TRUE]
        _, firsts, text = np.unique(texts[self._scored], return_index=True, return_inverse=True)
        parts = [*self._outputs(trials), on.sample.weights]
        *outputs, weights = (np.bincount(text, part) / np.bincount(text) for part in parts)
        on = Tested(on.y[firsts], Sample(weights, on.sample.clusters[firsts]), on.inflation)
        return self.measure.score(self.measure.marks(np.array(outputs), on.y), on)

    def _beside_control(self, true: Sequence[Trial], control: Sequence[Trial]) -> dict[str, float]:
        name = self.measure.score_name
        return _columns(name, self.score(true)) | {
            f"train_{name}": self.train_score(true).value,
            f"control_{name}": self.score(control, CONTROL).value,
            f"control_train_{name}": self.train_score(control, CONTROL).value,
            self.measure.loss_name: self.loss(true).value,
        }

    def layers(self, search: Search, numbers: Sequence[int]) -> pd.DataFrame:
        chosen, name = np.array([t.layer for t in search.winners[TRUE]]), self.measure.score_name
        lines = []
        for at, (tuned, free) in enumerate(search.screens):
            true, control = ([*map(best, rounds[: len(chosen)])] for rounds in tuned)
            lines.append(
                {
                    "layer": numbers[at],
                    **self._beside_control(true, control),
                    self.measure.ranking_name: self.ranking(true).value,
                    f"unregularized_{name}": self.score(free).value if free else np.nan,
                    f"unregularized_train_{name}": self.train_score(free).value if free else np.nan,
                    "chosen": float((chosen == at).mean()),
                }
            )
        return pd.DataFrame(lines)

    def strengths(self, search: Search, freedom: Sequence[float]) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "kind": true[0].kind,
                "strength": true[0].strength,
                "degrees_of_freedom": degrees,
                **self._beside_control(true, control),
            }
            for true, control, degrees in zip(*search.path, freedom, strict=True)
        )

    def topics(self, trials: Sequence[Trial], numbers: Sequence[int]) -> pd.DataFrame:
        """A topic's rows only test its probe, so their interval is that of a separate test set."""
        if self._topics is None:
            return pd.DataFrame()
        lines = []
        for each, trial in zip(self.folds.tested, trials, strict=True):
            name = self._topics.names[self._topics.of_row[each.test[0]]]
            clusters = self._clusters[np.searchsorted(self._scored, each.test)]
            sample = Sample(self.folds.weights[each.test], clusters)
            own = figures(
                self.measure, trial.outputs, Tested(self.folds.labels[TRUE, each.test], sample)
            )
            lines.append({"name": name, "layer": numbers[trial.layer], **own})
        return pd.DataFrame(lines)


def figures(measure: Measure, outputs: NDArray, on: Tested) -> dict[str, Any]:
    """One probe's on one set."""
    ranking = measure.ranking(outputs, on)
    estimates = measure.score(measure.marks(outputs, on.y), on), ranking, measure.loss(outputs, on)
    line = {"rows": len(on.y), "chance": measure.chance(on)}
    for name, estimate in zip(measure.figures, estimates, strict=False):
        line |= _columns(name, estimate)
    return line | {"inverted": ranking.high < measure.unranked}


def _columns(name: str, estimate: Estimate) -> dict[str, float]:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
