"""The terms from many fits that all predicted the same rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from biasvar.arrays import Floats
from biasvar.stats.intervals import Estimate, Sample, quantile
from biasvar.stats.losses import Loss, Outcomes
from biasvar.stats.terms import RowTerms, Terms

JACKKNIFE_GROUPS = 20


@dataclass(frozen=True)
class StackTerms:
    terms: Terms
    rows: RowTerms
    fit_losses: Floats
    """`(fits,)`"""
    parts: Floats
    """Each scored row's part in the loss."""


def endless(loss: Loss, total: float, central: float, fits: int) -> float:
    """The loss of the central prediction of endless fits, from one fit's and from that of a few.

    The mean of k fits still holds 1 / k of their variance, and a median π / 2k.
    """
    if loss.power == 1:
        return total - max(total - central, 0) * fits / max(fits - 1, 1)
    held = min(np.pi / 2 / fits, 0.5)
    return (
        np.sqrt(max(central**2 - held * total**2, 0) / (1 - held)) if central < total else central
    )


def decompose_stack(
    loss: Loss, stack: Floats, outcomes: Outcomes, sample: Sample | None, best: Floats | None = None
) -> StackTerms:
    """Split the loss of `(fits, rows, outputs)`.

    `sample` is `None` where the rows are the whole population, and add no error of their own.
    `best` holds the best possible predictions, where they are known.
    """
    fits, size = stack.shape[:2]
    losses = np.array([loss.expected(predictions, outcomes) for predictions in stack])
    noise = None if best is None else loss.expected(best, outcomes)
    weights = np.full(size, 1 / size) if sample is None else sample.weights

    def row_terms(kept: Any) -> dict[str, Floats]:
        chosen, total = stack[kept], losses[kept].mean(axis=0)
        central = loss.central(chosen)
        variance = total - loss.expected(central, outcomes)
        spread = loss(chosen, loss.decode(central)).mean(axis=0)
        # The central prediction of k fits still holds 1 / k of their variance.
        k, variances = len(chosen), variance @ weights
        if loss.power == 1:
            spread = variance = np.maximum(variance, 0) * k / max(k - 1, 1)
        elif variances > 0:
            mean = total @ weights
            limit = endless(loss, mean, mean - variances, k)
            variance = total - (total - variance) * limit / max(mean - variances, 1e-300)
            spread = spread / np.sqrt(1 - 1 / k)
        terms = {"loss": total, "variance": variance, "spread": spread}
        terms["bias_plus_noise"] = total - variance
        return (
            terms if noise is None else terms | {"bias": total - variance - noise, "noise": noise}
        )

    rows = row_terms(slice(None))
    groups = min(fits, JACKKNIFE_GROUPS)
    without = [row_terms(np.arange(fits) % groups != g) for g in range(groups)]
    terms, most = {}, loss.bound(stack.shape[2])
    for name, values in rows.items():
        error = np.std([part[name] @ weights for part in without]) * np.sqrt(groups - 1)
        if sample is None:
            mean = Estimate.around(values @ weights, 0)
        else:
            can_be_negative = name == "bias" or (name == "variance" and loss.power == 2)
            mean = sample.estimate(values) if can_be_negative else sample.loss(values, most)
        terms[name] = mean.widened(quantile(groups) * error)
    return StackTerms(
        Terms(**within_bounds(terms, loss), noise_kind="unknown" if best is None else "known"),
        RowTerms(rows, loss.decode(loss.central(stack))),
        losses @ weights,
        rows["loss"],
    )


def within_bounds(terms: dict[str, Estimate], loss: Loss) -> dict[str, Estimate]:
    """Sampling error can push the bias below 0. Keep it at 0, and the parts adding up."""
    values = {name: term.value for name, term in terms.items()}
    floor = min(values.get("noise", 0.0), values["loss"])
    if values["bias_plus_noise"] < floor:
        values |= {"bias_plus_noise": floor, "variance": values["loss"] - floor}
        if loss.power == 1:
            values["spread"] = values["variance"]
    if "noise" in values:
        values |= {"noise": floor, "bias": values["bias_plus_noise"] - floor}
    moved = {
        name: Estimate(value, min(terms[name].low, value), max(terms[name].high, value))
        for name, value in values.items()
    }
    return {
        name: term if name == "variance" and loss.power == 2 else term.clipped()
        for name, term in moved.items()
    }


def baseline(loss: Loss, outcomes: Outcomes, sample: Sample | None) -> Estimate:
    """The expected loss of the best constant prediction."""
    rows, outputs = shape = np.broadcast_shapes(*(y.shape for _, y in outcomes))
    targets = np.vstack([np.broadcast_to(y, shape) for _, y in outcomes])
    chances = np.concatenate([np.broadcast_to(chance, rows) for chance, _ in outcomes])
    losses = loss.expected(np.broadcast_to(loss.best_constant(targets, chances), shape), outcomes)
    return sample.loss(losses, loss.bound(outputs)) if sample else Estimate.around(losses.mean(), 0)
