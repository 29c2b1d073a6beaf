"""JSON records: in a list, or one after another as in JSON Lines."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import IO, Any

import pandas as pd

from biasvar.data.tables.names import listed
from biasvar.data.tables.reading import Grid, Reading, quote
from biasvar.data.tables.text import read_text
from biasvar.data.tables.typed import named_grid
from biasvar.errors import BiasvarError

BETWEEN_VALUES = r"(?:\s|(?:#|//|```)[^\r\n]*+)*+"  # comments, and the fence of a pasted block


def read_json(stream: IO[bytes], reading: Reading) -> Grid:
    """By `json`, as `pandas.read_json` rounds long ids in a column that has a null."""
    text = read_text(stream, reading)
    try:
        values = list(_values(text))
    except (ValueError, RecursionError) as error:
        raise BiasvarError(
            f"Can't read {reading.source} as JSON ({error}). Mend it there, or export it again."
        ) from error
    records = list(map(_flat, _records(values, reading)))
    names = list(dict.fromkeys(name for record in records for name in record))
    reading.unit = "record"
    reading.check_size(rows=len(records), columns=len(names))
    columns = (pd.Series([record.get(name) for record in records], dtype=object) for name in names)
    return named_grid(list(zip(names, columns, strict=True)), reading)


def _values(text: str) -> Iterator[Any]:
    decode, skip = json.JSONDecoder(strict=False).raw_decode, re.compile(BETWEEN_VALUES).match
    end = 0
    while (gap := skip(text, end)) and gap.end() < len(text):
        value, end = decode(text, gap.end())
        yield value


def _records(values: list[Any], reading: Reading) -> list[dict[str, Any]]:
    """The file's records. An export may hold them under a key, beside details about itself."""
    records: Any = values[0] if len(values) == 1 else values
    if isinstance(records, dict):
        keys = [key for key, value in records.items() if value and _are_records(value)]
        if len(keys) > 1:
            raise BiasvarError(
                f"{reading.source} holds several lists of records: {listed(keys, 'and')}. "
                "Save one of them alone."
            )
        if keys:
            reading.notes.append(f"Read the records under {quote(keys[0])}.")
            records = records[keys[0]]
    if not _are_records(records):
        raise BiasvarError(
            f'{reading.source} is JSON, but not a list of records such as [{{"x": 1, "y": 2}}, '
            "...]. Save it so, as pandas does with to_json(orient='records'), or as CSV."
        )
    return records


def _are_records(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, dict) for each in value)


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """With the field b of a nested record a under the name a.b."""
    if dict not in map(type, record.values()):
        return record
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": cell for inner, cell in _flat(value).items()}
        else:
            flat[key] = value
    return flat
