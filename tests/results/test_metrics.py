import math
import re
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import biasvar as bv

FILES = sorted((Path(__file__).parent / "saved").glob("*/*.npz"))
X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
y = X["a"] + np.where(np.arange(60) == 7, 30, 0) + np.sin(np.arange(60) ** 2)


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_every_result_has_flat_finite_numbers_under_names_that_trackers_take(file):
    metrics = bv.load(file).metrics()
    assert len(metrics.keys() - {"warnings", "leaks", "trainings"}) > 0
    assert all(type(value) is float and math.isfinite(value) for value in metrics.values())
    assert all(re.fullmatch(r"[\w-]+(\.[\w-]+)*", name, re.ASCII) for name in metrics)


def test_odd_names_stay_apart_and_the_models_library_is_recorded():
    models = {"a (1)": Ridge(), "a [1]": lightgbm.LGBMRegressor(n_estimators=2)}
    result = bv.compare(models, X, y, fits=6, n_jobs=1)
    losses = {v for name, v in result.metrics().items() if re.fullmatch(r"models\..*\.loss", name)}
    assert losses == {one.loss.value for one in result.decompositions.values()}
    assert result.run.versions["lightgbm"] == lightgbm.__version__


def test_rows_have_the_frames_index_and_id_and_features_only_on_request(tmp_path):
    named = X.assign(order_id=np.random.default_rng(1).permutation(60) + 7_000)
    named.index = [f"k{i}" for i in range(60)]
    bv.decompose(Ridge(), named, y, n_jobs=1).save(tmp_path / "r")
    result = bv.load(tmp_path / "r")
    worst, value = result.worst_rows(named, n=1).loc[7], f"{X['b'][7]:.6g}"
    assert (worst["index"], worst["id"], worst["b"]) == ("k7", named["order_id"]["k7"], X["b"][7])
    assert "k7" in (page := result.to_html()) and value not in page
    assert value in result.to_html(X=named)
    for wrong in (named[:20], named[::-1]):
        with pytest.raises(bv.BiasvarError, match="X of the study"):
            result.worst_rows(wrong)
