"""A metric's terms, from many fits that all predicted the same inputs."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from biasvar.arrays import Floats, Rows
from biasvar.errors import BiasvarError
from biasvar.stats.intervals import Estimate, Sample, quantile
from biasvar.stats.losses import Outcomes
from biasvar.stats.scoring import Scoring
from biasvar.stats.stack import StackTerms, endless, within_bounds
from biasvar.stats.terms import RowTerms, Terms

DRAWN_ROWS = 20_000  # each input is repeated, with targets spread evenly over its outcomes
JACKKNIFE_GROUPS = 10


def drawn(outcomes: Outcomes, rng: np.random.Generator) -> tuple[Rows, Floats]:
    """Positions of inputs, each many times, and a target for each."""
    size, outputs = np.broadcast_shapes(*(y.shape for _, y in outcomes))
    repeats = max(DRAWN_ROWS // size, 1)
    levels = (np.arange(repeats) + rng.random((size, 1))) / repeats
    targets, below = np.zeros((size, repeats, outputs)), np.zeros((size, 1))
    for chance, y in outcomes:
        targets = np.where((levels >= below)[..., None], y[:, None], targets)
        below = below + np.reshape(chance, (-1, 1))
    return np.repeat(np.arange(size), repeats), targets.reshape(-1, outputs)


def under_metric(
    scoring: Scoring, stack: Floats, inputs: Rows, plain: RowTerms, best: Floats | None, exact: bool
) -> StackTerms:
    """Split the shortfall of `(fits, inputs, outputs)`, where each scored row has one of `inputs`.

    `plain` has the terms of the loss that stands in. `best` is the best prediction of each scored
    row, if one is known. Rows that are `exact` are the whole population.
    """
    loss, scored, fits = scoring.loss, scoring.scored, len(stack)
    everywhere = np.arange(len(inputs))
    losses = np.array([scoring.total(one[inputs], scored) for one in stack])
    if not np.isfinite(losses).all():
        raise BiasvarError("The metric is undefined for some fits' predictions. Choose another.")

    def values(kept: Any) -> dict[str, float]:
        total = losses[kept].mean()
        rest = scoring.total(loss.central(stack[kept])[inputs], scored)
        rest = max(endless(loss, total, rest, len(losses[kept])), 0)
        return {"loss": total, "variance": total - rest, "bias_plus_noise": rest}

    def parts_of(predictions: Any, mean: float | None = None) -> Floats:
        parts = scoring.parts([(everywhere, one) for one in predictions]).means
        return parts if mean is None else parts + mean - scored.sample.mean(parts)

    means, central = values(slice(None)), loss.central(stack)[inputs]
    parts = {"loss": parts_of(stack[:3, inputs], means["loss"])}
    of_central = parts_of([central])
    parts["bias_plus_noise"] = (
        of_central + means["bias_plus_noise"] - scored.sample.mean(of_central)
    )
    parts["variance"] = parts["loss"] - parts["bias_plus_noise"]
    groups = min(fits, JACKKNIFE_GROUPS)
    without = [values(np.arange(fits) % groups != g) for g in range(groups)]
    errors = {name: np.std([one[name] for one in without]) * np.sqrt(groups - 1) for name in means}
    if best is not None:
        parts["noise"], errors["noise"] = parts_of([best]), np.float64(0)
        parts["bias"], errors["bias"] = (
            parts["bias_plus_noise"] - parts["noise"],
            errors["variance"],
        )
    terms = {}
    for name, each in parts.items():
        mean = scored.sample.estimate(each)
        if exact:
            mean = Estimate.around(mean.value, 0)
        elif name in ("loss", "bias_plus_noise", "noise"):
            mean = scoring.estimate(each)
            if name == "bias_plus_noise" and loss.power == 1:  # endless fits beat the mean of these
                mean = mean.clipped(0, max(scoring.estimate(of_central).high, mean.value))
        terms[name] = mean.widened(quantile(groups) * errors[name])
    terms["spread"] = terms["variance"]
    if loss.power > 1:
        gaps = np.array([2 * scoring.gap(one[inputs], central, scored) for one in stack[:10]])
        spread = Sample.of(len(gaps)).estimate(gaps).scaled(1 / np.sqrt(1 - 1 / fits))
        terms["spread"] = spread.widened(spread.value * terms["loss"].margin / (losses.mean() or 1))
    terms = within_bounds(terms, loss)
    for name in terms if loss.power == 1 else ["variance"]:  # a net variance can be negative
        terms[name] = terms[name].clipped(-np.inf, terms["loss"].high)

    blame = np.broadcast_to(scoring.emphasis(central), len(inputs))
    rows = _shared_out(terms, plain, np.bincount(inputs, blame))
    kind = "unknown" if best is None else "known"
    return StackTerms(Terms(**terms, noise_kind=kind), rows, losses, parts["loss"])  # type: ignore[arg-type]


def _shared_out(terms: dict[str, Estimate], plain: RowTerms, emphasis: Floats) -> RowTerms:
    def share(name: str, like: str) -> Floats:
        shape = np.maximum(plain.terms[like], 0) * emphasis + 1e-300
        return shape * terms[name].value / shape.mean()

    rows = {"variance": share("variance", "spread")}
    rows["bias_plus_noise"] = share("bias_plus_noise", "bias_plus_noise")
    if "noise" in terms:
        rows |= {name: share(name, "bias_plus_noise") for name in ("bias", "noise")}
    return replace(plain, terms={"loss": rows["variance"] + rows["bias_plus_noise"]} | rows)
