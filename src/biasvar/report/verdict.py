"""A diagnosis's regime in words, and what would settle one that is unclear."""

from __future__ import annotations

from collections.abc import Iterable

from biasvar.report import criterion, target, words
from biasvar.report.amounts import Writer
from biasvar.report.findings import findings, is_pinned
from biasvar.results.diagnosis import NEED_ROWS, Diagnosis, Remedy
from biasvar.stats.intervals import Estimate
from biasvar.stats.losses import LossStyle

HEADLINES = {
    "high_variance": "High variance: the model changes too much with the rows it is trained on.",
    "high_bias": "High bias: the model misses a pattern, in the same way on every refit.",
    "high_bias_and_variance": "High bias and variance: the model misses a pattern and is unsteady.",
    "shift": "Shift: the tested rows differ from the training rows, and that is the largest cause.",
}
# Where the bias is, or may be, only in a threshold, a level or a calibration.
OFF = {
    "high_bias": "High bias: the predictions are off for this {}, the same way on every refit.",
    "high_bias_and_variance": "High bias and variance: the predictions are off for this {}, "
    "and unsteady.",
}
PARTLY_OFF = "Its predictions are also off for this {}, the same way on every refit."
SAME_MISTAKES = {
    "high_bias": "High bias: the model makes the same mistakes on every refit.",
    "high_bias_and_variance": "High bias and variance: refits share many mistakes, and add their "
    "own.",
}
UNFINISHED = (
    "Its refits differ too, but mostly as their training is unfinished: what training longer "
    "removes counts as bias."
)
NONE = Estimate(0, 0, 0)
MOSTLY = 0.5  # of the best gain: an adjustment that wins this much names the bias
NO_SIGNAL = "nothing we tried clearly beats a constant prediction"
UNCLEAR = {
    "wide_intervals": "these rows can't tell whether bias or variance holds the model back",
    "weak_signal": "these rows can't tell whether any model beats a constant prediction",
    "few_rows_decide": "a few rows decide the loss, for a constant prediction too",
    "no_rivals": "not all of the models that would show a bias could be measured",
    "no_capacity_change": "most of the loss is unexplained, and no other capacity could be tried",
    "no_stronger_model": "most of the loss is unexplained, and may be bias or noise",
    "small_terms": "there is something to gain, but neither bias nor variance is large",
}
NOTHING_BETTER = "nothing we tried does better"
NONE_CLEAR = "Nothing we tried does clearly better"
MEMORIZED = 0.2  # of the constant's loss: a train loss below this, with no signal, is rote
FEW_ROWS = 10  # of a class


def verdict(result: Diagnosis) -> list[str]:
    """The headline, then the sentences that qualify it."""
    terms, loss = result.decomposition, result.decomposition.loss
    if result.target_loss is None:
        return _regime(result)
    is_met, write = result.regime == "acceptable", Writer(terms.loss_style)
    way, *more = [""] if is_met else target.ways(result)
    opening = target.headline(write, result.target_loss, loss, way)
    if not is_met:
        return [opening, *_regime(result), *more]
    side = "below" if write.rises else "above"
    thin = f"The interval of the {write.name} reaches {side} the target."
    return [f"Acceptable. {opening}", *[thin] * (loss.high > result.target_loss)]


def _regime(result: Diagnosis) -> list[str]:
    terms, loss = result.decomposition, result.decomposition.loss
    if result.regime == "no_signal":
        return _no_signal(result)
    if loss.value <= 0:
        return [f"{flawless(terms.loss_style)}, so {NOTHING_BETTER}."]
    if result.regime == "near_noise_floor":
        return _near_floor(result)
    if result.regime == "unclear":
        return _unclear(result)
    return _bias(result) if result.regime in OFF else [HEADLINES[result.regime]]


def flawless(style: LossStyle) -> str:
    if (write := Writer(style)).has_scorer:
        return f"The {write.name} is perfect on these rows"
    return "The model makes no errors on these rows"


def fitted(remedies: Iterable[Remedy]) -> list[Remedy]:
    """Those that need no more rows."""
    return [remedy for remedy in remedies if remedy.kind not in NEED_ROWS]


def own_remedy(result: Diagnosis) -> Remedy | None:
    """The best change that keeps the user's kind of model."""
    return next((r for r in fitted(result.remedies) if r.same_family), None)


def _bias(result: Diagnosis) -> list[str]:
    """A model may see every pattern, and still aim at the wrong point for its metric."""
    terms, own = result.decomposition, own_remedy(result)
    of_labels = criterion.is_of_labels(terms)
    usual = (SAME_MISTAKES if of_labels else HEADLINES)[result.regime]
    if (
        own
        and own.kind == "train_longer"
        and terms.bias
        and terms.variance.value > terms.bias.value / 2
    ):
        return [usual, UNFINISHED]
    parts = findings(result).terms
    if (
        "shift" in parts
        and parts.get("removable", parts.get("bias", NONE)).value < parts["variance"].value
    ):
        return [usual, "Part of that is shift, which the bar shows by itself."]
    if own is None or own.kind not in ("threshold", "calibrate", *["class_weights"] * of_labels):
        return [usual]
    what = "loss" if terms.loss_style.score_label is None else "metric"
    if own.gain.value >= MOSTLY * fitted(result.remedies)[0].gain.value:
        return [OFF[result.regime].format(what)]
    return [usual, PARTLY_OFF.format(what)]


def _no_signal(result: Diagnosis) -> list[str]:
    terms, write = result.decomposition, Writer(result.decomposition.loss_style)
    if criterion.finds_rare_class(terms):
        return [
            f"The model does find the rare class, but the {write.name} can't show that.",
            f"By that loss, {NO_SIGNAL}.",
        ]
    weak = f"A weak signal may need more {_units(result)} to show."
    where = f" in the {write.name}" * write.has_scorer
    rote = "The model memorizes the groups, so on new ones it does worse than the constant."
    return [f"No signal found{where}: {NO_SIGNAL}.", *[rote] * _memorizes_groups(result), weak]


def _memorizes_groups(result: Diagnosis) -> bool:
    terms = result.decomposition
    if "groups" not in result.run.options or terms.train_loss is None or terms.baseline is None:
        return False
    return terms.train_loss.value / MEMORIZED < terms.baseline.value < terms.loss.low


def without_remedy(result: Diagnosis) -> str:
    """The next step, where no change was shown to help."""
    if result.regime == "no_signal":
        return _to_find_signal(result)
    if result.regime == "unclear":
        return f"{none_shown(result)} {_to_settle(result)}"
    if result.regime == "shift":
        return f"{NONE_CLEAR}. Find what changed, and add a feature that tells it."
    if any(one.is_stopped for one in result.untried):
        return none_shown(result)
    start = "Stop here, and keep the model" if result.regime == "near_noise_floor" else NONE_CLEAR
    if start == NONE_CLEAR and _losers(result):
        start += " without losing the rare class"
    return f"{start}. To get further, look for new features or cleaner labels."


def none_shown(result: Diagnosis) -> str:
    """Where changes were left for want of trainings, the likeliest of those is the next step."""
    said = f"No change was {'shown to help' if fitted(result.tried) else 'measured'}."
    if not (left := [one for one in result.untried if one.is_stopped and one.same_family]):
        return said if fitted(result.tried) else "No change was shown to help."
    return f'{said} The likeliest one to try is "{words.inert(left[0].description, 100)}".'


def _to_find_signal(result: Diagnosis) -> str:
    terms, run = result.decomposition, result.run
    if terms.rare_class is not None:
        return (
            f"Say what counts, with {criterion.scoring_option(run, 'average_precision')} or a "
            "cost of your own: where a class is rare, never predicting it is hard to beat."
        )
    check = "that the labels line up with the rows, then look for new features."
    if run.options.keys() & {"time", "test"}:
        check = "that the tested rows are like the training rows, and their labels too."
    if criterion.is_of_labels(terms) and run.classes:
        auc = criterion.scoring_option(run, "roc_auc" + "_ovr" * (len(run.classes) > 2))
        return f"See whether the model ranks the rows at all, with {auc}. If not, check {check}"
    return f"Check {check}"


def _losers(result: Diagnosis) -> list[Remedy]:
    return [remedy for remedy in result.tried if remedy.loses_rare_class]


def _units(result: Diagnosis) -> str:
    return "groups" if "groups" in result.run.options else "rows"


def _near_floor(result: Diagnosis) -> list[str]:
    terms, claim = result.decomposition, NOTHING_BETTER
    changes = fitted(result.remedies)
    if needs_rows := len(changes) < len(result.remedies):
        claim = "no change that we tried does better"
    if shares := [remedy.share.value for remedy in (*changes, *_losers(result))]:
        claim += f" by more than about {words.percent(max(shares))}"
    claim += f", though more {_units(result)} may" * needs_rows
    if is_pinned(terms) and terms.noise is not None:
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
        doubt += f", and all the bias {span(terms.bias.low, terms.bias.high)}"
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
    }.get(
        result.obstacle or "", f"More {_units(result)}" + " (--rows)" * bool(result.run.spare_rows)
    )
    if result.obstacle == "no_rivals" and "other_families" in result.run.options:
        settle = "Letting other families race too"
    if result.obstacle == "no_stronger_model":
        where = "a variant" if result.run.study == "collect" else "one of your remedies="
        settle = f"A longer-trained, larger or pretrained model as {where}"
    settle += " would settle it"
    if result.decomposition.noise_kind != "known":
        option = "--noise" if result.run.command else "noise="
        settle += f", and so might the noise, if you know it ({option})"
    return f"{settle}.{_to_merge(result)}"


def _to_merge(result: Diagnosis) -> str:
    """Where each class counts the same, a few rows decide a class's whole part."""
    terms, write = result.decomposition, Writer(result.decomposition.loss_style)
    if not write.name.startswith(("macro ", "balanced ")) or "target" not in terms.rows:
        return ""
    sizes = terms.rows["target"].value_counts()
    if len(sizes) <= 2 or sizes.min() >= FEW_ROWS:
        return ""
    return (
        f" Or merge the classes of under {FEW_ROWS} tested rows into others: the {write.name} "
        "counts each as much as a large one."
    )
