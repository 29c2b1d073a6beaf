"""What the program shows when a model, a remedy or the machine lets it down."""

import json
import os
import signal
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from biasvar.cli import main

TABLE = "t.csv --target y --drop kind --jobs 1 --fits 6"
MODELS = """
import signal, sys
from sklearn.linear_model import Ridge

class Exits(Ridge):
    def fit(self, X, y):
        sys.exit(0)

class Interrupted(Ridge):
    def fit(self, X, y):
        if self.alpha != 1:
            signal.raise_signal(signal.SIGINT)
        return super().fit(X, y)

def exits():
    sys.exit(0)

def exits_later(calls=[]):
    calls.append(1)
    return sys.exit(0) if len(calls) > 2 else Ridge()
"""


@pytest.fixture(autouse=True)
def models(folder):
    Path("mishaps.py").write_text(MODELS)


@pytest.mark.parametrize("name", ["Exits", "exits", "exits_later"])
def test_a_model_that_calls_exit_is_no_success(refused, name):
    assert "SystemExit" in refused(f"decompose {TABLE} --model mishaps.py:{name}")


def test_ctrl_c_among_the_remedies_shows_the_terms(capfd):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        status = main(f"diagnose {TABLE} --model mishaps.py:Interrupted --json r.json".split())
    finally:
        signal.signal(signal.SIGINT, before)
    out, err = capfd.readouterr()
    assert status == 130 and err.endswith("Stopped.\n")
    assert "variance" in out and "Interrupted by Ctrl-C" in out
    assert any(
        "alpha" in one["description"] for one in json.loads(Path("r.json").read_text())["untried"]
    )


@pytest.mark.parametrize("option", ["--html locked/r.html", "--cache locked"])
def test_a_folder_that_refuses_files_as_on_windows(refused, monkeypatch, folder, option):
    """There `os.access` calls it writable, so `tempfile` tries one name after another."""
    (folder / "locked").mkdir()
    usual, tries = os.open, []

    def refuse(path, *arguments, **keywords):
        if "locked" not in str(path):
            return usual(path, *arguments, **keywords)
        tries.append(path)
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("os.open", refuse)
    for maker in ("TemporaryFile", "NamedTemporaryFile", "mkstemp", "mkdtemp"):
        monkeypatch.setattr(tempfile, maker, lambda *_, **__: pytest.fail("it would never end"))
    assert "Permission denied" in refused(f"decompose {TABLE} --model linear {option}")
    assert len(tries) == 1


def test_a_linear_model_knows_300_store_codes(run):
    rng = np.random.default_rng(0)
    store = rng.integers(300, size=3000)
    y = rng.normal(0, 2, 300)[store] + rng.normal(0, 0.5, 3000)
    table = {"store": [f"S{i:04d}" for i in store], "size": rng.normal(size=3000), "y": y}
    pd.DataFrame(table).to_csv("stores.csv", index=False)
    result = run("decompose stores.csv --target y --model linear --jobs 1")
    assert result["loss"]["value"] == pytest.approx(0.31, abs=0.05)  # of a variance above 4


@pytest.mark.parametrize("model", ["linear", "knn"])
def test_a_built_in_model_takes_an_infinite_cell_as_missing(run, frame, model):
    def loss(cell):
        frame.loc[7, "z"] = cell
        frame.to_csv("t.csv", index=False)
        return run(f"decompose {TABLE} --model {model}")["loss"]["value"]

    assert loss(np.inf) == pytest.approx(loss(np.nan))
