import json
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from biasvar.cli import main


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    n = 120
    x, kind = rng.normal(size=n).round(4), rng.choice(["cat", "dog"], n)
    return pd.DataFrame(
        {
            "x": x,
            "z": rng.normal(size=n).round(4),
            "Kind": kind,
            "y": (2 * x + (kind == "cat") + rng.normal(size=n)).round(4),
        }
    )


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, frame):
    """An empty working folder, but for t.csv."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BIASVAR_TRACEBACK", "1")
    frame.to_csv("t.csv", index=False)
    return tmp_path


@pytest.fixture
def run(capfd):
    """Run a command that must succeed, and return its JSON."""

    def run(command):
        status = main([*shlex.split(command), "--json", "-"])
        out, err = capfd.readouterr()
        assert status == 0, err
        return json.loads(out)

    return run


@pytest.fixture
def refused(capfd):
    """Run a command that must be refused in one paragraph, and return that."""

    def refused(command):
        status = main(shlex.split(command))
        out, err = capfd.readouterr()
        assert (status, out) == (2, "")
        assert err.startswith("Error: ") and err.count("\n") == 1
        return err

    return refused


@pytest.fixture
def start():
    """Start the program in a process of its own."""
    started = []

    def start(command, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        arguments = [sys.executable, "-m", "biasvar", *shlex.split(command)]
        started.append(subprocess.Popen(arguments, **(pipes | options)))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
