"""A study on a world: independent training sets, one test set, and the truth."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.arrays import Floats, Rows
from biasvar.data.dataset import Dataset
from biasvar.data.inputs import count, width
from biasvar.data.learner import Learner
from biasvar.data.limits import MOST_ROWS
from biasvar.data.task import stated_task
from biasvar.data.worlds import World, as_columns
from biasvar.errors import BiasvarError
from biasvar.plans.draws import end_to_end
from biasvar.plans.fit import Failure, new_seed
from biasvar.results.base import Run
from biasvar.results.decomposition import Decomposition
from biasvar.stats.intervals import Sample
from biasvar.stats.losses import LOSSES, Loss
from biasvar.stats.metric import guesses
from biasvar.stats.metric_stack import drawn, under_metric
from biasvar.stats.scoring import Scoring, Targets
from biasvar.stats.stack import StackTerms, baseline, decompose_stack
from biasvar.stats.terms import RowTerms
from biasvar.studies.build import decomposition
from biasvar.studies.criterion import Criterion
from biasvar.studies.fresh_start import check_fresh_start
from biasvar.studies.options import check_count
from biasvar.studies.outputs import of_stack
from biasvar.studies.places import profiles
from biasvar.studies.remarks import Failures, clipping_warnings
from biasvar.studies.study import Study

TRAINING_SETS = 100
TEST_ROWS = 2_000
CELLS_AT_ONCE = 20_000_000  # of training inputs

Draw = tuple[Any, NDArray, int]
"""A training set's X and y, and its fit's seed."""


@dataclass
class Refits:
    """One learner's predictions of the test inputs, `None` where a fit failed."""

    learner: Learner
    raw: list[NDArray | None] = field(default_factory=list)
    train_losses: list[float] = field(default_factory=list)
    failures: Failures = field(default_factory=Failures)


class WorldStudy(Study):
    def __init__(
        self, name: str, learners: Sequence[Learner], world: Any, n: Any, common: Mapping[str, Any]
    ) -> None:
        super().__init__(name, learners, common)
        if not isinstance(world, World):
            raise BiasvarError(
                f"world is {world!r:.60}. Give a biasvar.World, such as worlds.friedman()."
            )
        for option in ("groups", "time", "sample_weight", "test", "cv"):
            if getattr(self.options, option) is not None:
                raise BiasvarError(f"A world draws its own rows, so leave {option} out.")
        if any(learner.takes_positions for learner in learners):
            raise BiasvarError(
                "A Recipe trains on your own rows, not a world's. Give an estimator."
            )
        self.world = world
        tasks = [learner.task for learner in learners]
        task = stated_task(models=tasks, loss=self.given_loss, scoring=self.options.scoring)
        if task and task.classes != world.has_classes:
            needs = (
                "classes: give a classifier" if world.has_classes else "numbers: give a regressor"
            )
            raise BiasvarError(f"The world's targets are {needs}, and a loss that fits it.")
        if self.given_loss:
            self._check_counts(self.given_loss)
        own_size = count(world.x) if world.fixed else world.n
        self.n = check_count(own_size if n is None else n, "n", 2, MOST_ROWS)
        self.require(2, "a world needs at least {} training sets")
        self.sets = int(min(self.options.fits or TRAINING_SETS, self.most_fits))
        self.X_test = world.x if world.fixed else world.inputs(TEST_ROWS, self.rng)
        self.truth = world.truth(self.X_test)
        self.classes = np.arange(self.truth.shape[1]) if world.has_classes else None
        self.sample = None if world.fixed else Sample.of(TEST_ROWS)
        self.typed |= {"world": str(world), "n": str(self.n)}
        # One draw of the test targets, apart from the study's own random numbers.
        own = np.random.default_rng(self.options.seed)
        test = Dataset(as_columns(self.X_test), world.labels(self.X_test, own), self.classes)
        self.test_targets = targets = _targets(test, np.arange(test.n))
        counts = self.n * self.truth.mean(axis=0) if world.has_classes else None
        self._judge_by(learners, targets, self.classes, counts)
        self.most = self.criterion.most(self.truth.shape[1])
        if self.criterion.metric:  # it can't be averaged over the outcomes, so they are drawn
            inputs, y = drawn(world.outcomes(self.X_test, quadratic=False), own)
            targets = Targets(y, np.ones(len(y)), inputs, inputs, test.inputs_at)
        self.scoring = self.criterion.scoring(Scoring(self.loss, targets, targets, None))

    def _check_counts(self, loss: Loss) -> None:
        if loss is LOSSES["poisson"] and self.world.noise != "counts":
            raise BiasvarError("loss='poisson' needs counts. Give a World with noise='counts'.")

    def _checked(self, criterion: Criterion) -> Criterion:
        """It was tried on one draw of the targets, but the world can give others."""
        loss, metric, test = criterion.loss, criterion.metric, self.test_targets
        if criterion.scorer is None:
            self._check_counts(loss)
        if self.world.has_classes:
            return criterion
        outcomes, guess = self.world.outcomes(self.X_test, quadratic=False), guesses(test.y, loss)
        with np.errstate(all="ignore"):
            if metric:
                lowest = replace(test, y=outcomes[0][1])
                values = metric.score(guess, lowest, lowest.weights[None])
            else:
                values = loss.expected(loss.encode(guess, None), outcomes)
        if not np.isfinite(values).all():
            name = f"scoring={metric.name}" if metric else f"loss={loss!r}"
            raise BiasvarError(
                f"{name} is not finite for some targets that this world can give, such as a "
                "count of 0 or a negative value. Use another loss or world."
            )
        return criterion

    def draws(self) -> Iterator[Draw]:
        for _ in range(self.sets):
            X = self.world.inputs(self.n, self.rng)
            yield X, self.world.labels(X, self.rng), new_seed(self.rng)

    def refit(self, learners: Sequence[Learner], draws: Iterator[Draw], total: int) -> list[Refits]:
        refits = [Refits(learner) for learner in learners]
        tests, cells = len(self.truth), int(np.prod(self.X_test.shape[1:]))
        step = max(CELLS_AT_ONCE // (self.n * cells), 1)
        self.engine.progress.expect(total * len(learners))
        starts = sorted({*range(0, total, step), int(self.is_costly), total})
        for start, end in pairwise(starts):
            if start == 1 and self.is_costly:
                self.say_time((total - 1) * len(learners) * self.n)
            batch = [next(draws) for _ in range(end - start)]
            sets, seeds = [draw[:2] for draw in batch], [draw[2] for draw in batch]
            data, fits = end_to_end(self.world, sets, seeds, self.X_test, self.options.fit_params)
            if not start:
                check_fresh_start(learners, data)
            for one, outcomes in zip(refits, self.predictions(data, learners, fits), strict=True):
                one.failures = one.failures.plus(outcomes)
                for fit, outcome in zip(fits, outcomes, strict=True):
                    if isinstance(outcome, Failure):
                        one.raw.append(None)
                        continue
                    one.raw.append(outcome[:tests])
                    own = self.criterion.weighed(_targets(data, fit.predict[tests:]))
                    one.train_losses.append(self.scoring.total(self.encode(outcome[tests:]), own))
                if len(one.train_losses) < min(2, len(one.raw)):
                    raise one.failures.error(one.learner)
        return refits

    def encode(self, raw: NDArray) -> Floats:
        return self.loss.encode(raw, None if self.classes is None else len(self.classes))

    def run(self, model: object) -> Run:
        return self._run(model, self.n, width(as_columns(self.X_test)), self.classes)

    def decomposition(self, refits: Refits) -> tuple[Decomposition, Floats, Floats]:
        """Also each fit's loss, NaN where it failed, and each scored row's part in the loss."""
        loss, truth = self.loss, self.truth
        worked = np.array([raw is not None for raw in refits.raw])
        stack = self.encode(np.array([raw for raw in refits.raw if raw is not None]))
        outcomes = self.world.outcomes(self.X_test, quadratic=loss.is_quadratic)
        aim = truth
        if (weights := self.criterion.class_weights) is not None:
            chances = truth * weights / (truth @ weights).mean()
            outcomes = [(own, y) for own, (_, y) in zip(chances.T, outcomes, strict=True)]
            aim = chances / np.maximum(chances.sum(axis=1, keepdims=True), 1e-300)
        best = loss.best(aim, outcomes)
        split = decompose_stack(loss, stack, outcomes, self.sample, best)
        constant = baseline(loss, outcomes, self.sample)
        if self.criterion.metric:
            split, constant = self._under_metric(stack, split.rows), self.scoring.baseline
        clipped = sum((loss(p, truth) * loss.clipped(p, truth)).mean() for p in stack)
        inputs, index = (
            Dataset(as_columns(self.X_test), np.zeros(len(truth))),
            np.arange(len(truth)),
        )
        train = np.array([one for one in refits.train_losses if np.isfinite(one)] or [0.0])
        train_loss = Sample.of(len(train)).estimate(train).clipped()
        unknown = (
            f"Under {loss!r} the world's mean is not the best prediction, so noise is unknown."
        )
        result = decomposition(
            self.criterion,
            replace(split.terms, train_loss=train_loss),
            split.rows,
            truth,
            self.classes,
            index,
            self.scoring.score_margin(split.terms.loss, split.parts) if self.sample else None,
            run=self.run(refits.learner),
            warnings=(
                *self.warnings,
                *self.model_warnings(),
                *refits.failures.warnings(len(worked)),
                *clipping_warnings(clipped / (split.fit_losses.sum() or 1)),
            ),
            notes=(*[unknown] * (best is None), *self.model_notes()),
            baseline=constant,
            error_rate=self._error_rate(stack),
            outputs=of_stack(
                self.criterion, self.scoring, stack, outcomes, self.sample, split.terms
            ),
            n_train=self.n,
            fits=len(worked) - refits.failures.stopped,
            profiles=profiles(
                inputs, index, split.rows.terms, np.ones(len(truth)), self.scoring.row_most
            ),
            refits=self._curves(loss.decode(stack[:20]), split.rows.central),
        )
        fit_losses = np.full(len(worked), np.nan)
        fit_losses[worked] = split.fit_losses
        return result, fit_losses, split.parts

    def _under_metric(self, stack: Floats, plain: RowTerms) -> StackTerms:
        """The noise is that of the truth, with the threshold or shift that suits the metric."""
        from biasvar.studies.tuning import best_adjustments  # its models load slowly

        scoring, metric = self.scoring, self.criterion.metric
        scored, inputs = scoring.scored, scoring.rowwise.scored.clusters
        best = self.truth[inputs]
        if self.loss.output != "probabilities":
            [adjustment] = best_adjustments(scoring, best, scored, scored.weights[None], least=0)
            best = self.encode(adjustment(best))
        split = under_metric(scoring, stack, inputs, plain, best, exact=self.sample is None)
        # For two classes, the truth ranks rows best. Otherwise some other rule may do better.
        is_ranked = self.loss.output == "labels" or (metric and metric.is_ordinal)
        if self.world.has_classes and self.truth.shape[1] == 2 and is_ranked:
            return split
        terms, (bias, noise) = split.terms, (split.terms.bias, split.terms.noise)
        assert bias is not None and noise is not None
        bias, noise = replace(bias, high=terms.bias_plus_noise.high), replace(noise, low=0)
        return replace(split, terms=replace(terms, bias=bias, noise=noise, noise_kind="ceiling"))

    def _error_rate(self, stack: Floats) -> float | None:
        if self.loss.output != "probabilities":
            return None
        return float(1 - self.truth[np.arange(len(self.truth)), stack.argmax(axis=2)].mean())

    def _curves(self, refits: Floats, central: Floats) -> pd.DataFrame | None:
        if width(as_columns(self.X_test)) != 1 or self.truth.shape[1] > 1:
            return None
        y = self.test_targets.y[:, 0].copy()
        if not self.world.fixed:  # show as many points as a training set has
            y[self.n :] = np.nan
        columns = {"x": np.asarray(self.X_test).ravel(), "y": y, "central": central[:, 0]}
        columns["truth"] = self.truth[:, 0]
        columns |= {f"refit_{i}": curve[:, 0] for i, curve in enumerate(refits)}
        return pd.DataFrame(columns)[:500].sort_values("x", ignore_index=True)


def _targets(data: Dataset, rows: Rows) -> Targets:
    return Targets(data.targets(rows), np.ones(len(rows)), rows, rows, data.inputs_at)


def check_source(X: Any, y: Any, world: Any, n: Any) -> None:
    """For the studies that take either a table or a world. A recipe needs no X."""
    has_table = X is not None or y is not None
    if has_table == (world is not None) or (has_table and y is None):
        raise BiasvarError("Give either X and y, or world=, but not both.")
    if has_table and n is not None:
        raise BiasvarError("n is the size of a world's training sets. With X and y, leave it out.")
