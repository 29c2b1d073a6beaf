"""Draw one of a result's figures."""

from __future__ import annotations

import inspect
from typing import Any

from matplotlib.axes import Axes

from biasvar.errors import BiasvarError
from biasvar.report import canvas, words
from biasvar.report.view import view_of
from biasvar.results.base import Result

SIZE = (6.0, 3.8)  # inches


def plot(result: Result, kind: str | None = None, *, ax: Any = None, **options: Any) -> Axes:
    """Draw the figure of that kind, or else the first that the result has."""
    offered = view_of(result).charts(result)
    kind = next(iter(offered)) if kind is None else kind
    if not isinstance(kind, str) or kind not in offered:
        kinds = words.listed([repr(name) for name in offered], 9)
        raise BiasvarError(f"This result has no figure {kind!r:.60}. It has {kinds}.")
    draw = offered[kind].draw
    known = [name for name in inspect.signature(draw).parameters if name != "ax"]
    if unknown := [name for name in options if name not in known]:
        takes = words.listed([f"{name}=" for name in ("ax", *known)])
        raise BiasvarError(f"plot({kind!r}) has no option {unknown[0]}. It takes {takes}.")
    if ax is not None:
        if not isinstance(ax, Axes):
            raise BiasvarError(f"ax is a {type(ax).__name__}. Give one matplotlib Axes, or none.")
        draw(ax, **options)
        return ax
    from matplotlib import pyplot

    figure, ax = pyplot.subplots(figsize=SIZE, layout="constrained", gid=canvas.OURS)
    try:
        draw(ax, **options)
    except BiasvarError:
        pyplot.close(figure)  # a notebook would show it empty
        raise
    return ax
