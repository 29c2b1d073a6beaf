"""A metric of many rows at once, such as an AUC, as a loss: its shortfall from a perfect score.

A metric is a black box. All that is known of one comes from trying it on made-up predictions.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from biasvar.arrays import Floats, Rows
from biasvar.errors import BiasvarError
from biasvar.stats.losses import Loss
from biasvar.stats.scoring import Piece, Targets

Score = Callable[[Floats, Targets, Floats], Floats]
"""From predictions `(rows, outputs)`, their targets and `(k, rows)` weights: k scores, of which
higher is better. A row of weight 0 is left out, and a score that is undefined is NaN."""

BLOCKS = 20  # the jackknife leaves out each in turn; its margins are 7% above the normal's
POOLED_ROWS = 20_000  # it sees several layers of predictions at once, up to that many
MOST_LAYERS = 6
COMPARED = 1_000  # rows of each fit, to see whether they share a scale
# Fits' scores have scales of their own if they differ by so many standard errors, and their levels
# hold this share of the variance, or one's variance is only this share of another's.
APART, UNLIKE = 4.0, 0.1
FEW_GROUPS, FEW_SCORES = 100, 8


class Layer(NamedTuple):
    rows: Rows
    predictions: Floats
    shortfall: float = np.nan
    fits: Rows | None = None
    """Each row's, where it may be ranked only among the rows of its own fit."""


def true_targets(targets: Targets) -> Floats:
    return targets.y


def beaten(name: str) -> BiasvarError:
    return BiasvarError(
        f"scoring={name} rates some predictions above y itself, so its perfect score is unknown, "
        "and there is no shortfall to split. Choose a metric that is best at y, or a sum or a mean "
        "of what each row's label earns. Check other aims, such as parity, apart from it."
    )


@dataclass(frozen=True, eq=False)
class Metric:
    score: Score
    perfect: float
    """The score of perfect predictions on the study's rows."""
    perfect_varies: bool = False
    """Whether that depends on the rows, as a profit does."""
    most: float = np.inf
    is_ordinal: bool = False
    """Whether it ignores the level and the scale of the predictions, as an AUC does."""
    is_per_row: bool = False
    """Whether the score is a total, which is divided by the rows' weight."""
    ideal: Callable[[Targets], Floats] = true_targets
    """The perfect predictions. They are not y where, say, a small fraud isn't worth the fee."""
    name: str = ""

    def scores(self, predictions: Floats, targets: Targets, weights: Floats) -> Floats:
        scores = self.score(predictions, targets, weights)
        return scores / np.maximum(weights.sum(axis=1), 1e-300) if self.is_per_row else scores

    def shortfalls(
        self, predictions: Floats, targets: Targets, weights: Floats, fits: Rows | None = None
    ) -> Floats:
        """With `fits`, or the targets' own folds, it is the mean of those that each has alone."""
        if (apart := fits if targets.folds is None else targets.folds) is None:
            best: Floats | float = self.perfect
            if self.perfect_varies:
                best = self.scores(self.ideal(targets), targets, weights)
            return best - self.scores(predictions, targets, weights)
        whole, masks = replace(targets, folds=None), [apart == k for k in np.unique(apart)]
        each = np.array(
            [self.shortfalls(predictions[m], whole.at(m), weights[:, m]) for m in masks]
        )
        if targets.folds is not None:
            return each.mean(axis=0)
        counted = np.array([weights[:, m].sum(axis=1) for m in masks]) * np.isfinite(each)
        if (counted.sum(axis=0) < weights.sum(axis=1) / 2).all():  # few fits have both classes
            return self.shortfalls(predictions, whole, weights)
        with np.errstate(invalid="ignore"):
            return (np.nan_to_num(each) * counted).sum(axis=0) / counted.sum(axis=0)

    def shortfall(self, predictions: Floats, targets: Targets, fits: Rows | None = None) -> float:
        weights = targets.weights[None]
        if (shortfall := float(self.shortfalls(predictions, targets, weights, fits)[0])) < 0:
            own, best = (
                self.scores(p, targets, weights) for p in (predictions, self.ideal(targets))
            )
            if own > best and not np.isclose(own, best, rtol=1e-6, atol=1e-9):
                raise beaten(self.name)
        return shortfall

    def layers(self, pieces: Sequence[Piece], targets: Targets) -> list[Layer]:
        """Fits' predictions dealt into layers that hold each row once.

        A metric of one fit's few held-out rows would be biased by how few they are. A layer has
        about all the rows, whatever the size of its fits.
        """
        if not (pieces := [piece for piece in pieces if len(piece[0])]):
            return []
        depth, depths = np.zeros(len(targets.y), dtype=np.intp), []
        for rows, _ in pieces:
            depths.append(depth[rows])
            depth[rows] += 1
        all_rows, predictions = (np.concatenate(each) for each in zip(*pieces, strict=True))
        sizes = np.bincount(at := np.concatenate(depths))
        wide = np.flatnonzero(2 * sizes > sizes[0])
        chosen = wide[np.linspace(0, len(wide) - 1, min(len(wide), MOST_LAYERS)).astype(int)]
        is_mixed = self.is_ordinal and any(len(rows) < sizes[0] for rows, _ in pieces)
        fits = np.repeat(np.arange(len(pieces)), [len(rows) for rows, _ in pieces])
        is_apart = is_mixed and not share_a_scale(pieces, targets.clusters)
        layers = []
        for k in chosen:
            rows, own, apart = (
                all_rows[at == k],
                predictions[at == k],
                fits[at == k] + k * len(fits),
            )
            value = self.shortfall(own, targets.at(rows), apart if is_apart else None)
            layers.append(Layer(rows, own, value, apart if is_apart else None))
        return [layer for layer in layers if np.isfinite(layer.shortfall)]

    def pulls(self, layers: Sequence[Layer], targets: Targets) -> Floats:
        """For each cluster: the jackknife's pseudo-value, less the shortfall of all the rows.

        For a mean over rows, that is the cluster's own mean less that of all.
        """
        layers = layers[: max(POOLED_ROWS // len(layers[0].rows), 1)]
        rows, predictions, _, each = zip(*layers, strict=True)
        fits = None if each[0] is None else np.concatenate(each)
        pooled, pulls = targets.at(np.concatenate(rows)), np.zeros(targets.clusters.max() + 1)
        shares = np.bincount(pooled.clusters, pooled.weights) / pooled.weights.sum()
        blocks = np.flatnonzero((shares > 0) & (shares < 1 - 1e-9))
        weights = pooled.weights * (pooled.clusters != np.append(-1, blocks)[:, None])
        whole, *without = self.shortfalls(np.concatenate(predictions), pooled, weights, fits)
        pulls[blocks] = np.nan_to_num((whole - np.array(without)) * (1 / shares[blocks] - 1))
        return pulls


def in_blocks(targets: Targets) -> Targets:
    """With its clusters dealt at random into blocks, for the jackknife."""
    clusters = np.unique(targets.clusters, return_inverse=True)[1]
    blocks = np.random.default_rng(0).permutation(clusters.max() + 1) % BLOCKS
    return replace(targets, clusters=blocks[clusters])


def share_a_scale(pieces: Sequence[Piece], clusters: Rows) -> bool:
    """Whether rows may be ranked against those that another fit predicted.

    With few groups they may not: a fit's level falls as that of the groups it left out rises.
    """
    if (groups := len(np.unique(clusters))) < min(FEW_GROUPS, len(clusters) / 2):
        return False
    some = [own[:: len(own) // COMPARED + 1, -1] for _, own in pieces]
    pooled, sizes = np.concatenate(some), np.array([len(own) for own in some])
    if (steps := max(len(np.unique(own)) for own in some)) <= FEW_SCORES:
        return len(np.unique(pooled)) == steps  # together they would rank finer than any one does
    levels, spreads = (np.array([f(own) for own in some]) for f in (np.mean, np.std))
    if levels.var() < UNLIKE * pooled.var() and spreads.min() ** 2 > UNLIKE * spreads.max() ** 2:
        return True
    ranks = rankdata(pooled) / (len(pooled) + 1)
    traits = np.column_stack([ranks, np.abs(ranks - 0.5)])
    each = np.split(traits - traits.mean(axis=0), sizes.cumsum()[:-1])
    offsets = (
        np.abs([one.mean(axis=0) for one in each]) * np.sqrt(np.minimum(sizes, groups))[:, None]
    )
    return not (offsets > APART * traits.std(axis=0) + 1e-9).any()


def guesses(y: Floats, loss: Loss, seed: int = 0) -> Floats:
    """Predictions of middling quality, within the range of y, in the loss's own form."""
    rng = np.random.default_rng(seed)
    other, own = y[rng.permutation(len(y))], rng.random((len(y), 1))
    if loss.output == "labels":
        return np.where(own < 0.6, y, other if seed % 2 else np.roll(y, 1, axis=1))
    return 0.9 * (own * y + (1 - own) * other) + 0.1 * y.mean(axis=0)
