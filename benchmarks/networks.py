"""Time 20 refits of a network, trained as stacks, against plain PyTorch loops. CPU time, one core.

python benchmarks/networks.py

With plain Adam, on an AMD EPYC:

    network                                        loop  stacked   gain
    MLP 16, 100 rows                             1.16 s   0.10 s  11.6x
    MLP 64, 400 rows                             1.41 s   0.76 s   1.8x
    MLP 64 with dropout, 400 rows                2.25 s   0.97 s   2.3x
    MLP 64, 5,000 rows in batches of 128         2.54 s   0.71 s   3.6x
    MLP 256, 5,000 rows in batches of 256        2.89 s   2.82 s   1.0x
    own module, 200 rows                         1.06 s   0.35 s   3.1x
    CNN, 500 images of 8 x 8 in batches of 32    1.42 s   0.64 s   2.2x
    CNN, 500 images of 28 x 28 in batches of 32  2.14 s   2.30 s   0.9x
"""

import time
from timeit import timeit

import numpy as np
import torch
from plain_adam import LAYERS, PLAIN
from torch import nn
from torch.nn import functional as F

from biasvar.nn import MLP, NeuralClassifier

FITS = 20


def own(in_features, out_features):
    hidden = (nn.Linear(in_features, 32), nn.LayerNorm(32), nn.GELU(), nn.Dropout(0.1))
    return nn.Sequential(*hidden, nn.Linear(32, out_features))


def convolutional(in_features, out_features):
    layers = (nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.Conv2d(8, 8, 3, padding=1), nn.ReLU())
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(8 * in_features, out_features))


# The module, its settings, the shape of X, the batch size and the epochs.
CASES = {
    "MLP 16, 100 rows": (MLP, {"width": 16}, (100, 10), None, 100),
    "MLP 64, 400 rows": (MLP, {}, (400, 10), None, 100),
    "MLP 64 with dropout, 400 rows": (MLP, {"dropout": 0.2}, (400, 10), None, 100),
    "MLP 64, 5,000 rows in batches of 128": (MLP, {}, (5000, 30), 128, 5),
    "MLP 256, 5,000 rows in batches of 256": (MLP, {"width": 256}, (5000, 30), 256, 3),
    "own module, 200 rows": (own, {}, (200, 10), None, 100),
    "CNN, 500 images of 8 x 8 in batches of 32": (convolutional, {}, (500, 1, 8, 8), 32, 5),
    "CNN, 500 images of 28 x 28 in batches of 32": (convolutional, {}, (500, 1, 28, 28), 32, 2),
}


def loop(module, settings, sets, batch_size, epochs):
    for X, y, _, _ in sets:
        x, target = torch.tensor(X).float(), torch.tensor(y)
        network = module(x[0].numel(), 3, **settings)
        optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
        for _ in range(epochs):
            for rows in torch.randperm(len(x)).split(batch_size) if batch_size else [slice(None)]:
                optimizer.zero_grad()
                F.cross_entropy(network(x[rows]), target[rows]).backward()
                optimizer.step()


def stacks(module, settings, sets, batch_size, epochs):
    settings = {f"module__{name}": value for name, value in settings.items()}
    model = NeuralClassifier(module, **PLAIN | {"batch_size": batch_size}, **settings)
    size = model.stack_size(len(sets[0][0]))
    for start in range(0, len(sets), size):
        list(model.fit_many(sets[start : start + size], [epochs]))


def compare(name):
    module, settings, shape, batch_size, epochs = CASES[name]
    settings = settings | LAYERS if module is MLP else settings
    rng = np.random.default_rng(0)
    sets = [(rng.normal(size=shape), rng.integers(3, size=shape[0]), None, i) for i in range(FITS)]
    arguments = (module, settings, sets, batch_size, epochs)
    ways = (lambda: loop(*arguments), lambda: stacks(*arguments))
    rounds = [[timeit(way, timer=time.process_time, number=1) for way in ways] for _ in range(2)]
    theirs, ours = np.min(rounds, axis=0)
    print(f"| {name} | {theirs:.2f} s | {ours:.2f} s | {theirs / ours:.1f}x |", flush=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    print("| network | loop | stacked | gain |\n|---|--:|--:|--:|")
    for name in CASES:
        compare(name)
