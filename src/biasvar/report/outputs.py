"""The terms of each output, where y has several columns."""

from __future__ import annotations

from itertools import compress

import pandas as pd

from biasvar.report import words
from biasvar.report.amounts import Writer
from biasvar.report.series import estimate
from biasvar.report.summary import Appendix, Grid, Section
from biasvar.results.decomposition import Decomposition
from biasvar.stats.losses import LOSSES, LossStyle

SHOWN = 5  # in a summary
STYLES = {loss.label: loss.style for loss in LOSSES.values()}


def section(result: Decomposition) -> Section:
    """The outputs with the highest loss."""
    if result.outputs is None:
        return Section()
    table = _worst_first(result.outputs)
    names = list(map(_name, table.index))
    weak = list(compress(names, table["baseline"].between(0, table["loss_high"], "right")))
    found = [f"Not clearly better than a constant: {words.listed(weak)}."] * bool(weak)
    write = _writers(table)[0]
    worst = f"The worst is {names[0]}, whose {write.phrase(estimate(table, 'loss', 0))}."
    title = "By output" if len(table) <= SHOWN else f"By output, worst {SHOWN} of {len(table)}"
    return Section(title, found, _grid(table[:SHOWN]), brief=Section("By output", [worst, *found]))


def appendix(result: Decomposition) -> list[Appendix]:
    """All of them, where the summary has only some."""
    if result.outputs is None or len(result.outputs) <= SHOWN:
        return []
    footnote = "`outputs` has an interval for each term too."
    return [Appendix("Every output", footnote, grid=_grid(_worst_first(result.outputs)))]


def _name(output: object) -> str:
    return f"'{words.inert(output, words.NAME)}'" if isinstance(output, str) else f"output {output}"


def _worst_first(table: pd.DataFrame) -> pd.DataFrame:
    """Those in the commonest measure come first, as losses in two measures don't compare."""
    shared = table.groupby("measure")["loss"].transform("size")
    return table.assign(shared=shared).sort_values(["shared", "measure", "loss"], ascending=False)


def _writers(table: pd.DataFrame) -> list[Writer]:
    """Each line has a scale of its own, as it may have a unit of its own."""
    return [
        Writer(STYLES.get(measure, LossStyle(measure)), loss)
        for measure, loss in zip(table["measure"], table["loss"], strict=True)
    ]


def _grid(table: pd.DataFrame) -> Grid:
    writers = _writers(table)
    labels = [write.label for write in writers]
    losses = [write.measured(estimate(table, "loss", i)) for i, write in enumerate(writers)]
    columns = {labels[0]: losses} if len({*labels}) == 1 else {"measure": labels, "loss": losses}
    for term in ("variance", "bias_plus_noise", "baseline"):
        heading = "constant" if term == "baseline" else writers[0].term(term)
        own = map(Writer.finer, writers, table[term]) if term == "baseline" else writers
        columns[heading] = list(map(Writer.amount, own, table[term]))
    names = (words.inert(name, words.NAME) for name in table.index)
    return Grid.of_columns("output", names, columns)
