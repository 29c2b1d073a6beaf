"""The parameters that the regressor and the classifier share, and what follows from them.

`diagnose` tries these changes, and those with `module__` where the module has such a setting:

- `dropout`: `module__dropout` of 0.2 and 0.5.
- `regularize`: `weight_decay` of 5 in place of `"auto"`, or else five times as much and at least 1.
  Without early stopping: early stopping; a quarter of the epochs.
- `add_capacity`: twice `module__width`, and at least 32; no dropout; `weight_decay` of 0.03, or
  else a tenth.
- `train_longer`: three times the epochs, which changes only the fits that reach their cap; a
  `patience` of 10 in place of a lower one.
"""

import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator
from torch import Tensor, nn

from biasvar.errors import BiasvarError
from biasvar.nn.building import new_mlp, new_network
from biasvar.nn.layers import MLP
from biasvar.nn.members import BatchSize, Fraction, Member, Setup, batch_rows
from biasvar.nn.optimizer import MOST_SHRINKAGE, SCHEDULES, Rule
from biasvar.nn.settings import find_device, number
from biasvar.studies.options import check_count

_PREFIX = "module__"
_PATIENCE = 10
# This many rows of a network of width 64 spread a step's fixed cost thin. Past that, it is better
# to have more stacks, which keep more cores busy.
_ROWS_PER_STEP = 4096
_MOST_ON_CPU = 20
_MOST_ON_GPU = 256


class NetworkParameters(BaseEstimator):
    """The training's settings, a module factory, and that factory's keywords as `module__name`.

    The defaults were chosen by calibration/network_settings.py.
    """

    def __init__(
        self,
        module: Callable[..., nn.Module] = MLP,
        *,
        epochs: int = 100,
        lr: float = 0.01,
        schedule: str = "inverse_sqrt",
        batch_size: BatchSize = "auto",
        weight_decay: float | Literal["auto"] = "auto",
        averaging: float = 0.2,
        early_stopping: bool = True,
        validation_fraction: Fraction = "auto",
        patience: int = _PATIENCE,
        device: str = "auto",
        scale: bool = True,
        random_state: int | np.random.RandomState | None = None,
        **module_params: Any,
    ) -> None:
        self.module = module
        self.epochs = epochs
        self.lr = lr
        self.schedule = schedule
        self.batch_size = batch_size
        self.weight_decay = weight_decay
        self.averaging = averaging
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.device = device
        self.scale = scale
        self.random_state = random_state
        self._keywords = module_params  # scikit-learn allows no other public attributes

    def __getattr__(self, name: str) -> Any:
        if name.startswith(_PREFIX) and (key := name.removeprefix(_PREFIX)) in self._settings():
            return self._settings()[key]
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters; with `deep`, also the module's defaults, such as `module__width`."""
        defaults = {_PREFIX + name: value for name, value in self._defaults().items() if deep}
        return super().get_params(deep=False) | defaults | self._given()

    def set_params(self, **params: Any) -> Self:
        """Set parameters, among them any `module__` keyword."""
        own = {name: value for name, value in params.items() if not name.startswith(_PREFIX)}
        super().set_params(**own)
        for name in params.keys() - own.keys():
            setattr(self, name, params[name])
        return self

    def flexibility(self) -> list[tuple[str, dict[str, Any]]]:
        """The changes that `diagnose` tries: a kind of remedy, and its `set_params` keywords."""
        settings = self._settings()
        changes: list[tuple[str, dict[str, Any]]] = []
        if isinstance(rate := settings.get("dropout"), int | float):
            higher = [r for r in (0.2, 0.5) if r > rate + 0.05]
            changes += [("dropout", {"module__dropout": r}) for r in higher]
            if rate > 0:
                changes.append(("add_capacity", {"module__dropout": 0.0}))
        # "auto" lies between its two changes, from 25 rows to 700,000.
        decay = self.weight_decay
        more, less = (5.0, 0.03) if decay == "auto" else (max(5 * decay, 1.0), decay / 10)
        if more * self.lr <= MOST_SHRINKAGE:
            changes.append(("regularize", {"weight_decay": more}))
        if less > 0:
            changes.append(("add_capacity", {"weight_decay": less}))
        if not self.early_stopping:
            changes.append(("regularize", {"early_stopping": True}))
            if self.epochs >= 8:
                changes.append(("regularize", {"epochs": self.epochs // 4}))
        elif self.patience < _PATIENCE:
            changes.append(("train_longer", {"patience": _PATIENCE}))
        if isinstance(width := settings.get("width"), int | np.integer):
            changes.append(("add_capacity", {"module__width": max(2 * int(width), 32)}))
        # A fit that stops before its cap stays as it is, so this gains only where the cap binds.
        return [*changes, ("train_longer", {"epochs": 3 * self.epochs})]

    def stack_size(self, rows: int) -> int:
        """How many training sets of that many rows are worth handing to `fit_many` at once."""
        if self.on_gpu:
            return _MOST_ON_GPU
        width = self._settings()["width"] if self.module is MLP else 0
        work = batch_rows(self.batch_size, rows) * max(width / 64, 1) ** 2
        return max(1, min(_MOST_ON_CPU, int(_ROWS_PER_STEP / work)))

    @property
    def on_gpu(self) -> bool:
        return find_device(self.device).type != "cpu"

    def _given(self) -> dict[str, Any]:
        return self._keywords | {k: v for k, v in vars(self).items() if k.startswith(_PREFIX)}

    def _defaults(self) -> dict[str, Any]:
        if isinstance(self.module, nn.Module) or not callable(self.module):
            return {}
        keywords = list(inspect.signature(self.module).parameters.values())[2:]
        return {k.name: k.default for k in keywords if k.default is not k.empty}

    def _settings(self) -> dict[str, Any]:
        return self._defaults() | {k.removeprefix(_PREFIX): v for k, v in self._given().items()}

    def _setup(self, losses: Callable[[Tensor, Tensor], Tensor]) -> Setup:
        """The parameters, checked."""
        for name in self._keywords:
            if not name.startswith(_PREFIX):
                raise BiasvarError(
                    f"{type(self).__name__} has no parameter {name!r}. If it is meant for the "
                    f"module, write {_PREFIX}{name}."
                )
        factory = self.module
        settings = {name.removeprefix(_PREFIX): value for name, value in self._given().items()}
        advice = "Give a class or function: module(in_features, out_features) builds the network."
        if isinstance(factory, nn.Module) or not callable(factory):
            raise BiasvarError(f"module is a {type(factory).__name__} object. {advice}")
        try:
            inspect.signature(factory).bind(1, 1, **settings)
        except TypeError as error:
            known = ", ".join(_PREFIX + name for name in self._defaults()) or "none"
            raise BiasvarError(
                f"module can't be called: {error}. {advice} Its options: {known}."
            ) from error

        def call(member: Member) -> nn.Module:
            module = factory(math.prod(member.train.X.shape[1:]), member.outputs, **settings)
            if not isinstance(module, nn.Module):
                raise BiasvarError(f"module returned a {type(module).__name__}. {advice}")
            return module

        size = self.batch_size
        if factory is MLP and size == 1 and self._settings()["batch_norm"]:
            raise BiasvarError(
                "Batch norm needs a batch_size of at least 2. Raise it, or set "
                "module__batch_norm=False."
            )
        if size not in (None, "auto"):
            size = check_count(size, "batch_size", 1)
        if (fraction := self.validation_fraction) != "auto":
            fraction = number("validation_fraction", fraction, zero=False, below=0.5)
        return Setup(
            build=partial(new_mlp if factory is MLP else new_network, call),
            is_mlp=factory is MLP,
            losses=losses,
            rule=self._rule(),
            batch_size=size,
            validation_fraction=fraction if self.early_stopping else 0,
            patience=check_count(self.patience, "patience", 1),
            device=find_device(self.device),
        )

    def _rule(self) -> Rule:
        if self.schedule not in list(SCHEDULES):
            raise BiasvarError(
                f"schedule is {self.schedule!r}. Choose from {', '.join(map(repr, SCHEDULES))}."
            )
        lr = number("lr", self.lr, zero=False)
        decay = None
        if self.weight_decay != "auto":  # at 1 / lr, each step would wipe the weights out
            decay = number("weight_decay", self.weight_decay, zero=True, below=1 / lr)
        return Rule(
            lr, self.schedule, decay, number("averaging", self.averaging, zero=True, below=1)
        )
