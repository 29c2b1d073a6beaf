"""Judge the single pass, the passes and an ensemble on the labels.

Every number is an `Estimate` with a 95% interval, in which the tokens or outputs of one input are
not taken as independent. `calibration_error` is the root mean square gap between confidence and
accuracy, in up to ten bins of equal size, with sampling noise taken out of the square.
"""

from collections.abc import Callable, Mapping
from dataclasses import astuple
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from biasvar.arrays import Floats, Rows
from biasvar.errors import BiasvarError
from biasvar.results.dropout import LEAST_ERRORS, Quality
from biasvar.stats.confidence import calibration_error, confidence_bins
from biasvar.stats.detection import auroc_gain, rank_correlation, surest_first
from biasvar.stats.intervals import Estimate, Sample
from biasvar.stats.losses import LEAST_PREDICTION
from biasvar.stats.rates import auroc, rate

Fields = Mapping[str, Floats]
_KEPT = np.arange(1, 11) / 10
_LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def assess(
    single: Floats, methods: Mapping[str, Fields], targets: Floats, axis: int, classes: bool
) -> dict[str, Quality]:
    """`methods` has the fields of `summarize`. `targets` is NaN where there is no label."""
    known = ~np.isnan(targets)
    inputs = np.nonzero(known)[axis]  # the tokens or outputs of one input are not independent
    if len(np.unique(inputs)) < 2:
        raise BiasvarError("Fewer than 2 inputs have a label. Give more, or labels=False.")
    methods = {"single": {"mean": single}, **methods}
    cases = {m: {name: x[known] for name, x in fields.items()} for m, fields in methods.items()}
    if np.isnan(cases["single"]["mean"]).any():
        raise BiasvarError("Some labels lie past the end of their input's outputs. Pad them alike.")
    kind: Any = _Classes if classes else _Values
    judged = {method: kind(fields, targets[known], inputs) for method, fields in cases.items()}
    return {method: one.quality(judged["single"]) for method, one in judged.items()}


class _Classes:
    def __init__(self, fields: Fields, targets: Floats, inputs: Rows) -> None:
        p, labels = fields["mean"], targets.astype(int)
        self.inputs, self.sample = inputs, _sample(inputs)
        self.confidence, self.wrong = p.max(1).astype(float), p.argmax(1) != labels
        own = p[np.arange(len(p)), labels].astype(float)
        self.most_brier = 1 if p.shape[1] == 2 else 2  # scikit-learn counts one of two classes
        brier = np.maximum(np.einsum("ij,ij->i", p, p) - 2 * own + 1, 0)
        self.losses = {
            "error_rate": self.wrong.astype(float),
            "log_loss": -np.log(np.clip(own, LEAST_PREDICTION, 1)),
            "brier": brier * self.most_brier / 2,
        }
        self.scores = {"confidence": -self.confidence, "entropy": special.entr(p).sum(1)}
        if "variance" in fields:
            self.scores["mutual_information"] = fields["mutual_information"]
            self.scores["variance"] = fields["variance"].sum(1)
        self.finds = {
            name: auroc(np.column_stack([-score, score]), self.wrong.astype(int), self.sample)
            for name, score in self.scores.items()
        }
        self.rarest = min(len(np.unique(inputs[kind])) for kind in (self.wrong, ~self.wrong))

    def quality(self, single: "_Classes") -> Quality:
        sample, right = self.sample, ~self.wrong
        measures = {
            "error_rate": rate(self.losses["error_rate"], sample),
            "log_loss": sample.loss(self.losses["log_loss"], -np.log(LEAST_PREDICTION)),
            "brier": sample.loss(self.losses["brier"], self.most_brier),
            "calibration_error": calibration_error(self.confidence, right, self.inputs),
        }
        gains = {}
        if self is not single and min(self.rarest, single.rarest) >= LEAST_ERRORS:
            gains = _gains(single.losses, self.losses, sample)
            best = max(single.finds, key=lambda name: single.finds[name].value)
            for name, score in self.scores.items():
                old = single.scores[best], single.wrong
                gains[name] = auroc_gain(old, (score, self.wrong), sample)
        bins = confidence_bins(self.confidence, sample.units)
        reliability = [
            (self.confidence[at].mean(), *astuple(rate(1.0 * right[at], _sample(self.inputs[at]))))
            for at in (bins == i for i in range(bins.max() + 1))
        ]
        return Quality(
            cases=len(right),
            errors=int(self.wrong.sum()),
            measures=measures,
            finds_errors=self.finds,
            gains=gains,
            reliability=_table(reliability, "stated", "observed"),
            abstention=_abstention(self.scores, self.losses["error_rate"], self.inputs, rate),
        )


class _Values:
    """An input is one case, with its mean over the outputs."""

    def __init__(self, fields: Fields, targets: Floats, inputs: Rows) -> None:
        inputs = np.unique(inputs, return_inverse=True)[1]
        self.by_input = lambda values: np.bincount(inputs, values) / np.bincount(inputs)
        self.squares, self.variance = (fields["mean"] - targets) ** 2, fields.get("variance")
        self.losses = {"squared_error": self.by_input(self.squares)}

    def quality(self, single: "_Values") -> Quality:
        losses = self.losses["squared_error"]
        sample = Sample.of(len(losses))
        measures, scores, covered = {"squared_error": _mean_loss(losses, sample)}, {}, {}
        if self.variance is not None:  # the single pass has no spread
            scores["variance"] = self.by_input(self.variance)
            for level in _LEVELS:
                inside = self.squares <= special.ndtri(0.5 + level / 2) ** 2 * self.variance
                covered[level] = rate(self.by_input(inside), sample)
            measures["coverage"] = covered[0.95]
        finds = {name: rank_correlation(score, losses) for name, score in scores.items()}
        told = scores and len(losses) >= LEAST_ERRORS
        return Quality(
            cases=len(losses),
            errors=None,
            measures=measures,
            finds_errors=finds,
            gains=_gains(single.losses, self.losses, sample) | finds if told else {},
            reliability=_table(
                [(k, *astuple(v)) for k, v in covered.items()], "stated", "observed"
            ),
            abstention=_abstention(scores, losses, np.arange(len(losses)), _mean_loss),
        )


def _sample(inputs: Rows) -> Sample:
    return Sample(np.ones(len(inputs)), inputs)


def _mean_loss(losses: Floats, sample: Sample) -> Estimate:
    return sample.loss(losses, np.inf)


def _gains(old: Fields, new: Fields, sample: Sample) -> dict[str, Estimate]:
    falls = {name: old[name] - new[name] for name in old}
    return {name: sample.estimate(x).widened(sample.unseen(x)) for name, x in falls.items()}


def _abstention(scores: Fields, losses: Floats, inputs: Rows, mean: Callable) -> pd.DataFrame:
    lines = []
    for name, score in scores.items():
        order = surest_first(score)
        for count in np.unique(np.maximum(np.round(_KEPT * len(order)), 2).astype(int)):
            loss = mean(losses[order[:count]], _sample(inputs[order[:count]]))
            lines.append((name, count / len(order), *astuple(loss)))
    return _table(lines, "score", "kept", "loss")


def _table(lines: list[tuple], *names: str) -> pd.DataFrame:
    return pd.DataFrame(lines, columns=[*names, f"{names[-1]}_low", f"{names[-1]}_high"])
