"""Tell bias from noise: by a known value, a ceiling, or repeated measurements."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import numpy as np

from biasvar.data.copies import repeated_pairs
from biasvar.stats.intervals import Estimate, Sample
from biasvar.stats.terms import NoiseKind, Terms
from biasvar.studies.options import check_loss_value
from biasvar.studies.table import TableStudy

Noise = float | Literal["estimate"] | None

LEAST_REPEATED_ROWS = 20
NEARLY_ALL = 0.9  # with this share of the rows repeated, their noise stands for that of all
MANY_INPUTS = 30


def check_noise(noise: Noise) -> None:
    if noise is not None and not (isinstance(noise, str) and noise == "estimate"):
        check_loss_value(noise, "noise", ", 'estimate' or None")


def known_noise(noise: Noise) -> float | None:
    return None if noise is None or isinstance(noise, str) else float(noise)


def bound_noise(
    study: TableStudy, terms: Terms, noise: Noise, best_gain: Estimate
) -> tuple[Terms, list[str]]:
    """The terms with bias and noise, and any warning. `best_gain` is the best model's so far."""
    if (known := known_noise(noise)) is not None:
        return with_known_noise(terms, known)
    return with_noise_ceiling(study, terms, best_gain), []


def with_noise_ceiling(study: TableStudy, terms: Terms, best_gain: Estimate) -> Terms:
    both, loss = terms.bias_plus_noise, terms.loss
    # The central prediction and the constant are predictors too, so each loss is also a ceiling.
    ceiling = min(both.value, np.inf if study.scoring.is_gamed else study.scoring.baseline.value)
    value = float(np.clip(loss.value - best_gain.value, 0, ceiling))
    high = min(value * loss.high / (loss.value or 1) + best_gain.margin / 2, both.high)
    low = 0.0
    kind: NoiseKind = "ceiling"
    if repeated := _repeated(study):
        floor, exact = repeated
        low, kind = min(floor.low, value), "repeats"
        if exact:
            value, high = min(value, floor.value), min(high, floor.high)
    bias = both.value - value
    sure = bias - np.hypot(best_gain.value - best_gain.low, terms.variance.margin / 2)
    return replace(
        terms,
        noise=Estimate(value, low, max(high, value)),
        bias=Estimate(bias, max(sure, 0), both.high - low),
        noise_kind=kind,
    )


def with_known_noise(terms: Terms, noise: float) -> tuple[Terms, list[str]]:
    both, loss, warnings = terms.bias_plus_noise, terms.loss, []
    if noise > both.high:
        warnings.append(
            f"The given noise, {noise:.4g}, is above bias plus noise, {both}, so that stands in "
            "for it. Give the noise as a loss (σ², not σ), and check the table for leaks."
        )
        noise = both.value
    elif noise > both.low:  # knowing the noise rules out the lower part of the intervals
        raised = loss.value + max(noise - both.value, 0)
        both, loss = (
            both.clipped(noise),
            Estimate(raised, max(loss.low, noise), max(loss.high, raised)),
        )
    return replace(
        terms,
        loss=loss,
        bias_plus_noise=both,
        noise=Estimate(noise, noise, noise),
        bias=Estimate(both.value - noise, both.low - noise, both.high - noise).clipped(),
        noise_kind="known",
    ), warnings


def _repeated(study: TableStudy) -> tuple[Estimate, bool] | None:
    """A floor on the noise from rows with equal inputs, and whether it is the noise itself."""
    data, repeats, targets = study.data, study.repeats, study.scoring.scored
    if repeats.inputs.max() + 1 == data.n or not study.split.is_cross_validated:
        return None
    if study.criterion.metric or study.criterion.class_weights is not None:
        return None
    scored = study.split.scored
    partner = repeated_pairs(repeats, np.random.default_rng(0))[scored]
    repeated = partner != scored
    if repeated.sum() < LEAST_REPEATED_ROWS:
        return None
    floors = study.loss.noise_floor(targets.y, data.targets(partner)) * repeated
    exact = study.loss.is_quadratic and repeated.mean() > NEARLY_ALL and data.groups is None
    rows = repeated if exact else slice(None)
    # Each row is in two pairs. With many distinct inputs, those are the independent units.
    inputs = repeats.inputs[scored][rows]
    many = len(np.unique(inputs)) >= MANY_INPUTS
    sample = Sample(targets.weights[rows], inputs if many else np.arange(len(inputs)))
    floor = sample.estimate(floors[rows])
    floor = floor if many else floor.widened(floor.margin)
    return (floor.clipped(), exact) if floor.low > 0 else None
