"""What a competent model leaves: joint tuning, blends, forgotten remedies, and advice that ends."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.ensemble import (
    HistGradientBoostingRegressor,
    RandomForestRegressor,
    VotingRegressor,
)
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_limits

import biasvar as bv
from biasvar.data.dataset import check_dataset
from biasvar.models import Blend
from biasvar.models.aims import Aim
from biasvar.models.knobs import Site, TrainingSet
from biasvar.models.references import references
from biasvar.models.starts import Size, tunables
from biasvar.studies.listing import LOOSER, STIFFER, ranked

QUICK = {"fits": 15, "n_jobs": 1}
OWN = QUICK | {"other_families": False}
NOISY = bv.worlds.friedman(noise=4)


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1):
        yield


def fitted(result):
    return [remedy for remedy in result.remedies if remedy.model is not None]


def of_kind(result, kind):
    return next(remedy for remedy in result.remedies if remedy.kind == kind)


def true_share(model, better, train, test):
    before, after = (
        np.mean((clone(m).fit(*train).predict(test[0]) - test[1]) ** 2) for m in (model, better)
    )
    return 1 - after / before


def holds(remedy, real):
    """Within three standard errors."""
    return abs(remedy.share.value - real) < 1.5 * remedy.share.margin and real > 0


@pytest.mark.parametrize(
    "model",
    [LGBMRegressor(verbose=-1), make_pipeline(StandardScaler(), HistGradientBoostingRegressor())],
    ids=["lightgbm", "in a pipeline"],
)
def test_an_overfitted_booster_is_tuned_jointly_for_less_variance(model):
    train = NOISY.sample(600, 0)
    result = bv.diagnose(model, *train, **OWN)
    [remedy] = (one for one in fitted(result) if one.kind in (*STIFFER, *LOOSER))
    assert remedy.kind == "regularize" and "less variance: learning_rate=" in remedy.description
    assert remedy.same_family and not remedy.needs_biasvar
    exec(remedy.code, names := {"model": model})
    assert holds(remedy, true_share(model, names["better"], train, NOISY.sample(5000, 1)))


def test_an_undertrained_booster_is_tuned_for_less_bias_and_told_to_train_longer():
    model = LGBMRegressor(n_estimators=10, learning_rate=0.03, verbose=-1)
    result = bv.diagnose(model, *bv.worlds.friedman().sample(500, 0), **OWN)
    assert result.remedies[0].kind == "add_capacity"
    assert result.remedies[0].description.startswith("Tune it for less bias:")
    assert of_kind(result, "train_longer")


def test_a_forest_on_noisy_rows_gets_larger_leaves():
    world = bv.worlds.linear(2, noise=3)
    result = bv.diagnose(RandomForestRegressor(30), *world.sample(500, 0), **OWN)
    assert result.remedies[0].model.min_samples_leaf > 1


@pytest.mark.parametrize("blend", [VotingRegressor, lambda named: Blend([m for _, m in named])])
def test_a_blend_is_tuned_inside(blend):
    members = [LGBMRegressor(learning_rate=0.5, min_child_samples=2, verbose=-1), Ridge()]
    model, train = (
        blend(list(zip(("lgbmregressor", "ridge"), members, strict=True))),
        NOISY.sample(500, 0),
    )
    remedy = of_kind(bv.diagnose(model, *train, **OWN), "regularize")
    assert "lgbmregressor__num_leaves=" in remedy.code
    assert holds(remedy, true_share(model, remedy.model, train, NOISY.sample(5000, 1)))


def test_steps_along_two_parameters_are_joined():
    train = bv.worlds.friedman().sample(400, 0)
    model = make_pipeline(StandardScaler(), SVR(C=0.1, gamma=1.0))
    best = fitted(bv.diagnose(model, *train, **OWN))[0]
    assert best.model[-1].C > 0.1 and best.model[-1].gamma < 1
    assert holds(best, true_share(model, best.model, train, bv.worlds.friedman().sample(3000, 1)))


def test_unscaled_neighbours_are_told_to_scale():
    X, y = load_wine(return_X_y=True)
    result = bv.diagnose(KNeighborsClassifier(), X, y, loss="zero_one", **OWN)
    assert result.remedies[0].kind == "scale_features"
    assert cross_val_score(result.remedies[0].model, X, y).mean() > 0.93
    scaled = make_pipeline(StandardScaler(), KNeighborsClassifier())
    again = bv.diagnose(scaled, X, y, loss="zero_one", **OWN)
    assert "scale_features" not in {one.kind for one in (*again.remedies, *again.tried)}


@pytest.mark.parametrize("model", [Ridge(), LogisticRegression(), SVC()], ids=str)
def test_few_of_many_columns_are_selected(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1150, 600))
    y = X[:, :3].sum(axis=1) + 0.5 * rng.normal(size=1150)
    y = y if isinstance(model, Ridge) else y > 0
    remedy = of_kind(bv.diagnose(model, X[:150], y[:150], **OWN), "select_features")
    before, after = (
        clone(m).fit(X[:150], y[:150]).score(X[150:], y[150:]) for m in (model, remedy.model)
    )
    assert 1 - after < 0.6 * (1 - before) and not remedy.needs_biasvar


def test_columns_that_only_add_variance_are_dropped_and_named():
    def table(n, seed):
        X, y = bv.worlds.friedman(15).sample(n, seed)
        return pd.DataFrame(X, columns=[*"abcde", *(f"junk[{i}]" for i in range(10))]), y

    model = KNeighborsRegressor()
    remedy = of_kind(bv.diagnose(model, *table(500, 0), **OWN), "drop_columns")
    assert remedy.description.count("'junk") == 3
    assert holds(remedy, true_share(model, remedy.model, table(500, 0), table(3000, 1)))


def test_own_ideas_are_raced_and_all_reported():
    ideas = {
        "shallow": DecisionTreeRegressor(max_depth=3),
        "a line": Ridge,
        "stump": DecisionTreeRegressor(min_samples_leaf=300),
    }
    result = bv.diagnose(
        DecisionTreeRegressor(), *bv.worlds.friedman(noise=3).sample(300, 0), remedies=ideas, **OWN
    )
    given = {r.description: r for r in (*result.remedies, *result.tried) if r.kind == "given"}
    assert given.keys() == ideas.keys() and given["a line"] in result.remedies
    assert (given["shallow"].same_family, given["a line"].same_family) == (True, False)
    exec(given["a line"].code, names := {"remedies": ideas})
    assert isinstance(names["better"], Ridge)
    assert all(one.same_family or one.kind == "given" for one in (*result.remedies, *result.tried))
    assert "other_families=False" in result.untried[0].reason


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"remedies": [Ridge()]}, "dict of models"),
        ({"remedies": {"x": 3}}, r"remedies\['x'\] can't be used"),
        ({"remedies": {"x": Ridge()}}, "is a regressor. Give a classifier"),
        ({"remedies": {"x": SVC()}}, "has no predict_proba"),
        ({"remedies": dict.fromkeys(map(str, range(51)), SVC())}, "the most is 50"),
        ({"other_families": "no"}, "Give True or False"),
    ],
)
def test_bad_wishes_are_refused_before_any_fit(keywords, message, monkeypatch):
    monkeypatch.setattr(LogisticRegression, "fit", lambda *_: pytest.fail("it was fitted"))
    with pytest.raises(bv.BiasvarError, match=message):
        bv.diagnose(LogisticRegression(), *bv.worlds.logistic(4).sample(50, 0), **keywords, **QUICK)


def shops(n, seed):
    rng = np.random.default_rng(seed)
    shop, kind, x = rng.integers(80, size=n), rng.integers(4, size=n), rng.normal(size=(3, n))
    level = np.random.default_rng(9).normal(size=80)[shop]
    y = level * (kind > 1) + np.sin(2 * x[0]) * x[1] + (x[2] > 0.5) + 0.5 * rng.normal(size=n)
    X = pd.DataFrame(
        {
            "shop": np.char.add("s", shop.astype(str)),
            "kind": np.array(list("abcd"))[kind],
            "u": x[0],
            "v": x[1],
        }
    )
    return X.astype({"shop": "category", "kind": "category"}).assign(
        w=np.where(x[2] < -2, np.nan, x[2])
    ), y


def test_following_the_advice_comes_true_deploys_and_ends():
    train, test = shops(480, 0), shops(5000, 1)
    model = LGBMRegressor(verbose=-1)
    result = bv.diagnose(model, *train, **QUICK)
    assert holds(result.remedies[0], true_share(model, result.remedies[0].model, train, test))
    assert any(not one.needs_biasvar and not one.same_family for one in fitted(result))
    for remedy in fitted(result):
        exec(remedy.code, names := {"model": model})
        saved = pickle.dumps(names["better"].fit(*train))
        assert (b"biasvar" in saved) == ("biasvar" in remedy.code) == remedy.needs_biasvar
    for _ in range(2):
        if fitted(result):
            result = bv.diagnose(fitted(result)[0].model, *train, **QUICK)
    assert not fitted(result) and "Stop here" in str(result)


def test_a_table_with_dates_still_gets_a_rival_that_needs_no_biasvar():
    X, y = bv.worlds.friedman().sample(300, 0)
    frame = pd.DataFrame(X[:, 1:]).add_prefix("x")
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta((X[:, 0] * 900).round(), "D")
    ignoring = make_pipeline(bv.models.Encoder(), DecisionTreeRegressor(max_depth=2))
    free = [
        one for one in fitted(bv.diagnose(ignoring, frame, y, **QUICK)) if not one.needs_biasvar
    ]
    assert b"biasvar" not in pickle.dumps(free[0].model.fit(frame, y))


def test_code_says_which_groups_and_weights_the_gain_needs():
    X, y = bv.worlds.friedman().sample(300, 0)
    given = {"groups": np.arange(300) // 3, "sample_weight": np.tile([1.0, 2, 3], 100)}
    result = bv.diagnose(DecisionTreeRegressor(), X, y, **given, **QUICK)
    assert of_kind(result, "bagging").fit_keywords == {name: name for name in given}
    assert "with your weights" in " ".join(str(result).split())
    for remedy in fitted(result):
        call = remedy.code.rpartition("fitted so: ")[2]
        exec(
            f"{remedy.code}\n{call}",
            names := {"model": DecisionTreeRegressor(), "X": X, "y": y, **given},
        )
        assert "=sample_weight" in call and names["better"].score(X, y) > 0.5


def test_a_remedy_that_no_keyword_would_weigh_is_handed_over_in_one_that_is():
    X, y = bv.worlds.blobs().sample(200, 0)
    model, weights = OneVsRestClassifier(LogisticRegression(C=1e-4)), np.tile([1.0, 2], 100)
    remedy = fitted(bv.diagnose(model, X, y, sample_weight=weights, **OWN))[0]
    assert remedy.fit_keywords == {"sample_weight": "sample_weight"}
    assert remedy.model.fit(X, y, sample_weight=weights).score(X, y) > 0.6


def remedy(kind, gain, same_family=True):
    size = bv.Estimate.around(gain, gain / 2)
    return bv.Remedy(
        kind=kind, description=kind, gain=size, share=size, n_train=1, same_family=same_family
    )


@pytest.mark.parametrize(
    ("gains", "order"),
    [
        (
            {"more_data": 0.5, "bagging": 0.1, "regularize": 0.05},
            ["bagging", "more_data", "regularize"],
        ),
        (
            {"more_data": 0.12, "bagging": 0.2, "regularize": 0.1},
            ["bagging", "regularize", "more_data"],
        ),
        ({"more_data": 0.1}, ["more_data"]),
        ({"regularize": 0.1, "add_capacity": 0.05, "bagging": 0.02}, ["regularize", "bagging"]),
        (
            {"regularize": 0.1, "train_longer": 0.2, "add_capacity": 0.05},
            ["train_longer", "add_capacity"],
        ),
    ],
)
def test_measured_gains_come_first_and_never_beside_their_opposite(gains, order):
    assert [one.kind for one in ranked([remedy(*pair) for pair in gains.items()])] == order


def test_a_classifier_is_tuned_under_its_own_metric():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(5000, 6))
    labels = inputs[:, 0] + inputs[:, 1] > rng.logistic(size=5000)
    (X, new), (y, truth) = np.split(inputs, [1000]), np.split(labels, [1000])
    result = bv.diagnose(
        LGBMClassifier(verbose=-1),
        X,
        y,
        scoring="roc_auc",
        **OWN,
    )
    before, after = (
        roc_auc_score(truth, clone(m).fit(X, y).predict_proba(new)[:, 1])
        for m in (
            LGBMClassifier(verbose=-1),
            fitted(result)[0].model,
        )
    )
    assert holds(fitted(result)[0], (after - before) / (1 - before))


def test_a_search_by_groups_is_handed_over_as_it_is():
    X, y = NOISY.sample(200, 0)
    search = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1]}, cv=GroupKFold(2))
    remedy = of_kind(bv.diagnose(search, X, y, groups=np.arange(200) // 2, **OWN), "regularize")
    assert remedy.fit_keywords == {"groups": "groups"} and not remedy.needs_biasvar


def test_boosted_rivals_see_a_target_far_from_zero():
    X = np.random.default_rng(0).normal(size=(200, 3))
    data = check_dataset(X, 1.7e9 + (X[:, 0] > 0), classes=False)
    [start] = references(Ridge(), TrainingSet(data, np.arange(200), None), Aim()).boosters
    assert start.model(Size(50, 0.2)).model.fit(X, data.y).score(X, data.y) > 0.8


def test_a_shifted_rival_is_also_offered_without_its_shift():
    X, y = bv.worlds.friedman().sample(200, 0)
    result = bv.diagnose(DecisionTreeRegressor(max_depth=1), X, y, loss=bv.Pinball(0.8), **QUICK)
    assert any(
        not one.same_family and not one.needs_biasvar
        for one in (*fitted(result), *result.tried)
        if one.code
    )


@pytest.mark.parametrize(("gain", "advice"), [(0.01, "Stop here"), (0.3, '"bagging" measured 30%')])
def test_more_rows_come_with_a_stop_or_with_a_cheaper_thing_to_try(gain, advice):
    result = bv.diagnose(DecisionTreeRegressor(), *NOISY.sample(100, 0), fits=6, n_jobs=1)
    listed = {"remedies": (remedy("more_data", 0.2),), "tried": (remedy("bagging", gain),)}
    assert advice in " ".join(str(replace(result, regime="high_variance", **listed)).split())


def test_a_change_that_needs_biasvar_hides_no_rival_that_does_not():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(200, 3)), rng.random(200) > 0.5])
    y = X[:, 0] + 0.8 * X[:, 1] ** 2 + rng.normal(size=200)
    listed = fitted(bv.diagnose(LinearRegression(), X, y, **QUICK))
    assert {one.needs_biasvar for one in listed} == {True, False}


@pytest.mark.parametrize(
    ("columns", "bins", "wanted"), [(20, 255, None), (120, 255, 63), (120, 15, None)]
)
def test_on_a_wide_table_a_booster_is_tuned_on_coarser_bins(columns, bins, wanted):
    data = check_dataset(*bv.worlds.linear(columns).sample(50, 0), classes=False)
    model = LGBMRegressor(max_bin=bins)
    [tunable] = tunables(Site(model, TrainingSet(data, np.arange(50), None)))
    assert {one.settings(Size(10, 0.1)).get("max_bin") for one in tunable.starts} == {wanted}


def test_rivals_that_race_on_fewer_rows_are_handed_over_for_all(monkeypatch):
    monkeypatch.setattr("biasvar.models.references.RACED_CELLS", 0)
    monkeypatch.setattr("biasvar.models.references.RACED_ROWS", 20)
    X, y = bv.worlds.linear(8, noise=1).sample(400, 0)
    capped = bv.diagnose(DecisionTreeRegressor(max_depth=1), X, y, **QUICK).remedies[0]
    assert "LGBMRegressor" in capped.code  # only the boosters saw every row
    assert cross_val_score(capped.model, X, y).mean() > 0.5
