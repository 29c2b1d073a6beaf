"""How the tested rows differ from the training rows, and the loss along time."""

from __future__ import annotations

import numpy as np

from biasvar.report import canvas, words
from biasvar.report.amounts import Writer
from biasvar.report.summary import COLOURS
from biasvar.results.decomposition import Decomposition

NOTABLE = 0.1  # of the loss: a shift this large is named even where it may be luck
CAUSES = {
    "inputs": "The inputs moved{}, and like inputs err about as before.",
    "target": "The target moved, given the inputs.",
    "both": "The inputs moved{}, and so did the target, given the inputs.",
    "unknown": "Whether the target moved can't be told, because the new inputs lie outside the "
    "old ones{}.",
}
UNREAD = "What moved can't be told from inputs of this kind."


def sentences(terms: Decomposition) -> list[str]:
    shift, familiar, loss = terms.shift, terms.familiar_loss, terms.loss.value
    if shift is None or familiar is None or loss <= 0:
        return []
    write = Writer(terms.loss_style, loss).finer(familiar.value)
    like, share = "held-out rows like the training rows get", words.percent_of(shift, loss)
    if shift.high < 0:
        return [f"The tested rows are easier: {like} {write.scored(familiar)}."]
    if shift.low <= 0:
        start = "A shift is possible, but not clear"
        start = start if shift.value > NOTABLE * loss else "No shift shows"
        return [f"{start}: {like} {write.score(familiar.value)}."]
    is_kept = terms.noise_kind == "ceiling" and terms.bias and terms.bias.value < shift.value / 2
    harder = "Training on such rows removes less than half of it, so they may just be harder."
    return [
        f"{like.capitalize()} {write.scored(familiar)}, so shift is {share} of the loss.",
        *[harder] * bool(is_kept),
        *_cause(terms),
    ]


def _cause(terms: Decomposition) -> list[str]:
    if terms.shift_cause is None:
        return []
    if terms.shift_cause == "unknown" and not terms.moved:
        return [UNREAD]
    names = [words.inert(name, words.NAME) for name in terms.moved]
    columns = words.listed([f"column {n}" if n.isdigit() else f"'{n}'" for n in names])
    return [CAUSES[terms.shift_cause].format(f" ({columns})" * bool(columns))]


def draw_timeline(terms: Decomposition, ax: canvas.Axes) -> str:
    assert terms.timeline is not None and terms.familiar_loss is not None
    table, familiar, ink = terms.timeline, terms.familiar_loss.value, canvas.ink()
    write, loss = Writer(terms.loss_style, terms.loss.value).of_rows(), table["loss"].to_numpy()
    x, name = table["start"].to_numpy(), "time"
    if "test" in terms.run.options:
        name = "position in the test set"
    elif x.dtype.kind not in "iufM":
        x, name = np.arange(1, len(x) + 1), "stretch of time"
    ax.plot(x, loss, color=ink, marker="o", markersize=3, label="loss")
    ax.plot(x, table["variance"], color=COLOURS["variance"], marker=".", label="variance")
    if terms.shift is not None and terms.shift.low > 0:  # or luck would be drawn as shift
        ax.fill_between(x, familiar, loss, label="shift", color=COLOURS["shift"], alpha=0.4, lw=0)
    ax.axhline(familiar, color=ink, ls="--", lw=1, label="no shift")
    for start in (refits := x[table["fold"].diff() > 0]):
        ax.axvline(start, color=ink, lw=0.5, alpha=0.3, zorder=0)
    ax.set_ylim(bottom=min(0, ax.get_ylim()[0]))
    canvas.time_scale(ax, x)
    canvas.name_axes(ax, name, canvas.loss_scale(ax.yaxis, write.style))
    canvas.legend(ax, 4)
    ends = " to ".join(dict.fromkeys(map(write.amount, (loss.min(), loss.max()))))
    what = "part in the loss is roughly" if Writer(terms.loss_style).has_scorer else "loss is"
    return (
        f"A stretch's {what} {ends}, against {write.finer(familiar).amount(familiar)} on rows "
        f"like the training rows.{' The model is refitted at each thin line.' * bool(len(refits))}"
    )
