"""What every study shares: its options, loss, engine and random numbers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
import sklearn
from numpy.typing import NDArray

from biasvar.data.dataset import Dataset
from biasvar.data.learner import Learner
from biasvar.engines.run import Engine
from biasvar.errors import BiasvarError
from biasvar.plans.fit import Failure, Fit
from biasvar.results.base import Run
from biasvar.stats.losses import LEAST_PREDICTION, LOSSES, Loss
from biasvar.studies.options import Options
from biasvar.version import __version__

CELLS_AT_ONCE = 30_000_000  # of predictions, when many learners run together


def choose_loss(name: str, learners: Sequence[Learner], classes: bool | None = None) -> Loss:
    """The loss that fits every learner. `classes` is for those that don't say what they are."""
    for learner in learners:
        if learner.task not in (None, "classifier", "regressor"):
            raise BiasvarError(
                f"{learner} is a {learner.task.replace('_', ' ')}, which has no target to err on. "
                "Give a regressor or a classifier."
            )
    tasks = {learner.task for learner in learners} - {None}
    if len(tasks) > 1:
        raise BiasvarError("The models mix regressors and classifiers. Give only one kind.")
    unsure = [learner for learner in learners if not learner.has_probabilities]
    if name == "auto":
        for_classes = "classifier" in tasks if tasks else classes
        return LOSSES[("zero_one" if unsure else "brier") if for_classes else "squared"]
    loss = LOSSES[name]
    if loss.output != "values" and "regressor" in tasks:
        raise BiasvarError(
            f"loss={name!r} is for classes, but {learners[0]} is a regressor. "
            "Use loss='squared', 'absolute' or 'poisson', or give a classifier."
        )
    if loss.output == "values" and "classifier" in tasks:
        raise BiasvarError(
            f"loss={name!r} is for numbers, but {learners[0]} is a classifier. Use "
            f"loss='zero_one'{'' if unsure else ', ' + repr('brier') + ' or ' + repr('log')}, "
            "or give a regressor."
        )
    if loss.output == "probabilities" and unsure:
        raise BiasvarError(
            f"loss={name!r} needs probabilities, but {unsure[0]} has no predict_proba. "
            "Use loss='zero_one', or a model that gives probabilities."
        )
    return loss


def clipping_warnings(share: float) -> list[str]:
    if share < 0.05:
        return []
    return [
        f"Clipping decides {share:.0%} of the loss: the model predicts 0 for things that happen, "
        f"which counts as {LEAST_PREDICTION:g}. Brier or squared loss needs no clipping."
    ]


class Failures(Counter[str]):
    """Why fits failed, and how many for each reason."""

    def warnings(self, fits: int) -> list[str]:
        if not self:
            return []
        return [f"{self.total()} of {fits} fits failed and were left out: {self.reason()}"]

    def reason(self) -> str:
        text = " ".join(self.most_common(1)[0][0].split())
        return (text[:297] + "..." if len(text) > 300 else text).rstrip(".") + "."

    def error(self, learner: Learner) -> BiasvarError:
        return BiasvarError(
            f"{learner} failed: {self.reason()} Check that model.fit(X, y) and model.predict(X) "
            "work on a part of these rows."
        )


def describe_run(name: str, **fields: Any) -> Run:
    versions = {
        "biasvar": __version__,
        "numpy": np.__version__,
        "scikit-learn": sklearn.__version__,
    }
    return Run(study=name, versions=versions, **fields)


class Study:
    """Use it in a `with` block."""

    loss: Loss

    def __init__(self, name: str, common: Mapping[str, Any]) -> None:
        self.name = name
        self.options = options = Options.of(common)
        self.rng = np.random.default_rng(options.seed)
        self.engine = Engine(
            n_jobs=options.n_jobs or 1,
            cache=options.cache,
            progress=options.progress,
            shortcuts=options.shortcuts,
        )
        self.warnings: list[str] = []
        self.notes: list[str] = []
        self.typed = options.typed()
        """The keywords that repeat the run. A study adds its own."""

    def __enter__(self) -> Self:
        self.engine.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self.engine.__exit__(*error)

    def predictions(
        self, data: Dataset, learners: Sequence[Learner], fits: Sequence[Fit]
    ) -> Iterator[list[NDArray | Failure]]:
        """Each learner's outcomes, with no more in memory at once than `CELLS_AT_ONCE`."""
        step = max(CELLS_AT_ONCE // (sum(len(fit.predict) for fit in fits) * data.outputs), 1)
        self.engine.progress.expect(len(learners) * len(fits))
        for start in range(0, len(learners), step):
            yield from self.engine.run(data, self.loss.output, learners[start : start + step], fits)

    def _run(self, model: object, rows: int, columns: int | None, classes: NDArray | None) -> Run:
        return describe_run(
            self.name,
            model=str(model),
            rows=rows,
            columns=columns,
            classes=None if classes is None else tuple(map(str, classes)),
            seed=int(self.options.seed),
            options=dict(self.typed),
        )

    def model_notes(self) -> list[str]:
        return [f"While fitting: {text[:160]}" for text in self.engine.warnings[:2]]
