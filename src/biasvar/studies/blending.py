"""Weighted means of the models in a race. No row is judged by weights that it helped to choose."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from biasvar.data.features import some
from biasvar.models.averages import blend_of
from biasvar.models.candidate import TUNED, Candidate
from biasvar.models.ensembles import combine
from biasvar.stats.losses import Output
from biasvar.stats.weighing import blend_weights
from biasvar.studies.track import Runner, Track
from biasvar.studies.tuning import Tuning

PARTS = 5  # each gets the weights that the others choose
MOST_CELLS = 50_000  # of one model's predictions, to choose on


def _is_tuned(track: Track) -> bool:
    """Where labels come from a tuned threshold, it is the probabilities that are averaged."""
    return track.study.loss.is_for_classes and Tuning.is_called_for(track.study)


def _output(track: Track) -> Output:
    return "probabilities" if _is_tuned(track) else track.study.loss.output


def _pool(track: Track, runners: Sequence[Runner]) -> list[Runner]:
    """A blend would hand `fit_params` to every member, so those that need them stay out."""
    data, output = track.study.data, _output(track)
    return [
        one
        for one in (track.user, *runners)
        if not one.failure
        and track.output(one) == output != "labels"
        and not (one.data or data).fit_params
    ]


def _on_x(pool: Sequence[Runner]) -> list[Runner]:
    """A recipe takes positions, and so can't share a blend with other families."""
    return [one for one in pool if not (one.learner and one.learner.takes_positions)]


def _given(track: Track, runner: Runner) -> dict[int, NDArray]:
    return runner.raw if _is_tuned(track) else runner.outputs


def _member(track: Track, runner: Runner) -> Candidate:
    return runner.candidate if _is_tuned(track) else track.adjusted(runner)


def _part(track: Track, i: int) -> NDArray[np.intp]:
    """That of each row that a fit is tested on."""
    return track.study.split.cluster_numbers[track.held(i)] % PARTS


def weigh(
    track: Track,
    outputs: Sequence[dict[int, NDArray]],
    fits: Sequence[int],
    output: Output,
    parts: int = PARTS,
) -> NDArray:
    """`(1 + parts, models)`: their weights by all rows, and then without each part."""
    guide, held = track.guide(output), [track.held(i) for i in fits]
    rows, part = np.hstack(held), np.hstack([_part(track, i) for i in fits])
    at = some(
        np.arange(len(rows)), MOST_CELLS // track.study.data.outputs + 500, np.random.default_rng(0)
    )
    each = [
        np.vstack([own[i][: len(r)] for i, r in zip(fits, held, strict=True)]) for own in outputs
    ]
    targets, known = guide.scored.at(rows[at]), part[at] != np.arange(-1, parts)[:, None]
    return blend_weights(guide, [one[at] for one in each], targets, targets.weights * known)


def wanted_in_a_blend(track: Track, runners: Sequence[Runner]) -> list[Runner]:
    """Going by the first fits."""
    if len(pool := _on_x(_pool(track, runners))) < 2:
        return []
    weights = weigh(track, [_given(track, one) for one in pool], track.first, _output(track))
    is_wanted = (weights[0] > 0) | ((weights[1:] > 0).mean(axis=0) > 0.3)
    return [one for one, wanted in zip(pool, is_wanted, strict=True) if wanted]


def blends(track: Track, finalists: Sequence[Runner]) -> Iterator[Runner]:
    """The best; and if that needs biasvar, the best of the members that don't."""
    pool = _on_x(_pool(track, finalists))
    found = [best := _blend(track, pool)]
    standard = [one for one in pool if not _member(track, one).needs_biasvar]
    if best and set(best.members) - set(standard):
        found.append(_blend(track, standard))
    for blend in filter(None, found):
        if any(not one.candidate.is_change for one in blend.members):
            yield blend


def own_blend(track: Track, finalists: Sequence[Runner]) -> Iterator[Runner]:
    """Of the user's model and its variants, if one of those was tuned jointly."""
    variants = [one for one in finalists if one.candidate.is_change]
    if not any(one.candidate.kind == TUNED for one in variants):
        return
    if not _is_tuned(track) and (blend := _blend(track, _pool(track, variants))):
        name = type(blend.candidate.model).__name__
        words = f"Average {len(blend.members)} variants of your model: {name}"
        blend.candidate = replace(blend.candidate, kind="bagging", description=words)
        yield blend


def _blend(track: Track, pool: Sequence[Runner]) -> Runner | None:
    study, is_tuned, given = track.study, _is_tuned(track), [_given(track, one) for one in pool]
    if len(pool) < 2:
        return None
    best, *without = weigh(track, given, track.all, _output(track))
    if len(order := np.argsort(-best, kind="stable")[: np.count_nonzero(best)]) < 2:
        return None
    members = [pool[k] for k in order]
    candidates = [_member(track, one) for one in members]
    candidate = blend_of(candidates, best[order].tolist(), track.measured.learner, study.data)
    luck = float(np.average([one.luck for one in pool], weights=best))
    blend = Runner(candidate, None, is_tuned, luck=luck, members=members)
    for i in (*track.all, *track.tuning.own_fits * is_tuned):
        blend.raw[i] = combine((own[i] for own in given), "values", None, best)
        for k, weights in enumerate(without if i in track.all else ()):
            rows = np.flatnonzero(_part(track, i) == k)
            blend.raw[i][rows] = combine((own[i][rows] for own in given), "values", None, weights)
    track.judge([blend], track.all)
    return blend
