import enum
import json
import os
import pickle
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeClassifier

import biasvar as bv
from biasvar.results.base import Result
from biasvar.results.files import FORMAT, replacing
from biasvar.results.plain import own_types

SAVED = Path(__file__).parent / "saved"
QUICK = settings(
    derandomize=True,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
Colour = enum.Enum("Colour", "RED BLUE")


def reloaded(result, folder):
    result.save(folder / "result")
    return bv.load(folder / "result")


@pytest.mark.parametrize("path", sorted(SAVED.rglob("*.npz")), ids=lambda path: path.stem)
def test_files_of_every_format_open_and_save_again(path, tmp_path):
    result = bv.load(path)
    assert result.run.versions["biasvar"]
    assert reloaded(result, tmp_path) == result
    json.dumps(result.to_dict(), allow_nan=False)


def test_every_result_type_has_a_file_in_the_current_format():
    saved = {type(bv.load(path)) for path in (SAVED / f"format{FORMAT}").iterdir()}
    assert saved == {kind for kind in own_types().values() if issubclass(kind, Result)} - {Result}


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "=b"],
        [True, False],
        np.array([1, 2], dtype=np.int8),
        np.array([1, 2], dtype=np.float16),
        [np.nan, np.inf],
        pd.array([1, None], dtype="Int64"),
        pd.array(["a", None], dtype="string"),
        pd.Series(["a", 1], dtype=object).array,
        pd.Categorical(["low", "high"], ["low", "mid", "high"], ordered=True),
        pd.cut([1, 9], [0, 5, 10]),
        pd.interval_range(0, 2),
        pd.to_datetime(["2020-01-01", None]),
        pd.date_range("2020-01-01", periods=2, tz="UTC"),
        pd.period_range("2020-01", periods=2, freq="M"),
        [(1, 2), (3, 4)],
        ["\x00\x1b", "名前"],
    ],
)
def test_frames_keep_their_index_and_dtypes(result, tmp_path, labels):
    table = pd.DataFrame({"target": labels, "loss": np.float32([1, 2])})
    table.index = pd.Index([9, 4], name="row")
    loaded = reloaded(changed := replace(result, table=table), tmp_path)
    pd.testing.assert_frame_equal(loaded.table, table, check_index_type=True)
    assert loaded == changed


@pytest.mark.parametrize("labels", [list(Colour), [b"a", b"b"], [Decimal(1), Decimal(2)]])
def test_other_labels_load_as_their_text(result, tmp_path, labels):
    changed = replace(result, table=pd.DataFrame({"target": labels}))
    loaded = reloaded(changed, tmp_path)
    assert loaded == changed
    assert list(loaded.table["target"]) == [str(label) for label in labels]


def test_a_fresh_study_loads_equal(tmp_path):
    X = np.random.default_rng(0).normal(size=(60, 2))
    y = pd.Series(np.where(X[:, 0] > 0, "up", "down"), dtype="category")
    result = bv.decompose(DecisionTreeClassifier(), X, y, n_jobs=1)
    loaded = reloaded(result, tmp_path)
    assert loaded == result
    pd.testing.assert_frame_equal(loaded.rows, result.rows)
    assert loaded != replace(result, fits=result.fits + 1)


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
values = st.recursive(
    scalars | st.sampled_from(["array", "dict", "Run"]),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(scalars, inner),
    max_leaves=6,
)


@QUICK
@given(value=values)
def test_plain_swept_values_load_as_they_were(result, tmp_path, value):
    loaded = reloaded(replace(result, best=value, decompositions=()), tmp_path)
    assert repr(loaded.best) == repr(value)


def test_other_swept_values_load_as_their_labels(result, tmp_path):
    @dataclass
    class Run:
        depth: int

    changed = replace(result, values=(Ridge(2), {"step": Ridge()}, Run(3)))
    loaded = reloaded(changed, tmp_path)
    assert loaded == changed
    assert loaded.values == ("Ridge(alpha=2)", {"step": "Ridge()"}, str(Run(3)))


@QUICK
@given(place=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_damage_is_reported_or_harmless(tmp_path, place, cut):
    whole = SAVED / "format1" / "dropout.npz"
    data = bytearray(whole.read_bytes())
    at = int(place * len(data))
    data[at:] = b"" if cut else bytes([data[at] ^ 0x10]) + data[at + 1 :]
    (path := tmp_path / "damaged").write_bytes(data)
    try:
        loaded = bv.load(path)
    except bv.BiasvarError as error:
        assert "damaged" in str(error)
    else:  # such as a changed time stamp in the archive
        assert loaded == bv.load(whole)


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    np.savez(tmp_path / "new.npz", biasvar_format=FORMAT + 1)
    with pytest.raises(bv.BiasvarError, match=r"newer biasvar.*Upgrade"):
        bv.load(tmp_path / "new.npz")


@pytest.mark.parametrize(
    "content",
    [
        np.bytes_('["Path", {}]'),
        np.bytes_('["Estimate", {"value": 1, "low": 0, "high": 2}]'),
        np.array([Ridge()], dtype=object),
    ],
)
def test_only_results_are_constructed(tmp_path, content):
    np.savez(tmp_path / "other.npz", biasvar_format=FORMAT, result=content)
    with pytest.raises(bv.BiasvarError, match="not a saved biasvar result"):
        bv.load(tmp_path / "other.npz")


def test_a_pickle_is_refused(result, tmp_path):
    (tmp_path / "result").write_bytes(pickle.dumps(result))
    with pytest.raises(bv.BiasvarError, match="not a saved biasvar result"):
        bv.load(tmp_path / "result")


def test_bad_paths_name_the_cause(result, tmp_path):
    with pytest.raises(bv.BiasvarError, match=r"Can't read.*No such file"):
        bv.load(tmp_path / "absent")
    with pytest.raises(bv.BiasvarError, match=r"Can't write.*No such file"):
        result.save(tmp_path / "absent" / "result")
    with pytest.raises(bv.BiasvarError, match="Can't write"):
        result.save(tmp_path)
    with pytest.raises(bv.BiasvarError, match="path is None"):
        result.save(None)


def test_an_interrupted_write_leaves_the_old_file_alone(tmp_path):
    (path := tmp_path / "result").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_a_link_stays_a_link_and_a_private_file_private(result, tmp_path):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / "link").symlink_to(real)
    result.save(link)
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o600
    assert bv.load(real) == result
