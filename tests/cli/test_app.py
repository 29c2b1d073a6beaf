"""Statuses, messages and streams."""

import json
import os
import signal
import subprocess
import sys
import warnings
from pathlib import Path
from types import ModuleType

import cloudpickle
import pytest

from biasvar.cli import main
from biasvar.cli.app import COMMANDS

TABLE = "t.csv --target y --drop kind"
NOISY = """
import ctypes, os, time
from sklearn.linear_model import LinearRegression
from neighbour import PAUSE

print("on import")

class Noisy(LinearRegression):
    def fit(self, X, y):
        print("fitting", flush=True)
        os.write(1, b"from below Python")
        if os.name == "posix":
            ctypes.CDLL(None).puts(b"from C")
        time.sleep(PAUSE)
        return super().fit(X, y)
"""


def write_model(pause):
    Path("code").mkdir()
    Path("code/noisy.py").write_text(NOISY)
    Path("code/neighbour.py").write_text(f"PAUSE = {pause}")
    return "--model code/noisy.py:Noisy"


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from biasvar.cli import main; main(['--help']); main(['sweep', '--help']);"
        "assert not {'numpy', 'pandas', 'sklearn', 'joblib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


@pytest.mark.parametrize("command", [command.__name__ for command in COMMANDS])
def test_every_command_has_the_output_options(capfd, command):
    assert main([command, "--help"]) == 0
    assert "--html" in capfd.readouterr().out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("diagnos", '"diagnose"'),
        (f"diagnose {TABLE} --modle tree", "--model"),
        ("diagnose t.csv", "--target"),
        ("compare t.csv", "--target"),
        ("probe t.csv", "--target"),
        (f"diagnose {TABLE} --rows 0", "--rows"),
        (f"diagnose {TABLE} --rows 5", "only 5 rows"),
        ("diagnose absent.csv --target y", "no file 'absent.csv'"),
        ("diagnose t.csv --target knd", "Did you mean 'Kind'"),
        (f"diagnose {TABLE} --model tre", "tree"),
        (f"diagnose {TABLE} --model tree --set max_dept=3", "max_depth"),
        (f"diagnose {TABLE} --model tree --set max_depth=deep", "max_depth"),
        (f"diagnose {TABLE} --model absent.py:m", "no file 'absent.py'"),
        (f"diagnose {TABLE} --model absent:m", "No module named 'absent'"),
        (f"diagnose {TABLE} --model sklearn.svm:SVRR", "sklearn.svm:SVR"),
        (f"diagnose {TABLE} --model m.py", "Try m.py:number"),
        (f"diagnose {TABLE} --model m.py:number", "lacks fit or predict"),
        (f"diagnose {TABLE} --model m.py:broken", "ZeroDivisionError"),
        (f"diagnose {TABLE} --model bad.py:m", "in line 2: ZeroDivisionError"),
        (f"diagnose {TABLE} --model bad.joblib", "joblib.dump"),
        (f"compare {TABLE} --model tree", "two models"),
        ("simulate sine", "Did you mean 'sine_trend'"),
        ("simulate m.py:number", "biasvar.World"),
        ("simulate m.py:broken", "ZeroDivisionError"),
        ("simulate --param alpha", "--values"),
        ("report t.csv", "t.csv"),
    ],
)
def test_bad_input_is_one_paragraph(refused, command, message):
    Path("m.py").write_text("number = 3\ndef broken(): 1 / 0")
    Path("bad.py").write_text("\n1 / 0")
    Path("bad.joblib").write_text("not a model")
    assert message in refused(command)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--html t.csv", "also an input"),
        ("--json ./link.csv", "also an input"),
        ("--test other.csv --save other.csv", "also an input"),
        ("--html m.py", "also an input"),
        ("--html r --json ./r", "also the file for --html"),
        ("--html absent/r.html", "folder does not exist"),
        ("--html .", "Can't write"),
        ("--html t.csv/r.html", "Can't write"),
        ("--save -", "needs a file's name"),
    ],
)
def test_outputs_are_checked_before_anything_runs(refused, options, message):
    Path("m.py").write_text("raise AssertionError('it ran')")
    os.link("t.csv", "link.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in refused(f"diagnose {TABLE} --model m.py:m {options}")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_dask_is_named_where_it_is_missing(refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "biasvar[dask]" in refused(f"decompose {TABLE} --scheduler tcp://127.0.0.1:1")


def test_the_extra_is_named_where_torch_is_missing(refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "biasvar.nn", raising=False)
    assert "biasvar[nn]" in refused(f"decompose {TABLE} --model mlp")


def test_a_message_cannot_steer_the_terminal(refused):
    Path("m.py").write_text("raise ValueError('\\x1b[2J\\nx')")
    assert "\\x1b[2J x" in refused(f"decompose {TABLE} --model m.py:m")


def test_json_stays_clean_when_a_model_prints_in_workers(start):
    process = start(f"decompose {TABLE} {write_model(0.02)} --jobs 2 --fits 12 --json -")
    out, err = process.communicate(timeout=120)
    assert process.returncode == 0, err
    assert not any("one core" in warning for warning in json.loads(out)["warnings"])
    assert "fitting" in err


@pytest.mark.parametrize(("model", "status"), [("Noisy", 0), ("Absent", 2)])
def test_the_process_is_left_as_it_was(capfd, model, status):
    def state():
        streams = [(s, s.errors, os.fstat(s.fileno()).st_ino) for s in (sys.stdout, sys.stderr)]
        return (
            (streams, os.fstat(1).st_ino, list(sys.path), list(sys.argv), dict(os.environ)),
            (list(warnings.filters), warnings.showwarning, signal.getsignal(signal.SIGINT)),
            {"noisy", "neighbour"} & set(sys.modules),
        )

    assert main(f"decompose {TABLE} --model linear --jobs 1 --html r.html".split()) == 0  # imports
    sys.stdout.reconfigure(errors="strict")
    before, option = state(), write_model(0).replace("Noisy", model)
    assert main(f"decompose {TABLE} {option} --jobs 1 --fits 6 --html r.html".split()) == status
    assert state() == before
    with pytest.raises(ValueError, match="not registered"):
        cloudpickle.unregister_pickle_by_value(ModuleType("noisy"))


def test_a_closed_pipe_is_quiet_and_costs_no_file(start):
    process = start(f"decompose {TABLE} --model sklearn.linear_model:Ridge --save r.npz")
    process.stdout.close()
    assert process.stderr.read() == ""
    assert Path("r.npz").exists()


def test_an_ascii_terminal(start):
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    process = start("simulate --model sklearn.linear_model:Ridge --fits 10", env=ascii_only)
    out, err = process.communicate(timeout=120)
    assert (process.returncode, err) == (0, "")
    assert "variance" in out
    narrow = start("probe --help", env=ascii_only | {"COLUMNS": "20"})
    assert (narrow.communicate(timeout=120)[1], narrow.returncode) == ("", 0)


@pytest.mark.skipif(os.name != "posix", reason="sends a signal to a process group")
def test_ctrl_c(start):
    process = start(
        f"decompose {TABLE} {write_model(600)} --jobs 2 --html r.html",
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # CI may ignore it
    )
    assert any("fitting" in line for line in process.stderr)
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(timeout=60) == 130
    assert "Traceback" not in process.stderr.read()
    assert not Path("r.html").exists()
