"""A plan as a folder of text files, which any language can read, and put its predictions in."""

from __future__ import annotations

import re
from collections import defaultdict
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from biasvar.data.tables import read_table
from biasvar.errors import BiasvarError
from biasvar.results.files import load
from biasvar.results.plan import Plan
from biasvar.studies.handed_in import ROW_COLUMNS

PLAN = "plan.npz"
PREDICTIONS = re.compile(
    r"predictions(?:[-_](.+?))?\.(npy|csv|tsv|txt|parquet)(\.gz)?", re.IGNORECASE
)
README = """\
For each folder run-N, train a new model, and save what it predicts.

  train.txt        the rows to train on, one on each line, counted from 0
  seed.txt         the seed for all that is random in that training
  predict.txt      the rows to predict, in this order
  predictions.csv  yours: a line for each line of predict.txt, with a value, a label, or the
                   probabilities or logits of the sorted classes. predictions.npy does too

To measure a change to the model, train it on {variants} too, and save
predictions-NAME.csv there. Then run `biasvar collect` on this folder.
"""


def check_new(folder: str | PathLike[str]) -> Path:
    """Predictions that lie there would be taken for those of the new plan."""
    if (path := Path(folder).expanduser()).exists() and (path.is_file() or any(path.iterdir())):
        raise BiasvarError(f"{str(path)!r} is in use. Give a new or empty folder for the plan.")
    return path


def write_folder(plan: Plan, folder: str | PathLike[str]) -> None:
    path, last = check_new(folder), sum(run.takes_variants for run in plan.runs) - 1
    try:
        for i, run in enumerate(plan.runs):
            (own := path / f"run-{i}").mkdir(parents=True)
            for name, lines in (
                ("train", run.train),
                ("predict", run.predict),
                ("seed", [run.seed]),
            ):
                (own / f"{name}.txt").write_text("\n".join(map(str, lines)) + "\n")
        variants = f"any of run-0 to run-{last}" if last else "run-0"
        (path / "README.txt").write_text(README.format(variants=variants))
    except OSError as error:
        raise BiasvarError(
            f"Can't write {str(path)!r}: {error.strerror}. Choose another."
        ) from None
    plan.save(path / PLAN)


def plan_in(folder: Path) -> Plan:
    if not (file := folder.expanduser() / PLAN).is_file() or not isinstance(
        plan := load(file), Plan
    ):
        raise BiasvarError(
            f"{str(folder)!r} holds no plan. Give the folder that `biasvar plan` made."
        )
    return plan


def read_folder(
    plan: Plan, folder: str | PathLike[str]
) -> tuple[dict[int, Any], dict[str, dict[int, Any]]]:
    """The model's predictions and each variant's, by the run's number."""
    found, path = defaultdict[str, dict[int, Any]](dict), Path(folder).expanduser()
    if [run.seed for run in plan_in(path).runs] != [run.seed for run in plan.runs]:
        raise BiasvarError(f"{str(path)!r} is the folder of another plan. Load its {PLAN}.")
    for i, run in enumerate(plan.runs):
        for file in sorted(path.glob(f"run-{i}/*")):
            if match := PREDICTIONS.fullmatch(file.name):
                if i in (own := found[match[1] or ""]):
                    raise BiasvarError(f"{file} is there in two formats. Remove the stale one.")
                own[i] = _read(file, len(run.predict))
    if not (model := found.pop("", None)):
        raise BiasvarError(
            f"{str(path)!r} has no predictions yet. Save each run's as run-N/predictions.csv."
        )
    return model, found


def _read(file: Path, rows: int) -> Any:
    """The number of its lines shows whether it has a header, even one of numbers."""
    try:
        if file.suffix.lower() == ".npy":
            return np.load(file, allow_pickle=False)
        if file.suffix.lower() == ".parquet":
            return read_table(file, least_columns=1).frame
        with suppress(BiasvarError):
            if len(frame := read_table(file, header=False, least_columns=1).frame) == rows:
                return _without_index(frame).to_numpy()
        with suppress(BiasvarError):
            if len(frame := read_table(file, least_columns=1).frame) == rows:
                return _without_index(frame)
        return _without_index(read_table(file, header_line=1, least_columns=1).frame)
    except (BiasvarError, OSError, ValueError, EOFError) as error:
        raise BiasvarError(f"{file} can't be read, and may be cut short. {error}") from None


def _without_index(frame: pd.DataFrame) -> pd.DataFrame:
    """pandas and R number the lines, unless they are told not to."""
    first = frame.iloc[:, 0].to_numpy()
    is_index = any(np.array_equal(first, np.arange(len(frame)) + start) for start in (0, 1))
    is_named = str(frame.columns[0]).lower() in ROW_COLUMNS
    return frame.iloc[:, 1:] if is_index and not is_named and frame.shape[1] > 1 else frame
