"""What a record of predictions says: the terms at each size, those of each row, and error rates."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

from biasvar.arrays import Floats
from biasvar.stats.constants import CALIBRATED, Constants
from biasvar.stats.draws import summarize
from biasvar.stats.full_size import FullSize, at_full_size
from biasvar.stats.intervals import Estimate, Sample
from biasvar.stats.layout import NEAR_FULL, Role
from biasvar.stats.means import means_of
from biasvar.stats.record import Record
from biasvar.stats.tails import NONE_SEEN
from biasvar.stats.tally import RowSums
from biasvar.stats.terms import RowTerms, Terms

OVERFITS = 0.6  # train loss over loss. For least squares, the variance is then a fifth of the loss
FALLS, BY_HEART = 0.9, 0.35  # a train loss that falls so with twice the rows must be this low


@dataclass(frozen=True, eq=False)
class Estimates:
    """The record must have measured the loss in a role near the full size."""

    record: Record
    constants: Constants = CALIBRATED
    shift: float = 0.0
    """As `Means.shift`."""

    @cached_property
    def full(self) -> FullSize:
        return at_full_size(replace(means_of(self.record), shift=self.shift), self.constants)

    @cached_property
    def terms(self) -> Terms:
        """At the full size."""
        return self.terms_at(self.record.n_train)

    @property
    def has_variance(self) -> bool:
        """Whether any fits showed it."""
        return bool(self.full.means.apart or self.full.means.close) or self.is_flawless

    @property
    def overfits(self) -> bool:
        """Whether the train loss is far below the loss, and training has run its course.

        Once it has, more rows raise the train loss. Where they only bring more steps, it falls.
        """
        sizes = self.record.sizes(Role.HALF, Role.LARGE)
        trains = [_measured_train_loss(self.record, size).value for size in sizes]
        share = trains[-1] / (self.full.losses[sizes[-1]][0] or 1)
        return bool(share < (BY_HEART if trains[-1] < FALLS * trains[0] else OVERFITS))

    @property
    def is_flawless(self) -> bool:
        """Whether the loss is 0 but for rounding, so that its parts mean nothing."""
        return self._is_flawless_at(self.record.n_train)

    def _is_flawless_at(self, size: int) -> bool:
        scoring, tallies = self.record.scoring, self.record.tallies
        sizes = [size] if size in tallies else self.record.sizes(*NEAR_FULL)
        worst = max(scoring.scored.sample.mean(tallies[n].loss.means) for n in sizes)
        return bool(worst <= scoring.rounding)

    def terms_at(self, size: int) -> Terms:
        """At a size that was measured, or the full one."""
        if self._is_flawless_at(size):
            none = Estimate(0, 0, self._most_unseen(size))
            terms = Terms(
                loss=none, variance=none, spread=none, bias_plus_noise=none, train_loss=none
            )
        else:
            draws = self.full.losses[size]
            part = draws * self.full.variance_share(size)
            spread = draws * self.full.spread_share(size)
            terms = Terms(
                loss=summarize(draws),
                variance=summarize(part),
                spread=summarize(part if self.full.means.power == 1 else spread),
                bias_plus_noise=summarize(draws - part),
                train_loss=self._train_loss(size),
            )
        return terms.within(self.record.scoring.most)

    def _most_unseen(self, size: int) -> float:
        """The loss that fits without a mistake may still have: a few rows' worth of mistakes.

        A wrong class costs about 1. How much a wrong number costs, only smaller fits can show.
        """
        scoring, tallies = self.record.scoring, self.record.tallies
        erring = [
            tallies[n].loss.means.max() for n in tallies if n < size and not self._is_flawless_at(n)
        ]
        if scoring.loss.is_for_classes:
            return NONE_SEEN * scoring.mistake
        return NONE_SEEN * erring[-1] / scoring.rowwise.scored.sample.units if erring else 0.0

    def _train_loss(self, size: int) -> Estimate:
        """At the full size, it goes on as it went from the last two roles' sizes."""
        record = self.record
        if size in record.tallies:
            return _measured_train_loss(record, size)
        top = self.full.means.top
        last, step = _measured_train_loss(record, top), 0.0
        if lower := [n for n in record.sizes(Role.SMALL, Role.HALF, Role.LARGE) if n < top]:
            rise = last.value - _measured_train_loss(record, lower[-1]).value
            reach = np.log(size / top) / np.log(top / lower[-1])
            is_falling = rise < 0 < last.value  # then it does so by a factor, as the loss does
            factor = (last.value / (last.value - rise)) ** reach if is_falling else 0
            step = last.value * (factor - 1) if is_falling else rise * reach
        return Estimate.around(last.value + step, np.hypot(last.margin, step))

    @property
    def last_step(self) -> float:
        """How far the loss was carried down from the largest measured size."""
        return float(self.full.losses[self.full.means.top][0] - self.full.loss[0])

    @property
    def clipped_share(self) -> float:
        """How much of the loss near the full size clipping decided."""
        tallies = (self.record.tallies[size] for size in self.record.sizes(*NEAR_FULL))
        return max(tally.clipped / (tally.loss.total.sum() or 1) for tally in tallies)

    @cached_property
    def row_losses(self) -> Floats:
        """Each scored row's held-out loss near the full size, scaled to the loss there."""
        tallies = (self.record.tallies[size] for size in self.record.sizes(*NEAR_FULL))
        rows = np.sum([tally.repeats * tally.loss.means for tally in tallies], axis=0)
        return self._scaled(rows, self.full.loss[0])

    @cached_property
    def row_gaps(self) -> list[Floats]:
        """Each row's disagreement between fits, with mean 1, at up to two sizes."""
        tallies = self.record.rowwise.tallies.values()
        gaps = [tally.apart.gap for tally in tallies if tally.apart.gap.is_measured]
        gaps = gaps or [tally.close.gap for tally in tallies if tally.close.gap.is_measured]
        return [self._scaled(np.maximum(gap.means, 0)) for gap in gaps[-2:]]

    def rows(self, terms: Terms) -> RowTerms:
        """Share those terms out among the rows, each by its own loss and disagreement."""
        record, loss = self.record, self.record.scoring.loss
        tallies = {n: record.rowwise.tallies[n] for n in record.sizes(Role.HALF, *NEAR_FULL)}
        # Smaller fits steady a row's figures, in so far as they are about as good as the largest.
        means = {size: self.full.losses[size][0] for size in tallies}
        weights = {tallies[size]: (min(means.values()) / mean) ** 4 for size, mean in means.items()}
        summed = sum(weight * tally.predictions for tally, weight in weights.items())
        count = sum(weight * tally.loss.count for tally, weight in weights.items())
        central = loss.central((summed / np.maximum(count, 1e-300)[:, None])[None])
        losses = np.sum([weight * tally.loss.means for tally, weight in weights.items()], axis=0)
        total = self._scaled(losses * record.scoring.emphasis(central), terms.loss.value)
        most = record.scoring.row_most
        if total.max() > most:  # then shrink what each row lacks of the most, which keeps the mean
            total = most - self._scaled(np.maximum(most - total, 0), most - terms.loss.value)
        gap = np.mean(self.row_gaps or [np.ones(len(total))], axis=0) + 1e-6
        rest = self._scaled(np.maximum(loss(central, record.scoring.scored.y), 0)) + 1e-6

        def variances(log_tilt: float) -> Floats:
            tilted = gap * np.exp(log_tilt)
            return total * tilted / (tilted + rest)

        def miss(log_tilt: float) -> float:
            mean = record.scoring.scored.sample.mean(variances(log_tilt))
            return float(mean - terms.variance.value)

        solvable = miss(-60) < 0 < miss(60)
        part = variances(brentq(miss, -60, 60, xtol=1e-9) if solvable else -60 * np.sign(miss(0)))
        if terms.variance.value < 0:  # a net effect
            part = self._scaled(total * gap, terms.variance.value)
        parts = {"loss": total, "variance": part, "bias_plus_noise": np.maximum(total - part, 0)}
        return RowTerms(parts, loss.decode(central))

    def _scaled(self, rows: Floats, mean: float = 1.0) -> Floats:
        now = self.record.scoring.scored.sample.mean(rows)
        return rows * (mean / now) if now > 0 else np.full(len(rows), mean)


def _measured_train_loss(record: Record, size: int) -> Estimate:
    scoring, tally = record.scoring, record.tallies[size]
    reached = tally.train.reached
    sample, train = scoring.watched.among(reached), tally.train.means[reached]
    estimate = sample.estimate(train)
    are_all = scoring.watched_at is not None and len(reached) == len(scoring.scored.y)
    if are_all or (held := record.held_loss_of_watched(size)) is None:
        return estimate
    own = held[reached]  # the watched rows are easier or harder than the scored by a known ratio
    if min(train.std(), own.std()) == 0 or np.corrcoef(train, own)[0, 1] < 0.5:
        return estimate
    scored = scoring.scored.sample.estimate(tally.loss.means)
    margin = max(estimate.margin, estimate.value * scored.margin / (scored.value or 1))
    return Estimate.around(estimate.value, margin).scaled(scored.value / sample.mean(own))


def _mistakes(record: Record, outputs: NDArray, y: Floats) -> Floats:
    if record.scoring.loss.is_per_label:
        return ((outputs > 0.5) != y).mean(axis=1)
    labels = outputs[:, 0] if record.scoring.loss.output == "labels" else outputs.argmax(axis=1)
    return labels != y.argmax(axis=1)


def error_rate(record: Record) -> float | None:
    """Under a loss on probabilities: how often the likeliest class is wrong, in large fits."""
    scored = record.scoring.scored
    if record.scoring.loss.output != "probabilities":
        return None
    fits = record.first(Role.FULLEST, Role.LARGE).held_out()
    sums = RowSums.of(len(scored.y), ((r, _mistakes(record, o, scored.y[r])) for _, r, o in fits))
    weights = scored.weights + 1e-300
    return float(sums.total @ weights / (sums.count @ weights)) if sums.reached.any() else None


def error_gap(record: Record) -> Estimate:
    """For classes: the held-out error rate of large fits, less that on their training rows."""
    scoring, large = record.scoring, record.first(Role.LARGE)
    test, train = (
        RowSums.of(len(y), ((rows, _mistakes(record, o, y[rows])) for _, rows, o in fits))
        for y, fits in (
            (scoring.scored.y, large.held_out()),
            (scoring.watched.y, large.trained_on()),
        )
    )
    if (same_rows := scoring.watched_at) is not None:
        both = test.reached[same_rows] & train.reached
        if both.any():
            return Sample.of(both.sum()).estimate((test.means[same_rows] - train.means)[both])
    a, b = (Sample.of(one.reached.sum()).estimate(one.means[one.reached]) for one in (test, train))
    return Estimate.around(a.value - b.value, float(np.hypot(a.margin, b.margin)))
