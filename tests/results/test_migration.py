"""Files that release 0.1.0 wrote. Those in `losses/` are diagnoses under its other five losses."""

import json
from dataclasses import is_dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import biasvar as bv
from biasvar.results import files
from biasvar.results.comparison import BaggingCurve
from biasvar.stats.losses import LOSSES

SAVED = Path(__file__).parent / "saved"
OLD = sorted((SAVED / "format1").rglob("*.npz"))


def assert_holds(value, node, arrays):
    """`value` has all that the file's `node` has. This reads the format apart from `load`."""
    match node:
        case ["array", name]:
            np.testing.assert_array_equal(value, arrays[name], strict=True)
        case ["list" | "tuple", *items]:
            for own, item in zip(value, items, strict=True):
                assert_holds(own, item, arrays)
        case ["dict", *pairs]:
            assert_holds(value.items(), ["list", *pairs], arrays)
        case ["frame", index, columns]:
            assert_holds(value.index, index, arrays)
            assert_holds(dict(value.items()), columns, arrays)
        case ["range", name, *ends]:
            assert (value.name, list(value)) == (name, list(range(*ends)))
        case ["index", name, values]:
            assert value.name == name
            assert_holds(value.to_numpy(), values, arrays)
        case ["labels", name, [_, codes], [_, *distinct], dtype]:
            labels = [[*distinct, None][code] for code in arrays[codes]]
            assert value.name == name and pd.Index(value).equals(pd.Index(labels, dtype))
        case [kind, dict(fields)]:
            assert is_dataclass(value) and kind in [base.__name__ for base in type(value).__mro__]
            for name, item in fields.items():
                assert_holds(getattr(value, name), item, arrays)
        case _:
            assert repr(value) == repr(node)  # NaN too


@pytest.mark.parametrize("path", OLD, ids=lambda path: path.stem)
def test_a_format_1_file_opens_whole(path):
    result = bv.load(path)
    with np.load(path) as arrays:
        assert arrays["biasvar_format"] == 1
        assert_holds(result, json.loads(arrays["result"].item()), arrays)
    verdict = repr(result).split("\n\n")[bool(result.warnings)].split()[0]
    assert result.plot(ax=Figure().add_subplot()).has_data()
    assert f"<h1>{verdict}" in (page := result.to_html()) and "<svg" in page


@pytest.mark.parametrize("name", ["squared", "absolute", "poisson", "log", "brier", "zero_one"])
def test_each_loss_of_format_1_gets_its_style(name):
    file = "diagnosis.npz" if name == "squared" else f"losses/{name}.npz"
    result = bv.load(SAVED / "format1" / file)
    assert result.decomposition.loss_style == result.curve.loss_style == LOSSES[name].style
    assert f"The {LOSSES[name].label} is" in " ".join(repr(result).split())


def test_only_the_sweep_of_a_bagging_curve_changes_its_type():
    assert type(bv.load(SAVED / "format1" / "bagging.npz")) is BaggingCurve
    assert type(bv.load(SAVED / "format1" / "sweep.npz")) is bv.Sweep


def test_a_current_file_is_not_migrated(monkeypatch):
    monkeypatch.setattr(files, "migrated", None)
    assert bv.load(SAVED / f"format{files.FORMAT}" / "diagnosis.npz").remedies
    with pytest.raises(bv.BiasvarError):
        bv.load(SAVED / "format1" / "diagnosis.npz")


def test_a_remedy_of_format_1_says_whether_it_needs_biasvar():
    result = bv.load(SAVED / "format1" / "diagnosis.npz")
    needs = {
        one.kind: one.needs_biasvar for one in (*result.remedies, *result.tried) if one.same_family
    }
    assert needs["bagging"] and not needs["regularize"] and not needs["more_data"]
