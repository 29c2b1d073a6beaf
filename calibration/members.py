"""Fit many models on each table for choosing, and keep their predictions for `portfolio.py`.

    python calibration/members.py [--jobs -1] [FAMILY ...]

Each is fitted once on a table's sample. Boosters stop early on `STOPPING` other rows.
"""

import argparse
import pickle
import time
import warnings
from pathlib import Path

import lightgbm
import numpy as np
from joblib import Parallel, delayed, parallel_config
from real_tables import CHOOSING
from sklearn import compose, ensemble, impute, linear_model, neighbors, neural_network, svm
from sklearn import preprocessing as prep
from sklearn.pipeline import make_pipeline

from biasvar.models import KernelClassifier, KernelRegressor

RUNS = Path(__file__).parent / "runs" / "members"
KEPT, STOPPING = 5_000, 600
RATE, ROUNDS, PATIENCE = 0.1, 400, 30

LIGHTGBM = {
    "num_leaves": [3, 4, 6, 8, 12, 16, 24, 40],
    "min_child_samples": [2, 5, 10, 20, 40],
    "colsample_bytree": [0.3, 0.5, 0.7, 1.0],
    "subsample": [0.5, 0.8, 1.0],
    "reg_lambda": [0, 3, 30],
    "extra_trees": [False, True],
    "max_bin": [31, 255],
}
NATIVE = {"min_data_per_group": [5, 20, 100], "cat_smooth": [1, 10, 30], "cat_l2": [1, 10]}
LINEAR = {"linear_tree": [True], "linear_lambda": [1, 10, 100], "max_bin": [31, 127]}
HISTOGRAM = {
    "max_leaf_nodes": [3, 4, 6, 8, 12, 16, 24, 40],
    "min_samples_leaf": [2, 5, 10, 20, 40],
    "max_features": [0.15, 0.3, 0.5, 1.0],
    "l2_regularization": [0, 3, 30],
}


def drawn(space, count, seed):
    rng = np.random.default_rng(seed)
    return [{k: v[rng.integers(len(v))] for k, v in space.items()} for _ in range(count)]


def encoded(X, y, other, classes, categories, ranks, clip):
    """`categories` are `hot`, `means` of the target, `both`, `codes`, or `native`."""
    if categories == "native":
        return X, other
    levels = X.select_dtypes("category").nunique()
    hot = levels <= {"hot": 60, "both": np.inf, "means": 2, "codes": 0}[categories]
    means = (levels > 2) & (~hot | (categories == "both"))
    scale = prep.QuantileTransformer(n_quantiles=100) if ranks else "passthrough"
    scale = prep.MinMaxScaler(clip=True) if clip else scale
    dummies = prep.OneHotEncoder(
        drop="if_binary", handle_unknown="ignore", sparse_output=False, max_categories=60
    )
    target = prep.TargetEncoder(target_type="auto" if classes else "continuous")
    parts = [
        (dummies, list(levels.index[hot])),
        (make_pipeline(target, prep.StandardScaler()), list(levels.index[means])),
    ]
    if categories == "codes":
        codes = prep.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
        parts = [(codes, list(levels.index))]
    numbers = make_pipeline(impute.SimpleImputer(add_indicator=True), scale, prep.StandardScaler())
    encoder = compose.make_column_transformer(*parts, remainder=numbers)
    return encoder.fit_transform(X, y), encoder.transform(other)


def light(settings, classes, X, y, other, truth):
    kind = lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor
    fixed = {"learning_rate": RATE, "n_estimators": ROUNDS, "subsample_freq": 1}
    model = kind(**fixed | settings, verbose=-1, n_jobs=1, random_state=0)
    stop = [lightgbm.early_stopping(PATIENCE, verbose=False)]
    model.fit(X, y, eval_set=[(other[:STOPPING], truth[:STOPPING])], callbacks=stop)
    return model, model.best_iteration_


def histogram(settings, classes, X, y, other, truth):
    kind = getattr(ensemble, "HistGradientBoosting" + ("Classifier" if classes else "Regressor"))
    model = kind(**settings, max_iter=ROUNDS, early_stopping=True, n_iter_no_change=PATIENCE)
    model.fit(X, y, X_val=other[:STOPPING], y_val=truth[:STOPPING])
    rounds = max(int(np.argmax(model.validation_score_)), 1)
    model._predictors = model._predictors[:rounds]
    return model, rounds


def forest(settings, classes, X, y, *_):
    settings = dict(settings)
    kind = getattr(ensemble, settings.pop("kind") + ("Classifier" if classes else "Regressor"))
    return kind(**settings, random_state=0).fit(X, y), settings["n_estimators"]


def smooth(settings, classes, X, y, *_):
    def standard(model):
        return compose.TransformedTargetRegressor(model, transformer=prep.StandardScaler())

    ridge = linear_model.RidgeCV(np.logspace(-2, 4, 13))
    linear = linear_model.LogisticRegression(C=settings.get("C", 1)) if classes else ridge
    network = {"learning_rate_init": 0.005, "alpha": settings.get("alpha", 0), "batch_size": 128}
    network |= {"hidden_layer_sizes": settings.get("layers"), "max_iter": 30}
    match settings["kind"]:
        case "linear":
            model = linear
        case "splines":
            bent = np.flatnonzero([len(np.unique(column)) > 5 for column in X.T])
            splines, every = prep.SplineTransformer(5), np.arange(X.shape[1])
            both = compose.make_column_transformer((splines, bent), ("passthrough", every))
            model = make_pipeline(both, linear)
        case "kernel":
            model = KernelClassifier() if classes else KernelRegressor()
        case "svm":
            model = svm.SVC(probability=True) if classes else standard(svm.SVR())
        case "neighbours":
            kind = neighbors.KNeighborsClassifier if classes else neighbors.KNeighborsRegressor
            model = kind(8, weights="distance")
        case "network" if classes:
            model = neural_network.MLPClassifier(**network)
        case "network":
            model = standard(neural_network.MLPRegressor(**network))
    return model.fit(X, y), 0


def cat(settings, classes, X, y, other, truth):
    import catboost

    kind = catboost.CatBoostClassifier if classes else catboost.CatBoostRegressor
    model = kind(thread_count=1, verbose=0, allow_writing_files=False, **settings)
    model.fit(X, y, eval_set=(other[:STOPPING], truth[:STOPPING]), early_stopping_rounds=PATIENCE)
    return model, model.best_iteration_


ANY = ["hot", "means", "both"]
FAMILIES = {
    "smooth": (
        smooth,
        [
            *({"kind": "linear", "C": C, "categories": "hot"} for C in (1, 0.05)),
            {"kind": "splines", "C": 0.3, "categories": "hot"},
            {"kind": "splines", "C": 0.3, "categories": "hot", "ranks": True},
            *({"kind": "kernel", "categories": one} for one in ("hot", "means")),
            *({"kind": "kernel", "categories": one, "ranks": True} for one in ("hot", "means")),
            {"kind": "svm", "categories": "hot"},
            {"kind": "neighbours", "categories": "means", "ranks": True},
            {"kind": "network", "layers": (64,), "alpha": 0.1, "categories": "hot"},
            {"kind": "network", "layers": (64, 32), "alpha": 0.03, "categories": "hot"},
        ],
    ),
    "encoded": (
        light,
        drawn(LIGHTGBM | {"categories": ANY}, 48, 0)
        + drawn(LIGHTGBM | {"categories": ANY, "linear_tree": [True], "linear_lambda": [10]}, 8, 1),
    ),
    "linear": (light, drawn(LIGHTGBM | LINEAR | {"categories": ANY, "clip": [False, True]}, 40, 4)),
    "native_linear": (light, drawn(LIGHTGBM | NATIVE | LINEAR, 16, 5)),
    "forest": (
        forest,
        [
            {"kind": kind, "n_estimators": 40, "max_features": share, "min_samples_leaf": leaf}
            | {"categories": categories}
            for kind, categories, pairs in [
                ("RandomForest", "codes", [(1.0, 1), (0.5, 1), (0.3, 1), (0.5, 5), (0.3, 8)]),
                ("ExtraTrees", "hot", [(0.7, 1), (0.4, 2)]),
                ("ExtraTrees", "means", [(0.7, 1), (0.4, 1), (0.7, 4)]),
            ]
            for share, leaf in pairs
        ],
    ),
    "native": (light, [{}, *drawn(LIGHTGBM | NATIVE, 39, 2)]),
    "histogram": (histogram, [{}, *drawn(HISTOGRAM, 27, 3)]),
    "catboost": (cat, [{"iterations": 500, "learning_rate": 0.08, "categories": "both"}]),
}


def measure(table, family):
    warnings.simplefilter("ignore")
    X, y, other, truth = table.split()
    other, truth, classes = other[:KEPT], truth[:KEPT], y.dtype.kind == "i"
    other, truth = (
        other[np.isin(truth, y) | (not classes)],
        truth[np.isin(truth, y) | (not classes)],
    )
    (fit, each), inputs, found = FAMILIES[family], {}, []
    for settings in each:
        own = dict(settings)
        key = own.pop("categories", "native"), own.pop("ranks", False), own.pop("clip", False)
        if key not in inputs:
            inputs[key] = encoded(X, y, other, classes, *key)
        ours, theirs = inputs[key]
        began = time.process_time()
        try:
            model, rounds = fit(own, classes, ours, y, theirs, truth)
        except ValueError:  # scikit-learn's boosting takes no more than 255 categories
            found.append((settings, None, 0, 0))
            continue
        seconds = time.process_time() - began
        outputs = model.predict_proba(theirs) if classes else model.predict(theirs)[:, None]
        found.append((settings, outputs.astype(np.float32), rounds, seconds))
    targets = truth[:, None] == np.unique(y) if classes else truth[:, None]
    path = RUNS / f"{table.name.replace('/', '-')}-{table.target}.{family}"
    path.write_bytes(pickle.dumps((table.n, targets.astype(float), found)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    RUNS.mkdir(parents=True, exist_ok=True)
    with parallel_config("loky", inner_max_num_threads=1):
        tasks = (delayed(measure)(table, family) for family in args.families for table in CHOOSING)
        Parallel(args.jobs)(tasks)
