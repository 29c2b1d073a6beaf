"""XGBoost's scikit-learn estimators."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from biasvar.data.libraries.adapter import Coding
from biasvar.data.libraries.scikit_learn import ScikitLearn

# The booster is handed all that are set, in alphabetical order, and keeps the last.
ALIASES = (
    ("learning_rate", "eta"),
    ("reg_lambda", "lambda"),
    ("reg_alpha", "alpha"),
    ("min_split_loss", "gamma"),
)


class XGBoost(ScikitLearn):
    has_short_repr = False

    def aliases(self, name: str) -> tuple[str, ...]:
        return next((names for names in ALIASES if name in names), super().aliases(name))

    def prepare(self) -> None:
        self._set(1, "n_jobs", "nthread")
        if self.model.verbosity:
            self._set(1, "verbosity")  # its warnings, which a study records
        for callback in self.model.callbacks or ():  # a fitted model's still hold its scores
            if isinstance(callback, sys.modules["xgboost.callback"].EarlyStopping):
                callback.stopping_history, callback.best_scores = {}, {}
                callback.current_rounds = 0

    def reseed(self, seed: int) -> None:
        self._set(seed, "random_state", "seed")

    def _set(self, value: int, name: str, *aliases: str) -> None:
        given = getattr(self.model, "kwargs", None) or {}
        self.model.set_params(**dict.fromkeys([name, *given.keys() & aliases], value))

    def cut(self, share: float) -> None:
        if self.model.__sklearn_is_fitted__():
            booster = self.model.get_booster()
            last = getattr(booster, "best_iteration", booster.num_boosted_rounds() - 1)
            booster.best_iteration = min(self._rounds(share, "n_estimators") - 1, last)

    def code_classes(self, coding: Coding) -> Coding:
        """It takes only the labels 0 to k - 1, and counts them itself only where k is over 2."""
        if not is_classifier(self.model):  # it only ranks the columns
            return coding
        labels = -1 - np.arange(len(coding.labels))
        labels[coding.present] = np.arange(len(coding.present))
        if len(coding.present) == 2:
            if str(self.model.objective).startswith("multi:"):
                self.model.set_params(num_class=2)
            elif "num_class" in self.parameters():
                self.model.set_params(num_class=None)
        return Coding(labels, coding.present)

    def quiet(self, fit_params: Mapping[str, Any]) -> Mapping[str, Any]:
        watched = (name for name in fit_params if name.rpartition("__")[2] == "eval_set")
        return {**fit_params, **{n.removesuffix("eval_set") + "verbose": False for n in watched}}
