"""Pin the seeded outputs of many studies, to show that a change moves no number.

    python tools/pins.py write before.json     # before the change
    python tools/pins.py check before.json     # after it; --only WORD picks studies

The numbers depend on the libraries' versions, so the file is not kept in the repository.
"""

import argparse
import json
import math
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import biasvar as bv
from biasvar.compat import bias_variance_decomp
from biasvar.models import Encoder

TREE, STUMP, OLS = DecisionTreeRegressor(), DecisionTreeRegressor(max_depth=2), LinearRegression()
SCALED_RIDGE = make_pipeline(StandardScaler(), Ridge())


class Mean:
    """It says nothing of what it is, and fails on few rows."""

    def fit(self, X, y):
        if len(X) < 60:
            raise ValueError("too few rows")
        self.mean = np.mean(y)

    def predict(self, X):
        return np.full(len(X), self.mean)


def studies():
    rng = np.random.default_rng(0)
    X, y = friedman = bv.worlds.friedman().sample(240, 0)
    two, four = bv.worlds.logistic().sample(240, 1), bv.worlds.blobs().sample(240, 2)
    sine, large = (
        bv.worlds.sine_trend(fixed=False).sample(120, 3),
        bv.worlds.linear(5).sample(3600, 4),
    )
    wide, test = bv.worlds.linear(150).sample(240, 5), bv.worlds.friedman().sample(300, 6)
    rows = {
        "groups": {"groups": rng.integers(40, size=240)},
        "time": {"time": np.arange(240)},
        "weights": {"sample_weight": rng.exponential(size=240)},
        "test": {"test": test},
        "six fits": {"fits": 6},
    }
    frame = pd.DataFrame(
        {"size": X[:, 3], "shop": np.array(list("abc"))[(3 * X[:, 4]).astype(int)]}
    )
    doses = np.repeat(np.arange(60.0), 4)[:, None]
    repeated = doses, np.sin(doses[:, 0] / 9) + rng.normal(0, 0.3, 240)
    counts = X, rng.poisson(np.exp(X[:, 0] + X[:, 1]))
    stack = y + rng.normal(size=(8, 240))
    decompose, diagnose = bv.decompose, bv.diagnose

    for name, options in rows.items():
        yield f"decompose {name}", partial(decompose, TREE, X, y, **options)
        yield f"diagnose {name}", partial(diagnose, STUMP, X, y, **options)
    for loss in ("brier", "log", "zero_one"):
        yield f"decompose {loss}", partial(decompose, LogisticRegression(), *four, loss=loss)
        world = bv.worlds.logistic()
        yield (
            f"simulate {loss}",
            partial(bv.simulate, DecisionTreeClassifier(), world, loss=loss, fits=9),
        )
    yield "decompose absolute", partial(decompose, KNeighborsRegressor(), X, y, loss="absolute")
    yield "decompose poisson", partial(decompose, PoissonRegressor(), *counts, loss="poisson")
    yield "decompose wide", partial(decompose, OLS, *wide)
    yield "decompose large", partial(decompose, SCALED_RIDGE, *large, noise=1.0)
    yield "decompose one input", partial(decompose, STUMP, *sine)
    yield "decompose two outputs", partial(decompose, Ridge(), X, np.column_stack([y, X[:, 0]]))
    yield "decompose failing", partial(decompose, Mean(), X, y)
    yield "decompose flawless", partial(decompose, OLS, X, X[:, 0] - X[:, 1] + X[:, 2] + X[:, 5])
    yield "decompose repeats", partial(decompose, STUMP, *repeated, noise="estimate")
    yield "diagnose tree", partial(diagnose, TREE, *sine, target_loss=500)
    yield "diagnose linear", partial(diagnose, SCALED_RIDGE, *friedman, noise=1.0)
    yield "diagnose large", partial(diagnose, OLS, *large, noise=None)
    yield "diagnose brier", partial(diagnose, KNeighborsClassifier(), *two)
    yield "diagnose labels", partial(diagnose, LinearSVC(), *two)
    yield "diagnose tree, time", partial(diagnose, TREE, X, y, **rows["time"])
    yield "diagnose frame", partial(diagnose, make_pipeline(Encoder(), STUMP), frame, y, fits=15)
    yield "curve", partial(bv.learning_curve, KNeighborsRegressor(), X, y)
    yield "curve sizes", partial(bv.learning_curve, OLS, X, y, sizes=[24, 144, 240])
    yield "curve time", partial(bv.learning_curve, Ridge(), X, y, **rows["time"])
    yield "sweep depth", partial(bv.sweep, TREE, "max_depth", [1, 3, None], X, y)
    yield "sweep alpha", partial(bv.sweep, Ridge(), "alpha", [0.1, 10, 1000], *wide)
    yield (
        "sweep rounds",
        partial(bv.sweep, GradientBoostingRegressor(), "n_estimators", [3, 9], *sine),
    )
    yield (
        "sweep world",
        partial(bv.sweep, TREE, "max_depth", [1, 4], world=bv.worlds.sine_trend(), fits=9),
    )
    models = {"forest": RandomForestClassifier(5), "neighbours": KNeighborsClassifier()}
    yield "compare", partial(bv.compare, models, *four, fits=15)
    yield "bagging", partial(bv.bagging_curve, TREE, X, y, members=(1, 4))
    yield (
        "bagging labels",
        partial(bv.bagging_curve, DecisionTreeClassifier(), *two, members=(1, 3), loss="zero_one"),
    )
    yield "sources", partial(bv.variance_sources, DecisionTreeRegressor(max_features=3), X, y)
    yield "sources world", partial(bv.variance_sources, TREE, world=bv.worlds.friedman(), fits=5)
    elsewhere = partial(bv.decompose_predictions, stack, y, loss="squared")
    yield "predictions", partial(elsewhere, trained_on="independent")
    yield (
        "predictions overlap",
        partial(elsewhere, trained_on=[rng.permutation(240)[:99] for _ in stack]),
    )
    yield "drop-in", partial(bias_variance_decomp, Ridge(), X, y, *test, "mse", 20, 0)
    yield (
        "probe",
        partial(
            probe, two[0][:120, None] * [[0.1], [1]] + rng.normal(size=(120, 2, 6)), two[1][:120]
        ),
    )
    yield "network", partial(network, *sine)


def probe(activations, y):
    from biasvar.probes import probe

    return probe(activations, y)


def network(X, y):
    from biasvar.nn import NeuralRegressor

    return bv.decompose(NeuralRegressor(epochs=5), X, y, fits=15)


def output(study):
    result = study()
    if isinstance(result, tuple):
        return list(result)
    return result.to_dict() | {"text": str(result)}


def differences(old, new, where):
    """A new field is no difference."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old.keys() - {"versions"}:
            yield from differences(old[name], new.get(name, "absent"), f"{where}.{name}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for i, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{where}[{i}]")
    elif isinstance(old, float) and isinstance(new, float):
        if not math.isclose(old, new, rel_tol=1e-6, abs_tol=1e-9):
            yield f"{where}: {old} is now {new}"
    elif old != new:
        yield f"{where}: {old!r:.300} is now {new!r:.300}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["write", "check"])
    parser.add_argument("file", type=Path)
    parser.add_argument("--only", default="")
    args = parser.parse_args()
    outputs = {name: output(study) for name, study in studies() if args.only in name}
    if args.action == "write":
        args.file.write_text(json.dumps(outputs))
        print(f"Pinned {len(outputs)} studies.")
        return 0
    pinned, moved = json.loads(args.file.read_text()), 0
    for name, new in json.loads(json.dumps(outputs)).items():
        if lines := list(differences(pinned[name], new, name)):
            moved += 1
            print(*lines[:3], f"({len(lines)} in all)", sep="\n")
    print(f"{moved} of {len(outputs)} studies moved.")
    return int(moved > 0)


if __name__ == "__main__":
    sys.exit(main())
