"""Which parameters set a model's flexibility, and the steps that remedies try along each."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from biasvar.data.libraries import ADAPTERS
from biasvar.models.code import Written, call
from biasvar.models.knobs import Knob, Site, Step, TreeLimits, is_number
from biasvar.models.usual_names import by_usual_names

Steps = Callable[[Site], Iterable[Step]]

# Penalties

_ALPHA = Knob("alpha", (10, 100), (0.1, 0.01), starts=(0.1, 10))
_ROW_ALPHA = replace(_ALPHA, starts=(0.01, 1))  # beside a mean loss, or a count
_C = Knob("C", (0.1, 0.01), (10, 100), starts=(100, 1, 0.01))
_SVM_C = Knob("C", (0.1,), (10,), starts=(1_000, 1))  # a kernel machine's time grows with C


def _emptying_alpha(site: Site) -> float:
    """The least L1 penalty that sets every coefficient to 0."""
    if site.sample is None:
        return math.inf
    X, y = site.sample
    slopes = X.T @ (y - y.mean(axis=0) * site["fit_intercept"]) / len(y)
    share = site.number("l1_ratio", 0 if site["l1_ratio"] == 0 else 1)
    return np.linalg.norm(slopes, axis=1).max() / share if share else math.inf


def _lasso(site: Site) -> Iterable[Step]:
    if not 0 < (most := _emptying_alpha(site)) < math.inf:
        return _ROW_ALPHA(site)
    return replace(_ALPHA, most=most, starts=(most / 1_000, most / 30))(site)


def _penalty(knob: Knob, *starts: float) -> Steps:
    """For a model whose `penalty=None` turns that parameter off."""

    def steps(site: Site) -> Iterable[Step]:
        if site["penalty"] is not None:
            return knob(site)
        return (("regularize", {"penalty": "l2", knob.name: start}) for start in starts)

    return steps


def _beyond(name: str, stiffer: float) -> Steps:
    """For a model that chooses among some strengths by itself: strengths past either end."""

    def steps(site: Site) -> Iterator[Step]:
        given = site[name] if np.ndim(site[name]) else ()
        if strengths := [float(value) for value in given if 0 < value < math.inf]:
            for kind, factor in (("regularize", stiffer), ("add_capacity", 1 / stiffer)):
                end = max(strengths) if factor > 1 else min(strengths)
                yield kind, {name: [float(f"{end * factor**i:.2g}") for i in (0.5, 1, 2)]}

    return steps


def _logistic_cv(site: Site) -> Iterable[Step]:
    if np.ndim(site["Cs"]):
        return _beyond("Cs", 0.1)(site)
    # Its own grid runs from 1e-4 to 1e4, and accuracy often picks badly within it.
    return ("regularize", {"Cs": [0.003, 0.03]}), ("add_capacity", {"Cs": [30.0, 300.0]})


_PATH = Knob("eps", (100,), (0.01,), most=0.3, when=lambda s: not np.ndim(s["alphas"]))
_PRIOR = Knob("lambda_1", (10,), (0.1,), starts=(1, 100))


def _discriminant(site: Site) -> Iterator[Step]:
    if site["covariance_estimator"] is not None:
        return
    if site["solver"] != "svd":
        yield from Knob("shrinkage", (3,), (0.3,), most=1, unset=0.1, starts=(0.1, 0.5))(site)
    else:  # which can't shrink; and only "eigen" transforms
        solver = "lsqr" if site.predicts else "eigen"
        yield from (("regularize", {"solver": solver, "shrinkage": s}) for s in (0.1, 0.5))


# Kernels

_GAMMA_KERNELS = ("rbf", "poly", "polynomial", "sigmoid", "laplacian", None)


def _usual_gamma(site: Site) -> float:
    if site["gamma"] != "scale":
        return 1 / site.columns
    if site.sample is None:
        return math.nan
    X = site.sample[0]
    variance = X.multiply(X).mean() - X.mean() ** 2 if sparse.issparse(X) else X.var()
    return 1 / (X.shape[1] * variance) if variance > 0 else math.nan


_GAMMA = Knob(
    "gamma", (0.25,), (4,), unset=_usual_gamma, when=lambda s: s["kernel"] in _GAMMA_KERNELS
)
_NEIGHBOURS = Knob("n_neighbors", (3, 10), (0.3,), most=lambda s: s.rows / 2, whole=True)


def _by_distance(site: Site) -> Iterator[Step]:
    if site["weights"] == "uniform" and site["n_neighbors"] != 1:
        yield "add_capacity", {"weights": "distance"}


def _length_scales(site: Site) -> Iterator[Step]:
    """Of a Gaussian process. Those that a fit would tune by itself are left to it."""
    from sklearn.gaussian_process.kernels import RBF, ConstantKernel

    if site["kernel"] is None and is_classifier(site.model):  # a length scale fixed at 1
        yield "regularize", {"kernel": Written(RBF(3, "fixed"), "RBF(3, 'fixed')", (RBF,))}
        tuned = Written(ConstantKernel() * RBF(), "ConstantKernel() * RBF()", (ConstantKernel, RBF))
        yield "add_capacity", {"kernel": tuned}
    for part in getattr(site["kernel"], "hyperparameters", ()):
        if part.name.endswith("length_scale") and (part.fixed or site["optimizer"] is None):
            scale = site["kernel"].get_params()[part.name]
            for kind, factor in (("regularize", 3), ("add_capacity", 0.3)) * is_number(scale):
                yield kind, {f"kernel__{part.name}": float(f"{scale * factor:.2g}")}


# Trees


def _rounds(name: str, unset: float = math.nan) -> Knob:
    return Knob(name, (0.4,), (3,), most=3_000, unset=unset, whole=True, looser_kind="train_longer")


_MORE_TREES = Knob("n_estimators", (5,), (), most=100, whole=True, stiffer_kind="bagging")
_DEPTH = Knob("max_depth", (0.5,), (1.5, 3), whole=True)
_LEAVES = Knob("max_leaf_nodes", (0.25,), (4,), least=2, whole=True)
_LEAF = Knob("min_samples_leaf", (), (0.2,))  # a booster is made stiffer by its other limits
_PRUNING = Knob("ccp_alpha", (4,), (0.1,)), Knob("min_impurity_decrease", (4,), (0.1,))


def _is_unpruned(site: Site) -> bool:
    return not any(site[knob.name] for knob in _PRUNING)


def _splits_bind(site: Site) -> bool:
    return site.number("min_samples_split", 2) > 2 * site.number("min_samples_leaf", 1)


_TREE = (
    TreeLimits(_DEPTH, _LEAVES, replace(_LEAF, stiffer=(5, 20), when=_is_unpruned), slack=6),
    Knob("min_samples_split", (), (0.2,), least=2, whole=True, when=_splits_bind),
    *_PRUNING,
)
_BOOSTED_TREE = TreeLimits(replace(_DEPTH, most=8), _LEAVES, _LEAF)
_LEAFWISE_TREE = TreeLimits(_DEPTH, _LEAVES, _LEAF)
_XGB_TREE = TreeLimits(
    replace(_DEPTH, unset=6, most=10),
    replace(_LEAVES, name="max_leaves"),
    replace(_LEAF, name="min_child_weight", when=lambda s: s.number("min_child_weight", 1) > 1),
)


def _xgboost(site: Site) -> Iterable[Step]:
    if site["booster"] == "gblinear":
        return replace(_ROW_ALPHA, name="reg_lambda", unset=0)(site)
    return _XGB_TREE(site)


def _default_tree(kind: str, **settings: int) -> Steps:
    """For an ensemble that was left to build its own tree."""

    def steps(site: Site) -> Iterator[Step]:
        if site["estimator"] is None:
            tree = DecisionTreeClassifier if is_classifier(site.model) else DecisionTreeRegressor
            yield kind, {"estimator": call(tree, **settings)}

    return steps


# Networks

_EPOCHS = Knob("max_iter", (), (4,), whole=True, looser_kind="train_longer")


def _wider_layers(site: Site) -> Iterator[Step]:
    if sizes := np.ravel(site["hidden_layer_sizes"]).tolist():
        yield "add_capacity", {"hidden_layer_sizes": tuple(max(2 * size, 32) for size in sizes)}


_DECAY = Knob(
    "optimizer__weight_decay",
    (10,),
    (0.1,),
    unset=0,
    starts=(0.001, 0.03),
    when=lambda s: "weight_decay" in inspect.signature(s["optimizer"]).parameters,
)


def _skorch(site: Site) -> Iterator[Step]:
    """Its optimizer has a weight decay even where none is set."""
    yield from by_usual_names(site)
    yield from () if site[_DECAY.name] is not None else _DECAY(site)


# Features


def _count(name: str, most: Callable[[Site], float], **more: Any) -> Knob:
    return Knob(name, (0.5,), (2,), most=most, whole=True, **more)


def _rank(site: Site) -> float:
    is_arpack = "arpack" in (site["svd_solver"], site["algorithm"])
    return min(site.columns, site.rows) - is_arpack


def _kept(name: str, most: Callable[[Site], float], unset: float = math.nan) -> Steps:
    """A number of columns, or a fraction. `unset` is the fraction of them that a word keeps."""

    def steps(site: Site) -> Iterable[Step]:
        if (share := site.number(name, 1)) < 1:
            left = {
                "regularize": min(4 * (1 - share), 1 - share / 2),
                "add_capacity": 0.2 - share / 5,
            }
            return ((kind, {name: 1 - float(f"{rest:.1g}")}) for kind, rest in left.items())
        return _count(name, most, unset=lambda s: unset * most(s))(site)

    return steps


def _columns(site: Site) -> float:
    return site.columns


def _outputs(site: Site) -> float:
    return min(site.columns, site.training.data.outputs if site.training else math.inf)


def _degree(site: Site) -> Iterator[Step]:
    """Also for a pair of the lowest and the highest."""
    *lowest, highest = np.ravel(site["degree"]).tolist()
    most = site.columns if site["interaction_only"] else 12
    highest = min(highest, most)
    for kind, new in (("regularize", highest // 2), ("add_capacity", max(highest * 3 // 2, 2))):
        if max([1, *lowest]) <= (new := min(new, most)) != highest:
            yield kind, {"degree": (*lowest, new) if lowest else new}


def _each(names: str, *steps: Steps) -> dict[str, tuple[Steps, ...]]:
    return dict.fromkeys(names.split(), steps)


FLEXIBILITY: dict[str, tuple[Steps, ...]] = {
    # By the start of a class's name, or of a base class's. The first that matches holds.
    **_each("RidgeCV RidgeClassifierCV", _beyond("alphas", 10)),
    **_each(
        "LassoCV ElasticNetCV MultiTaskLassoCV MultiTaskElasticNetCV", _beyond("alphas", 10), _PATH
    ),
    **_each("LogisticRegressionCV", _logistic_cv),
    **_each("LassoLarsCV LassoLarsIC LarsCV OrthogonalMatchingPursuitCV"),
    **_each("Ridge Huber", _ALPHA),
    **_each("Lasso ElasticNet", _lasso),
    **_each("Lars", _count("n_nonzero_coefs", _columns)),
    **_each("OrthogonalMatchingPursuit", _kept("n_nonzero_coefs", _columns, 0.1)),
    **_each("BayesianRidge ARDRegression", _PRIOR),
    **_each("SGD Perceptron", _penalty(replace(_ALPHA, starts=(1e-4, 0.01)), 0.001, 0.1)),
    **_each("Poisson Gamma Tweedie QuantileRegressor", _ROW_ALPHA),
    **_each("MultinomialNB BernoulliNB ComplementNB CategoricalNB", _ROW_ALPHA),
    **_each("GaussianNB", Knob("var_smoothing", (10,), (0.1,), starts=(0.01, 0.3))),
    **_each("LinearDiscriminant", _discriminant),
    **_each("QuadraticDiscriminant", Knob("reg_param", (3,), (0.3,), most=1, starts=(0.1, 0.5))),
    **_each("NearestCentroid", Knob("shrink_threshold", (2,), (0.3,), unset=0, starts=(0.5,))),
    **_each("LogisticRegression", _penalty(_C, 1.0, 0.01)),
    **_each("LinearSV PassiveAggressive", _C),
    **_each("NuSVC", Knob("nu", (), (0.4,)), _GAMMA),  # a larger nu may have no solution
    **_each("SVC SVR NuSVR", _SVM_C, _GAMMA),
    **_each("KernelRidge", replace(_ALPHA, starts=(1e-6, 0.001, 0.1)), _GAMMA),
    **_each("GaussianProcessRegressor", replace(_ROW_ALPHA, looser=(0.1,)), _length_scales),
    **_each("GaussianProcessClassifier", _length_scales),
    **_each(
        "LabelPropagation LabelSpreading",
        _GAMMA,
        replace(_NEIGHBOURS, when=lambda s: s["kernel"] == "knn"),
    ),
    **_each("KNeighborsRegressor KNeighborsClassifier", _NEIGHBOURS, _by_distance),
    **_each("RadiusNeighbors", Knob("radius", (2,), ())),  # a smaller one may hold no row
    **_each("PLSRegression", _count("n_components", _rank)),
    **_each("PLS CCA", _count("n_components", _outputs)),
    **_each("RandomForest ExtraTrees", _MORE_TREES, *_TREE),
    **_each("DecisionTree ExtraTree", *_TREE),
    **_each("Bagging", _MORE_TREES, _default_tree("regularize", min_samples_leaf=5)),
    **_each("AdaBoostC", _rounds("n_estimators"), _default_tree("add_capacity", max_depth=3)),
    **_each("AdaBoostR", _rounds("n_estimators"), _default_tree("add_capacity", max_depth=6)),
    **_each("GradientBoosting", _rounds("n_estimators"), _BOOSTED_TREE),
    **_each("HistGradientBoosting", _rounds("max_iter"), _LEAFWISE_TREE),
    **_each("XGBRF", _MORE_TREES, _xgboost),
    **_each("XGB", _rounds("n_estimators", 100), _xgboost),
    **_each("LGBM", _rounds("n_estimators"), _LEAFWISE_TREE),  # its aliases include those names
    **_each(
        "CatBoost", _rounds("iterations", 1_000), replace(_DEPTH, name="depth", unset=6, most=8)
    ),
    **_each(
        "MLP",
        Knob("alpha", (1e3, 1e4), (), most=30, starts=(0.1, 1)),
        _wider_layers,
        _EPOCHS,
        Knob("alpha", (), (0.1,), least=0.001),
    ),
    **_each("NeuralNet", _skorch),
    **_each("PolynomialFeatures", _degree),
    **_each(
        "SplineTransformer",
        _count("n_knots", lambda s: s.rows, least=2, when=lambda s: isinstance(s["knots"], str)),
    ),
    **_each("KBinsDiscretizer", _count("n_bins", lambda s: s.rows, least=2)),
    **_each("PCA", _kept("n_components", _rank, 1)),
    **_each("TruncatedSVD", _count("n_components", _rank)),
    **_each("Nystroem KernelPCA", _count("n_components", lambda s: s.rows), _GAMMA),
    **_each("RBFSampler", _count("n_components", lambda s: math.inf), _GAMMA),
    **_each("SelectKBest", _kept("k", _columns, 1)),
    **_each("SelectPercentile", _count("percentile", lambda s: 100)),
    **_each("RFECV"),
    **_each("RFE", _kept("n_features_to_select", _columns, 0.5)),
}


def knobs(estimator: Any) -> tuple[Steps, ...]:
    packages = ("sklearn", *ADAPTERS)
    for kind in (base for base in type(estimator).__mro__ if base.__module__.startswith(packages)):
        for start, own in FLEXIBILITY.items():
            if kind.__name__.startswith(start):
                return own
    return () if type(estimator).__module__.startswith("sklearn") else (by_usual_names,)
