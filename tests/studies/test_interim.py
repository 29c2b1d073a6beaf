"""What a diagnosis says before its remedies are done, and what it spares on large tables."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from sklearn.linear_model import Ridge

import biasvar as bv
from biasvar.data.learner import Learner, final_step
from biasvar.engines import progress
from biasvar.models import costs
from biasvar.studies import diagnose

X, Y = bv.worlds.friedman().sample(300, 0)
QUICK = {"n_jobs": 1, "other_families": False}


def test_the_terms_come_before_any_remedy(capsys, monkeypatch):
    said, try_remedies = [], diagnose.try_remedies
    monkeypatch.setattr(
        diagnose, "try_remedies", lambda *a: said.append(capsys.readouterr()) or try_remedies(*a)
    )
    terms = bv.diagnose(Ridge(), X, Y, progress=True, **QUICK).decomposition
    assert f"So far: the mean squared error is {terms.loss.value:.2f} (" in said[0].err
    assert f"Variance is {terms.variance.value / terms.loss.value:.0%} (" in said[0].err
    assert "Trying remedies will take about" in said[0].err and not said[0].out


@pytest.mark.parametrize(("worth", "show", "says"), [(0, None, 1), (1e9, None, 0), (0, False, 0)])
def test_unwatched_it_speaks_only_of_a_long_wait(capsys, monkeypatch, worth, show, says):
    monkeypatch.setattr(progress, "WORTH_SAYING", worth)
    bv.diagnose(Ridge(), X, Y, progress=show, **QUICK)
    assert capsys.readouterr().err.count("So far") == says


def test_with_a_leak_it_gives_only_the_time(capsys):
    leaky = pd.DataFrame(X).add_prefix("x").assign(answer=Y + X[:, 0] / 100)
    assert bv.diagnose(Ridge(), leaky, Y, progress=True, **QUICK).run.leaks
    said = capsys.readouterr().err
    assert "Trying remedies will take" in said and "So far" not in said


@pytest.fixture
def fitted(monkeypatch):
    """Each ordinary fit's model and rows."""
    seen, fit_rows = [], Learner.fit_rows

    def noted(self, data, rows, seed):
        seen.append((self.template, len(rows)))
        return fit_rows(self, data, rows, seed)

    monkeypatch.setattr(Learner, "fit_rows", noted)
    return seen


def test_added_features_race_on_a_sample_of_a_long_table(fitted, monkeypatch):
    monkeypatch.setattr(costs, "EXPANDED_ROWS", 200)
    found = bv.diagnose(Ridge(), X, Y, shortcuts=False, **QUICK)
    assert found.remedies[0].kind == "add_features"
    expanded = {rows for model, rows in fitted if costs.most_rows(model, Ridge())}
    assert expanded == {200} and max(rows for _, rows in fitted) >= 240


def test_with_many_classes_no_booster_goes_long(fitted):
    table = make_classification(
        300, 6, n_informative=6, n_redundant=0, n_classes=11, random_state=0
    )
    model = LGBMClassifier(n_estimators=5, num_leaves=3, verbose=-1)
    bv.diagnose(model, *table, fits=6, shortcuts=False, n_jobs=1)
    rounds = [getattr(final_step(one)[1], "n_estimators", 0) for one, _ in fitted]
    assert np.max(rounds) == 100
