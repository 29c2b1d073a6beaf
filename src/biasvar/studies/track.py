"""The fits on which other models run against the user's, and what each has shown on them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context, get_config

from biasvar.arrays import Rows
from biasvar.data.dataset import Dataset
from biasvar.data.learner import Learner
from biasvar.models.adjustments import Adjustment, is_uneven, unchanged
from biasvar.models.aims import Aim
from biasvar.models.candidate import Candidate
from biasvar.models.changes import as_given
from biasvar.models.costs import bounded, most_rows
from biasvar.models.defaults import default_config
from biasvar.models.ensembles import Blend
from biasvar.models.labels import LabelThreshold
from biasvar.plans.fit import Failure, Fit, Stopped
from biasvar.stats.gains import LEAST_GAIN, Pairing, helps
from biasvar.stats.intervals import Estimate, Gain
from biasvar.stats.layout import Role
from biasvar.stats.losses import LOSSES, Output
from biasvar.stats.scoring import Piece, Scoring
from biasvar.studies.measure import Measurement
from biasvar.studies.remarks import UNDEFINED, Failures
from biasvar.studies.table import TableStudy
from biasvar.studies.tuning import Tuning

# What a race may spend. These set its time, and how small a gain it finds; not what it reports.
FIRST_ROWS = 300  # test rows before anyone is dropped
ENOUGH_ROWS = 4_000  # pin a paired gain down to about 2% of the loss
FEW_OUTPUTS = 10  # boosting grows a tree for each in a round, so with more it is spared
ENOUGH_COSTLY_ROWS = 1_500  # for those; to about 3%
STEADY_ROWS = 20_000  # on the same test rows, a second fit this large tells little new
FEW_TRAININGS = 30  # with fewer left, each change starts with a single one
MOST_RETESTS = 3  # fits on the same test rows


class Tried(NamedTuple):
    candidate: Candidate
    gain: Gain
    probabilities: Sequence[Piece] = ()
    """Its held-out ones, where it was asked for those."""
    runner: Runner | None = None

    def covers(self, other: Tried) -> bool:
        """Whether it is a change to the user's model that helps as much, and loads as well."""
        is_close = self.gain.share.value + LEAST_GAIN > other.gain.share.value
        is_as_free = self.candidate.needs_biasvar <= other.candidate.needs_biasvar
        return self.candidate.is_change and helps(self.gain.share) and is_close and is_as_free


@dataclass(eq=False)
class Runner:
    candidate: Candidate
    learner: Learner | None = None
    """What is fitted for it. A blend's members are fitted already."""
    is_tuned: bool = False
    """Whether it gets a threshold or a shift."""
    raw: dict[int, NDArray] = field(default_factory=dict)
    """What each fit gave."""
    data: Dataset | None = None
    """What it is fitted on, if that is not what the user's model is."""
    most_rows: int | None = None
    """Of each training set."""
    luck: float = 0.0
    """What its lead on the first fits owes to choices that were made on them."""
    is_cheap: bool = False
    members: Sequence[Runner] = ()
    adjustment: Adjustment | None = None
    """What tuning chose."""
    outputs: dict[int, NDArray] = field(default_factory=dict)
    """What is judged."""
    failure: str | None = None
    """Why it could not be measured."""
    is_stopped: bool = False
    """Whether that was for want of trainings or time."""

    def stop(self, failure: Failure) -> None:
        self.failure, self.is_stopped = failure.reason, isinstance(failure, Stopped)


class Track:
    def __init__(self, study: TableStudy, measured: Measurement) -> None:
        self.study, self.measured = study, measured
        self.pairing = Pairing(measured.estimates)
        self.loss = float(measured.estimates.full.loss[0])
        self.layout = measured.estimates.record.first(Role.LARGE).layout
        self.planned = measured.first_fits[Role.LARGE]
        self.tuning = Tuning(study, self.layout, self.planned)
        own, outputs = as_given(measured.learner), self.pairing.user
        self.user = Runner(own, measured.learner, raw=dict(outputs), outputs=dict(outputs))
        large = list(outputs)
        if len(study.split.folds) > 1:  # a gain may differ from fold to fold, and most in time
            large, first, most = large[::-2] + large[-2::-2], max(len(large) // 3, 2), len(large)
        elif study.split.is_cross_validated:
            tested = np.cumsum([len(outputs[i]) for i in large]) * study.scoring.worth
            first = 1 if tested[0] >= FIRST_ROWS else 2
            enough = ENOUGH_ROWS if self.has_few_outputs else ENOUGH_COSTLY_ROWS
            most = int(np.searchsorted(tested, enough)) + 1
        else:
            first, most = 1, 1 if len(study.split.pool) > STEADY_ROWS else MOST_RETESTS
        first = 1 if self.left < FEW_TRAININGS else first
        if not self.pairing.is_defined(outputs, large[:first]):
            first = most = len(large)
        self.first, self.all = large[:first], large[:most]

    @property
    def has_few_outputs(self) -> bool:
        return self.study.data.outputs <= FEW_OUTPUTS

    @property
    def left(self) -> float:
        """The trainings that the budget and the clock still allow."""
        return self.study.engine.allowance.left(self.layout.n_train)

    @property
    def obstacle(self) -> Stopped:
        return self.study.engine.allowance.obstacle(self.layout.n_train)

    def cost(self, runner: Runner, which: Sequence[int]) -> int:
        """The trainings that it still needs for those fits."""
        if runner.learner is None or runner.failure or not self.study.is_costly:
            return 0
        fits, asked = self._fits(runner, self._lacking(runner, which)), self.output(runner)
        return self.study.engine.cost(runner.learner, fits, self.study.asked(asked))

    def _lacking(self, runner: Runner, which: Sequence[int]) -> list[int]:
        own = self.tuning.own_fits * self.has_spare_rows(runner)
        return [i for i in (*which, *own) if i not in runner.raw]

    def _fits(self, runner: Runner, keys: Sequence[int]) -> list[Fit]:
        return list(map(self.tuning.fit if self.has_spare_rows(runner) else self.tested, keys))

    def likeliest(self, scores: NDArray) -> NDArray:
        """The labels or values, without a threshold or a shift."""
        data = self.study.data
        return (LabelThreshold() if data.multilabel else unchanged(data.n_classes))(scores)

    def held(self, i: int) -> Rows:
        """The scored rows that a fit is tested on."""
        return np.flatnonzero(self.layout.held[i])

    def tested(self, i: int) -> Fit:
        """That fit, predicting only those."""
        return self.planned[i].only(len(self.user.outputs[i]))

    def share_of_first(self, fits: Sequence[int]) -> float:
        """The share of the rows that those fits test, which the first ones do."""
        first, every = (np.any([self.layout.held[i] for i in f], 0) for f in (self.first, fits))
        return float(first.sum() / every.sum())

    def runner(self, candidate: Candidate) -> Runner:
        """For a change to the user's model."""
        users = self.measured.learner.template
        learner = Learner(bounded(candidate.model, users), trainings=candidate.trainings)
        return Runner(candidate, learner, most_rows=most_rows(candidate.model, users))

    def rival(self, candidate: Candidate, aim: Aim, fuller: Candidate | None = None) -> Runner:
        """`fuller` is handed over in its place: the same with more trees, or smaller steps."""
        study, view, shown = self.study, self.study.view, fuller or candidate
        shown = aim.adapted(view.for_user(shown) if view else shown, study.data)
        learner = Learner(aim.adapted(candidate, study.data).model, trainings=0)
        return Runner(shown, learner, Tuning.is_called_for(study), data=study.rivals_data)

    def tuned_user(self) -> list[Runner]:
        """The user's model with a threshold or a shift, where the loss may call for one."""
        study, learner, own = self.study, self.measured.learner, self.user.candidate
        if not Tuning.is_called_for(study):
            return []
        if not study.loss.is_for_classes:
            own = replace(own, kind="calibrate", description="Shift the predictions")
            return [
                Runner(
                    own, learner, True, {} if self.tuning.needs_spare_rows else {**self.user.raw}
                )
            ]
        if not learner.has_scores or not (
            study.data.outputs == 2 or study.data.multilabel or is_uneven(study.scoring.scored.y)
        ):
            return []
        own = replace(own, kind="threshold", description="Move the threshold")
        return [Runner(own, learner, True)]

    def start(self, runners: Sequence[Runner]) -> None:
        """Make their first fits, unless they have."""
        new = [runner for runner in runners if not runner.outputs]
        self.fit(new, self.first)
        self.judge(new, self.first, roughly=True)

    def finish(self, runners: Sequence[Runner]) -> list[Runner]:
        """Make their other fits, for the best first, and return those that the allowance paid.

        If those are stopped, the race is judged on the first ones.
        """
        left, paid = self.left, list[Runner]()
        for runner in self.ranked(runners):
            if (cost := self.cost(runner, self.all)) <= left:
                paid.append(runner)
                left -= cost
            elif runner.learner and (some := int(left // runner.learner.trainings)):
                self.fit([runner], self.all[: len(self.first) + some])
                left = 0
        finalists = [runner for runner in runners if runner in paid]
        self._foresee(finalists)
        self.fit(finalists, self.all)
        if any(runner.is_stopped for runner in finalists):
            self.all = self.first
        for runner in (runner for runner in runners if runner.is_stopped):
            runner.failure, runner.is_stopped = None, False
        self.judge(finalists, self.all)
        return finalists

    def _foresee(self, finalists: Sequence[Runner]) -> None:
        """Their first fits have shown what the others take. One that a scout made is like most."""
        engine = self.study.engine
        usual = float(np.median([*engine.workers.latest.values()] or [0]))
        seconds = sum(
            engine.workers.latest.get(one.learner, usual) * len(self._lacking(one, self.all))
            for one in finalists
            if one.learner
        )
        engine.progress.foresee_at_least(engine.wall_time(seconds))

    def output(self, runner: Runner) -> Output:
        return self.tuning.output if runner.is_tuned else self.study.loss.output

    def has_spare_rows(self, runner: Runner) -> bool:
        """Whether its fits also predict rows that serve only to choose a threshold or a shift."""
        return runner.is_tuned and self.tuning.needs_spare_rows

    def guide(self, output: Output) -> Scoring:
        """What to choose by, among outputs of that kind. Probabilities get a smooth loss."""
        scoring = self.study.scoring
        if output != "probabilities":
            return scoring
        plain = scoring.rowwise
        return plain if plain.loss.output == output else replace(plain, loss=LOSSES["brier"])

    def predictions(
        self, runners: Sequence[Runner], fits: Sequence[Fit], output: Output
    ) -> list[list[NDArray | Failure]]:
        """The user's models keep the user's settings. Under the usual ones, all run at once."""
        batches: dict[tuple[Any, ...], dict[Runner, Learner]] = defaultdict(dict)
        for runner in runners:
            assert runner.learner
            config = get_config() if runner.candidate.same_family else default_config()
            most = runner.most_rows if (runner.most_rows or 0) < self.layout.n_train else None
            batches[runner.data or self.study.data, most, *config.items()][runner] = runner.learner
        outcomes = dict[Runner, list[NDArray | Failure]]()
        for (data, most, *settings), learners in batches.items():
            own = [fit.on_at_most(most) for fit in fits] if most else fits
            with config_context(**dict(settings)):
                each = self.study.predictions(data, list(learners.values()), own, output)
                outcomes |= dict(zip(learners, each, strict=True))
        return [outcomes[runner] for runner in runners]

    def fit(
        self, runners: Sequence[Runner], which: Sequence[int], output: Output | None = None
    ) -> None:
        batches: dict[tuple[Any, ...], list[Runner]] = defaultdict(list)
        for runner in runners:
            if runner.learner and not runner.failure and (keys := self._lacking(runner, which)):
                asked = output or self.output(runner)
                batches[asked, self.has_spare_rows(runner), *keys].append(runner)
        for (asked, _, *keys), some in batches.items():
            fits = self._fits(some[0], keys)
            for runner, outcomes in zip(some, self.predictions(some, fits, asked), strict=True):
                for i, outcome in zip(keys, outcomes, strict=True):
                    if not isinstance(outcome, Failure):
                        runner.raw[i] = outcome
                if (failures := Failures().plus(outcomes)).reasons:
                    runner.stop(failures.failure())

    def judge(self, runners: Sequence[Runner], fits: Sequence[int], roughly: bool = False) -> None:
        """Work out their outputs from what those fits gave."""
        for runner in runners:
            if not runner.failure:
                runner.outputs = {i: runner.raw[i] for i in fits}
                if runner.is_tuned:
                    raw = {i: runner.raw[i] for i in (*fits, *self.tuning.own_fits)}
                    runner.adjustment, runner.outputs = self.tuning.tuned(raw, roughly)
                if not self.pairing.is_defined(runner.outputs, fits):
                    runner.failure = UNDEFINED

    def tried(self, runner: Runner, luck: float) -> Tried:
        own = [(self.held(i), runner.raw[i][: len(one)]) for i, one in runner.outputs.items()]
        gain = self.pairing.gain(runner.outputs, luck)
        has_probabilities = self.output(runner) == "probabilities"
        return Tried(self.adjusted(runner), gain, own * has_probabilities, runner)

    def adjusted(self, runner: Runner) -> Candidate:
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

    def unadjusted(self, runner: Runner) -> Runner:
        """The same fits, without a threshold or a shift of their own."""
        raw = {i: runner.raw[i][: len(own)] for i, own in runner.outputs.items()}
        outputs = {i: self.likeliest(one) for i, one in raw.items()}
        failure = None if self.pairing.is_defined(outputs, outputs) else UNDEFINED
        return replace(runner, adjustment=None, outputs=outputs, failure=failure)

    def lead(self, runner: Runner, over: Runner, fits: Sequence[int] = ()) -> Estimate:
        """By default on the first fits, which all have."""
        return self.pairing.lead(runner.outputs, over.outputs, fits or self.first)

    def ranked(self, runners: Sequence[Runner], fits: Sequence[int] = ()) -> list[Runner]:
        alive = [runner for runner in runners if not runner.failure]
        return sorted(alive, key=lambda runner: -self.lead(runner, self.user, fits).value)
