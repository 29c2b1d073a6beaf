"""Parquet, by pyarrow."""

from __future__ import annotations

from typing import IO, Any

import pandas as pd

from biasvar.data.tables.numbers import EXACT
from biasvar.data.tables.reading import Grid, Reading
from biasvar.data.tables.typed import named_grid, stored_numbers
from biasvar.errors import BiasvarError


def read_parquet(stream: IO[bytes], reading: Reading) -> Grid:
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        raise BiasvarError(
            f"{reading.source} is a Parquet file, which needs pyarrow. "
            "Install the extra: pip install 'biasvar[parquet]'."
        ) from None
    try:
        # Nanoseconds, the default for the INT96 times of Spark and Hive, overflow in the year 2262.
        file = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")
        sizes = file.metadata
        unpacked = sum(sizes.row_group(i).total_byte_size for i in range(sizes.num_row_groups))
        reading.check_size(size=unpacked, rows=sizes.num_rows, columns=sizes.num_columns)
        table = file.read()
    except pa.ArrowException as error:
        raise BiasvarError(
            f"Can't open {reading.source} as Parquet ({error}). Export it again."
        ) from error
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    columns = []
    for name, cells in zip(table.column_names, table.columns, strict=True):
        # pandas stores an unnamed index under a name of its own. Only one of times is data.
        unnamed = name.startswith("__index_level_")
        if not unnamed or pa.types.is_temporal(cells.type):
            columns.append(("" if unnamed else name, _series(cells)))
    return named_grid(columns, reading)


def _series(cells: Any) -> pd.Series:
    """A column with every digit that was stored."""
    import pyarrow as pa

    if pa.types.is_decimal(cells.type):
        return stored_numbers(cells.cast(pa.string()).to_numpy())
    series = cells.to_pandas(date_as_object=False)
    if pa.types.is_integer(cells.type) and cells.null_count and series.abs().max() >= EXACT:
        return cells.to_pandas(integer_object_nulls=True)
    return series
