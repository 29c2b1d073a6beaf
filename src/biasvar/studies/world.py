"""A study on a world: independent training sets, one test set, and the truth."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.arrays import Floats
from biasvar.data.dataset import Dataset
from biasvar.data.inputs import count, width
from biasvar.data.learner import Learner
from biasvar.data.limits import MOST_ROWS
from biasvar.data.worlds import World, as_columns
from biasvar.errors import BiasvarError
from biasvar.plans.draws import end_to_end
from biasvar.plans.fit import Failure, new_seed
from biasvar.results.base import Run
from biasvar.results.decomposition import Decomposition
from biasvar.stats.intervals import Sample
from biasvar.stats.losses import Squared
from biasvar.stats.stack import decompose_stack
from biasvar.studies.frames import row_frame
from biasvar.studies.options import check_count
from biasvar.studies.places import profiles
from biasvar.studies.study import Failures, Study, choose_loss, clipping_warnings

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
        super().__init__(name, common)
        if not isinstance(world, World):
            raise BiasvarError(
                f"world is {world!r:.60}. Give a biasvar.World, such as worlds.friedman()."
            )
        for option in ("groups", "time", "sample_weight", "test"):
            if getattr(self.options, option) is not None:
                raise BiasvarError(f"A world draws its own rows, so leave {option} out.")
        self.world = world
        self.loss = choose_loss(self.options.loss, learners, world.has_classes)
        if (self.loss.output != "values") != world.has_classes:
            needs = (
                "classes: give a classifier" if world.has_classes else "numbers: give a regressor"
            )
            raise BiasvarError(f"The world's targets are {needs}, and a loss that fits it.")
        if self.loss.least_target == 0 and world.noise != "counts":
            raise BiasvarError("loss='poisson' needs counts. Give a World with noise='counts'.")
        own_size = count(world.x) if world.fixed else world.n
        self.n = check_count(own_size if n is None else n, "n", 2, MOST_ROWS)
        self.sets = self.options.fits or TRAINING_SETS
        self.X_test = world.x if world.fixed else world.inputs(TEST_ROWS, self.rng)
        self.truth = world.truth(self.X_test)
        self.classes = np.arange(self.truth.shape[1]) if world.has_classes else None
        self.sample = None if world.fixed else Sample.of(TEST_ROWS)
        self.typed |= {"world": str(world), "n": str(self.n)}

    def draws(self) -> Iterator[Draw]:
        for _ in range(self.sets):
            X = self.world.inputs(self.n, self.rng)
            yield X, self.world.labels(X, self.rng), new_seed(self.rng)

    def refit(self, learners: Sequence[Learner], draws: Iterator[Draw], total: int) -> list[Refits]:
        found = [Refits(learner) for learner in learners]
        tests, cells = len(self.truth), int(np.prod(self.X_test.shape[1:]))
        step = max(CELLS_AT_ONCE // (self.n * cells), 1)
        self.engine.progress.expect(total * len(learners))
        for start in range(0, total, step):
            batch = [next(draws) for _ in range(min(step, total - start))]
            sets, seeds = [draw[:2] for draw in batch], [draw[2] for draw in batch]
            data, fits = end_to_end(self.world, sets, seeds, self.X_test, self.options.fit_params)
            for one, outcomes in zip(found, self.predictions(data, learners, fits), strict=True):
                for fit, outcome in zip(fits, outcomes, strict=True):
                    if isinstance(outcome, Failure):
                        one.failures[outcome.reason] += 1
                        one.raw.append(None)
                        continue
                    one.raw.append(outcome[:tests])
                    own = self.encode(outcome[tests:]), data.targets(fit.predict[tests:])
                    one.train_losses.append(self.loss(*own).mean())
                if len(one.train_losses) < min(2, len(one.raw)):
                    raise one.failures.error(one.learner)
        return found

    def encode(self, raw: NDArray) -> Floats:
        return self.loss.encode(raw, None if self.classes is None else len(self.classes))

    def run(self, model: object) -> Run:
        return self._run(model, self.n, width(as_columns(self.X_test)), self.classes)

    def decomposition(self, refits: Refits) -> tuple[Decomposition, Floats]:
        """Also each fit's loss, NaN where it failed."""
        loss, truth = self.loss, self.truth
        worked = np.array([raw is not None for raw in refits.raw])
        stack = self.encode(np.array([raw for raw in refits.raw if raw is not None]))
        best = self.encode(truth.argmax(axis=1)[:, None] if loss.output == "labels" else truth)
        outcomes = self.world.outcomes(self.X_test, quadratic=isinstance(loss, Squared))
        found = decompose_stack(loss, stack, outcomes, self.sample, best)
        clipped = sum((loss(p, truth) * loss.clipped(p, truth)).mean() for p in stack)
        central = loss.decode(found.central)
        inputs = Dataset(as_columns(self.X_test), np.zeros(len(truth)))
        result = Decomposition(
            run=self.run(refits.learner),
            warnings=(
                *refits.failures.warnings(len(worked)),
                *clipping_warnings(clipped / (found.fit_losses.sum() or 1)),
            ),
            notes=tuple(self.model_notes()),
            **found.terms,  # type: ignore[arg-type]
            train_loss=Sample.of(len(stack)).estimate(np.array(refits.train_losses)).clipped(),
            error_rate=self._error_rate(stack),
            noise_kind="known",
            loss_name=loss.name,
            loss_style=loss.style,
            n_train=self.n,
            fits=len(worked),
            rows=row_frame(found.rows, truth, central, self.classes),
            profiles=profiles(inputs, np.arange(len(truth)), found.rows, np.ones(len(truth))),
            refits=self._curves(loss.decode(stack[:20]), central),
        )
        fit_losses = np.full(len(worked), np.nan)
        fit_losses[worked] = found.fit_losses
        return result, fit_losses

    def _error_rate(self, stack: Floats) -> float | None:
        if self.loss.output != "probabilities":
            return None
        return float(1 - self.truth[np.arange(len(self.truth)), stack.argmax(axis=2)].mean())

    def _curves(self, refits: Floats, central: Floats) -> pd.DataFrame | None:
        if width(as_columns(self.X_test)) != 1 or self.truth.shape[1] > 1:
            return None
        y = self.world.labels(self.X_test, np.random.default_rng(self.options.seed))
        if not self.world.fixed:  # show as many points as a training set has
            y[self.n :] = np.nan
        columns = {"x": np.asarray(self.X_test).ravel(), "y": y, "central": central[:, 0]}
        columns["truth"] = self.truth[:, 0]
        columns |= {f"refit_{i}": curve[:, 0] for i, curve in enumerate(refits)}
        return pd.DataFrame(columns)[:500].sort_values("x", ignore_index=True)


def check_source(X: Any, y: Any, world: Any, n: Any) -> None:
    """For the studies that take either a table or a world."""
    has_table = X is not None or y is not None
    if has_table == (world is not None) or (has_table and (X is None or y is None)):
        raise BiasvarError("Give either X and y, or world=, but not both.")
    if has_table and n is not None:
        raise BiasvarError("n is the size of a world's training sets. With X and y, leave it out.")
