"""Small CNNs in a training loop of their own, with `budget=10`, beside the truth by brute force.

    python benchmarks/own_training.py [--tables 10] [--only WORD]

The images are noisy, shifted copies of scikit-learn's digits, so there is no end to new ones.

Each network gets ten sets. The truth is from 16 trainings on fresh images. The formulas were chosen
with the first five lines in view. Each line counts the high terms and the first remedies, and has
their stated/true gain and the intervals that hold, of 30.

    network                regime                 first remedy                         gain  hold
    undertrained           bias 10                longer 10                         65%/68%    30
    the same, large steps  bias 10                longer 10                         55%/51%    30
    half trained           bias 9, unclear 1      longer 9                          33%/34%    30
    overfitted             variance 10            regularize 6, dropout 2, seeds 2  17%/16%    30
    narrow                 bias 10                longer 10                         70%/71%    26
    slow                   bias 10                longer 10                         76%/75%    29
    wide, one epoch        bias 10                longer 10                         53%/48%    29
    overfitted, few rows   variance 10            seeds 9, dropout 1                 9%/11%    30
    well trained           unclear 9, variance 1  none 7, longer 2, seeds 1         16%/11%    30
"""

import argparse
from collections import Counter

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

import biasvar as bv

DIGITS, TEST_ROWS, REFITS = load_digits(), 3_000, 16
# Rows, the noise on each pixel, and the settings.
CASES = {
    "undertrained": (900, 0.2, {"epochs": 5, "lr": 0.001}),
    "undertrained, large steps": (1_500, 0.2, {"epochs": 1, "lr": 0.01}),
    "half trained": (900, 0.2, {"epochs": 4, "lr": 0.01}),
    "overfitted": (480, 0.45, {"epochs": 25, "lr": 0.006, "channels": 12}),
    "narrow": (600, 0.1, {"epochs": 8, "lr": 0.002, "channels": 2}),
    # No formula was chosen with these in view.
    "slow": (1_200, 0.15, {"epochs": 10, "lr": 0.0005, "channels": 4}),
    "wide, one epoch": (2_400, 0.3, {"epochs": 1, "lr": 0.003, "channels": 16}),
    "overfitted, few images": (300, 0.3, {"epochs": 50, "lr": 0.003, "channels": 16}),
    "well trained": (1_200, 0.3, {"epochs": 12, "lr": 0.008, "dropout": 0.3}),
}


class Store:
    def __init__(self, rows, noise, seed):
        def drawn(count, rng):
            at = rng.integers(len(DIGITS.target), size=count)
            moved = [np.roll(DIGITS.images[i], rng.integers(-1, 2), 1) for i in at]
            return np.array(moved) / 16 + noise * rng.normal(size=(count, 8, 8)), DIGITS.target[at]

        own, new = (
            drawn(n, np.random.default_rng(s)) for n, s in ((rows, seed), (TEST_ROWS, 10**6))
        )
        images, labels = map(np.concatenate, zip(own, new, strict=True))
        self.images, self.labels = torch.tensor(images[:, None]).float(), torch.tensor(labels)
        self.y, self.new, self.truth = own[1], rows + np.arange(TEST_ROWS), np.eye(10)[new[1]]

    def train(self, rows, seed, epochs, lr, channels=6, dropout=0.0, weight_decay=0.0):
        torch.manual_seed(seed)
        network = nn.Sequential(
            *(nn.Conv2d(1, channels, 3), nn.ReLU(), nn.Flatten(), nn.Dropout(dropout)),
            *(nn.Linear(36 * channels, 32), nn.ReLU(), nn.Linear(32, 10)),
        )
        optimizer = torch.optim.AdamW(
            network.parameters(), lr, weight_decay=weight_decay, fused=True
        )
        for _ in range(epochs):
            for batch in torch.as_tensor(rows)[torch.randperm(len(rows))].split(64):
                optimizer.zero_grad()
                nn.functional.cross_entropy(
                    network(self.images[batch]), self.labels[batch]
                ).backward()
                optimizer.step()
        return lambda rows: network.eval()(self.images[rows])

    def chances(self, model, seed):
        model.random_state = seed
        return model.fit(None, self.y).predict_proba(self.new)

    def brier(self, chances):
        return ((chances - self.truth) ** 2).sum(axis=-1).mean()


def measure(rows, noise, settings, tables):
    stores = [Store(rows, noise, seed) for seed in range(max(REFITS, tables))]
    models = [bv.Recipe(store.train, **settings) for store in stores]
    stack = np.array([stores[i].chances(model, i) for i, model in enumerate(models)])
    loss, variance = stores[0].brier(stack), stack.var(axis=0, ddof=1).sum(axis=1).mean()
    true = {"loss": loss, "variance": variance, "bias_plus_noise": loss - variance}
    regimes, kinds, holds, gains = Counter(), Counter(), [], []
    for seed, (store, model) in enumerate(zip(stores[:tables], models, strict=False)):
        result = bv.diagnose(model, None, store.y, budget=10, seed=seed, progress=False)
        terms = vars(result.decomposition)
        holds += [terms[name].low <= value <= terms[name].high for name, value in true.items()]
        regimes[result.regime] += 1
        for first in [one for one in result.remedies if one.model][:1]:
            kinds[first.kind] += 1
            gains.append(
                (first.share.value, 1 - store.brier(store.chances(first.model, seed)) / loss)
            )
    stated, got = np.array(gains or [(np.nan, np.nan)]).T
    return (
        f"{dict(regimes)}; first {dict(kinds)}; stated {stated.mean():.0%}, true {got.mean():.0%} "
        f"(least {got.min():.0%}); {sum(holds)} of {len(holds)} intervals hold"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=10)
    parser.add_argument("--only", default="")
    args = parser.parse_args()
    torch.set_num_threads(1)
    for name, case in CASES.items():
        if args.only in name:
            print(f"{name}: {measure(*case, args.tables)}", flush=True)
