"""Which parameters set a model's flexibility, and the steps that remedies try along each."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

Steps = tuple[float, ...]


@dataclass(frozen=True)
class Knob:
    name: str
    stiffer: Steps
    looser: Steps
    """Factors on the current value."""
    default: float | None = None
    """The value when it is unset. With none, an unset parameter is left alone."""
    least: float = 0
    most: float = float("inf")
    looser_kind: str = "add_capacity"
    stiffer_kind: str = "regularize"

    def steps(self, value: Any) -> list[tuple[str, Any]]:
        """Each new value to try, with its kind of remedy."""
        value = self.default if value is None else value
        if isinstance(value, bool) or not isinstance(value, (int, float)) or value <= 0:
            return []
        kinds = {}
        for kind, factors in ((self.stiffer_kind, self.stiffer), (self.looser_kind, self.looser)):
            for factor in factors:
                new = min(max(value * factor, self.least), self.most)
                whole = isinstance(value, int) and self.least >= 1
                kinds[round(new) if whole else float(f"{new:.2g}")] = kind
        return [(kind, new) for new, kind in kinds.items() if new != value]


def _rounds(name: str, default: int | None = None) -> Knob:
    return Knob(name, (0.4,), (3,), default, least=1, most=3_000, looser_kind="train_longer")


def _depth(name: str, default: int | None = None, most: int = 40) -> Knob:
    return Knob(name, (0.5,), (1.5, 3), default, least=1, most=most)


_ALPHA = Knob("alpha", (10, 100), (0.1, 0.01))
_C = Knob("C", (0.1, 0.01), (10, 100))
_SVM_C = Knob("C", (0.1,), (10,))  # a kernel machine's time grows with C
_GAMMA = Knob("gamma", (0.25,), (4,))
_LEAF = Knob("min_samples_leaf", (5, 20), (0.2,), least=1)
_LEAVES = Knob("max_leaf_nodes", (0.25,), (4,), least=2)
_TREE = (_LEAF, _depth("max_depth"), _LEAVES)
_MORE_TREES = Knob("n_estimators", (5,), (), least=1, most=100, stiffer_kind="bagging")
_EPOCHS = Knob("max_iter", (), (4,), least=1, looser_kind="train_longer")

FLEXIBILITY: dict[str, tuple[Knob, ...]] = {
    # By the start of a class's name, or of a base class's. The first that matches holds.
    **dict.fromkeys(("RidgeCV", "RidgeClassifierCV", "LassoCV", "LogisticRegressionCV"), ()),
    **dict.fromkeys(("Ridge", "Lasso", "ElasticNet", "MultiTask", "Huber", "SGD"), (_ALPHA,)),
    **dict.fromkeys(("Poisson", "Gamma", "Tweedie", "QuantileRegressor"), (_ALPHA,)),
    **dict.fromkeys(("MultinomialNB", "BernoulliNB", "ComplementNB"), (_ALPHA,)),
    **dict.fromkeys(("LogisticRegression", "LinearSV", "PassiveAggressive"), (_C,)),
    **dict.fromkeys(("SVC", "SVR", "NuSV"), (_SVM_C, _GAMMA)),
    "KernelRidge": (_ALPHA, _GAMMA),
    "GaussianProcessRegressor": (Knob("alpha", (1e4, 1e8), (), most=10),),
    "KNeighbors": (Knob("n_neighbors", (3, 10), (0.3,), least=1),),
    "RadiusNeighbors": (Knob("radius", (2,), (0.5,)),),
    "PLS": (Knob("n_components", (0.5,), (2,), least=1),),
    **dict.fromkeys(("RandomForest", "ExtraTrees"), (_MORE_TREES, *_TREE)),
    **dict.fromkeys(("DecisionTree", "ExtraTree"), _TREE),
    "Bagging": (_MORE_TREES,),
    "AdaBoost": (_rounds("n_estimators"),),
    "GradientBoosting": (_rounds("n_estimators"), _depth("max_depth", most=8)),
    "HistGradientBoosting": (_rounds("max_iter"), _LEAVES, Knob("max_depth", (), (2,), least=1)),
    "XGB": (_rounds("n_estimators", 100), _depth("max_depth", 6, most=10)),
    "LGBM": (_rounds("n_estimators"), Knob("num_leaves", (0.25,), (4,), least=2)),
    "CatBoost": (_rounds("iterations"), _rounds("n_estimators"), _depth("depth", 6, most=8)),
    "MLP": (Knob("alpha", (1e3, 1e4), (0.1,), most=30), _EPOCHS),
    "NeuralNet": (Knob("max_epochs", (), (3,), least=1, looser_kind="train_longer"),),
    "PolynomialFeatures": (Knob("degree", (0.5,), (1.5,), least=1, most=12),),
    "SplineTransformer": (Knob("n_knots", (0.5,), (2,), least=2),),
    **dict.fromkeys(
        ("PCA", "TruncatedSVD", "Nystroem"), (Knob("n_components", (0.5,), (2,), least=1),)
    ),
    "SelectKBest": (Knob("k", (0.5,), (2,), least=1),),
}


def knobs(estimator: Any) -> tuple[Knob, ...]:
    for kind in type(estimator).__mro__:
        for start, own in FLEXIBILITY.items():
            if kind.__name__.startswith(start):
                return own
    return ()
