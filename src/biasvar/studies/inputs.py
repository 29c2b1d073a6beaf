"""From what a caller gives to the checked rows of a study, for estimators and for recipes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from biasvar.data.columns import check_length
from biasvar.data.dataset import Dataset, check_dataset
from biasvar.data.inputs import check_inputs, count, names_files
from biasvar.data.learner import Learner
from biasvar.data.positions import (
    are_positions,
    as_positions,
    is_store,
    may_be_classes,
    plain_targets,
)
from biasvar.data.task import infer_task
from biasvar.engines.run import Engine
from biasvar.errors import BiasvarError
from biasvar.plans.fit import Failure, Fit
from biasvar.studies.options import Options

TRIAL_ROWS = 300  # on which a model that doesn't say what it is shows it


class Given:
    """X, y and the other columns, before it is known whether y holds classes."""

    def __init__(self, learners: Sequence[Learner], X: Any, y: Any, options: Options) -> None:
        self.learners, self.options, self.X, self.y, self.test = (
            learners,
            options,
            X,
            y,
            options.test,
        )
        self.positional = False
        if any(learner.takes_positions for learner in learners):
            self._for_recipes()

    def _for_recipes(self) -> None:
        """Beside a real X they still get positions, and that X serves all else."""
        if self.options.fit_params:
            raise BiasvarError("A Recipe takes no fit_params. Give them as its settings.")
        if not hasattr(self.y, "__len__") or is_store(self.y):
            raise BiasvarError(f"y is a {type(self.y).__name__}. Give each position's target.")
        X, self.y = None if is_store(self.X) else self.X, plain_targets(self.y)
        is_alone = all(learner.takes_positions for learner in self.learners)
        if X is not None and is_alone and names_files(check_inputs(X)):
            check_length(self.y, "y", count(X))
            X = None
        self.positional = X is None or are_positions(X)
        if self.positional and not is_alone:
            raise BiasvarError("Only a Recipe takes positions. For the other models, give X too.")
        self.X = as_positions(X, self.y) if self.positional else X
        if isinstance(self.test, (tuple, list)) and len(self.test) == 2:
            rows, y = self.test[0], plain_targets(self.test[1])
            self.test = as_positions(rows, y, len(self.y)) if self.positional else rows, y
            if self.positional and np.isin(self.test[0], self.X).any():
                raise BiasvarError(
                    "The test positions are among the training positions. Keep all rows in one "
                    "store, and give test=(None, y_test) for those that follow the rows of y."
                )

    def checked(self, classes: bool) -> Dataset:
        options = self.options
        data = check_dataset(
            self.X,
            self.y,
            classes=classes,
            groups=options.groups,
            time=options.time,
            sample_weight=options.sample_weight,
            fit_params=options.fit_params,
            test=self.test,
            pairwise=any(learner.is_pairwise for learner in self.learners),
        )
        return replace(data, positional=True, anonymous=True) if self.positional else data

    def to_split(self, data: Dataset) -> Dataset:
        """A recipe gets the same runs whatever it is judged by, so that can be chosen later."""
        is_open = data.model_classes is None and self.learners[0].takes_positions
        return self.checked(True) if is_open and may_be_classes(self.y) else data

    def has_classes(self, engine: Engine) -> bool:
        """Where the target leaves it open, a model that answers only with its values does.

        A recipe is too costly for a trial, so it is taken to predict classes until its first fit.
        """
        X, learner = check_inputs(self.X), self.learners[0]
        y = check_length(self.y, "y", count(X))
        if learner.takes_positions:
            return may_be_classes(y)
        column = pd.Series(y.ravel()).infer_objects()
        task = infer_task(column)
        if not task.is_guess:
            return task.classes
        if y.size != len(y) or (column % 1).any():
            return False
        if self.options.budget is not None:
            raise BiasvarError(
                f"{learner} doesn't say whether y holds classes or quantities, and only a training "
                "beyond the budget would show it. Say so with loss='zero_one' or loss='squared'."
            )
        rows = np.random.default_rng(0).permutation(len(y))[:TRIAL_ROWS]
        trial = Dataset(X, column.to_numpy())
        [[outcome]] = engine.run(trial, "values", [learner], [Fit(rows[::2], rows, 0)])
        return not isinstance(outcome, Failure) and bool(np.isin(outcome, column).all())
