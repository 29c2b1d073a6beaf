import multiprocessing
import os
import random
import signal
import subprocess
import sys
import textwrap
import threading
import time
import warnings
from contextlib import closing
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn import config_context, get_config
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.svm import LinearSVR
from threadpoolctl import threadpool_info

from biasvar import BiasvarError
from biasvar.data.dataset import check_dataset
from biasvar.data.learner import Learner
from biasvar.engines import executors, processes, workers
from biasvar.engines.parcels import read_data, write_data
from biasvar.engines.run import Engine

X = np.random.default_rng(0).normal(size=(200, 3))
DATA = check_dataset(X, X[:, 0] ** 2, classes=False)
linux = pytest.mark.skipif(sys.platform != "linux", reason="signals and /proc")


@pytest.fixture
def eager(monkeypatch):
    """The calling thread waits for the worker processes, which then do all the work."""
    monkeypatch.setattr(workers, "OWN_CODE_PATIENCE", 0)
    monkeypatch.setattr(processes, "WAKE_SECONDS", 120)


def run(function, count, threads=False, **options):
    """One study's results in order, and its warnings."""
    with closing(workers.Workers(2)) as cores:
        if threads:
            return [*cores.each(lambda i: function(DATA, i), range(count))], list(cores.warnings)
        done = dict(cores.map(function, DATA, [(i,) for i in range(count)], [1] * count, **options))
    return [done[i].result for i in range(count)], list(cores.warnings)


def pids(count=8):
    return set(run(lambda *_: time.sleep(0.02) or os.getpid(), count)[0])


def test_the_numbers_do_not_depend_on_the_workers(plan, eager):
    class Noisy:
        def fit(self, X, y):
            self.level = np.random.normal() + random.random()  # noqa: NPY002

        def predict(self, X):
            return np.full(len(X), self.level)

    models = [RandomForestRegressor(3), HistGradientBoostingRegressor(max_iter=3), LinearSVR()]
    learners = [Learner(model) for model in [*models, MLPRegressor(max_iter=3), Noisy()]]
    predictions, warned = [], []
    for n_jobs in (1, 2):
        with Engine(n_jobs=n_jobs) as engine:
            outcomes = engine.run(DATA, "values", learners, plan(DATA))
        predictions.append(np.concatenate([one for each in outcomes for one in each]))
        warned.append(engine.warnings)
    np.testing.assert_array_equal(*predictions)
    assert warned[0] == warned[1]
    assert any("ConvergenceWarning" in warning for warning in warned[0])


def test_a_model_that_imports_torch_as_it_fits_is_seeded(plan, eager):
    pytest.importorskip("torch")

    class Late:
        def fit(self, X, y):
            import torch

            self.level = torch.rand(1).item()

        def predict(self, X):
            return np.full(len(X), self.level)

    def study(n_jobs):
        with Engine(n_jobs=n_jobs) as engine:
            return np.concatenate(engine.run(DATA, "values", [Learner(Late())], plan(DATA))[0])

    executors.stop_idle()
    np.testing.assert_array_equal(study(2), study(1))


def test_a_worker_has_one_thread_and_the_callers_settings(eager, monkeypatch, tmp_path):
    def task(data, i):
        warnings.warn("careful\nand more", stacklevel=1)
        limits = {pool["num_threads"] for pool in threadpool_info()}
        settings = get_config()["working_memory"], os.environ["BIASVAR_TEST"], Path.cwd()
        return (os.getpid(), threading.get_ident()), limits, *settings

    pids()  # they started before these settings
    monkeypatch.setenv("BIASVAR_TEST", "set")
    monkeypatch.chdir(tmp_path)
    with config_context(working_memory=77):
        results, warned = run(task, 4)
    for where, *settings in results:
        assert where != (os.getpid(), threading.get_ident())
        assert settings == [{1}, 77, "set", tmp_path]
    assert warned == ["UserWarning: careful"]


def test_torch_is_held_to_one_thread():
    torch = pytest.importorskip("torch")
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    assert run(lambda *_: torch.get_num_threads(), 2, threads=True)[0] == [1, 1]
    assert torch.get_num_threads() == 2
    torch.set_num_threads(before)


def test_a_little_of_the_users_own_code_runs_here(monkeypatch):
    monkeypatch.setattr(workers, "OWN_CODE_PATIENCE", 100)  # whatever the load on this machine
    monkeypatch.setattr(executors, "launch", lambda _: pytest.fail("a pool was made"))
    assert run(lambda *_: os.getpid(), 9, own_code=True)[0] == [os.getpid()] * 9


def test_processes_start_during_a_long_first_task(tmp_path):
    parent, mark = os.getpid(), tmp_path / "helped"

    def task(data, i):
        deadline = time.monotonic() + 120
        while os.getpid() == parent and not mark.exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        mark.touch()
        return os.getpid()

    assert {parent} < set(run(task, 20, own_code=True)[0])


def test_x_is_pickled_once(eager, tmp_path):
    class Rows(list):
        def __reduce__(self):
            (tmp_path / f"{os.getpid()}-{time.time_ns()}").touch()
            return list, (list(self),)

    with closing(workers.Workers(2)) as cores:
        for level in (1, 2):  # a study may go on to other data
            data = check_dataset(Rows([[level]] * 20), np.arange(20), classes=False)
            for _ in range(2):
                done = cores.map(lambda data: data.X[0][0], data, [()] * 9, [1] * 9)
                assert [finished.result for _, finished in done] == [level] * 9
            assert len(list(tmp_path.iterdir())) == level
    assert not cores.warnings


@linux
def test_a_large_x_is_mapped_and_not_copied(tmp_path):
    large = np.tile(X, (1, 300))
    write_data(check_dataset(large, DATA.y, classes=False), tmp_path / "data")
    data = read_data(tmp_path / "data")
    np.testing.assert_array_equal(data.X, large)
    assert str(tmp_path / "data") in Path("/proc/self/maps").read_text()


@linux
def test_workers_wait_for_the_next_study_but_not_for_ever(eager, monkeypatch):
    executors.stop_idle()
    first = pids()
    monkeypatch.setattr(executors, "IDLE_SECONDS", 0)
    both = first | pids()
    assert len(both) <= 2
    wait_until(lambda: not any(map(is_running, both)))


@pytest.mark.parametrize("home", ["project", "site-packages"])
def test_an_edited_module_does_not_run_stale_code(eager, tmp_path, monkeypatch, home):
    def task(*_):
        import biasvar_test_model

        return biasvar_test_model.VALUE

    (tmp_path / home).mkdir()
    monkeypatch.syspath_prepend(tmp_path / home)
    (tmp_path / home / "biasvar_test_model.py").write_text("VALUE = 1")
    assert run(task, 4) == ([1] * 4, [])
    (tmp_path / home / "biasvar_test_model.py").write_text("VALUE = 22")
    assert run(task, 4) == ([22] * 4, [])


def test_workers_follow_a_changed_path(eager, tmp_path, monkeypatch):
    for version in ("old", "new"):
        (home := tmp_path / version / "site-packages").mkdir(parents=True)
        (home / "biasvar_test_model.py").write_text(f"VALUE = {version!r}")
    executors.stop_idle()
    for version in ("old", "new"):
        monkeypatch.syspath_prepend(tmp_path / version / "site-packages")
        assert run(lambda *_: __import__("biasvar_test_model").VALUE, 4)[0] == [version] * 4


def test_numpy_treats_errors_alike_wherever_a_task_runs(eager):
    with np.errstate(all="raise"):
        here = workers.Workers(1).here(np.geterr).result
        for threads in (True, False):
            assert run(lambda *_: np.geterr(), 2, threads)[0] == [here] * 2
        assert set(np.geterr().values()) == {"raise"}


@linux
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("daemon", [False, True])
def test_a_process_of_multiprocessing_ends_after_its_study(eager, daemon):
    def study():
        results, warned = run(lambda *_: os.getpid(), 2)
        assert (os.getpid() in results, warned) == (daemon, [])

    child = multiprocessing.get_context("fork").Process(target=study, daemon=daemon)
    child.start()
    child.join(90)
    code = child.exitcode
    child.kill()
    assert code == 0


@linux
def test_a_dead_workers_task_runs_again_and_joblibs_own_workers_live_on(tmp_path, eager):
    def task(data, i):
        if i == 2 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return i

    theirs = set(joblib.Parallel(2)(joblib.delayed(os.getpid)() for _ in range(4)))
    assert run(task, 5) == ([*range(5)], [])
    assert (tmp_path / "died").exists()
    assert all(map(is_running, theirs))


def test_a_worker_that_grows_is_not_restarted(eager):
    """loky looks once a second, for 300 MB."""

    def task(data, i):
        if not data.fit_params:
            data.fit_params["ballast"] = np.ones(45_000_000)
        return time.sleep(0.4) or os.getpid()

    assert len(set(run(task, 8)[0])) <= 2
    assert processes.process_executor._MAX_MEMORY_LEAK_SIZE < 8 * 45_000_000


def test_a_task_that_always_kills_its_worker_is_reported(eager):
    with pytest.raises(BiasvarError, match="died 3 times"):
        run(lambda data, i: i or os._exit(1), 3)


def test_what_cannot_be_pickled_or_unpickled_runs_here(eager):
    class Local:
        def __reduce__(self):
            return int, ("no number",)

    for held in (threading.Lock(), Local()):
        results, [warning] = run(lambda *_, held=held: os.getpid(), 2)
        assert results == [os.getpid()] * 2
        assert "one core" in warning


def test_an_error_in_a_task_is_raised_here(eager):
    with pytest.raises(ZeroDivisionError):
        run(lambda data, i: 1 / i, 3)


SCRIPT = """
    import os, signal, sys, time, numpy as np
    from contextlib import closing
    from pathlib import Path
    from biasvar.data.dataset import check_dataset
    from biasvar.engines.workers import Workers

    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    os.register_at_fork(before=lambda: print("forked"))
    folder, how, parent = *sys.argv[1:], os.getpid()
    data = check_dataset(np.eye(40), np.arange(40.0), classes=False)

    def task(data, i):  # in __main__, with no guard around the call
        if os.getpid() == parent:
            return time.sleep(0.1)
        Path(folder, str(os.getpid())).touch()
        if how == "exit":  # a worker that was asked to end would wait for this thread
            import threading
            threading.Thread(target=time.sleep, args=[300], daemon=False).start()
        # The first worker may have got the last task: if it hung now, the second would get none.
        time.sleep(120 if how == "SIGINT" and len(os.listdir(folder)) > 1 else 0.1)

    try:
        with closing(Workers(2)) as workers:
            while len(os.listdir(folder)) < 2 or how != "exit":
                list(workers.map(task, data, [(i,) for i in range(8)], [1] * 8))
    except KeyboardInterrupt:
        print("stopped")
"""


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@linux
@pytest.mark.parametrize("how", ["exit", "SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_no_worker_and_no_data_outlives_the_program(tmp_path, how):
    marks, temporary = tmp_path / "marks", tmp_path / "temporary"
    marks.mkdir(), temporary.mkdir()
    with subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(SCRIPT), marks, how],
        env=os.environ | {"TMPDIR": str(temporary)},
        start_new_session=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            wait_until(lambda: len(list(marks.iterdir())) >= 2)
            if how != "exit":
                (os.kill if how == "SIGKILL" else os.killpg)(process.pid, getattr(signal, how))
            printed = process.communicate(timeout=60)[0]
        finally:
            process.kill()
    if how in ("exit", "SIGINT"):  # after the others loky reports the semaphores that it clears up
        assert printed == ("stopped\n" if how == "SIGINT" else "")
    wait_until(lambda: not any(is_running(file.name) for file in marks.iterdir()))
    assert not list(temporary.iterdir())


@linux
def test_no_data_outlives_a_program_that_is_killed_while_workers_load(tmp_path):
    script = """
        import os
        from biasvar.data.dataset import check_dataset
        from biasvar.engines.workers import Workers

        data = check_dataset([[i] for i in range(40)], [i / 3 for i in range(40)], classes=False)
        list(Workers(2).map(lambda data: os.kill(os.getpid(), 9), data, [()] * 2, [1] * 2))
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    ended = subprocess.run(command, env=os.environ | {"TMPDIR": str(tmp_path)}, capture_output=True)
    assert ended.returncode == -signal.SIGKILL
    wait_until(lambda: not list(tmp_path.iterdir()))


def test_no_daemon_thread_frees_the_semaphores_of_ended_workers(monkeypatch):
    """An exit would cut it short, and the tracker would then print a warning."""
    import gc
    import threading

    from joblib.externals.loky.backend import resource_tracker

    from biasvar.engines import executors

    freed_by, unregister = [], resource_tracker.unregister

    def spy(name, kind):
        freed_by.append(threading.current_thread().name)
        unregister(name, kind)

    executor = executors.launch(1)
    queue = executor._call_queue
    feeder = queue._thread
    monkeypatch.setattr(resource_tracker, "unregister", spy)
    executor.submit(int).result()
    executors.end(executor)
    assert executors._ended == [queue]
    del executor, queue
    feeder.join(5)
    gc.collect()
    assert "QueueFeederThread" not in freed_by
