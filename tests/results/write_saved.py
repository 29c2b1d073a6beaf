"""Write one small file of each result type in the current format, for later releases to open.

Run it once after raising `FORMAT`. The files of earlier formats stay as they are.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv
from biasvar.nn import mc_dropout
from biasvar.probes import probe
from biasvar.results.files import FORMAT

rng = np.random.default_rng(0)
torch.manual_seed(0)
X = pd.DataFrame({"dose": rng.uniform(0, 6, 60)})
y = np.sin(X["dose"]) + rng.normal(0, 0.4, 60)
labels = np.tile(["no", "yes"], 20)
activations = rng.normal(size=(40, 3, 2)) + (labels == "yes")[:, None, None] * [[0], [1], [2]]
network = torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.Dropout(), torch.nn.Linear(8, 3))
days = pd.date_range("2024-01-01", periods=60)
tree, quiet = DecisionTreeRegressor(), {"n_jobs": 1, "progress": False}

results = {
    "diagnosis": bv.diagnose(tree, X, y, target_loss=0.2, **quiet),
    "timed": bv.diagnose(tree, X, y + X.index / 20, time=days, scoring="r2", **quiet),
    "decomposition": bv.simulate(tree, bv.worlds.sine_trend(), fits=5, **quiet),
    "curve": bv.learning_curve(tree, X, y, **quiet),
    "sweep": bv.sweep(tree, "max_depth", [1, 3, None], X, y, **quiet),
    "bagging": bv.bagging_curve(tree, X, y, members=(1, 4), **quiet),
    "comparison": bv.compare({"tree": tree, "ridge": Ridge()}, X, y, **quiet),
    "sources": bv.variance_sources(tree, X, y, **quiet),
    "plan": bv.plan(y, groups=X.index // 2),
    "dropout": mc_dropout(network, 9 * torch.randn(20, 2), task="classification"),
    "probe": probe(activations, labels, transfer={"same": (activations, labels)}, **quiet),
    "log": bv.diagnose_log(
        [{"loss": [5, 3, 2, 1, 0], "val_loss": [6, 4, 5, 6, e]} for e in (7, 8)]
    ),
}
folder = Path(__file__).parent / "saved" / f"format{FORMAT}"
folder.mkdir(exist_ok=True)
for name, result in results.items():
    result.save(folder / f"{name}.npz")
