"""Strong models of other families: remedies, and a ceiling on the noise."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import ensemble, linear_model
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from biasvar.data import inputs
from biasvar.data.dataset import Dataset
from biasvar.data.fingerprint import same_model
from biasvar.data.learner import final_step
from biasvar.models.aims import Aim
from biasvar.models.builtin import would_stop_badly
from biasvar.models.candidate import OTHER_FAMILY, Candidate, typed
from biasvar.models.encoder import DENSE_COLUMNS, Encoder, has_many_categories, is_plain
from biasvar.models.kernel import KernelClassifier, KernelLabeller, KernelRegressor
from biasvar.models.labels import Thresholded

ALPHAS = (0.01, 0.1, 1, 3, 10, 30, 100, 300, 1_000, 10_000, 100_000)
FOREST_ROWS = 15_000  # each tree sees about this many at most, which bounds time and memory
MOST_CLASSES = 100  # boosting grows a tree for each, and the kernel model a weight for each pair
FOREST_TREES, FOREST_CELLS = 60, 60_000_000  # each node keeps a number for each class
NETWORK_ROWS = 300_000  # in all its epochs
USUAL = BOOSTED, FOREST, KERNEL = "boosted trees", "extra-trees", "a smooth kernel model"
LINEAR, NEIGHBOURS, NETWORK = "a scaled linear model", "nearest neighbours", "a small network"


class Rivals(NamedTuple):
    linear: list[Candidate]
    flexible: list[Candidate]
    """Those without which nothing can be said of the noise."""
    left_out: dict[str, str]
    """The description of each that would cost too much, and the reason."""


def _linear(data: Dataset, wide: bool) -> Iterator[Any]:
    has_codes = not wide and has_many_categories(data.X)
    if data.model_classes is not None:
        is_crowded = has_codes or _width(data) > data.n / 20
        strengths = (1.0, 30.0) if wide else (1.0, 0.02) if is_crowded else (1.0,)
        for C in strengths:
            yield _for_each_label(linear_model.LogisticRegression(C=C, max_iter=300), data)
    elif data.n > (3_000 if wide or has_codes else 50_000):  # leave-one-out needs a dense Gram
        yield from (linear_model.Ridge(alpha) for alpha in ((0.3, 10.0) if has_codes else (1.0,)))
    else:
        yield linear_model.RidgeCV(alphas=ALPHAS)


def _for_each_label(model: Any, data: Dataset) -> Any:
    return OneVsRestClassifier(model) if data.multilabel else model


def _width(data: Dataset) -> int:
    return inputs.width(data.X) or DENSE_COLUMNS


def _flexible(data: Dataset, aim: Aim) -> dict[str, Any]:
    small, width = data.n < 2_000, _width(data)
    forest: dict[str, Any] = {"n_estimators": FOREST_TREES}
    forest["max_features"] = 0.7 if width <= 30 else "sqrt"
    if data.n > 2 * FOREST_ROWS:
        forest |= {"bootstrap": True, "max_samples": round(2 * FOREST_ROWS / data.n, 3)}
    boosting: dict[str, Any] = {"min_samples_leaf": 8, "max_leaf_nodes": 12} if small else {}
    if width > 50:
        boosting["max_bins"] = 32
    if data.model_classes is None:
        booster = ensemble.HistGradientBoostingRegressor(**aim.objective, **boosting)
        return {
            BOOSTED: booster if data.outputs == 1 else MultiOutputRegressor(booster),
            FOREST: ensemble.ExtraTreesRegressor(**forest),
            KERNEL: KernelRegressor(),
        }
    if (leaves := _most_leaves(data)) < min(data.n, 2 * FOREST_ROWS):
        forest["max_leaf_nodes"] = leaves
    trees = ensemble.ExtraTreesClassifier(min_samples_leaf=1 + aim.fears_zero, **forest)
    if data.outputs > MOST_CLASSES:
        return _for_many_classes(data) | ({FOREST: trees} if leaves > data.outputs else {})
    if any(map(would_stop_badly, data.y[: data.n].reshape(data.n, -1).T.astype(int))):
        boosting["early_stopping"] = False
    if small:  # with few rows, full boosting is too sure of itself
        boosting |= {"learning_rate": 0.05, "l2_regularization": 1.0}
    if data.outputs > 10:
        boosting |= {"max_iter": 40, "learning_rate": 0.2, "l2_regularization": 1.0}
    return {
        BOOSTED: _for_each_label(ensemble.HistGradientBoostingClassifier(**boosting), data),
        FOREST: trees,
        KERNEL: KernelLabeller() if data.multilabel else KernelClassifier(),
    }


def _most_leaves(data: Dataset) -> int:
    return max(FOREST_CELLS // (2 * FOREST_TREES * data.outputs), 2)


def _for_many_classes(data: Dataset) -> dict[str, Any]:
    """Their cost grows no faster than the table of probabilities."""
    neighbours = int(np.clip(data.n / data.outputs / 4, 1, 15))
    epochs = int(np.clip(NETWORK_ROWS // data.n, 1, 200))
    return {
        NEIGHBOURS: KNeighborsClassifier(neighbours, weights="distance"),
        NETWORK: MLPClassifier(learning_rate_init=0.01, alpha=0.01, max_iter=epochs, tol=1e-3),
    }


def references(model: Any, data: Dataset, aim: Aim) -> Rivals:
    """Each takes the same X as the user's `model`, and none is that model again."""
    plain = is_plain(data.X) and (data.X_test is None or is_plain(data.X_test))
    wide = sparse.issparse(data.X) or len(getattr(data.X, "shape", ())) < 2
    scaler = StandardScaler() if plain else Encoder(dense=False)
    flexible = _flexible(data, aim)

    def prepared(name: str, last: Any) -> Any:
        if not plain:
            return make_pipeline(Encoder(), last)
        return make_pipeline(StandardScaler(), last) if name in (NEIGHBOURS, NETWORK) else last

    def rival(name: str, model: Any) -> Candidate:
        own = _rival(name, model)
        return own.inside(Thresholded) if data.multilabel and data.y_was_sparse else own  # dense

    what = "labels" if data.multilabel else "classes"
    costly = f"It would cost too much for {data.outputs:,} {what}."
    return Rivals(
        [rival(LINEAR, make_pipeline(scaler, last)) for last in _linear(data, wide)],
        [
            rival(name, prepared(name, last))
            for name, last in flexible.items()
            if not same_model(last, final_step(model)[1])
        ],
        {name: costly for name in USUAL if name not in flexible},
    )


def _rival(name: str, model: Any) -> Candidate:
    last = final_step(model)[1]
    family = type(last.estimator if isinstance(last, OneVsRestClassifier) else last).__name__
    return Candidate(OTHER_FAMILY, f"{name}: {family}", model, *typed(model), family)
