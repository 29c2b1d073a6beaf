"""Columns that make a model look better on this table than it will be in use."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.data.dataset import Dataset
from biasvar.data.features import Features, features_of, some

ROWS = 2_000  # enough to tell 98% of the target explained from 95%
GIVES_AWAY = 0.98
GIVES_AWAY_IF_NAMESAKE = 0.8
GROUP_WORDS = {
    *("id", "subject", "patient", "participant", "person", "user", "customer", "client"),
    *("group", "session", "speaker", "author", "household", "device", "account", "student"),
}
TIME_WORDS = {"time", "timestamp", "date", "datetime", "day", "week", "year", "period"}


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower()))


def _option(flag: str, name: str) -> str:
    value = name.removeprefix("column ")
    return f"--{flag} {value if re.fullmatch(r'[A-Za-z0-9_.-]+', value) else repr(value)}"


def leak_warnings(data: Dataset, target_name: str) -> list[str]:
    rng = np.random.default_rng(0)
    rows = some(np.arange(data.n), ROWS, rng)
    features = features_of(data, rows)
    if features is None or len(features.names) < 2:
        return []
    y = data.y[rows] if data.y.ndim == 1 else data.y[rows, 0]
    explained = _explained(features.values, y, data.classes is not None, rng)
    structure = dict(_structure(data, features, explained))
    answers = _sum_of_columns(features, y) if data.classes is None else []
    for j in np.flatnonzero(explained > GIVES_AWAY_IF_NAMESAKE) if not answers else ():
        namesake = {w for w in _words(features.names[j]) & _words(target_name) if len(w) > 2}
        if j not in structure and (namesake or explained[j] > GIVES_AWAY):
            answers.append(int(j))
    warnings = list(structure.values())[:3]
    if answers:
        names = [features.names[j] for j in answers[:3]]
        verb, them = ("gives", "it") if len(names) == 1 else ("give", "them")
        warnings.insert(
            0,
            f"{' and '.join(map(repr, names))} {verb} the target away. If not known at the time of "
            f"prediction, take {them} out of X ({' '.join(_option('drop', n) for n in names)}).",
        )
    return warnings


def _explained(values: NDArray, y: NDArray, classes: bool, rng: np.random.Generator) -> NDArray:
    """The share of the target that each column explains: how alike its neighbours' targets are."""
    shuffle = rng.permutation(len(y))  # so that ties don't keep the table's order
    steps = np.diff(y[shuffle][np.argsort(values[shuffle].T, axis=1)], axis=1)
    if classes:
        chance = 1 - ((np.bincount(y) / len(y)) ** 2).sum()
        return 1 - (steps != 0).mean(axis=1) / (chance or np.nan)
    return 1 - (steps**2).mean(axis=1) / (2 * y.var() or np.nan)


def _sum_of_columns(features: Features, y: NDArray) -> list[int]:
    """Up to three columns, among more, of which the target is an exact linear function."""
    left = np.nan_to_num(features.values - np.nan_to_num(features.values).mean(axis=0))
    residual, chosen = y - y.mean(), []
    for _ in range(min(3, left.shape[1] - 1)):
        lengths = np.einsum("rc,rc->c", left, left) + 1e-300
        chosen.append(int(np.argmax((residual @ left) ** 2 / lengths)))
        direction = left[:, chosen[-1]] / np.sqrt(lengths[chosen[-1]])
        residual = residual - direction * (direction @ residual)
        if residual.var() < 1e-8 * y.var():
            return sorted(chosen)
        left -= np.outer(direction, direction @ left)
    return []


def _structure(data: Dataset, features: Features, explained: NDArray) -> Iterator[tuple[int, str]]:
    """Columns that look like a row id, or like groups or time that were not declared."""
    values = features.values
    whole = np.count_nonzero(np.abs(values - np.rint(values)) > 0, axis=0) == 0
    in_order = (np.diff(values, axis=0) >= 0).all(axis=0) & (values[0] < values[-1])
    wants_time = data.time is None and data.X_test is None
    wants_groups = data.groups is None and data.X_test is None
    for j in map(int, np.flatnonzero(whole | in_order)):
        name, column = features.names[j], values[:, j]
        levels, words = len(pd.unique(column)), _words(name)
        if j in features.dates or (in_order[j] and words & TIME_WORDS and levels >= 10):
            if wants_time and levels > 1:
                wants_time = False
                advice = (
                    f"{name!r} looks like time. A random split lets the model see the future: "
                    f"declare it with time= ({_option('time', name)})."
                )
                yield j, advice
        elif whole[j] and levels >= 0.98 * len(column):
            if _is_id(column, features.categories.get(j), words, data.n):
                advice = (
                    f"{name!r} looks like a row id. Take it out of X ({_option('drop', name)})."
                )
                yield j, advice
        elif wants_groups and whole[j] and _is_groups(features, j, levels, explained[j], data.n):
            wants_groups = False
            advice = (
                f"{name!r} looks like groups of related rows, which a random split puts on both "
                f"sides. To predict for new ones, declare it with groups= "
                f"({_option('groups', name)})."
            )
            if in_order[j] and not words & GROUP_WORDS:
                advice += f" If it is time, use time= ({_option('time', name)})."
            yield j, advice


def _is_id(column: NDArray, labels: NDArray | None, words: set[str], n: int) -> bool:
    if labels is not None:
        return not any(" " in label for label in labels[:50])  # or else it is free text
    return "id" in words or np.ptp(column) < 1.5 * n or bool((np.diff(column) > 0).all())


def _is_groups(features: Features, j: int, levels: int, explained: float, n: int) -> bool:
    column = features.values[:, j]
    named = bool(_words(features.names[j]) & GROUP_WORDS)
    if named or not 10 <= levels <= n / 3 or not explained > 0.25:
        return named and 10 <= levels <= n / 1.5
    if np.count_nonzero(np.diff(column)) < 1.5 * levels:  # stored one group after another
        return True
    # Or it comes with attributes of its own, as a person comes with an age and a sex.
    order = np.argsort(column)
    same = np.diff(column[order]) == 0
    changes = np.diff(features.values[order], axis=0) != 0
    return bool((~changes[same].any(axis=0) & changes.any(axis=0)).sum() >= 3)
