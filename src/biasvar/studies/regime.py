"""Name what the measured terms say."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from biasvar.results.diagnosis import Obstacle, Regime
from biasvar.stats.intervals import Estimate
from biasvar.stats.terms import Terms

if TYPE_CHECKING:  # its models load slowly
    from biasvar.studies.remedies import Trials

# Shares of the loss.
HIGH = 0.1  # a term or a gain that is worth having
SURELY = 0.03  # a high term's interval must also lie above this
MOST = 0.5
DOMINATES = 2.0  # a term this many times the other is named alone
UNKNOWN = 5.0  # where the constant's loss may be this many times larger, a few rows decide it


class Verdict(NamedTuple):
    regime: Regime
    obstacle: Obstacle | None = None
    """What makes it unclear."""


def judge(
    terms: Terms,
    baseline: Estimate,
    trials: Trials,
    target_loss: float | None,
    shift: Estimate | None = None,
) -> Verdict:
    """`terms` has the bias and the noise."""
    assert terms.bias is not None and terms.noise is not None
    loss = terms.loss.value
    unlooked = Verdict("unclear", "no_rivals" if trials.has_rivals else "no_stronger_model")
    if target_loss is not None and loss <= target_loss:
        return Verdict("acceptable")
    # What a model that has seen the new rows removes counts as bias, and so holds the shift.
    others = max(HIGH * loss, terms.variance.value, terms.bias.value / 2)
    if shift and shift.value > others and shift.low > SURELY * loss:
        return Verdict("shift")
    if trials.signal == "none" and baseline.high > UNKNOWN * baseline.value:
        return Verdict("unclear", "few_rows_decide")
    if trials.signal == "none":
        return Verdict("no_signal") if trials.tried_rivals else unlooked
    if trials.signal == "weak":
        return Verdict("unclear", "weak_signal")
    if loss <= 0:
        return Verdict("near_noise_floor")

    variance, bias = _as_cured(terms, trials)
    smaller, larger = sorted([variance, bias], key=float)
    is_high = [term.value > HIGH * loss and term.low > SURELY * loss for term in (smaller, larger)]
    both = all(is_high) and larger.value < DOMINATES * smaller.value
    if is_high[1] and larger is bias:  # whatever was not tried could only show more of it
        return Verdict("high_bias_and_variance" if both else "high_bias")

    # What is unexplained may be bias, in so far as nobody has looked.
    unexplained = terms.noise.value - terms.noise.low
    if is_high[1] and trials.overfits and not trials.has_rivals:  # it has capacity to spare
        return Verdict("high_variance")
    if not trials.tried_rivals and unexplained > max(variance.value - bias.value, HIGH * loss):
        return unlooked
    if not trials.tried_capacity and unexplained > MOST * loss:
        return Verdict("unclear", "no_capacity_change")
    if is_high[1]:
        return Verdict("high_bias_and_variance" if both else "high_variance")
    if larger.value > HIGH * loss or variance.high > 2 * HIGH * loss or terms.loss.high > 2 * loss:
        return Verdict("unclear", "wide_intervals")
    if any(remedy.share.value > HIGH for remedy in trials.helped):
        return Verdict("unclear", "small_terms")
    return Verdict("near_noise_floor")


def _as_cured(terms: Terms, trials: Trials) -> tuple[Estimate, Estimate]:
    """The variance and the bias, going by what removes them.

    Refits whose training is cut short differ as much on their own rows as on others. What training
    longer removes is bias, and only half of the gap to the train loss is owed to the rows.
    """
    assert terms.bias is not None
    variance, bias, train = terms.variance, terms.bias, terms.train_loss
    is_own = not trials.has_rivals and not trials.overfits
    kinds = ("train_longer", *("add_capacity", "given") * is_own)
    cures = [remedy.gain for remedy in trials.helped if remedy.kind in kinds]
    if train is None or not cures or (cure := max(cures, key=float)).value < bias.value:
        return variance, bias
    cure = replace(cure, low=max(cure.low, min(cure.value, HIGH * terms.loss.value)))  # it helps
    left = max((terms.loss.value - train.value) / 2, variance.value - cure.value, 0)
    return variance.scaled(left / variance.value) if left < variance.value else variance, cure


def threshold_regime(terms: Terms, target_loss: float | None) -> Regime | None:
    """The classic rule, from train and test loss alone."""
    if target_loss is None or terms.train_loss is None:
        return None
    return classic_regime(terms.train_loss.value, terms.loss.value, target_loss)


def classic_regime(train: float | None, test: float | None, target_loss: float) -> Regime | None:
    """`None` where a loss that would decide it is not known."""
    if test is not None and test <= target_loss:
        return "acceptable"
    if train is not None and train > target_loss:
        return "high_bias"
    return None if train is None or test is None else "high_variance"
