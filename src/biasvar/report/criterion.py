"""What a result was judged by, and what that may hide: a rare class."""

from __future__ import annotations

from collections.abc import Sequence

from biasvar.report import words
from biasvar.report.amounts import UP_TO_ONE, Writer
from biasvar.results.base import Run
from biasvar.results.decomposition import Decomposition
from biasvar.stats.losses import LOSSES, LossStyle


def scoring_option(run: Run, name: str = "") -> str:
    """As this user would type it."""
    if run.command:
        return f"--scoring {name}".rstrip()
    return f"scoring={name!r}" if name else "scoring="


def explained(answer: Sequence[str], style: LossStyle, run: Run) -> list[str]:
    """The answer, after why the model is judged so, and before what "the loss" then means."""
    write, sentences = Writer(style), list(answer)
    if style.reason:
        because = f"Measured by the {write.name}, because {words.inert(style.reason, 120)}."
        sentences.insert(0, f"{because} Choose another with {scoring_option(run)}.")
    if write.is_shortfall:
        gap = f"the {'shortfall from' if write.rises else 'excess over'} a perfect score"
        if style.perfect == 1 and write.rises:
            sentences.append(f"Here the loss is {'the ' * style.is_rate}{write.label}, {gap}.")
        else:
            sentences.append(f"Here the loss is {gap}, which is {write.score(0)}.")
    return sentences


def is_chosen(style: LossStyle) -> bool:
    """By the user or by the model's settings. The plain error rate is then beside the point."""
    return style.score_label is not None or style.reason is not None


def is_of_labels(terms: Decomposition) -> bool:
    """Whether it is a scorer of predicted classes, which a threshold moves."""
    style = terms.loss_style
    is_absolute = style.label == LOSSES["absolute"].label  # the one other with a net variance
    return style.score_label is not None and style.has_net_variance and not is_absolute


def rare_name(terms: Decomposition) -> str:
    return f"'{words.inert(terms.rare_class, words.NAME)}'"


def _rare_share(terms: Decomposition) -> float:
    return float((terms.rows["target"].astype(str) == terms.rare_class).mean())


def finds_rare_class(terms: Decomposition) -> bool:
    """Whether its average precision is clearly above that of chance, which is its share."""
    if terms.average_precision is None or "sample_weight" in terms.run.options:
        return False
    return terms.average_precision.low > _rare_share(terms)


def rare_sentences(terms: Decomposition, run: Run, *, advise: bool = True) -> list[str]:
    if terms.average_precision is None:
        return []
    found = (
        f"Class {rare_name(terms)} is {words.percent(_rare_share(terms))} of the rows, and its "
        f"average precision is {UP_TO_ONE.measured(terms.average_precision.clipped(0, 1))}."
    )
    advice = f"If that class is what counts, say so with {scoring_option(run)}."
    return [found, advice] if advise and not terms.loss_style.reason else [found]


def rare_column(each: Sequence[Decomposition]) -> dict[str, list[str]]:
    """For a grid with a line for each."""
    found = [terms.average_precision for terms in each]
    cells = ["" if one is None else UP_TO_ONE.amount(one.value) for one in found]
    return {"avg. precision": cells} if any(cells) else {}
