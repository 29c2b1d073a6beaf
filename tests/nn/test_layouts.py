"""However a module lays out, ties or computes its weights, it trains as in plain PyTorch."""

import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import prune

from biasvar.nn import NeuralClassifier, mc_dropout
from biasvar.nn.stopping import hold_out

X = np.random.default_rng(0).normal(size=(24, 2, 4, 4))
y = np.arange(24) % 3


class Network(nn.Module):
    def __init__(self, in_features, out_features, form="plain", dropout=0.0):
        super().__init__()
        self.form, self.dropout = form, nn.Dropout(dropout)
        self.convolution, self.lookup = (
            nn.Conv2d(2, 4, 3),
            nn.Embedding(2, 16, sparse=form == "sparse"),
        )
        self.first, self.second = nn.Linear(16, 16), nn.Linear(16, 16)
        self.head = nn.Parameter(torch.randn(16, out_features) / 4)
        if form == "channels_last":
            self.to(memory_format=torch.channels_last)
        elif form == "transposed":
            self.head = nn.Parameter(self.head.data.T.contiguous().T)
        elif form == "sliced":
            self.head = nn.Parameter(self.head.data.repeat_interleave(2, dim=1)[:, ::2])
        elif form == "tied":
            self.second.weight = self.first.weight
        elif form == "tied by memory":
            self.second.weight.data = self.first.weight.data.T
        elif form == "frozen":
            self.convolution.to(memory_format=torch.channels_last).requires_grad_(False)
        elif form == "pruned":
            prune.l1_unstructured(self.first, "weight", 0.5)
        elif form == "complex":
            self.turn = nn.Parameter(torch.ones(16, dtype=torch.complex64))
        elif form == "closure":
            self.both = lambda h: self.second(self.first(h).tanh())

    def forward(self, x):
        h = self.dropout(self.convolution(x)).flatten(1) + self.lookup((x[:, 0, 0, 0] > 0).long())
        h = self.both(h) if self.form == "closure" else self.second(self.first(h).tanh())
        return ((h * self.turn).real if self.form == "complex" else h) @ self.head


def plain_loop(form, seed):
    torch.manual_seed(seed)
    network, x = Network(32, 3, "plain" if form == "sparse" else form), torch.tensor(X).float()
    optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
    for _ in range(6):
        optimizer.zero_grad()
        F.cross_entropy(network(x), torch.tensor(y)).backward()
        optimizer.step()
    return network(x).softmax(1).detach()


LAYOUTS = ["channels_last", "transposed", "sliced"]


@pytest.mark.parametrize(
    "form", [*LAYOUTS, "tied", "tied by memory", "frozen", "pruned", "complex", "sparse", "closure"]
)
def test_alone_and_stacked_it_equals_a_plain_loop(form, plain):
    model = NeuralClassifier(Network, module__form=form, epochs=6, scale=False, random_state=1)
    model.set_params(**plain)
    expected = [plain_loop(form, seed) for seed in (0, 1)]
    np.testing.assert_allclose(model.fit(X, y).predict_proba(X), expected[1], atol=1e-4)
    stacked = model.fit_many([(X, y, None, seed) for seed in (0, 1)], [2, 6])
    ends = [fitted.predict_proba(X) for _, epochs, fitted in stacked if epochs == 6]
    np.testing.assert_allclose(ends, expected, atol=1e-4)


@pytest.mark.parametrize("form", ["sliced", "tied by memory", "pruned", "complex", "closure"])
def test_each_stage_holds_the_weights_that_were_best(form):
    model = NeuralClassifier(Network, module__form=form, lr=0.05, random_state=0)
    for _, _, fitted in list(model.fit_many([(X, y, None, 0)], [3, 8])):
        held = hold_out(X, y, np.ones(24), None, "auto", 0)
        loss = log_loss(y[held], fitted.predict_proba(X[held]))
        assert loss == pytest.approx(fitted.validation_losses_.min(), rel=1e-4)
    assert fitted.best_epoch_ < 8


@pytest.mark.parametrize("form", LAYOUTS)
def test_mc_dropout_does_not_depend_on_the_layout(form):
    def uncertainty(form):
        model = NeuralClassifier(Network, epochs=6, random_state=0)
        model.set_params(module__form=form, module__dropout=0.3).fit(X, y)
        return mc_dropout(model, X, passes=5)

    laid_out, plain = uncertainty(form), uncertainty("plain")
    np.testing.assert_allclose(laid_out.mean, plain.mean, atol=1e-4)
    np.testing.assert_allclose(laid_out.variance, plain.variance, atol=1e-5)
