"""Training curves whose truth is known, for `calibration/logs.py` and `benchmarks/logs.py`."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import scale

SEEDS = 5


class Case(NamedTuple):
    """Repeats of one training, with shapes (repeats, epochs), and its mean validation loss."""

    train: np.ndarray
    validation: np.ndarray
    truth: np.ndarray

    @property
    def rise(self):
        """From the lowest point to the end, as a share."""
        return self.truth[-1] / self.truth.min() - 1

    @property
    def late_fall(self):
        """Over the last quarter, as a share."""
        last = self.truth[-max(len(self.truth) // 4 + 1, 3) :]
        slope = np.polyfit(np.arange(len(last)), last, 1)[0]
        return -slope * (len(self.truth) - 1) / 4 / self.truth.min()


def simulated(rng):
    """5 to 300 epochs, and noise of 0.2% to 5%: white, slow, heavy-tailed or with spikes."""
    n = round(np.exp(rng.uniform(np.log(5), np.log(300))))
    t, height = np.arange(1, n + 1) / n, rng.uniform(0.5, 4)
    train = truth = (
        1
        + height
        * [
            np.exp(-t * rng.uniform(3, 30)),
            (1 + t * rng.uniform(5, 50)) ** -rng.uniform(0.3, 1),
            np.exp(-t * rng.uniform(8, 30)) + 0.1 * (t < rng.uniform(0.3, 0.6)),  # the rate is cut
        ][rng.integers(3)]
    )
    if rng.random() < 0.4:
        gap = np.maximum(t - rng.uniform(0.1, 0.6), 0) ** rng.uniform(0.7, 2)
        gap *= np.exp(rng.uniform(np.log(0.05), np.log(2))) / gap[-1]
        train, truth = train * np.exp(-gap), truth + gap
    size, kind = np.exp(rng.uniform(np.log(0.002), np.log(0.05))), rng.integers(4)
    noise = rng.normal(size=(2, 2, n + 50))
    if kind == 1:
        memory = rng.uniform(0.3, 0.8)
        noise = lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)
    elif kind == 2:
        noise = rng.standard_t(3, noise.shape) / np.sqrt(3)
    elif kind == 3:
        noise += (rng.random(noise.shape) < 0.05) * rng.exponential(6, noise.shape)
    noise = size * noise[..., 50:]
    return Case(train * np.exp(noise[0] / 2), truth * np.exp(noise[1]), truth)


def trained(X, y, rng):
    """Small networks on one table. The truth is the mean curve of several seeds."""
    is_classes, rows = len(np.unique(y)) <= 10, rng.permutation(len(y))[:600]
    X, y = scale(X[rows]), y[rows] if is_classes else scale(y[rows])
    train, held = np.split(np.arange(len(y)), [len(y) * 3 // 5])
    for rate, penalty, epochs in product((3e-4, 3e-3, 2e-2), (1e-4, 1.0), (12, 50)):
        settings = {"learning_rate_init": rate, "alpha": penalty, "batch_size": 32}
        curves = np.zeros((2, SEEDS, epochs))
        for seed in range(SEEDS):
            kind = MLPClassifier if is_classes else MLPRegressor
            model = kind(
                hidden_layer_sizes=48, random_state=np.random.RandomState(seed), **settings
            )
            for epoch in range(epochs):
                if is_classes:
                    model.partial_fit(X[train], y[train], classes=np.unique(y))
                    loss = log_loss(y[held], model.predict_proba(X[held]), labels=model.classes_)
                else:
                    model.partial_fit(X[train], y[train])
                    loss = np.mean((model.predict(X[held]) - y[held]) ** 2)
                curves[:, seed, epoch] = model.loss_, loss
        # The mean of five seeds still wiggles, so the longer ones are smoothed.
        width = 1 if epochs < 20 else 5
        padded = np.pad(curves[1].mean(axis=0), width // 2, "reflect", reflect_type="odd")
        yield Case(*curves, np.convolve(padded, np.ones(width) / width, "valid"))
