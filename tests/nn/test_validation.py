"""MC dropout on loaders, large inputs and labels."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure
from scipy import stats
from sklearn import metrics
from torch import nn
from torch.nn import functional as F
from torch.utils import data
from torch.utils.data import DataLoader, TensorDataset

import biasvar as bv
from biasvar.nn import MLP, NeuralClassifier, mc_dropout
from biasvar.nn.mc import rows
from biasvar.nn.randomness import Stream

generator = torch.Generator().manual_seed(0)
X = torch.randn(200, 4, generator=generator)
Y = torch.randint(3, (200,), generator=generator)
PAIRS = TensorDataset(X, Y)
DICTS = [{"input": x, "labels": y} for x, y in PAIRS]


@pytest.fixture
def net():
    torch.manual_seed(0)
    return MLP(4, 3, width=8, depth=1, batch_norm=True, init_scale=1, dropout=0.3)


@pytest.fixture
def small_blocks(monkeypatch):
    for name in ("CACHE_BYTES", "MOST_BYTES"):
        monkeypatch.setattr(rows, name, 8_000)


class Applied(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x, *more):
        return self.function(F.dropout(x, 0.3, self.training), *more)


def said(result):
    return " ".join(repr(result).split())


@pytest.mark.parametrize(
    "given",
    [
        lambda: (X.numpy(), Y.tolist()),
        lambda: (PAIRS,),
        lambda: (DataLoader(PAIRS, 7), Y),
        lambda: (DataLoader(DICTS, 199),),
        lambda: (DataLoader(X, 64, shuffle=True, drop_last=True), Y),
        lambda: (zip(X.split(53), Y.split(53), strict=True),),
        lambda: (X, F.one_hot(Y)),
    ],
)
def test_the_result_does_not_depend_on_the_batches(net, given, small_blocks):
    whole, found = mc_dropout(net, X, passes=4), mc_dropout(net, *given(), passes=4)
    np.testing.assert_array_equal(found.mean, whole.mean)
    np.testing.assert_array_equal(found.labels, Y)
    np.testing.assert_allclose(found.single, net.eval()(X).softmax(-1).detach(), atol=1e-6)


def test_no_mask_passes_the_limit_and_no_two_inputs_share_one(net, small_blocks, monkeypatch):
    sizes, calls, kept = [], [], Stream.kept

    def recorded(self, shape, p):
        sizes.append(4 * np.prod(shape))
        return kept(self, shape, p)

    monkeypatch.setattr(Stream, "kept", recorded)
    net[-1].register_forward_pre_hook(lambda _, args: calls.append(len(args[0])))
    result = mc_dropout(net, X[:1].expand(200, 4), passes=20)
    assert 4_000 < max(sizes) <= 8_000 and max(calls) < 20 and sum(sizes) == 200 * 20 * 8 * 4
    assert len(np.unique(result.mean, axis=0)) == 200


@pytest.mark.parametrize(
    ("function", "more", "is_cut"),
    [
        (lambda x: x - x.mean(0), (), False),
        (lambda x: x.cumsum(0), (), False),
        (lambda x, edges: x + x[edges].sum(), (torch.tensor([0, 0]),), False),
        (lambda x, add: x + torch.tensor(add[: len(x)])[:, None], ([0, 0, *range(198)],), False),
        (lambda x, scale: x * scale, (torch.arange(4.0),), True),
        (lambda x: x[:, :1].squeeze(), (), True),
    ],
)
def test_only_inputs_that_stand_apart_are_cut(function, more, is_cut, small_blocks):
    module, lengths = Applied(function), []
    module.register_forward_pre_hook(lambda _, args: lengths.append(len(args[0])))
    result = mc_dropout(module, (X, *more), passes=8, task="regression")
    np.testing.assert_allclose(result.single, function(X, *more), atol=1e-5)
    assert (200 not in lengths) == is_cut


def test_sequences_with_their_steps_first_are_cut_along_the_batch(small_blocks):
    module, x = nn.GRU(4, 2, 2, dropout=0.3), X.view(2, 100, 4)
    result = mc_dropout(module, x, torch.zeros(2, 100, 2) + 0.5, passes=5)
    np.testing.assert_allclose(result.single, module.eval()(x)[0].detach(), atol=1e-6)
    assert result.quality["single"].cases == 100


def test_a_sampler_keeps_the_labels_in_its_batches(net):
    result = mc_dropout(net, DataLoader(PAIRS, 2, sampler=[5, 1, 3]), passes=2)
    assert result.labels.tolist() == Y[[5, 1, 3]].tolist() and "order" in result.notes[0]


def test_batches_of_different_lengths_are_filled_up():
    batches = [
        (X[:6].view(2, 3, 4), torch.tensor([[0, 1, -100], [3, 2, 1]])),
        (X[None, :2], Y[None, :2]),
    ]
    result = mc_dropout(nn.Dropout(), iter(batches), passes=3)
    assert np.isnan(result.entropy).tolist() == [[False] * 3, [False] * 3, [False, False, True]]
    assert result.quality["passes"].cases == 7 and result.table.notna().all(axis=None)
    dots = result.plot("disagreement", ax=Figure().add_subplot()).lines
    assert sum(len(line.get_xdata()) for line in dots) == 8


def test_measures_of_classes_match_scikit_learn(net, tmp_path):
    members = [MLP(4, 3), MLP(4, 3, width=5)]
    result = mc_dropout(net, X, Y, ensemble=members)
    each = np.array([one.eval()(X).softmax(-1).detach().double() for one in members])
    each /= each.sum(-1, keepdims=True)
    information = stats.entropy(each.mean(0), axis=1) - stats.entropy(each, axis=2).mean(0)
    for name, p, score in (
        ("single", result.single, None),
        ("passes", result.mean, result.mutual_information),
        ("ensemble", each.mean(0), information),
    ):
        found, wrong = result.quality[name], p.argmax(1) != Y.numpy()
        expected = {
            "error_rate": wrong.mean(),
            "log_loss": metrics.log_loss(Y, p),
            "brier": ((p - np.eye(3)[Y]) ** 2).sum(1).mean(),
            "confidence": metrics.roc_auc_score(wrong, -p.max(1)),
        }
        if score is not None:
            expected["mutual_information"] = metrics.roc_auc_score(wrong, score)
            fall = metrics.log_loss(Y, result.single) - expected["log_loss"]
            assert found.gains["log_loss"].value == pytest.approx(fall, abs=1e-5)
        values = {k: (found.measures | found.finds_errors)[k].value for k in expected}
        assert values == pytest.approx(expected, abs=1e-5)
        half = found.abstention.query("score == 'confidence' and kept == 0.5")["loss"].item()
        assert half == pytest.approx(wrong[np.argsort(-p.max(1))[:100]].mean())
    assert result.table["error"].sum() == result.quality["single"].errors
    result.save(tmp_path / "result")
    assert bv.load(tmp_path / "result") == result and len(repr(result).splitlines()) <= 30
    assert len(result.plot("abstention", ax=Figure().add_subplot(), score="variance").lines) == 3
    assert len(result.plot(ax=Figure().add_subplot()).lines) == 4


def test_a_spread_that_is_the_noise_covers_the_labels_and_finds_errors():
    torch.manual_seed(0)
    x = torch.randn(400, 60) * torch.rand(400, 1)
    module = Applied(lambda x: x.sum(1))
    result = mc_dropout(module, x, module(x), passes=100)  # the labels are one more pass
    passes = result.quality["passes"]
    assert abs(passes.measures["coverage"].value - 0.95) < 4 * np.sqrt(0.95 * 0.05 / 400)
    expected = stats.spearmanr(result.variance, abs(result.mean - result.labels))[0]
    assert passes.finds_errors["variance"].value == pytest.approx(expected)
    assert passes.detects == "better" and "leaves out the noise" in said(result)
    assert result.to_html().count("<svg") == 3


def test_the_verdict_follows_the_paired_gains(net):
    result = mc_dropout(nn.Sequential(net, Applied(lambda x: 9 * x)), X, Y)
    assert said(result).startswith("The passes are clearly better than the single pass in log loss")

    def verdict(loss, *scores):
        passes = result.quality["passes"]
        gains = zip(["log_loss", *passes.finds_errors], [loss, *scores], strict=True)
        passes = replace(passes, gains={k: bv.Estimate.around(v, 1) for k, v in gains})
        return said(replace(result, quality=result.quality | {"passes": passes})).split(".")[0]

    assert verdict(0.9, 1.1, 0, 0, 0) == "The passes are not clearly better than the single pass"
    assert verdict(-2, 1.4, 0, 0, 0).endswith("at finding errors, but worse in log loss")
    assert "worse than the single pass at finding errors, and not" in verdict(0, -2, -2, -2, -2)


@pytest.mark.parametrize("errors", [0, 19])
def test_few_errors_tell_nothing(net, errors):
    labels = net.eval()(X).argmax(1)
    labels[:errors] = (labels[:errors] + 1) % 3
    result = mc_dropout(net, X, labels, passes=5)
    assert (result.quality["passes"].predicts, result.quality["single"].errors) == (
        "too_few",
        errors,
    )
    assert "can't be told" in said(result) and "nan" not in said(result)


def test_the_labels_say_how_to_read_the_outputs(net):
    def read(module, labels):
        result = mc_dropout(module, X, labels, passes=2)
        return result.task, result.mean.shape[1:]

    one = MLP(4, 1, dropout=0.1)
    assert read(one, (Y > 0).float()) == ("classification", (2,))
    assert read(one, X[:, 0]) == ("regression", (1,))
    assert read(net, X[:, :3]) == ("regression", (3,))
    assert read(net, X[:, :3] > 0) == ("classification", (3, 2))
    assert mc_dropout(net, TensorDataset(X, X), False, passes=2).quality is None


def test_estimators_take_their_own_labels():
    names = np.array(["c", "a", "b"])[Y]
    model = NeuralClassifier(epochs=2, module__dropout=0.2).fit(X.numpy(), names)
    result = mc_dropout(model, DataLoader(X, 64), names, passes=2, ensemble=[model, model])
    errors = (model.predict(X.numpy()) != names).sum()
    assert result.quality["single"].errors == result.quality["ensemble"].errors == errors
    with pytest.raises(bv.BiasvarError, match="none of the model's classes"):
        mc_dropout(model, X, Y)


@pytest.mark.parametrize(
    ("inputs", "labels", "options", "message"),
    [
        (DataLoader(X, 9, sampler=data.SubsetRandomSampler(range(200))), Y, {}, "shuffled"),
        (DataLoader(X, batch_sampler=[[1, 0]]), Y[:2], {}, "shuffled"),
        (iter(X.split(9)), Y, {}, "shuffled"),
        (PAIRS, Y.flip(0), {}, "differs from the labels in the batches"),
        (X, Y[1:], {}, "199 labels for 200 inputs"),
        (DataLoader(X), Y[1:], {}, "199 labels for 200 inputs"),
        (X, Y + 1, {}, "A label is 3"),
        (X, ["cat"] * 200, {}, "names no classes"),
        (X, X[:, :2], {}, r"shape \(200, 2\)"),
        (X, Y * 0 - 100, {}, "Fewer than 2"),
        (iter([(X, Y), (X,)]), None, {}, "Only some"),
        (iter([]), None, {}, "no batch"),
        (X, None, {"ensemble": [nn.Linear(4, 3)] * 2}, "judged on labels"),
        (X, Y, {"ensemble": MLP(4, 3)}, "at least 2"),
        (X, Y, {"ensemble": [nn.Linear(4, 3), nn.Linear(4, 5)]}, r"ensemble\[1\] gives"),
    ],
)
def test_refusals(net, inputs, labels, options, message):
    with pytest.raises(bv.BiasvarError, match=message):
        mc_dropout(net, inputs, labels, passes=2, **options)


class Masked(nn.Module):
    def __init__(self, net):
        super().__init__()
        self.net = net

    def forward(self, x, mask=None):
        return self.net(x if mask is None else x * mask)


def test_a_last_item_that_may_be_a_mask_is_not_left_out_in_silence(net):
    loader = DataLoader(TensorDataset(X, X > 0), 50)
    (warning,) = mc_dropout(Masked(net), loader, False, passes=2).warnings
    assert "left out" in warning and "'mask'" in warning
    assert "'mask'" in mc_dropout(Masked(net), PAIRS, passes=2).notes[-1]
    assert not mc_dropout(net, PAIRS, False, passes=2).warnings


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ((X, Y), "labels as labels="),
        ([(X, Y), (X, Y)], r"iter\(batches\)"),
        ({"x": X}, r"x=float32 of shape \(200, 4\)"),
        (X[:, :3], "shape and type that it was trained on"),
        (X.numpy().astype(object), "Give numbers"),
    ],
)
def test_inputs_that_the_network_cannot_take_are_refused_with_a_fix(net, inputs, message):
    with pytest.raises(bv.BiasvarError, match=message):
        mc_dropout(net, inputs)


def test_dropout_beside_running_statistics_is_not_called_absent():
    class Centred(nn.Module):
        running_mean = 0.0

        def forward(self, x):
            return F.dropout(x) if self.training else x

    with pytest.raises(bv.BiasvarError, match="Centred has a running_mean"):
        mc_dropout(Centred(), X)


def test_an_estimator_takes_one_hot_and_missing_labels():
    y, names = Y.numpy(), np.array(["a", "b", "c"])
    for classes in (names, np.arange(1, 4)):
        model = NeuralClassifier(module__dropout=0.2, epochs=1).fit(X, classes[y])
        for labels in (classes[y], np.eye(3)[y]):
            np.testing.assert_array_equal(mc_dropout(model, X, labels, passes=2).labels, y)
    assert np.isnan(mc_dropout(model, X, np.r_[-100, y[1:] + 1], passes=2).labels[0])
