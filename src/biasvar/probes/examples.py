"""All that `probe` is given, as one row for each vector, and the study of those rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.arrays import Rows
from biasvar.data.columns import check_length
from biasvar.data.declarations import Declaration
from biasvar.data.learner import Learner
from biasvar.data.positions import may_be_classes
from biasvar.data.task import MOST_CODED_CLASSES, Task, infer_task, stated_task
from biasvar.errors import BiasvarError
from biasvar.plans.split import LEAST_UNITS
from biasvar.probes.estimator import LinearProbe, RidgeProbe
from biasvar.probes.inputs import check_vectors, sketch
from biasvar.probes.topics import find_topics
from biasvar.studies.options import Options, check_loss
from biasvar.studies.table import FOLD_FITS, TableStudy

TASKS = ("classification", "regression")
IGNORED = -100


class Examples:
    def __init__(self, given: Any, y: Any, task: Any, topics: Any, common: Mapping[str, Any]):
        _check_options(common)
        self.own = own = check_vectors(given, "activations")
        self._sketch, n = sketch(own.X, "activations"), len(own.X)
        self.y = check_length(own.column(y, "y"), "y", n)
        if own.lengths is not None and len(own.lengths) < LEAST_UNITS:
            raise BiasvarError(
                f"There are only {len(own.lengths)} texts, and each stays on one side of a split. "
                f"Give at least {LEAST_UNITS}."
            )
        if own.lengths is not None and task != "regression":
            _refuse_ignored(self.y)
        self.task = task_of(self.y, task, common)
        columns = {k: own.column(common.get(k), k) for k in ("groups", "time", "sample_weight")}
        self.common = {**common, **columns}
        self.topics, groups = find_topics(own.column(topics, "topics"), self.common, n)
        units = own.units(groups, self._sketch)
        if self.topics and own.texts is not None and self.topics.shared(own.texts):
            raise BiasvarError("The tokens of a text lie in several topics. Give each text one.")
        self.common["groups"] = np.arange(n) if units is None and self.topics else units

        self.test, self._test_units, test = None, None, common.get("test")
        if isinstance(test, (tuple, list)) and len(test) == 2:
            self.test = check_vectors(test[0], "The test set", own)
            sketched = sketch(self.test.X, "The test set")
            self.common["test"] = sketched, self.test.column(test[1], "The test y")
            self._test_units = self.test.units(None, sketched)
        named = {"groups": common.get("groups"), "topics": topics}
        self._typed = {name: name for name, value in named.items() if value is not None}
        self._typed |= {"task": repr(task)} if task else {}

    def study(self) -> TableStudy:
        learner = Learner(LinearProbe() if self.task.classes else RidgeProbe())
        study = TableStudy("probe", [learner], self._sketch, self.y, self.common, origins=1)
        study.typed.pop("groups", None)
        study.typed |= self._typed
        return study

    def clusters(self, study: TableStudy) -> Rows:
        """What each scored row counts as in an interval. A test set's tokens count as texts."""
        if self._test_units is None or study.split.is_forward:
            return study.split.clusters
        return self._test_units[study.split.scored - study.data.n]

    def labelled_texts(self, y: NDArray) -> Rows | None:
        """Each row's text, test rows too, if every text's tokens have one value of that y."""
        parts = [part for part in (self.own, self.test) if part is not None]
        if self.own.texts is None or parts[-1].texts is None:
            return None
        texts = np.concatenate([p.texts + i * len(y) for i, p in enumerate(parts)])  # type: ignore[operator]
        return None if np.diff(y)[np.diff(texts) == 0].any() else texts

    def warnings(self, study: TableStudy) -> list[str]:
        if self.topics is None:
            return []
        # Texts often start alike, so of tokens only whole texts count as copies.
        units = study.split.unit_of if self.own.lengths is None else self.common["groups"]
        return list(self.topics.warnings(study.data.y, study.data.classes, units))

    def for_diagnoses(self) -> dict[str, Any]:
        """Their options. They leave out the same topics."""
        if self.topics is None:
            return self.common
        pairs, fits = self.topics.pairs(), self.common.get("fits")
        return self.common | {"cv": pairs, "fits": fits and max(fits, FOLD_FITS * len(pairs))}


def task_of(y: NDArray, task: Any, common: Mapping[str, Any]) -> Task:
    if task is not None and (not isinstance(task, str) or task not in TASKS):
        raise BiasvarError(f"task is {task!r:.40}. Choose 'classification' or 'regression'.")
    if y.size != len(y) or isinstance(y.flat[0], (list, tuple, set, np.ndarray)):
        raise BiasvarError(
            "y has several values in each row. Give one column, and probe each target on its own. "
            "Labels for each token need activations for each token."
        )
    loss = common.get("loss", "auto")
    column, loss = (
        pd.Series(y.ravel()).infer_objects(),
        None if loss == "auto" else check_loss(loss),
    )
    if stated := stated_task(task=task, loss=loss, scoring=common.get("scoring")):
        return stated
    if column.dtype.kind in "iu" and column.min() in (0, 1) and may_be_classes(column):
        count = column.nunique()
        if count == column.max() - column.min() + 1 > MOST_CODED_CLASSES:
            return Task(True, f"it numbers {count:,} kinds without a gap", is_guess=True)
    return infer_task(column)


def _refuse_ignored(y: NDArray) -> None:
    """Hugging Face marks tokens without a label so. A probe would learn them, and gain by it."""
    y = pd.Series(y.ravel()).infer_objects().to_numpy()
    if y.dtype.kind in "if" and set(y[y < 0].tolist()) == {IGNORED} and (y == y.round()).all():
        raise BiasvarError(
            f"{np.sum(y == IGNORED):,} tokens have the label {IGNORED}, which marks those to skip. "
            "Drop them from y and from the activations. If it is a value, give task='regression'."
        )


def _check_options(common: Mapping[str, Any]) -> None:
    if common.get("fit_params"):
        raise BiasvarError("A probe takes no fit_params. For weights, use sample_weight.")
    if common.get("cv") is not None:
        raise BiasvarError(
            "A probe nests folds of its own. In place of cv, use groups, topics, time or test."
        )
    scoring = Options.of(common).scoring
    if scoring is not None and (recipe := Declaration.of(scoring)).reads_inputs:
        raise BiasvarError(
            f"scoring={recipe} is a function of (estimator, X, y), but a probe has no one X to "
            "give it. Give a scorer's name, or make_scorer of a function of y and the predictions."
        )
