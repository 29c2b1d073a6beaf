"""Probes on other sets. Nothing there has a part in any choice."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.data.columns import check_length, check_numbers
from biasvar.data.hashes import row_hashes
from biasvar.errors import BiasvarError
from biasvar.probes.estimator import Estimator, LinearProbe
from biasvar.probes.inputs import Vectors, check_vectors, sketch
from biasvar.probes.measures import Measure, Tested
from biasvar.probes.tables import figures
from biasvar.stats.intervals import Sample


@dataclass(frozen=True)
class Transfer:
    name: str
    X: NDArray
    y: NDArray
    """Numbers, or positions in the probe's classes."""
    sample: Sample
    examples: NDArray
    """A hash of each row or text, with its y."""


def check_transfer(sets: Any, like: Vectors, classes: NDArray | None) -> list[Transfer]:
    sets = {} if sets is None else sets
    if not isinstance(sets, Mapping) or not all(
        isinstance(parts, (tuple, list)) and len(parts) in (2, 3) for parts in sets.values()
    ):
        raise BiasvarError(
            "transfer must name its sets: {'negated': (activations, y)}, or with groups as a third."
        )
    checked = []
    for name, (given, y, *groups) in sets.items():
        called = f"The transfer set {str(name)!r}"
        own = check_vectors(given, called, like)
        n, sketched = len(own.X), sketch(own.X, called)
        y = check_length(own.column(y, f"{called}: y"), f"{called}: y", n)
        units = own.units(own.column(groups[0], "groups") if groups else None, sketched)
        sample = Sample(np.ones(n), np.arange(n) if units is None else units)
        y = like_y(y, classes, called)
        checked.append(Transfer(str(name), own.X, y, sample, _hashes(own, sketched, y)))
    return checked


def overlaps(sets: Sequence[Transfer], own: Vectors, y: NDArray) -> Iterator[str]:
    """A warning for each set that holds examples which the probe was trained on."""
    if not sets:
        return
    trained = _hashes(own, sketch(own.X, "activations"), y)
    for each in sets:
        if count := int(np.isin(each.examples, trained).sum()):
            yield (
                f"{count:,} of the {len(each.examples):,} examples of {each.name!r} are in the "
                "training set too, which flatters the probe there. Drop them from that set."
            )


def _hashes(own: Vectors, sketched: NDArray, y: NDArray) -> NDArray:
    """Of whole texts, since their first tokens are often alike."""
    rows = row_hashes(np.column_stack([sketched[:, 0], y]).astype(float))
    if own.lengths is None:
        return rows
    return np.add.reduceat(rows, own.lengths.cumsum() - own.lengths)


def like_y(y: NDArray, classes: NDArray | None, called: str) -> NDArray:
    """Another set's y, in the form that a study holds its own."""
    if y.size != len(y):
        raise BiasvarError(f"{called} has labels of shape {y.shape}. Give one column.")
    if classes is None:
        return check_numbers(y.ravel(), f"{called}: y", "The probe is for a quantity.")
    known = {label: at for at, label in enumerate(classes.tolist())}
    codes, labels = pd.factorize(y.ravel())
    if new := [label for label in labels.tolist() if label not in known]:
        raise BiasvarError(
            f"{called} has the label {new[0]!r}, but the probe's are "
            f"{', '.join(map(repr, list(known)[:10]))}. Use the same labels in both."
        )
    return np.array([known[label] for label in labels.tolist()], np.intp)[codes]


def transfers(
    models: Sequence[Estimator],
    numbers: Sequence[int],
    sets: Sequence[Transfer],
    measure: Measure,
    classes: Any,
) -> pd.DataFrame:
    """A line for each set and layer, with a model for each layer."""
    lines = []
    for each in sets:
        on = Tested(measure.coded(each.y), each.sample)
        for at, model in enumerate(models):
            if isinstance(model, LinearProbe):
                outputs = np.full((len(classes), len(on.y)), -1e9)
                outputs[np.isin(classes, model.classes_)] = model.logits(each.X[:, at]).T
            else:
                outputs = measure.coded(model.predict(each.X[:, at]))[None]
            lines.append({"name": each.name, "layer": numbers[at], **figures(measure, outputs, on)})
    kinds = {"name": str, "layer": int, "rows": int, "chance": float}
    kinds |= {name + end: float for name in measure.figures for end in ("", "_low", "_high")}
    return pd.DataFrame(lines, columns=[*kinds, "inverted"]).astype(kinds | {"inverted": bool})
