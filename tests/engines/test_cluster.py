import os
import signal
import time

import joblib
import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

from biasvar import BiasvarError
from biasvar.data.dataset import check_dataset
from biasvar.data.learner import Learner
from biasvar.engines.guard import Guard
from biasvar.engines.run import Engine

distributed = pytest.importorskip("distributed")


def test_two_workers_one_of_which_is_killed(plan, tmp_path):
    parent = os.getpid()

    class Rows(list):
        """Leaves a line each time that it reaches another process."""

        def __reduce__(self):
            return arrive, (list(self),)

    def arrive(rows):
        with (tmp_path / f"X-{os.getpid()}").open("a") as log:
            log.write("here\n")
        return Rows(rows)

    class Noisy:
        """Draws on the global generator twice, with time for another thread to get between."""

        def fit(self, X, y):
            self.level = np.random.normal()  # noqa: NPY002
            time.sleep(0.02)
            self.level += np.random.normal()  # noqa: NPY002
            if os.getpid() != parent:
                (tmp_path / f"fit-{time.time_ns()}-{os.getpid()}").touch()
                if len(list(tmp_path.glob("fit-*"))) > 6 and not (tmp_path / "killed").exists():
                    (tmp_path / "killed").touch()
                    os.kill(os.getpid(), signal.SIGTERM if os.name == "nt" else signal.SIGKILL)

        def predict(self, X):
            return np.full(len(X), self.level)

    X = np.random.default_rng(0).normal(size=(100, 3))
    data = check_dataset(Rows(X.tolist()), X[:, 0], classes=False)
    learners, fits = [Learner(Noisy()), Learner(RandomForestRegressor(3))], plan(data, count=12)

    def study(n_jobs, between=lambda: None):
        with Engine(n_jobs=n_jobs) as engine:
            calls = [engine.run(data, "values", learners, fits[:4])]
            between()
            calls.append(engine.run(data, "values", learners, fits[4:]))
        return np.concatenate([one for call in calls for each in call for one in each])

    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config("dask"),
    ):
        found = study(-1, lambda: (client.amm.run_once(), time.sleep(0.3)))  # drops spare copies
    np.testing.assert_array_equal(found, study(1))
    assert (tmp_path / "killed").exists()
    assert len(list(tmp_path.glob("fit-*"))) >= len(fits)
    arrivals = [log.read_text() for log in tmp_path.glob("X-*") if log.name != f"X-{parent}"]
    assert len(arrivals) >= 2
    assert set(arrivals) == {"here\n"}


@pytest.fixture
def one_worker():
    """In this process, which is quick to start. The client waits for workers only a moment."""
    with (
        distributed.LocalCluster(
            n_workers=1,
            processes=False,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
        ) as cluster,
        distributed.Client(cluster, timeout=3),
        joblib.parallel_config("dask"),
    ):
        yield cluster


SMALL = check_dataset(np.arange(40.0)[:, None], np.arange(40.0), classes=False)


def test_the_loss_of_every_worker_is_named(plan, one_worker):
    learners = [Learner(RandomForestRegressor(1))]
    with Engine() as engine:
        engine.run(SMALL, "values", learners, plan(SMALL, count=1))
        one_worker.scale(0)
        one_worker.sync(lambda: one_worker)
        with pytest.raises(BiasvarError, match="no workers left"):
            engine.run(SMALL, "values", learners, plan(SMALL, count=1))


@pytest.mark.skipif(os.name != "posix", reason="a named pipe")
def test_a_fit_that_hangs_on_the_cluster_is_left_behind(plan, one_worker, monkeypatch, tmp_path):
    class Waits:
        def fit(self, X, y):
            with (tmp_path / "pipe").open() as pipe:  # no exception reaches a thread in this call
                pipe.read()

        def predict(self, X):
            return X[:, 0]

    monkeypatch.setattr(Guard, "seconds", lambda *_: 0.2)
    os.mkfifo(tmp_path / "pipe")
    with Engine() as engine:
        engine.guard()
        [[outcome]] = engine.run(SMALL, "values", [Learner(Waits())], plan(SMALL, count=1))
    (tmp_path / "pipe").write_text("")
    assert "stopped after" in outcome.reason
