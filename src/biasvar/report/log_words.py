"""One training log in sentences: its verdict, its target, and what to do."""

from __future__ import annotations

import numpy as np

from biasvar.report import words
from biasvar.report.summary import Section
from biasvar.results.log import TrainingLog
from biasvar.stats.trend import LUCK

STEADIER = "lower the learning rate, warm it up, or clip the gradients"


def amount(result: TrainingLog, loss: float) -> str:
    """With one more digit where the curve is smooth enough for it to mean something."""
    is_smooth = result.jitter is not None and result.jitter < abs(loss) / 200
    return words.number(loss, digits=4 if is_smooth else 3)


def place(result: TrainingLog, at: float | None) -> str:
    return f"{result.unit} {_count(at)}"


def _count(at: float | None) -> str:
    return f"{at:,.3f}".rstrip("0").rstrip(".")


def best_at(result: TrainingLog) -> float | None:
    return result.best_epoch if result.unit == "epoch" else result.best_step


def best(result: TrainingLog, *, brief: bool = False) -> str:
    has_both = result.unit == "step" and result.best_epoch is not None and not brief
    epoch = f" (epoch {_count(result.best_epoch)})" if has_both else ""
    return place(result, best_at(result)) + epoch


def verdict(result: TrainingLog) -> list[str]:
    """The answer, and then the sentences that back it."""
    loss = "validation loss" if result.validation_column else "training loss"
    both = " and so does the training loss" * bool(result.validation_column)
    headline = {
        "overfitting": "The run overfits after {}.",
        "falling": f"The {loss} is still falling.",
        "levelled": f"The {loss} has levelled off.",
        "rising": f"The {loss} rises{both}: the training is unstable.",
        "diverged": "The training diverged at {}.",
        "unclear": f"The {loss} has no clear trend: its jitter could hide one.",
        "too_short": f"There are too few values of the {loss} to tell a trend from a wiggle.",
    }[result.status]
    if result.status == "diverged":
        headline = headline.format(place(result, result.diverged_at))
    elif result.status == "overfitting":
        headline = headline.format(best(result))
    return [headline, *_lowest(result), *_course(result), *_training(result)]


def _lowest(result: TrainingLog) -> list[str]:
    if result.best_loss is None:
        return []
    said = [f"The best validation loss is {amount(result, result.best_loss)}, at {best(result)}."]
    if result.near_best and (ends := result.near_best)[0] < ends[1] and result.status != "falling":
        said.append(
            f"Others from {place(result, ends[0])} to {_count(ends[1])} are as good, within a "
            f"jitter of {words.number(result.jitter or 0, digits=2)}."
        )
    return said


def _course(result: TrainingLog) -> list[str]:
    if result.status == "diverged":
        after = result.table[result.table.index >= result.diverged_at].to_numpy()
        if not np.isfinite(after).any():
            return ["From there on, the loss is NaN or infinite."]
        end = "" if np.isfinite(after[-1]).any() else ", and then turns NaN or infinite"
        return [f"The loss blows up to {words.number(after[np.isfinite(after)].max())}{end}."]
    ends = result.final_loss
    last = [] if ends is None or ends == result.best_loss else [f"ends at {amount(result, ends)}"]
    if result.late_fall is None or result.late_fall_margin is None:
        return [f"It {text}." for text in last]
    fall, margin = result.late_fall, result.late_fall_margin
    if result.status == "overfitting":
        higher = f"It stays higher from {place(result, result.overfits_from)} on"
        again = ", though it is falling again" * (fall > margin)
        return [f"{' and '.join([higher, *last])}{again}."]
    if result.status == "rising":
        return [f"It {text}." for text in last]
    scale = max(abs(fall), margin)
    change, doubt = (words.number(value, scale, 2) for value in (abs(fall), margin))
    moved = f"{'fell' if fall >= 0 else 'rose'} by {change}" if change != "0" else "did not move"
    give = f", give or take {doubt}" * (doubt != "0")
    said = [f"Over the last quarter of the run it {moved}{give}."]
    return said + [f"It {text}." for text in last if result.status != "falling"]


def _training(result: TrainingLog) -> list[str]:
    said = []
    if result.train_loss is not None:
        said.append(f"The training loss ends at {words.number(result.train_loss)}.")
    if not result.validation_column:
        said.append("Without a validation loss, there is no best epoch and overfitting can't show.")
    elif not result.train_column and result.status == "overfitting":
        said.append("Without a training loss, an unstable training would look the same.")
    return said


def advice(result: TrainingLog) -> str:
    if result.status in ("diverged", "rising"):
        rows = " Check the inputs for NaN and for large values." * (result.status == "diverged")
        cycle = " A schedule that has just raised the rate does this too."
        return f"{STEADIER.capitalize()}.{rows or cycle}"
    if result.best_loss is None:
        return "Hold some rows out of the training, and log their loss after each epoch."
    if result.status == "overfitting":
        if best_at(result) == result.table["validation_loss"].first_valid_index():
            return (
                "The first check was the best, so validate earlier and more often. Then try a "
                "lower learning rate, more regularization or more rows."
            )
        count = words.count(result.best_epoch or 0, "epoch")
        is_whole = result.unit == "epoch" and isinstance(result.best_epoch, int)
        stop = f"train for {count}" if is_whole else "stop there"
        return (
            f"Keep the checkpoint of {best(result)}, or {stop} at the same learning rates. To get "
            "lower, try more regularization or more rows."
        )
    keep = f"Keep the checkpoint of {best(result)}."
    return {
        "falling": "Train for longer.",
        "levelled": "More of the same training won't help much. A learning rate that is too high, "
        "or has decayed to nothing, also levels the loss: try another before you change the model.",
        "unclear": f"{keep} To see the trend, train for longer, validate more often, or steady "
        "the curve with a lower learning rate.",
        "too_short": f"{keep} To see a trend, validate five times or more in a run.",
    }[result.status]


def target(result: TrainingLog, whose: str = "") -> Section:
    if result.target_loss is None:
        return Section()
    said = {
        "acceptable": "the best validation loss meets it, so acceptable.",
        "high_variance": "the training loss meets it and the validation loss never does, so "
        "regime 1, high variance.",
        "high_bias": "even the training loss misses it, so regime 2, high bias. But the rule calls "
        "all training loss bias, noise included.",
        None: {
            "diverged": "it says nothing of a run that diverged.",
            "rising": "it says nothing of a training that is unstable.",
        }.get(result.status, "it needs both a training and a validation loss here."),
    }[result.threshold_regime]
    sentences = [f"Classic rule: {said}"]
    gap = np.inf if result.best_loss is None else abs(result.best_loss - result.target_loss)
    if result.jitter and gap < LUCK * result.jitter:
        sentences.append("The best loss is within its jitter of the target, so that may be luck.")
    if result.status == "falling" and result.threshold_regime in ("high_bias", "high_variance"):
        sentences.append("Longer training may change that.")
    return Section(f"Your target of {result.target_loss:g}{whose}", [" ".join(sentences)])
