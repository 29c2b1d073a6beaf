"""Dropout as an ensemble.

python benchmarks/dropout.py subnetworks   # test-time scaling against all 2^n subnetworks
python benchmarks/dropout.py variance      # the variance that dropout and bagging remove
"""

import itertools
import sys

import numpy as np
import torch
from plain_adam import PLAIN, PLAIN_MLP
from sklearn.datasets import make_friedman1
from torch import nn

import biasvar as bv
from biasvar.models.ensembles import Bagged
from biasvar.nn import Dropout, NeuralRegressor

UNITS = 7  # in each of two layers, which makes 16,384 subnetworks


def small(in_features, out_features, p=0.2):
    return nn.Sequential(
        *(nn.Linear(in_features, UNITS), nn.ReLU(), Dropout(p, inverted=False)),
        *(nn.Linear(UNITS, UNITS), nn.ReLU(), Dropout(p, inverted=False)),
        nn.Linear(UNITS, out_features),
    )


@torch.no_grad()
def subnetworks():
    """Distances are root mean squares, in standard deviations of y, averaged over five seeds."""
    X, y = make_friedman1(700, noise=1, random_state=0)
    masks = torch.tensor(list(itertools.product([0.0, 1.0], repeat=2 * UNITS)))
    print("| rate | scaling | no scaling | one subnetwork |")
    for p in (0.1, 0.2, 0.5):
        chances = ((1 - p) * masks + p * (1 - masks)).prod(1)
        found = []
        for seed in range(5):
            model = NeuralRegressor(small, module__p=p, epochs=300, random_state=seed, **PLAIN)
            net = model.fit(X[:500], y[:500]).module_
            x = torch.tensor(model.x_scaler_.apply(X[500:])).float()
            hidden = net[3:5](net[:2](x) * masks[:, None, :UNITS]) * masks[:, None, UNITS:]
            outputs = net[6](hidden)[..., 0]
            mean = chances @ outputs
            squares = (net(x)[:, 0] - mean) ** 2, (outputs[-1] - mean) ** 2
            found.append([s.mean().sqrt() for s in (*squares, chances @ (outputs - mean) ** 2)])
        print(f"| {p} |", " | ".join(f"{v:.3f}" for v in np.mean(found, 0)), "|")


def variance():
    network = NeuralRegressor(**PLAIN_MLP)
    models = {
        "the network": network,
        **{
            f"dropout {p}": NeuralRegressor(module__dropout=p, **PLAIN_MLP) for p in (0.1, 0.2, 0.5)
        },
        **{f"bagging, {k} members": Bagged(network, k) for k in (4, 16)},
    }
    print("| model | loss | bias² | variance |")
    for name, model in models.items():
        terms = bv.simulate(model, bv.worlds.friedman(), n=200, fits=40)
        cells = [
            f"{e.value:.2f} ({e.low:.2f} to {e.high:.2f})"
            for e in (terms.loss, terms.bias, terms.variance)
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    (study,) = sys.argv[1:] or sys.exit(__doc__)
    {"subnetworks": subnetworks, "variance": variance}[study]()
