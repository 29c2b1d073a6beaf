"""What a team needs of a command: its status, code that runs, and rows that can be looked up."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import joblib
import pytest
from bs4 import BeautifulSoup
from sklearn.tree import DecisionTreeRegressor

from biasvar.cli import main

QUICK = "--jobs 1 --fits 6"


def status(command):
    return main(shlex.split(f"{command} {QUICK}"))


def test_fail_on(frame, refused, capfd):
    assert "needs a target" in refused("decompose t.csv --target y --fail-on target")
    curve = "curve t.csv --target y --model linear --fail-on warning --fail-on target --target-loss"
    assert status(f"{curve} 9") == 0 and "Your target of 9 is met" in capfd.readouterr().out
    assert status(f"{curve} 0.1 --json r.json") == 3 and Path("r.json").exists()
    assert "Your target of 0.1 is not met. More rows alone won't" in capfd.readouterr().out
    frame.assign(twice=2 * frame["y"]).to_csv("t.csv", index=False)
    assert status(f"{curve} 9") == 3 and "a warning and the target" in capfd.readouterr().err


def test_a_leak_gives_the_whole_command(frame, capfd):
    frame.assign(**{"y, doubled": 2 * frame["y"]}).to_csv("t.csv", index=False)
    status(command := "decompose t.csv --target y --model linear")
    [corrected] = [one for one in capfd.readouterr().out.splitlines() if one.startswith("biasvar")]
    assert main(shlex.split(corrected)[1:]) == 0 and "Warning" not in capfd.readouterr().out
    status(f"{command} --anyway")
    assert "variance" in capfd.readouterr().out


def test_a_corrected_command_leaves_out_its_folds(frame, capfd):
    frame.assign(day=range(120), y=[(i / 9) ** 2 for i in range(120)]).to_csv("t.csv", index=False)
    status("decompose t.csv --target y --model linear --folds 2")
    [corrected] = [one for one in capfd.readouterr().out.splitlines() if one.startswith("biasvar")]
    assert "--time day" in corrected and main(shlex.split(corrected)[1:]) == 0


def test_the_code_reads_labels_that_can_be_fitted(frame, run):
    frame.assign(y=(frame["y"] > 0).astype(object).mask(frame.index == 3)).to_csv(
        "t.csv", index=False
    )
    exec(run(f"decompose t.csv --target y --model linear {QUICK}")["run"]["reading"], data := {})
    assert data["y"].dtype == bool and len(data["y"]) == 119


def test_rows_are_found_by_their_line_and_id(frame, run):
    frame.loc[40, "y"] = 9.5
    frame.insert(0, "Case ID", [f"00{i}" for i in range(120)])
    Path("t.csv").write_text("A title\n\n" + frame.to_csv(index=False))
    flags = f"--drop 'case id' --model linear --html p.html --save r {QUICK}"
    names = run(f"decompose t.csv --target y {flags}")["row_names"]
    assert sum(one["id"] is not None for one in names) == 10
    first = BeautifulSoup(Path("p.html").read_text(), "html.parser").select("tbody tr")[0]
    line, name, target = (cell.text for cell in first.select("td")[:3])
    assert Path("t.csv").read_text().splitlines()[int(line) - 1].startswith("0040,")
    assert (name, float(target)) == ("0040", 9.5)


def test_rows_that_the_file_has_are_used_and_not_collected(run):
    command = f"diagnose t.csv --target y --model linear --own-family {QUICK} --rows"
    for rows, words in ((25, "(--rows 100)"), (60, "Use all 120 rows")):
        result = run(f"{command} {rows}")
        [more] = [one for one in result["remedies"] + result["tried"] if one["kind"] == "more_data"]
        assert words in more["description"] and more["n_train"] == min(4 * rows, 120)


@pytest.fixture
def own_models(folder):
    (folder / "code").mkdir()
    source = "from sklearn.tree import DecisionTreeRegressor as T\ntree = T()\nmake = lambda: T()\n"
    for name in ("code/my_trees.py", "my-trees.py"):
        (folder / name).write_text(source)
    joblib.dump(DecisionTreeRegressor(), "saved.joblib")
    return [
        "tree --set max_depth=9 --remedy 'knn n_neighbors=9'",
        "code/my_trees.py:make --drop kind --set min_samples_split=3",
        "my-trees.py:tree --drop kind",
        "sklearn.tree:DecisionTreeRegressor --drop kind",
        "saved.joblib --drop kind",
    ]


def test_each_block_runs_in_a_fresh_python(run, own_models):
    pairs = []
    for model in own_models:
        result = run(f"diagnose t.csv --target y --own-family {QUICK} --model {model}")
        codes = [one["code"] for one in result["remedies"] + result["tried"] if one["code"]]
        pairs += [(code, result["run"]["reading"]) for code in codes]
    script = (
        "import json, sys\n"
        "for code, reading in json.load(sys.stdin):\n"
        "    exec(code, own := {}), exec(reading, data := {})\n"
        "    assert own['better'].fit(data['X'], data['y']).predict(data['X']).std() > 0\n"
    )
    done = subprocess.run([sys.executable, "-I", "-c", script], input=json.dumps(pairs), text=True)
    assert len(pairs) > 10 and done.returncode == 0
