"""What every study shares: its options, loss, engine and random numbers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, TypeVar

import numpy as np
import sklearn
from numpy.typing import NDArray

from biasvar.data.dataset import Dataset
from biasvar.data.learner import Learner
from biasvar.engines.run import Engine
from biasvar.errors import INTERRUPTED, BiasvarError, BiasvarWarning
from biasvar.plans.fit import Failure, Fit
from biasvar.results.base import Result, Run
from biasvar.stats.losses import LOSSES, Loss
from biasvar.studies.options import Options, check_loss
from biasvar.version import __version__

R = TypeVar("R", bound=Result)

CELLS_AT_ONCE = 30_000_000  # of predictions, when many learners run together
OWN_WARNING = f"{BiasvarWarning.__name__}: "


def describe_run(name: str, **fields: Any) -> Run:
    versions = {
        "biasvar": __version__,
        "numpy": np.__version__,
        "scikit-learn": sklearn.__version__,
    }
    return Run(study=name, versions=versions, **fields)


def class_names(classes: NDArray | None) -> tuple[str, ...] | None:
    return None if classes is None else tuple(map(str, classes))


class Study:
    """Use it in a `with` block."""

    loss: Loss

    def __init__(self, name: str, common: Mapping[str, Any]) -> None:
        self.name = name
        self.options = options = Options.of(common)
        self.given_loss = None if options.loss == "auto" else check_loss(options.loss)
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

    def finished(self, result: R) -> R:
        """The last step of a study whose engine has a guard, as that holds back a Ctrl-C."""
        if not self.engine.was_interrupted:
            return result
        return replace(result, warnings=(INTERRUPTED, *result.warnings))

    def _choose_loss(self, learners: Sequence[Learner], classes: bool) -> Loss:
        """The user's loss, or else the usual one for the task that every learner can serve."""
        unsure = [learner for learner in learners if not learner.has_probabilities]
        loss = (
            self.given_loss or LOSSES[("zero_one" if unsure else "brier") if classes else "squared"]
        )
        if loss.output == "probabilities" and unsure:
            raise BiasvarError(
                f"loss={loss!r} needs probabilities, but {unsure[0]} has no predict_proba. "
                "Use loss='zero_one', or a model that gives probabilities."
            )
        return loss

    def predictions(
        self, data: Dataset, learners: Sequence[Learner], fits: Sequence[Fit]
    ) -> Iterator[list[NDArray | Failure]]:
        """Each learner's outcomes, with no more in memory at once than `CELLS_AT_ONCE`."""
        step = max(CELLS_AT_ONCE // (sum(len(fit.predict) for fit in fits) * data.outputs), 1)
        self.engine.progress.expect(len(learners) * len(fits))
        for start in range(0, len(learners), step):
            batch = learners[start : start + step]
            for outcomes in self.engine.run(data, self.loss.output, batch, fits):
                yield [
                    self._scorable(one, data, fit) for one, fit in zip(outcomes, fits, strict=True)
                ]

    def _scorable(self, outcome: NDArray | Failure, data: Dataset, fit: Fit) -> NDArray | Failure:
        """The six losses take any finite prediction. One of the user's own may not."""
        if isinstance(outcome, Failure) or self.loss in LOSSES.values():
            return outcome
        with np.errstate(all="ignore"):
            losses = self.loss(self.loss.encode(outcome, data.outputs), data.targets(fit.predict))
        if (usable := np.isfinite(losses)).all():
            return outcome
        return Failure(f"it predicted {outcome[~usable][0]}, where {self.loss!r} is not finite")

    def _run(self, model: object, rows: int, columns: int | None, classes: NDArray | None) -> Run:
        return describe_run(
            self.name,
            model=str(model),
            rows=rows,
            columns=columns,
            classes=class_names(classes),
            seed=int(self.options.seed),
            options=dict(self.typed),
        )

    def model_notes(self) -> tuple[str, ...]:
        """What the models that have been fitted so far warned of."""
        others = [text for text in self.engine.warnings if not text.startswith(OWN_WARNING)]
        return tuple(f"While fitting: {text[:160]}" for text in others[:2])

    def model_warnings(self) -> list[str]:
        """What biasvar's own models warned of: those are reasons to doubt the numbers."""
        own = (text for text in self.engine.warnings if text.startswith(OWN_WARNING))
        return [text.removeprefix(OWN_WARNING) for text in own]
