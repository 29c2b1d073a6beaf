"""A parameter that sets a model's flexibility, and the steps along it that can change a fit."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.dummy import DummyRegressor
from sklearn.pipeline import make_pipeline

from biasvar.arrays import Rows
from biasvar.data.dataset import Dataset
from biasvar.data.features import some
from biasvar.data.inputs import width
from biasvar.data.learner import Learner
from biasvar.data.libraries import adapter_for
from biasvar.plans.fit import Failure

SAMPLE_ROWS = 1_000  # show how many columns a step gets, and on what scale
DEPTH_PER_BIT = 1.5  # trees are lopsided: one of 2**b leaves is about this many times b deep
ROWS_PER_LEAST = 1.4  # a leaf holds about this many times the fewest rows that it may

Step = tuple[str, dict[str, Any]]
"""A kind of remedy, and the parameters to set."""


class TrainingSet(NamedTuple):
    """One like those that the steps will be fitted on."""

    data: Dataset
    rows: Rows
    features: Callable[[Dataset, Learner, Rows], Any]
    """As `Engine.features`."""


@dataclass(frozen=True)
class Site:
    """An estimator in its place in a model: its parameters, and the rows that reach it."""

    model: Any
    training: TrainingSet | None = None
    before: tuple[Any, ...] = ()
    """The transformers in front of it."""
    share: float = 0.95
    """Of the training set's rows, which a fit of it is sure to get."""
    predicts: bool = True

    def __getitem__(self, name: str) -> Any:
        """A parameter's value under any alias, or `None`."""
        adapter = adapter_for(self.model)
        return adapter.parameters().get(
            adapter.name_in_force(name), getattr(self.model, name, None)
        )

    def number(self, name: str, otherwise: float) -> float:
        """A parameter's value, if that is a number above 0."""
        return float(self[name]) if is_number(self[name]) and self[name] > 0 else otherwise

    def amount(self, amount: Amount) -> float:
        return float(amount(self) if callable(amount) else amount)

    def inside(self, model: Any, **changes: Any) -> Site:
        return replace(self, model=model, **changes)

    @property
    def rows(self) -> float:
        return self.share * len(self.training.rows) if self.training else math.inf

    @cached_property
    def sample(self) -> tuple[Any, Any] | None:
        """Some of its rows as a matrix of numbers, with their targets; `None` if unknown."""
        if self.training is None:
            return None
        data, rows, features = self.training
        rows = some(rows, SAMPLE_ROWS, np.random.default_rng(0))
        X = features(data, Learner(make_pipeline(*self.before, DummyRegressor())), rows)
        return None if isinstance(X, Failure) or X.ndim != 2 else (X, data.targets(rows))

    @property
    def columns(self) -> float:
        if self.training and not self.before and not self.training.data.pairwise:
            return width(self.training.data.X) or math.inf
        return self.sample[0].shape[1] if self.sample else math.inf


Amount = float | Callable[[Site], float]
"""A number, or how to find it at a site."""


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


@dataclass(frozen=True)
class Knob:
    name: str
    stiffer: tuple[float, ...]
    looser: tuple[float, ...]
    """Factors on the value."""
    least: Amount = 0
    most: Amount = math.inf
    """Past these, a value fails, costs too much or acts no differently. Steps start inside them."""
    unset: Amount = math.nan
    """What `None`, a word or a negative number stands for. By default those are left alone."""
    starts: tuple[Amount, ...] = ()
    """For a penalty so weak that no factor brings it to the first of these: the values to try."""
    whole: bool = False
    when: Callable[[Site], Any] = lambda site: True
    looser_kind: str = "add_capacity"
    stiffer_kind: str = "regularize"

    def __call__(self, site: Site) -> Iterator[Step]:
        if self.when(site):
            name = adapter_for(site.model).name_in_force(self.name)
            yield from ((kind, {name: new}) for new, kind in self._values(site).items())

    def _values(self, site: Site) -> dict[float, str]:
        given = site[self.name]
        if is_number(given) and (given > 0 or (given == 0 and self.starts)):
            value = float(given)
        elif given is None or isinstance(given, str) or is_number(given):
            value = site.amount(self.unset)
        else:  # a value for each column or output
            return {}
        least, most = site.amount(self.least), site.amount(self.most)
        if self.whole:
            least, most = math.ceil(max(least, 1)), most if math.isinf(most) else math.floor(most)
        if math.isnan(value) or not least <= most:
            return {}

        def settable(new: float) -> float:
            new = min(max(new, least), most)
            return round(new) if self.whole else float(f"{new:.2g}")

        value = min(max(value, least), most)
        starts = [site.amount(start) for start in self.starts]
        if starts and (value * self.stiffer[-1] - starts[0]) * (1 - self.stiffer[-1]) > 0:
            steps = [(start, self.stiffer_kind) for start in starts]
        else:
            steps = [(value * factor, self.stiffer_kind) for factor in self.stiffer]
            steps += [(value * factor, self.looser_kind) for factor in self.looser]
        kinds = {settable(new): kind for new, kind in steps if 0 < new < math.inf}
        unchanged = (given, settable(value)) if math.isfinite(value) else ()
        return {new: kind for new, kind in kinds.items() if new not in unchanged}


@dataclass(frozen=True)
class TreeLimits:
    """On a tree's depth, its leaves, and a leaf's rows. Each acts only where the others let it."""

    depth: Knob
    leaves: Knob
    leaf: Knob
    slack: float = 1
    """How many times smaller than the mean leaf the limit on its rows is still worth a step."""

    def __call__(self, site: Site) -> Iterator[Step]:
        # The most leaves that each limit allows.
        by_depth = 2 ** np.fmin(site.number(self.depth.name, site.amount(self.depth.unset)), 60)
        by_leaves = site.number(self.leaves.name, math.inf)
        fewest = site.number(self.leaf.name, 1)
        whole = 1 if fewest < 1 else site.rows  # the limit may be a share of the rows
        by_rows = whole / fewest / ROWS_PER_LEAST

        least = 0.0
        if math.isfinite(whole):
            mean_leaf = whole / ROWS_PER_LEAST / min(by_depth, by_leaves)
            least = max(mean_leaf, site.number("min_samples_split", 0) * (fewest >= 1)) / self.slack
        yield from replace(self.leaf, least=least, most=whole / 3, whole=fewest >= 1)(site)
        deepest = DEPTH_PER_BIT * math.log2(max(min(by_leaves, by_rows), 2))
        yield from replace(self.depth, most=min(deepest, site.amount(self.depth.most)))(site)
        yield from replace(self.leaves, most=min(by_depth, by_rows))(site)
