"""Go on from the best change to the user's model: join it to others that help, and go further."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from biasvar.models.candidate import LOOSER, STIFFER, TUNED, Candidate, in_words
from biasvar.models.changes import WORDS, described
from biasvar.models.code import Written
from biasvar.models.knobs import Site, Step, TrainingSet, is_number
from biasvar.models.steps import steps
from biasvar.models.usual_names import role_of
from biasvar.stats.gains import LEAST_GAIN
from biasvar.studies.likeliest import spare_fits
from biasvar.studies.track import Runner, Track

# What a climb may spend.
ROUNDS, AT_ONCE = 3, 3
WORTH = 3 * LEAST_GAIN  # of the loss: after a round that gains less, the next seldom gains 1%
PREPARED = ("scale_features", "select_features", "drop_columns", "add_features", "log_target")


def climb(
    track: Track, runners: Sequence[Runner], training: TrainingSet, settled: Sequence[str]
) -> list[Runner]:
    """Further runners. The parameters with a `settled` prefix are tuned already."""
    own = [one for one in runners if one.candidate.kind in (*WORDS, *PREPARED, TUNED)]
    is_costly = track.study.is_costly
    climbed, last = list[Runner](), track.user
    for _ in range(ROUNDS):
        ranked = track.ranked([*own, *climbed])
        if not ranked or track.lead(ranked[0], last).value < WORTH * track.loss:
            break
        last, known = ranked[0], {one.candidate.expression for one in ranked}
        helpful = [one.candidate for one in ranked[1:] if track.lead(one, track.user).value > 0]
        onward = _onward(last.candidate, helpful, training, tuple(settled))
        new, most = list[Runner](), min(spare_fits(track, last) / len(track.first), AT_ONCE)
        for one in onward:
            if len(new) + 1 > most:
                break
            if one.expression not in known and not (
                is_costly and _is_rash(one, last.candidate, helpful)
            ):
                known.add(one.expression)
                new.append(replace(track.runner(_quicker(one, own)), candidate=one, luck=last.luck))
        track.start(new)
        climbed += [one for one in new if not one.failure]  # nobody asked for these
    return climbed


def _quicker(candidate: Candidate, runners: Sequence[Runner]) -> Candidate:
    """If it holds a tuned booster or forest: with the rounds and rate at which that was raced."""
    own = candidate.model.get_params()
    for one in runners:
        if (
            one.learner
            and one.candidate.kind == TUNED
            and one.candidate.settings.keys() <= candidate.settings.keys()
        ):
            handed, raced = (m.get_params() for m in (one.candidate.model, one.learner.template))
            sizes = {
                n: raced[n] for n in handed if is_number(raced.get(n)) and raced[n] != handed[n]
            }
            if sizes and all(own.get(name) == handed[name] for name in sizes):
                return candidate.with_settings(sizes)
    return candidate


def _is_rash(new: Candidate, old: Candidate, helpful: Sequence[Candidate]) -> bool:
    """Where each training counts: a step that nothing points to, or a network's second one up."""
    step = {n: value for n, value in new.settings.items() if old.settings.get(n) is not value}
    if step.keys().isdisjoint(old.settings):
        return not any(in_words(step) == in_words(one.settings) for one in helpful)
    return new.kind != old.kind or (new.kind in LOOSER and any(map(role_of, step)))


def _onward(
    best: Candidate, helpful: Sequence[Candidate], training: TrainingSet, settled: tuple[str, ...]
) -> Iterator[Candidate]:
    """The likeliest first: the next best change too, a further step the same way, any other."""
    is_prepared = best.kind in PREPARED
    if not hasattr(best.model, "set_params"):
        return
    names = best.model.get_params().keys()
    joinable = [
        (one.kind, dict(one.settings))
        for one in helpful
        if one.kind not in PREPARED
        and one.settings
        and not one.settings.keys() & best.settings.keys()
        and (one.settings.keys() <= names or not is_prepared)
    ]
    further = [
        (kind, settings)
        for kind, settings in steps(Site(best.model, training), "")
        if not _is_settled(settings, settled, is_prepared)
        # A lower degree would undo added products, and a higher one has no bound on its cost.
        and not (best.kind == "add_features" and any(name.endswith("degree") for name in settings))
    ]
    further.sort(key=lambda step: not (step[1].keys() & best.settings and step[0] == best.kind))
    for step in (*joinable[:1], *further):
        if not any(isinstance(value, Written) for value in step[1].values()):
            yield _after(best, step)


def _is_settled(settings: Mapping[str, Any], settled: tuple[str, ...], is_prepared: bool) -> bool:
    """A step in front may have changed the names, and then leaves a tuned part alone."""
    return bool(settled) and (is_prepared or any(name.startswith(settled) for name in settings))


def _after(best: Candidate, step: Step) -> Candidate:
    kind, settings = step
    if best.kind in PREPARED:
        if any(isinstance(value, Written) for value in best.settings.values()):
            best = Candidate.of(best.kind, best.description, best.written)
        new = best.with_settings(settings)
        assert new.base
        return replace(new, description=f"{new.base.description}, and {in_words(new.settings)}")
    new = best.with_settings(settings)
    is_one_way = kind == best.kind or (
        new.settings.keys() == settings.keys() and best.kind != TUNED
    )
    both = {kind, best.kind} if all(map(role_of, new.settings)) else set()
    kind = best.kind if is_one_way else TUNED
    kind = "train_longer" if both == set(LOOSER) else "regularize" if both == set(STIFFER) else kind
    return replace(new, kind=kind, description=described(kind, new.settings))
