"""Each command gives the library's numbers."""

import json
import sys
from pathlib import Path

import joblib
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import biasvar as bv
from biasvar.cli import main

TABLE = "t.csv --target y --drop kind --jobs 1"
RIDGE = "--model sklearn.linear_model:Ridge"


@pytest.fixture
def rows():
    frame = pd.read_csv("t.csv")
    return frame[["x", "z"]], frame["y"]


def test_decompose(run, rows):
    command = f"decompose {TABLE} {RIDGE} --set alpha=50 --loss absolute --seed 3"
    result = run(command)
    expected = bv.decompose(Ridge(alpha=50), *rows, loss="absolute", seed=3, n_jobs=1)
    assert result["loss"] == pytest.approx(expected.to_dict()["loss"])
    assert result["run"]["command"] == f"biasvar {command} --json -"
    assert result["notes"][0].startswith("Regression on 'y'")


def test_no_shortcuts_makes_every_fit_an_ordinary_one(run, monkeypatch):
    def fit(self, *arguments, **keywords):
        fitted.append(self)
        return ordinary(self, *arguments, **keywords)

    fitted, ordinary = [], Ridge.fit
    monkeypatch.setattr(Ridge, "fit", fit)
    slow = run(f"decompose {TABLE} {RIDGE} --set alpha=2 --no-shortcuts")
    assert len(fitted) >= slow["fits"]
    fitted.clear()
    quick = run(f"decompose {TABLE} {RIDGE} --set alpha=2")
    assert len(fitted) < quick["fits"] / 2
    assert slow["loss"] == pytest.approx(quick["loss"])


def test_diagnose(run):
    result = run(f"diagnose {TABLE} {RIDGE} --target-loss 100")
    assert (result["regime"], result["target_loss"]) == ("acceptable", 100)


def test_sweep(run):
    result = run(f"sweep {TABLE} --model tree --param max_depth --values 1,3 None")
    assert result["values"] == [1, 3, None]


def test_curve(run):
    result = run(f"curve {TABLE} {RIDGE} --sizes 20..80x2 --target-loss 0.001")
    assert result["target_loss"] == 0.001 and len(result["table"]) == 3


def test_compare(run):
    result = run(f"compare {TABLE} --model linear --model 'tree max_depth=1'")
    assert list(result["decompositions"]) == ["linear", "tree max_depth=1"]
    assert result["best"] == "linear"
    assert result["run"]["model"] == "linear, tree max_depth=1"


@pytest.mark.parametrize("model", ["linear", "knn", "tree"])
def test_built_in_models_take_text_dates_and_gaps(run, frame, model):
    frame = frame.assign(day=pd.date_range("2024-01-01", periods=len(frame)), on=frame["z"] > 0)
    frame = frame.assign(y=(frame["y"] > 0).map({True: "=up", False: "<down>"}))
    gaps = {name: frame[name].mask(frame.index % 10 == i) for i, name in enumerate(frame)}
    frame.assign(**gaps).to_csv("t.csv", index=False)
    frame.to_csv("test.csv", index=False)
    result = run(f"decompose t.csv --target y --model {model} --test test.csv --fits 12 --jobs 1")
    assert result["run"]["classes"] == ["<down>", "=up"]


def test_simulate(run):
    result = run(f"simulate sine_trend {RIDGE} --fits 20 --jobs 1")
    expected = bv.simulate(Ridge(), bv.worlds.sine_trend(), fits=20, n_jobs=1)
    assert result["bias"] == pytest.approx(expected.to_dict()["bias"])


@pytest.mark.parametrize("world", bv.worlds.WORLDS)
def test_a_built_in_model_fits_every_world(run, world):
    assert run(f"simulate {world} --model tree --fits 4 --rows 40 --jobs 1")["n_train"] == 40


def test_a_sweep_in_ones_own_world(run):
    Path("mine.py").write_text(
        "import biasvar, numpy\n"
        "line = biasvar.World(lambda X: X[:, 0], numpy.arange(30.0)[:, None], 2.0)\n"
    )
    result = run("simulate mine.py:line --model knn --param n_neighbors --values 1,2 --fits 200")
    variances = [each["variance"]["value"] for each in result["decompositions"]]
    assert variances == pytest.approx([4, 2], rel=0.12)  # σ²/k; 200 sets x 30 rows leave about 2%


def test_the_width_experiment(run):
    pytest.importorskip("torch")
    options = "--fits 4 --set scale=False --set epochs=20 --jobs 1"
    result = run(f"simulate sine_trend --model mlp --param width --values 2..32x16 {options}")
    assert result["values"] == [2, 32]
    narrow, wide = (each["bias"]["value"] for each in result["decompositions"])
    assert wide < narrow


def test_a_saved_model_is_the_same_as_its_code(run):
    joblib.dump(Ridge(alpha=30).fit([[0], [1]], [0, 1]), "my model.joblib")
    saved = run(f"decompose {TABLE} --model 'my model.joblib'")
    assert saved["loss"] == run(f"decompose {TABLE} {RIDGE} --set alpha=30")["loss"]


def test_a_plain_class_follows_the_target(run):
    Path("json.py").write_text(  # named like a module that is in use
        "class Cats:\n"
        "    def fit(self, X, y): pass\n"
        "    def predict(self, X): return ['cat'] * len(X)\n"
    )
    result = run("decompose t.csv --target kind --model json.py:Cats --jobs 1")
    assert result["loss_name"] == "zero_one"
    assert sys.modules["json"] is json


def test_files_are_written_and_reported_again(run, capfd):
    files = "--html r.html --json r.json --save r.npz"
    assert main(f"decompose {TABLE} {RIDGE} {files}".split()) == 0
    out, err = capfd.readouterr()
    assert "Regression on 'y'" in out and "Wrote r.html, r.json, r.npz" in err
    assert "<html" in Path("r.html").read_text(encoding="utf-8")
    assert run("report r.npz") == json.loads(Path("r.json").read_text())


def test_demo(run):
    result = run("demo")
    assert result["regime"] == "high_variance" and result["remedies"]
    assert "<svg" in Path("biasvar-demo.html").read_text(encoding="utf-8")


def test_a_cluster_gives_the_local_numbers(run):
    distributed = pytest.importorskip("distributed")
    command = "decompose t.csv --target y --model tree --drop kind --fits 12"
    options = {"n_workers": 1, "processes": False, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(protocol="tcp", **options) as cluster:
        remote = run(f"{command} --scheduler {cluster.scheduler_address}")
        assert cluster.scheduler.n_tasks > 0
    assert remote["loss"] == run(command)["loss"]


def test_rows_keep_their_place_in_the_file(run, frame):
    for row in run(f"decompose {TABLE} {RIDGE} --rows 40")["rows"]:
        assert row["target"] == frame["y"][row["row"]]


def test_own_ideas_race_within_the_family_and_doubt_goes_by_the_files_rows(run):
    options = "--model linear --remedy tree --own-family --fits 6 --rows 60 --jobs 1"
    result = run(f"diagnose t.csv --target kind {options}")
    listed = [*result["remedies"], *result["tried"]]
    assert [one["description"] for one in listed if not one["same_family"]] == ["tree"]
    rows = [one["row"] for one in result["label_doubt"]]
    assert rows == [one["row"] for one in result["decomposition"]["rows"]] and max(rows) >= 60
