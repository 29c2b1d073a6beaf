"""Random populations and learners. None is among the worlds that `benchmarks/` reports on."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax
from sklearn import ensemble, linear_model, naive_bayes, neighbors, neural_network, svm, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

ROWS = {80: 0.1, 200: 0.2, 400: 0.3, 800: 0.22, 2_500: 0.18}
LOSSES = {
    "squared": 0.52,
    "absolute": 0.06,
    "poisson": 0.03,
    "brier": 0.13,
    "log": 0.06,
    "zero_one": 0.2,
}
SHAPES = {
    "wide": 0.2,
    "linear": 0.1,
    "additive": 0.25,
    "bumps": 0.15,
    "steps": 0.15,
    "network": 0.15,
}
# Those shapes are soon learnt, and their curves level off. Most real tables have detail at every
# scale and go on improving with rows, so a second run of settings is like that.
ROUGH = range(140, 240)
# Least squares near its interpolation peak is rare there, yet errs most, so it has a third.
NEAR_PEAK = range(240, 280)
LEARNERS = 4  # in a setting. They get the same tables, so each pair of them is a remedy's trial


def pick(rng, options):
    """One of a list, or one key of a dict of chances."""
    chances = list(options.values()) if isinstance(options, dict) else None
    return list(options)[rng.choice(len(options), p=chances)]


class World:
    """Inputs of mixed kinds, a truth of some shape, and noise of some size and law."""

    def __init__(self, rng, n, loss, shape=None, columns=None):
        self.shape, self.loss = shape or pick(rng, SHAPES), loss
        rough = self.shape == "rough"
        self.classes = pick(rng, {2: 0.7, 3: 0.2, 5: 0.1}) * (loss in ("brier", "log", "zero_one"))
        if columns:
            self.d = columns
        elif self.shape == "wide":  # on either side of where least squares interpolates
            self.d = min(round(n * pick(rng, [0.15, 0.3, 0.42, 0.55, 0.7, 1.4, 2])), 560)
        elif rough:
            self.d = pick(rng, [3, 4, 6, 8, 12])
        else:
            self.d = pick(rng, [1, 2, 3, 4, 6, 8, 12, 20, 30])
        d, scores = self.d, max(self.classes, 1)
        mixed = self.shape != "wide" and rng.random() < 0.6
        self.kinds = rng.choice(4, d, p=[0.4, 0.2, 0.2, 0.2]) * mixed
        self.kinds[0] %= 3  # so that no two rows are equal
        self.factors = rng.normal(size=(3, d)) * pick(rng, [0, 0, 0.3, 0.8])
        self.used = d if self.shape in ("wide", "linear") else min(d, pick(rng, [2, 3, 5, 8]))
        importance = np.arange(1, self.used + 1) ** -pick(rng, [0.0, 0.5, 1.0])
        self.weights = (
            rng.normal(size=(self.used, 24)) * (importance / np.linalg.norm(importance))[:, None]
        )
        self.centres, self.phases = rng.normal(size=(24, self.used)), rng.uniform(0, 6.3, 24)
        self.columns, self.heights = (
            rng.integers(self.used, size=(3, 24)),
            rng.normal(size=(24, scores)),
        )
        self.roughness = pick(rng, [0.7, 1.5, 3.0])
        self.noise = pick(rng, [0.05, 0.2, 0.4, 0.7, 1.0, 1.8])  # relative to the signal
        self.law = pick(rng, {"normal": 0.5, "heavy": 0.2, "uneven": 0.3})
        self.flips = pick(rng, {0.0: 0.8, 0.08: 0.2})
        self.prior = rng.normal(size=scores) * pick(rng, [0, 0.5])
        self.group_rows = pick(rng, {1: 0.88, 5: 0.12}) if n >= 200 else 1
        if rough:  # waves along a few columns, ever shorter and lower, and little noise
            frequencies = np.geomspace(0.3, 20, 24)
            self.waves = self.weights / np.linalg.norm(self.weights, axis=0) * frequencies
            self.waves *= rng.random(self.waves.shape) < 0.6
            self.heights *= frequencies[:, None] ** -pick(rng, [0.3, 0.6, 1.0])
            self.noise = pick(rng, [0.02, 0.05, 0.1, 0.25])
        signal = self._signal(self._inputs(2_000, rng))
        self.mean, self.scale = signal.mean(axis=0), signal.std(axis=0) + 1e-9

    def __str__(self):
        return f"{self.shape} d={self.d} noise={self.noise} {self.law} groups of {self.group_rows}"

    def _shared(self, rng, n, columns):
        """Standard normals, of which half the variance is common to a group's rows."""
        own = rng.normal(size=(n, columns))
        if self.group_rows == 1:
            return own
        return (own + rng.normal(size=(n, columns))[np.arange(n) // self.group_rows]) / np.sqrt(2)

    def _inputs(self, n, rng):
        z = self._shared(rng, n, self.d) + self._shared(rng, n, 3) @ self.factors
        z /= np.sqrt(1 + (self.factors**2).sum(axis=0))
        if not self.kinds.any():
            return z
        return np.choose(self.kinds, [z, 1.6 * np.tanh(z), np.expm1(0.6 * z), np.round(z)])

    def _signal(self, X):
        X, (a, b, c) = X[:, : self.used], self.columns
        if self.shape in ("wide", "linear"):
            basis = X @ self.weights
        elif self.shape == "additive":  # waves along single columns, and a few products
            basis = np.sin(self.roughness * X[:, a] + self.phases)
            basis[:, :3] = np.tanh(X[:, b[:3]]) * X[:, c[:3]]
        elif self.shape == "rough":
            basis = np.sin(X @ self.waves + self.phases)
        elif self.shape == "bumps":
            distances = ((X[:, None] - self.centres) ** 2).mean(axis=2)
            basis = np.exp(-self.roughness * distances)
        elif self.shape == "steps":
            basis = (X[:, a] > self.centres[:, 0] / 2) * (X[:, b] < self.centres[:, -1] + 0.5)
            basis = basis * 0.8 ** np.arange(24)
        else:
            basis = np.maximum(self.roughness * X @ self.weights + self.centres[:, 0], 0)
        return basis @ self.heights

    def sample(self, n, rng):
        X = self._inputs(n, rng)
        signal = (self._signal(X) - self.mean) / self.scale
        if self.classes:
            chances = softmax((signal + self.prior) / self.noise, axis=1)
            chances += self.flips * (1 / self.classes - chances) * 2
            return X, (rng.random((n, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
        if self.loss == "poisson":
            return X, rng.poisson(np.exp(0.6 * np.clip(signal[:, 0], -3, 3)) / self.noise) * 1.0
        errors = self._shared(rng, n, 1)[:, 0] * self.noise
        if self.law == "heavy":
            errors /= np.sqrt(rng.chisquare(7, n) / 5)
        elif self.law == "uneven":
            errors *= np.exp(0.4 * np.clip(signal[:, 0], -2.5, 2.5) - 0.16)
        return X, signal[:, 0] + errors

    def groups(self, n):
        return None if self.group_rows == 1 else np.arange(n) // self.group_rows


def _scaled(model):
    return make_pipeline(StandardScaler(), model)


def learners(world, n, rng):
    """Those that suit the setting, and are quick enough on it."""
    task, d, loss = "Classifier" if world.classes else "Regressor", world.d, world.loss

    def of(module, stem, *arguments, **settings):
        return getattr(module, stem + task)(*arguments, **settings)

    if loss == "poisson":
        return [
            linear_model.PoissonRegressor(alpha=0.03),
            neighbors.KNeighborsRegressor(25),
            tree.DecisionTreeRegressor(
                min_samples_leaf=20, criterion="poisson", max_features=min(d, 8)
            ),
            linear_model.PoissonRegressor(alpha=1),
        ]
    if world.classes:
        linear = [linear_model.LogisticRegression(C=C) for C in (pick(rng, [1, 5]), 0.03)]
        linear += [naive_bayes.GaussianNB()] * (loss != "log" and not (world.kinds == 3).any())
        linear += [linear_model.RidgeClassifier(pick(rng, [1, 100]))] * (loss == "zero_one")
    else:
        linear = [linear_model.LinearRegression(), linear_model.Ridge(pick(rng, [1, 0.1 * d, d]))]
        linear += [linear_model.Lasso(pick(rng, [0.02, 0.1]), tol=1e-2)]
    near = of(neighbors, "KNeighbors", pick(rng, [1, 1, 3, 5, 12, 30]))
    if loss == "log":  # a sure mistake would decide it
        more = [linear_model.LogisticRegression(C=C) for C in (0.3, 0.003)]
        return (
            linear
            + more
            + [
                ensemble.GradientBoostingClassifier(
                    n_estimators=12, learning_rate=0.4, max_features=min(d, 3)
                )
            ]
            * (world.classes == 2 and n <= 800)
        )
    if world.shape == "wide":
        return [*linear, pick(rng, [near, of(tree, "DecisionTree", max_features="sqrt")])]
    stiff = [{"max_depth": depth} for depth in (1, 2, 4, 6)] + [{"min_samples_leaf": 8}]
    others = [
        pick(rng, linear),
        pick(rng, [near, _scaled(near)]),
        of(tree, "DecisionTree", max_features=min(d, 8)),
        of(tree, "DecisionTree", max_features=min(d, 12), **pick(rng, stiff)),
        of(ensemble, pick(rng, ["RandomForest", "ExtraTrees"]), 8, max_features=min(d, 3)),
    ]
    if world.classes <= 2:
        rounds = {"learning_rate": 0.35, "max_features": min(d, 4), "max_depth": pick(rng, [2, 4])}
        others.append(of(ensemble, "GradientBoosting", n_estimators=14, **rounds))
    if n <= 400 and loss != "brier":
        others.append((svm.SVC if world.classes else svm.SVR)(C=pick(rng, [1, 8])))
    if n <= 400 and rng.random() < 0.3:
        network = of(
            neural_network, "MLP", hidden_layer_sizes=(16,), learning_rate_init=0.04, max_iter=30
        )
        others.append(network)
    if d <= 8:
        others.append(
            make_pipeline(
                PolynomialFeatures(2), StandardScaler(), linear[0 if world.classes else 1]
            )
        )
    return others


@dataclass(frozen=True)
class Setting:
    world: World
    n: int
    loss: str
    models: list


def setting(number):
    rng = np.random.default_rng([2027, number])
    if number in NEAR_PEAK:
        n = pick(rng, [120, 200, 320])
        share = pick(rng, [0.45, 0.5, 0.6, 0.65, 0.72, 1.25, 1.5, 1.9])
        world = World(rng, n, "squared", "wide", round(n * share))
        models = [linear_model.LinearRegression(), linear_model.Ridge(pick(rng, [0.3, 3, 30]))]
        return Setting(world, n, "squared", models)
    n, loss = pick(rng, ROWS), pick(rng, LOSSES)
    world = World(rng, n, loss, "rough" if number in ROUGH else None)
    models = learners(world, n, rng)
    return Setting(world, n, loss, [models[i] for i in rng.permutation(len(models))[:LEARNERS]])
