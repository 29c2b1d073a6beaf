"""Choose a layer, scaling, kind and strength in every round, by the Brier loss of inner folds.

Ridge and the difference of means have closed forms, so they screen every layer. The logistic path
then runs on the layers that did best in that round.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from biasvar.arrays import Floats
from biasvar.data.dataset import Dataset
from biasvar.probes.folds import Folds, Round, Union
from biasvar.probes.layer import RIDGE_STRENGTHS, UNSCALED, Layer, View
from biasvar.probes.tasks import Tasks
from biasvar.results.probe import Kind, Scaling

SCALINGS: tuple[Scaling, ...] = ("none", "standard")
LOGISTIC_STRENGTHS = (1e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 1e-1)
FINALISTS = 2  # pairs of a layer and a scaling
TRUE, CONTROL = 0, 1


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


def best(trials: Sequence[Trial]) -> Trial:
    return min(trials, key=lambda trial: trial.inner_loss)


@dataclass(frozen=True)
class Screen:
    """What one layer showed."""

    tuned: list[list[list[Trial]]]
    """For each labelling and round, the best closed-form probe of each scaling."""
    unregularized: list[Trial]
    """For each tested round."""


@dataclass(frozen=True)
class Search:
    screens: list[Screen]
    winners: list[list[Trial]]
    """For each labelling and round."""
    path: list[list[Sequence[Trial]]]
    """For each labelling, each probe on the chosen layer and scaling, in each tested round."""


def search(folds: Folds, tasks: Tasks) -> Search:
    layers = range(tasks.data.X.shape[1])
    screens = tasks.run("Screening layers", [partial(_screen, folds, at) for at in layers])
    finalists = {
        (labelling, at): sorted(
            (trial for screen in screens for trial in screen.tuned[labelling][at]),
            key=lambda trial: trial.inner_loss,
        )[:FINALISTS]
        for labelling, at in product((TRUE, CONTROL), range(len(folds.rounds)))
        if labelling == TRUE or len(folds.rounds[at].test)
    }
    finals = [
        partial(_best_logistic, folds, trial.layer, trial.scaling, *key)
        for key, trials in finalists.items()
        for trial in trials
    ]
    rivals = iter(tasks.run("Logistic probes", finals))
    winners: list[list[Trial]] = [[], []]
    for (labelling, _), trials in finalists.items():
        winners[labelling].append(best([*trials, *(next(rivals) for _ in trials)]))
    final = winners[TRUE][-1]
    paths = [partial(_path, folds, final.layer, final.scaling, i) for i in (TRUE, CONTROL)]
    return Search(screens, winners, tasks.run("Strengths", paths))


def layer_of(data: Dataset, layer: int) -> NDArray:
    """`(rows, width)`, with any test rows last."""
    parts = [X[:, layer] for X in (data.X, data.X_test) if X is not None]
    return np.concatenate(parts, dtype=np.result_type(np.float32, *parts))


def _screen(folds: Folds, at: int, data: Dataset) -> Screen:
    layer = Layer(layer_of(data, at), folds)
    tuned = [
        [
            [best(list(_closed_forms(layer, at, scaling, labelling, each))) for scaling in SCALINGS]
            for each in folds.rounds
        ]
        for labelling in (TRUE, CONTROL)
    ]
    labels = folds.labels[TRUE]
    logits = layer.logistic(UNSCALED, labels, [each.folds for each in folds.tested], [0.0])
    free = [
        Trial(at, "none", "logistic", 0.0, None, np.nan, *_tested(folds, labels, each, own)[0])
        for each, own in zip(folds.tested, logits, strict=True)
    ]
    return Screen(tuned, free)


def _best_logistic(
    folds: Folds, at: int, scaling: Scaling, labelling: int, round_: int, data: Dataset
) -> Trial:
    layer = Layer(layer_of(data, at), folds)
    return best(list(_logistics(layer, at, scaling, labelling, folds.rounds[round_], inner=True)))


def _path(
    folds: Folds, at: int, scaling: Scaling, labelling: int, data: Dataset
) -> list[Sequence[Trial]]:
    layer = Layer(layer_of(data, at), folds)
    rounds = [
        [
            *_logistics(layer, at, scaling, labelling, each, inner=False),
            *_closed_forms(layer, at, scaling, labelling, each),
        ]
        for each in folds.tested
    ]
    return list(zip(*rounds, strict=True))


def _view(scaling: Scaling, folds: Union) -> View:
    return UNSCALED if scaling == "none" else View(scaling, folds)


def _closed_forms(
    layer: Layer, at: int, scaling: Scaling, labelling: int, each: Round
) -> Iterator[Trial]:
    folds, labels = layer.folds, layer.folds.labels[labelling]
    # The final round's inner fits are then the other rounds' own, which are known already.
    inner = [
        layer.ridge(_view(scaling, each.folds if len(each.test) else rest), rest)[labelling]
        for _, rest in each.inner()
    ]
    scores, y, shares = _held_out(folds, labels, each, inner)
    slopes, offsets = calibrate(scores, y, shares)
    losses = _brier(slopes[:, None, None] * scores + offsets[..., None], y, shares)
    own = (
        layer.ridge(_view(scaling, each.folds), each.folds)[labelling]
        if len(each.test)
        else inner[0]
    )
    outcomes = _tested(folds, labels, each, slopes[:, None, None] * own + offsets[..., None])
    for i, strength in enumerate(RIDGE_STRENGTHS):
        kind: Kind = "ridge" if strength < np.inf else "mean_difference"
        yield Trial(at, scaling, kind, strength, (slopes[i], offsets[i]), losses[i], *outcomes[i])


def _logistics(
    layer: Layer, at: int, scaling: Scaling, labelling: int, each: Round, *, inner: bool
) -> Iterator[Trial]:
    folds, labels = layer.folds, layer.folds.labels[labelling]
    sets = [each.folds, *(rest for _, rest in each.inner() if inner)]
    own, *others = layer.logistic(_view(scaling, each.folds), labels, sets, LOGISTIC_STRENGTHS)
    losses = _brier(*_held_out(folds, labels, each, others)) if inner else np.full(len(own), np.nan)
    outcomes = _tested(folds, labels, each, own)
    for i, strength in enumerate(LOGISTIC_STRENGTHS):
        yield Trial(at, scaling, "logistic", strength, None, losses[i], *outcomes[i])


def _held_out(
    folds: Folds, labels: NDArray, each: Round, inner: Sequence[NDArray]
) -> tuple[NDArray, NDArray, Floats]:
    """The scores of each fold by the fit that left it out, with their labels and shares."""
    held = [folds.rows((fold,)) for fold in each.folds]
    rows = np.concatenate(held)
    scores = [fit.take(own, axis=-1) for fit, own in zip(inner, held, strict=True)]
    shares = folds.weights[rows] / folds.weights[rows].sum()
    return np.concatenate(scores, axis=-1, dtype=float), labels[rows], shares


def _tested(
    folds: Folds, labels: NDArray, each: Round, logits: NDArray
) -> list[tuple[NDArray, NDArray]]:
    """From `(strengths, classes, rows)`: each strength's `Trial.logits` and `Trial.right`."""
    rows = folds.rows(each.folds)
    return [(own[:, each.test], own[:, rows].argmax(axis=0) == labels[rows]) for own in logits]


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
