"""The keywords that every study takes, declared and checked once."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from difflib import get_close_matches
from numbers import Integral, Real
from os import PathLike
from typing import Any

import numpy as np

from biasvar.arrays import Floats
from biasvar.data.declarations import Declaration
from biasvar.data.limits import MOST_FITS, MOST_TARGET
from biasvar.errors import BiasvarError
from biasvar.plans.origins import check_span
from biasvar.stats.losses import LOSSES, Loss, ZeroOne


def check_count(value: Any, name: str, least: int, most: float = math.inf) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        span = f"from {least:,} to {most:,}" if math.isfinite(most) else f"of at least {least:,}"
        raise BiasvarError(f"{name} is {value!r}. Give a whole number {span}.")
    return int(value)


def check_loss_value(value: Any, name: str, alternative: str = "") -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise BiasvarError(f"{name} is {value!r}. Give a loss of 0 or more{alternative}.")
    return float(value)


def check_loss(loss: Any) -> Loss:
    """The loss of that name, or the user's own."""
    if isinstance(loss, str) and loss in LOSSES:
        return LOSSES[loss]
    if not isinstance(loss, Loss):
        raise BiasvarError(
            f"loss is {loss!r:.60}. Choose from {', '.join(map(repr, LOSSES))}, or give an "
            "instance of your own subclass of biasvar.Loss. For a metric, use scoring= instead."
        )
    if loss.output not in ("values", "probabilities") and not isinstance(loss, ZeroOne):
        raise BiasvarError(
            f"{loss!r} has output={loss.output!r}, but a loss of your own is on 'values' or "
            "'probabilities': labels have no mean. Use one of those, or loss='zero_one'."
        )
    return loss


def check_one_criterion(has_loss: bool, scoring: Any) -> None:
    declared = Declaration.of(scoring)
    if has_loss:
        raise BiasvarError(f"scoring={declared} takes the place of loss. Give only one of them.")


def check_targets(loss: Loss, y: Floats) -> None:
    """Refuse targets, `(rows, outputs)`, that the loss can't take, or a loss that can't be used."""
    if y.min() < loss.least_target:
        raise BiasvarError(
            f"y goes down to {y.min():g}, but loss={loss!r} needs values of "
            f"{loss.least_target:g} or more. Use loss='squared'."
        )
    if (largest := float(np.abs(y).max())) > MOST_TARGET or 0 < largest < 1 / MOST_TARGET:
        raise BiasvarError(
            f"y reaches {largest:.3g}, and the squares of its errors can't be worked with. Its "
            f"largest value must be from {1 / MOST_TARGET:g} to {MOST_TARGET:g} in size. Change "
            "its unit, or leave out the rows where it stands for a missing value."
        )
    if loss in LOSSES.values():
        return
    guesses = np.stack([(y + y.mean(axis=0)) / 2, (y[::-1] + y.mean(axis=0)) / 2])
    with np.errstate(all="ignore"):
        encoded = loss.encode(guesses, y.shape[1])
        losses = np.asarray(loss(encoded, y))
    if losses.shape != guesses.shape[:-1]:
        raise BiasvarError(
            f"{loss!r} gave shape {losses.shape} for predictions of shape {guesses.shape}. It "
            "must give one loss for each row: sum or average over the last axis only."
        )
    if not (usable := np.isfinite(losses) & (losses > -1e-9) & (losses <= loss.most)).all():
        at = tuple(np.argwhere(~usable)[0])
        raise BiasvarError(
            f"{loss!r} is {losses[at]:g} for the target {y[at[1]]} and the prediction "
            f"{guesses[at]}. A loss is finite, from 0 to its `most`. Change it, or drop such rows."
        )
    middle = loss(encoded.mean(axis=0), y)
    if np.mean(middle > losses.mean(axis=0) * (1 + 1e-6) + 1e-12) > 0.01:
        raise BiasvarError(
            f"Under {loss!r} the mean of two predictions can be worse than they are on average, "
            "so it is no central prediction. Give a convex loss, or an `encode` that makes it one."
        )


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords that every study takes."""

    loss: str | Loss = "auto"
    """`"squared"`, `"absolute"`, `"poisson"`, `"log"`, `"brier"`, `"zero_one"` or a `Loss` of your
    own. `"auto"` follows what the model was built for. For an ordinary model it is squared for a
    regressor, Brier for a classifier with probabilities, and else 0-1."""
    scoring: Any = None
    """A scikit-learn scorer or its name, in place of `loss`. The loss is then the score's
    shortfall from that of perfect predictions."""
    groups: Any = None
    """A label for each row. No group is on both sides of a split, and intervals count groups."""
    time: Any = None
    """A number or date for each row. The latest quarter is then predicted in five stretches, each
    from all that came before it."""
    horizon: Any = None
    """With `time`: how far ahead each stretch reaches, as rows or as a span such as `"7D"`."""
    gap: Any = None
    """With `time`: how much is left out before each stretch, in the same form."""
    cv: Any = None
    """Your own splitter, a number of folds, or pairs of train and test positions. The loss is then
    that of those folds, at their size."""
    sample_weight: Any = None
    """A weight for each row, in the fits and in the loss."""
    fit_params: Mapping[str, Any] | None = None
    """Keywords for the model's `fit`. One with a value for each row is taken with its rows."""
    test: tuple[Any, Any] | None = None
    """Your own `(X, y)` to measure on."""
    fits: int | None = None
    """On data, the most fits to spend on a model. With a world, the number of training sets."""
    budget: int | None = None
    """The most trainings of your models and their variants, in all. Other families cost none."""
    max_time: float | None = None
    """Seconds. What is finished by then is the result, and it says what was left out."""
    seed: int = 0
    """Sets the splits and the randomness of every fit."""
    n_jobs: int | None = -1
    """How many cores to use; -1 is all. It never changes the numbers. Unless it is given, the runs
    of a `Recipe` take turns, each with all the cores."""
    cache: str | PathLike[str] | None = None
    """A folder that keeps every finished fit, so that a stopped run resumes."""
    shortcuts: bool = True
    """Whether fits of known models may share their work. `False` makes each an ordinary fit."""
    progress: bool | None = None
    """Whether to show a progress bar; by default, when a person is watching. `False` also
    silences the early terms of a diagnosis."""

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Options:
        known = [field.name for field in fields(cls)]
        for name in keywords.keys() - known:
            near = ["seed"] if "random" in name else get_close_matches(name, known, 1)
            hint = f"Did you mean {near[0]}?" if near else f"Choose from {', '.join(known)}."
            raise BiasvarError(f"There is no option {name!r}. {hint}")
        return cls(**keywords)

    def __post_init__(self) -> None:
        if self.loss != "auto":
            check_loss(self.loss)
        if self.scoring is not None:
            check_one_criterion(self.loss != "auto", self.scoring)
        self._check_folds()
        if self.fits is not None:
            check_count(self.fits, "fits", 2, MOST_FITS)
        if self.budget is not None:
            check_count(self.budget, "budget", 1)
        if (seconds := self.max_time) is not None and (
            isinstance(seconds, bool) or not isinstance(seconds, Real) or not seconds > 0
        ):
            raise BiasvarError(f"max_time is {seconds!r}. Give a number of seconds above 0.")
        if not isinstance(self.shortcuts, (bool, np.bool_)):
            raise BiasvarError(f"shortcuts is {self.shortcuts!r:.40}. Give True or False.")
        check_count(self.seed, "seed", 0)
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or not self.n_jobs):
            raise BiasvarError(
                f"n_jobs (--jobs) is {self.n_jobs!r}. Give a number of cores, or -1 for all."
            )

    def _check_folds(self) -> None:
        sources = [name for name in ("test", "cv") if getattr(self, name) is not None]
        if len(sources) > 1:
            raise BiasvarError("test and cv both say which rows are tested. Give only one of them.")
        for name, least in (("horizon", 1), ("gap", 0)):
            if (span := getattr(self, name)) is not None:
                check_span(span, name, least)
                if self.time is None:
                    raise BiasvarError(f"{name} needs the rows' times. Give time= (--time) too.")
                if sources:
                    raise BiasvarError(
                        f"{sources[0]} says which rows are tested, so {name} can't. Leave one out."
                    )

    def typed(self) -> dict[str, str]:
        """Those that change the numbers, as one would type them."""
        typed = {"loss": repr(self.loss)} if self.loss != "auto" else {}
        typed |= {} if self.scoring is None else {"scoring": str(Declaration.of(self.scoring))}
        typed |= {k: repr(v) for k in ("horizon", "gap") if (v := getattr(self, k)) is not None}
        if self.cv is not None:
            typed["cv"] = repr(self.cv) if isinstance(self.cv, Integral) else "cv"
        for name in ("groups", "time", "sample_weight", "fit_params", "test"):
            if getattr(self, name) is not None:
                typed[name] = "(X_test, y_test)" if name == "test" else name
        limits = {name: getattr(self, name) for name in ("fits", "budget", "max_time")}
        return typed | {name: str(value) for name, value in limits.items() if value is not None}
