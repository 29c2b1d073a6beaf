"""Choose a layer, scaling, kind and strength in every round, by the Brier loss of inner folds.

Ridge and the difference of means have closed forms, so they screen every layer. The logistic path
then runs on the layers that did best in that round.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from heapq import nsmallest
from itertools import islice
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from biasvar.arrays import Floats
from biasvar.data.dataset import Dataset
from biasvar.engines.run import Engine
from biasvar.plans.folds import Round, Union
from biasvar.probes.folds import CONTROL, TRUE, Folds
from biasvar.probes.layer import RIDGE_STRENGTHS, UNSCALED, Layer, Scales
from biasvar.results.probe import Kind, Scaling

SCALINGS: tuple[Scaling, ...] = ("none", "standard")
LOGISTIC_STRENGTHS = (1e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 1e-1)
FINALISTS = 2  # pairs of a layer and a scaling


@dataclass(frozen=True, eq=False)
class Trial:
    """One probe in one round."""

    layer: int
    scaling: Scaling
    kind: Kind
    strength: float
    calibration: tuple[float, Floats] | None
    """The slope and offsets that turn ridge's scores into logits."""
    inner_loss: float
    logits: NDArray
    """`(classes, test rows)`"""
    right: NDArray[np.bool_]
    """For each training row, whether the probe gets it right."""


_inner_loss = attrgetter("inner_loss")


def best(trials: Iterable[Trial]) -> Trial:
    return min(trials, key=_inner_loss)


class Screen(NamedTuple):
    """What one layer showed."""

    tuned: list[list[list[Trial]]]
    """For each labelling and round, the best closed-form probe of each scaling."""
    unregularized: list[Trial]
    """For each tested round."""


class Search(NamedTuple):
    screens: list[Screen]
    winners: list[list[Trial]]
    """For each labelling and tested round."""
    final: Trial
    """The choice on all rows."""
    path: list[list[Sequence[Trial]]]
    """For each labelling, each probe on the chosen layer and scaling, in each tested round."""


def search(engine: Engine, data: Dataset, folds: Folds) -> Search:
    """The data's X is `(rows, layers, width)`."""
    layers = [(folds, at) for at in range(data.X.shape[1])]
    screens = run_all(engine, "Screening layers", _screen, data, layers)
    finalists = {
        (labelling, i): nsmallest(
            FINALISTS, (t for screen in screens for t in screen.tuned[labelling][i]), _inner_loss
        )
        for labelling, rounds in ((TRUE, folds.rounds), (CONTROL, folds.tested))
        for i in range(len(rounds))
    }
    finals = [
        (folds, trial, labelling, folds.rounds[i])
        for (labelling, i), trials in finalists.items()
        for trial in trials
    ]
    rivals = iter(run_all(engine, "Logistic probes", _best_logistic, data, finals))
    winners: list[list[Trial]] = [[], []]
    for (labelling, _), trials in finalists.items():
        winners[labelling].append(best([*trials, *islice(rivals, len(trials))]))
    final = winners[TRUE][-1]
    path = run_all(engine, "Strengths", _path, data, [(folds, final, i) for i in (TRUE, CONTROL)])
    return Search(screens, [own[: len(folds.tested)] for own in winners], final, path)


def run_all(
    engine: Engine, label: str, step: Callable[..., Any], data: Dataset, calls: Sequence[tuple]
) -> list[Any]:
    """Each `step(data, *call)` on the engine's workers, which begin with the first.

    These are processes, as SciPy's Cholesky solver holds the interpreter's lock.
    """
    engine.progress.expect(len(calls), label)
    results: list[Any] = [None] * len(calls)
    for i, finished in engine.workers.map(step, data, calls, range(len(calls), 0, -1)):
        results[i] = finished.result
        engine.progress.advance()
    return results


def layer_of(data: Dataset, layer: int) -> NDArray:
    """`(rows, width)`, with any test rows last."""
    parts = [X[:, layer] for X in (data.X, data.X_test) if X is not None]
    return np.concatenate(parts, dtype=np.result_type(np.float32, *parts))


def _screen(data: Dataset, folds: Folds, at: int) -> Screen:
    probes = partial(_Probes, Layer(layer_of(data, at), folds), at)
    tuned = [
        [[best(probes(s, labelling).closed_forms(each)) for s in SCALINGS] for each in rounds]
        for labelling, rounds in ((TRUE, folds.rounds), (CONTROL, folds.tested))
    ]
    return Screen(tuned, probes("none", TRUE).unregularized())


def _best_logistic(data: Dataset, folds: Folds, like: Trial, labelling: int, each: Round) -> Trial:
    probes = _Probes(Layer(layer_of(data, like.layer), folds), like.layer, like.scaling, labelling)
    return best(probes.logistics(each, inner=True))


def _path(data: Dataset, folds: Folds, like: Trial, labelling: int) -> list[Sequence[Trial]]:
    probes = _Probes(Layer(layer_of(data, like.layer), folds), like.layer, like.scaling, labelling)
    rounds = [[*probes.logistics(r, inner=False), *probes.closed_forms(r)] for r in folds.tested]
    return list(zip(*rounds, strict=True))


class _Probes:
    """The trials of one layer and scaling, on the true labels or on the control's."""

    def __init__(self, layer: Layer, at: int, scaling: Scaling, labelling: int) -> None:
        self.layer, self.at, self.scaling, self.labelling = layer, at, scaling, labelling
        self.folds, self.labels = layer.folds, layer.folds.labels[labelling]

    def closed_forms(self, each: Round) -> Iterator[Trial]:
        def ridge(scaled_on: Union, trained_on: Union) -> NDArray:
            return self.layer.ridge(self._scales(scaled_on), trained_on)[self.labelling]

        tested = len(each.test) > 0
        # The final round's inner fits are the other rounds' own, which are known already.
        inner = [ridge(each.folds if tested else rest, rest) for _, rest in each.inner()]
        own = ridge(each.folds, each.folds) if tested else inner[0]
        scores, y, shares = self._held_out(each, inner)
        slopes, offsets = calibrate(scores, y, shares)
        losses = _brier(slopes[:, None, None] * scores + offsets[..., None], y, shares)
        logits = slopes[:, None, None] * own + offsets[..., None]
        for i, strength in enumerate(RIDGE_STRENGTHS):
            kind: Kind = "ridge" if strength < np.inf else "mean_difference"
            yield self._trial(each, kind, strength, logits[i], losses[i], (slopes[i], offsets[i]))

    def logistics(self, each: Round, *, inner: bool) -> Iterator[Trial]:
        """Without the `inner` fits they can be tested, but not chosen among."""
        sets = [each.folds, *(rest for _, rest in each.inner() if inner)]
        scales = self._scales(each.folds)
        own, *others = self.layer.logistic(scales, self.labels, sets, LOGISTIC_STRENGTHS)
        losses = _brier(*self._held_out(each, others)) if inner else np.full(len(own), np.nan)
        for strength, logits, loss in zip(LOGISTIC_STRENGTHS, own, losses, strict=True):
            yield self._trial(each, "logistic", strength, logits, loss)

    def unregularized(self) -> list[Trial]:
        """For each tested round."""
        rounds = self.folds.tested
        fits = self.layer.logistic(UNSCALED, self.labels, [each.folds for each in rounds], [0.0])
        return [
            self._trial(r, "logistic", 0.0, own[0]) for r, own in zip(rounds, fits, strict=True)
        ]

    def _scales(self, folds: Union) -> Scales:
        return UNSCALED if self.scaling == "none" else Scales(self.scaling, folds)

    def _held_out(self, each: Round, inner: Sequence[NDArray]) -> tuple[NDArray, NDArray, Floats]:
        """The scores of each fold by the fit that left it out, with their labels and shares."""
        held = [self.layer.rows((fold,)) for fold in each.folds]
        rows = np.concatenate(held)
        scores = [fit.take(own, axis=-1) for fit, own in zip(inner, held, strict=True)]
        shares = self.folds.weights[rows] / self.folds.weights[rows].sum()
        return np.concatenate(scores, axis=-1, dtype=float), self.labels[rows], shares

    def _trial(
        self,
        each: Round,
        kind: Kind,
        strength: float,
        logits: NDArray,
        loss: float = np.nan,
        calibration: tuple[float, Floats] | None = None,
    ) -> Trial:
        """From the `(classes, rows)` logits of the fit on all of the round's folds."""
        rows = self.layer.rows(each.folds)
        right = logits[:, rows].argmax(axis=0) == self.labels[rows]
        return Trial(
            self.at, self.scaling, kind, strength, calibration, loss, logits[:, each.test], right
        )


def _brier(logits: NDArray, labels: NDArray, shares: Floats) -> Floats:
    errors = softmax(logits, axis=1) - (np.arange(logits.shape[1])[:, None] == labels)
    return (errors**2).sum(axis=1) @ shares


def calibrate(scores: Floats, labels: NDArray, shares: Floats) -> tuple[Floats, Floats]:
    """Slopes and offsets that turn held-out scores `(probes, classes, rows)` into logits.

    In discriminant analysis the logit of class c is `slope (score - mean in c / 2) + log share`,
    and the slope is that mean over the variance within classes. A probe whose held-out scores point
    the wrong way gets a slope of 0: turning it round would reward a leak between related rows.
    """
    classes = np.arange(scores.shape[1])
    members = (classes[:, None] == labels) * shares
    priors = np.maximum(members.sum(axis=1), 1e-12)
    level = scores @ shares
    scores = scores - level[..., None]
    means = scores @ members.T / priors
    own, total = means[:, classes, classes], scores**2 @ shares
    within = np.maximum(total - means**2 @ priors, 1e-6 * total) @ priors
    slopes = np.maximum(own @ priors, 0) / np.where(within > 0, within, 1)
    return slopes, np.log(priors) - slopes[:, None] * (own / 2 + level)
