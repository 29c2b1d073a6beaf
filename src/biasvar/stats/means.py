"""The means over the rows of all that a record measured, with the error that the rows give them.

Where the evidence is thin, the intervals that follow from them widen. With:

- fits whose losses differ by more than their rows explain: the interval counts that scatter, in
  gains too.
- missing fits: it counts only the rows that the others tested.
- few rows or groups: it has the tails of Student's t, for as many equal groups as the user's are
  worth.
- uneven groups or weights: it takes each group's pull from leaving it out, as the jackknife does.
- fits that lack a large group: it doubts the terms, the gains and the forecast by how many times
  smaller those fits are.
- a heavy tail of losses: it adds, at its upper end, what rows rarer than any of the user's could
  cost. The largest √n losses give the tail's power, by Hill's estimate, and it is continued to rows
  `tail_reach` times rarer than the worst.
- no mistake at all: it reaches up to 3.7 mistakes, of the size that smaller fits made.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from biasvar.arrays import Floats
from biasvar.stats.draws import DRAWS
from biasvar.stats.intervals import MOST_LOG_MARGIN, matrix_root, quantile
from biasvar.stats.layout import NEAR_FULL, Role
from biasvar.stats.record import Record
from biasvar.stats.tally import RowSums

LEAST_OPTIMISM = 0.03  # at the full size, where train and test loss are of different rows


@dataclass(frozen=True, eq=False)
class Means:
    """Draws of each mean, by the size at which it was measured."""

    n_train: int
    sizes: dict[Role, int]
    """Of each role whose fits worked."""
    power: int
    """The loss's."""
    loss: dict[int, Floats]
    apart: dict[int, Floats]
    """The gap between disjoint fits, as a share of their loss."""
    close: dict[int, Floats]
    """The same for close pairs."""
    optimism: dict[int, Floats]
    """`1 - sqrt(train loss / loss)`. For least squares, it is the variance's share of the loss."""
    row_error: float
    """The relative standard error of the largest fits' loss."""
    repeats: float
    """How many fits near the full size predicted a row."""
    shortfall: float = 0.0
    """With uneven groups, some size's loss comes from fits on `exp(-shortfall)` of its rows."""
    most: float = np.inf
    """No loss is higher."""
    triples: dict[int, Floats] = field(default_factory=dict)
    """Under a metric: the loss of three disjoint fits' central prediction, over that of one."""
    fewest: float = np.inf
    """Under a metric: the rows of the rarest class."""
    set_luck: float = 0.0
    """Where the loss is that of whole folds: its relative error from having just these rows."""
    scatter: float = 0.0
    """How far the loss differs from fit to fit, relatively, beyond what their rows explain."""
    least_growth: float = -np.inf
    """The least slope of the gap's share from the half size on, on logarithmic scales."""
    baseline: float = 0.0
    """The loss of the best constant, where the gap's share rises."""
    fits: int = 1
    """Those near the full size that worked."""
    shift: float = 0.0
    """The share of the loss that is clearly shift, and that more rows of the same kind leave."""

    @property
    def top(self) -> int:
        """The largest size that the estimator reads."""
        return max(self.sizes.values())

    @property
    def skips_halves(self) -> bool:
        return Role.SMALL in self.sizes and Role.HALF not in self.sizes

    def sizes_of(self, *roles: Role) -> list[int]:
        return [self.sizes[role] for role in roles if role in self.sizes]


def means_of(record: Record) -> Means:
    tallies, sums = record.tallies, dict[tuple[str, int], RowSums]()
    for name in ("apart", "close"):
        pairs = {n: p for n, t in tallies.items() if (p := getattr(t, name)).gap.is_measured}
        sums |= {(name, size): pair.gap for size, pair in pairs.items()}
        sums |= {(f"{name} loss", size): pair.loss for size, pair in pairs.items()}
    sums |= {
        ("triples", n): tally.triples for n, tally in tallies.items() if tally.triples.is_measured
    }
    sums |= {("loss", size): tally.loss for size, tally in tallies.items()}

    # The means err together, and are drawn so: log-normal, with the tails of Student's t.
    sample, rows = record.scoring.scored.sample, np.array([one.means for one in sums.values()])
    means = sample.mean(rows)
    means = np.maximum(means, 1e-12 * means.max() + 1e-150)
    # Where fits are missing, fewer rows stand for all.
    pulls = sample.influence(rows) / means / [one.reached.mean() for one in sums.values()]
    margins = np.linalg.norm(pulls, axis=0) * quantile(sample.units)
    pulls /= np.maximum(margins / MOST_LOG_MARGIN, 1)
    root = matrix_root(pulls.T @ pulls) * quantile(sample.units) / 1.96
    normal = np.random.default_rng(1).standard_normal((len(sums), DRAWS))
    normal[:, 0] = 0
    draws = dict(zip(sums, means[:, None] * np.exp(root @ normal), strict=True))

    def gap_shares(name: str) -> dict[int, Floats]:
        return {n: draws[name, n] / draws[f"{name} loss", n] for n in tallies if (name, n) in draws}

    roles = Role.SMALL, Role.HALF, Role.LARGE, Role.FULLEST
    sizes = {role: size for role in roles for size in record.sizes(role)}
    top = max(sizes.values())
    # A heavy tail stretches the upper half of every loss's draws alike, so no share or slope moves.
    errors, most = np.log(draws["loss", top] / draws["loss", top][0]), record.scoring.most
    tail = record.scoring.tail(tallies[top].loss.means)
    stretch = 1 + tail * np.maximum(errors, 0) / (errors.std() or 1)
    shortfalls = (tallies[n].shortfall / (tallies[n].loss.total.sum() or 1) for n in sizes.values())
    compared = (Role.HALF if Role.HALF in sizes else Role.SMALL, *NEAR_FULL)
    return Means(
        n_train=record.n_train,
        sizes=sizes,
        power=record.scoring.loss.power,
        loss={size: draws["loss", size] * stretch for size in tallies},
        apart=gap_shares("apart"),
        close=gap_shares("close"),
        optimism={size: _optimism(record, size) for size in tallies},
        row_error=float(np.linalg.norm(pulls[:, list(sums).index(("loss", top))])),
        repeats=sum(tallies[size].repeats for size in record.sizes(*NEAR_FULL)),
        shortfall=max(0, *shortfalls),
        most=most,
        set_luck=_set_luck(record),
        least_growth=(growth := _least_growth(record, sizes)),
        baseline=record.scoring.baseline.value if growth > 0 else 0.0,
        scatter=max(record.first(role).scatter for role in sizes if role in compared),
        fits=sum(len([*one.held_out()]) for one in record.sets if one.layout.role in NEAR_FULL),
        fewest=record.scoring.fewest,
        triples={
            n: draws["triples", n] / draws["loss", n] for n in tallies if ("triples", n) in draws
        },
    )


def _least_growth(record: Record, sizes: dict[Role, int]) -> float:
    """A network gets more steps from more rows, so its small fits may barely have begun to vary."""
    if not {Role.HALF, Role.LARGE} <= sizes.keys():
        return -np.inf
    if not (least := record.first(Role.LARGE).least_gap):
        return -np.inf
    half, large = (record.rowwise.first(role).tally for role in (Role.HALF, Role.LARGE))
    if not (
        half.apart.gap.is_measured and half.apart.gap.means.mean() > 0 < large.loss.means.mean()
    ):
        return -np.inf
    before = half.apart.gap.means.mean() / half.apart.loss.means.mean()
    growth = np.log(least / large.loss.means.mean() / before)
    return float(growth / np.log(sizes[Role.LARGE] / sizes[Role.HALF]))


def _set_luck(record: Record) -> float:
    """Its variance falls as 1 / rows at best, and not at all where the latest rows decide."""
    sets = [(one.layout, one.luck) for one in record.sets if one.luck is not None]
    variances = [luck * np.sqrt(layout.n_train / record.n_train) for layout, luck in sets]
    freedom = [layout.dealt - 1 for layout, _ in sets]
    return float(np.sqrt(np.average(variances, weights=freedom))) if sets else 0.0


def _optimism(record: Record, size: int) -> Floats:
    tally, same_rows = record.tallies[size], record.scoring.watched_at
    if (test := record.held_loss_of_watched(size)) is None:
        test = tally.loss.means
    ratio = tally.train.means.mean() / (test.mean() or 1) if tally.train.reached.any() else 1
    # On other rows, a small difference between the two losses may be only that between the rows.
    # A learner with so little optimism has a fixed capacity, so it is taken to fall as 1 / rows.
    least = min(LEAST_OPTIMISM * record.n_train / size, 1) if same_rows is None else 1e-4
    return np.maximum([1 - np.sqrt(np.clip(ratio, 0, 1))], least)
