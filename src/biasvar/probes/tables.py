"""From the trials of each round to estimates, and to the frames of a result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from biasvar.probes.estimator import LinearProbe
from biasvar.probes.folds import CONTROL, EVERY_FOLD, TRUE, Folds
from biasvar.probes.inputs import Transfer
from biasvar.probes.search import Search, Trial, best
from biasvar.stats.intervals import Estimate, Sample
from biasvar.stats.losses import LOSSES
from biasvar.stats.rates import CROSS_VALIDATION_INFLATION, auroc, rate
from biasvar.studies.table import TableStudy

TRANSFER_COLUMNS = {
    "name": str,
    "rows": int,
    "chance": float,
    **{name + end: float for name in ("accuracy", "auroc") for end in ("", "_low", "_high")},
    "inverted": bool,
}


class Scorer:
    """Its methods take one trial for each tested round."""

    def __init__(self, study: TableStudy, folds: Folds) -> None:
        split = study.split
        self.folds, self.sample = folds, study.scoring.rowwise.scored.sample
        self._order = np.argsort(np.concatenate([each.test for each in folds.tested]))
        self._labels = folds.labels[:, split.scored]
        self._inflation = CROSS_VALIDATION_INFLATION if split.is_cross_validated else 1.0
        self._trained = [folds.rows(each.folds) for each in folds.tested]
        self._pool = folds.rows(EVERY_FOLD)
        self._pool_sample = Sample(folds.weights[self._pool], split.units[np.argsort(split.pool)])
        self.chance = float(np.bincount(self._labels[TRUE], self.sample.weights).max().round(12))

    def _logits(self, trials: Sequence[Trial]) -> NDArray:
        return np.hstack([trial.logits for trial in trials])[:, self._order]

    def accuracy(self, trials: Sequence[Trial], labelling: int = TRUE) -> Estimate:
        hits = self._logits(trials).argmax(axis=0) == self._labels[labelling]
        return rate(hits.astype(float), self.sample, self._inflation)

    def train_accuracy(self, trials: Sequence[Trial]) -> Estimate:
        rows, right = np.concatenate(self._trained), np.concatenate([t.right for t in trials])
        hits, tries = np.bincount(rows, right), np.bincount(rows)
        return rate(hits[self._pool] / tries[self._pool], self._pool_sample)

    def auroc(self, trials: Sequence[Trial]) -> Estimate:
        # A round's class shares say the opposite of its test rows', so they are taken out.
        evidence = [
            trial.logits - np.log(self.folds.priors(self.folds.labels[TRUE], rows))[:, None]
            for rows, trial in zip(self._trained, trials, strict=True)
        ]
        scores = _log_odds(np.hstack(evidence)[:, self._order])
        return auroc(scores, self._labels[TRUE], self.sample, self._inflation)

    def brier(self, trials: Sequence[Trial]) -> float:
        probabilities = softmax(self._logits(trials), axis=0).T
        targets = np.eye(self.folds.classes)[self._labels[TRUE]]
        return float(self.sample.mean(LOSSES["brier"](probabilities, targets)))

    def _beside_control(self, true: Sequence[Trial], control: Sequence[Trial]) -> dict[str, float]:
        return _columns("accuracy", self.accuracy(true)) | {
            "train_accuracy": self.train_accuracy(true).value,
            "control_accuracy": self.accuracy(control, CONTROL).value,
            "control_train_accuracy": self.train_accuracy(control).value,
        }

    def layers(self, search: Search, numbers: Sequence[int]) -> pd.DataFrame:
        chosen = np.array([trial.layer for trial in search.winners[TRUE]])
        lines = []
        for at, screen in enumerate(search.screens):
            true, control = ([*map(best, rounds[: len(chosen)])] for rounds in screen.tuned)
            lines.append(
                {
                    "layer": numbers[at],
                    **self._beside_control(true, control),
                    "auroc": self.auroc(true).value,
                    "unregularized_accuracy": self.accuracy(screen.unregularized).value,
                    "unregularized_train_accuracy": self.train_accuracy(screen.unregularized).value,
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
                "brier": self.brier(true),
            }
            for true, control, degrees in zip(*search.path, freedom, strict=True)
        )


def _log_odds(logits: NDArray) -> NDArray:
    """`(rows, classes)`: each class against the rest. Probabilities would tie at 0 and 1."""
    rest = [logsumexp(np.delete(logits, c, axis=0), axis=0) for c in range(len(logits))]
    return (logits - rest).round(9).T


def _columns(name: str, estimate: Estimate) -> dict[str, float]:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}


def transfers(
    model: LinearProbe, layer: int, sets: Sequence[Transfer], classes: Any
) -> pd.DataFrame:
    lines = []
    for each in sets:
        sample = Sample(np.ones(len(each.labels)), each.groups)
        logits = np.full((len(classes), len(each.labels)), -1e9)
        logits[np.isin(classes, model.classes_)] = model.logits(each.X[:, layer]).T
        hits, ranking = (
            logits.argmax(axis=0) == each.labels,
            auroc(_log_odds(logits), each.labels, sample),
        )
        lines.append(
            {
                "name": each.name,
                "rows": len(hits),
                "chance": np.bincount(each.labels).max() / len(hits),
                **_columns("accuracy", rate(hits.astype(float), sample)),
                **_columns("auroc", ranking),
                "inverted": ranking.high < 0.5,
            }
        )
    return pd.DataFrame(lines, columns=list(TRANSFER_COLUMNS)).astype(TRANSFER_COLUMNS)
