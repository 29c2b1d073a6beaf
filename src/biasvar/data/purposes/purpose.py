"""A purpose, how two of them combine, and the targets that a model inside another is fitted to."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import get_scorer

from biasvar.arrays import Floats
from biasvar.data.libraries import adapter_for
from biasvar.stats.losses import Loss

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Purpose:
    """How to judge a model. Unless vague, it has a `scoring`, or a `loss`, weights or both."""

    reason: str
    """It completes "because ...", as "the model has class_weight='balanced'" does."""
    loss: Loss | None = None
    scoring: Any = None
    """A scikit-learn scorer or its name."""
    class_weights: Floats | None = None
    """One for each class. `purpose_of` scales them to a mean of 1 over the rows."""

    @property
    def is_vague(self) -> bool:
        """Whether the settings show a purpose, but not which."""
        return self.loss is None and self.scoring is None and self.class_weights is None

    def matches(self, other: Purpose | None) -> bool:
        """Whether they judge alike, whatever the reason."""
        if other is None or self.loss != other.loss:
            return False
        if _scorer_key(self.scoring) != _scorer_key(other.scoring):
            return False
        a, b = self.class_weights, other.class_weights
        if a is None or b is None:
            return a is b
        # A sampler draws whole rows, and people round a ratio of counts.
        return a.shape == b.shape and np.allclose(a / a.sum(), b / b.sum(), rtol=0.01, atol=0)


@dataclass(frozen=True)
class Targets:
    """What a model's `fit` is given, after the wrappers around it."""

    labels: NDArray
    """The sorted classes. A regression has none."""
    counts: Floats
    totals: Floats
    """Each class's rows, counted by their `sample_weight`."""
    fit_params: Mapping[str, Any]
    are_scored: bool = True
    """Whether a metric of this model's predictions is one of the whole model's."""

    def coded(self) -> Targets:
        """With the classes called 0, 1, and so on."""
        return replace(self, labels=np.arange(len(self.labels)))

    def unscored(self) -> Targets:
        return replace(self, are_scored=False)

    def resampled(self, sampling: Purpose | None) -> Targets:
        factors = weights_in(sampling)
        return replace(self, counts=self.counts * factors, totals=self.totals * factors)

    def against_rest(self, label: int) -> Targets:
        """As two classes, of which the one at that position is the second."""
        counts, totals = (
            np.array([each.sum() - each[label], each[label]]) for each in (self.counts, self.totals)
        )
        return replace(self.unscored(), labels=np.arange(2), counts=counts, totals=totals)


def weighing(
    reason: str, weights: Any, targets: Targets, loss: Loss | None = None
) -> Purpose | None:
    """`None` if it changes nothing: the weights are equal, and there is no loss."""
    weights = np.asarray(weights, dtype=float)
    is_valid = np.isfinite(weights).all() and weights.min() >= 0 < weights.max()
    if weights.shape != targets.counts.shape or not is_valid:
        raise ValueError(f"These are no weights for the classes: {weights}")
    if np.ptp(weights) <= 1e-9 * weights.max():
        return None if loss is None else Purpose(reason, loss)
    return Purpose(reason, loss, class_weights=weights)


def weights_in(purpose: Purpose | None) -> Floats | float:
    return 1.0 if purpose is None or purpose.class_weights is None else purpose.class_weights


def combined(purposes: Iterable[Purpose | None], targets: Targets) -> Purpose | None:
    """Of settings that all act on one fit. Weights multiply, and a metric overrules them."""
    stated = [purpose for purpose in purposes if purpose]
    if len(stated) < 2:
        return stated[0] if stated else None
    if scored := [purpose for purpose in stated if purpose.scoring is not None]:
        return scored[0]
    if vague := [purpose for purpose in stated if purpose.is_vague]:
        return vague[0]
    weights = np.ones(len(targets.counts))
    for purpose in stated:
        weights = weights * weights_in(purpose)
    loss = next((purpose.loss for purpose in stated if purpose.loss), None)
    reason = " and ".join(dict.fromkeys(purpose.reason for purpose in stated))
    return weighing(reason, weights, targets, loss)


def has(owner: str = "the model", /, **settings: Any) -> str:
    """A reason that quotes settings."""
    return f"{owner} has " + " and ".join(f"{k}={_written(v)}" for k, v in settings.items())


def settings_of(model: Any) -> dict[str, Any]:
    """Its parameters. A torch criterion that came as an object is put as skorch puts a class."""
    settings = adapter_for(model).parameters()
    criterion = settings.get("criterion")
    if not hasattr(type(criterion), "forward"):
        return settings
    names = ("weight", "pos_weight", "log_input")
    own = {f"criterion__{name}": getattr(criterion, name, None) for name in names}
    return own | settings | {"criterion": type(criterion)}


def entry_for(model: Any, table: Mapping[str, T]) -> T | None:
    """By the name of the model's class, or of its nearest base class that the table lists."""
    return next((table[k.__name__] for k in type(model).__mro__ if k.__name__ in table), None)


def _written(value: Any) -> str:
    if isinstance(value, Mapping):
        text = "{" + ", ".join(f"{_written(k)}: {_written(v)}" for k, v in value.items()) + "}"
    elif isinstance(value := value.tolist() if hasattr(value, "tolist") else value, (list, tuple)):
        text = f"[{', '.join(map(_written, value))}]"
    else:
        text = (
            f"{value:.4g}" if isinstance(value, float) else getattr(value, "__name__", repr(value))
        )
    return text if len(text) <= 80 else text[:77] + "..."


def _scorer_key(scoring: Any) -> tuple[Any, str]:
    """Equal for a scorer, its copies and its name. Its `repr` has the sign and the keywords."""
    scorer = get_scorer(scoring)
    return getattr(scorer, "_score_func", scorer), repr(scorer)
