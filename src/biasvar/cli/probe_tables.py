"""From the tables and options of `biasvar probe` to activations, labels and the library call."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from biasvar.cli.labelled import Labelled, read
from biasvar.cli.probe import Examples, Source
from biasvar.cli.scoring import Scoring
from biasvar.cli.sources import UsersCode
from biasvar.cli.studies import common, with_notes
from biasvar.cli.values import parse_values
from biasvar.errors import BiasvarError
from biasvar.probes import Activations, TokenActivations, activations, probe
from biasvar.probes.examples import task_of
from biasvar.probes.extraction import check_layers
from biasvar.probes.inputs import check_activations
from biasvar.probes.study import check_rows
from biasvar.probes.transfer import like_y
from biasvar.results.base import Result


def on_tables(path: Path, examples: Examples) -> Result:
    with UsersCode() as code:
        return _probed(path, examples, Scoring.of(examples.running, code))


def _probed(path: Path, examples: Examples, metric: Scoring) -> Result:
    source, running = examples.source, examples.running
    layers = parse_values(source.layers, "--layers") or None
    text = examples.text if source.model else None
    reading: dict[str, Any] = {"text": [text] if text else [], "least_columns": 1}
    table = read(path, examples.format, drop=examples.drop, **reading)
    roles = {"target": examples.target, "text": text, "lengths": source.lengths}
    own_roles = roles | examples.roles() | {"topics": examples.topics}
    tables = [own := Labelled(table, own_roles, examples.rows, running.seed)]
    for other in examples.transfer:
        tables.append(Labelled(read(other, examples.format, header_line=None, **reading), roles))
    judged = {"loss": running.loss, "scoring": metric.given}
    is_classes = task_of(own.all[own.target].to_numpy(), examples.task, judged).classes
    y, *other_ys = (_target(rows, is_classes) for rows in tables)
    scoring, notes = metric.on(y if is_classes else None)
    topics = own.used[own.names["topics"]] if examples.topics else None
    with common(running, scoring) as keywords:
        keywords |= own.keywords()
        classes = check_rows(y, examples.task, topics, keywords)  # before the model's long run
        for other, labels in zip(examples.transfer, other_ys, strict=True):
            like_y(labels.to_numpy(), classes, other.name)
        if source.activations:
            files = [source.activations, *source.transfer_activations]
            X, *rest = (_load(file, rows, layers) for file, rows in zip(files, tables, strict=True))
        else:
            X, *rest = _extract(tables, source, layers, running.cache)
        sets = zip(_names(examples.transfer), rest, other_ys, strict=True)
        transfer = {name: (X, y) for name, X, y in sets}
        result = probe(X, y, task=examples.task, topics=topics, transfer=transfer, **keywords)
    notes += [f"Activations of {source.model or source.activations}."]
    for rows in tables:
        notes += [f"Used {rows.extent()}.", *(f"{rows.file}: {note}" for note in rows.table.notes)]
    return with_notes(result, notes)


def _target(rows: Labelled, is_classes: bool) -> pd.Series:
    y = rows.labels() if is_classes else rows.all[rows.target]
    return y.loc[rows.used.index]


def _names(paths: Sequence[Path]) -> list[str]:
    names = [path.name for path in paths]
    return names if len(set(names)) == len(names) else list(map(str, paths))


def _extract(
    tables: Sequence[Labelled], source: Source, layers: Any, cache: Path | None
) -> list[Any]:
    texts = [str(text) for rows in tables for text in rows.used[rows.names["text"]]]
    vectors = activations(
        source.model,
        [[{"role": "user", "content": text}] for text in texts] if source.chat else texts,
        pooling=source.pooling,
        layers=layers,
        batch_size=source.batch_size,
        cache=cache,
        skip_markers=source.skip_markers,
        device=source.device,
        dtype=source.dtype,
    )
    ends = np.cumsum([len(rows.used) for rows in tables])
    return [vectors[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _load(path: Path, rows: Labelled, layers: Any) -> Any:
    try:
        stored = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise BiasvarError(
            f"Can't read {str(path)!r} ({getattr(error, 'strerror', None) or error}). Give a file "
            "that numpy.save wrote from an array of numbers."
        ) from None
    X = check_activations(stored, path.name)
    frame, used, kept = rows.table.frame, rows.used.index, check_layers(layers, X.shape[1])
    if "lengths" in rows.names:
        tokens = TokenActivations(
            X[:, kept] if layers else X, frame[rows.names["lengths"]].to_numpy()
        )
        tokens.layers = tuple(kept)
        return tokens if len(used) == len(frame) else tokens[used]
    if len(X) != len(frame):
        raise BiasvarError(
            f"{path.name} has {len(X):,} rows, but {rows.file} has {len(frame):,}. Give one for "
            "each row of the table, in the same order, or for every token's add --lengths COLUMN."
        )
    chosen = (X if len(used) == len(X) and not layers else X[np.ix_(used, kept)]).view(Activations)
    chosen.layers = tuple(kept)
    return chosen
