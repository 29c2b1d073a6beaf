"""Early stopping: which rows a fit holds out, and each member's best epoch on them.

The held-out rows are spread over the classes or the values of y, and their loss follows
`sample_weight`.

- `fit(X, y, groups=...)`, or a study with `groups`: whole groups are held out, if there are at
  least 4.
- Copies of a row: they stay on one side. Rows that are equal by chance, as in a table of a few
  categories, don't.
- A rare class, or a row with much of the weight: it is trained on. `MLP` starts from the classes'
  shares.
"""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from biasvar.arrays import Floats, Mask, Rows
from biasvar.data.copies import find_repeats, joined
from biasvar.data.dataset import Dataset
from biasvar.data.hashes import row_hashes
from biasvar.nn.batches import Batches
from biasvar.nn.members import Fraction, Member, Setup
from biasvar.nn.stack import Stack, State

LEAST_DISTINCT_ROWS = 16  # with fewer, two or three rows would choose the epoch
LEAST_GROUPS = 4  # with fewer, one group is too much to lose
# Chosen by calibration/network_settings.py.
LEAST_PROGRESS = 0.005  # of the loss
AUTO_ROWS, LEAST_AUTO_SHARE, MOST_AUTO_SHARE = 16, 0.1, 0.3


def records(X: NDArray, y: NDArray) -> Rows:
    """For each row, a number that it shares with the rows of equal X and y."""
    return pd.factorize(row_hashes(X) + 3 * row_hashes(y.reshape(len(y), -1) + 0.5))[0]


def hold_out(
    X: NDArray, y: NDArray, weights: Floats, groups: Rows | None, fraction: Fraction, seed: int
) -> Mask:
    """The validation rows, which may be none. A y of whole numbers is classes.

    Groups, and copies of a row, stay whole: a network that remembers them would seem to improve.
    """
    n, rng = len(y), np.random.default_rng(seed)
    units, is_classes = records(X, y), y.dtype.kind == "i"
    if units.max() + 1 < LEAST_DISTINCT_ROWS:
        return np.zeros(n, bool)
    if units.max() + 1 < n:  # rows that are equal by chance are separate observations
        classes = np.arange(y.max() + 1) if is_classes else None
        units = pd.factorize(find_repeats(Dataset(X.reshape(n, -1), y, classes)).copies)[0]
    if groups is not None:
        whole = (joined(units, groups), pd.factorize(groups)[0])
        units = next((one for one in whole if one.max() + 1 >= LEAST_GROUPS), units)

    if fraction == "auto":
        fraction = float(np.clip(AUTO_ROWS / (units.max() + 1), LEAST_AUTO_SHARE, MOST_AUTO_SHARE))

    # Evenly spaced units in the order of y stand for all of its values, or all of its classes.
    first = np.unique(units, return_index=True)[1]
    order = rng.permutation(len(first))
    order = order[np.argsort(y.reshape(n, -1)[first[order], 0], kind="stable")]
    shares = np.bincount(units, weights) / weights.sum()
    order = order[shares[order] <= max(fraction, 2 / len(first))]  # others are too much to lose
    count = min(max(1, round(fraction * len(order))), len(order) - 1)
    places = (np.arange(count) + rng.random()) * len(order) / max(count, 1)
    held = np.isin(units, order[places.astype(int)])
    if is_classes:  # a class that would lose half of its rows keeps them all
        is_rare = 2 * np.bincount(y, held) >= np.bincount(y)
        held &= ~np.isin(units, units[is_rare[y]])
    return held


class Watch:
    """Keeps each member as it was at its lowest validation loss, and tells when to stop."""

    def __init__(self, setup: Setup, stack: Stack, members: Sequence[Member]) -> None:
        self.setup, self.stack = setup, stack
        parts = [member.validation for member in members if member.validation]
        self.rows = Batches(parts, [len(p.y) for p in parts], setup.device) if parts else None
        self.at_once = setup.batch_rows(members[0])
        self.best: State = {}
        self.losses: list[list[float]] = [[] for _ in members]
        self.best_epochs = np.zeros(len(members), int)
        self.progress = np.zeros(len(members), int)
        """The last epoch that was clearly better than the one of progress before it."""

    def see(self, epoch: int, networks: State) -> Mask:
        """Which members have run out of patience."""
        if self.rows is None:
            self.best, self.best_epochs[:] = networks, epoch
            return np.zeros(len(self.losses), bool)
        better = []
        for member, loss in enumerate(self._losses(networks, self.rows)):
            losses = self.losses[member]
            losses.append(loss)
            if epoch == 1 or loss < losses[self.best_epochs[member] - 1]:
                self.best_epochs[member] = epoch
                better.append(member)
            if epoch == 1 or loss < (1 - LEAST_PROGRESS) * losses[self.progress[member] - 1]:
                self.progress[member] = epoch
        if len(better) == len(self.losses):
            self.best = {name: tensor.clone() for name, tensor in networks.items()}
        elif better:
            index = torch.tensor(better, device=self.setup.device)
            for name, tensor in self.best.items():
                tensor[index] = networks[name][index]
        return epoch - self.progress >= self.setup.patience

    def keep(self, members: Sequence[int]) -> None:
        assert self.rows
        self.rows.keep(members)
        self.best = {name: tensor[members] for name, tensor in self.best.items()}
        self.losses = [self.losses[member] for member in members]
        self.best_epochs, self.progress = self.best_epochs[members], self.progress[members]

    @torch.no_grad()
    def _losses(self, networks: State, rows: Batches) -> list[float]:
        x, y, weights = rows.whole()
        losses = self.setup.losses(self.stack.predict(networks, x, rows.rows, self.at_once), y)
        means = losses.mean(1) if weights is None else (losses * weights).sum(1) / weights.sum(1)
        return [math.inf if math.isnan(mean) else mean for mean in means.tolist()]
