"""Draw the figures of the README and of docs/ideas.md: python benchmarks/figures.py"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from plain_adam import PLAIN_MLP
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv
from biasvar.nn import NeuralRegressor

IMAGES = Path(__file__).parent.parent / "docs" / "images"


class FirstColumns(RegressorMixin, BaseEstimator):
    def __init__(self, columns=1):
        self.columns = columns

    def fit(self, X, y):
        self.line_ = LinearRegression().fit(X[:, : self.columns], y)
        return self

    def predict(self, X):
        return self.line_.predict(X[:, : self.columns])


def save(name, ax):
    ax.figure.savefig(IMAGES / f"{name}.png", dpi=110, facecolor="white")
    plt.close(ax.figure)


def main():
    tree, sine, friedman = DecisionTreeRegressor(), bv.worlds.sine_trend(), bv.worlds.friedman()
    diagnosis = bv.diagnose(tree, *load_diabetes(return_X_y=True, as_frame=True, scaled=False))
    _, (top, bottom) = plt.subplots(2, figsize=(8, 6.5), height_ratios=(2, 3), layout="constrained")
    diagnosis.plot("terms", ax=top)
    save("diagnosis", diagnosis.plot("remedies", ax=bottom))

    save("refits", bv.simulate(DecisionTreeRegressor(max_depth=2), sine).plot("refits"))
    depths = bv.sweep(tree, "max_depth", range(1, 11), world=bv.worlds.friedman(5, 3), n=1000)
    save("tradeoff", depths.plot())
    X, y = friedman.sample(1000, 0)
    save("regimes", bv.learning_curve(SVR(C=10), X, y).plot("regime", target_loss=1.8))
    save("bagging", bv.bagging_curve(DecisionTreeRegressor(max_depth=4), X, y).plot())

    network, noisy = NeuralRegressor(epochs=200, **PLAIN_MLP), bv.worlds.friedman(noise=3)
    rates = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]
    save("dropout", bv.sweep(network, "module__dropout", rates, world=noisy, fits=20).plot())

    weights = np.full(200, 200**-0.5)
    wide = bv.World(lambda X: X @ weights, lambda n, rng: rng.normal(size=(n, 200)), 0.2)
    columns = [2, 10, 20, 30, 36, 42, 58, 66, 80, 100, 130, 160, 200]
    save("double-descent", bv.sweep(FirstColumns(), "columns", columns, world=wide, n=50).plot())


if __name__ == "__main__":
    main()
