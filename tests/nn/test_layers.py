import itertools
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from biasvar import BiasvarError
from biasvar.nn import MLP, Dropout
from biasvar.nn.randomness import Stream


@pytest.mark.parametrize("inverted", [True, False])
@pytest.mark.parametrize("p", [0.1, 0.5, 0.8])
def test_test_time_output_is_the_expected_training_output(p, inverted):
    torch.manual_seed(0)
    layer, x, draws = Dropout(p, inverted), torch.tensor([1.0, -2.0, 5.0]), 100_000
    trained = layer.train()(x.expand(draws, 3))
    kept_value = x / (1 - p) if inverted else x
    assert torch.allclose(trained.abs().amax(0), kept_value.abs())
    error = kept_value.abs() * (p * (1 - p) / draws) ** 0.5
    assert ((trained.mean(0) - layer.eval()(x)).abs() < 4 * error).all()


@pytest.mark.parametrize("training", [True, False])
def test_the_two_forms_differ_only_by_a_rescaling_of_the_next_weights(training):
    x = torch.randn(50, 8)
    outputs = []
    for inverted in (True, False):
        torch.manual_seed(1)
        outputs.append(Dropout(0.3, inverted).train(training)(x))
    assert torch.allclose(outputs[0], outputs[1] / 0.7)


def subnetworks(head, hidden, p):
    """The output for each of the 2^n masks, and each mask's probability."""
    masks = torch.tensor(list(itertools.product([0.0, 1.0], repeat=hidden.shape[1]))).double()
    chances = ((1 - p) * masks + p * (1 - masks)).prod(1)
    return head(hidden * masks[:, None]), chances


def test_scaling_is_the_exact_geometric_mean_of_subnetworks_before_a_softmax():
    torch.manual_seed(0)
    head, hidden = nn.Linear(10, 3).double(), torch.rand(20, 10).double() * 3
    logits, chances = subnetworks(head, hidden, 0.3)
    geometric = torch.einsum("m,mrc->rc", chances, logits.log_softmax(-1)).softmax(-1)
    assert torch.allclose(geometric, head(Dropout(0.3, False).eval()(hidden)).softmax(-1))


def test_scaling_approximates_the_mean_of_subnetworks_before_a_hidden_layer():
    torch.manual_seed(0)
    head = MLP(10, 1, width=32, depth=1, init_scale=1).double()
    hidden = torch.rand(50, 10).double()
    outputs, chances = subnetworks(lambda h: head(h.flatten(0, 1)).view(-1, 50), hidden, 0.3)
    mean = chances @ outputs
    scaled = head(Dropout(0.3, False).eval()(hidden))[:, 0]
    one_subnetwork = (chances @ (outputs - mean) ** 2).mean()
    assert 0 < ((scaled - mean) ** 2).mean() < 0.1 * one_subnetwork


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.floats(0, 1), st.integers(0, 2**40))
def test_masks_keep_the_right_share(p, seed):
    kept = Stream(seed, torch.device("cpu")).kept((201, 99), p).numpy()
    assert abs(kept.mean() - (1 - p)) <= 5 * np.sqrt(p * (1 - p) / kept.size) + 2 / kept.size


def test_mlp_has_batch_norm_before_each_relu_and_kaiming_weights():
    torch.manual_seed(0)
    net = MLP(100, 3, width=200, batch_norm=True, init_scale=0.5)
    hidden = [nn.Linear, nn.BatchNorm1d, nn.ReLU]
    assert [type(layer) for layer in net] == [nn.Flatten, *hidden, *hidden, nn.Linear]
    for layer, gain in ((net[1], 2 / 4), (net[4], 2), (net[7], 1 / 4)):
        ratio = layer.weight.var().item() / (gain / layer.in_features)
        assert abs(ratio - 1) < 4 * np.sqrt(2 / layer.weight.numel())
    assert net[:-1](torch.ones(2, 10, 10)).shape == (2, 200)


@pytest.mark.parametrize(
    "options", [{"width": 0}, {"depth": -1}, {"dropout": 1}, {"width": 2.5}, {"init_scale": 0}]
)
def test_bad_options_are_named(options):
    with pytest.raises(BiasvarError, match=next(iter(options))):
        MLP(1, 1, **options)


def test_import_without_torch_names_the_extra():
    code = "import sys; sys.modules['torch'] = None; import biasvar.nn"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install 'biasvar[nn]'" in run.stderr
