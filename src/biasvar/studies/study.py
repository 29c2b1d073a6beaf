"""What every study shares: its options, loss, engine and random numbers."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, TypeVar

import numpy as np
import sklearn
from numpy.typing import NDArray

from biasvar.arrays import Floats
from biasvar.data.dataset import Dataset
from biasvar.data.fitted import MARGINS
from biasvar.data.learner import Learner
from biasvar.data.libraries import parts
from biasvar.engines.allowance import Allowance
from biasvar.engines.progress import in_words
from biasvar.engines.run import Engine
from biasvar.errors import INTERRUPTED, BiasvarError, BiasvarWarning
from biasvar.models.usual_names import is_network
from biasvar.plans.fit import Failure, Fit
from biasvar.results.base import Result, Run
from biasvar.stats.losses import LOSSES, Loss, Output
from biasvar.stats.metric import guesses
from biasvar.stats.scoring import Targets
from biasvar.studies.criterion import Criterion, choose_criterion
from biasvar.studies.options import Options, check_loss
from biasvar.version import __version__

R = TypeVar("R", bound=Result)

CELLS_AT_ONCE = 30_000_000  # of predictions, when many learners run together
FRAMEWORKS = ("torch", "tensorflow", "jax", "keras", "lightning", "transformers")  # where loaded
OWN_WARNING = f"{BiasvarWarning.__name__}: "


def describe_run(name: str, learners: Sequence[Learner] = (), **fields: Any) -> Run:
    versions = {
        "biasvar": __version__,
        "numpy": np.__version__,
        "scikit-learn": sklearn.__version__,
    }
    kinds = (
        kind for one in learners for part in parts(one.template) for kind in type(part).__mro__
    )
    packages = {kind.__module__.partition(".")[0] for kind in kinds} - {"sklearn"}
    packages |= set(FRAMEWORKS) if any(is_network(one.template) for one in learners) else set()
    for package in sorted(packages):
        if isinstance(version := vars(sys.modules.get(package, sys)).get("__version__"), str):
            versions[package] = str(version)
    return Run(study=name, versions=versions, **fields)


def class_names(classes: NDArray | None) -> tuple[str, ...] | None:
    return None if classes is None else tuple(map(str, classes))


class Study:
    """Use it in a `with` block."""

    criterion: Criterion
    loss: Loss
    """The criterion's. It says what fits predict, and how refits combine."""

    def __init__(self, name: str, learners: Sequence[Learner], common: Mapping[str, Any]) -> None:
        self.name, self.learners = name, learners
        self.options = options = Options.of(common)
        self.given_loss = None if options.loss == "auto" else check_loss(options.loss)
        self.rng = np.random.default_rng(options.seed)
        has_recipe = any(learner.takes_positions for learner in learners)
        self.engine = Engine(
            n_jobs=options.n_jobs or 1,
            cache=options.cache,
            progress=options.progress,
            shortcuts=options.shortcuts,
            allowance=Allowance(options.budget, options.max_time),
            in_turn=has_recipe and common.get("n_jobs") in (None, 1),
        )
        self.is_costly = has_recipe or self.engine.allowance.is_limited
        """Whether each training counts."""
        self.most_fits = min(options.fits or math.inf, self._budget_each)
        """For each of the learners."""
        self.warnings: list[str] = []
        self.notes: list[str] = []
        self.typed = options.typed()
        """The keywords that repeat the run. A study adds its own."""

    def __enter__(self) -> Self:
        self.engine.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self.engine.__exit__(*error)

    @property
    def _budget_each(self) -> float:
        budget = self.options.budget
        return math.inf if budget is None else budget // len(self.learners)

    def require(self, fits: int, needs: str, advice: str = "") -> None:
        """Refuse a cap below so many fits of each learner. `needs` has a place for their number."""
        if self.options.fits is not None and self.options.fits < fits:
            raise BiasvarError(f"fits is {self.options.fits}, but {needs.format(fits)}.{advice}")
        if self._budget_each < fits:
            models = len(self.learners)
            each = f" That is {fits * models} for all {models} models." * (models > 1)
            raise BiasvarError(
                f"budget is {self.options.budget}, but {needs.format(fits)}.{each}{advice}"
            )

    def say_time(self, rows: float, fit: str = "first fit") -> None:
        """After a first fit: how long fits on so many more rows in all will take."""
        allowance = self.engine.allowance
        seconds = min(allowance.seconds(rows), allowance.deadline - time.monotonic())
        if seconds > 0:
            self.engine.progress.say(f"Going by the {fit}, expect {in_words(seconds)} more.")

    def asked(self, output: Output | None = None) -> Output:
        """What a fit must give, for that output or for the loss."""
        scorer = self.criterion.scorer
        return MARGINS if scorer and scorer.prefers_margins else output or self.loss.output

    def finished(self, result: R) -> R:
        """The last step of a study whose engine has a guard, as that holds back a Ctrl-C."""
        if not self.engine.was_interrupted:
            return result
        return replace(result, warnings=(INTERRUPTED, *result.warnings))

    def _judge_by(
        self,
        learners: Sequence[Learner],
        targets: Targets,
        classes: NDArray | None,
        counts: Floats | None,
    ) -> None:
        self.criterion = choose_criterion(
            self.options, learners, targets, classes, counts, self._checked
        )
        self.loss = self.criterion.loss
        self.warnings += self.criterion.warnings

    def _checked(self, criterion: Criterion) -> Criterion:
        """A study refuses here, before any fit, what can't judge its other targets."""
        return criterion

    def predictions(
        self,
        data: Dataset,
        learners: Sequence[Learner],
        fits: Sequence[Fit],
        output: Output | None = None,
    ) -> Iterator[list[NDArray | Failure]]:
        """Each learner's outcomes, with no more in memory at once than `CELLS_AT_ONCE`."""
        step = max(CELLS_AT_ONCE // (sum(len(fit.predict) for fit in fits) * data.outputs), 1)
        self.engine.progress.expect(len(learners) * len(fits))
        for start in range(0, len(learners), step):
            batch = learners[start : start + step]
            for outcomes in self.engine.run(data, self.asked(output), batch, fits):
                pairs = zip(outcomes, fits, strict=True)
                is_judged = output in (None, self.loss.output) and not fits[0].stages
                yield [self._scorable(o, data, fit) if is_judged else o for o, fit in pairs]

    def _scorable(self, outcome: NDArray | Failure, data: Dataset, fit: Fit) -> NDArray | Failure:
        """The six losses take any finite prediction. The user's own loss or metric may not."""
        metric, scorer = self.criterion.metric, self.criterion.scorer
        if isinstance(outcome, Failure) or (metric is None and self.loss in LOSSES.values()):
            return outcome
        is_usual = self.loss.is_for_classes or outcome.min() > 0
        if is_usual and metric and scorer and scorer.declared.is_scikit_learns:
            return outcome
        y = data.targets(fit.predict)
        with np.errstate(all="ignore"):
            encoded = self.loss.encode(outcome, data.outputs)
            if metric is None:
                if (usable := np.isfinite(self.loss(encoded, y))).all():
                    return outcome
                first = outcome[~usable][0]
                return self._unscorable(f"it predicted {first}, where {self.loss!r} is not finite")
        rows = fit.predict[own := (fit.predict < data.n) == (fit.predict[0] < data.n)]
        targets = Targets(y[own], np.ones(len(rows)), rows, rows, data.inputs_at)

        def is_defined(predictions: Floats) -> bool:
            return bool(np.isfinite(metric.score(predictions, targets, targets.weights[None])[0]))

        if is_defined(encoded[own]) or not is_defined(guesses(y[own], self.loss)):
            return outcome  # in the second case it is the rows' doing
        if is_usual or y.min() < 0:
            return self._unscorable("the metric is infinite or undefined for its predictions")
        what = f"negative values, down to {outcome.min():.4g}" if outcome.min() < 0 else "0"
        return self._unscorable(
            f"it predicted {what}, where the metric is undefined",
            "Fit the target's logarithm with TransformedTargetRegressor, or clip the predictions.",
        )

    def _unscorable(self, reason: str, fix: str = "Choose a metric that takes them.") -> Failure:
        if because := self.criterion.style.reason:
            usual = "brier" if self.loss.output == "probabilities" else "zero_one"
            usual = usual if self.loss.is_for_classes else "squared"
            fix += f' It is judged so because {because}; loss="{usual}" overrules that.'
        return Failure(reason, fix)

    def _run(self, model: object, rows: int, columns: int | None, classes: NDArray | None) -> Run:
        return describe_run(
            self.name,
            self.learners,
            model=str(model),
            rows=rows,
            columns=columns,
            classes=class_names(classes),
            seed=int(self.options.seed),
            options=dict(self.typed),
            trainings=self.engine.allowance.spent,
        )

    def model_notes(self) -> tuple[str, ...]:
        """What the models that have been fitted so far warned of."""
        others = [text for text in self.engine.warnings if not text.startswith(OWN_WARNING)]
        return tuple(f"While fitting: {text[:160]}" for text in others[:2])

    def model_warnings(self) -> list[str]:
        """What biasvar's own models warned of: those are reasons to doubt the numbers."""
        own = (text for text in self.engine.warnings if text.startswith(OWN_WARNING))
        return [text.removeprefix(OWN_WARNING) for text in own]
