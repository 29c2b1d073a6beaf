import pickle

import numpy as np
import pytest
import torch
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import GridSearchCV
from skorch import NeuralNetBinaryClassifier, NeuralNetClassifier, NeuralNetRegressor
from skorch.callbacks import Freezer
from skorch.helper import SliceDict
from torch import nn

import biasvar as bv
from biasvar.data.dataset import check_dataset
from biasvar.data.fingerprint import same_model
from biasvar.data.learner import Learner
from biasvar.models.changes import changes
from biasvar.models.parameters import resolve

X, Y = bv.worlds.friedman(5).sample(100, 0)
X, Y = ((X - 0.5) * 3).astype("float32"), ((Y - 14) / 5).astype("float32")[:, None]
QUICK = {"fits": 6, "n_jobs": 1}
SHORT = {"max_epochs": 2, "train_split": None, "verbose": 0}


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


class Attends(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(5, 4), nn.BatchNorm1d(4))
        self.attention, self.head = nn.MultiheadAttention(4, 1, batch_first=True), nn.Linear(4, 1)

    def forward(self, x):
        tokens = self.body(x)[:, None]
        return self.head(self.attention(tokens, tokens, tokens)[0][:, 0])


class Raw(nn.Module):
    def __init__(self):
        super().__init__()
        self.slopes = nn.Parameter(torch.zeros(5, 1))

    def forward(self, x):
        return x @ self.slopes


def start(net, seed=1):
    return Learner(net).fresh(seed).module.state_dict()


def test_a_fitted_net_starts_as_an_unfitted_one_and_is_left_alone():
    fitted = NeuralNetRegressor(Attends(), warm_start=True, **SHORT).fit(X, Y)
    before, state = pickle.dumps(fitted.module.head.weight.tolist()), torch.get_rng_state()
    ours = start(fitted)
    assert torch.equal(torch.get_rng_state(), state)
    torch.testing.assert_close(ours, start(NeuralNetRegressor(Attends())), rtol=0, atol=0)
    assert not torch.equal(
        ours["attention.in_proj_weight"], start(fitted, 2)["attention.in_proj_weight"]
    )
    assert pickle.dumps(fitted.module.head.weight.tolist()) == before


@pytest.mark.parametrize("by_callback", [False, True])
def test_frozen_layers_are_kept(by_callback):
    module = Attends()
    module.body(torch.tensor(X))  # gives the batch norm its statistics
    module.body.requires_grad_(by_callback)
    net = NeuralNetRegressor(module, callbacks=[Freezer("body.*")] * by_callback, **SHORT)
    for name, weight in start(net).items():
        if name.startswith("body") or name.endswith("weight"):
            assert torch.equal(weight, module.state_dict()[name]) == name.startswith("body")


def test_a_trained_raw_parameter_is_refused_and_an_untrained_one_measured():
    net = NeuralNetRegressor(Raw(), **SHORT)
    as_class = bv.decompose(NeuralNetRegressor(Raw, **SHORT), X, Y, **QUICK)
    assert bv.decompose(net, X, Y, **QUICK).loss == as_class.loss
    for trained in (net.fit(X, Y), NeuralNetRegressor(net.module), lambda: net):
        with pytest.raises(bv.BiasvarError, match="nothing can reset slopes"):
            bv.decompose(trained, X, Y, **QUICK)


def test_a_module_as_a_function():
    def loss(module, **more):
        return bv.decompose(NeuralNetRegressor(module, **SHORT, **more), X, Y, **QUICK).loss

    built = loss(lambda width: nn.Linear(width, 1), module__width=5)
    assert built == loss(nn.Linear, module__in_features=5, module__out_features=1)
    shared = nn.Linear(5, 1)
    before = shared.weight.clone()
    assert loss(lambda: shared) == loss(shared)
    assert torch.equal(shared.weight, before)


@pytest.mark.parametrize("loss", ["brier", "zero_one"])
def test_the_binary_classifier(loss):
    net = NeuralNetBinaryClassifier(lambda: nn.Linear(5, 1), lr=3, **SHORT)
    result = bv.decompose(net, X, np.where(X[:, 0] > 0, "yes", "no"), loss=loss, **QUICK)
    assert not result.warnings
    assert result.loss.value < 0.2


@pytest.mark.parametrize("outputs", [3, 4])
def test_outputs_stay_with_their_classes(outputs):
    y = np.digitize(X[:, 0], [-0.5, 0.5])
    module = nn.Sequential(nn.Linear(5, outputs), nn.Softmax(1))
    net = NeuralNetClassifier(module, classes=list("abcd")[:outputs], lr=3, **SHORT)
    rows = np.flatnonzero(y != 1)
    fitted = Learner(net).fit_rows(check_dataset(X, y, classes=True), rows, 0)
    assert (fitted.predict(X[rows], "probabilities").argmax(axis=1) == y[rows]).mean() > 0.9


def test_named_inputs():
    class Halves(Raw):
        def forward(self, left, right):
            return super().forward(torch.cat([left, right], 1))

    halves = SliceDict(left=X[:, :2], right=X[:, 2:])
    named = bv.decompose(NeuralNetRegressor(Halves, **SHORT), halves, Y, **QUICK)
    assert named.loss == bv.decompose(NeuralNetRegressor(Raw, **SHORT), X, Y, **QUICK).loss


def test_the_code_of_each_change_builds_an_untrained_net():
    net = NeuralNetRegressor(nn.Linear(5, 1), **SHORT).fit(X, Y)
    candidates = changes(Learner(net))
    assert {candidate.kind for candidate in candidates} == {"regularize", "train_longer"}
    for candidate in candidates:
        exec(candidate.code, names := {"model": net})
        better = names["better"]
        assert torch.equal(better.module.weight, candidate.model.module.weight)
        assert not torch.equal(better.module.weight, net.module.weight)
        assert same_model(better, candidate.model)
        better.fit(X, Y)


def test_the_optimizers_own_rate_is_the_one_that_is_swept():
    assert resolve(NeuralNetRegressor(Raw, optimizer__lr=0.1), "lr") == "optimizer__lr"
    assert resolve(NeuralNetRegressor(Raw), "lr") == "lr"
    assert resolve(NeuralNetRegressor(Raw), "module__width") == "module__width"


class OwnLoop(RegressorMixin, BaseEstimator):
    """A wrapper as users write them. `clone` keeps its module's weights."""

    def __init__(self, module, steps=2):
        self.module, self.steps = module, steps

    def fit(self, X, y):
        self.mean_, optimizer = y.mean(), torch.optim.SGD(self.module.parameters(), 0.05)
        for _ in range(self.steps):
            optimizer.zero_grad()
            errors = self.module(torch.tensor(X))[:, 0] - torch.tensor(y - self.mean_)
            errors.square().mean().backward()
            optimizer.step()
        return self

    def predict(self, X):
        return self.module(torch.tensor(X)).detach().numpy()[:, 0] + self.mean_


def test_an_estimator_around_a_trained_module_is_refused():
    module, y = nn.Linear(5, 1), Y[:, 0]
    nn.init.zeros_(module.weight), nn.init.zeros_(module.bias)
    assert bv.decompose(OwnLoop(module, 20), X, y, **QUICK).loss.value < y.var()
    OwnLoop(module, 20).fit(X, y)
    for model in (OwnLoop(module), GridSearchCV(OwnLoop(module), {"steps": [1]}, cv=2)):
        with pytest.raises(bv.BiasvarError, match="OwnLoop predicts these rows before any fit"):
            bv.decompose(model, X, y, **QUICK)
