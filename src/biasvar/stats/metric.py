"""A metric of many rows at once, such as an AUC, as a loss: its shortfall from a perfect score.

A metric is a black box. All that is known of one comes from trying it on made-up predictions.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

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
APART = 4.0  # standard errors, beyond which two fits' scores are on different scales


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

    def scores(self, predictions: Floats, targets: Targets, weights: Floats) -> Floats:
        scores = self.score(predictions, targets, weights)
        return scores / np.maximum(weights.sum(axis=1), 1e-300) if self.is_per_row else scores

    def shortfalls(self, predictions: Floats, targets: Targets, weights: Floats) -> Floats:
        perfect = self.scores(targets.y, targets, weights) if self.perfect_varies else self.perfect
        return perfect - self.scores(predictions, targets, weights)

    def shortfall(self, predictions: Floats, targets: Targets) -> float:
        return float(self.shortfalls(predictions, targets, targets.weights[None])[0])

    def layers(self, pieces: Sequence[Piece], targets: Targets) -> list[tuple[Piece, float]]:
        """Fits' predictions dealt into layers that hold each row once, with their shortfalls.

        A metric of one fit's few held-out rows would be biased by how few they are. A layer has
        about all the rows, whatever the size of its fits.
        """
        if not (pieces := [piece for piece in pieces if len(piece[0])]):
            return []
        if self.is_ordinal and any(len(rows) < len(targets.y) for rows, _ in pieces):
            pieces = aligned(pieces, targets.clusters)
        depth, depths = np.zeros(len(targets.y), dtype=np.intp), []
        for rows, _ in pieces:
            depths.append(depth[rows])
            depth[rows] += 1
        all_rows, predictions = (np.concatenate(each) for each in zip(*pieces, strict=True))
        sizes = np.bincount(at := np.concatenate(depths))
        wide = np.flatnonzero(2 * sizes > sizes[0])
        chosen = wide[np.linspace(0, len(wide) - 1, min(len(wide), MOST_LAYERS)).astype(int)]
        layers = ((all_rows[at == k], predictions[at == k]) for k in chosen)
        scored = ((layer, self.shortfall(layer[1], targets.at(layer[0]))) for layer in layers)
        return [(layer, shortfall) for layer, shortfall in scored if np.isfinite(shortfall)]

    def pulls(self, layers: Sequence[Piece], targets: Targets) -> Floats:
        """For each cluster: the jackknife's pseudo-value, less the shortfall of all the rows.

        For a mean over rows, that is the cluster's own mean less that of all.
        """
        layers = layers[: max(POOLED_ROWS // len(layers[0][0]), 1)]
        rows, predictions = (np.concatenate(each) for each in zip(*layers, strict=True))
        pooled, pulls = targets.at(rows), np.zeros(targets.clusters.max() + 1)
        shares = np.bincount(pooled.clusters, pooled.weights) / pooled.weights.sum()
        blocks = np.flatnonzero((shares > 0) & (shares < 1 - 1e-9))
        weights = pooled.weights * (pooled.clusters != np.append(-1, blocks)[:, None])
        whole, *without = self.shortfalls(predictions, pooled, weights)
        pulls[blocks] = np.nan_to_num((whole - np.array(without)) * (1 / shares[blocks] - 1))
        return pulls


def in_blocks(targets: Targets) -> Targets:
    """With its clusters dealt at random into blocks, for the jackknife."""
    clusters = np.unique(targets.clusters, return_inverse=True)[1]
    blocks = np.random.default_rng(0).permutation(clusters.max() + 1) % BLOCKS
    return replace(targets, clusters=blocks[clusters])


def aligned(pieces: Sequence[Piece], clusters: Rows) -> Sequence[Piece]:
    """On one scale, if the fits clearly have their own. An ordinal metric of each stays as it is.

    Otherwise a layer would rank rows by which fit predicted them.
    """
    some = [(r[:: len(r) // COMPARED + 1], p[:: len(r) // COMPARED + 1, -2:]) for r, p in pieces]
    ranks = rankdata(np.concatenate([predictions for _, predictions in some]), axis=0)
    ranks /= len(ranks) + 1
    traits = np.hstack([ranks, np.abs(ranks - 0.5)])
    each = np.split(traits - traits.mean(axis=0), np.cumsum([len(rows) for rows, _ in some])[:-1])
    units = [len(np.unique(clusters[rows])) for rows, _ in some]
    offsets = [np.abs(one.mean(axis=0)) * np.sqrt(n) for one, n in zip(each, units, strict=True)]
    if not (np.array(offsets) > APART * traits.std(axis=0) + 1e-9).any():
        return pieces
    pooled = np.concatenate([predictions for _, predictions in pieces])
    centred = [predictions - predictions.mean(axis=0) for _, predictions in pieces]
    scaled = [one / (one.std() or 1) for one in centred]
    centre, reach = pooled.mean(axis=0), max(np.abs(one).max() for one in scaled) or 1
    room = np.minimum(pooled.max(axis=0) - centre, centre - pooled.min(axis=0))
    unit = room[room > 0].min(initial=1) / reach  # so that probabilities stay probabilities
    return [(rows, centre + unit * one) for (rows, _), one in zip(pieces, scaled, strict=True)]


def guesses(y: Floats, loss: Loss, seed: int = 0) -> Floats:
    """Predictions of middling quality, within the range of y, in the loss's own form."""
    rng = np.random.default_rng(seed)
    other, own = y[rng.permutation(len(y))], rng.random((len(y), 1))
    if loss.output == "labels":
        return np.where(own < 0.6, y, other if seed % 2 else np.roll(y, 1, axis=1))
    return 0.9 * (own * y + (1 - own) * other) + 0.1 * y.mean(axis=0)


def examined(score: Score, loss: Loss, targets: Targets, name: str) -> Metric:
    """Find out what kind of metric it is, or refuse it. `loss` takes the same predictions."""
    y, guess = targets.y, guesses(targets.y, loss)

    def of(predictions: Floats, rows: Rows | slice = slice(None)) -> float:
        some = targets.at(rows)
        return float(score(predictions[rows], some, some.weights[None])[0])

    perfect, middling, twice = of(y), of(guess), of(guess, np.tile(np.arange(len(y)), 2))
    if not np.isfinite([perfect, middling]).all():
        raise BiasvarError(
            f"scoring={name} is {perfect:g} for perfect predictions and {middling:g} for middling "
            "ones, so it has no shortfall to split. Choose a metric that is finite for both."
        )
    if perfect < middling or not np.nanmin([middling, of(y[::-1]), of(np.roll(y, 1, 1))]) < perfect:
        raise BiasvarError(
            f"scoring={name} rates wrong predictions as high as perfect ones, or higher. If it is "
            "an error or a cost, use make_scorer(..., greater_is_better=False)."
        )
    is_total = abs(twice - 2 * middling) < 0.01 * abs(middling)
    if not is_total and abs(twice - middling) > 0.05 * abs(perfect - middling) + 3 / len(y) * (
        abs(perfect) + abs(middling)
    ):
        raise BiasvarError(
            f"scoring={name} changes with the number of rows ({middling:.3g}, but {twice:.3g} with "
            "each row twice). Write it as a rate: the top 5% of the rows, say, not the top 100."
        )
    rows = targets.weights.sum() if is_total else 1
    fewer = np.flatnonzero((np.arange(len(y)) % 3 > 0) | (y[:, -1] > y[:, -1].mean()))
    of_fewer = of(y, fewer) / (targets.weights[fewer].sum() if is_total else 1)
    moved = 0.5 * (guess.mean(axis=0) + guess[0]) + 0.01 * (guess - guess.mean(axis=0))
    worst = 1 - np.nanmin([middling, of(np.roll(y, 1, axis=1))])
    is_bounded = loss.is_for_classes and perfect == 1 and worst <= 2
    return Metric(
        score,
        perfect / rows,
        perfect_varies=abs(of_fewer - perfect / rows) > 1e-9 * abs(perfect - middling) / rows,
        most=max(np.ceil(worst - 1e-9), 1) if is_bounded else np.inf,
        is_ordinal=loss.output != "labels"
        and abs(of(moved) - middling) < 1e-6 * abs(perfect - middling),
        is_per_row=is_total,
    )
