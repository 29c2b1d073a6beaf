"""Time `read_table` beside a bare `pandas.read_csv` that is told the dialect.

python benchmarks/tables.py [ROWS]

pandas makes none of the checks, and parses on both cores. On 2 cores of an AMD EPYC:

    1,000,000 rows x 10 columns  biasvar  pandas
    numbers                      0.54 s   0.15 s
    decimal commas               0.54 s   0.16 s
    text, dates and gaps         1.02 s   0.24 s
"""

import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from biasvar.data.tables import read_table


def cases(rows):
    """Each case's name, frame, and the options that write and read it."""
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(size=(rows, 10)).round(5)).add_prefix("x")
    mixed = numbers.iloc[:, :6].assign(
        city=rng.choice(["Lyon", "Porto, Norte", "Graz"], rows),
        kind=rng.choice(list("abcdef"), rows),
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 10**8, rows), unit="s"),
        score=np.where(rng.random(rows) < 0.1, np.nan, rng.integers(0, 99, rows)),
    )
    yield "numbers", numbers, {}, {}
    yield "decimal commas", numbers, {"sep": ";", "decimal": ","}, {}
    yield "text, dates and gaps", mixed, {}, {"parse_dates": ["day"]}


def main(rows=1_000_000):
    print(f"| {rows:,} rows x 10 columns | biasvar | pandas |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, frame, dialect, hints in cases(rows):
            frame.to_csv(path, index=False, **dialect)
            readers = partial(read_table, path), partial(pd.read_csv, path, **dialect, **hints)
            ours, theirs = (min(timeit.repeat(read, number=1, repeat=3)) for read in readers)
            print(f"| {name} | {ours:.2f} s | {theirs:.2f} s |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
