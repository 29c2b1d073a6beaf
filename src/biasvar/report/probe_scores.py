"""How a probe's reports write its scores: as accuracy and AUROC, or as R² and correlation."""

from __future__ import annotations

import math

import pandas as pd

from biasvar.report import words
from biasvar.report.amounts import UP_TO_ONE
from biasvar.report.series import estimate
from biasvar.report.summary import Grid
from biasvar.results.probe import Probe
from biasvar.stats.intervals import Estimate

KINDS = {"logistic": "logistic", "ridge": "ridge", "mean_difference": "difference of means"}
NAMES = {"accuracy": "accuracy", "auroc": "AUROC", "r2": "R²", "correlation": "correlation"}


class Scores:
    def __init__(self, result: Probe) -> None:
        self.result, self.for_classes = result, result.r2 is None
        self.score, self.ranking = result.measures
        self.name, self.ranking_name = NAMES[self.score], NAMES[self.ranking]
        self.unranked = 0.5 if self.for_classes else 0.0

    def of(self, prefix: str = "") -> Estimate:
        """Such as the result's `train_r2`, for `train_`."""
        return getattr(self.result, prefix + self.score)

    def value(self, score: float) -> str:
        return words.percent(score) if self.for_classes else words.number(score, 1)

    def measured(self, score: Estimate) -> str:
        return words.percent_of(score.clipped()) if self.for_classes else _up_to_one(score)

    def ranked(self, ranking: Estimate) -> str:
        return _up_to_one(ranking.clipped(0 if self.for_classes else -1, 1))

    def grid(self, table: pd.DataFrame) -> Grid | None:
        """Of the transfer sets, or of the topics."""
        if not len(table):
            return None
        lines = range(len(table))
        columns = {self.name: [self.measured(estimate(table, self.score, i)) for i in lines]}
        if self.for_classes:
            columns["chance"] = list(map(words.percent, table["chance"]))
        columns[self.ranking_name] = [self.ranked(estimate(table, self.ranking, i)) for i in lines]
        names = (
            words.inert(name, words.NAME) + " (inverted)" * inverted
            for name, inverted in zip(table["name"], table["inverted"], strict=True)
        )
        return Grid.of_columns("", names, columns)


def _up_to_one(number: Estimate) -> str:
    return "unknown" if math.isnan(number.value) else UP_TO_ONE.measured(number)
