"""What could not be measured is named, and nothing is claimed of it."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv
from biasvar.data.learner import Learner
from biasvar.models import Blend, costs
from biasvar.studies.entries import MOST_CHANGES, Wishes
from biasvar.studies.measure import measure
from biasvar.studies.remedies import try_remedies
from biasvar.studies.table import TableStudy
from biasvar.studies.track import Track

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 2))
y = np.sin(2 * X[:, 0]) + 0.3 * rng.normal(size=120)
QUICK = {"fits": 6, "n_jobs": 1}


class Offering(RegressorMixin, BaseEstimator):
    """A stump that offers `depths`, and takes none below 1."""

    def __init__(self, depths=(), depth=1):
        self.depths, self.depth = depths, depth

    def flexibility(self):
        return [("add_capacity", {"depth": depth}) for depth in self.depths]

    def fit(self, X, y):
        if self.depth < 1:
            raise ValueError("too shallow")
        self.tree_ = DecisionTreeRegressor(max_depth=self.depth).fit(X, y)
        return self

    def predict(self, X):
        return self.tree_.predict(X)


def trials_of(model):
    learner = Learner(model)
    with TableStudy("diagnose", [learner], X, y, QUICK) as study:
        return try_remedies(Track(study, measure(study, [learner])[0]), Wishes(), 0.0)


@pytest.fixture
def no_extra_trees(monkeypatch):
    def fail(*_, **__):
        raise MemoryError("no room")

    monkeypatch.setattr(ExtraTreesRegressor, "fit", fail)


def test_a_change_that_fails_is_named_and_is_no_trial_of_capacity():
    trials = trials_of(Offering([0]))
    [untried] = trials.untried
    assert "depth=0" in untried.description and untried.same_family
    assert "ValueError: too shallow" in untried.reason
    assert trials.tried_rivals and not trials.tried_capacity


def test_changes_past_the_most_are_named():
    trials = trials_of(Offering(range(2, MOST_CHANGES + 4)))
    assert [one.description for one in trials.untried] == [
        f"Add capacity: depth={MOST_CHANGES + more}" for more in (2, 3)
    ]
    assert trials.tried_capacity


def test_a_rival_that_fails_is_named(no_extra_trees):
    trials = trials_of(Ridge())
    [untried] = trials.untried
    assert "extra-trees" in untried.description and not untried.same_family
    assert trials.tried_capacity and not trials.tried_rivals


def test_a_decomposition_gives_no_ceiling_without_its_rivals(no_extra_trees):
    result = bv.decompose(Ridge(), X, y, noise="estimate", **QUICK)
    assert result.noise is None and result.bias is None
    assert any("extra-trees" in text and "no room" in text for text in result.warnings)


def test_a_bag_that_fails_is_named(monkeypatch):
    def fails_on_halves(self, X, y, fit=Offering.fit):
        return fit(self, X[:0] if abs(len(X) - 60) <= 1 else X, y)

    monkeypatch.setattr(Offering, "fit", fails_on_halves)
    [untried] = trials_of(Offering(depth=20)).untried
    assert "Bagged" in untried.description and "ValueError" in untried.reason


def best_share(diagnosis):
    return max(remedy.share.value for remedy in diagnosis.remedies if not remedy.same_family)


def test_an_infinite_cell_hides_no_rival():
    spoilt = X.copy()
    spoilt[7, 1] = np.inf
    model = make_pipeline(FunctionTransformer(np.clip, kw_args={"a_min": -4, "a_max": 4}), Ridge())
    clean, diagnosis = (bv.diagnose(model, one, y, **QUICK) for one in (X, spoilt))
    assert (diagnosis.regime, diagnosis.untried) == ("high_bias", ())
    assert best_share(diagnosis) == pytest.approx(best_share(clean), abs=0.05)


@pytest.mark.filterwarnings("ignore:When `set_output` is configured")
@pytest.mark.parametrize(
    "settings",
    [
        {"transform_output": "pandas", "print_changed_only": False},
        {"transform_output": "polars", "enable_metadata_routing": True},
    ],
    ids=str,
)
def test_global_settings_change_nothing_but_the_users_model(settings):
    frame = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1] > 2, np.nan, X[:, 1])})
    frame["kind"], weights, seen = ["u", "v"] * 60, np.tile([1.0, 2.0, 3.0], 40), set()

    def numbers(frame):
        return frame[["a", "b"]].fillna(0)

    def note(table):
        seen.add(type(table).__module__.split(".")[0])
        return table

    steps = FunctionTransformer(numbers), StandardScaler(), FunctionTransformer(note)
    model = make_pipeline(*steps, Ridge())
    usual = bv.diagnose(model, frame, y, sample_weight=weights, **QUICK)
    seen.clear()
    with config_context(**settings):
        diagnosis = bv.diagnose(model, frame, y, sample_weight=weights, **QUICK)
        for remedy in (one for one in (*diagnosis.remedies, *diagnosis.tried) if one.model):
            exec(remedy.code, scope := {"model": model})
            assert scope["better"].fit(frame, y).predict(frame).shape == y.shape
        best = next(one.model for one in diagnosis.remedies if not one.same_family)
        blend = Blend([model, best]).fit(frame, y, sample_weight=weights)
        assert blend.score(frame, y) > 0.4
    assert seen == {settings["transform_output"]}
    assert (diagnosis.regime, diagnosis.untried) == (usual.regime, ())
    assert [one.code for one in diagnosis.remedies] == [one.code for one in usual.remedies]
    assert best_share(diagnosis) == pytest.approx(best_share(usual))


def test_a_flexible_rival_wins_at_101_classes():
    rng = np.random.default_rng(0)
    clusters = np.arange(1212) % 303
    points = rng.normal(size=(303, 4))[clusters] + 0.01 * rng.normal(size=(1212, 4))
    diagnosis = bv.diagnose(GaussianNB(), points, clusters % 101, loss="zero_one", **QUICK)
    assert best_share(diagnosis) > 0.9
    assert diagnosis.regime in ("high_bias", "high_bias_and_variance")
    assert "101 classes" in next(u.reason for u in diagnosis.untried if not u.same_family)


@pytest.mark.parametrize("searched", [None, dict, lambda grid: [grid]])
def test_a_far_wider_polynomial_is_left_out_unbuilt(monkeypatch, searched):
    widths, transform = set(), PolynomialFeatures.transform

    def noting(self, X):
        widths.add(self.n_output_features_)
        return transform(self, X)

    monkeypatch.setattr(PolynomialFeatures, "transform", noting)
    monkeypatch.setattr(costs, "FREE_CELLS", 50_000)
    wide = np.column_stack([X, rng.normal(size=(120, 18))])
    model = make_pipeline(PolynomialFeatures(2), Ridge())
    if searched:
        model = GridSearchCV(model, searched({"polynomialfeatures__degree": [1, 2]}), cv=2)
    [untried] = [u for u in bv.diagnose(model, wide, y, **QUICK).untried if "cost" in u.reason]
    assert "degree" in untried.description and "1,771 columns in place of 231" in untried.reason
    assert max(widths) == 231


def test_a_small_polynomial_may_grow_by_any_factor():
    wide = np.column_stack([X, rng.normal(size=(120, 18))])
    users, changed = (make_pipeline(PolynomialFeatures(d), Ridge()) for d in (2, 3))
    measured = costs.bounded(changed, users).fit(wide, y)
    assert measured.predict(wide) == pytest.approx(changed.fit(wide, y).predict(wide))


def test_no_ceiling_comes_from_rivals_that_cannot_read_x():
    class Molecule:
        def __init__(self, values):
            self.values = values

    read = FunctionTransformer(lambda rows: np.array([row.values for row in rows]))
    molecules = list(map(Molecule, X))
    result = bv.decompose(make_pipeline(read, Ridge()), molecules, y, noise="estimate", **QUICK)
    assert result.noise is None
    assert any("only your model can read: Molecule" in text for text in result.warnings)
