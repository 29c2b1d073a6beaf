"""Logs in the shapes that Keras 3, Lightning 2, Hugging Face and people's own loops write."""

import copy
import gzip
import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import biasvar as bv
from biasvar.data.logs import files

TRAIN = [1.0, 0.7, 0.5, 0.4, 0.33, 0.28, 0.24, 0.21]
VALID = [1.1, 0.8, 0.65, 0.6, 0.63, 0.68, 0.74, 0.81]
PAIRS = list(enumerate(zip(TRAIN, VALID, strict=True)))
HISTORY = {"accuracy": [0.5] * 8, "loss": TRAIN, "val_accuracy": [0.5] * 8, "val_loss": VALID}
NAN, INF = float("nan"), float("inf")

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def write(tmp_path):
    def write(content, name="log.csv"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def keras(train=TRAIN, valid=VALID, start=0, header="epoch,loss,val_loss\r\n"):
    rows = enumerate(zip(train, valid, strict=True), start)
    return header + "".join(f"{e},{a},{b}\r\n" for e, (a, b) in rows)


def lightning(pairs=PAIRS):
    """Ten steps an epoch, with the learning rate, and both losses by step and by epoch."""
    lines = ["epoch,loss/val_epoch,loss/val_step,lr-Adam,step,train/loss_epoch,train/loss_step"]
    for e, (a, b) in pairs:
        lines += [f",,,0.01,{10 * e + 4},,", f"{e},,,,{10 * e + 4},,{2 * a}", f",,{3 * b},,{e},,"]
        lines += [f"{e},{b},,,{10 * e + 9},,", f"{e},,,,{10 * e + 9},{a},"]
    return "\n".join(lines) + "\n"


def trainer(pairs=PAIRS):
    log = []
    for e, (a, b) in pairs:
        at = {"epoch": e + 1.0, "step": 10 * e + 10}
        log += [at | {"loss": a, "grad_norm": 1.0}, at | {"eval_loss": b, "eval_runtime": 0.1}]
    # Then the mean of the run, and an evaluation of the best checkpoint.
    return [*log, at | {"train_loss": 9, "train_runtime": 2}, at | {"eval_loss": 0.6}]


def assert_is_the_run(result):
    expected = pd.DataFrame({"train_loss": TRAIN, "validation_loss": VALID}, index=range(1, 9))
    pd.testing.assert_frame_equal(result.table, expected.rename_axis("epoch"), check_dtype=False)
    assert (result.best_epoch, result.status, result.warnings) == (4, "overfitting", ())
    assert type(result.best_epoch) is int


OBJECTS = {
    "dict": HISTORY,
    "History": SimpleNamespace(history=HISTORY, epoch=list(range(8))),
    "arrays": {"trainLoss": np.array(TRAIN), "validLoss": np.array(VALID), "lr": 0.1},
    "roles": {"train": TRAIN, "val": VALID},
    "nested": {"training": {"l2": TRAIN}, "valid_0": {"l2": VALID}},
    "parts": HISTORY | {"val_kl_loss": TRAIN, "kl_loss": VALID, "best_val_loss": TRAIN},
    "frame from 1": pd.DataFrame(HISTORY | {"Epoch": range(1, 9)}),
    "index": pd.DataFrame(HISTORY).rename_axis("epoch"),
    "sorted by loss": pd.DataFrame(HISTORY | {"epoch": range(8)}).sort_values("val_loss"),
    "by epoch": {e: {"loss": a, "val_loss": b} for e, (a, b) in PAIRS},
    "timed": {"epoch": range(8), "train_loss": TRAIN, "val_loss": VALID, "train_runtime": TRAIN},
    "out of": pd.DataFrame(HISTORY | {"epoch": [f"{e + 1}/8" for e in range(8)]}),
    "by batch": {"epoch": range(1, 9), "train_loss": np.repeat(TRAIN, 4), "val_loss": VALID},
    "log_history": trainer(),
    "Trainer": SimpleNamespace(state=SimpleNamespace(log_history=trainer())),
    "its frame": pd.DataFrame(trainer()),
    "skorch": [
        {"epoch": e + 1, "batches": [{}], "train_loss": a, "valid_loss": b, "valid_loss_best": True}
        for e, (a, b) in PAIRS
    ],
    "long": pd.DataFrame(
        [(e, *row) for e, pair in PAIRS for row in zip(("train", "val"), pair, strict=True)],
        columns=["epoch", "phase", "loss"],
    ),
    "steps within epochs": [
        {"epoch": e, "batch": i, "loss": a + (i - 1) / 64} | ({"val_loss": b} if i == 2 else {})
        for e, (a, b) in PAIRS
        for i in range(3)
    ],
}


@pytest.mark.parametrize("kind", OBJECTS)
def test_an_object_is_read_and_left_as_it_was(kind):
    before = copy.deepcopy(source := OBJECTS[kind])
    assert_is_the_run(bv.diagnose_log(source))
    assert repr(source) == repr(before)


FILES = {
    "CSVLogger": keras(),
    "from 1": keras(start=1),
    "json": json.dumps(HISTORY),
    "json of text": json.dumps({key: list(map(str, own)) for key, own in HISTORY.items()}),
    "to_csv": pd.DataFrame(HISTORY).to_csv(),
    "to_json": pd.DataFrame(HISTORY).to_json(),
    "excel": keras().replace(",", ";").replace(".", ",").encode("utf-16"),
    "gzip": gzip.compress(keras().encode()),
    "tensors": keras([f'"tensor({a}, grad_fn=<MseLossBackward0>)"' for a in TRAIN]),
    "lightning": lightning(),
    "validate after fit": lightning() + "8,0.6,,,80,,\n",
    "resumed from a checkpoint": lightning([*PAIRS[:4], (4, (5, 0.1)), (5, (5, 0.1)), *PAIRS[4:]]),
    "fitted twice": keras(TRAIN[:5], VALID[:5]) + keras(TRAIN[5:], VALID[5:], header=""),
    "header again": keras(TRAIN[:5], VALID[:5]) + keras(TRAIN[5:], VALID[5:], start=5),
    "trainer_state": json.dumps({"epoch": 8.0, "log_history": trainer(), "callbacks": [{}]}),
    "lines": "\n".join(map(json.dumps, trainer())),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_file_is_read(kind, write):
    assert_is_the_run(bv.diagnose_log(write(FILES[kind])))


def test_a_folder_gives_its_one_log_or_its_latest_checkpoint(write, tmp_path):
    write(lightning(), "pl/lightning_logs/version_0/metrics.csv")
    write(json.dumps({"log_history": trainer(PAIRS[:2])}), "hf/checkpoint-20/trainer_state.json")
    write(FILES["trainer_state"], "hf/checkpoint-100/trainer_state.json")
    write(keras(), "own/training.log")
    write('{"units": 3}', "own/config.json")
    for folder in ("pl", "hf", "own"):
        assert_is_the_run(bv.diagnose_log(tmp_path / folder))
    write(lightning(), "pl/lightning_logs/version_1/metrics.csv")
    with pytest.raises(bv.BiasvarError, match=r"several logs: .*version_0.*version_1"):
        bv.diagnose_log(tmp_path / "pl")


def test_epochs_count_the_passes_done(write):
    resumed = write(keras(start=10))
    assert bv.diagnose_log(resumed).best_epoch == 14
    assert "first_epoch=1" in bv.diagnose_log(resumed).notes[0]
    assert bv.diagnose_log(resumed, first_epoch=1).best_epoch == 13
    assert bv.diagnose_log(SimpleNamespace(history=HISTORY, epoch=range(10, 18))).best_epoch == 14
    # Lightning's first row is of its second epoch here, which only the steps show.
    sparse = bv.diagnose_log(write(lightning(PAIRS[1::2])))
    assert (sparse.best_epoch, sparse.best_step) == (4, 39)
    before = {"epoch": range(9), "loss": [None, *TRAIN], "val_loss": [2, *VALID]}
    assert bv.diagnose_log(before).best_epoch == 4
    on_start = [{"epoch": 0, "step": 0, "eval_loss": 2, "eval_runtime": 1}, *trainer()]
    assert bv.diagnose_log(on_start).best_epoch == 4


def test_validation_every_third_epoch(write):
    gaps = [NAN, NAN, 0.9, NAN, NAN, 0.5, NAN, NAN]
    sources = [{"loss": TRAIN, "val_loss": own} for own in ([0.9, 0.5], gaps)]
    sources += [write(keras(valid=gaps).replace("nan", "NA")), pd.DataFrame(sources[1])]
    for source in sources[1:]:
        result = bv.diagnose_log(source)
        assert dict(result.table["validation_loss"].dropna()) == {3: 0.9, 6: 0.5}
        assert result.status == "too_short"
    sure = bv.diagnose_log({"loss": TRAIN[:7], "val_loss": [0.9, 0.5]})
    assert (sure.best_epoch, sure.warnings) == (6, ())
    assert "once in 4" in bv.diagnose_log(sources[0]).warnings[0]  # or in 3


def test_a_loss_for_each_batch_is_a_guess():
    result = bv.diagnose_log({"train_loss": np.repeat(TRAIN, 50), "val_loss": VALID})
    assert result.best_epoch == 4 and "batches of 8 epochs" in result.warnings[0]


def test_a_log_by_steps_gives_the_best_step(write):
    printed = "Step\tTraining Loss\tValidation Loss\n500\tNo log\t0.9\n1,000\t0.5\t0.8\n"
    assert bv.diagnose_log(write(printed)).best_step == 1_000
    by_step = bv.diagnose_log(HISTORY | {"global_step": range(50, 401, 50)})
    assert (by_step.unit, by_step.best_step, by_step.best_epoch) == ("step", 200, None)
    parts = bv.diagnose_log([row | {"epoch": row["epoch"] / 5} for row in trainer()])
    assert (parts.unit, parts.best_step, parts.best_epoch) == ("step", 40, 0.8)
    twice = bv.diagnose_log(HISTORY | {"epoch": np.arange(8) // 2, "step": range(4, 40, 5)})
    assert (twice.unit, twice.best_step, twice.best_epoch) == ("step", 19, 2)


def test_nan_and_infinity_survive_every_way_of_saving(write):
    train, valid = [*TRAIN[:4], INF, NAN, NAN, NAN], [*VALID[:4], *[NAN] * 4]
    pairs, history = (
        list(enumerate(zip(train, valid, strict=True))),
        {"loss": train, "val_loss": valid},
    )
    filtered = [
        row | {"loss": 0, "grad_norm": NAN} if row["step"] > 40 else row for row in trainer()
    ]
    sources = {
        "dict": history,
        "frame": pd.DataFrame(history),
        "csv": write(keras(train, valid)),
        "json": write(json.dumps(history), "a.json"),
        "empty cells": write(pd.DataFrame(history).to_csv(), "b.csv"),
        "lightning": write(lightning(pairs), "c.csv"),
        "its frame": pd.read_csv(write(lightning(pairs), "c.csv")),
        "validation alone": write(keras(TRAIN, valid), "d.csv"),
        "as 0": [row for row in filtered if "eval_loss" not in row],
    }
    for kind, source in sources.items():
        result = bv.diagnose_log(source)
        assert (result.status, result.diverged_at) == ("diverged", 5), kind


def test_no_validation_is_no_divergence(write):
    path = write(keras(valid=["NA"] * 8))
    for source in (path, pd.read_csv(path), TRAIN):
        result = bv.diagnose_log(source)
        assert (result.status, result.best_epoch, result.validation_column) == (
            "falling",
            None,
            None,
        )
        assert not result.warnings


def test_the_mean_of_a_run_is_no_training_loss():
    result = bv.diagnose_log([row for row in trainer() if "loss" not in row])
    assert (result.train_column, result.train_loss, result.best_epoch) == (None, None, 4)


def test_a_run_begun_anew_is_another_run(write):
    result = bv.diagnose_log(write(keras() + keras(valid=np.add(VALID, 1), header="")))
    assert [(run.name[-5:], run.best_loss) for run in result.runs] == [
        ("run 1", 0.6),
        ("run 2", 1.6),
    ]


def test_columns_can_be_named():
    source = {"loss": TRAIN, "eval_a_loss": TRAIN, "eval_b_loss": VALID}
    with pytest.raises(bv.BiasvarError, match=r"'eval_a_loss' or 'eval_b_loss'.*validation="):
        bv.diagnose_log(source)
    assert_is_the_run(bv.diagnose_log(source, validation="eval_b_loss"))
    assert_is_the_run(bv.diagnose_log({"a": TRAIN, "b": VALID}, train="a", validation="B"))
    paired = bv.diagnose_log(HISTORY | {"mae": TRAIN, "val_mae": VALID}, validation="val_mae")
    assert paired.train_column == "mae"
    assert "no longer a test" in bv.diagnose_log({"loss": TRAIN, "test_loss": VALID}).notes[0]


@pytest.mark.parametrize(
    ("source", "keywords", "message"),
    [
        ({}, {}, "no losses"),
        ((TRAIN, VALID), {}, "need names"),
        (pd.DataFrame([[1, 2]], columns=["loss"] * 2), {}, "several columns"),
        ({"loss_scale": TRAIN}, {}, "Name them"),
        (None, {}, "no losses"),
        ({"loss": []}, {}, "no losses"),
        (pd.DataFrame({"loss": []}), {}, "no rows"),
        ({"a": TRAIN}, {}, "It has 'a'. Name them"),
        ({"loss": [1, "high"]}, {}, "'high' in row 2"),
        ({"loss": TRAIN, "val_loss": VALID[1:]}, {}, "7 and 8 values"),
        ({"loss": TRAIN, "val_loss": VALID[:5]}, {}, "can't be told"),
        (HISTORY, {"validation": "val_los"}, "Did you mean 'val_loss'"),
        (HISTORY, {"validation": "val_accuracy"}, "higher is better"),
        (HISTORY, {"train": "loss", "validation": "loss"}, "two columns"),
        (HISTORY, {"train": 0}, "name of a column"),
        (HISTORY, {"target_loss": NAN}, "finite"),
        (HISTORY, {"first_epoch": 2}, "0 or 1"),
        ("absent.csv", {}, "no file"),
        (b"", {}, "no header"),
        (b"epoch,loss\n", {}, "no header"),
        (b'{"loss": [1, 2', {}, "as JSON"),
        (b"\x80\x04\x95", {}, "pickle"),
        (lightning().encode(), {"validation": "loss/val_step"}, "on_epoch=True"),
    ],
)
def test_bad_input_is_refused_with_its_cause(source, keywords, message, write):
    with pytest.raises(bv.BiasvarError, match=message):
        bv.diagnose_log(write(source) if isinstance(source, bytes) else source, **keywords)


def test_a_huge_file_is_refused(write, monkeypatch):
    monkeypatch.setattr(files, "MOST_BYTES", 10)
    with pytest.raises(bv.BiasvarError, match="larger than"):
        bv.diagnose_log(write(keras()))
