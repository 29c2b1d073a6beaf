"""What the loss is made of, as far as that was shown. Every bar and sentence goes by it."""

from __future__ import annotations

from collections.abc import Iterable

from biasvar.report.amounts import Writer
from biasvar.report.parts import Whole
from biasvar.results.decomposition import Decomposition
from biasvar.results.diagnosis import FORECASTS, Diagnosis, Remedy
from biasvar.stats.intervals import Estimate

PINNED = 0.8  # of the noise's ceiling: repeated measurements that show this much pin it down
NOTABLE = 0.005  # of the loss: a smaller bias would be shown as 0%


def is_pinned(terms: Decomposition) -> bool:
    """Whether the noise is known, so that it may be called that."""
    if terms.noise is None or terms.noise_kind != "repeats":
        return terms.noise_kind == "known"
    return terms.noise.low >= PINNED * terms.noise.value


def findings(result: Decomposition | Diagnosis) -> Whole:
    """The parts add up to the loss. None is negative unless the loss lets it be."""
    if isinstance(result, Diagnosis):
        terms, remedies, target = result.decomposition, result.remedies, result.target_loss
    else:
        terms, remedies, target = result, (), None
    style, write = terms.loss_style, Writer(terms.loss_style)
    parts = {"variance": terms.variance if style.has_net_variance else terms.variance.clipped()}
    parts = _with_shift(parts | _steady_parts(terms, remedies), terms)
    noun = f"shortfall in {write.name}" if write.rises else "loss"
    constant = None if terms.baseline is None else terms.baseline.value
    return Whole(terms.loss.clipped(), parts, style, noun, constant=constant, target=target)


def _steady_parts(terms: Decomposition, remedies: Iterable[Remedy]) -> dict[str, Estimate]:
    """Under a ceiling, bias is what some model was shown to remove."""
    bias, noise, both = terms.bias, terms.noise, terms.bias_plus_noise.clipped()
    if bias is None or noise is None:
        return {"bias_plus_noise": both}
    if is_pinned(terms):
        return {"bias": bias.clipped(), "noise": noise.clipped()}
    is_shown = bias.low > 0 or any(remedy.kind not in FORECASTS for remedy in remedies)
    shown = bias.value if is_shown and bias.value > NOTABLE * terms.loss.value else 0.0
    rest = {"unexplained": Estimate.around(max(both.value - shown, 0), 0)}
    return (
        {"removable": Estimate.around(shown, shown - bias.low).clipped()} | rest if shown else rest
    )


def _with_shift(parts: dict[str, Estimate], terms: Decomposition) -> dict[str, Estimate]:
    """A clear shift lies within the others: first in the bias, which retraining would remove."""
    if terms.shift is None or terms.shift.low <= 0:
        return parts
    left, parts = terms.shift.value, dict(parts)
    for name in ("removable", "bias", "unexplained", "bias_plus_noise", "variance", "noise"):
        if name in parts and (taken := min(left, parts[name].value)) > 0:
            left -= taken
            parts[name] = Estimate(*(max(end - taken, 0) for end in vars(parts[name]).values()))
    kept = {name: part for name, part in parts.items() if part.value or name != "removable"}
    *known, last = kept.items()
    return dict([*known, ("shift", terms.shift), last])


def known_share(result: Diagnosis) -> float:
    """That of the loss which is not unexplained."""
    whole = findings(result)
    rest = whole.terms.get("unexplained")
    return 1 - rest.value / whole.total.value if rest and whole.total.value > 0 else 1.0
