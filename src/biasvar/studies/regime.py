"""Name what the measured terms say."""

from __future__ import annotations

from collections.abc import Sequence

from biasvar.results.diagnosis import Regime, Remedy
from biasvar.stats.terms import Terms

# Shares of the loss.
HIGH = 0.1  # a term that is worth removing
SURELY = 0.03  # its interval must also lie above this
SMALL_GAIN = 0.05
DOMINATES = 2.0  # a term this many times the other is named alone


def regime(terms: Terms, remedies: Sequence[Remedy], target_loss: float | None) -> Regime:
    loss, variance, bias = terms.loss.value, terms.variance, terms.bias
    if target_loss is not None and loss <= target_loss:
        return "acceptable"
    # A smaller term counts too, once a remedy has shown that there is something to gain.
    could_gain = any(remedy.share.value > SMALL_GAIN for remedy in remedies)
    least = SMALL_GAIN if could_gain else HIGH
    high = {
        name: term.value
        for name, term in (("variance", variance), ("bias", bias))
        if term is not None and term.value > least * loss and term.low > SURELY * loss
    }
    if len(high) == 2 and max(high.values()) < DOMINATES * min(high.values()):
        return "high_bias_and_variance"
    if high:
        return "high_variance" if max(high, key=high.__getitem__) == "variance" else "high_bias"
    known_bias = terms.noise_kind == "known" and bias is not None and bias.value > HIGH * loss
    vague = variance.high > 2 * HIGH * loss or terms.loss.high > 2 * loss
    if loss > 0 and (variance.value > HIGH * loss or vague or could_gain or known_bias):
        return "unclear"
    return "near_noise_floor"


def threshold_regime(terms: Terms, target_loss: float | None) -> Regime | None:
    """The classic rule, from train and test loss alone."""
    if target_loss is None or terms.train_loss is None:
        return None
    if terms.loss.value <= target_loss:
        return "acceptable"
    return "high_variance" if terms.train_loss.value <= target_loss else "high_bias"
