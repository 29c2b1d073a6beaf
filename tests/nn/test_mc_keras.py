"""MC dropout of Keras 3 models. This guards the use of Keras's private attributes."""

import numpy as np
import pytest
import torch

from biasvar.nn import mc_dropout


@pytest.mark.filterwarnings("ignore:__array__")
def test_dropout_fires_and_all_else_is_as_in_predict(monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    keras = pytest.importorskip("keras")
    layers = keras.layers
    x = torch.randn(5, 3, 4) + 2
    hidden = layers.BatchNormalization()(inputs := keras.Input((3, 4)))
    hidden = layers.MultiHeadAttention(1, 2, dropout=0.2)(hidden, hidden)
    hidden = layers.Dropout(0.2, seed=1)(layers.SimpleRNN(4, dropout=0.2)(hidden))
    model = keras.Model(inputs, layers.Dense(3, activation="softmax")(hidden))
    before = [variable.numpy().copy() for variable in model.variables]
    first, again, other = (mc_dropout(model, x, passes=3, seed=seed) for seed in (0, 0, 1))
    assert (first.sites, first.warnings) == (3, ()) and first == again
    assert (first.variance != other.variance).all()
    for variable, values in zip(model.variables, before, strict=True):
        np.testing.assert_array_equal(variable.numpy(), values)
    np.testing.assert_allclose(first.single, model(x).detach(), atol=1e-6)
