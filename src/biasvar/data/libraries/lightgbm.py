"""LightGBM's scikit-learn estimators."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any

from biasvar.data.libraries.adapter import Coding
from biasvar.data.libraries.scikit_learn import ScikitLearn

# The estimator reads these only where none of their aliases is set.
LAST_RESORTS = ("n_estimators", "objective")
MANY_CLASSES = ("multiclass", "softmax", "multiclassova", "multiclass_ova", "ova", "ovr")


@cache
def alias_table() -> dict[str, tuple[str, ...]]:
    """For each name that LightGBM takes, all names of that parameter, as it ranks them.

    It has about 300, and no public list of them.
    """
    from lightgbm.basic import _ConfigAliases

    _ConfigAliases.get_sorted("seed")  # fills the table
    ranked = (
        tuple(sorted(names, key=LAST_RESORTS.__contains__))
        for names in (_ConfigAliases.aliases or {}).values()
    )
    return {name: names for names in ranked for name in names}


class LightGBM(ScikitLearn):
    def aliases(self, name: str) -> tuple[str, ...]:
        return alias_table().get(name) or super().aliases(name)

    def prepare(self) -> None:
        self._set(1, "n_jobs")
        self._set(-1, "verbosity")

    def reseed(self, seed: int) -> None:
        """Its other seeds, such as `bagging_seed`, follow the main one unless they are set."""
        others = sorted(name for name in self.parameters() if name.endswith("_seed"))
        self.model.set_params(**{name: (seed + i) % 2**31 for i, name in enumerate(others, 1)})
        self._set(seed, "random_state")

    def _set(self, value: int, name: str) -> None:
        given = self.parameters().keys() & self.aliases(name)
        self.model.set_params(**dict.fromkeys(given or [name], value))

    def cut(self, share: float) -> None:
        if self.model.__sklearn_is_fitted__():
            self.model.booster_.best_iteration = self._rounds(share, "n_estimators")

    def code_classes(self, coding: Coding) -> Coding:
        """It counts the classes itself only where there are over 2."""
        if len(coding.present) == 2:
            objective = self.parameters()[self.name_in_force("objective")]
            if not callable(objective):
                self._set(2 if objective in MANY_CLASSES else 1, "num_class")
        return coding

    def quiet(self, fit_params: Mapping[str, Any]) -> Mapping[str, Any]:
        for name, callbacks in fit_params.items():
            for callback in (name.endswith("callbacks") and callbacks) or ():
                if type(callback).__module__ == "lightgbm.callback":
                    callback.verbose, callback.period = False, 0  # early stopping's; the log's
        return fit_params
