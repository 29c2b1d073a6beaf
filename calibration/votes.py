"""Derive `vote_fade` and `vote_doubt`, which set the variance under a metric of labels.

    python calibration/votes.py [--settings 70] [--jobs -1]

Refits on a fifth of the rows and on all of them predict a large test set, so the only error left
is that of carrying a vote of three small fits to the endless vote of full ones.
"""

import argparse
import warnings
from itertools import chain, combinations

import numpy as np
from joblib import Parallel, delayed
from sklearn import ensemble, linear_model, metrics, neighbors, tree
from sklearn.base import clone
from worlds import World, pick

from biasvar.stats.constants import CALIBRATED
from biasvar.stats.full_size import beyond_net_effect, net_effect

TEST_ROWS, LEAST_OF_A_CLASS, FULL_FITS, COMPARED = 4_000, 120, 41, 4
FADES, DOUBTS, GOAL = (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32), np.arange(0, 2, 0.1), 0.93


def shortfalls(y, labels, classes):
    """Of F1, balanced accuracy and a cost that is sixfold for the rarest class."""
    counts = metrics.confusion_matrix(y, labels, labels=range(classes)) / len(y)
    hits, true, rarest = np.diag(counts), counts.sum(axis=1), counts.sum(axis=1).argmin()
    f1, costs = 2 * hits / (true + counts.sum(axis=0)), 1 + 5 * (np.arange(classes) == rarest)
    own_f1 = f1[rarest] if classes == 2 else f1.mean()
    return np.array([1 - own_f1, 1 - np.mean(hits / true), costs @ (true - hits)])


def shares(y, stack, classes):
    """The loss; and over it, the spread and the losses of a vote of three and of all."""

    def mean(each):
        return np.mean([shortfalls(y, labels, classes) for labels in each], axis=0)

    def vote(fits):
        return (np.eye(classes)[np.array(fits)].sum(axis=0) + np.eye(classes)[fits[0]] / 2).argmax(
            1
        )

    loss, pairs = mean(stack[:12]), list(combinations(stack[:COMPARED], 2))
    worse, better = (mean(np.where(a == y, *(b, a)[::way]) for a, b in pairs) for way in (1, -1))
    three = mean(map(vote, combinations(stack[:COMPARED], 3))) / mean(stack[:COMPARED])
    return loss, (worse - better) / np.sqrt(2) / loss, three, mean([vote(stack)]) / loss


def setting(number):
    rng = np.random.default_rng([7, number])
    n = pick(rng, [400, 800, 1_500])
    shape = pick(rng, ["linear", "additive", "bumps", "steps", "network", "rough"])
    world = World(rng, n, "zero_one", shape)
    world.group_rows = 1
    world.prior = (
        rng.normal(size=world.classes) * pick(rng, [0.2, 0.8, 1.2]) * max(world.noise, 0.6)
    )
    X, y = world.sample(TEST_ROWS, rng)
    if np.bincount(y, minlength=world.classes).min() < LEAST_OF_A_CLASS:
        return []
    models = [
        tree.DecisionTreeClassifier(random_state=0),
        tree.DecisionTreeClassifier(max_depth=4, random_state=0),
        neighbors.KNeighborsClassifier(pick(rng, [1, 5, 9])),
        linear_model.LogisticRegression(),
        ensemble.ExtraTreesClassifier(7, random_state=0),
    ]

    def measured(model, rows, fits):
        with warnings.catch_warnings(action="ignore"):
            stack = [clone(model).fit(*world.sample(rows, rng)).predict(X) for _ in range(fits)]
        return shares(y, stack, world.classes)

    chosen = (models[i] for i in rng.choice(len(models), 2, replace=False))
    return [(*measured(model, n // 5, 8), *measured(model, n, FULL_FITS)) for model in chosen]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--settings", type=int, default=70)
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    runs = Parallel(args.jobs)(map(delayed(setting), range(args.settings)))
    small_loss, small_spread, three, _, loss, spread, _, rest = np.hstack([*chain(*runs)])
    beyond = beyond_net_effect(small_spread, three) * spread
    plain = net_effect(spread) - (1 - rest)
    errors = {fade: plain + np.minimum(loss / small_loss, 1) ** fade * beyond for fade in FADES}
    sizes = {fade: np.sqrt(np.mean(error**2)) for fade, error in errors.items()}
    print(f"{len(plain)} cases. Without votes the error is {np.sqrt(np.mean(plain**2)):.3f}.")
    print(*(f"fade {fade}: {size:.3f}" for fade, size in sizes.items()), sep="\n")
    fade = min(sizes, key=sizes.get)
    margins = 1.96 * np.hypot(CALIBRATED.net_doubt * spread, DOUBTS[:, None] * beyond)
    held = (np.abs(errors[fade]) <= margins).mean(axis=1)
    at = np.argmax(held >= min(GOAL, held.max()))
    print(f"vote_fade {fade} (now {CALIBRATED.vote_fade:g})")
    print(f"vote_doubt {DOUBTS[at]:.1f} (now {CALIBRATED.vote_doubt:g}); {held[at]:.0%} hold")


if __name__ == "__main__":
    main()
