"""Who enters a race: changes to the user's model, the user's own ideas, and other families."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from biasvar.data.learner import Learner
from biasvar.errors import BiasvarError
from biasvar.models.aims import Aim
from biasvar.models.candidate import GIVEN, Candidate
from biasvar.models.changes import as_given, changes
from biasvar.models.knobs import Site, TrainingSet
from biasvar.models.preparing import preparations
from biasvar.models.references import references
from biasvar.models.starts import tunables
from biasvar.results.diagnosis import Untried
from biasvar.stats.gains import MUCH_SKILL
from biasvar.studies import scouting
from biasvar.studies.aims import called_for
from biasvar.studies.climbing import climb
from biasvar.studies.first_fit import fault_of
from biasvar.studies.fresh_start import check_fresh_start, prefitted_warnings
from biasvar.studies.likeliest import likeliest_first, start_in_turn
from biasvar.studies.listing import is_same_family
from biasvar.studies.table import TableStudy
from biasvar.studies.track import Runner, Track

MOST_CHANGES = 8
MOST_IDEAS = 50
LEAST_VARIANCE = 0.02  # of the loss: with less, nothing that only lowers variance can gain
FOR_VARIANCE = ("regularize", "bagging", "drop_columns")


@dataclass(frozen=True)
class Wishes:
    """What the user wants tried."""

    ideas: Mapping[str, Learner] = field(default_factory=dict)
    other_families: bool = True

    @classmethod
    def of(cls, remedies: Any, other_families: Any) -> Wishes:
        if not isinstance(other_families, (bool, np.bool_)):
            raise BiasvarError(f"other_families is {other_families!r:.40}. Give True or False.")
        remedies = {} if remedies is None else remedies
        if not isinstance(remedies, Mapping) or not all(isinstance(n, str) and n for n in remedies):
            raise BiasvarError(
                "remedies must be a dict of models by their names, such as "
                "remedies={'deeper': DecisionTreeRegressor(max_depth=8)}."
            )
        if len(remedies) > MOST_IDEAS:
            raise BiasvarError(
                f"remedies has {len(remedies):,} models; the most is {MOST_IDEAS}. For the values "
                "of one parameter, use sweep."
            )
        ideas = {}
        for name, model in remedies.items():
            try:
                ideas[name] = Learner(model)
            except BiasvarError as error:
                raise BiasvarError(f"remedies[{name!r}] can't be used. {error}") from error
        return cls(ideas, bool(other_families))

    def check(self, study: TableStudy) -> None:
        """Refuse an idea that can't be judged as the user's model is."""
        data, is_for_classes = study.data, study.loss.is_for_classes
        for name, idea in self.ideas.items():
            has_output = idea.has_scores if study.criterion.metric else idea.has_probabilities
            if idea.task not in (None, "classifier" if is_for_classes else "regressor"):
                fault = (
                    f"is a {idea.task}. Give a {'classifier' if is_for_classes else 'regressor'}"
                )
            elif study.loss.output == "probabilities" and not has_output:
                fault = "has no predict_proba. Give a model that has, or use loss='zero_one'"
            elif data.positional and not idea.takes_positions:
                fault = "is no Recipe, but X holds only positions. Give a Recipe, or give X"
            elif idea.is_pairwise != data.pairwise:
                fault = "and your model differ in whether X is precomputed. Give one that is alike"
            else:
                continue
            raise BiasvarError(f"remedies[{name!r}] {fault}.")
        check_fresh_start(list(self.ideas.values()), data)
        if self.ideas:
            study.warnings += prefitted_warnings(
                list(self.ideas.values()), replace(data, fit_params={})
            )


@dataclass(frozen=True)
class Entries:
    runners: list[Runner]
    needed: Sequence[Runner] = ()
    """Those without which nothing can be said of the noise."""
    spare: Sequence[Runner] = ()
    """Those whose failure leaves nothing untried, as others do the same."""
    untried: Sequence[Untried] = ()


def own_entries(track: Track, wishes: Wishes) -> Entries:
    """Each has made its first fits."""
    study, learner, terms = track.study, track.measured.learner, track.measured.estimates.terms
    training = _training(track, study.data)
    can_be_set = hasattr(learner.template, "set_params")
    tuned = scouting.tuned(
        track, [*tunables(Site(learner.template, training))] if can_be_set else []
    )

    # Too narrow a kernel is steady too: on new rows it predicts a constant.
    has_skill = track.pairing.own_skill.value > MUCH_SKILL
    is_steady = has_skill and terms.spread.value <= LEAST_VARIANCE * terms.loss.value

    def is_open(change: Candidate) -> bool:
        if is_steady and change.kind in FOR_VARIANCE:
            return False
        settled = tuned.prefixes if change.kind != "bagging" else []
        if change.kind == "train_longer":
            settled = [prefix for prefix in settled if prefix not in tuned.undertrained]
        return not any(name.startswith(tuple(settled)) for name in change.settings)

    steps = list(filter(is_open, changes(learner, training)))
    steps = likeliest_first(steps, track.measured.estimates.overfits) if study.is_costly else steps
    prepared = filter(is_open, preparations(learner, training))
    raced = [*called_for(study, track.measured), *steps[:MOST_CHANGES], *prepared]
    raced.sort(key=lambda change: change.trainings * study.is_costly)
    runners = [*track.tuned_user(), *tuned.runners, *map(track.runner, raced)]
    runners += [_idea(track, name, idea) for name, idea in wishes.ideas.items()]
    (start_in_turn if study.is_costly else Track.start)(track, runners)
    for idea in (one for one in runners if one.candidate.kind == GIVEN and one.outputs):
        if idea.learner and idea.learner.is_recipe:
            idea.failure = fault_of(study, idea.learner, track.tested(track.first[0]))
    cut = f"Only the first {MOST_CHANGES} changes to a model are tried."
    cut = next((one.failure for one in runners if one.is_stopped), None) or cut
    untried = [Untried(description=one.description, reason=cut) for one in steps[MOST_CHANGES:]]
    climbed = climb(track, runners, training, tuned.prefixes)
    return Entries([*runners, *climbed], spare=climbed, untried=untried)


def _idea(track: Track, name: str, idea: Learner) -> Runner:
    """Only a model of the user's own kind gets their `fit_params`."""
    own = as_given(idea, f"remedies[{name!r}]")
    candidate, data = replace(own, kind=GIVEN, description=name, family=name), track.study.data
    if data.fit_params and not is_same_family(idea.template, track.measured.learner):
        data = replace(data, fit_params={})
    return Runner(candidate, idea, data=data)


def rival_entries(track: Track, aim: Aim) -> Entries:
    rivals = references(
        track.measured.learner.template, _training(track, track.study.rivals_data), aim
    )
    linear = [replace(track.rival(one, aim), is_cheap=True) for one in rivals.linear]
    flexible = [track.rival(one, aim, fuller) for one, fuller in rivals.flexible]
    for runner in (*linear, *flexible):
        runner.most_rows = rivals.most_rows
    boosters = scouting.stopped_early(track, [*rivals.boosters, *rivals.standard], aim)
    untried = [
        Untried(description=description, reason=reason, same_family=False)
        for description, reason in rivals.left_out.items()
    ]
    first = sorted(boosters[: len(rivals.boosters)], key=lambda one: bool(one.failure))[:1]
    spare = [one for one in boosters if one not in first]
    return Entries([*linear, *flexible, *boosters], [*flexible, *first], spare, untried)


def _training(track: Track, data: Any) -> TrainingSet:
    rows = min((fit.train for fit in track.planned), key=len)
    return TrainingSet(data, rows, track.study.engine.features)
