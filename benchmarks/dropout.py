"""Dropout as an ensemble.

python benchmarks/dropout.py subnetworks   # test-time scaling against all 2^n subnetworks
python benchmarks/dropout.py variance      # the variance that dropout and bagging remove

`subnetworks` gives the distance from the exact average over all 16,384 subnetworks of a trained
network with two layers of 7 units, in standard deviations of y:

    rate  with scaling  without scaling  one random subnetwork
     0.1         0.045            0.163                  0.279
     0.2         0.064            0.358                  0.360
     0.5         0.047            1.324                  0.454

`variance` has 40 training sets of 200 rows of Friedman-1, with a noise of 1, and the network is
trained as in the width experiment (95% intervals):

    model                               loss                bias²             variance
    the network          5.06 (4.82 to 5.30)  1.44 (1.28 to 1.59)  2.63 (2.47 to 2.78)
    dropout 0.1          4.29 (4.07 to 4.51)  1.69 (1.52 to 1.85)  1.61 (1.50 to 1.71)
    dropout 0.2          4.28 (4.06 to 4.51)  1.98 (1.79 to 2.17)  1.30 (1.22 to 1.38)
    dropout 0.5          5.79 (5.45 to 6.12)  4.00 (3.67 to 4.33)  0.79 (0.72 to 0.86)
    bagging, 4 members   5.23 (4.98 to 5.48)  2.64 (2.41 to 2.87)  1.59 (1.49 to 1.68)
    bagging, 16 members  4.63 (4.40 to 4.87)  2.64 (2.42 to 2.86)  0.99 (0.93 to 1.05)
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
