from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor


def train(model, frame, target, runs, name="predictions"):
    for i in runs:
        train, rows = (np.loadtxt(f"runs/run-{i}/{one}.txt", int) for one in ("train", "predict"))
        model.fit(frame[["x", "z"]].iloc[train], frame[target].iloc[train])
        predictions = pd.Series(model.predict(frame[["x", "z"]].iloc[rows]))
        predictions.to_csv(f"runs/run-{i}/{name}.csv", index=i % 2 == 0)


def test_plan_train_and_collect(run, refused, frame):
    frame.loc[[3, 50], "y"] = np.nan
    frame.to_csv("t.csv", index=False)
    planned = run("plan t.csv --target y --runs 7 --out runs")
    assert len(planned["runs"]) == 7 and all(3 not in one["predict"] for one in planned["runs"])
    assert "no predictions yet" in refused("collect runs")
    train(DecisionTreeRegressor(max_depth=1), frame, "y", range(6))
    train(DecisionTreeRegressor(max_depth=3), frame, "y", range(3), "predictions-depth 3")
    result = run("collect runs --scoring r2 --html page.html")
    assert result["remedies"][0]["description"] == "depth 3" and "run 6" in result["warnings"][0]
    assert {3, 50}.isdisjoint(row["row"] for row in result["decomposition"]["rows"])
    assert "in use" in refused("plan t.csv --target y --out runs")
    Path("runs/run-1/predictions.csv").replace("runs/run-2/predictions.csv")
    assert "those of run 1" in refused("collect runs")


def test_a_table_of_labels_alone_can_be_planned(run, frame):
    frame["sign"] = np.where(frame["y"] > 0, "up", "down")
    frame[["sign"]].to_csv("labels.csv", index=False)
    run("plan labels.csv --target sign --out runs")
    train(DecisionTreeClassifier(), frame, "sign", range(6))
    assert run("collect runs")["decomposition"]["loss_name"] == "zero_one"


@pytest.mark.parametrize(
    ("command", "cause"),
    [("collect .", "holds no plan"), ("plan t.csv --target y --runs 3 --out runs", "runs is 3")],
)
def test_bad_input(refused, command, cause):
    assert cause in refused(command) and not Path("runs").exists()


def test_a_budget(run):
    result = run("diagnose t.csv --target y --model tree --own-family --budget 9 --max-time 600")
    assert result["run"]["trainings"] <= 9 and result["decomposition"]["fits"] == 6
