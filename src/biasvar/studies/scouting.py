"""Find how many rounds suit each booster, and which starting points are worth a race.

A scout is fitted once on each of the first training sets, and predicts at several sizes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Floats
from biasvar.data.learner import Learner
from biasvar.models.aims import Aim
from biasvar.models.candidate import TUNED, Candidate, in_words
from biasvar.models.changes import with_settings
from biasvar.models.starts import Size, Start, Tunable
from biasvar.plans.fit import Failure
from biasvar.stats.losses import Output
from biasvar.stats.scoring import Scoring
from biasvar.stats.selection import winners_luck
from biasvar.studies.remarks import UNDEFINED, Failures
from biasvar.studies.track import Runner, Track

# What scouting may spend.
SHORT, STAGES = 100, (1.0, 0.7, 0.45, 0.3, 0.2, 0.12, 0.06)
LONG, LONG_STAGES, HASTE, MOST_RATE = 300, (1.0, 0.7, 0.5, 0.33), 1.3, 0.3
STILL_FALLING = 0.003  # of the loss, over the last stage: with less, more rounds win little
MOST_LONG = 2  # of the user's own starts
FEW_STARTS = 3  # are scouted where a round grows many trees. None goes long, and one races
TREES, FULL_TREES = 24, 100
LEAST_ROUNDS = 30  # of a booster that races. With fewer, its steps are too coarse
# A lower rate costs time, and does a little better. So a booster is handed over with smaller steps.
SLOWER, MOST_ROUNDS = 4, 1_000
FURTHER = 1.1  # all the rows bear a longer fit than those of a scout
UNDERTRAINED = 2.0  # times the user's rounds


@dataclass(eq=False)
class Scout:
    start: Start
    size: Size
    outputs: dict[int, NDArray]
    losses: Floats
    """Of each row that the first fits test."""


class _Scouting:
    """Of some starts that are judged alike."""

    def __init__(
        self, track: Track, runner: Callable[[Candidate], Runner], output: Output, guide: Scoring
    ) -> None:
        self.track, self.runner, self.output, self.guide = track, runner, output, guide
        self.rows = np.unique(np.hstack([track.held(i) for i in track.first]))
        self.sample = guide.scored.among(self.rows)
        self.seen: dict[Start, list[Scout]] = {}
        """At each size, the largest first."""
        self.failed: dict[Start, Runner] = {}

    def loss(self, scout: Scout) -> float:
        return float(self.sample.mean(scout.losses))

    def best(self, start: Start) -> Scout:
        return min(reversed(self.seen[start]), key=self.loss)

    def run(self, sizes: dict[Start, Size], stages: tuple[float, ...]) -> None:
        track, guide = self.track, self.guide
        runners = [self.runner(start.model(size)) for start, size in sizes.items()]
        fits = [replace(track.tested(i), stages=stages) for i in track.first]
        each = track.predictions(runners, fits, self.output)
        for (start, size), runner, outcomes in zip(sizes.items(), runners, each, strict=True):
            blocks = [
                np.split(one, len(stages)) for one in outcomes if not isinstance(one, Failure)
            ]
            scouts = []
            for share, *own in (
                zip(stages, *blocks, strict=True) if len(blocks) == len(fits) else ()
            ):
                outputs = dict(zip(track.first, own, strict=True))
                with np.errstate(all="ignore"):
                    sums = guide.parts(
                        [(track.held(i), guide.encode(o)) for i, o in outputs.items()]
                    )
                if sums.reached.any() and np.isfinite(sums.total).all():
                    cut = Size(max(round(share * size.rounds), 1), size.rate)
                    scouts.append(Scout(start, cut, outputs, sums.means[self.rows]))
            if scouts:
                self.seen[start] = scouts + self.seen.get(start, [])
            elif start not in self.seen:
                failures = Failures().plus(outcomes)
                runner.stop(failures.failure() if failures.reasons else Failure(UNDEFINED))
                self.failed[start] = runner

    def boost(self, starts: Sequence[Start], most_long: int) -> None:
        """Those whose loss still falls at the end go on, if that could make them the best."""
        self.run({start: Size(SHORT, start.rate) for start in starts}, STAGES)
        hopes = {}
        for start, scouts in self.seen.items():
            last, *before = map(self.loss, scouts)
            if before and (fall := min(before) - last) > STILL_FALLING * last:
                hopes[start] = last * (last / (last + fall)) ** 3  # the fall, kept up to the end
        best = min((self.loss(self.best(start)) for start in self.seen), default=0)
        hopeful = sorted((s for s in hopes if hopes[s] < 1.1 * best), key=hopes.__getitem__)
        rates = {
            s: float(f"{min(HASTE * (s.rate or 1), MOST_RATE):.2g}") for s in hopeful[:most_long]
        }
        if rates:
            self.run({start: Size(LONG, rate) for start, rate in rates.items()}, LONG_STAGES)

    def grow(self, starts: Sequence[Start], trees: int) -> None:
        """A forest's loss falls as one over its trees, so a few show that of many."""
        self.run({start: Size(TREES) for start in starts}, (1.0, 0.5))
        for start, (whole, *half) in self.seen.items():
            fall = (half[0].losses - whole.losses) * (1 - TREES / trees) if half else 0
            self.seen[start] = [replace(whole, size=Size(trees), losses=whole.losses - fall)]

    def luck(self, starts: Sequence[Start]) -> float:
        """Of the best size of the best of those, in the units of the study's loss."""
        scouts = [scout for start in starts for scout in self.seen[start]]
        luck = winners_luck(np.array([scout.losses for scout in scouts]), self.sample)
        if self.guide is self.track.study.scoring:
            return luck
        return luck / (min(map(self.loss, scouts)) or 1) * self.track.loss


def _slower(size: Size, rounds: float, further: float = 1.0) -> Size:
    rounds = int(float(f"{max(rounds, size.rounds):.2g}"))
    return Size(rounds, float(f"{further * size.reach / rounds:.2g}"))


def _raced(size: Size) -> Size:
    return size if size.rate is None or size.rounds >= LEAST_ROUNDS else _slower(size, LEAST_ROUNDS)


def _handed(size: Size) -> Size:
    rounds = min(SLOWER * max(size.rounds, LEAST_ROUNDS), MOST_ROUNDS)
    return size if size.rate is None else _slower(size, rounds, FURTHER)


def _with_first_fits(track: Track, runner: Runner, scout: Scout, output: Output) -> Runner:
    """The scout's own, where they are the very fits that the race would make."""
    is_same = scout.size.rate and _raced(scout.size) == scout.size
    if is_same and track.output(runner) == output and not track.has_spare_rows(runner):
        return replace(runner, raw=dict(scout.outputs))
    return runner


def stopped_early(track: Track, starts: Sequence[Start], aim: Aim) -> list[Runner]:
    """Boosters of other families, each with the rounds that suit it."""
    output = track.tuning.output
    scouting = _Scouting(track, lambda one: track.rival(one, aim), output, track.guide(output))
    scouting.boost(starts, len(starts) * track.has_few_outputs)

    def runner(start: Start) -> Runner:
        best = scouting.best(start)
        own = track.rival(start.model(_raced(best.size)), aim, start.model(_handed(best.size)))
        return replace(_with_first_fits(track, own, best, output), luck=scouting.luck([start]))

    return [scouting.failed.get(start) or runner(start) for start in starts]


class Tuned(NamedTuple):
    runners: list[Runner]
    prefixes: list[str]
    """Of the parameters of each part that was tuned."""
    undertrained: list[str]
    """The same for the parts that would gain from more rounds alone."""


def tuned(track: Track, tunables: Sequence[Tunable]) -> Tuned:
    """The user's model with the best start for each of its boosters and forests.

    Where it has just one booster, a close runner-up races too.
    """
    study, learner = track.study, track.measured.learner
    is_smooth = learner.has_probabilities and not study.criterion.metric  # which may want a bias
    output = "probabilities" if is_smooth and not study.data.multilabel else study.loss.output
    guide = study.scoring if study.criterion.metric else track.guide(output)
    is_cheap = track.has_few_outputs
    choices, luck, found = list[list[Scout]](), 0.0, Tuned([], [], [])
    for prefix, given, starts, is_whole in tunables:
        scouting = _Scouting(track, track.runner, output, guide)
        starts = starts if is_cheap else starts[:FEW_STARTS]
        room = int(min(track.left / len(track.first) / 2, len(starts) + MOST_LONG))
        starts, most_long = starts[:room], MOST_LONG * (is_cheap and room > len(starts))
        if given.rate is None:
            scouting.grow(starts, max(given.rounds, FULL_TREES))
        else:
            scouting.boost(starts, most_long)
        if not (ranked := sorted(map(scouting.best, scouting.seen), key=scouting.loss)):
            continue
        found.prefixes.append(prefix)
        if given.rate and starts[0] in scouting.seen:
            is_short = scouting.best(starts[0]).size.reach > UNDERTRAINED * given.reach
            found.undertrained.extend([prefix] * is_short)
        leads = (scouting.sample.estimate(ranked[0].losses - one.losses) for one in ranked[1:2])
        is_close = any(lead.value + lead.margin / 2 > 0 for lead in leads)
        choices.append(
            ranked[: 1 + (is_close and is_whole and is_cheap and given.rate is not None)]
        )
        beaten = ranked[len(choices[-1]) :]
        luck += scouting.luck([one.start for one in (ranked[0], *beaten)]) / len(tunables)
    for scouts in zip(*choices, strict=False):
        raced, handed = (_changed(learner, scouts, size) for size in (_raced, _handed))
        runner = replace(track.runner(raced), candidate=handed, luck=luck)
        if len(tunables) == 1 and tunables[0].is_whole:
            runner = _with_first_fits(track, runner, scouts[0], output)
        found.runners.extend([runner] * bool(handed.settings))
    return found


def _changed(learner: Learner, scouts: Sequence[Scout], size: Callable[[Size], Size]) -> Candidate:
    each = (one.start.settings(size(one.size)) for one in scouts if one.start.settings)
    settings = {name: value for own in each for name, value in own.items()}
    return with_settings(learner, TUNED, f"Tune it: {in_words(settings)}", settings)
