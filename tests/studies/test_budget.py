import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import biasvar as bv

CALLS, QUICK = [], {"n_jobs": 1, "progress": False}
WORLD = bv.worlds.friedman()
X, y = WORLD.sample(240, 0)


class Counted(RegressorMixin, BaseEstimator):
    def __init__(self, depth=8, pause=0.0):
        self.depth, self.pause = depth, pause

    def fit(self, X, y):
        CALLS.append(len(y))
        time.sleep(self.pause)
        self.tree_ = DecisionTreeRegressor(max_depth=self.depth).fit(X, y)
        return self

    def predict(self, X):
        return self.tree_.predict(X)


class Sure(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        CALLS.append(len(y))
        self.tree_ = DecisionTreeClassifier().fit(X, y)
        self.classes_ = self.tree_.classes_
        return self

    def predict(self, X):
        return self.tree_.predict(X)

    def predict_proba(self, X):
        return self.tree_.predict_proba(X)


def own(model=None, y=y, **common):
    return bv.diagnose(model or Counted(), X, y, other_families=False, **common)


STUDIES = {
    "decompose": lambda m, **c: bv.decompose(m, X, y, **c),
    "curve": lambda m, **c: bv.learning_curve(m, X, y, **c),
    "sweep": lambda m, **c: bv.sweep(m, "depth", [1, 5], X, y, **c),
    "compare": lambda m, **c: bv.compare({"a": m, "b": m}, X, y, **c),
    "bagging": lambda m, **c: bv.bagging_curve(m, X, y, members=[1, 4], **c),
    "sources": lambda m, **c: bv.variance_sources(m, X, y, **c),
    "sources in a world": lambda m, **c: bv.variance_sources(m, world=WORLD, n=40, **c),
    "simulate": lambda m, **c: bv.simulate(m, WORLD, n=40, **c),
    "diagnose": lambda m, **c: own(m, **c),
    "with ideas": lambda m, **c: own(m, remedies={"stump": Counted(1), "four": Counted(4)}, **c),
    "in time": lambda m, **c: own(m, time=np.arange(240), **c),
    "on a test set": lambda m, **c: own(m, test=(X[:99] + 0.3, y[:99] + 9), **c),
    "by absolute loss": lambda m, **c: own(m, loss="absolute", **c),
    "of classes": lambda m, **c: own(Sure(), y > 15, **c),
    "of a rare class": lambda m, **c: own(Sure(), y > 21.5, loss="zero_one", **c),
}


@pytest.mark.parametrize("study", STUDIES)
@settings(max_examples=4, derandomize=True, deadline=None)
@given(budget=st.integers(6, 45))
def test_a_budget_holds_and_the_count_is_true(study, budget):
    CALLS.clear()
    try:
        result = STUDIES[study](Counted(), budget=budget, **QUICK)
    except bv.BiasvarError as error:
        assert f"budget is {budget}" in str(error) and budget < 24 and not CALLS
    else:
        assert len(CALLS) == result.run.trainings <= budget


@pytest.mark.parametrize("study", ["diagnose", "of classes", "of a rare class"])
def test_the_count_is_true_without_a_budget(study):
    CALLS.clear()
    result = STUDIES[study](Counted(), **QUICK)
    assert len(CALLS) == result.fits > result.decomposition.fits


def test_ideas_come_before_other_changes_and_the_rest_is_named():
    result = STUDIES["with ideas"](Counted(), budget=8, **QUICK)
    assert {"stump", "four"} <= {one.description for one in (*result.remedies, *result.tried)}
    assert any(one.is_stopped and "budget of 8" in one.reason for one in result.untried)
    assert "Stop here" not in repr(result)


def test_a_booster_is_tuned_within_a_small_budget():
    model = HistGradientBoostingRegressor(max_iter=5)
    result = own(model, budget=12, **QUICK)
    assert result.fits <= 12 and result.remedies[0].share.low > 0.2


def test_ample_time_changes_no_number():
    assert own(max_time=600, **QUICK).decomposition.variance == own(**QUICK).decomposition.variance


@pytest.mark.parametrize("study", ["diagnose", "sweep", "bagging", "simulate"])
def test_the_clock_ends_a_study_which_says_what_was_left_out(study, monkeypatch):
    """Each fit takes 100 seconds on a clock of the test's own."""
    CALLS.clear()
    monkeypatch.setattr(time, "monotonic", lambda: 100.0 * len(CALLS))
    seconds = {"diagnose": 750, "sweep": 1_000, "bagging": 1_500, "simulate": 500}[study]
    result = STUDIES[study](Counted(), max_time=seconds, **QUICK)
    assert 100 * len(CALLS) < seconds + 100
    assert f"max_time of {seconds} seconds" in " ".join(repr(result).split())


def test_a_fit_is_stopped_at_the_deadline():
    with pytest.raises(bv.BiasvarError, match=r"Too few fits.*max_time"):
        bv.decompose(Counted(pause=600), X, y, max_time=0.2, **QUICK)


def test_the_expected_time_is_said_after_the_first_fit(monkeypatch, capsys):
    CALLS.clear()
    monkeypatch.setattr(time, "monotonic", lambda: 600.0 * len(CALLS))
    bv.decompose(Counted(), X, y, budget=6, n_jobs=1)
    assert "expect about 80 minutes more" in capsys.readouterr().err


@pytest.mark.parametrize(
    "bad", [{"budget": 5}, {"budget": 6.5}, {"max_time": 0}, {"max_time": "1h"}]
)
def test_bad_limits_are_refused(bad):
    with pytest.raises(bv.BiasvarError, match=next(iter(bad))):
        own(**bad)
