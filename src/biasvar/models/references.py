"""Strong models of other families: remedies, and a ceiling on the noise.

`calibration/portfolio.py` chose them, as the few that blend best for their time.

They and the starting points are from 203 models, on 42 public tables. Each rival, and where it
runs:

- a linear model; one with splines: always; with at least 20 rows for each column that bends.
- L1 at three strengths: with over half as many columns as rows.
- a smooth kernel model that learns which columns matter; extra-trees: up to 100 classes; as memory
  allows.
- up to four LightGBM models, with categories as they are or as mean targets, three with linear
  leaves: up to 100 classes. Small, large and many-class tables get fewer.
- nearest neighbours and a small network: above 100 classes.
- a weighted blend of all that was fitted, the user's model included: unless `fit_params` keep the
  user's out.

These have `same_family=False`, and count as `regularize` where variance is over 30% of the loss and
else as `add_capacity`. They take the same X as the user's model, unless that is images or
sequences.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, SplineTransformer

from biasvar.data import inputs
from biasvar.data.dataset import Dataset
from biasvar.data.fingerprint import same_model
from biasvar.data.libraries.scikit_learn import final_step, predictors
from biasvar.models import selection
from biasvar.models.aims import Aim
from biasvar.models.builtin import QUIET_LIGHTGBM, fits_float32, on_standard_target
from biasvar.models.candidate import OTHER_FAMILY, Candidate
from biasvar.models.code import Written, call
from biasvar.models.encoder import (
    DENSE_COLUMNS,
    WORD_COUNTS,
    Encoder,
    has_many_categories,
    is_corpus,
)
from biasvar.models.encodings import LARGEST, target_type
from biasvar.models.features import quantiles_for
from biasvar.models.kernel import CENTRES, KernelClassifier, KernelLabeller, KernelRegressor
from biasvar.models.knobs import Site, TrainingSet
from biasvar.models.labels import Thresholded
from biasvar.models.standard import Columns, bounded, columns_of
from biasvar.models.starts import AT_RANDOM, Shape, Size, Start

ALPHAS = (0.01, 0.1, 1, 3, 10, 30, 100, 300, 1_000, 10_000, 100_000)
FOREST_ROWS = 15_000  # each tree sees about this many at most, which bounds time and memory
MOST_CLASSES = 100  # boosting grows a tree for each, and the kernel model a weight for each pair
FOREST_TREES, FOREST_CELLS = 40, 60_000_000  # each node keeps a number for each class
# More trees or centres cost time, and do a little better. So a model is handed over with more.
FULLER, FULLER_CENTRES, FULLER_CELLS = 5, 1_500, 200_000
NETWORK_ROWS = 300_000  # in all its epochs
BOOSTING_CELLS = 2_000_000  # of X, for each output: so many for each booster after the first
HUGE_CELLS = 8_000_000  # linear leaves and their scaler would keep three copies of such an X
RACED_CELLS, RACED_ROWS = 2_000_000, 100_000  # whichever are more
BOOSTING_ROWS = 250  # for each booster after the first: fewer rows can't tell them apart
LONG_BOOSTERS = 2  # on a long table, where each costs seconds and they differ little
MOST_TREES = 12  # in a round of all the boosters, unless one alone has more
WIDE_COLUMNS = 50  # with more, trees look at fewer columns and at coarser steps along each
SPLINE_CELLS = 2_000_000  # of the columns that bend
USUAL = BOOSTED, FOREST, KERNEL = "boosted trees", "extra-trees", "a smooth kernel model"
LINEAR, SPARSE = "a scaled linear model", "a sparse linear model"
ADDITIVE, NEIGHBOURS, NETWORK = "a curve for each column", "nearest neighbours", "a small network"


def _linear_leaves(penalty: float, bins: int) -> dict[str, Any]:
    return {"linear_tree": True, "linear_lambda": penalty, "max_bin": bins}


# Each with whether it takes categories as they are, or else their mean targets.
BOOSTERS = (
    (Shape(0.09, 16, 20, 0.5, 0, 1.0, _linear_leaves(100, 127), (20, 1, 1)), True),
    (Shape(0.07, 40, 5, 1.0, 3, 0.8, {}, (5, 30, 1)), True),
    (Shape(0.1, 40, 5, 0.7, 3, 1.0, _linear_leaves(1, 127) | AT_RANDOM), False),
    (Shape(0.07, 24, 20, 1.0, 0, 0.8, _linear_leaves(1, 31) | AT_RANDOM, (5, 1, 1)), True),
)
UNSET = {"colsample_bytree": 1.0, "subsample": 1.0, "reg_lambda": 0, "min_child_samples": 20}


class Rivals(NamedTuple):
    linear: list[Candidate]
    flexible: list[tuple[Candidate, Candidate]]
    """Each as it is raced, and as it is handed over."""
    boosters: list[Start]
    """Without those and the flexible ones, nothing can be said of the noise."""
    left_out: dict[str, str]
    """The description of each that would cost too much, and the reason."""
    standard: list[Start]
    """Where the others need biasvar's own encoder: one that doesn't, if there can be one."""
    most_rows: int | None
    """On which the linear and flexible ones are raced. Only boosters gain much from more."""


def references(model: Any, training: TrainingSet, aim: Aim) -> Rivals:
    """Each takes the same X as the user's `model`, and none is that model again."""
    data = training.data
    table = _Table(data, aim)
    flexible = dict(table.flexible())
    fuller = dict(table.flexible(FULLER if data.n * data.outputs < FULLER_CELLS else 1))
    boosters = (
        table.boosters(table.whole) if data.outputs <= MOST_CLASSES or not table.classes else []
    )
    is_partly_read = table.columns and not table.whole and boosters
    what = "labels" if data.multilabel else "classes"
    costly = f"It would cost too much for {data.outputs:,} {what}."
    return Rivals(
        [*table.linear(), *table.additive(), *table.sparse(training)],
        [
            (rival, fuller[name])
            for name, rival in flexible.items()
            if not same_model(final_step(rival.model)[1], final_step(model)[1])
        ],
        boosters,
        {name: costly for name in USUAL if name not in (*flexible, BOOSTED * bool(boosters))},
        table.boosters(table.columns)[:1] if is_partly_read else [],
        None if table.is_wide else max(RACED_CELLS // table.width, RACED_ROWS),
    )


@dataclass(frozen=True)
class _Table:
    data: Dataset
    aim: Aim

    @property
    def classes(self) -> bool:
        return self.data.model_classes is not None

    @property
    def width(self) -> int:
        return inputs.width(self.data.X) or DENSE_COLUMNS

    @property
    def is_wide(self) -> bool:
        """Whether it is sparse, or becomes so."""
        return sparse.issparse(self.data.X) or len(getattr(self.data.X, "shape", ())) < 2

    @cached_property
    def columns(self) -> Columns | None:
        return columns_of(self.data.X, self.data.X_test)

    @property
    def whole(self) -> Columns | None:
        """Its columns, if scikit-learn's own parts read them all."""
        return self.columns if self.columns and self.columns.is_whole else None

    @property
    def is_plain(self) -> bool:
        return bool(self.whole and not self.whole.levels and not self.whole.has_gaps)

    def rival(self, name: str, *steps: Written | None) -> Candidate:
        *front, last = filter(None, steps)
        model = call(make_pipeline, *front, last) if front else last
        family = type(predictors(last.value)[0]).__name__
        own = Candidate.of(OTHER_FAMILY, f"{name}: {family}", model, family)
        is_sparse = self.data.multilabel and self.data.y_was_sparse
        return own.inside(Thresholded) if is_sparse else own  # which hands on a dense y

    def _named(self, name: str, encoder: Written) -> Written:
        return encoder if encoder.expression.count("(") == 1 else encoder.named(name)

    def one_hot(self) -> Written | None:
        if self.whole:
            return self._named("one_hot", self.whole.one_hot())
        tables = [X for X in (self.data.X, self.data.X_test) if X is not None]
        if all(sparse.issparse(X) and (abs(X.data) < LARGEST).all() for X in tables):
            return None
        are_texts = self.is_wide and all(isinstance(row, str) for X in tables for row in X)
        if are_texts and is_corpus(inputs.as_frame(self.data.X)):
            return call(TfidfVectorizer, **WORD_COUNTS)
        return call(Encoder, dense=False)

    def dense(self, *, means: bool = False) -> Written:
        """With `means`, every column of over two categories becomes their mean targets."""
        if not (columns := self.whole):
            return call(Encoder)
        target = target_type(self.data.y[: self.data.n], self.classes)
        encoder = columns.dense(target, 2) if means else columns.dense(target)
        is_hot = encoder.expression == columns.one_hot().expression
        return self._named("one_hot" if is_hot else "means" if means else "dense", encoder)

    def _for_each(self, model: Written) -> Written:
        """Of several labels a row."""
        return call(OneVsRestClassifier, model) if self.data.multilabel else model

    def linear(self) -> Iterator[Candidate]:
        data, front = self.data, self.one_hot()
        has_codes = not self.is_wide and has_many_categories(data.X)
        if self.classes:
            is_crowded = has_codes or self.width > data.n / 20
            strengths = (1.0, 30.0) if self.is_wide else (1.0, 0.02) if is_crowded else (1.0,)
            models = [
                self._for_each(call(LogisticRegression, C=C, max_iter=300)) for C in strengths
            ]
        elif data.n > (3_000 if self.is_wide or has_codes else 50_000):
            # Leave-one-out needs a dense Gram matrix.
            models = [call(Ridge, alpha=alpha) for alpha in ((0.3, 10.0) if has_codes else (1.0,))]
        else:
            models = [call(RidgeCV, alphas=ALPHAS)]
        return (self.rival(LINEAR, front, model) for model in models)

    def additive(self) -> Iterator[Candidate]:
        data, curved = self.data, self.whole.curved if self.whole else []
        if not 0 < len(curved) <= min(data.n / 20, SPLINE_CELLS / data.n) or data.outputs > 10:
            return
        ranks = call(QuantileTransformer, n_quantiles=quantiles_for(data.n))
        splines = call(make_pipeline, ranks, call(SplineTransformer))
        curves = call(make_column_transformer, (splines, curved), remainder="passthrough")
        last = call(RidgeCV, alphas=ALPHAS)
        if self.classes:
            last = self._for_each(call(LogisticRegression, C=0.3, max_iter=300))
        yield self.rival(ADDITIVE, self.dense(), call(make_pipeline, curves, last))

    def sparse(self, training: TrainingSet) -> Iterator[Candidate]:
        """Where the columns are too many to tell apart, few of them may matter."""
        rows, front = len(training.rows), self.one_hot()
        if self.is_wide or self.data.y.ndim > 1 or not selection.is_wide(rows, self.width):
            return
        if front and (sample := Site(None, training, (front.value,)).sample):
            models = selection.sparse_models(*sample, rows, self.classes)
            yield from (self.rival(SPARSE, front, model) for model in models)

    def flexible(self, size: int = 1) -> Iterator[tuple[str, Candidate]]:
        """With that many times the usual trees, and more centres."""
        data, unscaled = self.data, None if self.is_plain else self.dense()
        if data.outputs <= MOST_CLASSES or not self.classes:
            kernel = KernelLabeller if data.multilabel else KernelClassifier
            kernel = kernel if self.classes else KernelRegressor
            centres = {"centres": FULLER_CENTRES} if size > 1 and data.n > CENTRES else {}
            yield KERNEL, self.rival(KERNEL, unscaled, call(kernel, **centres))
        else:
            yield from ((name, self.rival(name, self.dense(), m)) for name, m in self._for_many())
        if forest := self._forest(size):
            yield FOREST, self.rival(FOREST, unscaled and self.dense(means=True), forest)

    def _forest(self, size: int) -> Written | None:
        data = self.data
        forest: dict[str, Any] = {"n_estimators": size * FOREST_TREES}
        forest["max_features"] = 0.7 if self.width <= 30 else "sqrt"
        if data.n > 2 * FOREST_ROWS:
            forest |= {"bootstrap": True, "max_samples": round(2 * FOREST_ROWS / data.n, 3)}
        if not self.classes:
            return call(ExtraTreesRegressor, **forest)
        leaves = max(FOREST_CELLS // (2 * FOREST_TREES * data.outputs), 2)
        if leaves <= data.outputs > MOST_CLASSES:
            return None
        if leaves < min(data.n, 2 * FOREST_ROWS):
            forest["max_leaf_nodes"] = leaves
        return call(
            ExtraTreesClassifier, **forest, **{"min_samples_leaf": 2} if self.aim.fears_zero else {}
        )

    def _for_many(self) -> Iterator[tuple[str, Written]]:
        """For many classes. Their cost grows no faster than the table of probabilities."""
        neighbours = int(np.clip(self.data.n / self.data.outputs / 4, 1, 15))
        epochs = int(np.clip(NETWORK_ROWS // self.data.n, 1, 200))
        yield NEIGHBOURS, call(KNeighborsClassifier, neighbours, weights="distance")
        quick = {"learning_rate_init": 0.01, "alpha": 0.01, "max_iter": epochs, "tol": 1e-3}
        yield NETWORK, call(MLPClassifier, **quick)

    def boosters(self, columns: Columns | None) -> list[Start]:
        """Behind standard parts that read those `columns`, or else behind an `Encoder`."""
        data = self.data
        trees = 1 if data.n_classes == 2 else data.outputs
        is_long, is_huge = data.n > FOREST_ROWS, data.n * self.width > HUGE_CELLS
        count = min(MOST_TREES // trees, 1 + BOOSTING_CELLS // (data.n * self.width * trees))
        count = min(count, 1 + data.n // BOOSTING_ROWS, LONG_BOOSTERS if is_long else count)
        starts = []
        for shape, takes_categories in BOOSTERS[: max(count, 1)]:
            shape, categories = shape.for_rows(data.n), list[int]()
            if columns is None:
                front = call(make_pipeline, call(Encoder), bounded()).named("encoder")
            elif takes_categories or not columns.levels:
                front, categories = columns.coded(scaled=not is_huge)
                front = front.named("codes" if categories else "numbers" if is_huge else "scaler")
            else:
                front = call(make_pipeline, self.dense(means=True), bounded())
            settings = shape.lightgbm(bool(categories)) | self._limits(shape, trees)
            settings = {k: v for k, v in settings.items() if UNSET.get(k) != v}
            if self.aim.objective or is_huge:  # linear leaves minimize squares
                settings = {k: v for k, v in settings.items() if not k.startswith("linear_")}
            if categories:  # under its main name, LightGBM warns that it is ignored
                settings["categorical_column"] = categories
            starts.append(Start(partial(self._booster, front, settings), shape.rate))
        return starts

    def _limits(self, shape: Shape, trees: int) -> dict[str, Any]:
        limits: dict[str, Any] = {}
        if self.width > WIDE_COLUMNS:
            share = float(f"{shape.columns * (WIDE_COLUMNS / self.width) ** 0.5:.1g}")
            limits |= {"colsample_bytree": share, "max_bin": 31}
        if trees > 1 and self.classes:  # without a penalty, the steps of a rare class blow up
            limits["reg_lambda"] = max(shape.penalty, 1)
        return limits

    @cached_property
    def _fits_float32(self) -> bool:
        """LightGBM keeps the target so. A logarithm, its own or the aim's, takes any."""
        if self.aim.is_relative or self.aim.objective.get("objective") == "poisson":
            return True
        return fits_float32(self.data.y)

    def _booster(self, front: Written, settings: dict[str, Any], size: Size) -> Candidate:
        model = call(
            LGBMClassifier if self.classes else LGBMRegressor,
            **self.aim.objective,
            learning_rate=size.rate,
            n_estimators=size.rounds,
            **settings,
            **QUIET_LIGHTGBM,
        )
        if not self.classes and self.data.outputs > 1:
            model = call(MultiOutputRegressor, model)
        if not self.classes and not self._fits_float32:
            model = on_standard_target(model)
        return self.rival(BOOSTED, front, self._for_each(model))
