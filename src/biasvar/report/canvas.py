"""What all figures share: ink, axes, legends, and rows of labelled bars.

Matplotlib is imported only once something is drawn, so that printing a result never loads it.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from biasvar.report import words
from biasvar.report.amounts import Writer
from biasvar.report.summary import COLOURS
from biasvar.stats.intervals import Estimate
from biasvar.stats.losses import LossStyle

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes

Style = dict[Any, Any]  # keywords for matplotlib

OURS = "biasvar"  # the gid of a figure that we made, and so may resize
LITERAL: Style = {"parse_math": False, "usetex": False}  # a $ in a name is a dollar sign
MOST_BARS = 12


def ink() -> Any:
    """The colour of text in the current style, so that lines show on dark styles too."""
    from matplotlib import rcParams

    return rcParams["text.color"]


def thinned(points: Any, most: int) -> Any:
    """Every so many, from the first, so that at most that many are left."""
    return points[:: max(math.ceil(len(points) / most), 1)]


def name_axes(ax: Axes, x: str, y: str = "") -> None:
    ax.set_xlabel(words.inert(x, 44), **LITERAL)
    ax.set_ylabel(y, **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)


def loss_scale(axis: Any, style: LossStyle) -> str:
    """Format the axis for that loss, and return its name."""
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(PercentFormatter(1) if style.is_rate else _plain_number)
    return Writer(style).label


def percent_scale(axis: Any) -> None:
    from matplotlib.ticker import PercentFormatter

    axis.set_major_formatter(PercentFormatter(1, decimals=0))


def _plain_number(value: float, position: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:z.4g}"


def log_scale(ax: Axes, which: str, low: float, high: float) -> None:
    """With plain ticks at round numbers."""
    from matplotlib.ticker import LogLocator

    ax.set(**{f"{which}scale": "log"})
    axis, decades = getattr(ax, f"{which}axis"), np.log10(high / low)
    steps = (1, 2, 5) if decades < 1.9 else (1, 3) if decades < 3 else (1,)
    axis.set_major_locator(LogLocator(subs=steps, numticks=7))
    axis.set_major_formatter(_plain_number)
    axis.minorticks_off()


def even_scale(ax: Axes, x: NDArray) -> None:
    """A linear or a log scale for x, whichever spaces these values more evenly."""

    def widest(points: NDArray) -> float:
        return float(np.diff(np.sort(points)).max() / np.ptp(points))

    if x.min() > 0 and x.max() >= 8 * x.min() and widest(np.log(x)) < widest(x):
        log_scale(ax, "x", x.min(), x.max())
    else:
        ax.locator_params("x", nbins=6, integer=bool((x % 1 == 0).all()))
        ax.xaxis.set_major_formatter(_plain_number)


def time_scale(ax: Axes, x: NDArray) -> None:
    """Few enough ticks for a narrow figure, on dates or numbers."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    if x.dtype.kind == "M":
        ax.xaxis.set_major_locator(ticks := AutoDateLocator(minticks=2, maxticks=6))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ticks))
    else:
        ax.locator_params("x", nbins=5, integer=bool((x % 1 == 0).all()))


def legend(ax: Axes, columns: int = 3) -> None:
    """Above the axes, where it can hide nothing."""
    box = ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1.02),
        ncols=columns,
        frameon=False,
        fontsize="small",
        borderpad=0,
        borderaxespad=0,
        handlelength=1.5,
        handletextpad=0.5,
        columnspacing=1.1,
    )
    for swatch in box.get_patches():  # a faint area's would vanish on a dark page
        swatch.set_alpha(max(swatch.get_alpha() or 1, 0.6))


def band(
    ax: Axes,
    x: ArrayLike,
    table: Any,
    term: str,
    colour: Any,
    read: Callable[[Any], Any] = np.asarray,
    **line: Any,
) -> None:
    """A column of the table as a line, within its interval. `read` gives the heights."""
    low, high = np.maximum(table[f"{term}_low"], 0), table[f"{term}_high"]
    low = np.where(table[term] < 0, table[f"{term}_low"], low)
    ax.fill_between(x, read(low), read(high), color=colour, alpha=0.15, linewidth=0)
    dotted: Style = {"marker": "o", "markersize": 3}
    ax.plot(x, read(table[term]), color=colour, **(dotted | line))


def ring(ax: Axes, x: float, y: float, **style: Any) -> None:
    ax.plot(x, y, "o", color=ink(), markerfacecolor="none", **style)


def hatched(term: str) -> Style:
    """For a negative variance, over the stretch that it takes back."""
    return {"edgecolor": COLOURS[term], "hatch": "/////"}


def rows(ax: Axes, names: Sequence[str], values: Sequence[str], *, extra: float = 0.0) -> None:
    """Lay out one row for each name, from the top, with its text above where its bar goes.

    Names beside the bars would leave a narrow figure no room for them.
    """
    from matplotlib import rcParams

    figure: Any = ax.figure
    if figure.get_gid() == OURS:
        figure.set_figheight(0.75 + extra + 0.47 * len(names))
    inches = ax.get_position().width * figure.bbox.width / figure.dpi  # before the layout widens it
    room = int(inches * 72 / (0.42 * rcParams["font.size"]))
    style: Style = {"transform": ax.get_yaxis_transform(), "fontsize": "small", "in_layout": False}
    for i, (name, value) in enumerate(zip(names, values, strict=True)):
        if len(name) + len(value) + 2 > room:  # the whisker shows the interval too
            value = re.sub(r" \([^()]* to [^()]*\)$", "", value)
        text = words.inert(name, max(room - len(value) - 2, 12))
        ax.text(0, i - 0.27, text, **style, **LITERAL)
        ax.text(1, i - 0.27, value, ha="right", **style, **LITERAL)
    ax.set_ylim(len(names) - 0.6, -0.7)
    ax.set_yticks([])
    ax.spines["left"].set_visible(False)


def bar(ax: Axes, row: int, value: float, colour: Any, left: float = 0.0, **style: Any) -> None:
    ax.barh(row, value, left=left, height=0.36, **({"color": colour, "linewidth": 0} | style))


def cut(ax: Axes, row: int, at: float) -> None:
    """An arrowhead on a bar that goes on to the left of that."""
    ax.plot(at, row, marker=8, markersize=11, color=ink(), clip_on=False)


def whisker(ax: Axes, row: int, estimate: Estimate) -> None:
    ends = [estimate.low, estimate.high]
    ax.plot(ends, [row, row], color=ink(), linewidth=1, marker="|", markersize=5, clip_on=False)


def stack(
    ax: Axes, row: int, terms: Mapping[str, float], labels: Mapping[str, str] | None = None
) -> None:
    """One bar of parts."""
    left = 0.0
    for term, value in sorted(terms.items(), key=lambda item: item[1] < 0):
        label = None if labels is None else labels[term]
        if value < 0:
            bar(ax, row, value, "none", left, label=label, linewidth=0.8, **hatched(term))
        else:
            bar(ax, row, value, COLOURS[term], left, label=label)
        left += value
