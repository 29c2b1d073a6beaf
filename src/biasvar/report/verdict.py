"""A diagnosis's regime in words, and what would settle one that is unclear."""

from __future__ import annotations

from biasvar.report import words
from biasvar.report.amounts import Writer
from biasvar.results.diagnosis import Diagnosis

HEADLINES = {
    "high_variance": "High variance: the model changes too much with the rows it is trained on.",
    "high_bias": "High bias: the model misses a pattern, in the same way on every refit.",
    "high_bias_and_variance": "High bias and variance: the model misses a pattern and is unsteady.",
    "no_signal": "No signal found: nothing we tried clearly beats a constant prediction.",
}
UNCLEAR = {
    "wide_intervals": "these rows can't tell whether bias or variance holds the model back",
    "weak_signal": "these rows can't tell whether any model beats a constant prediction",
    "few_rows_decide": "a few rows decide the loss, for a constant prediction too",
    "no_rivals": "not all of the models that would show a bias could be measured",
    "no_capacity_change": "most of the loss is unexplained, and no other capacity could be tried",
    "small_terms": "there is something to gain, but neither bias nor variance is large",
}
NOTHING_BETTER = "nothing we tried does better"
NONE_CLEAR = "Nothing we tried does clearly better"


def verdict(result: Diagnosis) -> list[str]:
    """The headline, then the sentences that qualify it."""
    terms, loss = result.decomposition, result.decomposition.loss
    if result.regime == "acceptable" and result.target_loss is not None:
        target = Writer(terms.loss_style).exact(result.target_loss)
        if loss.high > result.target_loss:
            return [
                f"Probably acceptable: the loss is within your target of {target}.",
                "Its interval reaches above the target, so the margin is thin.",
            ]
        return [f"Acceptable: the loss is within your target of {target}."]
    if result.regime == "no_signal":
        return [HEADLINES["no_signal"], f"A weak signal may need more {_units(result)} to show."]
    if loss.value <= 0:
        return [f"The model makes no errors on these rows, so {NOTHING_BETTER}."]
    if result.regime == "near_noise_floor":
        return _near_floor(result)
    return _unclear(result) if result.regime == "unclear" else [HEADLINES[result.regime]]


def without_remedy(result: Diagnosis) -> str:
    """The next step, where no change was shown to help."""
    if result.regime == "no_signal":
        if result.run.options.keys() & {"time", "test"}:
            return "Check that the tested rows are like the training rows, and their labels too."
        return "Check that the labels line up with the rows, then look for new features."
    if result.regime == "unclear":
        return f"No change was shown to help. {_to_settle(result)}"
    start = "Keep the model" if result.regime == "near_noise_floor" else NONE_CLEAR
    return f"{start}. To get further, look for new features or cleaner labels."


def _units(result: Diagnosis) -> str:
    return "groups" if "groups" in result.run.options else "rows"


def _near_floor(result: Diagnosis) -> list[str]:
    terms, claim = result.decomposition, NOTHING_BETTER
    if fitted := [r.share.value for r in result.remedies if r.kind != "more_data"]:
        claim += f" by more than about {words.percent(max(fitted))}"
    if terms.noise_kind == "known" and terms.noise is not None:
        share = words.percent(min(terms.noise.value / terms.loss.value, 1))
        return [f"Near the noise floor: {claim}.", f"Noise is {share} of the loss."]
    return [
        f"The model is steady, and {claim}.",
        "What is left may be noise, or a pattern that every model we tried also misses.",
    ]


def _unclear(result: Diagnosis) -> list[str]:
    terms = result.decomposition

    def span(low: float, high: float) -> str:
        return " to ".join(f"{min(max(end / terms.loss.value, 0), 1):.0%}" for end in (low, high))

    doubt = f"Variance could be {span(terms.variance.low, terms.variance.high)} of the loss"
    if terms.bias is not None:
        doubt += f", and bias {span(terms.bias.low, terms.bias.high)}"
    headline = f"Unclear: {UNCLEAR[result.obstacle or 'wide_intervals']}."
    return [headline, f"{doubt}.", *[_to_settle(result)] * bool(result.remedies)]


def _to_settle(result: Diagnosis) -> str:
    if result.obstacle == "few_rows_decide":
        row = result.decomposition.rows["loss"].idxmax()
        return f"Check the targets and weights of the rows that err most, first row {row}."
    compare = "biasvar compare" if result.run.command else "biasvar.compare"
    settle = {
        "no_rivals": f"Running {compare} with a flexible model that takes these rows",
        "no_capacity_change": f"Running {compare} with a larger or longer-trained model",
        "small_terms": "Diagnosing again after the first remedy",
    }.get(result.obstacle or "", f"More {_units(result)}") + " would settle it"
    if result.decomposition.noise_kind != "known":
        option = "--noise" if result.run.command else "noise="
        settle += f", and so might the noise, if you know it ({option})"
    return f"{settle}."
