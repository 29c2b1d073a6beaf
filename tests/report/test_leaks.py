"""A leak comes first and alone, and its correction runs."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from bs4 import BeautifulSoup
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold

import biasvar as bv
from biasvar.report.telling import summarize

rng, N = np.random.default_rng(0), 240
SOUND = pd.DataFrame(rng.normal(size=(N, 3)), columns=["a", "b", "c"])
Y = SOUND["a"] + rng.normal(size=N)
PEOPLE, DAYS = rng.integers(30, size=N), pd.date_range("2024-01-01", periods=N)
CASES = {
    "answer": (SOUND.assign(total=2 * Y), Y, {}),
    "array": (SOUND.assign(total=2 * Y).to_numpy(), Y, {"test": "given"}),
    "polars": (pl.DataFrame(SOUND.assign(total=2 * Y).to_dict("list")), Y, {}),
    "groups": (SOUND.assign(patient=PEOPLE), Y + 3 * rng.normal(size=30)[PEOPLE], {}),
    "time": (SOUND.assign(day=np.arange(N)), Y + 4 * np.sin(np.arange(N) / 9), {}),
    "placeholder": (SOUND, Y.mask(np.arange(N) % 20 == 0, -999), {"groups": PEOPLE}),
}
HALVES = np.arange(N).reshape(2, -1)
CASES |= {
    "time and folds": (*CASES["time"][:2], {"cv": KFold(shuffle=True, random_state=0)}),
    "placeholder and rows": (
        *CASES["placeholder"][:2],
        {"cv": [HALVES, HALVES[::-1]], "fit_params": {"sample_weight": np.ones(N)}},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_corrected_call_runs_and_has_no_leak(case):
    X, y, common = CASES[case]
    common = {"test": (X[:50] + 0.01, y[:50])} if "test" in common else common
    result = bv.decompose(Ridge(), X, y, n_jobs=1, **common)
    assert "No verdict" in repr(result) and "variance" not in repr(result)
    names = {"model": Ridge(), "X": X, "y": y, "X_test": X[:50], "y_test": y[:50], **common}
    exec(summarize(result).code.replace("seed=0", "n_jobs=1"), names)
    assert not names["result"].run.leaks and "cv" not in names["result"].run.options


def test_no_output_gives_a_verdict_until_it_is_asked_for(tmp_path):
    X, y, _ = CASES["answer"]
    result = bv.diagnose(Ridge(1e3), X, y, target_loss=9, other_families=False, n_jobs=1)
    result.save(tmp_path / "r")
    pages = (BeautifulSoup(one, "html.parser").body or one for one in (result.to_html(),))
    for text in (repr(bv.load(tmp_path / "r")), result._repr_html_(), *map(str, pages)):
        assert "X.drop(columns=[" in text and "total" in text
        assert not any(word in text for word in ("lowers", "is met", "<svg", "Add capacity"))
    assert result.meets_target is False and result.metrics()["leaks"] == 1
    assert "best_gain" not in result.metrics() and "best_gain" in result.anyway().metrics()
    assert result.anyway().meets_target and "Warning: 'total'" in repr(result.anyway())


def test_a_date_or_a_customer_that_tells_nothing_only_warns():
    X = SOUND.assign(customer=PEOPLE, day=np.arange(N))
    result = bv.decompose(Ridge(), X, Y, n_jobs=1)
    assert len(result.warnings) == 2 and not result.run.leaks
