"""A diagnosis against its target: the classic rule, and what would reach the target."""

from __future__ import annotations

import math

from biasvar.report.amounts import Writer
from biasvar.report.summary import Section
from biasvar.results.diagnosis import FORECASTS, Diagnosis

CLASSIC = {
    "high_variance": "train {0} meets it and test {0} doesn't, so regime 1, high variance",
    "high_bias": "even train {0} misses it, so regime 2, high bias",
    "acceptable": "test {0} meets it, so acceptable",
}
# Why the measured regime differs, by the classic reading and the measured one.
DIFFERENCES = {
    ("high_variance", "high_bias"): "Yet the error is mostly bias: a model can memorize its own "
    "rows and still miss new ones in the same way each time.",
    ("high_variance", "high_bias_and_variance"): "A low train loss hides the bias on new rows.",
    ("high_variance", "near_noise_floor"): "Yet refits agree: the gap comes from fitting noise.",
    ("high_bias", "high_variance"): "Yet variance is the larger measured part: the rule calls "
    "all train loss bias, noise included.",
    ("high_bias", "high_bias_and_variance"): "The rule overlooks the variance beside it.",
    ("high_variance", "no_signal"): "Yet what the model learns from its rows holds on no others.",
    ("high_bias", "near_noise_floor"): "But the rule calls all train loss bias, noise included.",
}
UNSURE = "The rule has no intervals, so it answers where the measured terms can't."


def target_section(result: Diagnosis) -> Section:
    target, classic = result.target_loss, result.threshold_regime
    if target is None or result.regime == "acceptable":
        return Section()
    sentences, write = [], Writer(result.decomposition.loss_style)
    if classic is not None:
        why = UNSURE if result.regime == "unclear" else DIFFERENCES.get((classic, result.regime))
        sentences += [f"Classic rule: {CLASSIC[classic].format(write.heading)}.", why or ""]
    title = f"Your target {f'{write.name} ' * write.has_scorer}of {write.target(target)}"
    return Section(title, [" ".join(filter(None, [*sentences, *_reach(result, target)]))])


def _reach(result: Diagnosis, target: float) -> list[str]:
    terms = result.decomposition
    loss, write = terms.loss.value, Writer(terms.loss_style, terms.loss.value)
    if terms.noise is not None and target < terms.noise.low:
        noise, is_known = write.score(terms.noise.low), terms.noise_kind == "known"
        if write.is_shortfall:
            limit = f"the {write.name} to {noise}{' at best' * (not is_known)}"
            return [f"No model can reach it, because the noise alone holds {limit}."]
        floor = noise if is_known else f"at least {noise}"
        return [f"No model can reach it, because the noise alone is {floor}."]
    fitted = [(i, r) for i, r in enumerate(result.remedies, 1) if r.kind not in FORECASTS]
    lowest = max(loss - fitted[0][1].gain.value, 0) if fitted else loss
    unsure = [r for r in result.tried if r.kind not in FORECASTS]
    least = max(min([lowest, *(loss - r.gain.value for r in unsure)]), 0)
    if lowest <= target:
        reach = f"Remedy {fitted[0][0]} should reach it, at about {write.score(lowest)}."
    elif terms.baseline is not None and terms.baseline.value <= target:
        return ["The best constant prediction reaches it."]
    elif least <= target:
        loses = max(unsure, key=lambda r: r.gain.value).loses_rare_class
        catch = "it loses the rare class" if loses else "that may be luck"
        reach = f"A change that we tried reached {write.score(least)}, but {catch}."
    else:
        side, noise = ("above", "what the noise allows") if write.rises else ("below", "the noise")
        reach = f"The target is {side} anything that we reached ({write.score(least)} at best)"
        below_ceiling = terms.noise is None or target < terms.noise.value
        reach += f", and may be {side} {noise}." if below_ceiling else "."
    rows = result.curve.rows_needed(target)
    dates = " over the same dates" * (terms.variance_kind == "histories")
    if not rows.reachable:
        hope = "probably " * math.isfinite(rows.low)
        return [reach, f"More rows{dates or ' alone'} {hope}won't reach it."]
    value, low, high = (_rounded(n) for n in (rows.value, rows.low, rows.high))
    return [reach, f"Unchanged, the model needs about {value} rows ({low} to {high}){dates}."]


def _rounded(rows: float) -> str:
    return f"{float(f'{rows:.2g}'):,.0f}" if math.isfinite(rows) else "never"
