"""Good settings of a booster or a forest, from which to tune all its parameters at once.

`calibration/portfolio.py` chose those of LightGBM, histogram boosting and forests. Other boosters
get the nearest to those of histogram boosting.

A start sets rate, rounds, leaves, sampling and penalties. Each start is fitted with 100 rounds and
predicts after several numbers of them; two that still improve get 300. The best goes on to the
race, and for a lone booster a close second too. Above ten classes there is neither a longer fit nor
a second. This reaches inside pipelines, wrappers and blends. A DART booster, and one inside a
search, takes steps as other models do.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline

from biasvar.data.libraries.scikit_learn import is_frozen, is_one_of, is_search
from biasvar.models.candidate import TUNED, Candidate
from biasvar.models.knobs import Site, is_number
from biasvar.models.parameters import full_name, with_parameters
from biasvar.models.steps import sites_in

USUAL_ROWS = 2_000  # of the tables on which the settings were chosen
OWN_RATES = (0.1, 0.3)  # the range of the rate at which the user's own shape of tree is scouted
WIDE_BOOSTER, FEW_BINS = 100, 63  # columns, and the bins of each
WIDE_FOREST = 4  # times the root of the columns: the most that a split looks at
# Each of their members predicts the target by itself, and is scouted so.
AVERAGES = {
    *("VotingRegressor", "VotingClassifier", "StackingRegressor", "StackingClassifier"),
    *("Blend", "Bagged", "BaseBagging", "CalibratedClassifierCV"),
}


class Size(NamedTuple):
    rounds: int
    """Or a forest's trees."""
    rate: float | None = None

    @property
    def reach(self) -> float:
        """How far a booster gets. Sizes with the same give much the same model."""
        return self.rounds * (self.rate or 1)


@dataclass(frozen=True, eq=False)
class Start:
    """A booster or a forest, with all set but its size."""

    model: Callable[[Size], Candidate]
    rate: float | None
    """The one at which it stops within 100 rounds on most tables. A forest has none."""
    settings: Callable[[Size], dict[str, Any]] | None = None
    """For a part of the user's model: the change to the whole."""


class Tunable(NamedTuple):
    prefix: str
    """Of its parameters' names."""
    size: Size
    starts: list[Start]
    """For a booster, the first has the user's own shape of tree."""
    is_whole: bool
    """Whether its scouts are the user's whole model, and not just one of its members."""


def grown(leaves: int, rows: float) -> int:
    """The leaves that suit so many rows."""
    return max(round(leaves * float(np.clip(rows / USUAL_ROWS, 1 / 8, 64)) ** (1 / 3)), 2)


def leaf_rows(usual: int, rows: float) -> int:
    return int(np.clip(rows // 20, 1, usual))


class Shape(NamedTuple):
    rate: float
    leaves: int
    leaf: int
    """The fewest rows in one."""
    columns: float
    penalty: float
    rows: float = 1.0
    more: Mapping[str, Any] = {}
    categories: tuple[int, int, int] = (5, 30, 1)

    def for_rows(self, rows: float) -> Shape:
        return self._replace(leaves=grown(self.leaves, rows), leaf=leaf_rows(self.leaf, rows))

    @property
    def depth(self) -> int:
        return round(math.log2(self.leaves) + 0.5)

    def lightgbm(self, has_categories: bool) -> dict[str, Any]:
        names = ("min_data_per_group", "cat_smooth", "cat_l2") * has_categories
        return {
            "num_leaves": self.leaves,
            "min_child_samples": self.leaf,
            "colsample_bytree": self.columns,
            "subsample": self.rows,
            **({"subsample_freq": 1} if self.rows < 1 else {}),
            "reg_lambda": self.penalty,
            **self.more,
            **dict(zip(names, self.categories, strict=False)),
        }


AT_RANDOM = {"extra_trees": True}
LIGHTGBM = (
    Shape(0.2, 4, 5, 0.7, 3, 0.8, categories=(20, 1, 10)),
    Shape(0.3, 16, 2, 0.7, 30, 0.8, AT_RANDOM, (20, 10, 10)),
    Shape(0.18, 24, 20, 1.0, 30, 0.5, categories=(5, 1, 10)),
    Shape(0.3, 3, 5, 0.5, 3, 0.5, AT_RANDOM),
    Shape(0.07, 40, 5, 1.0, 3, 0.8),
)
HISTOGRAM = (
    Shape(0.16, 8, 10, 0.5, 3),
    Shape(0.3, 3, 2, 0.3, 3),
    Shape(0.09, 12, 10, 0.3, 0),
    Shape(0.09, 24, 5, 0.3, 3),
)
FOREST = ((0.5, 5), (0.5, 1), (0.3, 8))  # the share of the columns, and the fewest rows in a leaf


def _lightgbm(site: Site, shape: Shape) -> dict[str, Any]:
    kinds = getattr(site.training.data.X, "dtypes", ()) if site.training else ()
    has_categories = not site.before and any(str(kind) == "category" for kind in kinds)
    off = {"extra_trees": False} if site["extra_trees"] else {}
    return {"max_depth": -1} | off | shape.lightgbm(has_categories)


def _histogram(site: Site, shape: Shape) -> dict[str, Any]:
    limits = {"max_depth": None, "max_leaf_nodes": shape.leaves, "min_samples_leaf": shape.leaf}
    return limits | {"max_features": shape.columns, "l2_regularization": shape.penalty}


def _gradient(site: Site, shape: Shape) -> dict[str, Any]:
    limits = {"max_depth": shape.depth, "max_leaf_nodes": None, "min_samples_leaf": shape.leaf}
    return limits | {"max_features": shape.columns}


def _xgboost(site: Site, shape: Shape) -> dict[str, Any]:
    weight = 1 if is_classifier(site.model) else shape.leaf  # a row of a class weighs far below 1
    limits = {"max_depth": shape.depth, "min_child_weight": weight}
    return limits | {"colsample_bynode": shape.columns, "reg_lambda": shape.penalty}


def _catboost(site: Site, shape: Shape) -> dict[str, Any]:
    return {"depth": min(shape.depth + 1, 8)}  # each level of its trees makes one split


class _Booster(NamedTuple):
    shapes: tuple[Shape, ...]
    settings: Callable[[Site, Shape], dict[str, Any]]
    rounds: str = "n_estimators"
    usual: Size = Size(100, 0.1)
    bins: str | None = None
    """Their name, if they can be fewer than a column's categories."""


BOOSTERS = {
    # By the name of a base class.
    "LGBMModel": _Booster(LIGHTGBM, _lightgbm, bins="max_bin"),
    "BaseHistGradientBoosting": _Booster(HISTOGRAM, _histogram, "max_iter"),
    "BaseGradientBoosting": _Booster(HISTOGRAM, _gradient),
    "XGBModel": _Booster(HISTOGRAM, _xgboost, usual=Size(100, 0.3), bins="max_bin"),
    "CatBoost": _Booster(HISTOGRAM[:2], _catboost, "iterations", Size(1_000, 0.05)),
}


def tunables(
    site: Site, prefix: str = "", root: tuple[Any, str] | None = None
) -> Iterator[Tunable]:
    """The boosters and forests that predict. `root` is what is scouted, and its own prefix."""
    model = site.model
    root = root or (make_pipeline(*site.before, model) if site.before else model, prefix)
    if is_frozen(model) or is_search(model) or hasattr(model, "flexibility") or not site.predicts:
        return
    if found := _booster(site) or _forest(site):
        size, rounds, shapes = found
        scouted, lead = root
        inner = prefix.removeprefix(lead)
        if scouted is not model and not full_name(scouted, inner + rounds):  # behind `before`
            inner = f"{scouted.steps[-1][0]}__{inner}"
        starts = []
        for rate, shape in shapes:
            own = partial(_settings, site, rounds, shape)
            starts.append(Start(partial(_scout, scouted, inner, own), rate, partial(own, prefix)))
        yield Tunable(prefix, size, starts, is_whole=not lead)
    for name, member in sites_in(site).items():
        if name != "final_estimator":
            yield from tunables(
                member, f"{prefix}{name}__", None if is_one_of(model, AVERAGES) else root
            )


Found = tuple[Size, str, list[tuple[float | None, dict[str, Any]]]]
"""The user's size, the name of the rounds, and each start's rate and settings."""


def _booster(site: Site) -> Found | None:
    booster = next((one for name, one in BOOSTERS.items() if is_one_of(site.model, {name})), None)
    is_usual = site["booster"] in (None, "gbtree") and site["boosting_type"] not in OTHER_BOOSTING
    if booster is None or not is_usual or type(site.model).__name__.startswith("XGBRF"):
        return None
    if not all(full_name(site.model, name) for name in (booster.rounds, "learning_rate")):
        return None  # a subclass has fixed them
    usual = booster.usual
    size = Size(
        int(site.number(booster.rounds, usual.rounds)),
        site.number("learning_rate", usual.reach / usual.rounds),
    )
    shapes = [(s.rate, booster.settings(site, s.for_rows(site.rows))) for s in booster.shapes]
    shapes = [(float(np.clip(size.reach / 100, *OWN_RATES)), {}), *shapes]
    # On a wide table, most of a fit goes into searching each leaf's bins of each column.
    is_fine = booster.bins and site.number(booster.bins, math.inf) > FEW_BINS
    coarse = (
        {str(booster.bins): FEW_BINS} if is_fine and WIDE_BOOSTER < site.columns < math.inf else {}
    )
    return size, booster.rounds, [(rate, shape | coarse) for rate, shape in shapes]


OTHER_BOOSTING = ("dart", "rf", "random_forest", "goss")


def _forest(site: Site) -> Found | None:
    if not is_one_of(site.model, {"ForestRegressor", "ForestClassifier"}):
        return None
    columns = site.columns
    most = 1 if math.isinf(columns) else float(f"{WIDE_FOREST / math.sqrt(columns):.1g}")
    free = {"max_depth": None, "max_leaf_nodes": None, "min_samples_split": 2}
    shapes = [
        free | {"max_features": min(share, most), "min_samples_leaf": leaf_rows(leaf, site.rows)}
        for share, leaf in FOREST
    ]
    return Size(int(site.number("n_estimators", 100))), "n_estimators", [(None, s) for s in shapes]


def _settings(
    site: Site, rounds: str, shape: Mapping[str, Any], prefix: str, size: Size
) -> dict[str, Any]:
    """Only those that change something, under the names that the model reads."""
    wanted = ({"learning_rate": size.rate} if size.rate else {}) | {rounds: size.rounds, **shape}
    changed = {name: new for name, new in wanted.items() if not _is_same(site[name], new)}
    names = {name: full_name(site.model, name) for name in changed}
    return {prefix + str(names[name]): new for name, new in changed.items() if names[name]}


def _is_same(old: Any, new: Any) -> bool:
    return old is new or (is_number(old) and is_number(new) and old == new)


def _scout(model: Any, prefix: str, settings: Callable[..., Any], size: Size) -> Candidate:
    return Candidate(TUNED, "", with_parameters(model, settings(prefix, size)), "")
