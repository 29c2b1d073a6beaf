import os
import random
import signal
import sys
import warnings

import numpy as np
import pytest
from sklearn import get_config
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_info

from biasvar.data.dataset import check_dataset
from biasvar.data.learner import Learner
from biasvar.engines.run import Engine
from biasvar.plans.fit import Failure

X = np.random.default_rng(0).normal(size=(1000, 60))
DATA = check_dataset(X, X[:, 0], classes=False)


def process_state():
    torch = sys.modules.get("torch")
    return (
        (list(warnings.filters), warnings.showwarning, threadpool_info(), get_config()),
        (dict(os.environ), list(sys.path), np.geterr(), signal.getsignal(signal.SIGINT)),
        (random.getstate(), np.random.get_state()),  # noqa: NPY002
        os.name == "posix" and signal.pthread_sigmask(signal.SIG_BLOCK, []),
        torch and (torch.get_num_threads(), torch.get_rng_state().numpy()),
    )


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_process_is_left_as_it_was(plan, tmp_path, n_jobs):
    def interrupt(X):
        np.random.seed(random.randrange(9))  # noqa: NPY002
        warnings.simplefilter("error")
        raise KeyboardInterrupt

    learners = [Learner(Ridge()), Learner(DecisionTreeRegressor(max_depth=1))]
    before = process_state()
    with Engine(n_jobs=n_jobs, cache=tmp_path) as engine:
        engine.run(DATA, "values", learners, plan(DATA))
    np.testing.assert_equal(process_state(), before)
    with pytest.raises(KeyboardInterrupt), Engine(n_jobs=n_jobs) as engine:
        stopped = Learner(make_pipeline(FunctionTransformer(interrupt), Ridge()))
        engine.run(DATA, "values", [stopped], plan(DATA))
    np.testing.assert_equal(process_state(), before)


def test_features_are_made_as_a_fit_is():
    def step(X):
        warnings.warn("careful", stacklevel=1)
        threads = max(pool["num_threads"] for pool in threadpool_info())
        return np.tile([threads, np.random.random()], (len(X), 1))  # noqa: NPY002

    learner, rows = Learner(make_pipeline(FunctionTransformer(step), Ridge())), np.arange(9)
    broken = Learner(make_pipeline(FunctionTransformer(np.linalg.inv), Ridge()))
    with Engine() as engine:
        features = engine.features(DATA, learner, rows)
        assert isinstance(engine.features(DATA, broken, rows), Failure)
    np.testing.assert_array_equal(features, [[1, np.random.RandomState(0).random()]] * 9)
    assert engine.warnings == ["UserWarning: careful"]


@pytest.mark.parametrize(
    ("level", "reason"), [(-1e80, "it diverged, with predictions beyond 1e+71 in size"), (2e70, "")]
)
def test_a_diverged_fit_has_failed(plan, level, reason):
    learner = Learner(DummyRegressor(strategy="constant", constant=level))
    with Engine(n_jobs=1) as engine:
        [outcomes] = engine.run(DATA, "values", [learner], plan(DATA))
    assert {getattr(outcome, "reason", "") for outcome in outcomes} == {reason}
