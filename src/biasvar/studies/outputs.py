"""The terms of each output: a column of a regression, or one of several labels a row.

An output is judged as if it were the whole target, from its own column of the same predictions.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.arrays import Floats
from biasvar.data.columns import output_names
from biasvar.errors import BiasvarError
from biasvar.stats.estimates import Estimates
from biasvar.stats.intervals import Estimate, Sample
from biasvar.stats.layout import NEAR_FULL
from biasvar.stats.losses import LOSSES, Loss, Outcomes
from biasvar.stats.metric import guesses
from biasvar.stats.metric_stack import under_metric
from biasvar.stats.record import FitSet, Record
from biasvar.stats.scoring import Scoring, Targets
from biasvar.stats.stack import baseline, decompose_stack
from biasvar.stats.tails import NONE_SEEN
from biasvar.stats.terms import Terms
from biasvar.studies.criterion import Criterion, of_scorer

MOST_OUTPUTS = 500  # each takes about a hundredth of a second
MOST_SCORED = 20  # with more outputs, each gets a plain loss: a metric costs ten times as much
TERMS = ("loss", "variance", "bias_plus_noise", "baseline")
TWO_CLASSES = np.arange(2)


@dataclass(frozen=True, eq=False)
class Output:
    """One column, and what judges it. A label is two classes."""

    column: int
    is_label: bool
    criterion: Criterion

    @property
    def most(self) -> float:
        return self.criterion.most(1 + self.is_label)

    def values(self, values: NDArray) -> NDArray:
        """From `(..., outputs)` targets, values or probabilities."""
        own = values[..., self.column, None]
        return np.concatenate([1 - own, own], axis=-1) if self.is_label else own

    def outputs(self, outputs: NDArray) -> NDArray:
        """What a model of this column alone would give."""
        is_position = self.criterion.loss.output == "labels"
        return outputs[..., self.column, None] if is_position else self.values(outputs)

    def targets(self, targets: Targets) -> Targets:
        return replace(targets, y=self.values(targets.y))

    def scoring(self, whole: Scoring) -> Scoring:
        plain = whole.rowwise
        scored, watched = self.targets(plain.scored), self.targets(plain.watched)
        trained = plain.trained and self.targets(plain.trained)
        own = Scoring(self.criterion.loss, scored, watched, plain.watched_at, trained)
        return self.criterion.scoring(own)


Measure = Callable[[Output], tuple[Terms, Estimate] | None]
"""An output's terms and baseline, unless its metric is undefined."""


def of_record(
    criterion: Criterion, record: Record, terms: Terms, names: Sequence[Any] | None
) -> pd.DataFrame | None:
    """`Decomposition.outputs`, for a table."""

    def measure(output: Output) -> tuple[Terms, Estimate] | None:
        scoring = output.scoring(record.scoring)
        sets = (
            FitSet(scoring, s.layout, [o if o is None else output.outputs(o) for o in s.outputs])
            for s in record.sets
        )
        own = Record(scoring, record.n_train, tuple(sets))
        return (Estimates(own).terms, scoring.baseline) if own.sizes(*NEAR_FULL) else None

    return _table(criterion, record.scoring.rowwise.scored, terms, names, measure)


def of_stack(
    criterion: Criterion,
    scoring: Scoring,
    stack: Floats,
    outcomes: Outcomes,
    sample: Sample | None,
    terms: Terms,
    names: Sequence[Any] | None = None,
    widened: Callable[[Terms], Terms] | None = None,
) -> pd.DataFrame | None:
    """The same, from the arguments of `decompose_stack`. `scoring` has drawn or given targets."""
    if not _has_outputs(criterion.loss, stack.shape[2]):
        return None
    decoded, scored = criterion.loss.decode(stack), scoring.rowwise.scored

    def measure(output: Output) -> tuple[Terms, Estimate] | None:
        loss, own = output.criterion.loss, [(chance, output.values(y)) for chance, y in outcomes]
        column = loss.encode(output.outputs(decoded), len(TWO_CLASSES))
        split = decompose_stack(loss, column, own, sample)
        if output.criterion.metric:
            judge = output.scoring(scoring)
            try:
                split = under_metric(judge, column, scored.clusters, split.rows, None, not sample)
            except BiasvarError:
                return None
        constant = judge.baseline if output.criterion.metric else baseline(loss, own, sample)
        return widened(split.terms) if widened else split.terms, constant

    return _table(criterion, scored, terms, names, measure)


def _has_outputs(loss: Loss, columns: int) -> bool:
    return 1 < columns <= MOST_OUTPUTS and (loss.is_per_label or not loss.is_for_classes)


def _table(
    whole: Criterion, targets: Targets, terms: Terms, names: Sequence[Any] | None, measure: Measure
) -> pd.DataFrame | None:
    if not _has_outputs(whole.loss, count := targets.y.shape[1]):
        return None
    plain, outputs, lines = Criterion.of(_plain_loss(whole, targets)), [], []
    for column in range(count):
        usual = Output(column, whole.loss.is_per_label, plain)
        output = (count <= MOST_SCORED and _scored(usual, whole, targets)) or usual
        found = measure(output)
        output, found = (output, found) if found else (usual, measure(usual))
        assert found is not None
        own = dict(vars(found[0].within(output.most)))
        if output.is_label and output.criterion.metric:  # a few rows that all err may be bad luck
            sure = max(1 - NONE_SEEN / output.values(targets.y).sum(axis=0).min(), 0)
            for name in ("loss", "bias_plus_noise"):
                own[name] = replace(own[name], low=min(own[name].low, own[name].value * sure))
        outputs.append(output)
        lines.append(own | {"baseline": found[1]})
    ends = {
        name: np.array([[line[name].value, line[name].low, line[name].high] for line in lines])
        for name in TERMS
    }
    if _is_mean(whole, outputs, targets):
        most = max(output.most for output in outputs)
        ends = _averaging_to(terms, ends, whole.style.has_net_variance, most)
    columns = {
        name + suffix: values
        for name in TERMS
        for suffix, values in zip(("", "_low", "_high"), ends[name].T, strict=True)
    }
    labels = [output.criterion.style.label for output in outputs]
    return pd.DataFrame({"measure": labels} | columns, index=output_names(names, count))


def _plain_loss(whole: Criterion, targets: Targets) -> Loss:
    """The whole's own loss, unless that is no mean over the outputs."""
    if whole.loss.is_per_label:
        return LOSSES[whole.loss.name]
    if not whole.metric:
        with suppress(Exception):  # the user's own loss may need all the columns
            own = [Output(j, False, whole) for j in range(targets.y.shape[1])]
            if _is_mean(whole, own, targets):
                return whole.loss
    return LOSSES["squared"]


def _scored(output: Output, whole: Criterion, targets: Targets) -> Output | None:
    """Under the whole's metric, where that is defined for this column alone."""
    own = output.targets(targets)
    if not whole.metric or whole.scorer is None or not np.ptp(own.y, axis=0).all():
        return None
    if (scorer := whole.scorer.for_one_output()) is None:
        return None
    with suppress(BiasvarError):
        criterion = of_scorer(scorer, [], own, TWO_CLASSES if output.is_label else None)
        return replace(output, criterion=criterion)
    return None


def _is_mean(whole: Criterion, outputs: Sequence[Output], targets: Targets) -> bool:
    """Whether the whole's loss is the mean of theirs, on made-up predictions."""

    def total(by: Criterion, outputs: NDArray, rows: Targets) -> float:
        encoded = by.loss.encode(outputs, rows.y.shape[1])
        if by.metric:
            return by.metric.shortfall(encoded, rows)
        return float(np.average(by.loss(encoded, rows.y), weights=rows.weights))

    # Each column errs on rows of its own. With an odd seed, it takes only its own values.
    columns = enumerate(np.hsplit(targets.y, targets.y.shape[1]))
    guess = np.hstack([guesses(y, whole.loss, 2 * j + 1) for j, y in columns])
    each = [total(one.criterion, one.outputs(guess), one.targets(targets)) for one in outputs]
    return bool(np.isclose(np.mean(each), total(whole, guess, targets), rtol=1e-6, atol=0))


def _averaging_to(
    terms: Terms, ends: dict[str, Floats], is_net: bool, most: float
) -> dict[str, Floats]:
    """Each output was carried to the full size alone, so their mean is a little off the whole's.

    `ends` are `(outputs, 3)`: each term's value and the two ends of its interval.
    """
    if not (mean := ends["loss"][:, 0].mean()) > 0:
        return ends
    own = {name: ends[name] * terms.loss.value / mean for name in TERMS[:3]}
    loss, variance = own["loss"][:, 0], own["variance"][:, 0]
    for _ in range(30):  # it moves most where a line has room both ways
        room = np.abs(variance) * (loss - variance) / np.maximum(loss, 1e-300) + 1e-9 * loss
        moved = variance + (terms.variance.value - variance.mean()) * room / (room.mean() or 1)
        variance = np.clip(moved, -most if is_net else 0, loss)
    step = (variance - own["variance"][:, 0])[:, None]
    own["variance"] = np.maximum(own["variance"] + step, -most if is_net else 0)
    own["bias_plus_noise"] = np.maximum(own["bias_plus_noise"] - step, 0)
    return ends | {name: np.minimum(values, most) for name, values in own.items()}
