"""How far a network's outputs move when its dropout stays on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from biasvar.results.base import Result
from biasvar.stats.intervals import Estimate

# An input is flagged where the single pass gives its class at least CONFIDENT, and yet at most
# STEADY of the passes choose that class: one pass in ten or more contradicts a "sure" answer.
CONFIDENT = 0.9
STEADY = 0.9
# Two methods are compared only where each errs on so many inputs, and is right on as many.
LEAST_ERRORS = 20

Verdict = Literal["better", "worse", "unclear", "too_few"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Quality:
    """How one way to predict does on the labels: the single pass, the passes or an ensemble."""

    cases: int
    """The labels. For regression, the inputs that have any."""
    errors: int | None
    """The wrong classes among them."""
    measures: dict[str, Estimate]
    """`error_rate`, `log_loss`, `brier` and `calibration_error`. For regression, `squared_error`
    and `coverage`: the share of labels within 1.96 sd of the mean, which the single pass lacks."""
    finds_errors: dict[str, Estimate]
    """For each score, its AUROC for this method's own errors; NaN without any. For regression,
    its rank correlation with the squared error."""
    gains: dict[str, Estimate]
    """Paired, over the single pass, and above 0 where this is better: the fall in each loss, and
    each score's lead over the single pass's better one. Empty where there are too few errors."""
    reliability: pd.DataFrame
    """How often answers are right, or intervals hold the label: `stated` and `observed`."""
    abstention: pd.DataFrame
    """For each `score`, the `loss` (the error rate, or the squared error) of the share of the cases
    that is `kept`, surest first."""

    @property
    def predicts(self) -> Verdict:
        """Against the single pass, by log loss or squared error."""
        return _verdict([v for k, v in self.gains.items() if k in ("log_loss", "squared_error")])

    @property
    def detects(self) -> Verdict:
        """Against the single pass, at finding errors: better by some score, or worse by all."""
        return _verdict([v for k, v in self.gains.items() if k in self.finds_errors])


def _verdict(gains: list[Estimate]) -> Verdict:
    if not gains:
        return "too_few"
    wider = ndtri(0.025 / len(gains)) / ndtri(0.025)  # the best of several has had more chances
    if any(gain.value > wider * (gain.value - gain.low) for gain in gains):
        return "better"
    return "worse" if all(gain.high < 0 for gain in gains) else "unclear"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DropoutUncertainty(Result):
    """The outputs of many passes with dropout on, beside the single pass with dropout off.

    `mean`, `variance` and `single` have the shape of the network's output, `(inputs, ...)`. For
    classes they are probabilities, with the classes last, and the other arrays lack that axis:
    `(inputs,)` for a classifier, `(inputs, tokens)` for a language model. Those other arrays are
    `None` for regression. Batches of different lengths are filled up with NaN.
    """

    task: Literal["regression", "classification"]
    mean: NDArray[np.floating]
    variance: NDArray[np.floating]
    """The unbiased variance over the passes."""
    single: NDArray[np.floating]
    """The ordinary prediction, with dropout off."""
    entropy: NDArray[np.floating] | None = None
    """Of the mean probabilities, in nats."""
    mutual_information: NDArray[np.floating] | None = None
    """The part of `entropy` that comes from the passes' disagreement."""
    confidence: NDArray[np.floating] | None = None
    """The single pass's largest probability."""
    agreement: NDArray[np.floating] | None = None
    """The share of passes that choose the single pass's class."""
    unstable: NDArray[np.bool_] | None = None
    """Confident but unstable: `confidence >= CONFIDENT` and `agreement <= STEADY`."""
    passes: int
    sites: int
    """How many times dropout fired in one pass."""
    injected: float | None = None
    """The rate of the dropout that was added to the network, or `None` if it used its own."""
    labels: NDArray[np.floating] | None = None
    """The value, or the position of the class, that each output was judged on; NaN for none."""
    quality: dict[str, Quality] | None = None
    """With labels: that of `"single"`, `"passes"` and, if one was given, `"ensemble"`."""
    members: int = 0
    """The networks in the ensemble."""

    @property
    def table(self) -> pd.DataFrame:
        """One line for each input, averaged over its outputs or tokens.

        For classes: `confidence`, `agreement`, `entropy`, `mutual_information`, `variance` and
        `unstable` (at any token). For regression: `single`, `mean` and `variance`. With labels,
        `error` is the single pass's: the share of wrong classes, or the squared error.
        """
        names = (
            ("single", "mean", "variance")
            if self.unstable is None
            else ("confidence", "agreement", "entropy", "mutual_information", "variance")
        )
        columns = {name: getattr(self, name) for name in names}
        if self.labels is not None and self.unstable is None:
            columns["error"] = (self.single - self.labels) ** 2
        elif self.labels is not None:
            wrong = self.single.argmax(-1) != self.labels
            columns["error"] = np.where(np.isnan(self.labels), np.nan, wrong)
        inputs = len(self.mean)
        flat = {name: np.ma.masked_invalid(x.reshape(inputs, -1)) for name, x in columns.items()}
        table = pd.DataFrame({name: x.mean(axis=1).filled(np.nan) for name, x in flat.items()})
        if self.unstable is not None:
            table["unstable"] = self.unstable.reshape(inputs, -1).any(axis=1)
        return table
