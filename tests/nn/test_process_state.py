"""No call leaves anything changed in the process, or in the caller's module."""

import random
import warnings
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import biasvar as bv
from biasvar.nn import MLP, NeuralRegressor, mc_dropout

X = np.random.default_rng(0).normal(size=(40, 3))


class Restless(nn.Module):
    """It draws from every global generator, and can fail once it has been called a few times."""

    def __init__(self, in_features, out_features, fails=False):
        super().__init__()
        self.body, self.fails = MLP(in_features, out_features, width=4, dropout=0.2), fails
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        self.calls += 1
        if self.training:
            x = x + 0 * (random.random() + np.random.rand() + torch.randn(()))  # noqa: NPY002
            if self.fails and self.calls > 2:
                raise KeyboardInterrupt
        return self.body(x)


def state(module):
    return {
        "generators": (
            random.getstate(),
            np.random.get_state()[1].tolist(),  # noqa: NPY002
            np.random.get_state()[2],  # noqa: NPY002
            torch.get_rng_state().tolist(),
        ),
        "threads": torch.get_num_threads(),
        "flags": (
            torch.is_grad_enabled(),
            torch.get_default_dtype(),
            torch.backends.mkldnn.enabled,
            torch.backends.mha.get_fastpath_enabled(),
        ),
        "functions": dict(vars(F)),
        "intercepted": torch.overrides.has_torch_function((torch.empty(0),)),
        "warnings": (list(warnings.filters), warnings.showwarning),
        "modes": [part.training for part in module.modules()],
        "tensors": {name: tensor.tolist() for name, tensor in module.state_dict().items()},
        "hooks": [len(part._forward_pre_hooks) for part in module.modules()],
    }


def estimator(module):
    return NeuralRegressor(lambda i, o: module, epochs=4, random_state=0)


CALLS = {
    "fit": lambda module: estimator(module).fit(X, X[:, 0]).predict(X),
    "stack": lambda module: list(estimator(module).fit_many([(X, X[:, 0], None, 0)] * 2, [4])),
    "study": lambda module: bv.decompose(estimator(module), X, X[:, 0], fits=6, n_jobs=1),
    "mc_dropout": lambda module: mc_dropout(module, X, passes=3, inject=0.1),
}


@pytest.mark.filterwarnings("ignore:module hands out")
@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_nothing_is_left_changed(call, fails):
    call(Restless(3, 1))  # libraries add warning filters when they are first imported
    module = Restless(3, 1, fails)
    module.body[2].eval()
    torch.set_num_threads(2)
    before = state(module)
    with pytest.raises(KeyboardInterrupt) if fails else nullcontext():
        call(module)
    assert state(module) == before
