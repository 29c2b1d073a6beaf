"""Rows in time order, and the user's own folds: against scikit-learn, spies and brute force."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, stats
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv
from biasvar.data.dataset import check_dataset
from biasvar.plans import ring
from biasvar.plans.origins import Rolling
from biasvar.plans.split import split_rows
from biasvar.stats.layout import Role
from biasvar.stats.runs import shared_dates

ALONE = {"n_jobs": 1}
DAY = np.arange(800) // 4
DATES = pd.Timestamp("2024-01-01") + pd.to_timedelta(DAY, "D")


def steady(day, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(len(day), 3))
    return X, X[:, 0] + np.sin(2 * X[:, 1]) + 0.5 * rng.normal(size=len(day))


X, Y = steady(DAY, 0)


def split_of(time, groups=None, **rolling):
    n = len(time)
    data = check_dataset(np.ones((n, 1)), np.arange(n), classes=False, time=time, groups=groups)
    return split_rows(data, np.arange(n), np.random.default_rng(0), rolling=Rolling(**rolling))


def test_the_latest_quarter_is_five_stretches_each_after_its_whole_past():
    shuffled = np.random.default_rng(0).permutation(DAY)
    for k, fold in enumerate(split_of(shuffled).folds):
        assert shuffled[fold.train].tolist() == DAY[150 + 10 * k > DAY].tolist()
        assert shuffled[fold.test].tolist() == DAY[15 + k == DAY // 10].tolist()


@pytest.mark.parametrize(
    ("time", "horizon", "gap"),
    [(DAY, 28, 12), (DATES, "7D", "3 days"), (DATES.date, "1W", pd.Timedelta(days=3))],
    ids=["rows", "spans", "dates"],
)
def test_a_horizon_and_a_gap_set_how_far_ahead(time, horizon, gap):
    for fold in split_of(time, horizon=horizon, gap=gap).folds:
        assert (np.unique(DAY[fold.test]) - DAY[fold.train].max()).tolist() == [*range(4, 11)]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.integers(60, 300), st.integers(1, 7), st.integers(1, 25), st.integers(0, 9), st.booleans()
)
def test_no_fit_sees_its_future_or_its_tested_groups(n, per_date, horizon, gap, grouped):
    time, groups = np.arange(n) // per_date, np.arange(n) % 11 if grouped else None
    split = split_of(time, groups, horizon=horizon, gap=gap)
    for rung in ring.dealt(split, np.random.default_rng(0), [Role.LARGE, Role.SMALL]):
        for fit, held in zip(rung.fits, rung.layout.held, strict=True):
            tested = split.scored[held]
            assert (
                time[fit.train].max() < time[tested].min() and fit.train.max() + gap < tested.min()
            )
            assert (np.diff(time[fit.train]) >= 0).all()
            assert not grouped or not {*groups[fit.train]} & {*groups[tested]}


def test_dealt_parts_cover_the_same_dates():
    split = split_of(DAY)
    [quarters] = ring.dealt(split, np.random.default_rng(0), [Role.SMALL])
    for fit in quarters.fits[:4]:
        assert np.bincount(DAY[fit.train] // 5).tolist() == pytest.approx([5] * 30, abs=1)


def test_the_loss_is_that_of_refitting_at_each_origin():
    drifting, model = Y + DAY / 100, KNeighborsRegressor()
    folds = [(origin > DAY, origin // 10 == DAY // 10) for origin in range(150, 200, 10)]
    theirs = ms.cross_val_score(model, X, drifting, cv=folds, scoring="neg_mean_squared_error")
    result = bv.decompose(model, X, drifting, time=DAY, **ALONE)
    assert result.loss.value == pytest.approx(-theirs.mean())
    assert result.timeline["loss"] @ result.timeline["rows"] / 200 == pytest.approx(
        result.loss.value
    )
    assert result.timeline["start"].iloc[0] == 150 and result.variance_kind == "histories"


def test_staleness_is_not_variance_and_denser_rows_dont_cure_it():
    """The line misses the trend by the same amount on every history: its variance is 3σ²/n."""
    result = bv.diagnose(
        LinearRegression(), X[:, :2], X[:, 0] + Y - Y.mean() + DAY / 40, time=DAY, **ALONE
    )
    terms, gains = result.decomposition, {r.kind: r for r in (*result.remedies, *result.tried)}
    assert terms.variance.value < 0.01 * terms.loss.value and gains["more_data"].share.value < 0.02
    assert result.regime == "shift" and terms.shift_cause == "target"
    assert terms.noise.value < 1  # of a loss of about 6
    assert gains["more_history"].gain.high < 0 < result.curve.history["gain_low"].iloc[0]


def test_the_terms_are_those_of_redrawn_histories():
    model, (X_new, y_new) = DecisionTreeRegressor(max_depth=6), steady(np.arange(4_000), 99)
    refits = (clone(model).fit(*steady(DAY[DAY < 170], 100 + i)).predict(X_new) for i in range(40))
    stack = np.array(list(refits))
    true = {"loss": np.mean((stack - y_new) ** 2), "variance": stack.var(axis=0, ddof=1).mean()}
    results = [bv.decompose(model, *steady(DAY, seed), time=DAY, **ALONE) for seed in range(10)]
    for name, value in true.items():
        held = sum(getattr(one, name).low <= value <= getattr(one, name).high for one in results)
        assert held >= stats.binom.ppf(0.005, 10, 0.93)
    assert sum(one.shift.low > 0 for one in results) <= 1


def test_a_longer_history_is_advised_where_old_rows_are_as_good():
    result = bv.diagnose(KNeighborsRegressor(3), *steady(DAY[:400], 1), time=DAY[:400], **ALONE)
    assert {"more_data", "more_history"} <= {remedy.kind for remedy in result.remedies}
    assert result.regime != "shift"


@pytest.mark.parametrize(
    ("memory", "share", "spans"), [(0, 0, [0]), (0, 1, [1]), (0.85, 1, [8, 16, 32, 64])]
)
def test_how_many_dates_share_their_errors(memory, share, spans):
    rng, day = np.random.default_rng(0), np.arange(2_000) // 4
    shocks = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=500))
    errors = share * shocks[day] + rng.normal(size=2_000) + day / 20
    assert shared_dates(errors, day, day // 100) in spans


def test_errors_that_a_date_shares_count_in_the_variance():
    """With an input of the date's own, 1-NN copies the date's shock, whose variance is 1."""
    rng, day = np.random.default_rng(0), np.arange(2_400) // 8
    weather = rng.random(300)[day] + 1e-6 * rng.random(2_400)
    y = rng.normal(size=300)[day] + 0.3 * rng.normal(size=2_400)
    result = bv.decompose(KNeighborsRegressor(1), weather[:, None], y, time=day, **ALONE)
    assert result.variance.low < 1.09 < result.variance.high < 2.2
    assert result.shift.low < 0


def test_a_panel_with_time_alone_gets_no_warning():
    frame = pd.DataFrame(X, columns=[*"abc"]).assign(store_id=np.arange(800) % 20, date=DATES)
    model = DecisionTreeRegressor(max_depth=3)
    y = Y + np.sin(frame["store_id"])
    assert not bv.decompose(
        model, frame.drop(columns="date"), y, time=frame["date"], **ALONE
    ).warnings


@pytest.mark.parametrize("cap", [6, 15, 40])
def test_a_cap_on_the_fits_holds(cap):
    assert bv.decompose(LinearRegression(), X, Y, time=DAY, fits=cap, **ALONE).fits <= cap
    assert bv.learning_curve(LinearRegression(), X, Y, time=DAY, fits=cap, **ALONE).fits <= cap


def test_a_history_that_changes_nothing_is_forecast_to_change_little():
    """A tree on the date uses only the last dates, so thinning hurts and age does not."""
    day = np.arange(600)
    y = day / 5 + np.random.default_rng(0).normal(size=600)
    model = DecisionTreeRegressor(min_samples_leaf=10)
    curve = bv.learning_curve(model, day[:, None], y, time=day, horizon=5, **ALONE)
    assert curve.history_gain.low < 0 < curve.history_gain.high
    assert abs(curve.history_gain.value) < 0.4 * curve.forecast(600).value


@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_folds_that_undo_groups_or_time_get_a_warning():
    for rows, said in (({"groups": DAY % 19}, "groups that they"), ({"time": DAY}, "come after")):
        result = bv.decompose(LinearRegression(), X, Y, cv=ms.KFold(3), **rows, **ALONE)
        assert said in " ".join(result.warnings)
    assert not bv.decompose(LinearRegression(), X, Y, cv=3, groups=DAY % 19, **ALONE).warnings


GROUPS = np.arange(800) % 23
SPLITTERS = [
    3,
    ms.KFold(7, shuffle=True, random_state=0),
    ms.ShuffleSplit(4, test_size=0.3, random_state=0),
    ms.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    ms.TimeSeriesSplit(4, gap=5),
    ms.GroupKFold(3),
    [(np.arange(500), np.arange(500, 530)), (np.arange(100, 800), np.arange(100))],
]


@pytest.mark.parametrize("cv", SPLITTERS, ids=lambda cv: type(cv).__name__)
@pytest.mark.parametrize("scoring", ["neg_mean_squared_error", "r2", "roc_auc", "f1"])
def test_on_the_users_folds_the_score_is_scikit_learns(cv, scoring):
    is_regression = scoring in ("neg_mean_squared_error", "r2")
    model, y = (KNeighborsRegressor(), Y) if is_regression else (LogisticRegression(), Y > 0.5)
    groups = GROUPS if isinstance(cv, ms.GroupKFold) else None
    theirs = ms.cross_val_score(model, X, y, groups=groups, cv=cv, scoring=scoring).mean()
    common = {"groups": groups, "scoring": scoring, "shortcuts": is_regression or scoring == "f1"}
    result = bv.decompose(model, X, y, cv=cv, **common, fits=21, **ALONE)
    assert result.score.value == pytest.approx(theirs, abs=1e-6) and result.shift is None


@pytest.mark.parametrize(
    "rows", [{"time": DAY[:300]}, {"cv": ms.ShuffleSplit(3, random_state=0)}], ids=str
)
def test_every_study_takes_them(rows):
    tree, table, common = (
        DecisionTreeRegressor(random_state=0),
        (X[:300, :1], Y[:300]),
        rows | ALONE,
    )
    whole = bv.decompose(tree, *table, **common)
    assert whole.n_train == (300 if "time" in rows else 270) and whole.refits is not None
    curve = bv.learning_curve(tree, *table, **common)
    assert curve.forecast(whole.n_train).value == pytest.approx(whole.loss.value)
    assert (curve.history is None) == ("cv" in rows)
    depths = bv.sweep(tree, "max_depth", [2, None], *table, **common)
    assert (
        depths.decompositions[1].loss.value == pytest.approx(whole.loss.value) and depths.best == 2
    )
    bags = bv.bagging_curve(tree, *table, members=[1, 8], **common)
    assert bags.table["loss"][1] < bags.table["loss"][0]
    assert bv.variance_sources(tree, *table, **common).total.value == pytest.approx(
        whole.spread.value, rel=0.3
    )
    found = bv.diagnose(tree, *table, loss="absolute", **common)
    assert max(one.share.value for one in (*found.remedies, *found.tried) if one.code) > 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 5}, "needs the rows' times"),
        ({"time": DAY, "horizon": "7D"}, "holds no dates"),
        ({"time": DATES, "horizon": "7"}, "or a span such as"),
        ({"time": DATES, "horizon": 0}, "or a span such as"),
        ({"time": DATES, "gap": 1.5}, "or a span such as"),
        ({"time": DATES, "gap": "5 months"}, "left to train on"),
        ({"time": DAY, "gap": 3, "test": (X, Y)}, "test says which rows"),
        ({"cv": 3, "test": (X, Y)}, "only one of them"),
        ({"cv": ms.GroupKFold()}, "can't split these rows"),
        ({"cv": "five"}, "can't split these rows"),
        ({"cv": ms.LeaveOneOut()}, "over 500 folds"),
        ({"cv": iter(())}, "no folds"),
        ({"cv": [(np.arange(500), np.arange(400, 600))]}, "tests on 100 rows that it trains on"),
        ({"cv": [(np.arange(500), np.arange(700, 900))]}, "positions from 0 to 799"),
        ({"cv": 5, "fits": 9}, "5 folds need 15"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_is_refused(options, message):
    with pytest.raises(bv.BiasvarError, match=message):
        bv.decompose(LinearRegression(), X, Y, **options)


@pytest.mark.parametrize("has_test", [False, True])
def test_one_tested_date_still_has_its_rows_error(has_test):
    held = 0
    for seed in range(15):
        X, y = steady(DAY[:400], seed)
        common = {"time": np.arange(400) // 134, **ALONE}
        if has_test:
            common = {"time": np.arange(400) // 50, "test": steady(DAY[:50], 99 + seed), **ALONE}
        result = bv.decompose(LinearRegression(), X, y, **common)
        held += result.loss.low < 0.68 < result.loss.high  # 1/4 + 1/2 - 4 / e^4, and 1% of variance
    assert held >= stats.binom.ppf(0.005, 15, 0.93) and "only 1 date" in result.warnings[-1]


@pytest.mark.parametrize("ahead", [{"gap": 100}, {"gap": 100, "horizon": 8}], ids=str)
def test_a_jump_that_no_fit_has_seen_is_not_tuned_away(ahead):
    time = np.arange(400)
    common = {"time": time, "loss": "absolute", "fits": 15, **ahead, **ALONE}
    result = bv.diagnose(LinearRegression(), X[:400], Y[:400] + 5 * (time >= 295), **common)
    assert all(remedy.share.value < 0.3 for remedy in result.remedies)  # to see it would gain 0.85


def test_forward_folds_on_unsorted_rows_know_which_rows_are_latest():
    y, tables = X[:, 0] * DAY / 30 + Y, []
    for order in (np.arange(800), np.arange(800)[::-1]):
        day = DAY[order]
        cv = [(day < origin, day // 20 == origin // 20) for origin in (160, 180)]
        tables.append(
            bv.learning_curve(
                LinearRegression(), X[order], y[order], time=day, cv=cv, **ALONE
            ).history
        )
    assert tables[0]["loss"].tolist() == pytest.approx(tables[1]["loss"].tolist(), rel=0.1)


def test_a_row_that_many_folds_test_counts_once():
    cv = ms.RepeatedKFold(n_splits=2, n_repeats=3, random_state=0)
    result = bv.decompose(LinearRegression(), X, Y, cv=cv, **ALONE)
    assert result.rows.index.tolist() == [*range(800)]
    assert result.profiles.groupby("feature")["rows"].sum().max() == 800
    tiled = bv.decompose(LinearRegression(), np.tile(X[:99], (3, 1)), np.tile(Y[:99], 3), cv=3)
    assert "copies of their training rows" in str(tiled.warnings) and "Copies" not in str(
        tiled.notes
    )


def test_a_short_past_is_not_called_the_whole_table():
    assert bv.decompose(LinearRegression(), X, Y, time=np.minimum(DAY, 15), **ALONE).n_train <= 60


def test_a_cap_that_served_one_origin_still_serves():
    common = {"time": DAY, **ALONE}
    assert (
        bv.bagging_curve(LinearRegression(), X, Y, fits=40, **common).decompositions[0].fits <= 40
    )
    assert bv.variance_sources(LinearRegression(), X, Y, fits=18, **common).fits <= 18
    assert bv.learning_curve(LinearRegression(), X, Y, sizes=[50, 99], fits=20, **common).fits <= 20


def test_spans_work_on_durations_and_in_mixed_time_zones():
    zoned = [when.tz_localize(("UTC", "Asia/Tokyo")[i % 8 > 3]) for i, when in enumerate(DATES)]
    for time in (pd.to_timedelta(DAY, "D"), zoned):
        assert all(len(fold.test) in (12, 16) for fold in split_of(time, horizon="3D").folds)
