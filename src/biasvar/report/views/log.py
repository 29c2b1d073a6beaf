"""What the losses that a training logged show."""

from __future__ import annotations

from biasvar.report import words
from biasvar.report.log_figures import charts
from biasvar.report.log_words import advice, amount, best, place, target, verdict
from biasvar.report.summary import NEXT, Grid, Section, Summary
from biasvar.report.view import Call, View
from biasvar.results.log import TrainingLog

PLANNED = "A few runs on planned rows can: see bv.plan(y, runs=6) or biasvar plan."
SEEDS = (
    "Seeds differ too, and often by more than a curve's jitter: repeat a run with another seed "
    "before you trust a small difference. The losses must be of one kind, on the same rows."
)
STATES = {"levelled": "level", "too_short": "too short"}


def summary(result: TrainingLog) -> Summary:
    if result.runs:
        return _of_several(result)
    limits = [f"It can't split bias from variance, as that takes other training rows. {PLANNED}"]
    if result.best_loss is not None and result.table["validation_loss"].count() > 1:
        limits.append(f"The best {result.unit}'s loss is a little lucky, as the lowest of many.")
    if result.train_column and result.validation_column:
        limits.append(
            "A training loss with dropout, augmentation or a penalty, or averaged over the epoch, "
            "is not comparable with the validation loss."
        )
    headline, *answer = verdict(result)
    return Summary(
        verdict=headline,
        answer=answer,
        next_step=(step := advice(result)),
        sections=[
            target(result),
            Section(NEXT, [step]),
            Section("What one run can't tell", limits),
        ],
        basis=f"From {_columns(result)} in {words.inert(result.name, 70)}, up to "
        f"{place(result, result.table.index[-1])}.{_counting(result)}",
    )


def _columns(*runs: TrainingLog) -> str:
    names = dict.fromkeys(n for one in runs for n in (one.train_column, one.validation_column) if n)
    return words.listed([f"'{words.inert(name, words.NAME)}'" for name in names], 6)


def _counting(result: TrainingLog) -> str:
    return " Epochs here count from 1." * (result.unit == "epoch" or result.best_epoch is not None)


def _name(result: TrainingLog) -> str:
    return f"'{words.inert(result.name, words.NAME)}'"


def _of_several(result: TrainingLog) -> Summary:
    first, *others = runs = result.runs
    rivals = [one for one in others if one.best_loss is not None]
    close = [_name(one) for one in rivals if one.clearly_worse is False]
    short = [_name(one) for one in (first, *rivals) if one.jitter is None]
    answer = []
    if first.best_loss is None:
        headline = "These runs can't be ranked, as none has a finite validation loss."
    elif not rivals:
        headline = f"Only {_name(first)} has a finite validation loss, so no run can be compared."
    elif all(one.clearly_worse for one in rivals):
        headline = (
            f"{_name(first)} has the lowest validation loss, by more than the curves' jitter."
        )
        answer.append("Another seed may reverse that.")
    else:
        headline = f"No run is clearly the best. {_name(first)} has the lowest validation loss."
        answer += [f"It is within the jitter of {words.listed(close)}."] * bool(close)
        answer += [f"There are too few losses in {words.listed(short)} to tell."] * bool(short)
    if first.best_loss is not None:
        answer.append(f"The best loss is {amount(first, first.best_loss)}, at {best(first)}.")
    if falling := [_name(one) for one in rivals if one.status == "falling"]:
        answer.append(f"With longer training, {words.listed(falling)} may yet overtake it.")
    step = f"For {_name(first)}: {advice(first)}"
    limits = [SEEDS, f"Nor can logs split bias from variance. {PLANNED}"]
    return Summary(
        verdict=headline,
        answer=answer,
        next_step=step,
        sections=[
            Section(grid=_grid(result)),
            target(first, f", for {_name(first)}"),
            Section(NEXT, [step]),
            Section("What these runs can't tell", limits),
        ],
        basis=f"From {_columns(*runs)} in "
        f"{words.count(len(runs), 'run')}.{_counting(result)} Each best loss is a little lucky.",
    )


def _grid(result: TrainingLog) -> Grid:
    runs, worse = result.runs, {True: "clearly", False: "not clearly", None: ""}
    columns = {
        "best loss": ["" if r.best_loss is None else amount(result, r.best_loss) for r in runs],
        "at": ["" if r.best_loss is None else best(r, brief=True) for r in runs],
        "worse": [worse[r.clearly_worse] for r in runs],
        "curve": [STATES.get(r.status, r.status) for r in runs],
        "jitter": ["" if r.jitter is None else words.number(r.jitter, digits=2) for r in runs],
    }
    return Grid.of_columns("run", (words.inert(r.name, words.NAME) for r in runs), columns, [0])


CALLS = {"diagnose_log": Call("Training log", inputs=("source",), seeded=False)}
VIEW = View(TrainingLog, summary, charts, calls=CALLS)
