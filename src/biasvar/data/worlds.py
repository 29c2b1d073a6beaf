"""Worlds: populations whose truth is known, so that bias and noise can be told apart."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import special

from biasvar.arrays import Floats
from biasvar.data.inputs import count, take
from biasvar.errors import BiasvarError

__all__ = ["WORLDS", "World", "blobs", "circle", "friedman", "linear", "logistic", "sine_trend"]


# Slices of a standard normal, finer in the tails for the sake of far quantiles, and their means.
_TAIL = 2 ** -np.arange(4.5, 14, 0.5)
_EDGES = np.unique(np.concatenate([np.linspace(0, 1, 65), _TAIL, 1 - _TAIL]))
_CHANCES = np.diff(_EDGES)
_SLICES = -np.diff(np.exp(-(special.ndtri(_EDGES) ** 2) / 2)) / np.sqrt(2 * np.pi) / _CHANCES


@dataclass(frozen=True, eq=False)
class World:
    """A population with a known truth.

    Args:
        f: Maps inputs to the true values, `(rows,)` or `(rows, outputs)`. With
            `noise="classes"`, to the class probabilities, or to that of the second of two classes.
        x: Fixed inputs, or a function `x(n, rng)` that draws `n` of them.
        noise: The standard deviation of Gaussian noise, or a function of the inputs that gives it;
            `"classes"` to draw labels; `"counts"` to draw Poisson counts with mean `f`.
        n: The rows in a training set, where a study doesn't say. A fixed `x` has its own.
        name: How reports refer to it.
    """

    f: Callable[[Any], Any]
    x: Any
    noise: float | Callable[[Any], Any] | Literal["classes", "counts"]
    n: int = 200
    name: str = "world"

    def __post_init__(self) -> None:
        if not callable(self.f):
            raise BiasvarError("A world's f must be a function from inputs to true values.")
        named = isinstance(self.noise, str)
        if not (callable(self.noise) or self.noise in ("classes", "counts") or not named):
            raise BiasvarError(f"noise is {self.noise!r}. Give a number, 'classes' or 'counts'.")
        if self.fixed and not hasattr(self.x, "shape"):
            object.__setattr__(self, "x", np.asarray(self.x))

    def __repr__(self) -> str:
        return self.name

    @property
    def fixed(self) -> bool:
        return not callable(self.x)

    @property
    def has_classes(self) -> bool:
        return isinstance(self.noise, str) and self.noise == "classes"

    def inputs(self, n: int, rng: np.random.Generator) -> Any:
        """`n` new inputs, or `n` of the fixed ones."""
        if not self.fixed:
            X = self.x(n, rng)
            if count(X) != n:
                raise BiasvarError(f"The world's x gave {count(X)} rows when asked for {n}.")
            return X if hasattr(X, "shape") else np.asarray(X)
        if n > count(self.x):
            raise BiasvarError(
                f"n is {n}, but the world has {count(self.x)} fixed inputs. Give a smaller n, or "
                "make x a function that draws inputs."
            )
        return take(self.x, np.sort(rng.choice(count(self.x), n, replace=False)))

    def truth(self, X: Any) -> Floats:
        """`(rows, outputs)`: true values or class probabilities."""
        values = np.asarray(self.f(X), dtype=float)
        if values.shape[:1] != (count(X),) or not np.isfinite(values).all():
            raise BiasvarError(
                f"The world's f gave shape {values.shape} for {count(X)} rows, or a value that is "
                "not finite. It must give a finite value for each row."
            )
        values = values.reshape(len(values), -1)
        if self.has_classes and values.shape[1] == 1:
            values = np.hstack([1 - values, values])
        unnormalized = self.has_classes and not np.allclose(values.sum(axis=1), 1)
        if unnormalized or (isinstance(self.noise, str) and (values < 0).any()):
            raise BiasvarError(
                "The world's f must give probabilities, or mean counts of 0 or more."
            )
        return values

    def _sd(self, X: Any) -> Floats:
        sd = np.asarray(self.noise(X) if callable(self.noise) else self.noise, dtype=float)
        if not (sd >= 0).all():
            raise BiasvarError("A world's noise is a standard deviation: give 0 or more.")
        return sd.reshape(len(sd), -1) if sd.ndim else sd

    def labels(self, X: Any, rng: np.random.Generator) -> NDArray:
        """Noisy targets for X: `(rows,)`, or `(rows, outputs)` for several."""
        truth = self.truth(X)
        if self.has_classes:
            return (rng.random((len(truth), 1)) > truth.cumsum(axis=1)[:, :-1]).sum(axis=1)
        if isinstance(self.noise, str):
            y = rng.poisson(truth).astype(float)
        else:
            y = truth + self._sd(X) * rng.standard_normal(truth.shape)
        return y[:, 0] if y.shape[1] == 1 else y

    def sample(self, n: int, rng: np.random.Generator | int | None = None) -> tuple[Any, NDArray]:
        """One training set, `(X, y)`."""
        rng = np.random.default_rng(rng)
        X = self.inputs(n, rng)
        return as_columns(X), self.labels(X, rng)

    def outcomes(self, X: Any, *, quadratic: bool) -> list[tuple[Any, Floats]]:
        """The targets that X can have, `(rows, outputs)`, each with its probability.

        For a `quadratic` loss, two points stand exactly for Gaussian noise.
        """
        truth = self.truth(X)
        if self.has_classes:
            one_hot = np.eye(truth.shape[1])
            return [
                (p, np.broadcast_to(y, truth.shape)) for p, y in zip(truth.T, one_hot, strict=True)
            ]
        if not isinstance(self.noise, str):
            points = ((0.5, -1), (0.5, 1)) if quadratic else zip(_CHANCES, _SLICES, strict=True)
            sd = self._sd(X)
            return [(chance, truth + sd * z) for chance, z in points]
        if truth.shape[1] > 1:
            raise BiasvarError("A world of counts has one output. Make f give one value a row.")
        reach = 7 * np.sqrt(truth) + 7  # all but about 1e-10 of the probability
        counts = (np.floor(np.maximum(truth - reach, 0)) + k for k in range(int(2 * reach.max())))
        logs = ((special.xlogy(y, truth) - truth - special.gammaln(y + 1), y) for y in counts)
        return [(np.exp(log[:, 0]), y) for log, y in logs]


def as_columns(X: Any) -> Any:
    """A flat array of inputs as the one column that models expect."""
    return X[:, None] if isinstance(X, np.ndarray) and X.ndim == 1 else X


def _check_inputs(d: int, least: int) -> None:
    if d < least:
        raise BiasvarError(f"d is {d}, too few inputs for this world. Give {least} or more.")


def _normal(d: int) -> Callable[[int, np.random.Generator], Floats]:
    return lambda n, rng: rng.standard_normal((n, d))


def sine_trend(*, fixed: bool = True) -> World:
    """x + 20 sin(x / 5) with noise of sd 20, at x = 1..50, or at x drawn from that range."""
    x = np.arange(1.0, 51)[:, None]
    world = World(lambda X: X[:, 0] + 20 * np.sin(X[:, 0] / 5), x, 20.0, name="worlds.sine_trend()")
    drawn = {
        "x": lambda n, rng: rng.uniform(1, 50, (n, 1)),
        "name": "worlds.sine_trend(fixed=False)",
    }
    return world if fixed else replace(world, **drawn)  # type: ignore[arg-type]


def friedman(d: int = 10, noise: float = 1.0) -> World:
    """Friedman's first function of five inputs, among `d` that are uniform on [0, 1]."""
    _check_inputs(d, 5)

    def f(X: Floats) -> Floats:
        a, b, c, e, g = X[:, :5].T
        return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * e + 5 * g

    return World(
        f, lambda n, rng: rng.random((n, d)), noise, name=f"worlds.friedman({d=}, {noise=})"
    )


def linear(d: int = 100, noise: float = 1.0) -> World:
    """A linear signal of variance 4, spread evenly over `d` normal inputs."""
    _check_inputs(d, 1)
    return World(
        lambda X: X.sum(axis=1) * 2 / np.sqrt(d),
        _normal(d),
        noise,
        name=f"worlds.linear({d=}, {noise=})",
    )


def logistic(d: int = 6) -> World:
    """Two classes whose log-odds are linear in two of `d` inputs, plus a product of two more."""
    _check_inputs(d, 4)

    def f(X: Floats) -> Floats:
        return special.expit(2 * X[:, 0] + X[:, 1] - X[:, 2] * X[:, 3])

    return World(f, _normal(d), "classes", name=f"worlds.logistic({d=})")


def circle(flips: float = 0.1) -> World:
    """Two classes inside and outside a circle, with that share of the labels flipped."""

    def f(X: Floats) -> Floats:
        return np.where((X**2).sum(axis=1) < 2 * np.log(2), 1 - flips, flips)

    return World(f, _normal(2), "classes", name=f"worlds.circle({flips=})")


def blobs(classes: int = 4, d: int = 8, distance: float = 2.0) -> World:
    """Overlapping normal clouds, each moved by `distance` along an axis of its own."""
    _check_inputs(d, classes)

    def x(n: int, rng: np.random.Generator) -> Floats:
        return rng.standard_normal((n, d)) + distance * np.eye(d)[rng.integers(classes, size=n)]

    return World(
        lambda X: special.softmax(distance * X[:, :classes], 1),
        x,
        "classes",
        name=f"worlds.blobs({classes=}, {d=}, {distance=})",
    )


WORLDS: dict[str, Callable[..., World]] = {
    make.__name__: make for make in (sine_trend, friedman, linear, logistic, circle, blobs)
}
