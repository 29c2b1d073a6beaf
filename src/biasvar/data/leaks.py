"""Columns that make a model look better on this table than it will be in use."""

from __future__ import annotations

import re
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.data.dataset import Dataset
from biasvar.data.features import Features, sample_of, words_of
from biasvar.data.order import date_parts, is_a_walk
from biasvar.data.stamps import is_time, row_ids

GIVES_AWAY = 0.98
GIVES_AWAY_IF_NAMESAKE = 0.8
IN_STEPS = 0.25  # as many changes of the target as in a random order
TELLING = 0.25  # of the target, explained by a column that may be groups
ATTRIBUTES = 3  # of a group, with the column itself
# The name ends in the thing that it identifies: `test_subject` and `PatientNo`, not `patient_age`.
GROUP_NAME = re.compile(
    r"\bid\b|\b(?<!\bper )(?<!\bage )(subject|patient|participant|person|user|customer|client"
    r"|group|session|speaker|author|household|device|account|student)"
    r" ?(id|no|nr|num|number|code|name|key|index|uuid)?$"
)
LEAST_LONE_ID_ROWS = 100


def _option(flag: str, name: str) -> str:
    return f"--{flag} {name if re.fullmatch(r'[A-Za-z0-9_.-]+', name) else repr(name)}"


class Kind(StrEnum):
    LEAK = "leak"
    ID = "id"
    GROUPS = "groups"
    TIME = "time"
    PLACEHOLDER = "placeholder"


class Flaw(NamedTuple):
    kind: Kind
    text: str
    at: tuple[Any, ...] = ()
    """The positions of its columns, or the values that are placeholders."""
    flags: tuple[str, ...] = ()
    """Those that correct it."""
    is_fatal: bool = False
    """Whether it tells so much of the target that the numbers are meaningless."""


def column_warnings(data: Dataset, target_name: str) -> list[Flaw]:
    rows, features = sample_of(data)
    if features is None:
        return []
    y = data.y[rows] if data.y.ndim == 1 else data.y[rows, 0]
    ids = row_ids(features, data)
    times = _time_warning(features, ids) if data.X_test is None and data.time is None else {}
    if len(features.names) == 1:
        is_id = ids and not is_time(features, 0) and _numbers_the_rows(features, y)
        return [*times.values(), *([_id_warning(features, 0)] if is_id else [])]
    explained = _explained(features.values, y, data.classes is not None, np.random.default_rng(0))
    structure = {j: _id_warning(features, j) for j in ids[:2] if not is_time(features, j)} | times
    if data.X_test is None and data.groups is None and data.time is None:
        structure |= _groups_warning(features, y, explained, data.n, {*ids, *structure})
    answers = _sum_of_columns(features, y) if data.classes is None else []
    for j in np.flatnonzero(explained > GIVES_AWAY_IF_NAMESAKE) if not answers else ():
        namesake = {w for w in features.words[j] & {*words_of(target_name)} if len(w) > 2}
        if j not in {*ids, *structure} and (namesake or explained[j] > GIVES_AWAY):
            answers.append(int(j))
    leak = (
        [_corrected(_leak_warning(features, answers[:3]), features, answers[:3])] if answers else []
    )
    flaws = (
        _corrected(flaw, features, [j]) if _tells(flaw, features, j, explained[j]) else flaw
        for j, flaw in sorted(structure.items())
    )
    return [*leak, *flaws]


def _tells(flaw: Flaw, features: Features, j: int, explained: float) -> bool:
    """A table sorted by district has telling ids and groups too, and is sound all the same."""
    if flaw.kind is Kind.ID:
        return explained > GIVES_AWAY_IF_NAMESAKE
    is_sure = _named_as_groups(features.names[j]) if flaw.kind is Kind.GROUPS else flaw.at == (j,)
    return is_sure and explained > TELLING


def _corrected(flaw: Flaw, features: Features, at: list[int]) -> Flaw:
    flag = f"--{flaw.kind}" if flaw.kind in (Kind.GROUPS, Kind.TIME) else "--drop"
    names = (features.names[j] for j in at)
    flags = (word for n in names for word in ([f"{flag}={n}"] if n.startswith("-") else [flag, n]))
    return flaw._replace(at=tuple(at), flags=tuple(flags), is_fatal=True)


def _leak_warning(features: Features, at: list[int]) -> Flaw:
    names = [features.names[j] for j in at]
    verb, them = ("gives", "it") if len(names) == 1 else ("give", "them")
    return Flaw(
        Kind.LEAK,
        f"{' and '.join(map(repr, names))} {verb} the target away. If not known at the time of "
        f"prediction, take {them} out of X ({' '.join(_option('drop', n) for n in names)}).",
    )


def _explained(values: NDArray, y: NDArray, classes: bool, rng: np.random.Generator) -> NDArray:
    """The share of the target that each column explains: how alike its neighbours' targets are."""
    shuffle = rng.permutation(len(y))  # so that ties don't keep the table's order
    steps = np.diff(y[shuffle][np.argsort(values[shuffle].T, axis=1)], axis=1)
    if classes:
        return 1 - (steps != 0).mean(axis=1) / (_unlike(y) or np.nan)
    return 1 - (steps**2).mean(axis=1) / (2 * y.var() or np.nan)


def _unlike(y: NDArray) -> float:
    """The chance that two rows differ in their target."""
    return float(1 - ((np.unique(y, return_counts=True)[1] / len(y)) ** 2).sum())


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


def _numbers_the_rows(features: Features, y: NDArray) -> bool:
    """A lone count is as often a designed grid. But along that a target neither steps nor walks."""
    y = y[np.argsort(features.values[:, 0])]
    stepped = np.mean(y[1:] != y[:-1]) < IN_STEPS * _unlike(y)
    follows = len(y) >= LEAST_LONE_ID_ROWS and (stepped or is_a_walk(y))
    return "id" in features.words[0] or (follows and not features.categories)


def _id_warning(features: Features, j: int) -> Flaw:
    name = features.names[j]
    fix = f"Take it out of X ({_option('drop', name)})."
    if len(features.names) == 1:
        fix = (
            "If it is, the model only looks up neighbouring rows: give it real features. If it "
            "counts time, declare it with time=."
        )
    return Flaw(Kind.ID, f"{name!r} looks like a row id. {fix}")


def _in_order(column: NDArray) -> bool:
    steps = np.diff(column)
    return bool(column[0] != column[-1] and ((steps >= 0).all() or (steps <= 0).all()))


def _time_warning(features: Features, ids: list[int]) -> dict[int, Flaw]:
    values, names = features.values, features.names
    named = [j for j in range(len(names)) if is_time(features, j)]
    times = [j for j in sorted(features.dates) if len(pd.unique(values[:, j])) > 1]
    times += [j for j in named if _in_order(values[:, j]) and len(pd.unique(values[:, j])) >= 10]
    times += [j for j in named if j in ids and j not in features.categories]
    parts = [] if features.dates else date_parts(features, ids)
    if not (times := parts or times):
        return {}
    what, how = repr(names[times[0]]) + " looks", f"({_option('time', names[times[0]])})"
    if parts:
        what = f"Together, {', '.join(repr(names[j]) for j in parts[:4])} look"
        how = "(one column of dates, or the row number if that is their order; --time COLUMN)"
    advice = "A random split lets the model see the future: declare it with time="
    return {
        times[0]: Flaw(Kind.TIME, f"{what} like time. {advice} {how}.", (*(parts or times[:1]),))
    }


def _groups_warning(
    features: Features, y: NDArray, explained: NDArray, n: int, taken: set[int]
) -> dict[int, Flaw]:
    for j in map(int, np.flatnonzero(features.whole | (explained > TELLING))):
        if j not in {*taken, *features.dates} and _is_groups(features, j, y, explained[j], n):
            name = features.names[j]
            advice = (
                f"{name!r} looks like groups of related rows, which a random split puts on both "
                f"sides. To predict for new ones, declare it with groups= "
                f"({_option('groups', name)})."
            )
            if _in_order(features.values[:, j]) and not _named_as_groups(name):
                advice += f" If it is time, use time= ({_option('time', name)})."
            return {j: Flaw(Kind.GROUPS, advice)}
    return {}


def _named_as_groups(name: str) -> bool:
    return bool(GROUP_NAME.search(" ".join(words_of(name))))


def _is_groups(features: Features, j: int, y: NDArray, explained: float, n: int) -> bool:
    column, whole = features.values[:, j], features.whole[j]
    named, levels = whole and _named_as_groups(features.names[j]), len(pd.unique(column))
    if named or not 10 <= levels <= n / 3 or not explained > TELLING:
        return bool(named) and 10 <= levels <= n / 1.5
    if whole and np.count_nonzero(np.diff(column)) < 1.5 * levels:  # one group after another
        return True
    if j not in features.categories and levels <= len(y) / 2:
        # A person's age or weight tells who it is, and so sets the target and other columns.
        erratic = _erratic(column, np.column_stack([y, features.values]))
        if erratic[0] and erratic[1:].sum() >= ATTRIBUTES - 1:
            return True
    # Or it comes with attributes of its own, as a person comes with an age and a sex.
    order = np.argsort(column)
    same = np.diff(column[order]) == 0
    changes = np.diff(features.values[order], axis=0) != 0
    return bool(whole and (~changes[same].any(axis=0) & changes.any(axis=0)).sum() >= ATTRIBUTES)


def _erratic(column: NDArray, values: NDArray) -> NDArray[np.bool_]:
    """Which of the values depend on the column as on a label: next levels are no more alike.

    An analysis of the variance of their ranks, between all levels and between neighbouring ones.
    """
    ranks = pd.DataFrame(values).rank(na_option="bottom")
    ranks -= ranks.mean()
    by_level = ranks.groupby(column, dropna=False)
    sizes, means = by_level.size().to_numpy(), by_level.mean().to_numpy()
    total, between = (ranks**2).sum().to_numpy(), sizes @ means**2
    by_chance = (total - between) * (len(sizes) - 1) / max(len(column) - len(sizes), 1)
    jumps = 1 / (1 / sizes[1:] + 1 / sizes[:-1]) @ np.diff(means, axis=0) ** 2
    return (jumps > 3 * by_chance) & (jumps - by_chance > np.maximum(between / 2, total / 20))
