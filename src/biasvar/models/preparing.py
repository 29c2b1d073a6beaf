"""Changes to the columns that a model's last step gets: scale, select, drop or add some.

- `scale_features`: `StandardScaler`, where the model depends on scale and one column's spread is
  three times another's, or that far from 1; `QuantileTransformer` for neighbours and kernels on
  skewed columns.
- `select_features`: `SelectKBest`, or L1 for a linear model, where there are over half as many
  columns as rows.
- `drop_columns`: `SelectFromModel`, where a third of the columns (two thirds for a forest or
  booster, on up to 5,000 rows) do no more than shuffled ones. Each fit chooses its own.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import skew
from sklearn.base import clone
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    PolynomialFeatures,
    QuantileTransformer,
    SplineTransformer,
    StandardScaler,
)

from biasvar.data.learner import Learner
from biasvar.data.libraries import parts
from biasvar.data.libraries.scikit_learn import (
    final_step,
    is_one_of,
    is_search,
    members,
    predictors,
)
from biasvar.models import selection
from biasvar.models.candidate import Candidate
from biasvar.models.changes import copy_of, with_settings
from biasvar.models.code import Written, call, named_function, written
from biasvar.models.features import FAR, AddedFeatures, expandable, knots_for, quantiles_for
from biasvar.models.knobs import Site, TrainingSet
from biasvar.models.references import ALPHAS
from biasvar.models.steps import sites_in

ALSO_LINEAR = ("LinearSVC", "LinearSVR", "LinearDiscriminantAnalysis")
TREE_ENSEMBLES = {
    *("BaseForest", "BaseGradientBoosting", "BaseHistGradientBoosting"),
    *("LGBMModel", "XGBModel", "CatBoost"),
}
SCALE_FREE = {
    *TREE_ENSEMBLES,
    *("BaseDecisionTree", "LinearRegression", "LinearDiscriminantAnalysis", "_BaseNB"),
    *("DummyRegressor", "DummyClassifier", "_Kernel", "QuadraticDiscriminantAnalysis"),
}
UNEVEN_SCALES = 3.0  # a column's spread is this many times another's, or this far from 1
BY_DISTANCE = {"KNeighborsMixin", "BaseLibSVM", "KernelRidge"}
SKEWED = 2.0  # the far rows of such a column swamp its other distances
MOST_ROWS_FOR_TREES = 5_000  # on more, they pass over a useless column by themselves
FEW_COLUMNS = 4  # among so few, none is looked for to drop
USELESS, USELESS_TO_TREES = 1 / 3, 2 / 3  # of the columns: with fewer, little is to be gained


def preparations(learner: Learner, training: TrainingSet) -> list[Candidate]:
    if (
        not hasattr(learner.template, "set_params")
        or learner.is_pairwise
        or learner.takes_positions
    ):
        return []
    last = _LastStep(learner, *_last_step(Site(learner.template, training)))
    return [*_scaling(last), *_selecting(last), *_for_linear(last)]


@dataclass(frozen=True)
class _LastStep:
    learner: Learner
    path: str
    """Its name as a parameter. It is empty where that step is the whole model."""
    site: Site

    @cached_property
    def inner(self) -> Any:
        """The step, or the model that it searches over."""
        last = self.site.model
        return members(last).get("estimator", last) if hasattr(last, "refit") else last

    @property
    def is_linear(self) -> bool:
        kind = type(self.inner)
        return kind.__module__.startswith("sklearn.linear_model") or kind.__name__ in ALSO_LINEAR

    @property
    def is_searched(self) -> bool:
        return bool(self.path) and final_step(self.learner.template)[0] != f"{self.path}__"

    @property
    def is_sparse(self) -> bool:
        return bool(self.site.sample and sparse.issparse(self.site.sample[0]))

    def replaced(self, kind: str, description: str, *steps: Written) -> Candidate:
        pipeline = call(make_pipeline, *steps)
        if not self.path:
            return Candidate.of(kind, description, pipeline)
        return with_settings(self.learner, kind, description, {self.path: pipeline})

    def behind(self, kind: str, description: str, *steps: Written) -> Candidate:
        """In a pipeline it is a step of its own, so that the names of parameters still hold."""
        copy = copy_of(self.learner).written
        if not self.path:
            return self.replaced(kind, description, *steps, copy)
        prefix = self.path.rpartition("__")[0]
        name = f"{prefix}__steps" if prefix else "steps"
        *first, final = copy.value.get_params()[name]
        own = f"{copy.expression}.get_params()[{name!r}]" if prefix else f"{copy.expression}.steps"
        added = written([(f"{kind}_{i}", one) for i, one in enumerate(steps, len(first) + 1)])
        expression = f"[*{own}[:-1], {added.expression[1:-1].strip().rstrip(',')}, {own}[-1]]"
        longer = Written([*first, *added.value, final], expression, added.uses)
        changed = with_settings(self.learner, kind, description, {name: longer})
        return Candidate.of(kind, description, changed.written)


def _last_step(site: Site) -> tuple[str, Site]:
    """The last step of the innermost pipeline, and its name as a parameter; or the model itself."""
    model = site.model
    if isinstance(model, Pipeline) or (is_search(model) and isinstance(model.estimator, Pipeline)):
        name, inner = next(iter(sites_in(site).items()), ("", None))
        if inner is not None and inner.predicts:
            rest, inner = _last_step(inner)
            if rest or isinstance(model, Pipeline):  # else the search sets its last step
                return "__".join(filter(None, (name, rest))), inner
    return "", site


def is_of_tree_ensembles(model: Any) -> bool:
    """Whether a forest or a booster makes its predictions, or a part of them."""
    return any(is_one_of(one, TREE_ENSEMBLES) for one in predictors(model))


def _takes_arrays(last: _LastStep) -> bool:
    """Whether it is known to ask nothing of a frame, which a step in front would make an array."""
    inner = [type(part).__module__ for part in parts(last.site.model)]
    known = ("sklearn", "lightgbm", "xgboost", "skorch", "biasvar")
    is_open = is_search(last.site.model) and isinstance(last.site.model.estimator, Pipeline)
    return (
        not is_open
        and last.site.sample is not None
        and all(module.startswith(known) and "compose._column" not in module for module in inner)
    )


def _scaling(last: _LastStep) -> Iterator[Candidate]:
    site = last.site
    scales_itself = any(isinstance(part, StandardScaler) for part in parts(site.model))
    if scales_itself or all(is_one_of(one, SCALE_FREE) for one in predictors(site.model)):
        return
    if not (_takes_arrays(last) and site.sample) or last.is_sparse:
        return
    if not np.isfinite(X := site.sample[0]).all():
        return
    varied = [column for column in X.T if len(np.unique(column)) > 2]  # flags may stay small
    spreads = [column.std() for column in varied]
    if spreads and max(*spreads, 1) > UNEVEN_SCALES * min(*spreads, 1):
        words = f"Scale the features: StandardScaler before {type(last.inner).__name__}"
        yield last.behind("scale_features", words, call(StandardScaler))
    is_skewed = any(abs(skew(column)) > SKEWED for column in varied)
    if is_skewed and is_one_of(last.inner, BY_DISTANCE):
        ranks = call(QuantileTransformer, n_quantiles=quantiles_for(site.rows))
        words = (
            f"Scale the features by rank: QuantileTransformer before {type(last.inner).__name__}"
        )
        yield last.behind("scale_features", words, ranks)


def _selecting(last: _LastStep) -> Iterator[Candidate]:
    site = last.site
    if not (site.training and site.sample and _takes_arrays(last)):
        return
    (X, y), data = site.sample, site.training.data
    if data.y.ndim > 1 or X.shape[1] <= FEW_COLUMNS:
        return
    if not selection.is_wide(site.rows, X.shape[1]):
        yield from () if last.is_sparse else _dropping(last, X, y, data.classes is not None)
        return
    if not np.isfinite(X.data if last.is_sparse else X).all():
        return
    for k, selector in selection.best_columns(site.rows, X.shape[1], data.classes is not None):
        words = f"Select features: SelectKBest(k={k}) before {type(last.inner).__name__}"
        yield last.behind("select_features", words, selector)
    if last.is_linear and not last.is_searched:
        standard = call(StandardScaler, **{"with_mean": False} if last.is_sparse else {})
        scaler = [] if site.before and isinstance(site.before[-1], StandardScaler) else [standard]
        for model in selection.sparse_models(X, y, site.rows, data.classes is not None, last.inner):
            words = f"Use an L1 penalty: {' '.join(model.expression.split())}"
            yield last.replaced("select_features", words, *scaler, model)


def _dropping(last: _LastStep, X: Any, y: Any, classes: bool) -> Iterator[Candidate]:
    """The columns are chosen anew in each fit, so no tested row has a say in that."""
    site, ranker = last.site, selection.ranker(classes)
    if (has_trees := is_of_tree_ensembles(site.model)) and site.rows > MOST_ROWS_FOR_TREES:
        return
    useless = selection.useless_columns(clone(ranker.value), X, y.argmax(1) if classes else y[:, 0])
    least = USELESS_TO_TREES if has_trees else USELESS
    if not least <= len(useless) / X.shape[1] < 1:
        return
    words = f"Drop the {len(useless)} least useful of {X.shape[1]} columns"
    given = site.training.data if site.training else None
    if given and not given.anonymous and all(map(_keeps_columns, site.before)):
        names = given.X.columns if isinstance(given.X, pd.DataFrame) else np.arange(X.shape[1])
        words += f", such as {', '.join(map(repr, names[useless[:3]].tolist()))}"
    kept = X.shape[1] - len(useless)
    selector = call(SelectFromModel, ranker, threshold=0.0, max_features=kept)
    has_odd_names = not all(
        str(name).isidentifier() for name in getattr(given and given.X, "columns", ())
    )
    bare = [call(FunctionTransformer, named_function(np.asarray))] * has_odd_names  # for LightGBM
    yield last.behind("drop_columns", f"{words}: SelectFromModel", *bare, selector)


def _keeps_columns(step: Any) -> bool:
    return type(step).__name__.endswith("Scaler")


def _for_linear(last: _LastStep) -> Iterator[Candidate]:
    """More features in front of a linear model, and a penalty for one that has none."""
    if not last.is_linear:
        return
    site, ridge = last.site, call(RidgeCV, alphas=ALPHAS)
    unpenalized = type(site.model) is LinearRegression and not last.is_searched
    if unpenalized:
        words = "Regularize: RidgeCV in place of LinearRegression"
        yield last.replaced("regularize", words, call(StandardScaler, with_mean=False), ridge)
    for kind in ("splines", "interactions"):
        if site.sample and not len(expandable(site.sample[0], kind)):
            continue
        name, added = _added(site, kind)
        words = f"Add {kind}: {name} before "
        if unpenalized:  # least squares would pay for the new columns in variance
            scaler = call(StandardScaler, **{"with_mean": False} if last.is_sparse else {})
            yield last.replaced("add_features", words + "RidgeCV", scaler, *added[-1:], ridge)
        else:
            yield last.behind("add_features", words + type(site.model).__name__, *added)


def _added(site: Site, kind: Any) -> tuple[str, list[Written]]:
    """scikit-learn's own, where every column is to be expanded and none has far rows."""
    X = site.sample[0] if site.sample else None
    if (
        X is None
        or sparse.issparse(X)
        or len(expandable(X, kind)[: AddedFeatures.MOST_EXPANDED]) < X.shape[1]
        or (abs(X - X.mean(axis=0)) > FAR * X.std(axis=0)).any()
        or site.rows * X.shape[1] ** 2 > AddedFeatures.MOST_CELLS / 12
    ):
        most = AddedFeatures.most_for(kind, site.training.data.n if site.training else 1)
        settings = {"most": most} if most < AddedFeatures.MOST_EXPANDED else {}
        return f"AddedFeatures({kind!r})", [call(AddedFeatures, kind, **settings)]
    if kind == "interactions":
        products = call(PolynomialFeatures, include_bias=False)
        return "PolynomialFeatures", [call(StandardScaler), products]
    splines = call(SplineTransformer, knots_for(site.rows, X.shape[1]), include_bias=False)
    return "SplineTransformer", [call(make_union, call(FunctionTransformer), splines)]
