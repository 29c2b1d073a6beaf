"""The same sums, for predictions that were made elsewhere."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasvar.arrays import Floats
from biasvar.data.columns import (
    check_label_sets,
    check_length,
    check_numbers,
    dense,
    has_several_labels,
)
from biasvar.data.declarations import Declaration
from biasvar.data.task import infer_task
from biasvar.errors import BiasvarError
from biasvar.results.decomposition import Decomposition, VarianceKind
from biasvar.stats.intervals import Estimate, Sample
from biasvar.stats.label_losses import per_label
from biasvar.stats.losses import LOSSES, Loss
from biasvar.stats.metric_stack import under_metric
from biasvar.stats.scoring import Scoring, Targets
from biasvar.stats.stack import baseline, decompose_stack
from biasvar.stats.terms import Terms
from biasvar.studies.build import decomposition
from biasvar.studies.criterion import Criterion, of_scorer
from biasvar.studies.options import check_loss, check_one_criterion, check_targets
from biasvar.studies.outputs import of_stack
from biasvar.studies.remarks import clipping_warnings
from biasvar.studies.study import class_names, describe_run

KINDS: dict[str, VarianceKind] = {"independent": "training_sets", "same": "seeds"}
ALIKE = 1.25  # times the rows of the smallest: training sets up to that are of one size
OTHER_SIZES = (
    "{} of the {} fits were left out: they trained on other sizes than about {:,} rows, which "
    "would read as variance. For runs of several sizes, and a learning curve, use biasvar.plan."
)


def decompose_predictions(
    predictions: Any,
    y: Any,
    *,
    trained_on: str | Sequence[Any],
    loss: str | Loss | None = None,
    scoring: Any = None,
    truth: Any = None,
) -> Decomposition:
    """Split the loss of predictions that several fits made for the same rows.

    Args:
        predictions: `(fits, rows)` values, labels or probabilities of the second of two classes;
            or `(fits, rows, outputs)` values, or probabilities of the sorted classes or of each
            of several labels.
        y: The rows' targets. Several labels a row are columns of 0 and 1.
        trained_on: `"independent"` for fits on independent training sets; `"same"` for fits that
            differ only in their seed; or each fit's row indices. If all the indices are positions
            in `y`, a fit's predictions of its own rows are left out.
        loss: `"squared"`, `"absolute"`, `"poisson"`, `"log"`, `"brier"`, `"zero_one"` or a `Loss`.
        scoring: A scikit-learn scorer or its name, in place of `loss`.
        truth: The best possible predictions, in the form of one fit's, to tell bias from noise.
    """
    raw = np.asarray(predictions)
    if raw.ndim not in (2, 3) or min(raw.shape[:2]) < 2:
        raise BiasvarError(
            f"predictions has shape {raw.shape}. Give (fits, rows) or (fits, rows, outputs), "
            "with at least two fits and two rows."
        )
    fits, size = raw.shape[:2]
    names, y = getattr(y, "columns", None), check_length(dense(y), "y", size, "predictions")
    check_length(raw.swapaxes(0, 1), "predictions", size)
    if scoring is not None:
        check_one_criterion(loss is not None, scoring)
        criterion = _of_scorer(scoring, raw, y)
    else:
        loss = check_loss(loss)
        criterion = Criterion.of(
            per_label(loss) if loss.is_for_classes and has_several_labels(y) else loss
        )
    loss = criterion.loss
    y = check_label_sets({"y": y}) if loss.is_per_label else y
    classes = _classes(raw, y, loss) if loss.is_for_classes and not loss.is_per_label else None
    stack = _encoded(raw, loss, classes, "predictions")
    target = _target(y, classes)
    best = None
    if truth is not None:
        known = check_length(truth, "truth", size, "predictions")
        best = _encoded(known[None], loss, classes, "truth")[0]
    if target.shape != stack.shape[1:] or (best is not None and best.shape != target.shape):
        raise BiasvarError(
            "predictions, y and truth have different numbers of outputs. Match them."
        )
    check_targets(loss, target)
    if not np.isfinite(loss(stack, target)).all():
        raise BiasvarError(f"loss={loss!r} is not finite for some predictions. Change those.")

    kind, n_train, overlap, rows = _origin(trained_on, fits), 0, 0.0, np.arange(size)
    warnings = list[str]()
    if kind is None:
        every = [np.asarray(indices) for indices in trained_on]
        alike = _of_one_size(every, size)
        sets, stack, unused = [every[i] for i in alike], stack[alike], fits - len(alike)
        kind, n_train, overlap = _overlap(sets)
        warnings += [OTHER_SIZES.format(unused, fits, n_train)] * bool(unused)
        fits -= unused
        if kind != "seeds" and all(indices.max() < size for indices in sets):
            stack, rows = _left_out(stack, sets)
    target, best = target[rows], None if best is None else best[rows]
    outcomes, sample = [(1, target)], Sample.of(len(rows))
    split = decompose_stack(loss, stack, outcomes, sample, best)
    constant, score_margin = baseline(loss, outcomes, sample), None
    targets = Targets(target, np.ones(len(rows)), each := np.arange(len(rows)))
    judge = criterion.scoring(Scoring(loss, targets, targets, None))
    if criterion.metric:
        split, constant = under_metric(judge, stack, each, split.rows, best, False), judge.baseline
        score_margin = judge.score_margin(split.terms.loss, split.parts)
    terms, notes, losses = split.terms, [], loss(stack, target)
    allowing = partial(_allowing_for, overlap) if kind == "overlapping_sets" else None
    if allowing:
        terms = allowing(terms)
        notes.append(f"The training sets share {overlap:.0%} of their rows, which hides variance.")
    clipped = losses[loss.clipped(stack, target)].sum() / (losses.sum() or 1)
    return decomposition(
        criterion,
        terms,
        split.rows,
        target,
        classes,
        rows,
        score_margin,
        run=describe_run(
            "decompose_predictions",
            rows=size,
            classes=class_names(classes),
            options={"scoring": str(criterion.scorer.declared)}
            if criterion.scorer
            else {"loss": repr(loss)},
        ),
        warnings=(*warnings, *clipping_warnings(clipped)),
        notes=tuple(notes),
        baseline=constant,
        outputs=of_stack(criterion, judge, stack, outcomes, sample, terms, names, allowing),
        variance_kind=kind,
        n_train=n_train,
        fits=fits,
    )


def _of_scorer(scoring: Any, raw: NDArray, y: NDArray) -> Criterion:
    """Where the scorer doesn't say whether y holds classes, y and the predictions do."""
    column = pd.Series(y.ravel()).infer_objects()
    task, is_fractional = (
        infer_task(column, scoring=scoring),
        raw.dtype.kind == "f" and (raw % 1).any(),
    )
    classes = None
    if task.classes and not (
        task.is_guess and is_fractional and not 0 <= raw.min() <= raw.max() <= 1
    ):
        if has_several_labels(y):
            targets = Targets(check_label_sets({"y": y}), np.ones(len(y)), np.arange(len(y)))
            return of_scorer(scoring, [], targets, np.tile([0, 1], (y.shape[1], 1)))
        classes = _classes(raw, y, LOSSES["brier" if is_fractional else "zero_one"])
    target = _target(y, classes)
    targets = Targets(target, np.ones(len(y)), np.arange(len(y)))
    criterion = of_scorer(scoring, [], targets, classes)
    if criterion.loss.output == "labels" and is_fractional and raw.ndim == 2:
        raise BiasvarError(
            f"scoring={Declaration.of(scoring)} needs labels. Apply your threshold first."
        )
    return criterion


def _target(y: NDArray, classes: NDArray | None) -> Floats:
    if classes is not None:
        return (y.reshape(-1, 1) == classes).astype(float)
    hint = "For classes, use loss='brier', 'log' or 'zero_one'."
    return check_numbers(y, "y", hint).reshape(len(y), -1)


def _allowing_for(overlap: float, terms: Terms) -> Terms:
    """Efron and Stein: the whole variance is at most 1 / (1 - overlap) of what such sets show."""
    hidden = min(terms.spread.high * overlap / (1 - overlap), terms.bias_plus_noise.value)

    def lowered(term: Estimate) -> Estimate:
        return replace(term, low=term.low - hidden).clipped()

    return replace(
        terms,
        variance=replace(terms.variance, high=terms.variance.high + hidden),
        spread=replace(terms.spread, high=terms.spread.high + hidden),
        bias_plus_noise=lowered(terms.bias_plus_noise),
        bias=terms.bias and lowered(terms.bias),
    )


def _classes(raw: NDArray, y: NDArray, loss: Loss) -> NDArray:
    seen = np.unique(y)
    if loss.output == "labels" and raw.ndim == 2:
        if raw.dtype.kind == "f" and (raw % 1).any():
            raise BiasvarError("loss='zero_one' needs labels. For probabilities, use loss='brier'.")
        return np.array(
            sorted(
                {*seen.tolist(), *np.unique(raw).tolist()}, key=lambda c: (isinstance(c, str), c)
            )
        )
    count = raw.shape[2] if raw.ndim == 3 else 2
    if len(seen) == count:
        return seen
    if set(seen.tolist()) <= set(range(count)):
        return np.arange(count)
    raise BiasvarError(
        f"y has {len(seen)} classes, but the predictions have {count}. Give a probability for "
        "each class, in sorted order, or give y as positions from 0."
    )


def _encoded(raw: NDArray, loss: Loss, classes: NDArray | None, name: str) -> Floats:
    """`(fits, rows, outputs)` in the loss's own form."""
    is_fractional = raw.dtype.kind == "f" and (raw % 1).any()
    if loss.output == "labels" and raw.ndim == 2 and not is_fractional and classes is not None:
        codes = pd.Index(classes).get_indexer(raw.ravel()).reshape(*raw.shape, 1)
        return loss.encode(codes, len(classes))
    values = check_numbers(raw.swapaxes(0, 1), name, "For labels, use loss='zero_one'.").swapaxes(
        0, 1
    )
    values = values.reshape(*raw.shape[:2], -1).astype(float)
    if loss.is_per_label:
        if values.min() < 0 or values.max() > 1:
            raise BiasvarError(f"{name} must be each label's probability, from 0 to 1.")
        values = (values > 0.5) * 1.0 if loss.output == "labels" else values
    if classes is None:
        return loss.encode(values, None)
    values = np.concatenate([1 - values, values], axis=2) if values.shape[2] == 1 else values
    if values.min() < 0 or not np.allclose(values.sum(axis=2), 1, atol=1e-3):
        raise BiasvarError(f"{name} must be probabilities, from 0 to 1 and adding up to 1.")
    return loss.encode(
        values.argmax(axis=2)[..., None] if loss.output == "labels" else values, len(classes)
    )


def _origin(trained_on: Any, fits: int) -> VarianceKind | None:
    if isinstance(trained_on, str) and trained_on in KINDS:
        return KINDS[trained_on]
    sets = [] if isinstance(trained_on, str) or not np.iterable(trained_on) else list(trained_on)
    if len(sets) != fits or not all(
        np.asarray(s).dtype.kind in "iu" and np.ndim(s) == 1 for s in sets
    ):
        raise BiasvarError(
            f"trained_on must be 'independent', 'same', or an array of row indices for each of "
            f"the {fits} fits."
        )
    return None


def _of_one_size(sets: Sequence[NDArray], size: int) -> NDArray[np.intp]:
    """The largest fits of about one size that show a variance."""
    sizes = np.array([len(indices) for indices in sets])
    if sizes.max() <= ALIKE * sizes.min():
        return np.arange(len(sets))
    are_among_y = all(indices.max() < size for indices in sets)
    for top in np.unique(sizes)[::-1]:
        alike = np.flatnonzero((sizes <= top) & (ALIKE * sizes >= top))
        seen = are_among_y * np.sum([np.isin(np.arange(size), sets[i]) for i in alike.tolist()], 0)
        if np.count_nonzero(len(alike) - seen >= 2) >= 2:
            return alike
    raise BiasvarError(
        f"The fits trained on {sizes.min():,} to {sizes.max():,} rows, and no two of one size left "
        "out the same rows. Give fits of one size, or make runs of several with biasvar.plan."
    )


def _overlap(sets: Sequence[NDArray]) -> tuple[VarianceKind, int, float]:
    """The kind of variance, the rows in a set, and the mean share that two sets have in common."""
    distinct = [np.unique(indices) for indices in sets]
    counts = np.unique(np.concatenate(distinct), return_counts=True)[1]
    overlap = float((counts * (counts - 1)).sum() / (len(sets) - 1) / counts.sum())
    same = all(np.array_equal(np.sort(indices), np.sort(sets[0])) for indices in sets)
    kind: VarianceKind = "seeds" if same else "overlapping_sets" if overlap else "training_sets"
    return kind, round(np.mean([len(indices) for indices in sets])), min(overlap, 0.999)


def _left_out(stack: Floats, sets: Sequence[NDArray]) -> tuple[Floats, NDArray[np.intp]]:
    """For most rows, equally many predictions by fits that didn't train on them."""
    seen = np.zeros(stack.shape[:2], dtype=bool)
    for own, indices in zip(seen, sets, strict=True):
        own[indices] = True
    counts = (~seen).sum(axis=0)
    if np.count_nonzero(counts >= 2) < 2:
        raise BiasvarError(
            "No rows were left out by two or more fits, so no variance shows. Repeat the "
            "cross-validation, or predict a separate test set."
        )
    depth = int(np.quantile(counts[counts >= 2], 0.02, method="lower"))
    rows = np.flatnonzero(counts >= depth)
    return stack[np.argsort(seen, axis=0, kind="stable")[:depth, rows], rows], rows
