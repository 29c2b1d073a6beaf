from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from biasvar import BiasvarError
from biasvar.cli.options import Data, Running
from biasvar.cli.problem import load_problem


def load(frame, target="y", loss="auto", seed=0, models=(), **options):
    frame.to_csv("t.csv", index=False)
    data = Data(target=target, **options)
    return load_problem(Path("t.csv"), data, Running(loss=loss, seed=seed), models)


@pytest.mark.parametrize(
    ("y", "options", "classes", "why"),
    [
        (["a", "b", "c"], {}, True, "3 labels"),
        ([True, False], {}, True, "2 labels"),
        ([0.5, 1.5], {}, True, "two values"),
        (range(10), {}, True, "only 10 whole numbers"),
        (range(11), {}, False, "11 different numbers"),
        ([0.5, 1, 2], {}, False, "3 different numbers"),
        (range(3), {"task": "regression"}, False, "--task is regression"),
        (range(3), {"loss": "poisson"}, False, "poisson loss"),
        (range(3), {"models": ["regressor"]}, False, "the model is a regressor"),
        (range(12), {"loss": "log"}, True, "log loss is for classes"),
    ],
)
def test_the_task_and_its_reason(frame, y, options, classes, why):
    problem = load(frame.assign(y=np.resize(y, len(frame))), **options)
    assert problem.classes == classes
    assert why in problem.notes[0]


def test_rows_without_a_target_are_dropped_and_counted(frame):
    problem = load(frame.assign(y=[None, 0, 1] * 40))
    assert problem.y.tolist() == [0, 1] * 40
    assert problem.y.dtype == np.int64
    assert "80 rows" in problem.notes[1] and "dropped 40 rows without a target" in problem.notes[1]


def test_roles_leave_the_features_but_for_time(frame):
    frame = frame.assign(day=pd.date_range("2024-01-01", periods=len(frame)), w=2.5)
    roles = {"groups": "kind", "time": "DAY", "weights": "w"}
    problem = load(frame, target="Y", **roles)
    assert list(problem.X) == ["x", "z", "day"]
    assert {key: column.name for key, column in problem.keywords.items()} == {
        "groups": "Kind",
        "time": "day",
        "sample_weight": "w",
    }
    assert list(load(frame, drop=["day", "z"], **roles).X) == ["x"]


def test_rows_are_a_seeded_sample_in_file_order(frame):
    first, again, other = (load(frame, rows=30, seed=seed, groups="Kind") for seed in (0, 0, 1))
    assert first.X.equals(again.X) and not first.X.equals(other.X)
    assert first.X.index.is_monotonic_increasing
    assert first.y.tolist() == frame["y"][first.X.index].tolist()
    assert first.keywords["groups"].index.equals(first.X.index)
    assert "a random 30 of 120 rows" in first.notes[1]


def test_a_test_table_needs_only_the_features_and_target(frame):
    Path("test.csv").write_text("Y;extra;KIND;x\n1,5;a;Cat;2\n;b;dog;3\n2,5;c;dog;4\n")
    problem = load(frame.assign(w=1), drop=["z"], weights="w", test=Path("test.csv"))
    X, y = problem.keywords["test"]
    assert X.to_dict("list") == {"x": [2, 4], "Kind": ["cat", "dog"]}
    assert X.dtypes.equals(problem.X.dtypes)
    assert y.tolist() == [1.5, 2.5]
    assert "2 rows of test.csv; dropped 1 row" in problem.notes[2]


def test_a_test_table_is_put_in_time_order(frame):
    frame = frame.assign(day=pd.date_range("2024-01-01", periods=len(frame)))
    frame[:99:-1].to_csv("test.csv", index=False)
    problem = load(frame[:100], time="day", test=Path("test.csv"))
    X, y = problem.keywords["test"]
    assert (X["x"].tolist(), y.tolist()) == (frame["x"][100:].tolist(), frame["y"][100:].tolist())
    assert problem.positions.tolist() == list(range(19, -1, -1))


def test_spans_reach_the_study_as_rows_or_dates(frame, run):
    frame.assign(day=pd.date_range("2024-01-01", periods=120)).to_csv("t.csv", index=False)
    result = run("decompose t.csv --target y --model tree --jobs 1 --time day --horizon 3D --gap 2")
    assert result["run"]["options"].items() >= {"horizon": "'3D'", "gap": "2"}.items()
    assert len(result["rows"]) == 5 * 3


def test_folds_keep_groups_together(frame):
    assert load(frame, folds=3).keywords["cv"] == 3
    problem = load(frame, folds=2, groups="Kind")
    kinds = problem.keywords["groups"]
    folds = problem.keywords["cv"].split(problem.X, groups=kinds)
    assert [kinds.iloc[test].nunique() for _, test in folds] == [1, 1]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"y": [f"id{i}" for i in range(120)]}, {}, "'y' can't be the target.*looks like an id"),
        ({"y": pd.date_range("2024-01-01", periods=120)}, {}, "a date can't be the target"),
        ({}, {"target": "kind", "task": "regression"}, "in line 2.*needs numbers"),
        ({}, {"loss": "log", "models": ["regressor"]}, "regressor, but log loss.*squared"),
        ({}, {"loss": "squard"}, "Did you mean 'squared'"),
        ({}, {"drop": ["y"]}, "is the target"),
        ({}, {"groups": "y"}, "is the target"),
        ({}, {"drop": ["x", "z", "Kind"]}, "no column left"),
        ({}, {"time": "Kind"}, "--time needs numbers or dates"),
        ({}, {"time": "z", "folds": 3}, "--folds and --time both"),
        ({"w": [1, 1, -1] * 40}, {"weights": "w"}, "'-1' in line 4"),
        ({"g": [1, 2, None] * 40}, {"groups": "g"}, "no value in line 4"),
    ],
)
def test_refusals(frame, columns, options, message):
    with pytest.raises(BiasvarError, match=message):
        load(frame.assign(**columns), **options)
