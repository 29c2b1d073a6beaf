import json

import numpy as np
import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure

import biasvar as bv
from biasvar.cli import main

pytestmark = pytest.mark.filterwarnings("error")
EPOCHS = np.arange(1, 31)
TRAIN = 0.1 + 1 / EPOCHS
OVERFITS = {"loss": TRAIN, "val_loss": 0.3 + 1 / EPOCHS + EPOCHS / 100}  # 0.5 at epoch 10
BROKEN = {"loss": [1, 0.8, 1e9, np.inf], "val_loss": [1, 0.9, 1e300, np.nan]}


def said(result):
    return " ".join(repr(result).split())


def noisy(level, seed):
    return {"val_loss": level + 0.7**EPOCHS + np.random.default_rng(seed).normal(0, 0.01, 30)}


def test_an_overfitting_run_names_its_epoch_and_its_limits():
    result = bv.diagnose_log(OVERFITS)
    assert (result.best_epoch, result.best_loss) == (10, pytest.approx(0.5))
    assert result.near_best[0] <= 10 <= result.near_best[1] == result.overfits_from - 1 <= 11
    assert (result.train_loss, result.final_loss) == (TRAIN[-1], OVERFITS["val_loss"][-1])
    for part in ("overfits after epoch 10", "train for 10 epochs", "bv.plan(", "lucky", "dropout"):
        assert part in said(result)


@pytest.mark.parametrize(
    ("source", "target", "regime"),
    [
        (OVERFITS, 0.55, "acceptable"),
        (OVERFITS, 0.15, "high_variance"),  # which the training loss meets only after epoch 10
        (OVERFITS, -1, "high_bias"),
        (OVERFITS, None, None),
        ({"loss": TRAIN}, 0.05, "high_bias"),
        ({"loss": TRAIN}, 0.55, None),
        ({"val_loss": OVERFITS["val_loss"]}, 0.15, None),
        (BROKEN, 0.5, None),
    ],
)
def test_the_classic_regime(source, target, regime):
    result = bv.diagnose_log(source, target_loss=target)
    assert result.threshold_regime == regime
    assert ("Classic rule" in said(result)) == (target is not None)


def test_runs_differ_clearly_only_beyond_their_jitter():
    logs = {"far": noisy(0.6, 0), "near": noisy(0.505, 1), "best": noisy(0.5, 1)}
    result = bv.diagnose_log(logs | {"none": {"loss": TRAIN}})
    ranked = [(run.name, run.clearly_worse) for run in result.runs]
    assert ranked == [("best", None), ("near", False), ("far", True), ("none", None)]
    assert (result.name, result.best_loss) == ("best", logs["best"]["val_loss"].min())
    assert "No run is clearly the best" in said(result) and "Seeds differ too" in said(result)
    assert said(bv.diagnose_log([logs["far"], logs["best"]])).startswith("'log 2' has the lowest")
    assert "too few losses" in said(bv.diagnose_log([logs["far"], {"val_loss": [0.2, 0.1]}]))


SOURCES = {
    "diverged": BROKEN,
    "never finite": {"loss": [np.nan] * 2, "val_loss": [np.nan] * 2},
    "one epoch": {"loss": [1], "val_loss": [2]},
    "negative": {"loss": TRAIN - 3, "val_loss": TRAIN - 2},
    "rising": {"loss": OVERFITS["val_loss"], "val_loss": OVERFITS["val_loss"]},
    "unranked": [{"loss": TRAIN}, {"loss": TRAIN, "step": EPOCHS}],
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_kind_of_log_prints_plots_and_is_saved(kind, tmp_path):
    result = bv.diagnose_log(SOURCES[kind], target_loss=0.4)
    assert "None" not in repr(result) and len(repr(result).split("\n")) <= 30
    assert result.plot(ax=Figure().add_subplot()).get_xlabel()
    result.save(tmp_path / "log")
    assert bv.load(tmp_path / "log") == result


def test_a_runs_name_stays_text_on_the_page():
    name = "<b>$x_1^$</b>"
    page = BeautifulSoup(bv.diagnose_log({name: OVERFITS, "b": BROKEN}).to_html(), "html.parser")
    assert name in page.h1.text and name in page.svg.text and not page("b")


def test_the_command_compares_files_and_overwrites_none(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    for run, last in (("a", 0.4), ("b", 0.3)):
        (tmp_path / run).mkdir()
        (tmp_path / run / "metrics.csv").write_text(f"epoch,fit,held\n0,1,1\n1,0.1,{last}\n")
    named = ["--train", "fit", "--validation", "held", "--target-loss", "0.2", "--first-epoch", "0"]
    assert main(["logs", "a/metrics.csv", "b/metrics.csv", *named, "--json", "-"]) == 0
    found = json.loads(capfd.readouterr().out)
    assert (found["best_epoch"], found["threshold_regime"]) == (2, "high_variance")
    assert [run["name"] for run in found["runs"]] == ["b", "a"]
    assert main(["logs", "a", *named, "--json", "a/metrics.csv"]) == 2
    assert "also an input" in capfd.readouterr().err


def test_a_training_loss_that_met_the_target_and_then_rose_is_no_bias():
    valley = (EPOCHS - 18) ** 2 / 300
    unstable = {"loss": 0.1 + valley, "val_loss": 0.4 + valley}
    result = bv.diagnose_log(unstable, target_loss=0.3)
    assert (result.status, result.threshold_regime) == ("rising", None)
    assert "says nothing of a training that is unstable" in said(result)
    assert bv.diagnose_log(unstable, target_loss=0.05).threshold_regime == "high_bias"


def test_unlike_measures_are_not_ranked_in_silence_and_a_score_is_no_loss():
    assert "different measures" in bv.diagnose_log([OVERFITS, {"val_rmse": TRAIN}]).warnings[0]
    assert not bv.diagnose_log([OVERFITS, {"eval_loss": TRAIN}]).warnings
    with pytest.raises(bv.BiasvarError, match="higher is better"):
        bv.diagnose_log({"val_dice": EPOCHS / 40}, validation="val_dice")
