"""Shift and its remedies, checked on later rows by scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv
from biasvar.models import Fading, Recent, Timed, Trend

QUICK = {"fits": 15, "n_jobs": 1}


def rows(n, seed, centre=0.0, slope=1.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)) + np.array([0, centre, 0]), columns=[*"abc"])
    noise = np.where(X["b"] > 1, 1.5, 0.4)
    return X, slope * X["a"] + noise * rng.normal(size=n)


def test_a_test_set_like_the_training_rows_shows_no_shift():
    results = [
        bv.decompose(KNeighborsRegressor(), *rows(500, seed), test=rows(400, 50 + seed), **QUICK)
        for seed in range(12)
    ]
    assert sum(one.shift.low < 0 < one.shift.high for one in results) >= 10
    assert sum(bool(one.moved or one.shift_cause) for one in results) <= 1


@pytest.mark.parametrize(
    ("test", "cause", "moved"),
    [
        ({"centre": 1.3}, "inputs", ("b",)),
        ({"slope": -0.3}, "target", ()),
        ({"centre": 1.3, "slope": -0.1}, "both", ("b",)),
        ({"centre": 9}, "unknown", ("b",)),
    ],
)
def test_what_moved_is_named(test, cause, moved):
    X, y = rows(2_000, 0)
    result = bv.decompose(LinearRegression(), X, y, test=rows(2_000, 1, **test), **QUICK)
    assert (result.shift_cause, result.moved) == (cause, moved)
    theirs = -cross_val_score(LinearRegression(), X, y, scoring="neg_mean_squared_error").mean()
    assert result.familiar_loss.value == pytest.approx(theirs, rel=0.02)
    assert result.shift.value + result.familiar_loss.value == pytest.approx(result.loss.value)


def test_weights_on_the_training_rows_make_no_shift():
    X, y = rows(1_000, 0)
    common = {"sample_weight": np.where(X["b"] > 1, 0.01, 1), "test": rows(1_000, 1), **QUICK}
    shift = bv.decompose(LinearRegression(), X, y, **common).shift
    assert shift.low < 0 < shift.high


def test_copies_among_the_test_rows_are_not_learnt_by_heart():
    X, y = rows(100, 1)
    test = pd.concat([X] * 5), np.tile(y + 3 * np.random.default_rng(2).normal(size=100), 5)
    result = bv.diagnose(DecisionTreeRegressor(), *rows(400, 0), test=test, **QUICK)
    assert result.decomposition.noise.value > 6 and not result.decomposition.moved


def test_copies_on_both_sides_of_a_random_split_make_no_shift():
    X, y = rows(900, 0)
    order = np.random.default_rng(0).permutation(np.r_[:900, :700])
    train, test = ((X.iloc[part], y.iloc[part]) for part in np.split(order, [1_100]))
    shift = bv.decompose(DecisionTreeRegressor(), *train, test=test, **QUICK).shift
    assert shift.low < 0 < shift.high


def test_changed_labels_are_no_noise_and_few_new_rows_cure_them():
    result = bv.diagnose(LinearRegression(), *rows(600, 0), test=rows(600, 1, slope=-1), **QUICK)
    terms, first = result.decomposition, result.remedies[0]
    assert result.regime == "shift" and terms.noise.value < 0.6 < 4 < terms.loss.value
    assert (first.kind, first.model) == ("retrain", None) and first.new_rows <= 100
    X, y = rows(20_000, 2, slope=-1)
    refits = (LinearRegression().fit(*rows(first.new_rows, 3 + i, slope=-1)) for i in range(20))
    old = LinearRegression().fit(*rows(600, 0))
    gain = np.mean((old.predict(X) - y) ** 2) - np.mean([(m.predict(X) - y) ** 2 for m in refits])
    assert first.gain.low < gain < first.gain.high


DAY = np.arange(1_320) // 4
PAST = DAY < 300
rng = np.random.default_rng(0)
X = rng.normal(size=(1_320, 3))
NOISE = 0.5 * rng.normal(size=1_320)
FRAME = pd.DataFrame(X, columns=[*"abc"]).assign(day=DAY)
TURNED = np.where(DAY > 170, 1.5, -1.5) * X[:, 0] + X[:, 1]
STUMPY = DecisionTreeRegressor(max_depth=3)


@pytest.mark.parametrize(
    ("model", "X", "y", "scoring", "kinds"),
    [
        (LinearRegression(), X, TURNED + NOISE, None, {"recent_rows", "fading_weights"}),
        (LogisticRegression(), X, TURNED + NOISE > 0, "f1", {"recent_rows", "fading_weights"}),
        (KNeighborsRegressor(), X, X[:, 0] + DAY / 60 + NOISE, None, {"trend", "recent_rows"}),
        (STUMPY, FRAME, X[:, 0] + DAY / 20 + NOISE, None, {"trend"}),
    ],
    ids=["turned", "turned classes", "hidden trend", "date as a column"],
)
def test_the_remedies_for_drift_hold_on_later_dates(model, X, y, scoring, kinds):
    result = bv.diagnose(model, X[PAST], y[PAST], time=DAY[PAST], scoring=scoring, **QUICK)
    assert kinds <= {remedy.kind for remedy in result.remedies}
    scorer = get_scorer(scoring or "neg_mean_squared_error")
    before = scorer(clone(model).fit(X[PAST], y[PAST]), X[~PAST], y[~PAST])
    for remedy in result.remedies:
        if remedy is result.remedies[0] or remedy.kind in kinds:
            exec(remedy.code, names := {"model": model})
            assert scorer(names["better"].fit(X[PAST], y[PAST]), X[~PAST], y[~PAST]) > before


def test_with_time_and_a_test_set_a_shift_is_chosen_on_the_latest_training_rows():
    y = X[:, 0] + DAY / 100 + NOISE
    offsets = []
    for level in (0, 3):
        common = {"time": DAY[PAST], "test": (X[~PAST], y[~PAST] + level), "loss": "absolute"}
        result = bv.diagnose(LinearRegression(), X[PAST], y[PAST], **common, **QUICK)
        offsets += [r.model.offset for r in result.remedies if r.kind == "calibrate"]
    assert offsets[0] == offsets[1] == pytest.approx(1.5, abs=0.2)


def test_recent_and_fading_are_what_they_say():
    line, y = LinearRegression(), TURNED + NOISE
    assert Recent(line, 0.25).fit(X, y).predict(X) == pytest.approx(
        clone(line).fit(X[-330:], y[-330:]).predict(X)
    )
    weights = 0.5 ** (np.linspace(1, 0, 1_320) / 0.1)
    assert Fading(line, 0.1).fit(X, y).predict(X) == pytest.approx(
        clone(line).fit(X, y, sample_weight=weights).predict(X)
    )
    with pytest.raises(bv.BiasvarError, match="takes sample_weight"):
        Fading(KNeighborsRegressor()).fit(X, y)


@pytest.mark.parametrize(
    ("model", "X", "multiplies"),
    [
        (Timed(LinearRegression()), X, False),
        (Timed(LinearRegression()), FRAME[[*"abc"]], False),
        (Trend(LinearRegression(), ahead=0.05), X, False),
        (Trend(LinearRegression(), "day", pieces=4), FRAME, False),
        (Trend(LinearRegression(), 3, multiply=True), FRAME.to_numpy(), True),
    ],
    ids=lambda value: repr(value) if hasattr(value, "fit") else "",
)
def test_a_trend_is_found_beside_a_season(model, X, multiplies):
    """The season falls over the history, which a line through y would take for a trend."""
    X = X.copy()
    season = np.cos(DAY / 330 * 5 * np.pi)
    (X.iloc if isinstance(X, pd.DataFrame) else X)[:, 0] = season
    y = (5 + 2 * season) * (1 + DAY / 300) if multiplies else 2 * season + DAY / 100
    given = X.copy()
    errors = model.fit(X[PAST], y[PAST]).predict(X[~PAST]) - y[~PAST]
    assert np.abs(errors).max() < 0.35 and np.array_equal(X, given)


def test_a_trend_reads_a_column_of_dates():
    frame = FRAME.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(DAY, "D"))

    class Blind(LinearRegression):
        def fit(self, X, y):
            return super().fit(X[["a"]], y)

        def predict(self, X):
            return super().predict(X[["a"]])

    y = X[:, 0] + DAY / 10
    predicted = Trend(Blind(), "day").fit(frame[PAST], y[PAST]).predict(frame[~PAST])
    assert predicted == pytest.approx(y[~PAST], abs=0.3)


def test_a_trend_is_found_from_a_sample_of_a_long_history(monkeypatch):
    monkeypatch.setattr("biasvar.models.drift.MOST_TREND_ROWS", 100)
    rng, time = np.random.default_rng(0), np.linspace(0, 1, 3_000)
    inputs = rng.normal(size=(len(time), 2))
    y = inputs[:, 0] + 3 * time + rng.normal(size=len(time))
    [slope] = Trend(LinearRegression(), random_state=0).fit(inputs, y).slope_
    assert slope == pytest.approx(3, abs=4 * np.sqrt(12 / len(time)))
