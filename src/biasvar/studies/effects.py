"""Name a change of several parameters by what it does to bias and variance."""

from __future__ import annotations

from dataclasses import replace

from numpy.typing import NDArray

from biasvar.models.candidate import in_words
from biasvar.plans.fit import Failure
from biasvar.stats.gains import helps
from biasvar.stats.layout import Role
from biasvar.studies.track import Track, Tried

MOSTLY = 0.75  # of the gain: a term that gives this much of it is named alone


def named_by_effect(track: Track, tried: Tried) -> Tried:
    """The fall in variance comes from two fits on disjoint rows. The rest of the gain is bias."""
    candidate, gain = tried.candidate, tried.gain
    terms = track.measured.estimates.terms
    steadier = _steadier(track, tried) if helps(gain.share) else None
    if steadier is None:
        kind = "regularize" if track.measured.estimates.overfits else "add_capacity"
        return tried._replace(candidate=replace(candidate, kind=kind))
    share = steadier * max(terms.variance.value, 0) / gain.amount.value
    what = "variance" if share > MOSTLY else "bias" if share < 1 - MOSTLY else "bias and variance"
    kind = "regularize" if share > 0.5 else "add_capacity"
    words = f"Tune it for less {what}: {in_words(candidate.settings)}"
    return tried._replace(candidate=replace(candidate, kind=kind, description=words))


def _steadier(track: Track, tried: Tried) -> float | None:
    """The share by which its refits disagree less than the user's."""
    study, halves = track.study, track.measured.denser.record.first(Role.HALF)
    user = {i: outputs for i, _, outputs in halves.held_out()}
    if not (pairs := [pair for pair in halves.layout.apart if set(pair) <= user.keys()]):
        return None
    pair, planned = pairs[-1], track.measured.first_fits[Role.HALF]
    fits = [planned[i].only(len(user[i])) for i in pair]
    assert tried.runner
    [outcomes] = track.predictions([tried.runner], fits, study.loss.output)
    rows, within = halves.layout.held_by_all(*pair)
    own = [one for one in outcomes if not isinstance(one, Failure)]
    if len(own) < 2 or not len(rows):
        return None

    def gap(outputs: list[NDArray]) -> float:
        scoring = study.scoring.rowwise
        a, b = (scoring.encode(one[at]) for one, at in zip(outputs, within, strict=True))
        return scoring.gap(a, b, scoring.scored.at(rows))

    before, after = gap([user[i] for i in pair]), gap(own)
    return 1 - after / before if before > 0 else -float(after > 0)
