"""A table's rows that have a target, and the columns that the options name."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from biasvar.cli.options import Format
from biasvar.data.tables import Table, read_table
from biasvar.data.tables.reading import quote
from biasvar.errors import BiasvarError
from biasvar.report.words import count

KEYWORDS = {"groups": "groups", "time": "time", "weights": "sample_weight"}  # by option
KINDS = {"time": ("iufM", "numbers or dates"), "weights": ("iuf", "numbers")}  # of dtype


def read(path: Path, form: Format, **more: Any) -> Table:
    options = asdict(form) | more
    return read_table(path, header=not options.pop("no_header"), **options)


class Labelled:
    """Every frame and column here is indexed by the rows' positions in the table."""

    def __init__(
        self, table: Table, roles: Mapping[str, str | None], most: int | None = None, seed: int = 0
    ) -> None:
        """`roles` has a column's name by option, `target` among them. `most` is for a sample."""
        self.table, self.file = table, table.reading.source
        self.names = {role: table.column(name) for role, name in roles.items() if name is not None}
        self.target = self.names.pop("target")
        known = table.frame[self.target].notna()
        if not known.any():
            raise BiasvarError(
                f"Column {quote(self.target)} of {self.file} is empty. Add the true values."
            )
        self.all = self.used = table.frame if known.all() else table.frame[known]
        self._refuse_infinity(self.all[self.target], "the target")
        for role, name in self.names.items():
            self.refuse_target(name, role)
            self._check(self.all[name], role)
        if most and most < len(self.all):
            self.used = self.all.sample(most, random_state=np.random.default_rng(seed)).sort_index()

    def refuse_target(self, name: str, option: str) -> None:
        if name == self.target:
            raise BiasvarError(f"{quote(name)} is the target, so it can't be given to --{option}.")

    def _check(self, column: pd.Series, role: str) -> None:
        if (absent := column.isna()).any():
            where = self.table.reading.where(self.table.lines[absent.idxmax()])
            raise BiasvarError(
                f"Column {quote(column.name)} has no value in {where} ({absent.sum():,} in all), "
                f"but --{role} needs one in every row. Fill them in, or delete those rows."
            )
        if role in KINDS and column.dtype.kind not in KINDS[role][0]:
            raise self.refusal(column, f", but --{role} needs {KINDS[role][1]}. Choose another.")
        self._refuse_infinity(column, f"--{role}")
        if role == "weights" and (column < 0).any():
            raise self.refusal(column[column < 0], ", but a weight is 0 or more.")

    def _refuse_infinity(self, column: pd.Series, what: str) -> None:
        if column.dtype.kind == "f" and len(infinite := column[np.isinf(column)]):
            fix = "Correct it, or delete that row"
            if column.name == self.target:
                fix = f"Correct it, or add --missing={infinite.iloc[0]} to drop such rows"
            raise self.refusal(infinite, f", but {what} needs finite numbers. {fix}.")

    def refusal(self, column: pd.Series, reason: str) -> BiasvarError:
        """An error that opens with the column's first cell."""
        line = self.table.lines[column.index[0]]
        return BiasvarError(self.table.reading.cell(column.name, line, column.iloc[0]) + reason)

    def labels(self) -> pd.Series:
        """All targets, in one type whatever gaps they had, and in one that classifiers take."""
        y = self.all[self.target].infer_objects()
        if y.dtype.kind != "f":
            return y
        return y.astype(np.int64 if (y % 1 == 0).all() and y.abs().max() < 2**63 else str)

    def keywords(self) -> dict[str, Any]:
        """A study's `groups`, `time` and `sample_weight`, where given."""
        named = self.names.items()
        return {KEYWORDS[role]: self.used[name] for role, name in named if role in KEYWORDS}

    def extent(self, more: str = "") -> str:
        """Such as `a random 30 of 120 rows of t.csv; dropped 2 rows without a target`."""
        sample = f"a random {len(self.used):,} of " * (self.used is not self.all)
        unlabelled = len(self.table.frame) - len(self.all)
        dropped = f"; dropped {count(unlabelled, 'row')} without a target" * bool(unlabelled)
        return f"{sample}{len(self.all):,} rows of {self.file}{more}{dropped}"
