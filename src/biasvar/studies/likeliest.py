"""Spend few trainings well: the likeliest changes first, and some kept back to confirm the best."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from biasvar.models.candidate import GIVEN, LOOSER, STIFFER, Candidate
from biasvar.stats.gains import LEAST_GAIN
from biasvar.studies.track import Runner, Track

PROMISING = 3 * LEAST_GAIN  # of the loss


def likeliest_first(changes: Sequence[Candidate], overfits: bool) -> list[Candidate]:
    """One step along each parameter, the way that the train loss points, before any second step."""
    seen, places = Counter[object](), []
    first = (STIFFER if overfits else LOOSER)[::-1]
    for change in changes:
        seen[key := (change.kind, *change.settings)] += 1
        is_other_way = (change.kind in LOOSER) == overfits
        rank = first.index(change.kind) if change.kind in first else len(first)
        places.append((seen[key] + 1.5 * is_other_way, rank))
    return [changes[i] for i in sorted(range(len(changes)), key=places.__getitem__)]


def start_in_turn(track: Track, runners: Sequence[Runner]) -> None:
    """As far as the allowance goes. The user's own ideas come first."""
    waiting = sorted(runners, key=lambda one: one.candidate.kind != GIVEN)
    while waiting:
        spare, wave = track.left - _kept_back(track, runners), list[Runner]()
        while waiting and (cost := track.cost(waiting[0], track.first)) <= max(spare, 0):
            wave.append(waiting.pop(0))
            spare -= 2 * cost  # half is left for what this wave shows
        if not wave:
            waiting.pop(0).stop(track.obstacle)
        track.start(wave)


def spare_fits(track: Track, leader: Runner) -> float:
    """The trainings that are left, beyond those that confirm an unclear lead."""
    lead = track.lead(leader, track.user)
    return track.left - (lead.low < lead.value / 3) * track.cost(leader, track.all)


def _kept_back(track: Track, runners: Sequence[Runner]) -> int:
    """To confirm a promising leader, or to go on from it. None for the user's own ideas."""
    if any(one.candidate.kind == GIVEN and not (one.outputs or one.failure) for one in runners):
        return 0
    leaders = track.ranked([one for one in runners if one.outputs])[:1]
    promising = (
        one for one in leaders if track.lead(one, track.user).value > PROMISING * track.loss
    )
    return sum(min(track.cost(one, track.all), 2 * len(track.first)) for one in promising)
