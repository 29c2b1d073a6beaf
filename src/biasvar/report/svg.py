"""A result's figures as SVG for a page: text stays text, and ink follows the page's colour."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Iterator

from matplotlib import style
from matplotlib.figure import Figure

from biasvar.report import canvas
from biasvar.report.view import view_of
from biasvar.results.base import Result

SIZE = (4.4, 3.3)  # inches: still legible when a phone shrinks it
INK = "#010203"  # a colour that nothing else has, which the page's own takes the place of
STYLE: canvas.Style = {
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), INK),
    **dict.fromkeys(("xtick.labelsize", "ytick.labelsize", "axes.labelsize"), "small"),
    "font.size": 11,
    "axes.linewidth": 0.6,
    "svg.fonttype": "none",
}


def pictures(result: Result) -> Iterator[tuple[str, str, str]]:
    """The title, caption and SVG of each figure that belongs on the page."""
    for kind, chart in view_of(result).charts(result).items():
        if not chart.on_page:
            continue
        with style.context(["default", STYLE, {"svg.hashsalt": kind}]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text
            figure = Figure(SIZE, layout="constrained", gid=canvas.OURS)
            caption = chart.draw(figure.add_subplot())
            figure.savefig(file := io.StringIO(), format="svg", transparent=True)
        yield chart.title, caption, _inline(file.getvalue())


def _inline(document: str) -> str:
    """Without what only a file of its own needs. In text, matplotlib has escaped every `<`."""

    def tidy(tag: re.Match[str]) -> str:
        text = re.sub(r' id="(?![mph][0-9a-f]{10}")[^"]*"| xmlns(:\w+)?="[^"]*"', "", tag[0])
        text = re.sub(r"font-family: [^;\"]*;? ?|(?<=\.\d\d)\d+", "", " ".join(text.split()))
        return text.replace(INK, "currentColor")

    svg = document[document.index("<svg") :]
    svg = re.sub(r"<metadata>.*?</metadata>|<style.*?</style>|(?<=>)\s+(?=<)", "", svg, flags=re.S)
    return re.sub(r"<[^>]*>", tidy, svg)
