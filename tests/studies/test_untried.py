"""What could not be measured is named, and nothing is claimed of it."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv
from biasvar.data.learner import Learner
from biasvar.studies.measure import measure
from biasvar.studies.remedies import MOST_CHANGES, try_remedies
from biasvar.studies.table import TableStudy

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
        return try_remedies(study, measure(study, [learner])[0], 0.0)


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
