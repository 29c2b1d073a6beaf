"""What a study judges by: the user's loss or metric, or else what the model was built for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Floats, Rows
from biasvar.data.learner import Learner
from biasvar.data.purposes import Purpose, purpose_of
from biasvar.data.scorers import Scorer, fitting_scorer
from biasvar.errors import BiasvarError
from biasvar.stats.intervals import Estimate
from biasvar.stats.label_losses import per_label
from biasvar.stats.label_scoring import LabelScoring
from biasvar.stats.losses import LOSSES, Loss, LossStyle
from biasvar.stats.metric import Metric, guesses
from biasvar.stats.metric_scoring import MetricScoring
from biasvar.stats.metric_trials import examined
from biasvar.stats.objectives import Pinball
from biasvar.stats.scoring import Scoring, Targets
from biasvar.studies.options import Options, check_loss, check_targets

LEAST_FOLD_ROWS = 5
STAND_INS = {
    "values": Pinball(0.5),
    "probabilities": LOSSES["brier"],
    "labels": LOSSES["zero_one"],
}
ROW_LOSSES = {
    # scikit-learn's functions that are a loss of single rows.
    "mean_squared_error": "squared",
    "mean_absolute_error": "absolute",
    "mean_poisson_deviance": "poisson",
    "log_loss": "log",
    "brier_score_loss": "brier",
    "accuracy_score": "zero_one",
    "zero_one_loss": "zero_one",
}


@dataclass(frozen=True, eq=False)
class Criterion:
    loss: Loss
    """Under a metric, a loss that takes the same predictions and only stands in for it."""
    name: str
    style: LossStyle
    metric: Metric | None = None
    scorer: Scorer | None = None
    """The user's, or the model's own. It may be a plain loss, and then there is no `metric`."""
    class_weights: Floats | None = None
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(cls, loss: Loss) -> Criterion:
        return cls(loss, loss.name, loss.style)

    def weighed(self, targets: Targets) -> Targets:
        """Rows with the user's weights, as this criterion counts them."""
        weights = targets.weights
        if self.class_weights is not None:
            weights = weights * (targets.y @ self.class_weights)
        elif self.metric and self.scorer and not self.scorer.is_weighted:
            weights = np.ones(len(weights))
        reads_inputs = self.scorer and self.scorer.declared.reads_inputs
        return replace(targets, weights=weights, source=targets.source if reads_inputs else None)

    def by_folds(self, targets: Targets, folds: Rows) -> Targets:
        """Such that the loss is the mean of each fold's own, as in scikit-learn.

        A metric that some fold is too small for stays that of all the rows.
        """
        if self.metric is None:
            totals = np.bincount(folds, targets.weights)
            return replace(
                targets, weights=targets.weights / np.where(totals > 0, totals, 1)[folds]
            )
        own = replace(targets, folds=folds)
        if np.bincount(folds).min() < LEAST_FOLD_ROWS:
            return targets
        return (
            own if np.isfinite(self.metric.shortfall(guesses(own.y, self.loss), own)) else targets
        )

    def most(self, outputs: int) -> float:
        return self.metric.most if self.metric else self.loss.bound(outputs)

    def scoring(self, plain: Scoring) -> Scoring:
        kind = LabelScoring if self.loss.is_per_label else MetricScoring
        return plain if self.metric is None else kind.of(self.metric, plain)

    def score(self, loss: Estimate, margin: float | None) -> Estimate | None:
        """That loss as the scorer would state it. `margin` is `Scoring.score_margin`."""
        if self.scorer is None:
            return None
        score = Estimate(*(self.style.perfect - end for end in (loss.value, loss.high, loss.low)))
        return score if margin is None else Estimate.around(score.value, margin)


def choose_criterion(
    options: Options,
    learners: Sequence[Learner],
    targets: Targets,
    classes: NDArray | None,
    counts: Floats | None,
    checked: Callable[[Criterion], Criterion],
) -> Criterion:
    """`targets` have the user's own weights. `counts` are each class's training rows.

    `checked` refuses a criterion that the study can't use.
    """
    if options.scoring is not None:
        return checked(of_scorer(options.scoring, learners, targets, classes, options.shortcuts))
    if options.loss != "auto":
        return checked(of_loss(fitting_loss(check_loss(options.loss), classes), learners, targets))
    is_sure = all(learner.has_probabilities for learner in learners)
    usual = LOSSES["squared" if classes is None else "brier" if is_sure else "zero_one"]
    usual, seen = fitting_loss(usual, classes), classes
    if usual.is_per_label:  # to a model's settings, each label is two classes
        seen, counts = np.arange(2), np.array([(1 - targets.y).sum(), targets.y.sum()])
    heft = None
    if classes is not None and not usual.is_per_label and np.ptp(targets.weights):
        heft = targets.weights @ targets.y / np.maximum(targets.y.sum(axis=0), 1)
    purposes = [
        purpose_of(
            learner.template,
            seen,
            counts,
            options.fit_params or {},
            heft if heft is not None and learner.weight_keyword else None,
        )
        for learner in learners
    ]
    if (purpose := next(filter(None, purposes), None)) is None:
        return of_loss(usual, learners, targets)
    try:
        if not all(map(purpose.matches, purposes)):
            raise BiasvarError("The other models are built for something else.")
        return checked(_of_purpose(purpose, usual, learners, targets, classes, options.shortcuts))
    except BiasvarError as error:
        warning = (
            f"This is measured by {usual.label}, which may undo a purpose: {purpose.reason}. "
            f"{error} Say what counts with scoring= (--scoring)."
        )
        return replace(of_loss(usual, learners, targets), warnings=(warning,))


def _of_purpose(
    purpose: Purpose,
    usual: Loss,
    learners: Sequence[Learner],
    targets: Targets,
    classes: NDArray | None,
    shortcuts: bool,
) -> Criterion:
    if purpose.is_vague:
        raise BiasvarError("That doesn't say which metric it is for.")
    if usual.is_per_label and purpose.class_weights is not None:
        raise BiasvarError("With several labels a row, class weights don't weigh the loss.")
    if purpose.scoring is not None:
        plain = of_scorer(purpose.scoring, learners, targets, classes, shortcuts)
    else:
        plain = of_loss(
            fitting_loss(purpose.loss, classes) if purpose.loss else usual, learners, targets
        )
    style = replace(plain.style, reason=purpose.reason)
    if purpose.class_weights is not None:
        style = replace(style, label=f"class-weighted {style.label}")
    return replace(plain, style=style, class_weights=purpose.class_weights)


def fitting_loss(loss: Loss, classes: NDArray | None) -> Loss:
    """`classes` are as in `Dataset.model_classes`."""
    return per_label(loss) if classes is not None and classes.ndim == 2 else loss


def of_loss(loss: Loss, learners: Sequence[Learner], targets: Targets) -> Criterion:
    unsure = [learner for learner in learners if not learner.has_probabilities]
    if loss.output == "probabilities" and unsure:
        raise BiasvarError(
            f"loss={loss!r} needs probabilities, but {unsure[0]} has no predict_proba. "
            "Use loss='zero_one', or a model that gives probabilities."
        )
    check_targets(loss, targets.y)
    return Criterion.of(loss)


def of_scorer(
    scoring: Any,
    learners: Sequence[Learner],
    targets: Targets,
    classes: NDArray | None,
    shortcuts: bool = True,
) -> Criterion:
    check_targets(LOSSES["squared"], targets.y)
    try:
        return _of_scorer(scoring, learners, targets, classes, shortcuts)
    except BiasvarError:
        if classes is None or classes.ndim > 1 or targets.y.any(axis=0).all():
            raise
    absent, size = np.flatnonzero(~targets.y.any(axis=0)), len(targets.y)
    added = np.eye(len(classes))[np.resize(absent, max(size, len(absent)))]
    longer = targets.at(np.arange(size + len(added)) % size)
    whole = replace(longer, y=np.vstack([targets.y, added]))
    criterion = _of_scorer(scoring, learners, whole, classes, shortcuts)
    if criterion.metric is None:  # a loss of single rows needs no other rows
        return criterion
    names = ", ".join(repr(str(label)) for label in classes[absent[:5]])
    raise BiasvarError(
        f"The rows that test the model have no class {names}{' and more' * (len(absent) > 5)}, and "
        f"scoring={criterion.metric.name} can't be measured without. Test on rows that have every "
        "class, or use loss='log' or 'brier'."
    )


def _of_scorer(
    scoring: Any,
    learners: Sequence[Learner],
    targets: Targets,
    classes: NDArray | None,
    shortcuts: bool,
) -> Criterion:
    scorer = fitting_scorer(scoring, learners, targets, classes)
    loss, declared = fitting_loss(STAND_INS[scorer.output], classes), scorer.declared
    is_unweighted = not scorer.is_weighted and bool(np.ptp(targets.weights))
    warnings = [
        f"scoring={declared} takes no sample_weight, or ignores it, so only the fits are weighted."
    ]
    if not scorer.is_weighted:
        targets = replace(targets, weights=np.ones(len(targets.y)))
    if (same := _as_row_loss(scorer, loss, targets)) is not None:
        return same
    scorer = scorer.sped_up(loss, targets) if shortcuts else scorer
    metric = examined(
        scorer,
        loss,
        targets,
        str(declared),
        is_own=not declared.is_scikit_learns,
        reads_inputs=declared.reads_inputs,
    )

    if loss.is_per_label and declared.is_scikit_learns and 0 < metric.perfect <= 1:
        # A label without rows scores 0. That a sample may lack one is no doubt about perfection.
        varies = metric.perfect_varies and declared.keywords.get("average") == "samples"
        most = metric.most if metric.perfect == 1 else 1 if varies else metric.perfect
        metric = replace(metric, perfect_varies=varies, most=most)

    label = declared.label + " per row" * metric.is_per_row
    is_error = declared.is_error or metric.perfect == 0
    shortfall = f"1 - {label}" if metric.perfect == 1 else f"shortfall in {label}"
    style = LossStyle(
        label if metric.perfect == 0 and not metric.perfect_varies else shortfall,
        has_net_variance=loss.power > 1,
        score_label=label,
        perfect=metric.perfect,
        is_error=is_error,
    )
    return Criterion(
        loss, declared.name, style, metric, scorer, warnings=tuple(warnings * is_unweighted)
    )


def _as_row_loss(scorer: Scorer, stand_in: Loss, targets: Targets) -> Criterion | None:
    """The loss that the scorer is, where its name says so and a trial bears that out."""
    declared = scorer.declared
    if not declared.is_scikit_learns or stand_in.is_per_label:
        return None
    loss = LOSSES.get(ROW_LOSSES.get(declared.function, ""))
    if declared.function == "mean_pinball_loss" and 0 < declared.keywords.get("alpha", 0.5) < 1:
        loss = Pinball(declared.keywords.get("alpha", 0.5))
    if loss is None or loss.output != stand_in.output:
        return None
    guess = guesses(targets.y, stand_in)
    encoded = guess if loss.output == "labels" else loss.encode(guess, None)
    own = targets.sample.mean(loss(encoded, targets.y))
    is_error = declared.function != "accuracy_score"
    perfect, [score] = float(not is_error), scorer(guess, targets, targets.weights[None])
    if not (own > 0 and np.isclose(own, perfect - score, rtol=1e-6, atol=0)):
        return None
    label = loss.label if is_error else declared.label
    style = replace(loss.style, score_label=label, perfect=perfect, is_error=is_error)
    return Criterion(loss, loss.name, style, None, scorer)
