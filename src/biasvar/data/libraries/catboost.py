"""CatBoost's estimators. They list only the parameters that were set, and refuse two aliases."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from typing import Any

from biasvar.data.libraries.adapter import Coding
from biasvar.data.libraries.scikit_learn import ScikitLearn

ALIASES = (
    ("learning_rate", "eta"),
    ("border_count", "max_bin"),
    ("depth", "max_depth"),
    ("rsm", "colsample_bylevel"),
    ("random_seed", "random_state"),
    ("l2_leaf_reg", "reg_lambda"),
    ("iterations", "n_estimators", "num_boost_round", "num_trees"),
    ("early_stopping_rounds", "od_wait"),
    ("custom_metric", "custom_loss"),
    ("max_leaves", "num_leaves"),
    ("min_data_in_leaf", "min_child_samples"),
    ("objective", "loss_function"),
)
LOUDNESS = ("verbose", "silent", "logging_level", "verbose_eval")


class CatBoost(ScikitLearn):
    has_short_repr = False

    @property
    def can_clone(self) -> bool:  # type: ignore[override]
        """Its `get_params` copies lists such as `cat_features`, which `clone` takes for a fault."""
        first, second = self.parameters(), self.parameters()
        return all(first[name] is second[name] for name in first)

    def copy(self, copy_inner: Callable[[Any], Any]) -> Any:
        return type(self.model)(**self.parameters())

    def aliases(self, name: str) -> tuple[str, ...]:
        known = name in self.parameters() or name in inspect.signature(type(self.model)).parameters
        return next((names for names in ALIASES if name in names), (name,) if known else ())

    def prepare(self) -> None:
        kept = {name: value for name, value in self.parameters().items() if name not in LOUDNESS}
        own = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
        # Only its constructor can unset a parameter.
        sys.modules["catboost"].CatBoost.__init__(self.model, kept | own)

    def reseed(self, seed: int) -> None:
        self.model.set_params(**{self.name_in_force("random_seed"): seed})

    def cut(self, share: float) -> None:
        if self.model.is_fitted():
            self.model.shrink(min(self._rounds(share, "iterations", 1_000), self.model.tree_count_))

    def code_classes(self, coding: Coding) -> Coding:
        """Settings for each class need it to know of those that a fit lacks."""
        given = self.parameters()
        is_listed = isinstance(given.get("class_weights"), (list, tuple))
        counts = given.keys() & {"class_names", "classes_count", "class_weights"}
        if len(coding.present) < len(coding.labels) and counts:
            if not given.keys() & self.aliases("loss_function"):
                self.model.set_params(loss_function="MultiClass")
            if is_listed and counts == {"class_weights"}:
                self.model.set_params(class_names=coding.labels.tolist())
        return coding
