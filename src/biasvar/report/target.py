"""A result against its target: whether that is met, what would meet it, and the classic rule."""

from __future__ import annotations

import math

from biasvar.report import history, words
from biasvar.report.amounts import Writer
from biasvar.results.base import Run
from biasvar.results.curve import LearningCurve
from biasvar.results.diagnosis import FORECASTS, Diagnosis, Remedy
from biasvar.stats.intervals import Estimate

CLASSIC = {
    "high_variance": "The model meets the target on its training rows but not on new ones, which "
    "textbooks call high variance (regime 1).",
    "high_bias": "The model misses the target even on its training rows, which textbooks call high "
    "bias (regime 2).",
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
FAR = 16  # times the rows: the furthest that a forecast is drawn
UNSURE = "The rule has no intervals, so it answers where the measured terms can't."


def classic_rule(result: Diagnosis) -> list[str]:
    if (classic := result.threshold_regime) not in CLASSIC:
        return []
    assert classic is not None
    why = UNSURE if result.regime == "unclear" else DIFFERENCES.get((classic, result.regime))
    return [CLASSIC[classic], *filter(None, [why])]


def headline(write: Writer, target: float, loss: Estimate, way: str) -> str:
    """Whether the target is met, and else the `way` to meet it."""
    named = f"Your target {f'{write.name} ' * write.has_scorer}of {write.target(target)} is"
    if loss.value <= target:
        return f"{named} {'probably ' * (loss.high > target)}met."
    return f"{named} {'probably ' * (loss.low <= target)}not met. {way}"


def by_rows(curve: LearningCurve, target: float, run: Run) -> tuple[bool, str]:
    """Whether more rows would meet it, and a sentence on that."""
    rows, dates = curve.rows_needed(target), history.same_dates(curve)
    if not rows.reachable:
        hope = "probably " * math.isfinite(rows.low)
        return False, f"More rows{dates or ' alone'} {hope}won't meet it."
    value, low, high = (_rounded(n) for n in (rows.value, rows.low, rows.high))
    has_them = run.spare_rows and rows.value <= run.rows + run.spare_rows
    verb = "may" if rows.value > FAR * curve.n_train or math.isinf(rows.high) else "should"
    at_hand = ", and the file has them: raise --rows" * bool(has_them)
    return True, f"About {value} rows ({low} to {high}){dates} {verb} meet it{at_hand}."


def ways(result: Diagnosis) -> list[str]:
    """To a target that is not met. The first is the answer, and the others add to it."""
    terms, target = result.decomposition, result.target_loss
    assert target is not None
    loss, write = terms.loss.value, Writer(terms.loss_style, terms.loss.value)
    if terms.noise is not None and target < terms.noise.low:
        noise, is_known = write.score(terms.noise.low), terms.noise_kind == "known"
        if write.is_shortfall:
            limit = f"the {write.name} to {noise}{' at best' * (not is_known)}"
            return [f"No model can meet it, because the noise alone holds {limit}."]
        floor = noise if is_known else f"{noise} or more"
        return [f"No model can meet it, because the noise alone is {floor}."]
    helped, unsure = (
        max((r for r in some if r.kind not in FORECASTS), key=lambda r: r.gain.value, default=None)
        for some in (result.remedies, result.tried)
    )
    is_enough, rows = by_rows(result.curve, target, result.run)
    is_enough &= result.regime != "no_signal"
    is_near = result.curve.rows_needed(target).value <= FAR * terms.n_train
    if helped and (left := max(loss - helped.gain.value, 0)) <= target:
        verb = "should" if loss * (1 - helped.share.low) <= target else "will probably"
        way = f"{_listed(result, helped)} {verb} meet it, at about {write.score(left)}."
        return [way, *[f"With no change, {_named(rows[0].lower() + rows[1:])}"] * is_near]
    if terms.baseline is not None and terms.baseline.value <= target:
        return ["The best constant prediction would meet it."]
    least = max(loss - max([0, *(one.gain.value for one in (helped, unsure) if one)]), 0)
    reached = f"No change that we tried meets the target; the best reached {write.score(least)}."
    if unsure and least <= target:
        catch = "it loses the rare class" if unsure.loses_rare_class else "that may be luck"
        reached = f"A change that we tried reached {write.score(least)}, but {catch}."
    if is_enough:
        return [rows, reached]
    if helped and loss * (1 - helped.share.high) <= target:
        short = f"falls just short, at about {write.score(left)}, but could meet it"
        return [f"{_listed(result, helped)} {short}.", _named(rows)]
    return [
        "Nothing that we measured would meet it.",
        reached,
        *[_named(rows)] * (result.regime != "no_signal"),
    ]


def _listed(result: Diagnosis, remedy: Remedy) -> str:
    name = words.inert(remedy.description.partition(": ")[0], 70)
    return f'"{name}" (remedy {result.remedies.index(remedy) + 1})'


def _named(sentence: str) -> str:
    """Away from the headline, "it" would be unclear."""
    return sentence.replace("meet it", "meet the target")


def _rounded(rows: float) -> str:
    return f"{float(f'{rows:.2g}'):,.0f}" if math.isfinite(rows) else "never"
