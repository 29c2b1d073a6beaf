"""How long each study and command takes on many kinds of table, beside one cross-validation.

    python benchmarks/waiting.py studies|commands|memory [--only WORD]

`studies` calls the library with the command line's default model, beside scikit-learn's five folds
of that model on all cores. `commands` times whole processes, beside a script that reads the file
and cross-validates skrub's `tabular_pipeline` five times. `memory` is the largest process of a
diagnosis on a million rows. docs/speed.md has the figures.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.model_selection import cross_val_score
from speed import FRIEDMAN, line, seconds, table

import biasvar as bv
from biasvar.models.builtin import builtin_model
from biasvar.models.parameters import with_parameters

LEAVES = [4, 8, 16, 32, 64]
PEER = """
import sys, pandas, skrub
from sklearn.model_selection import KFold, cross_val_score
frame = pandas.read_csv(sys.argv[1])
y = frame.pop("y")
model = skrub.tabular_pipeline("regressor" if y.dtype.kind == "f" else "classifier")
cross_val_score(model, frame, y, cv=KFold(5, shuffle=True, random_state=0))
"""
MILLION = """
import biasvar as bv
from sklearn import ensemble, linear_model
bv.diagnose({}(), *bv.worlds.friedman().sample(1_000_000, 0), n_jobs={})
"""


def framed(X, y):
    return pd.DataFrame(X).add_prefix("x").round(4).assign(y=y)


def mixed(n):
    """Numbers, and categories of 4 to 300 levels."""
    frame = framed(*FRIEDMAN.sample(n, 0))
    for column, levels in (("x3", 4), ("x4", 300), ("x8", 25)):
        frame[column] = [f"level {k}" for k in (frame[column] * levels).astype(int)]
    return frame


def classes(n, count=2, columns=15):
    shape = {"n_informative": 10, "n_clusters_per_class": 1 + (count == 2), "random_state": 0}
    X, y = make_classification(n, columns, n_classes=count, **shape)
    return framed(X, [f"class {k}" for k in y])


def dated(n):
    frame = mixed(n).assign(day=pd.date_range("2020-01-01", periods=n, freq="h"))
    return frame.assign(y=frame["y"] + np.linspace(0, 4, n))


def texts(n):
    """Reviews of 40 made-up words, whose topic is the class."""
    rng = np.random.default_rng(0)
    words = np.array(["".join(rng.choice(list("aeioubdfklmnprst"), 6)) for _ in range(3_000)])
    y = rng.integers(2, size=n)
    picks = (rng.zipf(1.3, (n, 40)) + 20 * y[:, None] * (rng.random((n, 40)) < 0.05)) % len(words)
    reviews = [" ".join(row) for row in words[picks]]
    return pd.DataFrame({"review": reviews, "stars": rng.random(n).round(2), "y": y == 1})


# Each with a small and a large number of rows, and the options of its studies.
TABLES = {
    "mixed columns": (mixed, (500, 50_000), {}),
    "AUC": (classes, (500, 20_000), {"scoring": "roc_auc"}),
    "time": (dated, (500, 20_000), {"time": "day"}),
    "text": (texts, (500, 5_000), {}),
    "20 classes": (partial(classes, count=20), (500, 3_000), {}),
    "300 columns": (partial(classes, columns=300), (500, 3_000), {}),
}


def cases(only):
    for name, (make, sizes, options) in TABLES.items():
        for n in sizes:
            if only in (label := f"{name}, {n:,} rows"):
                yield label, make(n), options


def studies(only):
    names = "decompose learning_curve sweep compare bagging_curve variance_sources diagnose"
    table("table", "five folds", *(f"`{name}`" for name in names.split()))
    for label, X, options in cases(only):
        y = X.pop("y")
        build = partial(builtin_model, X=X, y=y, classes=y.dtype.kind != "f")
        model, other = build("lightgbm").value, build("linear").value
        common = options | ({"time": X["day"]} if "time" in options else {}) | {"progress": False}
        calls = {name: partial(getattr(bv, name), model) for name in names.split()}
        calls["sweep"] = partial(bv.sweep, model, "num_leaves", LEAVES)
        calls["compare"] = partial(bv.compare, {"default": model, "linear": other})
        peer = with_parameters(model, {f"{model.steps[-1][0]}__n_jobs": 1})  # a fold to each core
        unit = seconds(partial(cross_val_score, peer, X, y, n_jobs=-1))
        times = (seconds(partial(call, X, y, **common)) for call in calls.values())
        line(label, f"{unit:.1f} s", *(f"{one:.1f} s" for one in times))


def commands(only):
    def run(*arguments):
        command = [sys.executable, *map(str, arguments)]
        return seconds(partial(subprocess.run, command, capture_output=True, check=True))

    own = {"diagnose": [], "decompose": [], "curve": []}
    own["sweep"] = ["--param", "num_leaves", "--values", *LEAVES]
    own["compare"] = ["--model", "lightgbm", "--model", "linear"]
    table("table", "the script", *(f"`{name}`" for name in own))
    with tempfile.TemporaryDirectory() as folder:
        for label, frame, options in cases(only):
            frame.to_csv(path := Path(folder, "table.csv"), index=False)
            flags = ["--target", "y", *(f"--{name}={value}" for name, value in options.items())]
            unit = run("-c", PEER, path)
            first, *times = (run("-m", "biasvar", one, path, *flags, *own[one]) for one in own)
            first = f"{first:.1f} s ({first / unit:.1f})"
            line(label, f"{unit:.1f} s", first, *(f"{one:.1f} s" for one in times))


def memory(only):
    table("diagnosis", "peak")
    with tempfile.TemporaryDirectory() as folder:
        framed(*FRIEDMAN.sample(1_000_000, 0)).to_csv(path := f"{folder}/table.csv", index=False)
        runs = {"the command line": ["-m", "biasvar", "diagnose", path, "--target", "y"]}
        for model in ("linear_model.Ridge", "ensemble.HistGradientBoostingRegressor"):
            runs |= {f"{model}, n_jobs={n}": ["-c", MILLION.format(model, n)] for n in (1, -1)}
        for name in (name for name in runs if only in name):
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            _, status, usage = os.wait4(
                subprocess.Popen([sys.executable, *runs[name]], **quiet).pid, 0
            )
            line(name, "failed" if status else f"{usage.ru_maxrss * 1_024 / 1e6:.0f} MB")


if __name__ == "__main__":
    parts = {"studies": studies, "commands": commands, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--only", default="")
    given = parser.parse_args()
    parts[given.part](given.only)
