"""Try changes to a model, other models and more rows, and say which of them help."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from biasvar.models.candidate import TUNED, Candidate
from biasvar.plans.fit import Failure, Stopped
from biasvar.results.diagnosis import Remedy, Untried
from biasvar.stats.gains import Signal, brier_skill, helps, signal
from biasvar.stats.intervals import Estimate
from biasvar.studies import listing
from biasvar.studies.aims import aim_of
from biasvar.studies.bag import is_worth_bagging, try_bagging
from biasvar.studies.drift import try_drift
from biasvar.studies.effects import named_by_effect
from biasvar.studies.entries import Entries, Wishes, own_entries, rival_entries
from biasvar.studies.history import SHARES, History, measure_history, shares_to_try
from biasvar.studies.more_rows import RETRAIN, more_rows
from biasvar.studies.race import race
from biasvar.studies.retraining import Retraining, try_retraining
from biasvar.studies.seeds import is_worth_reseeding, try_seeds
from biasvar.studies.track import Runner, Track, Tried

NO_GAIN = Estimate(0, 0, 0)
CAPACITY_KINDS = ("regularize", "add_capacity", "add_features", "train_longer", "dropout", TUNED)
KEPT_TO_OWN = "You left them out, with other_families=False (--own-family)."
NO_TABLE = "They need a table, and these rows are images, sequences or positions."


@dataclass(frozen=True)
class Trials:
    helped: tuple[Remedy, ...] = ()
    did_not: tuple[Remedy, ...] = ()
    best_gain: Estimate = NO_GAIN
    """Of the best model, less the luck of being picked. 0 where that is the user's."""
    untried: tuple[Untried, ...] = ()
    tried_capacity: bool = True
    """Whether any change to the capacity of the user's own model was measured."""
    tried_rivals: bool = True
    """Whether the flexible models of other families were. Without them no floor is claimed."""
    has_rivals: bool = True
    """Whether there are any for such rows."""
    overfits: bool = False
    """As `Estimates.overfits`."""
    signal: Signal = "clear"
    """How surely any model beats the best constant."""
    history: History | None = None
    retraining: Retraining | None = None
    runners: Sequence[Runner] = ()

    @property
    def rivals(self) -> tuple[str, ...]:
        """The other families that were measured, in words."""
        own = (one.candidate for one in self.runners if not one.failure)
        names = (one.description.partition(":")[0] for one in own if not one.same_family)
        return tuple(dict.fromkeys(names))

    def without_remedies(self) -> Trials:
        """Where there is no signal: to come nearer to the constant is no remedy."""
        unlisted = [*map(listing.unnamed, self.helped), *self.did_not]
        return replace(self, helped=(), did_not=listing.did_not_help(unlisted, ()))

    @property
    def warnings(self) -> list[str]:
        """For a result that has no `untried` of its own."""
        named = [f"Could not try {one.description}. {one.reason}" for one in self.untried]
        no_ceiling = "Without those models the noise has no ceiling, so bias is not told from it."
        return named if self.tried_rivals else [*named, no_ceiling]


def try_remedies(track: Track, wishes: Wishes, floor: float, known: Sequence[Tried] = ()) -> Trials:
    """`floor` is a known noise, which no number of rows gets below. `known` need no fits."""
    study, measured = track.study, track.measured
    if measured.estimates.is_flawless:
        return Trials()
    study.engine.guard()
    paid = int(min(track.left / 2 / len(study.split.folds), len(SHARES)))
    history = measure_history(study, measured, shares_to_try(study)[:paid], floor)
    seeds = (
        try_seeds(track) if is_worth_reseeding(track) and track.left > len(wishes.ideas) else None
    )
    gains, trials = _race(track, own_entries(track, wishes), wishes, history, seeds, *known)
    gains = [named_by_effect(track, one) if one.candidate.kind == TUNED else one for one in gains]
    untried = list(trials.untried)
    if is_worth_bagging(measured) and not measured.learner.takes_positions:
        if isinstance(bag := try_bagging(study, measured), Tried):
            gains.append(bag)
        else:
            untried.append(_untried(bag[0], bag[1].reason, isinstance(bag[1], Stopped)))

    helped: list[Remedy] = []
    did_not: list[Remedy] = []
    for one in listing.without_lookalikes(gains, measured):
        remedy = listing.remedy(study, measured, one)
        (helped if helps(remedy.share) and not remedy.loses_rare_class else did_not).append(remedy)
    for remedy, is_worth in more_rows(study, measured, history, trials.retraining, floor):
        (helped if is_worth else did_not).append(remedy)
    return replace(
        trials,
        helped=listing.ranked(helped),
        did_not=listing.did_not_help(did_not, helped),
        best_gain=max(_best(gains), trials.best_gain, key=float),
        history=history,
        overfits=measured.estimates.overfits,
        untried=tuple(untried),
        signal=_signal(track, gains),
    )


def try_other_families(track: Track) -> Trials:
    """For a ceiling on the noise. No remedy is listed."""
    if track.measured.estimates.is_flawless:
        return Trials()
    track.study.engine.guard()
    return _race(track, Entries(track.tuned_user()), Wishes(), None)[1]


def _no_rivals(track: Track, wishes: Wishes) -> Untried | None:
    """Why other families don't race, if they don't."""
    study = track.study
    reason = KEPT_TO_OWN if not wishes.other_families else NO_TABLE * (not study.data.is_table)
    is_late = not reason and study.engine.allowance.is_late
    reason = study.engine.allowance.out_of_time.reason if is_late else reason
    others = Untried(description=listing.OTHERS, reason=reason, same_family=False)
    return replace(others, is_stopped=is_late) if reason else None


def _race(
    track: Track, own: Entries, wishes: Wishes, history: History | None, *known: Tried | None
) -> tuple[list[Tried], Trials]:
    """The gains of the best of those and of the other families, and what was measured."""
    study, measured = track.study, track.measured
    drift = try_drift(track, history)
    if absent := _no_rivals(track, wishes):
        rivals = Entries([], untried=[absent])
    else:
        rivals = rival_entries(track, replace(aim_of(study), drift=drift.best))
    runners = [*own.runners, *rivals.runners]
    gains = [*filter(None, known), *drift.tried, *race(track, runners, blend=not absent)]
    failed = (one for one in (*drift.runners, *runners) if one not in (*own.spare, *rivals.spare))
    untried = [
        _untried(one.candidate, one.failure, one.is_stopped) for one in failed if one.failure
    ]
    best, retraining = _best(gains), None
    if measured.shift and measured.shift.is_clear:
        leaders = [one.learner for one in track.ranked(rivals.runners)[:1] if one.learner]
        if isinstance(outcome := try_retraining(study, measured, leaders), Failure):
            untried.append(Untried(description=RETRAIN, reason=outcome.reason))
        else:
            best, retraining = max(best, outcome.best.amount, key=float), outcome
    return gains, Trials(
        best_gain=best,
        retraining=retraining,
        untried=tuple(dict.fromkeys([*untried, *own.untried, *rivals.untried])),
        tried_capacity=any(
            one.candidate.kind in CAPACITY_KINDS and not one.failure for one in own.runners
        ),
        has_rivals=study.data.is_table,
        tried_rivals=not absent and not any(one.failure for one in rivals.needed),
        runners=runners,
    )


def _signal(track: Track, gains: Sequence[Tried]) -> Signal:
    study, own = track.study, track.pairing.own_skill
    skills = [own, *filter(None, (one.gain.skill for one in gains))]
    if study.loss.output == "labels" and own.high < 0:
        # Under a lopsided cost a constant is hard to beat, and a wrong threshold far worse.
        skills += [
            brier_skill(one.probabilities, study.scoring) for one in gains if one.probabilities
        ]
    if not study.data.is_table and study.loss.output != "labels":
        # No rival can show the signal that an overconfident model finds, and then squanders.
        pieces = [(track.held(i), outputs) for i, outputs in track.user.outputs.items()]
        skills.append(brier_skill(pieces, study.scoring, shrunk=True))
    return "clear" if study.scoring.is_gamed else signal(skills)


def _untried(candidate: Candidate, reason: str, is_stopped: bool) -> Untried:
    return Untried(
        description=candidate.description,
        reason=reason,
        same_family=candidate.same_family,
        is_stopped=is_stopped,
    )


def _best(gains: Iterable[Tried]) -> Estimate:
    return max([NO_GAIN, *(one.gain.amount for one in gains)], key=float)
