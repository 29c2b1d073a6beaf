import copy
import random

import numpy as np
import pytest
import torch
from sklearn.base import clone
from torch import nn
from torch.nn import functional as F

from biasvar.nn import MLP, NeuralClassifier, NeuralRegressor, estimators, stack, training


def table(rows, seed, shape=(4,), classes=None):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, *shape))
    y = np.sin(X.reshape(rows, -1)[:, :3].sum(1)) + 0.1 * rng.normal(size=rows)
    return X, y if classes is None else y.argsort().argsort() * classes // rows


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def assert_stack_equals_alone(model, sets, tolerance=1e-3):
    stacked = {i: fitted for i, _, fitted in model.fit_many(sets, [model.epochs])}
    for i, (X, y, weights, seed) in enumerate(sets):
        alone = clone(model).set_params(random_state=seed).fit(X, y, weights)
        np.testing.assert_allclose(outputs(stacked[i], X), outputs(alone, X), atol=tolerance)


SHARES = {
    "constant": lambda t: 1,
    "inverse_sqrt": lambda t: (1 + t / 10) ** -0.5,
    "cosine": lambda t: np.cos(np.pi * t / 20) ** 2,
}


@pytest.mark.parametrize("module", [MLP, lambda i, o, batch_norm: MLP(i, o, batch_norm=batch_norm)])
@pytest.mark.parametrize(
    ("schedule", "decay", "averaging"),
    [("constant", 0, 0), ("inverse_sqrt", "auto", 0.5), ("cosine", 2.0, 0)],
)
def test_a_fit_equals_a_plain_pytorch_loop(module, schedule, decay, averaging, plain):
    X, y = table(49, 0)
    torch.manual_seed(5)
    net, states = MLP(4, 1, batch_norm=True), []
    matrices, others = ([p for p in net.parameters() if p.ndim == n] for n in (2, 1))
    groups = [{"params": matrices, "weight_decay": 25 / 7 if decay == "auto" else decay}]
    optimizer = torch.optim.AdamW([*groups, {"params": others, "weight_decay": 0}], lr=0.01)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, SHARES[schedule])
    x, target = torch.tensor(X).float(), torch.tensor(y).float()[:, None]
    for _ in range(10):
        optimizer.zero_grad()
        F.mse_loss(net(x), target).backward()
        optimizer.step()
        scheduler.step()
        states.append(copy.deepcopy(net.state_dict()))
    if averaging:  # at a half, step t has the weight t
        mean = {k: sum(t * s[k] for t, s in enumerate(states, 1)) / 55 for k in states[0]}
        net.load_state_dict(mean)
    model = NeuralRegressor(module, epochs=10, scale=False, module__batch_norm=True, **plain)
    model.set_params(schedule=schedule, weight_decay=decay, averaging=averaging, random_state=5)
    expected = net.eval()(x).detach()[:, 0]
    np.testing.assert_allclose(model.fit(X, y).predict(X), expected, atol=1e-3)


@pytest.mark.parametrize("kind", [NeuralRegressor, NeuralClassifier])
@pytest.mark.parametrize("batch_size", [None, 16])
@pytest.mark.parametrize("batch_norm", [True, False])
def test_members_keep_their_own_rows_weights_statistics_and_masks(
    kind, batch_size, batch_norm, stack_sizes
):
    classes = 3 if kind is NeuralClassifier else None
    weights = [None, np.linspace(0, 2, 42), None, np.arange(44) % 3 + 1]
    sets = [(*table(41 + i, i, classes=classes), weights[i], 10 + i) for i in range(4)]
    model = kind(epochs=8, batch_size=batch_size, validation_fraction=0.1, module__width=16)
    model.set_params(module__dropout=0.3, module__batch_norm=batch_norm)
    assert_stack_equals_alone(model, sets)
    assert stack_sizes[0] == 4


def test_sets_of_other_widths_classes_and_sizes_train_apart(stack_sizes):
    shapes = [(30, 4, 3), (30, 5, 3), (30, 4, 2), (90, 4, 3), (30, 4, 3)]
    sets = [(*table(n, i, (d,), k), None, i) for i, (n, d, k) in enumerate(shapes)]
    assert_stack_equals_alone(NeuralClassifier(epochs=5), sets)
    assert stack_sizes[:4] == [2, 1, 1, 1]


def convolutional(in_features, out_features):
    return nn.Sequential(
        nn.Conv2d(1, 4, 3, bias=False),
        nn.BatchNorm2d(4),
        nn.ReLU(),
        nn.Dropout2d(0.2),
        nn.Flatten(),
        nn.Dropout(0.2),
        nn.LazyLinear(out_features),
    )


@pytest.mark.parametrize("batch_size", [None, 8])
def test_any_module_is_batched_with_its_own_masks(batch_size, stack_sizes):
    sets = [(*table(24, i, (1, 6, 6), 2), None, i) for i in range(3)]
    model = NeuralClassifier(convolutional, epochs=5, batch_size=batch_size)
    assert_stack_equals_alone(model, sets)
    assert stack_sizes[0] == 3


class Awkward(nn.Module):
    def __init__(self, in_features, out_features, habit=""):
        super().__init__()
        self.habit, self.calls = habit, 0
        self.projection = torch.randn(in_features, in_features)
        self.register_buffer("centre", torch.zeros(in_features))
        self.lstm = nn.LSTM(1, in_features, batch_first=True)
        self.head = nn.Linear(in_features, out_features)

    def forward(self, x):
        if self.habit == "branch":
            x = x if self.head(x).sum() > 0 else -x
        elif self.habit == "noise" and self.training:
            x = x + torch.randn_like(x)
        elif self.habit == "rare" and self.training:
            x = -x if random.random() < 1e-6 else x
        elif self.habit == "attribute":
            x = x @ self.projection
        elif self.habit == "counter":
            self.calls += self.training
            x = x * self.calls
        elif self.habit == "buffer":
            if self.training:
                self.centre = 0.5 * self.centre + x.mean(0) + 1
            x = x - self.centre
        elif self.habit == "lstm":
            x = self.lstm(x[..., None])[0][:, -1]
        return self.head(x)


@pytest.mark.parametrize(
    "habit", ["branch", "noise", "rare", "attribute", "counter", "buffer", "lstm"]
)
def test_a_module_that_cannot_be_batched_trains_one_by_one(habit, stack_sizes):
    sets = [(*table(20, i), None, i) for i in range(3)]
    assert_stack_equals_alone(NeuralRegressor(Awkward, module__habit=habit, epochs=4), sets, 0)
    assert set(stack_sizes) == {1}


@pytest.mark.filterwarnings("ignore:module hands out")
def test_unused_and_frozen_parameters_stay_and_the_callers_layers_are_untouched():
    trunk = nn.Linear(4, 4)
    trunk.bias.requires_grad_(False)
    before = copy.deepcopy(trunk)
    model = NeuralRegressor(lambda i, o: nn.Sequential(trunk, Awkward(i, o)), epochs=3)
    for _, _, fitted in model.fit_many([(*table(20, i), None, i) for i in range(2)], [3]):
        assert torch.equal(fitted.module_[0].bias, before.bias)
        assert not torch.equal(fitted.module_[0].weight, before.weight)
    assert torch.equal(trunk.weight, before.weight)


@pytest.mark.parametrize(
    "limit", [(training, "CPU_STACK_BYTES", 500_000), (estimators, "_VALUES_AT_ONCE", 500)]
)
def test_stacks_are_cut_to_fit_memory(limit, monkeypatch, stack_sizes):
    monkeypatch.setattr(*limit)
    sets = [(*table(50, i), None, i) for i in range(7)]
    assert_stack_equals_alone(NeuralRegressor(epochs=3), sets)
    assert 1 < stack_sizes[0] < 7


@pytest.mark.parametrize("module", [MLP, lambda i, o, dropout: MLP(i, o, dropout=dropout)])
@pytest.mark.parametrize(
    ("members", "schedule"), [(1, "constant"), (2, "inverse_sqrt"), (2, "cosine")]
)
def test_each_stage_is_the_fit_with_that_many_epochs(module, members, schedule, stack_sizes):
    sets = [(*table(30, i), None, i) for i in range(members)]
    model = NeuralRegressor(module, batch_size=10, schedule=schedule, module__dropout=0.2)
    staged = list(model.fit_many(sets, [1, 4, 2]))
    assert len(staged) == 3 * members
    assert stack_sizes == [members] * (3 if schedule == "cosine" else 1)
    for i, epochs, fitted in staged:
        X, y, _, seed = sets[i]
        alone = clone(model).set_params(epochs=epochs, random_state=seed).fit(X, y)
        assert fitted.get_params() == alone.get_params()
        np.testing.assert_allclose(fitted.predict(X), alone.predict(X), atol=1e-3)


@pytest.mark.filterwarnings("ignore:overflow")
def test_a_member_that_diverges_leaves_the_others_alone():
    sets = [(*table(30, i), None, i) for i in range(2)]
    broken = (sets[0][0], sets[0][1] * 1e40, None, 0)
    model = NeuralRegressor(epochs=3, scale=False)
    (_, _, first), (_, _, second) = model.fit_many([broken, sets[1]], [3])
    assert np.isnan(first.predict(sets[0][0])).all()
    expected = model.set_params(random_state=1).fit(*sets[1][:2]).predict(sets[1][0])
    np.testing.assert_allclose(second.predict(sets[1][0]), expected, atol=1e-4)


def test_a_fit_works_where_gradients_are_switched_off():
    X, y = table(9, 0)
    model = NeuralRegressor(Awkward, module__habit="noise", epochs=2, random_state=0)
    with torch.no_grad():
        quiet = model.fit(X, y).predict(X)
    np.testing.assert_array_equal(quiet, model.fit(X, y).predict(X))


def test_the_batched_forward_is_the_mlps_own():
    torch.manual_seed(0)
    modules, x = (
        [MLP(4, 2, width=160, depth=3, batch_norm=True) for _ in range(3)],
        torch.randn(3, 20, 4),
    )
    batched = stack.MLPStack(modules, range(3), torch.device("cpu"))
    for weights in (None, torch.ones(3, 20)):
        together = batched(x, weights, [20] * 3)
        for i, module in enumerate(modules):
            torch.testing.assert_close(together[i], module(x[i]), atol=1e-4, rtol=0)
            for name, buffer in module.named_buffers():
                torch.testing.assert_close(batched.state[name][i], buffer)
    expected = torch.stack([module.eval()(x[i]) for i, module in enumerate(modules)])
    torch.testing.assert_close(batched.predict({}, x, [20] * 3, 2), expected, atol=1e-4, rtol=0)
