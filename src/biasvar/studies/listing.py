"""From measured gains to the remedies that a diagnosis lists, and their order."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from biasvar.data.dataset import Dataset
from biasvar.data.learner import Learner
from biasvar.data.libraries import unfitted_copy
from biasvar.data.libraries.scikit_learn import final_step
from biasvar.data.routing import GROUPS, WEIGHTS, plain_keywords
from biasvar.models.averages import unsaid_task
from biasvar.models.candidate import GIVEN, LOOSER, STIFFER, Candidate
from biasvar.models.code import call
from biasvar.models.ensembles import Blend
from biasvar.results.diagnosis import FORECASTS, NEED_ROWS, Remedy
from biasvar.stats.gains import helps
from biasvar.studies.measure import Measurement
from biasvar.studies.rare_class import lowers
from biasvar.studies.table import TableStudy
from biasvar.studies.track import Tried

OTHERS = "Other model families"
CURED_VARIANCE = 0.3  # of the loss: with more, another family's gain is put down to steadiness
FORECAST_WORTH = 2 / 3  # of a measured gain of the same size


def is_same_family(model: Any, learner: Learner) -> bool:
    return type(final_step(model)[1]) is type(final_step(learner.template)[1])


def without_lookalikes(gains: Sequence[Tried], measured: Measurement) -> list[Tried]:
    """To switch to the class that a change to their model ends in must beat that change."""
    own = type(final_step(measured.learner.template)[1]).__name__

    def stands_in(change: Tried, rival: Tried) -> bool:
        family = type(final_step(change.candidate.model)[1]).__name__
        return rival.candidate.family in (own, family) and change.covers(rival)

    return [
        one
        for one in gains
        if one.candidate.same_family or not any(stands_in(change, one) for change in gains)
    ]


def remedy(study: TableStudy, measured: Measurement, tried: Tried) -> Remedy:
    (candidate, gain, probabilities, _), terms = tried, measured.estimates.terms
    precision = measured.rare.gain(probabilities) if measured.rare and probabilities else None
    kind, description, same_family = candidate.kind, candidate.description, candidate.same_family
    if kind == GIVEN:
        same_family = is_same_family(Learner(candidate.model).template, measured.learner)
    elif not same_family:
        is_steadier = terms.variance.value > CURED_VARIANCE * terms.loss.value
        kind = "regularize" if is_steadier else "add_capacity"
        description = f"Switch to {description}" if helps(gain.share) else OTHERS
        description += f", {study.view.words}" if study.view else ""
    data = study.data if same_family else replace(study.data, fit_params={})
    candidate, keywords = _with_keywords(candidate, data)
    typed = "".join(f", {name}={value}" for name, value in keywords.items())
    how = f"\n# Its gain holds only if it is fitted so: better.fit(X, y{typed})" * bool(keywords)
    return Remedy(
        kind=kind,
        description=description,
        gain=gain.amount,
        share=gain.share,
        n_train=study.split.n_train,
        model=candidate.model,
        code=candidate.code + how,
        same_family=same_family,
        needs_biasvar=candidate.needs_biasvar,
        fit_keywords=keywords,
        average_precision_gain=precision,
        loses_rare_class=helps(gain.share) and lowers(precision),
    )


def _with_keywords(candidate: Candidate, data: Dataset) -> tuple[Candidate, dict[str, str]]:
    """What its `fit` was given beside X and y. If no keyword reaches it, a `Blend` hands it on."""
    columns = [
        n for n, given in ((WEIGHTS, data.weights), (GROUPS, data.groups)) if given is not None
    ]
    if not (columns or data.fit_params) or (learner := Learner(candidate.model)).takes_positions:
        return candidate, {}
    if (
        keywords := plain_keywords(unfitted_copy(learner.template), columns, data.fit_params)
    ) is None:
        alone = call(Blend, [candidate.written], **unsaid_task(learner, data))
        return _with_keywords(Candidate.of(candidate.kind, candidate.description, alone), data)
    return candidate, keywords


def unnamed(remedy: Remedy) -> Remedy:
    """Among those that didn't help, another family is not told apart."""
    is_rival = not remedy.same_family and remedy.kind != GIVEN
    return replace(remedy, description=OTHERS) if is_rival else remedy


def ranked(helped: Sequence[Remedy]) -> tuple[Remedy, ...]:
    """By gain, with a forecast counting for less. More rows come first only if nothing else helps.

    Of the changes to the user's parameters, only the best of each kind stays, and none that goes
    the other way from the best one.
    """
    worth = sorted(
        helped, key=lambda r: -r.gain.value * (FORECAST_WORTH if r.kind in FORECASTS else 1)
    )
    own = [r for r in worth if r.same_family and r.kind in (*STIFFER, *LOOSER)]
    way = STIFFER if own and own[0].kind in STIFFER else LOOSER
    best = {r.kind: r for r in reversed(own) if r.kind in way}
    standard = [r for r in own if r.kind in way and not r.needs_biasvar][:1]
    kept = [r for r in worth if r not in own or r in (best.get(r.kind), *standard)]
    first = [r for r in kept if r.kind not in FORECASTS][:1]
    return (*first, *(r for r in kept if r not in first))


def did_not_help(remedies: Iterable[Remedy], helped: Sequence[Remedy]) -> tuple[Remedy, ...]:
    """Other families are one line among them, and only if none of those helped."""
    by_gain = sorted(remedies, key=lambda remedy: -remedy.gain.value)
    rivals = [r for r in by_gain if not r.same_family and r.kind != GIVEN]
    unlisted = rivals if any(not r.same_family and r.kind != GIVEN for r in helped) else rivals[1:]
    kept = (r for r in by_gain if not any(r is other for other in unlisted))
    return tuple(sorted(kept, key=lambda remedy: remedy.kind in NEED_ROWS))
