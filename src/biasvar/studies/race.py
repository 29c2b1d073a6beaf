"""Fit candidates on the very rows that the user's model had, and drop losers early."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np

from biasvar.models.candidate import GIVEN, OTHER_FAMILY
from biasvar.stats.gains import LEAST_GAIN, helps
from biasvar.studies.blending import blends, own_blend, wanted_in_a_blend
from biasvar.studies.track import Runner, Track, Tried

# What a race may spend. These set its time, and how small a gain it finds; not what it reports.
COSTLY_ROWS = 3_000  # from here on, further fits have to earn their time
SETTLED = 0.06  # of the loss: on a costly table, a gain known this closely needs no more fits
BLEND_REACH = 0.3  # a cheap model this far above the best one's loss may still add to a blend
WORTH_BULK = 0.003  # of the loss: what a blend, or a need for biasvar, must gain over none

Entry = TypeVar("Entry", Runner, Tried)


def race(track: Track, runners: Sequence[Runner], *, blend: bool = False) -> list[Tried]:
    """The best of each kind, each with its gain. With `blend`, weighted means of them too."""
    track.study.engine.progress.expect(len(runners) * len(track.all), "Trying remedies")
    track.start(runners)
    heats: dict[object, list[Runner]] = defaultdict(list)
    for runner in track.ranked(runners):
        kind = runner.candidate.kind
        heats[runner if kind == GIVEN else kind].append(runner)
    finalists = _final(track, [*heats.values()], wanted_in_a_blend(track, runners) if blend else [])
    blended = track.ranked(list(blends(track, finalists)), track.all) if blend else []
    variants = track.ranked(list(own_blend(track, finalists)), track.all)
    rivals = [one for one in finalists if one.candidate.kind == OTHER_FAMILY]
    rivals += (plain := track.ranked(_unadjusted(track, rivals), track.all))
    overall = _lucks(track, [*finalists, *plain, *blended, *variants], track.all)

    def judged(some: Sequence[Runner], fits: Sequence[int]) -> dict[Runner, Tried]:
        """The luck of the first fits counts for their share of the rows."""
        among, share = _lucks(track, some, fits), track.share_of_first(fits)
        lucks = {one: max(overall.get(one, 0), among[one]) + one.luck * share for one in some}
        return {one: track.tried(one, luck) for one, luck in lucks.items()}

    tried = list[Tried]()
    for key, heat in heats.items():
        ended = [one for one in finalists if one in heat]
        if key == OTHER_FAMILY:
            tried += _worth_listing(judged(rivals, track.all) | judged(blended, track.all))
        elif ended:
            best, *others = judged(ended, track.all).values()
            tried += [best, *_standard(others) * best.candidate.needs_biasvar]
        else:
            tried += [*judged(track.ranked(heat), track.first).values()][:1]
    means = (mean for mean in judged(variants, track.all).values() if helps(mean.gain.share))
    return [*tried, *(mean for mean in means if not any(one.covers(mean) for one in tried))]


def _final(track: Track, heats: Sequence[list[Runner]], wanted: Sequence[Runner]) -> list[Runner]:
    """Those that went on to all the fits, the best first. Each bears the luck of its heat."""
    survivors = [one for heat in heats for one in _survivors(track, heat, wanted)]
    finalists = track.ranked(track.finish(survivors), track.all)
    for heat in heats:
        dropped = [one for one in track.ranked(heat) if one not in finalists]
        if dropped and len(dropped) == len(
            track.ranked(heat)
        ):  # its leader stands on the fits that it has
            track.judge(dropped[:1], [i for i in track.all if i in dropped[0].raw])
        for one in (one for one in heat if one in finalists and dropped):
            one.luck += _lucks(track, [one, *dropped], track.first)[one]
    return finalists


def _standard(ranked: Iterable[Entry]) -> list[Entry]:
    """The first that needs no biasvar, if any."""
    return [one for one in ranked if not one.candidate.needs_biasvar][:1]


def _unadjusted(track: Track, ranked: Sequence[Runner]) -> list[Runner]:
    """The best that needs no biasvar, if only its threshold or shift would."""
    return [track.unadjusted(one) for one in _standard(ranked) if track.adjusted(one).needs_biasvar]


def _lucks(track: Track, runners: Sequence[Runner], fits: Sequence[int]) -> dict[Runner, float]:
    lucks = track.pairing.luck([one.outputs for one in runners], fits)
    return dict(zip(runners, lucks, strict=True))


def _survivors(track: Track, ranked: Sequence[Runner], wanted: Sequence[Runner]) -> list[Runner]:
    """Those of a kind that could be its best, could beat the user's, and need more fits."""
    leader, least, split = ranked[0], LEAST_GAIN * track.loss, track.study.split
    if leader.candidate.kind == OTHER_FAMILY:
        reach = -BLEND_REACH * (track.loss - max(track.lead(leader, track.user).value, 0))
        cheap = [one for one in ranked if one.is_cheap and track.lead(one, leader).value > reach]
        return [one for one in ranked if one in (leader, *_standard(ranked), *cheap[:2], *wanted)]
    if leader.is_tuned or leader.candidate.kind == GIVEN:  # a threshold gains from more rows
        return [leader]
    if leader.learner is None:  # its fits are made already
        return list(ranked)
    lead = track.lead(leader, track.user)
    is_settled = lead.margin < SETTLED * track.loss and not lead.low / 2 < least < lead.value / 2
    if (
        is_settled
        and len(split.pool) >= COSTLY_ROWS
        and not split.is_whole
        and leader not in wanted
    ):
        return []
    close = [one for one in ranked[1:2] if track.lead(one, leader).high > least]
    return [one for one in (leader, *close) if track.lead(one, track.user).high > 2 * least]


def _worth_listing(tried: dict[Runner, Tried]) -> Iterable[Tried]:
    """Of other families: each that no model as simple beats, and no simpler one comes close to."""
    bulk = {
        one: np.array([bool(one.members), t.candidate.needs_biasvar]) for one, t in tried.items()
    }

    def outdoes(a: Runner, b: Runner) -> bool:
        slack = WORTH_BULK * (bulk[a] < bulk[b]).any()
        ahead = tried[a].gain.share.value + slack > tried[b].gain.share.value
        return bool(ahead and (bulk[a] <= bulk[b]).all())

    kept = {tuple(bulk[b]): tried[b] for b in tried if not any(outdoes(a, b) for a in tried)}
    return kept.values()
