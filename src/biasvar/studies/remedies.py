"""Try changes to a model, other models and more rows, and say which of them help."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from biasvar.data.libraries.scikit_learn import final_step
from biasvar.models.candidate import Candidate
from biasvar.models.changes import changes
from biasvar.models.knobs import TrainingSet
from biasvar.models.references import references
from biasvar.plans.fit import Failure
from biasvar.results.diagnosis import Remedy, Untried
from biasvar.stats.gains import LEAST_GAIN, Pairing, Signal, brier_skill, helps, signal
from biasvar.stats.intervals import Estimate
from biasvar.stats.layout import Role
from biasvar.studies.aims import aim_of, called_for
from biasvar.studies.bag import try_bagging
from biasvar.studies.drift import try_drift
from biasvar.studies.history import History, measure_history, shares_to_try
from biasvar.studies.measure import Measurement
from biasvar.studies.more_rows import RETRAIN, more_rows
from biasvar.studies.race import Race, Tried
from biasvar.studies.rare_class import lowers
from biasvar.studies.retraining import Retraining, try_retraining
from biasvar.studies.table import TableStudy

MOST_CHANGES = 8
# Shares of the loss.
LEAST_VARIANCE = 0.02  # with less, nothing that only lowers variance can gain
BAGGING_VARIANCE = 0.1  # halving the rows costs a bag's members more than a smaller share repays
CURED_VARIANCE = 0.3  # with more, another family's gain is put down to its being steadier

OTHERS = "Other model families"
NO_GAIN = Estimate(0, 0, 0)
CAPACITY_KINDS = ("regularize", "add_capacity", "add_features", "train_longer", "dropout")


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
    signal: Signal = "clear"
    """How surely any model beats the best constant."""
    history: History | None = None
    retraining: Retraining | None = None

    def without_remedies(self) -> Trials:
        """Where there is no signal: to come nearer to the constant is no remedy."""
        unlisted = (
            remedy if remedy.same_family else replace(remedy, description=OTHERS)
            for remedy in self.helped
        )
        return replace(self, helped=(), did_not=_listed([*unlisted, *self.did_not], ()))

    @property
    def warnings(self) -> list[str]:
        """For a result that has no `untried` of its own."""
        named = [f"Could not try {one.description}. {one.reason}" for one in self.untried]
        no_ceiling = "Without those models the noise has no ceiling, so bias is not told from it."
        return named if self.tried_rivals else [*named, no_ceiling]


def try_remedies(study: TableStudy, measured: Measurement, floor: float) -> Trials:
    """`floor` is a known noise, which no number of rows gets below."""
    if measured.estimates.is_flawless:
        return Trials()
    study.engine.guard()
    terms = measured.estimates.terms
    spread_share = terms.spread.value / terms.loss.value
    rows = min((fit.train for fit in measured.first_fits[Role.LARGE]), key=len)
    training = TrainingSet(study.data, rows, study.engine.features)
    own = [
        change
        for change in changes(measured.learner, training)
        if spread_share > LEAST_VARIANCE or change.kind not in ("regularize", "bagging")
    ]
    raced = [*called_for(study, measured), *own[:MOST_CHANGES]]
    history = measure_history(study, measured, shares_to_try(study), floor)
    gains, trials = _race(study, measured, raced, history)
    cut = f"Only the first {MOST_CHANGES} changes to a model are tried."
    untried = [*trials.untried, *(_untried(change, cut) for change in own[MOST_CHANGES:])]
    if spread_share > BAGGING_VARIANCE:
        if isinstance(bag := try_bagging(study, measured), Tried):
            gains.append(bag)
        else:
            untried.append(_untried(bag[0], bag[1].reason))

    cures = (
        "regularize" if terms.variance.value > CURED_VARIANCE * terms.loss.value else "add_capacity"
    )
    helped: list[Remedy] = []
    did_not: list[Remedy] = []
    for one in _without_lookalikes(gains, measured):
        remedy = _remedy(study, measured, one, cures)
        (helped if helps(remedy.share) and not remedy.loses_rare_class else did_not).append(remedy)
    for remedy, is_worth in more_rows(study, measured, history, trials.retraining, floor):
        (helped if is_worth else did_not).append(remedy)
    return replace(
        trials,
        helped=_by_gain(helped),
        did_not=_listed(did_not, helped),
        best_gain=max(_best(gains), trials.best_gain, key=float),
        history=history,
        untried=tuple(untried),
        signal=_signal(study, Pairing(measured.estimates).own_skill, gains),
    )


def try_other_families(study: TableStudy, measured: Measurement) -> Trials:
    """For a ceiling on the noise. No remedy is listed."""
    if measured.estimates.is_flawless:
        return Trials()
    study.engine.guard()
    return _race(study, measured, [], None)[1]


def _race(
    study: TableStudy, measured: Measurement, changes: Sequence[Candidate], history: History | None
) -> tuple[list[Tried], Trials]:
    """The gains of the best of those changes and the other families, and what was measured."""
    drift = try_drift(study, measured, history)
    race, aim = Race(study, measured), replace(aim_of(study), drift=drift.best)
    rivals = references(measured.learner.template, study.rivals_data, aim)
    own = [*race.tuned_user(), *map(race.runner, changes)]
    linear, flexible = ([race.rival(one, aim) for one in some] for some in rivals[:2])
    gains = race.run(runners := [*own, *linear, *flexible])
    gains, runners = [*drift.tried, *gains], [*drift.runners, *runners]
    untried = [_untried(one.candidate, one.failure) for one in runners if one.failure]
    best, retraining = _best(gains), None
    if measured.shift and measured.shift.is_clear:
        fitted = [one for one in (*linear, *flexible) if one.learner and not one.failure]
        leaders = [one.learner for one in race.ranked(fitted)[:1] if one.learner]
        if isinstance(outcome := try_retraining(study, measured, leaders), Failure):
            untried.append(Untried(description=RETRAIN, reason=outcome.reason))
        else:
            best, retraining = max(best, outcome.best.amount, key=float), outcome
    for description, reason in rivals.left_out.items():
        untried.append(Untried(description=description, reason=reason, same_family=False))
    return gains, Trials(
        best_gain=best,
        retraining=retraining,
        untried=tuple(dict.fromkeys(untried)),
        tried_capacity=any(one.candidate.kind in CAPACITY_KINDS and not one.failure for one in own),
        tried_rivals=not any(one.failure for one in flexible),
    )


def _signal(study: TableStudy, own: Estimate, gains: Sequence[Tried]) -> Signal:
    skills = [own, *filter(None, (one.gain.skill for one in gains))]
    if study.loss.output == "labels" and own.high < 0:
        # Under a lopsided cost a constant is hard to beat, and a wrong threshold far worse.
        skills += [
            brier_skill(one.probabilities, study.scoring) for one in gains if one.probabilities
        ]
    return "clear" if study.scoring.is_gamed else signal(skills)


def _untried(candidate: Candidate, reason: str) -> Untried:
    return Untried(
        description=candidate.description, reason=reason, same_family=candidate.same_family
    )


def _best(gains: Iterable[Tried]) -> Estimate:
    return max([NO_GAIN, *(one.gain.amount for one in gains)], key=float)


def _by_gain(remedies: Iterable[Remedy]) -> tuple[Remedy, ...]:
    return tuple(sorted(remedies, key=lambda remedy: -remedy.gain.value))


def _without_lookalikes(gains: Sequence[Tried], measured: Measurement) -> list[Tried]:
    """To switch to the very class that the user has is a remedy only if it beats their own."""
    family = type(final_step(measured.learner.template)[1]).__name__
    own = max((one.gain.share.value for one in gains if one.candidate.same_family), default=0)
    return [
        one
        for one in gains
        if one.candidate.family != family or not 0 < one.gain.share.value < own + LEAST_GAIN
    ]


def _listed(did_not: Sequence[Remedy], helped: Sequence[Remedy]) -> tuple[Remedy, ...]:
    """Other families are one line among those that didn't help, and only if none of them did."""
    others = _by_gain(remedy for remedy in did_not if not remedy.same_family)
    unlisted = others if any(not remedy.same_family for remedy in helped) else others[1:]
    kept = (remedy for remedy in _by_gain(did_not) if remedy not in unlisted)
    return tuple(sorted(kept, key=lambda remedy: not remedy.code))


def _remedy(study: TableStudy, measured: Measurement, tried: Tried, cures: str) -> Remedy:
    candidate, gain, probabilities = tried
    precision = measured.rare.gain(probabilities) if measured.rare and probabilities else None
    kind, description = candidate.kind, candidate.description
    if not candidate.same_family:
        kind = cures
        description = f"Switch to {description}" if helps(gain.share) else OTHERS
        description += f", {study.view.words}" if study.view else ""
    return Remedy(
        kind=kind,
        description=description,
        gain=gain.amount,
        share=gain.share,
        n_train=study.split.n_train,
        model=candidate.model,
        code=candidate.code,
        same_family=candidate.same_family,
        average_precision_gain=precision,
        loses_rare_class=helps(gain.share) and lowers(precision),
    )
