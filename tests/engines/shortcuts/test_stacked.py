from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from biasvar.data.dataset import check_dataset
from biasvar.data.learner import Learner
from biasvar.engines import workers
from biasvar.engines.batch import Batch
from biasvar.engines.general import general
from biasvar.engines.shortcuts import stacked
from biasvar.plans.fit import Fit

nn = pytest.importorskip("biasvar.nn")

rng = np.random.default_rng(0)
X = rng.normal(size=(80, 3))
y = np.sin(X).sum(1)
FITS = [Fit(rng.permutation(80)[: 30 + i], np.arange(80), seed=i) for i in range(6)]


def batch(models, X=X, y=y, output="values", fits=FITS, **options):
    data = check_dataset(X, y, classes=output != "values", **options)
    return Batch(data, output, [Learner(model) for model in models], fits)


def outcomes(batch, n_jobs=1):
    with closing(workers.Workers(n_jobs)) as cores:
        solved = stacked.solve(batch, stacked.families(batch), cores)
        return {(i, j): predictions for i, j, predictions, _ in solved}


def assert_equals_general(batch):
    found = outcomes(batch)
    assert len(found) == len(batch.learners) * len(batch.fits)
    for i, j, expected, _ in general(batch, workers.Workers(1)):
        np.testing.assert_allclose(found[i, j], expected, atol=1e-3)


@pytest.mark.parametrize("batch_size", [None, 8])
def test_weights_and_several_outputs(batch_size):
    model = nn.NeuralRegressor(epochs=4, batch_size=batch_size, module__dropout=0.2)
    assert_equals_general(batch([model], y=np.c_[y, y**2], sample_weight=rng.random(80)))


@pytest.mark.parametrize("output", ["probabilities", "labels"])
def test_a_pipeline_whose_fits_miss_categories_and_classes(output):
    frame = pd.DataFrame({"x": X[:, 0], "kind": ["rare"] * 2 + ["a", "b"] * 39})
    labels = np.where(np.arange(80) >= 78, "few", np.where(y > 0, "high", "low"))
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["kind"]), remainder=StandardScaler()
    )
    model = make_pipeline(encoder, make_pipeline(nn.NeuralClassifier(epochs=4)))
    assert_equals_general(batch([model], frame, labels, output, test=(frame[:5], labels[:5])))


def test_groups_reach_early_stopping():
    models = [make_pipeline(StandardScaler(), nn.NeuralRegressor(epochs=2))]
    grouped = batch(models, groups=np.arange(80) % 8)
    assert_equals_general(grouped)
    assert not np.allclose(outcomes(grouped)[0, 0], outcomes(batch(models))[0, 0], atol=1e-2)


def test_weights_follow_metadata_routing():
    with config_context(enable_metadata_routing=True):
        model = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=False),
            nn.NeuralRegressor(epochs=3).set_fit_request(sample_weight=True),
        )
        assert_equals_general(batch([model], sample_weight=rng.random(80)))


def test_a_sweep_over_epochs_is_one_training_run(monkeypatch):
    runs, fit_many = [], nn.NeuralRegressor.__mro__[2].fit_many

    def spy(self, sets, stages):
        runs.append((len(sets), stages))
        return fit_many(self, sets, stages)

    monkeypatch.setattr(nn.NeuralRegressor.__mro__[2], "fit_many", spy)
    models = [nn.NeuralRegressor(epochs=epochs) for epochs in (4, 1, 2, 4)]
    models = [
        make_pipeline(StandardScaler(), m) for m in [*models, nn.NeuralRegressor(lr=0.02, epochs=2)]
    ]
    assert_equals_general(batch(models, fits=FITS[2:]))
    assert sorted(runs) == [(4, [2]), (4, [4, 1, 2])]


def test_numbers_do_not_depend_on_the_workers():
    models = [
        nn.NeuralRegressor(epochs=30, module__width=w, module__dropout=0.1) for w in (8, 99, 64)
    ]
    np.testing.assert_equal(outcomes(batch(models), 2), outcomes(batch(models), 1))


def test_it_steps_aside_for_other_models_own_fits_and_errors():
    class Own(nn.NeuralRegressor):
        def fit(self, X, y):
            return super().fit(X, -y)

    bad = [nn.NeuralRegressor(batch_size="many"), nn.NeuralRegressor(module__width=0)]
    assert outcomes(batch([Own(), nn.NeuralRegressor, make_pipeline(Own()), *bad])) == {}
