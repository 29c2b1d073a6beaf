import numpy as np
import pytest
from scipy.special import softmax


class Loop:
    """A small network in a training loop of its own, on images that only it can load."""

    def __init__(self, n=300, noise=1.0, classes=4, seed=0):
        rng = np.random.default_rng(seed)
        self.labels = rng.integers(classes, size=n + 3_000)
        shapes = rng.normal(size=(classes, 4, 4)) / 2
        self.images = shapes[self.labels] + noise * rng.normal(size=(n + 3_000, 4, 4))
        self.y, self.new, self.calls = self.labels[:n], np.arange(n, n + 3_000), []

    def train(self, rows, seed, epochs=5, width=32, lr=0.1, weight_decay=0.0):
        self.calls.append((rows, seed))
        rng, X = np.random.default_rng(seed), self.images.reshape(len(self.images), -1)
        targets = np.eye(self.labels.max() + 1)[self.labels]
        A, B = rng.normal(size=(16, width)) / 4, rng.normal(size=(width, targets.shape[1])) / 4
        for _ in range(epochs):
            for batch in np.array_split(rng.permutation(rows), len(rows) // 50 + 1):
                hidden = np.maximum(X[batch] @ A, 0)
                miss = (softmax(hidden @ B, axis=1) - targets[batch]) / len(batch)
                A -= lr * (X[batch].T @ (miss @ B.T * (hidden > 0)) + weight_decay * A)
                B -= lr * (hidden.T @ miss + weight_decay * B)
        return lambda rows: np.maximum(X[rows] @ A, 0) @ B

    def brier(self, model):
        """On new images, as the mean of a few trainings."""
        losses = []
        for model.random_state in range(3):
            chances = model.fit(None, self.y).predict_proba(self.new)
            losses.append(((chances - np.eye(chances.shape[1])[self.labels[self.new]]) ** 2).sum(1))
        return np.mean(losses)


@pytest.fixture
def loop():
    return Loop
