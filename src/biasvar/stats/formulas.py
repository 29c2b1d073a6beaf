"""scikit-learn's usual metrics, under many weights at once.

They only save time: a call of scikit-learn's takes up to milliseconds, and a study makes about a
thousand. Each is checked against the user's scorer before it is used.

Any cost with a price for each kind of mistake has one too. `shortcuts=False` turns them off.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from biasvar.arrays import Floats

Formula = Callable[[Floats, Floats, Floats], Floats]
"""From predictions and one-hot targets `(rows, classes)`, and `(k, rows)` weights: k scores."""


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.zeros_like(above), where=below > 0)


def _by_class(
    rule: Callable[..., Floats], average: str, positive: int, p: Floats, y: Floats, weights: Floats
) -> Floats:
    counts = weights @ (p * y), weights @ y, weights @ p
    if average == "micro":
        return rule(*(count.sum(axis=1) for count in counts))
    scores, (_, true, predicted) = rule(*counts), counts
    if average == "binary":
        return scores[:, positive]
    shares = {"weighted": true, "macro": true + predicted > 0, "true": true > 0}[average]
    return (scores * shares).sum(axis=1) / shares.sum(axis=1)


def _agreement(is_matthews: bool, p: Floats, y: Floats, weights: Floats) -> Floats:
    shares = weights / weights.sum(axis=1, keepdims=True)
    true, predicted = shares @ y, shares @ p
    chance = (true * predicted).sum(axis=1)
    spreads = (np.maximum(1 - (one**2).sum(axis=1) - 1e-15, 0) for one in (true, predicted))
    scale = np.sqrt(np.prod(list(spreads), axis=0)) if is_matthews else 1 - chance
    return _ratio(shares @ (p * y).sum(axis=1) - chance, scale)


def _ranking(is_auc: bool, scores: Floats, y: Floats, weights: Floats) -> Floats:
    """For one class, by the weight of it and of all rows down to each distinct score."""
    order = np.argsort(-scores)
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
    ordered = weights[:, order]
    hits, flagged = ((ordered * own).cumsum(axis=1)[:, ends] for own in (y[order], 1))
    found = np.diff(hits, axis=1, prepend=0)
    if not is_auc:
        return (found * _ratio(hits, flagged)).sum(axis=1) / hits[:, -1]
    alarms = flagged - hits
    area = (np.diff(alarms, axis=1, prepend=0) * (hits - found / 2)).sum(axis=1)
    return area / np.where(
        alarms[:, -1] > 1e-12 * flagged[:, -1], hits[:, -1] * alarms[:, -1], np.nan
    )


def _ranked(
    is_auc: bool, average: str, positive: int, p: Floats, y: Floats, weights: Floats
) -> Floats:
    with np.errstate(invalid="ignore"):  # without a row of the class, it is undefined
        if y.shape[1] == 2:
            return _ranking(is_auc, p[:, positive], y[:, positive], weights)
        scores = np.array([_ranking(is_auc, *own, weights) for own in zip(p.T, y.T, strict=True)]).T
    shares = weights @ y if average == "weighted" else np.ones_like(scores)
    return (scores * shares).sum(axis=1) / shares.sum(axis=1)


average_precision = partial(_ranked, False, "binary", 1)


def _rules(beta: float) -> dict[str, Callable[..., Floats]]:
    def f_score(hits: Floats, true: Floats, predicted: Floats) -> Floats:
        return _ratio((1 + beta**2) * hits, beta**2 * true + predicted)

    return {
        "precision_score": lambda hits, true, predicted: _ratio(hits, predicted),
        "recall_score": lambda hits, true, predicted: _ratio(hits, true),
        "jaccard_score": lambda hits, true, predicted: _ratio(hits, true + predicted - hits),
        "f1_score": f_score,
        "fbeta_score": f_score,
    }


def label_formula(function: str, keywords: Mapping[str, Any]) -> Formula | None:
    """As `formula`, for several labels a row."""
    if keywords.keys() - {"average", "pos_label", "beta"}:
        return None
    rule, average = _rules(keywords.get("beta", 1)).get(function), keywords.get("average", "macro")

    def counted(p: Floats, y: Floats, weights: Floats) -> Floats:
        p = (p > 0.5) * 1.0
        if rule is None or average == "samples":
            each = rule(*(v.sum(axis=1) for v in (p * y, y, p))) if rule else (p == y).all(axis=1)
            return weights @ each / weights.sum(axis=1)
        if average == "macro":  # a label without rows counts too
            return rule(weights @ (p * y), weights @ y, weights @ p).mean(axis=1)
        return _by_class(rule, average, 1, p, y, weights)

    def ranked(p: Floats, y: Floats, weights: Floats) -> Floats:
        is_auc = function == "roc_auc_score"
        with np.errstate(invalid="ignore"):
            each = np.array([_ranking(is_auc, *own, weights) for own in zip(p.T, y.T, strict=True)])
        return (each if is_auc else np.nan_to_num(each)).mean(axis=0)

    if function in ("roc_auc_score", "average_precision_score") and average == "macro":
        return ranked
    return counted if rule or function == "accuracy_score" else None


def priced(prices: Floats, is_mean: bool, p: Floats, y: Floats, weights: Floats) -> Floats:
    """The total or the mean, where predicting class j for a row of class i earns `prices[i, j]`."""
    return weights @ (y @ prices * p).sum(axis=1) / (weights.sum(axis=1) if is_mean else 1)


def _means(rows: Floats, weights: Floats) -> Floats:
    """`(k, outputs)`"""
    return weights @ rows / weights.sum(axis=1, keepdims=True)


def _percentage(p: Floats, y: Floats, weights: Floats) -> Floats:
    return -_means(np.abs(p - y) / np.maximum(np.abs(y), np.finfo(float).eps), weights).mean(1)


def _root(p: Floats, y: Floats, weights: Floats) -> Floats:
    return -np.sqrt(_means((p - y) ** 2, weights)).mean(axis=1)


def _explained(p: Floats, y: Floats, weights: Floats) -> Floats:
    centred = y - y.mean(axis=0)
    variance = _means(centred**2, weights) - _means(centred, weights) ** 2
    return 1 - (_means((p - y) ** 2, weights) / np.where(variance > 0, variance, np.nan)).mean(1)


REGRESSION: dict[str, Formula] = {
    "mean_absolute_percentage_error": _percentage,
    "root_mean_squared_error": _root,
    "r2_score": _explained,
}


def formula(function: str, keywords: Mapping[str, Any], positive: int) -> Formula | None:
    """For the function of that name in `sklearn.metrics`. `positive` is a class's position."""
    if keywords.keys() - {"average", "pos_label", "beta", "multi_class"}:
        return None
    rules = _rules(keywords.get("beta", 1))
    average = keywords.get("average", "binary")
    if function in rules and average in ("binary", "micro", "macro", "weighted"):
        return partial(_by_class, rules[function], average, positive)
    return {
        "balanced_accuracy_score": partial(_by_class, rules["recall_score"], "true", positive),
        "matthews_corrcoef": partial(_agreement, True),
        "cohen_kappa_score": partial(_agreement, False),
        "roc_auc_score": partial(_ranked, True, average, positive),
        "average_precision_score": partial(_ranked, False, average, positive),
    }.get(function)
