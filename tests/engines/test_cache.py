import importlib
import os
import sqlite3
import subprocess
import sys
import textwrap
import time

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import RandomizedSearchCV
from sklearn.tree import DecisionTreeRegressor

from biasvar import BiasvarError
from biasvar.data.dataset import check_dataset
from biasvar.data.learner import Learner
from biasvar.data.sources import process_start
from biasvar.engines import packages, run
from biasvar.engines.run import Engine

X = np.random.default_rng(0).normal(size=(60, 3))
Y = X[:, 0] + X[:, 1] ** 2


@pytest.fixture
def study(plan, tmp_path, monkeypatch):
    """Run six fits with a cache; return the predictions, the fits made and the warnings."""
    made, fit = [], Learner.fit_rows
    monkeypatch.setattr(Learner, "fit_rows", lambda *a, **k: made.append(1) or fit(*a, **k))

    def call(model, X=X, y=Y, shortcuts=True, **options):
        made.clear()
        data = check_dataset(X, y, classes=False, **options)
        with Engine(n_jobs=1, cache=tmp_path / "fits", shortcuts=shortcuts) as engine:
            [predicted] = engine.run(data, "values", [Learner(model)], plan(data))
        return np.concatenate(predicted).tolist(), len(made), engine.warnings

    return call


def test_a_second_run_fits_nothing_and_warns_alike(study):
    predicted, made, warned = study(Lasso(1e-4, max_iter=1))
    assert made == 6
    assert warned
    assert study(Lasso(1e-4, max_iter=1), X.copy(order="F")) == (predicted, 0, warned)


def test_a_shortcuts_fits_are_kept_too(study, tmp_path):
    first = study(Ridge())
    entries = sorted((tmp_path / "fits").iterdir())
    entries[0].unlink()
    assert study(Ridge()) == first
    assert study(Ridge()) == (first[0], 0, [])
    assert sorted((tmp_path / "fits").iterdir()) == entries
    assert len(entries) == 6


def test_damaged_entries_are_refitted(study, tmp_path):
    predicted, _, _ = study(DecisionTreeRegressor())
    empty, cut, flipped, swapped, other, _ = (tmp_path / "fits").iterdir()
    empty.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:-8])
    flipped.write_bytes(flipped.read_bytes()[:-1] + b"\x01")
    swapped.write_bytes(other.read_bytes())
    assert study(DecisionTreeRegressor()) == (predicted, 4, [])
    assert study(DecisionTreeRegressor())[1] == 0


def test_changed_data_or_parameters_are_refitted(study):
    changed = X.copy()
    changed[30, 1] += 1e-9
    study(tree := DecisionTreeRegressor())
    for options in ({"X": changed}, {"y": Y + 1}, {"sample_weight": 1 + Y**2}):
        assert study(tree, **options)[1] == 6
    assert study(DecisionTreeRegressor(max_depth=2))[1] == 6


MODEL = """
from functools import cache
from sklearn.base import BaseEstimator
import numpy as np
SETTINGS = {"shift": 1}

@cache
def helper():
    return 2

class Base(BaseEstimator):
    def predict(self, X, times=3):
        return np.full(len(X), self.level_ * times)

class Model(Base):
    def fit(self, X, y):
        self.level_ = (lambda: y.mean() + SETTINGS["shift"] + helper() + 4)()
"""


@pytest.mark.parametrize(
    "edit", [('t": 1', 't": 5'), ("n 2", "n 5"), ("=3", "=5"), ("+ 4", "+ 5"), ("mean", "max")]
)
@pytest.mark.parametrize("module", ["__main__", "builtins"])
def test_changed_code_is_refitted(study, edit, module):
    def define(source):
        exec(source, cell := {"__name__": module})  # as a notebook or a bare exec does
        return cell["Model"]()

    assert study(define(MODEL))[1] == 6
    assert study(define("# a comment\n" + MODEL))[1] == 0
    assert study(define(MODEL.replace(*edit)))[1] == 6


PACKAGE = {
    "__init__.py": "",
    "model.py": """
from . import near

class Model:
    def fit(self, X, y):
        from . import late
        import biasvar_test_other

        self.level = near.VALUE + late.VALUE + biasvar_test_other.VALUE

    def predict(self, X):
        return [self.level] * len(X)
""",
    "near.py": "VALUE = 1",
    "late.py": "VALUE = 1",
    "../biasvar_test_other.py": "VALUE = 1",
}


@pytest.fixture(params=["project", "site-packages"])
def package(request, tmp_path, monkeypatch):
    """A package's folder, and a function that imports its model as a new process would."""
    folder = tmp_path / request.param / "biasvar_test_package"
    folder.mkdir(parents=True)
    for name, source in PACKAGE.items():
        (folder / name).write_text(source)
    monkeypatch.syspath_prepend(folder.parent)

    def forget():
        monkeypatch.setattr(packages, "_STARTED", time.time())
        for name in [name for name in sys.modules if name.startswith("biasvar_test_")]:
            del sys.modules[name]

    def load():
        forget()
        return importlib.import_module("biasvar_test_package.model").Model()

    yield folder, load
    forget()


@pytest.mark.parametrize("file", list(PACKAGE)[2:])
def test_an_edit_to_a_helper_module_is_seen(study, package, file):
    folder, load = package
    before, made, _ = study(load())
    assert (set(np.ravel(before)), made, study(load())[1]) == ({3}, 6, 0)
    (folder / file).write_text("VALUE = 10")
    assert set(np.ravel(study(load())[0])) == {12}


@pytest.mark.parametrize("package", ["project"], indirect=True)
def test_a_change_to_a_module_in_memory_is_seen(study, package):
    study(model := package[1]())
    sys.modules["biasvar_test_package.near"].VALUE = 10
    assert set(np.ravel(study(model)[0])) == {12}


def test_a_module_that_a_script_imports_as_it_fits_is_seen(study, package):
    folder, load = package
    load()
    source = MODEL.replace("+ 4", "+ __import__('biasvar_test_other').VALUE")
    exec(source, cell := {"__name__": "__main__"})
    assert [study(cell["Model"]())[1] for _ in range(2)] == [6, 0]
    (folder.parent / "biasvar_test_other.py").write_text("VALUE = 10")
    load()
    assert study(cell["Model"]())[1] == 6


def test_old_code_in_memory_is_not_kept_as_that_of_the_new_file(study, package):
    folder, load = package
    study(model := load())
    time.sleep(0.05)  # file times are coarse
    (folder / "late.py").write_text("VALUE = 10")
    old, _, [warning] = study(model)
    assert (set(np.ravel(old)), study(model)[1]) == ({3}, 0)
    assert "biasvar_test_package have changed" in warning
    importlib.reload(sys.modules["biasvar_test_package.late"])
    assert set(np.ravel(study(model)[0])) == {12}
    assert set(np.ravel(study(load())[0])) == {12}


@pytest.mark.skipif(sys.platform != "linux", reason="/proc")
def test_a_process_knows_when_it_started():
    code = "import time; print(time.time())\n"
    code += "from biasvar.data.sources import process_start; print(process_start())"
    before = time.time()
    first_line, start = map(float, subprocess.check_output([sys.executable, "-c", code]).split())
    assert process_start() < before <= start + 0.01 <= first_line + 0.03


@pytest.mark.parametrize("package", ["project"], indirect=True)
@pytest.mark.parametrize(("use", "made"), [("near.VALUE", 0), ("vars(near)['VALUE']", 6)])
def test_only_what_is_read_from_a_module_counts(study, package, use, made):
    package[1]()
    near = sys.modules["biasvar_test_package.near"]
    exec(MODEL.replace("+ 4", f"+ {use}"), cell := {"__name__": "__main__", "near": near})
    study(model := cell["Model"]())
    near.UNRELATED = 1
    assert study(model)[1] == made
    near.VALUE = 10
    assert study(model)[1] == 6


def test_an_attribute_is_not_taken_for_a_module(study, package):
    exec(MODEL.replace("level_", "biasvar_test_other"), cell := {"__name__": "__main__"})
    study(cell["Model"]())
    (package[0].parent / "biasvar_test_other.py").write_text("VALUE = 10")
    assert study(cell["Model"]())[1] == 0


def test_a_search_over_scipys_distributions_is_kept(study):
    def search(most):
        np.random.random()  # noqa: NPY002
        grid = {"alpha": stats.uniform(0, most), "tol": stats.expon}
        return RandomizedSearchCV(Ridge(), grid, n_iter=1, cv=2)

    assert [study(search(most))[1] for most in (1, 1, 2)] == [6, 0, 6]


def test_what_shortcuts_gave_does_not_serve_a_study_without_them(study):
    study(Ridge())
    assert [study(Ridge(), shortcuts=False)[1] for _ in range(2)] == [6, 0]


def test_a_model_whose_state_cannot_be_read_is_not_cached(study):
    connection = sqlite3.connect(":memory:")

    def build():
        return DecisionTreeRegressor(max_depth=connection.execute("select 2").fetchone()[0])

    study(build)
    _, made, warned = study(build)
    connection.close()
    assert made == 6
    assert "cache was not used" in warned[0]


def test_a_folder_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(BiasvarError, match="can be written"):
        Engine(cache=tmp_path / "file")


SCRIPT = """
    import os, sys, numpy as np
    from dataclasses import dataclass
    from sklearn.tree import DecisionTreeRegressor
    from biasvar.data.dataset import check_dataset
    from biasvar.data.learner import Learner
    from biasvar.engines.run import Engine
    from biasvar.plans.fit import Fit

    @dataclass(frozen=True)
    class Words:
        stop: frozenset = frozenset({"a", "b", "c"})

    class Tree(DecisionTreeRegressor):
        def fit(self, X, y):
            print("fit", flush=True)
            if str(self.random_state) == os.environ["DIE_AT"] and {"a", "b", "c"} & Words().stop:
                os.kill(os.getpid(), 9)
            return super().fit(X, y)

    X = np.random.default_rng(0).normal(size=(60, 3))
    data = check_dataset(X, X[:, 0], classes=False)
    fits = [Fit(np.arange(20 + seed), np.arange(40, 60), seed) for seed in range(6)]
    for cache in (sys.argv[1], None):
        with Engine(n_jobs=1, cache=cache) as engine:
            print(np.sum(engine.run(data, "values", [Learner(Tree(max_features=1))], fits)))
"""


def test_a_killed_run_goes_on_where_it_was(tmp_path):
    def lines(die_at):
        command = [sys.executable, "-c", textwrap.dedent(SCRIPT), tmp_path]
        env = os.environ | {"DIE_AT": die_at}
        return subprocess.run(command, env=env, capture_output=True, text=True).stdout.split()

    assert lines("4") == ["fit"] * 5
    resumed = lines("never")
    assert resumed == ["fit"] * 2 + resumed[-1:] + ["fit"] * 6 + resumed[-1:]


@pytest.mark.parametrize(
    ("cached", "progress", "times"), [(0, None, 1), (1, None, 0), (0, False, 0)]
)
def test_a_long_run_mentions_the_cache(
    plan, monkeypatch, capsys, tmp_path, cached, progress, times
):
    monkeypatch.setattr(run, "LONG_SECONDS", -1)
    data = check_dataset(X, Y, classes=False)
    with Engine(cache=tmp_path if cached else None, progress=progress) as engine:
        engine.run(data, "values", [Learner(Ridge())], plan(data))
    assert capsys.readouterr().err.count("--cache") == times
