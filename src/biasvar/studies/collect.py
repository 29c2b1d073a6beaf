"""The diagnosis from planned runs. Their predictions stand in for fits; all else is the same."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biasvar.data.learner import Learner
from biasvar.data.tensors import RAW
from biasvar.errors import BiasvarError
from biasvar.models.candidate import GIVEN, Candidate
from biasvar.plans.fit import Failure, Fit, Stopped
from biasvar.results.diagnosis import Diagnosis, Remedy, Untried
from biasvar.results.plan import Plan
from biasvar.studies.diagnose import concluded
from biasvar.studies.entries import MOST_IDEAS, Wishes
from biasvar.studies.handed_in import check_fit_together, handed_in, has_diverged
from biasvar.studies.measure import measure
from biasvar.studies.plan import MODEL, SPANS, elsewhere, planned, runs_of
from biasvar.studies.plan_folder import read_folder
from biasvar.studies.question import Question
from biasvar.studies.remarks import UNDEFINED, Failures
from biasvar.studies.remedies import try_remedies
from biasvar.studies.table import TableStudy
from biasvar.studies.track import Runner, Track, Tried

NO_RUN = "No run was made for it."
LIKELIEST = {
    True: "Add dropout or weight decay, or train for fewer epochs",
    False: "Train for three times the epochs, or with a larger model",
}


def collect(
    plan: Plan,
    predictions: Any,
    variants: Mapping[str, Any] | None = None,
    *,
    loss: Any = None,
    scoring: Any = None,
    **wanted: Any,
) -> Diagnosis:
    question = Question.of(**wanted)
    if not isinstance(variants := variants or {}, Mapping) or len(variants) > MOST_IDEAS:
        raise BiasvarError(f"variants must be a dict of up to {MOST_IDEAS} predictions by name.")
    if isinstance(predictions, (str, PathLike)):
        predictions, found = read_folder(plan, predictions)
        variants = {**found, **variants}
    study, rungs = _replanned(plan, {"loss": loss, "scoring": scoring})
    [learner], fits = study.learners, [fit for rung in rungs for fit in rung.fits]
    own = handed_in(plan, predictions, "", study.data)
    changed = {str(n): handed_in(plan, one, str(n), study.data) for n, one in variants.items()}
    with study:
        question.note_in(study)
        _keep(study, learner, fits, own)
        for i in [i for i, raw in own.items() if not has_diverged(raw)][:1]:
            study.settle(learner, own[i], fits[i].predict[fits[i].order])
        for name, raws in {"": own, **changed}.items():
            check_fit_together(study.data, fits, raws, name)
        [measured] = measure(study, [learner], planned=rungs)
        track = Track(study, measured)
        tried = list(_measured(track, fits, changed))
        trials = try_remedies(track, Wishes(), question.floor, tried)
        if not tried:
            likeliest = LIKELIEST[measured.estimates.overfits]
            first = Untried(description=likeliest, reason=NO_RUN, is_stopped=True)
            trials = replace(trials, untried=(first, *trials.untried))
        helped, did_not = (tuple(map(_bare, some)) for some in (trials.helped, trials.did_not))
        trials = replace(trials, helped=helped, did_not=did_not, tried_capacity=bool(tried))
        return concluded(track, trials, question)


def _replanned(plan: Plan, criterion: dict[str, Any]) -> tuple[TableStudy, list[Any]]:
    inputs = {**plan.inputs, **plan.criterion}
    if given := {name: value for name, value in criterion.items() if value is not None}:
        inputs = {name: value for name, value in inputs.items() if name not in criterion} | given
    elif lost := [name for name in criterion if name in plan.run.options and name not in inputs]:
        raise BiasvarError(
            f"The plan was made with {lost[0]}={plan.run.options[lost[0]]}, which no file holds. "
            f"Give it again, as diagnose(predictions, {lost[0]}=...)."
        )
    inputs |= {name: inputs[name][0] for name in SPANS if np.ndim(inputs.get(name, 0))}
    study, rungs = planned(inputs.pop("positions"), inputs.pop("y"), inputs)
    again = runs_of(study, rungs)
    if len(again) != len(plan.runs) or not all(
        np.array_equal(a.train, b.train) and np.array_equal(a.predict, b.predict)
        for a, b in zip(again, plan.runs, strict=True)
    ):
        versions = ", ".join(map(" ".join, plan.run.versions.items()))
        raise BiasvarError(
            "The plan's targets no longer lead to its runs. Judge it by a loss for the same task, "
            f"and with the versions that made it: {versions}."
        )
    study.name, study.model_name = "collect", MODEL
    study.typed = {name: study.typed[name] for name in criterion if name in study.typed}
    study.engine.allowance.over_budget = Stopped(NO_RUN)
    return study, rungs


def _keep(
    study: TableStudy, learner: Learner, fits: Sequence[Fit], raws: Mapping[int, NDArray]
) -> None:
    absent = ", ".join(str(i) for i in range(len(fits)) if i not in raws)
    missing = Stopped(f"There are no predictions for run {absent}.", "Add those of a first run.")
    for i, fit in enumerate(fits):
        study.engine.kept.put(
            learner, fit, RAW, raws[i][fit.order.argsort()] if i in raws else missing
        )
    study.engine.allowance.spend(len(raws))


def _measured(
    track: Track, fits: Sequence[Fit], variants: Mapping[str, Mapping[int, NDArray]]
) -> Iterator[Tried]:
    """Each on the runs that it has. Those on the same runs share the luck of being picked."""
    study, by_runs = track.study, defaultdict[tuple[int, ...], list[Runner]](list)
    for name, raws in variants.items():
        runner = Runner(Candidate(GIVEN, name, (learner := elsewhere()).template, ""))
        _keep(study, learner, fits, raws)
        runs = [i for i in raws if i in track.user.outputs]
        if not runs:
            usable = ", ".join(map(str, track.user.outputs))
            raise BiasvarError(
                f"The variant {name!r} has none of the large runs that your model has: {usable}. "
                "Train it on one of those."
            )
        [outcomes] = study.predictions(study.data, [learner], [track.tested(i) for i in runs])
        worked = {i: o for i, o in zip(runs, outcomes, strict=True) if not isinstance(o, Failure)}
        failures = Failures().plus(outcomes)
        if not failures.reasons and track.pairing.is_defined(worked, runs):
            runner.raw = runner.outputs = worked
            by_runs[*runs].append(runner)
        else:
            reason = failures.commonest() if failures.reasons else UNDEFINED
            study.warnings.append(
                f"The variant {name!r} is left out: {reason} {failures.fix}".strip()
            )
    for shared, runners in by_runs.items():
        lucks = track.pairing.luck([runner.outputs for runner in runners], shared)
        yield from map(track.tried, runners, lucks)


def _bare(remedy: Remedy) -> Remedy:
    """There is no model to hand over."""
    return replace(remedy, model=None, code="", needs_biasvar=False)
