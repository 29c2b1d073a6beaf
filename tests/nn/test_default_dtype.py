"""`torch.set_default_dtype` reaches every fit, wherever it runs."""

import os
import time

import joblib
import numpy as np
import pytest
import torch
from torch import nn

import biasvar as bv
from biasvar.nn import NeuralRegressor

X = np.random.default_rng(0).normal(size=(40, 3))
y = X[:, 0]


@pytest.fixture(autouse=True)
def restored():
    yield
    torch.set_default_dtype(torch.float32)


def third(folder=None):
    """A model that imports torch late. Given a folder, it waits for a fit in another process."""
    parent = os.getpid()

    class Third:
        def fit(self, X, y):
            import torch

            self.level = (torch.ones(()) / 3).item()
            if folder and os.getpid() != parent:
                (folder / "worked").touch()
            for _ in range(600 * bool(folder)):
                if not (folder / "worked").exists():
                    time.sleep(0.1)

        def predict(self, X):
            return np.full(len(X), self.level)

    return Third()


def terms(model, **options):
    result = bv.decompose(model, X, y, fits=6, **options)
    return result.loss, result.variance, result.warnings


def test_two_workers_give_the_numbers_of_one(tmp_path):
    single = terms(third(), n_jobs=1)
    torch.set_default_dtype(torch.float64)
    assert terms(third(tmp_path), n_jobs=2) == terms(third(), n_jobs=1) != single
    assert (tmp_path / "worked").exists()


def test_a_cluster_s_worker_follows_the_caller_and_is_left_as_it_was():
    distributed = pytest.importorskip("distributed")
    torch.set_default_dtype(torch.float64)
    expected = terms(third(), n_jobs=1)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config("dask"),
    ):
        assert terms(third(), n_jobs=2) == expected
        assert client.submit(lambda: torch.ones(()).dtype).result() == torch.float32


def test_the_cache_tells_default_dtypes_apart(tmp_path):
    single = terms(third(), n_jobs=1, cache=tmp_path)
    torch.set_default_dtype(torch.float64)
    assert terms(third(), n_jobs=1, cache=tmp_path) == terms(third(), n_jobs=1) != single


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16, torch.float16])
def test_networks_train_in_float32_under_any_default(dtype, plain):
    def line(in_features, out_features):
        layer = nn.Linear(in_features, out_features, bias=False)
        nn.init.zeros_(layer.weight)
        return layer

    model = NeuralRegressor(line, epochs=300, lr=0.001, **plain)  # bfloat16 counts only to 256
    expected = model.fit(X, y).predict(X)
    torch.set_default_dtype(dtype)
    np.testing.assert_array_equal(model.fit(X, y).predict(X), expected)
