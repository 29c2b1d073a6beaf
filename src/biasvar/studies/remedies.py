"""Try changes to a model, and other models, and measure what each gains."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Floats
from biasvar.data.learner import final_step
from biasvar.errors import BiasvarError
from biasvar.models.candidate import Candidate
from biasvar.models.changes import changes
from biasvar.models.ensembles import Bagged, Blend, combine
from biasvar.models.references import references
from biasvar.results.decomposition import Decomposition
from biasvar.results.diagnosis import Remedy
from biasvar.stats.intervals import Estimate, Gain
from biasvar.studies.bag import bag_members, fits_per_member
from biasvar.studies.measure import Measurement
from biasvar.studies.race import Race, Runner, paired_gain

MEMBERS = 15  # an odd number, and 93% of what endless bagging gains
FIRST_MEMBERS = 3  # enough to see that more would be wasted
LEAST_GAIN = 0.01  # of the loss
LEAST_VARIANCE = 0.02  # of the loss; with less, nothing that only lowers variance can gain
BAGGING_VARIANCE = 0.1  # halving the rows costs a bag's members more than a smaller share repays
SETTLED = 0.06  # of the loss: on a large table, a gain known this closely needs no more fits
MOST_CHANGES = 8


@dataclass(frozen=True)
class Trials:
    helped: list[Remedy]
    did_not: list[Remedy]
    best_gain: Estimate
    """Of the best model found, less the luck of being picked. 0 where that is the user's."""


def measure_remedies(
    found: Measurement, result: Decomposition, *, references_only: bool = False
) -> Trials:
    if found.is_flawless():
        return Trials([], [], Estimate(0, 0, 0))
    study, race = found.study, Race(found)
    variance = result.spread.value / (result.loss.value or 1)
    own = [] if references_only else changes(found.learner.template)
    own = [c for c in own if variance > LEAST_VARIANCE or c.kind not in ("regularize", "bagging")]
    others = references(found.learner.template, study.data, study.loss.name)
    runners = [Runner(candidate) for candidate in own[:MOST_CHANGES] + others]
    study.engine.progress.expect(len(runners) * len(race.all), "Trying remedies")
    race.run(runners, race.first)

    by_kind: dict[str, list[Runner]] = defaultdict(list)
    for runner in race.ranked(runners, race.first):
        by_kind[runner.candidate.kind].append(runner)
    finalists = [runner for kind in by_kind.values() for runner in _survivors(race, kind)]
    race.run(finalists, race.all[len(race.first) :])
    finalists = race.ranked(finalists, race.all)
    best = {runner.candidate.kind: runner for runner in reversed(finalists)}
    blends = race.ranked(list(_blends(race, finalists)), race.all)
    chosen = list(best.values())
    if (
        blends
        and race.lead(blends[0], finalists[0], race.all).value > LEAST_GAIN * result.loss.value
    ):
        chosen.append(blends[0])
    _measure_slopes(race, chosen)

    luck = race.luck([*finalists, *blends])
    stopped = [kind[0] for name, kind in by_kind.items() if name not in best]
    cures_variance = result.variance.value > 0.3 * result.loss.value
    remedies = [
        _remedy(
            runner.candidate, race.gain(runner, luck.get(runner, 0)), result.n_train, cures_variance
        )
        for runner in chosen + stopped
    ]
    if not references_only and variance > BAGGING_VARIANCE:
        remedies += _bagging(found)
    remedies.sort(key=lambda remedy: -remedy.gain.value)
    helped = [remedy for remedy in remedies if helps(remedy.share)]
    gains = [Estimate(0, 0, 0), *(remedy.gain for remedy in remedies)]
    others_help = any(not remedy.same_family for remedy in helped)
    did_not = {
        remedy.description: remedy
        for remedy in reversed(remedies)
        if not helps(remedy.share) and (remedy.same_family or not others_help)
    }
    return Trials(helped, list(did_not.values())[::-1], max(gains, key=lambda gain: gain.value))


def helps(share: Estimate) -> bool:
    """Worth having, and with a chance of more than 90% of helping."""
    return share.value > max(LEAST_GAIN, 0.75 * (share.value - share.low))


def _survivors(race: Race, ranked: list[Runner]) -> list[Runner]:
    """Those of a kind that could be its best, could beat the user's model, and need more fits."""
    leader, loss = ranked[0], race.found.full.losses[1.0][0]
    if not leader.candidate.kind:  # weaker families still add to a blend
        lead = race.lead(leader, race.user, race.first).value
        reach = 0.3 * (loss - max(lead, 0))
        return [
            r for r in ranked[:3] if r is leader or race.lead(r, leader, race.first).high > -reach
        ]
    if race.lead(leader, race.user, race.first).margin < SETTLED * loss and race.is_costly:
        return []
    return [
        runner
        for runner in ranked[:2]
        if race.lead(runner, race.user, race.first).high > 2 * LEAST_GAIN * loss
        and (runner is leader or race.lead(runner, leader, race.first).high > LEAST_GAIN * loss)
    ]


@dataclass(eq=False)
class _Blended(Runner):
    members: tuple[Runner, ...] = ()

    def update(self, race: Race) -> None:
        study = race.study
        for key in set.intersection(*(set(member.outputs) for member in self.members)):
            outputs = (member.outputs[key] for member in self.members)
            self.outputs[key] = combine(outputs, study.loss.output, study.data.n_classes)


def _blends(race: Race, finalists: list[Runner]) -> Iterator[Runner]:
    """Averages of the best two and three families. Their members are fitted already."""
    study = race.study
    own = race.ranked([race.user, *(r for r in finalists if r.candidate.kind)], race.all)[:1]
    pool = [r for r in finalists if not r.candidate.kind] + ([] if study.data.fit_params else own)
    pool = race.ranked(pool, race.all)
    for size in (3,) if study.loss.output == "labels" else (2, 3):
        if len(pool) >= size:
            parts = [runner.candidate for runner in pool[:size]]
            names = [
                "your model"
                if runner in own
                else type(final_step(runner.candidate.model)[1]).__name__
                for runner in pool[:size]
            ]
            keywords = _says_classes(race.found)
            blend = _Blended(
                Candidate(
                    "",
                    f"a blend of {', '.join(names[:-1])} and {names[-1]}",
                    Blend([part.model for part in parts], **keywords),
                    "Blend([\n"
                    + "".join(f"    {p.expression},\n" for p in parts)
                    + f"]{_typed(keywords)})",
                    (Blend, *(used for part in parts for used in part.uses)),
                ),
                members=tuple(pool[:size]),
            )
            blend.update(race)
            yield blend


def _measure_slopes(race: Race, chosen: list[Runner]) -> None:
    hopeful = [runner for runner in chosen if race.lead(runner, race.user, race.all).high > 0]
    fitted = [member for runner in hopeful for member in getattr(runner, "members", (runner,))]
    race.run([runner for runner in dict.fromkeys(fitted) if runner is not race.user], race.half)
    for runner in hopeful:
        if isinstance(runner, _Blended):
            runner.update(race)


def _says_classes(found: Measurement) -> dict[str, bool]:
    """The keyword that an ensemble needs where the user's model doesn't say what it is."""
    return {"classes": True} if found.learner.task is None and found.study.data.n_classes else {}


def _typed(keywords: dict[str, bool]) -> str:
    return "".join(f", {name}={value}" for name, value in keywords.items())


def _remedy(candidate: Candidate, gain: Gain, n: int, cures_variance: bool = True) -> Remedy:
    description = candidate.description
    if not candidate.kind:
        description = f"Switch to {description}" if helps(gain.share) else "Other model families"
    return Remedy(
        kind=candidate.kind or ("regularize" if cures_variance else "add_capacity"),
        description=description,
        gain=gain.amount,
        share=gain.share,
        n_train=n,
        model=candidate.model,
        code=candidate.code,
        same_family=bool(candidate.kind),
    )


def _bagging(found: Measurement) -> list[Remedy]:
    study, learner = found.study, found.learner
    members = min(MEMBERS, (study.options.fits or 99) // fits_per_member(study))
    study.engine.progress.expect(members * fits_per_member(study), "Bagging")
    try:
        fitted = list(bag_members(study, learner, FIRST_MEMBERS))
        if not _could_gain(found, fitted):
            members = FIRST_MEMBERS
        raw = chain(fitted, bag_members(study, learner, members - FIRST_MEMBERS))
        gain = _bag_gain(found, _bag_losses(found, raw))
    except BiasvarError:  # the model fails on half the rows, so it can't be bagged
        return []
    keywords = _says_classes(found)
    expression = f"Bagged(model, members={members}{_typed(keywords)})"
    model = Bagged(learner.factory or learner.template, members, **keywords)
    candidate = Candidate("bagging", f"Bag it: {expression}", model, expression, (Bagged,))
    return [_remedy(candidate, gain, study.data.n)]


def _bag_losses(found: Measurement, members: Iterable[NDArray]) -> Floats:
    study, classes = found.study, found.study.data.n_classes
    raw = combine(members, study.loss.output, classes)[: len(study.y)]
    return study.loss(study.loss.encode(raw, classes), study.y)


def _bag_gain(found: Measurement, losses: Floats) -> Gain:
    # On time-ordered rows the bag has only the past, so it is carried along the user's own slope.
    carried = losses * found.scale ** -float(found.full.slope[0])
    return paired_gain(found, found.row_losses(), carried, found.study.sample, 0.0, 1.0)


def _could_gain(found: Measurement, first: list[NDArray]) -> bool:
    """Three members gain two thirds of all that bagging can, and their vote at least a third."""
    one = np.mean([_bag_losses(found, [member]) for member in first], axis=0)
    three = _bag_losses(found, first)
    endless = three - (one - three) * found.study.loss.power**2 / 2
    return _bag_gain(found, endless).share.high > 2 * LEAST_GAIN
