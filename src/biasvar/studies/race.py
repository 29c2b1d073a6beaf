"""Fit candidates on the very rows that the user's model had, and drop losers early."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context, get_config

from biasvar.data.learner import Learner
from biasvar.engines.run import STOPPED
from biasvar.models.adjustments import Adjustment, is_uneven, unchanged
from biasvar.models.aims import Aim
from biasvar.models.candidate import OTHER_FAMILY, UNCHANGED, Candidate
from biasvar.models.changes import as_given, blend_of
from biasvar.models.costs import bounded
from biasvar.models.defaults import default_config
from biasvar.models.ensembles import Blend, combine
from biasvar.models.labels import LabelThreshold
from biasvar.plans.fit import Failure
from biasvar.stats.gains import LEAST_GAIN, Pairing
from biasvar.stats.intervals import Estimate, Gain
from biasvar.stats.layout import Role
from biasvar.stats.losses import Output
from biasvar.stats.scoring import Piece
from biasvar.studies.measure import Measurement
from biasvar.studies.remarks import UNDEFINED, Failures
from biasvar.studies.table import TableStudy
from biasvar.studies.tuning import Tuning

# What a race may spend. These set its time, and how small a gain it finds; not what it reports.
FIRST_ROWS = 300  # test rows before anyone is dropped
ENOUGH_ROWS = 4_000  # pin a paired gain down to about 2% of the loss
COSTLY_ROWS = 3_000  # from here on, further fits have to earn their time
STEADY_ROWS = 20_000  # on the same test rows, a second fit this large tells little new
MOST_RETESTS = 3  # fits on the same test rows
SETTLED = 0.06  # of the loss: on a costly table, a gain known this closely needs no more fits
BLEND_REACH = 0.3  # a family this far above the best one's loss may still add to a blend


class Tried(NamedTuple):
    candidate: Candidate
    gain: Gain
    probabilities: Sequence[Piece] = ()
    """Its held-out ones, where it was asked for those."""


@dataclass(eq=False)
class Runner:
    candidate: Candidate
    learner: Learner | None = None
    """What is fitted for it. The user's model and a blend's members are fitted already."""
    is_tuned: bool = False
    raw: dict[int, NDArray] = field(default_factory=dict)
    """What each fit gave."""
    adjustment: Adjustment | None = None
    """What tuning chose."""
    outputs: dict[int, NDArray] = field(default_factory=dict)
    """What is judged."""
    failure: str | None = None
    """Why it could not be measured."""


class Race:
    def __init__(self, study: TableStudy, measured: Measurement) -> None:
        self.study, self.measured = study, measured
        self.pairing = Pairing(measured.estimates)
        self.loss = float(measured.estimates.full.loss[0])
        self.layout = measured.estimates.record.first(Role.LARGE).layout
        self.tuning = Tuning(study, self.layout, measured.first_fits[Role.LARGE])
        own = Candidate(UNCHANGED, "your model", measured.learner.template, "model")
        self.user = Runner(own, raw=dict(self.pairing.user), outputs=dict(self.pairing.user))
        large = list(self.user.outputs)
        if len(study.split.folds) > 1:  # a gain may differ from fold to fold, and most in time
            large, first, most = large[::-2] + large[-2::-2], max(len(large) // 3, 2), len(large)
        elif study.split.is_cross_validated:
            tested = np.cumsum([len(self.user.outputs[i]) for i in large]) * study.scoring.worth
            first = 1 if tested[0] >= FIRST_ROWS else 2
            most = int(np.searchsorted(tested, ENOUGH_ROWS)) + 1
        else:
            first, most = 1, 1 if len(study.split.pool) > STEADY_ROWS else MOST_RETESTS
        if not self.pairing.is_defined(self.user.outputs, large[:first]):
            first = most = len(large)
        self.first, self.all = large[:first], large[:most]

    def runner(self, candidate: Candidate) -> Runner:
        """For a change to the user's model."""
        return Runner(candidate, Learner(bounded(candidate.model, self.measured.learner.template)))

    def rival(self, candidate: Candidate, aim: Aim) -> Runner:
        study, view = self.study, self.study.view
        shown = aim.adapted(view.for_user(candidate) if view else candidate, study.data)
        learner = Learner(aim.adapted(candidate, study.data).model)
        return Runner(shown, learner, Tuning.is_called_for(study))

    def tuned_user(self) -> list[Runner]:
        """The user's model with a threshold or a shift, where the loss may call for one."""
        study, learner = self.study, self.measured.learner
        if not Tuning.is_called_for(study):
            return []
        if not study.loss.is_for_classes:
            own = replace(as_given(learner), kind="calibrate", description="Shift the predictions")
            if not self.tuning.needs_spare_rows:
                return [Runner(own, None, True, dict(self.user.raw))]
            return [Runner(own, learner, True)]
        if not learner.has_scores or not (
            study.data.outputs == 2 or study.data.multilabel or is_uneven(study.scoring.scored.y)
        ):
            return []
        own = replace(as_given(learner), kind="threshold", description="Move the threshold")
        return [Runner(own, learner, True)]

    def run(self, runners: Sequence[Runner]) -> list[Tried]:
        """The best of each kind, and a blend if it beats them all, each with its gain."""
        self.study.engine.progress.expect(len(runners) * len(self.all), "Trying remedies")

        self._fit(runners, self.first)
        self._judge(runners, self.first, roughly=True)
        by_kind: dict[str, list[Runner]] = defaultdict(list)
        for runner in self._ranked(runners, self.first):
            by_kind[runner.candidate.kind].append(runner)
        finalists = [runner for ranked in by_kind.values() for runner in self._survivors(ranked)]
        self._finish(finalists)
        finalists = self._ranked(finalists, self.all)

        best = {runner.candidate.kind: runner for runner in reversed(finalists)}
        winners, blends = list(best.values()), self._ranked(list(self._blends(finalists)), self.all)
        if blends and self._lead(blends[0], finalists[0], self.all).value > LEAST_GAIN * self.loss:
            winners.append(blends[0])

        picked_from = [*finalists, *blends]
        lucks = self.pairing.luck([runner.outputs for runner in picked_from], self.all)
        luck = dict(zip(picked_from, lucks, strict=True))
        left = (ranked for kind, ranked in by_kind.items() if kind not in best)
        stopped = [runner for ranked in left for runner in self._ranked(ranked, self.first)[:1]]
        self._judge(stopped, self.first)
        return [
            Tried(
                self._adjusted(runner),
                self.pairing.gain(runner.outputs, luck.get(runner, 0)),
                self._probabilities(runner),
            )
            for runner in (*winners, *self._ranked(stopped, self.first))
        ]

    def _finish(self, finalists: Sequence[Runner]) -> None:
        """Make their other fits. After Ctrl-C the race is judged on the first ones."""
        self._fit(finalists, self.all[len(self.first) :])
        if stopped := [runner for runner in finalists if runner.failure == STOPPED.reason]:
            self.all = self.first
            for runner in stopped:
                runner.failure = None
        self._judge(finalists, self.all)

    def _output(self, runner: Runner) -> Output:
        return self.tuning.output if runner.is_tuned else self.study.loss.output

    def _fit(self, runners: Sequence[Runner], which: Sequence[int]) -> None:
        study, planned = self.study, self.measured.first_fits[Role.LARGE]
        held = {i: planned[i].predict[: len(self.user.outputs[i])] for i in which}
        # The user's own model keeps the user's settings. Under the usual ones, all run at once.
        own, rivals = (
            (study.data, *get_config().items()),
            (study.rivals_data, *default_config().items()),
        )
        batches: dict[tuple[Any, ...], dict[Runner, Learner]] = defaultdict(dict)
        for runner in runners:
            if runner.learner and which:
                has_spare_rows = runner.is_tuned and self.tuning.needs_spare_rows
                setting = own if runner.candidate.same_family else rivals
                batches[self._output(runner), has_spare_rows, *setting][runner] = runner.learner
        for (output, has_spare_rows, data, *config), learners in batches.items():
            keys = [*which, *self.tuning.own_fits * has_spare_rows]
            own_fit = (
                self.tuning.fit
                if has_spare_rows
                else lambda i: replace(planned[i], predict=held[i])
            )
            fits = list(map(own_fit, keys))
            with config_context(**dict(config)):
                each = list(study.predictions(data, list(learners.values()), fits, output))
            for runner, outcomes in zip(learners, each, strict=True):
                for i, outcome in zip(keys, outcomes, strict=True):
                    if not isinstance(outcome, Failure):
                        runner.raw[i] = outcome
                if (failures := Failures().plus(outcomes)).reasons:
                    runner.failure = failures.commonest()

    def _judge(self, runners: Sequence[Runner], fits: Sequence[int], roughly: bool = False) -> None:
        """Work out their outputs from what those fits gave."""
        for runner in runners:
            if not runner.failure:
                runner.outputs = {i: runner.raw[i] for i in fits}
                if runner.is_tuned:
                    raw = {i: runner.raw[i] for i in (*fits, *self.tuning.own_fits)}
                    runner.adjustment, runner.outputs = self.tuning.tuned(raw, roughly)
                if not self.pairing.is_defined(runner.outputs, fits):
                    runner.failure = UNDEFINED

    def _adjusted(self, runner: Runner) -> Candidate:
        candidate, adjustment, data = runner.candidate, runner.adjustment, self.study.data
        if adjustment is None:
            return candidate
        adjusted, words = adjustment.on(candidate, data.classes)
        if adjustment in (unchanged(data.n_classes), LabelThreshold()):
            # A blend would vote, and the user's model may have a threshold of its own.
            has_own_rule = candidate.same_family or isinstance(candidate.model, Blend)
            if not (has_own_rule and self.study.loss.is_for_classes):
                return candidate
        between = ": " if candidate.same_family else ", and "
        return replace(adjusted, description=candidate.description + between + words)

    def _probabilities(self, runner: Runner) -> list[Piece]:
        if self._output(runner) != "probabilities":
            return []
        held = {i: np.flatnonzero(self.layout.held[i]) for i in runner.outputs}
        return [(rows, runner.raw[i][: len(rows)]) for i, rows in held.items()]

    def _lead(self, runner: Runner, over: Runner, fits: Sequence[int]) -> Estimate:
        return self.pairing.lead(runner.outputs, over.outputs, fits)

    def ranked(self, runners: Sequence[Runner]) -> list[Runner]:
        """By their first fits, which all have."""
        return self._ranked(runners, self.first)

    def _ranked(self, runners: Sequence[Runner], fits: Sequence[int]) -> list[Runner]:
        alive = [runner for runner in runners if not runner.failure]
        return sorted(alive, key=lambda runner: -self._lead(runner, self.user, fits).value)

    def _survivors(self, ranked: Sequence[Runner]) -> list[Runner]:
        """Those of a kind that could be its best, could beat the user's, and need more fits."""
        leader, least = ranked[0], LEAST_GAIN * self.loss
        lead = self._lead(leader, self.user, self.first)

        def near_leader(most: int, margin: float) -> list[Runner]:
            behind = (r for r in ranked[1:most] if self._lead(r, leader, self.first).high > margin)
            return [leader, *behind]

        if leader.candidate.kind == OTHER_FAMILY:
            return near_leader(3, -BLEND_REACH * (self.loss - max(lead.value, 0)))
        if leader.is_tuned:  # it is chosen better on more rows, and may join a blend
            return [leader]
        is_settled = lead.margin < SETTLED * self.loss and not lead.low / 2 < least < lead.value / 2
        if leader.learner is None:  # its fits are made already
            return list(ranked)
        if (
            is_settled
            and len(self.study.split.pool) >= COSTLY_ROWS
            and not self.study.split.is_whole
        ):
            return []
        return [
            r
            for r in near_leader(2, least)
            if self._lead(r, self.user, self.first).high > 2 * least
        ]

    def _blends(self, finalists: Sequence[Runner]) -> Iterator[Runner]:
        """Averages of the best two and three families, whose members are fitted already.

        Where labels come from a tuned threshold, it is the probabilities that are averaged.
        """
        study, learner = self.study, self.measured.learner
        is_tuned = study.loss.is_for_classes and Tuning.is_called_for(study)
        output = self.tuning.output if is_tuned else study.loss.output
        pool = [runner for runner in finalists if not runner.candidate.same_family]
        if not study.data.fit_params:  # a blend would hand them to every member
            own = [self.user, *(runner for runner in finalists if runner.candidate.same_family)]
            pool += self._ranked([one for one in own if self._output(one) == output], self.all)[:1]
        pool = self._ranked(pool, self.all)
        for size in (3,) if output == "labels" else (2, 3):  # a vote needs three
            if len(members := pool[:size]) == size:
                candidates = [m.candidate if is_tuned else self._adjusted(m) for m in members]
                blend = Runner(blend_of(candidates, learner, study.data), None, is_tuned)
                for i in (*self.all, *self.tuning.own_fits * is_tuned):
                    each = [(member.raw if is_tuned else member.outputs)[i] for member in members]
                    blend.raw[i] = combine(each, output, study.data.n_classes)
                self._judge([blend], self.all)
                yield blend
