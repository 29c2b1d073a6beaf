"""What a module has learnt before never reaches a fit, unless it is frozen or loaded on purpose."""

import copy
import warnings

import numpy as np
import pytest
import torch
from torch import nn

import biasvar as bv
from biasvar import BiasvarError, BiasvarWarning
from biasvar.nn import NeuralRegressor

rng = np.random.default_rng(0)
X, y = rng.normal(size=(40, 8)), rng.normal(size=40)  # nothing can be learnt, only remembered


def wide(in_features, out_features):
    return nn.Sequential(
        nn.Linear(in_features, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Linear(32, out_features)
    )


class Attentive(nn.Module):
    def __init__(self, in_features, out_features):
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(4, 2, 16, dropout=0, batch_first=True)
        self.head = nn.Linear(in_features, out_features)

    def forward(self, x):
        return self.head(self.layer(x.unflatten(1, (2, 4))).flatten(1))


class Raw(nn.Module):
    def __init__(self, in_features, out_features):
        super().__init__()
        self.slopes = nn.Parameter(torch.randn(in_features, out_features))

    def forward(self, x):
        return x @ self.slopes


def trained(module, target=y, seed=0):
    model = NeuralRegressor(module, epochs=60, lr=0.03, scale=False, random_state=seed)
    model.set_params(batch_size=None, weight_decay=0, early_stopping=False)
    return model.fit(X, target).module_


def values(module):
    return {name: tensor.tolist() for name, tensor in module.state_dict().items()}


HANDED_OUT = {
    "whole": lambda net: NeuralRegressor(lambda i, o: net),
    "inside": lambda net: NeuralRegressor(lambda i, o: nn.Sequential(net, Raw(1, o))),
    "setting": lambda net: NeuralRegressor(lambda i, o, body: body, module__body=net),
}


@pytest.mark.parametrize("form", HANDED_OUT.values(), ids=HANDED_OUT)
@pytest.mark.parametrize("module", [wide, Attentive])
def test_layers_that_are_handed_out_again_start_fresh(module, form):
    def predictions(net):
        before, model = values(net), form(net).set_params(epochs=2)
        with pytest.warns(BiasvarWarning, match="start fresh"):
            fits = list(model.fit_many([(X, y, None, seed) for seed in (0, 1)], [2]))
        assert values(net) == before
        return np.array([fitted.predict(X) for _, _, fitted in fits])

    one, other = predictions(trained(module)), predictions(trained(module, -y, seed=1))
    np.testing.assert_array_equal(one, other)
    assert not np.allclose(*one)


def test_a_network_that_remembers_the_rows_gains_nothing_in_a_study():
    net = trained(wide)
    assert np.mean((net(torch.tensor(X).float()).detach().numpy()[:, 0] - y) ** 2) < 0.1 * y.var()
    model = NeuralRegressor(lambda i, o: net, epochs=5, scale=False)
    result = bv.decompose(model, X, y, fits=6, n_jobs=1)
    assert result.loss.value > 0.8 * y.var()
    assert any("start fresh" in said and said.endswith("deepcopy.") for said in result.warnings)


def test_a_weight_that_no_layer_can_draw_again_is_refused():
    net = trained(Raw)
    with pytest.raises(BiasvarError, match="slopes"):
        NeuralRegressor(lambda i, o: net).fit(X, y)


@pytest.mark.parametrize("members", [1, 2])
def test_frozen_layers_keep_their_weights_and_statistics(members):
    trunk = trained(wide)[:3].requires_grad_(False)
    model = NeuralRegressor(lambda i, o: nn.Sequential(trunk, nn.LazyLinear(o)))
    with warnings.catch_warnings(action="error"):
        fits = list(model.fit_many([(X[:20], y[:20], None, 0)] * members, [1, 3]))
    assert [values(fitted.module_[0]) for _, _, fitted in fits] == [values(trunk)] * 2 * members


def test_weights_that_the_function_copies_are_fine_tuned_with_a_warning():
    net = trained(wide)
    model = NeuralRegressor(lambda i, o: copy.deepcopy(net), epochs=1, lr=1e-6)
    with pytest.warns(BiasvarWarning, match="trained on these rows"):
        model.fit(X, y)
    torch.testing.assert_close(model.module_[0].weight, net[0].weight)


@pytest.mark.parametrize("module", [wide, Attentive, Raw])
def test_a_function_that_builds_its_layers_gets_no_warning(module):
    with warnings.catch_warnings(action="error"):
        assert np.isfinite(NeuralRegressor(module, epochs=1).fit(X, y).predict(X)).all()
