"""A remedy that hangs or crashes, or Ctrl-C among the remedies, costs no finished work."""

import faulthandler
import itertools
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv
from biasvar.data.dataset import check_dataset
from biasvar.data.learner import Learner
from biasvar.engines import guard, workers
from biasvar.engines.run import Engine
from biasvar.errors import INTERRUPTED
from biasvar.plans.fit import Failure, Fit

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 2))
y = np.sin(2 * X[:, 0]) + 0.3 * rng.normal(size=120)
DATA, FITS = check_dataset(X, y, classes=False), [Fit(np.arange(90), np.arange(90, 120), 0)] * 2
posix = pytest.mark.skipif(os.name != "posix", reason="signals")


def stump(**settings):
    """A model whose class workers get by value. Each of its `mishaps` is a change to try."""

    class Stump(RegressorMixin, BaseEstimator):
        def __init__(self, mishaps=(), mishap=None, depth=1, held=None):
            self.mishaps, self.mishap, self.depth, self.held = mishaps, mishap, depth, held

        def __sklearn_clone__(self):
            return type(self)(**self.get_params())

        def flexibility(self):
            yield "add_capacity", {"depth": 4}
            yield from (("add_capacity", {"mishap": one}) for one in self.mishaps)

        def fit(self, X, y):
            match self.mishap:
                case "sleeps":
                    time.sleep(3600)
                case "spins":
                    while True:
                        pass
                case "spins in C":
                    sum(itertools.count())
                case "segfault":
                    faulthandler.disable()
                    os.kill(os.getpid(), signal.SIGSEGV)
                case "os._exit":
                    os._exit(0)
                case "sys.exit":
                    sys.exit(0)
                case "Ctrl-C":
                    signal.raise_signal(signal.SIGINT)
                case "swallows Ctrl-C" | "Ctrl-C twice":
                    for _ in range(1 + (self.mishap == "Ctrl-C twice")):
                        try:  # noqa: SIM105
                            signal.raise_signal(signal.SIGINT)
                        except KeyboardInterrupt:
                            pass
            self.tree_ = DecisionTreeRegressor(max_depth=self.depth).fit(X, y)
            return self

        def predict(self, X):
            return self.tree_.predict(X)

    return Stump(**settings)


@pytest.fixture
def impatient(monkeypatch):
    """A short limit for the learners that hang, so that a busy machine cuts no other."""
    usual = guard.Guard.seconds

    def seconds(self, learner, data):
        model = learner.template
        hangs = getattr(model, "mishap", None) in ("sleeps", "spins", "spins in C")
        return 0.2 if hangs or isinstance(model, SVC) else 100 * usual(self, learner, data)

    monkeypatch.setattr(guard.Guard, "seconds", seconds)


@pytest.fixture(autouse=True)
def usual_ctrl_c():
    """A test runner in the background may have been started deaf to it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


@pytest.fixture(scope="module")
def untroubled():
    return bv.diagnose(stump(), X, y, fits=6, n_jobs=1)


def reasons(diagnosis):
    own = (one for one in diagnosis.untried if one.same_family)
    return {one.description.split("=")[1].strip("'"): one.reason for one in own}


def guarded(model, data=DATA, output="values", **options):
    with Engine(**options) as engine:
        engine.guard()
        return engine.run(data, output, [Learner(model)], FITS)[0]


@posix
def test_remedies_that_hang_or_crash_take_no_other_with_them(impatient, untroubled):
    mishaps = ["spins in C", "segfault", "sleeps", "sys.exit"]
    diagnosis = bv.diagnose(stump(mishaps=mishaps), X, y, fits=6)
    why = reasons(diagnosis)
    assert list(why) == mishaps
    assert "stopped after" in why["spins in C"] and "stopped after" in why["sleeps"]
    assert "crashes" in why["segfault"] and "sys.exit(0)" in why["sys.exit"]
    assert diagnosis.decomposition.variance == untroubled.decomposition.variance
    assert [one.gain for one in diagnosis.remedies] == [one.gain for one in untroubled.remedies]


def test_a_machine_with_one_core_survives_a_crash(monkeypatch):
    monkeypatch.setattr(workers, "effective_n_jobs", lambda _: 1)
    assert all("crashes" in outcome.reason for outcome in guarded(stump(mishap="os._exit")))


def test_libsvm_is_stopped_even_with_one_job(impatient):
    data = check_dataset(1e3 * X, rng.random(120) < 0.5, classes=True)
    outcomes = guarded(SVC(kernel="linear", C=1e9), data, "labels", n_jobs=1)
    assert all("stopped after" in outcome.reason for outcome in outcomes)


@posix
def test_hangs_end_in_the_calling_thread(impatient, untroubled):
    before = signal.getsignal(signal.SIGURG), threading.active_count()
    diagnosis = bv.diagnose(stump(mishaps=["sleeps", "spins"]), X, y, fits=6, n_jobs=1)
    assert list(reasons(diagnosis)) == ["sleeps", "spins"]
    assert [one.gain for one in diagnosis.remedies] == [one.gain for one in untroubled.remedies]
    assert signal.getsignal(signal.SIGURG) == before[0] and threading.active_count() <= before[1]


def test_a_hang_ends_in_another_thread_and_in_a_model_that_cannot_be_sent(impatient):
    with ThreadPoolExecutor(1) as thread:
        outcomes = thread.submit(guarded, stump(mishap="spins", held=threading.Lock())).result()
    assert all("stopped after" in outcome.reason for outcome in outcomes)


def test_limits_follow_the_users_time_the_table_and_earlier_hangs():
    own, ours = Learner(stump()), Learner(DecisionTreeRegressor())
    large = check_dataset(np.zeros((100_000, 1)), np.arange(100_000.0), classes=False)
    quick, slow = guard.Guard(0.01), guard.Guard(60)
    assert 5 < quick.seconds(own, DATA) < 15 and slow.seconds(own, DATA) > 20 * 60
    assert quick.seconds(ours, large) > 300
    before = quick.seconds(ours, DATA)
    quick.lost[own] = guard.overdue(10)
    assert quick.seconds(own, DATA) < 5 and quick.seconds(ours, DATA) == before


def test_a_resumed_study_knows_how_long_its_fits_took(tmp_path):
    longest = []
    for _ in range(2):
        with Engine(n_jobs=1, cache=tmp_path) as engine:
            engine.run(DATA, "values", [Learner(DecisionTreeRegressor())], FITS)
            longest.append(engine.workers.longest)
    assert longest[0] >= longest[1] > 0


@pytest.mark.parametrize("mishap", ["Ctrl-C", "swallows Ctrl-C"])
def test_ctrl_c_among_the_remedies_returns_what_is_finished(untroubled, mishap):
    diagnosis = bv.diagnose(stump(mishaps=[mishap, None]), X, y, fits=6, n_jobs=1)
    assert diagnosis.warnings[0] == INTERRUPTED
    assert diagnosis.decomposition.variance == untroubled.decomposition.variance
    assert [mishap, "None"] == list(reasons(diagnosis))[:2]
    assert all("interrupted" in one.reason for one in diagnosis.untried)
    assert any("depth=4" in one.description for one in diagnosis.remedies)


def test_ctrl_c_between_fits_is_held_back_and_told(monkeypatch, untroubled):
    steps = sys.modules["biasvar.studies.diagnose"]
    monkeypatch.setattr(steps, "capacity", lambda *_: signal.raise_signal(signal.SIGINT))
    diagnosis = bv.diagnose(stump(), X, y, fits=6, n_jobs=1)
    assert diagnosis.warnings[0] == INTERRUPTED
    assert diagnosis.remedies == untroubled.remedies


@pytest.mark.parametrize(
    "settings", [{"mishap": "Ctrl-C"}, {"mishap": "swallows Ctrl-C"}, {"mishaps": ["Ctrl-C twice"]}]
)
def test_an_early_or_a_second_ctrl_c_stops(settings):
    with pytest.raises(KeyboardInterrupt):
        bv.diagnose(stump(**settings), X, y, fits=6, n_jobs=1)


def test_a_model_that_calls_exit_is_named():
    with pytest.raises(bv.BiasvarError, match=r"SystemExit: it called sys.exit\(0\)"):
        bv.decompose(stump(mishap="sys.exit"), X, y, fits=6, n_jobs=1)


def test_an_exit_from_the_callers_signal_handler_is_obeyed():
    before = signal.signal(signal.SIGINT, lambda *_: sys.exit(3))
    try:
        with pytest.raises(SystemExit, match="3"):
            guarded(stump(mishap="Ctrl-C"), n_jobs=1)
    finally:
        signal.signal(signal.SIGINT, before)


def test_trouble_with_the_workers_costs_only_the_fits_that_are_left(monkeypatch):
    def fail(*_, **__):
        raise bv.BiasvarError("No workers are left.")

    monkeypatch.setattr(workers.Workers, "map", fail)
    assert guarded(stump()) == [Failure("No workers are left.")] * 2
