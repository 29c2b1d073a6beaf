"""The frames that results hold."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.arrays import Floats
from biasvar.stats.intervals import Estimate

COLUMNS = ("train_loss", "loss", "variance", "bias_plus_noise", "bias", "noise", "difference")


def term_table(lines: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Three columns for each term that the lines have: its value, `_low` and `_high`."""
    return pd.DataFrame(
        {
            name + suffix: [getattr(line[name], end) for line in lines]
            for name in COLUMNS
            if isinstance(lines[0].get(name), Estimate)
            for suffix, end in (("", "value"), ("_low", "low"), ("_high", "high"))
        }
    )


def row_frame(
    terms: Mapping[str, Floats],
    y: Floats,
    central: Floats,
    classes: NDArray | None,
    index: NDArray | None = None,
) -> pd.DataFrame:
    columns: dict[str, Any] = {}
    for name, values in (("target", y), ("prediction", central)):
        if classes is not None:
            columns[name] = classes[values.argmax(axis=1)]
        elif values.shape[1] == 1:
            columns[name] = values[:, 0]
    rows = np.arange(len(y)) if index is None else index
    return pd.DataFrame(columns | dict(terms), index=pd.Index(rows, name="row"))
