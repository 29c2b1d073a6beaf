"""Judge several labels a row under a metric."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from biasvar.arrays import Floats
from biasvar.stats.metric_scoring import MetricScoring

TRIED_SETS = 12  # of the commonest labels, as constants


class LabelScoring(MetricScoring):
    """It differs only where a row is otherwise taken to have just one class."""

    @cached_property
    def mistake(self) -> float:
        """That of a row of the rarest label that misses it."""
        y = self.scored.y
        counts = self.scored.weights @ y
        label = np.argmin(np.where(counts > 0, counts, np.inf))
        wrong = y.copy()
        wrong[np.argmax(y[:, label] * self.scored.weights), label] = 0
        together = len(y) / len(np.unique(self.plain.scored.clusters))
        return max(np.nan_to_num(self.total(wrong, self.scored)) * together, self.plain.mistake / 2)

    @property
    def worth(self) -> float:
        shares = self.scored.y.mean(axis=0)
        return float(np.clip(4 * np.minimum(shares, 1 - shares).mean(), 1e-6, 1))

    def _sides(self, a: Floats, b: Floats, y: Floats) -> tuple[Floats, ...]:
        if self.loss.output != "labels":
            return super()._sides(a, b, y)
        is_better = np.abs(a - y) <= np.abs(b - y)
        return np.where(is_better, b, a), np.where(is_better, a, b)

    def emphasis(self, central: Floats) -> Floats:
        return np.ones(len(central))

    @cached_property
    def constant(self) -> Floats:
        """The best of the usual one, the commonest set of labels, and the k commonest labels."""
        trained, usual = self.trained or self.scored, self.plain.constant
        if self.metric.is_ordinal:
            return usual
        y, weights = trained.y, trained.weights
        sets, rows = np.unique(y, axis=0, return_inverse=True)
        commonness = np.argsort(np.argsort(-weights @ y, kind="stable"))
        sizes = np.unique(np.geomspace(1, y.shape[1], TRIED_SETS).round())
        tried = [usual, sets[[np.bincount(rows.ravel(), weights).argmax()]]]
        tried += [(commonness < k)[None] * 1.0 for k in sizes]
        losses = [self.total(np.broadcast_to(one, y.shape), trained) for one in tried]
        return tried[int(np.argmin(np.nan_to_num(losses, nan=np.inf)))]
