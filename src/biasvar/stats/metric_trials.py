"""Find out what kind of metric a score is, or refuse it, by trying it on made-up predictions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from biasvar.arrays import Floats, Rows
from biasvar.errors import BiasvarError
from biasvar.stats.losses import Loss
from biasvar.stats.metric import Metric, Score, beaten, guesses, true_targets
from biasvar.stats.scoring import Targets

CHANGED_ROWS = 48  # each is given a wrong class in turn, to see whether that pays
NEXT_TO_ZERO = 1e-6  # of the usual size of a target
BLOWN_UP = 1e3  # times the shortfall of the other rows


@dataclass(frozen=True, eq=False)
class _Trial:
    score: Score
    targets: Targets

    def __call__(self, predictions: Floats, rows: Rows | slice = slice(None)) -> float:
        some, every = self.targets.at(rows), np.broadcast_to(predictions, self.targets.y.shape)
        return float(self.score(every[rows], some, some.weights[None])[0])

    def twice(self, predictions: Floats) -> float:
        return self(predictions, np.tile(np.arange(len(predictions)), 2))


@dataclass(frozen=True, eq=False)
class _BestLabels:
    """Under a sum or a mean over rows: the label that earns most in each, found row by row."""

    score: Score
    reads_inputs: bool
    found: dict[Any, Rows] = field(default_factory=dict)

    def earnings(self, targets: Targets, row: int) -> Floats:
        one, labels = targets.at(np.array([row])), np.eye(targets.y.shape[1])
        return np.concatenate([self.score(label[None], one, np.ones((1, 1))) for label in labels])

    def adds_up(self, targets: Targets, guess: Floats) -> bool:
        rows = np.argsort(-targets.weights, kind="stable")[:CHANGED_ROWS]
        each = np.array([self.earnings(targets, row) @ guess[row] for row in rows])
        weights, whole = targets.weights[rows], _Trial(self.score, targets)(guess, rows)
        total, slack = weights @ each, 1e-9 * weights @ np.abs(each)
        return any(abs(whole * by - total) <= slack for by in (1, weights.sum()))

    def __call__(self, targets: Targets) -> Floats:
        classes, true = targets.y.shape[1], targets.y.argmax(axis=1)
        source = targets.source if self.reads_inputs else None
        kinds = true if source is None or targets.rows is None else targets.rows * classes + true
        best = self.found.get(source, true[:0])
        best = np.append(best, np.full(max(kinds.max() + 1 - len(best), 0), -1))
        for row in np.flatnonzero(best[kinds] < 0):
            if best[kinds[row]] < 0:
                earned = self.earnings(targets, int(row))
                best[kinds[row]] = (
                    earned.argmax() if earned.max() > earned[true[row]] else true[row]
                )
        self.found[source] = best
        return np.eye(classes)[best[kinds]]


def _above_zero(targets: Targets) -> Floats:
    """A deviance takes a target of 0, but a prediction of 0 only as a limit."""
    return np.where(targets.y == 0, 1e-300, targets.y)


def examined(
    score: Score, loss: Loss, targets: Targets, name: str, *, is_own: bool, reads_inputs: bool
) -> Metric:
    """`loss` takes the same predictions. The user's own function gets more trials."""
    y, guess, of = targets.y, guesses(targets.y, loss), _Trial(score, targets)
    ideal: Callable[[Targets], Floats] = true_targets
    if not loss.is_for_classes:
        _check_zeros(of, guess, name)
        ideal = _above_zero if np.isnan(of(y)) else ideal
    perfect, middling, twice = of(ideal(targets)), of(guess), of.twice(guess)
    if not np.isfinite([perfect, middling]).all() or (is_own and np.isnan(of(_poor(y, loss)))):
        kind = "perfect" if np.isnan(perfect) else "poor"
        raise BiasvarError(
            f"scoring={name} is infinite or undefined for {kind} predictions, so scores can't be "
            "averaged or compared. Make it finite for all: where a condition is not met, return "
            "0 or take off a penalty."
        )
    wrong = of(np.roll(y, 1, axis=1))
    if not np.nanmin([middling, of(y[::-1]), wrong]) < perfect:
        raise BiasvarError(
            f"scoring={name} rates wrong predictions as high as perfect ones, or higher. If it is "
            "an error or a cost, use make_scorer(..., greater_is_better=False)."
        )
    slack = 1e-9 * (abs(perfect) + abs(middling))
    if middling > perfect or (is_own and any(of(p) > perfect + slack for p in _rivals(y, loss))):
        ideal = labels = _BestLabels(score, reads_inputs)
        if loss.output != "labels" or loss.is_per_label or not labels.adds_up(targets, guess):
            raise beaten(name)
        perfect = of(ideal(targets))
    perfect = 0.0 if abs(perfect) < 1e-12 * abs(middling) else perfect

    is_total = abs(twice - 2 * middling) < 0.01 * abs(middling)
    moved = 0.5 * (guess.mean(axis=0) + guess[0]) + 0.01 * (guess - guess.mean(axis=0))
    reach = abs(perfect - middling)
    is_ordinal = loss.output != "labels" and abs(of(moved) - middling) <= 1e-6 * reach
    if not is_total:
        allowed = 0.05 * reach + 3 / len(y) * (abs(perfect) + abs(middling))
        _check_rate(name, middling, twice, allowed)
    if not is_total and is_ordinal and is_own:
        pairs = [(of(one), of.twice(one)) for one in _with_ends_swapped(guess)]
        for pair in pairs:
            _check_rate(name, *pair, 0.2 * np.nanmax(np.abs(perfect - np.array(pairs))))

    rows = targets.weights.sum() if is_total else 1
    fewer = np.flatnonzero((np.arange(len(y)) % 3 > 0) | (y[:, -1] > y[:, -1].mean()))
    of_fewer = of(ideal(targets), fewer) / (targets.weights[fewer].sum() if is_total else 1)
    worst = 1 - np.nanmin([middling, wrong])
    is_bounded = loss.is_for_classes and perfect == 1 and worst <= 2
    return Metric(
        score,
        perfect / rows,
        perfect_varies=abs(of_fewer - perfect / rows) > 1e-9 * reach / rows,
        most=max(np.ceil(worst - 1e-9), 1) if is_bounded else np.inf,
        is_ordinal=is_ordinal,
        is_per_row=is_total,
        ideal=ideal,
        name=name,
    )


def _poor(y: Floats, loss: Loss) -> Floats:
    """Labels that are right in only every tenth row of a class, or guesses for other rows."""
    if loss.output != "labels":
        return np.random.default_rng(1).permutation(guesses(y, loss))
    is_right = ((y.cumsum(axis=0) * y) % 10 == 1).any(axis=1, keepdims=True)
    return np.where(is_right, y, 1 - y if loss.is_per_label else np.roll(y, 1, axis=1))


def _rivals(y: Floats, loss: Loss) -> Iterator[Floats]:
    """What might score above y: constants, and y with small changes."""
    if not loss.is_for_classes:
        yield from (y.mean(axis=0), y + 0.01 * y.std(axis=0), y - 0.01 * y.std(axis=0))
        return
    if loss.is_per_label:
        yield from (np.zeros_like(y), np.ones_like(y))
        return
    rng, labels = np.random.default_rng(0), np.eye(y.shape[1])
    yield from labels[:CHANGED_ROWS]
    chances = 1 / (y @ y.sum(axis=0))  # the same for each class
    for row in rng.choice(len(y), min(CHANGED_ROWS, len(y)), False, chances / chances.sum()):
        changed = y.copy()
        changed[row] = np.roll(y[row], rng.integers(1, max(len(labels), 2)))
        yield changed


def _with_ends_swapped(guess: Floats) -> Iterator[Floats]:
    """With the first 4, 8, 16... of the ranking wrong, as good guesses fill any short list."""
    towards = 0.05 * np.random.default_rng(0).random((len(guess), 1))
    untied = guess + towards * (guess.mean(axis=0) - guess)
    order = np.argsort(untied[:, -1])
    for count in 2 ** np.arange(2, int(np.log2(len(guess)))):
        ends, swapped = np.append(order[:count], order[-count:]), untied.copy()
        swapped[ends] = untied[ends[::-1]]
        yield swapped


def _check_rate(name: str, once: float, twice: float, allowed: float) -> None:
    if abs(twice - once) > allowed:
        raise BiasvarError(
            f"scoring={name} changes with the number of rows ({once:.3g}, but {twice:.3g} with "
            "each row twice). Write it as a rate: the top 5% of the rows, say, not the top 100."
        )


def _check_zeros(of: _Trial, guess: Floats, name: str) -> None:
    """A relative error has no meaning for a target of 0, and such rows would be all of it."""
    sizes = np.abs(y := of.targets.y)
    usual = [np.median(column[column > 0]) if column.any() else 0 for column in sizes.T]
    is_zero = (sizes <= NEXT_TO_ZERO * np.array(usual)).any(axis=1)
    if is_zero.all() or not is_zero.any():
        return
    others = np.flatnonzero(~is_zero)
    perfect = of(y, others)
    without = perfect - of(guess, others)
    if without > 0 and not perfect - of(guess) <= BLOWN_UP * without:
        raise BiasvarError(
            f"y is 0, or next to it, in {is_zero.sum():,} of the {len(y):,} scored rows. There "
            f"scoring={name} blows up, so that the other rows would count for nothing. Leave those "
            "rows out, or choose a metric that doesn't divide by y, such as "
            "'neg_mean_absolute_error'."
        )
