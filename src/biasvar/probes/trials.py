"""The probes of one layer and scaling: each one's loss on inner folds, and its test outputs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Floats
from biasvar.plans.folds import Round, Union
from biasvar.probes.layer import UNSCALED, Layer, Scales
from biasvar.probes.measures import Classes
from biasvar.results.probe import Kind, Scaling

Calibration = tuple[float, Floats]
"""The slope and offsets that turn ridge's scores into logits."""


@dataclass(frozen=True, eq=False)
class Trial:
    """One probe in one round."""

    layer: int
    scaling: Scaling
    kind: Kind
    strength: float
    calibration: Calibration | None
    inner_loss: float
    outputs: NDArray
    """`(outputs, test rows)`"""
    marks: NDArray
    """Each training row's part in the score."""


class _Fit(NamedTuple):
    kind: Kind
    strength: float
    outputs: NDArray
    """`(outputs, rows)`, of the fit on all of the round's folds."""
    inner_loss: float = np.nan
    calibration: Calibration | None = None


def best(trials: Iterable[Trial]) -> Trial:
    return min(trials, key=lambda trial: trial.inner_loss)


class Probes:
    """On the true labels or on the control's."""

    def __init__(self, layer: Layer, at: int, scaling: Scaling, labelling: int) -> None:
        self.layer, self.at, self.scaling, self.labelling = layer, at, scaling, labelling
        self.folds, self.measure = layer.folds, layer.folds.measure
        self.labels = layer.folds.labels[labelling]

    def best_closed_forms(
        self, rounds: Sequence[Round], strengths: Sequence[float] = ()
    ) -> list[Trial]:
        """For each round."""
        trials, strengths = [], strengths or self.measure.strengths
        for each in rounds:
            if len(each.test):
                sets = [each.folds, *each.inner()]
                own, *inner = self._ridge(each.folds, sets, strengths)
            else:  # its inner fits are the other rounds' own, which are known already
                inner = [self._ridge(rest, [rest], strengths)[0] for rest in each.inner()]
                own = inner[0]
            fits = self._closed_forms(each, own, inner, strengths)
            trials.append(self._trial(each, min(fits, key=lambda fit: fit.inner_loss)))
        return trials

    def logistics(self, each: Round, strengths: Sequence[float]) -> Iterator[Trial]:
        sets = [each.folds, *each.inner()]
        own, *inner = self.layer.logistic(self._scales(each.folds), self.labels, sets, strengths)
        losses = self.measure.inner_loss(*self._held_out(each, inner))
        for strength, logits, loss in zip(strengths, own, losses, strict=True):
            yield self._trial(each, _Fit("logistic", strength, logits, loss))

    def path(self, rounds: Sequence[Round], logistic: Sequence[float]) -> Iterator[list[Trial]]:
        """Every probe in each of those rounds, which share one scaling."""
        scaled_on = tuple(sorted({fold for each in rounds for fold in each.folds}))
        outer, strengths = [each.folds for each in rounds], self.measure.strengths
        sets = list(dict.fromkeys([*outer, *(rest for each in rounds for rest in each.inner())]))
        ridge = dict(zip(sets, self._ridge(scaled_on, sets, strengths), strict=True))
        scales = self._scales(scaled_on)
        logits = (
            self.layer.logistic(scales, self.labels, outer, logistic) if logistic else np.empty(0)
        )
        for i, each in enumerate(rounds):
            fits = [_Fit("logistic", s, logits[i][j]) for j, s in enumerate(logistic)]
            inner = [ridge[rest] for rest in each.inner()]
            fits += self._closed_forms(each, ridge[each.folds], inner, strengths)
            yield [self._trial(each, fit) for fit in fits]

    def unregularized(self) -> list[Trial]:
        """For each tested round."""
        rounds, sets = self.folds.tested, [each.folds for each in self.folds.tested]
        if isinstance(self.measure, Classes):
            logits = self.layer.logistic(UNSCALED, self.labels, sets, [0.0])
            fits = [_Fit("logistic", 0.0, own[0]) for own in logits]
        else:
            fits = [_Fit("ridge", 0.0, self.layer.least_squares(self.labels, s)) for s in sets]
        return list(map(self._trial, rounds, fits))

    def _ridge(
        self, scaled_on: Union, sets: Sequence[Union], strengths: Sequence[float]
    ) -> list[NDArray]:
        fits = self.layer.ridge(self._scales(scaled_on), self.labelling, sets, strengths)
        if isinstance(self.measure, Classes):
            return fits
        means = (self.folds.shares(rows) @ self.labels[rows] for rows in map(self.layer.rows, sets))
        return [fit + mean for fit, mean in zip(fits, means, strict=True)]

    def _closed_forms(
        self, each: Round, own: NDArray, inner: Sequence[NDArray], strengths: Sequence[float]
    ) -> Iterator[_Fit]:
        scores, y, shares = self._held_out(each, inner)
        calibrations: Sequence[Calibration | None] = [None] * len(strengths)
        if isinstance(self.measure, Classes):
            slopes, offsets = calibrate(scores, y, shares)
            scores, own = (slopes[:, None, None] * s + offsets[..., None] for s in (scores, own))
            calibrations = list(zip(slopes, offsets, strict=True))
        losses = self.measure.inner_loss(scores, y, shares)
        for i, strength in enumerate(strengths):
            kind: Kind = "ridge" if strength < np.inf else "mean_difference"
            yield _Fit(kind, strength, own[i], losses[i], calibrations[i])

    def _scales(self, folds: Union) -> Scales:
        return UNSCALED if self.scaling == "none" else Scales(self.scaling, folds)

    def _held_out(self, each: Round, inner: Sequence[NDArray]) -> tuple[NDArray, NDArray, Floats]:
        """The scores of each part by the fit that left it out, with their labels and shares."""
        held = [self.layer.rows(part) for part in each.parts]
        rows = np.concatenate(held)
        scores = [fit.take(own, axis=-1) for fit, own in zip(inner, held, strict=True)]
        joined = np.concatenate(scores, axis=-1, dtype=float)
        return joined, self.labels[rows], self.folds.shares(rows)

    def _trial(self, each: Round, fit: _Fit) -> Trial:
        rows = self.layer.rows(each.folds)
        return Trial(
            self.at,
            self.scaling,
            fit.kind,
            fit.strength,
            fit.calibration,
            fit.inner_loss,
            fit.outputs[:, each.test],
            self.measure.marks(fit.outputs[:, rows], self.labels[rows]),
        )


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
