"""Strong models of other families: remedies, and a ceiling on the noise."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from scipy import sparse
from sklearn import ensemble, linear_model
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from biasvar.data import inputs
from biasvar.data.dataset import Dataset
from biasvar.data.fingerprint import same_model
from biasvar.data.learner import final_step
from biasvar.models.candidate import OTHER_FAMILY, Candidate, typed
from biasvar.models.encoder import DENSE_COLUMNS, Encoder, is_plain
from biasvar.models.kernel import KernelClassifier, KernelRegressor

ALPHAS = (0.01, 0.1, 1, 3, 10, 30, 100, 300, 1_000, 10_000, 100_000)
FOREST_ROWS = 15_000  # each tree sees about this many at most, which bounds time and memory
MOST_CLASSES = 100  # boosting grows a tree, and a forest keeps a number in each leaf, for each
BOOSTING_LOSSES = {"absolute": "absolute_error", "poisson": "poisson"}


class Rivals(NamedTuple):
    linear: list[Candidate]
    flexible: list[Candidate]
    """Those without which nothing can be said of the noise."""


def _linear(data: Dataset, wide: bool) -> Iterator[Any]:
    if data.classes is not None:
        strengths = (1.0, 30.0) if wide else (1.0, 0.02) if _width(data) > data.n / 20 else (1.0,)
        yield from (linear_model.LogisticRegression(C=C, max_iter=300) for C in strengths)
    elif data.n > 50_000 or (wide and data.n > 3_000):  # leave-one-out would need a dense Gram
        yield linear_model.Ridge()
    else:
        yield linear_model.RidgeCV(alphas=ALPHAS)


def _width(data: Dataset) -> int:
    return inputs.width(data.X) or DENSE_COLUMNS


def _flexible(data: Dataset, loss: str) -> dict[str, Any]:
    small, width = data.n < 2_000, _width(data)
    forest: dict[str, Any] = {"n_estimators": 60, "max_features": 0.7 if width <= 30 else "sqrt"}
    if data.n > 2 * FOREST_ROWS:
        forest |= {"bootstrap": True, "max_samples": round(2 * FOREST_ROWS / data.n, 3)}
    boosting: dict[str, Any] = {"min_samples_leaf": 8, "max_leaf_nodes": 12} if small else {}
    if width > 50:
        boosting["max_bins"] = 32
    if data.classes is None:
        booster = ensemble.HistGradientBoostingRegressor(
            BOOSTING_LOSSES.get(loss, "squared_error"), **boosting
        )
        return {
            "boosted trees": booster if data.outputs == 1 else MultiOutputRegressor(booster),
            "extra-trees": ensemble.ExtraTreesRegressor(**forest),
            "a smooth kernel model": KernelRegressor(),
        }
    if data.outputs > MOST_CLASSES:
        return {}
    if small:  # with few rows, full boosting is too sure of itself
        boosting |= {"learning_rate": 0.05, "l2_regularization": 1.0}
    if data.outputs > 10:
        boosting |= {"max_iter": 40, "learning_rate": 0.2, "l2_regularization": 1.0}
    return {
        "boosted trees": ensemble.HistGradientBoostingClassifier(**boosting),
        "extra-trees": ensemble.ExtraTreesClassifier(
            min_samples_leaf=1 + (loss == "log"), **forest
        ),
        "a smooth kernel model": KernelClassifier(),
    }


def references(model: Any, data: Dataset, loss: str) -> Rivals:
    """Each takes the same X as the user's `model`, and none is that model again."""
    plain = is_plain(data.X) and (data.X_test is None or is_plain(data.X_test))
    wide = sparse.issparse(data.X) or len(getattr(data.X, "shape", ())) < 2
    scaler = StandardScaler() if plain else Encoder(dense=not wide)
    return Rivals(
        [
            _rival("a scaled linear model", make_pipeline(scaler, last))
            for last in _linear(data, wide)
        ],
        [
            _rival(name, last if plain else make_pipeline(Encoder(), last))
            for name, last in _flexible(data, loss).items()
            if not same_model(last, final_step(model)[1])
        ],
    )


def _rival(name: str, model: Any) -> Candidate:
    description = f"{name}: {type(final_step(model)[1]).__name__}"
    return Candidate(OTHER_FAMILY, description, model, *typed(model))
