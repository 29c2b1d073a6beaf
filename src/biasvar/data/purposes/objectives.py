"""The loss that one regressor's own objective stands for."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from biasvar.data.libraries import adapter_for
from biasvar.data.purposes.purpose import Purpose, Targets, entry_for, has, settings_of
from biasvar.stats.losses import LOSSES, Loss
from biasvar.stats.objectives import Pinball, Tweedie

ABSOLUTE, POISSON, GAMMA = LOSSES["absolute"], LOSSES["poisson"], Tweedie(2)
MAPE, MSLE = "neg_mean_absolute_percentage_error", "neg_mean_squared_log_error"


class Shaped(NamedTuple):
    """An objective whose loss depends on a number."""

    loss: Callable[[float], Loss | None]
    parameter: str
    default: float | None = None


def quantile_loss(quantile: float) -> Loss:
    """The median's is the absolute error, which is twice its pinball loss and easier to read."""
    return ABSOLUTE if quantile == 0.5 else Pinball(quantile)


def _deviance(power: float) -> Loss | None:
    return POISSON if power == 1 else Tweedie(power) if power > 1 else None


Meaning = Loss | Shaped | str
"""A string is the name of a scorer."""

TUBE = Shaped({0.0: ABSOLUTE}.get, "epsilon")  # only a tube of no width leaves the absolute error
COMMON: dict[str, Meaning] = {"absolute_error": ABSOLUTE, "poisson": POISSON, "gamma": GAMMA}
QUANTILE = Shaped(quantile_loss, "quantile")
LIGHTGBM: dict[str, Meaning] = {
    **dict.fromkeys(("regression_l1", "l1", "mean_absolute_error", "mae"), ABSOLUTE),
    **dict.fromkeys(("mape", "mean_absolute_percentage_error"), MAPE),
    "poisson": POISSON,
    "gamma": GAMMA,
    "quantile": Shaped(quantile_loss, "alpha", 0.9),
    "tweedie": Shaped(_deviance, "tweedie_variance_power", 1.5),
}
XGBOOST: dict[str, Meaning] = {
    "reg:absoluteerror": ABSOLUTE,
    "reg:squaredlogerror": MSLE,
    "count:poisson": POISSON,
    "reg:gamma": GAMMA,
    "reg:quantileerror": Shaped(quantile_loss, "quantile_alpha"),
    "reg:tweedie": Shaped(_deviance, "tweedie_variance_power", 1.5),
}
CATBOOST: dict[str, Meaning] = {
    "mae": ABSOLUTE,
    "mape": MAPE,
    "poisson": POISSON,
    "quantile": Shaped(quantile_loss, "alpha", 0.5),
    "multiquantile": Shaped(quantile_loss, "alpha"),
    "tweedie": Shaped(_deviance, "variance_power"),
    "lq": Shaped({1.0: ABSOLUTE}.get, "q"),
}
TORCH: dict[str, Meaning] = {
    "l1loss": ABSOLUTE,
    # By default such a net predicts the logarithm of the mean, which no loss here can judge.
    "poissonnllloss": Shaped({0.0: POISSON}.get, "criterion__log_input", True),
}

# By class: the parameter that names the objective, and what its values mean.
NAMED: dict[str, tuple[str, Mapping[str, Meaning]]] = {
    "BaseDecisionTree": ("criterion", COMMON),
    "ForestRegressor": ("criterion", COMMON),
    "GradientBoostingRegressor": ("loss", COMMON | {"quantile": Shaped(quantile_loss, "alpha")}),
    "HistGradientBoostingRegressor": ("loss", COMMON | {"quantile": QUANTILE}),
    "MLPRegressor": ("loss", COMMON),
    "BaseSGDRegressor": ("loss", {"epsilon_insensitive": TUBE}),
    "LinearSVR": ("loss", {"epsilon_insensitive": TUBE}),
    "DummyRegressor": ("strategy", {"median": ABSOLUTE, "quantile": QUANTILE}),
    "LGBMModel": ("objective", LIGHTGBM),
    "XGBModel": ("objective", XGBOOST),
    "CatBoost": ("loss_function", CATBOOST),
    "NeuralNet": ("criterion", TORCH),
}
# The classes that have one objective.
FIXED: dict[str, Meaning] = {
    "QuantileRegressor": QUANTILE,
    "PoissonRegressor": POISSON,
    "GammaRegressor": GAMMA,
    "TweedieRegressor": Shaped(_deviance, "power"),
    "SVR": TUBE,
}


def objective_of(model: Any, targets: Targets) -> Purpose | None:
    settings, meaning = settings_of(model), entry_for(model, FIXED)
    quoted: dict[str, Any] = {}
    options: dict[str, str] = {}
    if named := entry_for(model, NAMED):
        name = adapter_for(model).name_in_force(named[0])
        quoted[name] = settings.get(name)
        word, options = _spelled(quoted[name])
        meaning = named[1].get(word)
    if isinstance(meaning, Shaped):
        if (given := settings.get(meaning.parameter)) is not None:
            quoted[meaning.parameter] = given
        number = options.get(meaning.parameter, meaning.default if given is None else given)
        meaning = meaning.loss(float(np.asarray(number).item()))  # several quantiles raise
    reason = has(**quoted) if quoted else f"the model is a {type(model).__name__}"
    if isinstance(meaning, str):
        return Purpose(reason, scoring=meaning) if targets.are_scored else None
    return None if meaning is None else Purpose(reason, meaning)


def _spelled(objective: Any) -> tuple[str, dict[str, str]]:
    """Its name in lower case, and the options in one like CatBoost's "Quantile:alpha=0.9"."""
    if not isinstance(objective, str):
        return objective.__name__.lower() if isinstance(objective, type) else "", {}
    if "=" not in objective:
        return objective.lower(), {}
    name, _, options = objective.lower().partition(":")
    return name, dict(option.split("=") for option in options.split(";"))
