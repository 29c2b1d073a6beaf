"""The stepwise solvers of large layers, against the exact ones."""

import numpy as np
import pytest

from biasvar.plans.folds import Round
from biasvar.probes import LinearProbe, RidgeProbe, large, paths
from biasvar.probes.folds import Folds
from biasvar.probes.large import LargeLayer, RoughLayer
from biasvar.probes.layer import UNSCALED, Layer, Scales
from biasvar.probes.measures import Classes, Quantity

SETS = [(0, 1, 2), (0, 1), (1, 2), (0, 2)]


def correlated(rows, width, seed=0):
    """A decaying spectrum, a huge dimension and a constant one; and a quantity that they hold."""
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(rows, width))
    X = latent / np.arange(1, width + 1) ** 0.5 @ rng.normal(size=(width, width))
    X[:, 0], X[:, 1] = 20 * X[:, 0] + 300, 7
    return X, latent[:, 2:6].sum(axis=1) + rng.normal(size=rows)


@pytest.mark.parametrize("measure", [Classes(2), Classes(3), Quantity(0, 1)], ids=repr)
@pytest.mark.parametrize("scaling", ["none", "standard"])
def test_with_steps_enough_every_ridge_is_the_exact_one(measure, scaling, monkeypatch):
    monkeypatch.setattr("biasvar.probes.layer.AXES", 7)
    monkeypatch.setattr(large, "CELLS_AT_ONCE", 5_000)
    X, y = correlated(160, 30)
    y = y if measure.outputs == 1 else y.argsort().argsort() * measure.outputs // 160
    rounds = [Round(((0,), (1,), (2,)), np.arange(3, 160, 4))]
    weights = np.random.default_rng(0).uniform(0.2, 2, 160)
    folds = Folds(np.arange(160) % 4, rounds, weights, np.stack([y, y[::-1]]), measure)
    scales = UNSCALED if scaling == "none" else Scales(scaling, SETS[0])
    strengths, sets = measure.strengths[2:], SETS if scaling == "none" else SETS[:1]
    for labelling in (0, 1):
        exact = np.array(Layer(X, folds).ridge(scales, labelling, sets, strengths))
        for layer in (RoughLayer(X, folds, 40), LargeLayer(X, folds)):
            stepped = layer.ridge(scales, labelling, sets, strengths)
            np.testing.assert_allclose(stepped, exact, atol=0.01 * np.abs(exact).max())


@pytest.mark.parametrize("rows", [40, 200])
def test_the_estimators_take_steps_to_the_same_fit(rows, monkeypatch):
    X, y = correlated(rows + 50, 60)
    models = {LinearProbe("ridge", 1e-3): y > 0, RidgeProbe(1e-3): y}

    def scores():
        fits = (model.fit(X[:rows], target[:rows]) for model, target in models.items())
        return [(X @ fit.coef_.T + fit.intercept_).ravel() for fit in fits]

    exact = scores()
    monkeypatch.setattr(paths, "LARGE_RANK", 10)
    for ours, expected in zip(scores(), exact, strict=True):
        assert np.std(ours - expected) < 0.03 * expected.std()


@pytest.mark.parametrize("is_classes", [True, False])
def test_a_rough_search_finds_what_the_exact_one_does(undiagnosed, monkeypatch, is_classes):
    X, y = correlated(200, 30)
    X = np.stack([X if at == 3 else correlated(200, 30, at + 1)[0] for at in range(5)], axis=1)
    X[:, 0], y = 1, y > 0 if is_classes else y
    exact = undiagnosed(X, y)
    monkeypatch.setattr("biasvar.probes.search.screening_steps", lambda *_: 8)
    monkeypatch.setattr("biasvar.probes.layer.AXES", 7)
    rough, name = undiagnosed(X, y), exact.measures[0]
    assert rough.layer == exact.layer == 3 and "screened in 8 steps" in str(rough.notes)
    error = getattr(exact, name).margin / 2
    assert getattr(rough, name).value == pytest.approx(getattr(exact, name).value, abs=error)
    np.testing.assert_allclose(rough.strengths[name], exact.strengths[name], atol=error)
    assert rough.layers[f"unregularized_{name}"].count() == 4 and rough.plot().has_data()
