from dataclasses import replace
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import biasvar as bv
from biasvar.results.diagnosis import Hotspot

mpl.use("agg")
SAVED = Path(__file__).parents[1] / "results" / "saved" / "format1"
MARKUP = "<script>alert(1)</script> $x_1^$ [bold]\x1b[31m\u202e名前 " + "long_name_" * 12


@pytest.fixture(scope="session")
def saved():
    return {path.stem: bv.load(path) for path in SAVED.glob("*.npz")}


@pytest.fixture(params=sorted(path.stem for path in SAVED.glob("*.npz")))
def result(request, saved):
    return saved[request.param]


@pytest.fixture(scope="session")
def drifting():
    """A diagnosis of rows in which one input's effect gives way to another's."""
    rng, turn = np.random.default_rng(0), np.linspace(0, 1, 400)
    X = pd.DataFrame(rng.normal(size=(400, 2)), columns=["a", "b"])
    y = 4 * (1 - turn) * X["a"] + 4 * turn * X["b"] + 0.3 * rng.normal(size=400)
    dates = pd.date_range("2024-01-01", periods=400)
    return bv.diagnose(LinearRegression(), X, y, time=dates, horizon=pd.Timedelta("20D"), n_jobs=1)


@pytest.fixture(scope="session")
def marked_up(saved):
    """Results with markup, mathtext and escapes wherever a user's text can go."""
    one, terms = saved["diagnosis"], saved["diagnosis"].decomposition
    run = replace(one.run, model=MARKUP, classes=(MARKUP, "b"), options={"groups": MARKUP})
    common = {"run": run, "warnings": (MARKUP,), "notes": (MARKUP,)}
    terms = replace(
        terms,
        run=run,
        rows=terms.rows.assign(target=MARKUP, prediction=MARKUP),
        profiles=terms.profiles.assign(feature=MARKUP, bin=MARKUP),
    )
    spot = Hotspot(term="variance", where=MARKUP, share_of_rows=0.1, share_of_term=0.4)
    remedies = tuple(replace(r, description=MARKUP, code=MARKUP) for r in one.remedies)
    sweep, models, probe = saved["sweep"], saved["comparison"], saved["probe"]
    return [
        replace(one, **common, decomposition=terms, remedies=remedies, hotspots=(spot,)),
        replace(terms, **common, profiles=terms.profiles.assign(x=float("nan"))),
        replace(sweep, **common, param=MARKUP),
        replace(sweep, **common, values=(MARKUP,) * 3, table=sweep.table.assign(label=MARKUP)),
        replace(models, **common, table=models.table.assign(label=MARKUP)),
        replace(probe, **common, transfer=probe.transfer.assign(name=MARKUP)),
    ]
