"""The networks inside the public studies."""

import numpy as np
from sklearn.datasets import load_digits, make_friedman1

import biasvar as bv
from biasvar.nn import NeuralClassifier, NeuralRegressor, mc_dropout


def test_bias_falls_with_width_and_without_batch_norm_the_fit_is_a_line(plain):
    def sweep(widths, batch_norm):
        model = NeuralRegressor(scale=False, module__init_scale=1, **plain)
        model, world = model.set_params(module__batch_norm=batch_norm), bv.worlds.sine_trend()
        return bv.sweep(model, "module__width", widths, world=world, fits=20).decompositions

    (narrow, wide), (bare,) = sweep([2, 32], True), sweep([32], False)
    x, truth = bare.refits["x"], bare.refits["truth"]
    line = np.mean((np.polyval(np.polyfit(x, truth, 1), x) - truth) ** 2)
    assert wide.bias.high < bare.bias.low < bare.bias.high < narrow.bias.low
    assert bare.bias.low <= line <= bare.bias.high
    assert narrow.variance.high < wide.variance.low


def test_dropout_trades_variance_for_bias(plain):
    model, world = NeuralRegressor(module__width=32, **plain), bv.worlds.friedman()
    sweep = bv.sweep(model, "module__dropout", [0.0, 0.5], world=world, n=100, fits=20)
    without, heavy = sweep.decompositions
    assert heavy.variance.high < without.variance.low
    assert heavy.bias.low > without.bias.high


def test_diagnose_measures_width_and_longer_training():
    X, y = make_friedman1(200, noise=1, random_state=0)
    diagnosis = bv.diagnose(NeuralRegressor(module__width=8, epochs=3), X, y, other_families=False)
    best = diagnosis.remedies[0]
    assert best.gain.low > 0 and best.model.epochs > 3 and best.model.module__width > 8


def test_images_reach_the_network_in_their_shape():
    digits = load_digits()
    model = NeuralClassifier(module__width=16, epochs=30, batch_size=None)
    terms = bv.decompose(model, digits.images[:150, None], digits.target[:150], loss="zero_one")
    assert terms.loss.high < 0.3


def test_an_mc_dropout_result_prints_and_comes_back_from_its_file(tmp_path):
    X, y = load_digits(n_class=3, return_X_y=True)
    result = mc_dropout(NeuralClassifier(epochs=5, module__dropout=0.3).fit(X, y), X[:20])
    result.save(tmp_path / "result.npz")
    assert bv.load(tmp_path / "result.npz") == result
    assert "50" in repr(result)
