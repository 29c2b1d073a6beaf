import copy
import itertools
import random

import numpy as np
import pytest
import torch
from scipy import stats
from torch import nn
from torch.nn import functional as F

from biasvar import BiasvarError
from biasvar.nn import MLP, Dropout, NeuralClassifier, NeuralRegressor, mc_dropout
from biasvar.nn.mc import calls, masks, passes, sites


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture(params=["mapped", "tiled", "one at a time"])
def route(request, monkeypatch):
    if request.param == "tiled":
        monkeypatch.setattr(passes, "vmap", None)
    elif request.param == "one at a time":
        monkeypatch.setattr(passes, "room", lambda *_: 1)


@pytest.mark.parametrize("layer", [nn.Dropout(0.3), Dropout(0.3, False), nn.Dropout(0.3, True)])
def test_linear_variance_has_its_closed_form(layer, route):
    head, x, draws = nn.Linear(30, 1), torch.randn(4, 30), 2000
    given = x.clone()
    result = mc_dropout(nn.Sequential(layer, head), x, passes=draws)
    assert torch.equal(x, given)
    scale = 1 / 0.7 if getattr(layer, "inverted", True) else 1
    variance = (0.3 * 0.7 * scale**2 * (x**2 @ head.weight.T**2)).detach().numpy()
    np.testing.assert_allclose(result.variance, variance, rtol=4 * np.sqrt(2 / draws))
    assert (abs(result.mean - result.single) < 4 * np.sqrt(variance / draws)).all()
    assert (result.task, result.sites, result.entropy) == ("regression", 1, None)


def test_class_statistics_match_the_sum_over_all_masks():
    head, x, draws = nn.Linear(6, 3), 4 * torch.randn(8, 6), 40_000
    masks = torch.tensor(list(itertools.product([0.0, 2.0], repeat=6)))
    p = head(x * masks[:, None]).softmax(-1).detach().numpy()
    single = head(x).softmax(-1).detach().numpy()
    result = mc_dropout(nn.Sequential(nn.Dropout(0.5), head), x, passes=draws)
    entropy = stats.entropy(p.mean(0), axis=-1)
    expected = {
        "mean": p.mean(0),
        "variance": p.var(0),
        "entropy": entropy,
        "mutual_information": entropy - stats.entropy(p, axis=-1).mean(0),
        "agreement": (p.argmax(-1) == single.argmax(-1)).mean(0),
    }
    for name, values in expected.items():  # each is a mean of terms with a sd of about 0.5 at most
        np.testing.assert_allclose(getattr(result, name), values, atol=4 * 0.5 / draws**0.5)
    np.testing.assert_allclose(result.confidence, single.max(-1), atol=1e-6)


def test_a_confident_answer_that_rests_on_one_unit_is_flagged():
    head = nn.Linear(20, 2)
    head.weight.data, head.bias.data = torch.eye(2)[:, :1].repeat(1, 20), torch.tensor([0.0, 1])
    lone, spread, unsure = 10 * torch.eye(20)[0], torch.full((20,), 0.5), 1.2 * torch.eye(20)[0]
    result = mc_dropout(nn.Sequential(nn.Dropout(0.3), head), torch.stack([lone, spread, unsure]))
    assert result.confidence[0] == pytest.approx(result.confidence[1])
    assert result.table["unstable"].tolist() == [True, False, False]


class Functional(nn.Module):
    def __init__(self, drop):
        super().__init__()
        self.drop = drop

    def forward(self, x):
        return self.drop(x, self.training)


def encoder(batch_first):
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=batch_first)
    return nn.TransformerEncoder(layer, 2, enable_nested_tensor=batch_first)


def attention(x, on):
    return F.scaled_dot_product_attention(x, x, x, dropout_p=0.3 * on)


@pytest.mark.parametrize(
    ("build", "count"),
    [
        (lambda: encoder(True), 8),
        (lambda: encoder(False), 8),
        (lambda: nn.LSTM(8, 8, 3, dropout=0.3, batch_first=True), 2),
        (lambda: nn.GRU(8, 8, 2, dropout=0.3), 1),
        (lambda: Functional(lambda x, on: F.dropout(x, 0.3, training=on)), 1),
        (lambda: Functional(attention), 1),
        (lambda: Functional(lambda x, on: x * (torch.rand_like(x) > 0.3) / 0.7 if on else x), 1),
        (lambda: nn.Sequential(nn.Dropout1d(0.3), nn.AlphaDropout(0.2), nn.Dropout(0)), 2),
    ],
)
def test_every_site_fires_as_in_a_training_loop(build, count, route):
    module, x, draws = build(), torch.randn(3, 5, 8), 150
    with torch.no_grad():
        loop = torch.stack([calls.main_output(module(x)) for _ in range(draws)]).numpy()
    result = mc_dropout(module.eval(), x, passes=draws)
    assert (result.sites, result.warnings) == (count, ())
    # Each pass's mean squared deviation is one independent draw of the mean variance.
    error = np.sqrt(2) * stats.sem(((loop - loop.mean(0)) ** 2).mean((1, 2, 3)))
    assert abs(result.variance.mean() - loop.var(0, ddof=1).mean()) < 4 * error


def test_attention_with_keywords_and_packed_sequences():
    x = torch.randn(3, 5, 8)
    inputs = {"query": x, "key": x, "value": x, "need_weights": True}
    assert mc_dropout(nn.MultiheadAttention(8, 2, dropout=0.2), inputs).sites == 1
    packed = nn.utils.rnn.pack_padded_sequence(x, [3, 2, 2, 1, 1])
    result = mc_dropout(nn.LSTM(8, 4, 2, dropout=0.2), packed, task="regression")
    assert (result.sites, result.mean.shape) == (1, (9, 4))


def test_statistics_are_used_and_everything_is_left_as_it_was(route):
    net = nn.Sequential(MLP(4, 4, dropout=0.2), nn.utils.spectral_norm(nn.Linear(4, 3)))
    net(torch.randn(30, 4) + 3)
    net[0][3].eval()
    before, modes = copy.deepcopy(net.state_dict()), [m.training for m in net.modules()]
    x, state = torch.randn(1, 4), torch.get_rng_state()
    result = mc_dropout(net, x, inject=0.1)
    assert result.warnings[0].startswith("Dropout of rate 0.1") and len(result.warnings) == 1
    with pytest.raises(RuntimeError):
        mc_dropout(nn.Sequential(net, Functional(lambda x, on: x.view(7) if on else x)), x)
    assert [m.training for m in net.modules()] == modes
    assert torch.equal(torch.get_rng_state(), state)
    torch.testing.assert_close(net.state_dict(), before, rtol=0, atol=0)
    assert not net[0][-1]._forward_pre_hooks
    np.testing.assert_allclose(result.single, net.eval()(x).softmax(-1).detach(), atol=1e-6)


def test_the_seed_decides_the_result():
    net, x = encoder(True), torch.randn(2, 3, 8)
    first, again, other = (mc_dropout(net, x, seed=seed).variance for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).all()


def test_probabilities_log_probabilities_and_logits_agree():
    body, x = MLP(4, 3, dropout=0.3), torch.randn(6, 4)
    expected = mc_dropout(body, x)
    for last in (nn.Softmax(-1), nn.LogSoftmax(-1)):
        result = mc_dropout(nn.Sequential(body, last), x)
        np.testing.assert_allclose(result.mean, expected.mean, atol=1e-6)
    one = MLP(4, 1, dropout=0.3)
    logit, squashed = (
        mc_dropout(net, x, task="classification") for net in (one, nn.Sequential(one, nn.Sigmoid()))
    )
    np.testing.assert_allclose(logit.mean, squashed.mean, atol=1e-6)
    np.testing.assert_allclose(logit.single[:, 1], one.eval()(x).sigmoid().detach()[:, 0], 1e-5)


def test_class_maps_of_images_have_their_classes_first():
    net = nn.Sequential(nn.Dropout2d(0.3), nn.Conv2d(4, 3, 1))
    result = mc_dropout(net, torch.randn(2, 4, 5, 6), task="classification")
    assert (result.mean.shape, result.entropy.shape) == ((2, 5, 6, 3), (2, 5, 6))


def test_fitted_estimators_answer_in_their_own_units():
    X = np.random.default_rng(0).normal(100, 10, size=(40, 3))
    options = {"epochs": 5, "module__dropout": 0.2}
    regressor = NeuralRegressor(**options).fit(X, X[:, :2] * 50)
    np.testing.assert_allclose(mc_dropout(regressor, X).single, regressor.predict(X), rtol=1e-5)
    classifier = NeuralClassifier(**options).fit(X, np.where(X[:, 0] > 100, "high", "low"))
    result = mc_dropout(classifier, X)
    np.testing.assert_allclose(result.single, classifier.predict_proba(X), atol=1e-5)
    assert result.run.classes == ("high", "low")


def test_injected_dropout_sits_before_each_layer_but_the_first():
    x = torch.randn(5, 4)
    with_own, without = MLP(4, 2, dropout=0.2), MLP(4, 2)
    for source, target in zip(with_own.parameters(), without.parameters(), strict=True):
        target.data = source.data
    result = mc_dropout(without, x, inject=0.2)
    assert (result.sites, result.injected) == (2, 0.2)
    np.testing.assert_allclose(result.variance, mc_dropout(with_own, x).variance)
    assert mc_dropout(nn.Linear(4, 1), x, inject=0.2).sites == 1


def test_the_single_pass_is_free_of_dropout_that_is_always_on():
    x = torch.randn(3, 1)
    assert (mc_dropout(Functional(lambda x, on: F.dropout(x)), x).single == x.numpy()).all()


def test_padding_is_respected(route):
    net, x = encoder(True), torch.randn(2, 5, 8)
    inputs = {"src": x, "src_key_padding_mask": torch.arange(5) >= torch.tensor([[5], [3]])}
    first = mc_dropout(net, inputs)
    x[1, 3:] = 9
    np.testing.assert_allclose(mc_dropout(net, inputs).mean[1, :3], first.mean[1, :3], atol=1e-6)
    assert first.warnings == ()


def test_other_training_behaviour_is_warned_of():
    net = nn.Sequential(nn.Dropout(0.1), Functional(lambda x, on: x + on))
    assert "besides dropout" in mc_dropout(net, torch.randn(3, 1)).warnings[0]


@pytest.mark.parametrize(
    ("module", "inputs", "options", "message"),
    [
        (MLP(2, 2), torch.ones(3, 2), {}, "inject="),
        (nn.Dropout(0), torch.ones(3, 2), {}, "inject="),
        (nn.Dropout(0.5), torch.zeros(3, 2), {}, "inject="),
        (nn.Dropout(0.5), torch.ones(3, 2), {"passes": 1}, "inject="),
        (MLP(2, 2), torch.ones(3, 2), {"inject": 0}, "inject is 0"),
        (nn.Dropout(0.5), torch.ones(3, 2), {"task": "ranking"}, "task is 'ranking'"),
        (nn.Dropout(0.5), ["a text"], {}, "tokenizer"),
        (nn.Dropout(0.5), torch.ones(0, 2), {}, "at least one"),
        (nn.Dropout(0.5), torch.full((3, 2), torch.nan), {}, "NaN"),
        (np.tanh, torch.ones(3, 2), {}, "torch.nn.Module"),
    ],
)
def test_refusals(module, inputs, options, message):
    with pytest.raises(BiasvarError, match=message):
        mc_dropout(module, inputs, **options)


def test_tensors_are_reached_inside_nested_inputs_and_outputs():
    """This guards the use of torch's private `_pytree`."""

    def nested(batch, on):
        (x,), extra = batch["parts"], batch["extra"]
        assert extra.dtype == torch.int64 and batch["name"] == "text"
        return {"loss": x.sum(), "parts": [(F.dropout(x.add_(extra), 0.5, on),)]}

    x = torch.ones(3, 1)
    batch = {"parts": (x,), "extra": np.ones((3, 1), np.int64), "name": "text"}
    result = mc_dropout(Functional(nested), (batch,))
    assert (result.single == 2).all() and (x == 1).all()


def test_a_compiled_module_runs_as_its_original():
    """This guards the use of torch's private `_orig_mod`."""
    net, x = MLP(4, 2, dropout=0.2), torch.randn(3, 4)
    assert mc_dropout(torch.compile(net, backend="eager"), x) == mc_dropout(net, x)


@pytest.mark.parametrize(
    "build",
    [
        lambda: nn.BatchNorm1d(4),
        lambda: nn.BatchNorm1d(4, track_running_stats=False),
        lambda: nn.InstanceNorm1d(4, track_running_stats=True),
        lambda: nn.utils.spectral_norm(nn.Linear(4, 4)),
        lambda: nn.utils.parametrizations.spectral_norm(nn.Linear(4, 4)),
        nn.RReLU,
    ],
)
def test_layers_that_keep_statistics_stay_in_eval_mode(build):
    layer = build()
    net = nn.Sequential(layer, nn.Dropout())
    with sites.in_eval_mode(net), sites.DropoutOn(net, None)():
        assert net[1].training and not list(layer.modules())[-1].training


@pytest.mark.parametrize(
    "keep",
    [
        lambda x: x.new_empty(len(x), 1).bernoulli_(0.5),  # DropPath
        lambda x: x.new_empty(1, 1).bernoulli_(0.5),
        lambda x: F.dropout(torch.ones(1), 0.5) / 2,
        lambda x: float(torch.rand([]) < 0.5),
        lambda x: random.random() < 0.5,
    ],
)
def test_stochastic_depth_draws_anew_in_each_pass(keep, route):
    module = Functional(lambda x, on: x * keep(x) if on else x)
    result = mc_dropout(module, torch.ones(3, 1), passes=100)
    # The variance of a fair coin is 1/4 - (mean - 1/2)², and the mean's sd is 0.05.
    assert result.sites == 1 and (abs(result.variance - 0.25) < 0.2**2).all()


@pytest.mark.parametrize(
    "options",
    [
        {"is_causal": True, "scale": 0.2},
        {"attn_mask": torch.arange(5) < torch.arange(5)[:, None]},  # the first query sees no key
        {"attn_mask": torch.arange(25.0).view(5, 5).sin()},
    ],
)
def test_attention_with_our_masks_is_torchs(options):
    q, k, v = torch.randn(3, 2, 5, 4)
    with masks.Masks(lambda shape, p: torch.ones(shape, dtype=torch.uint8)):
        ours = F.scaled_dot_product_attention(q, k, v, dropout_p=0.5, **options)
    torch.testing.assert_close(ours, 2 * F.scaled_dot_product_attention(q, k, v, **options))


def plain(rate=0.3):
    return nn.Sequential(nn.Dropout(rate), nn.Linear(2, 1), nn.Sigmoid()).eval()


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_scripted_and_compiled_parts_fire():
    net, x = plain(), torch.randn(3, 2)
    expected = mc_dropout(net, x, task="classification")
    for part in (torch.jit.script(net), torch.compile(net, backend="eager")):
        result = mc_dropout(nn.Sequential(part), x, task="classification")
        assert (result.sites, result.warnings, part.training) == (1, (), False)
        np.testing.assert_allclose(result.single, expected.single)
        assert (abs(result.mean - expected.mean) < 4 * np.sqrt(2 * expected.variance / 50)).all()


def unreached():
    module = Functional(lambda x, on: x)
    module.spare = nn.Dropout(0.2)
    return module


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: plain(0), "a rate of 0"),
        (lambda: Functional(lambda x, on: F.dropout(x, 0, on)), "a rate of 0"),
        (unreached, r"dropout \(spare.p\), but its forward pass never reaches"),
        (lambda: nn.LSTM(2, 2, dropout=0.2), "num_layers is 1"),
        (lambda: Functional(lambda x, on: torch.dropout(x, 0.2, False)), "training=False"),
        (lambda: torch.jit.trace(plain(), torch.ones(3, 2)), "Tracing or freezing"),
        (lambda: torch.jit.freeze(torch.jit.script(plain())), "Tracing or freezing"),
        (nn.Module, "no forward"),
        (nn.Identity, "has no dropout"),
    ],
)
def test_the_cause_is_named_where_nothing_fires(build, cause):
    with pytest.raises(BiasvarError, match=cause):
        mc_dropout(build(), torch.ones(3, 2))
